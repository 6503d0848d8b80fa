"""Codes and labels of events that would be misread."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from .._base.errors import example, problem
from .._input.columns import CENSORED_LABELS, seldom_an_event
from .._input.design import Design
from .._input.event_log import Link
from .._vectors.table import Row, Table
from .subjects import CASE, CENSORED, COMPETING


def problems(c: Row, design: Design) -> Iterator[pl.Expr]:
    event = design.subject["event"]

    def has(kind: str, bad: pl.Expr, template: str) -> pl.Expr:
        option = "outcome" if design.binary else "event"
        start = "{option!o} column {column!r} has the "
        value = example(c.event, bad)
        return problem(kind, start + template, option=option, column=event.name, value=value)

    if isinstance(design.cause, str):
        known = [design.cause, *map(str, design.censored or CENSORED_LABELS), ""]
        folded = c.event.str.strip_chars().str.to_lowercase()
        yield has(
            "label_variant",
            (c.fate == COMPETING) & folded.is_in([k.strip().lower() for k in known]),
            "label {value!r}, which would count as a competing event. It is blank, or differs from "
            "{@cause} or {@censored} only in case or spaces. Write each label one way, or as null.",
        )
    elif event.dtype == pl.Boolean:
        return
    elif design.competing:
        whole = (c.event >= 0) & (c.event % 1 == 0)
        yield has(
            "bad_code",
            ~whole & (c.fate != CENSORED),
            "value {value}. Event codes are whole numbers, with 0 for censored.",
        )
        if design.censored:
            yield has(
                "zero_competes",
                (c.event == 0) & (c.fate == COMPETING),
                "value {value}, which would count as a competing event. Add it to {@censored}, or "
                "give that event another code.",
            )
    elif design.binary:
        yield has(
            "outcome_not_binary",
            (c.event != 0) & (c.event != 1),
            "value {value}. Use 0/1, or say which value is a case: "
            "{@outcome:pl.col({column!r}) == ...}.",
        )
    else:
        yield has(
            "event_not_binary",
            (c.event != 0) & (c.event != 1),
            "value {value}. If 1 is censored and 2 is the event, as in R, pass "
            "{@event:pl.col({column!r}) == 2}. If 0 is censored and the codes are competing "
            "events, name one with {@cause}.",
        )


def checked_across_cohorts(cohorts: Table, design: Design) -> Table:
    """Add to `problem` what one cohort may do by chance, but not all of them."""
    if design.link:
        cohorts = _with_entities_checked(cohorts, design.link)
    if not design.competing or design.subject["event"].dtype == pl.Boolean:
        return cohorts
    if isinstance(design.cause, str):
        return _with_labels_checked(cohorts, design)
    if design.censored or design.dated:
        return cohorts
    cohorts = cohorts.scalars(
        has_other_code=lambda c: ((c.event != 1) & (c.event != 2)).any(),
        has_competing=lambda c: ((c.fate == COMPETING) & c.event.is_not_null()).any(),
    )
    column = cohorts.column
    two_readings = pl.when(column("has_competing").any() & ~column("has_other_code").any()).then(
        problem(
            "no_cohort_censored_code",
            "No cohort has a code other than 1 and 2 in {@event} column {column!r}. If 1 is "
            "censored and 2 is the event, as in R, pass {@cause:2} and {@censored:1}. If they are "
            "competing events and nobody is censored, pass {@censored:0}.",
            column=design.subject["event"].name,
        )
    )
    return cohorts.with_columns(problem=pl.coalesce(column("problem"), two_readings))


def _with_entities_checked(cohorts: Table, link: Link) -> Table:
    """Ids that the two tables write differently would otherwise make everyone a control."""
    cohorts = cohorts.scalars(has_listed=lambda c: pl.when(c.listed.len() > 0).then(c.listed.any()))
    cohorts = cohorts.join(Table(link.example()), on=[])
    column = cohorts.column
    strangers = pl.when(~column("has_listed").max()).then(
        problem(
            "no_cohort_entity",
            "No entity in the table of events, such as {example!r} in {@on} column {column!r}, is "
            "among the predictions. Write the ids the same way in both. If none of those scored "
            "had an event, pass a table without rows.",
            column=link.entity.name,
            example=column("an_entity"),
        )
    )
    return cohorts.with_columns(problem=pl.coalesce(column("problem"), strangers))


def _with_labels_checked(cohorts: Table, design: Design) -> Table:
    """A mistyped or unnamed label would otherwise pass for a competing event."""

    def not_an_event(c: Row) -> pl.Expr:
        labels = c.event.filter(c.fate == COMPETING).unique()
        return labels.filter(seldom_an_event(labels)).min()

    cohorts = cohorts.scalars(
        has_cause=lambda c: (c.fate == CASE).any(),
        has_censored=lambda c: (c.fate == CENSORED).any(),
        other_label=lambda c: c.event.filter(c.fate == COMPETING).min(),
        odd_label=not_an_event,
    )
    column, event = cohorts.column, design.subject["event"]

    def lacks(role: str, label: object, remedy: str) -> pl.Expr:
        return pl.when(~column(f"has_{role}").any()).then(
            problem(
                f"no_cohort_{role}_label",
                "No cohort has the label {label!r} in {@event} column {column!r}, only ones such "
                "as {example!r}. " + remedy,
                label=label,
                column=event.name,
                example=column("other_label").min(),
            )
        )

    found = [column("problem")]
    if event.dtype != pl.Enum:
        remedy = (
            "Check the spelling of {@cause}. "
            "If nobody has that event, cast the column to an Enum that lists it."
        )
        found.append(lacks("cause", design.cause, remedy))
    if event.dtype != pl.Enum and not design.dated:
        remedy = (
            "Name the right one with {@censored}. "
            "If nobody is censored, cast the column to an Enum that lists one."
        )
        found.append(lacks("censored", (design.censored or CENSORED_LABELS)[0], remedy))
    odd = problem(
        "label_not_an_event",
        "{@event} column {column!r} has the label {value!r}, which would count as a competing "
        "event. Add it to {@censored}, make it null if the outcome is unknown, or rename it if it "
        "is an event.",
        column=event.name,
        value=column("odd_label"),
    )
    return cohorts.with_columns(problem=pl.coalesce(*found, odd))
