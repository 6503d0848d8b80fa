"""A study: the checked cohorts and their scores, whatever shape they came in."""

from __future__ import annotations

from dataclasses import dataclass, replace

import polars as pl

from .._base.errors import prefaced
from .._input.columns import Frame
from .._input.design import Design
from .._vectors.formulas import constant
from .._vectors.sheet import Sheet
from .._vectors.table import Table
from .._vectors.values import Value
from . import checks, feed, gaps, subjects
from . import scores as scoring
from .read import read
from .subjects import Subjects


@dataclass(frozen=True)
class Study:
    """`cohorts` has a row per cohort and `scores` a row per score vector, both in time order."""

    design: Design
    cohorts: Table
    scores: Table
    horizons: Table  # the values of a horizon column in each cohort
    lacking: Table | None = None  # what each model lacked, if subjects are dropped


def assemble(frame: Frame, design: Design, *, for_resampling: bool = False) -> Study:
    if not for_resampling:
        design = replace(design, subject=design.subject | design.hashes)
    roster, blocks, groups = read(frame.lazy(), design, fixed_order=for_resampling)
    scores = scoring.one_per_row(blocks, design)
    lacking = None
    if design.missing == "drop":
        scores = scores.pipe(pl.LazyFrame.cache)
        lacking = gaps.lacking(roster, scores, design)
        roster = gaps.added_to(roster, scores, design)
    if design.link:
        if design.cohort_keys and not design.is_small:
            roster = roster.in_batches(pl.col("time").list.len())
        roster = roster.join(Table(feed.first_problem(groups, design)), on=[])
    sheet, columns = _cohorts(roster, design)
    cohorts = sheet.table(columns)
    if design.training is not None:
        cohorts = _with_training(cohorts, *design.training)
    cohorts = cohorts.pipe(pl.LazyFrame.cache)
    scores = scoring.in_time_order(scores, cohorts, design)
    horizons = Table(groups).select(*design.keys_like("by_", "landmark", "horizon"))
    return Study(design, cohorts, scores, horizons.pipe(pl.LazyFrame.unique), lacking)


def _cohorts(roster: Table, design: Design) -> tuple[Sheet, dict[str, Value]]:
    """The subjects, checked and in time order."""
    people = Subjects.of(roster, design)
    unscored = people["gaps"] if "gaps" in roster else None
    return people.sheet, subjects.in_time_order(people, checks.first_problem(people), unscored)


def _with_training(cohorts: Table, frame: pl.LazyFrame, design: Design) -> Table:
    """Add the subjects of the cohort that G is fitted on, as `training_*` vectors."""
    sheet, columns = _cohorts(read(frame, design).subjects, design)
    if not design.weighted:
        columns["weight"] = sheet.vector(lambda c: constant(1.0, c[columns["time"]]))
    vectors = {f"training_{name}": columns[name] for name in [*subjects.carried(design), "weight"]}
    training = sheet.table(vectors | {"training_problem": columns["problem"]})
    keys = design.cohort_keys
    # A constant key stands in for none, since a cross join cannot keep unmatched cohorts.
    on = [pl.col(key) for key in keys] or [pl.lit(0)]
    joined = cohorts.frame.join(
        training.frame, on=on, how="left", coalesce=bool(keys), nulls_equal=True
    )
    theirs = prefaced("In the censoring {@data}: ", pl.col("training_problem"))
    joined = joined.with_columns(
        pl.col(*vectors).fill_null([]), problem=pl.coalesce("problem", theirs)
    )
    return Table(joined.drop("training_problem"), cohorts.vector_names | training.vector_names)
