"""The cumulative/dynamic AUC (Uno et al. 2007; Blanche, Dartigues and Jacqmin-Gadda 2013).

AUC = sum of m_i m_j [1(r_i > r_j) + 1(r_i = r_j) / 2] over cases i and controls j, divided by
the sum of m_i m_j, where m is the mass.
"""

from __future__ import annotations

from dataclasses import replace

import polars as pl

from .._cohort.study import Study
from .._labels import per_subject
from .._table import Row, Table, running_total
from .base import Metric, Request, Score, mass_sum, one_class, share
from .ranking import ranked, sorted_mass, unsorted, with_keys, with_outranked


def score(cells: Table, request: Request) -> Score:
    if _ranks_once(request):
        cells, case_mass = _with_counted_controls(cells), "case_mass"
    else:
        cells = ranked(cells, keep_order=request.influence)
        cells = with_outranked(cells, "case", "non_case", "control_mass")
        case_mass = sorted_mass(cells, "case_mass")
    cells = cells.scalars(wins=lambda c: mass_sum(cells, c, case_mass, c.case_outranks))
    if request.influence:
        cells = with_outranked(cells, "non_case", "case", "case_mass")

    def influence(c: Row) -> pl.Expr:
        # Each subject's share of won pairs, less the AUC, times its share of its group's mass.
        cases = unsorted(c, "case", c.case_outranks) / c.control_total - c.estimate
        controls = (1 - c.estimate) - unsorted(c, "non_case", c.non_case_outranks) / c.case_total
        case_total, control_total = c.case_total, c.control_total
        if _is_delong(request):
            case_total = case_total * _delong_divisor(c.n_cases, c.n)
            control_total = control_total * _delong_divisor(c.n_controls, c.n)
        return per_subject(
            c, cases * (c.case_mass / case_total), controls * (c.control_mass / control_total)
        )

    return Score(
        cells,
        estimate=lambda c: share(c.wins, c.case_total * c.control_total),
        undefined=lambda c: one_class(c, "control_total"),
        through_mass=influence,
    )


def _ranks_once(request: Request) -> bool:
    """A score that serves several horizons needs one sort, if the controls all weigh the same."""
    design = request.design
    equal_controls = design.marginal and not design.competing and not design.weighted
    return design.horizons_per_score > 2 and equal_controls and not request.influence


def _prepare(study: Study, request: Request) -> Study:
    if not _ranks_once(request):
        return study
    scores = with_keys(study.scores, "score", "key").vectors(
        by_score=lambda c: c.key.arg_sort(),
        n_lower=lambda c: (c.key.rank("min") - 1).fill_null(0),
        n_not_higher=lambda c: c.key.rank("max").fill_null(0),
    )
    return replace(
        study, scores=scores.scalars(any_tied=lambda c: (c.n_not_higher - c.n_lower > 1).any())
    )


def _with_counted_controls(cells: Table) -> Table:
    """Count the controls along the model's one ranking, and read the count off at each case."""

    def controls_among(c: Row, lowest: str) -> pl.Expr:
        return c.counted.gather(c[lowest].gather(c.case_at)) * c.control_mass

    cells = cells.vectors(counted=lambda c: running_total(c.by_score >= c.n_past))
    cells = cells.vectors(case_outranks=lambda c: controls_among(c, "n_lower"))
    return cells.replace_where(
        "any_tied",
        case_outranks=lambda c: (c.case_outranks + controls_among(c, "n_not_higher")) / 2,
    )


def _is_delong(request: Request) -> bool:
    design = request.design
    return design.binary and not design.weighted and "cluster" not in design.subject


def _delong_divisor(group_size: pl.Expr, n: pl.Expr) -> pl.Expr:
    """DeLong's variance has n/(n-1) for cases and controls separately, not once for the cohort."""
    return ((group_size - 1) / group_size * n / (n - 1)).sqrt()


AUC = Metric(
    "auc",
    "AUC",
    score,
    scale="logit",
    reference_value=0.5,
    needs_probability=False,
    prepare=_prepare,
)
