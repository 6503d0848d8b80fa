"""How much of what a gate's reference scored was dropped for lack of another model's risk."""

from __future__ import annotations

import math
from dataclasses import replace

import polars as pl

from .._cohort.study import Study
from .._cohort.subjects import cutoffs
from .._vectors.formulas import positions
from .._vectors.table import Table, emptied, join
from .._vectors.values import Reader
from .combine import Estimates
from .contrasts import Contrast
from .rows import Rows


def with_unscored(differences: Estimates, study: Study, contrast: Contrast) -> Estimates:
    """Add the `share_lost` of the reference's weight, and its `cases_wanted` and `cases_lost`."""
    if study.lacking is None:
        return differences
    design = study.design
    if contrast.across:
        # Each side has its own subjects, and answers for all of them.
        keys = design.cohort_keys + design.model_keys
        cohorts = study.lacking.with_lists(gaps=emptied(pl.col("gaps"), unless=pl.lit(False)))
    else:
        keys = design.cohort_keys
        cohorts = study.lacking.pipe(lambda models: models.filter(contrast.is_reference()))
    losses = _losses(cohorts).frame.select(*keys, "share_lost", "cases_wanted", "cases_lost")
    table = differences.table.pipe(
        lambda rows: join(rows, losses, keys, how="left", build_side="force_right")
    )

    cutoff = pl.lit(math.inf)
    if design.has_horizon:
        cutoff = cutoffs(design, pl.col("horizon_at"))["cutoff"]
    by_horizon = {
        name: (pl.col(name) - cutoff).list.agg((pl.element() <= 0).sum())
        for name in ("cases_wanted", "cases_lost")
    }
    at_fault = pl.col("at_fault") | (pl.col("share_lost") == 1).fill_null(False)
    return replace(differences, table=table.with_columns(**by_horizon, at_fault=at_fault))


def _losses(cohorts: Table) -> Table:
    """The cases are given as their times. Whoever is among the reference's `gaps` is left out."""
    rows = Rows(cohorts)
    gaps, dropped, weight, time = map(rows.given.vector, ("gaps", "dropped", "weight", "case_time"))
    wanted = rows.vector(lambda c: ~positions(c[weight]).is_in(c[gaps].implode()))
    lost = rows.vector(lambda c: c[wanted] & positions(c[weight]).is_in(c[dropped].implode()))

    def share(c: Reader) -> pl.Expr:
        return (c[weight].filter(c[lost]).sum() / c[weight].filter(c[wanted]).sum()).fill_nan(None)

    return rows.with_values(
        share_lost=rows.scalar(share),
        cases_wanted=rows.vector(lambda c: c[time].filter(c[wanted]).drop_nulls()),
        cases_lost=rows.vector(lambda c: c[time].filter(c[lost]).drop_nulls()),
    )


def is_too_much(min_coverage: float) -> pl.Expr:
    allowed = 1 - min_coverage + 1e-12
    # Where events are rare, a model could lose nearly all of them within its allowance.
    too_many_cases = pl.col("cases_lost") > 2 * (allowed * pl.col("cases_wanted") + 1)
    return (pl.col("share_lost") > allowed) | too_many_cases
