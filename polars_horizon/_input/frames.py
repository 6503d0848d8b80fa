"""Other libraries' tables as Polars frames."""

from __future__ import annotations

import sys
from typing import Any

import polars as pl

from .._base.errors import HorizonError
from .clock import UNITS
from .columns import Frame, IntoColumns, Source

_INTERVAL = [("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")]  # as Arrow stores one


def to_polars(frame: Any) -> Frame:
    """A Polars frame as it is, or any Arrow stream as a DataFrame."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame
    if not hasattr(frame, "__arrow_c_stream__"):
        raise HorizonError(
            "not_a_frame",
            "Cannot read a {given}. Pass a Polars frame or an Arrow stream, such as a pyarrow "
            "Table, a pandas DataFrame or a DuckDB relation. For arrays, use `ph.from_arrays`.",
            given=type(frame).__name__,
        )
    frame, enums = _ordered_dictionaries(frame)
    try:
        if is_pandas(frame):
            return _plain_pandas(frame)
        return _with_enums(pl.DataFrame(frame), enums)
    except (pl.exceptions.ComputeError, pl.exceptions.PanicException):
        return _with_enums(_with_intervals(frame), enums)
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
    """With a named index as columns, and ordered categories, periods and intervals as Enums."""
    pandas = sys.modules["pandas"]
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(levels) if levels else frame.copy(deep=False)
    labels = {}
    for name, dtype in frame.dtypes.items():
        values = dtype.categories.dtype if dtype == "category" else dtype
        is_grade = dtype == "category" and dtype.ordered and _needs_enum(list(dtype.categories))
        if is_grade or isinstance(values, pandas.PeriodDtype | pandas.IntervalDtype):
            frame[name] = frame[name].astype("category").cat.rename_categories(str)
            labels[str(name)] = pl.Enum(list(frame[name].cat.categories))
    return pl.DataFrame(frame).cast(labels)  # type: ignore[arg-type]


def _needs_enum(levels: list[Any]) -> bool:
    """Numbers or dates that are in their own order stay what they are."""
    return any(isinstance(level, str) for level in levels) or levels != sorted(levels)


def _ordered_dictionaries(stream: Any) -> tuple[Any, dict[str, list[Any]]]:
    """The same data, and the levels of its ordered dictionaries, which Polars would forget."""
    if not type(stream).__module__.startswith("pyarrow") or not hasattr(stream, "schema"):
        return stream, {}
    names = [field.name for field in stream.schema if getattr(field.type, "ordered", False)]
    if not names:
        return stream, {}
    table, enums = sys.modules["pyarrow"].table(stream), {}
    for name in names:
        listed = [chunk.dictionary.drop_null().to_pylist() for chunk in table[name].chunks]
        levels: list[Any] = max(listed, key=len, default=[])
        # Chunks that disagree leave the order unknown.
        agree = all(own == levels or own == [x for x in levels if x in own] for own in listed)
        if agree and _needs_enum(levels):
            enums[name] = levels
    return table, enums


def _with_enums(frame: pl.DataFrame, enums: dict[str, list[Any]]) -> pl.DataFrame:
    for name, levels in enums.items():
        labels = pl.Series(levels).cast(pl.String)
        frame = frame.with_columns(frame[name].cast(pl.String).cast(pl.Enum(labels)))
    return frame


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
