"""The `.horizon` namespace on expressions."""

from datetime import timedelta

import definition
import polars as pl
import polars.selectors as cs
import pytest
from helpers import (
    CLOSED_FORM,
    assert_same,
    close,
    refused,
    scrambled,
    tied_cohort,
    to_long,
)

import polars_horizon as ph

COHORT = tied_cohort(120)
LONG = to_long(COHORT)


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize("options", [{"cause": 1}, {"cause": 2, "censored_at_horizon": "control"}])
def test_expressions_equal_the_methods(engine, options):
    long = scrambled(to_long(tied_cohort(80, competing=True))).lazy()
    time, keys = pl.col("time").horizon, ["site", "model", "horizon"]
    labelled = long.with_columns(
        time.role("event", "horizon", **options),
        time.ipcw("event", "horizon", **options).over("site", "model"),
    )
    assert_same(labelled.collect(engine=engine), long.horizon.label(by="site", **options).collect())
    auc = pl.col("risk").horizon.auc("time", "event", "horizon", **options)
    expected = long.horizon.auc(by="site", **options).select(*keys, auc="estimate").collect()
    assert_same(long.group_by(keys).agg(auc).sort(keys).collect(engine=engine), expected)
    windowed = long.select(*keys, auc.over(keys)).unique(keys).sort(keys)
    assert_same(windowed.collect(engine=engine), expected)


@pytest.mark.parametrize(
    ("time", "horizon"),
    [
        (pl.Series([0.1, 0.1, 9], dtype=pl.Float32), 0.1),
        (pl.Series([0.7, 0.7, 9]), pl.lit(0.7, pl.Float32)),
        (pl.Series([2, 2, 9]), 2.5),
        (
            pl.Series([timedelta(days=d) for d in (2, 2, 9)], dtype=pl.Duration("ms")),
            timedelta(days=2),
        ),
    ],
)
def test_expressions_on_other_types(time, horizon):
    data = pl.DataFrame({"time": time, "event": [True, False, False]})
    result = data.select(
        pl.col("time").horizon.role("event", horizon), pl.col("time").horizon.ipcw("event", horizon)
    )
    assert result.rows() == [("case", 1), ("censored", 0), ("control", 2)]


@pytest.mark.parametrize(
    ("pattern", "expression"),
    [
        ("as in R", pl.col("time").horizon.role("w", 2)),
        ("has the value -", pl.col("z").horizon.ipcw("event", 2)),
        ("differ in kind", pl.col("time").horizon.ipcw("event", timedelta(days=1))),
        ("`horizon` column 'z' has the value -", pl.col("time").horizon.role("event", "z")),
        (
            "`risk` column 's' has a null, NaN",
            (pl.col("s") / 0 * 0).horizon.auc("time", "event", 2),
        ),
        ("horizon varies", pl.col("risk").horizon.auc("time", "event", "horizon")),
    ],
)
def test_expressions_check_their_input(pattern, expression):
    with pytest.raises(pl.exceptions.PolarsError, match=pattern):
        LONG.select(expression)


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize("bad", range(4))
def test_a_bad_value_in_any_group_raises(engine, bad):
    data = COHORT.with_columns(pl.when(pl.col("id") != bad).then("a2"), group=pl.col("id") % 4)
    query = data.lazy().group_by("group").agg(pl.col("a2").horizon.auc("time", "event", 2))
    with refused("'a2' has a null"), ph.horizon_errors():
        query.collect(engine=engine)


@pytest.mark.parametrize("metric", CLOSED_FORM)
def test_every_native_metric_equals_its_definition(metric):
    # Weighted pairs make a large plan, so Uno's C stands for the other two.
    hard = metric not in ("harrell_c", "incident_auc(window=1)")
    data, options = tied_cohort(40, competing=hard), {"cause": 1, "weight": "w"} if hard else {}
    found = data.select(pl.col("a4").horizon.score(metric, horizon=4, **options))
    assert found.columns == [metric]
    assert found.item() == close(definition.cell(data, "a4", 4, weighted=hard).estimate(metric))


def test_a_selector_gives_a_result_for_each_column():
    data = COHORT.with_columns(y=pl.col("time") < 4, b2=(pl.col("b2") * 100).cast(pl.Int32))
    found = data.group_by("site").agg(cs.ends_with("2").horizon.score("auc", outcome="y"))
    expected = data.horizon.auc(["a2", "b2"], outcome="y", by="site")
    assert_same(found.sort("site"), expected.pivot("model", index="site", values="estimate"))
    assert data.select(pl.col("a2", "a4").horizon.auc("time", "event", 2)).columns == ["a2", "a4"]


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_windows_are_cohorts(engine):
    data = COHORT.sort("id")
    brier = pl.col("a2").horizon.score("brier", horizon=2).alias("found")
    windows = [
        data.lazy().group_by_dynamic("id", every="30i", period="60i").agg(brier, ids="id"),
        data.lazy().rolling("id", period="60i").agg(brier, ids="id").gather_every(20),
    ]
    for row in pl.concat(windows).collect(engine=engine).iter_rows(named=True):
        cohort = data.filter(pl.col("id").is_in(row["ids"]))
        expected = definition.cell(cohort, "a2", 2).estimate("brier")
        assert row["found"] == (None if expected is None else close(expected))


def test_what_an_expression_cannot_do_is_refused():
    with refused("fits a model"):
        pl.col("risk").horizon.score("calibration_slope")
    with refused("binary `outcome` has no `horizon`"):
        pl.col("risk").horizon.score("auc", outcome="y", horizon=3)
    with refused("needs probabilities"), ph.horizon_errors():
        COHORT.select(pl.col("z").horizon.score("brier", horizon=2))
    assert COHORT.clear().select(pl.col("a2").horizon.auc("time", "event", 2)).item() is None
