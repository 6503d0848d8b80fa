"""What can be wrong with a cohort's subjects, as problems that are null when all is well."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from .._base.errors import example, message, problem
from .._base.limits import LIMITS, over_limit
from .._input import clock
from .._input.columns import as_string, is_text
from .._input.design import Design
from .._vectors.values import Columns, Reader, Scalar
from . import events, ids
from .subjects import CENSORED, Subjects, required

_OPTIONS = {"g": "at_time", "stratum": "strata", "covariate": "covariates"}


def first_problem(people: Subjects) -> Scalar:
    """The first thing wrong with each cohort's subjects, or null."""
    sheet = people.sheet
    found = [sheet.scalar(lambda c: pl.coalesce(*_problems(c, people), pl.lit(None, pl.String)))]
    design = people.design
    if "id" in design.subject and not design.long_keys and not design.periodic:
        found.append(_repeated_id(people))
    found += events.across_cohorts(people)
    return sheet.scalar(lambda c: pl.coalesce(c[one] for one in found))


def _repeated_id(people: Subjects) -> Scalar:
    sheet, design = people.sheet, people.design
    # Counting is much quicker than finding, so only a cohort with too few ids is searched.
    keys = sheet.mapped(people["id"], ids.scalar(pl.element(), design))
    has_repeats = sheet.of_lists(lambda c: c[keys].list.n_unique() < c[keys].list.len())
    suspects = sheet.only_where(has_repeats, people["id"])

    def found(c: Reader) -> pl.Expr:
        seen = ~ids.scalar(c[suspects], design).is_first_distinct()
        return ids.repeated(ids.example(c[suspects], design, seen), design)

    return sheet.scalar(found)


def _problems(c: Reader, people: Subjects) -> Iterator[pl.Expr]:
    design = people.design

    def about(name: str) -> dict[str, str]:
        option = "outcome" if design.binary and name == "event" else name.split("_")[0]
        return {"option": _OPTIONS.get(option, option), "column": design.subject[name].name}

    def value(kind: str, name: str, bad: pl.Expr, remedy: str) -> pl.Expr:
        template = "{option!o} column {column!r} has the value {value}. " + remedy
        return problem(kind, template, **about(name), value=example(c[people[name]], bad))

    if not design.binary:
        yield from _time_problems(c, people)
    if design.missing != "drop":
        if design.start is not None:
            # Without its start, a subject has neither a time nor an event.
            no_start = c[people.time].is_null() & c[people.event].is_null()
            yield _missing(people.if_eligible(c, no_start), option="time", column=design.start)
        for name in required(design):
            yield _missing(people.if_eligible(c, c[people[name]].is_null()), **about(name))
    yield from events.problems(c, people)
    if design.weighted:
        weight = c[people["weight"]]
        bad = (weight < 0) | weight.is_infinite()
        yield value("bad_weight", "weight", bad, "Weights are finite and not negative.")
    if design.supplied:
        g = c[people["g_time"]]
        yield value("bad_g_time", "g_time", (g < 0) | (g > 1), "Supply probabilities in [0, 1].")
    for name in design.subject_like("covariate_"):
        covariate = c[people[name]]
        if is_text(design.subject[name].dtype):
            yield _too_many_levels(covariate.n_unique(), design.subject[name].name)
        else:
            yield value("bad_covariate", name, covariate.is_infinite(), "Covariates are finite.")
    if design.most_subjects >= (limit := LIMITS["subjects in a cohort"]):
        too_many = over_limit("subjects in a cohort", "Split the cohort with {@by}.")
        yield pl.when(c[people.time].len() > limit).then(problem("over_limit", too_many))
    if "landmark" in design.keys:
        yield bad_moment(c[people.origin], c[people.given.scalar("landmark")], "landmark", design)
    if "id" in design.subject:
        yield null_id(c[people["id"]], design)


def _missing(is_null: pl.Expr, option: str, column: str) -> pl.Expr:
    template = (
        "{option!o} column {column!r} has a null or NaN. Fill it in, or pass "
        '{@missing:"drop"} to leave such subjects out.'
    )
    return pl.when(is_null.any()).then(
        problem("missing_value", template, option=option, column=column)
    )


def _time_problems(c: Reader, people: Subjects) -> Iterator[pl.Expr]:
    design, time, event = people.design, c[people.time], c[people.event]
    unknown, censored = time.is_null(), c[people.fate] == CENSORED
    lost = (unknown & censored).any()
    if not design.dated:
        # A left join to a table of events leaves both null for all who had none.
        lost |= (unknown & event.is_null()).any() & ~censored.any()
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
            value=example(event, unknown & ~censored & event.is_not_null()),
        )
    remedy = "Times are finite and not negative."
    if design.subject["time"].dtype == pl.Duration:
        remedy = "Follow-up cannot end before it starts. Check the dates."
    yield _bad_time(c, people, "time", (time < 0) | time.is_infinite(), remedy)
    if design.delayed:
        never_seen = (
            "An entry is 0 or more, and before the subject's {@time}. Leave out those who were "
            "never under observation."
        )
        seen_before = (
            "An entry is 0 or more. For those who were under observation before follow-up "
            "starts, set it to " + ("the start." if design.dated else "0.")
        )
        entry = c[people["entry"]]
        counts = ~c[people["ineligible"]] if design.link else pl.lit(True)
        too_late = entry.is_infinite() | (entry >= time)
        yield _bad_time(c, people, "entry", (entry < 0) & counts, seen_before)
        yield _bad_time(c, people, "entry", too_late & counts, never_seen)
    if design.mature and design.competing:
        remedy = (
            "That subject is censored before {@until}, so its predictions cannot all mature. "
            "Leave out the date of an event that means censored, or pass "
            "{@censoring:ph.KaplanMeier()}."
        )
        early = people.if_eligible(c, censored & (time < c[people["observable"]]))
        yield _bad_time(c, people, "time", early, remedy)


def _bad_time(c: Reader, people: Subjects, name: str, bad: pl.Expr, remedy: str) -> pl.Expr:
    design, values = people.design, c[people[name]]
    column, worst = design.subject[name], values.filter(bad).min()
    where, subject = "", {}
    if "id" in design.subject and not ids.is_hashed(design):
        where = " where {id_column!r} is {id}"
        found = ids.example(c[people["id"]], design, bad & (values == worst))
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


def null_id(values: pl.Expr, design: Design) -> pl.Expr:
    return pl.when(values.has_nulls()).then(null_key(design.subject["id"].name))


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


def place(c: Reader, given: Columns, design: Design) -> pl.Expr | str:
    """Words such as " where 'model' is a and 'horizon' is 3"."""
    words = [
        part
        for k, (key, column) in enumerate(design.keys.items())
        for part in (
            f"{' and' if k else ' where'} {column.name!r} is ",
            as_text(c[given.scalar(key)], column.dtype),
        )
    ]
    return message(*words) if words else ""
