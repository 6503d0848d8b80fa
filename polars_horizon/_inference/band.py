"""What holds for many estimates at once: bands, and the standing of models on a leaderboard."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import polars as pl

from .._base.errors import problem
from .._base.limits import LIMITS, over_limit
from .._vectors.table import Table, over
from .bootstrap import Bootstrap
from .combine import Estimates
from .intervals import UNBIASED, level_of, with_bounds
from .joint import Step, jointly

_HAS_INTERVAL = pl.col("verdict") == "ok"


def too_many(what: str, count: pl.Expr, remedy: str) -> pl.Expr:
    return pl.when(count > LIMITS[what]).then(problem("over_limit", over_limit(what, remedy)))


def with_band(
    estimates: Estimates,
    group: Sequence[str],
    ci: float | Bootstrap,
    keep: Sequence[str],
) -> Table:
    """Add bounds that hold at once for all the rows of a group that have an interval."""
    from .maxima import critical_values

    table, inputs = estimates.table, ["spread"]
    if estimates.has_influence and not set(estimates.cohorts) <= set(group):
        assert estimates.units is not None
        table = table.join(estimates.units.select(*estimates.cohorts, "unit"), estimates.cohorts)
        inputs.append("unit")
    crowded = too_many("estimates in a band", over(pl.len(), group), "Use a coarser grid.")
    table = table.with_columns(problem=pl.coalesce("problem", crowded))
    return _banded(estimates, table, group, ci, critical_values, inputs, [], _HAS_INTERVAL, keep)


def with_standings(
    estimates: Estimates, group: Sequence[str], ci: float | Bootstrap, keep: Sequence[str]
) -> Table:
    """Add `p_best`, `may_be_best` and a band over the models, given their `merit`."""
    from .maxima import standings

    # A model without an interval, such as a constant one, still has differences that vary.
    known = pl.col("se").is_not_null() & pl.col("merit").is_finite()
    if estimates.clustered:
        known &= pl.col("n_units") > 1
    inputs = ["merit", "spread"]
    table = _banded(
        estimates, estimates.table, group, ci, standings, inputs, ["p_best"], known, keep
    )
    return table.with_columns(may_be_best=pl.col("p_best") > 1 - level_of(ci))


def _banded(
    estimates: Estimates,
    table: Table,
    group: Sequence[str],
    ci: float | Bootstrap,
    step: Step,
    inputs: Sequence[str],
    outputs: Sequence[str],
    where: pl.Expr,
    keep: Sequence[str],
) -> Table:
    n_units = ["n_units"] * estimates.clustered
    table = jointly(
        table,
        group,
        [key for key in estimates.keys if key not in group],
        partial(step, level=level_of(ci), resampled=estimates.resampled),
        [*inputs, *n_units],
        ["critical", *outputs],
        where=where,
        keep=[*keep, *n_units, "on_logit", "on_log"],
    )
    margin = pl.when(_HAS_INTERVAL).then("critical") * pl.col("se")
    if estimates.clustered and estimates.resampled:
        margin *= UNBIASED
    # Percentile intervals are not symmetric, and a band never lies inside one.
    return with_bounds(table, margin, "band_").with_columns(
        band_lower=pl.min_horizontal("band_lower", "lower"),
        band_upper=pl.max_horizontal("band_upper", "upper"),
    )
