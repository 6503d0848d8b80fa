"""Formulas on a sheet, and where they are computed."""

import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from polars_horizon._vectors.fields import Fields
from polars_horizon._vectors.layout import Layer
from polars_horizon._vectors.sheet import Sheet
from polars_horizon._vectors.table import Table
from polars_horizon._vectors.wavelet import outranked


def layer(axes="", keys=(), **columns):
    return Layer(Table(pl.LazyFrame(columns)), frozenset(axes), keys)


def test_a_value_is_computed_once_for_the_axes_that_it_reads():
    cohorts = layer(keys=["site"], site=[0, 1], x=[[1.0, 2.0], [3.0]])
    models = layer("m", ["site", "model"], site=[0, 0, 1], model=[*"aba"], factor=[1, 2, 3])
    horizons = layer("h", ["horizon"], horizon=[10, 20])
    sheet, calls = Sheet(models, horizons, cohorts), []

    def doubled(rows):
        calls.extend(rows)
        return [[2 * x] for (x,) in rows]

    [twice] = sheet.in_numpy(doubled, cohorts.vector("x"))
    factor, horizon = models.scalar("factor"), horizons.scalar("horizon")
    total = sheet.scalar(lambda c: c[twice].sum() * c[factor] + c[horizon])
    table = sheet.table({"total": total}).frame.sort("site", "model", "horizon").collect()
    assert table["total"].to_list() == [16, 26, 22, 32, 28, 38]
    assert len(calls) == 2


def test_a_table_that_two_others_read_is_computed_once():
    cohorts = layer(keys=["site"], site=[0, 1], x=[[1.0, 2.0], [3.0]])
    models = layer("m", ["model"], model=[1, 2])
    horizons = layer("h", ["horizon"], horizon=[10, 20])
    sheet, calls = Sheet(models, horizons, cohorts), []

    def copied(rows):
        calls.extend(rows)
        return rows

    [x] = sheet.in_numpy(copied, cohorts.vector("x"))
    by_model = sheet.vector(lambda c: c[x] * c[models.scalar("model")])
    by_horizon = sheet.vector(lambda c: c[x] + c[horizons.scalar("horizon")])
    total = sheet.scalar(lambda c: c[by_model].dot(c[by_horizon]))
    # Polars would otherwise find the repeated part of so small a plan by itself.
    unaided = pl.QueryOptFlags(comm_subplan_elim=False)
    table = sheet.table({"total": total}).frame.collect(optimizations=unaided)
    assert sorted(table["total"]) == [35, 39, 65, 69, 70, 78, 130, 138]
    assert len(calls) == 2


def test_one_formula_gives_a_table_or_an_expression():
    rows = pl.DataFrame({"site": [0, 0, 0, 1], "x": [3.0, 1.0, 2.0, 5.0]})

    def spread(sheet, given):
        ordered = sheet.sorted(given.vector("x"))
        return sheet.scalar(lambda c: c[ordered].last() - c[ordered].first())

    lists = Layer(Table(rows.lazy().group_by("site").agg("x")), keys=["site"])
    sheet = Sheet(lists)
    table = sheet.table({"spread": spread(sheet, lists)}).frame.collect()
    sheet = Sheet()
    expression = sheet.expression(pl.struct(pl.col("x").implode()), spread(sheet, Fields({})))
    grouped = rows.group_by("site").agg(expression)
    assert sorted(table.rows()) == sorted(grouped.rows()) == [(0, 2), (1, 0)]


def test_points_see_the_vectors_of_their_row():
    rows = layer(keys=["site"], site=[0, 1], x=[[1, 2, 3], [5]], cuts=[[2, 3], [0]])
    sheet = Sheet(rows)
    cut = sheet.point(rows.vector("cuts"))
    above = sheet.scalar(lambda c: (c[rows.vector("x")] >= c[cut]).sum())
    table = sheet.table({"cut": cut, "above": above}).frame.sort("site", "cut").collect()
    assert table.rows() == [(0, 2, 2), (0, 3, 1), (1, 0, 1)]


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([1, 5, 3000, 2**25]), st.booleans())
def test_outranked_counts_what_a_loop_would(seed, largest, weighted):
    random = np.random.default_rng(seed)
    entry, query = random.integers(0, largest + 1, (2, 12), dtype=np.uint32)
    query[:4] = entry[:4]
    low, high = np.sort(random.integers(0, 13, (2, 12), dtype=np.uint32), axis=0)
    weight = random.normal(size=12) if weighted else np.ones(12)
    given = {"entry": entry, "query": query, "low": low, "high": high, "weight": weight}
    rows = layer(**{name: [pl.Series(values)] for name, values in given.items()})
    *vectors, weights = map(rows.vector, given)
    sheet = Sheet(rows)
    found = outranked(sheet, *vectors, weights if weighted else None, largest)
    expected = [
        weight[a:b] @ ((entry[a:b] < q) + (entry[a:b] == q) / 2)
        for q, a, b in zip(query, low, high, strict=True)
    ]
    np.testing.assert_allclose(
        sheet.table({"found": found}).frame.collect().item(), expected, atol=1e-12
    )
