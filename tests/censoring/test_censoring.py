"""Censoring models, labels and the expressions."""

from datetime import timedelta

import definition
import numpy as np
import polars as pl
import pytest
from helpers import WIDE, assert_same, close, follow_up, scrambled, tied_cohort, to_long

import polars_horizon as ph

COHORT = tied_cohort(120)
LONG = to_long(COHORT)


def test_cox_weights_remove_the_bias_of_informative_censoring():
    random, n = np.random.default_rng(0), 100_000
    x = random.normal(size=n)
    event_time, dropout = random.exponential(np.exp(-x)), random.exponential(1.5 * np.exp(-0.8 * x))
    full = pl.DataFrame({"x": x, "risk": 1 - np.exp(-0.7 * np.exp(x)), "y": event_time <= 0.7})
    data = full.with_columns(time=np.minimum(event_time, dropout), event=event_time <= dropout)
    metrics = ["auc", "brier", "oe_ratio"]
    truth = full.horizon.evaluate(metrics, outcome="y")["estimate"]
    marginal = data.horizon.evaluate(metrics, horizon=0.7, ci=0.95)
    cox = data.horizon.evaluate(metrics, horizon=0.7, ci=0.95, censoring=ph.Cox("x"))
    assert ((marginal["estimate"] - truth).abs() > 4 * marginal["se"]).all()
    assert ((cox["estimate"] - truth).abs() < 2 * cox["se"]).all()


def test_cox_covariates_may_be_categorical_redundant_or_badly_scaled():
    def scores(*covariates):
        return LONG.horizon.evaluate(censoring=ph.Cox(covariates), ci=0.9)

    z = pl.col("z")
    expected = scores("z", pl.col("site") == "north")
    assert_same(
        scores(pl.col("site").cast(pl.Categorical), z * 1e6 + 1e7, z * 2, pl.lit(1)), expected
    )


def test_cox_statuses():
    def status(data, covariate, horizon=2):
        return data.horizon.auc("a2", horizon=horizon, censoring=ph.Cox(covariate))["status"].item()

    assert status(COHORT, "event") == "not_converged"
    assert status(COHORT, "z", horizon=50) == "no_follow_up"
    assert status(COHORT.filter(event=1), "z") == "ok"
    concordance = COHORT.horizon.concordance("a2", censoring=ph.Cox("z"), ci=0.9)
    assert concordance["status"].to_list() == ["ok", "unsupported"]


@pytest.mark.parametrize("strata", [None, "s"])
@pytest.mark.parametrize("landmark", [None, 1])
def test_a_curve_from_another_cohort(strata, landmark):
    other = tied_cohort(300, seed=1)
    censoring = ph.KaplanMeier(strata, data=other)
    labelled = COHORT.horizon.label(horizon=4, censoring=censoring, by="site", landmark=landmark)
    start = landmark or 0
    for row in labelled.filter(pl.col("role") != "censored").iter_rows(named=True):
        cohort = other.filter(
            pl.col("time") > start, site=row["site"], **({"s": row["s"]} if strata else {})
        )
        is_case = row["role"] == "case"
        g = definition.cell(cohort, "a2", 0).g(
            row["time"] if is_case else start + 4, before=is_case
        )
        assert row["ipcw"] == close(1 / g[0])


def test_another_cohorts_curve_is_not_extrapolated():
    def statuses(other, **options):
        return COHORT.horizon.auc(
            "a2", horizon=[2, 4], censoring=ph.KaplanMeier(data=other, **options)
        )["status"].to_list()

    assert statuses(follow_up("1+ 3")) == ["ok", "no_follow_up"]
    assert statuses(COHORT.filter(s=0), strata="s") == ["no_follow_up"] * 2
    assert statuses(COHORT.clear()) == ["no_follow_up"] * 2


