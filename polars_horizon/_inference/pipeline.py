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
from .combine import SHARED_VERDICT, Estimates, combine, equal_weights
from .estimates import Estimator
from .spread import Replicates
from .weightings import EventWeighted, Weighting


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
) -> Estimates:
    """A row for each cell, point and metric, with what `with_intervals` needs if `ci` is given.

    Influence values are kept only for `joint` use, and otherwise give way to `se` at once.
    The bootstrap draws a unit once for all cohorts that differ only in the keys `linked`.
    """
    design = study.design
    rest = [*design.horizon_keys, *design.keys_like("repeat"), *estimator.points, "metric"]

    def of(table: Table) -> Estimates:
        return Estimates(table, estimator.metrics, design.cohort_keys, design.model_keys, rest)

    if ci is None:
        return of(estimator.table(study, None))
    if not isinstance(ci, Bootstrap):
        check_level(ci)
        return of(estimator.table(study, "spread" if joint else "se"))
    estimates = of(estimator.table(study, "facts"))
    schema = estimates.table.frame.select(estimates.keys).collect_schema()
    table = estimates.table.join(draws(study, estimator, schema, ci, linked), estimates.keys)
    return replace(estimates, table=table, form=Replicates(ci.replicates))


def estimated(
    study: Study,
    estimator: Estimator,
    ci: float | Bootstrap | None,
    average: Weighting | None = None,
    *,
    joint: bool = False,
    linked: Sequence[str] = (),
) -> Estimates:
    """`in_cells`, and then the mean over any repeats, and any average over horizons."""
    design = study.design
    averaging = average is not None or "repeat" in design.keys
    if ci is not None and averaging:
        require_pairing(design, "An interval for an average")
    if isinstance(average, EventWeighted):
        estimator = replace(estimator, beside=INCIDENCE)
    estimates = in_cells(study, estimator, ci, joint=joint or averaging, linked=linked)
    if "repeat" in design.keys:
        weight = equal_weights(estimates, ["repeat"])
        estimates = combine(
            estimates, ["repeat"], weight, same_subjects=True, verdict=SHARED_VERDICT
        )
    if average is None:
        return estimates
    return averaged(estimates, average, durations=horizon_dtype(design) == pl.Duration)
