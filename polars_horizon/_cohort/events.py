"""Codes and labels of events that would be misread."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from .._base.errors import example, problem
from .._input.columns import CENSORED_LABELS, seldom_an_event
from .._vectors.values import Reader, Scalar
from .subjects import CASE, CENSORED, COMPETING, Subjects


def problems(c: Reader, people: Subjects) -> Iterator[pl.Expr]:
    design, event, fate = people.design, c[people.event], c[people.fate]
    column = design.subject["event"]

    def has(kind: str, bad: pl.Expr, template: str) -> pl.Expr:
        option = "outcome" if design.binary else "event"
        start = "{option!o} column {column!r} has the "
        value = example(event, bad)
        return problem(kind, start + template, option=option, column=column.name, value=value)

    if isinstance(design.cause, str):
        known = [design.cause, *map(str, design.censored or CENSORED_LABELS), ""]
        folded = event.str.strip_chars().str.to_lowercase()
        yield has(
            "label_variant",
            (fate == COMPETING) & folded.is_in([k.strip().lower() for k in known]),
            "label {value!r}, which would count as a competing event. It is blank, or differs from "
            "{@cause} or {@censored} only in case or spaces. Write each label one way, or as null.",
        )
    elif column.dtype == pl.Boolean:
        return
    elif design.competing:
        whole = (event >= 0) & (event % 1 == 0)
        yield has(
            "bad_code",
            ~whole & (fate != CENSORED),
            "value {value}. Event codes are whole numbers, with 0 for censored.",
        )
        if design.censored:
            yield has(
                "zero_competes",
                (event == 0) & (fate == COMPETING),
                "value {value}, which would count as a competing event. Add it to {@censored}, or "
                "give that event another code.",
            )
    elif design.binary:
        yield has(
            "outcome_not_binary",
            (event != 0) & (event != 1),
            "value {value}. Use 0/1, or say which value is a case: "
            "{@outcome:pl.col({column!r}) == ...}.",
        )
    else:
        yield has(
            "event_not_binary",
            (event != 0) & (event != 1),
            "value {value}. If 1 is censored and 2 is the event, as in R, pass "
            "{@event:pl.col({column!r}) == 2}. If 0 is censored and the codes are competing "
            "events, name one with {@cause}.",
        )


def across_cohorts(people: Subjects) -> Iterator[Scalar]:
    """Problems that one cohort may have by chance, but not all of them."""
    design = people.design
    if design.link:
        yield people.given.scalar("feed_problem")
    if not design.competing or design.subject["event"].dtype == pl.Boolean:
        return
    if isinstance(design.cause, str):
        yield from _absent_labels(people)
        yield _odd_label(people)
    elif not design.censored and not design.dated:
        yield _two_readings(people)


def _two_readings(people: Subjects) -> Scalar:
    sheet, event, fate = people.sheet, people.event, people.fate
    has_other_code = sheet.scalar(lambda c: ((c[event] != 1) & (c[event] != 2)).any())
    has_competing = sheet.scalar(lambda c: ((c[fate] == COMPETING) & c[event].is_not_null()).any())
    unclear = problem(
        "no_cohort_censored_code",
        "No cohort has a code other than 1 and 2 in {@event} column {column!r}. If 1 is "
        "censored and 2 is the event, as in R, pass {@cause:2} and {@censored:1}. If they are "
        "competing events and nobody is censored, pass {@censored:0}.",
        column=people.design.subject["event"].name,
    )
    return sheet.of_lists(
        lambda c: pl.when(c[has_competing].any() & ~c[has_other_code].any()).then(unclear)
    )


def _absent_labels(people: Subjects) -> Iterator[Scalar]:
    """A mistyped label would otherwise pass for a competing event."""
    sheet, design, column = people.sheet, people.design, people.design.subject["event"]
    if column.dtype == pl.Enum:
        return
    other = sheet.scalar(lambda c: c[people.event].filter(c[people.fate] == COMPETING).min())

    def absent(kind: str, fate: int, label: object, remedy: str) -> Scalar:
        template = (
            "No cohort has the label {label!r} in {@event} column {column!r}, only ones such as "
            "{example!r}. " + remedy
        )
        present = sheet.scalar(lambda c: (c[people.fate] == fate).any())
        return sheet.of_lists(
            lambda c: pl.when(~c[present].any()).then(
                problem(kind, template, label=label, column=column.name, example=c[other].min())
            )
        )

    remedy = (
        "Check the spelling of {@cause}. "
        "If nobody has that event, cast the column to an Enum that lists it."
    )
    yield absent("no_cohort_cause_label", CASE, design.cause, remedy)
    if not design.dated:
        remedy = (
            "Name the right one with {@censored}. "
            "If nobody is censored, cast the column to an Enum that lists one."
        )
        label = (design.censored or CENSORED_LABELS)[0]
        yield absent("no_cohort_censored_label", CENSORED, label, remedy)


def _odd_label(people: Subjects) -> Scalar:
    def found(c: Reader) -> pl.Expr:
        labels = c[people.event].filter(c[people.fate] == COMPETING).unique()
        return problem(
            "label_not_an_event",
            "{@event} column {column!r} has the label {value!r}, which would count as a competing "
            "event. Add it to {@censored}, make it null if the outcome is unknown, or rename it if "
            "it is an event.",
            column=people.design.subject["event"].name,
            value=labels.filter(seldom_an_event(labels)).min(),
        )

    return people.sheet.scalar(found)
