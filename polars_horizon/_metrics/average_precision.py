"""Average precision: the mean over cases of the precision among scores at or above their own."""

from __future__ import annotations

import polars as pl

from .._cells.cells import Cells
from .._cells.ranking import Ranked
from .._vectors.formulas import ratio, share
from .._vectors.values import Reader
from .base import Definition, Score, one_class


def _score(cells: Cells) -> Score:
    cases, others = cells.shared(Ranked, cells.cases), cells.shared(Ranked, cells.non_cases)
    found = cells.vector(lambda c: cases.mass.of_rest(c, c[cases.n_below(cases.keys)]))

    def precision_sum(c: Reader) -> pl.Expr:
        alarms = others.mass.of_rest(c, c[others.n_below(cases.keys)])
        return cases.mass.dot(c, ratio(c[found], c[found] + alarms))

    total = cells.scalar(precision_sum)
    return Score(
        cells.scalar(lambda c: share(c[total], c[cells.cases.total])), one_class(cells), curved=True
    )


AVERAGE_PRECISION = Definition(
    "average_precision",
    "Average precision",
    _score,
    "logit",
    interval="bootstrap",
    better="higher",
    needs_probability=False,
)
