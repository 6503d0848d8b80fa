"""Results as a readable table, CSV, JSON or Parquet, on standard output or in a file."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import polars as pl
import polars.selectors as cs

from .._base.files import replacing
from .messages import UsageError

# A spreadsheet runs a cell that starts so, unless it is just a number.
_FORMULA, _NUMBER = r"^(\s*[-=+@]|[\t\r])", r"^[-+]?\d+(\.\d+)?$"
# One that expects another separator starts a cell there, in the middle of a name.
_LATER_FORMULA = r"([;\t\r\n])( *[-=+@])"
_ROUNDED = {
    **dict.fromkeys(["estimate", "se", "lower", "upper", "band_lower", "band_upper"], ".4f"),
    **dict.fromkeys(["prediction_lower", "prediction_upper", "tau", "i2"], ".4f"),
    **dict.fromkeys(["p_value", "p_best"], ".2g"),
}


def _table(result: pl.DataFrame) -> bytes:
    """Every row and column in full, which Polars' own display does not promise."""
    columns = []
    for column in _durations_as_text(result):
        cells = [_printable(column.name), *_cells(column)]
        width = max(map(len, cells))
        pad = str.rjust if column.dtype.is_numeric() else str.ljust
        columns.append([pad(cell, width) for cell in (cells[0], "-" * width, *cells[1:])])
    return "".join("  ".join(row).rstrip() + "\n" for row in zip(*columns, strict=True)).encode()


def _cells(column: pl.Series) -> list[str]:
    layout = _ROUNDED.get(column.name, "") if column.dtype.is_float() else ""
    return ["null" if value is None else _printable(format(value, layout)) for value in column]


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)


def _csv(result: pl.DataFrame) -> bytes:
    def inert(text: pl.Expr) -> pl.Expr:
        runs = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
        text = text.str.replace_all(_LATER_FORMULA, "${1}'${2}")
        return pl.when(runs).then("'" + text).otherwise(text).name.keep()

    text = cs.string(include_categorical=True) | cs.by_dtype(pl.Enum)
    safe = _durations_as_text(result).with_columns(inert(text.cast(pl.String)))
    header = pl.DataFrame({"name": result.columns}).select(inert(pl.col("name"))).transpose()
    return "".join(part.write_csv(include_header=False) for part in (header, safe)).encode()


def _json(result: pl.DataFrame) -> bytes:
    # JSON has no infinity, and Polars would write an infinite log loss as null.
    rows = [
        {k: str(v) if isinstance(v, float) and not math.isfinite(v) else v for k, v in row.items()}
        for row in _durations_as_text(result).iter_rows(named=True)
    ]
    return f"{json.dumps(rows, indent=2, ensure_ascii=False, default=str)}\n".encode()


def _parquet(result: pl.DataFrame) -> bytes:
    buffer = BytesIO()
    result.write_parquet(buffer)
    return buffer.getvalue()


def _durations_as_text(result: pl.DataFrame) -> pl.DataFrame:
    return result.with_columns(cs.duration().dt.to_string("polars"))


FORMATS: dict[str, Callable[[pl.DataFrame], bytes]] = {
    "table": _table,
    "csv": _csv,
    "json": _json,
    "parquet": _parquet,
}
_SUFFIXES = {".txt": "table", ".csv": "csv", ".json": "json", ".parquet": "parquet"}


def choose_format(path: Path | None, named: str | None = None) -> str:
    if path is None:
        if named == "parquet" and sys.stdout.isatty():
            raise UsageError("Parquet is not for a terminal. Name a file with --output.")
        return named or "table"
    if (found := named or _SUFFIXES.get(path.suffix.lower())) is None:
        raise UsageError(f"Cannot tell the format of {path}. End it in {', '.join(_SUFFIXES)}.")
    return found


def check_destination(path: Path | None, inputs: Iterable[Path | str], overwrite: bool) -> None:
    """Refuse before the work what would be refused after it."""
    if path is None:
        return
    if not path.parent.is_dir():
        raise UsageError(f"Cannot write {path}: there is no folder {path.parent}. Create it.")
    local = [name for name in map(Path, inputs) if name.exists()]
    for folder in filter(Path.is_dir, local):
        if path.resolve().is_relative_to(folder.resolve()):
            raise UsageError(
                f"{path} would be read as input the next time. Write it outside {folder}."
            )
    if not path.exists():
        return
    if not path.is_file():
        raise UsageError(f"{path} is not a regular file. Name a file to write.")
    if any(map(path.samefile, local)):
        raise UsageError(f"{path} is one of the inputs. Write to a file outside them.")
    if not overwrite:
        raise UsageError(f"{path} exists. Name another file, or pass --overwrite.")


def write(result: pl.DataFrame, path: Path | None, format_name: str) -> None:
    content = FORMATS[format_name](result)
    if path is None:
        sys.stdout.buffer.write(content)
        return
    with writing(path), replacing(path) as temporary:
        temporary.write_bytes(content)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """The system's error names a temporary file, or none."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror or error}.") from None
