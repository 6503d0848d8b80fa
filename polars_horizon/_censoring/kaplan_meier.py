"""The Kaplan-Meier curve of censoring, overall or within strata.

Subjects are in time order with events ahead of tied censorings. Taking tied censorings one at a
time gives the same product as taking them together, so each subject is one factor.
"""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from .._cohort.subjects import CENSORED, past
from .._vectors.formulas import constant, positions, ratio, within
from .._vectors.table import Row, Table


def weights(table: Table, c: Row) -> pl.Expr:
    """The sampling weights, as a vector even where they are all 1."""
    return c.weight if "weight" in table else constant(1.0, c.status)


def from_here_on(values: pl.Expr) -> pl.Expr:
    return values.cum_sum(reverse=True)


def curve(status: pl.Expr, weight: pl.Expr, at_risk: pl.Expr, strata: pl.Expr | None) -> pl.Expr:
    """G just after each subject leaves."""
    leaves = (status == CENSORED) & (weight > 0)
    factor = pl.when(leaves).then((at_risk - weight) / at_risk).otherwise(1.0)
    return within(strata, pl.Expr.cum_prod, factor)


def last_value(g: pl.Expr, reached: pl.Expr, strata: pl.Expr | None) -> pl.Expr:
    """G after the subjects who have `reached` their time, for each subject's stratum."""
    return within(strata, pl.Expr.min, pl.when(reached).then(g).otherwise(1.0))


def ends_censored(c: Row, weight: pl.Expr, strata: pl.Expr | None) -> pl.Expr:
    """Whether the follow-up of a stratum ends with a censoring by the horizon, so G(h) is 0."""
    place = positions(c.status).cast(pl.Int64)
    lost = (c.status == CENSORED) & past(c)
    # The largest code is that of the last subject, and its low bit says how it left.
    last = within(strata, pl.Expr.max, pl.when(weight > 0).then(place * 2 + lost).otherwise(0))
    return last % 2 == 1


@dataclass(frozen=True)
class KaplanMeierModel:
    strata: str | None  # the vector that holds them

    def _strata(self, c: Row) -> pl.Expr | None:
        return None if self.strata is None else c[self.strata]

    def fit(self, cohorts: Table) -> Table:
        if self.strata is not None:
            cohorts = cohorts.vectors(**{self.strata: lambda c: c[str(self.strata)].rank("dense")})
        fitted = cohorts.vectors(
            at_risk=lambda c: within(self._strata(c), from_here_on, weights(cohorts, c))
        )
        return fitted.vectors(
            g=lambda c: curve(c.status, weights(cohorts, c), c.at_risk, self._strata(c))
        )

    def at_horizon(self, cohorts: Table) -> Table:
        if self.strata is None:
            table = cohorts.scalars(g_horizon=lambda c: c.g.head(c.n_past).last().fill_null(1.0))
        else:
            table = cohorts.vectors(g_horizon=lambda c: last_value(c.g, past(c), self._strata(c)))
        table = table.scalars(
            supported=lambda c: _positive(table, c, "g_horizon") | c.cutoff.is_infinite()
        )
        return table.with_columns(converged=pl.lit(True))

    def prepare_estimation(self, labels: Table) -> Table:
        def jump(c: Row) -> pl.Expr:
            weight = weights(labels, c)
            counts = (c.status == CENSORED) & past(c)
            return ratio(counts * weight, c.at_risk - weight)

        return labels.vectors(jump=jump).vectors(hazard=lambda c: ratio(c.jump, c.at_risk))

    def with_estimation(self, cells: Table) -> Table:
        # A censoring lowers G for everyone later, and everyone at risk then raises it.
        cells = cells.vectors(later=lambda c: within(self._strata(c), from_here_on, c.through_g))

        def influence(c: Row) -> pl.Expr:
            expected = within(self._strata(c), pl.Expr.cum_sum, c.hazard * c.later)
            return c.influence + c.jump * c.later - c.weight * expected

        return cells.vectors(influence=influence)


def _positive(table: Table, c: Row, name: str) -> pl.Expr:
    return (c[name] > 0).all() if name in table else c[name] > 0
