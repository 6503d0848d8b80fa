"""Methods on a table of estimates: `average` and `diagnose_curve`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from .._base.errors import HorizonError, problem
from .._inference.average import AVERAGE_KEYS, averaged, check_weighting, weighed
from .._inference.combine import Estimates, weighted_mean
from .._inference.weightings import EventWeighted, Uniform, Weighting
from .._input import clock
from .._input.columns import Frame, IntoColumns, Source, is_number, named
from .._vectors.formulas import first_of
from .._vectors.table import Table, join
from .columns import COUNTS, EVERY_ESTIMATE, FAMILIES
from .method import finish, method_of_results

_UNIFORM = Uniform()
_AT, _ESTIMATE = pl.col("horizon_at"), pl.col("estimate")


class _Curves(NamedTuple):
    frame: pl.LazyFrame
    names: dict[str, str]  # of the keys
    counts: list[str]
    durations: bool

    @property
    def keys(self) -> list[str]:
        return ["curve", *self.names]


def _among_values(columns: list[str]) -> list[str]:
    """In a result, keys come before `estimate` and values from there to `status`."""
    later = columns[columns.index("estimate") :]
    return later[: later.index("status")] if "status" in later else []


def _keys(columns: list[str]) -> list[str]:
    later = columns[columns.index("estimate") :]
    values = {*EVERY_ESTIMATE, "status"}
    for family in FAMILIES:
        found = set(family).intersection(later)
        if len(found) == 1:
            found &= set(_among_values(columns))
        values |= found
    return [name for name in columns if name not in values]


def _curves(frame: Frame, weighting: Weighting, horizon: str) -> _Curves:
    source = Source(frame)
    if "estimate" not in source.schema:
        raise HorizonError(
            "needs_estimates",
            "This method takes a table of estimates, and the frame has no column 'estimate'. "
            "Score the predictions first, or pass `average=` to `evaluate`.",
        )
    if isinstance(weighting, EventWeighted):
        raise HorizonError(
            "bad_weighting",
            "`ph.EventWeighted` needs the predictions. Pass it as `average=` to `evaluate`.",
        )
    time = source.column("horizon", horizon, clock.is_time, "a number or a Duration")
    estimate = source.column("estimate", "estimate", is_number, "a number")
    check_weighting(weighting, time.dtype)
    keys = _keys([name for name in source.schema if name != horizon])
    names = {f"key_{k}": name for k, name in enumerate(keys)}
    counts = [name for name in COUNTS if name in source.schema]
    curves = source.frame.select(
        *counts,
        **{key: named(name) for key, name in names.items()},
        horizon=time.expr,
        horizon_at=clock.as_typed(time.expr, time.dtype),
        estimate=estimate.expr.cast(pl.Float64).fill_nan(None),
    ).with_columns(curve=pl.lit(0))

    def has(kind: str, fault: str) -> pl.Expr:
        value = _AT.cast(pl.String).fill_null("null")
        return problem(
            kind, "Column {column!r} has the value {value}" + fault, column=horizon, value=value
        )

    twice = " twice in one curve. Keep the columns that tell the curves apart."
    fault = (
        pl.when(clock.is_invalid(_AT))
        .then(has("bad_time", ". " + clock.VALID_TIMES))
        .when(_AT.is_duplicated().over("curve", *names))
        .then(has("repeated_horizon", twice))
    )
    return _Curves(curves.with_columns(problem=fault), names, counts, time.dtype == pl.Duration)


@method_of_results
def average(
    frame: Frame, weighting: Weighting = _UNIFORM, *, horizon: str = "horizon"
) -> pl.LazyFrame:
    """Average a table of estimates over its horizons, for each model, metric and cohort.

    Every column that is not `horizon`, an estimate, an interval, a count, a decision or `status`
    tells curves apart. For an interval, pass `average=` to `evaluate` instead.

    Args:
        weighting: `ph.Uniform`, `ph.Piecewise`, `ph.Continuous` or `ph.Discrete`.
        horizon: The column of horizons.

    Returns:
        A row for each curve, whose `estimate` is the average from `start` to `end`.

    Example:
        >>> curve = pl.DataFrame({"horizon": [1, 2, 3, 4], "estimate": [0.78, 0.74, 0.68, 0.62]})
        >>> curve.horizon.average(ph.Uniform())["estimate"].round(4).item()
        0.7067
    """
    curves = _curves(frame, weighting, horizon)
    counts = [name for name in curves.counts if name in ("n", "n_dropped")]
    estimates = Estimates(Table(curves.frame), [], curves.keys, [], ["horizon"])
    table = averaged(estimates, weighting, durations=curves.durations).table
    late = [key for key, name in curves.names.items() if name == "metric"]
    # A metric's notes tell curves apart too, but they keep their place among the values.
    notes = _among_values(list(Source(frame).schema))
    trailing = [key for key, name in curves.names.items() if name in notes and key not in late]
    keys = [*(key for key in curves.names if key not in late + trailing), *AVERAGE_KEYS, *late]
    order = [*curves.names, "start"]
    return finish(table.frame, keys, ["estimate", *counts, *trailing], curves.names, order=order)


@method_of_results
def diagnose_curve(
    frame: Frame,
    weighting: Weighting = _UNIFORM,
    *,
    horizon: str = "horizon",
    model: IntoColumns = "model",
) -> pl.LazyFrame:
    """What a time average hides, for each curve in a table of estimates.

    Args:
        weighting: As in `average`.
        horizon: The column of horizons.
        model: The columns that name the model.

    Returns:
        A row for each curve. It has the `average`; the `largest_step` between neighbouring horizons
        and the horizon it ends at; `n_reversals`, how often the model's order with another changes
        (null without a `model` column); and how far the average moves with every other horizon left
        out (`coarser_grid_shift`), without the first (`later_start_shift`) and without the last
        (`earlier_end_shift`). It also has the fewest cases and controls along the curve, if the
        table has counts.

    Example:
        >>> curve = pl.DataFrame({"horizon": [1, 2, 3], "estimate": [0.9, 0.7, 0.6]})
        >>> curve.horizon.diagnose_curve()["largest_step"].round(4).item()
        -0.2
    """
    curves = _curves(frame, weighting, horizon)
    keys, source = curves.keys, Source(frame)
    absent = isinstance(model, str) and model == "model" and model not in source.schema
    models = [] if absent else [column.name for column in source.columns("model", model)]
    points = weighed(curves.frame, keys, weighting, durations=curves.durations).sort(_AT).cache()

    step = _ESTIMATE.diff()
    is_largest = step.abs() == step.abs().max()
    fewest = {
        f"min_{n[2:]}": pl.col(n).min() for n in ("n_cases", "n_controls") if n in curves.counts
    }
    summary = points.group_by(keys).agg(
        pl.col("problem").min(),
        n_horizons=pl.len().cast(pl.Int64),
        average=pl.when(pl.col("covered").all()).then(weighted_mean()),
        largest_step=step.filter(is_largest).first(),
        largest_step_at=pl.col("horizon").filter(is_largest).first(),
        **fewest,
    )
    same = [key for key in keys if curves.names.get(key) not in models]
    summary = join(summary, _reversals(points, keys, same), keys, how="left")

    used = points.filter(pl.col("weight") > 0).select(*keys, "horizon_at", "estimate", "problem")
    place, last = pl.int_range(pl.len()).over(keys, order_by=_AT), pl.len().over(keys) - 1
    variants = {
        "coarser_grid_shift": (place % 2 == 0) | (place == last),
        "later_start_shift": place > 0,
        "earlier_end_shift": place < last,
    }
    for name, kept in variants.items():
        moved = weighting.weigh(used.filter(kept), keys, curves.durations)
        summary = join(
            summary, moved.group_by(keys).agg(**{name: weighted_mean()}), keys, how="left"
        )
    summary = summary.with_columns(
        pl.col(*variants) - pl.col("average"),
        pl.when(not absent).then(pl.col("n_reversals").fill_null(0)),
        verdict=first_of({"incomplete": pl.col("average").is_null()}),
    )
    values = ["n_horizons", "average", "largest_step", "largest_step_at", "n_reversals"]
    order = [*curves.names, "n_horizons"]
    return finish(summary, list(curves.names), [*values, *variants, *fewest], curves.names, order)


def _reversals(points: pl.LazyFrame, keys: Sequence[str], same: Sequence[str]) -> pl.LazyFrame:
    """How often each curve crosses those of the other models. Touching is not crossing."""
    ours = points.select(*keys, "horizon_at", "estimate")
    others = [f"{key}_right" for key in keys if key not in same]
    lead = (_ESTIMATE - pl.col("estimate_right")).sign().sort_by(_AT)
    crossings = (lead.filter(lead.abs() == 1).diff() != 0).sum().cast(pl.Int64)
    pairs = (
        join(ours, ours, [*same, "horizon_at"]).group_by(*keys, *others).agg(n_reversals=crossings)
    )
    return pairs.group_by(keys).agg(pl.col("n_reversals").sum())
