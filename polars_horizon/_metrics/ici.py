"""The smooth calibration curve, and its gaps from the risks (Austin and Steyerberg 2019).

The smoother is a logistic regression, weighted by mass, on a restricted cubic spline of
logit(risk). ICI is the mean gap over all subjects, and E50, E90 and Emax are its quantiles.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import polars as pl

from .._cells.cells import Cells, Influence
from .._cells.influence import spread
from .._vectors.callbacks import each_row
from .._vectors.formulas import running_total
from .._vectors.values import Conditions, Reader, Scalar, Vector
from .base import Definition, Score
from .calibration_fit import logistic_sample, unfit


def _smooth(cells: Cells, logits: Vector, with_influence: bool = False) -> list[Vector]:
    from .regression import MOST_TERMS, smooth

    function = partial(each_row, partial(smooth, with_influence))
    outputs = 1 + 2 * MOST_TERMS if with_influence else 1
    return cells.sheet.in_numpy(function, logits, *cells.shared(logistic_sample), outputs=outputs)


def curve_at(cells: Cells, risks: Vector) -> Score:
    """The observed risk at each of these, as points."""
    logits = cells.vector(lambda c: (c[risks] / (1 - c[risks])).log())
    curve, *extras = _smooth(cells, logits, cells.with_influence)

    def se() -> Scalar:
        # The curve is a function of a few coefficients, so their spreads are all that it needs.
        _, *parts = (curve, *extras) if extras else _smooth(cells, logits, True)
        slopes, pulls = parts[: len(parts) // 2], parts[len(parts) // 2 :]
        censoring = cells.for_calibration.censoring
        spreads = [spread(cells, [Influence(pull.read, censoring)]) for pull in pulls]

        def variance(c: Reader) -> pl.Expr:
            each = list(zip(slopes, spreads, strict=True))
            return pl.sum_horizontal(c[a] * c[b] * c[u].dot(c[v]) for a, u in each for b, v in each)

        return cells.sheet.point(cells.vector(lambda c: variance(c).sqrt()))

    observed = cells.sheet.point(curve)
    return Score(observed, unfit(cells, observed), se=se)


def _gaps(cells: Cells) -> tuple[Vector, Conditions]:
    people = cells.population
    curve = _smooth(cells, cells.shared(logistic_sample)[0])[0]
    gaps = cells.vector(lambda c: (c[curve] - c[people.risk]).abs().fill_nan(0.0))
    return gaps, unfit(cells, cells.scalar(lambda c: c[curve].max()))


def _mean(cells: Cells) -> Score:
    (gaps, undefined), people = cells.shared(_gaps), cells.population
    return Score(cells.scalar(lambda c: people.mass.dot(c, c[gaps]) / c[people.total]), undefined)


def _sorted_gaps(cells: Cells) -> tuple[Vector, Vector]:
    """The gaps in order, and the weight up to each, in units of the lightest subject's."""
    gaps, mass = cells.shared(_gaps)[0], cells.population.mass
    order = cells.vector(lambda c: c[gaps].arg_sort())

    def reached(c: Reader) -> pl.Expr:
        return running_total(c[mass].gather(c[order]) / c[mass].filter(c[mass] > 0).min())

    return cells.sheet.gather(gaps, order), cells.vector(reached)


def _quantile(level: float, cells: Cells) -> Score:
    """The usual interpolation between order statistics, as if a weight were so many rows.

    That is the mean gap over a stretch of the weight that is one subject long.
    """
    gaps, reached = cells.shared(_sorted_gaps)

    def interpolated(c: Reader) -> pl.Expr:
        within_stretch = (c[reached] - level * (c[reached].last() - 1)).clip(0, 1).diff().slice(1)
        return c[gaps].dot(within_stretch) / within_stretch.sum()

    return Score(cells.scalar(interpolated), cells.shared(_gaps)[1])


ICI = Definition(
    "ici", "Integrated calibration index", _mean, interval="none", reference_value=0, better="lower"
)
QUANTILES = [
    replace(ICI, name=name, title=name.capitalize(), score=partial(_quantile, level))
    for name, level in (("e50", 0.5), ("e90", 0.9), ("emax", 1.0))
]
