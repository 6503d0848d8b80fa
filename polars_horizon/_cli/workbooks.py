"""Excel workbooks, as text for the rules of CSV."""

from __future__ import annotations

import re
import unicodedata
import warnings
import zipfile
from argparse import Namespace
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any

from .._base.extras import extra
from .columns import AbsentColumn, Wanted
from .csv_text import Text, from_rows
from .messages import UsageError

# What a cell holds in place of a value that cannot be known. XML allows no NUL.
_UNCALCULATED, _MERGED = "\0formula", "\0merged"
_PROBLEMS = {
    _UNCALCULATED: "a formula that was never calculated. Open the workbook in Excel and save it, "
    "or write values in place of formulas.",
    _MERGED: "a cell that is merged across columns. Give each column its own value.",
}
_ZERO = (0, time(), timedelta())  # As a number, a date and a duration.


def read(path: Path, wanted: list[Wanted], flags: Namespace) -> Text:
    """The one sheet that has the wanted columns."""
    sheets = dict(_sheets(path, flags))
    found = {}
    for title, rows in sheets.items():
        try:
            found[title] = from_rows(path, rows, wanted)
        except AbsentColumn as absent:
            if len(sheets) == 1:
                raise
            lacking = absent.column
    if len(found) > 1:
        raise UsageError(f"The sheets {list(found)} of {path} all fit. Name one with --sheet.")
    if not found:
        fact = f"None of the sheets {list(sheets)} of {path} has all the columns, such as "
        raise AbsentColumn(lacking, f"{fact}{lacking.name!r}.")
    (text,) = found.values()
    for column, cells in text.columns.items():
        for k in cells.is_in(list(_PROBLEMS)).arg_true():
            raise UsageError(
                f"{path}, row {text.rows[k]}: {column.flag} column {column.name!r} has "
                f"{_PROBLEMS[cells[k]]}"
            )
    return text


def _sheets(path: Path, flags: Namespace) -> Iterator[tuple[str, list[list[str]]]]:
    # Faster readers, and openpyxl's read-only mode, hide errors, formulas or merged cells.
    with extra("excel", "Excel workbooks"):
        from openpyxl import load_workbook
    with warnings.catch_warnings(action="ignore"):  # They are about styles.
        book = load_workbook(path)
        named = [sheet for sheet in book.worksheets if flags.sheet in (None, sheet.title)]
        sheets = {sheet: cells for sheet in named if (cells := _filled_cells(sheet))}
        if not sheets:
            raise UsageError(
                f"{path} has the sheets {book.sheetnames}. Name one that holds data with --sheet."
            )
        has_formulas = any(cell.data_type == "f" for cells in sheets.values() for cell in cells)
        results = load_workbook(path, data_only=True) if has_formulas else book
    # XlsxWriter stores 0 for a formula, and asks for a calculation on loading. openpyxl cannot
    # tell us that, since it takes the request for granted.
    with zipfile.ZipFile(path) as archive:
        is_stale = re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml"))

    def text(cell: Any) -> str:
        if cell.data_type != "f":
            return _as_text(cell.value, flags.decimal)
        result = results[cell.parent.title][cell.coordinate]
        # A formula that gave empty text has no value either, but it has a type.
        if (result.value is None and result.data_type == "n") or (
            is_stale and result.value in _ZERO
        ):
            return _UNCALCULATED
        return _as_text(result.value, flags.decimal)

    for sheet, cells in sheets.items():
        texts = {(cell.row, cell.column): text(cell) for cell in cells}
        height, width = map(max, zip(*texts, strict=True))
        for merged in sheet.merged_cells.ranges:
            if value := texts.get((merged.min_row, merged.min_col)):
                texts |= {at: _MERGED if at[1] > merged.min_col else value for at in merged.cells}
        columns = range(1, width + 1)
        yield sheet.title, [[texts.get((r, c), "") for c in columns] for r in range(1, height + 1)]


def _filled_cells(sheet: Any) -> list[Any]:
    # Iterating over a sheet makes a cell for each place up to the last that has a style.
    return [cell for cell in sheet._cells.values() if cell.value is not None]


def _as_text(value: object, decimal_mark: str | None) -> str:
    match value:
        case None:
            return ""
        case str():
            # An accent can be stored in two ways, which would make two cohorts of one.
            return unicodedata.normalize("NFC", value)
        case float():
            return repr(value).replace(".", decimal_mark or ".")
        case datetime() if value.time() == time():
            return str(value.date())
        case time() | timedelta(days=0):
            return f"0 days {value}"
    return str(value)
