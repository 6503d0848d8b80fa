"""Counting the lower values within ranges of a vector, in O(n log n)."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import polars as pl

from .formulas import between, running_count, running_total
from .sheet import Sheet
from .values import Reader, Scalar, Vector

# A plan cannot loop over the bits that the data turns out to need. It has a step for each bit that
# might be, and a row stays empty until the narrowest of these widths that is enough for it.
_WIDTHS = (24, 20, 17, 14, 10, 0)


class _State(NamedTuple):
    entry: Vector
    query: Vector
    low: Vector
    high: Vector
    tally: Vector
    weight: Vector | None


def outranked(
    sheet: Sheet,
    entry: Vector,
    query: Vector,
    low: Vector,
    high: Vector,
    weight: Vector | None,
    largest: int,
) -> Vector:
    """For each query, the weight of each lower entry in [`low`, `high`), and half of ties.

    Entries and queries are whole numbers up to `largest`.

    This is a wavelet matrix. From the top bit down, entries are stably split into those with a 0
    and those with a 1, and each range follows the entries that match its query so far. A query
    with a 1 outranks the entries of its range that have a 0. What remains at the end is tied.
    """
    zero = 0 if weight is None else 0.0  # Counts stay integers, which are quicker.
    tally = sheet.vector(lambda c: c[query] * zero)
    first = _State(entry, query, low, high, tally, weight)
    highest = sheet.scalar(lambda c: pl.max_horizontal(c[entry].max(), c[query].max(), 1))
    # All steps run in one table, so that none of their vectors is copied into another.
    top = sheet.of_lists(highest.read, *filter(None, first))
    state, bits = None, max(largest, 1).bit_length()
    for width, narrower in pairwise([bits, *(width for width in _WIDTHS if width < bits)]):
        state = _entered(sheet, first, state, top, range(2**narrower, 2**width))
        for bit in reversed(range(narrower, width)):
            state = _split(sheet, state, 2**bit)
    assert state is not None
    last = state

    def total(c: Reader) -> pl.Expr:
        if last.weight is None:
            return c[last.tally] + (c[last.high] - c[last.low]) / 2
        return c[last.tally] + between(running_total(c[last.weight]), c[last.low], c[last.high]) / 2

    return sheet.vector(total)


def _entered(sheet: Sheet, first: _State, state: _State | None, top: Scalar, tops: range) -> _State:
    def chosen(new: Vector, old: Vector | None) -> Vector:
        return sheet.lists(
            lambda c: (
                pl.when(c[top].is_between(tops.start, tops.stop, "left"))
                .then(c[new])
                .otherwise(c[new].list.head(0) if old is None else c[old])
            )
        )

    olds = state or [None] * len(first)
    pairs = zip(first, olds, strict=True)
    return _State._make(None if new is None else chosen(new, old) for new, old in pairs)


def _split(sheet: Sheet, state: _State, bit: int) -> _State:
    entry, query, low, high, tally, weight = state
    value = pl.element()
    # Dropping nulls is faster here than filtering, and arithmetic on 0 and 1 than choosing.
    halves = [pl.when((value & bit) == half).then(value) for half in (0, bit)]
    is_zero = sheet.mapped(entry, (value // bit & 1) ^ 1)
    is_one = sheet.mapped(query, value // bit & 1)
    split = sheet.lists(
        lambda c: pl.concat_list(c[entry].list.eval(half).list.drop_nulls() for half in halves)
    )
    zeros = sheet.vector(lambda c: running_count(c[is_zero]))
    to_low, to_high = sheet.gather(zeros, low), sheet.gather(zeros, high)

    def followed(bound: Vector, before: Vector) -> Vector:
        return sheet.vector(
            lambda c: c[before] + c[is_one] * (c[bound] - c[before] * 2 + c[zeros].last())
        )

    def passed(c: Reader) -> pl.Expr:
        if weight is None:
            return c[to_high] - c[to_low]
        return between(
            c[sheet.vector(lambda c: running_total(c[weight] * c[is_zero]))], c[low], c[high]
        )

    def moved(weights: Vector) -> Vector:
        def half(zero: int) -> Vector:
            return sheet.without_nulls(lambda c: pl.when(c[is_zero] == zero).then(c[weights]))

        parts = half(1), half(0)
        return sheet.lists(lambda c: pl.concat_list(c[part] for part in parts))

    tallied = sheet.vector(lambda c: c[tally] + passed(c) * c[is_one])
    return _State(
        split,
        query,
        followed(low, to_low),
        followed(high, to_high),
        tallied,
        None if weight is None else moved(weight),
    )
