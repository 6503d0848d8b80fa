"""Steps that need several estimates at once, and NumPy: bands, leaderboards and random effects."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import polars as pl

from .._base.errors import guard
from .._vectors.callbacks import off_polars_thread
from .._vectors.table import Table

# Takes an array for each scalar input and a list of arrays for each vector; gives arrays by name.
Step = Callable[..., Mapping[str, Any]]


def jointly(
    table: Table,
    group: Sequence[str],
    order: Sequence[str],
    step: Step,
    inputs: Sequence[str],
    outputs: Sequence[str],
    *,
    where: pl.Expr,
) -> Table:
    """Run a step on the rows of each group `where` a condition holds. Other rows get nulls.

    The result has the table's scalars and the Float64 `outputs`. Vectors are read in place.
    """

    def run(rows: pl.DataFrame) -> pl.DataFrame:
        import numpy as np

        found = {name: np.full(rows.height, np.nan) for name in outputs}
        arrays = {name: _arrays(rows[name]) for name in inputs}
        places = rows.select(*group, *order, "usable").with_row_index("place").filter("usable")
        groups = places.sort([*group, *order]).group_by(group).agg("place")
        for at in filter(None, groups["place"].to_list()):
            given = {name: read(at) for name, read in arrays.items()}
            for name, values in off_polars_thread(partial(step, **given)).items():
                found[name][at] = values
        return rows.select(keep).hstack(pl.DataFrame(found, nan_to_null=True))

    scalars = {n: t for n, t in table.frame.collect_schema().items() if not t.is_nested()}
    keep = list(scalars)
    frame = table.frame.select(*dict.fromkeys([*keep, *inputs]), usable=where)
    frame = guard(frame, pl.col("problem"))
    schema = scalars | dict.fromkeys(outputs, pl.Float64())
    return Table(frame.map_batches(run, schema=schema))


def _arrays(column: pl.Series) -> Callable[[list[int]], Any]:
    if column.dtype == pl.List:
        return lambda at: [column[k].to_numpy() for k in at]
    return column.to_numpy().__getitem__
