"""Average precision: the mean over cases of the precision among scores at or above their own."""

from __future__ import annotations

import polars as pl

from .._table import Row, Table, ratio
from .base import Metric, Request, Score, mass_sum, one_class, share
from .ranking import mass_from, ranked, sorted_mass


def _score(cells: Table, request: Request) -> Score:
    cells = ranked(cells, keep_order=request.influence)
    cells = cells.vectors(
        found=lambda c: mass_from(cells, c, "case", "case_mass", c.case_sorted),
        alarms=lambda c: mass_from(cells, c, "non_case", "non_case_mass", c.case_sorted),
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
    needs_probability=False,
)
