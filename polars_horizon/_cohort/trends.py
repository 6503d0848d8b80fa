"""Risks mistaken for survival probabilities, or the reverse, which their trend in time betrays."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import polars as pl

from .._base.errors import problem, text
from .._input import clock
from .._input.design import Design
from .._input.risk import Prediction
from .._vectors.table import Table, aggregate, over

# Models fitted to each horizon apart may cross for some subjects, and by chance for all of a few.
_SHARE, _FEWEST = 0.95, 20
_SAMPLE = 64
_ROUNDING = 1e-6
_MISTAKES = {
    True: (
        "survival_rises",
        "{@risk} column {column!r} is given as survival, but it rises with time for nearly "
        "everyone. Survival and risk look swapped: pass risks without {@risk:ph.Survival(...)}, "
        "and whole curves of risk as one minus their values.",
    ),
    False: (
        "risk_falls",
        "{@risk} column {column!r} falls with the horizon for nearly everyone, which a risk "
        "cannot. Survival and risk look swapped: pass survival probabilities as "
        "{@risk:ph.Survival(...)}.",
    ),
}


def _must_rise(prediction: Prediction, design: Design) -> bool:
    return prediction.rise is None and bool(prediction.survival or design.probabilities_for)


def _reversed(prediction: Prediction, change: pl.Expr) -> pl.Expr:
    """Whether the change from the first time to the last goes the wrong way for nearly all."""
    wrong = ((-change if prediction.survival else change) < -_ROUNDING).sum()
    fewest = _FEWEST if prediction.rise is None else 1
    return (wrong >= fewest) & (wrong >= _SHARE * change.is_not_nan().sum())


def _problems(found: Iterable[tuple[Prediction, pl.Expr]]) -> Iterator[pl.Expr]:
    names: dict[bool, list[pl.Expr]] = {}
    for p, is_reversed in found:
        names.setdefault(p.survival, []).append(pl.when(is_reversed).then(text(p.column.name)))
    for survival, columns in names.items():
        yield problem(*_MISTAKES[survival], column=pl.coalesce(columns))


def curve_columns(design: Design) -> dict[str, Prediction]:
    """A column for the rise of each model's whole curves."""
    curves = {p.model: p for p in design.predictions if p.rise is not None}
    return {f"rise_{k}": p for k, p in enumerate(curves.values())}


def within_rows(design: Design) -> Iterator[pl.Expr]:
    """Aggregates over a block whose rows each hold several times."""
    changes = [(p, pl.col(name)) for name, p in curve_columns(design).items()]
    models: dict[str, list[tuple[float, str, Prediction]]] = {}
    for k, p in enumerate(design.predictions):
        if p.horizon is not None and _must_rise(p, design):
            models.setdefault(p.model, []).append((clock.number(p.horizon), f"value_{k}", p))
    for entries in models.values():
        (_, first, earliest), (_, last, p) = min(entries), max(entries)
        if first != last and earliest.survival == p.survival:
            changes.append((p, pl.col(last) - pl.col(first)))
    return _problems((p, _reversed(p, change)) for p, change in changes)


def across_blocks(blocks: pl.LazyFrame, design: Design) -> pl.LazyFrame | None:
    """The `swap` of each model with a horizon column, from a sample of its subjects."""
    judged = {f"value_{k}": p for k, p in enumerate(design.predictions) if _must_rise(p, design)}
    if not judged or "horizon" not in design.keys or not design.paired:
        return None
    curve = [key for key in design.keys if key != "horizon"]
    horizon, entry = pl.col("horizon"), pl.element()
    is_end = over((horizon == horizon.min()) | (horizon == horizon.max()), curve)
    # Blocks with the same subjects draw the same sample.
    bound = ((_SAMPLE / entry.len()).clip(upper_bound=0.999999) * 2.0**64).cast(pl.UInt64)
    key = entry.struct.field("key")
    sample = pl.col("entries").list.eval(entry.filter(key.hash() < bound))
    sample = sample.list.eval(entry.gather(key.arg_sort()))
    marked = Table(blocks.filter(is_end))
    if not design.is_small:
        marked = marked.in_batches(pl.col("entries").list.len())
    ends = marked.frame.select(*design.keys, sample).sort("horizon")
    ends = aggregate(
        ends, curve, pl.first("entries").alias("first"), pl.last("entries").alias("last")
    )
    alike = pl.col("first").list.eval(key) == pl.col("last").list.eval(key)

    def is_reversed(name: str, p: Prediction) -> pl.Expr:
        first, last = (
            pl.when(alike).then(end).list.eval(entry.struct.field(name))
            for end in ("first", "last")
        )
        return (last - first).list.agg(_reversed(p, entry))

    found = _problems((p, is_reversed(name, p)) for name, p in judged.items())
    return ends.select(*design.stored_cohort_keys, swap=pl.coalesce(found))
