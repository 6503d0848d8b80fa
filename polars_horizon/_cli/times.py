"""Times as they are typed: `5` or `365d`."""

from __future__ import annotations

from argparse import ArgumentTypeError

from .._input.clock import SHORT_UNITS, Moment, parse_duration


def moment_or_none(text: str) -> Moment | None:
    try:
        return float(text)
    except ValueError:
        return parse_duration(text)


def moment(text: str) -> Moment:
    if (value := moment_or_none(text)) is None:
        raise ArgumentTypeError(
            f"{text!r} is not a time. Give a number, or one with a unit "
            f"({', '.join(SHORT_UNITS)}) as in 365d, and put spaces between several."
        )
    return value
