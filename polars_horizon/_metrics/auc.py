"""The cumulative/dynamic AUC (Uno et al. 2007; Blanche, Dartigues and Jacqmin-Gadda 2013).

AUC = sum of m_i m_j [1(r_i > r_j) + 1(r_i = r_j) / 2] over cases i and controls j, divided by
the sum of m_i m_j, where m is the mass.
"""

from __future__ import annotations

import polars as pl

from .._cells.cells import Cells, Influence
from .._cells.labels import Group
from .._cells.ranking import Ranked
from .._cells.sizes import Sizes
from .._vectors.formulas import share
from .._vectors.values import Reader
from . import auc_sweep
from .base import Definition, Score, one_class


def _score(cells: Cells) -> Score:
    cases, controls = cells.cases, cells.controls
    ours, theirs = cells.shared(Ranked, cases), cells.shared(Ranked, controls)
    has_ties = theirs.has_any(ours.keys)
    beaten = theirs.outranked_by(ours.keys, has_ties)
    if auc_sweep.applies(cells):
        wins = auc_sweep.wins(cells)
    else:
        wins = cells.scalar(lambda c: ours.mass.dot(c, c[beaten]))
    auc = cells.scalar(lambda c: share(c[wins], c[cases.total] * c[controls.total]))

    def influence(c: Reader) -> pl.Expr:
        # Each subject's share of won pairs, less the AUC, times its share of its group's mass.
        beating = ours.outranked_by(theirs.keys, has_ties)
        as_case = ours.unsorted(c, c[beaten]) / c[controls.total] - c[auc]
        as_control = (1 - c[auc]) - theirs.unsorted(c, c[beating]) / c[cases.total]
        return cells.labels.per_subject(
            c,
            cases.mass.times(c, as_case, _divisor(c, cells, cases)),
            controls.mass.times(c, as_control, _divisor(c, cells, controls)),
        )

    return Score(
        auc,
        one_class(cells, controls),
        [Influence(influence, cells.censoring)],
        size=cells.shared(Sizes).pairs,
    )


def _divisor(c: Reader, cells: Cells, group: Group) -> pl.Expr:
    design, total = cells.design, c[group.total]
    if not design.binary or design.subject_like("weight", "cluster"):
        return total
    # DeLong's variance has n/(n-1) for cases and controls separately, not once for the cohort.
    n = c[cells.follow_up.n]
    return (total * (total - 1) * n / (n - 1)).sqrt()


AUC = Definition(
    "auc", "AUC", _score, "logit", reference_value=0.5, better="higher", needs_probability=False
)
