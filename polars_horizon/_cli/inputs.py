"""From the files named on the command line to one frame."""

from __future__ import annotations

import glob
import re
from argparse import Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from .._base.progress import progress
from .._input.clock import as_typed, is_narrow
from .._input.columns import is_text, named
from .columns import Kind, Wanted, locate
from .csv_text import Text, read_text
from .csv_values import typed
from .messages import UsageError
from .times import UNITS

_SCANS: dict[str, Callable[..., pl.LazyFrame]] = {
    **dict.fromkeys([".parquet", ".pq"], pl.scan_parquet),
    **dict.fromkeys([".arrow", ".ipc", ".feather"], pl.scan_ipc),
}
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# Hidden files, and what writers of datasets leave beside the data.
_NOT_DATA = r"\..*|_(SUCCESS|temporary|(common_)?metadata|(started|committed)_\d+)"
_NOT_READ = {
    **dict.fromkeys([".xlsx", ".xls", ".ods"], "a workbook. Save its sheet as CSV"),
    **dict.fromkeys([".zip", ".bz2", ".xz", ".zst", ".7z"], "compressed. Unpack it, or use gzip"),
}


def find_files(patterns: Iterable[str]) -> list[Path]:
    """The files behind names, folders and globs. One that is named twice is read once."""
    files: dict[Path, Path] = {}
    for pattern in patterns:
        # `Path.glob` takes no absolute pattern.
        names = [pattern] if Path(pattern).exists() else glob.glob(pattern, recursive=True)  # noqa: PTH207
        found = [file for name in sorted(names) for file in _files_in(Path(name))]
        if not found:
            raise UsageError(f"No file matches {pattern!r}. Check the name and the folder.")
        files |= {file.resolve(): file for file in found}
    return list(files.values())


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    children = [c for c in path.iterdir() if not re.fullmatch(_NOT_DATA, c.name)]
    return [file for child in sorted(children) for file in _files_in(child)]


def read_files(paths: list[Path], wanted: list[Wanted], flags: Namespace) -> pl.LazyFrame:
    """The wanted columns of all the files, spelled as the flags spell them."""
    frames, written = {}, {}
    with progress("Reading", len(paths)) as advance:
        for path in paths:
            frame, written[path] = _read_file(path, wanted, flags)
            frames[path] = _with_unit(frame, wanted, flags.unit)
            advance(1)
    for name in {c.name for c in wanted if c.kind in (Kind.NAME, Kind.GROUP)}:
        frames = _with_whole_numbers(frames, written, name)
    return _stacked(frames)


def _read_file(
    path: Path, wanted: list[Wanted], flags: Namespace
) -> tuple[pl.LazyFrame, pl.DataFrame]:
    """A file's columns, and those of them that were written as text."""
    folders = dict(part.split("=", 1) for part in path.parent.parts if "=" in part)
    stored = [c._replace(optional=True) if c.matches([*folders]) else c for c in wanted]
    if reason := _NOT_READ.get(path.suffix.lower()):
        raise UsageError(f"Cannot read {path}, which is {reason}.")
    if path.suffix.lower() in _SCANS:
        frame, table = _scan(path, stored), None
    else:
        table = typed(read_text(path, stored, flags.separator, flags.encoding), flags)
        frame = table.lazy()
    present = frame.collect_schema()
    keys = typed(
        _partition_keys(path, folders, [c for c in wanted if c.name not in present]), flags
    )
    constants = [pl.lit(key[0], key.dtype).alias(key.name) for key in keys]
    return frame.with_columns(constants), keys if table is None else table.with_columns(constants)


def _partition_keys(path: Path, folders: dict[str, str], wanted: list[Wanted]) -> Text:
    """The wanted columns that folders such as site=north stand for."""
    values = pl.Series(map(unquote, folders.values()), dtype=pl.String).replace(_HIVE_NULL, None)
    located = locate([c._replace(optional=True) for c in wanted], [*folders], path)
    return Text(path, {column: values[k : k + 1] for column, k in located.items()})


def _scan(path: Path, wanted: list[Wanted]) -> pl.LazyFrame:
    # Polars would read the folder site=007 as the number 7.
    frame = _SCANS[path.suffix.lower()](path, glob=False, hive_partitioning=False)
    try:
        header = frame.collect_schema().names()
    except (pl.exceptions.PolarsError, OSError) as error:
        reason = str(error).splitlines()[0]
        raise UsageError(f"Cannot read {path}: {reason}. Check that it is complete.") from None
    located = locate(wanted, header, path)
    return frame.select(named(header[k]).alias(column.name) for column, k in located.items())


def _with_unit(frame: pl.LazyFrame, wanted: list[Wanted], unit: str | None) -> pl.LazyFrame:
    if unit is None:
        return frame
    schema, microseconds = frame.collect_schema(), UNITS[unit].total_seconds() * 1e6
    times = {c.name for c in wanted if c.kind is Kind.TIME}
    return frame.with_columns(
        (as_typed(named(name), dtype).fill_nan(None) * microseconds)
        .round()
        .cast(pl.Int64)
        .cast(pl.Duration("us"))
        for name, dtype in schema.items()
        if name in times and dtype.is_numeric()
    )


def _stacked(frames: dict[Path, pl.LazyFrame]) -> pl.LazyFrame:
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
    return str(dtype)


def _with_whole_numbers(
    frames: dict[Path, pl.LazyFrame], written: dict[Path, pl.DataFrame], name: str
) -> dict[Path, pl.LazyFrame]:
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
