"""From the files named on the command line to one frame."""

from __future__ import annotations

from argparse import Namespace
from datetime import timedelta
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from .._base.progress import progress
from .._input.clock import is_narrow
from .._input.columns import is_text, named
from .._input.dates import offset_column
from . import formats
from .columns import Kind, Wanted, locate
from .csv_text import Text
from .csv_values import typed
from .messages import UsageError
from .missing_codes import MissingCodes
from .sources import Source

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def read_files(
    paths: list[Source], wanted: list[Wanted], flags: Namespace, codes: MissingCodes
) -> pl.LazyFrame:
    """The wanted columns of all the files, spelled as the flags spell them."""
    frames, written = {}, {}
    with progress("Reading", len(paths)) as advance:
        for path in paths:
            frame, written[path] = _read_file(path, wanted, flags, codes)
            frames[path] = codes.blanked(frame)
            advance(1)
    for name in {c.name for c in wanted if c.kind in (Kind.NAME, Kind.GROUP)}:
        frames = _with_whole_numbers(frames, written, name)
    offsets = {offset_column(column.name) for column in wanted}
    for name in offsets & {name for frame in frames.values() for name in frame.collect_schema()}:
        in_utc = pl.lit(timedelta(0)).alias(name)
        for path in (path for path in paths if name not in frames[path].collect_schema()):
            frames[path] = frames[path].with_columns(in_utc)
    return _stacked(frames)


def _read_file(
    path: Source, wanted: list[Wanted], flags: Namespace, codes: MissingCodes
) -> tuple[pl.LazyFrame, pl.DataFrame]:
    """A file's columns, and those of them that were written as text."""
    above = path.parent.parts if isinstance(path, Path) else ()
    pairs = (part.split("=", 1) for part in above if "=" in part)
    folders = {unquote(key): unquote(value) for key, value in pairs}
    stored = [c._replace(optional=True) if c.matches([*folders]) else c for c in wanted]
    content = formats.read(path, stored, flags)
    if isinstance(content, Text):
        table = typed(content, flags, codes)
        frame = table.lazy()
    else:
        frame, table = content, None
    present = frame.collect_schema()
    absent = [column for column in wanted if column.name not in present]
    keys = typed(_partition_keys(path, folders, absent), flags, codes)
    constants = [pl.lit(key[0], key.dtype).alias(key.name) for key in keys]
    return frame.with_columns(constants), keys if table is None else table.with_columns(constants)


def _partition_keys(path: Source, folders: dict[str, str], wanted: list[Wanted]) -> Text:
    """The wanted columns that folders such as site=north stand for."""
    values = pl.Series(folders.values(), dtype=pl.String).replace(_HIVE_NULL, None)
    located = locate([c._replace(optional=True) for c in wanted], [*folders], path)
    return Text(path, {column: values[k : k + 1] for column, (k, *_) in located.items()})


def _stacked(frames: dict[Source, pl.LazyFrame]) -> pl.LazyFrame:
    """The files one below the other, unless that would change or invent a value."""
    schemas = {path: frame.collect_schema() for path, frame in frames.items()}
    for name in dict.fromkeys(name for schema in schemas.values() for name in schema):
        holder = next(path for path, schema in schemas.items() if name in schema)
        for path in (path for path, schema in schemas.items() if name not in schema):
            raise UsageError(
                f"{holder} has the column {name!r}, and {path} does not. "
                "Add it, or score the files apart."
            )
        families = {_family(s[name]): path for path, s in schemas.items() if s[name] != pl.Null}
        if len(families) > 1:
            (one, here), (other, there), *_ = families.items()
            raise UsageError(
                f"Column {name!r} holds {one} in {here}, but {other} in {there}. "
                "Save them with the same types, or score them apart."
            )
    return pl.concat(frames.values(), how="diagonal_relaxed")


def _family(dtype: pl.DataType) -> str:
    """Types of one family widen to each other. Float32 does not: its 0.1 is another number."""
    if is_text(dtype):
        return "text"
    if (dtype.is_numeric() and not is_narrow(dtype)) or dtype == pl.Boolean:
        return "whole or Float64 numbers"
    return "dates" if dtype in (pl.Date, pl.Datetime("us", None)) else str(dtype)


def _with_whole_numbers(
    frames: dict[Source, pl.LazyFrame], written: dict[Source, pl.DataFrame], name: str
) -> dict[Source, pl.LazyFrame]:
    """Names read from text become integers, and so sort as such, if all are written that way."""
    texts = [table[name] for table in written.values() if name in table]
    if not texts or any(
        text.dtype != pl.String
        or text.cast(pl.Int64, strict=False).cast(pl.String).ne_missing(text).any()
        for text in texts
    ):
        return frames
    whole = named(name).cast(pl.Int64)
    return {
        path: frame.with_columns(whole) if name in written[path] else frame
        for path, frame in frames.items()
    }
