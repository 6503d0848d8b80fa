"""Concordant pairs, counted in O(n log n) without listing them."""

from __future__ import annotations

from itertools import pairwise

import polars as pl

from .._vectors.formulas import running_count, running_total
from .._vectors.table import Formula, Row, Table
from .ranking import with_keys

# A plan cannot loop over the bits that the data turns out to need. It has a step for each bit that
# might be, and a row stays empty until the narrowest of these widths that is enough for it.
_WIDTHS = (24, 20, 17, 14, 10, 0)


def with_ranks(scores: Table) -> Table:
    if "rank" in scores:
        return scores
    keyed = with_keys(scores, "score", "rank")
    return keyed.vectors(rank=lambda c: (c.rank.rank("dense") - 1).fill_null(0))


def between(running: pl.Expr, low: pl.Expr, high: pl.Expr) -> pl.Expr:
    return running.gather(high) - running.gather(low)


def outranked(table: Table, result: str, weight: str | None, largest: int) -> Table:
    """For each `query`, the weight of each lower `entry` in [`low`, `high`), and half of ties.

    Entries and queries are whole numbers up to `largest`.

    This is a wavelet matrix. From the top bit down, entries are stably split into those with a 0
    and those with a 1, and each range follows the entries that match its query so far. A query
    with a 1 outranks the entries of its range that have a 0. What remains at the end is tied.
    """
    table = table.vectors(tally=lambda c: c.query * (0 if weight is None else 0.0))
    state = ["entry", "query", "low", "high", "tally"]
    if weight is not None:
        table, state = table.alias(entry_weight=weight), [*state, "entry_weight"]
    table = table.alias(**{f"first_{name}": name for name in state})
    table = table.scalars(top=lambda c: pl.max_horizontal(c.entry.max(), c.query.max(), 1))
    table = table.with_lists(**{name: pl.col(name).list.head(0) for name in state})
    bits = max(largest, 1).bit_length()
    for width, narrower in pairwise([bits, *(width for width in _WIDTHS if width < bits)]):
        enters = pl.col("top").is_between(2**narrower, 2**width - 1)
        table = table.with_lists(
            **{name: pl.when(enters).then(f"first_{name}").otherwise(name) for name in state}
        )
        for bit in reversed(range(narrower, width)):
            table = _split(table, 2**bit, weighted=weight is not None)

    def tied(c: Row) -> pl.Expr:
        if weight is None:
            return c.high - c.low
        return between(running_total(c.entry_weight), c.low, c.high)

    return table.vectors(**{result: lambda c: c.tally + tied(c) / 2})


def _split(table: Table, bit: int, *, weighted: bool) -> Table:
    def followed(bound: str) -> Formula:
        def moved(c: Row) -> pl.Expr:
            zeros = c[f"zeros_to_{bound}"]
            return zeros + c.is_one * (c[bound] - zeros * 2 + c.zeros.last())

        return moved

    def passed(c: Row) -> pl.Expr:
        if weighted:
            return between(c.zero_weight, c.low, c.high)
        return c.zeros_to_high - c.zeros_to_low

    entry, value = pl.col("entry").list, pl.element()
    # Dropping nulls is faster here than filtering, and arithmetic on 0 and 1 than choosing.
    halves = [entry.eval(pl.when((value & bit) == half).then(value)) for half in (0, bit)]
    table = table.with_lists(
        is_zero=entry.eval((value // bit & 1) ^ 1),
        is_one=pl.col("query").list.eval(value // bit & 1),
        entry=pl.concat_list(half.list.drop_nulls() for half in halves),
    )
    sums: dict[str, Formula] = {"zeros": lambda c: running_count(c.is_zero)}
    if weighted:
        sums["zero_weight"] = lambda c: running_total(c.entry_weight * c.is_zero)
        sums["entry_weight"] = lambda c: c.entry_weight.sort_by(
            c.is_zero, descending=True, maintain_order=True
        )
    table = table.vectors(**sums)
    table = table.vectors(
        zeros_to_low=lambda c: c.zeros.gather(c.low), zeros_to_high=lambda c: c.zeros.gather(c.high)
    )
    return table.vectors(
        low=followed("low"), high=followed("high"), tally=lambda c: c.tally + passed(c) * c.is_one
    )
