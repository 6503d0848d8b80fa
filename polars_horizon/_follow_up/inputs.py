"""A study laid out as the layers of a sheet."""

from __future__ import annotations

import math
from typing import NamedTuple

import polars as pl

from .._cohort import subjects
from .._cohort.study import Study
from .._input import clock
from .._input.design import Design
from .._vectors.layout import Layer
from .._vectors.sheet import Sheet
from .._vectors.table import Table
from .._vectors.values import Formula, Scalar, Vector

HORIZON, MODEL, REPLICATE = (frozenset({axis}) for axis in ("horizon", "model", "replicate"))
_MANY_HORIZONS = 8


class Inputs(NamedTuple):
    design: Design
    sheet: Sheet
    cohorts: Layer
    scores: Layer
    # The range of times, counted from entry, that are exactly at the horizon.
    cutoff_low: Scalar
    cutoff: Scalar
    origin: Scalar  # where risks run from: the landmark, or 0
    horizon: Scalar | None = None  # as a number
    drawn: Vector | None = None  # how often a bootstrap replicate drew each subject


def laid_out(study: Study, draws: Table | None = None) -> Inputs:
    """`draws` has a row for each cohort and `replicate`, with the vector `count`."""
    design, keys = study.design, study.design.cohort_keys
    shared = design.shares_scores
    cohorts = Layer(study.cohorts, keys=keys)
    score_keys = [key for key in design.cell_keys if not (shared and key == "horizon")]
    scores = Layer(study.scores, MODEL if shared else MODEL | HORIZON, score_keys)
    # With one model, work at a horizon has nobody to share it with, and is better not kept.
    alone = design.model_keys == ["model"] and len({p.model for p in design.predictions}) == 1
    alone = alone and not shared and "repeat" not in design.keys
    horizons = [_horizons(study)] if design.has_horizon and not alone else []
    # The longer axis streams, so that its vectors are never all in memory.
    by_horizon = shared and len(design.horizons) > max(len(design.predictions), _MANY_HORIZONS)
    layers = [*horizons, scores] if by_horizon else [scores, *horizons]
    replicates = [] if draws is None else [Layer(draws, REPLICATE, [*keys, "replicate"])]
    sheet = Sheet(*replicates, *layers, cohorts)

    landmark = [cohorts.scalar("landmark")] * design.has_landmark
    origin = subjects.landmark_time(design) if landmark else pl.lit(0.0, pl.Float64)

    def of_keys(expression: pl.Expr, *read: Scalar) -> Scalar:
        return sheet.of_lists(_reading(expression, read))

    horizon = None
    if design.has_horizon:
        key, number = (
            (horizons or [scores])[0].scalar("horizon"),
            subjects.key_as_number(design, "horizon"),
        )
        horizon, cutoffs = of_keys(number, key), subjects.cutoffs(design, number)
        high = of_keys(cutoffs["cutoff"], key, *landmark)
        low = of_keys(cutoffs["cutoff_low"], key, *landmark) if landmark else high
    else:
        low = high = of_keys(pl.lit(0.0 if design.binary else math.inf, pl.Float64))
    count = replicates[0].vector("count") if replicates else None
    return Inputs(design, sheet, cohorts, scores, low, high, of_keys(origin), horizon, count)


def _reading(expression: pl.Expr, values: tuple[Scalar, ...]) -> Formula:
    """A formula from an expression that names its columns itself."""
    return lambda c: [*(c[value] for value in values), expression][-1]


def _horizons(study: Study) -> Layer:
    design = study.design
    if not design.horizons:
        return Layer(study.horizons, HORIZON, design.keys_like("by_", "landmark", "horizon"))
    listed = pl.Series("horizon", design.horizons, clock.dtype_of(design.horizons))
    table = Table(listed.to_frame().lazy())
    if len(listed) > _MANY_HORIZONS and not design.is_small:
        load = study.cohorts.frame.select(load=pl.col("n").sum())
        table = table.join(Table(load), on=[]).in_batches(pl.col("load"))
    return Layer(table, HORIZON, ["horizon"])
