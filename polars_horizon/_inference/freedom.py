"""Degrees of freedom for a combination of cohorts that have clusters.

A row's `n_units` is one more than its degrees of freedom. In one cohort, that is the number of
clusters scored at the horizon. A combination gets Satterthwaite's, from sums over its terms.
"""

from __future__ import annotations

import polars as pl

from .._vectors.table import Table

SUMS = ["variance", "noise"]
_N, _VARIANCE = pl.col("n_units"), pl.col("variance")


def with_terms(table: Table, *, resampled: bool) -> Table:
    """Add each row's term in the `SUMS`."""
    df = (_N - 1).clip(1)
    if resampled:
        table = table.scalars(variance=lambda c: c.spread.drop_nans().var())
        table = table.with_columns(variance=_VARIANCE * _N / df)
    else:
        table = table.scalars(variance=lambda c: c.spread.dot(c.spread))
    return table.with_columns(noise=_VARIANCE**2 / df)


def combined(table: Table) -> Table:
    """Given the `SUMS`, the terms' greatest `n_units`, and whether any unit `overlaps`.

    Terms that share clusters are not independent, and get no more than the largest of them has.
    """
    # Rounded down, but not for the last bits of a whole number.
    df = (_VARIANCE**2 / pl.col("noise") + 1e-6).floor().cast(pl.Int64, strict=False)
    most = pl.when("overlaps").then(_N)
    return table.with_columns(n_units=pl.min_horizontal(df + 1, most).fill_null(_N))
