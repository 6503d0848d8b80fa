"""A gate fails closed: nothing that a candidate lacks or spoils lets it through."""

import numpy as np
import polars as pl
import pytest
from helpers import binary, refused
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import polars_horizon as ph

SITES = ph.RandomEffects("site")
IS_NEW, RISK = pl.col("model") == "new", pl.col("risk")


def study(n=3000, level=-1.0, **noise):
    """Long rows at ten sites. "old" is perfect, and the others see the truth through noise."""
    random = np.random.default_rng(0)
    x = random.normal(level, 1.5, n)
    subjects = pl.DataFrame({"id": range(n), "outcome": random.random(n) < expit(x)})
    return pl.concat(
        subjects.with_columns(
            site=pl.col("id") % 10, model=pl.lit(model), risk=expit(x + random.normal(0, sd, n))
        )
        for model, sd in {"old": 0, **noise}.items()
    )


GOOD = study(new=0.05)


def gate(data, metric="log_loss", **options):
    return data.horizon.compare(metric, reference="old", **{"margin": 0.02, **options})


def spoilt(data, where, risk):
    return data.with_columns(risk=pl.when(IS_NEW & where).then(risk).otherwise(RISK))


@pytest.mark.parametrize(
    "pool", [SITES, ph.RandomEffects("site", "inverse_variance"), ph.Mean("site")]
)
def test_a_cohort_lost_through_the_candidates_fault_stops_a_pooled_row(pool):
    assert gate(GOOD, pool=pool)["passes"].item()
    some = pl.col("site") < 5
    for data, missing in (
        (spoilt(GOOD, some, 0.0), "raise"),
        (spoilt(GOOD, some, None), "skip_model"),
        (GOOD.remove(IS_NEW & some), "raise"),
        (spoilt(GOOD, pl.col("site") == 0, None), "drop"),
    ):
        found = gate(data, pool=pool, missing=missing, min_coverage=0.5)
        assert found.select("decision", "passes").rows() == [("inconclusive", False)]


@pytest.mark.parametrize("ci", [0.95, ph.Bootstrap(replicates=20)])
def test_every_candidate_has_a_row_wherever_the_reference_has(ci):
    data = study(new=0.05, other=0.05).remove(IS_NEW & (pl.col("site") > 0))
    found = gate(data, by="site", ci=ci, band="site")
    assert found.height == 20
    absent = found.filter(IS_NEW, pl.col("site") > 0)
    assert absent.select("status", "passes", "n").unique().rows() == [("incomplete", False, 0)]


def test_an_arm_that_is_absent_at_a_site_does_not_pass():
    arms = GOOD.filter((pl.col("id") < 1500) == IS_NEW).remove(IS_NEW & (pl.col("site") == 3))
    options = {"across": "model", "margin": 1}
    assert gate(arms, by="site", **options).filter(~pl.col("passes"))["site"].to_list() == [3]
    for pool in (SITES, ph.Mean("site")):
        assert not gate(arms, pool=pool, **options)["passes"].item()


@pytest.mark.parametrize("lacking", ["null", "absent"])
@pytest.mark.parametrize("pool", [None, SITES])
def test_a_candidate_must_cover_the_references_subjects(lacking, pool):
    def found(share, **options):
        lacks = pl.col("id") >= 3000 * share
        data = spoilt(GOOD, lacks, None) if lacking == "null" else GOOD.remove(IS_NEW & lacks)
        rows = gate(data, missing="drop", pool=pool, **options)
        return rows.select("status", "passes").row(0)

    assert found(0.95) == found(0.1, min_coverage=0.1) == ("ok", True)
    assert found(0.949) == found(0.1) == found(0.1, min_coverage=0.11) == ("low_coverage", False)


def test_what_the_reference_lacks_too_is_not_held_against_a_candidate():
    data = GOOD.with_columns(risk=pl.when(pl.col("id") > 1000).then(RISK))
    assert gate(data, missing="drop")["passes"].item()


def test_perfect_scores_on_a_few_subjects_are_not_identical_models():
    data = binary([0.9, 0.8, 0.7], np.linspace(0, 0.5, 50)).with_columns(new=RISK**2, old=RISK)
    found = data.horizon.compare(
        ["auc", "ppv(count=3)"], risk=["old", "new"], outcome="y", reference="old", margin=0.01
    )
    assert found["estimate"].to_list() == [0, 0]
    assert not found["passes"].any()


def test_coverage_is_a_share_and_a_rule_of_the_gate():
    with refused("share from 0 to 1"):
        gate(GOOD, min_coverage=95)
    with refused("Pass `margin` too"):
        GOOD.horizon.compare(min_coverage=0.5)


POOR = {"common": study(2000, new=3), "rare": study(4000, level=-4.5, new=3)}
ERROR = (RISK - pl.col("outcome")).abs()


