"""Tables of estimates: `evaluate`, its shorthands, `compare` and `leaderboard`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Unpack

import polars as pl

from .._inference.pools import Pools
from .._inference.weightings import Weighting
from .._input import clock
from .._input.columns import Frame, IntoColumns
from .._input.risk import Risk
from .._input.vocabulary import Vocabulary
from .._metrics import Metric, Metrics, lookup
from .answer import answer
from .method import method
from .question import MIN_COVERAGE, Band, Question
from .question import Interval as Interval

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
    metrics: Metrics = ("auc", "brier"),
    *,
    risk: Risk = "risk",
    ci: Interval = None,
    band: Band = False,
    average: Weighting | None = None,
    pool: Pools = None,
    bins: int | Iterable[float] = 10,
    window: clock.Moment | None = None,
    **options: Unpack[Vocabulary],
) -> pl.LazyFrame:
    """Score predictions by any number of metrics, from one shared plan.

    Args:
        metrics: Any of "auc", "brier", "ipa", "log_loss", "average_precision", "harrell_c",
            "uno_c", "antolini_c", "incident_auc", "observed_risk", "mean_risk",
            "calibration_in_the_large", "oe_ratio", "calibration_intercept", "calibration_slope",
            "calibration_joint_intercept", "ece", "ici", "e50", "e90" and "emax"; and those with
            parameters, such as "ppv(top=0.05)", which `help(ph.Metric)` lists.
        ci: A confidence level, or `ph.Bootstrap(...)`. Adds `se`, `lower` and `upper`.
        band: With `ci`, adds `band_lower` and `band_upper`, simultaneous over horizons if
            True, or over the keys that it names, such as "month" or `["landmark", "horizon"]`.
        average: A time weighting such as `ph.Uniform()`, for one average over the horizons.
        pool: `ph.RandomEffects(columns)`, `ph.Imputations(column)`, `ph.Folds(fold)` or
            `ph.Mean(columns)`, for one estimate from several cohorts; or a list, applied in order.
        bins: For "ece", a number of equal-count bins, or their edges.
        window: For "incident_auc", how far an event may be from the horizon.

    Returns:
        A row for each cohort, model, horizon and metric: its keys, `estimate`, counts of subjects
        and `status`, which says why an estimate is null. A LazyFrame gives a LazyFrame, and any
        other table a DataFrame.

    Example:
        >>> scores = predictions.horizon.evaluate(["auc", "ipa"], ci=0.95)
        >>> scores.columns[:7]
        ['model', 'horizon', 'metric', 'estimate', 'se', 'lower', 'upper']
    """
    return answer(
        frame,
        risk,
        options,
        Question(lookup(metrics, bins=bins, window=window), ci, band, average, pool),
    )


@method
def auc(
    frame: Frame,
    risk: Risk = "risk",
    *,
    ci: Interval = None,
    band: Band = False,
    average: Weighting | None = None,
    pool: Pools = None,
    **options: Unpack[Vocabulary],
) -> pl.LazyFrame:
    """The chance that a case by the horizon outranks a control, weighted for censoring.

    `ci`, `band`, `average` and `pool` are as in `evaluate`.

    Returns:
        The rows of `evaluate` for "auc", which runs from 0 to 1. Chance is 0.5, and higher is
        better.

    Example:
        >>> cohort.horizon.auc(horizon=4)["estimate"].round(4).item()
        0.75
    """
    return answer(frame, risk, options, Question(lookup("auc"), ci, band, average, pool))


@method
def brier(
    frame: Frame,
    risk: Risk = "risk",
    *,
    ci: Interval = None,
    band: Band = False,
    average: Weighting | None = None,
    pool: Pools = None,
    **options: Unpack[Vocabulary],
) -> pl.LazyFrame:
    """The mean squared error of the predicted risks, weighted for censoring.

    `ci`, `band`, `average` and `pool` are as in `evaluate`.

    Returns:
        The rows of `evaluate` for "brier". A perfect prediction has 0, and lower is better.

    Example:
        >>> cohort.horizon.brier(horizon=4)["estimate"].round(4).item()
        0.2167
    """
    return answer(frame, risk, options, Question(lookup("brier"), ci, band, average, pool))


@method
def concordance(
    frame: Frame,
    risk: Risk = "risk",
    *,
    ci: Interval = None,
    band: Band = False,
    average: Weighting | None = None,
    pool: Pools = None,
    **options: Unpack[Vocabulary],
) -> pl.LazyFrame:
    """Harrell's and Uno's C, over events up to the horizon, or all of them with `horizon=None`.

    `ci`, `band`, `average` and `pool` are as in `evaluate`.

    Returns:
        The rows of `evaluate` for "harrell_c" and "uno_c", which run from 0 to 1. Chance is 0.5,
        and higher is better.

    Example:
        >>> cohort.horizon.concordance(horizon=None)["metric"].to_list()
        ['harrell_c', 'uno_c']
    """
    return answer(
        frame, risk, options, Question(lookup(["harrell_c", "uno_c"]), ci, band, average, pool)
    )


@method
def calibration(
    frame: Frame,
    risk: Risk = "risk",
    *,
    ci: Interval = None,
    band: Band = False,
    average: Weighting | None = None,
    pool: Pools = None,
    bins: int | Iterable[float] = 10,
    **options: Unpack[Vocabulary],
) -> pl.LazyFrame:
    """How well the risks agree with what was observed: means, logistic fits, ECE and ICI.

    `ci`, `band`, `average`, `pool` and `bins` are as in `evaluate`.

    Returns:
        The rows of `evaluate` for "calibration_in_the_large", "oe_ratio", "calibration_intercept",
        "calibration_slope", "calibration_joint_intercept", "ece" and "ici". The ratio and the slope
        are ideally 1, and the others 0.

    Example:
        >>> predictions.horizon.calibration(bins=5)["metric"].n_unique()
        7
    """
    return answer(
        frame, risk, options, Question(lookup(CALIBRATION, bins=bins), ci, band, average, pool)
    )


@method
def compare(
    frame: Frame,
    metrics: Metrics = "auc",
    *,
    risk: Risk = "risk",
    reference: Any = None,
    across: IntoColumns | None = None,
    margin: float | None = None,
    min_coverage: float = MIN_COVERAGE,
    ci: Interval = 0.95,
    band: Band = False,
    average: Weighting | None = None,
    pool: Pools = None,
    bins: int | Iterable[float] = 10,
    window: clock.Moment | None = None,
    **options: Unpack[Vocabulary],
) -> pl.LazyFrame:
    """Paired differences, model minus `reference`, with intervals and p-values.

    Args:
        reference: A model, or a tuple if several columns name it. Without one, every pair is
            compared once.
        across: Columns, or "landmark", whose cohorts are compared instead, for each model.
            `reference` is then one of their values. "model" gives an A/B test, in which each model
            has its own subjects.
        margin: The largest acceptable loss, for a release gate against a named `reference`. Adds
            `decision` ("better", "non_inferior", "worse" or "inconclusive") and `passes`, which is
            true for the first two. Neither is ever null.
        min_coverage: The share of the reference's subjects for which a model must have a risk, or
            else be "inconclusive" with the status "low_coverage". Lower it for a canary.

    `metrics`, `ci`, `band`, `average`, `pool`, `bins` and `window` are as in `evaluate`.

    Returns:
        A row for each pair, horizon and metric, as from `evaluate`, with `reference` and `p_value`.
        The `estimate` is the difference.

    Example:
        >>> predictions.horizon.compare(reference="model_1").columns[:5]
        ['model', 'reference', 'horizon', 'metric', 'estimate']
    """
    question = Question(
        lookup(metrics, bins=bins, window=window),
        ci,
        band,
        average,
        pool,
        differences=True,
        reference=reference,
        across=across,
        margin=margin,
        min_coverage=min_coverage,
    )
    return answer(frame, risk, options, question)


@method
def leaderboard(
    frame: Frame,
    metric: str | Metric = "auc",
    *,
    risk: Risk = "risk",
    ci: Interval = 0.95,
    average: Weighting | None = None,
    pool: Pools = None,
    bins: int | Iterable[float] = 10,
    window: clock.Moment | None = None,
    **options: Unpack[Vocabulary],
) -> pl.LazyFrame:
    """The models' ranks, and which of them may be the best, allowing for their number.

    Args:
        metric: One metric, of those that are better when higher or when lower.

    `ci`, `average`, `pool`, `bins` and `window` are as in `evaluate`.

    Returns:
        The rows of `evaluate`, with `rank` (1 is best); `p_best`, the p-value of the claim that no
        model is better; `may_be_best`, which keeps a truly best model as often as `ci` says; and a
        band over the models, which still holds for the one you pick.

    Example:
        >>> predictions.horizon.leaderboard("auc", average=ph.Uniform())["rank"].to_list()
        [1, 2, 3]
    """
    question = Question(
        lookup(metric, bins=bins, window=window), ci, False, average, pool, ranked=True
    )
    return answer(frame, risk, options, question)
