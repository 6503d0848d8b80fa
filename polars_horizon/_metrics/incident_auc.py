"""The incident/dynamic AUC by mean ranks (Saha-Chaudhuri and Heagerty 2013).

Each case within `window` of the horizon is ranked among the subjects at risk beyond its time,
and the estimate is the mean of those ranks, scaled to [0, 1].
"""

from __future__ import annotations

import polars as pl

from .._base.errors import HorizonError
from .._cells.cells import Cells
from .._cohort.subjects import ROUNDING, on_time_scale
from .._input import clock
from .._input.design import Design
from .._vectors.formulas import ratio, share
from .._vectors.values import Reader
from .base import Definition, Score
from .pairs import Meetings, all_cases, at_risk_after
from .parameters import moment


def _meetings(cells: Cells) -> Meetings:
    up, at = cells.follow_up, cells.shared(all_cases).at
    return at_risk_after(cells, at, cells.vector(lambda c: up.n_ended(c, c[up.time].gather(c[at]))))


def _score(cells: Cells, window: clock.Moment | None = None) -> Score:
    up, design, width = cells.follow_up, cells.design, _width(window, cells.design)
    at, meetings = cells.shared(all_cases).at, cells.shared(_meetings)

    def in_window(c: Reader) -> pl.Expr:
        # A time typed as the horizon plus or minus the window is inside it.
        slack = (c[up.cutoff] + width) * 2 * ROUNDING
        first, last = c[up.cutoff_low] - width - slack, c[up.cutoff] + width + slack
        if not design.binary:
            first, last = on_time_scale(design, first), on_time_scale(design, last)
        return up.weight.times(c, (c[up.time] >= first) & (c[up.time] <= last)).gather(c[at])

    weight = cells.vector(in_window)
    near = cells.scalar(lambda c: c[weight].sum())
    n_near = cells.scalar(lambda c: (c[weight] > 0).sum())
    # With delayed entry, a sum over nobody leaves a trace of rounding.
    has_partner = cells.vector(lambda c: c[meetings.met] > 1e-12 * c[meetings.met].max())
    ranked = cells.scalar(lambda c: c[weight].filter(c[has_partner]).sum())
    rank_sum = cells.scalar(
        lambda c: (c[weight] * c[has_partner]).dot(ratio(c[meetings.won], c[meetings.met]))
    )
    return Score(
        cells.scalar(lambda c: share(c[rank_sum], c[ranked])),
        lambda c: {"no_cases": c[near] == 0, "no_controls": c[ranked] == 0},
        needs_masses=False,
        size=n_near.read,
        basis=n_near.read,
    )


def _width(window: clock.Moment | None, design: Design) -> float:
    if design.binary:
        return 0.0
    if window is None:
        raise HorizonError(
            "no_window",
            "`incident_auc` averages over events near each horizon. Say how near with {@window}, "
            "or as in 'incident_auc(window=1)'.",
        )
    clock.check_same_kind(time=design.subject["time"].dtype, window=clock.dtype_of([window]))
    return clock.number(window)


INCIDENT_AUC = Definition(
    "incident_auc",
    "Incident AUC",
    _score,
    "logit",
    interval="bootstrap",
    reference_value=0.5,
    better="higher",
    needs_probability=False,
    parameters={"window": moment},
)
