"""A release gate: whether each difference is shown to be no worse than a margin."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import polars as pl

from .._base.errors import HorizonError, guard, problem
from .._cohort.study import Study
from .._metrics.base import Definition
from .._vectors.table import Table
from .combine import Estimates
from .contrasts import Contrast


def direction(metrics: Sequence[Definition], purpose: str) -> pl.Expr:
    """1 in the rows of a metric for which higher is better, and otherwise -1."""
    for metric in metrics:
        if metric.better is None:
            raise HorizonError(
                "no_direction",
                "{purpose} needs a metric that is better when higher or when lower, and {metric!r} "
                "is neither. Choose another, such as 'auc' or 'brier'.",
                purpose=purpose,
                metric=metric.name,
            )
    higher = [metric.name for metric in metrics if metric.better == "higher"]
    return pl.when(pl.col("metric").is_in(higher)).then(1.0).otherwise(-1.0)


def check_margin(margin: Any, ci: Any, reference: Any) -> None:
    if (
        isinstance(margin, bool)
        or not isinstance(margin, Real)
        or not 0 <= float(margin) < math.inf
    ):
        raise HorizonError(
            "bad_margin",
            "{@margin} is {value!r}. Give the largest loss that is acceptable, as a number from 0 "
            "up in the metric's own units, such as {@margin:0.01}.",
            value=margin,
        )
    if ci is None:
        raise HorizonError("needs_ci", "{@margin} decides by an interval. Pass {@ci:0.95} too.")
    if reference is None:
        raise HorizonError(
            "needs_reference",
            "{@margin} asks whether one side is no worse than the other, so it needs to know which "
            "sets the standard. Name that one, such as the model in use, with {@reference}.",
        )


def fingerprints(study: Study, keys: Sequence[str]) -> tuple[Table, list[str]]:
    """A `fingerprint` of all the predictions behind each estimate, and its keys among `keys`."""
    design = study.design
    held = [key for key in design.cell_keys if not (design.shares_scores and key == "horizon")]
    on, within = [key for key in held if key in keys], [key for key in held if key not in keys]
    each = study.scores.frame.select(*on, fingerprint=pl.struct("score", *within).hash())
    return Table(each.group_by(on).agg(pl.col("fingerprint").bitwise_xor())), on


def exact_if_identical(table: Table) -> Table:
    """Identical predictions differ by 0 in any sample, even if the metric has no interval."""
    identical = ~pl.col("differs") & (pl.col("estimate") == 0)
    return table.with_columns(se=pl.when(identical).then(0.0).otherwise("se"))


def with_every_horizon(estimates: Estimates, contrast: Contrast) -> Estimates:
    """A side without one of the reference's horizons has no row there to fail on."""
    if "horizon" not in estimates.rest:
        return estimates
    curve = [key for key in estimates.keys if key not in (*contrast.sides, "horizon")]
    sides = pl.struct(contrast.sides).n_unique()
    lacking = contrast.is_reference() & (sides.over(*curve, "horizon") < sides.over(curve))
    unmatched = problem(
        "gate_lacks_horizon",
        "Some of what is compared lacks a horizon that the {@reference} has, so {@margin} cannot "
        "judge it there. Add those predictions, or keep only the horizons that all have.",
    )
    found = pl.coalesce("problem", pl.when(lacking).then(unmatched))
    return replace(estimates, table=estimates.table.with_columns(problem=found))


def with_decision(
    table: Table, metrics: Sequence[Definition], margin: float, *, paired: bool
) -> Table:
    """Add `decision` and `passes`. Only `paired` sides, which are models, can be identical."""
    sign = direction(metrics, "A gate")
    ends = [pl.col("lower") * sign, pl.col("upper") * sign]
    worst, best = pl.min_horizontal(ends), pl.max_horizontal(ends)
    identical = (pl.col("estimate") == 0) & (pl.col("se") == 0) & paired
    decision = pl.coalesce(
        pl.when(worst > 0).then(pl.lit("better")),
        pl.when((worst > -margin) | identical).then(pl.lit("non_inferior")),
        pl.when(best < -margin).then(pl.lit("worse")),
        pl.lit("inconclusive"),
    )
    table = table.with_columns(decision=decision)
    return table.with_columns(passes=pl.col("decision").is_in(["better", "non_inferior"]))


def not_empty(result: pl.LazyFrame) -> pl.LazyFrame:
    """Every row of an empty table passes, so a gate fails instead."""
    empty = problem(
        "no_cohort_predictions",
        "No cohort has any predictions, so {@margin} has nothing to pass. Check the input.",
    )
    # A guard needs a row to fail on.
    packed = result.select(rows=pl.struct(pl.all()).implode())
    packed = guard(packed, pl.when(pl.col("rows").list.len() == 0).then(empty))
    return packed.explode("rows").unnest("rows")
