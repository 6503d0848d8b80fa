"""What can be wrong with a cohort's subjects, as messages that are null when all is well."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from .._base.errors import NO_COHORT, example, message, problem
from .._base.limits import LIMITS, over_limit
from .._input import clock
from .._input.columns import CENSORED_LABELS, as_string, is_text
from .._input.design import Design
from .._vectors.table import Row, Table
from .subjects import CASE, CENSORED, COMPETING, if_eligible, required

DROP_OR_FIX = 'Fill it in, or pass `missing="drop"` to leave such subjects out.'


def checked(cohorts: Table, design: Design) -> Table:
    """Add `problem`: the first thing wrong with each cohort's subjects, or null."""
    cohorts = cohorts.scalars(problem=lambda c: pl.coalesce(_problems(c, design)))
    if not isinstance(design.cause, str) or design.subject["event"].dtype == pl.Enum:
        return cohorts
    cohorts = cohorts.scalars(
        has_cause=lambda c: (c.status == CASE).any(),
        has_censored=lambda c: (c.status == CENSORED).any(),
        other_label=lambda c: example(c.event, c.status == COMPETING),
    )
    # A mistyped or unnamed label would otherwise pass for a competing event.
    column, name = cohorts.column, design.subject["event"].name

    def lacks(label: object, remedy: str) -> pl.Expr:
        start = f"{NO_COHORT}the label {label!r} in `event` column {name!r}, only ones such as '"
        return message(start, column("other_label").min(), f"'. {remedy}")

    no_cause = lacks(
        design.cause,
        "Check the spelling of `cause`. "
        "If nobody has that event, cast the column to an Enum that lists it.",
    )
    no_censored = lacks(
        (design.censored or CENSORED_LABELS)[0],
        "Name the right one with `censored=`. "
        "If nobody is censored, cast the column to an Enum that lists one.",
    )
    return cohorts.with_columns(
        problem=pl.coalesce(
            column("problem"),
            pl.when(~column("has_cause").any()).then(no_cause),
            pl.when(~column("has_censored").any()).then(no_censored),
        )
    )


def _problems(c: Row, design: Design) -> Iterator[pl.Expr]:
    def label(name: str) -> str:
        argument = "outcome" if design.binary and name == "event" else name.split("_")[0]
        return f"`{_ARGUMENTS.get(argument, argument)}` column {design.subject[name].name!r}"

    def value(name: str, bad: pl.Expr, remedy: str) -> pl.Expr:
        return message(f"{label(name)} has the value ", example(c[name], bad), f". {remedy}")

    if not design.binary:
        yield pl.when((c.time.is_null() & (c.event.is_null() | (c.status == CENSORED))).any()).then(
            pl.lit(
                f"{label('time')} is null for a subject without an event. Dropping such subjects "
                "would bias every score. Give their length of follow-up, or derive it from dates "
                "with `time=ph.Dates(start, event_date, until=...)`."
            )
        )
        yield _bad_time(c, design, label("time"))
    if design.delayed:
        yield _bad_entry(c, design)
    if design.missing != "drop":
        for name in required(design):
            absent = if_eligible(c, design, c[name].is_null()).any()
            yield pl.when(absent).then(pl.lit(f"{label(name)} has a null or NaN. {DROP_OR_FIX}"))
    if isinstance(design.cause, str):
        known = [design.cause, *(design.censored or CENSORED_LABELS), ""]
        folded = c.event.str.strip_chars().str.to_lowercase()
        variant = (c.status == COMPETING) & folded.is_in([k.strip().lower() for k in known])
        yield message(
            f"{label('event')} has the label '",
            example(c.event, variant),
            "', which would count as a competing event. It is blank, or differs from `cause` or "
            "`censored` only in case or spaces. Write each label one way, or as null.",
        )
    elif design.subject["event"].dtype != pl.Boolean:
        bad, remedy = _bad_codes(c, design)
        yield value("event", bad, remedy)
    if "weight" in design.subject:
        bad = (c.weight < 0) | c.weight.is_infinite()
        yield value("weight", bad, "Weights are finite and not negative.")
    if design.supplied:
        yield value("g_time", (c.g_time < 0) | (c.g_time > 1), "Supply probabilities in [0, 1].")
    for name in design.subject_like("covariate_"):
        if not is_text(design.subject[name].dtype):
            yield value(name, c[name].is_infinite(), "Covariates are finite.")
    too_many = over_limit("subjects in a cohort", "Split the cohort with `by`.")
    yield pl.when(c.time.len() > LIMITS["subjects in a cohort"]).then(pl.lit(too_many))
    if "landmark" in design.keys:
        yield bad_moment(c.start, c.landmark, "landmark", design)
    if "id" in design.subject:
        yield pl.when(c.id.is_null().any()).then(pl.lit(f"{label('id')} has a null. Fill it in."))


_ARGUMENTS = {"g": "at_time", "stratum": "strata", "covariate": "covariates"}


def _bad_time(c: Row, design: Design, label: str) -> pl.Expr:
    worst = c.time.filter((c.time < 0) | c.time.is_infinite()).min()
    remedy = "Times are finite and not negative."
    if design.subject["time"].dtype == pl.Duration:
        worst = clock.as_duration(worst).dt.to_string("polars")
        remedy = "Follow-up cannot end before it starts. Check the dates."
    return message(f"{label} has the value ", worst, f". {remedy}")


def _bad_entry(c: Row, design: Design) -> pl.Expr:
    worst = c.entry.filter((c.entry < 0) | c.entry.is_infinite() | (c.entry >= c.time)).min()
    if design.subject["entry"].dtype == pl.Duration:
        worst = clock.as_duration(worst).dt.to_string("polars")
    return problem(
        "bad_entry",
        "{@entry} column {column!r} has the value {value}. An entry is 0 or more, and before the "
        "subject's {@time}. Leave out those who were never under observation.",
        column=design.subject["entry"].name,
        value=worst,
    )


def _bad_codes(c: Row, design: Design) -> tuple[pl.Expr, str]:
    name = design.subject["event"].name
    if design.competing:
        whole = (c.event >= 0) & (c.event % 1 == 0)
        return ~whole, "Event codes are whole numbers, with 0 for censored."
    bad = (c.event != 0) & (c.event != 1)
    if design.binary:
        return bad, f"Use 0/1, or say which value is a case: `outcome=pl.col({name!r}) == ...`."
    return bad, (
        f"If 1 is censored and 2 is the event, as in R, pass `event=pl.col({name!r}) == 2`. "
        "If 0 is censored and the codes are competing events, name one with `cause=`."
    )


def bad_moment(number: pl.Expr, key: pl.Expr, name: str, design: Design) -> pl.Expr:
    return pl.when(clock.is_invalid(number)).then(
        message(
            f"`{name}` column {design.keys[name].name!r} has the value ",
            as_text(key, design.keys[name].dtype),
            f". {clock.VALID_TIMES}",
        )
    )


def as_text(value: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    return as_string(value, dtype).fill_null("null")
