"""Student's t, for intervals with few clusters."""

import numpy as np
import polars as pl
import pytest
from helpers import WIDE, close, tied_cohort
from scipy import stats

import polars_horizon as ph
from polars_horizon._inference import student

COHORT = tied_cohort(150).with_columns(centre=pl.col("id") % 5)
DF = np.array([*range(1, 12), 30, 299, 300, 301, 1000, 10**6, 10**9])


@pytest.mark.parametrize("level", [0.01, 0.5, 0.95, 0.9999])
def test_quantiles_equal_scipys(level):
    found = pl.DataFrame({"df": DF}).select(student.quantile(level, pl.col("df"))).to_series()
    assert found.to_list() == pytest.approx(stats.t.isf((1 - level) / 2, DF), rel=1e-9)


def test_p_values_equal_scipys_far_into_the_tail():
    t, df = (grid.ravel() for grid in np.meshgrid([0, 1e-7, -0.01, 0.7, 2, -5, 12], DF))
    found = pl.DataFrame({"t": t, "df": df}).select(student.p_value(pl.col("t"), pl.col("df")))
    expected = 2 * stats.t.sf(abs(t), df)
    assert found.to_series().to_list() == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("options", "df"),
    [({}, 4), ({"average": ph.Uniform()}, 4), ({"pool": ph.Mean("site")}, 4), ({"by": "s"}, 4)],
)
def test_a_difference_has_one_degree_of_freedom_fewer_than_clusters(options, df):
    result = COHORT.horizon.compare(risk=WIDE, cluster="centre", **options)
    estimate, se, upper, p = result.select("estimate", "se", "upper", "p_value").to_numpy().T
    assert upper == close(estimate + stats.t.ppf(0.975, df) * se, 1e-9)
    assert p == close(2 * stats.t.sf(abs(estimate / se), df), 1e-9)


def test_a_band_leaves_as_much_in_the_tails_of_t():
    result = COHORT.horizon.evaluate("ipa", risk=WIDE["a"], cluster="centre", ci=0.95, band=True)
    critical = ((result["band_upper"] - result["estimate"]) / result["se"]).to_numpy()
    assert (stats.t.ppf(0.975, 4) < critical).all()
    assert (critical < stats.t.ppf(1 - 0.025 / 2, 4) + 0.05).all()


def test_curves_use_t_too():
    options = {"risk": "a4", "horizon": 4, "cluster": "centre", "ci": 0.95}
    row = (
        pl.concat([COHORT] * 3)
        .drop("id")
        .horizon.decision_curve(thresholds=0.3, **options)
        .row(0, named=True)
    )
    margin = stats.t.ppf(0.975, 4) * row["net_benefit_se"]
    assert row["net_benefit_upper"] == close(row["net_benefit"] + margin, 1e-9)


def test_the_bootstrap_of_few_clusters_reaches_as_far_as_t():
    result = COHORT.horizon.compare(risk=WIDE, cluster="centre", ci=ph.Bootstrap(replicates=50))
    estimate, se, upper, p = result.select("estimate", "se", "upper", "p_value").to_numpy().T
    se = se * np.sqrt(5 / 4)
    assert upper == close(estimate + stats.t.ppf(0.975, 4) * se, 1e-9)
    assert (p >= 2 * stats.t.sf(abs(estimate / se), 4) - 1e-9).all()


def test_so_do_its_band_and_its_leaderboard():
    options = {"horizon": 4, "cluster": "centre", "ci": ph.Bootstrap(replicates=50)}
    each = COHORT.horizon.evaluate("ipa", risk=["a4", "b4"], band="model", **options)
    lead = COHORT.horizon.compare("ipa", risk=["a4", "b4"], **options).row(0, named=True)
    a, b = each["se"]
    correlation = (a**2 + b**2 - lead["se"] ** 2) / (2 * a * b)
    x, y = np.random.default_rng(1).normal(size=(2, 200_000))
    largest = np.maximum(abs(x), abs(correlation * x + np.sqrt(1 - correlation**2) * y))
    expected = stats.t.isf(stats.norm.sf(np.quantile(largest, 0.95)), 4) * np.sqrt(5 / 4)
    critical = (each["band_upper"] - each["estimate"]) / each["se"]
    assert critical.to_list() == pytest.approx([expected] * 2, rel=0.03)
    p = stats.t.sf(abs(lead["estimate"]) / lead["se"] / np.sqrt(5 / 4), 4)
    board = COHORT.horizon.leaderboard("ipa", risk=["a4", "b4"], **options).sort("rank")
    assert board["p_best"].to_list() == close([1 - p, p], 1e-9)


def test_intervals_need_no_python_in_the_plan():
    lazy, options = COHORT.lazy(), {"risk": WIDE, "cluster": "centre"}
    for more in (
        {"pool": ph.Mean("site")},
        {"across": "site", "reference": "north", "margin": 0.1},
    ):
        lazy.horizon.compare(**options, **more).serialize()
        assert "python" not in lazy.horizon.compare(**options, **more).explain().lower()
