"""The wanted columns of a CSV file or a sheet, as text."""

from __future__ import annotations

import codecs
import csv
import gzip
import io
import unicodedata
import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from .columns import Wanted, locate, several_columns
from .messages import UsageError
from .sources import Source

_HEADER_WITHIN_LINES = 100


class Text(NamedTuple):
    source: Source
    columns: dict[Wanted, pl.Series]
    rows: Sequence[int] | pl.Series = ()  # As a spreadsheet numbers them.
    separator: str = ","


class _Header(NamedTuple):
    names: list[str]
    lines: range
    separator: str = ","


def read_text(path: Path, wanted: list[Wanted], separator: str | None, encoding: str) -> Text:
    content = _as_utf8(path, encoding)
    if not content or content.isspace():
        raise UsageError(f"{path} is empty. A CSV file needs at least a header.")
    top = [line.decode() for line in islice(io.BytesIO(content), _HEADER_WITHIN_LINES)]
    # Spaces come last, since the words of a title may be the names of columns.
    groups = [separator] if separator else [",;\t|", " "]
    header = _best((h for group in groups for h in _possible_headers(top, group)), wanted)
    positions = locate(wanted, header.names, path)
    try:
        cells = _cells(content, header)
    except (pl.exceptions.PolarsError, csv.Error) as error:
        raise UsageError(
            f"{path} is not a regular table: {str(error).splitlines()[0].rstrip('.')}. Give every "
            "column a header, quote values that hold the separator, close every quote, and write "
            'a quote inside a value as "", not \\". In R, `write.csv` does all this.'
        ) from None
    return from_cells(path, cells, positions, header.lines.start + 2, header.separator)


def from_rows(path: Path, rows: list[list[str]], wanted: list[Wanted]) -> Text:
    top = enumerate(rows[:_HEADER_WITHIN_LINES])
    header = _best((_Header(row, range(k, k + 1)) for k, row in top), wanted)
    positions, width = locate(wanted, header.names, path), len(header.names)
    body = [(row + [""] * width)[:width] for row in rows[header.lines.stop :]]
    cells = pl.DataFrame(body, dict.fromkeys(map(str, range(width)), pl.String), orient="row")
    return from_cells(path, cells, positions, header.lines.stop + 1, header.separator)


def from_cells(
    source: Source,
    cells: pl.DataFrame,
    positions: dict[Wanted, list[int]],
    row: int,
    separator: str,
) -> Text:
    """The wanted columns without blank rows, from cells that start at this row."""
    trimmed = pl.all().str.strip_chars().replace("", None)
    blank = pl.all_horizontal(pl.all().is_null())
    for column, (first, *copies) in positions.items():
        if not all(cells[:, k].equals(cells[:, first]) for k in copies):
            raise several_columns(source, column)
    table = cells.select(pl.nth(k[0]).alias(c.name) for c, k in positions.items()).select(trimmed)
    rows = pl.int_range(row, row + len(cells), eager=True)
    if table.select(blank.any()).item():
        filled = ~cells.select(trimmed).select(blank).to_series()
        table, rows = table.filter(filled), rows.filter(filled)
    return Text(source, {column: table[column.name] for column in positions}, rows, separator)


def _as_utf8(path: Path, encoding: str) -> bytes:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as file:
            stored = file.read()
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise UsageError(f"Cannot unpack {path}: {error}. Check that it is complete.") from None
    try:
        content = io.TextIOWrapper(io.BytesIO(stored), encoding).read()
    except (UnicodeError, LookupError) as error:
        if not stored.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            _refuse_binary(path, b"\0" in stored)
        raise UsageError(
            f"Cannot read {path} as text: {error}. Name its encoding with --encoding, such as "
            "cp1252 or utf-16, or save it as CSV in UTF-8."
        ) from None
    _refuse_binary(path, "\0" in content)
    # An accent can be stored in two ways, which would make two cohorts of one.
    return unicodedata.normalize("NFC", content).encode()


def _refuse_binary(path: Path, is_binary: bool) -> None:
    if is_binary:
        what = "an Excel 97-2003 workbook" if path.suffix.lower() == ".xls" else "a binary file"
        raise UsageError(
            f"Cannot read {path}, which is {what}: it has NUL bytes. Save it as CSV in UTF-8, or "
            "as .parquet or .xlsx."
        )


def _possible_headers(lines: list[str], separators: str) -> Iterator[_Header]:
    for k in range(len(lines)):
        for separator in separators:
            reader = csv.reader(lines[k:], delimiter=separator, skipinitialspace=separator != " ")
            with suppress(csv.Error):  # With the wrong separator, a wide line is one huge field.
                yield _Header(next(reader), range(k, k + reader.line_num), separator)


def _best(candidates: Iterable[_Header], wanted: list[Wanted]) -> _Header:
    """The first that has every needed column, or else the nearest."""
    nearest, best_fit = _Header([], range(0)), (0, 0)
    for header in candidates:
        found = [column for column in wanted if column.matches(header.names)]
        # One match says little, since SQL and --join leave most columns optional.
        if len(found) > 1 and all(column.optional or column in found for column in wanted):
            return header
        fit = len(found), 0 if found or header.separator == " " else len(header.names)
        if fit > best_fit:
            nearest, best_fit = header, fit
    return nearest


def _cells(content: bytes, header: _Header) -> pl.DataFrame:
    """The rows below the header, with a column for each of its names."""
    width = len(header.names)
    # A header of our own has one cell to spare, for R's row names.
    spare = header.separator in " \t"
    body = io.BytesIO(content)
    deque(islice(body, header.lines.stop), maxlen=0)
    rows = header.separator.join(map(str, range(width + spare))).encode() + b"\n" + body.read()
    cells = pl.read_csv(
        rows, separator=header.separator, infer_schema=False, truncate_ragged_lines=False
    )
    if rows.count(b"\n", 0, -1) > len(cells):
        # Stray quotes make one value of several rows, which only a strict reader notices.
        deque(_strictly(rows, header), maxlen=0)
    if not spare:
        return cells
    names, last = cells.to_series(0).drop_nulls(), cells.to_series(width)
    if last.is_null().all():
        first_row = next(filter(None, islice(_strictly(rows, header), 1, None)), [])
        if len(first_row) <= width:
            return cells[:, :width]
    elif names.is_unique().all() and set(map(len, _strictly(rows, header))) <= {0, width + 1}:
        return cells[:, 1:]
    raise csv.Error("rows have more fields than the header, and may not start with row names")


def _strictly(rows: bytes, header: _Header) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(rows), "utf-8")
    return csv.reader(lines, delimiter=header.separator, strict=True)
