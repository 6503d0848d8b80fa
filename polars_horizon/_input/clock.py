"""Times as numbers, Durations or dates, and their common Float64 scale."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from decimal import Decimal
from itertools import islice
from numbers import Real
from typing import Any

import polars as pl

from .._base.errors import HorizonError
from .._base.limits import LIMITS, check_limit
from .columns import Column

Moment = float | timedelta
VALID_TIMES = "Use finite values, neither negative nor null."


UNITS = {
    "seconds": timedelta(seconds=1),
    "minutes": timedelta(minutes=1),
    "hours": timedelta(hours=1),
    "days": timedelta(days=1),
    "weeks": timedelta(weeks=1),
    "months": timedelta(days=365.25 / 12),
    "years": timedelta(days=365.25),
}
# A bare "m" could be minutes or months.
SHORT_UNITS = dict(zip(("s", "min", "h", "d", "w", "mo", "y"), UNITS, strict=True))
_SPELLINGS = SHORT_UNITS | {word: unit for unit in UNITS for word in (unit, unit[:-1])}
_PART = re.compile(rf"(\d+(?:\.\d+)?) ?({'|'.join(_SPELLINGS)})(?![a-z])")
_DURATION = re.compile(
    rf"(?:{_PART.pattern},? ?)+(?:(?P<h>\d\d?):(?P<min>\d\d):(?P<s>\d\d(?:\.\d+)?))?"
)
TICK = timedelta(microseconds=1)


class Span(timedelta):
    """Calendar time. As a timedelta it has its nominal length, which is what results show."""

    months: int
    calendar_days: int
    elapsed: timedelta

    def __new__(cls, months: int, calendar_days: int, elapsed: timedelta) -> Span:
        nominal = months * UNITS["months"] + timedelta(calendar_days) + elapsed
        span = super().__new__(cls, nominal.days, nominal.seconds, nominal.microseconds)
        span.months, span.calendar_days, span.elapsed = months, calendar_days, elapsed
        return span

    def __reduce__(self) -> tuple[Any, ...]:
        return Span, (self.months, self.calendar_days, self.elapsed)

    def __repr__(self) -> str:
        return repr(offset_text(self))


def offset_text(span: timedelta) -> str:
    """A span or an elapsed time, as Polars' `offset_by` takes it."""
    if not isinstance(span, Span):
        return f"{span // TICK}us"
    parts = {"mo": span.months, "d": span.calendar_days, "us": span.elapsed // TICK}
    return "".join(f"{count}{unit}" for unit, count in parts.items() if count)


def parse_duration(text: str) -> timedelta | None:
    """Read "30d", "1d12h", "6 months", or "365 days 12:00:00" as pandas writes it.

    Whole days, weeks, months and years are a `Span`. A decimal point or a clock makes the whole
    text elapsed time.
    """
    found = _DURATION.fullmatch(text.lower())
    if found is None:
        return None
    parts = _PART.findall(text.lower())
    parts += [(count, unit) for unit, count in found.groupdict().items() if count]
    counts = dict.fromkeys(UNITS, 0.0)
    for count, unit in parts:
        counts[_SPELLINGS[unit]] += float(count)
    months, days = counts["months"] + 12 * counts["years"], counts["days"] + 7 * counts["weeks"]
    try:
        elapsed = timedelta(**{unit: counts[unit] for unit in ("hours", "minutes", "seconds")})
        if "." in text or ":" in text or months == days == 0:
            return months * UNITS["months"] + timedelta(days) + elapsed
        return Span(int(months), int(days), elapsed)
    except OverflowError:
        return None


def looks_like_duration(text: str) -> bool:
    return re.match(r"[\d.]+ ?[a-zA-Z]", text) is not None


def not_a_duration(argument: str, text: str) -> HorizonError:
    return HorizonError(
        "not_a_duration",
        "{option!o} has {value!r}, which is not a duration. Its units are {units}, as in '1mo' "
        "for a month and '1min' for a minute.",
        option=argument,
        value=text,
        units=", ".join(SHORT_UNITS),
    )


def is_time(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype in (pl.Duration, pl.Null)


def as_number(expr: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """A time as Float64. Durations are in microseconds, so that all units agree exactly."""
    if not isinstance(dtype, pl.Duration):
        return expr.cast(pl.Float64)
    ticks = expr.to_physical()
    if dtype.time_unit == "ns":
        return ticks // 1000 + ticks % 1000 / 1000
    return ticks.cast(pl.Float64) * (1000 if dtype.time_unit == "ms" else 1)


def as_duration(microseconds: pl.Expr) -> pl.Expr:
    return microseconds.round().cast(pl.Int64, strict=False).cast(pl.Duration("us"))


def as_typed(expr: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """`as_number`, reading a narrow float as the decimal that it prints as. For few values."""
    return as_number(expr.cast(pl.String) if is_narrow(dtype) else expr, dtype)


def like(column: Column, dtype: pl.DataType) -> Column:
    """Times rounded as those of another column are, so that values typed alike tie."""
    if column.dtype == dtype or not (is_narrow(dtype) or is_narrow(column.dtype)):
        return column
    typed = as_typed(column.expr, column.dtype)
    return column._replace(expr=typed.cast(dtype) if is_narrow(dtype) else typed)


def is_invalid(number: pl.Expr) -> pl.Expr:
    """Whether a horizon or landmark is negative, infinite, NaN or null."""
    return ~(number.is_finite() & (number >= 0)).fill_null(False)


def is_narrow(dtype: pl.DataType) -> bool:
    return dtype in (pl.Float32, pl.Float16)


def number(moment: Moment) -> float:
    """`as_number` for one Python value."""
    return moment / TICK if isinstance(moment, timedelta) else moment


def moments(argument: str, given: Any) -> list[Moment]:
    """One or more listed times, checked: all numbers or all timedeltas, none repeated."""
    if isinstance(given, pl.Series) and is_narrow(given.dtype):
        given = given.cast(pl.String).cast(pl.Float64)
    if getattr(given, "ndim", None) == 0:
        given = given[()]
    listed = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    values = [_moment(argument, value) for value in islice(listed, LIMITS["listed times"] + 1)]
    check_limit("listed times", len(values), "List fewer.")
    if not values:
        raise HorizonError(
            "no_times", "{option!o} is empty. List at least one value.", option=argument
        )
    if len({isinstance(value, timedelta) for value in values}) > 1:
        raise HorizonError(
            "mixed_times",
            "{option!o} mixes numbers and timedeltas: {value!r}. Use one kind.",
            option=argument,
            value=given,
        )
    value, count = Counter(values).most_common(1)[0]
    if count > 1:
        raise HorizonError(
            "repeated_time",
            "{option!o} has the repeated value {value}. List each one once.",
            option=argument,
            value=value,
        )
    return values


def _moment(argument: str, value: Any) -> Moment:
    if type(value).__name__ == "timedelta64":
        value = value.astype("timedelta64[us]").item()
    elif isinstance(value, str) and looks_like_duration(value):
        text, value = value, parse_duration(value)
        if value is None:
            raise not_a_duration(argument, text)
    elif isinstance(value, Real | Decimal) and not isinstance(value, bool):
        # A NumPy float32 prints as it was typed.
        value = float(str(value) if hasattr(value, "dtype") else value)
    if not isinstance(value, float | timedelta) or not 0 <= number(value) < math.inf:
        raise HorizonError(
            "bad_listed_time",
            "{option!o} has the value {value!r}. Use finite numbers or durations such as '30d', "
            "neither negative nor null.",
            option=argument,
            value=value,
        )
    return value


def no_horizon() -> HorizonError:
    return HorizonError(
        "no_horizon",
        "{@horizon:None} is given, which only concordance allows. Give a column or values, or "
        "use {@outcome} for a binary outcome.",
    )


def dtype_of(values: list[Moment]) -> pl.DataType:
    return pl.Duration("us") if isinstance(values[0], timedelta) else pl.Float64()


def check_same_kind(**dtypes: pl.DataType) -> None:
    kinds = {dtype == pl.Duration: name for name, dtype in dtypes.items() if dtype != pl.Null}
    if len(kinds) > 1:
        raise HorizonError(
            "durations_and_numbers",
            "{duration!o} is a Duration but {number!o} is a number, whose unit is unknown. Use "
            "timedeltas and Durations throughout, or numbers throughout.",
            duration=kinds[True],
            number=kinds[False],
        )
