"""Times as they are typed: `5`, `365d`, or `365 days 12:00:00` as pandas writes it."""

from __future__ import annotations

import re
from argparse import ArgumentTypeError
from datetime import timedelta

from .._input.clock import Moment

UNITS = {
    "seconds": timedelta(seconds=1),
    "minutes": timedelta(minutes=1),
    "hours": timedelta(hours=1),
    "days": timedelta(days=1),
    "weeks": timedelta(weeks=1),
    "years": timedelta(days=365.25),
}
# A bare "m" could be minutes or months.
_SHORT = {"s": "seconds", "min": "minutes", "h": "hours", "d": "days", "w": "weeks", "y": "years"}
_SPELLINGS = _SHORT | {word: unit for unit in UNITS for word in (unit, unit[:-1])}
_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?([a-z]+)(?:,? (\d\d?):(\d\d):(\d\d(?:\.\d+)?))?")


def duration(text: str) -> timedelta | None:
    found = _DURATION.fullmatch(text.lower())
    if found is None or found[2] not in _SPELLINGS:
        return None
    hours, minutes, seconds = (float(part or 0) for part in found.groups()[2:])
    clock = timedelta(hours=hours, minutes=minutes, seconds=seconds)
    try:
        return float(found[1]) * UNITS[_SPELLINGS[found[2]]] + clock
    except OverflowError:
        return None


def moment_or_none(text: str) -> Moment | None:
    try:
        return float(text)
    except ValueError:
        return duration(text)


def moment(text: str) -> Moment:
    if (value := moment_or_none(text)) is None:
        raise ArgumentTypeError(
            f"{text!r} is not a time. Give a number, or one with a unit "
            f"({', '.join(_SHORT)}) as in 365d, and put spaces between several."
        )
    return value
