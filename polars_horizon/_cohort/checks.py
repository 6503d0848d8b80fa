"""What can be wrong with a cohort's subjects, as problems that are null when all is well."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from .._base.errors import example, message, problem
from .._base.limits import LIMITS, over_limit
from .._input import clock
from .._input.columns import as_string, is_text
from .._input.design import Design
from .._vectors.table import Row, Table
from . import events, ids
from .subjects import CENSORED, if_eligible, required

_OPTIONS = {"g": "at_time", "stratum": "strata", "covariate": "covariates"}


def checked(cohorts: Table, design: Design) -> Table:
    """Add `problem`: the first thing wrong with each cohort's subjects, or null."""
    if "id" in design.subject and not design.long_keys:
        keys = pl.col("id").list.eval(ids.scalar(pl.element(), design))
        cohorts = cohorts.with_columns(n_ids=keys.list.n_unique())
    cohorts = cohorts.scalars(problem=lambda c: pl.coalesce(_problems(c, design)))
    return events.checked_across_cohorts(cohorts, design)


def _problems(c: Row, design: Design) -> Iterator[pl.Expr]:
    def about(name: str) -> dict[str, str]:
        option = "outcome" if design.binary and name == "event" else name.split("_")[0]
        return {"option": _OPTIONS.get(option, option), "column": design.subject[name].name}

    def value(kind: str, name: str, bad: pl.Expr, remedy: str) -> pl.Expr:
        template = "{option!o} column {column!r} has the value {value}. " + remedy
        return problem(kind, template, **about(name), value=example(c[name], bad))

    if not design.binary:
        yield from _time_problems(c, design)
    if design.missing != "drop":
        for name in required(design):
            yield pl.when(if_eligible(c, design, c[name].is_null()).any()).then(
                problem(
                    "missing_value",
                    "{option!o} column {column!r} has a null or NaN. Fill it in, or pass "
                    '{@missing:"drop"} to leave such subjects out.',
                    **about(name),
                )
            )
    yield from events.problems(c, design)
    if "weight" in design.subject:
        bad = (c.weight < 0) | c.weight.is_infinite()
        yield value("bad_weight", "weight", bad, "Weights are finite and not negative.")
    if design.supplied:
        bad = (c.g_time < 0) | (c.g_time > 1)
        yield value("bad_g_time", "g_time", bad, "Supply probabilities in [0, 1].")
    for name in design.subject_like("covariate_"):
        if is_text(design.subject[name].dtype):
            yield _too_many_levels(c[name].n_unique(), design.subject[name].name)
        else:
            yield value("bad_covariate", name, c[name].is_infinite(), "Covariates are finite.")
    if design.most_subjects >= (limit := LIMITS["subjects in a cohort"]):
        too_many = over_limit("subjects in a cohort", "Split the cohort with {@by}.")
        yield pl.when(c.time.len() > limit).then(problem("over_limit", too_many))
    if "landmark" in design.keys:
        yield bad_moment(c.origin, c.landmark, "landmark", design)
    if "id" in design.subject:
        yield pl.when(c.id.is_null().any()).then(null_key(design.subject["id"].name))
        if not design.long_keys:
            # Counting is much quicker than finding.
            suspects = c.id.head(c.id.len() * (c.n_ids < c.id.len()))
            seen = ~ids.scalar(suspects, design).is_first_distinct()
            yield ids.repeated(ids.example(suspects, design, seen), design)


