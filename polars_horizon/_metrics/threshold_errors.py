"""The standard errors of a whole curve over thresholds, without influence values at each one.

Let d be a subject's mass times the slope of its part of the confusion table. If G is known, the
variance is the sum of d^2. Estimating it by Kaplan-Meier takes away the sum over all pairs of
d_i d_j C_ij, where C_ij is Greenwood's sum for the censorings before the earlier of the two.
Both sums split into totals over each part, which running totals in order of score give.
"""

from __future__ import annotations

import polars as pl

from .._cells.cells import Cells
from .._cells.labels import Group
from .._cells.ranking import keys_of
from .._censoring.base import Uncensored
from .._censoring.kaplan_meier import KaplanMeierModel
from .._follow_up.mass import Mass
from .._vectors.formulas import from_here_on, positions
from .._vectors.values import Formula, Reader, Scalar
from .._vectors.wavelet import outranked
from .thresholds import Confusion, Slopes


def applies(cells: Cells) -> bool:
    design, censoring = cells.design, cells.censoring
    if design.competing or design.delayed or "cluster" in design.subject:
        return False
    if isinstance(censoring, KaplanMeierModel):
        return censoring.strata is None and cells.follow_up.weight.is_uniform
    return isinstance(censoring, Uncensored)


def standard_error(table: Confusion, slopes: Slopes, n_cuts: int) -> Scalar:
    cells = table.cells

    def by_part(c: Reader, is_case: bool, positive: bool) -> pl.Expr:
        """Without competing events, the controls are the non-cases."""
        names = ["cases"] if is_case else ["non_cases", "controls"]
        own = (f(c) for (who, side), f in slopes.items() if who in names and side == positive)
        return sum(own, pl.lit(0.0))

    def slope(is_case: bool, positive: bool) -> Scalar:
        return cells.scalar(lambda c: by_part(c, is_case, positive))

    found, missed = slope(True, True), slope(True, False)
    alarm, cleared = slope(False, True), slope(False, False)

    def total(c: Reader, members: Group, above: pl.Expr, below: pl.Expr) -> pl.Expr:
        return above * c[table.side(members, True)] + below * c[table.side(members, False)]

    def if_g_were_known(c: Reader) -> pl.Expr:
        cases, others = (cells.shared(_squared, group) for group in (cells.cases, cells.non_cases))
        of_cases = total(c, cases, c[found] ** 2, c[missed] ** 2)
        return of_cases + total(c, others, c[alarm] ** 2, c[cleared] ** 2)

    def saved_by_estimating_g(c: Reader) -> pl.Expr:
        if not isinstance(cells.censoring, KaplanMeierModel):
            return pl.lit(0.0)
        pairs = cells.shared(_Pairs, cells.censoring, table, n_cuts)
        # The pairs of a positive case with a lower one, less those of two positives.
        mixed = c[table.side(pairs.with_lower, True)] - c[table.side(pairs.with_higher, True)]
        two_cases = (
            c[found] ** 2 * c[table.side(pairs.with_higher, True)]
            + c[missed] ** 2 * c[table.side(pairs.with_lower, False)]
            + c[found] * c[missed] * mixed
        )
        controls = total(c, cells.non_cases, c[alarm], c[cleared])
        case_and_control = 2 * controls * total(c, pairs.with_control, c[found], c[missed])
        return two_cases + case_and_control + controls**2 * c[pairs.at_horizon]

    n = cells.follow_up.n_scored
    variance = cells.scalar(lambda c: if_g_were_known(c) - saved_by_estimating_g(c))
    return cells.scalar(lambda c: (c[variance].clip(0) * c[n] / (c[n] - 1)).sqrt())


def _squared(cells: Cells, group: Group) -> Group:
    mass = group.mass
    if not mass.is_uniform:
        return Group(group.scores, mass.scaled(mass.read))
    square = cells.scalar(lambda c: mass.typical(c) ** 2)
    return Group(group.scores, Mass(cells.sheet, square, mass.size))


class _Pairs:
    """The cases, each with the sum of m_i m_j C_ij over some of its pairs as its mass.

    A pair of cases counts in both orders. Two that no cut separates are half higher and half lower.
    """

    def __init__(
        self, cells: Cells, censoring: KaplanMeierModel, table: Confusion, n_cuts: int
    ) -> None:
        up, sheet, cases = cells.follow_up, cells.sheet, cells.cases
        greenwood, mass = censoring.fit.greenwood, cases.mass.vector
        self.at_horizon = cells.scalar(
            lambda c: c[greenwood].head(c[up.n_past]).last().fill_null(0.0)
        )
        own = sheet.gather(greenwood, up.case_at)
        product = cells.vector(lambda c: c[mass] * c[own])

        keys = cells.shared(keys_of, cases.scores)
        band = cells.vector(lambda c: c[table.cuts.keys].search_sorted(c[keys], "right"))
        here = cells.vector(lambda c: positions(c[band]))
        first = cells.vector(lambda c: c[here] * 0)
        end = cells.vector(lambda c: c[first] + c[here].len())
        earlier = outranked(sheet, band, band, first, here, product, n_cuts)
        later = outranked(sheet, band, band, here, end, mass, n_cuts)

        def lower(c: Reader) -> pl.Expr:
            return c[earlier] + c[own] * c[later]

        def every(c: Reader) -> pl.Expr:
            return c[product].cum_sum() - c[product] + c[own] * from_here_on(c[mass])

        def group(factor: Formula) -> Group:
            return Group(cases.scores, cases.mass.scaled(factor))

        self.with_control = group(own.read)
        self.with_lower = group(lambda c: 2 * lower(c))
        self.with_higher = group(lambda c: 2 * (every(c) - lower(c)))
