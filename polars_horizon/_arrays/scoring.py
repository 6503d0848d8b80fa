"""`from_arrays` and `score`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import polars as pl

from .._base.errors import HorizonError, guard, horizon_errors
from .._cohort.read import read
from .._inference.weightings import Weighting
from .._input import clock
from .._input.resolve import resolve
from .._input.risk import Prediction, Risk, Survival
from .._metrics import Metric
from .._results.tables import evaluate
from .shapes import Predictions, outcome_columns
from .subjects import index_of, series

_PER_SUBJECT = ("weight", "cluster", "entry")


def _wide(y: Any, predictions: Any, horizon: Any) -> tuple[pl.DataFrame, Risk, dict[str, Any]]:
    """A row for each subject, and the arguments that score it."""
    subjects = outcome_columns(y)
    horizons = [] if horizon is None else clock.moments("horizon", horizon)
    arrays = Predictions(subjects.height, horizons, index_of(y))
    risk = arrays.risk(predictions)
    has_models = isinstance(risk.form if isinstance(risk, Survival) else risk, Mapping)
    frame = subjects.hstack(arrays.columns)
    return frame, risk if has_models else {"risk": risk}, {"horizon": horizons or None}


def from_arrays(y: Any, predictions: Any = None, *, horizon: Any = None) -> pl.DataFrame:
    """Arrays as a long frame, which every method scores without further arguments.

    Args:
        y: scikit-survival's structured array, a `(time, event)` pair, or 0/1 outcomes. If it
            has a pandas index, predictions with the same labels are matched by label.
        predictions: Scores; risks, with a column for each horizon; `ph.Survival` of such a matrix,
            or of whole curves with their `times`; scikit-survival's survival functions; lifelines'
            frame of curves; `{horizon: array}`; or `{model: any of these}`. Without them, the
            frame holds only the outcomes, as `ph.KaplanMeier(data=...)` takes them.
        horizon: One or more times. One array of scores serves them all, and so suits only
            metrics of rank. Without a horizon, whole curves stay whole, for `antolini_c`.

    Returns:
        The columns `id`, `time` and `event` (or `outcome`), `model`, `horizon` if there is one,
        and `risk`. For whole curves, `risk` is a struct with fields such as `S(0.5)`.

    Example:
        >>> y = ([1, 2, 5], [1, 0, 0])
        >>> ph.from_arrays(y, [0.9, 0.4, 0.2], horizon=3).horizon.auc()["estimate"].item()
        1.0
    """
    if predictions is None:
        return outcome_columns(y)
    wide, risk, options = _wide(y, predictions, horizon)
    models = risk if isinstance(risk, Mapping) else {}
    if horizon is None and any(getattr(form, "times", None) for form in models.values()):
        return _whole_curves(wide, models)
    # Which event is of interest is for the call that scores the frame to say.
    unlabelled = wide.with_columns(event=False)
    design = resolve(unlabelled, risk, options, needs_horizon=False)  # type: ignore[arg-type]
    with horizon_errors():
        blocks = read(unlabelled.lazy(), design).blocks
        guard(blocks.frame.select("block_problem"), pl.col("block_problem")).collect()
    outcomes = ["outcome"] if design.binary else ["time", "event"]
    one_type = len({column.dtype for column in wide.drop(outcomes)}) == 1

    def values(p: Prediction) -> pl.Expr:
        if not p.is_grade:
            return 1 - p.column.expr if p.survival else p.column.expr
        # Beside other models, grades count from 1, so that they cannot pass for probabilities.
        return pl.col(p.column.name) if one_type else p.column.expr + 1

    cells = [
        wide.select(
            pl.int_range(pl.len()).alias("id"),
            *outcomes,
            model=pl.lit(p.model),
            **({} if h is None else {"horizon": pl.lit(h)}),
            risk=values(p),
        )
        for p in design.predictions
        for h in (design.horizons if p.horizon is None and design.horizons else [p.horizon])
    ]
    return pl.concat(cells, how="vertical_relaxed", rechunk=True)


def _whole_curves(wide: pl.DataFrame, models: Mapping[str, Any]) -> pl.DataFrame:
    """The names of a struct's fields carry the grid, so that no later call has to."""
    grids = {tuple(getattr(form, "times", None) or ()) for form in models.values()}
    if len(grids) > 1 or "time" not in wide:
        raise HorizonError(
            "curves_on_several_grids",
            "Whole curves need follow-up times in {@y}, and one grid for all models. Pass "
            "{@horizon}, or make a frame for each model.",
        )
    fields = [
        f"S({time.total_seconds():.6f}s)" if isinstance(time, timedelta) else f"S({time})"
        for time in clock.moments("times", grids.pop())
    ]
    frames = (
        wide.select(
            pl.int_range(pl.len()).alias("id"),
            "time",
            "event",
            model=pl.lit(model),
            risk=pl.col(curves.form).arr.to_struct(fields),
        )
        for model, curves in models.items()
    )
    return pl.concat(frames, how="vertical_relaxed")


def score(
    metric: str | Metric,
    y: Any,
    predictions: Any,
    *,
    horizon: Any = None,
    average: Weighting | None = None,
    **options: Any,
) -> float:
    """One metric of one model's predictions.

    Args:
        metric: Any that `evaluate` takes.
        y: The outcomes, as in `from_arrays`.
        predictions: As in `from_arrays`.
        horizon: One time, or several with `average`. Concordance and binary outcomes need none.
        average: A time weighting such as `ph.Uniform()`.
        options: Other arguments of `evaluate`. `weight`, `cluster` and `entry` are arrays.

    Returns:
        The estimate, or NaN where the data cannot support one.

    Example:
        >>> ph.score("auc", [0, 1, 1, 0], [0.1, 0.8, 0.3, 0.4])
        0.75
    """
    import numpy as np

    check_one_value(horizon, average)
    frame, risk, arguments = _wide(y, predictions, horizon)
    for name in _PER_SUBJECT:
        if options.get(name) is not None:
            values = np.asarray(options[name])
            if values.shape != (frame.height,):
                raise HorizonError(
                    "bad_subject_array",
                    "{option!o} has shape {shape}. Give a value for each of the {count} subjects.",
                    option=name,
                    shape=values.shape,
                    count=frame.height,
                )
            frame = frame.with_columns(series(name, options[name], index_of(y)))
            options[name] = name
    result = evaluate(frame, [metric], risk=risk, average=average, **arguments, **options)
    if result.height > 1:
        raise HorizonError(
            "several_scores",
            "The call gives {count} scores, not one. Pass one model, and one horizon or an "
            "{@average}; or score the frame of `ph.from_arrays`.",
            count=result.height,
        )
    value = result["estimate"].item() if result.height else None
    return math.nan if value is None else float(value)


def check_one_value(horizon: Any, average: Weighting | None) -> None:
    if average is None and horizon is not None and len(clock.moments("horizon", horizon)) > 1:
        raise HorizonError(
            "several_horizons",
            "Several horizons give several scores. Choose one, or pass {@average:ph.Uniform()}.",
        )
