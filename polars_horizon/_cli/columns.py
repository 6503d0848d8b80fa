"""The columns that the flags ask for, and how they are found in a file."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from enum import Enum, auto
from fnmatch import fnmatchcase
from typing import NamedTuple

import polars as pl

from .._input.clock import SHORT_UNITS
from .._input.columns import named
from .messages import UsageError
from .sources import Source


class Kind(Enum):
    """What a column's role says about its text. Later kinds demand more of it."""

    ANY = auto()  # Only used in SQL, so its values decide.
    NAME = auto()  # Only tells rows apart, so `NA` and `007` stay as written.
    GROUP = auto()  # A name whose absence changes the scores, such as a stratum or an event.
    COVARIATE = auto()  # Numbers or names.
    NUMBER = auto()
    CODE = auto()  # A number, or true or false.
    TIME = auto()  # A number or a duration.
    DATE = auto()
    START = auto()  # The date from which follow-up runs.
    EVENT_DATE = auto()  # Empty means that there was no event.


class Wanted(NamedTuple):
    name: str
    flag: str
    kind: Kind
    optional: bool = False

    @property
    def is_pattern(self) -> bool:
        return self.flag == "--risk" and "*" in self.name

    def is_called(self, name: str) -> bool:
        return fnmatchcase(name, self.name) if self.is_pattern else name == self.name

    def matches(self, header: Sequence[str]) -> list[int]:
        """Positions in the header. Letter case matters only when it decides between columns."""
        names = [_spaced(name) for name in header]
        for spelling in (str, str.casefold):
            wanted = spelling(_spaced(self.name))
            found = [
                k
                for k, name in enumerate(map(spelling, names))
                if name == wanted or (self.is_pattern and fnmatchcase(name, wanted))
            ]
            if found:
                return found
        return []


def _spaced(name: str) -> str:
    """A header cell on one line."""
    return " ".join(name.split())


_OTHER_WAYS = {
    "--time": ", or use --dates or --outcome",
    "--dates": ", whose last value may be a date, written as 2024-12-31",
    "--until": ", or give a date, written as 2024-12-31",
    "--horizon": ", or list times, as in --horizon 1 5, or with a unit (s, min, h, d, w, mo, y)",
}


class AbsentColumn(UsageError):
    def __init__(self, column: Wanted, fact: str) -> None:
        other_ways = _OTHER_WAYS.get(column.flag, "")
        super().__init__(f"{fact} Name the right one with {column.flag}{other_ways}.")
        self.column = column


def locate(
    wanted: Sequence[Wanted], header: Sequence[str], path: Source
) -> dict[Wanted, list[int]]:
    """The places of each wanted column. A pattern gives way to the columns that it matches."""
    roles: dict[str, Wanted] = {}
    places: dict[str, set[int]] = defaultdict(set)
    for column in sorted(wanted, key=lambda column: column.kind.value):
        for position in column.matches(header):
            name = _spaced(header[position]) if column.is_pattern else column.name
            roles[name] = column._replace(name=name)
            places[name].add(position)
    for column in wanted:
        if not column.optional and not column.matches(header):
            if column.flag in ("--horizon", "--landmark") and re.fullmatch(
                r"[\d.]+[a-zA-Z]+", column.name
            ):
                raise UsageError(
                    f"{column.flag} is {column.name!r}, which is neither a duration nor a column. "
                    f"The units are {', '.join(SHORT_UNITS)}: 1mo is a month, and 1min a minute."
                )
            shown = ", ".join(map(repr, header[:20]))
            more = ", ..." if len(header) > 20 else ""
            raise AbsentColumn(
                column, f"{path} has no column {column.name!r}. It has {shown}{more}."
            )
    return {column: sorted(places[name]) for name, column in roles.items()}


def selected(frame: pl.LazyFrame, wanted: list[Wanted], path: Source) -> pl.LazyFrame:
    """The wanted columns of a file that stores their types."""
    header = frame.collect_schema().names()
    located = locate(wanted, header, path)
    for column in (column for column, places in located.items() if len(places) > 1):
        raise several_columns(path, column)
    return frame.select(named(header[k]).alias(column.name) for column, (k,) in located.items())


def several_columns(path: Source, column: Wanted) -> UsageError:
    return UsageError(f"{path} has several columns called {column.name!r}. Rename all but one.")