def _time_problems(c: Row, design: Design) -> Iterator[pl.Expr]:
    unknown, censored = c.time.is_null(), c.fate == CENSORED
    lost = (unknown & censored).any()
    if not design.dated:
        # A left join to a table of events leaves both null for all who had none.
        lost |= (unknown & c.event.is_null()).any() & ~censored.any()
    yield pl.when(lost).then(
        problem(
            "no_time_without_event",
            "{@time} column {column!r} is null for a subject without an event. Dropping such "
            "subjects would bias every score. Give their length of follow-up, or derive it from "
            "dates with {@time:ph.Dates(start, event_date, until=...)}.",
            column=design.subject["time"].name,
        )
    )
    if design.dated and design.competing and design.missing != "drop":
        yield problem(
            "missing_value",
            "{@event} column {column!r} has {value!r} for a subject whose {@time} is unknown, "
            "since a date is null. Fill it in, add the value to {@censored} if it is no event, or "
            'pass {@missing:"drop"} to leave such subjects out.',
            column=design.subject["event"].name,
            value=example(c.event, unknown & ~censored & c.event.is_not_null()),
        )
    remedy = "Times are finite and not negative."
    if design.subject["time"].dtype == pl.Duration:
        remedy = "Follow-up cannot end before it starts. Check the dates."
    yield _bad_time(c, design, "time", (c.time < 0) | c.time.is_infinite(), remedy)
    if design.delayed:
        never_seen = (
            "An entry is 0 or more, and before the subject's {@time}. Leave out those who were "
            "never under observation."
        )
        seen_before = (
            "An entry is 0 or more. For those who were under observation before follow-up "
            "starts, set it to " + ("the start." if design.dated else "0.")
        )
        for bad, remedy in (
            (c.entry < 0, seen_before),
            (c.entry.is_infinite() | (c.entry >= c.time), never_seen),
        ):
            yield _bad_time(c, design, "entry", bad & ~c.ineligible if design.link else bad, remedy)
    if design.mature and design.competing:
        remedy = (
            "That subject is censored before {@until}, so its predictions cannot all mature. "
            "Leave out the date of an event that means censored, or pass "
            "{@censoring:ph.KaplanMeier()}."
        )
        early = if_eligible(c, design, censored & (c.time < c.observable))
        yield _bad_time(c, design, "time", early, remedy)


def _bad_time(c: Row, design: Design, name: str, bad: pl.Expr, remedy: str) -> pl.Expr:
    column, worst = design.subject[name], c[name].filter(bad).min()
    where, subject = "", {}
    if "id" in design.subject:
        where = " where {id_column!r} is {id}"
        found = ids.example(c.id, design, bad & (c[name] == worst))
        subject = {"id_column": design.subject["id"].name, "id": found}
    if column.dtype == pl.Duration:
        worst = clock.as_duration(worst).dt.to_string("polars")
    template = "{option!o} column {column!r} has the value {value}" + f"{where}. {remedy}"
    return problem(f"bad_{name}", template, option=name, column=column.name, value=worst, **subject)


def _too_many_levels(levels: pl.Expr, column: str) -> pl.Expr:
    what = "levels of a censoring covariate"
    remedy = over_limit(what, "Merge rare levels, or cast a column of numbers to a number.")
    template = "{@covariates} column {column!r} has {levels} levels. " + remedy
    return pl.when(levels > LIMITS[what]).then(
        problem("too_many_levels", template, column=column, levels=levels)
    )


def null_key(column: str) -> pl.Expr:
    return problem("null_key", "Column {column!r} has a null. Fill it in.", column=column)


def bad_moment(number: pl.Expr, key: pl.Expr, name: str, design: Design) -> pl.Expr:
    return pl.when(clock.is_invalid(number)).then(
        problem(
            "bad_moment",
            "{option!o} column {column!r} has the value {value}. " + clock.VALID_TIMES,
            option=name,
            column=design.keys[name].name,
            value=as_text(key, design.keys[name].dtype),
        )
    )


def as_text(value: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    return as_string(value, dtype).fill_null("null")


def place(c: Row, design: Design) -> pl.Expr | str:
    """Words such as " where 'model' is a and 'horizon' is 3"."""
    words = [
        part
        for k, (key, column) in enumerate(design.keys.items())
        for part in (
            f"{' and' if k else ' where'} {column.name!r} is ",
            as_text(c[key], column.dtype),
        )
    ]
    return message(*words) if words else ""
