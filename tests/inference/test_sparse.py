"""Intervals at a boundary and with few events, and who may be in several cohorts."""

import numpy as np
import polars as pl
import pytest
from helpers import binary, close, refused, tied_cohort, to_long
from scipy import stats

import polars_horizon as ph

NO_EVENT = pl.DataFrame({"outcome": [0] * 1449, "risk": 0.002})


@pytest.mark.parametrize("ci", [0.95, ph.Bootstrap(replicates=10)])
def test_no_event_has_an_exact_limit(ci):
    found = NO_EVENT.horizon.evaluate(["observed_risk", "oe_ratio"], ci=ci)
    assert found.select("estimate", "lower", "status").unique().rows() == [(0, 0, "ok")]
    assert found["upper"].to_list() == close(
        [stats.beta.ppf(0.975, 1, 1449), stats.chi2.ppf(0.975, 2) / 2 / (1449 * 0.002)]
    )


def test_a_proportion_of_one_has_an_exact_limit():
    data = binary(np.linspace(0.9, 1, 20), np.linspace(0, 0.8, 480))
    top = data.horizon.evaluate("ppv(top=0.01)", outcome="y", ci=0.95)
    assert top.select("lower", "upper").row(0) == close((stats.beta.ppf(0.025, 5, 1), 1))
    curve = data.horizon.roc_curve(outcome="y", thresholds=0.85, ci=0.95)
    assert curve["sensitivity_lower"].item() == close(stats.beta.ppf(0.025, 20, 1))
    bins = data.horizon.calibration_curve(outcome="y", bins=[0, 0.85, 1], ci=0.95)
    assert (bins["upper"][0], bins["lower"][1]) == close(
        (stats.beta.ppf(0.975, 1, 480), stats.beta.ppf(0.025, 20, 1))
    )
    assert {*top["status"], *curve["status"], *bins["status"]} == {"ok"}


def test_the_limit_is_at_the_effective_size():
    data = NO_EVENT.with_columns(w=1 + pl.int_range(1449) % 2 * 9, family=pl.int_range(1449) // 7)
    kish = data["w"].sum() ** 2 / (data["w"] ** 2).sum()
    for options, size in (({"weight": "w"}, kish), ({"cluster": "family"}, 207)):
        found = data.horizon.evaluate("observed_risk", ci=0.95, **options)
        assert found["upper"].item() == close(stats.beta.ppf(0.975, 1, size))


def test_few_events_have_students_t_and_one_has_no_interval():
    controls = np.linspace(0, 0.8, 100)
    row = binary([0.3, 0.5, 0.7, 0.9], controls).horizon.evaluate("ipa", outcome="y", ci=0.95)
    assert row["upper"].item() == close(
        (row["estimate"] + stats.t.ppf(0.975, 3) * row["se"]).item(), 1e-9
    )
    row = binary([0.5], controls).horizon.evaluate("harrell_c", outcome="y", ci=0.95)
    assert row.select("lower", "status").row(0) == (None, "few_events")


def test_a_band_over_averages_that_follow_up_does_not_reach():
    data = ph.simulate(200, models=2, horizons=[1, 500])
    found = data.horizon.auc(ci=0.95, average=ph.Uniform(), band=["model", "metric"])
    assert found["status"].to_list() == ["incomplete"] * 2


OWN_NUMBERS = pl.concat(
    binary(np.linspace(0.2, 0.9, cases), np.linspace(0.1, 0.7, 100 - cases)).with_columns(
        id=pl.int_range(100), site=site
    )
    for site, cases in enumerate([30, 33])
)


@pytest.mark.parametrize(
    "call",
    [
        lambda **o: ph.compare(OWN_NUMBERS, "oe_ratio", across="site", **o),
        lambda **o: ph.auc(OWN_NUMBERS, pool=ph.Mean("site"), ci=0.95, **o),
        lambda **o: ph.auc(OWN_NUMBERS, by="site", band="site", ci=0.95, **o),
    ],
)
def test_an_id_with_two_outcomes_is_not_one_subject(call):
    with refused(r"`cluster='id'`.*`id=\['site', 'id'\]`"):
        call(outcome="y")
    assert call(outcome="y", id=["site", "id"]).equals(call(outcome="y", id=None))
    assert call(outcome="y", cluster="id")["status"][0] == "ok"


def test_models_on_the_same_subjects_are_no_arms_of_a_test():
    long = to_long(tied_cohort(100))
    canary = long.filter((pl.col("model") == "a") | (pl.col("id") < 10))
    for data in (long, canary):
        with refused("leave out `across`"):
            data.horizon.compare(across="model")
    assert canary.horizon.compare(missing="drop")["n"].to_list() == [10, 10]
