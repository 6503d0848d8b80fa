"""Differences, means and bands across cohorts, against numerical derivatives and brute force."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date

import definition
import numpy as np
import polars as pl
import pytest
from helpers import ALL, WIDE, assert_same, close, refused, scrambled, tied_cohort, to_long

import polars_horizon as ph
from polars_horizon._inference import maxima

COHORT = tied_cohort(60).sort("id")
ONE = {"risk": "a2", "horizon": 2}


def months(*ranges):
    return pl.concat(COHORT[a:b].with_columns(month=k) for k, (a, b) in enumerate(ranges))


DISJOINT, OVERLAPPING = months((0, 27), (27, 60)), months((0, 40), (15, 60))
THREE = months((0, 40), (15, 60), (5, 50))


def by_unit(cohort, metric, unit, risk="a2"):
    """The estimate, and the scaled influence of every unit of the whole study."""
    cell = definition.cell(cohort, risk, 2)
    size = cohort[unit].n_unique()
    influence = np.bincount(cohort[unit], cell.influence(metric), minlength=60)
    return cell.estimate(metric), influence * np.sqrt(size / (size - 1))


@pytest.mark.parametrize("data", [DISJOINT, OVERLAPPING], ids=["disjoint", "overlapping"])
@pytest.mark.parametrize(("metric", "unit"), [("auc", "id"), ("brier", "family")])
def test_standard_errors_equal_numerical_derivatives(data, metric, unit):
    (a, da), (b, db) = (by_unit(part, metric, unit) for part in data.partition_by("month"))
    options = {**ONE, "cluster": None if unit == "id" else unit, "ci": 0.95}
    difference = scrambled(data).horizon.compare(metric, across="month", reference=0, **options)
    assert difference.columns[:3] == ["month", "reference", "model"]
    assert difference.select("month", "reference", "estimate", "se").row(0) == pytest.approx(
        (1, 0, b - a, np.linalg.norm(db - da)), rel=1e-6
    )
    mean = scrambled(data).lazy().horizon.evaluate(metric, pool=ph.Mean("month"), **options)
    assert mean.collect().select("estimate", "se", "n", "n_cohorts").row(0) == pytest.approx(
        ((a + b) / 2, np.linalg.norm(da + db) / 2, data.height, 2), rel=1e-6
    )


def test_without_ids_cohorts_are_disjoint_but_landmarks_are_not():
    options = {**ONE, "ci": 0.95}
    each = OVERLAPPING.horizon.auc(by="month", **options)
    difference = OVERLAPPING.drop("id").horizon.compare(across="month", **options)
    assert difference["se"].item() == close(np.linalg.norm(each["se"]))
    listed = {"landmark": [0, 1], "by": "s", "across": "landmark", "reference": 0, **options}
    assert_same(COHORT.drop("id").horizon.compare(**listed), COHORT.horizon.compare(**listed))
    stacked = COHORT.join(pl.DataFrame({"at": [0.0, 1.0]}), how="cross")
    assert_same(
        stacked.horizon.compare(**listed | {"landmark": "at"}).rename({"at": "landmark"}),
        COHORT.horizon.compare(**listed),
    )
    with refused("which rows are the same subject"):
        stacked.drop("id").horizon.compare(**listed | {"landmark": "at"})


@pytest.mark.parametrize("unit", [pl.format("p{}", "id"), ["site", "id"], pl.col("id") / 7])
def test_units_of_any_type_are_matched(unit):
    options = {**ONE, "across": "month"}
    expected = OVERLAPPING.horizon.compare(**options)
    assert_same(OVERLAPPING.horizon.compare(id=unit, **options), expected)
    assert OVERLAPPING.horizon.compare(cluster=unit, **options)["se"].item() == close(
        expected["se"].item()
    )


@pytest.mark.parametrize("ci", [None, 0.9, ph.Bootstrap(replicates=10)])
def test_the_mean_of_runs_is_repeat_for_every_metric(ci):
    runs = to_long(COHORT).rename({"model": "run"})
    options = {"metrics": ALL, "ci": ci, "window": 1, "average": ph.Uniform()}
    pooled = runs.horizon.evaluate(pool=ph.Mean("run"), **options).drop("n", "n_cohorts")
    assert_same(pooled, runs.horizon.evaluate(repeat="run", **options).drop("n"))


def test_pooled_differences_between_models():
    parts = [
        [by_unit(part, "auc", "id", risk) for risk in ("a2", "b2")]
        for part in OVERLAPPING.partition_by("month")
    ]
    estimate, influence = (np.mean([b[k] - a[k] for a, b in parts], axis=0) for k in (0, 1))
    result = to_long(OVERLAPPING).horizon.compare(reference="a", pool=ph.Mean("month"))
    assert result.select("estimate", "se").row(0) == pytest.approx(
        (estimate, np.linalg.norm(influence)), rel=1e-6
    )


def test_pooled_differences_between_cohorts():
    parts = [
        [by_unit(month.filter(s=s), "brier", "family") for s in (0, 1)]
        for month in OVERLAPPING.partition_by("month")
    ]
    estimate, influence = (np.mean([b[k] - a[k] for a, b in parts], axis=0) for k in (0, 1))
    options = {**ONE, "cluster": "family", "across": "s", "pool": ph.Mean("month")}
    assert OVERLAPPING.horizon.compare("brier", **options).select("estimate", "se").row(
        0
    ) == pytest.approx((estimate, np.linalg.norm(influence)), rel=1e-6)


def test_an_ab_test_gives_each_model_its_own_subjects():
    arms = to_long(COHORT).filter((pl.col("model") == "a") == (pl.col("id") < 30))
    result = arms.horizon.compare(across="model", reference="a")
    assert result.columns[:4] == ["model", "reference", "horizon", "metric"]
    a, b = (arms.filter(model=model).horizon.auc(ci=0.95) for model in "ab")
    assert result["estimate"].to_list() == close((b["estimate"] - a["estimate"]).to_list())
    assert result["se"].to_list() == close(list(np.hypot(a["se"], b["se"])))


def test_cohorts_of_several_columns_dates_and_nulls():
    data = tied_cohort(120).with_columns(day=pl.when(pl.col("s") == 1).then(date(2025, 1, 1)))
    result = data.horizon.compare(across=["site", "day"], reference=("north", None), **ONE)
    assert result.columns[:4] == ["site", "day", "reference_site", "reference_day"]
    assert result["status"].to_list() == ["ok"] * 3
    for reference in (date(2025, 1, 1), "2025-01-01"):
        result = data.horizon.compare(across="day", reference=reference, **ONE)
        assert result.select("day", "reference").rows() == [(None, date(2025, 1, 1))]


@pytest.mark.parametrize("ci", [0.9, ph.Bootstrap(replicates=10)])
def test_an_absent_or_null_term_is_incomplete(ci):
    long = to_long(OVERLAPPING)
    result = long.remove(month=1, model="b").horizon.brier(ci=ci, pool=ph.Mean("month"))
    assert result["status"].to_list() == ["ok", "ok", "incomplete", "incomplete"]
    assert result["estimate"].null_count() == 2
    no_cases = long.remove((pl.col("month") == 1) & (pl.col("time") <= 2))
    result = no_cases.horizon.auc(ci=ci, pool=ph.Mean("month")).filter(horizon=2)
    assert result["status"].to_list() == ["incomplete"] * 2
    lacking = long.remove(month=0, s=1).horizon.compare(
        "brier", by="s", across="month", reference=0, ci=ci
    )
    assert lacking.filter(s=1)["status"].to_list() == ["incomplete"] * 4


@pytest.mark.parametrize("ci", [0.9, ph.Bootstrap(replicates=10)])
def test_a_cohort_without_variance_gives_its_difference_no_interval(ci):
    perfect = pl.when(month=0).then(-pl.col("time")).otherwise("a2")
    result = DISJOINT.horizon.compare(risk=perfect, horizon=2, across="month", ci=ci)
    second = definition.cell(DISJOINT.filter(month=1), "a2", 2).auc()
    assert result.select("estimate", "lower", "status").row(0) == (
        close(second - 1),
        None,
        "degenerate",
    )


def test_repeats_that_differ_between_models_are_incomplete():
    same = COHORT.select("id", "time", "event", risk="a2", run=0)
    other = COHORT.select("id", "time", "event", risk="b2", run=1)
    data = pl.concat(
        part.with_columns(model=pl.lit(m)) for m, part in (("a", same), ("a", other), ("b", same))
    )
    result = data.horizon.compare(repeat="run", horizon=2)
    assert result.select("estimate", "status").row(0) == (None, "incomplete")


@pytest.mark.parametrize("unit", ["id", "family"])
def test_the_bootstrap_draws_a_unit_once_for_all_its_cohorts(unit):
    number = (OVERLAPPING[unit].rank("dense") - 1).to_numpy()
    size, replicates = int(number.max()) + 1, []
    for replicate in range(8):
        picks = np.random.PCG64([3, replicate]).random_raw(size) % np.uint64(size)
        drawn = OVERLAPPING[np.concatenate([np.flatnonzero(number == pick) for pick in picks])]
        a, b = (definition.cell(drawn.filter(month=k), "a2", 2).auc() for k in (0, 1))
        replicates.append(b - a)
    result = scrambled(OVERLAPPING).horizon.compare(
        across="month", cluster=None if unit == "id" else unit, ci=ph.Bootstrap(0.9, 8, 3), **ONE
    )
    assert result["se"].item() == close(np.std(replicates, ddof=1), 1e-9)


def test_a_band_over_months_has_their_correlations(monkeypatch):
    monkeypatch.setattr(maxima, "_BLOCK", 50)  # a few subjects at a time
    influence = np.array([by_unit(part, "ipa", "id")[1] for part in THREE.partition_by("month")])
    # Copies of each subject change no correlation, and make events enough for a normal band.
    copies = pl.concat(THREE.with_columns(pl.col("id") + 100 * k) for k in range(4))

    def critical(rows):
        draws = np.random.default_rng(1).multivariate_normal(
            [0] * len(rows), np.corrcoef(rows), 10**5
        )
        return [np.quantile(abs(draws).max(axis=1), 0.95)] * len(rows)

    def found(result):
        return ((result["band_upper"] - result["estimate"]) / result["se"]).to_list()

    options = {**ONE, "ci": 0.95, "band": "month"}
    each = copies.horizon.evaluate("ipa", by="month", **options)
    assert found(each) == close(critical(influence), 0.03)
    drift = copies.horizon.compare("ipa", across="month", reference=0, **options)
    assert found(drift) == close(critical(influence[1:] - influence[0]), 0.03)


def test_a_band_over_disjoint_cohorts_is_sidaks():
    data = ph.simulate(3000, models=1, horizons=5).with_columns(site=pl.col("id") % 10)
    result = data.horizon.evaluate("ipa", by="site", ci=0.95, band=["site", "horizon"])
    critical = (result["band_upper"] - result["estimate"]) / result["se"]
    assert critical.to_list() == close([2.7996] * 10, 0.03)


def test_pooling_nothing_gives_nothing():
    for pool in (ph.Mean("month"), ph.RandomEffects("month")):
        for ci in (0.9, ph.Bootstrap(replicates=2)):
            result = DISJOINT.clear().horizon.auc(pool=pool, ci=ci, **ONE)
            assert result.is_empty()
            assert result.schema == DISJOINT.horizon.auc(pool=pool, ci=ci, **ONE).schema


REFUSED = {
    "Use `ph.RandomEffects": {"pool": "month"},
    "names no column": {"pool": ph.Mean([])},
    "'ward'": {"across": "ward"},
    "in both": {"across": "month", "pool": ph.Mean("month")},
    "not a key of the result": {"band": "month", "pool": ph.Mean("month")},
    "share subjects": {"pool": ph.RandomEffects("month")},
    "each row on its own": {"pool": [ph.RandomEffects("month"), ph.Mean("s")]},
    "`reference` value 7.*such as '0'": {"across": "month", "reference": 7},
    "holds Int": {"across": "month", "reference": date(2025, 1, 1)},
    "another value of 'one'": {"across": pl.lit(1).alias("one"), "by": "month"},
}


@pytest.mark.parametrize("pattern", REFUSED)
def test_refusals(pattern):
    with refused(pattern):
        OVERLAPPING.horizon.compare(risk=WIDE, **REFUSED[pattern])


def test_limits():
    with refused("2,000 estimates in a band"):
        COHORT.horizon.auc("a2", horizon=np.linspace(1, 5, 2001), ci=0.95, band=True)
    many = COHORT.join(pl.DataFrame({"model": range(201)}), how="cross")
    with refused("20,000 pairs of models"):
        many.horizon.compare(ci=ph.Bootstrap(replicates=100_000), **ONE)


@pytest.mark.parametrize(
    "options", [{"across": "site"}, {"pool": ph.Mean("site")}, {"by": "site", "band": "site"}]
)
def test_distribute_refuses_to_combine_its_own_cohorts(options):
    def query(rows):
        return ph.compare(rows, risk=WIDE, **options)

    with ThreadPoolExecutor(1) as pool, refused("across 'site'"):
        ph.distribute(COHORT, query, by="site", executor=pool)


def test_distribute_combines_other_cohorts():
    def query(rows):
        return ph.compare(rows, by="site", across="month", ci=ph.Bootstrap(replicates=5), **ONE)

    with ThreadPoolExecutor(1) as pool:
        assert_same(ph.distribute(OVERLAPPING, query, by="site", executor=pool), query(OVERLAPPING))
