"""How much each member of a group counts."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import polars as pl

from .._vectors.formulas import ratio, running_total
from .._vectors.sheet import Sheet
from .._vectors.values import Formula, Reader, Scalar, Value, Vector, pick


class Mass:
    """`c[mass]` is always a vector. Only this class knows that equal masses are stored as one
    number, which its methods make use of.
    """

    def __init__(self, sheet: Sheet, stored: Value, size: Scalar) -> None:
        self._sheet, self._stored, self.size = sheet, stored, size

    @property
    def is_uniform(self) -> bool:
        return isinstance(self._stored, Scalar)

    @property
    def varying(self) -> Vector | None:
        """The masses, unless they are all equal."""
        return self._stored if isinstance(self._stored, Vector) else None

    def read(self, c: Reader) -> pl.Expr:
        return (
            pl.repeat(c[self._stored], c.length(self.size)) if self.is_uniform else c[self._stored]
        )

    @cached_property
    def vector(self) -> Vector:
        return self.varying or self._sheet.vector(self.read)

    @cached_property
    def total(self) -> Scalar:
        if self.is_uniform:
            return self._sheet.scalar(lambda c: c[self._stored] * c[self.size])
        return self._sheet.scalar(lambda c: c[self._stored].sum())

    def typical(self, c: Reader) -> pl.Expr:
        """The mean mass, weighted by itself. The total over this is Kish's effective number."""
        if self.is_uniform:
            return pl.when(c[self.size] > 0).then(c[self._stored]).otherwise(0.0)
        return ratio(self.dot(c, c[self]), c[self.total])

    def times(self, c: Reader, vector: pl.Expr, per: pl.Expr | None = None) -> pl.Expr:
        """Each mass times its entry of the vector, over a scalar."""
        return vector * (c[self._stored] if per is None else c[self._stored] / per)

    def dot(self, c: Reader, vector: pl.Expr) -> pl.Expr:
        stored = c[self._stored]
        return stored * vector.sum() if self.is_uniform else (stored * vector).sum()

    def of_first(self, c: Reader, count: pl.Expr) -> pl.Expr:
        """The total of the first `count` masses."""
        return c[self._stored] * count if self.is_uniform else c[self._running].gather(count)

    def of_rest(self, c: Reader, count: pl.Expr) -> pl.Expr:
        """The total of all but the first `count` masses."""
        if self.is_uniform:
            return c[self._stored] * (c[self.size] - count)
        return c[self._running].last() - self.of_first(c, count)

    def count_within(self, c: Reader, total: pl.Expr) -> pl.Expr:
        """How many of the first masses fit in a total."""
        return c[self._running].slice(1).search_sorted(total, "right")

    @cached_property
    def _running(self) -> Vector:
        return self._sheet.vector(lambda c: running_total(c[self]))

    def of(
        self, members: Callable[[Reader, pl.Expr], pl.Expr], size: Scalar, over: Value | None = None
    ) -> Mass:
        """The masses that `members` picks from a vector, each divided by its entry of `over`."""
        parts = [self._stored] if over is None else [self._stored, over]

        def formula(c: Reader) -> pl.Expr:
            mass, *divisor = (pick(c, part, lambda vector: members(c, vector)) for part in parts)
            if not divisor:
                return mass
            # A subject of no weight may have no chance of being seen either.
            return mass / divisor[0] if self.is_uniform else (mass / divisor[0]).fill_nan(0.0)

        unchanged = self.is_uniform and over is None
        return Mass(
            self._sheet, self._stored if unchanged else self._sheet.like(parts, formula), size
        )

    def at(self, positions: Vector, size: Scalar | None = None) -> Mass:
        """A subset of that size, or the same masses in another order."""
        return self.of(lambda c, vector: vector.gather(c[positions]), size or self.size)

    def scaled(self, factors: Formula) -> Mass:
        return Mass(self._sheet, self._sheet.vector(lambda c: self.times(c, factors(c))), self.size)
