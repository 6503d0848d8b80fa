"""Follow-up from a log of predictions and a table of events."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, NamedTuple

import polars as pl

from .._base.errors import HorizonError
from .._vectors.table import read_once
from . import clock
from .columns import Column, IntoColumn, IntoColumns, Source, is_text
from .dates import Calendar, date_column, until_column
from .frames import to_polars

# The columns of a link's events, which the log gains. `KEY` is a 64-bit hash of the entity.
KEY, ENTITY, AT, LAST = "__entity_key__", "__entity__", "__event_at__", "__last_event__"
_CODE, _SINCE, _OFFSET = "__event_code__", "__event_since__", "__event_own_offset__"


@dataclass(frozen=True, eq=False)
class EventLog:
    """Outcomes from a table of events, for `time=` on a log of predictions.

    A subject is one entity at one `scored_at`, or in one period of `every`. Its event is the
    entity's first after that moment and by `until`. Neither table has to be sorted. Unless the call
    says otherwise, `cluster` is the entity and `censoring` is `ph.Mature()`.

    A prediction is ineligible if it was made after `until`, on the day of an event that has only
    a date, or at or after the entity's event. `diagnose` counts these in `n_ineligible`.
    It is an error if the two tables write their ids differently.

    Args:
        events: A row for each event. A row without a date is no event. With `cause`, the `event`
            column of this table says which event it was.
        on: The column or columns that name the entity in both tables, or `{ours: theirs}`.
        scored_at: The column of the log that says when each prediction was made.
        event_at: The column of `events` that says when each happened.
        until: The date or moment up to which `events` is complete.
        recurring: Whether an entity is at risk again after an event. None is as False, but raises
            if the tables show that events recur.
        every: A period such as "1d", in which only each model's first prediction with a risk is
            scored. That removes retries and duplicates, and pairs models that run at different
            moments. Follow-up starts at the latest of those, so that none has seen the outcome.
        check_feed: Whether to raise if the events stop well before `until`.

    Example:
        >>> from datetime import date
        >>> log = pl.DataFrame({"customer": [1, 2], "at": date(2025, 1, 1), "risk": [0.7, 0.2]})
        >>> left = pl.DataFrame({"customer": [1], "left": [date(2025, 1, 20)]})
        >>> churn = ph.EventLog(
        ...     left, on="customer", scored_at="at", event_at="left", until=date(2025, 3, 1)
        ... )
        >>> log.horizon.auc(time=churn, horizon="30d")["estimate"].item()
        1.0
    """

    events: Any
    on: IntoColumns | Mapping[str, IntoColumn]
    scored_at: IntoColumn
    event_at: IntoColumn
    until: IntoColumn | date
    recurring: bool | None = None
    every: str | timedelta | None = None
    check_feed: bool = True

    def __post_init__(self) -> None:
        # A stream can be read only once.
        object.__setattr__(self, "events", to_polars(self.events))


class Link(NamedTuple):
    """An `EventLog`, resolved against both tables."""

    log: EventLog
    events: pl.LazyFrame  # in order of time
    entity: list[Column]  # in the log
    calendar: Calendar
    code: Column | None
    period: Column | None

    @classmethod
    def of(cls, log: EventLog, source: Source, event: IntoColumn, cause: Any) -> Link:
        table = Source(log.events, "the table of events")
        ours, theirs = _entities(log.on, source, table)
        at = date_column(table, "event_at", log.event_at)
        calendar = Calendar(
            date_column(source, "scored_at", log.scored_at),
            at._replace(expr=pl.col(AT), offset=None if at.offset is None else pl.col(_OFFSET)),
            until_column(source, log.until),
        )
        pairs = list(zip(ours, theirs, strict=True))
        columns = {KEY: _key([_comparable(*pair) for pair in pairs]), AT: at.expr}
        columns[ENTITY] = _together([column.expr for column in theirs])
        if at.offset is not None:
            columns[_OFFSET] = at.offset
        code, order = None, [calendar.event_in_step()]
        if cause is not None:
            code = table.column("event", event)
            columns[_CODE] = _plain(code)
            code = code._replace(expr=pl.col(_CODE))
            # Of events at one moment, the one of interest counts.
            order += [code.expr.ne_missing(cause), code.expr]
        events = table.frame.with_columns(**columns).select(list(columns))
        events = read_once(events.sort(order, nulls_last=True))
        period = None if log.every is None else _period(log.every, calendar)
        return cls(log, events, ours, calendar, code, period)

    @property
    def recurring(self) -> bool:
        return bool(self.log.recurring)

    @property
    def name(self) -> str:
        return ", ".join(column.name for column in self.entity)

    @property
    def moment(self) -> Column:
        """What tells an entity's subjects apart."""
        start = self.calendar.start
        return self.period or Column(start.expr, start.name, start.dtype)

    def joined(self, log: pl.LazyFrame) -> pl.LazyFrame:
        """Each prediction with the entity's first event or, if events recur, its next."""
        calendar, event = self.calendar, self.calendar.event_in_step()
        log = log.with_columns(_key([_plain(column) for column in self.entity]).alias(KEY))
        events = self.events.drop(ENTITY).drop_nulls([KEY, AT])
        if not self.recurring:
            first = events.group_by(KEY).agg(pl.all().first(), event.max().alias(LAST))
            return log.join(first, on=KEY, how="left", build_side="force_right")
        log = log.with_columns(calendar.in_step(calendar.instant(calendar.start)).alias(_SINCE))
        return log.sort(_SINCE).join_asof(
            events.with_columns(event.alias(_SINCE)),
            on=_SINCE,
            by=KEY,
            strategy="forward",
            allow_exact_matches=calendar.event.dtype == pl.Date,
            check_sortedness=False,
        )

    def written(self) -> pl.Expr:
        """The entity as the log writes it, in the form of the events' `ENTITY`."""
        return _together([column.expr for column in self.entity])

    def hashes(self) -> dict[str, Column]:
        """Numbers that stand for the default `id` and `cluster`, in a fraction of their memory."""
        moment = self.moment.expr.to_physical().cast(pl.Int64).reinterpret(dtype=pl.UInt64)
        return {
            "id": Column(pl.col(KEY) ^ moment, f"{self.name}, {self.moment.name}", pl.UInt64()),
            "cluster": Column(pl.col(KEY), self.name, pl.UInt64()),
        }

    def occasion(self) -> Column:
        """A number for each entity and day, by which the arms of a test can be seen to overlap."""
        day = self.calendar.start.local().dt.date().alias("day")
        return Column(pl.struct(KEY, day).hash(), self.name, pl.UInt64())

    def ineligible(self) -> Column:
        calendar = self.calendar
        start = calendar.instant(calendar.start)
        late = (start >= calendar.instant(calendar.event)) | (start > calendar.end())
        return Column(late.fill_null(False), calendar.start.name, pl.Boolean())


