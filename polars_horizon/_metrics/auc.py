"""The cumulative/dynamic AUC (Uno et al. 2007; Blanche, Dartigues and Jacqmin-Gadda 2013).

AUC = sum of m_i m_j [1(r_i > r_j) + 1(r_i = r_j) / 2] over cases i and controls j, divided by
the sum of m_i m_j, where m is the mass.
"""

from __future__ import annotations

import polars as pl

from .._labels import per_subject
from .._vectors.table import Row, Table
from . import auc_sweep
from .base import Metric, Request, Score, mass_sum, one_class, share
from .ranking import ranked, sorted_mass, unsorted, with_outranked


def score(cells: Table, request: Request) -> Score:
    def undefined(c: Row) -> dict[str, pl.Expr]:
        return one_class(c, "control_total")

    def estimate(c: Row) -> pl.Expr:
        return share(c.wins, c.case_total * c.control_total)

    if auc_sweep.applies(request):
        return Score(cells.scalars(wins=auc_sweep.wins), estimate, undefined)

    cells = ranked(cells, keep_order=request.influence)
    cells = with_outranked(cells, "case", "non_case", "control_mass")
    cells = cells.scalars(
        wins=lambda c: mass_sum(cells, c, sorted_mass(cells, "case_mass"), c.case_outranks)
    )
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

    return Score(cells, estimate, undefined, through_mass=influence)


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
    better="higher",
    needs_probability=False,
    prepare=auc_sweep.prepare,
)
