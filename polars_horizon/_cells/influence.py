"""From a metric's terms of influence to its spread over the independent units."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import partial, reduce

import polars as pl

from .._vectors.groups import GroupTotals
from .._vectors.values import Formula, Reader, Scalar, Vector
from .cells import Cells, Influence


def influence(cells: Cells, terms: Sequence[Influence]) -> Formula:
    """Each subject's weight times the estimate's derivative in it, with G refitted."""
    formulas = [term.formula for term in terms if term.censoring is None]
    for censoring in dict.fromkeys(term.censoring for term in terms if term.censoring):
        by_mass = [term.formula for term in terms if term.censoring is censoring]
        through_g = cells.vector(partial(_sum, by_mass))
        formulas += filter(None, [through_g.read, censoring.estimation(through_g)])
    return partial(_sum, formulas)


def _sum(formulas: Sequence[Formula], c: Reader) -> pl.Expr:
    return reduce(operator.add, (formula(c) for formula in formulas))


def spread(cells: Cells, terms: Sequence[Influence]) -> Vector:
    """Influence values by independent unit, scaled so that their squares sum to the variance."""
    by_subject, clusters, n = influence(cells, terms), cells.shared(_clusters), n_units(cells)

    def scaled(c: Reader) -> pl.Expr:
        by_unit = by_subject(c) if clusters is None else clusters.totals(c, by_subject(c))
        return by_unit * (c[n] / (c[n] - 1)).sqrt()

    return cells.vector(scaled)


def n_units(cells: Cells) -> Scalar:
    return cells.shared(_n_units)


def _n_units(cells: Cells) -> Scalar:
    up = cells.follow_up
    if "cluster" not in cells.design.subject:
        return up.n_scored
    cluster, mature = up.inputs.cohorts.vector("cluster"), up.is_mature
    return cells.scalar(
        lambda c: (c[cluster].filter(c[mature]) if mature else c[cluster]).n_unique().cast(pl.Int64)
    )


def _clusters(cells: Cells) -> GroupTotals | None:
    if "cluster" not in cells.design.subject:
        return None
    return GroupTotals(cells.sheet, cells.follow_up.inputs.cohorts.vector("cluster"))
