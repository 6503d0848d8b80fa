"""Rubin's rules, folds, random effects in small cohorts, and lists of pools."""

import numpy as np
import polars as pl
import pytest
from helpers import WIDE, assert_same, close, refused, tied_cohort
from scipy import stats
from scipy.special import expit, logit

import polars_horizon as ph
from polars_horizon._inference.combine import Estimates
from polars_horizon._inference.intervals import with_intervals
from polars_horizon._inference.pooling import pooled
from polars_horizon._vectors.table import Table

IMPUTATIONS = ph.Imputations("imp")
ONE = {"risk": "a4", "horizon": 4, "ci": 0.95}


def imputed(n=400, count=4):
    """A third of the subjects differ between imputations, outcomes included."""
    kept = tied_cohort(n).filter(pl.col("id") % 3 > 0)
    return pl.concat(
        pl.concat([kept, tied_cohort(n, k).filter(pl.col("id") % 3 == 0)]).with_columns(imp=k)
        for k in range(1, count + 1)
    )


IMPUTED = imputed()


def rubin(q, u, n):
    """The mean, its standard error and upper limit, and the share of variance that is between."""
    m, between = len(q), np.var(q, ddof=1) * (1 + 1 / len(q))
    total = np.mean(u) + between
    share = between / total
    df = 1 / (share**2 / (m - 1) + 1 / (n / (n + 2) * (n - 1) * (1 - share)))
    return np.mean(q), total**0.5, np.mean(q) + stats.t.ppf(0.975, df) * total**0.5, share


def test_rubins_rules_equal_mices():
    rows = pl.LazyFrame(
        {
            "imp": range(5),
            "estimate": [0.71, 0.78, 0.66, 0.82, 0.74],
            "se": [0.03, 0.025, 0.05, 0.02, 0.04],
        }
    ).with_columns(
        metric=pl.lit("auc"),
        verdict=pl.lit("ok"),
        n=200,
        **dict.fromkeys(["size", "fewest", "basis"], 100.0),
        step=pl.lit(None, pl.Float64),
    )
    each = Estimates(Table(rows), [ph.Metric("auc")], ["imp"], [], ["metric"])
    found = with_intervals(pooled(each, IMPUTATIONS, ["imp"], 0.95), 0.95).table.frame.collect()
    # mice::pool.scalar(qlogis(p), (se / (p * (1 - p)))^2, n = 200), taken back through plogis.
    assert found.select("estimate", "se", "lower", "upper", "missing_information", "df").row(
        0
    ) == close(
        (
            0.74598878300616,
            0.07599757416065,
            0.51535890877907,
            0.89024140493758,
            0.80891348344123,
            5.25912003366224,
        ),
        1e-9,
    )


@pytest.mark.parametrize("ci", [0.95, ph.Bootstrap(replicates=20)])
def test_imputations_are_pooled_on_the_scale_of_the_interval(ci):
    options = ONE | {"ci": ci}
    p, se = IMPUTED.horizon.auc(by="imp", **options).select("estimate", "se").to_numpy().T
    u = (se / (p * (1 - p))) ** 2 * (1 if ci == 0.95 else 400 / 399)
    mean, _, upper, share = rubin(logit(p), u, 400)
    found = IMPUTED.horizon.auc(pool=IMPUTATIONS, **options)
    assert found.select("estimate", "upper", "missing_information").row(0) == close(
        (expit(mean), expit(upper), share), 1e-9
    )
    assert found.select("n", "n_imputations").row(0) == (400, 4)


@pytest.mark.parametrize("ci", [0.95, ph.Bootstrap(replicates=20)])
def test_a_band_over_imputations_leaves_the_intervals_as_they_are(ci):
    options = {"risk": WIDE, "ci": ci, "pool": IMPUTATIONS}
    plain, banded = (IMPUTED.horizon.compare(**options, band=band) for band in (False, True))
    assert_same(banded.drop("band_lower", "band_upper"), plain)
    assert (banded["band_upper"] > banded["upper"]).all()


