"""The columns that the flags ask for, and how they are found in a file."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from fnmatch import fnmatchcase
from typing import NamedTuple

from .messages import UsageError
from .sources import Source


class Kind(Enum):
    """What a column's role says about its text. Nothing is inferred from the first rows."""

    NAME = auto()  # Only tells rows apart, so `NA` and `007` stay as written.
    GROUP = auto()  # A name whose absence changes the scores, such as a stratum or an event.
    COVARIATE = auto()  # Numbers or names.
    NUMBER = auto()
    CODE = auto()  # A number, or true or false.
    TIME = auto()  # A number or a duration.
    DATE = auto()


class Wanted(NamedTuple):
    name: str
    flag: str
    kind: Kind
    optional: bool = False

    @property
    def is_pattern(self) -> bool:
        return self.flag == "--risk" and "*" in self.name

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


def locate(wanted: Iterable[Wanted], header: Sequence[str], path: Source) -> dict[Wanted, int]:
    """Where each wanted column is. A pattern gives way to the columns that it matches."""
    located: dict[str, tuple[Wanted, int]] = {}
    for column in wanted:
        positions = column.matches(header)
        if not positions and not column.optional:
            shown = ", ".join(map(repr, header[:20])) + ", ..." * (len(header) > 20)
            raise UsageError(
                f"{path} has no column {column.name!r}. It has {shown}. "
                f"Name the right one with {column.flag}{_OTHER_WAYS.get(column.flag, '')}."
            )
        names = [_spaced(header[k]) if column.is_pattern else column.name for k in positions]
        for name, position in zip(names, positions, strict=True):
            if names.count(name) > 1:
                raise UsageError(f"{path} has several columns called {name!r}. Rename all but one.")
            # Of a column's roles, the later kinds demand more of its text.
            if name not in located or located[name][0].kind.value < column.kind.value:
                located[name] = column._replace(name=name), position
    return dict(located.values())
