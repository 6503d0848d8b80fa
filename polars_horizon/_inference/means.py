"""Equally weighted means of cohorts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from .._vectors.formulas import first_of
from .combine import N_TERMS, Estimates, combine, equal_weights


def mean_of_cohorts(estimates: Estimates, along: Sequence[str], **own: pl.Expr) -> Estimates:
    if "spread" in estimates.table:
        # A cohort with two cases counts as much as any, and its variance is hardly known. So the
        # mean has at most twice the harmonic mean of their degrees of freedom, found by simulation.
        jumps = estimates.is_metric(lambda metric: metric.jumps)
        df = pl.min_horizontal("basis", pl.when(jumps).then("size")) - 1
        own["most_basis"] = 1 + 2 / (1 / df.clip(0.25)).mean()
    weight = equal_weights(estimates, along)
    mean = combine(estimates, along, weight, same_subjects=False, n_cohorts=N_TERMS, **own)
    if "spread" not in mean.table:
        return mean
    factor = allowance_for_bias(pl.col("n_cohorts") * pl.col("distinct"))
    mean = replace(mean, table=mean.table.with_lists(spread=mean.form.stretched(factor.clip(1))))
    return mean.with_columns(basis=pl.min_horizontal("basis", "most_basis"))


def allowance_for_bias(k: pl.Expr) -> pl.Expr:
    """Three times the bias of a mean of k estimates, in its own standard errors."""
    return pl.when(k > 1 + 1e-9).then(3 * pl.col("lean") * k.sqrt()).otherwise(0.0)


def mean_of_folds(estimates: Estimates, along: Sequence[str]) -> Estimates:
    """With k folds, Nadeau and Bengio's variance is 1/k + 1/(k - 1) of a fold's, and not 1/k."""
    *runs, _ = along
    k = pl.len() / pl.struct(runs).n_unique() if runs else pl.len()
    mean = mean_of_cohorts(estimates, along, n_folds=k)
    if "spread" not in mean.table:
        return mean
    k = pl.col("n_folds")
    table = mean.table.with_lists(spread=mean.form.stretched(((2 * k - 1) / (k - 1)).sqrt()))
    verdict = first_of({"few_cohorts": k < 2}, unless=pl.col("verdict"))
    return replace(mean, table=table.with_columns(verdict=verdict))
