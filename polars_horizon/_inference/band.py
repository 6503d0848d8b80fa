"""The critical value of a simultaneous band: a quantile of the largest |Z| along a curve."""

from __future__ import annotations

from functools import lru_cache
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl

from .._vectors.newton import Floats

_SIMULATIONS = 20_000


@lru_cache(maxsize=1)
def _normals(horizons: int) -> Floats:
    return np.random.default_rng(0).standard_normal((horizons, _SIMULATIONS))


def critical_value(spreads: pl.Series, *, level: float, centre: bool) -> dict[str, Any]:
    pointwise = NormalDist().inv_cdf((1 + level) / 2)
    if len(spreads) == 1:
        return {"critical": pointwise}
    values = spreads.explode().to_numpy().reshape(len(spreads), -1)
    if centre:
        values = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True))
    values = values / np.linalg.norm(values, axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(values @ values.T)
    # The symmetric root changes smoothly with the correlations, so row order cannot show.
    root = (axes * np.sqrt(np.where(variances > 1e-12, variances, 0))) @ axes.T
    largest = np.abs(root @ _normals(len(spreads))).max(axis=0)
    return {"critical": max(float(np.quantile(largest, level)), pointwise)}
