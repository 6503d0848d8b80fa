"""The only pass over the caller's rows: they become one row per cohort and one per block.

A block is the rows of a cohort that share a model, horizon and repeat. Wide data has one block
per cohort. Its predictions are the vectors `value_0`, `value_1` and so on, which are in the order
of the cohort's subjects.

The caller's plan may give other rows each time it runs, so it has to run once. Polars drops a
cache when it can push a filter into every branch above it, so each grouping's cache has a
branch that no filter passes.
"""

from __future__ import annotations

import polars as pl

from .._base.errors import problem
from .._input import clock
from .._input.design import Design
from .._input.risk import WRONG_LENGTH, Prediction
from .._vectors.table import Table
from . import feed, periods, rounding, subjects, trends
from .blocks import gathered
from .long import Reading, read_long


def values(design: Design) -> dict[str, Prediction]:
    named = {f"value_{k}": p for k, p in enumerate(design.predictions)}
    if design.reads_curves:
        for k, p in enumerate(design.predictions):
            assert p.curve is not None
            named[f"curve_{k}"] = p._replace(column=p.column._replace(expr=p.curve.column))
    return named | {f"g_{k}": p for k, p in enumerate(design.g_horizon.values())}


def read(frame: pl.LazyFrame, design: Design, *, fixed_order: bool = False) -> Reading:
    """`fixed_order` makes the subjects' order independent of the rows'."""
    scores = list(values(design))
    columns = {name: column.expr for name, column in (design.keys | design.subject).items()}
    columns |= {
        name: p.column.expr.cast(pl.List(pl.Float64) if name.startswith("curve_") else pl.Float64)
        for name, p in values(design).items()
    }
    for k, p in enumerate(design.g_horizon.values()):
        columns[f"g_{k}"] = rounding.at_bounds(columns[f"g_{k}"], p.column.dtype)
    columns |= {
        name: p.rise for name, p in trends.curve_columns(design).items() if p.rise is not None
    }
    if lengths := _wrong_lengths(design):
        columns["wrong_length"] = pl.coalesce(lengths)
    if design.stated_horizon:
        columns["stated"] = design.stated_horizon.expr
    if design.stacked:
        columns["stacked"] = design.stacked.expr
    beside = [_block_problem(design)]
    if link := design.link:
        frame = link.joined(frame)
        columns |= feed.marks(link)
        beside += feed.tallies(link)
        if link.period:
            columns["scored_at"] = link.calendar.start.utc().to_physical()
    # `with_columns` broadcasts literals to the height of the frame, which `select` would not.
    rows = frame.with_columns(**columns).select(list(columns))
    if design.long_keys:
        return read_long(rows, design, scores, beside, fixed_order=fixed_order)
    if fixed_order:
        rows = rows.sort("id" if "id" in design.subject else [*design.subject, *scores])

    keys = list(design.keys)
    columns = subjects.canonical(design, {name: pl.col(name) for name in design.subject})
    vectors = [*columns, *scores, "scored_at"] if design.periodic else [*columns, *scores]
    rows = rows.with_columns(**columns)
    in_order = fixed_order or design.link is None  # A log has lost its order in the join.
    # One grouping serves both tables, so that their vectors are in the same order.
    blocks = grouped = gathered(rows, design, vectors, beside, in_order=in_order)
    if design.periodic:
        blocks = periods.one_row_each(grouped, design, columns, scores).frame.cache()
    return Reading(
        Table(blocks.select(*keys, *columns), frozenset(columns)),
        Table(blocks.select(*keys, *scores, "block_problem"), frozenset(scores)),
        grouped,
    )


def _wrong_lengths(design: Design) -> list[pl.Expr]:
    lists = {p.column.name: p.length for p in values(design).values() if p.length is not None}
    return [
        pl.when(length != size).then(problem(*WRONG_LENGTH, column=name, length=length, size=size))
        for name, (length, size) in lists.items()
    ]


def _block_problem(design: Design) -> pl.Expr:
    problems = [pl.col("wrong_length").min()] if _wrong_lengths(design) else []
    if stated := design.stated_horizon:
        first, last = (
            clock.as_typed(f(pl.col("stated")), stated.dtype) for f in (pl.Expr.min, pl.Expr.max)
        )
        # Without ids, nothing else shows that a subject has a row for each horizon.
        conflicts = (first != last) & ("id" not in design.subject)
        if design.probabilities_for and design.horizons and design.shares_scores:
            listed = clock.number(design.horizons[0])
            conflicts = (first != listed) | (last != listed)
        other_horizons = problem(
            "other_horizons",
            "Column 'horizon' says that some risks are for another horizon than the one scored. "
            "{@horizon} does not filter the rows: filter them, or drop the column.",
        )
        problems.append(pl.when(conflicts).then(other_horizons))
    if design.stacked:
        stacked = problem(
            "stacked_imputations",
            "Column {column!r} numbers several imputations, which would be scored as so many more "
            "subjects. Pass {@pool:ph.Imputations({column!r})}. If they are not imputations, drop "
            "the column.",
            column=design.stacked.name,
        )
        problems.append(pl.when(pl.col("stacked").min() != pl.col("stacked").max()).then(stacked))
    problems += trends.within_rows(design)
    return pl.coalesce(*problems, pl.lit(None, pl.String)).alias("block_problem")
