"""Tables whose rows hold vectors."""

import polars as pl
import pytest

from polars_horizon._vectors.table import Table


@pytest.mark.parametrize("height", [0, 1, 7])
@pytest.mark.parametrize("load", [None, 0, 3, 60_000, 10**10])
def test_batches_hold_every_row_once(height, load):
    rows = pl.select(row=pl.int_range(height)).with_columns(load=pl.lit(load, pl.Int64))
    batched = Table(rows.lazy()).in_batches(pl.col("load")).frame
    for engine in ("in-memory", "streaming"):
        assert batched.collect(engine=engine).sort("row").equals(rows)
