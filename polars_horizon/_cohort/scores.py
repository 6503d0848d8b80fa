"""Each model's scores, checked and put in their cohort's order of time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from .._base.errors import problem
from .._input import clock
from .._input.design import Design
from .._input.risk import BEYOND_CURVES, Prediction
from .._vectors.table import Row, Table, aggregate
from . import checks, subjects
from .long import FILL_OR_SKIP
from .read import values

PRECISIONS: list[pl.DataType] = [pl.Float64(), pl.Float32(), pl.Float16()]
EXACT_INTEGERS = 2.0**53


def score_vectors(design: Design) -> list[str]:
    return ["score", *["g_horizon"] * design.supplied, *["curve"] * design.reads_curves]


def one_per_row(blocks: Table, design: Design) -> Table:
    """A row for each prediction of each block, with its `score` vector.

    A survival probability S becomes the score -S with `offset` 1. Adding the offset gives the
    risk, and leaving it out keeps apart the tiny values that 1 - S would round together.
    """
    names = [name for name in values(design) if name.startswith("value_")]
    frame = blocks.frame
    g = {horizon: f"g_{k}" for k, horizon in enumerate(design.g_horizon)}

    def with_companions(k: int, p: Prediction) -> pl.Expr:
        parts = [pl.col(names[k]).alias("score")]
        if design.supplied:
            parts.append(pl.col(g[p.horizon]).alias("g_horizon"))
        if design.reads_curves and p.curve is not None:
            grid = pl.lit(list(p.curve.grid), pl.List(pl.Float64))
            parts += [pl.col(f"curve_{k}").alias("curve"), grid.alias("grid")]
        return pl.struct(parts).alias(names[k])

    if accompanied := len(score_vectors(design)) > 1:
        frame = frame.with_columns(with_companions(k, p) for k, p in enumerate(design.predictions))
    index = [*design.keys, "block_problem"]
    if len(names) == 1:
        frame = frame.select(*index, score=names[0])
    else:
        frame = frame.unpivot(names, index=index, value_name="score")
    if accompanied:
        frame = frame.unnest("score")

    def each(fact: Callable[[Prediction], Any], dtype: pl.DataType | type[pl.DataType]) -> pl.Expr:
        facts = [fact(p) for p in design.predictions]
        if len(set(facts)) == 1:
            return pl.lit(facts[0], dtype)
        return pl.col("variable").replace_strict(names, pl.Series(facts, dtype=dtype))

    scores = Table(frame, frozenset(score_vectors(design)))
    if not design.long_keys and not design.is_small:
        scores = scores.in_batches(pl.col("score").list.len() * design.horizons_per_score)
    scores = scores.with_columns(
        model=each(lambda p: p.model, pl.String),
        column=each(lambda p: p.column.name, pl.String),
        offset=each(lambda p: float(p.survival), pl.Float64),
        precision=each(
            lambda p: PRECISIONS.index(p.column.dtype) if clock.is_narrow(p.column.dtype) else 0,
            pl.Int64,
        ),
        is_integer=each(lambda p: p.column.dtype.is_integer(), pl.Boolean),
        grid_end=each(lambda p: p.grid_end, pl.Float64),
    )
    if design.horizons and not design.shares_scores:
        horizon = each(lambda p: p.horizon, clock.dtype_of(design.horizons))
        scores = scores.with_columns(horizon=horizon)
    return scores


def _is_gap(score: pl.Expr) -> pl.Expr:
    return score.is_nan().fill_null(True)


def with_gaps(cohorts: Table, scores: Table, design: Design) -> Table:
    """Add `gaps`, the positions of the subjects whose score some model of the cohort lacks."""
    keys = design.keys_like("by_", "landmark")
    gaps = scores.vectors(gaps=lambda c: _is_gap(c.score).arg_true())
    pooled = Table(aggregate(gaps.frame, keys, pl.col("gaps").explode()), frozenset({"gaps"}))
    return cohorts.join(pooled, keys)


def lacking(cohorts: Table, scores: Table, design: Design) -> pl.LazyFrame:
    """For each model in each cohort, the subjects for which it lacks a risk at some horizon.

    They are positions: `gaps` of the `n_eligible`, and `event_gaps` of the `n_events` among those.
    """
    keys = design.keys_like("by_", "landmark")
    gaps = scores.vectors(gaps=lambda c: _is_gap(c.score).arg_true()).frame
    gaps = gaps.group_by(*keys, *design.model_keys).agg(pl.col("gaps").explode(keep_nulls=False))
    cohorts = cohorts.vectors(
        counted=lambda c: subjects.if_eligible(c, design, c.fate.is_not_null()),
        is_event=lambda c: subjects.if_eligible(c, design, c.fate == subjects.CASE),
    )
    table = Table(gaps, frozenset({"gaps"}))
    table = table.join(cohorts.select(*design.cohort_keys, "counted", "is_event"), keys)
    table = table.vectors(
        gaps=lambda c: c.gaps.filter(c.counted.gather(c.gaps)).unique(),
        event_gaps=lambda c: c.gaps.filter(c.is_event.gather(c.gaps)).unique(),
    ).scalars(n_eligible=lambda c: c.counted.sum(), n_events=lambda c: c.is_event.sum())
    shown = [*design.cohort_keys, *design.model_keys]
    return table.frame.select(*shown, "gaps", "event_gaps", "n_eligible", "n_events")


def in_time_order(scores: Table, cohorts: Table, design: Design) -> Table:
    """Order the scores as their cohort is, and add `score_problem` and `incomplete`."""
    orders = cohorts.select(*design.cohort_keys, "order")
    scores = scores.join(orders, design.keys_like("by_", "landmark"))
    scores = checked(scores.gather(score_vectors(design), "order"), design)
    if design.missing == "skip_model":
        anywhere = pl.col("incomplete").any().over(design.cohort_keys + design.model_keys)
        scores = scores.with_columns(incomplete=anywhere)
    if any(p.survival for p in design.predictions):
        scores = scores.vectors(score=lambda c: c.score * (1 - 2 * c.offset))
    horizon = [] if design.shares_scores else design.horizon_keys
    keys = design.cohort_keys + design.model_keys + horizon + design.keys_like("repeat")
    facts = ["offset", "precision", "is_signed", "incomplete", "block_problem", "score_problem"]
    return scores.select(*keys, *score_vectors(design), *facts, *["grid"] * design.reads_curves)


def checked(scores: Table, design: Design) -> Table:
    """Add `score_problem`, `incomplete`, and whether any score `is_signed`."""
    scores = scores.scalars(
        lowest=lambda c: c.score.min(),
        highest=lambda c: c.score.max(),
        incomplete=lambda c: c.score.has_nulls() | c.score.is_nan().any(),
    )
    column = scores.column
    # A NaN may have its sign bit set too.
    is_signed = (column("lowest") <= 0).fill_null(False) | (column("offset") == 1)
    scores = scores.with_columns(is_signed=is_signed | column("incomplete"))
    return scores.scalars(score_problem=lambda c: pl.coalesce(_problems(c, design)))


def _problems(c: Row, design: Design) -> Iterator[pl.Expr]:
    def has(kind: str, template: str, **arguments: Any) -> pl.Expr:
        start = "{@risk} column {column!r} has "
        place = checks.place(c, design)
        return problem(kind, start + template, column=c.column, place=place, **arguments)

    def extremes(kind: str, bad: Callable[[pl.Expr], pl.Expr], remedy: str, **more: str) -> pl.Expr:
        found = pl.when(bad(c.lowest)).then(c.lowest).when(bad(c.highest)).then(c.highest)
        return has(kind, "the value {value}{place}. " + remedy, value=found.fill_nan(None), **more)

    for key in design.keys_like("model_", "repeat"):
        yield pl.when(c[key].is_null()).then(checks.null_key(design.keys[key].name))
    if "horizon" in design.keys:
        horizon = subjects.key_as_number(design, "horizon", c.horizon)
        yield checks.bad_moment(horizon, c.horizon, "horizon", design)
        if any(p.grid_end is not None for p in design.predictions):
            text = checks.as_text(c.horizon, design.keys["horizon"].dtype)
            yield pl.when(horizon > c.grid_end).then(problem(*BEYOND_CURVES, horizon=text))
    if design.missing == "raise":
        absent = has("missing_risk", "a null, NaN or absent value{place}. " + FILL_OR_SKIP)
        yield pl.when(c.incomplete).then(absent)
    if any(p.column.dtype.is_integer() for p in design.predictions):
        remedy = "Integers this large lose their order as floats. Pass their ranks."
        yield extremes("huge_integer", lambda v: c.is_integer & (v.abs() >= EXACT_INTEGERS), remedy)
    if purpose := design.probabilities_for:
        remedy = (
            "{purpose} needs probabilities in [0, 1]. Convert the scores, or judge only their "
            'ranks, as {@metrics:"auc"} does.'
        )
        yield extremes("not_a_probability", lambda v: (v < 0) | (v > 1), remedy, purpose=purpose)
    elif any(p.survival for p in design.predictions):
        remedy = (
            "{@risk:ph.Survival(...)} takes probabilities in [0, 1]. Pass other scores as they are."
        )
        yield extremes("bad_survival", lambda v: (c.offset == 1) & ((v < 0) | (v > 1)), remedy)
    yield pl.lit(None, pl.String)
