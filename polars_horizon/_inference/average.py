"""Averages of estimates over horizons, with their joint spread."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from .._base.errors import HorizonError, problem
from .._cells.cells import Cells
from .._censoring.kaplan_meier import kaplan_meier
from .._input import clock
from .._metrics.base import Definition, Score, mean_loss
from .._vectors.formulas import constant, first_of
from .._vectors.table import Table
from .combine import Estimates, combine, weighted_mean
from .facts import WEIGHT
from .weightings import EventWeighted, Weighting

AVERAGE_KEYS = ["start", "end", "n_horizons", "weighting"]
_AT = pl.col("horizon_at")
_AT_ONE_HORIZON = ["n_cases", "n_controls", "n_immature"]


def _incidence(cells: Cells) -> Score:
    if cells.design.mature:
        raise HorizonError(
            "event_weights_when_mature",
            "Each horizon has its own mature predictions, so their observed risks need not rise. "
            "Use another {@average} than by events, or {@censoring:ph.KaplanMeier()}.",
        )
    if cells.design.training is not None or cells.design.by_risk:
        # Another cohort's G, or other groups at each horizon, could make the incidence fall.
        cells = cells.weighted_by(kaplan_meier(cells.follow_up, cells.follow_up.strata))
    cases, others = cells.cases.score, cells.non_cases.score
    return mean_loss(cells, lambda c: constant(1.0, c[cases]), lambda c: constant(0.0, c[others]))


# `EventWeighted` takes its weights from this. Unlike the cases' share of all mass, it cannot fall
# from one horizon to the next under any censoring model.
INCIDENCE = Definition("incidence", "Observed risk", _incidence)


def check_weighting(weighting: Any, horizon: pl.DataType) -> None:
    if not isinstance(weighting, Weighting):
        raise HorizonError(
            "bad_weighting",
            "The time weighting is {value!r}. Use `ph.Uniform()`, `ph.Piecewise(...)`, "
            "`ph.Continuous(...)`, `ph.Discrete(...)` or `ph.EventWeighted()`.",
            value=weighting,
        )
    for end in weighting.span():
        if end is not None:
            clock.check_same_kind(horizon=horizon, average=clock.dtype_of([end]))


def weighed(
    curves: pl.LazyFrame, keys: Sequence[str], weighting: Weighting, *, durations: bool
) -> pl.LazyFrame:
    """Add `weight`, `start`, `end` and whether each curve has `covered` the weighting."""
    first, last = (None if end is None else float(clock.number(end)) for end in weighting.span())
    required = [clock.number(horizon) for horizon in weighting.required()]
    start = _AT.min() if first is None else pl.lit(first)
    end = _AT.max() if last is None else pl.lit(last)
    covered = (_AT.min() <= start) & (start <= end) & (end <= _AT.max())
    if required:
        covered &= _AT.filter(_AT.is_in(required)).n_unique() == len(required)

    def shown(value: pl.Expr) -> pl.Expr:
        return _as_time(value, durations).dt.to_string("polars") if durations else value

    # One curve that falls short is incomplete. If all do, the call itself is at fault.
    extrapolates = pl.when(~covered).then(
        problem(
            "no_cohort_horizons",
            "No cohort has all the horizons that the average ({weighting}) needs, from {start} to "
            "{end}. The estimates run from {first} to {last}. Averages never extrapolate: add "
            "horizons, or narrow the weighting.",
            weighting=weighting.describe(),
            start=shown(start),
            end=shown(end),
            first=shown(_AT.min()),
            last=shown(_AT.max()),
        )
    )
    curves = weighting.weigh(curves, keys, durations)
    weightless = pl.when((WEIGHT == 0).all() & (not isinstance(weighting, EventWeighted))).then(
        problem(
            "no_cohort_time_weights",
            "No cohort has time weights that total more than 0. An average over time needs at "
            "least two horizons, and a weighting that is positive somewhere between them.",
        )
    )
    return curves.with_columns(
        start=_as_time(start.over(keys) if first is None else start, durations),
        end=_as_time(end.over(keys) if last is None else end, durations),
        covered=covered.over(keys),
        problem=pl.coalesce("problem", extrapolates, weightless),
    )


def _as_time(number: pl.Expr, durations: bool) -> pl.Expr:
    return clock.as_duration(number) if durations else number


def averaged(estimates: Estimates, weighting: Weighting, *, durations: bool) -> Estimates:
    """One row for each curve."""
    keys = estimates.keys_without(["horizon"])
    curves = estimates.table.frame.drop(_AT_ONE_HORIZON, strict=False)
    table = Table(
        weighed(curves, keys, weighting, durations=durations), estimates.table.vector_names
    )
    by_events = isinstance(weighting, EventWeighted)
    if by_events and "spread" in table:
        incidence = pl.col("incidence_spread")
        before = incidence.shift().over(keys, order_by=_AT).fill_null(incidence * 0)
        table = table.with_lists(added=incidence - before)
        table = estimates.form.reweighted(table, WEIGHT, weighted_mean().over(keys), keys)
    mean = pl.when(pl.col("covered").all()).then(weighted_mean())
    no_events = (WEIGHT == 0).all() & ~WEIGHT.has_nulls() & by_events
    result = combine(
        replace(estimates, table=table),
        ["horizon"],
        WEIGHT,
        same_subjects=True,
        estimate=mean,
        verdict=first_of({"no_cases": no_events, "incomplete": mean.is_null()}),
        n_horizons=(WEIGHT > 0).sum().cast(pl.Int64),
        grid=_AT.filter(WEIGHT > 0).hash().bitwise_xor(),
        start=pl.col("start").min(),
        end=pl.col("end").min(),
    )
    result = result.with_columns(weighting=pl.lit(weighting.describe()))
    return replace(result, rest=[*AVERAGE_KEYS, *result.rest])


def alike(estimates: Estimates, among: Sequence[str]) -> Estimates:
    """Averages that are ranked or pooled `among` some keys must be of the same thing.

    One is `incomplete` if it lacks part of another's range, or has fewer horizons in it while
    `n_horizons` is a key.
    """
    group = estimates.keys_without([*among, *AVERAGE_KEYS])
    widest = {"start": pl.col("start").min().over(group), "end": pl.col("end").max().over(group)}
    short = pl.any_horizontal(pl.col(name) != value for name, value in widest.items())
    if "n_horizons" in estimates.keys:
        short |= pl.col("n_horizons") < pl.col("n_horizons").max().over(group)
    return estimates.with_columns(
        **widest,
        estimate=pl.when(~short).then("estimate"),
        verdict=pl.when(short & pl.col("estimate").is_not_null())
        .then(pl.lit("incomplete"))
        .otherwise("verdict"),
    )
