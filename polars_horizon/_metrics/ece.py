"""The expected calibration error: the mean over subjects of |observed - mean risk| in their bin."""

from __future__ import annotations

import polars as pl

from .._cells.cells import Cells
from .._vectors.values import Reader
from .base import Definition, Score
from .bins import DEFAULT_BINS, Binning, Bins, check_bins, describe


def _score(cells: Cells, bins: Binning = DEFAULT_BINS) -> Score:
    found = cells.shared(Bins, bins)

    def mean_gap(c: Reader) -> pl.Expr:
        weight, gap = c[found.weight], (c[found.observed] - c[found.mean_risk]).abs()
        return (weight * gap).filter(weight > 0).sum() / weight.sum()

    unfollowed = cells.scalar(lambda c: c[found.n_unfollowed].sum())
    return Score(
        cells.scalar(mean_gap), lambda c: {"no_follow_up": c[unfollowed] > 0}, problem=found.problem
    )


ECE = Definition(
    "ece",
    "Expected calibration error",
    _score,
    interval="none",
    reference_value=0,
    better="lower",
    parameters={"bins": lambda name, value: check_bins(value)},
    notes=lambda bins=DEFAULT_BINS: {"binning": describe(bins)},
)
