"""A study: the checked cohorts and their scores, whatever shape they came in."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from .._base.errors import prefaced
from .._input.columns import Frame
from .._input.design import Design
from .._vectors.formulas import constant
from .._vectors.table import Table
from . import checks, subjects
from . import scores as scoring
from .read import read

COUNTS = ["n", "n_dropped", "n_ineligible"]


@dataclass(frozen=True)
class Study:
    """`cohorts` has a row per cohort and `scores` a row per score vector, both in time order."""

    design: Design
    cohorts: Table
    scores: Table
    horizons: Table  # the values of a horizon column in each cohort
    lacking: pl.LazyFrame | None = None  # what each model lacked, if subjects are dropped


def assemble(frame: Frame, design: Design, *, for_resampling: bool = False) -> Study:
    roster, blocks, block_keys = read(frame.lazy(), design, fixed_order=for_resampling)
    cohorts = checks.checked(subjects.at_landmarks(roster, design), design)
    horizons = block_keys.select(*design.keys_like("by_", "landmark", "horizon"))
    scores = scoring.one_per_row(blocks, design)
    lacking = None
    if design.missing == "drop":
        scores = scores.pipe(pl.LazyFrame.cache)
        lacking = scoring.lacking(cohorts, scores, design)
        cohorts = scoring.with_gaps(cohorts, scores, design)
    cohorts = subjects.in_time_order(cohorts, design)
    if design.training is not None:
        cohorts = _with_training(cohorts, design, *design.training)
    else:
        cohorts = cohorts.select(*_cohort_columns(design))
    cohorts = cohorts.pipe(pl.LazyFrame.cache)
    scores = scoring.in_time_order(scores, cohorts, design)
    return Study(design, cohorts, scores, horizons.pipe(pl.LazyFrame.unique), lacking)


def _cohort_columns(design: Design) -> list[str]:
    ids = ["id"] * ("id" in design.subject)
    return [*design.cohort_keys, *subjects.carried(design), *ids, "order", *COUNTS, "problem"]


def _with_training(cohorts: Table, design: Design, frame: pl.LazyFrame, other: Design) -> Table:
    """Add the subjects of the cohort that G is fitted on, as `training_*` vectors."""
    training = subjects.in_time_order(checks.checked(read(frame, other).subjects, other), other)
    if not other.weighted:
        training = training.vectors(weight=lambda c: constant(1.0, c.time))
    names = {f"training_{name}": name for name in {*subjects.carried(other), "weight"}}
    keys = other.cohort_keys
    training = training.alias(**names, training_problem="problem")
    training = training.select(*keys, *names, "training_problem")
    # A constant key stands in for none, since a cross join cannot keep unmatched cohorts.
    on = [pl.col(key) for key in keys] or [pl.lit(0)]
    joined = cohorts.frame.join(
        training.frame, on=on, how="left", coalesce=bool(keys), nulls_equal=True
    )
    table = Table(joined, cohorts.vector_names | training.vector_names)
    table = table.with_lists(**{name: pl.col(name).fill_null([]) for name in names})
    problem = pl.coalesce(
        "problem", prefaced("In the censoring {@data}: ", pl.col("training_problem"))
    )
    return table.with_columns(problem=problem).select(*_cohort_columns(design), *names)
