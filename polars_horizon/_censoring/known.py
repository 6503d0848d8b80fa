"""Censoring models that count as known, so that they add nothing to a standard error."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from .._base.errors import example, message
from .._cohort import subjects
from .._cohort.subjects import CENSORED
from .._input.design import Design
from .._vectors.formulas import constant, positions, within
from .._vectors.table import Row, Table
from .kaplan_meier import curve, ends_censored, from_here_on, last_value, weights


class _Known:
    def prepare_estimation(self, labels: Table) -> Table:
        return labels

    def with_estimation(self, cells: Table) -> Table:
        return cells


class Uncensored(_Known):
    def fit(self, cohorts: Table) -> Table:
        return cohorts.with_columns(g=pl.lit(1.0, pl.Float64))

    def at_horizon(self, cohorts: Table) -> Table:
        return cohorts.with_columns(
            g_horizon=pl.lit(1.0, pl.Float64), supported=pl.lit(True), converged=pl.lit(True)
        )


def _observed_to_horizon(table: Table, c: Row, strata: pl.Expr | None = None) -> pl.Expr:
    """False where follow-up ends with a censoring by the horizon, which no G makes up for."""
    return ~ends_censored(c, weights(table, c), strata).any()


def _is_past_event(c: Row) -> pl.Expr:
    return (c.status != CENSORED) & subjects.past(c)


@dataclass(frozen=True)
class SuppliedModel(_Known):
    design: Design

    def fit(self, cohorts: Table) -> Table:
        return cohorts.alias(g="g_time")

    def at_horizon(self, cohorts: Table) -> Table:
        def supported(c: Row) -> pl.Expr:
            # A censored subject has no weight, but its G(h) of 0 shows a group with no follow-up.
            g = pl.when(_is_past_event(c)).then(c.g).otherwise(c.g_horizon)
            return ((g > 0).all() & _observed_to_horizon(cohorts, c)) | c.cutoff.is_infinite()

        return cohorts.scalars(supported=supported, problem=self._problem).with_columns(
            converged=pl.lit(True)
        )

    def _problem(self, c: Row) -> pl.Expr:
        at_time = f"`at_time` column {self.design.subject['g_time'].name!r}"
        names = dict.fromkeys(repr(p.column.name) for p in self.design.g_horizon.values())
        at_horizon = f"`at_horizon` ({', '.join(names)})"
        g = c.g_horizon.fill_nan(None)
        lacks_g = g.slice(c.n_past).is_null().any() & ~c.incomplete
        return pl.coalesce(
            c.problem,
            message(
                f"{at_horizon} has the value ",
                example(g, (g < 0) | (g > 1)),
                ". Supply probabilities in [0, 1].",
            ),
            pl.when((_is_past_event(c) & c.g.is_null()).any()).then(
                pl.lit(f"{at_time} has a null or NaN for an event. Supply G(T-) for every event.")
            ),
            pl.when(lacks_g).then(
                pl.lit(f"{at_horizon} has a null or NaN for a control. Supply G(h) for each.")
            ),
        )


@dataclass(frozen=True)
class TrainedModel(_Known):
    """Kaplan-Meier on another cohort, pooled with this one, whose own subjects weigh nothing."""

    design: Design

    def _strata(self, c: Row, prefix: str = "pool_") -> pl.Expr | None:
        return c[f"{prefix}stratum"] if self.design.stratified else None

    def fit(self, cohorts: Table) -> Table:
        def weight(c: Row) -> pl.Expr:
            counted = c.training_weight
            if self.design.has_landmark:
                counted = counted * (c.training_time > c.start)
            return constant(0.0, c.time).append(counted)

        if self.design.has_landmark:
            cohorts = cohorts.with_columns(start=subjects.landmark_time(self.design))
        names = ["time", "status", *["stratum"] * self.design.stratified]
        pooled = cohorts.with_lists(
            **{f"pool_{name}": pl.concat_list(name, f"training_{name}") for name in names}
        ).vectors(pool_weight=weight)
        pooled = pooled.vectors(
            pool_order=lambda c: positions(c.pool_time).sort_by(
                subjects.time_key(c.pool_time, c.pool_status, self.design), maintain_order=True
            )
        ).gather([f"pool_{name}" for name in (*names, "weight")], "pool_order")
        pooled = pooled.vectors(
            is_own=lambda c: c.pool_order < c.time.len(),
            pool_at_risk=lambda c: within(self._strata(c), from_here_on, c.pool_weight),
        )
        pooled = pooled.vectors(
            pool_g=lambda c: curve(c.pool_status, c.pool_weight, c.pool_at_risk, self._strata(c))
        )
        return pooled.vectors(g=lambda c: c.pool_g.filter(c.is_own))

    def at_horizon(self, cohorts: Table) -> Table:
        def g_horizon(c: Row) -> pl.Expr:
            reached = subjects.is_past(c.pool_time, c.pool_status, c, self.design)
            g = last_value(c.pool_g, reached, self._strata(c))
            return g.filter(c.is_own) if self.design.stratified else g

        def supported(c: Row) -> pl.Expr:
            # The curve is not read beyond the other cohort's follow-up.
            last_event = c.time.filter(c.status != CENSORED).max().fill_null(0.0)
            read_to = (
                pl.when(c.cutoff.is_finite())
                .then(c.cutoff_low.clip(upper_bound=c.time.max()))
                .otherwise(last_event)
            )
            reaches = (c.pool_weight > 0) & (c.pool_time >= read_to)
            covered = (within(self._strata(c), pl.Expr.any, reaches) | ~c.is_own).all()
            own = _observed_to_horizon(cohorts, c, self._strata(c, ""))
            return covered & (((c.g_horizon > 0).all() & own) | c.cutoff.is_infinite())

        add = cohorts.vectors if self.design.stratified else cohorts.scalars
        table = add(g_horizon=g_horizon)
        return table.scalars(supported=supported).with_columns(converged=pl.lit(True))
