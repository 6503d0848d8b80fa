"""Each model's scores, checked and put in their cohort's order of time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import polars as pl

from .._base.errors import problem
from .._input import clock
from .._input.design import Design
from .._input.risk import BEYOND_CURVES, Prediction
from .._vectors.layout import Layer
from .._vectors.sheet import Sheet
from .._vectors.table import Table
from .._vectors.values import Columns, Reader, Scalar, Value, Vector
from . import checks, rounding, subjects
from .long import FILL_OR_SKIP
from .read import values

EXACT_INTEGERS = 2.0**53


def score_vectors(design: Design) -> list[str]:
    names = ["score"]
    if design.supplied:
        names.append("g_horizon")
    if design.reads_curves:
        names.append("curve")
    return names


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
        scores = scores.in_batches(pl.col("score").list.len() * design.work_per_score)
    scores = scores.with_columns(
        model=each(lambda p: p.model, pl.String),
        column=each(lambda p: p.column.name, pl.String),
        offset=each(lambda p: float(p.survival), pl.Float64),
        precision=each(lambda p: rounding.precision_of(p.column.dtype), pl.Int64),
        is_integer=each(lambda p: p.column.dtype.is_integer(), pl.Boolean),
        grid_end=each(lambda p: p.grid_end, pl.Float64),
    )
    if design.horizons and not design.shares_scores:
        horizon = each(lambda p: p.horizon, clock.dtype_of(design.horizons))
        scores = scores.with_columns(horizon=horizon)
    return scores


def in_time_order(scores: Table, cohorts: Table, design: Design) -> Table:
    """The scores, checked and ordered as their cohort is."""
    horizon = [] if design.shares_scores else design.horizon_keys
    keys = design.keys_like("by_", "landmark", "repeat") + design.model_keys + horizon
    rows, orders = (
        Layer(scores, frozenset({"score"}), keys),
        Layer(cohorts, keys=design.cohort_keys),
    )
    sheet, order = Sheet(rows, orders), orders.vector("order")
    vectors = {name: sheet.gather(rows.vector(name), order) for name in score_vectors(design)}
    columns: dict[str, Value] = {**vectors, **checked(sheet, rows, vectors["score"], design)}
    columns |= {name: rows.scalar(name) for name in ("offset", "precision", "block_problem")}
    if design.reads_curves:
        columns["grid"] = rows.scalar("grid")
    scores = sheet.table(columns)
    if design.missing == "skip_model":
        anywhere = pl.col("incomplete").any().over(design.cohort_keys + design.model_keys)
        scores = scores.with_columns(incomplete=anywhere)
    return scores


class _Summary(NamedTuple):
    lowest: Scalar
    highest: Scalar
    incomplete: Scalar


def checked(sheet: Sheet, given: Columns, values: Vector, design: Design) -> dict[str, Value]:
    """The `score`, its `score_problem`, whether it is `incomplete`, and whether it `is_signed`."""
    lowest, highest, incomplete = summary = _Summary(
        sheet.scalar(lambda c: c[values].min()),
        sheet.scalar(lambda c: c[values].max()),
        sheet.scalar(lambda c: c[values].has_nulls() | c[values].is_nan().any()),
    )
    offset = given.scalar("offset")

    def is_outside(c: Reader) -> pl.Expr:
        outside = ((c[lowest] < 0) | (c[highest] > 1)).fill_null(False)
        return outside if design.probabilities_for else outside & (c[offset] == 1)

    def is_signed(c: Reader) -> pl.Expr:
        # A NaN may have its sign bit set too.
        return (c[lowest] <= 0).fill_null(False) | (c[offset] == 1) | c[incomplete]

    has_survival = any(p.survival for p in design.predictions)
    score = bounded = values
    if design.probabilities_for or has_survival:
        # What is outside by more than rounding has a problem, so clipping hides nothing.
        score = bounded = sheet.where(
            sheet.scalar(is_outside), lambda c: c[values].clip(0, 1), values
        )
    if has_survival:
        sign = sheet.scalar(lambda c: pl.when(c[offset] == 1).then(-1.0).otherwise(1.0))
        score = sheet.vector(lambda c: c[bounded] * c[sign])
    return {
        "score": score,
        "score_problem": sheet.scalar(lambda c: pl.coalesce(_problems(c, given, summary, design))),
        "incomplete": incomplete,
        "is_signed": sheet.scalar(is_signed),
    }


def _problems(c: Reader, given: Columns, summary: _Summary, design: Design) -> Iterator[pl.Expr]:
    def fact(name: str) -> pl.Expr:
        return c[given.scalar(name)]

    def has(kind: str, template: str, **arguments: Any) -> pl.Expr:
        start = "{@risk} column {column!r} has "
        place = checks.place(c, given, design)
        return problem(kind, start + template, column=fact("column"), place=place, **arguments)

    def extremes(kind: str, bad: Callable[[pl.Expr], pl.Expr], remedy: str, **more: str) -> pl.Expr:
        lowest, highest = c[summary.lowest], c[summary.highest]
        found = pl.when(bad(lowest)).then(lowest).when(bad(highest)).then(highest)
        return has(kind, "the value {value}{place}. " + remedy, value=found.fill_nan(None), **more)

    def is_huge(value: pl.Expr) -> pl.Expr:
        return fact("is_integer") & (value.abs() >= EXACT_INTEGERS)

    def is_outside(value: pl.Expr) -> pl.Expr:
        return (value - value.clip(0, 1)).abs() > rounding.slack(fact("precision"))

    # Beside other columns that name the model, a null is a value, as in `max_depth=None`.
    named = design.keys_like("model_")
    for key in [*(named if len(named) == 1 else []), *design.keys_like("repeat")]:
        yield pl.when(fact(key).is_null()).then(checks.null_key(design.keys[key].name))
    if "horizon" in design.keys:
        horizon = subjects.key_as_number(design, "horizon", fact("horizon"))
        yield checks.bad_moment(horizon, fact("horizon"), "horizon", design)
        if any(p.grid_end is not None for p in design.predictions):
            text = checks.as_text(fact("horizon"), design.keys["horizon"].dtype)
            yield pl.when(horizon > fact("grid_end")).then(problem(*BEYOND_CURVES, horizon=text))
    if design.missing == "raise":
        absent = has("missing_risk", "a null, NaN or absent value{place}. " + FILL_OR_SKIP)
        yield pl.when(c[summary.incomplete]).then(absent)
    if any(p.column.dtype.is_integer() for p in design.predictions):
        remedy = "Integers this large lose their order as floats. Pass their ranks."
        yield extremes("huge_integer", is_huge, remedy)
    if purpose := design.probabilities_for:
        remedy = (
            "{purpose} needs probabilities in [0, 1]. Convert the scores, or judge only their "
            'ranks, as {@metrics:"auc"} does.'
        )
        yield extremes("not_a_probability", is_outside, remedy, purpose=purpose)
    elif any(p.survival for p in design.predictions):
        remedy = (
            "{@risk:ph.Survival(...)} takes probabilities in [0, 1]. Pass other scores as they are."
        )
        yield extremes("bad_survival", lambda v: (fact("offset") == 1) & is_outside(v), remedy)
    yield pl.lit(None, pl.String)
