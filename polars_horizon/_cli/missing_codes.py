"""--na: the codes that stand for an empty field."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable

import polars as pl

from .._input.columns import is_text, named
from .columns import Kind, Wanted
from .messages import UsageError


class MissingCodes:
    """Each is `CODE`, for all columns, or `COLUMN=CODE`."""

    def __init__(self, given: Iterable[str]) -> None:
        self.bare: list[str] = []
        self._by_column: dict[Wanted, list[str]] = defaultdict(list)
        for text in given:
            column, code = text.split("=", 1) if "=" in text else ("", text)
            own = self._by_column[Wanted(column, "--na", Kind.ANY)] if column else self.bare
            own.append(code)
        self._unseen = set(self._by_column)
        self._holders: dict[str, set[str]] = {code: set() for code in self.bare if _is_number(code)}

    def of(self, name: str) -> list[str]:
        own = (codes for column, codes in self._by_column.items() if column.matches([name]))
        return [*self.bare, *(code for codes in own for code in codes)]

    def blanked(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        """The frame with nulls for the codes, whether its columns are text or typed."""
        schema = frame.collect_schema()
        self._unseen = {column for column in self._unseen if not column.matches(schema.names())}
        for code, holders in self._holders.items():
            found = frame.select(_is_in(*column, [code]).any() for column in schema.items())
            holders.update(column.name for column in found.collect() if column.item())
        return frame.with_columns(
            pl.when(~_is_in(name, dtype, codes)).then(named(name))
            for name, dtype in schema.items()
            if (codes := self.of(name))
        )

    def check(self) -> None:
        """Once all files are read, refuse a code that has no column or may have the wrong one."""
        for column in self._unseen:
            raise UsageError(
                f"--na names the column {column.name!r}, which this command does not read. Check "
                "its spelling. For a code that holds '=', put another in front."
            )
        for code, holders in self._holders.items():
            if len(holders) > 1:
                raise UsageError(
                    f"--na {code} occurs in the columns {sorted(holders)}, and may be a real value "
                    f"in some. Name each column where it means missing, as in --na COLUMN={code}."
                )


def _is_in(name: str, dtype: pl.DataType, codes: list[str]) -> pl.Expr:
    if is_text(dtype) or dtype == pl.Date:
        return named(name).cast(pl.String).is_in(codes)
    if dtype.is_numeric():
        return named(name).is_in(pl.Series(codes).cast(dtype, strict=False).implode())
    return pl.lit(False).alias(name)


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False
