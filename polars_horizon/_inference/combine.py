"""Sums of estimates and of their spreads, as in the mean over repeats."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from .._vectors.formulas import positions, within
from .._vectors.table import Table


def summed(table: Table, keys: Sequence[str], vectors: Sequence[str], *columns: pl.Expr) -> Table:
    """Aggregate by keys, adding up the named vectors entry by entry."""
    grouped = table.frame.group_by(keys).agg(
        *columns,
        *(pl.col(name).explode() for name in vectors),
        *(pl.col(name).list.len().max().alias(f"{name}_width") for name in vectors),
    )
    result = Table(grouped, frozenset(vectors))
    for name in vectors:
        result = _folded(result, name)
    return result


def _folded(table: Table, name: str) -> Table:
    width = f"{name}_width"
    return table.vectors(
        **{
            name: lambda c: within(positions(c[name]) % c[width], pl.Expr.sum, c[name]).head(
                c[width]
            )
        }
    )


def mean_of_repeats(table: Table, keys: Sequence[str], facts: Sequence[str]) -> Table:
    vectors = sorted(table.vector_names)
    shares = {name: pl.col(name) / pl.len().over(keys) for name in vectors}
    verdict = pl.col("verdict")
    return summed(
        table.with_lists(**shares),
        keys,
        vectors,
        pl.when(~pl.col("estimate").has_nulls()).then(pl.col("estimate").mean()).alias("estimate"),
        verdict.filter(verdict != "ok").min().fill_null("ok"),
        pl.col(facts).min(),
    )
