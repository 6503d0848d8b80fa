"""The integrated calibration index (Austin and Steyerberg 2019).

ICI is the mean of |smooth(risk) - risk| over all subjects. The smoother is a logistic regression,
weighted by mass, on a restricted cubic spline of logit(risk).
"""

from __future__ import annotations

import polars as pl

from .._vectors.table import Formula, Row, Table
from .base import Metric, Request, Score, mass_sum
from .calibration_fit import FIT_INPUTS, logit, unfit, with_logits


def with_smooth(cells: Table, request: Request, at_logits: Formula) -> Table:
    from . import logistic

    cells = with_logits(cells, request).vectors(smooth_at=at_logits)
    outputs = pl.Struct({"smooth": pl.List(pl.Float64), "smoothed": pl.Boolean})
    return cells.map_rows(pl.struct("smooth_at", *FIT_INPUTS), logistic.smooth, outputs)


def not_smoothed(c: Row) -> dict[str, pl.Expr]:
    return unfit(c) | {"not_converged": ~c.smoothed}


def _score(cells: Table, request: Request) -> Score:
    return Score(
        with_smooth(cells, request, logit),
        estimate=lambda c: mass_sum(cells, c, "weight", (c.smooth - c.risk).abs()) / c.total,
        undefined=not_smoothed,
    )


ICI = Metric(
    "ici",
    "Integrated calibration index",
    _score,
    interval="none",
    reference_value=0,
    better="lower",
)
