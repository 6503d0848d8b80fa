"""From text to values, by each column's role. What could be read two ways is refused."""

from __future__ import annotations

from argparse import Namespace
from functools import cached_property

import polars as pl

from .._input.clock import parse_duration
from .._input.dates import offset_column
from . import csv_dates
from .columns import Kind, Wanted
from .csv_text import Text
from .messages import UsageError
from .missing_codes import MissingCodes

_MISSING = ["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "None", "."]
# As in #VALUE!, #NV and #¿NOMBRE?, which spreadsheets write in their own language.
_FAILED_FORMULA = r"#[¡¿]?\p{Lu}[\p{Lu}/.0]+"
_DOUBTFUL = f"^({'|'.join(map(pl.escape_regex, _MISSING))}|{_FAILED_FORMULA}[!?]?)$"
_CERTAINLY_FAILED = f"^(#N/A|{_FAILED_FORMULA}[!?])$"
# Without a leading zero, which marks a name such as 007.
_NUMBER = r"^[-+]?(0|[1-9]\d{0,17}|([1-9]\d{0,2}([.,]\d{3})+|\d*)[.,]\d+)([eE][-+]?\d+|\s?%)?$"
_TRUTH = {"true": "1", "t": "1", "yes": "1", "false": "0", "f": "0", "no": "0"}
_NUMERIC = (Kind.ANY, Kind.COVARIATE, Kind.NUMBER, Kind.CODE, Kind.TIME)
_DATES = (Kind.DATE, Kind.START, Kind.EVENT_DATE)
_OTHER_MARK = {".": ",", ",": "."}
_EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_DIGITS_AND_MARKS = r"^[-+]?[\d.,]*\d[\d.,]*$"
_NOT_A_NUMBER = {
    Kind.CODE: "Name the value of a case with --case, or the event of interest with --cause.",
    Kind.COVARIATE: "A covariate holds numbers or names, not both.",
}


def typed(text: Text, flags: Namespace, codes: MissingCodes) -> pl.DataFrame:
    cells = pl.LazyFrame({column.name: values for column, values in text.columns.items()})
    blanked = codes.blanked(cells).collect()
    text = text._replace(columns={column: blanked[column.name] for column in text.columns})
    reader = _Reader(text, flags, codes)
    table = pl.DataFrame({column.name: reader.values(column) for column in text.columns})
    for column, written in text.columns.items():
        # A timestamp is read as UTC, and its offset keeps the day on which it fell.
        is_zoned = column.kind in _DATES and table[column.name].dtype == pl.Datetime("us", "UTC")
        if is_zoned and written.str.contains(r"[-+][\d:]*[1-9][\d:]*$").any():
            table = table.with_columns(csv_dates.offsets(written).alias(offset_column(column.name)))
    return table


class _Reader:
    def __init__(self, text: Text, flags: Namespace, codes: MissingCodes) -> None:
        self.text, self.flags, self.codes = text, flags, codes

    def values(self, column: Wanted) -> pl.Series:
        match column.kind:
            case Kind.NAME:
                return self._names(column, _CERTAINLY_FAILED)
            case Kind.GROUP:
                return self._names(column, _DOUBTFUL)
        text = self.text.columns[column]
        if not self.codes.bare and (absent := text.is_in(_MISSING).fill_null(False)).any():
            text = text.set(absent, None)
        if text.is_null().all():
            # Without a type, the column goes with whatever the other files hold.
            return text.cast(pl.Null)
        if column.kind is Kind.ANY:
            return self._by_its_values(column, text)
        if column.kind in _DATES:
            return self._dates(column, text)
        if column.kind is Kind.CODE:
            distinct = text.unique()
            text = text.replace_strict(distinct, distinct.str.to_lowercase().replace(_TRUTH))
        elif column.kind is Kind.TIME and parse_duration(text.drop_nulls()[0]) is not None:
            return self._durations(column, text)
        elif column.kind is Kind.COVARIATE and not text.str.contains(_DIGITS_AND_MARKS).any():
            return self._names(column, _DOUBTFUL)
        return self._numbers(column, text)

    def _by_its_values(self, column: Wanted, text: pl.Series) -> pl.Series:
        distinct = text.drop_nulls().unique()
        if distinct.str.to_lowercase().is_in(["true", "false"]).all():
            return text.str.to_lowercase() == "true"
        if distinct.str.contains(_NUMBER).all():
            # A float would round a long id.
            whole = text.cast(pl.Int64, strict=False)
            return whole if whole.null_count() == text.null_count() else self._numbers(column, text)
        layout = self.flags.date_format
        # Trying every layout takes long, so a few values go first.
        if all(
            not csv_dates.readings(values, layout)[0].has_nulls()
            for values in (distinct.head(20), distinct)
        ):
            return self._dates(column, text)
        return self._names(column, _CERTAINLY_FAILED)

    def _names(self, column: Wanted, doubtful: str) -> pl.Series:
        text, name = self.text.columns[column], column.name
        if not self.codes.of(name):
            self._refuse(
                column,
                text.str.contains(doubtful),
                f"which may be a name or a missing value. If missing, pass it as --na "
                f"'{name}=VALUE'. If a name, pass --na '{name}='.",
            )
        return text

    def _numbers(self, column: Wanted, text: pl.Series) -> pl.Series:
        mark = self._decimal_mark
        plain = text.cast(pl.Float64, strict=False)
        if mark == "." and plain.null_count() == text.null_count():
            return plain
        other = _OTHER_MARK[mark]
        # A space can only separate thousands. The other mark might be a stray decimal one, unless
        # a number such as 1,234.5 shows both.
        shown = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}([{other}]\d{{3}})+[{mark}]\d+$").any()
        gap = rf"[\s{other}]" if self.flags.decimal or shown else r"\s"
        grouped = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({gap}\d{{3}})+([{mark}]\d*)?$")
        text = text.str.replace_all(gap, "").zip_with(grouped, text)
        self._refuse(
            column,
            text.str.contains(other, literal=True) & text.str.contains(_DIGITS_AND_MARKS),
            f"but the decimal mark appears to be '{mark}'. Use one mark throughout the file, or, "
            f"if '{other}' separates thousands, pass --decimal '{mark}'.",
        )
        digits = text.str.replace(mark, ".", literal=True)
        # Moving the exponent, unlike dividing, gives the float that the decimal would.
        numbers = digits.str.replace(r"\s?%$", "e-2").cast(pl.Float64, strict=False)
        remedy = _NOT_A_NUMBER.get(column.kind, "Correct it.")
        if column.flag == "--risk" and numbers.is_null().all():
            remedy = "If it is a grade, list all grades after --levels, from the lowest risk up."
        remedy += f" If it means missing, pass it as --na '{column.name}=VALUE'."
        self._refuse(column, numbers.is_null() & text.is_not_null(), f"not a number. {remedy}")
        return numbers

    @cached_property
    def _decimal_mark(self) -> str:
        """The mark of a number that can be read only one way, such as 0,25 but not 1,234."""
        if self.flags.decimal:
            return str(self.flags.decimal)
        columns = {c: text for c, text in self.text.columns.items() if c.kind in _NUMERIC}
        for mark in _OTHER_MARK:
            # The first rows nearly always tell.
            for text in (*(text.head(100) for text in columns.values()), *columns.values()):
                decimal = text.str.contains(rf"^[-+]?\d*[{mark}]\d+([eE][-+]?\d+|\s?%)?$")
                if (decimal & ~text.str.contains(_EITHER_WAY)).any():
                    return mark
        # Semicolons are what spreadsheets write where a point may separate thousands.
        doubtful = "[.,]" if self.text.separator == ";" else ","
        for column, text in columns.items():
            self._refuse(
                column,
                text.str.contains(_EITHER_WAY) & text.str.contains(doubtful),
                "which may be a decimal or in the thousands. "
                "Name the decimal mark with --decimal '.' or --decimal ','.",
            )
        return "."

    def _durations(self, column: Wanted, text: pl.Series) -> pl.Series:
        distinct = text.drop_nulls().unique()
        parsed = pl.Series([parse_duration(value) for value in distinct], dtype=pl.Duration("us"))
        values = text.replace_strict(distinct, parsed)
        self._refuse(
            column,
            values.is_null() & text.is_not_null(),
            "not a duration as the column's first value is. Give each a unit, as in 365d.",
        )
        return values

    def _dates(self, column: Wanted, text: pl.Series) -> pl.Series:
        distinct, layout = text.drop_nulls().unique(maintain_order=True), self.flags.date_format
        dates, *others = csv_dates.readings(distinct, layout)
        remedy = "Give the layout with --date-format, such as %d/%m/%Y or %m/%d/%y."
        expected = f"not a date as {layout}" if layout else "not a date"
        problems = {
            "which may be a spreadsheet's count of days. Format the column as dates.": (
                dates.is_null() & distinct.str.contains(r"^\d{5}(\.\d+)?$")
            ),
            "which is not a date. If it means that there is none, list it after --na.": (
                dates.is_null() & ~distinct.str.contains(r"\d")
            ),
            f"{expected}. {remedy} All of a column's dates need the same one, and in a workbook "
            "they are all date cells or all text.": dates.is_null(),
            "whose year has too few digits. For a year of two, write %y in --date-format.": (
                dates.dt.year() < 1000
            ),
        }
        for other in others:
            problems[f"whose day may come first or second. {remedy}"] = dates != other
        for problem, bad in problems.items():
            self._refuse(column, text.is_in(distinct.filter(bad).implode()), problem)
        return text.replace_strict(distinct, dates)

    def _refuse(self, column: Wanted, bad: pl.Series, problem: str) -> None:
        if bad.any():
            first = bad.arg_true()[0]
            row = f", row {self.text.rows[first]}" if len(self.text.rows) else ""
            value = self.text.columns[column][first]
            raise UsageError(
                f"{self.text.source}{row}: {column.flag} column {column.name!r} "
                f"has {value!r}, {problem}"
            )
