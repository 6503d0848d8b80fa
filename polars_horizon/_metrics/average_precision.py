"""Average precision: the mean over cases of the precision among scores at or above their own."""

from __future__ import annotations

import polars as pl

from .._vectors.formulas import ratio
from .._vectors.table import Row, Table
from .base import Metric, Request, Score, mass_sum, one_class, share
from .ranking import mass_of_rest, ranked, sorted_mass, with_counts_below


def _score(cells: Table, request: Request) -> Score:
    cells = with_counts_below(ranked(cells, keep_order=request.influence), "case_sorted")
    cells = cells.vectors(
        found=lambda c: mass_of_rest(cells, c, "case", "case_mass", c.case_below),
        alarms=lambda c: mass_of_rest(cells, c, "non_case", "non_case_mass", c.non_case_below),
    )

    def precision_sum(c: Row) -> pl.Expr:
        precision = ratio(c.found, c.found + c.alarms)
        return mass_sum(cells, c, sorted_mass(cells, "case_mass"), precision)

    cells = cells.scalars(precision_sum=precision_sum)
    return Score(cells, lambda c: share(c.precision_sum, c.case_total), one_class)


AVERAGE_PRECISION = Metric(
    "average_precision",
    "Average precision",
    _score,
    scale="logit",
    interval="bootstrap",
    better="higher",
    needs_probability=False,
)