def test_differences_between_models_are_imputed_too():
    options = {"risk": ["a4", "b4"], "horizon": 4}
    d, se = IMPUTED.horizon.compare(by="imp", **options).select("estimate", "se").to_numpy().T
    found = IMPUTED.horizon.compare(pool=IMPUTATIONS, **options)
    assert found.select("estimate", "se", "upper", "missing_information").row(0) == close(
        rubin(d, se**2, 400), 1e-9
    )
    board = IMPUTED.horizon.leaderboard("ipa", pool=IMPUTATIONS, **options).sort("rank")
    lead = IMPUTED.horizon.compare("ipa", pool=IMPUTATIONS, **options)
    z = abs(lead["estimate"].item()) / lead["se"].item()
    assert stats.norm.sf(z) < board["p_best"][1] < stats.t.sf(z, 2)


def test_curves_are_pooled_over_imputations():
    each = IMPUTED.horizon.decision_curve(thresholds=0.3, by="imp", **ONE)
    found = IMPUTED.horizon.decision_curve(thresholds=0.3, pool=IMPUTATIONS, **ONE)
    columns = [f"net_benefit{part}" for part in ("", "_se", "_upper", "_missing_information")]
    assert found.select(columns).row(0) == close(
        rubin(each["net_benefit"].to_numpy(), each["net_benefit_se"].to_numpy() ** 2, 400), 1e-9
    )

    # Risks are rounded to tenths, so all the imputations' own curves have a point at 0.5.
    each = IMPUTED.horizon.calibration_curve(smooth=True, by="imp", **ONE).filter(risk=0.5)
    p, se = each.select("observed", "se").to_numpy().T
    mean, _, upper, _ = rubin(logit(p), (se / (p * (1 - p))) ** 2, 400)
    curve = IMPUTED.horizon.calibration_curve(smooth=True, pool=IMPUTATIONS, **ONE)
    assert curve.filter(risk=0.5).select("observed", "upper").row(0) == close(
        (expit(mean), expit(upper)), 1e-9
    )
    with refused("smooth=True"):
        IMPUTED.horizon.calibration_curve(pool=IMPUTATIONS, **ONE)


