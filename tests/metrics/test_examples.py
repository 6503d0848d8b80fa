"""Small examples whose answers can be worked out by hand."""

import math

import numpy as np
import polars as pl
import pytest
from helpers import binary, close, estimates, follow_up, refused, scrambled

import polars_horizon as ph


@pytest.mark.parametrize(
    ("times", "risk", "horizon", "auc", "brier"),
    [
        pytest.param(
            "1 2 2+ 3+ 5 6+",
            [0.9, 0.3, 0.5, 0.4, 0.6, 0.2],
            4,
            3 / 4,
            13 / 60,
            id="event tied with censoring",
        ),
        pytest.param(
            "1 2 3+ 6 6+", [0.9, 0.3, 0.5, 0.4, 0.2], 2.5, 2 / 3, 0.19, id="G reaches 0 later"
        ),
        pytest.param("1 3 5+", [0.1, 0.9, 0.5], 3, 1 / 2, 1.07 / 3, id="event at the horizon"),
        pytest.param("1 2+ 3 5+", [0.9, 0.5, 0.1, 0.4], 4, 0.4, 0.36625, id="weights matter"),
        pytest.param("0 2 4+", [0.2, 0.8, 0.5], 3, 1 / 2, 0.31, id="event at time 0"),
        pytest.param("0.5 1.5 4 6", [0.8, 0.4, 0.6, 0.2], 1, 1, 0.15, id="one case above all"),
        pytest.param("0.5 1.5 4 6", [0.7, 0.9, 0.5, 0.3], 3, 1, 0.11, id="two cases above all"),
    ],
)
def test_censored_scores(times, risk, horizon, auc, brier):
    for seed in range(3):
        result = scrambled(follow_up(times, risk), seed).horizon.evaluate(horizon=horizon)
        assert estimates(result) == close({"auc": auc, "brier": brier})


def test_follow_up_that_ends_at_the_horizon():
    data = follow_up("1 2 5+ 5+", [0.9, 0.3, 0.5, 0.2])
    assert (
        data.horizon.evaluate(horizon=5, censored_at_horizon="unknown")
        .select("estimate", "status")
        .rows()
        == [(None, "no_follow_up")] * 2
    )
    for rule in ("auto", "control"):
        counted = data.horizon.evaluate(horizon=5, censored_at_horizon=rule)
        assert estimates(counted) == close({"auc": 3 / 4, "brier": 0.1975})


def test_follow_up_that_ends_before_the_horizon_spoils_nothing_else():
    data = pl.concat(
        [follow_up("1 2+ 3+").with_columns(g=0), follow_up("1 2+ 9+").with_columns(g=1)]
    )
    result = data.horizon.auc(horizon=[1.5, 4], by="g")
    assert result["status"].to_list() == ["ok", "no_follow_up", "ok", "ok"]
    assert result["estimate"].to_list() == [0.5, None, 0.5, 0.5]


@pytest.mark.parametrize(
    ("cases", "controls", "expected"),
    [
        ([0.8, 0.6], [0.7, 0.6], {"auc": 0.625}),
        ([0.55], [0.55], {"auc": 0.5}),
        ([0.9, 0.6, 0.3], [0.6, 0.2], {"auc": 0.75}),
        ([0.8, 0.5, 0.4], [0.7, 0.5], {"auc": 2.5 / 6}),
        ([0.9, 0.6, 0.1], [0.6, 0.5, 0.4, 0.3], {"auc": 0.625}),
        (
            [0.9, 0.8, 0.7, 0.6],
            [0.54, 0.53, 0.52, 0.51],
            {"auc": 1, "ece": 0.1375, "brier": 1.403 / 8},
        ),
        (
            [0.5] * 4,
            [0.5] * 4,
            {"auc": 0.5, "ece": 0, "brier": 0.25, "log_loss": math.log(2), "ipa": 0},
        ),
        ([0.9, 0.8], [0.4, 0.3], {"auc": 1, "brier": 0.075, "calibration_in_the_large": 0.1}),
        ([0.8, 0.7], [0.3, 0.2], {"auc": 1, "brier": 0.065, "calibration_in_the_large": 0}),
        ([0.4] * 6, [0.4] * 14, {"ece": 0.1, "ici": 0.1, "oe_ratio": 0.75}),
        ([0.7, 0.2], [0.7, 0.2], {"auc": 0.5, "harrell_c": 0.5, "uno_c": 0.5, "incident_auc": 0.5}),
        ([0.0], [-0.0], {"auc": 0.5, "harrell_c": 0.5}),
        ([0.3], [0.1 + 0.2], {"auc": 0}),
    ],
)
def test_binary_scores(cases, controls, expected):
    result = binary(cases, controls).horizon.evaluate(list(expected), outcome="y", bins=[0, 0.5, 1])
    assert estimates(result) == close(expected)


def test_supplied_weights():
    data = follow_up("0.5 1.5 3+ 3+", [0.9, 0.6, 0.7, 0.3]).with_columns(
        at_time=pl.Series([0.8, 0.5, None, None]), at_horizon=pl.Series([None, None, 0.4, 0.4])
    )
    result = data.horizon.auc(horizon=2, censoring=ph.Supplied("at_time", "at_horizon"))
    assert result["estimate"].item() == close(11.25 / 16.25)


