"""The AUC's won pairs at many horizons at once, for a score that is the same at all of them.

As the horizon moves past a subject, the subject stops being a control, which removes its pairs
with earlier cases. If it is a case, it adds its pairs with everyone later. The won pairs at a
horizon are the running total of these changes, so the cost hardly grows with the horizons.

A subject's period is the first horizon that it does not outlast. Pairs within a period are
added and removed at once, so only the order of the periods matters.
"""

from __future__ import annotations

import polars as pl

from .._cells.cells import Cells
from .._cells.ranking import in_order
from .._cohort.subjects import CASE, cutoffs
from .._input import clock
from .._vectors.formulas import positions, ratio, running_total
from .._vectors.values import Reader, Scalar, Vector
from .._vectors.wavelet import outranked

# Below this many horizons, sorting at each one is faster.
_LEAST_HORIZONS = 16


def applies(cells: Cells) -> bool:
    many = cells.design.horizons_per_score >= _LEAST_HORIZONS and not cells.design.has_landmark
    return many and cells.controls.mass.is_uniform and not cells.with_influence


def wins(cells: Cells) -> Scalar:
    up, sheet, design = cells.follow_up, cells.sheet, cells.design
    listed = pl.lit(pl.Series([clock.number(horizon) for horizon in design.horizons]))
    cutoff = cutoffs(design, listed)["cutoff"]
    stops = cells.vector(lambda c: up.n_gone(c, cutoff, up.ends_at(c, cutoff)).unique().sort())
    periods = cells.vector(lambda c: c[stops].search_sorted(positions(c[up.fate]), "right"))
    masses = cells.vector(lambda c: ratio(c[up.fate] == CASE, c[cells.censoring.g]))
    order, keys = cells.shared(in_order, cells.everyone.scores)
    period, mass = sheet.gather(periods, order), sheet.gather(masses, order)

    # Tied scores count half: each subject is then cut off once below its ties and once above.
    tied = cells.scalar(lambda c: (c[keys] == c[keys].shift()).any())

    def both_sides(c: Reader) -> pl.Expr:
        ordered = c[keys]
        return ordered.search_sorted(ordered, "left").append(
            ordered.search_sorted(ordered, "right")
        )

    def twice(vector: Vector) -> Vector:
        return sheet.where(tied, lambda c: c[vector].append(c[vector]), vector)

    cut = sheet.where(tied, both_sides, cells.vector(lambda c: positions(c[keys])))
    asked, asked_mass = twice(period), twice(mass)
    first, last = cells.vector(lambda c: c[cut] * 0), cells.vector(lambda c: c[cut] * 0 + c[up.n])
    after_cut = cells.vector(lambda c: c[cut] + ~c[tied])
    largest = len(design.horizons)
    gone_below = outranked(sheet, period, asked, first, cut, None, largest)
    cases_above = outranked(sheet, period, asked, after_cut, last, mass, largest)

    def swept(c: Reader) -> pl.Expr:
        change = c[asked_mass] * (c[cut] - c[gone_below]) - c[cases_above]
        copies = c[tied] + 1
        return running_total(change.sort_by(c[asked])).gather(c[stops] * copies) / copies

    by_stop = cells.vector(swept)
    won = cells.scalar(lambda c: c[by_stop].filter(c[stops] == c[up.n_past]).first())
    return cells.scalar(lambda c: cells.controls.mass.times(c, c[won]))
