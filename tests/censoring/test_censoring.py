"""Models of censoring."""

import definition
import numpy as np
import polars as pl
import pytest
from helpers import WIDE, assert_same, close, follow_up, refused, tied_cohort, to_long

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
    assert statuses(follow_up("1+ 4")) == ["ok", "ok"]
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


def test_supplied_probabilities_that_rise_are_refused():
    data = COHORT.with_columns(at_horizon=(-4 / (8 + pl.col("z").abs())).exp())
    swapped = ph.Supplied("at_horizon", "g_time")
    complements = ph.Supplied(1 - pl.col("g_time"), 1 - pl.col("at_horizon"))
    for censoring in (swapped, complements):
        with refused("cannot rise"):
            data.horizon.brier("a4", horizon=4, censoring=censoring)


def test_supplied_controls_at_the_end_of_follow_up_weigh_by_g_just_before():
    data = follow_up("1 2+ 5+ 5+", [0.9, 0.3, 0.5, 0.2]).with_columns(
        at_time=pl.Series([1.0, 1, 2 / 3, 2 / 3]), at_horizon=0.0
    )
    brier = data.horizon.brier(horizon=5, censoring=ph.Supplied("at_time", "at_horizon"))
    assert brier["estimate"].item() == close((0.1**2 + 1.5 * (0.5**2 + 0.2**2)) / 4)


def test_a_cox_model_with_many_levels_gives_a_result():
    data = ph.simulate(4000, models=1, horizons=3).with_columns(
        site=pl.format("s{}", pl.col("id") % 110)
    )
    cox = data.horizon.auc(censoring=ph.Cox("site"), ci=0.95)
    assert cox["estimate"].item() == close(data.horizon.auc()["estimate"].item(), 0.005)


def test_an_event_without_a_partner_needs_no_weight():
    data = follow_up("1 2 3 9", [4, 2, 3, 1])
    uno = data.horizon.evaluate("uno_c", censoring=ph.KaplanMeier(data=follow_up("1 4+")))
    assert uno["estimate"].item() == close(5 / 6)


def test_unos_c_refuses_too_many_strata():
    data = ph.simulate(6000, models=1, horizons=50).with_columns(pair=pl.col("id") // 2)
    with refused("limit is 5,000,000"):
        data.horizon.concordance(horizon=None, censoring=ph.KaplanMeier("pair"))
