"""Follow-up from a log of predictions and a table of events."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

import polars as pl

from .._base.errors import HorizonError
from .columns import Column, IntoColumn, IntoColumns, Source, as_string, is_text
from .dates import Calendar, date_column, until_column
from .frames import to_polars

# The columns that the log gains.
_AT, _CODE, _SINCE = "__event_at__", "__event_code__", "__event_since__"
_LISTED, _OFFSET = "__entity_listed__", "__event_own_offset__"
_ALL_ROWS = 2**32 - 2


@dataclass(frozen=True, eq=False)
class EventLog:
    """Outcomes from a table of events, for `time=` on a log of predictions.

    A subject is one entity at one `scored_at`, and its event is the entity's first after that
    moment and by `until`. Neither table has to be sorted. Unless the call says otherwise, `id` is
    (`on`, `scored_at`), `cluster` is `on`, and `censoring` is `ph.Mature()`.

    A prediction is ineligible if it was made after `until`, on the day of an event that has only
    a date, or at or after the entity's event. `diagnose` counts these in `n_ineligible`.
    It is an error if there are events but no entity is in both tables.

    Args:
        events: A row for each event. A row without a date is no event. With `cause`, the `event`
            column of this table says which event it was.
        on: The column or columns that name the entity, in both tables.
        scored_at: The column of the log that says when each prediction was made.
        event_at: The column of `events` that says when each happened.
        until: The date or moment up to which `events` is complete.
        recurring: Whether an entity is at risk again after an event.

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
    on: IntoColumns
    scored_at: IntoColumn
    event_at: IntoColumn
    until: IntoColumn | date
    recurring: bool = False

    def __post_init__(self) -> None:
        # A stream can be read only once.
        object.__setattr__(self, "events", to_polars(self.events))


class Link(NamedTuple):
    """An `EventLog`, resolved against both tables."""

    events: pl.LazyFrame
    on: dict[str, pl.Expr]
    calendar: Calendar
    code: Column | None
    recurring: bool
    entity: Column  # The first key, in `events`.

    @classmethod
    def of(cls, log: EventLog, source: Source, event: IntoColumn, cause: Any) -> Link:
        table = Source(log.events, "the table of events")
        pairs = zip(source.keys("on", log.on), table.keys("on", log.on), strict=True)
        keys = {f"__entity_{k}__": _comparable(*pair) for k, pair in enumerate(pairs)}
        if not keys:
            raise HorizonError("no_entity", "{@on} is empty. Name the column of the entity.")
        at = date_column(table, "event_at", log.event_at)
        calendar = Calendar(
            date_column(source, "scored_at", log.scored_at),
            at._replace(expr=pl.col(_AT), offset=None if at.offset is None else pl.col(_OFFSET)),
            until_column(source, log.until),
        )
        columns = {name: theirs for name, (_, theirs) in keys.items()} | {_AT: at.expr}
        if at.offset is not None:
            columns[_OFFSET] = at.offset
        code, order = None, [calendar.in_step()[1]]
        if cause is not None:
            code = table.column("event", event)
            columns[_CODE] = code.expr.cast(pl.String) if is_text(code.dtype) else code.expr
            code = code._replace(expr=pl.col(_CODE))
            # Of events at one moment, the one of interest counts.
            order += [code.expr.ne_missing(cause), code.expr]
        events = table.frame.with_columns(**columns).select(list(columns))
        # No filter passes a slice, so Polars keeps the cache and the caller's plan runs once.
        events = events.sort(order, nulls_last=True).cache().head(_ALL_ROWS)
        on = {name: ours for name, (ours, _) in keys.items()}
        entity = table.keys("on", log.on)[0]._replace(expr=pl.col(next(iter(keys))))
        return cls(events, on, calendar, code, log.recurring, entity)

    def joined(self, log: pl.LazyFrame) -> pl.LazyFrame:
        """Each prediction with the entity's first event or, if events recur, its next."""
        on, calendar = list(self.on), self.calendar
        first = (self.events.select(on) if self.recurring else self.events).unique(on, keep="first")
        first = first.with_columns(pl.lit(True).alias(_LISTED))
        log = log.with_columns(**self.on).join(first, on=on, how="left")
        if not self.recurring:
            return log
        (start, event), by_day = calendar.in_step(), calendar.event.dtype == pl.Date
        events = self._dated.with_columns(event.alias(_SINCE))
        log = log.with_columns(start.alias(_SINCE)).sort(_SINCE)
        return log.join_asof(
            events,
            on=_SINCE,
            by=on,
            strategy="forward",
            allow_exact_matches=by_day,
            check_sortedness=False,
        )

    @property
    def _dated(self) -> pl.LazyFrame:
        return self.events.filter(pl.col(_AT).is_not_null())

    def listed(self) -> Column:
        """Whether the table of events has a row for the prediction's entity."""
        return Column(pl.col(_LISTED).is_not_null(), self.entity.name, pl.Boolean())

    def occasion(self) -> Column:
        """A number for each entity and day, by which the arms of a test can be seen to overlap."""
        day = self.calendar.start.local().dt.date().alias("day")
        return Column(pl.struct(*self.on, day).hash(), self.entity.name, pl.UInt64())

    def example(self) -> pl.LazyFrame:
        """One row, whose `an_entity` is one with an event, or null if there are no events."""
        entity = as_string(self.entity.expr, self.entity.dtype).fill_null("null")
        return self._dated.select(an_entity=entity.min())

    def ineligible(self) -> Column:
        calendar = self.calendar
        start = calendar.instant(calendar.start)
        late = (start >= calendar.instant(calendar.event)) | (start > calendar.end())
        return Column(late.fill_null(False), calendar.start.name, pl.Boolean())


def _comparable(ours: Column, theirs: Column) -> tuple[pl.Expr, pl.Expr]:
    """The key of each table, in types that join."""
    integers = ours.dtype.is_integer() and theirs.dtype.is_integer()
    if integers or theirs.dtype in (ours.dtype, pl.Null):
        # An entity that the log's type cannot hold is not in the log.
        return ours.expr, theirs.expr.cast(ours.dtype, strict=False)
    if is_text(ours.dtype) and is_text(theirs.dtype):
        return ours.expr.cast(pl.String), theirs.expr.cast(pl.String)
    raise HorizonError(
        "entity_types_differ",
        "{@on} column {column!r} has type {ours} among the predictions, but {theirs} in the table "
        "of events. Cast them to one type.",
        column=ours.name,
        ours=ours.dtype,
        theirs=theirs.dtype,
    )
