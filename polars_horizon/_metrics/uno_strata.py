"""Uno's C when censoring is stratified.

A pair weighs 1 / [G(T-|case's stratum) G(T-|partner's stratum)], so each case meets each stratum
separately. Vectors named `meeting_*` hold every case's meeting with the first stratum, then with
the second, and so on.
"""

from __future__ import annotations

import polars as pl

from .._censoring.kaplan_meier import weights
from .._labels import per_subject
from .._vectors.formulas import constant, positions, ratio, running_total, within
from .._vectors.table import Row, Table
from .base import Request, Score, share
from .pairs import between, outranked


def score(cells: Table, request: Request) -> Score:
    cells = _with_meetings(cells, request).scalars(
        concordant=lambda c: c.meeting_weight.dot(c.meeting_won),
        comparable=lambda c: c.meeting_weight.dot(c.meeting_partners),
        unobservable=lambda c: (
            (c.meeting_g == 0) & (c.case_mass.gather(c.meeting_case) > 0)
        ).any(),
    )

    def undefined(c: Row) -> dict[str, pl.Expr]:
        return {
            "no_follow_up": c.unobservable,
            "no_cases": c.case_total == 0,
            "no_controls": c.comparable == 0,
        }

    if request.influence:
        cells = _with_influence_parts(cells, request)
    return Score(
        cells,
        estimate=lambda c: share(c.concordant, c.comparable),
        undefined=undefined,
        # `partner_g` acts on G alone, so what it would add by way of the weights is taken back.
        through_mass=lambda c: c.as_case + c.partner_g,
        direct=lambda c: c.as_partner - c.partner_g,
    )


def _with_meetings(cells: Table, request: Request) -> Table:
    cells = cells.vectors(
        block=lambda c: c.stratum.cast(pl.Int64) - 1,
        meeting=lambda c: pl.int_range(c.stratum.max().fill_null(0) * c.n_cases),
    )
    cells = cells.vectors(
        places=lambda c: c.block * c.n + positions(c.block),
        meeting_case=lambda c: c.meeting % c.n_cases,
        meeting_base=lambda c: c.meeting // c.n_cases * c.n,
    )
    cells = cells.vectors(by_stratum=lambda c: c.places.arg_sort()).gather(["places"], "by_stratum")

    def place(c: Row, position: pl.Expr | int) -> pl.Expr:
        """Where a position in time falls among the subjects of the stratum that is met."""
        return c.places.search_sorted(c.meeting_base + position, "left")

    def g(c: Row) -> pl.Expr:
        at = place(c, c.case_at.gather(c.meeting_case))
        before = pl.lit(1.0).append(c.g.gather(c.by_stratum)).gather(at)
        return pl.when(at > place(c, 0)).then(before).otherwise(1.0)

    cells = cells.vectors(
        meeting_g=g,
        entry=lambda c: c.rank.gather(c.by_stratum),
        partner_weight=lambda c: weights(cells, c).gather(c.by_stratum),
        query=lambda c: c.rank.gather(c.case_at).gather(c.meeting_case),
        low=lambda c: place(c, c.pairs_start.gather(c.meeting_case)),
        high=lambda c: place(c, c.n),
    ).alias(meeting_rank="query")
    cells = cells.vectors(
        meeting_weight=lambda c: ratio(c.case_mass.gather(c.meeting_case), c.meeting_g),
        meeting_partners=lambda c: between(running_total(c.partner_weight), c.low, c.high),
    )
    weight = "partner_weight" if request.design.weighted else None
    return outranked(cells, "meeting_won", weight, request.design.most_subjects)


def _with_influence_parts(cells: Table, request: Request) -> Table:
    def own_block(c: Row, starts: pl.Expr) -> pl.Expr:
        """For each subject, the end of its stratum's meetings with cases that start by then."""
        count = starts.search_sorted(positions(c.rank), "right")
        return (c.block * c.n_cases + count).cast(pl.UInt32)

    cells = cells.scalars(so_far=lambda c: c.concordant / c.comparable)
    cells = cells.alias(entry="meeting_rank", query="rank").vectors(
        low=lambda c: (c.block * c.n_cases).cast(pl.UInt32),
        high=lambda c: own_block(c, c.pairs_start.head(c.n_cases)),
        meeting_part=lambda c: (
            c.meeting_weight * (c.meeting_won - c.so_far * c.meeting_partners) / c.comparable
        ),
    )
    cells = cells.vectors(
        compared=lambda c: between(running_total(c.meeting_weight), c.low, c.high),
        later_parts=lambda c: between(
            running_total(c.meeting_part), own_block(c, c.case_at), c.low + c.n_cases
        ),
    )

    def as_case(c: Row) -> pl.Expr:
        parts = within(c.meeting_case, pl.Expr.sum, c.meeting_part).head(c.n_cases)
        return per_subject(c, parts, constant(0.0, c.non_case_score))

    return outranked(cells, "beaten", "meeting_weight", request.design.most_subjects).vectors(
        as_case=as_case,
        as_partner=lambda c: c.weight * (c.compared * (1 - c.so_far) - c.beaten) / c.comparable,
        partner_g=lambda c: within(c.block, lambda v: v - v.shift(-1, fill_value=0), c.later_parts),
    )
