"""Models and cohorts that differ in their horizons or clusters, and models that do not differ."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from helpers import WIDE, assert_same, close, refused, tied_cohort, to_long
from scipy import stats

import polars_horizon as ph
from polars_horizon._metrics import METRICS

COHORT = tied_cohort(200)
CURVES = ph.simulate(300, models=["a", "b"], horizons=[1, 2, 3]).with_columns(g=pl.col("id") % 4)
ID, NORTH, FEW = pl.col("id"), pl.col("site") == "north", ph.Bootstrap(replicates=8)


@pytest.mark.parametrize("lacking", [2, 3], ids=["coarser", "shorter"])
@pytest.mark.parametrize("more", [{"ci": None}, {}, {"pool": ph.Mean("g")}])
def test_a_model_with_fewer_horizons_has_no_rank(lacking, more):
    data = CURVES.remove(model="b", horizon=lacking)
    result = data.horizon.leaderboard(average=ph.Uniform(), **more)
    assert result.select("model", "rank", "status").rows() == [
        ("a", 1, "ok"),
        ("b", None, "incomplete"),
    ]


def test_a_cohort_with_a_shorter_range_is_not_pooled_on_its_own():
    data, options = CURVES.filter(model="a"), {"average": ph.Uniform(), "ci": 0.95}
    short, centres = data.remove(g=0, horizon=3), ph.RandomEffects("g")
    others = data.remove(g=0).horizon.auc(pool=centres, **options)
    assert_same(
        short.horizon.auc(pool=centres, **options),
        others.with_columns(n_left_out=pl.lit(1, pl.Int64)),
    )
    assert short.horizon.auc(pool=ph.Mean("g"), **options)["status"].to_list() == ["incomplete"]


def monitored():
    """Three clusters are mature at 30 days, and a hundred more only at 2. None is at 90."""
    random, start = np.random.default_rng(0), pl.when(ID < 200).then(date(2020, 1, 1))
    log = pl.DataFrame({"id": range(300), "risk": random.random(300)}).with_columns(
        site=pl.when(ID < 200).then(ID % 3).otherwise(ID),
        start=start.otherwise(date(2020, 3, 1)),
        arm=ID % 2,
    )
    happens = pl.col("risk") > pl.Series(random.random(300))
    return log.with_columns(at=pl.when(happens).then(pl.col("start") + timedelta(1)))


MATURE = {
    "time": ph.Dates("start", "at", until=date(2020, 3, 5)),
    "censoring": ph.Mature(),
    "cluster": "site",
}


@pytest.mark.parametrize("ci", [0.95, ph.Bootstrap(replicates=20)])
@pytest.mark.parametrize(
    ("method", "more"),
    [("auc", {}), ("auc", {"pool": ph.Mean("arm")}), ("compare", {"across": "arm"})],
)
def test_immature_clusters_change_no_interval(ci, method, more):
    found, expected = (
        getattr(log.horizon, method)(horizon="30d", ci=ci, **MATURE, **more).drop("n_immature")
        for log in (monitored(), monitored().head(200))
    )
    assert found["status"].item() == "ok"
    assert_same(found, expected)


def degrees(result):
    """The whole degrees of freedom that give each row's upper bound."""
    critical = ((result["upper"] - result["estimate"]) / result["se"]).to_numpy()
    misses = abs(stats.t.ppf(0.975, np.arange(1, 200)) - critical[:, None])
    assert misses.min(axis=1) == close(np.zeros(len(critical)), 1e-8)
    return list(misses.argmin(axis=1) + 1)


def test_each_horizon_counts_its_own_mature_clusters():
    scores, days = monitored().horizon, [timedelta(k) for k in (2, 30, 40, 90)]
    pair = scores.compare(horizon=days[:2], across="arm", **MATURE)
    assert degrees(pair)[0] > 2 and degrees(pair)[1] == 2
    average = ph.Uniform(days[1], days[2])
    mean = scores.evaluate(
        "ipa", risk=dict.fromkeys(days, "risk"), average=average, ci=0.95, **MATURE
    )
    assert (degrees(mean), mean["n"].item()) == ([2], 200)


