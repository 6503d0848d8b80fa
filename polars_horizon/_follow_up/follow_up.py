"""The subjects of a cohort, in time order, and how far a horizon reaches into them."""

from __future__ import annotations

from functools import cached_property

import polars as pl

from .._base.errors import HorizonError
from .._cohort.subjects import CASE, CENSORED, COMPETING, exit_key
from .._vectors.formulas import positions, within
from .._vectors.values import Reader, Scalar, Value, Vector, pick
from .inputs import Inputs
from .mass import Mass
from .risk_sets import LateRiskSets, RiskSets


class FollowUp:
    """Events come ahead of tied censorings, so those whose follow-up has ended by a horizon are
    the first `n_past`, and running sums and products need no further care for ties.
    """

    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.design, self.sheet = inputs, inputs.design, inputs.sheet
        self.cutoff_low, self.cutoff = inputs.cutoff_low, inputs.cutoff
        cohorts = inputs.cohorts
        self.time, self.fate = cohorts.vector("time"), cohorts.vector("fate")
        self.entry = cohorts.vector("entry") if self.design.delayed else None
        self.n = cohorts.scalar("n")
        if self.design.mature and not self.design.has_horizon:
            raise HorizonError(
                "mature_without_horizon",
                "A prediction is mature only at a horizon. Give {@horizon}, or weight for "
                "censoring instead with {@censoring:ph.KaplanMeier()}.",
            )

    @cached_property
    def one(self) -> Scalar:
        return self.sheet.scalar(lambda c: pl.lit(1.0, pl.Float64))

    @cached_property
    def is_mature(self) -> Vector | None:
        """Who is scored at this horizon, if not everyone is."""
        if not self.design.mature:
            return None
        observable = self.inputs.cohorts.vector("observable")
        return self.sheet.vector(lambda c: c[observable] >= c[self.cutoff_low])

    @cached_property
    def n_scored(self) -> Scalar:
        if (mature := self.is_mature) is None:
            return self.n
        return self.sheet.scalar(lambda c: c[mature].sum().cast(pl.Int64))

    @cached_property
    def sampling_weight(self) -> Mass:
        weighted = "weight" in self.design.subject
        return Mass(
            self.sheet, self.inputs.cohorts.vector("weight") if weighted else self.one, self.n
        )

    @cached_property
    def heads(self) -> Mass:
        """How many subjects each stands for: 1, unless it is immature or resampled."""
        return self._counted(Mass(self.sheet, self.one, self.n))

    @cached_property
    def weight(self) -> Mass:
        return (
            self._counted(self.sampling_weight) if "weight" in self.design.subject else self.heads
        )

    def _counted(self, mass: Mass) -> Mass:
        for factor in (self.is_mature, self.inputs.drawn):
            mass = mass if factor is None else mass.scaled(factor.read)
        return mass

    @cached_property
    def strata(self) -> Vector | None:
        """The caller's censoring strata, numbered from 1."""
        if not self.design.stratified:
            return None
        return self.sheet.vector(lambda c: c[self.inputs.cohorts.vector("stratum")].rank("dense"))

    @cached_property
    def risk_sets(self) -> RiskSets:
        if (entry := self.entry) is None:
            return RiskSets(self.sheet)
        joins = self.sheet.vector(lambda c: c[self.time].search_sorted(c[entry], "right"))
        return LateRiskSets(self.sheet, joins)

    def n_ended(self, c: Reader, cutoff: pl.Expr) -> pl.Expr:
        """How many subjects have left by then."""
        return c[self.time].search_sorted(cutoff, "right")

    def n_gone(self, c: Reader, moment: pl.Expr, ends: pl.Expr) -> pl.Expr:
        """`n_ended`, but where `ends`, without those censored just then, who are event-free."""
        return c[self._exits].search_sorted(exit_key(moment, ~ends), "right")

    @cached_property
    def _exits(self) -> Vector:
        return self.sheet.vector(lambda c: exit_key(c[self.time], c[self.fate] == CENSORED))

    def ends_at(self, c: Reader, cutoff: pl.Expr) -> pl.Expr:
        """Whether a censoring exactly at this cutoff counts as a control."""
        if self.design.binary:
            return pl.lit(False)
        if self.design.censored_at_horizon == "auto" and not self.design.mature:
            return c[self._shortest_follow_up] <= cutoff
        return pl.lit(self.design.mature or self.design.censored_at_horizon == "control")

    @cached_property
    def _shortest_follow_up(self) -> Scalar:
        """When the cohort, or the first of its strata, has nobody left at risk."""
        if self.strata is None and self.entry is None and self.sampling_weight.is_uniform:
            return self.sheet.of_lists(lambda c: c[self.time].list.last())
        last = self._last_at_risk(self.sampling_weight, self.strata)
        return self.sheet.scalar(lambda c: c[self.time].filter(c[last]).min())

    @cached_property
    def n_past(self) -> Scalar:
        def count(c: Reader) -> pl.Expr:
            moment, ends = c[self.cutoff], self.ends_at(c, c[self.cutoff])
            if self.design.has_landmark:
                # The last time within rounding of the horizon stands for it.
                latest = c[self.time].head(self.n_ended(c, moment).first()).last()
                moment = pl.max_horizontal(latest, c[self.cutoff_low])
            return self.n_gone(c, moment, ends).first()

        return self.sheet.scalar(count)

    def past(self, c: Reader) -> pl.Expr:
        """Whether each subject is among the first `n_past`."""
        # This is `position < n_past`, but comparing with a literal is much faster.
        first = -c[self.n_past].cast(pl.Int64)
        return pl.int_range(first, first + c.length(self.n)) < 0

    def is_case(self, c: Reader) -> pl.Expr:
        return (c[self.fate] == CASE) & self.past(c)

    def is_event_free(self, c: Reader) -> pl.Expr:
        """Whether each subject is under observation just after the horizon."""
        return ~self.past(c) if self.entry is None else ~self.past(c) & self.has_entered(c)

    def has_entered(self, c: Reader) -> pl.Expr:
        return pl.lit(True) if self.entry is None else c[self.entry] <= c[self.cutoff]

    @cached_property
    def case_at(self) -> Vector:
        return self._past_with(CASE)

    @cached_property
    def competing_at(self) -> Vector:
        return self._past_with(COMPETING)

    def _past_with(self, fate: int) -> Vector:
        def found(c: Reader) -> pl.Expr:
            past = c[self.fate].head(c[self.n_past])
            return pl.when(past == fate).then(positions(past))

        return self.sheet.without_nulls(found)

    def _last_at_risk(self, weight: Mass, strata: Vector | None) -> Vector:
        """Whether a subject leaves nobody at risk in its stratum."""
        sets = self.risk_sets
        if (entry := self.entry) is not None:
            # Whoever enters as another is censored takes over without a gap.
            joins = self.sheet.vector(lambda c: self.n_gone(c, c[entry], pl.lit(True)))
            sets = LateRiskSets(self.sheet, joins)
        counts = self.sheet.vector(lambda c: (c[weight] > 0).cast(pl.Float64))
        return self.sheet.vector(
            lambda c: (sets.total(c, c[counts], strata) == 1) & (c[counts] > 0)
        )

    def followed(self, strata: Vector | None) -> Value:
        """Whether someone is at risk all the way to the horizon, in each subject's stratum.

        A stratum in which nobody at all is censored is complete, and needs nobody at the horizon.
        """
        if strata is None and self.entry is None and self.weight.is_uniform:
            complete = self.sheet.scalar(lambda c: (c[self.fate] != CENSORED).all())
            return self.sheet.scalar(lambda c: c[complete] | (c[self.n_past] < c[self.n]))
        last = self._last_at_risk(self.weight, strata)

        def first_gap(c: Reader) -> pl.Expr:
            def anyone(holds: pl.Expr) -> pl.Expr:
                return within(None if strata is None else c[strata], pl.Expr.any, holds & counts)

            counts, place = c[self.weight] > 0, positions(c[last]).cast(pl.Int64)
            leaves_gap = anyone(c[self.fate] == CENSORED)
            if self.entry is not None:
                groups = None if strata is None else c[strata]
                leaves_gap |= place < within(groups, pl.Expr.max, pl.when(counts).then(place))
                on_time = anyone(c[self.entry] <= c[self.inputs.origin])
                place, leaves_gap = (
                    pl.when(on_time).then(place).otherwise(-1),
                    leaves_gap | ~on_time,
                )
            gaps = pl.when(c[last] & leaves_gap).then(place)
            return within(None if strata is None else c[strata], pl.Expr.min, gaps)

        gap = self.sheet.like([] if strata is None else [strata], first_gap)
        return self.sheet.like([gap], lambda c: (c[gap] >= c[self.n_past]).fill_null(True))

    def is_followed(self, strata: Vector | None) -> Scalar:
        """Whether every stratum is `followed`. Without a horizon, none has to be."""
        followed = self.followed(strata)
        if self.design.has_horizon:
            return self.sheet.scalar(lambda c: pick(c, followed, pl.Expr.all))
        return self.sheet.scalar(lambda c: pl.lit(True))
