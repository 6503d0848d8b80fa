"""Average precision: the mean over cases of the precision among scores at or above their own."""

from __future__ import annotations

import polars as pl

from .._cells.cells import Cells
from .._cells.ranking import Ranked
from .._cells.sizes import Sizes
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
    # Each case counts itself among the found, which inflates the precision when there are few.
    fewest = cells.shared(Sizes).fewest
    return Score(
        cells.scalar(lambda c: share(c[total], c[cells.cases.total])),
        one_class(cells),
        basis=lambda c: (c[fewest] - 5).clip(0),
        curved=lambda c: 1.5 / c[fewest].clip(1).sqrt(),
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
