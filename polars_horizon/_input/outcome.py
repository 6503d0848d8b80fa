"""What happened to each subject: time, event, entry, observable and ineligible."""

from __future__ import annotations

from dataclasses import replace
from datetime import date, timedelta
from numbers import Real
from typing import Any, NamedTuple, cast

import polars as pl

from .._base.errors import HorizonError
from . import clock
from .censoring import KaplanMeier, Mature
from .columns import CENSORED_LABELS, Column, Source, is_number, is_text, require, seldom_an_event
from .dates import Calendar, Dates, date_column, is_date
from .design import Design
from .event_log import EventLog, Link
from .ruler import Ruler
from .vocabulary import Vocabulary, is_default


class Outcome(NamedTuple):
    columns: dict[str, Column]
    censored: list[Any] | None = None
    calendar: Calendar | None = None
    link: Link | None = None


def check_binary(options: Vocabulary) -> None:
    censoring = options["censoring"]
    plain = isinstance(censoring, KaplanMeier) and censoring.strata is censoring.data is None
    for name in ("time", "event", "entry", "horizon", "landmark", "cause", "censored", "censoring"):
        unused = dict(options)[name] is None or (name == "censoring" and plain)
        if not unused and not is_default(options, name):
            raise HorizonError(
                "binary_with_time",
                "A binary {@outcome} has no {option!o}. Leave out one of the two.",
                option=name,
            )


def binary(source: Source, options: Vocabulary) -> Outcome:
    assert options["outcome"] is not None
    check_binary(options)
    outcome = source.column("outcome", options["outcome"])
    if not is_number(outcome.dtype):
        raise HorizonError(
            "outcome_not_boolean",
            "{@outcome} column {column!r} has type {dtype}. Say which value is a case, as in "
            "{@outcome:pl.col({column!r}) == 'case'}.",
            column=outcome.name,
            dtype=outcome.dtype,
        )
    return Outcome({"event": outcome})


def follow_up(source: Source, options: Vocabulary) -> Outcome:
    given, censored = options["time"], censored_values(options["censored"])
    if isinstance(given, Dates | EventLog):
        return _dated(source, given, options, censored)
    event = source.column("event", options["event"])
    check_cause(event, options["cause"], censored)
    time = source.column("time", given)
    if not clock.is_time(time.dtype):
        raise HorizonError(
            "time_not_a_number",
            "{@time} column {column!r} has type {dtype}. Cast it to a number, or use "
            "{@time:ph.Dates(start, event_date, until=...)}.",
            column=time.name,
            dtype=time.dtype,
        )
    return Outcome({"time": time, "event": event}, censored)


def check_dated(given: Vocabulary) -> None:
    """Takes the call's own arguments, since naming the default column also asks for it."""
    says_who = "event" in given or given.get("censored") is not None
    if isinstance(given.get("time"), Dates | EventLog) and given.get("cause") is None and says_who:
        raise HorizonError(
            "event_with_dates",
            "The dates say who had an event, and so does {@event}. If the date ends everyone's "
            "follow-up, and {@event} says whether or which event it was, name that of interest, as "
            "in {@cause:1}. If only those with an event have a date, leave out {@event} and "
            "{@censored}.",
        )


def _dated(
    source: Source, given: Dates | EventLog, options: Vocabulary, censored: list[Any] | None
) -> Outcome:
    cause, link = options["cause"], None
    if isinstance(given, EventLog):
        link = Link.of(given, source, options["event"], cause)
        calendar, code = link.calendar, link.code
    else:
        calendar = given.calendar(source)
        code = None if cause is None else source.column("event", options["event"])
    time, event = calendar.follow_up()
    if code is not None:
        check_cause(code, cause, censored, dated=True)
        value = code.expr.cast(pl.String) if is_text(code.dtype) else code.expr
        none = pl.lit((censored or (CENSORED_LABELS if is_text(code.dtype) else [0]))[0])
        happened = event.expr
        if link is None:
            undated = calendar.event.expr.is_null() & _names_an_event(code, cause, censored)
            time, happened = (
                time._replace(expr=pl.when(~undated).then(time.expr)),
                happened | undated,
            )
        event = code._replace(expr=pl.when(happened).then(value).when(~happened).then(none))
    columns = {"time": time, "event": event}
    if link is not None:
        late = link.ineligible()
        columns = {
            "time": time._replace(expr=pl.when(late.expr).then(timedelta(0)).otherwise(time.expr)),
            "event": event,
            "ineligible": late,
        }
    return Outcome(columns, censored, calendar, link)


def _names_an_event(code: Column, cause: Any, censored: list[Any] | None) -> pl.Expr:
    if is_text(code.dtype):
        label = code.expr.cast(pl.String)
        other = ~label.is_in([*CENSORED_LABELS, *(censored or ())]) & ~seldom_an_event(label)
        return (label.eq(cause) | other).fill_null(False)
    number = code.expr.cast(pl.Float64).fill_nan(None)
    return ~number.is_in([float(value) for value in censored or [0]]).fill_null(True)


