"""Uno's C when censoring is stratified.

A pair weighs 1 / [G(T-|case's stratum) G(T-|partner's stratum)], so each case meets each stratum
separately: all cases meet the first stratum, then the second, and so on.
"""

from __future__ import annotations

import polars as pl

from .._base.errors import problem
from .._cells.cells import Cells, Influence
from .._follow_up.mass import Mass
from .._vectors.formulas import between, positions, ratio, running_total, within
from .._vectors.values import Formula, Reader, Vector
from .pairs import Meetings, past_cases, ranks

_MOST_MEETINGS = 5_000_000


class StratumMeetings:
    def __init__(self, cells: Cells, strata: Vector) -> None:
        up, sheet, n_cases = cells.follow_up, cells.sheet, cells.labels.n_cases
        self._cells, self._strata = cells, strata
        count = cells.scalar(lambda c: c[strata].max().fill_null(0) * c[n_cases])
        self.problem = cells.scalar(
            lambda c: problem(
                "too_many_strata_for_uno",
                "Uno's C sets each case against each censoring stratum, which makes {count} "
                "meetings, and the limit is {limit:,}. Use fewer {@strata}, or Harrell's C.",
                count=pl.when(c[count] > _MOST_MEETINGS).then(c[count]),
                limit=_MOST_MEETINGS,
            )
        )
        self._count = cells.scalar(lambda c: c[count] * (c[count] <= _MOST_MEETINGS))
        numbers = cells.vector(lambda c: pl.int_range(c[self._count]))
        case = self._case = cells.vector(lambda c: c[numbers] % c[n_cases])

        # The partners are listed stratum by stratum.
        unsorted = cells.vector(
            lambda c: (c[strata].cast(pl.Int64) - 1) * c[up.n] + positions(c[strata])
        )
        order = self._order = cells.vector(lambda c: c[unsorted].arg_sort())
        places = sheet.gather(unsorted, order)

        def place(position: Formula) -> Vector:
            """Where a position in time falls among the subjects of the stratum that is met."""
            return cells.vector(
                lambda c: c[places].search_sorted(
                    c[numbers] // c[n_cases] * c[up.n] + position(c), "left"
                )
            )

        cases, rank = cells.shared(past_cases), cells.shared(ranks)
        first, own = place(lambda c: pl.lit(0)), place(lambda c: c[cases.at].gather(c[case]))

        def partners_g(c: Reader) -> pl.Expr:
            before = pl.lit(1.0).append(c[cells.censoring.g].gather(c[order])).gather(c[own])
            return pl.when(c[own] > c[first]).then(before).otherwise(1.0)

        g = cells.vector(partners_g)
        mass = cells.vector(lambda c: c[cells.cases.mass].gather(c[case]))
        self.weight = Mass(sheet, cells.vector(lambda c: ratio(c[mass], c[g])), self._count)
        self.meetings = Meetings(
            cells,
            sheet.gather(rank, order),
            up.weight.at(order).varying,
            query=cells.vector(lambda c: c[rank].gather(c[cases.at]).gather(c[case])),
            low=place(lambda c: c[cases.untied].gather(c[case])),
            high=place(up.n.read),
        )
        self.unobservable = cells.scalar(
            lambda c: (
                (c[g] == 0)
                & (c[mass] > 0)
                & (within(c[case], pl.Expr.sum, c[self.meetings.met]) > 0)
            ).any()
        )

    def influence(self, of_meetings: Formula, of_partners: Formula) -> list[Influence]:
        cells, up, n_cases = self._cells, self._cells.follow_up, self._cells.labels.n_cases

        def as_case(c: Reader) -> pl.Expr:
            totals = within(c[self._case], pl.Expr.sum, of_meetings(c)).head(c[n_cases])
            filled = totals.extend_constant(0.0, c[n_cases] - totals.len())
            return cells.labels.per_subject(c, filled)

        def partners_g(c: Reader) -> pl.Expr:
            """Each meeting's part, given to the last of its stratum's subjects before the case."""
            block = (c[self._strata].cast(pl.Int64) - 1) * c[n_cases]
            earlier = c[up.case_at].search_sorted(positions(block), "right")
            bounds = (
                bound.clip(0, c[self._count]) for bound in (block + earlier, block + c[n_cases])
            )
            later = between(running_total(of_meetings(c)), *bounds)
            return within(c[self._strata], lambda v: v - v.shift(-1, fill_value=0), later)

        # The partners' G is no part of a mass, so what it would add as one is taken back.
        return [
            Influence(lambda c: as_case(c) + partners_g(c), cells.censoring),
            Influence(lambda c: of_partners(c).gather(c[self._order].arg_sort()) - partners_g(c)),
        ]
