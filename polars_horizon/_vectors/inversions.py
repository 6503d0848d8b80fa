"""The weighted inversions of a permutation: a quicker, narrower relative of `outranked`.

From the top bit down, values are stably split by one bit. Those that share their higher bits then
lie together, and as half of each such group have a 1, positions alone say how many 1s precede each
0 in its group. The one group that is not full is always kept last.
"""

from __future__ import annotations

import polars as pl

from .formulas import positions
from .sheet import Sheet
from .table import emptied
from .values import Reader, Scalar, Vector

_WORD_BITS = 6
_WORD = 2**_WORD_BITS


class Inversions:
    def __init__(self, sheet: Sheet, permutation: Vector, largest: int) -> None:
        self._sheet, self._permutation = sheet, permutation
        # For each step, some values and how many greater ones it found before each.
        self._parts: list[tuple[Vector, Vector]] = []
        top = max(largest, _WORD).bit_length()
        state = self._grouped(2**top)
        for bit in reversed(range(_WORD_BITS, top)):
            state = self._split(state, 2**bit)
        self._parts.append((state, sheet.vector(lambda c: _within_words(c[state]))))

    def weighted(self, weight: Vector) -> Scalar:
        """The sum over the values v of `weight[v]` times the number of greater values before v."""
        return self._sheet.scalar(
            lambda c: pl.sum_horizontal(c[weight].gather(c[v]).dot(c[n]) for v, n in self._parts)
        )

    def _grouped(self, size: int, *halves: Vector) -> Vector:
        """The values in groups of this size. A row stays empty until that splits it in two."""

        def joined(c: Reader) -> pl.Expr:
            n = c[self._permutation].list.len()
            enters = n.is_between(0 if size == _WORD else size // 2 + 1, size)
            parts = [emptied(c[self._permutation], unless=enters)]
            if halves:
                zeros, ones, ones_last = c[halves[0]], c[halves[1]], n & size > 0
                parts += [emptied(ones, unless=~ones_last), zeros, emptied(ones, unless=ones_last)]
            return pl.concat_list(parts)

        return self._sheet.lists(joined)

    def _split(self, state: Vector, bit: int) -> Vector:
        sheet, value = self._sheet, pl.element()

        def half(digit: int) -> Vector:
            chosen = pl.when(value & bit == digit).then(value)
            return sheet.lists(lambda c: c[state].list.eval(chosen).list.drop_nulls())

        places = sheet.without_nulls(
            lambda c: pl.when(c[state] & bit == 0).then(positions(c[state]))
        )

        def ones_before(c: Reader) -> pl.Expr:
            count = positions(c[places])
            return c[places] - count - (count & (2**32 - bit))

        zeros = half(0)
        self._parts.append((zeros, sheet.vector(ones_before)))
        return self._grouped(bit, zeros, half(bit))


def _within_words(values: pl.Expr) -> pl.Expr:
    """A group of 64 fits in the bits of a word, and its running sum is the set seen so far."""
    own = pl.lit(pl.Series([2**k for k in range(_WORD)], dtype=pl.UInt64))
    above = pl.lit(pl.Series([2**_WORD - 2 ** (k + 1) for k in range(_WORD)], dtype=pl.UInt64))
    place = values & (_WORD - 1)
    # Each full group before this one adds up to -1.
    seen = own.gather(place).cum_sum() + positions(values) // _WORD
    greater: pl.Expr = seen & above.gather(place)
    return greater.bitwise_count_ones()
