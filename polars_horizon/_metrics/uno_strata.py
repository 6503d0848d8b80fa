"""Uno's C when censoring is stratified.

A pair weighs 1 / [G(T-|case's stratum) G(T-|partner's stratum)], so each case meets each stratum
separately: all cases meet the first stratum, then the second, and so on.
"""

from __future__ import annotations

from dataclasses import replace

import polars as pl

from .._base.errors import problem
from .._cells.cells import Cells, Influence
from .._censoring.kaplan_meier import DelayedEntryModel, KaplanMeierModel
from .._follow_up.mass import Mass
from .._vectors.formulas import between, positions, ratio, running_total, within
from .._vectors.values import Formula, Reader, Vector
from .pairs import Meetings, past_cases, ranks

_MOST_MEETINGS = 5_000_000


class StratumMeetings:
    def __init__(self, cells: Cells, model: KaplanMeierModel) -> None:
        up, sheet, n_cases = cells.follow_up, cells.sheet, cells.labels.n_cases
        strata, sets = model.strata, up.risk_sets
        assert strata is not None
        self._cells, self._model, self._strata = cells, model, strata
        count = cells.scalar(lambda c: c[strata].max().fill_null(0) * c[n_cases])
        self.problem = cells.scalar(
            lambda c: problem(
                "too_many_strata_for_uno",
                "Uno's C sets each case against each censoring stratum, which makes {count} "
                "meetings, and the limit is {limit:,}. Use fewer {@strata}, one curve with "
                "{@censoring:ph.KaplanMeier()}, or Harrell's C.",
                count=pl.when(c[count] > _MOST_MEETINGS).then(c[count]),
                limit=_MOST_MEETINGS,
            )
        )
        self._count = cells.scalar(
            lambda c: pl.when(c[count] <= _MOST_MEETINGS).then(c[count]).otherwise(0)
        )
        numbers = cells.vector(lambda c: pl.int_range(c[self._count]))
        case = self._case = cells.vector(lambda c: c[numbers] % c[n_cases])

        class Listing:
            """Subjects, or the items of their timeline, stratum by stratum."""

            def __init__(self, labels: Vector) -> None:
                unsorted = cells.vector(
                    lambda c: (c[labels].cast(pl.Int64) - 1) * 2**32 + positions(c[labels])
                )
                self.order = cells.vector(lambda c: c[unsorted].arg_sort())
                self._places = sheet.gather(unsorted, self.order)

            def place(self, position: Formula) -> Vector:
                """Where a position in time falls within the stratum that each meeting is with."""
                return cells.vector(
                    lambda c: c[self._places].search_sorted(
                        c[numbers] // c[n_cases] * 2**32 + position(c), "left"
                    )
                )

        subjects = Listing(strata)
        items = subjects if up.entry is None else Listing(sets.on_timeline(strata))
        self._order, signed = items.order, sets.signed(up.weight)
        cases, rank = cells.shared(past_cases), cells.shared(ranks)
        self.meetings = Meetings(
            cells,
            sheet.gather(sets.on_timeline(rank), items.order),
            signed and sheet.gather(signed, items.order),
            query=cells.vector(lambda c: c[rank].gather(c[cases.at]).gather(c[case])),
            low=items.place(lambda c: sets.after(c, c[cases.untied]).gather(c[case])),
            high=items.place(lambda c: pl.lit(2**32 - 1, pl.Int64)),
        )

        first = subjects.place(lambda c: pl.lit(0))
        own = subjects.place(lambda c: c[cases.at].gather(c[case]))

        def curve(c: Reader) -> pl.Expr:
            before = pl.lit(1.0).append(c[model.fit.curve].gather(c[subjects.order])).gather(c[own])
            return pl.when(c[own] > c[first]).then(before).otherwise(1.0)

        g = left = cells.vector(curve)
        if isinstance(model, DelayedEntryModel):
            low = items.place(lambda c: (sets.after(c, c[cases.at] + 1) - 1).gather(c[case]))
            self._at_risk = replace(self.meetings, low=low).met

            def seen(c: Reader) -> pl.Expr:
                sizes = c[model.size].gather(c[subjects.order]).append(pl.lit(0.0))
                expected = sizes.gather(c[first]) * c[left]
                # A sum over nobody leaves a trace of rounding.
                anyone = (c[self._at_risk] > 1e-12 * c[up.weight.total]) & (expected > 0)
                return pl.when(anyone).then(c[self._at_risk] / expected).otherwise(float("inf"))

            g = cells.vector(seen)
        mass = cells.vector(lambda c: c[cells.cases.mass].gather(c[case]))
        self.weight = Mass(sheet, cells.vector(lambda c: ratio(c[mass], c[g])), self._count)
        self.unobservable = cells.scalar(
            lambda c: (
                (c[g] == 0)
                & (c[mass] > 0)
                & (within(c[case], pl.Expr.sum, c[self.meetings.met]) > 0)
            ).any()
        )

    def influence(self, of_meetings: Formula, of_partners: Formula) -> list[Influence]:
        cells, up, n_cases = self._cells, self._cells.follow_up, self._cells.labels.n_cases
        model, strata, parts = self._model, self._strata, self._cells.vector(of_meetings)

        def as_case(c: Reader) -> pl.Expr:
            totals = within(c[self._case], pl.Expr.sum, c[parts]).head(c[n_cases])
            filled = totals.extend_constant(0.0, c[n_cases] - totals.len())
            return cells.labels.per_subject(c, filled)

        def from_position(c: Reader, values: pl.Expr, position: pl.Expr) -> pl.Expr:
            """For each subject, the sum over its stratum's meetings from that position on."""
            block = (c[strata].cast(pl.Int64) - 1) * c[n_cases]
            earlier = c[up.case_at].search_sorted(position, "left")
            bounds = (
                bound.clip(0, c[self._count]) for bound in (block + earlier, block + c[n_cases])
            )
            return between(running_total(values), *bounds)

        later = cells.vector(lambda c: from_position(c, c[parts], positions(c[strata]) + 1))

        def by_partners_g(c: Reader) -> pl.Expr:
            by_curve, joins = model.fit.influence(c, later), up.risk_sets.joins
            if not isinstance(model, DelayedEntryModel) or joins is None:
                return by_curve
            each = ratio(c[parts], c[self._at_risk])
            by_risk_sets = from_position(c, each, c[joins]) - from_position(
                c, each, positions(c[strata]) + 1
            )
            of_stratum = cells.vector(
                lambda c: from_position(c, c[parts], c[joins] * 0) * c[strata].is_first_distinct()
            )
            return model.of_sizes(c, of_stratum) - up.weight.times(c, by_risk_sets) - by_curve

        def as_partner(c: Reader) -> pl.Expr:
            return up.risk_sets.by_subject(c, of_partners(c).gather(c[self._order].arg_sort()))

        return [Influence(as_case, model), Influence(as_partner), Influence(by_partners_g)]
