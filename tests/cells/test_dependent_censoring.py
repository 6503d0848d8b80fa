"""Censoring that depends on the predicted risk."""

import definition
import numpy as np
import polars as pl
import pytest
from helpers import close, tied_cohort

import polars_horizon as ph


def cohort(n, dependence, whole_years=False):
    random = np.random.default_rng(0)
    x = random.normal(size=n)
    event_time = random.exponential(8 / np.exp(0.9 * x))
    dropout = np.minimum(random.exponential(5 / np.exp(dependence * x)), 7)
    if whole_years:
        event_time, dropout = np.ceil(event_time), np.ceil(dropout)
    return pl.DataFrame(
        {
            "time": np.minimum(event_time, dropout),
            "event": event_time <= dropout,
            "risk": 1 - np.exp(-3 * np.exp(0.9 * x) / 8),
            "noise": random.uniform(size=n),
        }
    )


@pytest.mark.parametrize("dependence", [0.5, -0.5])
def test_a_perfect_model_is_calibrated_by_default(dependence):
    data = cohort(60_000, dependence)
    default = data.horizon.calibration(horizon=3)
    found = dict(default.select("metric", "estimate").rows())
    assert found["calibration_slope"] == close(1, 0.03)
    assert found["calibration_intercept"] == close(0, 0.03)
    assert found["ici"] < 0.005
    marginal = data.horizon.evaluate("calibration_slope", horizon=3, censoring=ph.KaplanMeier())
    assert abs(marginal["estimate"].item() - 1) > 0.1


def test_groups_of_risk_leave_no_more_nulls():
    data = cohort(6000, 0.8).with_columns(site=pl.int_range(pl.len()) // 60)
    default, marginal = (
        data.horizon.evaluate("calibration_slope", horizon=3, by="site", censoring=censoring)
        for censoring in (None, ph.KaplanMeier())
    )
    assert default["status"].to_list() == marginal["status"].to_list()


def flagged(data, risk="risk", **options):
    flags = data.horizon.diagnose(risk, horizon=3, **options)["flags"]
    return flags.str.contains("dependent_censoring").to_list()


@pytest.mark.parametrize("whole_years", [False, True])
def test_diagnose_flags_each_model_that_censoring_depends_on(whole_years):
    # Rows in order of risk must not make tied censorings look like a trend.
    for dependence in (0.5, -0.5):
        assert flagged(cohort(1000, dependence, whole_years).sort("risk"), ["noise", "risk"]) == [
            False,
            True,
        ]
    independent = (
        cohort(40_000, 0, whole_years).sort("risk").with_columns(site=pl.int_range(pl.len()) % 100)
    )
    assert sum(flagged(independent, by="site")) <= 2
    assert flagged(independent) == [False]


def test_strata_that_explain_the_censoring_lift_the_flag():
    data = cohort(4000, 0).with_columns(high=pl.col("risk") > 0.4)
    early = pl.col("high") & (pl.col("noise") < 0.5) & (pl.col("time") > 1)
    data = data.with_columns(
        time=pl.when(early).then(1).otherwise("time"), event=pl.col("event") & ~early
    )
    assert flagged(data) == [True]
    assert flagged(data, censoring=ph.KaplanMeier("high")) == [False]


def test_groups_of_risk_merge_at_ten_followed_subjects():
    # Among these cohorts, the numbers on each side of a cut fall on and around the bound.
    data = tied_cohort(1200).with_columns(site=pl.col("id") % 15, a4=(pl.col("id") + 1) / 1202)
    result = data.horizon.evaluate("calibration_intercept", risk="a4", horizon=4, by="site")
    cells = [definition.cell(data.filter(site=site), "a4", 4, by_risk=True) for site in range(15)]
    expected = [cell.calibration_intercept() for cell in cells]
    assert result["estimate"].to_list() == close(expected, 1e-7)
