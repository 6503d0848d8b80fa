"""Curves, calibration and diagnostics."""

import definition
import numpy as np
import polars as pl
import pytest
from helpers import WIDE, assert_same, binary, close, estimates, follow_up, tied_cohort, to_long

import polars_horizon as ph

SIMULATED = ph.simulate(100_000, models={"noisy": 1}, horizons=5)


@pytest.mark.parametrize("controls", ["non_cases", "event_free"])
def test_the_areas_under_the_curves_are_the_scores(controls):
    data = tied_cohort(100, competing=True)
    options = {"risk": "a4", "horizon": 4, "cause": 1, "weight": "w", "controls": controls}
    options["censoring"] = ph.KaplanMeier("s")
    sensitivity, specificity, ppv = (
        data.horizon.roc_curve(**options).select("sensitivity", "specificity", "ppv").to_numpy().T
    )
    areas = {
        "auc": np.diff(specificity) @ (sensitivity[1:] + sensitivity[:-1]) / 2,
        "average_precision": -np.diff(sensitivity) @ ppv[:-1],
    }
    assert estimates(data.horizon.evaluate(list(areas), **options)) == close(areas)


def test_a_calibrated_model_is_found_calibrated():
    ideal = dict.fromkeys(
        (
            "calibration_in_the_large",
            "calibration_intercept",
            "calibration_joint_intercept",
            "ece",
            "ici",
        ),
        0,
    )
    found = estimates(SIMULATED.horizon.calibration())
    assert found == close(ideal | {"calibration_slope": 1, "oe_ratio": 1}, 0.03)
    assert found["ici"] < 0.005


def test_a_known_distortion_is_recovered():
    logit = (pl.col("risk") / (1 - pl.col("risk"))).log()
    data = SIMULATED.with_columns(distorted=1 / (1 + (-(logit - 0.4) / 0.5).exp()))
    found = estimates(data.horizon.calibration("distorted"))
    assert (found["calibration_joint_intercept"], found["calibration_slope"]) == close(
        (0.4, 0.5), 0.02
    )
    assert found["ici"] == close((data["distorted"] - data["risk"]).abs().mean(), 0.005)
    smooth = data.horizon.calibration_curve("distorted", smooth=True)
    risk = smooth["risk"].to_numpy()
    assert smooth["observed"].to_numpy() == close(
        1 / (1 + np.exp(-0.4) * (1 / risk - 1) ** 0.5), 0.02
    )


@pytest.mark.parametrize(
    ("cases", "controls", "status"),
    [
        ([0.8, 0.9], [0.1, 0.2], "not_converged"),
        ([0.5, 0.9], [0.1, 0.5], "not_converged"),
        ([0.3, 0.3], [0.3], "constant_risk"),
        ([0.2, 1.0], [0.1, 0.5], "risk_at_boundary"),
        ([], [0.1, 0.5], "no_cases"),
    ],
)
def test_a_slope_that_does_not_exist(cases, controls, status):
    result = binary(cases, controls).horizon.calibration(outcome="y", ci=0.95)
    assert result.filter(metric="calibration_slope").select("estimate", "status").row(0) == (
        None,
        status,
    )


def test_equal_count_bins_keep_ties_together():
    data = binary([0.5, 0.6, 0.7], [0.1, 0.1, 0.1, 0.1, 0.2])
    curve = data.horizon.calibration_curve(outcome="y", bins=4)
    assert curve.select("bin_lower", "bin_upper", "n").rows() == [
        (0.1, 0.2, 4),
        (0.2, 0.6, 2),
        (0.6, 0.7, 2),
    ]
    ece = data.horizon.evaluate("ece", outcome="y", bins=4)
    assert ece.select("estimate", "binning").row(0) == (
        close((0.4 + 0.3 + 0.7) / 8),
        "4 equal-count bins",
    )


