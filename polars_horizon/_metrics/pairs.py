"""Cases against their partners, without listing the pairs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import polars as pl

from .._cells.cells import Cells
from .._cells.ranking import in_order, keys_of
from .._cohort.subjects import CASE
from .._follow_up.mass import Mass
from .._vectors.formulas import between, positions, running_total
from .._vectors.inversions import Inversions
from .._vectors.values import Reader, Scalar, Vector
from .._vectors.wavelet import outranked


@dataclass(frozen=True)
class Meetings:
    """In each meeting, a case's `query` faces the partners' ranks from `low` up to `high`.

    Neither bound ever falls from one meeting to the next.
    """

    cells: Cells
    partner: Vector
    weight: Vector | None  # of each partner, unless all are 1
    query: Vector
    low: Vector
    high: Vector
    # A longer list of meetings, of which these are the first. Its counts are then reused.
    part_of: Meetings | None = None
    copies: int = 1  # how many ranks a subject may have

    @cached_property
    def won(self) -> Vector:
        """The weight of the partners that each case outranks, and half of the tied."""
        sheet, largest = self.cells.sheet, min(self.cells.design.most_subjects * self.copies, 2**31)
        parts = self.partner, self.query, self.low, self.high, self.weight
        if self.part_of is not None:
            whole = self.part_of.won
            return sheet.lists(lambda c: c[whole].list.head(c[self.low].list.len()))
        return outranked(sheet, *parts, largest)

    @cached_property
    def met(self) -> Vector:
        """The weight of each case's partners."""
        if (weight := self.weight) is None:
            return self.cells.vector(lambda c: (c[self.high] - c[self.low]).cast(pl.Float64))
        return self.cells.vector(
            lambda c: between(running_total(c[weight]), c[self.low], c[self.high])
        )

    def first(self, count: Scalar) -> Meetings:
        def head(vector: Vector) -> Vector:
            return self.cells.sheet.lists(lambda c: c[vector].list.head(c[count]))

        query, low, high = map(head, (self.query, self.low, self.high))
        return replace(self, query=query, low=low, high=high, part_of=self)

    def lead_of_partners(self, c: Reader, weight: Mass, estimate: Scalar) -> pl.Expr:
        """For each partner, the won pairs that it is in, less the estimate's share of them all."""

        def begun_by(bounds: Vector) -> Vector:
            return self.cells.vector(
                lambda c: c[bounds].search_sorted(positions(c[self.partner]), "right")
            )

        low, high = begun_by(self.high), begun_by(self.low)
        back = Meetings(
            self.cells, self.query, weight.varying, self.partner, low, high, copies=self.copies
        )
        lead = c[back.met] * (1 - c[estimate]) - c[back.won]
        return lead if self.weight is None else lead * c[self.weight]


class Cases(NamedTuple):
    at: Vector  # their positions in time order
    untied: Vector  # for each, the position after the cases at its time


def ranks(cells: Cells) -> Vector:
    keys = cells.shared(keys_of, cells.everyone.scores)
    return cells.vector(lambda c: (c[keys].rank("dense") - 1).fill_null(0))


def all_cases(cells: Cells) -> Cases:
    """Whatever their time."""
    up = cells.follow_up
    return _cases(cells, cells.vector(lambda c: (c[up.fate] == CASE).arg_true()))


def past_cases(cells: Cells) -> Cases:
    return _cases(cells, cells.follow_up.case_at)


def _cases(cells: Cells, at: Vector) -> Cases:
    time = cells.sheet.gather(cells.follow_up.time, at)

    def untied(c: Reader) -> pl.Expr:
        return c[at].gather(c[time].search_sorted(c[time], "right") - 1) + 1

    return Cases(at, cells.vector(untied))


def won_in_all(cells: Cells, weight: Vector) -> Scalar:
    """Each case's `weight` times the later subjects that it outranks, summed.

    This is quicker than `Meetings`, but needs subjects who are all at risk and weigh the same.
    """
    order, ties, inversions = cells.base.shared(_by_score)
    below = inversions.weighted(weight)
    return cells.scalar(
        lambda c: c[below] + c[weight].gather(c[order].head(c[ties].len())).dot(c[ties]) / 2
    )


def _by_score(cells: Cells) -> tuple[Vector, Vector, Inversions]:
    """Subjects in order of score; each one's tied partners, if any has some; and the inversions of
    their positions in time, with cases at one time arranged so that none comes before a lower one.
    """
    up, sheet = cells.follow_up, cells.sheet
    order, ordered = cells.shared(in_order, cells.everyone.scores)
    repeats = cells.vector(
        lambda c: ((c[up.time] == c[up.time].shift()) & (c[up.fate] == CASE)).fill_null(False)
    )
    moment = cells.vector(lambda c: (~c[repeats]).cum_sum())

    def tied_partners(c: Reader) -> pl.Expr:
        run = c[ordered].search_sorted(c[ordered], "right")
        both = run.cast(pl.Int64) * 2**32 + c[moment].gather(c[order])
        return run - both.search_sorted(both, "right")

    tied = cells.scalar(lambda c: (c[ordered] == c[ordered].shift()).any())
    ties = sheet.where(tied, tied_partners, sheet.lists(lambda c: c[order].list.head(0)))
    relabelled = sheet.where(
        cells.scalar(lambda c: c[repeats].any()),
        lambda c: c[moment].gather(c[order]).rank("ordinal") - 1,
        order,
    )
    return order, ties, Inversions(sheet, relabelled, cells.design.most_subjects)


def at_risk_after(cells: Cells, at: Vector, gone: Vector) -> Meetings:
    """Each of these cases against those at risk once the first `gone` subjects have left."""
    sets, rank = cells.follow_up.risk_sets, cells.shared(ranks)
    partner, items = sets.on_timeline(rank), sets.on_timeline(cells.follow_up.fate)
    return Meetings(
        cells,
        partner,
        sets.signed(cells.follow_up.weight),
        query=cells.sheet.gather(rank, at),
        low=cells.vector(lambda c: sets.after(c, c[gone])),
        high=cells.vector(lambda c: pl.repeat(c[items].len(), c[at].len())),
    )


def yet_to_enter(cells: Cells, joins: Vector) -> Meetings:
    """Each case by the horizon against those who leave later, but are not yet at risk."""
    sheet, rank, (at, gone) = cells.sheet, cells.shared(ranks), cells.shared(past_cases)
    late = cells.vector(lambda c: positions(c[joins]).sort_by(c[joins]).tail((c[joins] > 0).sum()))
    their_joins = sheet.gather(joins, late)
    return Meetings(
        cells,
        sheet.gather(rank, late),
        None,
        query=sheet.gather(rank, at),
        low=cells.vector(lambda c: c[their_joins].search_sorted(c[gone], "left")),
        high=cells.vector(lambda c: pl.repeat(c[late].len(), c[at].len())),
    )
