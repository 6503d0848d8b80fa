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
from .._vectors.values import Columns, Reader, Scalar, Vector

HORIZON, MODEL, REPLICATE = (frozenset({axis}) for axis in ("horizon", "model", "replicate"))
_MANY_HORIZONS = 8


class Inputs(NamedTuple):
    design: Design
    sheet: Sheet
    cohorts: Columns
    scores: Columns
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

    def landmark(c: Reader) -> pl.Expr | None:
        return c[cohorts.scalar("landmark")] if design.has_landmark else None

    def fixed(value: float) -> Scalar:
        return sheet.scalar(lambda c: pl.lit(value, pl.Float64))

    origin = fixed(0.0)
    if design.has_landmark:
        origin = sheet.scalar(lambda c: subjects.landmark_time(design, landmark(c)))
    drawn = replicates[0].vector("count") if replicates else None
    if not design.has_horizon:
        cutoff = fixed(0.0 if design.binary else math.inf)
        return Inputs(design, sheet, cohorts, scores, cutoff, cutoff, origin, None, drawn)

    key = (horizons or [scores])[0].scalar("horizon")

    def horizon(c: Reader) -> pl.Expr:
        return subjects.key_as_number(design, "horizon", c[key])

    def cutoff_called(name: str) -> Scalar:
        return sheet.scalar(lambda c: subjects.cutoffs(design, horizon(c), landmark(c))[name])

    high = cutoff_called("cutoff")
    low = cutoff_called("cutoff_low") if design.has_landmark else high
    return Inputs(design, sheet, cohorts, scores, low, high, origin, sheet.scalar(horizon), drawn)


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
