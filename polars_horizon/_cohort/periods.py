"""A log in which a subject is an entity in one period, and may have several rows.

Each row has the outcome that follows its own moment. A subject takes each model's first risk, and
the outcome of the latest of those rows. An earlier start would credit a later model with
foreseeing an event that it had seen.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import polars as pl

from .._base.errors import problem
from .._input.design import Design
from .._vectors.formulas import positions
from .._vectors.layout import Layer
from .._vectors.sheet import Sheet
from .._vectors.table import Table
from .._vectors.values import Reader, Scalar, Value, Vector
from . import checks

_LONG_AGO = 2**62  # microseconds


def one_row_each(
    blocks: pl.LazyFrame, design: Design, facts: Iterable[str], scores: Sequence[str]
) -> Table:
    """Blocks with an entry for each `id`, from blocks with one for each row and its `scored_at`."""
    table = Table(blocks)
    if not design.is_small:
        table = table.in_batches(pl.col("id").list.len())
    rows = Layer(table, keys=list(design.keys))
    sheet = Sheet(rows)
    ids, moments = rows.vector("id"), rows.vector("scored_at")
    order, ends = _by_subject(sheet, ids, moments)
    starts = sheet.vector(lambda c: (c[ends] + 1).shift(fill_value=0))

    def first_known(name: str) -> Vector:
        """The place in `order` of each subject's first row with a value, or null."""
        value = rows.vector(name)

        def place(c: Reader) -> pl.Expr:
            known = c[value].is_not_nan()
            following = pl.when(known.gather(c[order])).then(positions(known)).backward_fill()
            found = following.gather(c[starts])
            return pl.when(found <= c[ends]).then(found)

        return sheet.vector(place)

    risks = [name for name in scores if name.startswith("value_")]
    firsts = {name: first_known(name) for name in risks}
    latest = sheet.vector(lambda c: pl.max_horizontal(c[firsts[name]] for name in risks))
    start = sheet.vector(lambda c: c[order].gather(c[latest].fill_null(c[starts])))

    def scored_at(c: Reader) -> pl.Expr:
        # A row without a risk must never be the latest among those of other blocks.
        moment = c[moments].gather(c[start])
        return pl.when(c[latest].is_null()).then(moment - _LONG_AGO).otherwise(moment)

    columns: dict[str, Value] = {name: sheet.gather(rows.vector(name), start) for name in facts}
    for name in scores:
        # A whole curve goes with its risk, and a supplied probability with the outcome.
        first = firsts.get(name.replace("curve_", "value_"))
        at = start if first is None else sheet.gather(order, first)
        columns[name] = sheet.gather(rows.vector(name), at)
    columns["scored_at"] = sheet.vector(scored_at)
    columns["block_problem"] = _with_ties_checked(sheet, rows, order, risks, design)
    return sheet.table(columns)


def latest_rows(sheet: Sheet, ids: Vector, moments: Vector) -> Vector:
    """The position of each subject's latest row, in the order of the ids."""
    return sheet.gather(*_by_subject(sheet, ids, moments))


def _by_subject(sheet: Sheet, ids: Vector, moments: Vector) -> tuple[Vector, Vector]:
    """The rows in order of id and then of time, and the place of each id's last."""
    in_time = sheet.vector(lambda c: c[moments].arg_sort())
    order = sheet.vector(
        lambda c: c[in_time].sort_by(c[ids].gather(c[in_time]), maintain_order=True)
    )
    ordered = sheet.gather(ids, order)

    def last_places(c: Reader) -> pl.Expr:
        place = positions(c[ordered])
        is_last = c[ordered].ne_missing(c[ordered].shift(-1)) | (place == place.len() - 1)
        return pl.when(is_last).then(place)

    return order, sheet.without_nulls(last_places)


def _with_ties_checked(
    sheet: Sheet, rows: Layer, order: Vector, risks: Sequence[str], design: Design
) -> Scalar:
    """Of two risks at one moment, neither is the first."""
    assert design.link is not None
    ids, moments, entity = rows.vector("id"), rows.vector("scored_at"), design.link.name
    in_order = sheet.gather(moments, order)
    is_tied = sheet.vector(lambda c: c[in_order] == c[in_order].shift())
    # Only the few rows that tie with a neighbour are compared.
    tied = sheet.without_nulls(lambda c: pl.when(c[is_tied] | c[is_tied].shift(-1)).then(c[order]))

    def disagrees(c: Reader, name: str) -> pl.Expr:
        at = c[tied].filter(c[rows.vector(name)].gather(c[tied]).is_not_nan())
        who, when, risk = (c[vector].gather(at) for vector in (ids, moments, rows.vector(name)))
        return ((who == who.shift()) & (when == when.shift()) & (risk != risk.shift())).any()

    def found(c: Reader) -> pl.Expr:
        two_risks = problem(
            "two_risks_at_once",
            "One {column!r} has different risks at one moment{place}, so {@every} cannot tell "
            "which came first. If they are from different models or for different horizons, name "
            "that column with {@model} or {@horizon}. Otherwise give {@scored_at} the time of day.",
            column=entity,
            place=checks.place(c, rows, design),
        )
        any_disagrees = pl.any_horizontal(disagrees(c, name) for name in risks)
        return pl.coalesce(c[rows.scalar("block_problem")], pl.when(any_disagrees).then(two_risks))

    return sheet.scalar(found)
