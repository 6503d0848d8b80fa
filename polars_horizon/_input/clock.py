"""Times as numbers, Durations or dates, and their common Float64 scale."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import polars as pl

from .._base.errors import HorizonError
from .columns import Column, IntoColumn, Source

Moment = float | timedelta
VALID_TIMES = "Use finite values, neither negative nor null."


@dataclass(frozen=True, eq=False)
class Dates:
    """Follow-up given as dates, for `time=`. It stands for both `time` and `event`.

    Args:
        start: The date of entry.
        event_date: The date of the event. Null or after `until` means censored at `until`.
        until: The end of follow-up: a column, or one date for everyone.

    Horizons and landmarks are then timedeltas. With `cause`, `event_date` is the date of any event,
    and the `event` column says which it was.
    """

    start: IntoColumn
    event_date: IntoColumn
    until: IntoColumn | date

    def resolve(self, source: Source) -> tuple[Column, Column]:
        if isinstance(self.until, str) and self.until not in source.schema:
            raise HorizonError(
                f"`until` is {self.until!r}, which is not a column. Name one, or give one date "
                "for everyone as a `datetime.date`."
            )
        until = pl.lit(self.until) if isinstance(self.until, date) else self.until
        start, event, end = (
            source.column("time", given, _is_date, "Date or Datetime")
            for given in (self.start, self.event_date, until)
        )
        zones = {
            getattr(c.dtype, "time_zone", None) for c in (start, event, end) if c.dtype != pl.Null
        }
        if len(zones) > 1:
            raise HorizonError(
                f"The dates in `ph.Dates` mix the time zones {sorted(map(str, zones))}. "
                "Convert them to one."
            )
        # An event at any hour of the last day is observed, at the end of follow-up.
        by_day = end.dtype == pl.Date and event.dtype == pl.Datetime
        happened = event.expr.dt.date() if by_day else event.expr
        observed = (happened <= end.expr).fill_null(event.expr.is_not_null())
        entry = start.expr.cast(pl.Date) if start.dtype == pl.Null else start.expr
        time = pl.min_horizontal(event.expr, end.expr) - entry
        name = f"{event.name} or until, minus {start.name}"
        return source.column("time", time.alias(name)), Column(observed, event.name, pl.Boolean())


def _is_date(dtype: pl.DataType) -> bool:
    return dtype in (pl.Date, pl.Datetime, pl.Null)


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


def is_invalid(number: pl.Expr) -> pl.Expr:
    """Whether a horizon or landmark is negative, infinite, NaN or null."""
    return ~(number.is_finite() & (number >= 0)).fill_null(False)


def is_narrow(dtype: pl.DataType) -> bool:
    return dtype in (pl.Float32, pl.Float16)


def number(moment: Moment) -> float:
    """`as_number` for one Python value."""
    return moment / timedelta(microseconds=1) if isinstance(moment, timedelta) else moment


def moments(argument: str, given: Any) -> list[Moment]:
    """One or more listed times, checked: all numbers or all timedeltas, none repeated."""
    if isinstance(given, pl.Series) and is_narrow(given.dtype):
        given = given.cast(pl.String).cast(pl.Float64)
    if getattr(given, "ndim", None) == 0:
        given = given[()]
    listed = given if isinstance(given, Iterable) else [given]
    values = [_moment(argument, value) for value in listed]
    if not values:
        raise HorizonError(f"`{argument}` is empty. List at least one value.")
    if len({isinstance(value, timedelta) for value in values}) > 1:
        raise HorizonError(f"`{argument}` mixes numbers and timedeltas: {given!r}. Use one kind.")
    value, count = Counter(values).most_common(1)[0]
    if count > 1:
        raise HorizonError(f"`{argument}` has the repeated value {value}. List each one once.")
    return values


def _moment(argument: str, value: Any) -> Moment:
    if type(value).__name__ == "timedelta64":
        value = value.astype("timedelta64[us]").item()
    elif isinstance(value, Real | Decimal) and not isinstance(value, bool):
        # A NumPy float32 prints as it was typed.
        value = float(str(value) if hasattr(value, "dtype") else value)
    if not isinstance(value, float | timedelta) or not 0 <= number(value) < math.inf:
        raise HorizonError(
            f"`{argument}` has the value {value!r}. "
            "Use finite numbers or timedeltas, neither negative nor null."
        )
    return value


def dtype_of(values: list[Moment]) -> pl.DataType:
    return pl.Duration("us") if isinstance(values[0], timedelta) else pl.Float64()


def check_same_kind(**dtypes: pl.DataType) -> None:
    kinds = {dtype == pl.Duration: name for name, dtype in dtypes.items() if dtype != pl.Null}
    if len(kinds) > 1:
        raise HorizonError(
            f"`{kinds[True]}` is a Duration but `{kinds[False]}` is a number, whose unit is "
            "unknown. Use timedeltas and Durations throughout, or numbers throughout."
        )
