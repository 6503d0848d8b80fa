"""A result under fixed column names, so that the caller's names reach a chart as data only."""

from __future__ import annotations

import polars as pl

from .._base.errors import HorizonError
from .._input.clock import is_time
from .._input.columns import named
from .canvas import Style
from .shapes import LABELS, KeyRoles, Shape
from .text import in_units, key_text


def is_continuous(dtype: pl.DataType) -> bool:
    return is_time(dtype) or dtype in (pl.Date, pl.Datetime)


def tidy(
    result: pl.DataFrame,
    shape: Shape,
    roles: KeyRoles,
    style: Style,
    axis: list[str],
    *,
    lines: bool,
) -> pl.DataFrame:
    """The result's values, with its keys replaced by what a chart encodes.

    These are `model`, `panel`, `curve` (a number for each combination of keys) and, for the keys
    on the `axis`, `at`. Along `lines` a number or date is also `x`. `panel_order` and `at_order`
    follow the keys' own order.
    """
    keys = {name: f"key_{k}" for k, name in enumerate(roles.keys)}
    known = [*shape.required, *shape.optional, "status"]
    values = [name for name in known if name in result.columns and name not in keys]
    is_pooled = pl.col("n_cohorts").is_not_null() if roles.pooled else pl.lit(False)
    rows = result.select(*values, **{new: named(old) for old, new in keys.items()})
    rows = rows.with_columns(is_pooled=is_pooled)
    on = ["is_pooled", *keys.values()]
    cells = rows.select(on).unique(maintain_order=True).with_row_index("curve")

    # A line runs through differences from one reference.
    apart = roles.reference if lines and roles.compared == axis else []
    times = [*roles.horizon, style.landmark]
    if roles.across == [style.landmark]:
        times += roles.reference

    def word(name: str, *, titled: bool) -> pl.Expr:
        words: pl.Expr = pl.lit(key_text(cells[keys[name]], style.unit if name in times else None))
        if [name] == roles.compared[-1:] and not apart:
            words += " \N{MINUS SIGN} " + text(roles.reference)
        words = f"{name} " + words if titled and name != "model" else words
        return pl.when("is_pooled").then(None).otherwise(words) if name in roles.pooled else words

    def text(names: list[str], *, titled: bool = False) -> pl.Expr:
        parts = [word(name, titled=titled) for name in names] or [pl.lit("")]
        return pl.concat_str(parts, separator=", ", ignore_nulls=True)

    def order(label: str, names: list[str]) -> pl.DataFrame:
        ordered = cells.sort("is_pooled", *(keys[name] for name in names), nulls_last=True)
        labels = ordered.select(pl.col(label).unique(maintain_order=True))
        return labels.with_row_index(f"{label}_order")

    models = [name for name in roles.model if name not in axis]
    panel = [name for name in roles.cohort + apart + roles.horizon if name not in axis]
    # Several keys' bare values could not be told apart.
    at = text(axis, titled=len(axis) > 1)
    at = pl.when("is_pooled").then(pl.lit(style.pooled)).otherwise(at)
    cells = cells.with_columns(model=text(models), panel=text(panel, titled=True), at=at)
    if lines and len(axis) == 1 and is_continuous(result.schema[axis[0]]):
        along = cells[keys[axis[0]]]
        cells = cells.with_columns(x=in_units(along)[0] if is_time(along.dtype) else along)
    cells = cells.join(order("panel", panel), on="panel").join(order("at", axis), on="at")

    rows = rows.join(cells, on=on, nulls_equal=True, maintain_order="left").drop(keys.values())
    distinct = [name for name in shape.along if name in values]
    if shape is not LABELS and rows.select("curve", *distinct).is_duplicated().any():
        raise HorizonError(
            "overlapping_rows",
            "Some rows of the result have the same {keys}, and would be drawn over each other. "
            "Name the columns that tell them apart with {@by}.",
            keys=roles.keys + distinct,
        )
    return rows if axis else rows.drop("at")
