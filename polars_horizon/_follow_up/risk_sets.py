"""Who is at risk at a time. Nothing else may assume that it is everyone from some subject on."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import polars as pl

from .._vectors.formulas import from_here_on, positions, within
from .._vectors.sheet import Sheet
from .._vectors.values import Reader, Vector
from .mass import Mass


class RiskSets:
    """Subjects are in time order and leave one at a time, so each has a risk set of its own.

    The *timeline* lists every exit, and with delayed entry every entry too. Summed from any item
    to the end, with exits positive and entries negative, it gives those at risk there.
    """

    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet

    def total(self, c: Reader, values: pl.Expr, strata: Vector | None = None) -> pl.Expr:
        """As each subject leaves, the sum over those at risk in its stratum, itself included."""
        return self._within(c, strata, from_here_on, values)

    def while_at_risk(self, c: Reader, values: pl.Expr, strata: Vector | None = None) -> pl.Expr:
        """For each subject, the sum over the exits in its stratum at which it was at risk."""
        return self._within(c, strata, pl.Expr.cum_sum, values)

    def on_timeline(self, values: Vector) -> Vector:
        """Each item's subject's value."""
        return values

    def signed(self, weight: Mass) -> Vector | None:
        """Each item's weight, or None if all are 1."""
        return weight.varying

    def after(self, c: Reader, count: pl.Expr) -> pl.Expr:
        """Where the timeline stands once the first `count` subjects have left, for count > 0."""
        return count

    def by_subject(self, c: Reader, items: pl.Expr) -> pl.Expr:
        """The sum of each subject's items."""
        return items

    @property
    def joins(self) -> Vector | None:
        """How many subjects leave before each is at risk, or None if nobody enters late."""
        return None

    def _within(
        self, c: Reader, strata: Vector | None, step: Callable[[pl.Expr], pl.Expr], values: pl.Expr
    ) -> pl.Expr:
        return within(None if strata is None else c[self.on_timeline(strata)], step, values)


class LateRiskSets(RiskSets):
    def __init__(self, sheet: Sheet, joins: Vector) -> None:
        super().__init__(sheet)
        self._joins = joins
        self._items = sheet.vector(
            lambda c: (positions(c[joins]) * 2 + 1).append(c[joins] * 2).arg_sort()
        )
        self._subject = sheet.vector(lambda c: c[self._items] % c[joins].len())
        self._sign = sheet.vector(
            lambda c: (c[self._items] < c[joins].len()).cast(pl.Float64) * 2 - 1
        )

    @cached_property
    def _places(self) -> tuple[Vector, Vector]:
        """Of each subject's exit and entry."""
        places = self._sheet.vector(lambda c: c[self._items].arg_sort())
        return (
            self._sheet.vector(lambda c: c[places].head(c[self._joins].len())),
            self._sheet.vector(lambda c: c[places].slice(c[self._joins].len())),
        )

    def total(self, c: Reader, values: pl.Expr, strata: Vector | None = None) -> pl.Expr:
        items = values.gather(c[self._subject]) * c[self._sign]
        return super().total(c, items, strata).gather(c[self._places[0]])

    def while_at_risk(self, c: Reader, values: pl.Expr, strata: Vector | None = None) -> pl.Expr:
        at_exits = pl.when(c[self._sign] > 0).then(values.gather(c[self._subject])).otherwise(0.0)
        return self.by_subject(c, super().while_at_risk(c, at_exits, strata) * c[self._sign])

    def on_timeline(self, values: Vector) -> Vector:
        return self._sheet.gather(values, self._subject)

    def signed(self, weight: Mass) -> Vector | None:
        return self._sheet.vector(lambda c: c[weight].gather(c[self._subject]) * c[self._sign])

    def after(self, c: Reader, count: pl.Expr) -> pl.Expr:
        return c[self._places[0]].gather(count - 1) + 1

    def by_subject(self, c: Reader, items: pl.Expr) -> pl.Expr:
        return items.gather(c[self._places[0]]) + items.gather(c[self._places[1]])

    @property
    def joins(self) -> Vector | None:
        return self._joins
