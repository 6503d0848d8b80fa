"""Student's t, as expressions, for degrees of freedom from 1 up to infinity.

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

from .._vectors.table import emptied

_STEP = 0.2
_NODES = [k * _STEP for k in range(-125, 126)]
_SCALES = [1 + math.exp(2 * u) for u in _NODES]
_WEIGHTS = [_STEP / (math.pi * math.cosh(u)) for u in _NODES]
_DEGREE = 24  # of the series that gives a quantile to ten digits


def p_value(t: pl.Expr, df: pl.Expr) -> pl.Expr:
    """Two-sided."""
    # Only rows with finite degrees of freedom pay for the integral.
    logs = emptied(pl.lit(_SCALES) * (t**2 / df), unless=df.is_finite())
    terms = (logs.list.eval(pl.element().log1p()) * (-df / 2)).list.eval(pl.element().exp())
    # Polars 2.0 empties a literal list in every row or none, so each row gets its own.
    weights = emptied(pl.lit(_WEIGHTS) * df.clip(1, 1), unless=df.is_finite())
    integral = (terms * weights).list.sum().clip(upper_bound=1)
    return pl.when(df.is_finite()).then(integral).otherwise((t.abs() / math.sqrt(2)).erfc())


def quantile(level: float, df: pl.Expr) -> pl.Expr:
    """What |T| stays below with chance `level`."""
    angles = pl.lit(list(range(_DEGREE + 1))) * (2 / df - 1).arccos()
    log = (angles.list.eval(pl.element().cos()) * pl.lit(_series(level))).list.sum()
    return pl.when(df.is_infinite()).then(normal_quantile(level)).when(df >= 1).then(log.exp())


def normal_quantile(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)


@lru_cache(maxsize=16)
def _series(level: float) -> list[float]:
    """The log of the quantile, as a Chebyshev series in 2 / df - 1."""
    import numpy as np
    from numpy.polynomial.chebyshev import chebinterpolate

    series = chebinterpolate(lambda x: np.log(quantile_values(level, 2 / (x + 1))), _DEGREE)
    return list(map(float, series))


def p_values(t: Any, df: Any) -> Any:
    """`p_value` for arrays."""
    import numpy as np

    t, df = np.asarray(t)[..., None], np.asarray(df)[..., None]
    return (np.exp(-df / 2 * np.log1p(t**2 / df * _SCALES)) * _WEIGHTS).sum(axis=-1)


def quantile_values(level: float, df: Any) -> Any:
    """`quantile` for an array, by Newton's method on the log of the chance against log t."""
    import numpy as np

    t, nudge = np.full(len(df), normal_quantile(level)), 1e-6
    for _ in range(8):
        here, there = np.log(p_values(t, df)), np.log(p_values(t * (1 + nudge), df))
        t *= np.exp((math.log1p(-level) - here) * nudge / (there - here))
    return t
