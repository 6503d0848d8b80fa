"""Adaptive integration of a time weighting against the straight lines between horizons."""

from __future__ import annotations

from collections.abc import Callable

import polars as pl

from .._base.errors import problem

# Five-point Gauss-Lobatto on [0, 1]. Its nodes include the ends, so no jump can hide beside one.
_NODES = [0, (1 - (3 / 7) ** 0.5) / 2, 0.5, (1 + (3 / 7) ** 0.5) / 2, 1]
_WEIGHTS = [1 / 20, 49 / 180, 16 / 45, 49 / 180, 1 / 20]
_SIMPSON = [1 / 6, 0, 2 / 3, 0, 1 / 6]
_SPLITS = [64, *[16] * 8]
_MOST_PANELS = 1_000_000


def line_integrals(
    horizons: pl.LazyFrame, density: Callable[[pl.Expr], pl.Expr], start: float, end: float
) -> pl.LazyFrame:
    """For each (previous_at, horizon_at, next_at), the integral of the density times its tent."""
    keys = ["previous_at", "horizon_at", "next_at"]
    at, foot, left, width = pl.col("horizon_at"), pl.col("foot"), pl.col("left"), pl.col("width")
    near, far = at.clip(start, end), foot.clip(start, end)
    panels = (
        horizons.with_columns(foot=pl.list("previous_at", "next_at"))
        .explode("foot")
        .with_columns(left=pl.min_horizontal(near, far), width=(near - far).abs(), rough=True)
    )
    times = [left + width * node for node in _NODES]
    values = [pl.col(f"q{k}") for k in range(len(_NODES))]
    # An infinite value may be an integrable spike. It counts as 0, and refinement then decides.
    finite = [pl.when(value.is_finite()).then(value).otherwise(0.0) for value in values]

    def rule(weights: list[float], integrand: list[pl.Expr]) -> pl.Expr:
        return width * pl.sum_horizontal(w * f for w, f in zip(weights, integrand, strict=True))

    mass, error = pl.col("mass"), pl.col("error")
    for split in _SPLITS:
        parts = pl.when(pl.col("rough") & (pl.len() < _MOST_PANELS)).then(split).otherwise(1)
        panels = (
            panels.with_columns(part=pl.int_ranges(parts), width=width / parts)
            .explode("part")
            .with_columns(left=left + width * pl.col("part"))
            .with_columns(**{f"q{k}": density(time) for k, time in enumerate(times)})
            .with_columns(mass=rule(_WEIGHTS, finite), simpson=rule(_SIMPSON, finite))
            .with_columns(error=(mass - pl.col("simpson")).abs())
            .with_columns(rough=error > 1e-11 * mass.abs().sum())
        )

    tent = [f * (time - foot) / (at - foot) for f, time in zip(finite, times, strict=True)]
    lowest = pl.min_horizontal(values).filter(width > 0).min()
    undefined = pl.all_horizontal(~value.is_finite().fill_null(False) for value in values)
    diverges = (error.sum() > 1e-5 * mass.sum()) | (undefined & (width > 0)).any()
    fault = pl.coalesce(
        pl.when(lowest < -1e-12 * pl.max_horizontal(finite).max()).then(
            problem(
                "bad_weighting",
                "`q` has the negative value {value}. Time weights cannot be negative.",
                value=lowest,
            )
        ),
        pl.when(diverges).then(
            problem(
                "bad_weighting",
                "`q` has no finite integral over the horizons. Narrow `start` and `end`.",
            )
        ),
    )
    area = pl.when(width > 0).then(rule(_WEIGHTS, tent)).otherwise(0.0)
    panels = panels.select(*keys, weight=area, q_problem=fault)
    return panels.group_by(keys).agg(pl.col("weight").sum(), pl.col("q_problem").first())
