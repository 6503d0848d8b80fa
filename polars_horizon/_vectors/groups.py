"""Totals of a vector's entries by group."""

from __future__ import annotations

import polars as pl

from .formulas import running_total
from .sheet import Sheet
from .values import Formula, Reader, Vector


class GroupTotals:
    """`labels` names each entry's group. Given a `count`, they are numbers below it, and groups
    may be empty; otherwise the groups are the distinct labels in order.
    """

    def __init__(self, sheet: Sheet, labels: Vector, count: Formula | None = None) -> None:
        self._order = sheet.vector(lambda c: c[labels].arg_sort())

        def bounds(c: Reader) -> pl.Expr:
            ordered = c[labels].gather(c[self._order])
            if count is None:
                return ordered.is_first_distinct().arg_true().append(ordered.len())
            return ordered.search_sorted(pl.int_range(count(c) + 1), "left")

        self._bounds = sheet.vector(bounds)

    def totals(self, c: Reader, values: pl.Expr) -> pl.Expr:
        return running_total(values.gather(c[self._order])).gather(c[self._bounds]).diff().slice(1)
