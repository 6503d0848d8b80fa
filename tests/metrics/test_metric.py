"""Metrics with parameters, their text, and what adding one takes."""

import pickle
import re
from datetime import timedelta
from pathlib import Path

import definition
import numpy as np
import polars as pl
import pytest
from helpers import WIDE, binary, close, estimates, refused, tied_cohort, to_long

import polars_horizon as ph
from polars_horizon._cli import main
from polars_horizon._metrics import METRICS

COHORT = tied_cohort(100)


@pytest.mark.parametrize(
    ("metric", "text"),
    [
        (ph.Metric("auc"), "auc"),
        (ph.Metric("ppv", top=np.float64(0.05)), "ppv(top=0.05)"),
        (ph.Metric("npv", count=100.0), "npv(count=100)"),
        (ph.Metric("flagged", threshold=-np.inf), "flagged(threshold=-inf)"),
        (ph.Metric("ece", bins=np.array([0, 0.5, 1])), "ece(bins=[0, 0.5, 1])"),
        (ph.Metric("incident_auc", window=timedelta(hours=36)), "incident_auc(window=36h)"),
        (ph.Metric(" calibration_slope( method = cox )"), "calibration_slope(method='cox')"),
    ],
)
def test_text_and_metric_stand_for_each_other(metric, text):
    assert str(metric) == text
    assert ph.Metric(text) == metric == pickle.loads(pickle.dumps(metric))


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("ppv", "exactly one of"),
        ("ppv(top=0.1, count=3)", "exactly one of"),
        ("ppv(top=0.1, top=0.2)", "unknown name"),
        ("ppv(top=5)", "`top` is 5. Give a share"),
        ("ppv(count=1.5)", "whole number"),
        ("auc(bins=3)", "takes no parameters"),
        ("net_benefit(threshold=1)", "excluding 1"),
        ("calibration_intercept(method=cox)", "one of logistic, pseudo"),
    ],
)
def test_bad_parameters(text, pattern):
    with refused(pattern):
        COHORT.horizon.evaluate(text, risk=WIDE)


def test_a_parameter_of_the_call_is_only_a_default():
    found = COHORT.horizon.evaluate(
        ["ece", "ece(bins=2)", "auc"], risk="a4", horizon=4, bins=[0, 1]
    )
    assert found.select("metric", "binning").rows() == [
        ("auc", None),
        ("ece", "edges 0, 1"),
        ("ece(bins=2)", "2 equal-count bins"),
    ]
    assert found["estimate"][1] == close(definition.cell(COHORT, "a4", 4).ece([0, 1]))


def test_ties_share_what_is_left_of_a_budget():
    data = binary([9, 5], [5, 5, 1, float("-inf")])
    names = ["ppv(count=2)", "flagged(top=0.5)", "cutoff(count=2)", "specificity(sensitivity=0.75)"]
    expected = [(1 + 1 / 3) / 2, 0.5, 5, 1 - (2 * 0.5) / 4]
    found = estimates(data.horizon.evaluate(names, outcome="y"))
    assert [found[name] for name in names] == close(expected)


def test_a_fixed_specificity_finds_as_many_cases_as_it_allows():
    found = binary([9, 7, 2], [8, 5, 4, 3]).horizon.evaluate(
        ["cutoff(specificity=0.75)", "sensitivity(specificity=0.75)"], outcome="y"
    )
    assert found["estimate"].to_list() == close([7, 2 / 3])


def test_intervals_allow_for_an_estimated_cut_off():
    """The spread of the estimates over many data sets is what their standard errors say."""
    random, n, sets = np.random.default_rng(0), 1000, 600
    y = random.uniform(size=n * sets) < 0.2
    data = pl.DataFrame({"y": y, "risk": random.normal(1.2 * y), "set": np.arange(n * sets) // n})
    names = ["sensitivity(specificity=0.9)", "specificity(sensitivity=0.8)", "cutoff(top=0.1)"]
    found = data.horizon.evaluate(
        [*names, "sensitivity(count=100)"], outcome="y", by="set", ci=0.95
    )
    ratios = found.group_by("metric").agg(pl.col("se").mean() / pl.col("estimate").std())
    assert ratios["se"].to_list() == pytest.approx([1] * 4, abs=0.12)


@pytest.mark.filterwarnings("ignore:Starting with pandas")
def test_partial_auc_and_the_cox_slope_equal_their_peers():
    sklearn, lifelines = pytest.importorskip("sklearn.metrics"), pytest.importorskip("lifelines")
    partial = COHORT.horizon.evaluate("partial_auc(max_fpr=0.2)", risk="a4", outcome="event")
    expected = sklearn.roc_auc_score(COHORT["event"], COHORT["a4"], max_fpr=0.2)
    assert partial["estimate"].item() == close(expected)

    cut = COHORT.select(
        time=pl.col("time").clip(upper_bound=4),
        event=(pl.col("event") == 1) & (pl.col("time") <= 4),
        x=(-(1 - pl.col("a4")).log()).log(),
    )
    fit = lifelines.CoxPHFitter().fit(
        cut.to_pandas(), "time", "event", fit_options={"precision": 1e-12, "r_precision": 1e-14}
    )
    slope = COHORT.horizon.evaluate("calibration_slope(method=cox)", risk="a4", horizon=4)
    assert slope["estimate"].item() == close(fit.params_["x"], 1e-6)
    with refused("one kind of event"):
        COHORT.horizon.evaluate("calibration_slope(method=cox)", risk=WIDE, cause=1)


def test_the_guides_metric_reaches_every_interface(monkeypatch, tmp_path, capsys):
    guide = (Path(__file__).parents[2] / "docs" / "contributing.md").read_text("utf-8")
    # The guide lists its metric, and this takes it off the list afterwards.
    monkeypatch.setitem(METRICS, "power_error", None)
    blocks = re.findall(r"```python\n(.*?)```", guide, re.DOTALL)
    exec(next(block for block in blocks if "POWER_ERROR =" in block), {"ph": ph})

    def error(cell):
        return cell.mass @ abs(cell.case - cell.risk) ** 3 / cell.weight.sum()

    cell, text, long = definition.cell(COHORT, "a4", 4), "power_error(power=3)", to_long(COHORT)
    scores = long.horizon.evaluate([text, "brier"], ci=0.95)
    row = scores.filter(model="a", horizon=4, metric=text)
    assert row["estimate"].item() == close(error(cell))
    assert row["se"].item() == pytest.approx(definition.standard_error(cell.influence(error)))
    assert long.horizon.compare(text, reference="a", margin=0.5)["passes"].all()
    assert COHORT.select(pl.col("a4").horizon.score(text, horizon=4)).item() == close(error(cell))
    assert "Mean error (power 3)" in scores.horizon.plot().to_json()
    long.write_parquet(tmp_path / "long.parquet")
    assert main(["evaluate", str(tmp_path / "long.parquet"), "--metrics", text]) == 0
    assert f"{error(cell):.4f}" in capsys.readouterr().out
