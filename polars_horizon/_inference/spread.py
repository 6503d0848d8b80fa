"""The two forms of a spread: each unit's influence, or the value in each bootstrap replicate."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from .._vectors.table import Table
from .rows import Rows

SPREAD = pl.col("spread")
_ENTRY, _ESTIMATE = pl.element(), pl.col("estimate")
_MOST_UNDEFINED = 0.05


class Spread:
    """Influence values, whose squares add up to the variance."""

    # Whether different cohorts' entries line up. Influence values have to be matched by unit.
    lines_up = False

    def summary(self) -> dict[str, pl.Expr]:
        """What is worth keeping of a spread. A metric without influence values has none."""
        return {
            "se": pl.when(SPREAD.list.len() > 0).then(SPREAD.list.agg(_ENTRY.dot(_ENTRY)).sqrt())
        }

    def own_limits(self, level: float) -> dict[str, pl.Expr]:
        """The `lower`, `upper` and `p_value` that the form gives without a normal approximation."""
        return {}

    def shortfall(self, df: pl.Expr) -> pl.Expr:
        """The factor by which the standard error is too small with so few degrees of freedom."""
        return pl.lit(1.0)

    def deviations(self) -> pl.Expr:
        """A vector whose products with others like it add up to the covariances."""
        return SPREAD

    def labels(self, units: pl.Expr) -> pl.Expr:
        """What each entry belongs to, given the labels of the cohort's units."""
        return units

    def stretched(self, factor: pl.Expr) -> pl.Expr:
        """The spread with this many times the standard error."""
        return SPREAD * factor

    def reweighted(self, table: Table, weight: pl.Expr, mean: pl.Expr, keys: list[str]) -> Table:
        """For the terms of a `mean` whose weights are estimates, with the spread `added`."""
        pull = (_ESTIMATE - mean) / weight
        return table.with_lists(spread=SPREAD + pl.col("added").list.head(SPREAD.list.len()) * pull)


@dataclass(frozen=True)
class Replicates(Spread):
    """Bootstrap replicates, which are NaN where the estimate is undefined."""

    count: int
    lines_up = True

    def summary(self) -> dict[str, pl.Expr]:
        undefined = SPREAD.list.agg(_ENTRY.is_nan().sum())
        return {
            "se": SPREAD.list.agg(_ENTRY.drop_nans().std()),
            "unstable": undefined > _MOST_UNDEFINED * self.count + 1e-9,
        }

    def own_limits(self, level: float) -> dict[str, pl.Expr]:
        valid = _ENTRY.drop_nans()
        tail = pl.min_horizontal((valid <= 0).sum(), (valid >= 0).sum())
        limits = {
            "lower": valid.quantile((1 - level) / 2, "linear"),
            "upper": valid.quantile((1 + level) / 2, "linear"),
            "p_value": (2 * (tail + 1) / (valid.len() + 1)).clip(upper_bound=1),
        }
        return {name: SPREAD.list.agg(limit) for name, limit in limits.items()}

    def shortfall(self, df: pl.Expr) -> pl.Expr:
        # Replicates lack the factor n / (n - 1) that influence values carry.
        return (1 + 1 / df).sqrt()

    def deviations(self) -> pl.Expr:
        valid = _ENTRY.drop_nans()
        return SPREAD.list.eval(((_ENTRY - valid.mean()) / (valid.len() - 1).sqrt()).fill_nan(0.0))

    def labels(self, units: pl.Expr) -> pl.Expr:
        return pl.lit(pl.Series(range(self.count)).hash().implode()).first()

    def stretched(self, factor: pl.Expr) -> pl.Expr:
        return (SPREAD - _ESTIMATE) * factor + _ESTIMATE

    def reweighted(self, table: Table, weight: pl.Expr, mean: pl.Expr, keys: list[str]) -> Table:
        # Each replicate has its own weights, which add up to its last incidence.
        whole = pl.col("incidence_spread").sort_by("horizon_at").last().over(keys)
        table = table.with_lists(share=pl.col("added") / whole * (weight.sum().over(keys) / weight))
        rows = Rows(table)
        spread, share = rows.spread(), rows.given.vector("share")
        # A horizon without weight in a replicate may be undefined there.
        term = rows.vector(
            lambda c: pl.when(c[share] == 0).then(0.0).otherwise(c[spread] * c[share])
        )
        return rows.with_values(spread=term)


INFLUENCE = Spread()
