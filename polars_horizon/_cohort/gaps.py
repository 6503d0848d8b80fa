"""The subjects who are dropped because some model lacks their risk."""

from __future__ import annotations

import polars as pl

from .._input.design import Design
from .._vectors.layout import Layer
from .._vectors.sheet import Sheet
from .._vectors.table import Table, aggregate
from .._vectors.values import Reader
from .subjects import CASE, Subjects


def unscored(score: pl.Expr) -> pl.Expr:
    """The positions of those whose score is null or NaN."""
    return score.is_nan().fill_null(True).arg_true()


def _gaps(scores: Table, keys: list[str]) -> Table:
    """For each of the keys, the positions of the subjects who lack any of its scores.

    Those that `failed` have a NaN, and not just an absent row.
    """
    rows = Layer(scores, keys=keys)
    sheet, score = Sheet(rows), rows.vector("score")
    found = {
        "gaps": sheet.vector(lambda c: unscored(c[score])),
        "failed": sheet.vector(lambda c: c[score].is_nan().arg_true()),
    }
    together = aggregate(sheet.table(found).frame, keys, pl.col(*found).explode(keep_nulls=False))
    return Table(together, frozenset(found))


def added_to(roster: Table, scores: Table, design: Design) -> Table:
    keys = design.stored_cohort_keys
    return roster.join(_gaps(scores, keys).select(*keys, "gaps"), keys)


def lacking(roster: Table, scores: Table, design: Design) -> Table:
    """For each model in each cohort, what a gate needs to know before anyone is dropped.

    `gaps` are the positions of those whose risk the model lacks at some horizon, and `dropped` of
    those whose risk any model lacks. The ineligible have no `weight`, and only cases a `case_time`.
    """
    people = Subjects.of(added_to(roster, scores, design), design)
    fate, vector = people.fate, people.sheet.vector

    def weight(c: Reader) -> pl.Expr:
        counts = people.if_eligible(c, c[fate].is_not_null()).cast(pl.Float64)
        return (counts * c[people["weight"]]).fill_null(0.0) if design.weighted else counts

    columns = {
        "dropped": people["gaps"],
        "weight": vector(weight),
        "case_time": vector(
            lambda c: pl.when(people.if_eligible(c, c[fate] == CASE)).then(c[people.time])
        ),
    }
    models = _gaps(scores, design.stored_cohort_keys + design.model_keys)
    return models.join(people.sheet.table(columns), design.stored_cohort_keys)
