"""A report reads its arguments many times, so what can be read only once goes into memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import is_dataclass, replace
from typing import Any

import polars as pl

from .._input.columns import IntoColumn, named
from .._input.frames import to_polars
from .._input.vocabulary import DEFAULTS


def reusable(**arguments: Any) -> dict[str, Any]:
    """The arguments with plans, streams and iterators read. A plan gives only what they mention."""
    arguments = _mapped(_unstreamed, arguments)
    mentions = list(_mentions([arguments, DEFAULTS, "outcome"]))

    def collected(value: Any) -> Any:
        return _collected(value, mentions) if isinstance(value, pl.LazyFrame) else value

    return dict(_mapped(collected, arguments))


def _mapped(change: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _mapped(change, part) for key, part in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **_mapped(change, vars(value)))
    return change(value)


def _unstreamed(value: Any) -> Any:
    if hasattr(value, "__arrow_c_stream__") and not isinstance(value, pl.Series):
        return to_polars(value)
    return list(value) if isinstance(value, Iterator) else value


def _mentions(value: Any) -> Iterator[IntoColumn]:
    """Whatever could stand for a column."""
    if is_dataclass(value):
        value = vars(value)
    if isinstance(value, str | pl.Expr):
        yield value
    elif isinstance(value, Iterable) and not isinstance(value, pl.DataFrame | range):
        for part in value.values() if isinstance(value, Mapping) else _items(value):
            yield from _mentions(part)


def _items(value: Any) -> Any:
    return () if getattr(value, "ndim", 1) == 0 else value


def _collected(plan: pl.LazyFrame, mentions: list[IntoColumn]) -> pl.DataFrame:
    schema = plan.collect_schema()
    used = {name for name, dtype in schema.items() if dtype.is_object()}
    for mention in mentions:
        used.update(_columns(mention, schema))
    frame = plan.select(named(name) for name in schema if name in used).collect()
    # Constants take no memory, and with them selectors and errors see the caller's schema.
    unused = [pl.lit(None, dtype).alias(name) for name, dtype in schema.items() if name not in used]
    return frame.with_columns(unused)[schema.names()]


def _columns(mention: IntoColumn, schema: pl.Schema) -> list[str]:
    if isinstance(mention, str):
        return [mention]
    if not mention.meta.has_multiple_outputs():
        return mention.meta.root_names()
    if mention.meta.is_column_selection():
        try:
            return pl.LazyFrame(schema=schema).select(mention).collect_schema().names()
        except pl.exceptions.ColumnNotFoundError:  # It is meant for another table.
            return []
    # Polars does not say what a selector inside an expression reads.
    return schema.names()
