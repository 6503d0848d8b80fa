"""The order of inference: estimates, their spread, the mean over repeats, the time average."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from .._cohort.study import Study, assemble
from .._input.clock import dtype_of
from .._input.columns import Frame
from .._input.design import Design
from .._input.refusals import require_pairing
from .._vectors.table import Table
from .average import INCIDENCE, averaged
from .bootstrap import Bootstrap, check_level, draws
from .combine import mean_of_repeats
from .estimates import Estimator, Uncertainty
from .weightings import EventWeighted, Weighting


def counts_of(design: Design, *, averaged: bool = False) -> list[str]:
    """The counts in a result."""
    if averaged:
        return ["n", "n_dropped"]
    return ["n", "n_cases", "n_controls", "n_dropped", *["n_immature"] * design.mature]


def horizon_dtype(design: Design) -> pl.DataType:
    return design.keys["horizon"].dtype if "horizon" in design.keys else dtype_of(design.horizons)


def studied(frame: Frame, design: Design, ci: float | Bootstrap | None) -> Study:
    if not isinstance(ci, Bootstrap):
        return assemble(frame, design)
    study = assemble(frame, design, for_resampling=True)
    return replace(study, scores=study.scores.pipe(pl.LazyFrame.cache))


def in_cells(
    study: Study,
    estimator: Estimator,
    ci: float | Bootstrap | None,
    *,
    joint: bool = False,
    linked: Sequence[str] = (),
    points: Sequence[str] = (),
) -> Table:
    """A row for each cell, point and metric, with what `with_intervals` needs if `ci` is given.

    Influence values are kept only for `joint` use, and otherwise give way to `se` at once.
    The bootstrap draws a unit once for all cohorts that differ only in the keys `linked`.
    """
    if isinstance(ci, Bootstrap):
        table, keys = estimator.table(study, None), [*study.design.cell_keys, *points, "metric"]
        schema = table.frame.select(keys).collect_schema()
        return table.join(draws(study, estimator, schema, ci, linked), keys)
    uncertainty: Uncertainty = None
    if ci is not None:
        check_level(ci)
        uncertainty = "spread" if joint else "se"
    return estimator.table(study, uncertainty)


def estimated(
    study: Study,
    estimator: Estimator,
    ci: float | Bootstrap | None,
    average: Weighting | None = None,
    *,
    joint: bool = False,
    linked: Sequence[str] = (),
    points: Sequence[str] = (),
) -> Table:
    """`in_cells`, and then the mean over any repeats, and any average over horizons."""
    design, resampling = study.design, isinstance(ci, Bootstrap)
    averaging = average is not None or "repeat" in design.keys
    if ci is not None and averaging:
        require_pairing(design, "An interval for an average")
    by_events = isinstance(average, EventWeighted)
    if by_events:
        estimator = replace(estimator, beside=INCIDENCE)
    table = in_cells(study, estimator, ci, joint=joint or averaging, linked=linked, points=points)
    n_units = ["n_units"] * ("cluster" in design.subject)
    facts = [*counts_of(design), "problem", *["horizon_at"] * design.has_horizon]

    if "repeat" in design.keys:
        keys = [*design.result_keys, *points, "metric"]
        shared = [*facts, *n_units, *["incidence"] * by_events]
        table = mean_of_repeats(table, keys, design.cohort_keys, shared)
    if average is None:
        return table
    return averaged(
        table,
        [*design.cohort_keys, *design.model_keys, "metric"],
        average,
        ["n", "n_dropped", "problem", *n_units],
        durations=horizon_dtype(design) == pl.Duration,
        resampled=resampling,
    )