def test_pools_apply_in_order():
    data = IMPUTED.with_columns(centre=pl.col("id") % 4)
    within = data.horizon.evaluate("ipa", by="centre", pool=IMPUTATIONS, **ONE)
    mean = data.horizon.evaluate("ipa", pool=[IMPUTATIONS, ph.Mean("centre")], **ONE)
    assert mean["estimate"].item() == close(within["estimate"].mean())
    # One imputation model serves all centres, so their departures from the mean add up.
    of_means = data.horizon.evaluate("ipa", pool=[ph.Mean("centre"), IMPUTATIONS], **ONE)
    assert mean["se"].item() == close(of_means["se"].item())
    both = data.horizon.auc(pool=[IMPUTATIONS, ph.RandomEffects("centre")], **ONE)
    assert both.select("n", "n_cohorts", "n_imputations", "status").row(0) == (400, 4, 4, "ok")
    nested = [
        IMPUTATIONS,
        ph.RandomEffects(pl.col("id").alias("ward") // 200),
        ph.RandomEffects("centre"),
    ]
    assert data.horizon.auc(pool=nested, **ONE).select("n", "status").row(0) == (400, "ok")


def test_imputations_that_cannot_be_pooled():
    for name in ("imp", ".imp", "imputation", "_Imputation_", "_mi_m"):
        for wrong in ({"repeat": name}, {"pool": ph.Mean(name)}):
            with refused("ph.Imputations"):
                IMPUTED.rename({"imp": name}).horizon.auc(**ONE, **wrong)
    with refused("numbers several imputations"):
        IMPUTED.rename({"imp": ".imp", "id": ".id"}).horizon.auc(**ONE)
    from_zero = IMPUTED.with_columns(pl.col("imp") - 1)
    for data in (from_zero, from_zero.cast({"imp": pl.String})):
        with refused("has imputation 0"):
            data.horizon.auc(pool=IMPUTATIONS, **ONE)
    alone = IMPUTED.filter(imp=1).horizon.auc(pool=IMPUTATIONS, **ONE)
    assert alone.select("lower", "status").row(0) == (None, "few_cohorts")


@pytest.mark.parametrize("ci", [0.95, ph.Bootstrap(replicates=20)])
def test_folds_have_nadeau_and_bengios_variance(ci):
    cohort = tied_cohort(600)
    runs = pl.concat(cohort.with_columns(run=k, fold=pl.col("id").hash(k) % 3) for k in (0, 1))
    mean, folds = (
        runs.horizon.auc(pool=pool, **ONE | {"ci": ci})
        for pool in (ph.Mean(["run", "fold"]), ph.Folds("fold", runs="run"))
    )
    assert folds["estimate"].item() == close(mean["estimate"].item())
    assert folds["se"].item() == close(mean["se"].item() * ((1 / 3 + 1 / 2) / (1 / 3)) ** 0.5)
    with refused("Name that column with `id`"):
        runs.drop("id").horizon.auc(pool=ph.Folds("fold", runs="run"), **ONE)


def small_sites(count, size, low, high):
    """A perfect model, in data sets of 30 identical sites."""
    random = np.random.default_rng(0)
    data_set, site, _ = np.indices((count, 30, size)).reshape(3, -1)
    risk = random.uniform(low, high, len(site))
    outcome = random.random(len(site)) < risk
    return pl.DataFrame({"set": data_set, "site": site, "risk": risk, "outcome": outcome})


def test_random_effects_hold_the_truth_with_two_events_a_site():
    mean, square = 0.02, 0.02**2 + 0.03**2 / 12
    flagged = 2 / 3  # those from 0.015 up, whose mean risk is 0.025
    truths = {
        "oe_ratio": 1,
        "brier": mean - square,
        "net_benefit(threshold=0.015)": flagged * (0.025 - 0.975 * 0.015 / 0.985),
        "sensitivity(threshold=0.015)": flagged * 0.025 / mean,
    }
    found = small_sites(150, 100, 0.005, 0.035).horizon.evaluate(
        list(truths), by="set", pool=ph.RandomEffects("site"), ci=0.95
    )
    for (metric,), rows in found.group_by("metric"):
        truth = truths[metric]
        assert ((rows["lower"] < truth) & (truth < rows["upper"])).sum() >= 0.9 * 150, metric
        assert abs(rows["estimate"].mean() - truth) < rows["estimate"].std() / 3, metric
    assert found.filter(metric="oe_ratio")["n_left_out"].max() == 0


def test_the_pooled_calibration_line_of_small_sites_is_unbiased():
    truths = {"calibration_intercept": 0, "calibration_slope": 1}
    found = small_sites(60, 100, 0.005, 0.25).horizon.evaluate(
        list(truths), by="set", pool=ph.RandomEffects("site"), ci=0.95
    )
    for (metric,), rows in found.group_by("metric"):
        assert abs(rows["estimate"].mean() - truths[metric]) < rows["estimate"].std() / 3, metric


def test_sites_of_one_size_pool_to_the_score_of_them_all():
    sites = small_sites(1, 100, 0.005, 0.035)
    found = sites.horizon.brier(pool=ph.RandomEffects("site"), ci=0.95)
    each = sites.horizon.brier(by="site")["estimate"]
    assert found["estimate"].item() == close(each.mean())
    assert found["se"].item() >= each.std() / 30**0.5 - 1e-12


def test_a_band_under_random_effects_is_bonferronis():
    options = {"risk": WIDE, "pool": ph.RandomEffects(pl.col("id") % 5, method="inverse_variance")}
    cohort = tied_cohort(600)
    banded = cohort.horizon.compare(["auc", "ece"], band=True, **options)
    assert banded["band_upper"].to_list()[::2] == close(
        cohort.horizon.compare(ci=0.975, **options)["upper"].to_list(), 1e-9
    )
    assert banded.filter(metric="ece")["band_upper"].is_null().all()
