"""Log loss: the sum of mass times -log(probability of what happened), over the total weight."""

from __future__ import annotations

import polars as pl

from .._cells.cells import Cells
from .._follow_up.mass import Mass
from .._vectors.values import Reader
from .base import Definition, Score, mean_loss
from .mean_calibration import mean_risk


def _score(cells: Cells) -> Score:
    cases, others = cells.cases, cells.non_cases

    def loss(c: Reader, probability: pl.Expr, mass: Mass) -> pl.Expr:
        # A certain miss by a subject who weighs nothing costs nothing.
        return 0 - (probability if mass.is_uniform else probability + (c[mass] == 0)).log()

    mean = cells.shared(mean_risk).estimate
    return mean_loss(
        cells,
        cases=lambda c: loss(c, c[cases.risk], cases.mass),
        non_cases=lambda c: loss(c, others.scores.complement(c), others.mass),
    )._replace(step=lambda c: (1 / c[mean] - 1).log().abs())


LOG_LOSS = Definition("log_loss", "Log loss", _score, better="lower")
