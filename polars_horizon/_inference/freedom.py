"""Satterthwaite's degrees of freedom for a combination of cohorts, from sums over its terms."""

from __future__ import annotations

import polars as pl

from .spread import Spread

_DF, _VARIANCE, _NOISE = pl.col("df"), pl.col("variance"), pl.col("noise")


def terms(form: Spread, coefficient: pl.Expr) -> dict[str, pl.Expr]:
    df = _DF.clip(1)
    variance = (coefficient * form.summary()["se"] * form.shortfall(df)) ** 2
    return {"variance": variance, "noise": variance**2 / df}


TOTALS = {"variance": _VARIANCE.sum(), "noise": _NOISE.sum()}

# It is rounded down, but not for the last bits of a whole number. Terms that share clusters are
# not independent, and get no more than the greatest `df` among them.
SATTERTHWAITE = pl.min_horizontal(
    (_VARIANCE**2 / _NOISE + 1e-6).floor().fill_nan(None), pl.when("overlaps").then(_DF)
).fill_null(_DF)
