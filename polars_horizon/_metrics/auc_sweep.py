"""The AUC's won pairs at many horizons at once, for a score that is the same at all of them.

As the horizon moves past a subject, the subject stops being a control, which removes its pairs
with earlier cases. If it is a case, it adds its pairs with everyone later. The won pairs at any
horizon are the running total of these changes, so the cost does not grow with the horizons.
"""

from __future__ import annotations

from dataclasses import replace

import polars as pl

from .. import _labels
from .._censoring import model_for
from .._cohort.study import Study
from .._cohort.subjects import CASE
from .._table import Row, Table, aggregate, running_total
from .base import Request
from .pairs import higher_among_earlier, lower_among_later, with_ranks

# Below this many horizons, sorting at each one is faster.
_LEAST_HORIZONS = 16


def applies(request: Request) -> bool:
    design = request.design
    many = design.shares_scores and len(design.horizons) >= _LEAST_HORIZONS
    return (
        many and design.marginal and not (design.competing or design.weighted or request.influence)
    )


def prepare(study: Study, request: Request) -> Study:
    if not applies(request):
        return study
    keys = study.design.cohort_keys
    stops = aggregate(_labels.horizons(study).frame, keys, pl.col("n_past").alias("stops"))
    cohorts = model_for(study.design).fit(study.cohorts)
    cohorts = cohorts.vectors(sweep_at=lambda c: (c.status == CASE).arg_true())
    cohorts = cohorts.vectors(
        sweep_from=lambda c: c.sweep_at + 1, sweep_mass=lambda c: 1 / c.g.gather(c.sweep_at)
    )
    cohorts = cohorts.select(*keys, "sweep_at", "sweep_from", "sweep_mass")
    scores = with_ranks(study.scores).join(cohorts, keys)
    scores = scores.join(Table(stops, frozenset({"stops"})), keys)
    scores = lower_among_later(scores, "gained", "sweep_at", "sweep_from", weight=None)
    scores = higher_among_earlier(scores, "removed", "sweep_at", "sweep_from", "sweep_mass")
    scores = scores.vectors(
        swept=lambda c: (
            running_total(c.gained * c.sweep_mass).gather(c.sweep_at.search_sorted(c.stops, "left"))
            - running_total(c.removed).gather(c.stops)
        )
    )
    return replace(study, scores=scores)


def wins(c: Row) -> pl.Expr:
    return c.swept.filter(c.stops == c.n_past).first() * c.control_mass
