"""The weighted inversions of a permutation: a quicker, narrower relative of `outranked`."""

from __future__ import annotations

import polars as pl

from .formulas import positions
from .sheet import Sheet
from .values import Formula, Reader, Scalar, Vector

_WORD_BITS = 6
_WORD = 2**_WORD_BITS


def inversions(sheet: Sheet, permutation: Vector, weight: Vector, largest: int) -> Scalar:
    """The sum over the values v of `weight[v]` times the number of greater values before v.

    From the top bit down, values are stably split by one bit. Those that share their higher bits
    then lie together, and as half of each such group have a 1, positions alone say how many 1s
    precede each 0 in its group. The one group that is not full is always kept last.
    """
    state, totals = None, []
    for bits in reversed(range(_WORD_BITS, max(largest, _WORD).bit_length() + 1)):
        size = 2**bits
        state = _split(sheet, permutation, state, size)
        total = (
            _in_words(state, weight) if size == _WORD else _by_bit(sheet, state, weight, size // 2)
        )
        totals.append(sheet.scalar(total))
    return sheet.scalar(lambda c: pl.sum_horizontal(c[total] for total in totals))


def _split(sheet: Sheet, permutation: Vector, state: Vector | None, size: int) -> Vector:
    """The values in groups of this size. A row stays empty until that splits it in two."""

    def regrouped(c: Reader) -> pl.Expr:
        whole, n = c[permutation], c[permutation].len()
        entering = whole.head(n * ((n <= size) & ((n > size // 2) | (size == _WORD))))
        if state is None:
            return entering
        values = c[state]
        goes_last = (values & size) == (n & size).cast(pl.UInt32)
        return values.filter(~goes_last).append(values.filter(goes_last)).append(entering)

    return sheet.vector(regrouped)


def _by_bit(sheet: Sheet, state: Vector, weight: Vector, bit: int) -> Formula:
    zeros = sheet.lists(lambda c: c[state].list.eval(((pl.element() & bit) == 0).arg_true()))

    def total(c: Reader) -> pl.Expr:
        count = positions(c[zeros])
        ones_before = c[zeros] - count - (count & (2**32 - bit))
        return c[weight].gather(c[state].gather(c[zeros])).dot(ones_before)

    return total


def _in_words(state: Vector, weight: Vector) -> Formula:
    """A group of 64 fits in the bits of a word, and its running sum is the set seen so far."""
    own = pl.lit(pl.Series([2**k for k in range(_WORD)], dtype=pl.UInt64))
    above = pl.lit(pl.Series([2**_WORD - 2 ** (k + 1) for k in range(_WORD)], dtype=pl.UInt64))

    def total(c: Reader) -> pl.Expr:
        place = c[state] & (_WORD - 1)
        # Each full group before this one adds up to -1.
        seen = own.gather(place).cum_sum() + positions(place) // _WORD
        return c[weight].gather(c[state]).dot((seen & above.gather(place)).bitwise_count_ones())

    return total
