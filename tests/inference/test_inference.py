"""Intervals, contrasts, averages, repeats, bands and the bootstrap."""

from datetime import date, timedelta
from statistics import NormalDist

import definition
import numpy as np
import polars as pl
import pytest
from helpers import ALL, WIDE, assert_same, binary, close, scrambled, tied_cohort, to_long
from scipy import stats

import polars_horizon as ph
from polars_horizon._inference import bootstrap, maxima

COHORT = tied_cohort(150)
LONG = to_long(COHORT)
Z = NormalDist().inv_cdf(0.95)


def drawn(size, replicate, seed=0):
    return np.random.PCG64([seed, replicate]).random_raw(size) % np.uint64(size)


@pytest.mark.parametrize(
    ("metric", "link", "slope"),
    [
        ("auc", lambda p: np.log(p / (1 - p)), lambda p: 1 / (p * (1 - p))),
        ("oe_ratio", np.log, lambda x: 1 / x),
        ("ipa", lambda x: x, lambda x: 1),
    ],
)
def test_intervals_are_symmetric_on_the_metrics_scale(metric, link, slope):
    estimate, se, lower, upper = (
        LONG.horizon.evaluate(metric, ci=0.9)
        .select("estimate", "se", "lower", "upper")
        .to_numpy()
        .T
    )
    assert link(upper) == close(link(estimate) + Z * se * slope(estimate))
    assert link(lower) == close(link(estimate) - Z * se * slope(estimate))


def test_degenerate_estimates_have_no_bounds():
    for data, estimate in (
        (binary([0.8, 0.9], [0.1, 0.2]), 1),
        (binary([0.3] * 3, [0.3] * 7), 0.5),
        (binary([0.3], [0.1, 0.5]), 0.5),
    ):
        row = (
            data.horizon.auc(outcome="y", ci=0.95)
            .select("estimate", "lower", "upper", "status")
            .row(0)
        )
        assert row == (estimate, None, None, "degenerate")
    same = COHORT.horizon.compare(risk={"a": "a2", "b": pl.col("a2") * 2}, horizon=3)
    assert same.select("estimate", "se", "p_value", "status").row(0) == (0, 0, None, "degenerate")


def test_metrics_without_influence_values_say_so():
    metrics = ["average_precision", "ece", "incident_auc"]
    options = {"risk": "a2", "horizon": 2, "window": 1, "bins": 2}
    result = COHORT.horizon.evaluate(metrics, ci=0.95, **options)
    assert result["status"].to_list() == ["needs_bootstrap", "no_interval", "needs_bootstrap"]
    assert (result["estimate"].null_count(), result["se"].null_count()) == (0, 3)
    resampled = COHORT.horizon.evaluate(metrics, ci=ph.Bootstrap(replicates=30), **options)
    assert resampled["status"].to_list() == ["ok", "no_interval", "ok"]


def test_every_pair_is_compared_once():
    data = ph.simulate(200, models=["a", "b", "c"], horizons=3)
    auc = dict(data.horizon.auc().select("model", "estimate").rows())
    pairs = data.horizon.compare()
    assert pairs.select("model", "reference").rows() == [("b", "a"), ("c", "a"), ("c", "b")]
    for row in pairs.iter_rows(named=True):
        assert row["estimate"] == close(auc[row["model"]] - auc[row["reference"]])
        assert row["p_value"] == close(2 * NormalDist().cdf(-abs(row["estimate"]) / row["se"]))


@pytest.mark.parametrize("reference", [None, "a", "b"])
def test_a_cohort_with_one_model_keeps_its_rows(reference):
    data = LONG.remove(site="north", model="a")
    result = data.horizon.compare(by="site", reference=reference)
    assert result["status"].to_list() == ["incomplete", "incomplete", "ok", "ok"]
    assert result["estimate"].is_null().to_list() == [True, True, False, False]
    assert_same(
        result.tail(2).drop("site"), data.filter(site="south").horizon.compare(reference=reference)
    )


def test_a_missing_cell_makes_only_its_own_contrast_and_average_incomplete():
    data = LONG.filter((pl.col("model") == "b") | (pl.col("horizon") == 2))
    assert data.horizon.compare(reference="a")["status"].to_list() == ["ok", "incomplete"]
    assert data.horizon.auc(average=ph.Uniform(2, 4), ci=0.9)["status"].to_list() == [
        "incomplete",
        "ok",
    ]


def test_averages_over_different_ranges_are_not_compared():
    data = ph.simulate(100, models=["a", "b"], horizons=[1, 2, 3])
    data = data.filter((pl.col("model") == "a") | (pl.col("horizon") < 3))
    assert data.horizon.compare(average=ph.Uniform()).select("estimate", "status").row(0) == (
        None,
        "incomplete",
    )
    assert data.horizon.compare(average=ph.Uniform(1, 2))["status"].item() == "ok"


