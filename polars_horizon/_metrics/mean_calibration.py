"""The mean predicted risk against the observed risk, as a difference and as a ratio."""

from __future__ import annotations

import polars as pl

from .._labels import with_risks
from .._vectors.table import Row, Table
from .base import Metric, Request, Score, mass_sum, observed_risk, observed_risk_influence


def with_mean_risk(cells: Table, request: Request) -> Table:
    cells = with_risks(cells, request.design)
    return cells.scalars(mean_risk=lambda c: mass_sum(cells, c, "weight", c.risk) / c.total)


def _mean_risk_influence(c: Row) -> pl.Expr:
    return c.weight * (c.risk - c.mean_risk) / c.total


def _in_the_large(cells: Table, request: Request) -> Score:
    return Score(
        with_mean_risk(cells, request),
        estimate=lambda c: c.mean_risk - observed_risk(c),
        through_mass=lambda c: -observed_risk_influence(c),
        direct=_mean_risk_influence,
    )


def _oe_ratio(cells: Table, request: Request) -> Score:
    return Score(
        with_mean_risk(cells, request),
        estimate=lambda c: observed_risk(c) / c.mean_risk,
        undefined=lambda c: {"risk_at_boundary": c.mean_risk == 0},
        through_mass=lambda c: observed_risk_influence(c) / c.mean_risk,
        direct=lambda c: _mean_risk_influence(c) * (-c.estimate / c.mean_risk),
    )


IN_THE_LARGE = Metric(
    "calibration_in_the_large", "Mean risk minus observed", _in_the_large, reference_value=0
)
OE_RATIO = Metric("oe_ratio", "Observed / expected", _oe_ratio, scale="log", reference_value=1)
