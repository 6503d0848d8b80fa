"""Tables whose rows hold whole vectors: their joins, and their batches.

A row is a cohort or a cell, and its vectors are List columns with an entry per subject. A plan
therefore has the same size for any number of cohorts, models and horizons, and a staged result
such as a sort is paid for once.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

BATCH_ENTRIES = 400_000
_ENGINE_BATCH = 100_000  # rows
_LEAST_BATCHES = 6
_ALL_ROWS = 2**32 - 2


@dataclass(frozen=True)
class Table:
    """A LazyFrame and its vector columns."""

    frame: pl.LazyFrame
    vector_names: frozenset[str] = field(default_factory=frozenset)
    # All its columns, where they are known. Asking Polars takes a tenth of a small call's time.
    known: frozenset[str] | None = None

    def __contains__(self, name: str) -> bool:
        return name in self.vector_names

    @property
    def columns(self) -> list[str]:
        return sorted(self.known or self.frame.collect_schema())

    def in_batches(self, size: pl.Expr) -> Table:
        """The same rows, handed to the streaming engine a few at a time. `size` is a row's load.

        The engine cuts its batches by row count, so it would take all of these few, heavy rows at
        once, on one thread. Spacing them out in a long, empty stream gives batches that run in
        parallel, fit the processor's cache and bound the memory.
        """
        rows = self.frame.cache()
        # Less data goes in smaller batches, so that there are enough to keep the threads level.
        load = size.mean()
        spread_out = pl.min_horizontal(load, _LEAST_BATCHES * _ENGINE_BATCH / pl.len())
        spacing = pl.max_horizontal(load * _ENGINE_BATCH / BATCH_ENTRIES, spread_out)
        # One row to a batch is the finest, and the stream's row index has 32 bits.
        spacing = pl.min_horizontal(spacing, _ENGINE_BATCH, 4e9 / pl.len())
        spacing = spacing.cast(pl.UInt32, strict=False).fill_null(0) + 1
        ticks = rows.select(spacing=pl.repeat(spacing, spacing * pl.len())).with_row_index("tick")
        tick = pl.col("tick")
        places = ticks.filter(tick % pl.col("spacing") == 0).select(tick // pl.col("spacing"))
        return Table(rows.gather(places), self.vector_names)

    def with_lists(self, **columns: pl.Expr) -> Table:
        """Add vectors given as ordinary expressions of List type."""
        return self._with(columns, self.vector_names.union(columns))

    def with_columns(self, **columns: pl.Expr) -> Table:
        """Add scalars given as ordinary expressions."""
        return self._with(columns, self.vector_names.difference(columns))

    def _with(self, columns: dict[str, pl.Expr], vectors: frozenset[str]) -> Table:
        known = self.known and self.known.union(columns)
        return Table(self.frame.with_columns(**columns), vectors, known)

    def pipe(self, step: Callable[[pl.LazyFrame], pl.LazyFrame]) -> Table:
        """Apply a frame operation that leaves the vectors as they are."""
        return Table(step(self.frame), self.vector_names)

    def join(self, other: Table, on: Sequence[str], how: str = "inner") -> Table:
        """Look up the rows of `other`, keeping this table's batches."""
        joined = join(self.frame, other.frame, on, how=how, build_side="force_right")
        return Table(joined, self.vector_names | other.vector_names)

    def explode(self, *names: str) -> Table:
        """A row for each entry of these vectors, in which they are scalars."""
        return Table(self.frame.explode(names), self.vector_names.difference(names))

    def select(self, *names: str, **renamed: str) -> Table:
        vectors = {new for new, old in renamed.items() if old in self}
        frame = self.frame.select(**{name: name for name in names} | renamed)
        return Table(
            frame, self.vector_names.intersection(names) | vectors, frozenset([*names, *renamed])
        )


def emptied(vector: pl.Expr, *, unless: pl.Expr) -> pl.Expr:
    """A List column whose lists are empty, except in the rows where `unless` is true."""
    return vector.list.head(pl.when(unless).then(vector.list.len()).otherwise(0))


def read_once(frame: pl.LazyFrame) -> pl.LazyFrame:
    """No filter passes a slice, so Polars keeps the cache and the caller's plan runs once."""
    return frame.cache().head(_ALL_ROWS)


def join(left: pl.LazyFrame, right: pl.LazyFrame, on: Sequence[str], **how: Any) -> pl.LazyFrame:
    """Join on keys that may be null, or on none."""
    if not on:
        return left.join(right, **{**how, "how": "cross"})
    return left.join(right, on=on, nulls_equal=True, **how)


def over(expr: pl.Expr, keys: Sequence[str]) -> pl.Expr:
    """A window over keys, or over the whole frame when there are none."""
    return expr.over(keys) if keys else expr


def aggregate(frame: pl.LazyFrame, keys: Sequence[str], *columns: pl.Expr) -> pl.LazyFrame:
    """Group by keys. With none, the frame is one group, or no group if it is empty."""
    if keys:
        return frame.group_by(keys).agg(columns)
    whole = frame.group_by(pl.lit(0).alias("whole")).agg(*columns, pl.len().alias("height"))
    return whole.filter(pl.col("height") > 0).drop("whole", "height")
