"""The incident/dynamic AUC by mean ranks (Saha-Chaudhuri and Heagerty 2013).

Each case within `window` of the horizon is ranked among the subjects followed beyond its time,
and the estimate is the mean of those ranks, scaled to [0, 1].
"""

from __future__ import annotations

import polars as pl

from .._cohort.study import Study
from .._cohort.subjects import ROUNDING, on_time_scale
from .._vectors.formulas import ratio
from .._vectors.table import Row, Table
from .base import Metric, Request, Score, share
from .concordance import compare_cases


def _prepare(study: Study, request: Request) -> Study:
    return compare_cases(study, "incident", lambda c: c.time.search_sorted(c.case_time, "right"))


def _score(cells: Table, request: Request) -> Score:
    design, window = request.design, request.window or 0.0

    def in_window(c: Row) -> pl.Expr:
        # A time typed as the horizon plus or minus the window is inside it.
        slack = (c.cutoff + window) * 2 * ROUNDING
        first, last = c.cutoff_low - window - slack, c.cutoff + window + slack
        if not design.binary:
            first, last = on_time_scale(design, first), on_time_scale(design, last)
        weight = c.weight.gather(c.incident_at) if design.weighted else pl.lit(1.0, pl.Float64)
        time = c.time.gather(c.incident_at)
        return ((time >= first) & (time <= last)) * weight

    cells = cells.vectors(in_window=in_window).scalars(
        near=lambda c: c.in_window.sum(),
        ranked=lambda c: c.in_window.filter(c.incident_partners > 0).sum(),
        rank_sum=lambda c: c.in_window.dot(ratio(c.incident_won, c.incident_partners)),
    )
    return Score(
        cells,
        estimate=lambda c: share(c.rank_sum, c.ranked),
        undefined=lambda c: {"no_cases": c.near == 0, "no_controls": c.ranked == 0},
    )


INCIDENT_AUC = Metric(
    "incident_auc",
    "Incident AUC",
    _score,
    scale="logit",
    interval="bootstrap",
    reference_value=0.5,
    better="higher",
    needs_probability=False,
    uses_ipcw=False,
    prepare=_prepare,
)