def test_supplied_probabilities_in_wide_data():
    cell = definition.cell(COHORT, "a2", 0)
    data = COHORT.with_columns(
        g=np.array([cell.g(t, before=True)[0] for t in COHORT["time"]]),
        **{f"g{h}": cell.g(h, before=False) for h in (2, 4)},
    )
    for at_horizon in ({2: "g2", 4: "g4"}, pl.concat_arr("g2", "g4")):
        supplied = ph.Supplied("g", at_horizon)
        assert_same(data.horizon.evaluate(risk=WIDE, censoring=supplied), LONG.horizon.evaluate())
        assert_same(
            data.horizon.auc("a2", horizon=[2, 4], censoring=supplied),
            data.horizon.auc("a2", horizon=[2, 4]),
        )
    resampled = data.horizon.auc(WIDE, censoring=supplied, ci=ph.Bootstrap(replicates=200))["se"]
    assert resampled.to_list() == pytest.approx(
        data.horizon.auc(WIDE, censoring=supplied, ci=0.95)["se"].to_list(), rel=0.2
    )


@pytest.mark.parametrize(
    ("at_time", "at_horizon", "status"),
    [
        ([1, 0, 0], [0, 1, 1], "ok"),
        ([0, 1, 1], [1, 1, 1], "no_follow_up"),
        ([1, 1, 1], [1, 1, 0], "no_follow_up"),
        ([1, 1, 1], [1, 0, 1], "no_follow_up"),
    ],
)
def test_a_needed_g_of_zero(at_time, at_horizon, status):
    data = follow_up("1 2+ 5+").with_columns(t=pl.Series(at_time), h=pl.Series(at_horizon))
    assert data.horizon.brier(horizon=3, censoring=ph.Supplied("t", "h"))["status"].item() == status


def test_label_keeps_the_rows_and_adds_the_definitions_weights():
    cohort = tied_cohort(50, competing=True)
    data = scrambled(to_long(cohort))
    labelled = data.horizon.label(cause=1, weight="w")
    assert_same(labelled.drop("role", "ipcw"), data)
    cell = definition.cell(cohort, "a4", 4, weighted=True)
    rows = cohort.select("id").join(
        labelled.filter(model="a", horizon=4), on="id", maintain_order="left"
    )
    assert (rows["ipcw"] * rows["w"]).to_list() == close(list(cell.mass))
    roles = np.where(
        cell.event_free, "control", np.array(["censored", "case", "competing"])[cell.event]
    )
    assert rows["role"].to_list() == list(roles)


def test_label_at_listed_horizons():
    labelled = follow_up("3+ 1 2+").horizon.label(horizon=[4, 2])
    assert labelled.select("horizon", "time", "ipcw").rows() == [
        (2, 3, 2),
        (2, 1, 1),
        (2, 2, 0),
        *((4, time, None) for time in (3, 1, 2)),
    ]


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


def test_another_cohort_that_ends_before_the_last_event():
    data = follow_up("1 2 2+ 3+ 5 6+", [0.9, 0.3, 0.5, 0.4, 0.6, 0.2])
    censoring = ph.KaplanMeier(data=follow_up("1 2 4+"))
    many = data.horizon.auc(horizon=np.linspace(1, 3, 17), censoring=censoring)
    assert many["estimate"].to_list() == close([1] * 8 + [4 / 6] * 8 + [3 / 4])
    assert data.horizon.concordance(censoring=censoring)["status"].to_list() == [
        "ok",
        "no_follow_up",
    ]


def test_another_cohort_in_other_types():
    data = COHORT.with_columns((pl.col("time") / 10).round(1), s=pl.duration(days="s")).cast(
        {"site": pl.Enum(["north", "south"])}
    )
    own = data.cast({"site": pl.String})
    other = pl.concat([own, own.with_columns(site=pl.lit("east"))])
    options = {"risk": "a2", "horizon": 0.4, "by": "site"}
    expected = data.horizon.brier(censoring=ph.KaplanMeier("s"), **options)
    narrow = {"time": pl.Float32}
    for scored, fitted in ((data, other.cast(narrow)), (data.cast(narrow), other)):
        assert_same(
            scored.horizon.brier(censoring=ph.KaplanMeier("s", fitted), **options), expected
        )
