"""Follow-up from dates and timestamps."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, time, timedelta
from typing import NamedTuple

import polars as pl

from .._base.errors import HorizonError
from .columns import Column, IntoColumn, Source


@dataclass(frozen=True, eq=False)
class Dates:
    """Follow-up given as dates, for `time=`. It stands for both `time` and `event`.

    Args:
        start: When follow-up starts.
        event_date: The date of the event. Null or after `until` means censored at `until`.
        until: The end of follow-up: a column, or one date for everyone. Among timestamps, a date
            here is the end of that day in their time zone.

    Horizons and landmarks are then durations. With `cause`, `event_date` is the date of any event,
    and the `event` column says which it was. An event that it names without a date is a missing
    value.
    """

    start: IntoColumn
    event_date: IntoColumn
    until: IntoColumn | date

    def calendar(self, source: Source) -> Calendar:
        return Calendar(
            date_column(source, "start", self.start),
            date_column(source, "event_date", self.event_date),
            until_column(source, self.until),
        )


def offset_column(name: str) -> str:
    """The Duration column that may stand beside UTC timestamps, to give each its own offset."""
    return f"__{name}_offset__"


def until_column(source: Source, until: IntoColumn | date) -> Column:
    if isinstance(until, str) and until not in source.schema:
        raise HorizonError(
            "until_not_a_column",
            "{@until} is {value!r}, which is not a column. Name one, or give one date for "
            "everyone as a `datetime.date`.",
            value=until,
        )
    given = pl.lit(until).alias("until") if isinstance(until, date) else until
    return date_column(source, "until", given)


def date_column(source: Source, argument: str, given: IntoColumn) -> Column:
    return source.column(argument, given, is_date, "Date or Datetime")


def is_date(dtype: pl.DataType) -> bool:
    return dtype in (pl.Date, pl.Datetime, pl.Null)


class Calendar(NamedTuple):
    """Three columns that may mix dates with timestamps, and the Durations between them."""

    start: Column
    event: Column
    until: Column

    def follow_up(self) -> tuple[Column, Column]:
        """The time, and whether it ends in an event."""
        event = self.instant(self.event)
        if self.event.dtype == pl.Date and self.start.dtype == pl.Datetime:
            # An event that has only a date may be at any hour, so it can follow a start that day.
            same_day = self.start.expr.dt.date() == self.event.expr
            event = pl.when(same_day).then(self.instant(self.start)).otherwise(event)
        observed = (event <= self.end()).fill_null(event.is_not_null())
        observed = pl.when(self.start.expr.is_not_null()).then(observed)
        name = f"{self.event.name} or {self.until.name}, minus {self.start.name}"
        time = self.since_start(pl.min_horizontal(event, self.end()), name)
        return time, Column(observed, self.event.name, pl.Boolean())

    def observable(self) -> Column:
        return self.since_start(self.end(), f"{self.until.name} minus {self.start.name}")

    def since_start(self, instant: pl.Expr, name: str) -> Column:
        return Column(instant - self.instant(self.start), name, pl.Duration("us"))

    def end(self) -> pl.Expr:
        timestamps = pl.Datetime in (self.start.dtype, self.event.dtype)
        if self.until.dtype != pl.Date or not timestamps:
            return self.instant(self.until)
        next_day = self.until._replace(expr=self.until.expr + timedelta(days=1))
        return self.instant(next_day) - timedelta(microseconds=1)

    def instant(self, column: Column) -> pl.Expr:
        """Microseconds in the common time zone. A date is the start of its day."""
        zones = {c.dtype.time_zone for c in (*self, column) if isinstance(c.dtype, pl.Datetime)}
        if len(zones) > 1:
            raise HorizonError(
                "mixed_time_zones",
                "The dates mix the time zones {zones}. Convert them to one.",
                zones=sorted(map(str, zones)),
            )
        zone = next(iter(zones), None)
        if column.dtype != pl.Date or zone is None:
            return column.expr.cast(pl.Datetime("us", zone))
        # By way of noon, since clocks can skip or repeat midnight.
        return column.expr.dt.combine(time(12)).dt.replace_time_zone(zone).dt.truncate("1d")
