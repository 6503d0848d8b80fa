"""The only pass over the caller's rows: they become one row per cohort and one per block.

A block is the rows of a cohort that share a model, horizon and repeat. Wide data has one block
per cohort. Its predictions are the vectors `value_0`, `value_1` and so on.
"""

from __future__ import annotations

import operator
from functools import reduce

import polars as pl

from .._base.errors import message
from .._input import clock
from .._input.design import Design
from .._input.risk import Prediction, wrong_length
from .._vectors.table import Row, Table, aggregate, join, over
from . import checks, subjects

_WAYS_OUT = (
    "Each subject is scored once. If its rows are for different models, horizons, cohorts or "
    "repeats, name those columns with `model`, `horizon`, `by`, `landmark` or `repeat`; listing "
    "horizons does not filter a horizon column. If they are related observations, give each its "
    "own id and pass the subject as `cluster`. Start/stop rows must first be collapsed to one."
)
_OTHER_HORIZONS = (
    "Column 'horizon' says that some risks are for another horizon than the one scored. The "
    "`horizon` argument does not filter the rows: filter them, or drop the column."
)


def values(design: Design) -> dict[str, Prediction]:
    named = {f"value_{k}": p for k, p in enumerate(design.predictions)}
    return named | {f"g_{k}": p for k, p in enumerate(design.g_horizon.values())}


def read(frame: pl.LazyFrame, design: Design, *, fixed_order: bool = False) -> tuple[Table, Table]:
    """Cohorts and blocks. `fixed_order` makes the subjects' order independent of the rows'."""
    columns = {name: column.expr for name, column in (design.keys | design.subject).items()}
    columns |= {name: p.column.expr.cast(pl.Float64) for name, p in values(design).items()}
    if lengths := _wrong_lengths(design):
        columns["wrong_length"] = pl.coalesce(lengths)
    if design.stated_horizon:
        columns["stated"] = design.stated_horizon.expr
    # `with_columns` broadcasts literals to the height of the frame, which `select` would not.
    rows = frame.with_columns(**columns).select(list(columns))
    if design.long_keys:
        return _read_long(rows, design)
    if fixed_order:
        rows = rows.sort("id" if "id" in design.subject else [*design.subject, *values(design)])
    return _read_wide(rows, design)


def _wrong_lengths(design: Design) -> list[pl.Expr]:
    lists = {p.column.name: p.length for p in values(design).values() if p.length is not None}
    return [
        pl.when(length != size).then(message(f"Column {name!r} has ", length, wrong_length(size)))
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
        problems.append(pl.when(conflicts).then(pl.lit(_OTHER_HORIZONS)))
    return pl.coalesce(*problems, pl.lit(None, pl.String)).alias("block_problem")


def _canonical(design: Design) -> dict[str, pl.Expr]:
    return subjects.canonical(design, {name: pl.col(name) for name in design.subject})


def _read_wide(rows: pl.LazyFrame, design: Design) -> tuple[Table, Table]:
    keys, columns, scores = list(design.keys), _canonical(design), list(values(design))
    # One grouping serves both tables, so that their vectors are in the same order.
    grouped = aggregate(
        rows.with_columns(**columns), keys, pl.col(*columns, *scores), _block_problem(design)
    ).cache()
    cohorts = Table(grouped.select(*keys, *columns), frozenset(columns))
    cohorts = checks.checked(subjects.at_landmarks(cohorts, design), design)
    if "id" in design.subject:
        cohorts = cohorts.scalars(
            problem=lambda c: pl.coalesce(c.problem, repeated_id(c.id, design))
        )
    return cohorts, Table(grouped.select(*keys, *scores, "block_problem"), frozenset(scores))


def _read_long(rows: pl.LazyFrame, design: Design) -> tuple[Table, Table]:
    keys, scores = design.keys_like("by_", "landmark"), list(values(design))
    if not design.paired:
        # Subjects that agree in every respect are interchangeable, so their rank serves as an id.
        rank = pl.int_range(pl.len()).over(list(design.keys), order_by=[*design.subject, *scores])
        rows = rows.with_columns(id=rank)
    subject = list({"id": None} | design.subject)
    row_hash = reduce(operator.xor, (pl.col(name).hash(k) for k, name in enumerate(subject)))
    rows = rows.with_columns(checksum=row_hash)
    checksum = pl.col("checksum").sum()

    # As one struct, the entries stay together without the cost of keeping the rows' order.
    entries = pl.struct("id", *scores).implode(maintain_order=False).alias("entries")
    blocks = aggregate(
        rows, list(design.keys), entries, checksum.alias("block_checksum"), _block_problem(design)
    ).cache()

    # Blocks with equal checksums hold the same subjects, so only one of each kind is read again.
    kinds = blocks.select(*design.keys, "block_checksum").unique([*keys, "block_checksum"])
    sample = join(rows, kinds, list(design.keys), how="semi", build_side="force_right")
    columns = {"id": pl.col("id")} | _canonical(design)
    distinct = sample.select(*keys, *subject).unique()
    distinct = distinct.with_columns(**columns, checksum=row_hash)
    if design.missing == "drop":
        distinct = _one_row_if_incomplete(distinct, design, [*keys, "id"])
    cohorts = Table(aggregate(distinct, keys, pl.col(*columns), checksum), frozenset(columns))
    cohorts = cohorts.vectors(by_id=lambda c: c.id.arg_sort()).gather(columns, "by_id")
    cohorts = checks.checked(subjects.at_landmarks(cohorts, design), design)
    return cohorts.scalars(conflict=lambda c: _conflict(c, design)), Table(blocks)


def _one_row_if_incomplete(
    distinct: pl.LazyFrame, design: Design, subject: list[str]
) -> pl.LazyFrame:
    """A value that is missing from any row of a subject makes the whole subject missing."""
    gap = pl.any_horizontal(pl.col(subjects.required(design)).is_null())
    return distinct.filter(over(~gap.any() | (gap & gap.is_first_distinct()), subject))


def example_id(ids: pl.Expr, design: Design, bad: pl.Expr) -> pl.Expr:
    dtype = design.subject["id"].dtype if "id" in design.subject else pl.Int64()
    return checks.as_text(ids.filter(bad), dtype).min()


def repeated_id(ids: pl.Expr, design: Design) -> pl.Expr:
    name = design.subject["id"].name
    found = example_id(ids, design, ~ids.is_first_distinct())
    return message(f"`id` column {name!r} has the value ", found, f" more than once. {_WAYS_OUT}")


def _conflict(c: Row, design: Design) -> pl.Expr:
    names = ", ".join(repr(column.name) for name, column in design.subject.items() if name != "id")
    found = example_id(c.id, design, c.id == c.id.shift())
    remedy = (
        f" differ in {names}. All models and horizons of a cohort need the same subjects with the "
        "same outcomes. Correct the rows, or separate the cohorts with `by`."
    )
    if design.paired:
        return message(f"The rows where {design.subject['id'].name!r} is ", found, remedy)
    return pl.when(found.is_not_null()).then(pl.lit(f"The subjects of two cells{remedy}"))
