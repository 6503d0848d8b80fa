"""Ordered grades as scores, and models that are each scored on their own rows."""

import polars as pl
import pytest
from helpers import assert_same, refused

import polars_horizon as ph

GRADES = pl.DataFrame({"outcome": [1, 1, 0, 0], "risk": ["high", "mid", "mid", "low"]})
ORDERED = pl.col("risk").cast(pl.Enum(["low", "mid", "high"]))


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_text_is_a_score_once_it_has_an_order(dtype):
    grades = GRADES.cast({"risk": dtype})
    with refused(r"cast\(pl.Enum\(\['low', 'mid', 'high'\]\)\)"):
        grades.horizon.auc()
    assert grades.horizon.auc(ORDERED)["estimate"].item() == 0.875


def test_two_grades_are_not_the_probabilities_0_and_1():
    grades = GRADES.filter(pl.col("risk") != "high").cast({"risk": pl.Enum(["low", "mid"])})
    with refused("`brier` needs probabilities.*holds grades"):
        grades.horizon.brier()
    with refused("holds grades"):
        grades.horizon.auc(ph.Survival("risk"))


@pytest.fixture(scope="module")
def arms():
    long = ph.simulate(300, models=["a", "b"], horizons=[1, 2]).with_columns(site=pl.col("id") % 2)
    return long.filter((pl.col("model") == "a") | (pl.col("id") % 3 == 0))


@pytest.mark.parametrize(
    ("method", "options"),
    [
        (ph.auc, {"ci": 0.95, "band": True}),
        (ph.brier, {"ci": 0.95, "average": ph.Uniform()}),
        (ph.roc_curve, {}),
        (ph.decision_curve, {"thresholds": [0.2]}),
        (ph.calibration_curve, {}),
        (ph.diagnose, {}),
    ],
)
def test_each_model_on_its_own_rows(arms, method, options):
    together = method(arms, by=["model", "site"], **options)
    apart = pl.concat(method(arms.filter(model=m), by="site", **options) for m in "ab")
    assert_same(together, apart.select(together.columns))
    assert sorted(together.columns) == sorted(apart.columns)


def test_what_else_goes_with_models_as_cohorts(arms):
    assert arms.horizon.auc(by="model", ci=ph.Bootstrap(replicates=5)).height == 4
    assert arms.horizon.auc(by="model", missing="drop").height == 4
    assert arms.horizon.auc(by="model", missing="skip_model").height == 4
    two = arms.with_columns(other=-pl.col("risk")).horizon.auc(["risk", "other"], by="model")
    assert two.columns[:2] == ["model", "predictor"]
    drift = arms.horizon.compare("auc", across="site", reference=0, by="model", band="site")
    assert drift["model"].to_list() == ["a", "a", "b", "b"]


def test_a_null_in_one_of_several_model_columns_is_a_value():
    long = ph.simulate(200, models=["a", "b"], horizons=[1])
    depth = pl.when(pl.col("model") == "a").then(3)
    sweep = long.with_columns(family=pl.lit("forest"), depth=depth)
    options = {"model": ["family", "depth"], "missing": "drop"}
    assert sweep.horizon.auc(**options)["estimate"].equals(long.horizon.auc()["estimate"])
    difference = sweep.horizon.compare("auc", reference=("forest", None), **options)
    assert_same(difference[["se"]], long.horizon.compare("auc", reference="b")[["se"]])
    with refused("'depth' has a null"):
        sweep.horizon.auc(model="depth")
