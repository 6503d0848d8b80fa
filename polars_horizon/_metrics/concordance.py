"""Harrell's C (Harrell et al. 1982) and Uno's C (Uno et al. 2011).

A case at time T is compared with the others at risk then, apart from cases at T. C is the weighted
share of those pairs in which the case has the higher score. A pair weighs 1 for Harrell and
1 / G(T-)^2 for Uno, times both sampling weights. A subject with a competing event at S stays a
partner of later cases, with 1 / [G(T-) G(S-)] for Uno (Wolbers et al. 2014).
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from .._cells.cells import Cells, Influence
from .._cells.sizes import Sizes
from .._censoring.base import Uncensored
from .._censoring.kaplan_meier import KaplanMeierModel
from .._follow_up.mass import Mass
from .._input.censoring import ByRisk
from .._vectors.formulas import share
from .._vectors.values import Formula, Reader, Scalar
from . import uno_strata
from .base import Definition, Score, unsupported
from .pairs import Meetings, all_cases, at_risk_after, past_cases, ranks, won_in_all, yet_to_enter


class Pairs(NamedTuple):
    """One kind of pair. `influence` is given each meeting's and each partner's part in the lead."""

    meetings: Meetings
    weight: Mass  # of each meeting
    influence: Callable[[Formula, Formula], Sequence[Influence]]
    won: Scalar | None = None  # the weighted total, where there is a quicker way to it


def concordance(cells: Cells, kinds: Sequence[Pairs]) -> Score:
    def won(c: Reader, kind: Pairs) -> pl.Expr:
        return c[kind.won] if kind.won else kind.weight.dot(c, c[kind.meetings.won])

    concordant = cells.scalar(lambda c: pl.sum_horizontal(won(c, kind) for kind in kinds))
    comparable = cells.scalar(
        lambda c: pl.sum_horizontal(kind.weight.dot(c, c[kind.meetings.met]) for kind in kinds)
    )
    estimate = cells.scalar(lambda c: share(c[concordant], c[comparable]))
    return Score(
        estimate,
        lambda c: {"no_cases": c[cells.cases.total] == 0, "no_controls": c[comparable] == 0},
        [term for kind in kinds for term in _terms(kind, estimate, comparable)],
        size=cells.shared(Sizes).pairs,
    )


def _terms(kind: Pairs, estimate: Scalar, comparable: Scalar) -> Sequence[Influence]:
    meetings, weight = kind.meetings, kind.weight
    return kind.influence(
        lambda c: weight.times(c, c[meetings.won] - c[estimate] * c[meetings.met], c[comparable]),
        lambda c: meetings.lead_of_partners(c, weight, estimate) / c[comparable],
    )


def _later_subjects(cells: Cells) -> Meetings:
    if not cells.design.shares_scores:
        return at_risk_after(cells, *cells.shared(past_cases))
    # One count serves all horizons.
    return at_risk_after(cells, *cells.shared(all_cases)).first(cells.labels.n_cases)


def _later_pairs(cells: Cells, meetings: Meetings) -> Pairs:
    up, g = cells.follow_up, cells.censoring.g
    # G may be 0 at an event that has no partner, which then needs no weight.
    squared = cells.sheet.like([g], lambda c: (c[g] * c[g]).replace(0, float("inf")))
    weight = up.weight.of(lambda c, v: v.gather(c[up.case_at]), cells.labels.n_cases, squared)

    def influence(of_cases: Formula, of_partners: Formula) -> list[Influence]:
        # The case's weight enters once, and its 1 / G twice.
        return [
            Influence(lambda c: cells.labels.per_subject(c, of_cases(c) * 2), cells.censoring),
            Influence(lambda c: cells.labels.per_subject(c, -of_cases(c))),
            Influence(lambda c: up.risk_sets.by_subject(c, of_partners(c))),
        ]

    if not up.weight.is_uniform or cells.with_influence or cells.design.horizons_per_score > 2:
        return Pairs(meetings, weight, influence)
    won = won_in_all(cells, cells.vector(lambda c: up.is_case(c) / c[squared]))
    if (joins := up.risk_sets.joins) is None:
        return Pairs(meetings, weight, influence, won)
    absent = cells.base.shared(yet_to_enter, joins)
    net = cells.scalar(lambda c: c[won] - weight.dot(c, c[absent.won]))
    return Pairs(meetings, weight, influence, net)


def _competing_pairs(cells: Cells) -> list[Pairs]:
    if not cells.design.competing:
        return []
    up, sheet, rank = cells.follow_up, cells.sheet, cells.base.shared(ranks)
    meetings = Meetings(
        cells,
        sheet.gather(rank, up.competing_at),
        cells.of_events(up.competing_at).varying,
        query=sheet.gather(rank, up.case_at),
        low=cells.vector(lambda c: c[up.case_at] * 0),
        high=cells.vector(lambda c: c[up.competing_at].search_sorted(c[up.case_at], "left")),
    )

    def influence(of_cases: Formula, of_partners: Formula) -> list[Influence]:
        def term(c: Reader) -> pl.Expr:
            non_cases = of_partners(c).extend_constant(0.0, c[cells.labels.n_beyond])
            return cells.labels.per_subject(c, of_cases(c), non_cases)

        return [Influence(term, cells.censoring)]

    return [Pairs(meetings, cells.cases.mass, influence)]


def unweighted(cells: Cells) -> Cells:
    return cells.weighted_by(Uncensored(cells.follow_up))


def _harrell(cells: Cells) -> Score:
    plain = cells.shared(unweighted)
    pairs = [_later_pairs(plain, cells.shared(_later_subjects)), *_competing_pairs(plain)]
    return concordance(plain, pairs)._replace(needs_masses=False)


def _uno(cells: Cells) -> Score:
    design = cells.design
    if (design.marginal and not design.by_risk) or design.binary or design.mature:
        later = _later_pairs(cells, cells.shared(_later_subjects))
        return concordance(cells, [later, *_competing_pairs(cells)])
    # Without a horizon, no group of risk is followed for long enough to have its own curve.
    ungrouped = isinstance(design.censoring, ByRisk) and not design.has_horizon
    if not isinstance(cells.censoring, KaplanMeierModel) or ungrouped:
        return unsupported(cells)
    met = uno_strata.StratumMeetings(cells, cells.censoring)
    score = concordance(
        cells, [Pairs(met.meetings, met.weight, met.influence), *_competing_pairs(cells)]
    )
    return score._replace(
        undefined=lambda c: {"no_follow_up": c[met.unobservable]} | score.undefined(c),
        problem=met.problem,
    )


HARRELL_C = Definition(
    "harrell_c",
    "Harrell's C",
    _harrell,
    "logit",
    reference_value=0.5,
    better="higher",
    needs_probability=False,
    needs_horizon=False,
)
UNO_C = replace(HARRELL_C, name="uno_c", title="Uno's C", score=_uno)
