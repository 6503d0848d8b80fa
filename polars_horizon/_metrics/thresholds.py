"""Measures of the rule "positive if risk >= threshold", including net benefit (Vickers 2006)."""

from __future__ import annotations

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, reduce
from typing import Literal, NamedTuple

import polars as pl

from .._cells.cells import Cells, Influence
from .._cells.labels import Group
from .._cells.ranking import Ranked, as_scores_are, from_key, key
from .._cells.sizes import Sizes
from .._vectors.values import Formula, Reader, Scalar, Vector
from .base import Score

Who = Literal["cases", "non_cases", "controls", "population", "heads"]
Part = tuple[Who, bool]  # the mass of a group's positives, or of its negatives
Slopes = Mapping[Part, Formula]  # an estimate's derivative in each part


def group(cells: Cells, who: Who) -> Group:
    if who == "heads":
        return Group(cells.everyone.scores, cells.follow_up.heads)
    found: Group = getattr(cells, who)
    return found


class Cuts(NamedTuple):
    """Some rules, each of which flags the scores above a key and a share of those at it."""

    keys: Vector
    thresholds: Vector  # the lowest risks that they flag
    shares: Vector | None = None  # None flags all


def listed(cells: Cells, thresholds: tuple[float, ...]) -> Cuts:
    cuts = as_scores_are(cells, thresholds)
    given = cells.sheet.lists(lambda c: pl.lit(list(thresholds), pl.List(pl.Float64)), cuts)
    return Cuts(cells.vector(lambda c: key(c[cuts])), given)


def every_score(cells: Cells) -> Cuts:
    groups = [cells.shared(Ranked, group) for group in (cells.cases, cells.non_cases)]

    def merged(c: Reader) -> pl.Expr:
        own = [c[ranked.keys] for ranked in groups]
        if cells.design.mature or cells.design.delayed:
            own = [
                keys.filter(c[ranked.mass] > 0) for keys, ranked in zip(own, groups, strict=True)
            ]
        keys = own[0].append(own[1]).append(key(pl.lit(math.inf, pl.Float64)))
        # A stable sort merges the sorted runs in one pass.
        return keys.sort_by(keys, maintain_order=True)

    every = cells.vector(merged)
    keys = cells.vector(
        lambda c: c[every].filter(
            c[every].ne_missing(c[every].shift()) & from_key(c[every]).is_not_nan()
        )
    )
    return Cuts(keys, cells.vector(lambda c: from_key(c[keys]) + c[cells.cases.scores.offset]))


def _masses(cells: Cells, cuts: Cuts, members: Group, positive: bool) -> Vector:
    ranked = cells.shared(Ranked, members)
    side = ranked.mass.of_rest if positive else ranked.mass.of_first
    with_ties = cells.vector(lambda c: side(c, c[ranked.n_below(cuts.keys)]))
    if (shares := cuts.shares) is None:
        return with_ties
    up_to = ranked.n_below(cuts.keys, or_tied=True)
    return cells.vector(lambda c: c[with_ties] * c[shares] + side(c, c[up_to]) * (1 - c[shares]))


def _masses_in_time_order(cells: Cells, who: Who) -> Vector:
    """Each subject's mass, or 0 if it is not one of these."""
    up = cells.follow_up

    def is_member(c: Reader) -> pl.Expr:
        if who == "controls" and cells.design.controls == "event_free":
            return up.is_event_free(c)
        return up.is_case(c) if who == "cases" else ~up.is_case(c)

    return cells.vector(lambda c: c[cells.weighted.mass] * is_member(c))


class Confusion:
    """The confusion table of one rule, which `take` picks from vectors along the cuts."""

    def __init__(self, cells: Cells, cuts: Cuts, take: Callable[[Vector], Scalar]) -> None:
        self.cells, self.cuts, self._take = cells, cuts, take
        self._taken: dict[Vector, Scalar] = {}

    def _own(self, vector: Vector) -> Scalar:
        if vector not in self._taken:
            self._taken[vector] = self._take(vector)
        return self._taken[vector]

    @cached_property
    def threshold(self) -> Scalar:
        return self._own(self.cuts.thresholds)

    def mass(self, part: Part) -> Scalar:
        return self.side(group(self.cells, part[0]), part[1])

    def side(self, members: Group, positive: bool) -> Scalar:
        """The mass of the members who are positive, or of those who are not."""
        return self._own(self.cells.shared(_masses, self.cuts, members, positive))

    def total(self, c: Reader, parts: Sequence[Part]) -> pl.Expr:
        return reduce(operator.add, (c[self.mass(part)] for part in parts))

    @cached_property
    def _cut(self) -> Scalar:
        """The threshold, on the scale of the scores."""
        return self.cells.scalar(lambda c: from_key(c[self._own(self.cuts.keys)]))

    def _flags(self, c: Reader) -> pl.Expr:
        score, cut = c[self.cells.everyone.score], c[self._cut]
        if self.cuts.shares is None:
            return score >= cut
        return (score > cut) + (score == cut) * c[self._own(self.cuts.shares)]

    def influence(self, slopes: Slopes) -> list[Influence]:
        """With the rule held fixed."""
        cells, up = self.cells, self.cells.follow_up

        def term(who: Who) -> Influence:
            yes, no = (
                cells.scalar(slopes.get((who, side), lambda c: pl.lit(0.0)))
                for side in (True, False)
            )

            def derivative(c: Reader) -> pl.Expr:
                return self._flags(c) * (c[yes] - c[no]) + c[no]

            if who == "heads":
                return Influence(lambda c: up.heads.times(c, derivative(c)))
            if who == "population":
                return cells.by_population(derivative, up.one.read)
            masses = cells.shared(_masses_in_time_order, who)
            return Influence(lambda c: c[masses] * derivative(c), cells.censoring)

        return [term(who) for who in dict.fromkeys(who for who, _ in slopes)]


