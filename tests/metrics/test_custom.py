"""A metric that a user defines works wherever one of ours does."""

import io
import pickle

import polars as pl
import pytest
from helpers import WIDE, assert_same, close, refused, tied_cohort

import polars_horizon as ph

COHORT = tied_cohort(150)


def squared_error(risk, case, mass):
    return (mass * (case - risk) ** 2).sum() / mass.sum()


OURS = ph.define_metric("own", squared_error, better="lower")
FEW = ph.Bootstrap(replicates=20)


@pytest.mark.parametrize(
    "options",
    [
        {"weight": "w", "cluster": "family"},
        {"entry": "entry"},
        {"average": ph.Uniform(), "pool": ph.Mean("site")},
        {"censoring": ph.ByRisk(), "landmark": 1},
    ],
)
def test_it_carries_the_design_and_the_bootstrap(options):
    own, brier = (COHORT.horizon.compare(m, risk=WIDE, ci=FEW, **options) for m in (OURS, "brier"))
    assert_same(own.drop("metric"), brier.drop("metric"))


def test_it_serves_decisions_expressions_and_arrays():
    expected = COHORT.horizon.brier("a4", horizon=4)["estimate"].item()
    assert COHORT.select(pl.col("a4").horizon.score(OURS, horizon=4))["own"].item() == close(
        expected
    )
    outcomes = COHORT["time"], COHORT["event"]
    assert ph.score(OURS, outcomes, COHORT["a4"], horizon=4) == close(expected)
    own, brier = (COHORT.horizon.leaderboard(m, risk=WIDE, ci=FEW) for m in (OURS, "brier"))
    assert_same(own.select("rank", "p_best"), brier.select("rank", "p_best"))


def test_it_is_native_travels_and_is_registered_nowhere():
    plan = COHORT.lazy().horizon.evaluate([pickle.loads(pickle.dumps(OURS)), "brier"], risk=WIDE)
    found = pl.LazyFrame.deserialize(io.BytesIO(plan.serialize())).collect()["estimate"]
    assert found[1::2].to_list() == close(found[::2].to_list())
    assert "python" not in plan.explain().lower()
    with refused("unknown name 'own'"):
        COHORT.horizon.evaluate("own", risk=WIDE)
    assert set(COHORT.horizon.evaluate(OURS, risk=WIDE, ci=0.95)["status"]) == {"needs_bootstrap"}


def test_mistakes_are_named():
    with refused("no built-in metric's name"):
        ph.define_metric("auc", squared_error)
    with refused("does not give one number"):
        ph.define_metric("own", lambda risk, case, mass: mass * risk)
    with refused("Write it with Polars expressions"):
        ph.define_metric("own", lambda risk, case, mass: float(risk.sum()))
    with refused("the same name"):
        COHORT.horizon.evaluate([OURS, ph.define_metric("own", squared_error)], risk=WIDE)
