"""The flags that describe the data: which columns they need, and the arguments they stand for."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterable, Iterator
from datetime import date
from typing import Any, NamedTuple

import polars as pl

from .._input.censoring import Censoring, Cox, KaplanMeier, Supplied
from .._input.clock import Moment
from .._input.columns import is_number, named
from .._input.dates import Dates
from .._input.risk import Risk, Survival
from .._input.vocabulary import CHOICES
from .columns import Kind, Wanted
from .messages import UsageError
from .times import moment_or_none

_AS_GIVEN = ("by", "weight", "cluster", "repeat", "model", "id", *CHOICES)
_CONFLICTS = {
    "dates": ("case",),
    "outcome": ("event", "horizon", "cause"),
    "case": ("cause",),
    "censoring_data": ("cox", "supplied"),
    "no_ci": ("ci", "bootstrap"),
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
    for name, others in _CONFLICTS.items():
        for other in others:
            if getattr(flags, name) not in (None, False) and getattr(flags, other) is not None:
                raise UsageError(
                    f"--{name.replace('_', '-')} does not go with --{other}. Leave out one."
                )


def wanted_columns(flags: Namespace) -> list[Wanted]:
    risks = _predictions(flags.risk or ["risk"])
    wanted = [*_follow_up_columns(flags), *(Wanted(p.column, "--risk", Kind.NUMBER) for p in risks)]
    wanted += [Wanted(p.column, "--supplied", Kind.NUMBER) for p in _predictions(flags.supplied)]
    for flag, kind in (
        ("model", Kind.NAME),
        ("id", Kind.NAME),
        ("by", Kind.NAME),
        ("repeat", Kind.NAME),
        ("cluster", Kind.GROUP),
        ("strata", Kind.GROUP),
        ("cox", Kind.COVARIATE),
        ("weight", Kind.NUMBER),
    ):
        given = getattr(flags, flag) or []
        names = [given] if isinstance(given, str) else given
        wanted += [Wanted(name, f"--{flag}", kind) for name in names]
    for flag in ("model", "id"):
        if not getattr(flags, flag) and not getattr(flags, f"no_{flag}"):
            wanted.append(Wanted(flag, f"--{flag}", Kind.NAME, optional=True))
    for flag in ("horizon", "landmark"):
        if isinstance(column := _times(flags, flag), str):
            wanted.append(Wanted(column, f"--{flag}", Kind.TIME))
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
        if column.flag in (*needed, "--by", "--weight", "--id")
    ]


def _follow_up_columns(flags: Namespace) -> Iterator[Wanted]:
    if flags.dates:
        names = [*flags.dates[:2], _until(flags)]
        yield from (Wanted(name, "--dates", Kind.DATE) for name in names if isinstance(name, str))
        if flags.cause is None:
            return
    labels = [flags.case, flags.cause, *(flags.censored or [])]
    is_text = any(v is not None and _number(v) is None for v in labels)
    kind = Kind.GROUP if is_text else Kind.CODE
    if flags.outcome:
        yield Wanted(flags.outcome, "--outcome", kind)
    else:
        if not flags.dates:
            yield Wanted(flags.time or "time", "--time", Kind.TIME)
        yield Wanted(flags.event or "event", "--event", kind)


def arguments(flags: Namespace, schema: pl.Schema, training: pl.LazyFrame | None) -> dict[str, Any]:
    """`risk` and the shared arguments. What no flag sets is left to the library's default."""
    given = {name: getattr(flags, name) for name in _AS_GIVEN}
    given |= {name: _times(flags, name) for name in ("horizon", "landmark")}
    given |= _follow_up(flags, schema)
    given |= {"risk": _risk(flags, schema), "censoring": _censoring(flags, training)}
    turned_off = [name for name in ("horizon", "model", "id") if getattr(flags, f"no_{name}")]
    return {k: v for k, v in given.items() if v is not None} | dict.fromkeys(turned_off)


def event_column(flags: Namespace) -> str:
    return str(flags.outcome or flags.event or "event")


def value_of(flag: str, text: str, column: str, schema: pl.Schema) -> Any:
    """A value typed on the command line, in the type of the column that should hold it."""
    dtype = schema.get(column, pl.String())
    if dtype == pl.Boolean and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if not is_number(dtype):
        return text
    if (number := _number(text)) is None:
        raise UsageError(f"{flag} is {text!r}, but column {column!r} holds numbers. Give one.")
    return number


def _number(text: str) -> float | None:
    value = moment_or_none(text)
    if not isinstance(value, float):
        return None
    return int(value) if value.is_integer() else value


def _follow_up(flags: Namespace, schema: pl.Schema) -> dict[str, Any]:
    time = Dates(flags.dates[0], flags.dates[1], _until(flags)) if flags.dates else flags.time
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
    return {"time": time, "event": event, "cause": cause, "censored": censored or None}


def _until(flags: Namespace) -> str | date:
    try:
        return date.fromisoformat(flags.dates[2])
    except ValueError:
        return str(flags.dates[2])


def _times(flags: Namespace, flag: str) -> str | list[Moment] | None:
    given: list[str] = getattr(flags, flag) or []
    times = [time for time in map(moment_or_none, given) if time is not None]
    if len(times) == len(given):
        return times or None
    if len(given) > 1:
        raise UsageError(
            f"--{flag} is {' '.join(given)}. Give one column, or times such as 1 5 or 30d 1y."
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
        raise UsageError(
            f"{flag} takes one column for each model and horizon, but got "
            f"{', '.join(part.column for part in parts)}. Tell them apart as in "
            f"{'MODEL=' * (flag == '--risk')}COLUMN@TIME."
        )
    return columns.get(None, columns)


def _censoring(flags: Namespace, training: pl.LazyFrame | None) -> Censoring | None:
    if flags.cox:
        return Cox(flags.cox)
    if not flags.supplied:
        return KaplanMeier(flags.strata, training) if flags.strata or training is not None else None
    at_time, *at_horizon = _predictions(flags.supplied)
    if not at_horizon:
        raise UsageError("--supplied takes the column of G(T-) and then that of G(h). Give both.")
    return Supplied(at_time.column, _one_model("--supplied", at_horizon))
