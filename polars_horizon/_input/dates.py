"""Follow-up from dates and timestamps, and which day a moment is on."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

import polars as pl

from .._base.errors import HorizonError
from .clock import TICK
from .columns import Column, IntoColumn, Source, named


@dataclass(frozen=True, eq=False)
class Dates:
    """Follow-up given as dates, for `time=`. It stands for both `time` and `event`.

    Args:
        start: When follow-up starts. A plain date beside it is a day in its time zone.
        event_date: The date of the event. Null or after `until` means censored at `until`.
        until: The end of follow-up: a column, or one date for everyone. Among timestamps, a date
            here is the end of that day.

    Horizons and landmarks are then durations. Text such as "30d" or "1y" is calendar time, so an
    event on the anniversary is at the horizon. A timedelta is elapsed time.

    With `cause`, `event_date` is the date of any event, and the `event` column says which it was.
    An event that it names without a date is a missing value.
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


class Stamps(NamedTuple):
    """A column of dates or timestamps."""

    expr: pl.Expr
    name: str
    dtype: pl.DataType
    offset: pl.Expr | None = None  # from UTC, for timestamps that each have their own

    @property
    def zone(self) -> str | None:
        return self.dtype.time_zone if isinstance(self.dtype, pl.Datetime) else None

    def local(self) -> pl.Expr:
        """What the clock showed, without a zone. A date is the start of its day."""
        if self.offset is not None:
            return self.utc() + self.offset
        shown = self.expr.dt.replace_time_zone(None) if self.zone else self.expr
        return shown.cast(pl.Datetime("us"))

    def utc(self) -> pl.Expr:
        return self.expr.cast(pl.Datetime("us"))


def offset_column(name: str) -> str:
    """The Duration column that may stand beside UTC timestamps, to give each its own offset."""
    return f"__{name}_offset__"


def until_column(source: Source, until: IntoColumn | date) -> Stamps:
    if isinstance(until, str) and until not in source.schema:
        raise HorizonError(
            "until_not_a_column",
            "{@until} is {value!r}, which is not a column. Name one, or give one date for "
            "everyone as a `datetime.date`.",
            value=until,
        )
    if not isinstance(until, date):
        return date_column(source, "until", until)
    column = date_column(source, "until", pl.lit(until).alias("until"))
    offset = until.utcoffset() if isinstance(until, datetime) else None
    return column._replace(offset=None if offset is None else pl.lit(offset))


def date_column(source: Source, argument: str, given: IntoColumn) -> Stamps:
    column = Stamps(*source.column(argument, given, is_date, "Date or Datetime"))
    if column.zone and offset_column(column.name) in source.schema:
        return column._replace(offset=named(offset_column(column.name)))
    return column


def is_date(dtype: pl.DataType) -> bool:
    return dtype in (pl.Date, pl.Datetime, pl.Null)


class Calendar(NamedTuple):
    """Three columns that may mix dates with timestamps, and the Durations between them.

    All are read on one clock: that of the start or, if that is a plain date, of the event.
    """

    start: Stamps
    event: Stamps
    until: Stamps

    @property
    def _clock(self) -> Stamps:
        return self.start if self.start.dtype == pl.Datetime else self.event

    @property
    def zone(self) -> str | None:
        """The zone of every `instant`. Those on a clock with a fixed offset have none."""
        return self._clock.zone if self._clock.offset is None else None

    def follow_up(self) -> tuple[Column, Column]:
        """The time, and whether it ends in an event."""
        event = self.instant(self.event)
        if self.event.dtype == pl.Date and self.start.dtype == pl.Datetime:
            # An event that has only a date may be at any hour, so it can follow a start that day.
            same_day = self.start.local().dt.date() == self.event.expr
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
        if self.until.dtype != pl.Date or self._clock.dtype != pl.Datetime:
            return self.instant(self.until)
        next_day = self.until._replace(expr=self.until.expr + timedelta(days=1))
        return self.instant(next_day) - TICK

    def event_in_step(self) -> pl.Expr:
        """The event in a form that needs no start, so that a table of events can be searched."""
        if self.event.dtype == pl.Date:
            return self.event.expr
        return self.event.local() if self.start.dtype == pl.Date else self.event.utc()

    def in_step(self, instant: pl.Expr) -> pl.Expr:
        """An `instant` in that same form."""
        if self.event.dtype == pl.Date:
            return instant.dt.date()
        if self.start.dtype == pl.Date:
            return instant.dt.replace_time_zone(None)
        if self.start.offset is not None:
            return instant - self.start.offset
        return instant.cast(pl.Datetime("us"))

    def instant(self, column: Stamps) -> pl.Expr:
        """Microseconds on the common clock. A date is the start of its day."""
        self._check_zones(column)
        if self.zone and column.dtype == pl.Date:
            # By way of noon, since clocks can skip or repeat midnight.
            noon = column.expr.dt.combine(time(12))
            return noon.dt.replace_time_zone(self.zone).dt.truncate("1d")
        if self.zone:
            return column.expr.cast(pl.Datetime("us", self.zone))
        if column.zone and self._clock.offset is not None:
            # A subject without an event may have no offset.
            return pl.coalesce(column.utc() + self._clock.offset, column.local())
        return column.local()

    def _check_zones(self, column: Stamps) -> None:
        timestamps = {bool(c.zone): c.name for c in (*self, column) if c.dtype == pl.Datetime}
        if len(timestamps) > 1:
            raise HorizonError(
                "mixed_time_zones",
                "{zoned!r} has a time zone and {plain!r} has none, so they cannot be compared. "
                "Give {plain!r} the zone in which it was recorded.",
                zoned=timestamps[True],
                plain=timestamps[False],
            )
