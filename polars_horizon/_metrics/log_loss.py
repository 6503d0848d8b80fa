"""Log loss: the sum of mass times -log(probability of what happened), over the total weight."""

from __future__ import annotations

import polars as pl

from .._labels import with_risks
from .._vectors.table import Row, Table
from .base import Metric, Request, Score, mean_loss


def complement(c: Row, group: str = "") -> pl.Expr:
    """One minus the risk, which for `ph.Survival` is exactly the probability given."""
    return (1 - c.offset) - c[f"{group}score"]


def _score(cells: Table, request: Request) -> Score:
    def loss(probability: pl.Expr, mass: pl.Expr) -> pl.Expr:
        # A certain miss by a subject who weighs nothing costs nothing.
        counted = probability + (mass == 0) if request.design.weighted else probability
        return 0 - counted.log()

    return mean_loss(
        with_risks(cells, request.design),
        cases=lambda c: loss(c.case_risk, c.case_mass),
        non_cases=lambda c: loss(complement(c, "non_case_"), c.non_case_mass),
    )


LOG_LOSS = Metric("log_loss", "Log loss", _score, better="lower")
