"""One estimate from those of several cohorts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from .._base.errors import problem
from .._input.columns import IntoColumns
from .._vectors.formulas import first_of
from .._vectors.table import Table, aggregate
from . import freedom, student
from .combine import Estimates, end_to_end, mean
from .intervals import SLOPE, from_scale, to_scale, with_bounds, with_t_interval
from .joint import jointly
from .units import merged, with_overlap


@dataclass(frozen=True, eq=False)
class Mean:
    """The equally weighted mean over cohorts, for `pool=`: folds, repeats or landmarks.

    Its interval allows for subjects that the cohorts share, matched by `cluster` or else `id`.

    Args:
        columns: What tells the cohorts apart, as for `by`; or "landmark".

    Example:
        >>> folds = predictions.with_columns(fold=pl.col("id") % 5)
        >>> folds.horizon.auc(ci=0.95, pool=ph.Mean("fold"))["n_cohorts"].unique().item()
        5
    """

    columns: IntoColumns


@dataclass(frozen=True, eq=False)
class RandomEffects:
    """A meta-analysis of independent cohorts, such as centres, for `pool=`.

    It is fitted by REML on the scale of the metric's interval, and has the Hartung-Knapp interval.
    It adds `tau`, the standard deviation between cohorts on that scale; `i2`, their share of the
    variance; `n_left_out`, the cohorts without an interval; and, with `ci`, `prediction_lower` and
    `prediction_upper`, between which a new cohort would fall.

    Args:
        columns: What tells the cohorts apart, as for `by`.

    Example:
        >>> trial = predictions.with_columns(site=pl.col("id") % 4)
        >>> trial.horizon.auc(ci=0.95, pool=ph.RandomEffects("site")).columns[7:11]
        ['prediction_lower', 'prediction_upper', 'tau', 'i2']
    """

    columns: IntoColumns


Pool = Mean | RandomEffects


def _without(estimates: Estimates, terms: Sequence[str]) -> tuple[Estimates, Table]:
    """The keys that are left after pooling, and the pooled cohorts' units end to end."""
    assert estimates.units is not None
    cohorts = [key for key in estimates.cohorts if key not in terms]
    units = aggregate(estimates.units.frame, cohorts, end_to_end("unit", terms))
    return replace(estimates.between_cohorts(), cohorts=cohorts), Table(units, frozenset({"unit"}))


def mean_of_cohorts(
    estimates: Estimates, terms: Sequence[str], counts: Sequence[str], facts: Sequence[str]
) -> Estimates:
    """`counts` are added up, and each of the other `facts` keeps its greatest value."""
    pooled, units = _without(estimates, terms)
    table, spread = estimates.table, ["spread"] * ("spread" in estimates.table)
    if estimates.clustered:
        table = freedom.with_terms(table, resampled=estimates.resampled)
        counts, facts = [*counts, *freedom.SUMS], [*facts, "n_units"]
    table = mean(
        table.select(*pooled.keys, *terms, "estimate", *counts, *facts, *spread),
        pooled.keys,
        terms,
        pooled.cohorts,
        pl.col(counts).sum(),
        pl.col(facts).max(),
        pl.len().cast(pl.Int64).alias("n_cohorts"),
        by_position=not estimates.has_influence,
    )
    units = merged(units).pipe(pl.LazyFrame.cache)
    return replace(pooled, table=pooled.on_units(table, units, pooled.cohorts), units=units)


def random_effects(
    estimates: Estimates,
    terms: Sequence[str],
    counts: Sequence[str],
    facts: Sequence[str],
    level: float,
) -> Estimates:
    """Pool estimates that have their intervals. `counts` are those of the cohorts that are used."""
    from . import reml

    pooled, units = _without(estimates, terms)
    estimate, se, verdict = pl.col("estimate"), pl.col("se"), pl.col("verdict")
    used, fit = verdict == "ok", ["mean", "mean_se", "tau", "i2"]
    kept = [*pooled.keys, *counts, *facts, "estimate", "se", "verdict", "on_logit", "on_log"]
    table = estimates.table.with_columns(value=to_scale(estimate), variance=(se / SLOPE) ** 2)
    inputs = ["value", "variance"]
    table = jointly(
        table, pooled.keys, terms, reml.random_effects, inputs, fit, where=used, keep=kept
    )
    grouped = table.frame.group_by(pooled.keys).agg(
        pl.col(*fit, *facts, "on_logit", "on_log").max(),
        pl.col(counts).filter(used).sum(),
        n_cohorts=used.sum().cast(pl.Int64),
        n_left_out=(~used).sum().cast(pl.Int64),
        # What stopped the cohorts that have an estimate comes before what the others lack.
        reason=pl.coalesce(verdict.filter(estimate.is_not_null()).min(), verdict.min()),
        # Identical models differ by exactly 0 in every cohort, and so they do overall.
        zero=pl.when(((estimate == 0) & (se == 0)).fill_null(False).all()).then(0.0),
    )
    table = Table(grouped).with_columns(estimate=pl.coalesce(from_scale(pl.col("mean")), "zero"))
    table = table.with_columns(se=pl.coalesce(pl.col("mean_se") * SLOPE, "zero"))

    k = pl.col("n_cohorts")
    table = with_t_interval(table, level, k - 1)
    new_cohort = (pl.col("mean_se") ** 2 + pl.col("tau") ** 2).sqrt() * SLOPE
    margin = pl.when(k > 2).then(student.quantile(level, k - 2) * new_cohort)
    table = with_bounds(table, margin, "prediction_")
    bounds = ["lower", "upper", "p_value", "prediction_lower", "prediction_upper"]
    table = table.join(with_overlap(units).select(*pooled.cohorts, "overlaps"), pooled.cohorts)
    table = table.with_columns(
        **{name: pl.when(se > 0).then(name) for name in bounds},
        verdict=first_of(
            {"degenerate": se == 0, "few_cohorts": k < 3},
            unless=pl.when(k == 0).then("reason").otherwise(pl.lit("ok")),
        ),
        problem=pl.coalesce(
            "problem", pl.when("overlaps").then(problem("cohorts_overlap", _OVERLAP))
        ),
    )
    return replace(pooled, table=table, units=None)


_OVERLAP = (
    "Random effects need independent cohorts, and these share subjects or clusters. Take their "
    "mean instead or, if each cohort numbers its own, add the cohort's column to {@id} or "
    "{@cluster}."
)
