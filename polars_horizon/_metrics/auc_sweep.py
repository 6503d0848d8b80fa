"""The AUC's won pairs at many horizons at once, for a score that is the same at all of them.

As the horizon moves past a subject, the subject stops being a control, which removes its pairs
with earlier cases. If it is a case, it adds its pairs with everyone later. The won pairs at a
horizon are the running total of these changes, so the cost hardly grows with the horizons.

A subject's `period` is the first horizon that it does not outlast. Pairs within a period are
added and removed at once, so only the order of the periods matters.
"""

from __future__ import annotations

from dataclasses import replace

import polars as pl

from .. import _labels
from .._censoring import model_for
from .._cohort.study import Study
from .._cohort.subjects import CASE
from .._vectors.formulas import positions, running_total
from .._vectors.table import Row, Table, aggregate
from .base import Request
from .pairs import outranked
from .ranking import with_keys

# Below this many horizons, sorting at each one is faster.
_LEAST_HORIZONS = 16


def applies(request: Request) -> bool:
    design = request.design
    equal_controls = design.plain_kaplan_meier and not design.competing and not design.weighted
    return design.horizons_per_score >= _LEAST_HORIZONS and equal_controls and not request.influence


def prepare(study: Study, request: Request) -> Study:
    if not applies(request):
        return study
    keys, n_horizons = study.design.cohort_keys, len(study.design.horizons)
    stops = aggregate(
        _labels.at_horizons(study).frame, keys, pl.col("n_past").sort().alias("stops")
    )
    cohorts = (
        model_for(study.design).fit(study.cohorts).join(Table(stops, frozenset({"stops"})), keys)
    )
    cohorts = cohorts.vectors(
        period=lambda c: c.stops.search_sorted(positions(c.status), "right"),
        event_mass=lambda c: pl.when(c.status == CASE).then(1 / c.g).otherwise(0.0),
    )
    scores = study.scores.join(cohorts.select(*keys, "stops", "period", "event_mass"), keys)
    scores = with_keys(scores, "score", "key").vectors(by_score=lambda c: c.key.arg_sort())
    scores = scores.gather(["key", "period", "event_mass"], "by_score")

    # Tied scores count half: each subject is then cut off once below its ties and once above.
    scores = scores.scalars(any_tied=lambda c: (c.key == c.key.shift()).any())
    scores = scores.alias(asked="period", asked_mass="event_mass")
    scores = scores.vectors(cut=lambda c: positions(c.key)).replace_where(
        "any_tied",
        cut=lambda c: c.key.search_sorted(c.key, "left").append(
            c.key.search_sorted(c.key, "right")
        ),
        asked=lambda c: c.period.append(c.period),
        asked_mass=lambda c: c.event_mass.append(c.event_mass),
    )
    below = scores.alias(entry="period", query="asked", high="cut").vectors(low=lambda c: c.cut * 0)
    scores = outranked(below, "gone_below", None, n_horizons)
    above = scores.alias(entry="period", query="asked")
    above = above.vectors(
        low=lambda c: c.cut + ~c.any_tied, high=lambda c: pl.repeat(c.key.len(), c.cut.len())
    )
    scores = outranked(above, "cases_above", "event_mass", n_horizons)

    def swept(c: Row) -> pl.Expr:
        change = c.asked_mass * (c.cut - c.gone_below) - c.cases_above
        copies = c.any_tied + 1
        return running_total(change.sort_by(c.asked)).gather(c.stops * copies) / copies

    return replace(study, scores=scores.vectors(swept=swept))


def wins(c: Row) -> pl.Expr:
    return c.swept.filter(c.stops == c.n_past).first() * c.control_mass
