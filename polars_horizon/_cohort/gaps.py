"""The subjects who are dropped because some model lacks their risk."""

from __future__ import annotations

import polars as pl

from .._input.design import Design
from .._vectors.layout import Layer
from .._vectors.sheet import Sheet
from .._vectors.table import Table, aggregate
from .subjects import CASE, Subjects


def _gaps(scores: Table, keys: list[str]) -> Table:
    """For each of the keys, the positions of the subjects who lack any of its scores."""
    rows = Layer(scores, keys=keys)
    sheet, score = Sheet(rows), rows.vector("score")
    gaps = sheet.vector(lambda c: c[score].is_nan().fill_null(True).arg_true())
    each = sheet.table({"gaps": gaps}).frame
    together = aggregate(each, keys, pl.col("gaps").explode(keep_nulls=False))
    return Table(together, frozenset({"gaps"}))


def added_to(roster: Table, scores: Table, design: Design) -> Table:
    keys = design.keys_like("by_", "landmark")
    return roster.join(_gaps(scores, keys), keys)


def lacking(roster: Table, scores: Table, design: Design) -> pl.LazyFrame:
    """For each model in each cohort, the subjects for which it lacks a risk at some horizon.

    They are positions: `gaps` of the `n_eligible`, and `event_gaps` of the `n_events` among those.
    """
    people = Subjects.of(roster, design)
    fate, vector = people.fate, people.sheet.vector
    flags = {
        "counted": vector(lambda c: people.if_eligible(c, c[fate].is_not_null())),
        "is_event": vector(lambda c: people.if_eligible(c, c[fate] == CASE)),
    }
    cohorts = Layer(people.sheet.table(flags), keys=design.cohort_keys)
    keys = design.keys_like("by_", "landmark") + design.model_keys
    models = Layer(_gaps(scores, keys), frozenset({"model"}), keys)
    sheet, gaps = Sheet(models, cohorts), models.vector("gaps")
    counted, is_event = cohorts.vector("counted"), cohorts.vector("is_event")
    columns = {
        "gaps": sheet.vector(lambda c: c[gaps].filter(c[counted].gather(c[gaps])).unique()),
        "event_gaps": sheet.vector(lambda c: c[gaps].filter(c[is_event].gather(c[gaps])).unique()),
        "n_eligible": sheet.scalar(lambda c: c[counted].sum()),
        "n_events": sheet.scalar(lambda c: c[is_event].sum()),
    }
    return sheet.table(columns).frame
