"""Harrell's C (Harrell et al. 1982) and Uno's C (Uno et al. 2011).

A case at time T is compared with every later subject and with the others who leave at T.
C is the weighted share of those pairs in which the case has the higher score. A pair weighs
1 for Harrell and 1 / G(T-)^2 for Uno, times both sampling weights.
"""

from __future__ import annotations

from dataclasses import replace

import polars as pl

from .._censoring.kaplan_meier import from_here_on
from .._cohort.study import Study
from .._cohort.subjects import CASE
from .._labels import per_subject
from .._vectors.formulas import constant, positions, running_total
from .._vectors.table import Formula, Row, Table
from . import uno_strata
from .base import Metric, Request, Score, share
from .pairs import outranked, with_ranks


def compare_cases(study: Study, name: str, first_partner: Formula) -> Study:
    """Give every case, whatever its time, the weight of its partners and of those it outranks."""
    if f"{name}_won" in study.scores:
        return study
    keys, at, start = study.design.cohort_keys, f"{name}_at", f"{name}_start"
    weight = f"{name}_weight" if study.design.weighted else None
    cohorts = study.cohorts.vectors(**{at: lambda c: (c.status == CASE).arg_true()})
    cohorts = cohorts.vectors(case_time=lambda c: c.time.gather(c[at]))
    cohorts = cohorts.vectors(**{start: first_partner})
    shared = {weight: "weight"} if weight else {}
    cohorts = cohorts.alias(**shared).select(*keys, at, start, *shared)
    scores = with_ranks(study.scores).join(cohorts, keys)
    scores = scores.alias(entry="rank", low=start).vectors(
        query=lambda c: c.rank.gather(c[at]), high=lambda c: pl.repeat(c.rank.len(), c[at].len())
    )

    def partners(c: Row) -> pl.Expr:
        if weight is None:
            return (c.rank.len() - c[start]).cast(pl.Float64)
        return from_here_on(c[weight]).append(pl.lit(0.0)).gather(c[start])

    scores = outranked(scores, f"{name}_won", weight, study.design.most_subjects)
    return replace(study, scores=scores.vectors(**{f"{name}_partners": partners}))


def _after_tied_cases(c: Row) -> pl.Expr:
    tied = c.case_time.search_sorted(c.case_time, "right") - c.case_time.search_sorted(
        c.case_time, "left"
    )
    # Invalid times are out of order, and could point past the end.
    return (c.time.search_sorted(c.case_time, "left") + tied).clip(upper_bound=c.time.len())


def _prepare(study: Study, request: Request) -> Study:
    return compare_cases(study, "pairs", _after_tied_cases)


def case_weights(cells: Table, c: Row) -> pl.Expr:
    return c.weight.gather(c.case_at) if "weight" in cells else constant(1.0, c.case_at)


def _concordance(cells: Table, request: Request, pair_weight: Formula, g_power: int) -> Score:
    cells = cells.vectors(
        pair_weight=pair_weight,
        won=lambda c: c.pairs_won.head(c.n_cases),
        partners=lambda c: c.pairs_partners.head(c.n_cases),
        partners_from=lambda c: c.pairs_start.head(c.n_cases),
    ).scalars(
        concordant=lambda c: c.pair_weight.dot(c.won),
        comparable=lambda c: c.pair_weight.dot(c.partners),
    )
    if request.influence:
        # Each subject now meets the cases that it is a partner of, who are the first `n_earlier`.
        cells = cells.alias(query="rank").vectors(
            entry=lambda c: c.rank.gather(c.case_at),
            low=lambda c: c.rank * 0,
            n_earlier=lambda c: c.partners_from.search_sorted(positions(c.rank), "right"),
        )
        cells = cells.alias(high="n_earlier")
        # Without G or sampling weights, every pair weighs 1 and counting is quicker.
        weight = "pair_weight" if g_power or request.design.weighted else None
        cells = outranked(cells, "beaten", weight, request.design.most_subjects)

    def as_case(c: Row) -> pl.Expr:
        part = c.pair_weight * (c.won - c.estimate * c.partners) / c.comparable
        return per_subject(c, part, constant(0.0, c.non_case_score))

    def as_partner(c: Row) -> pl.Expr:
        compared = running_total(c.pair_weight).gather(c.n_earlier)
        return c.weight * (compared * (1 - c.estimate) - c.beaten) / c.comparable

    return Score(
        cells,
        estimate=lambda c: share(c.concordant, c.comparable),
        undefined=lambda c: {"no_cases": c.case_total == 0, "no_controls": c.comparable == 0},
        # The case's weight enters once and its 1/G `g_power` times.
        through_mass=(lambda c: as_case(c) * g_power) if g_power else None,
        direct=lambda c: as_partner(c) + as_case(c) * (1 - g_power),
    )


def _harrell(cells: Table, request: Request) -> Score:
    return _concordance(cells, request, lambda c: case_weights(cells, c), g_power=0)


def _uno(cells: Table, request: Request) -> Score:
    if request.design.stratified and request.design.training is None:
        return uno_strata.score(cells, request)
    if not request.design.marginal:
        return Score(cells, lambda c: pl.lit(None), lambda c: {"unsupported": pl.lit(True)})

    def pair_weight(c: Row) -> pl.Expr:
        return (c.case_mass**2 / case_weights(cells, c)).fill_nan(0.0)

    return _concordance(cells, request, pair_weight, g_power=2)


HARRELL_C = Metric(
    "harrell_c",
    "Harrell's C",
    _harrell,
    scale="logit",
    reference_value=0.5,
    better="higher",
    needs_probability=False,
    needs_horizon=False,
    uses_ipcw=False,
    prepare=_prepare,
)
UNO_C = replace(HARRELL_C, name="uno_c", title="Uno's C", score=_uno, uses_ipcw=True)
