"""A release gate: whether each difference is shown to be no worse than a margin."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import polars as pl

from .._base.errors import HorizonError, guard, problem
from .._metrics.base import Definition
from .._vectors.formulas import first_of, first_verdict
from . import student, unscored
from .combine import Estimates
from .intervals import FEW
from .spread import Replicates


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


def check_coverage(share: Any) -> None:
    if isinstance(share, bool) or not isinstance(share, Real) or not 0 <= float(share) <= 1:
        raise HorizonError(
            "bad_coverage",
            "{@min_coverage} is {value!r}. Give a share from 0 to 1, such as {@min_coverage:0.95}.",
            value=share,
        )


def with_decision(
    differences: Estimates, margin: float, min_coverage: float, level: float
) -> Estimates:
    """Add `decision` and `passes`."""
    columns, vetoes = differences.columns, {}
    if "share_lost" in columns:
        vetoes["low_coverage"] = unscored.is_too_much(min_coverage)
    vetoes["incomplete"] = pl.col("at_fault") & pl.col("estimate").is_finite()
    veto = first_of(vetoes)

    sign = direction(differences.metrics, "A gate")
    ends = [pl.col("lower") * sign, pl.col("upper") * sign]
    form = differences.form
    if isinstance(form, Replicates) and (form.count + 1) * (1 - level) < 2:
        # So few replicates have no percentile that far out, and t has to stand in.
        reach = student.quantile(level, pl.lit(form.count - 1.0)) * pl.col("se")
        ends += [
            pl.when(ends[0].is_not_null()).then(pl.col("estimate") * sign + side * reach)
            for side in (-1, 1)
        ]
    worst, best = pl.min_horizontal(ends), pl.max_horizontal(ends)
    identical = pl.lit(False)
    if "differs" in columns:
        # Models that rank alike have no variance, but nor have two perfect scores on a few events.
        jumps = differences.is_metric(lambda metric: metric.jumps)
        same_ranks = (pl.col("se") == 0) & (pl.col("fewest") >= FEW) & ~jumps
        identical = (pl.col("estimate") == 0) & (~pl.col("differs") | same_ranks)
    decision = pl.coalesce(
        pl.when(veto != "ok").then(pl.lit("inconclusive")),
        pl.when(worst > 0).then(pl.lit("better")),
        pl.when((worst > -margin) | identical).then(pl.lit("non_inferior")),
        pl.when(best < -margin).then(pl.lit("worse")),
        pl.lit("inconclusive"),
    )
    decided = differences.with_columns(
        decision=decision, verdict=first_verdict([veto, pl.col("verdict")])
    )
    return decided.with_columns(passes=pl.col("decision").is_in(["better", "non_inferior"]))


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
