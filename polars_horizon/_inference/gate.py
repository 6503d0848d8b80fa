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
from .._vectors.formulas import first_of, first_verdict
from .._vectors.table import join
from .combine import Estimates
from .contrasts import Contrast
from .intervals import FEW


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


def with_coverage(differences: Estimates, study: Study, contrast: Contrast) -> Estimates:
    """Count the reference's subjects and events, and those for which each side lacks a risk."""
    if study.lacking is None:
        return differences
    design, lacking = study.design, study.lacking.cache()
    keys = [*design.cohort_keys, *design.model_keys]
    gaps = pl.col("gaps", "event_gaps")
    if contrast.across:
        # Each side has its own subjects, and answers for all of them.
        lacking = lacking.with_columns(gaps.list.head(0).name.prefix("excused_"))
    else:
        standard = lacking.filter(contrast.is_reference())
        excused = standard.select(*design.cohort_keys, gaps.name.prefix("excused_"))
        lacking = join(lacking, excused, design.cohort_keys)
    counts = lacking.select(
        *keys,
        n_wanted=pl.col("n_eligible") - pl.col("excused_gaps").list.len(),
        n_lacking=pl.col("gaps").list.set_difference("excused_gaps").list.len(),
        events_wanted=pl.col("n_events") - pl.col("excused_event_gaps").list.len(),
        events_lacking=pl.col("event_gaps").list.set_difference("excused_event_gaps").list.len(),
    )
    table = differences.table.pipe(
        lambda rows: join(rows, counts, keys, how="left", build_side="force_right")
    )
    absent = (pl.col("n_lacking") == pl.col("n_wanted")) & (pl.col("n_wanted") > 0)
    table = table.with_columns(at_fault=pl.col("at_fault") | absent.fill_null(False))
    return replace(differences, table=table)


def with_decision(differences: Estimates, margin: float, min_coverage: float) -> Estimates:
    """Add `decision` and `passes`."""
    columns, vetoes = differences.columns, {}
    if "n_wanted" in columns:
        allowed = 1 - min_coverage + 1e-12
        # Where events are rare, a model could lose nearly all of them within its allowance.
        vetoes["low_coverage"] = (pl.col("n_lacking") > allowed * pl.col("n_wanted")) | (
            pl.col("events_lacking") > 2 * (allowed * pl.col("events_wanted") + 1)
        )
    vetoes["incomplete"] = pl.col("at_fault") & pl.col("estimate").is_finite()
    veto = first_of(vetoes)

    sign = direction(differences.metrics, "A gate")
    ends = [pl.col("lower") * sign, pl.col("upper") * sign]
    worst, best = pl.min_horizontal(ends), pl.max_horizontal(ends)
    identical = pl.lit(False)
    if "differs" in columns:
        # Two perfect scores on a handful of events have no variance either.
        same_ranks = (pl.col("se") == 0) & (pl.col("fewest") >= FEW) & pl.col("step").is_null()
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
