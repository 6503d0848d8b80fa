"""Student's t with whole degrees of freedom, as expressions.

By Craig's form of the normal tail, the chance that |T| exceeds t is the integral over all u of
(1 + t^2 (1 + e^2u) / df)^(-df / 2) / (pi cosh u). The integrand is smooth, so the trapezoidal rule
gives ten digits, however small the chance.
"""

from __future__ import annotations

import math
from functools import lru_cache
from statistics import NormalDist
from typing import Any

import polars as pl

_STEP = 0.2
_NODES = [k * _STEP for k in range(-125, 126)]
_SCALES = [1 + math.exp(2 * u) for u in _NODES]
_WEIGHTS = [_STEP / (math.pi * math.cosh(u)) for u in _NODES]
_MOST_LISTED = 300  # degrees of freedom, beyond which a series gives the quantile


def p_value(t: pl.Expr, df: pl.Expr) -> pl.Expr:
    """Two-sided."""
    logs = (pl.lit(_SCALES) * (t**2 / df)).list.eval(pl.element().log1p())
    terms = (logs * (-df / 2)).list.eval(pl.element().exp()) * pl.lit(_WEIGHTS)
    return terms.list.sum().clip(upper_bound=1)


def quantile(level: float, df: pl.Expr) -> pl.Expr:
    """What |T| stays below with chance `level`."""
    z = NormalDist().inv_cdf((1 + level) / 2)
    series = pl.lit(0.0)
    for coefficient in (  # Cornish and Fisher's, in powers of 1 / df
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (z**3 + z) / 4,
    ):
        series = (series + coefficient) / df
    return df.replace_strict(range(1, _MOST_LISTED + 1), _listed(level), default=z + series)


@lru_cache(maxsize=16)
def _listed(level: float) -> list[float]:
    return list(map(float, quantile_values(level, range(1, _MOST_LISTED + 1))))


def p_values(t: Any, df: Any) -> Any:
    """`p_value` for arrays."""
    import numpy as np

    t, df = np.asarray(t)[..., None], np.asarray(df)[..., None]
    return (np.exp(-df / 2 * np.log1p(t**2 / df * _SCALES)) * _WEIGHTS).sum(axis=-1)


def quantile_values(level: float, df: Any) -> Any:
    """`quantile` for an array, by Newton's method on the log of the chance against log t."""
    import numpy as np

    t, nudge = np.full(len(df), NormalDist().inv_cdf((1 + level) / 2)), 1e-6
    for _ in range(8):
        here, there = np.log(p_values(t, df)), np.log(p_values(t * (1 + nudge), df))
        t *= np.exp((math.log1p(-level) - here) * nudge / (there - here))
    return t
