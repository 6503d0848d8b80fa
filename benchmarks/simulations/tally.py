"""Counting what the intervals hold."""

import polars as pl


def holds(truth, prefix=""):
    """A missing interval counts as a miss."""
    truth = truth if isinstance(truth, pl.Expr) else pl.lit(truth)
    return truth.is_between(f"{prefix}lower", f"{prefix}upper").fill_null(False)


def rate(rows, condition):
    return f"{rows.select(condition).to_series().mean():.1%}"


def coverage(rows, truth, *notes):
    """With any share of missing intervals in brackets."""
    if rows["lower"].has_nulls():
        notes = (*notes, f"{rate(rows, pl.col('lower').is_null())} null")
    return rate(rows, holds(truth)) + (f" ({', '.join(notes)})" if notes else "")


def summary(rows, truth):
    return coverage(rows, truth, f"{rows['estimate'].mean():.3f}")
