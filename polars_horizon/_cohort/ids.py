"""Subjects' ids: in forms that are quick to compare, and in messages."""

from __future__ import annotations

import polars as pl

from .._base.errors import problem, text
from .._input.columns import as_string
from .._input.design import Design


def _dtype(design: Design) -> pl.DataType:
    return design.subject["id"].dtype if "id" in design.subject else pl.Int64()


def scalar(ids: pl.Expr, design: Design) -> pl.Expr:
    """One value for each id. That of several columns is their 64-bit hash."""
    return ids.hash() if _dtype(design) == pl.Struct else ids


def sort_key(ids: pl.Expr, design: Design) -> pl.Expr:
    """A number for each id, in no fixed order."""
    if _dtype(design) == pl.String:
        # Codes go by first appearance, so models that list subjects alike come out nearly sorted.
        return ids.cast(pl.Categorical(pl.Categories.random())).to_physical()
    return scalar(ids, design).to_physical()


def is_hashed(design: Design) -> bool:
    """Whether the ids are numbers of our own, which would mean nothing in a message."""
    return "id" in design.hashes and _dtype(design) == pl.UInt64


def example(ids: pl.Expr, design: Design, bad: pl.Expr) -> pl.Expr:
    if is_hashed(design):
        # Messages about hashed ids quote none, and need only a value that is not null.
        return pl.when(bad.any()).then(text("the same"))
    return as_string(ids.filter(bad), _dtype(design)).fill_null("null").min()


def repeated(value: pl.Expr, design: Design) -> pl.Expr:
    column = design.subject["id"].name
    if "id" in design.hashes:
        in_log = problem(
            "repeated_id",
            "The log has several rows with the same {column!r}. If they are from different models "
            "or for different horizons, name that column with {@model} or {@horizon}. If they are "
            'duplicates, score one in each period with {@every:"1d"}.',
            column=column,
        )
        return pl.when(value.is_not_null()).then(in_log)
    return problem(
        "repeated_id",
        "{@id} column {column!r} has the value {value} more than once. Each subject is scored "
        "once. If its rows are for different models, horizons, cohorts or repeats, name those "
        "columns with {@model}, {@horizon}, {@by}, {@landmark} or {@repeat}; listing horizons does "
        "not filter a horizon column. If they are imputations, pass "
        "{@pool:ph.Imputations(column)}. If they are related observations, give each its own id "
        "and pass the subject as {@cluster}. Start/stop rows can be scored that way by "
        "Harrell's C, with their start as {@entry}.",
        column=column,
        value=value,
    )
