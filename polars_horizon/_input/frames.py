"""Other libraries' tables as Polars frames."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

import polars as pl

from .._base.errors import HorizonError
from .clock import UNITS
from .columns import Frame, IntoColumns, Source
from .risk import Risk, Survival

_INTERVAL = [("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")]  # as Arrow stores one


def to_polars(frame: Any, risk: Risk = "risk") -> Frame:
    """A Polars frame as it is, or any Arrow stream as a DataFrame.

    Ordered categories that `risk` names become Enums, since Polars would forget their order.
    """
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame
    if not hasattr(frame, "__arrow_c_stream__"):
        raise HorizonError(
            "not_a_frame",
            "Cannot read a {given}. Pass a Polars frame or an Arrow stream, such as a pyarrow "
            "Table, a pandas DataFrame or a DuckDB relation. For arrays, use `ph.from_arrays`.",
            given=type(frame).__name__,
        )
    frame, orders = _with_orders(frame)
    table = _converted(frame)
    if not orders:
        return table
    for name in _scored(risk, table):
        if name in orders and table.schema[name] != pl.Enum and _needs_enum(orders[name]):
            grades = pl.Enum(pl.Series(orders[name]).cast(pl.String))
            table = table.with_columns(table[name].cast(pl.String).cast(grades))
    return table


def _converted(frame: Any) -> pl.DataFrame:
    try:
        return _plain_pandas(frame) if is_pandas(frame) else pl.DataFrame(frame)
    except (pl.exceptions.ComputeError, pl.exceptions.PanicException):
        return _with_intervals(frame)
    except (TypeError, ValueError) as error:
        raise HorizonError(
            "not_arrow",
            "Cannot convert the {given} to Arrow: {reason}. Pass only the columns that are "
            "needed, each with values of one type.",
            given=type(frame).__name__,
            reason=str(error),
        ) from error


def is_pandas(frame: Any) -> bool:
    return "pandas" in sys.modules and isinstance(frame, sys.modules["pandas"].DataFrame)


def _plain_pandas(frame: Any) -> pl.DataFrame:
    """With a named index as columns, and periods and intervals as their labels, in order."""
    pandas = sys.modules["pandas"]
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(levels) if levels else frame.copy(deep=False)
    labels = {}
    for name, dtype in frame.dtypes.items():
        values = dtype.categories.dtype if dtype == "category" else dtype
        if isinstance(values, pandas.PeriodDtype | pandas.IntervalDtype):
            frame[name] = frame[name].astype("category").cat.rename_categories(str)
            labels[str(name)] = pl.Enum(list(frame[name].cat.categories))
    return pl.DataFrame(frame).cast(labels)  # type: ignore[arg-type]


def _needs_enum(levels: list[Any]) -> bool:
    """Numbers or dates that are in their own order stay what they are."""
    return any(isinstance(level, str) for level in levels) or levels != sorted(levels)


def _with_orders(stream: Any) -> tuple[Any, dict[str, list[Any]]]:
    """The same data, and the levels of its ordered categories."""
    if is_pandas(stream):
        types = stream.select_dtypes("category").dtypes.items()
        return stream, {str(name): list(dtype.categories) for name, dtype in types if dtype.ordered}
    if not type(stream).__module__.startswith("pyarrow") or not hasattr(stream, "schema"):
        return stream, {}
    names = [field.name for field in stream.schema if getattr(field.type, "ordered", False)]
    if not names:
        return stream, {}
    table, orders = sys.modules["pyarrow"].table(stream), {}
    for name in names:
        listed = [chunk.dictionary.drop_null().to_pylist() for chunk in table[name].chunks]
        levels: list[Any] = max(listed, key=len, default=[])
        # Chunks that disagree leave the order unknown.
        if all(own == levels or own == [x for x in levels if x in own] for own in listed):
            orders[name] = levels
    return table, orders


def _scored(risk: Risk, frame: pl.DataFrame) -> list[str]:
    """The columns that are scores as they stand."""
    if isinstance(risk, str):
        return [risk]
    if isinstance(risk, Survival):
        return _scored(risk.form, frame)
    if isinstance(risk, Mapping):
        return [name for part in risk.values() for name in _scored(part, frame)]
    found = Source(frame).columns("risk", risk)
    plain = [c.expr for c in found if c.expr.meta.is_column_selection(allow_aliasing=True)]
    return [frame.head(0).select(expr.meta.undo_aliases()).columns[0] for expr in plain]


def _with_intervals(stream: Any) -> pl.DataFrame:
    """Polars cannot import SQL's INTERVAL, so such columns become Durations first."""
    import numpy as np
    import pyarrow as pa

    table = pa.table(stream)
    for k, field in enumerate(table.schema):
        if pa.types.is_interval(field.type):
            column = table[k].combine_chunks()
            parts = np.frombuffer(column.buffers()[1] or b"", _INTERVAL)[column.offset :]
            parts = parts[: len(column)]
            spans = sum(parts[unit] * np.timedelta64(UNITS[unit]) for unit in ("months", "days"))
            spans += (parts["nanoseconds"] // 1000).astype("m8[us]")
            durations = pa.array(spans, mask=np.array(column.is_null()))
            table = table.set_column(k, field.name, durations)
    return pl.DataFrame(table)


def keeping_categories(columns: IntoColumns, given: Any, frame: Frame) -> list[pl.Expr]:
    """The columns, as text where they were categories of numbers, which `to_polars` decodes."""
    if is_pandas(given):
        names = [name for name, dtype in given.dtypes.items() if dtype == "category"]
    else:
        fields = given.schema if type(given).__module__.startswith("pyarrow") else ()
        names = [field.name for field in fields if hasattr(field.type, "index_type")]
    return [
        c.expr.cast(pl.String) if c.name in names and c.expr.meta.is_column() else c.expr
        for c in Source(frame).columns("covariates", columns)
    ]
