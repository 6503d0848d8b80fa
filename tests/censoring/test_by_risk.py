"""Censoring and entry that depend on the risk, against known truths."""

import numpy as np
import polars as pl
from helpers import assert_same, close, estimates, refused, tied_cohort

import polars_horizon as ph


def test_censoring_that_rises_with_the_risk():
    random, n = np.random.default_rng(0), 60_000
    x = random.normal(size=n)
    event, lost = random.exponential(8 * np.exp(-0.9 * x)), random.exponential(5 * np.exp(-x / 2))
    risk = -np.expm1(-3 * np.exp(0.9 * x) / 8).clip(-1 + 1e-9)
    data = pl.DataFrame({"time": np.minimum(event, lost), "event": event < lost, "risk": risk})
    metrics = ["oe_ratio", "calibration_slope(method='pseudo')"]
    by_risk = data.horizon.evaluate(metrics, horizon=3, censoring=ph.ByRisk())
    assert by_risk["estimate"].to_list() == close([1, 1], 0.025)
    assert (data.horizon.evaluate(metrics, horizon=3)["estimate"] < 0.95).all()


def on_the_age_scale(n, oldest):
    """Older entrants have higher risks. The frame has everyone, also those who died too soon."""
    random = np.random.default_rng(0)
    entry = random.uniform(57, oldest, n)
    x = 0.04 * (entry - 67) + random.normal(size=n)
    hazard = 0.027 * np.exp(0.55 * x)
    death = 70 + random.exponential(1 / hazard)
    end = entry + random.uniform(10, 30, n)
    columns = {"entry": entry, "time": np.minimum(death, end), "event": death < end, "death": death}
    return pl.DataFrame(columns | {"risk": -np.expm1(-10 * hazard)})


AT_70 = {"entry": "entry", "landmark": 70, "horizon": 10}
SEEN = pl.col("entry") < pl.col("time")


def test_entry_that_depends_on_the_risk():
    everyone, metrics = on_the_age_scale(100_000, 80), ["auc", "observed_risk", "brier"]
    truth = estimates(everyone.horizon.evaluate(metrics, outcome=pl.col("death") <= 80))
    assert truth["auc"] == close(0.675, 0.004)
    assert estimates(everyone.filter(SEEN).horizon.evaluate(metrics, **AT_70)) == close(
        truth, 0.005
    )
    tenths = ph.KaplanMeier(pl.col("risk").rank() * 10 // (pl.len() + 1))
    found = everyone.filter(SEEN).horizon.evaluate("observed_risk", censoring=tenths, **AT_70)
    assert found["estimate"].item() == close(truth["observed_risk"], 0.005)


def test_the_population_includes_those_who_enter_soon_after_the_horizon():
    everyone = on_the_age_scale(100_000, 80)
    truth = everyone.horizon.evaluate(["observed_risk", "mean_risk"], outcome=pl.col("death") <= 73)
    found = everyone.filter(SEEN).horizon.evaluate(truth["metric"], **AT_70 | {"horizon": 3})
    assert estimates(found) == close(estimates(truth), 0.003)


def test_a_few_survivors_who_enter_long_after_the_horizon_change_no_estimate():
    data = on_the_age_scale(3000, 100).filter(SEEN)
    metrics = ["auc", "brier", "oe_ratio", "uno_c", "calibration_slope"]
    assert estimates(data.horizon.evaluate(metrics, **AT_70)) == close(
        estimates(data.filter(pl.col("entry") <= 80).horizon.evaluate(metrics, **AT_70)), 1e-9
    )


def test_labels_have_the_weights_that_the_scores_have():
    data = tied_cohort(300).rename({"a4": "risk"})
    for options in ({"censoring": ph.ByRisk(), "horizon": 4}, {"entry": "entry", "horizon": 4}):
        rows = data.horizon.label(**options)
        assert_same(rows.select(data.columns), data)
        share = rows.filter(role="case")["ipcw"].sum() / rows["ipcw"].sum()
        assert share == close(data.horizon.evaluate("observed_risk", **options)["estimate"].item())
    with refused("`risk` needs column 'risk'"):
        data.drop("risk").horizon.label(censoring=ph.ByRisk(), horizon=4)