def observation(source: Source, outcome: Outcome, options: Vocabulary) -> dict[str, Column]:
    """When each subject comes into view, and for how long it could have been followed."""
    censoring, calendar = options["censoring"] or KaplanMeier(), outcome.calendar
    if options["entry"] is not None:
        if not isinstance(censoring, KaplanMeier) or censoring.data is not None:
            raise HorizonError(
                "entry_with_censoring",
                "With {@entry}, subjects are weighted by the cohort's own risk sets. Leave out "
                "{@censoring}, or give it only {@strata}.",
            )
        entry, time = source.column("entry", options["entry"]), outcome.columns["time"]
        if calendar is not None and is_date(entry.dtype):
            entered = calendar.instant(date_column(source, "entry", options["entry"]))
            name = f"{entry.name} minus {calendar.start.name}"
            return {"entry": calendar.since_start(entered, name)}
        require("entry", entry, clock.is_time, "the type of the times")
        clock.check_same_kind(time=time.dtype, entry=entry.dtype)
        return {"entry": clock.like(entry, time.dtype)}
    if not isinstance(censoring, Mature):
        return {}
    if calendar is None or not isinstance(getattr(options["time"], "until", None), date):
        raise HorizonError(
            "mature_needs_one_date",
            "Scoring only mature predictions needs dates, with one {@until} for everyone: a "
            "subject's last contact depends on its outcome. Give that date, or pass "
            "{@censoring:ph.KaplanMeier()}.",
        )
    return {"observable": calendar.observable()}


def on_calendar(design: Design, calendar: Calendar | None, horizons: list[clock.Moment]) -> Design:
    """The design with times that put each subject's anniversaries at the horizons."""
    if calendar is None:
        return design
    spans = cast("tuple[list[timedelta], list[timedelta]]", (horizons, design.landmarks))
    ruler = Ruler.of(*spans, calendar.zone, design.mature)
    if ruler is None:
        return design
    subject, start = design.subject, calendar.instant(calendar.start)
    if design.has_landmark:
        # Each landmark has its own anniversaries, so the times wait until it has its cohort.
        column = Column(start, calendar.start.name, pl.Datetime("us", calendar.zone))
        return replace(design, subject=subject | {"start": column}, ruler=ruler)
    times = {name: subject[name].expr.dt.total_microseconds() for name in design.times}
    stretched = {
        name: Column(time.cast(pl.Duration("us")), subject[name].name, pl.Duration("us"))
        for name, time in ruler.stretched(start, times).items()
    }
    return replace(design, subject=subject | stretched)


def censored_values(given: Any) -> list[Any] | None:
    if given is None:
        return None
    values = list(given) if isinstance(given, list | tuple | set) else [given]
    if values and all(isinstance(value, str) for value in values):
        return [str(value) for value in values]
    if values and all(map(_is_code, values)):
        return [int(value) for value in values]
    raise HorizonError(
        "bad_censored", "{@censored} is {value!r}. Give text labels or whole numbers.", value=given
    )


def _is_code(value: Any) -> bool:
    return isinstance(value, Real) and float(value).is_integer()


def check_cause(
    event: Column, cause: Any, censored: list[Any] | None, *, dated: bool = False
) -> None:
    found = {"column": event.name, "cause": cause, "censored": censored}
    if not is_text(event.dtype):
        require("event", event, is_number, "Boolean, a number or text")
        if censored and isinstance(censored[0], str):
            raise HorizonError(
                "labels_for_codes",
                "{@event} column {column!r} holds codes, but {@censored} is {censored!r}. Give a "
                "code, or leave it out if 0 is censored.",
                **found,
            )
        if cause is None and censored not in (None, [0]):
            raise HorizonError(
                "censored_without_cause",
                "{@censored} is {censored!r}. Name the code of the event too, with {@cause}.",
                **found,
            )
        if cause is not None and (not _is_code(cause) or cause < 0 or cause in (censored or [0])):
            raise HorizonError(
                "bad_cause",
                "{@event} column {column!r} holds numbers, and {@cause} is {cause!r}. Give a "
                "positive code: a whole number that does not mean censored.",
                **found,
            )
    elif (
        not isinstance(cause, str)
        or cause in (censored or ())
        or (censored and not isinstance(censored[0], str))
    ):
        raise HorizonError(
            "text_event",
            "{@event} column {column!r} holds text, and {@cause} is {cause!r}. Name the label of "
            "interest with {@cause}, and that of the censored with {@censored}.",
            **found,
        )
    elif isinstance(event.dtype, pl.Enum):
        labels = event.dtype.categories.to_list()
        usual = dated or any(label.lower() in CENSORED_LABELS for label in labels)
        if not {cause, *(censored or ())} <= set(labels) or not (censored or usual):
            raise HorizonError(
                "unknown_label",
                "{@event} column {column!r} has the labels {labels}. Choose from them with "
                "{@cause} (now {cause!r}) and {@censored} (now {censored!r}).",
                **found | {"censored": censored or "censored"},
                labels=labels,
            )
