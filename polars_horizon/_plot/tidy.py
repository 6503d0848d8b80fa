"""A result under fixed column names, so that the caller's names reach a chart as data only."""

from __future__ import annotations

import polars as pl

from .._base.errors import HorizonError
from .._input.columns import named
from .shapes import LABELS, Roles, Shape
from .text import in_units, key_text


def tidy(result: pl.DataFrame, shape: Shape, roles: Roles, *, horizon_axis: bool) -> pl.DataFrame:
    """The result's values, with its keys replaced by what a chart encodes.

    These are `model`, `panel` and its `panel_order`, `curve` (a number for each combination of
    keys) and, if `horizon_axis`, `horizon` as a number and `at` as text.
    """
    keys = {name: f"key_{k}" for k, name in enumerate(roles.keys)}
    known = [*shape.required, *shape.optional, "status"]
    values = [name for name in known if name in result.columns and name not in keys]
    rows = result.select(*values, **{new: named(old) for old, new in keys.items()})
    rows = rows.with_columns(whole=0)
    on = ["whole", *keys.values()]
    cells = rows.select(on).unique(maintain_order=True).with_row_index("curve")

    def text(names: list[str], *, titled: bool = False) -> pl.Expr:
        parts = [(f"{name} " if titled else "") + key_text(cells[keys[name]]) for name in names]
        return pl.concat_str(map(pl.lit, parts), separator=", ") if parts else pl.lit("")

    model = text(roles.model)
    if roles.reference:
        model += " \N{MINUS SIGN} " + text(roles.reference)
    panel = roles.cohort + roles.horizon * (not horizon_axis)
    cells = cells.with_columns(model=model, panel=text(panel, titled=True))
    if horizon_axis and roles.horizon:
        horizons = cells[keys[roles.horizon[0]]]
        cells = cells.with_columns(horizon=in_units(horizons)[0], at=key_text(horizons))
    panels = cells.sort("whole", *(keys[name] for name in panel), nulls_last=True)
    order = panels.select(pl.col("panel").unique(maintain_order=True)).with_row_index("panel_order")
    cells = cells.join(order, on="panel")

    rows = rows.join(cells, on=on, nulls_equal=True, maintain_order="left").drop(on)
    along = [name for name in shape.along if name in values]
    if shape is not LABELS and rows.select("curve", *along).is_duplicated().any():
        raise HorizonError(
            f"Some rows of the result have the same {roles.keys + along}, and would be drawn over "
            "each other. Name the columns that tell them apart with `by=`."
        )
    return rows
