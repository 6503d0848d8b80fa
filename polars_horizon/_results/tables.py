"""Tables of estimates: `evaluate`, its shorthands, and `compare`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Unpack

import polars as pl

from .._base.errors import HorizonError
from .._base.limits import check_limit
from .._inference.average import AVERAGE_KEYS, check_weighting
from .._inference.bootstrap import Bootstrap
from .._inference.contrasts import contrasts
from .._inference.intervals import with_band, with_intervals
from .._inference.pipeline import horizon_dtype, infer
from .._inference.weightings import Weighting
from .._input import clock
from .._input.columns import Frame, is_text
from .._input.design import Design
from .._input.resolve import require_pairing, resolve
from .._input.risk import Risk
from .._input.vocabulary import Vocabulary
from .._metrics import lookup
from .._metrics.base import Metric, Request
from .._metrics.bins import check_bins, describe
from .method import finish, method

Interval = float | Bootstrap | None
CALIBRATION = [
    "calibration_in_the_large",
    "oe_ratio",
    "calibration_intercept",
    "calibration_slope",
    "calibration_joint_intercept",
    "ece",
    "ici",
]


@method
def evaluate(
    frame: Frame,
    metrics: str | Sequence[str] = ("auc", "brier"),
    *,
    risk: Risk = "risk",
    ci: Interval = None,
    band: bool = False,
    average: Weighting | None = None,
    bins: int | Iterable[float] = 10,
    window: clock.Moment | None = None,
    **options: Unpack[Vocabulary],
) -> pl.LazyFrame:
    """Score predictions: one row per cohort, model, horizon and metric, from one shared plan.

    Args:
        metrics: Any of "auc", "brier", "ipa", "log_loss", "average_precision", "harrell_c",
            "uno_c", "incident_auc", "calibration_in_the_large", "oe_ratio",
            "calibration_intercept", "calibration_slope", "calibration_joint_intercept", "ece"
            and "ici".
        ci: A confidence level, or `ph.Bootstrap(...)`. Adds `se`, `lower` and `upper`.
        band: With `ci`, adds `band_lower` and `band_upper`, simultaneous over horizons.
        average: A time weighting such as `ph.Uniform()`, for one average over the horizons.
        bins: For "ece", a number of equal-count bins, or their edges.
        window: For "incident_auc", how far an event may be from the horizon.

    Example:
        >>> scores = predictions.horizon.evaluate(["auc", "ipa"], ci=0.95)
        >>> scores.columns[:7]
        ['model', 'horizon', 'metric', 'estimate', 'se', 'lower', 'upper']
    """
    return _table(frame, metrics, risk, options, ci, band, average, bins, window)


@method
def auc(
    frame: Frame,
    risk: Risk = "risk",
    *,
    ci: Interval = None,
    band: bool = False,
    average: Weighting | None = None,
    **options: Unpack[Vocabulary],
) -> pl.LazyFrame:
    """The chance that a case by the horizon outranks a control, weighted for censoring.

    `ci`, `band` and `average` are as in `evaluate`.

    Example:
        >>> cohort.horizon.auc(horizon=4)["estimate"].round(4).item()
        0.75
    """
    return _table(frame, "auc", risk, options, ci, band, average)


@method
def brier(
    frame: Frame,
    risk: Risk = "risk",
    *,
    ci: Interval = None,
    band: bool = False,
    average: Weighting | None = None,
    **options: Unpack[Vocabulary],
) -> pl.LazyFrame:
    """The mean squared error of the predicted risks, weighted for censoring.

    `ci`, `band` and `average` are as in `evaluate`.

    Example:
        >>> cohort.horizon.brier(horizon=4)["estimate"].round(4).item()
        0.2167
    """
    return _table(frame, "brier", risk, options, ci, band, average)


@method
def concordance(
    frame: Frame,
    risk: Risk = "risk",
    *,
    ci: Interval = None,
    band: bool = False,
    average: Weighting | None = None,
    **options: Unpack[Vocabulary],
) -> pl.LazyFrame:
    """Harrell's and Uno's C, over events up to the horizon, or all of them with `horizon=None`.

    `ci`, `band` and `average` are as in `evaluate`.

    Example:
        >>> cohort.horizon.concordance(horizon=None)["metric"].to_list()
        ['harrell_c', 'uno_c']
    """
    return _table(frame, ["harrell_c", "uno_c"], risk, options, ci, band, average)


@method
def calibration(
    frame: Frame,
    risk: Risk = "risk",
    *,
    ci: Interval = None,
    band: bool = False,
    average: Weighting | None = None,
    bins: int | Iterable[float] = 10,
    **options: Unpack[Vocabulary],
) -> pl.LazyFrame:
    """How well the risks agree with what was observed: means, logistic fits, ECE and ICI.

    `ci`, `band`, `average` and `bins` are as in `evaluate`.

    Example:
        >>> predictions.horizon.calibration(bins=5)["metric"].n_unique()
        7
    """
    return _table(frame, CALIBRATION, risk, options, ci, band, average, bins)


@method
def compare(
    frame: Frame,
    metrics: str | Sequence[str] = "auc",
    *,
    risk: Risk = "risk",
    reference: Any = None,
    ci: Interval = 0.95,
    band: bool = False,
    average: Weighting | None = None,
    bins: int | Iterable[float] = 10,
    window: clock.Moment | None = None,
    **options: Unpack[Vocabulary],
) -> pl.LazyFrame:
    """Paired differences, model minus `reference`, with intervals and p-values.

    Args:
        reference: A model, or a tuple if several columns name it. Without one, every pair is
            compared once.

    The other arguments are as in `evaluate`.

    Example:
        >>> predictions.horizon.compare(reference="model_1").columns[:5]
        ['model', 'reference', 'horizon', 'metric', 'estimate']
    """
    named = [reference] if not isinstance(reference, tuple | list) else list(reference)
    comparison = _Comparison(None if reference is None else named)
    return _table(frame, metrics, risk, options, ci, band, average, bins, window, comparison)


class _Comparison(NamedTuple):
    reference: list[Any] | None  # a value for each model key


def _table(
    frame: Frame,
    names: str | Sequence[str],
    risk: Risk,
    options: Vocabulary,
    ci: Interval,
    band: bool,
    average: Weighting | None,
    bins: int | Iterable[float] = 10,
    window: clock.Moment | None = None,
    comparison: _Comparison | None = None,
) -> pl.LazyFrame:
    metrics = lookup(names)
    design = resolve(
        frame,
        risk,
        options,
        probabilities_for=next((f"`{m.name}`" for m in metrics if m.needs_probability), None),
        needs_horizon=any(metric.needs_horizon for metric in metrics),
    )
    _check_over_horizons(design, ci, band, average)
    request = Request(design, bins=check_bins(bins), window=_window(window, metrics, design))
    table = infer(frame, metrics, request, ci, average)

    curve, public = [*design.cohort_keys, *design.model_keys], design.public_names
    when = design.horizon_keys if average is None else []
    within = [*(when if average is None else AVERAGE_KEYS), "metric"]
    differences = comparison is not None
    if comparison is not None:
        reference = comparison.reference
        _check_comparison(design, reference)
        table = contrasts(table, design, within, reference)
        for key in design.model_keys:
            curve.append(f"reference_{key}")
            public[curve[-1]] = (
                f"reference_{public[key]}" if len(design.model_keys) > 1 else "reference"
            )

    values = ["estimate"]
    if ci is not None:
        table = with_intervals(table, metrics, ci, differences=differences)
        values += ["se", "lower", "upper"]
        if band:
            table = with_band(table, [*curve, "metric"], ci)
            values += ["band_lower", "band_upper"]
        values += ["p_value"] * differences
    values += ["n", "n_cases", "n_controls", "n_dropped"] if average is None else ["n", "n_dropped"]
    if any(metric.name == "ece" for metric in metrics):
        binning = pl.when(pl.col("metric") == "ece").then(pl.lit(describe(request.bins)))
        table, values = table.with_columns(binning=binning), [*values, "binning"]
    return finish(table.frame, [*curve, *within], values, public, order=[*curve, *when, "metric"])


def _check_over_horizons(
    design: Design, ci: Interval, band: bool, average: Weighting | None
) -> None:
    if (band or average is not None) and not design.has_horizon:
        raise HorizonError(
            "`average` and `band` run over horizons, and this call has none. Leave them out."
        )
    if average is not None:
        check_weighting(average, horizon_dtype(design))
    if band:
        if ci is None or average is not None:
            raise HorizonError(
                "`band` widens the intervals along a curve. Pass `ci`, and no `average`."
            )
        require_pairing(design, "`band`")


def _window(window: clock.Moment | None, metrics: list[Metric], design: Design) -> float | None:
    if design.binary or all(metric.name != "incident_auc" for metric in metrics):
        return None
    if window is None:
        raise HorizonError(
            "`incident_auc` averages over events near each horizon. Say how near with `window=`."
        )
    width = clock.moments("window", [window])
    clock.check_same_kind(time=design.subject["time"].dtype, window=clock.dtype_of(width))
    return clock.number(width[0])


def _check_comparison(design: Design, reference: list[Any] | None) -> None:
    require_pairing(design, "`compare`")
    if reference is not None and len(reference) != len(design.model_keys):
        columns = [design.public_names[key] for key in design.model_keys]
        raise HorizonError(f"Models are named by {columns}. Give `reference` one value for each.")
    for key, value in zip(design.keys_like("model_"), reference or (), strict=False):
        column = design.keys[key]
        if is_text(column.dtype) and not isinstance(value, str):
            raise HorizonError(
                f"`reference` is {value!r}, but {column.name!r} holds text. Name a model."
            )
    if design.keys_like("model_"):
        return
    models = list(dict.fromkeys(p.model for p in design.predictions))
    if len(models) < 2:
        raise HorizonError(f"`compare` needs two models, and got {models}. List them in `risk`.")
    if reference is None:
        check_limit("pairs of models", len(models) * (len(models) - 1) // 2, "Name a `reference`.")
    elif reference[0] not in models:
        raise HorizonError(f"`reference` is {reference[0]!r}. Choose from {models}.")
