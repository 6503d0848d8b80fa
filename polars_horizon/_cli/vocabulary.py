"""The flags that describe the data: which columns they need, and the arguments they stand for."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime
from typing import Any, NamedTuple, cast

import polars as pl

from .._input.censoring import ByRisk, Censoring, Cox, KaplanMeier, Mature, Supplied
from .._input.clock import Moment, parse_duration
from .._input.columns import is_number, named
from .._input.dates import Dates
from .._input.event_log import EventLog
from .._input.risk import Risk, Survival
from .columns import Kind, Wanted
from .messages import UsageError, flag
from .shared import PLAIN_OPTIONS
from .times import moment_or_none

# How the columns of these flags are read. Those of other plain options are names.
_KINDS = {
    "across": Kind.NAME,
    "cluster": Kind.GROUP,
    "strata": Kind.GROUP,
    "cox": Kind.COVARIATE,
    "weight": Kind.NUMBER,
}
_CONFLICTS = {
    "dates": ("case",),
    "events": ("case", "censoring_data", "join"),
    "outcome": ("event", "horizon", "cause"),
    "case": ("cause",),
    "censoring_data": ("cox", "supplied", "mature"),
    "by_risk": ("kaplan_meier", "cox", "supplied", "mature", "censoring_data"),
    "levels": ("survival", "survival_times"),
    "no_ci": ("ci", "bootstrap", "margin", "leaderboard"),
    "leaderboard": ("compare", "reference", "across", "margin", "band"),
}
_NEEDS = {
    "events": ("on", "until"),
    "join": ("on",),
    **dict.fromkeys(
        ("scored_at", "event_at", "until", "recurring", "every", "no_check_feed"), ("events",)
    ),
}


class _Prediction(NamedTuple):
    """`[MODEL=]COLUMN[@TIME]`."""

    model: str | None
    column: str
    horizon: Moment | None

    @classmethod
    def parse(cls, text: str) -> _Prediction:
        model, column = text.split("=", 1) if "=" in text else ("", text)
        name, _, time = column.rpartition("@")
        horizon = moment_or_none(time) if name else None
        return cls(model or None, column if horizon is None else name, horizon)


def check_conflicts(flags: Namespace) -> None:
    given = [
        name for name, value in vars(flags).items() if value is not None and value is not False
    ]
    for name in given:
        for other in (other for other in _CONFLICTS.get(name, ()) if other in given):
            raise UsageError(f"{flag(name)} does not go with {flag(other)}. Leave out one.")
        for other in (other for other in _NEEDS.get(name, ()) if other not in given):
            raise UsageError(f"{flag(name)} needs {flag(other)}. Give both.")
    if flags.on and not (flags.events or flags.join):
        raise UsageError("--on needs a second table. Name it with --events or --join.")


def keys(flags: Namespace) -> dict[str, str]:
    """The name of each --on column among the predictions, and in the second table."""
    pairs = (text.partition("=") for text in flags.on)
    return {ours: theirs or ours for ours, _, theirs in pairs}


def wanted_columns(flags: Namespace) -> list[Wanted]:
    risks = _predictions(flags.risk or ["risk"])
    kind = Kind.GROUP if flags.levels else Kind.NUMBER
    wanted = [*_follow_up_columns(flags), *(Wanted(p.column, "--risk", kind) for p in risks)]
    wanted += [Wanted(p.column, "--supplied", Kind.NUMBER) for p in _predictions(flags.supplied)]
    kinds = {name: Kind.NAME for name, option in PLAIN_OPTIONS.items() if not option.choices}
    kinds |= _KINDS | {"entry": Kind.DATE if flags.dates or flags.events else Kind.TIME}
    for option, kind in kinds.items():
        given = getattr(flags, option) or []
        names = [given] if isinstance(given, str) else given
        wanted += [Wanted(name, flag(option), kind) for name in names]
    for pool, names in (flags.pool or {}).items():
        wanted += [Wanted(name, pool, Kind.NAME) for name in names]
    if flags.landmark:
        # For --across and pooling, this word stands for the landmarks.
        wanted = [c for c in wanted if c.name != "landmark" or c.flag == "--by"]
    for option in ("model", "id"):
        if not getattr(flags, option) and not getattr(flags, f"no_{option}"):
            wanted.append(Wanted(option, flag(option), Kind.NAME, optional=True))
    for option in ("horizon", "landmark"):
        if isinstance(column := _times(flags, option), str):
            wanted.append(Wanted(column, flag(option), Kind.TIME))
    if not isinstance(_times(flags, "horizon"), str) and not flags.no_horizon:
        # Even unused, the column tells the engine that a subject may have several rows.
        unused = flags.horizon or flags.outcome or any(p.horizon is not None for p in risks)
        wanted.append(
            Wanted("horizon", "--horizon", Kind.NAME if unused else Kind.TIME, bool(unused))
        )
    return wanted


def training_columns(flags: Namespace) -> list[Wanted]:
    """What Kaplan-Meier needs of another cohort, and what it uses if that is there."""
    needed = ("--time", "--event", "--dates", "--strata")
    return [
        column._replace(optional=column.flag not in needed)
        for column in wanted_columns(flags)
        if column.flag in (*needed, "--by", "--weight", "--id", "--entry")
    ]


def event_log_columns(flags: Namespace) -> list[Wanted]:
    wanted = [Wanted(name, "--on", Kind.NAME) for name in keys(flags).values()]
    wanted.append(Wanted(flags.event_at or "event_at", "--event-at", Kind.EVENT_DATE))
    return wanted if flags.cause is None else [*wanted, _event(flags)]


def _follow_up_columns(flags: Namespace) -> Iterator[Wanted]:
    if flags.events:
        yield from (Wanted(name, "--on", Kind.NAME) for name in keys(flags))
        yield Wanted(flags.scored_at or "scored_at", "--scored-at", Kind.START)
        if isinstance(until := _date_or_column(flags.until), str):
            yield Wanted(until, "--until", Kind.DATE)
        return
    if flags.dates:
        start, event, until = flags.dates
        yield Wanted(start, "--dates", Kind.START)
        yield Wanted(event, "--dates", Kind.EVENT_DATE)
        if isinstance(_date_or_column(until), str):
            yield Wanted(until, "--dates", Kind.DATE)
    elif not flags.outcome:
        yield Wanted(flags.time or "time", "--time", Kind.TIME)
    if not flags.dates or flags.cause is not None:
        yield _event(flags)


def _event(flags: Namespace) -> Wanted:
    labels = [flags.case, flags.cause, *(flags.censored or [])]
    is_text = any(v is not None and _number(v) is None for v in labels)
    kind = Kind.GROUP if is_text else Kind.CODE
    return Wanted(event_column(flags), "--outcome" if flags.outcome else "--event", kind)


def arguments(
    flags: Namespace, schema: pl.Schema, training: pl.LazyFrame | None, events: pl.LazyFrame | None
) -> dict[str, Any]:
    """`risk` and the shared arguments. What no flag sets is left to the library's default."""
    given = {name: getattr(flags, name) for name in PLAIN_OPTIONS}
    given |= {name: _times(flags, name) for name in ("horizon", "landmark")}
    given["time"] = _time(flags, events)
    given |= _what_happened(flags, schema if events is None else events.collect_schema())
    given |= {"risk": _risk(flags, schema), "censoring": _censoring(flags, training)}
    turned_off = [name for name in ("horizon", *PLAIN_OPTIONS) if vars(flags).get(f"no_{name}")]
    return {k: v for k, v in given.items() if v is not None} | dict.fromkeys(turned_off)


