"""A CSV file's wanted columns, as text."""

from __future__ import annotations

import csv
import gzip
import io
import unicodedata
import zlib
from collections import deque
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from .columns import Wanted, locate
from .messages import UsageError

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 100


class Text(NamedTuple):
    path: Path
    columns: dict[Wanted, pl.Series]
    rows: Sequence[int] | pl.Series = ()  # As a spreadsheet numbers them.
    separator: str = ","


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


def read_text(path: Path, wanted: list[Wanted], separator: str | None, encoding: str) -> Text:
    separator = "\t" if separator in ("tab", r"\t") else separator
    if separator is not None and len(separator.encode()) != 1:
        raise UsageError(f"--separator is {separator!r}. Give one ASCII character, or 'tab'.")
    content = _decoded(path, encoding)
    if not content.strip():
        raise UsageError(f"{path} is empty. A CSV file needs at least a header.")
    try:
        header = _find_header(content, wanted, separator or _SEPARATORS)
        positions = locate(wanted, header.names, path)
        table = pl.read_csv(
            content.encode(),
            has_header=False,
            skip_lines=header.line,
            separator=header.separator,
            infer_schema=False,
            truncate_ragged_lines=False,
        )
        if any(column.str.contains("\n", literal=True).any() for column in table):
            # Stray quotes make one value of several rows, which only a strict reader notices.
            lines = islice(io.StringIO(content), header.line, None)
            deque(csv.reader(lines, delimiter=header.separator, strict=True), maxlen=0)
    except (pl.exceptions.PolarsError, csv.Error) as error:
        raise UsageError(
            f"{path} is not a regular table: {str(error).splitlines()[0].rstrip('.')}. Give every "
            "column a header, quote values that hold the separator, close every quote, and write "
            'a quote inside a value as "", not \\". In R, `write.csv` does all this.'
        ) from None
    table = table.select(pl.all().str.strip_chars().replace("", None))
    filled = table.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    body = filled.arg_true()[1:]
    columns = {column: table.to_series(k).gather(body) for column, k in positions.items()}
    return Text(path, columns, body + header.line + 1, header.separator)


def _decoded(path: Path, encoding: str) -> str:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding) as file:
            # An accent can be stored in two ways, which would make two cohorts of one.
            return unicodedata.normalize("NFC", file.read())
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise UsageError(f"Cannot unpack {path}: {error}. Check that it is complete.") from None
    except (UnicodeError, LookupError) as error:
        raise UsageError(
            f"Cannot read {path} as text: {error}. Name its encoding with --encoding, such as "
            "cp1252 or utf-16, or save it as CSV in UTF-8."
        ) from None


def _find_header(content: str, wanted: list[Wanted], separators: str) -> _Header:
    """The first line that names the most wanted columns, which no title above it does."""
    candidates = [
        _Header(k, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
        for k, line in enumerate(islice(io.StringIO(content), _HEADER_WITHIN_LINES))
        for separator in separators
    ]

    def fit(header: _Header) -> tuple[int, int]:
        found = sum(bool(column.matches(header.names)) for column in wanted)
        return found, 0 if found else len(header.names)

    return max(candidates, key=fit)
