"""The Kaplan-Meier curve of censoring, overall or within strata, and its form for delayed entry.

Taking tied exits one at a time gives the same product as taking them together, so each subject is
one factor.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import polars as pl

from .._cohort.subjects import CENSORED
from .._follow_up.follow_up import FollowUp
from .._follow_up.mass import Mass
from .._follow_up.risk_sets import RiskSets
from .._vectors.formulas import from_here_on, ratio, within
from .._vectors.sheet import Sheet
from .._vectors.values import Formula, Reader, Scalar, Vector
from .base import Censoring


class ProductLimit:
    """The chance of not yet having left in one way. `curve` is its value after each subject."""

    def __init__(
        self, sheet: Sheet, sets: RiskSets, leaves: Formula, weight: Mass, strata: Vector | None
    ) -> None:
        self._sheet, self._sets, self._weight, self._strata = sheet, sets, weight, strata
        self._leaves = leaves
        self.at_risk = sheet.vector(lambda c: sets.total(c, c[weight], strata))

        def curve(c: Reader) -> pl.Expr:
            lost = ratio(weight.times(c, leaves(c)), c[self.at_risk]).clip(upper_bound=1)
            return self.within(c, pl.Expr.cum_prod, 1 - lost)

        self.curve = sheet.vector(curve)

    def within(self, c: Reader, step: Callable[[pl.Expr], pl.Expr], values: pl.Expr) -> pl.Expr:
        return within(None if self._strata is None else c[self._strata], step, values)

    def after(self, c: Reader, reached: pl.Expr) -> pl.Expr:
        """The curve of each subject's stratum, after those who have `reached` their time."""
        return self.within(c, pl.Expr.min, pl.when(reached).then(c[self.curve]).otherwise(1.0))

    @cached_property
    def _jumps(self) -> tuple[Vector, Vector]:
        def jump(c: Reader) -> pl.Expr:
            left = self._weight.times(c, self._leaves(c))
            return ratio(left, c[self.at_risk] - left)

        jumps = self._sheet.vector(jump)
        return jumps, self._sheet.vector(lambda c: ratio(c[jumps], c[self.at_risk]))

    def influence(self, c: Reader, later: Vector) -> pl.Expr:
        """On a sum of minus the curve's logs, of which `later` come after each subject.

        An exit lowers the curve for everyone later, and everyone at risk then raises it.
        """
        jump, hazard = self._jumps
        expected = self._sets.while_at_risk(c, c[hazard] * c[later], self._strata)
        return c[jump] * c[later] - self._weight.times(c, expected)


class KaplanMeierModel(Censoring):
    def __init__(self, follow_up: FollowUp, strata: Vector | None) -> None:
        super().__init__(follow_up)
        self.strata = strata
        self._fit = ProductLimit(
            self.sheet, follow_up.risk_sets, self._leaves, follow_up.weight, strata
        )
        self._weigh()

    def _leaves(self, c: Reader) -> pl.Expr:
        return c[self.follow_up.fate] == CENSORED

    def _weigh(self) -> None:
        up, fit = self.follow_up, self._fit
        self.g = fit.curve
        if self.strata is None:
            self.g_horizon = self.sheet.scalar(
                lambda c: c[fit.curve].head(c[up.n_past]).last().fill_null(1.0)
            )
        else:
            self.g_horizon = self.sheet.vector(lambda c: fit.after(c, up.past(c)))

    @cached_property
    def _followed(self) -> Scalar:
        return self.follow_up.is_followed(self.strata)

    def unusable(self, c: Reader) -> dict[str, pl.Expr]:
        return {"no_follow_up": ~c[self._followed]}

    def _until_horizon(self, c: Reader, values: pl.Expr) -> pl.Expr:
        up = self.follow_up
        return values.head(c[up.n_past]).extend_constant(0.0, c[up.n] - c[up.n_past])

    def estimation(self, through_g: Vector) -> Formula | None:
        later = self.sheet.vector(
            lambda c: self._until_horizon(c, self._fit.within(c, from_here_on, c[through_g]))
        )
        return lambda c: self._fit.influence(c, later)


class DelayedEntryModel(KaplanMeierModel):
    """With S the curve of any event, Y the weight at risk and W all weight, 1 / G is W S / Y."""

    def _leaves(self, c: Reader) -> pl.Expr:
        return c[self.follow_up.fate] != CENSORED

    def _total(self, c: Reader, values: pl.Expr) -> pl.Expr:
        return self._fit.within(c, pl.Expr.sum, values)

    def _weigh(self) -> None:
        up, fit = self.follow_up, self._fit

        def g(c: Reader) -> pl.Expr:
            before = fit.within(c, lambda curve: curve.shift(fill_value=1.0), c[fit.curve])
            return c[fit.at_risk] / before / self._total(c, c[up.weight])

        def g_horizon(c: Reader) -> pl.Expr:
            share = self._total(c, c[up.weight] * up.is_event_free(c)) / self._total(
                c, c[up.weight]
            )
            seen = share / fit.after(c, up.past(c))
            return pl.when(up.has_entered(c)).then(seen).otherwise(float("inf"))

        self.g, self.g_horizon = self.sheet.vector(g), self.sheet.vector(g_horizon)

    def estimation(self, through_g: Vector) -> Formula | None:
        up, fit = self.follow_up, self._fit
        later = self.sheet.vector(
            lambda c: self._until_horizon(
                c, fit.within(c, from_here_on, c[through_g]) - c[through_g]
            )
        )

        def influence(c: Reader) -> pl.Expr:
            through, weight, free = c[through_g], c[up.weight], up.is_event_free(c)
            of_events = self._until_horizon(c, ratio(through, c[fit.at_risk]))
            by_total = ratio(self._total(c, through), self._total(c, weight))
            by_controls = ratio(self._total(c, through * free), self._total(c, weight * free))
            by_risk_sets = up.risk_sets.while_at_risk(c, of_events, self.strata)
            return weight * (by_total - by_risk_sets - by_controls * free) - fit.influence(c, later)

        return influence


def kaplan_meier(follow_up: FollowUp, strata: Vector | None) -> KaplanMeierModel:
    return (KaplanMeierModel if follow_up.entry is None else DelayedEntryModel)(follow_up, strata)
