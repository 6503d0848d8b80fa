"""Fewer points and fewer digits, where the eye could not tell."""

from __future__ import annotations

import polars as pl

_STEPS_IN_CHART = 4000
_FEWEST_STEPS, _MOST_STEPS = 30, 200


def thin(rows: pl.DataFrame, x: pl.Expr, y: pl.Expr) -> pl.DataFrame:
    """Cut each ordered curve into steps of equal length, and keep both ends of every step.

    Corners and jumps survive, as a jump spans several steps. `x` and `y` should be on like scales.
    """
    curves = max(rows["curve"].n_unique(), 1)
    steps = min(max(_STEPS_IN_CHART // curves, _FEWEST_STEPS), _MOST_STEPS)
    travelled = (x.diff().abs().fill_null(0) + y.diff().abs().fill_null(0)).cum_sum()
    step = (travelled / travelled.last() * steps).fill_nan(0).floor()
    is_end = step.ne_missing(step.shift(1)) | step.ne_missing(step.shift(-1))
    return rows.filter((is_end | (pl.len() <= 2 * steps)).over("curve"))


def coarse(risk: pl.Expr, spread: pl.Expr) -> pl.Expr:
    """Round to a power of ten near a hundredth of the spread, so that no subject's risk is kept."""
    size = pl.when(spread > 0).then(spread).otherwise(risk.abs().clip(1e-300))
    step = 10 ** (size.log10().round() - 2)
    return ((risk / step).round() * step).round_sig_figs(12)