class Measure(NamedTuple):
    """A sum of parts, less a `harm` at the threshold's odds, times powers of other sums."""

    gain: Sequence[Part]
    factors: Mapping[str, tuple[Sequence[Part], int]]  # by the status if that sum is 0
    harm: Sequence[Part] = ()

    def _scale(self, c: Reader, table: Confusion) -> pl.Expr:
        """What the sum is divided by."""
        each = [(table.total(c, parts), power) for parts, power in self.factors.values()]
        return reduce(operator.mul, (total if power < 0 else 1 / total for total, power in each))

    def _odds(self, c: Reader, table: Confusion) -> pl.Expr:
        return c[table.threshold] / (1 - c[table.threshold])

    def estimate(self, table: Confusion) -> Scalar:
        def value(c: Reader) -> pl.Expr:
            gain = table.total(c, self.gain)
            if self.harm:
                gain -= table.total(c, self.harm) * self._odds(c, table)
            return gain / self._scale(c, table)

        return table.cells.scalar(value)

    def slopes(self, table: Confusion, estimate: Scalar) -> dict[Part, Formula]:
        def of_factor(parts: Sequence[Part], power: int) -> Formula:
            return lambda c: c[estimate] * power / table.total(c, parts)

        terms: list[tuple[Sequence[Part], Formula]] = [
            (self.gain, lambda c: 1 / self._scale(c, table)),
            (self.harm, lambda c: -self._odds(c, table) / self._scale(c, table)),
            *((parts, of_factor(parts, power)) for parts, power in self.factors.values()),
        ]
        return summed(*(dict.fromkeys(parts, slope) for parts, slope in terms))

    def score(self, table: Confusion) -> Score:
        estimate = self.estimate(table)
        return Score(
            estimate,
            lambda c: {name: table.total(c, sum_[0]) == 0 for name, sum_ in self.factors.items()},
            table.influence(self.slopes(table, estimate)),
            size=lambda c: self._size(c, table),
            step=lambda c: self._odds(c, table).clip(1) if self.harm else pl.lit(1.0),
        )

    def _size(self, c: Reader, table: Confusion) -> pl.Expr:
        groups = dict.fromkeys(who for parts, _ in self.factors.values() for who, _ in parts)
        masses = (group(table.cells, who).mass for who in groups)
        return table.cells.shared(Sizes).effective(c, self._scale(c, table), *masses)


def summed(*slopes: Slopes) -> dict[Part, Formula]:
    each: defaultdict[Part, list[Formula]] = defaultdict(list)
    for part, slope in (item for some in slopes for item in some.items()):
        each[part].append(slope)

    def total(formulas: list[Formula]) -> Formula:
        return lambda c: reduce(operator.add, (formula(c) for formula in formulas))

    return {part: total(formulas) for part, formulas in each.items()}


def _all(*groups: Who) -> list[Part]:
    return [(who, side) for who in groups for side in (True, False)]


_FOUND: list[Part] = [("cases", True)]
_ALARMS: list[Part] = [("non_cases", True)]
_CLEARED: list[Part] = [("controls", False)]
_NEGATIVES: list[Part] = [("cases", False), ("non_cases", False)]
_ALL = _all("cases", "non_cases")
_PER_CASE, _PER_POSITIVE = (
    {"no_cases": (_all("cases"), -1)},
    {"no_positives": (_FOUND + _ALARMS, -1)},
)

MEASURES = {
    "sensitivity": Measure(_FOUND, _PER_CASE),
    "specificity": Measure(_CLEARED, {"no_controls": (_all("controls"), -1)}),
    "ppv": Measure(_FOUND, _PER_POSITIVE),
    "npv": Measure(_CLEARED, {"no_negatives": (_NEGATIVES, -1)}),
    "lift": Measure(_FOUND, _PER_CASE | _PER_POSITIVE | {"no_subjects": (_ALL, 1)}),
    "flagged": Measure([("population", True)], {"no_subjects": (_all("population"), -1)}),
    "net_benefit": Measure(_FOUND, {"no_subjects": (_ALL, -1)}, harm=_ALARMS),
    "treat_all": Measure(_all("cases"), {"no_subjects": (_ALL, -1)}, harm=_all("non_cases")),
}
