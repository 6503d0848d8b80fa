"""A group's columns as one struct. Their types are known only to the plan, so it compares them."""

from __future__ import annotations

import polars as pl
import polars.selectors as cs

from .._base.errors import problem
from .._cohort.rounding import PRECISIONS
from .._input import clock
from .._input.columns import CENSORED_LABELS
from .._input.design import Design

_NUMBER = cs.numeric() | cs.boolean() | cs.by_dtype(pl.Null)


def struct(design: Design, risk: pl.Expr | None, has_window: bool) -> pl.Expr:
    """The fields that the reader's steps expect. Each column of `risk` gets its own struct."""
    fields = {name: column.expr.implode() for name, column in design.subject.items()}
    conflicts = [_event_conflict(design)]
    if design.has_horizon:
        fields |= _horizon(design)
        conflicts += _horizon_conflicts(design, has_window)
    else:
        fields["cutoff"] = pl.lit(0.0 if design.binary else float("inf"), pl.Float64)
    if isinstance(design.cause, str):
        fields["lists_labels"] = _lists_labels(design)
    # Labels need no scores, and any will do.
    risk = pl.lit(0.5) if risk is None else risk
    return _scores(risk, design).struct.with_fields(**fields, conflict=pl.coalesce(conflicts))


def name_of(expr: pl.Expr, otherwise: str) -> str:
    """What a message calls an expression. `1 - pl.col("s")` is 's', and not 'literal'."""
    if expr.meta.has_multiple_outputs():
        return str(expr)
    name = expr.meta.output_name(raise_if_undetermined=False)
    return name if name and name != "literal" else next(iter(expr.meta.root_names()), otherwise)


def _scores(risk: pl.Expr, design: Design) -> pl.Expr:
    """`pl.struct` would take several columns into one struct, so each is imploded instead."""
    name, values = name_of(risk, "risk"), pl.element().explode(keep_nulls=False)
    if design.probabilities_for:
        accepted, remedy = _NUMBER, "{purpose} needs probabilities."
    else:
        accepted, remedy = _NUMBER | cs.enum(), "Cast it to a number, or grades to an Enum."
    template = "{@risk} column {column!r} does not hold numbers. " + remedy
    wrong_type = problem("wrong_type", template, column=name, purpose=design.probabilities_for)
    row = pl.struct(
        score=pl.element().list.eval(_as_float(pl.element())),
        column=pl.lit(name),
        offset=pl.lit(0.0, pl.Float64),
        is_integer=_is(values, cs.integer()),
        precision=pl.coalesce(
            pl.when(_is(values, cs.by_dtype(dtype))).then(number)
            for number, dtype in enumerate(PRECISIONS)
        ).fill_null(0),
        risk_conflict=pl.when(~_is(values, accepted)).then(wrong_type),
    )
    return risk.implode().implode().list.eval(row).list.first()


def _as_float(score: pl.Expr) -> pl.Expr:
    """A grade counts as its level. Both branches have to be valid for a column of any type."""
    decimal = score.cast(pl.String).cast(pl.Float64, strict=False)
    other = score.to_physical().cast(pl.Float64, strict=False)
    return pl.when(_is(score, cs.decimal())).then(decimal).otherwise(other)


def _horizon(design: Design) -> dict[str, pl.Expr]:
    """The `horizon` as a number, and its `cutoff` on the scale of the times."""
    time, horizon = design.subject["time"], design.keys["horizon"].expr
    number = horizon.first().cast(pl.Float64)
    narrow = pl.when(_is(horizon, cs.by_dtype(pl.Float32))).then(number).cast(pl.Float32)
    typed = pl.coalesce(clock.as_typed(narrow, pl.Float32()), number)
    time_type = time.dtype if time.dtype == pl.Duration else pl.dtype_of(time.expr)
    like_time = horizon.first().cast(time_type, strict=False).cast(pl.Float64)
    is_rounded = _is(time.expr, cs.duration() | cs.by_dtype(pl.Float32))
    return {
        "horizon": pl.when(horizon.len() > 0).then(number).otherwise(0.0),
        "cutoff": pl.when(is_rounded).then(like_time).otherwise(typed),
    }


def _lists_labels(design: Design) -> pl.Expr:
    """Whether the event is an Enum with the cause, and a label for the censored."""
    event = design.subject["event"].expr

    def lists(label: object) -> pl.Expr:
        known = pl.when(_is(event, cs.enum())).then(pl.lit(str(label)))
        return known.cast(pl.dtype_of(event), strict=False).is_not_null()

    return lists(design.cause) & pl.any_horizontal(map(lists, design.censored or CENSORED_LABELS))


def _event_conflict(design: Design) -> pl.Expr:
    is_text = ~_is(design.subject["event"].expr, _NUMBER)
    return pl.when(is_text != isinstance(design.cause, str)).then(
        problem(
            "event_and_cause_differ",
            "The event and {@cause} differ in kind. Text events need a label as {@cause}.",
        )
    )


def _horizon_conflicts(design: Design, has_window: bool) -> list[pl.Expr]:
    time, horizon = design.subject["time"], design.keys["horizon"].expr
    is_duration = _is(time.expr, cs.duration())
    mixed = is_duration != _is(horizon, cs.duration())
    if has_window:
        mixed |= is_duration != (time.dtype == pl.Duration)
    partly_null = horizon.has_nulls() & horizon.first().is_not_null()
    return [
        pl.when(mixed | ~_is(time.expr, cs.duration() | cs.numeric())).then(
            problem(
                "time_and_horizon_differ",
                "The time, horizon or window differ in kind. Use numbers or Durations for all.",
            )
        ),
        pl.when((horizon.min() != horizon.max()) | partly_null).then(
            problem(
                "horizon_varies",
                "The horizon varies within a group. Group by it, with `over` or `group_by`.",
            )
        ),
    ]


def _is(expr: pl.Expr, kind: cs.Selector) -> pl.Expr:
    return pl.dtype_of(expr).matches(kind)