def test_a_bin_without_follow_up():
    data = follow_up("1 2+ 1 9+", [0.9, 0.8, 0.1, 0.2])
    options = {"horizon": 5, "bins": [0, 0.5, 1]}
    assert data.horizon.calibration_curve(**options).select("observed", "status").rows() == [
        (0.5, "ok"),
        (None, "no_follow_up"),
    ]
    assert data.horizon.evaluate("ece", **options).select("estimate", "status").row(0) == (
        None,
        "no_follow_up",
    )


def test_bins_use_the_ipcw_share_under_other_censoring_models():
    data, options = tied_cohort(100), {"horizon": 4, "censoring": ph.Cox("z")}
    ipcw = pl.col("ipcw")
    shares = (
        data.horizon.label(**options)
        .group_by(high=pl.col("a4") >= 0.5)
        .agg(ipcw.filter(role="case").sum() / ipcw.sum())
    )
    curve = data.horizon.calibration_curve("a4", bins=[0, 0.5, 1], **options)
    assert curve["observed"].to_list() == close(shares.sort("high")["ipcw"].to_list())


def test_diagnose():
    data = follow_up("0 2 3+ 4 6+", [0.5, 0.9, 0.5, 0.1, 0.4])
    row = data.horizon.diagnose(horizon=4, landmark=1).row(0, named=True)
    expected = {
        **{"n": 4, "n_cases": 2, "n_controls": 1, "n_censored": 1, "n_ineligible": 1},
        **{"censored_fraction": 0.25, "observed_risk": 0.625, "min_g": 2 / 3, "max_ipcw": 1.5},
        **{"effective_n": 16 / 5.5, "effective_cases": 6.25 / 3.25, "effective_controls": 1},
        **{"mean_risk": 0.475, "risk_median": 0.45, "risk_max": 0.9, "ipcw_median": 1.5},
    }
    assert {name: row[name] for name in expected} == close(expected)


def test_flags():
    assert SIMULATED.horizon.diagnose()["flags"].item() == ""
    lost = follow_up("1 " + "2+ " * 20 + "9+").horizon.diagnose(horizon=5)["flags"].item()
    assert lost == "few_cases, few_controls, heavy_censoring, extreme_weights, constant_risk"
    cohort = tied_cohort(50)
    falls = to_long(cohort).horizon.diagnose().filter(model="a")
    assert falls["n_falling"].to_list() == [0, (cohort[WIDE["a"][4]] < cohort[WIDE["a"][2]]).sum()]
    assert ["risk_falls_with_horizon" in flags for flags in falls["flags"]] == [False, True]


def test_diagnose_curve():
    table = pl.DataFrame(
        {
            "model": [*"aaabbb"],
            "horizon": [1, 2, 3] * 2,
            "estimate": [0.9, 0.6, 0.7, 0.65, 0.65, 0.65],
        }
    )
    a, b = table.horizon.diagnose_curve(ph.Uniform()).drop("model", "status").iter_rows(named=True)
    assert a == close(
        {
            **{
                "n_horizons": 3,
                "average": 0.7,
                "largest_step": -0.3,
                "largest_step_at": 2,
                "n_reversals": 2,
            },
            **{"coarser_grid_shift": 0.1, "later_start_shift": -0.05, "earlier_end_shift": 0.05},
        }
    )
    assert (b["largest_step"], b["n_reversals"], b["coarser_grid_shift"]) == close((0, 2, 0))


def test_flags_for_a_wrong_unit_or_coding():
    data = follow_up("1 2 3", [0.1, 0.2, 0.3]).with_columns(event=pl.Series([2, 1, 2]))
    assert (
        "beyond_follow_up, no_censoring"
        in data.horizon.diagnose(horizon=365, cause=2, censored=0)["flags"].item()
    )


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32, pl.Float16])
def test_a_survival_typed_as_the_complement_of_an_edge_is_at_it(dtype):
    data = binary([0.9, 0.8], [0.95, 0.7]).cast({"risk": dtype})
    options = {"risk": ph.Survival("risk"), "outcome": "y"}
    assert (
        data.horizon.calibration_curve(bins=[0, 0.1, 0.2, 0.3, 1], **options)["n"].to_list()
        == [1] * 4
    )
    assert data.horizon.roc_curve(thresholds=[0.1, 0.2], **options)["sensitivity"].to_list() == [
        1,
        0.5,
    ]