def event_column(flags: Namespace) -> str:
    return str(flags.outcome or flags.event or "event")


def value_of(flag: str, text: str, column: str, schema: pl.Schema) -> Any:
    """A value typed on the command line, in the type of the column that should hold it."""
    dtype = schema.get(column, pl.String())
    if dtype == pl.Boolean and text.lower() in ("true", "false"):
        return text.lower() == "true"
    value: object = text
    if is_number(dtype):
        value, holds = _number(text), "numbers"
    elif dtype == pl.Duration:
        value, holds = parse_duration(text), "durations, such as 30d"
    elif dtype in (pl.Date, pl.Datetime):
        day = _date_or_column(text)
        value, holds = None if day == text else day, "dates, such as 2024-12-31"
    if value is None:
        raise UsageError(f"{flag} is {text!r}, but column {column!r} holds {holds}. Give one.")
    return value


def _number(text: str) -> float | None:
    value = moment_or_none(text)
    if not isinstance(value, float):
        return None
    return int(value) if value.is_integer() else value


def _time(flags: Namespace, events: pl.LazyFrame | None) -> Dates | EventLog | str | None:
    if events is not None:
        return EventLog(
            events,
            on=keys(flags),
            scored_at=flags.scored_at or "scored_at",
            event_at=flags.event_at or "event_at",
            until=_date_or_column(flags.until),
            recurring=flags.recurring,
            every=flags.every,
            check_feed=not flags.no_check_feed,
        )
    if flags.dates:
        return Dates(flags.dates[0], flags.dates[1], _date_or_column(flags.dates[2]))
    return cast("str | None", flags.time)


