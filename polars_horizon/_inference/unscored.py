"""How much of what a gate's reference scored was dropped for lack of another model's risk."""

from __future__ import annotations

import math
from dataclasses import replace

import polars as pl

from .._cohort.study import Study
from .._cohort.subjects import cutoffs
from .._vectors.formulas import positions
from .._vectors.table import Table
from .._vectors.values import Reader, Scalar, Vector
from .combine import Estimates
from .contrasts import Contrast
from .rows import Rows

_CASES = ["cases_wanted", "cases_lost", "cases_asked", "cases_failed"]
_USUAL_FAILURES = 0.05


def with_unscored(differences: Estimates, study: Study, contrast: Contrast) -> Estimates:
    """Add what `is_too_much` reads."""
    if study.lacking is None:
        return differences
    design, models = study.design, study.lacking.pipe(pl.LazyFrame.cache)
    if contrast.across:
        # Each side has its own subjects, and answers for all of them.
        models = models.with_lists(excused=pl.col("gaps").list.head(0))
    else:
        reference = models.pipe(lambda rows: rows.filter(contrast.is_reference()))
        models = models.join(
            reference.select(*design.cohort_keys, excused="gaps"), design.cohort_keys
        )
    keys = design.cohort_keys + design.model_keys
    losses = _losses(models).frame.select(*keys, "share_lost", "share_failed", *_CASES)
    table = differences.table.join(Table(losses), keys, "left")

    cutoff = pl.lit(math.inf)
    if design.has_horizon:
        cutoff = cutoffs(design, pl.col("horizon_at"))["cutoff"]
    table = table.with_columns(
        **{name: (pl.col(name) - cutoff).list.agg((pl.element() <= 0).sum()) for name in _CASES},
        at_fault=pl.col("at_fault") | (pl.col("share_lost") == 1).fill_null(False),
    )
    by_chance = pl.col("cases_asked") * pl.col("share_failed").clip(_USUAL_FAILURES)
    return replace(differences, table=table.with_columns(failures_expected=by_chance))


def _losses(models: Table) -> Table:
    """Cases are given as their times. Those whom the reference lacks too are `excused`."""
    rows = Rows(models)
    weight, time = rows.given.vector("weight"), rows.given.vector("case_time")

    def among(c: Reader, name: str) -> pl.Expr:
        return positions(c[weight]).is_in(c[rows.given.vector(name)].implode())

    wanted = rows.vector(lambda c: ~among(c, "excused"))
    lost = rows.vector(lambda c: c[wanted] & among(c, "dropped"))
    failed = rows.vector(lambda c: c[wanted] & among(c, "failed"))
    asked = rows.vector(lambda c: c[failed] | (c[wanted] & ~among(c, "gaps")))

    def share(part: Vector, whole: Vector) -> Scalar:
        return rows.scalar(
            lambda c: (c[weight].dot(c[part]) / c[weight].dot(c[whole])).fill_nan(None)
        )

    def cases(who: Vector) -> Vector:
        return rows.vector(lambda c: c[time].filter(c[who]).drop_nulls())

    return rows.with_values(
        share_lost=share(lost, wanted),
        share_failed=share(failed, asked),
        **dict(zip(_CASES, map(cases, (wanted, lost, asked, failed)), strict=True)),
    )


def is_too_much(min_coverage: float) -> pl.Expr:
    allowed = 1 - min_coverage + 1e-12
    # Where events are rare, a model could lose nearly all of them within its allowance.
    too_many_cases = pl.col("cases_lost") > 2 * (allowed * pl.col("cases_wanted") + 1)
    # A canary's allowance is for the subjects that it was not sent, and not for its hard cases.
    fails_on_cases = pl.col("cases_failed") > 2 * (pl.col("failures_expected") + 1)
    return (pl.col("share_lost") > allowed) | too_many_cases | fails_on_cases