def test_one_class_has_a_brier_score_but_no_auc():
    result = binary([], [0.1, 0.2, 0.3]).horizon.evaluate(outcome="y")
    assert result.select("estimate", "status").rows() == [
        (None, "no_cases"),
        (close(0.14 / 3), "ok"),
    ]
    assert binary([0.1], []).horizon.auc(outcome="y")["status"].item() == "no_controls"


def test_log_loss_at_the_boundary():
    def loss(cases, controls):
        data = binary(cases, controls).cast({"risk": pl.Float32})
        return data.horizon.evaluate("log_loss", outcome="y")["estimate"].item()

    assert loss([1.0], []) == 0
    assert loss([1.0], [0.0]) == 0
    assert loss([0.0], [0.5]) == loss([0.5], [1.0]) == math.inf


CURVE = pl.DataFrame({"horizon": [1, 2, 3, 4], "estimate": [0.78, 0.74, 0.68, 0.62]})


def curve(points):
    return pl.DataFrame({"horizon": [float(h) for h in points], "estimate": list(points.values())})


@pytest.mark.parametrize(
    ("table", "weighting", "expected"),
    [
        (CURVE, ph.Uniform(), 2.12 / 3),
        (CURVE, ph.Uniform(1.5, 2.5), (0.75 + 0.725) / 2),
        (CURVE, ph.Piecewise([1, 2, 4], [2, 1]), 0.72),
        (CURVE, ph.Piecewise([1, 1.5, 4], [1, 0]), 0.77),
        (CURVE, ph.Continuous(lambda t: 3), 2.12 / 3),
        (CURVE, ph.Continuous(lambda t: pl.when(t < 2).then(2).otherwise(1)), 0.72),
        (CURVE, ph.Continuous(lambda t: t < 1.3), 0.774),
        (curve({0: 0, 1: 1}), ph.Continuous(lambda t: t**2), 3 / 4),
        (
            curve({0: 0, 9: 9}),
            ph.Continuous(lambda t: (-t).exp(), end=1),
            (1 - 2 / math.e) / (1 - 1 / math.e),
        ),
        (curve({0.5: 0.8, 2: 0.7, 5: 0.6}), ph.Discrete({0.5: 2, 2: 3, 5: 5}), 0.67),
        (curve({0: 0.7, 2: 0.6}), ph.Uniform(), 0.65),
        (curve({1: 0.9, 2: 0.7, 7: 0.5}), ph.Discrete({1: 1, 2: 1, 7: 1}), 0.7),
        (curve({2: 0.2, 4: 0.2}), ph.Uniform(), 0.2),
        (curve({1: None, 2: 0.4, 3: 0.6}), ph.Uniform(2, 3), 0.5),
    ],
)
def test_time_averages(table, weighting, expected):
    assert scrambled(table).horizon.average(weighting)["estimate"].item() == close(expected, 1e-10)


def test_the_roc_curve_keeps_both_ends():
    roc = binary([0.7, 0.2], [0.7, 0.2]).horizon.roc_curve(outcome="y")
    assert roc.select("threshold", "sensitivity", "specificity", "ppv", "npv").rows() == [
        (0.2, 1, 0, 0.5, None),
        (0.7, 0.5, 0.5, 0.5, 0.5),
        (math.inf, 0, 1, None, 0.5),
    ]


def test_a_threshold_with_nobody_below_it():
    roc = binary([0.4], [0.2]).horizon.roc_curve(outcome="y", thresholds=0)
    assert roc.select("ppv", "npv", "status").row(0) == (0.5, None, "no_negatives")


def test_net_benefit_at_the_ends():
    data = binary([0.9, 0.4], [0.5, 0.1, 0.1])
    benefit = data.horizon.decision_curve(outcome="y", thresholds=[0, 0.5])
    assert benefit.select("net_benefit", "treat_all").to_numpy() == close(
        np.array([[0.4, 0.4], [0, -0.2]])
    )
    with refused("threshold 1"):
        data.horizon.decision_curve(outcome="y", thresholds=[0, 0.5, 1])


def test_empty_bins_are_kept_and_edges_belong_to_the_right():
    def counts(data, edges=(0, 0.25, 0.5, 0.75, 1)):
        return data.horizon.calibration_curve(outcome="y", bins=edges)

    result = counts(binary([0.95], [0.05]))
    assert result.select("n", "observed", "status").rows() == [
        (1, 0, "ok"),
        (0, None, "empty_bin"),
        (0, None, "empty_bin"),
        (1, 1, "ok"),
    ]
    assert counts(binary([1.0], [0.5]))["n"].to_list() == [0, 0, 1, 1]
    narrow = binary([0.7], [0.1]).cast({"risk": pl.Float32})
    assert counts(narrow, [0, 0.7, 1]).select("bin_lower", "n").rows() == [(0, 1), (0.7, 1)]
    assert narrow.horizon.roc_curve(outcome="y", thresholds=0.7)["sensitivity"].item() == 1


def test_a_quantile_of_the_gaps_takes_a_whole_weight_as_so_many_rows():
    data = ph.simulate(60, models=1, horizons=3).select(
        "risk", outcome="event", w=pl.col("id") % 4 + 1
    )
    repeated = data[np.repeat(np.arange(60), data["w"])]
    metrics = ["e50", "e90", "emax"]
    assert estimates(data.horizon.evaluate(metrics, weight="w")) == close(
        estimates(repeated.horizon.evaluate(metrics)), 1e-9
    )
