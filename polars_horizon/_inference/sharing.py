"""Checks on who is in several of the cohorts that a call combines. Each gives rows of `problem`."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from .._base.errors import problem
from .._cohort.checks import null_key
from .._cohort.study import Study
from .._input.columns import as_string
from .._vectors.table import Table, aggregate, emptied, over
from .rows import Rows
from .units import labelled, with_overlap


def _side_by_side(study: Study, cohorts: Table, along: Sequence[str], *vectors: str) -> Table:
    """The vectors of cohorts that differ only `along` some keys, and whether units overlap."""
    others = [key for key in study.design.cohort_keys if key not in along]
    frame = aggregate(cohorts.frame, others, pl.col(vectors).explode(keep_nulls=False))
    return with_overlap(Table(frame, frozenset(vectors)))


def same_outcomes(study: Study, along: Sequence[str]) -> pl.LazyFrame:
    """An id is taken for one subject, which it can't be if its outcome differs between cohorts."""
    cohorts = study.cohorts.with_lists(unit=pl.col("id").list.eval(pl.element().hash()))
    names = ["unit", "time", "fate"]
    together = _side_by_side(study, cohorts, along, *names)
    rows = Rows(
        together.with_lists(**{n: emptied(pl.col(n), unless=pl.col("overlaps")) for n in names})
    )
    unit, time, fate = map(rows.given.vector, names)
    differs = rows.scalar(
        lambda c: (c[unit] + c[time].hash() + c[fate].hash(1)).n_unique() > c[unit].n_unique()
    )
    design = study.design
    fault = problem(
        "outcomes_differ",
        "The same {@id} in column {column!r} has different outcomes under different values of "
        "{key!r}. If they are the same people, pass {@cluster:{column!r}}. If each cohort numbers "
        "its own, pass {@id:[{key!r}, {column!r}]}.",
        column=design.subject["id"].name,
        key=design.public_names[along[0]],
    )
    return rows.table({"differs": differs}).frame.select(problem=pl.when("differs").then(fault))


def independent(study: Study, along: Sequence[str]) -> pl.LazyFrame:
    fault = problem(
        "cohorts_overlap",
        "Random effects need independent cohorts, and these share subjects or clusters. Take their "
        "mean instead or, if each cohort numbers its own, add the cohort's column to {@id} or "
        "{@cluster}.",
    )
    together = _side_by_side(study, labelled(study), along, "unit")
    return together.frame.select(problem=pl.when("overlaps").then(fault))


def separate_arms(study: Study, arms: Sequence[str], subject: str) -> pl.LazyFrame:
    """Models that scored the same subjects are no A/B test: one may have had the easier ones."""
    keys = study.design.cohort_keys
    labels = pl.col(subject).list.eval(pl.element().hash().unique())
    members = study.cohorts.frame.select(*keys, unit=labels).explode("unit")
    n_arms = over(pl.len(), [*(key for key in keys if key not in arms), "unit"])
    shares = members.with_columns(shared=n_arms > 1).group_by(keys).agg(pl.col("shared").mean())
    fault = problem(
        "arms_overlap",
        "Most of one model's subjects were scored by another too, so these are not the arms of a "
        "test. Compare them on the subjects that they share: leave out {@across}, and pass "
        '{@missing:"drop"}' + (_ONE_A_PERIOD if study.design.link else "."),
    )
    return shares.select(problem=pl.when(pl.col("shared") > 0.5).then(fault))


_ONE_A_PERIOD = " and, if they scored at different moments, {@every:'1d'}."


def no_imputation_zero(study: Study, key: str) -> pl.LazyFrame:
    column = study.design.keys[key]
    fault = problem(
        "imputation_zero",
        "Column {column!r} has imputation 0, which mice, Stata and SPSS use for the incomplete "
        "data. Leave out those rows or, if 0 is a completed data set, number them from 1.",
        column=column.name,
    )
    unnumbered = null_key(column.name)
    is_zero = as_string(pl.col(key), column.dtype).cast(pl.Float64, strict=False) == 0
    found = pl.when(is_zero).then(fault).when(pl.col(key).is_null()).then(unnumbered)
    return study.cohorts.frame.select(problem=found)
