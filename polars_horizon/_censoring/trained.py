"""Kaplan-Meier on another cohort, pooled with this one, whose own subjects weigh nothing."""

from __future__ import annotations

import polars as pl

from .._cohort.subjects import CENSORED, time_key
from .._follow_up.follow_up import FollowUp
from .._follow_up.mass import Mass
from .._follow_up.risk_sets import RiskSets
from .._vectors.formulas import constant, positions
from .._vectors.values import Reader, Vector
from .base import CensoringModel
from .kaplan_meier import ProductLimit


class TrainedModel(CensoringModel):
    def __init__(self, follow_up: FollowUp) -> None:
        super().__init__(follow_up)
        up, sheet, design, given = follow_up, self.sheet, follow_up.design, follow_up.inputs.cohorts

        def pooled(name: str) -> Vector:
            own, theirs = given.vector(name), given.vector(f"training_{name}")
            return sheet.lists(lambda c: pl.concat_list(c[own], c[theirs]))

        def weights(c: Reader) -> pl.Expr:
            counted = c[given.vector("training_weight")]
            if design.has_landmark:
                counted = counted * (c[given.vector("training_time")] > c[up.inputs.origin])
            return constant(0.0, c[up.time]).append(counted).gather(c[order])

        times, fates = pooled("time"), pooled("fate")
        order = sheet.vector(
            lambda c: positions(c[times]).sort_by(
                time_key(c[times], c[fates], design), maintain_order=True
            )
        )
        time, fate = sheet.gather(times, order), sheet.gather(fates, order)
        strata = sheet.gather(pooled("stratum"), order) if design.stratified else None
        weight = Mass(sheet, sheet.vector(weights), sheet.scalar(lambda c: c[order].len()))
        is_own = sheet.vector(lambda c: c[order] < c[up.n])
        fit = ProductLimit(sheet, RiskSets(sheet), lambda c: c[fate] == CENSORED, weight, strata)

        def g_horizon(c: Reader) -> pl.Expr:
            at_horizon = (c[time] <= c[up.cutoff]) & ~up.ends_at(c, c[up.cutoff])
            g = fit.after(c, (c[time] < c[up.cutoff_low]) | at_horizon)
            return g if strata is None else g.filter(c[is_own])

        def covered(c: Reader) -> pl.Expr:
            """The curve is not read beyond the other cohort's follow-up."""
            # Without a horizon, only the events that have a partner need a weight.
            is_event = c[up.fate] != CENSORED
            partnered = (c[up.time] < c[up.time].last()) | ~is_event.last()
            read_to = (
                pl.when(c[up.cutoff].is_finite())
                .then(c[up.cutoff_low].clip(upper_bound=c[up.time].max()))
                .otherwise(c[up.time].filter(is_event & partnered).max().fill_null(0.0))
            )
            reaches = fit.within(c, pl.Expr.any, (c[weight] > 0) & (c[time] >= read_to))
            positive = (c[self.g_horizon] > 0).all() | c[up.cutoff].is_infinite()
            return (reaches | ~c[is_own]).all() & positive

        self.g = sheet.vector(lambda c: c[fit.curve].filter(c[is_own]))
        self.g_horizon = sheet.scalar(g_horizon) if strata is None else sheet.vector(g_horizon)
        self._covered, self._followed = sheet.scalar(covered), up.is_followed(up.strata)

    def unusable(self, c: Reader) -> dict[str, pl.Expr]:
        return {"no_follow_up": ~(c[self._covered] & c[self._followed])}