def _entities(on: Any, source: Source, table: Source) -> tuple[list[Column], list[Column]]:
    names = (list(on), list(on.values())) if isinstance(on, Mapping) else (on, on)
    ours, theirs = source.keys("on", names[0]), table.keys("on", names[1])
    if not ours or len(ours) != len(theirs):
        raise HorizonError(
            "no_entity",
            "{@on} names {ours} columns of the log and {theirs} of the table of events. Name the "
            "entity's column in each.",
            ours=len(ours),
            theirs=len(theirs),
        )
    return ours, theirs


def _plain(column: Column) -> pl.Expr:
    return column.expr.cast(pl.String) if is_text(column.dtype) else column.expr


def _together(parts: list[pl.Expr]) -> pl.Expr:
    return pl.struct(part.alias(f"part_{k}") for k, part in enumerate(parts))


def _key(parts: list[pl.Expr]) -> pl.Expr:
    whole = parts[0] if len(parts) == 1 else _together(parts)
    return pl.when(part.is_not_null() for part in parts).then(whole.hash())


def _comparable(ours: Column, theirs: Column) -> pl.Expr:
    """The events' column in the type in which the log's is hashed."""
    if is_text(ours.dtype) and (is_text(theirs.dtype) or theirs.dtype == pl.Null):
        return theirs.expr.cast(pl.String)
    integers = ours.dtype.is_integer() and theirs.dtype.is_integer()
    if integers or theirs.dtype in (ours.dtype, pl.Null):
        # An entity that the log's type cannot hold is not in the log.
        return theirs.expr.cast(ours.dtype, strict=False)
    raise HorizonError(
        "entity_types_differ",
        "{@on} column {column!r} has type {ours} among the predictions, but {theirs} in the table "
        "of events. Cast them to one type. A binary UUID becomes text, without its dashes, by "
        "`.bin.encode('hex')`.",
        column=ours.name,
        ours=ours.dtype,
        theirs=theirs.dtype,
    )


def _period(every: Any, calendar: Calendar) -> Column:
    """When each prediction's period begins, on its own clock."""
    span = clock.parse_duration(every) if isinstance(every, str) else every
    parts = (span.months, span.calendar_days, span.elapsed) if isinstance(span, clock.Span) else ()
    if not isinstance(span, timedelta) or span <= timedelta(0) or sum(map(bool, parts)) > 1:
        raise HorizonError(
            "bad_every",
            "{@every} is {value!r}. Give a period in one unit, such as '6h', '1d', '1w' or '1mo'.",
            value=every,
        )
    text = clock.offset_text(span)
    if isinstance(span, clock.Span) and span.calendar_days and span.calendar_days % 7 == 0:
        text = f"{span.calendar_days // 7}w"  # which begins on a Monday
    start = calendar.start
    return Column(start.local().dt.truncate(text), start.name, pl.Datetime("us"))
