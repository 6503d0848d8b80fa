"""Concordant pairs between cases and later subjects, counted in O(n log n) without listing them."""

from __future__ import annotations

from itertools import pairwise

import polars as pl

from .._table import Formula, Row, Table, positions, running_total
from .ranking import with_keys

# A plan cannot loop over the bits that the data turns out to need. It has a step for each of 28,
# and a cell stays empty until the first of these widths that is enough for it.
_WIDTHS = (28, 24, 20, 17, 14, 10, 0)


def with_ranks(scores: Table) -> Table:
    if "rank" in scores:
        return scores
    keyed = with_keys(scores, "score", "rank")
    return keyed.vectors(rank=lambda c: (c.rank.rank("dense") - 1).fill_null(0))


def weight_from(c: Row, weight: str | None, start: pl.Expr) -> pl.Expr:
    """The total weight of the subjects from each starting position onwards."""
    if weight is None:
        return (c.rank.len() - start).cast(pl.Float64)
    return c[weight].cum_sum(reverse=True).append(pl.lit(0.0)).gather(start)


def lower_among_later(table: Table, name: str, at: str, start: str, weight: str | None) -> Table:
    """For the case at each position `at`, the weight that it outranks from position `start` on."""
    table = table.alias(entry="rank", low=start).vectors(
        query=lambda c: c.rank.gather(c[at]), high=lambda c: pl.repeat(c.rank.len(), c[at].len())
    )
    return outranked(table, name, weight)


def higher_among_earlier(table: Table, name: str, at: str, start: str, weight: str) -> Table:
    """For each subject, the `weight` of the cases that outrank it and `start` at or before it."""
    table = table.alias(query="rank").vectors(
        entry=lambda c: c.rank.gather(c[at]),
        low=lambda c: c.rank * 0,
        n_earlier=lambda c: c[start].search_sorted(positions(c.rank), "right"),
    )
    table = outranked(table.alias(high="n_earlier"), name, weight)
    return table.vectors(**{name: lambda c: running_total(c[weight]).gather(c.n_earlier) - c[name]})


def outranked(table: Table, result: str, weight: str | None) -> Table:
    """For each `query`, the weight of lower entries in positions [low, high), and half of equal.

    This is a wavelet matrix. From the top bit down, entries are stably split into those with a 0
    and those with a 1, and each range follows the entries that match its query so far. A query
    with a 1 outranks the entries of its range that have a 0. What remains at the end is tied.
    """
    table = table.vectors(tally=lambda c: c.query * (0 if weight is None else 0.0))
    state = ["entry", "query", "low", "high", "tally"]
    if weight is not None:
        table, state = table.alias(entry_weight=weight), [*state, "entry_weight"]
    table = table.alias(**{f"first_{name}": name for name in state})
    table = table.scalars(top_rank=lambda c: c.rank.max().fill_null(0))
    table = table.with_lists(**{name: pl.col(name).list.head(0) for name in state})
    for width, narrower in pairwise(_WIDTHS):
        least = 2**narrower if narrower else 0
        enters = pl.col("top_rank").is_between(least, 2**width, closed="left")
        table = table.with_lists(
            **{name: pl.when(enters).then(f"first_{name}").otherwise(name) for name in state}
        )
        for bit in reversed(range(narrower, width)):
            table = _split(table, 2**bit, weighted=weight is not None)

    def tied(c: Row) -> pl.Expr:
        return (
            c.high - c.low
            if weight is None
            else between(running_total(c.entry_weight), c.low, c.high)
        )

    return table.vectors(**{result: lambda c: c.tally + tied(c) / 2})


def between(running: pl.Expr, low: pl.Expr, high: pl.Expr) -> pl.Expr:
    return running.gather(high) - running.gather(low)


def _split(table: Table, bit: int, *, weighted: bool) -> Table:
    def partitioned(name: str) -> Formula:
        return lambda c: c[name].filter(c.is_zero).append(c[name].filter(~c.is_zero))

    def followed(bound: str) -> Formula:
        def moved(c: Row) -> pl.Expr:
            zeros = c[f"zeros_to_{bound}"]
            return pl.when(c.is_one).then(c[bound] - zeros + c.zeros.last()).otherwise(zeros)

        return moved

    def passed(c: Row) -> pl.Expr:
        return (
            between(c.zero_weight, c.low, c.high) if weighted else c.zeros_to_high - c.zeros_to_low
        )

    table = table.vectors(
        is_zero=lambda c: (c.entry & bit) == 0, is_one=lambda c: (c.query & bit) != 0
    )
    carried = {name: partitioned(name) for name in ["entry", *["entry_weight"] * weighted]}
    if weighted:
        carried["zero_weight"] = lambda c: running_total(c.entry_weight * c.is_zero)
    table = table.vectors(zeros=lambda c: running_total(c.is_zero), **carried)
    table = table.vectors(
        zeros_to_low=lambda c: c.zeros.gather(c.low), zeros_to_high=lambda c: c.zeros.gather(c.high)
    )
    return table.vectors(
        low=followed("low"), high=followed("high"), tally=lambda c: c.tally + passed(c) * c.is_one
    )
