"""How far follow-up reaches, and who is at risk."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from helpers import ALL, assert_same, close, estimates, follow_up, refused, tied_cohort

import polars_horizon as ph

RISKS = [0.9, 0.2, 0.3, 0.4]


@pytest.mark.parametrize(
    "censoring",
    [
        None,
        ph.KaplanMeier(pl.lit(1)),
        ph.Cox(pl.lit(1.0)),
        ph.Supplied(pl.lit(1.0), pl.lit(0.5)),
        ph.KaplanMeier(data=follow_up("1 50 60+")),
    ],
)
def test_a_last_event_does_not_hide_the_end_of_follow_up(censoring):
    hidden = follow_up("1 2+ 2+ 3", RISKS).horizon.evaluate(
        ["oe_ratio", "brier", "uno_c"], horizon=30, censoring=censoring
    )
    assert hidden["status"].to_list() == ["no_follow_up"] * 3
    complete = follow_up("1 2 2 3", RISKS).horizon.evaluate(
        "oe_ratio", horizon=30, censoring=censoring
    )
    assert complete["estimate"].item() == close(1 / 0.45)


def test_nor_does_it_in_a_stratum_or_a_bin():
    data = follow_up("1 2+ 3 9+ 9+", [0.9, 0.8, 0.7, 0.2, 0.1])
    by_risk = ph.KaplanMeier(pl.col("risk") > 0.5)
    assert data.horizon.brier(horizon=5, censoring=by_risk)["status"].item() == "no_follow_up"
    bins = data.horizon.calibration_curve(horizon=5, bins=[0, 0.5, 1])
    assert bins.select("observed", "status").rows() == [(0, "ok"), (None, "no_follow_up")]


def test_unos_c_of_a_trial_that_is_cut_at_the_horizon():
    data = follow_up("2 4+ 5 7 10+ 10+ 10+ 10+", [8, 3, 5, 2, 4, 1, 6, 1.5])
    assert estimates(data.horizon.concordance(horizon=10))["uno_c"] == close(26 / 33)


@pytest.mark.parametrize(
    ("times", "entries", "status"),
    [
        ("1 2+ 4 9+", [0, 0, 2, 3], "ok"),
        ("1 2+ 4 9+", [0, 0, 2.5, 3], "no_follow_up"),  # nobody is at risk from 2 to 2.5
        ("1 2 4 9+", [0, 0, 2, 3], "no_follow_up"),  # survival reaches 0 as another enters
        ("1 9+ 4 9+", [0.5, 0.5, 2, 3], "no_follow_up"),  # nobody is there at the start
    ],
)
def test_delayed_entry_needs_someone_at_risk_throughout(times, entries, status):
    data = follow_up(times, RISKS).with_columns(entry=pl.Series(entries, dtype=pl.Float64))
    assert data.horizon.brier(horizon=5, entry="entry")["status"].item() == status


def test_entry_at_the_start_changes_no_rank_or_loss():
    data, metrics = tied_cohort(90, competing=True), ["auc", "brier", "harrell_c", "uno_c"]
    options = {"risk": "a4", "horizon": 4, "cause": 1, "ci": 0.95}
    assert_same(
        data.horizon.evaluate(metrics, entry=pl.lit(0), censoring=ph.KaplanMeier(), **options),
        data.horizon.evaluate(metrics, **options),
    )


def test_a_perfect_model_is_calibrated_under_delayed_entry():
    random, n = np.random.default_rng(0), 80_000
    x = random.normal(size=n)
    data = pl.DataFrame(
        {
            "death": random.exponential(5 * np.exp(-x)),
            "entry": random.uniform(-1, 4, n).clip(0),
            "risk": 1 - np.exp(-3 * np.exp(x) / 5),
        }
    ).filter(pl.col("death") > pl.col("entry"))
    end = pl.col("entry") + 2
    data = data.with_columns(time=pl.min_horizontal("death", end), event=pl.col("death") <= end)
    metrics = ["oe_ratio", "calibration_slope", "calibration_slope(method=cox)"]
    found = data.horizon.evaluate(metrics, horizon=3, entry="entry", ci=0.999)
    assert ((found["lower"] < 1) & (found["upper"] > 1) & (found["se"] < 0.02)).all()
    assert data.horizon.evaluate("oe_ratio", horizon=3)["estimate"].item() < 0.9


START, UNTIL = date(2024, 1, 1), date(2024, 1, 11)
LOG = (
    tied_cohort(150)
    .with_columns(start=START + pl.duration(days=pl.col("id") % 9))
    .with_columns(died=pl.col("start") + pl.duration(days="time"))
)
MATURE = {"time": ph.Dates("start", "died", until=UNTIL), "censoring": ph.Mature(), "risk": "a4"}


@pytest.mark.parametrize("cluster", ["id", "family"])
def test_mature_predictions_are_scored_as_if_there_were_no_others(cluster):
    metrics = [name for name in ALL if "incident" not in name and name != "mean_risk"]
    options = {"horizon": timedelta(days=4), "cluster": cluster, "ci": 0.95, **MATURE}
    mature = LOG.filter(pl.col("start") + timedelta(days=4) <= UNTIL)
    found = LOG.horizon.evaluate(metrics, **options)
    assert_same(
        found.drop("n_immature"), mature.horizon.evaluate(metrics, **options).drop("n_immature")
    )
    assert found["n_immature"].unique().to_list() == [LOG.height - mature.height]
    for curve in (ph.calibration_curve, ph.decision_curve):
        assert_same(curve(LOG, **options), curve(mature, **options))
    plain = mature.horizon.brier("a4", outcome=pl.col("time") <= 4, cluster=cluster, ci=0.95)
    assert_same(
        found.filter(metric="brier").select("estimate", "se"), plain.select("estimate", "se")
    )


def test_what_maturity_rules_out():
    late = LOG.horizon.auc(horizon=timedelta(days=11), **MATURE)
    assert late.select("n", "n_immature", "status").row(0) == (0, 150, "immature")
    with refused("mature only at a horizon"):
        LOG.horizon.concordance(horizon=None, **MATURE)
    with refused("need not rise"):
        LOG.horizon.auc(horizon=["2d", "4d"], average=ph.EventWeighted(), **MATURE)
