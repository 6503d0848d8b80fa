"""Each model's scores, lined up with the subjects of their cohort and checked."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from .._base.errors import message
from .._input import clock
from .._input.design import Design
from .._input.risk import BEYOND_CURVES, Prediction
from .._vectors.table import Formula, Row, Table, aggregate, emptied
from . import checks, subjects
from .read import example_id, repeated_id, values

PRECISIONS: list[pl.DataType] = [pl.Float64(), pl.Float32(), pl.Float16()]
EXACT_INTEGERS = 2.0**53
_MISSING = (
    'Fill it in, or pass `missing="drop"` to leave such subjects out of all models, '
    'or `missing="skip_model"` to leave the model unscored.'
)
_FOLDS = (
    "If `by` names folds that are drawn again in each repeat, leave them out of `by` to pool them, "
    "or name the repeat in `by` too and not in `repeat`."
)


def score_vectors(design: Design) -> list[str]:
    return ["score", *["g_horizon"] * design.supplied]


def align(blocks: Table, cohorts: Table, design: Design) -> Table:
    """Put the entries of long blocks in the order of their cohort's ids, with nulls for gaps."""
    keys, names = design.keys_like("by_", "landmark"), list(values(design))
    roster = cohorts.select(*keys, "id", "checksum", "conflict")
    if design.landmarks:
        roster = roster.pipe(lambda frame: frame.unique(keys) if keys else frame.head(1))
    entries, entry = pl.col("entries").list, pl.element().struct
    if not design.is_small:
        blocks = blocks.in_batches(entries.len() * len(names) * design.horizons_per_score)
    blocks = blocks.with_lists(
        block_id=entries.eval(entry.field("id")),
        **{name: entries.eval(entry.field(name)) for name in names},
    )
    blocks = blocks.join(roster, keys).vectors(by_id=lambda c: c.block_id.arg_sort())
    blocks = blocks.gather(names, "by_id")

    # Only a block whose checksum is off needs its ids looked up. The others get empty vectors.
    differs = (pl.col("checksum") != pl.col("block_checksum")) | pl.col("conflict").is_not_null()
    blocks = blocks.with_lists(**{n: emptied(pl.col(n), unless=differs) for n in ("id", "by_id")})
    blocks = blocks.vectors(held=lambda c: c.block_id.gather(c.by_id))
    blocks = blocks.vectors(
        at=lambda c: c.held.search_sorted(c.id, "left").clip(upper_bound=c.held.len() - 1)
    )
    blocks = blocks.vectors(found=lambda c: c.held.gather(c.at).eq_missing(c.id))
    blocks = blocks.vectors(**{f"{name}_found": _where_found(name) for name in names})
    blocks = blocks.with_lists(
        **{name: pl.when(differs).then(f"{name}_found").otherwise(name) for name in names}
    )
    return blocks.scalars(block_problem=lambda c: pl.coalesce(_block_problems(c, design)))


def _where_found(name: str) -> Formula:
    return lambda c: pl.when(c.found).then(c[name].gather(c.at))


def _block_problems(c: Row, design: Design) -> Iterator[pl.Expr]:
    yield c.block_problem
    if design.paired:
        yield repeated_id(c.held, design)
    yield c.conflict
    if design.paired and design.missing == "raise" and not design.has_landmark:
        remedy = _FOLDS if "repeat" in design.keys and design.keys_like("by_") else _MISSING
        yield message(
            f"The subject whose {design.subject['id'].name!r} is ",
            example_id(c.id, design, ~c.found),
            " has no row",
            *_place(c, design),
            f". {remedy} Different cohorts need `by`.",
        )


def _place(c: Row, design: Design) -> Iterator[str | pl.Expr]:
    for k, (key, column) in enumerate(design.keys.items()):
        yield f"{' and' if k else ' where'} {column.name!r} is "
        yield checks.as_text(c[key], column.dtype)


