"""The expected calibration error: the mean over subjects of |observed - mean risk| in their bin."""

from __future__ import annotations

from .._vectors.table import Table
from .base import Metric, Request, Score
from .bins import binned


def _score(cells: Table, request: Request) -> Score:
    cells = binned(cells, request).scalars(
        gap_sum=lambda c: (
            (c.bin_weight * (c.bin_observed - c.bin_risk).abs()).filter(c.bin_weight > 0).sum()
        ),
        all_followed=lambda c: c.bin_followed.all(),
    )
    return Score(cells, lambda c: c.gap_sum / c.total, lambda c: {"no_follow_up": ~c.all_followed})


ECE = Metric(
    "ece", "Expected calibration error", _score, interval="none", reference_value=0, better="lower"
)
