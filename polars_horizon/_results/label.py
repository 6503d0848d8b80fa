"""`label`: the caller's rows with their role and censoring weight."""

from __future__ import annotations

from dataclasses import replace
from typing import Unpack

import polars as pl

from .._base.errors import HorizonError, guard
from .._cells.cells import Cells
from .._cells.labels import role
from .._cohort.study import assemble
from .._follow_up.inputs import laid_out
from .._input.columns import Frame, IntoColumn
from .._input.resolve import resolve
from .._input.vocabulary import Vocabulary
from .._vectors.table import aggregate
from .method import method

_ROW = "__polars_horizon_row__"


@method
def label(
    frame: Frame, *, risk: IntoColumn | None = None, **options: Unpack[Vocabulary]
) -> pl.LazyFrame:
    """The input at each horizon, with each row's `role` and censoring weight, `ipcw`.

    A role is "case", "control", "competing" or "censored", or else "not_entered" or "immature".
    `ipcw` leaves out any sampling weight, and is null where follow-up does not reach the horizon.

    Args:
        risk: The column of risks, which only weights by risk need. It is "risk" by default. Under
            `entry`, a frame without one gets the weights of `ph.KaplanMeier()`.

    Returns:
        The input's columns, then `role` and `ipcw`. Rows keep their order within each listed
        landmark and horizon. Ineligible and dropped subjects have no row.

    Example:
        >>> cohort.horizon.label(horizon=4)["role"].to_list()
        ['case', 'case', 'censored', 'censored', 'control', 'control']
    """
    # Row numbers stand in for the scores, and so come out beside their labels.
    numbered = frame.lazy().with_row_index(_ROW).cache()
    design = resolve(numbered, _ROW, options)
    if design.by_risk and (
        risk is not None or options.get("censoring") or "risk" in frame.collect_schema()
    ):
        design = resolve(numbered, {_ROW: _ROW, "risk": "risk" if risk is None else risk}, options)
    else:
        design = replace(design, censoring_by_risk=False)
    if design.missing == "skip_model":
        design = replace(design, missing="raise")
    listed = [
        name
        for name, given in (("landmark", design.landmarks), ("horizon", design.horizons))
        if given
    ]
    for name in (*listed, "role", "ipcw"):
        if name in frame.collect_schema():
            raise HorizonError(
                "would_overwrite",
                "`label` would overwrite the column {column!r}. Rename or drop it.",
                column=name,
            )

    cells = Cells.of(laid_out(assemble(numbered, design)))
    columns = {
        "score": cells.everyone.score,
        "role": cells.vector(lambda c: role(cells.follow_up, c)),
        "ipcw": cells.vector(cells.ipcw),
        "problem": cells.problem(),
    }
    labelled = cells.sheet.table(columns).frame
    if design.by_risk:
        is_row = pl.col("model") == _ROW
        labelled = aggregate(
            labelled,
            [key for key in design.cell_keys if key != "model"],
            pl.col("score").filter(is_row).first(),
            pl.col("role", "ipcw").filter(~is_row).first(),
            pl.col("problem").min(),
        )
    checked = guard(labelled.select(*listed, *columns), pl.col("problem"))
    row = pl.col("score").cast(pl.get_index_type()).alias(_ROW)
    labels = checked.explode("score", "role", "ipcw").select(row, *listed, "role", "ipcw")
    labels = labels.sort(*listed, _ROW).cache()
    rows = numbered.drop(_ROW).gather(labels.select(_ROW))
    return pl.concat([rows, labels.drop(_ROW)], how="horizontal")
