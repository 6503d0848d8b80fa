"""SAS, Stata and SPSS files."""

from __future__ import annotations

import re
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from .._base.extras import extra
from .._input.columns import named
from .columns import Kind, Wanted, locate, selected
from .messages import UsageError

READERS = {
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
    ".dta": "read_dta",
    **dict.fromkeys([".sav", ".zsav"], "read_sav"),
}
# Only its display format marks a number as a date, and pyreadstat knows few of them.
_DATES = re.compile(
    r"%-?t?d.*|(DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQ)[A-Z]?|(WORD|WEEK)DAT[EX]|MONYY|YYMON"
    r"|JULIAN|NLDATE[A-Z]*|EURDF(DD|DE|MY|WDX|WKX)|(B|E|IS)8601DA)[\d.]*"
)
_TIMESTAMPS = re.compile(
    r"%-?tc.*|(DATETIME|DATEAMPM|MDYAMPM|DT[A-Z]+|NLDATM[A-Z]*|EURDFDT|(B|E|IS)8601D[NTZ])[\d.]*"
)
_XPORT_RECORD = 80


def read(path: Path, wanted: list[Wanted], flags: Namespace) -> pl.DataFrame:
    with extra("readstat", "SAS, Stata and SPSS files"):
        import pyreadstat
    is_xport = path.suffix.lower() == ".xpt"
    reader = partial(
        getattr(pyreadstat, READERS[path.suffix.lower()]), path, encoding=flags.encoding
    )
    _, about = reader(metadataonly=True, output_format="dict")
    formats = list(filter(None, about.original_variable_types.values()))
    table, _ = reader(
        output_format="polars",
        extra_date_formats=list(filter(_DATES.fullmatch, formats)),
        extra_datetime_formats=list(filter(_TIMESTAMPS.fullmatch, formats)),
    )
    if is_xport:
        _refuse_cut_xport(path, len(table) * sum(about.variable_storage_width.values()))
    # Widened, Stata's 0.1 would fall after a horizon of 0.1.
    narrow = [name for name, stored in about.readstat_variable_types.items() if stored == "float"]
    table = table.with_columns(
        pl.col(pl.String).replace("", None),
        (pl.selectors.by_name(narrow) & pl.selectors.float()).cast(pl.Float32),
    )
    frame = selected(table.lazy(), wanted, path).collect()
    for column, (k,) in locate(wanted, table.columns, path).items():
        if column.kind is Kind.EVENT_DATE and not is_xport:
            unknown = frame[column.name].is_null() & _is_filled(reader, table.columns[k])
            starts = [c.name for c in wanted if c.kind is Kind.START and c.name in frame]
            if unknown.any() and not (starts and flags.missing == "drop"):
                raise UsageError(
                    f"{path}, row {unknown.arg_true()[0] + 1}: {column.flag} column "
                    f"{column.name!r} has a missing code such as .a, so the outcome is unknown. "
                    "Give the date, or a plain missing value if there was no event"
                    + (", or pass --missing drop." if starts else ".")
                )
            # A null event date would mean no event, whereas a null start is a missing value.
            frame = frame.with_columns(pl.when(~unknown).then(named(name)) for name in starts)
    return frame


def _is_filled(reader: Any, name: str) -> pl.Series:
    """Whether each cell has a value or a missing code of the user's own."""
    cells, _ = reader(
        usecols=[name], user_missing=True, disable_datetime_conversion=True, output_format="dict"
    )
    return pl.Series([cell not in (None, "") for cell in cells[name]], dtype=pl.Boolean)


def _refuse_cut_xport(path: Path, bytes_read: int) -> None:
    """The format has no count of rows, but its last record is whole and padded with blanks."""
    content = path.read_bytes()
    end = content.index(b"HEADER RECORD*******OBS") + _XPORT_RECORD + bytes_read
    if len(content) % _XPORT_RECORD or content[end:].strip(b" \0"):
        raise UsageError(f"Cannot read {path}, which ends within a row. Check that it is complete.")