def test_averaging_a_table_equals_averaging_in_the_call():
    weighting, options = (
        ph.Piecewise([2, 2.5, 3.5], [3, 1]),
        {"metrics": ["auc", "ece"], "by": "site", "bins": 2},
    )
    table = LONG.horizon.evaluate(ci=0.9, **options)
    assert_same(
        table.horizon.average(weighting), LONG.horizon.evaluate(average=weighting, **options)
    )


def test_a_null_counts_only_where_it_has_weight():
    def average(weighting):
        return COHORT.horizon.auc("a2", horizon=[0.5, 2, 4], average=weighting, ci=0.9)

    assert average(ph.Uniform()).select("estimate", "se", "status").row(0) == (
        None,
        None,
        "incomplete",
    )
    for weighting in (ph.Uniform(2, 4), ph.EventWeighted()):
        expected = COHORT.horizon.auc("a2", horizon=[2, 4], average=weighting, ci=0.9)
        assert_same(average(weighting).drop("start"), expected.drop("start"))


def test_repeats_average_estimates_and_influence_values():
    cohort = tied_cohort(40)
    repeats = to_long(cohort).rename({"model": "run"})
    cells = [definition.cell(cohort, column, 2) for column in ("a2", "b2")]
    row = repeats.horizon.auc(repeat="run", ci=0.9).row(0, named=True)
    assert row["estimate"] == close(np.mean([cell.auc() for cell in cells]))
    influence = np.mean([cell.influence("auc") for cell in cells], axis=0)
    assert (row["se"], row["n"]) == (
        pytest.approx(definition.standard_error(influence), rel=1e-6),
        40,
    )


@pytest.mark.parametrize("ci", [0.9, ph.Bootstrap(replicates=20)])
def test_identical_repeats_change_nothing(ci):
    twice = LONG.join(pl.DataFrame({"run": [1, 2]}), how="cross")
    options = {"ci": ci, "average": ph.EventWeighted()}
    assert_same(twice.horizon.compare(repeat="run", **options), LONG.horizon.compare(**options))


def test_a_band_has_the_critical_value_of_the_correlations(monkeypatch):
    monkeypatch.setattr(maxima, "_BLOCK", 50)  # 25 subjects at a time
    cohort, horizons = tied_cohort(90), [2, 4]
    influence = np.array([definition.cell(cohort, f"a{h}", h).influence("ipa") for h in horizons])
    draws = np.random.default_rng(1).multivariate_normal([0, 0], np.corrcoef(influence), 400_000)
    result = cohort.horizon.evaluate("ipa", risk=WIDE["a"], ci=0.95, band=True)
    critical = (result["band_upper"] - result["estimate"]) / result["se"]
    assert critical.to_list() == close([np.quantile(abs(draws).max(axis=1), 0.95)] * 2, 0.03)
    # Horizons with no time between them are one estimate, so the band is the interval.
    same = cohort.horizon.auc("a2", horizon=[2, 2.5], ci=0.95, band=True)
    assert same["band_lower"].to_list() == close(same["lower"].to_list(), 0.003)


@pytest.mark.parametrize("cluster", [None, "family"])
def test_the_bootstrap_is_the_estimate_on_resampled_rows(cluster):
    cohort = COHORT.sort("id")
    unit = (cohort[cluster or "id"].rank("dense") - 1).to_numpy()
    size, replicates = int(unit.max()) + 1, []
    options = {"risk": WIDE, "average": ph.EventWeighted(), "censoring": ph.Cox("z")}
    for replicate in range(12):
        picks = drawn(size, replicate, seed=5)
        rows = np.concatenate([np.flatnonzero(unit == pick) for pick in picks])
        replicates.append(
            cohort[rows].horizon.compare(id=None, ci=None, **options)["estimate"].item()
        )
    result = scrambled(cohort).horizon.compare(
        ci=ph.Bootstrap(0.8, 12, 5), cluster=cluster, **options
    )
    expected = [np.std(replicates, ddof=1), *np.quantile(replicates, [0.1, 0.9])]
    if cluster:
        margin = stats.t.ppf(0.9, size - 1) * expected[0] * np.sqrt(size / (size - 1))
        estimate = result["estimate"].item()
        expected[1:] = min(expected[1], estimate - margin), max(expected[2], estimate + margin)
    assert list(result.select("se", "lower", "upper").row(0)) == close(expected, 1e-9)


def test_the_bootstrap_agrees_with_influence_values_for_every_metric():
    data = ph.simulate(500, models=1, horizons=5)
    smooth = [name for name in ALL if ph.Metric(name).interval == "influence"]
    resampled = data.horizon.evaluate(smooth, ci=ph.Bootstrap(replicates=400))["se"]
    assert resampled.to_list() == pytest.approx(
        data.horizon.evaluate(smooth, ci=0.95)["se"].to_list(), rel=0.15
    )


