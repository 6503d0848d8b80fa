"""What holds for many estimates at once: bands, and the standing of models on a leaderboard."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from .._base.errors import problem
from .._base.limits import LIMITS, over_limit
from .._vectors.table import Table, join, over
from .combine import Estimates
from .intervals import df_on, limits
from .joint import Step, jointly

_HAS_INTERVAL = pl.col("lower").is_not_null()


def too_many(what: str, count: pl.Expr, remedy: str) -> pl.Expr:
    return pl.when(count > LIMITS[what]).then(problem("over_limit", over_limit(what, remedy)))


def with_band(estimates: Estimates, group: Sequence[str], level: float) -> Estimates:
    """Add bounds that hold at once for all the rows of a group that have an interval."""
    from .maxima import critical_values

    inputs = ["spread"] if "spread" in estimates.table else []
    if estimates.by_unit and not set(estimates.cohorts) <= set(group):
        assert estimates.units is not None
        cohorts, units = estimates.cohorts, estimates.units.frame
        table = estimates.table.pipe(
            lambda rows: join(rows, units.select(*cohorts, "unit"), cohorts, how="left")
        )
        estimates = replace(estimates, table=Table(table.frame, table.vector_names | {"unit"}))
        inputs.append("unit")
    crowded = too_many("estimates in a band", over(pl.len(), group), "Use a coarser grid.")
    estimates = estimates.with_columns(problem=pl.coalesce("problem", crowded))
    return _banded(
        estimates, group, partial(critical_values, level=level), inputs, [], _HAS_INTERVAL
    )


def with_standings(estimates: Estimates, group: Sequence[str], level: float) -> Estimates:
    """Add `p_best`, `may_be_best` and a band over the models, given their `merit`."""
    from .maxima import standings

    # A model without an interval, such as a constant one, still has differences that vary.
    known = pl.col("se").is_not_null() & pl.col("merit").is_finite() & (pl.col("rival_df") >= 1)
    jumps = estimates.is_metric(lambda metric: metric.jumps)
    on_events = pl.when(~jumps).then("fewest")
    estimates = estimates.with_columns(
        shortfall=estimates.form.shortfall(pl.col("unit_df")),
        jump=pl.when(jumps).then("step").otherwise(0.0),
        rival_df=pl.min_horizontal("unit_df", df_on(pl.min_horizontal("basis", on_events))),
    )
    inputs = ["merit", "spread", "shortfall", "jump", "rival_df", "fingerprint"]
    step = partial(standings, level=level)
    estimates = _banded(estimates, group, step, inputs, ["p_best"], known)
    return estimates.with_columns(may_be_best=pl.col("p_best") > 1 - level)


def _banded(
    estimates: Estimates,
    group: Sequence[str],
    step: Step,
    inputs: Sequence[str],
    outputs: Sequence[str],
    where: pl.Expr,
) -> Estimates:
    table = estimates.table
    if "spread" in table:
        table = table.with_lists(spread=estimates.form.deviations())
    table = jointly(
        table.pipe(lambda frame: frame.drop("critical")),
        group,
        estimates.keys_without(group),
        step,
        [*inputs, "df", "unit_df"],
        ["critical", "tail", *outputs],
        where=where,
    )
    band = limits(pl.col("critical"), pl.col("tail"))
    # Percentile intervals are not symmetric, and a band never lies inside one.
    table = table.with_columns(
        band_lower=pl.when(_HAS_INTERVAL).then(pl.min_horizontal(band["lower"], "lower")),
        band_upper=pl.when(_HAS_INTERVAL).then(pl.max_horizontal(band["upper"], "upper")),
    )
    return replace(estimates, table=table)