def one_per_row(blocks: Table, design: Design) -> Table:
    """A row for each prediction of each block, with its `score` vector.

    A survival probability S becomes the score -S with `offset` 1. Adding the offset gives the
    risk, and leaving it out keeps apart the tiny values that 1 - S would round together.
    """
    names = [name for name in values(design) if name.startswith("value_")]
    frame = blocks.frame
    if design.supplied:
        g = {horizon: f"g_{k}" for k, horizon in enumerate(design.g_horizon)}
        frame = frame.with_columns(
            pl.struct(score=name, g_horizon=g[p.horizon]).alias(name)
            for name, p in zip(names, design.predictions, strict=True)
        )
    frame = frame.unpivot(names, index=[*design.keys, "block_problem"], value_name="score")
    if design.supplied:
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


def in_time_order(scores: Table, cohorts: Table, design: Design) -> Table:
    """Order the scores as their cohort is, and add `score_problem` and `incomplete`."""
    orders = cohorts.select(*design.cohort_keys, "order")
    scores = scores.join(orders, design.keys_like("by_", "landmark"))
    scores = scores.gather(score_vectors(design), "order").scalars(
        lowest=lambda c: c.score.min(),
        highest=lambda c: c.score.nan_max(),
        n_null=lambda c: c.score.null_count(),
    )
    gap = (pl.col("n_null") > 0) | pl.col("highest").is_nan().fill_null(False)
    scores = scores.with_columns(
        incomplete=gap,
        # A NaN may have its sign bit set too.
        is_signed=(pl.col("lowest") <= 0).fill_null(False) | (pl.col("offset") == 1) | gap,
    )
    scores = scores.scalars(score_problem=lambda c: pl.coalesce(_problems(c, design)))
    if design.missing == "skip_model":
        anywhere = pl.col("incomplete").any().over(design.cohort_keys + design.model_keys)
        scores = scores.with_columns(incomplete=anywhere)
    if any(p.survival for p in design.predictions):
        scores = scores.vectors(score=lambda c: c.score * (1 - 2 * c.offset))
    horizon = [] if design.shares_scores else design.horizon_keys
    keys = design.cohort_keys + design.model_keys + horizon + design.keys_like("repeat")
    facts = ["offset", "precision", "is_signed", "incomplete", "block_problem", "score_problem"]
    return scores.select(*keys, *score_vectors(design), *facts)


def _problems(c: Row, design: Design) -> Iterator[pl.Expr]:
    def has(what: str | pl.Expr, remedy: str) -> pl.Expr:
        return message(
            "`risk` column '", c.column, "' has ", what, *_place(c, design), f". {remedy}"
        )

    def extremes(bad: Callable[[pl.Expr], pl.Expr], remedy: str) -> pl.Expr:
        found = pl.when(bad(c.lowest)).then(c.lowest).when(bad(c.highest)).then(c.highest)
        return has(message("the value ", found.fill_nan(None)), remedy)

    for key in design.keys_like("model_", "repeat"):
        yield pl.when(c[key].is_null()).then(
            pl.lit(f"Column {design.keys[key].name!r} has a null. Fill it in.")
        )
    if "horizon" in design.keys:
        horizon = subjects.key_as_number(design, "horizon")
        yield checks.bad_moment(horizon, c.horizon, "horizon", design)
        text = checks.as_text(c.horizon, design.keys["horizon"].dtype)
        yield pl.when(horizon > c.grid_end).then(message("Horizon ", text, BEYOND_CURVES))
    if design.missing == "raise":
        yield pl.when(c.incomplete).then(has("a null, NaN or absent value", _MISSING))
    yield extremes(pl.Expr.is_infinite, "Scores are finite.")
    if any(p.column.dtype.is_integer() for p in design.predictions):
        remedy = "Integers this large lose their order as floats. Pass their `rank()`."
        yield extremes(lambda v: c.is_integer & (v.abs() >= EXACT_INTEGERS), remedy)
    if purpose := design.probabilities_for:
        remedy = f"{purpose} needs probabilities in [0, 1]. Convert the scores, or use `auc`."
        yield extremes(lambda v: (v < 0) | (v > 1), remedy)
    elif any(p.survival for p in design.predictions):
        remedy = "`ph.Survival` takes probabilities in [0, 1]. Pass other scores as they are."
        yield extremes(lambda v: (c.offset == 1) & ((v < 0) | (v > 1)), remedy)