@pytest.mark.parametrize(("first", "most"), [(4, None), (3, 29)], ids=["disjoint", "overlapping"])
def test_few_clusters_against_many_have_satterthwaites_freedom(first, most):
    data = COHORT.with_columns(centre=pl.when(ID < 50).then(ID % 4).otherwise(first + ID % 30))
    data = data.with_columns(arm=ID < 50)
    options = {"metrics": "ipa", "risk": "a4", "horizon": 4, "cluster": "centre", "ci": 0.95}
    variances = data.horizon.evaluate(by="arm", **options)["se"].to_numpy() ** 2
    df = int(variances.sum() ** 2 / (variances**2 / [29, 3]).sum())
    expected = [min(df, most or df)]
    assert degrees(data.horizon.compare(across="arm", **options)) == expected
    assert degrees(data.horizon.evaluate(pool=ph.Mean("arm"), **options)) == expected


def test_an_average_without_weight_has_a_status_under_the_bootstrap():
    events = {"risk": WIDE, "average": ph.EventWeighted(), "ci": FEW}
    eventless = COHORT.with_columns(pl.col("event") * NORTH)
    assert set(eventless.horizon.compare(across="site", **events)["status"]) == {"no_cases"}
    gaps = COHORT.with_columns(a2=pl.when(ID > 0).then("a2"))
    assert gaps.horizon.compare(missing="skip_model", **events)["status"].item() == "incomplete"
    short = to_long(COHORT).filter(NORTH | (pl.col("horizon") == 2))
    result = short.horizon.compare(across="site", average=ph.Uniform(2, 4), ci=FEW)
    assert set(result["status"]) == {"incomplete"}


@pytest.mark.parametrize("across", [None, "site"])
def test_a_gate_needs_its_reference_named(across):
    with refused("Name that one"):
        COHORT.horizon.compare(risk=WIDE, margin=0.01, across=across)


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"ci": FEW},
        {"average": ph.Uniform(), "pool": ph.Mean("s")},
        {"pool": ph.RandomEffects("s")},
    ],
)
def test_identical_predictions_pass_without_an_interval(more):
    risk = {"old": WIDE["a"], "copy": WIDE["a"], "other": WIDE["b"]}
    metrics = ["ece", "average_precision"] + ["ici"] * (not more)
    result = COHORT.horizon.compare(metrics, risk=risk, reference="old", margin=0, bins=2, **more)
    assert set(result.filter(model="copy")["decision"]) == {"non_inferior"}
    assert set(result.filter(model="other", metric="ece")["decision"]) == {"inconclusive"}


def test_a_tie_or_a_gap_is_not_identity():
    data = pl.DataFrame(
        {"y": [1, 1, 0], "a": [0.9, 0.8, 0.1], "b": [0.6, 0.7, 0.5], "c": [0.9, 0.8, None]}
    )
    options = {"outcome": "y", "reference": "a", "margin": 0.1, "missing": "skip_model"}
    result = data.horizon.compare("average_precision", risk=["a", "b", "c"], **options)
    assert result.select("estimate", "passes").rows() == [(0, False), (None, False)]


def test_one_small_cohort_does_not_explain_a_whole_pool():
    data = COHORT.with_columns(centre=pl.when(pl.col("time") < 2).then(9).otherwise(ID % 3))
    result = data.horizon.evaluate(
        ["ece", "average_precision"],
        risk="a4",
        horizon=4,
        pool=ph.RandomEffects("centre"),
    )
    assert dict(result.select("metric", "status").rows()) == {
        "ece": "no_interval",
        "average_precision": "needs_bootstrap",
    }


def test_any_metrics_notes_keep_their_place_in_an_average(monkeypatch):
    noted = replace(METRICS["brier"], name="noted", notes=lambda: {"remark": "squared"})
    monkeypatch.setitem(METRICS, "noted", noted)
    assert_same(
        CURVES.horizon.evaluate("noted").horizon.average(),
        CURVES.horizon.evaluate("noted", average=ph.Uniform()),
    )


def test_a_gate_cannot_pass_a_model_that_lacks_a_horizon():
    data = ph.simulate(300, models=["new", "old"], horizons=[1, 3])
    gate = data.remove(model="new", horizon=3).horizon.compare(reference="old", margin=1)
    assert gate.select("status", "passes").rows() == [("ok", True), ("incomplete", False)]
    gate = data.remove(model="old", horizon=3).horizon.compare(reference="old", margin=1)
    assert gate["passes"].to_list() == [True, False]