@settings(max_examples=50)
@given(
    st.sampled_from(sorted(POOR)),
    st.sampled_from(["auc", "brier", "log_loss", "ppv(top=0.05)"]),
    st.sampled_from([{}, {"by": "site"}, {"pool": SITES}, {"pool": ph.Mean("site")}]),
    st.sampled_from(["drop", "skip_model", "raise"]),
    st.sampled_from(["at random", "whole sites", "its worst", "its worst cases"]),
    st.sampled_from([0.02, 0.049, 0.3, 0.5, 0.9, 1]),
    st.sampled_from(["removed", None, float("nan"), 0.0, 1.0, float("inf"), -1.0]),
)
def test_no_damage_to_a_poor_candidate_lets_it_pass(events, metric, more, missing, who, share, to):
    data, lacks = POOR[events], to in ("removed", None) or np.isnan(to)
    # A value that is put in by looking at the outcome could make the model truly better.
    order = {
        "whole sites": pl.col("site"),
        **({"its worst": -ERROR, "its worst cases": -ERROR * pl.col("outcome")} if lacks else {}),
    }.get(who, pl.col("id").hash())
    where = (order.rank("ordinal") <= share * pl.len()).over("model")
    data = data.remove(IS_NEW & where) if to == "removed" else spoilt(data, where, to)
    try:
        found = gate(data, metric, margin=0.002, missing=missing, **more)
    except ph.HorizonError:
        return
    assert found.height == (10 if "by" in more else 1)
    assert not found["passes"].all()


def test_the_cases_that_count_are_those_by_the_horizon():
    data = ph.simulate(4000, models={"old": 0, "new": 3}, horizons=[0.2])
    is_missed = (pl.col("time") <= 0.2) & pl.col("event") & (RISK.quantile(0.9) > RISK)
    found = gate(spoilt(data, is_missed, None), "auc", missing="drop")
    assert found["n_dropped"].item() < 0.05 * 4000
    assert found.select("status", "passes").row(0) == ("low_coverage", False)


def test_coverage_counts_what_the_result_counts():
    heavy = pl.col("id") < 100
    data = spoilt(GOOD, heavy, None).with_columns(w=1 + 50 * heavy, group=pl.col("id") < 120)
    assert gate(data, missing="drop")["passes"].item()
    for more in ({"weight": "w"}, {"pool": ph.Mean("group")}):
        assert gate(data, missing="drop", **more)["status"].item() == "low_coverage"


def test_no_candidate_passes_on_the_few_subjects_that_another_leaves():
    data = spoilt(study(new=0.05, other=0.05), pl.col("id") >= 300, None)
    assert gate(data, missing="drop")["status"].to_list() == ["low_coverage"] * 2


@pytest.mark.parametrize("across", [None, "model"])
def test_an_average_over_other_horizons_does_not_pass(across):
    data = ph.simulate(1000, models={"old": 0, "new": 0.1}, horizons=[1, 2, 4, 5])
    data = data.filter((pl.col("id") < 500) == IS_NEW) if across else data
    options = {"average": ph.Uniform(), "across": across, "margin": 1}
    assert gate(data, "brier", **options)["passes"].item()
    other_grid = data.remove(pl.col("horizon") == pl.when(IS_NEW).then(4).otherwise(2))
    assert gate(other_grid, "brier", **options).select("status", "passes").rows() == [
        ("incomplete", False)
    ]


def test_the_textbook_pool_cannot_leave_out_where_a_candidate_is_worst():
    separated = pl.when(IS_NEW).then(0.5).otherwise(pl.col("outcome"))
    data = GOOD.with_columns(risk=pl.when(pl.col("site") < 5).then(separated).otherwise(RISK))
    assert not gate(data, "auc", pool=ph.RandomEffects("site", "inverse_variance"))["passes"].item()


def test_two_replicates_decide_nothing():
    found = gate(study(300, new=1), "auc", margin=0.1, ci=ph.Bootstrap(replicates=2))
    assert found["lower"].item() > -0.1
    assert not found["passes"].item()


@pytest.mark.parametrize("pool", [None, SITES])
def test_a_canary_may_lack_traffic_and_fail_at_random_but_not_on_its_hard_cases(pool):
    canary = study(12_000, level=-3, new=0.05).remove(IS_NEW & (pl.col("id") >= 3000))
    options = {"missing": "drop", "min_coverage": 0.05, "pool": pool}
    assert gate(spoilt(canary, pl.col("id") % 7 == 0, None), **options)["passes"].item()
    hard = pl.col("outcome") & (RISK < 0.15)
    found = gate(spoilt(canary, hard, None), **options)
    assert found.select("status", "passes").row(0) == ("low_coverage", False)


@pytest.mark.parametrize("changed", [None, 1, 2, 3])
def test_models_are_identical_only_if_they_are_at_every_horizon(changed):
    old = ph.simulate(200, models=["old"], horizons=[1, 2, 3])
    # Halving changes no rank, so only the predictions themselves can show the difference.
    new = old.with_columns(
        model=pl.lit("new"), risk=RISK / (1 + pl.col("horizon").eq_missing(changed))
    )
    found = gate(pl.concat([old, new]), "average_precision", average=ph.Uniform())
    assert found.select("estimate", "passes").row(0) == (0, changed is None)