def test_the_bootstrap_needs_no_id_to_be_reproducible():
    def run(data, seed=0):
        return data.horizon.auc(WIDE, ci=ph.Bootstrap(replicates=20, seed=seed), band=True)

    data = COHORT.drop("id")
    assert_same(run(scrambled(data)), run(data))
    assert (run(data, seed=1)["se"] != run(data)["se"]).all()


@pytest.mark.parametrize(("n_undefined", "status"), [(1, "ok"), (2, "unstable_bootstrap")])
def test_one_replicate_in_twenty_may_be_undefined(n_undefined, status):
    data = binary([0.6, 0.3, 0.8], [0.1, 0.7] * 10).with_row_index("id")
    seed = next(
        seed
        for seed in range(100)
        if sum(drawn(23, replicate, seed).min() >= 3 for replicate in range(20)) == n_undefined
    )
    result = data.horizon.auc(outcome="y", ci=ph.Bootstrap(replicates=20, seed=seed))
    assert result["status"].item() == status


def test_too_many_undefined_replicates():
    result = binary([0.6], [0.1, 0.7] * 10).horizon.auc(
        outcome="y", ci=ph.Bootstrap(replicates=100)
    )
    assert result.select("estimate", "lower", "status").row(0) == (0.5, None, "unstable_bootstrap")


def test_the_standard_error_keeps_shrinking_at_a_million_subjects():
    small, large = (
        ph.simulate(n, models=1, horizons=4).horizon.evaluate(ci=0.95)["se"]
        for n in (10_000, 1_000_000)
    )
    assert (small / large).to_list() == pytest.approx([10, 10], rel=0.05)


def test_the_bootstrap_keeps_sampling_weights_in_every_batch(monkeypatch):
    monkeypatch.setattr(bootstrap, "_BATCH_SCORES", 4000)  # three replicates
    cohort, replicates = COHORT.sort("id"), []
    for replicate in range(10):
        rows = cohort[drawn(150, replicate)]
        a, b = (definition.cell(rows, risk, 2, weighted=True).auc() for risk in ("a2", "b2"))
        replicates.append(b - a)
    result = cohort.horizon.compare(
        risk=["a2", "b2"], horizon=2, weight="w", ci=ph.Bootstrap(replicates=10)
    )
    beyond = min(np.sum(np.less_equal(replicates, 0)), np.sum(np.greater_equal(replicates, 0)))
    assert result.select("se", "p_value").row(0) == close(
        (np.std(replicates, ddof=1), min(2 * (beyond + 1) / 11, 1)), 1e-9
    )


def test_the_bootstrap_refits_delayed_entry():
    cohort, metrics = COHORT.sort("id"), ["auc", "brier", "oe_ratio", "uno_c"]
    cells = [definition.cell(cohort[drawn(150, k)], "a4", 4, delayed=True) for k in range(5)]
    replicates = [[cell.estimate(metric) for metric in metrics] for cell in cells]
    result = cohort.horizon.evaluate(
        metrics,
        risk="a4",
        horizon=4,
        entry="entry",
        censoring=ph.KaplanMeier(),
        ci=ph.Bootstrap(replicates=5),
    )
    assert result["se"].to_numpy() == close(np.std(replicates, axis=0, ddof=1), 1e-9)


def test_the_bootstrap_scores_only_mature_predictions():
    start, until = pl.date(2024, 1, 1 + pl.col("id") % 9), date(2024, 1, 11)
    log = COHORT.sort("id").with_columns(start=start, died=start + pl.duration(days="time"))
    mature = log.filter(start + timedelta(days=4) <= until)
    samples = [mature[drawn(mature.height, k)] for k in range(5)]
    replicates = [((rows["a4"] - (rows["time"] <= 4)) ** 2).mean() for rows in samples]
    result = log.horizon.brier(
        "a4",
        time=ph.Dates("start", "died", until=until),
        horizon="4d",
        censoring=ph.Mature(),
        ci=ph.Bootstrap(replicates=5),
    )
    assert result["se"].item() == close(np.std(replicates, ddof=1))


def test_a_bootstrap_p_value_is_never_zero():
    risk = {"right": "z", "wrong": -pl.col("z")}
    result = COHORT.horizon.compare(risk=risk, horizon=4, ci=ph.Bootstrap(replicates=19))
    assert result["p_value"].item() == close(2 / 20)


def test_a_band_never_lies_inside_its_interval():
    # With one horizon the band is symmetric, and percentiles overshoot it here and there.
    data = ph.simulate(600, models=2, horizons=5).with_columns(site=pl.col("id") % 6)
    result = data.horizon.evaluate("ipa", by="site", ci=ph.Bootstrap(0.5, 20), band=True)
    estimate, se, lower, upper = result.select("estimate", "se", "lower", "upper").to_numpy().T
    margin = NormalDist().inv_cdf(0.75) * se
    assert (lower < estimate - margin).any() and (upper > estimate + margin).any()
    assert result["band_lower"].to_numpy() == close(np.minimum(lower, estimate - margin))
    assert result["band_upper"].to_numpy() == close(np.maximum(upper, estimate + margin))
