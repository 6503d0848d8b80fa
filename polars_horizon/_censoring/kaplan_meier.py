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
from .._vectors.values import Formula, Reader, Scalar, Value, Vector
from .base import CensoringModel

# Those who enter after the horizon count if they stand for at most this many times their number.
_MOST_LATE = 2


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

    @cached_property
    def greenwood(self) -> Vector:
        """The variance of the curve's log after each subject, if all weigh 1."""
        return self._sheet.vector(lambda c: self.within(c, pl.Expr.cum_sum, c[self._jumps[1]]))

    def influence(self, c: Reader, later: Vector) -> pl.Expr:
        """On a sum of minus the curve's logs, of which `later` come after each subject.

        An exit lowers the curve for everyone later, and everyone at risk then raises it.
        """
        jump, hazard = self._jumps
        expected = self._sets.while_at_risk(c, c[hazard] * c[later], self._strata)
        return c[jump] * c[later] - self._weight.times(c, expected)


class KaplanMeierModel(CensoringModel):
    def __init__(self, follow_up: FollowUp, strata: Vector | None) -> None:
        super().__init__(follow_up)
        self.strata = strata
        self.fit = ProductLimit(
            self.sheet, follow_up.risk_sets, self._leaves, follow_up.weight, strata
        )
        self._weigh()

    def _leaves(self, c: Reader) -> pl.Expr:
        return c[self.follow_up.fate] == CENSORED

    def _weigh(self) -> None:
        up, fit = self.follow_up, self.fit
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
            lambda c: self._until_horizon(c, self.fit.within(c, from_here_on, c[through_g]))
        )
        return lambda c: self.fit.influence(c, later)


class DelayedEntryModel(KaplanMeierModel):
    """With S the curve of any event, Y the weight at risk and N the `size`, 1 / G is N S / Y."""

    def _leaves(self, c: Reader) -> pl.Expr:
        return c[self.follow_up.fate] != CENSORED

    def _total(self, c: Reader, values: pl.Expr) -> pl.Expr:
        return self.fit.within(c, pl.Expr.sum, values)

    def _weigh(self) -> None:
        up, fit = self.follow_up, self.fit

        def g(c: Reader) -> pl.Expr:
            before = fit.within(c, lambda curve: curve.shift(fill_value=1.0), c[fit.curve])
            return c[fit.at_risk] / before / c[self.size]

        def g_horizon(c: Reader) -> pl.Expr:
            share = self._total(c, c[up.weight] * up.is_event_free(c)) / c[self.size]
            seen = share / fit.after(c, up.past(c))
            return pl.when(up.has_entered(c)).then(seen).otherwise(float("inf"))

        self.g, self.g_horizon = self.sheet.vector(g), self.sheet.vector(g_horizon)

    def estimation(self, through_g: Vector) -> Formula | None:
        up, fit = self.follow_up, self.fit
        later = self.sheet.vector(
            lambda c: self._until_horizon(
                c, fit.within(c, from_here_on, c[through_g]) - c[through_g]
            )
        )

        def influence(c: Reader) -> pl.Expr:
            through, weight, free = c[through_g], c[up.weight], up.is_event_free(c)
            of_events = self._until_horizon(c, ratio(through, c[fit.at_risk]))
            by_controls = ratio(self._total(c, through * free), self._total(c, weight * free))
            by_risk_sets = up.risk_sets.while_at_risk(c, of_events, self.strata)
            by_counts = weight * (by_risk_sets + by_controls * free)
            return self.of_sizes(c, through_g) - by_counts - fit.influence(c, later)

        return influence

    @cached_property
    def size(self) -> Value:
        """Each subject's stratum's part of all weight, had nobody been lost before entering."""
        weight = self.follow_up.weight
        if self.strata is None:
            return weight.total
        stands_for = self._before_entry[0]
        return self.sheet.vector(
            lambda c: self._total(c, c[stands_for]) * ratio(c[weight.total], c[stands_for].sum())
        )

    @cached_property
    def _before_entry(self) -> tuple[Vector, Vector]:
        """How many each subject stands for, w / S(entry), and which exits that S is made of."""
        up, fit, sheet, strata = self.follow_up, self.fit, self.sheet, self.strata
        assert strata is not None

        def counted(c: Reader) -> pl.Expr:
            # Events that leave nobody at risk would make the next entrant stand for everyone.
            is_alone = c[fit.at_risk] - c[up.weight] <= 1e-12 * c[up.weight.total]
            is_event = self._leaves(c) & (c[up.weight] > 0)
            moment = c[up.time].rle_id().cast(pl.Int64) * 2**32 + c[strata]
            return is_event & ~within(moment, pl.Expr.any, is_event & is_alone)

        exits = sheet.vector(counted)
        logs = sheet.vector(
            lambda c: (
                pl.when(c[exits]).then((-c[up.weight] / c[fit.at_risk]).log1p()).otherwise(0.0)
            )
        )

        def inverse(c: Reader) -> pl.Expr:
            since_entry = up.risk_sets.while_at_risk(c, c[logs], strata)
            return up.weight.times(c, (since_entry - fit.within(c, pl.Expr.cum_sum, c[logs])).exp())

        each = sheet.vector(inverse)

        def stands_for(c: Reader) -> pl.Expr:
            # Long after the horizon, a few survivors would stand for most of the cohort.
            late = ~up.has_entered(c)
            are_many = c[each].filter(late).sum() <= _MOST_LATE * c[up.weight].filter(late).sum()
            return pl.when(~late | are_many).then(c[each]).otherwise(0.0)

        return sheet.vector(stands_for), exits

    def of_sizes(self, c: Reader, through_size: Vector) -> pl.Expr:
        """Each subject's influence on a sum of the logs of the sizes, each taken so many times."""
        up, fit, weight = self.follow_up, self.fit, self.follow_up.weight
        by_total = c[weight] * ratio(c[through_size].sum(), c[weight.total])
        if self.strata is None:
            return by_total
        stands_for, exits = self._before_entry

        def pulled(c: Reader) -> pl.Expr:
            own = ratio(self._total(c, c[through_size]), self._total(c, c[stands_for]))
            return c[stands_for] * (own - ratio(c[through_size].sum(), c[stands_for].sum()))

        pull = self.sheet.vector(pulled)

        def yet_to_enter(c: Reader) -> pl.Expr:
            waiting = fit.within(c, from_here_on, c[pull]) - up.risk_sets.total(
                c, c[pull], self.strata
            )
            return waiting * c[exits]

        return by_total + c[pull] + fit.influence(c, self.sheet.vector(yet_to_enter))


def kaplan_meier(follow_up: FollowUp, strata: Vector | None) -> KaplanMeierModel:
    return (KaplanMeierModel if follow_up.entry is None else DelayedEntryModel)(follow_up, strata)
