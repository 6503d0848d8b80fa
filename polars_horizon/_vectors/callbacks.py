"""Running NumPy inside a plan."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from threading import Lock
from typing import Any, TypeVar

import polars as pl

T = TypeVar("T")
# From rows of arrays and scalars to rows of arrays.
Function = Callable[[Sequence[Sequence[Any]]], Iterable[Sequence[Any]]]

# Threads that pass the GIL back and forth at every NumPy call are slower than one alone.
_ONE_AT_A_TIME = Lock()


def off_polars_thread(function: Callable[..., T], *arguments: Any) -> T:
    """Call a function of arrays on a Python thread: threaded LAPACK overflows Polars' stacks.

    The function must not use Polars, whose threads may all be waiting here.
    """
    from concurrent.futures import ThreadPoolExecutor

    import numpy as np

    with _ONE_AT_A_TIME, ThreadPoolExecutor(1) as thread:
        return thread.submit(np.errstate(all="ignore")(function), *arguments).result()


def map_rows(function: Function, dtype: pl.Struct, rows: pl.Series) -> pl.Series:
    if rows.is_empty():
        return pl.Series(dtype=dtype)
    inputs = list(zip(*map(_arrays, rows.struct.unnest()), strict=True))
    results = off_polars_thread(lambda: list(function(inputs)))
    columns = map(list_column, zip(*results, strict=True))
    return pl.DataFrame(dict(zip(dtype.to_schema(), columns, strict=True))).to_struct()


def each_row(function: Callable[..., Sequence[Any]], rows: Sequence[Sequence[Any]]) -> list[Any]:
    return [function(*row) for row in rows]


def _arrays(column: pl.Series) -> list[Any]:
    if column.dtype != pl.List:
        return column.to_list()
    flat, ends = column.explode(keep_nulls=False).to_numpy(), column.list.len().cum_sum().to_list()
    return [flat[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def list_column(vectors: Iterable[Any]) -> pl.Series:
    """Arrays as a List column. Given a type, Polars would convert them value by value."""
    return pl.Series([pl.Series(vector) for vector in vectors]).cast(pl.List(pl.Float64))
