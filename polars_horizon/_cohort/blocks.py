"""Rows gathered into blocks of vectors."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from .._input.design import Design
from .._vectors.table import aggregate, read_once


def gathered(
    rows: pl.LazyFrame,
    design: Design,
    vectors: Sequence[str],
    beside: Sequence[pl.Expr],
    *,
    in_order: bool,
) -> pl.LazyFrame:
    """A row for each block, with these vectors and the aggregates `beside` them.

    To keep the rows `in_order`, the engine must hold them all before it starts. Without that, a
    struct keeps each row's values together.
    """
    keys = list(design.keys)
    if in_order:
        blocks = aggregate(rows, keys, pl.col(vectors), *beside)
    else:
        together = pl.struct(vectors).implode(maintain_order=False).alias("together")
        fields = {name: pl.col("together").list.eval(pl.element().struct[name]) for name in vectors}
        blocks = aggregate(rows, keys, together, *beside).with_columns(**fields).drop("together")
    return read_once(blocks)