def test_a_clustered_bin_has_the_error_of_the_same_share():
    data, options = (
        tied_cohort(90),
        {"risk": "a4", "horizon": 4, "ci": 0.9, "cluster": pl.col("id") % 3},
    )
    share = data.horizon.roc_curve(thresholds=0, **options)
    assert share["status"].item() == "no_negatives"
    assert data.horizon.calibration_curve(bins=[0, 1], **options)["se"].item() == close(
        share["ppv_se"].item()
    )


@pytest.mark.parametrize("gap", [None, float("nan"), -float("nan")])
def test_a_missing_score_is_no_threshold(gap):
    data = pl.DataFrame({"y": [1, 0, 1], "risk": [0.5, 0.25, gap]})
    curve = data.horizon.roc_curve(outcome="y", missing="skip_model")
    assert curve["threshold"].to_list() == [0.25, 0.5, float("inf")]


CENSORING = {
    "default": ({}, {"by_risk": True}),
    "strata": ({"censoring": ph.KaplanMeier("s")}, {"stratified": True}),
    "cox": ({"censoring": ph.Cox(["z", "s"])}, {"cox": True}),
    "entry": ({"entry": "entry"}, {"delayed": True, "grouped": True}),
}


@pytest.mark.parametrize("design", CENSORING)
def test_both_calibration_curves_allow_for_estimating_g(design):
    data, (ours, theirs) = tied_cohort(70, 4), CENSORING[design]
    cell, options = definition.cell(data, "a4", 4, **theirs), {"horizon": 4, "ci": 0.95, **ours}
    bins = data.horizon.calibration_curve("a4", bins=[0, 0.5, 1], **options)
    for row, members in zip(
        bins.rows(named=True), (cell.risk < 0.5, cell.risk >= 0.5), strict=True
    ):
        assert row["observed"] == close(cell.observed_in(members), 1e-8)
        assert row["mean_risk"] == close(np.average(cell.risk, weights=cell.population * members))
        influence = cell.influence(lambda moved, members=members: moved.observed_in(members))
        assert row["se"] == pytest.approx(np.linalg.norm(influence), rel=1e-6)

    smooth = data.horizon.calibration_curve("a4", smooth=True, cluster="family", **options)
    risks = smooth["risk"].to_numpy()
    assert smooth["observed"].to_list() == close(cell.smooth(risks), 1e-7)
    influences = cell.influence(lambda moved: moved.smooth(risks, cell.knots))
    expected = [definition.standard_error(at, data["family"].to_numpy()) for at in influences.T]
    assert smooth["se"].to_list() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("smooth", [False, True])
def test_the_bootstrap_of_a_calibration_curve_agrees_with_influence_values(smooth):
    data = ph.simulate(1000, models=1, horizons=3)
    analytic, resampled = (
        data.horizon.calibration_curve(bins=4, smooth=smooth, ci=ci)
        for ci in (0.95, ph.Bootstrap(replicates=300))
    )
    assert_same(analytic.drop("se", "lower", "upper"), resampled.drop("se", "lower", "upper"))
    assert (resampled["se"] / analytic["se"]).median() == close(1, 0.1)


def test_one_risk_of_zero_in_the_smooth_curve():
    data = tied_cohort(60).with_columns(a4=pl.when(pl.col("id") > 0).then("a4").otherwise(0))
    curve = data.horizon.calibration_curve("a4", horizon=4, smooth=True)
    assert curve["status"].unique().to_list() == ["risk_at_boundary"]
