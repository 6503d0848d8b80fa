"""A test of whether censoring depends on the predicted risk."""

from __future__ import annotations

import polars as pl

from .._cohort.subjects import CENSORED
from .._vectors.formulas import positions, ratio, within
from .._vectors.values import Reader, Scalar
from .cells import Cells, Influence
from .influence import spread
from .ranking import keys_of


def censoring_trend(cells: Cells) -> Scalar:
    """The log-rank test for a trend in censoring by the horizon, along the ranks of the risks.

    It is a standard normal statistic, with a robust variance, within any censoring strata.
    """
    up, sets, strata = cells.follow_up, cells.follow_up.risk_sets, cells.follow_up.strata
    keys = cells.shared(keys_of, cells.everyone.scores)
    rank = cells.vector(lambda c: c[keys].rank() / c[up.n] - 0.5)
    lost = cells.vector(lambda c: up.weight.times(c, (c[up.fate] == CENSORED) & up.past(c)))

    def ties(c: Reader) -> pl.Expr:
        tie = pl.struct(c[up.time].alias("time"), c[up.fate].alias("fate")).rle_id()
        return tie if strata is None else tie.cast(pl.Int64) * c[up.n] + c[strata]

    # Tied censorings all happen at the first of them, so their order does not matter.
    tie = cells.vector(ties)
    at_risk = cells.vector(lambda c: sets.total(c, c[up.weight], strata))
    hazard = cells.vector(
        lambda c: ratio(
            within(c[tie], pl.Expr.sum, c[lost]) * c[tie].is_first_distinct(), c[at_risk]
        )
    )
    leader = cells.vector(lambda c: within(c[tie], pl.Expr.first, positions(c[tie])))
    mean = cells.vector(
        lambda c: ratio(sets.total(c, up.weight.times(c, c[rank]), strata), c[at_risk]).gather(
            c[leader]
        )
    )

    def residual(c: Reader) -> pl.Expr:
        exposed = sets.while_at_risk(c, c[hazard], strata)
        centre = sets.while_at_risk(c, c[hazard] * c[mean], strata)
        return c[lost] * (c[rank] - c[mean]) - up.weight.times(c, c[rank] * exposed - centre)

    by_unit = spread(cells, [Influence(residual)])
    return cells.scalar(
        lambda c: ratio(c[lost].dot(c[rank] - c[mean]), c[by_unit].dot(c[by_unit]).sqrt() + 1e-9)
    )