def _what_happened(flags: Namespace, schema: pl.Schema) -> dict[str, Any]:
    name = event = event_column(flags)
    censored = [value_of("--censored", text, name, schema) for text in flags.censored or []]
    if flags.case is not None:
        # Polars takes NaN for a value like any other, which would make it a control.
        values = named(name).fill_nan(None) if schema[name].is_float() else named(name)
        case = value_of("--case", flags.case, name, schema)
        event = (values == case).alias(f"{name} = {flags.case}")
        censored = []
    if flags.outcome:
        if censored:
            raise UsageError("--non-case goes with --case. Name the value of a case too.")
        return {"outcome": event}
    cause = None if flags.cause is None else value_of("--cause", flags.cause, name, schema)
    if (flags.dates or flags.events) and not flags.event and cause is None:
        return {"censored": censored or None}
    return {"event": event, "cause": cause, "censored": censored or None}


def _date_or_column(text: str) -> str | date:
    with suppress(ValueError):
        return date.fromisoformat(text)
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    return text


def _times(flags: Namespace, option: str) -> str | list[Moment] | None:
    given: list[str] = getattr(flags, option) or []
    times = [time for time in map(moment_or_none, given) if time is not None]
    if len(times) == len(given):
        return times or None
    if len(given) > 1:
        raise UsageError(
            f"--{option} is {' '.join(given)}. Give one column, or times such as 1 5 or 30d 1y."
        )
    return given[0]


def _predictions(given: Iterable[str] | None) -> list[_Prediction]:
    return [_Prediction.parse(text) for text in given or []]


def _risk(flags: Namespace, schema: pl.Schema) -> Risk:
    models: dict[str, list[_Prediction]] = {}
    header = schema.names()
    for given in _predictions(flags.risk or ["risk"]):
        for k in Wanted(given.column, "--risk", Kind.NUMBER).matches(header):
            model = given.model or (header[k] if given.horizon is None else "risk")
            models.setdefault(model, []).append(given._replace(column=header[k]))
    risk = {model: _one_model("--risk", parts) for model, parts in models.items()}
    if flags.survival_times:
        return {model: Survival(form, flags.survival_times) for model, form in risk.items()}
    return Survival(risk) if flags.survival else risk


def _one_model(flag: str, parts: list[_Prediction]) -> str | dict[Moment | None, str]:
    columns = {part.horizon: part.column for part in parts}
    if len(columns) < len(parts) or (None in columns and len(parts) > 1):
        form = "MODEL=COLUMN@TIME" if flag == "--risk" else "COLUMN@TIME"
        raise UsageError(
            f"{flag} takes one column for each model and horizon, but got "
            f"{', '.join(part.column for part in parts)}. Tell them apart as in {form}."
        )
    return columns.get(None, columns)


def _censoring(flags: Namespace, training: pl.LazyFrame | None) -> Censoring | None:
    if flags.cox:
        return Cox(flags.cox)
    if flags.by_risk:
        return ByRisk(flags.strata)
    if flags.mature:
        return Mature()
    if flags.kaplan_meier or flags.strata or training is not None:
        return KaplanMeier(flags.strata, training)
    if not flags.supplied:
        return None
    at_time, *at_horizon = _predictions(flags.supplied)
    if not at_horizon:
        raise UsageError("--supplied takes the column of G(T-) and then that of G(h). Give both.")
    return Supplied(at_time.column, _one_model("--supplied", at_horizon))
