"""Groups sorted by score, and how much of their mass lies below a given score.

Scores are sorted as integer keys in the same order, which is nearly twice as fast as floats.
Searches are given sorted keys, which they find many times faster.
"""

from __future__ import annotations

from decimal import Decimal
from functools import cached_property
from typing import Literal

import polars as pl

from .._cohort.rounding import PRECISIONS
from .._vectors.formulas import positions
from .._vectors.values import Reader, Scalar, Vector
from .cells import Cells
from .labels import Group, Predicted


def key(score: pl.Expr) -> pl.Expr:
    return _order_negatives(score.reinterpret(dtype=pl.Int64))


def from_key(keys: pl.Expr) -> pl.Expr:
    return _order_negatives(keys).reinterpret(dtype=pl.Float64)


def _order_negatives(bits: pl.Expr) -> pl.Expr:
    """The bits of negative floats run backwards. Reversing them also makes -0.0 equal to 0.0."""
    return pl.when(bits < 0).then(pl.lit(-(2**63), pl.Int64) - bits).otherwise(bits)


def keys_of(cells: Cells, scores: Predicted) -> Vector:
    """`key(score)`, which costs nothing in rows whose scores are all positive."""
    as_bits = pl.element().reinterpret(dtype=pl.Int64)
    bits = cells.sheet.lists(lambda c: c[scores.score].list.eval(as_bits))
    is_signed = cells.follow_up.inputs.scores.scalar("is_signed")
    return cells.sheet.where(is_signed, lambda c: _order_negatives(c[bits]), bits)


def as_scores_are(cells: Cells, risks: tuple[float, ...]) -> Vector:
    """Listed risks on the scale and at the precision of the cell's scores, so that values typed
    alike are equal: a survival of 0.9 is a risk of 0.1, though 1 - 0.9 is not 0.1.
    """
    versions = [
        pl.Series([float(Decimal(repr(risk)) - offset) for risk in risks])
        .cast(dtype)
        .cast(pl.Float64)
        for dtype in PRECISIONS
        for offset in (0, 1)
    ]
    given = cells.follow_up.inputs.scores

    def chosen(c: Reader) -> pl.Expr:
        version = c[given.scalar("precision")] * 2 + c[given.scalar("offset")].cast(pl.Int64)
        return pl.lit(pl.concat(versions)).gather(pl.int_range(len(risks)) + version * len(risks))

    return cells.vector(chosen)


def in_order(cells: Cells, scores: Predicted) -> tuple[Vector, Vector]:
    """The positions in order of score, with ties in their own order, and the keys in that order."""
    keys = cells.shared(keys_of, scores)
    order = cells.vector(lambda c: positions(c[keys]).sort_by(c[keys], maintain_order=True))
    return order, cells.sheet.gather(keys, order)


def _sorted_keys(cells: Cells, scores: Predicted, by_order: bool) -> Vector:
    if by_order:
        return cells.shared(in_order, scores)[1]
    return cells.sheet.sorted(cells.shared(keys_of, scores))


def _below(cells: Cells, ordered: Vector, keys: Vector, side: Literal["left", "right"]) -> Vector:
    return cells.vector(lambda c: c[ordered].search_sorted(c[keys], side))


class Ranked:
    """A group in order of score. Ask for one with `cells.shared(Ranked, group)`."""

    def __init__(self, cells: Cells, group: Group) -> None:
        self._cells, self._scores = cells, group.scores
        uniform = group.mass.is_uniform
        # Influence values and unequal masses need the order, which then gives the keys too.
        needs_order = cells.with_influence or not uniform
        self.keys = cells.shared(_sorted_keys, group.scores, needs_order)
        self.mass = group.mass if uniform else group.mass.at(self._order)

    @cached_property
    def _order(self) -> Vector:
        return self._cells.shared(in_order, self._scores)[0]

    def unsorted(self, c: Reader, values: pl.Expr) -> pl.Expr:
        """Values in score order, back in the group's own order."""
        return values.gather(c[self._order].arg_sort())

    def n_below(self, keys: Vector, *, or_tied: bool = False) -> Vector:
        return self._cells.shared(_below, self.keys, keys, "right" if or_tied else "left")

    def has_any(self, keys: Vector) -> Scalar:
        below = self.n_below(keys)
        # Keys above the whole group would point past its end.
        inside = self._cells.vector(
            lambda c: c[below].head(c[below].search_sorted(c[self.keys].len(), "left").first())
        )
        return self._cells.scalar(
            lambda c: (c[self.keys].gather(c[inside]) == c[keys].head(c[inside].len())).any()
        )

    def outranked_by(self, keys: Vector, has_ties: Scalar) -> Vector:
        """For each of the keys, the mass below it and half of that tied with it."""
        cells, below = self._cells, self.n_below(keys)
        up_to = cells.sheet.where(
            has_ties, lambda c: c[self.keys].search_sorted(c[keys], "right"), below
        )
        if self.mass.is_uniform:
            return cells.vector(lambda c: self.mass.of_first(c, c[below] + c[up_to]) / 2)
        return cells.vector(
            lambda c: (self.mass.of_first(c, c[below]) + self.mass.of_first(c, c[up_to])) / 2
        )
