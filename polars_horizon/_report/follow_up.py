"""How many events a cohort has, and for how long it was followed."""

from __future__ import annotations

import polars as pl

from .._cohort.study import assemble
from .._cohort.subjects import CASE, CENSORED, COMPETING, landmark_time
from .._input.clock import as_duration
from .call import Call


def follow_up(call: Call) -> pl.DataFrame:
    """Each cohort's size, events and, by reverse Kaplan-Meier, median follow-up."""
    design = call.design
    vectors = ["time", "fate", *design.subject_like("entry", "cluster")]
    subjects = assemble(call.frame, design).cohorts.frame.select(*design.cohort_keys, *vectors)
    starts = [pl.col("entry")] * design.delayed
    starts += [landmark_time(design)] if design.has_landmark else []
    length, fate = pl.col("time") - pl.max_horizontal(*starts, 0), pl.col("fate")

    # Events leave before tied censorings.
    censored = pl.col("censored").cast(pl.Float64)
    still_followed = (1 - censored / pl.int_range(pl.len(), 0, -1)).cum_prod()
    median = pl.col("length").filter(still_followed <= 0.5 + 1e-9).first()
    if not design.binary and design.subject["time"].dtype == pl.Duration:
        median = as_duration(median)
    names = [design.public_names[key] for key in design.cohort_keys]
    return (
        subjects.explode(vectors)
        .drop_nulls("time")
        .with_columns(length=length, censored=fate == CENSORED)
        .sort("length", "censored")
        .group_by(*design.cohort_keys, _whole=pl.lit(0))
        .agg(
            n_rows=pl.len(),
            n_units=pl.col("cluster").n_unique() if "cluster" in vectors else pl.len(),
            n_events=(fate == CASE).sum(),
            n_others=(fate == COMPETING).sum(),
            median_follow_up=median,
        )
        .rename(dict(zip(design.cohort_keys, names, strict=True)))
        .collect()
    )
