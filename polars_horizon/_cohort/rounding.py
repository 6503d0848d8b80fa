"""Probabilities that rounding has put just outside [0, 1], as in 1 minus a running sum."""

from __future__ import annotations

import polars as pl

from .._input import clock

PRECISIONS: list[pl.DataType] = [pl.Float64(), pl.Float32(), pl.Float16()]
# A long sum errs by a few dozen steps of its type. Float16's steps are too coarse to allow that.
_SLACK = [32 * 2.0**-52, 32 * 2.0**-23, 2 * 2.0**-10]


def precision_of(dtype: pl.DataType) -> int:
    return PRECISIONS.index(dtype) if clock.is_narrow(dtype) else 0


def slack(precision: pl.Expr) -> pl.Expr:
    """How far past a bound a probability may be, and still count as at the bound."""
    return precision.replace_strict(dict(enumerate(_SLACK)), return_dtype=pl.Float64)


def at_bounds(probability: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Values that are further out are left as they are, for the checks to find."""
    bounded = probability.clip(0, 1)
    is_near = (probability - bounded).abs() <= _SLACK[precision_of(dtype)]
    return pl.when(is_near).then(bounded).otherwise(probability)
