"""Random effects, the leaderboard and the gate."""

import definition
import numpy as np
import polars as pl
import pytest
from helpers import WIDE, assert_same, binary, close, refused, tied_cohort, to_long
from scipy import optimize, stats
from scipy.special import expit, logit

import polars_horizon as ph
from polars_horizon._inference.combine import Estimates
from polars_horizon._inference.intervals import with_intervals
from polars_horizon._inference.pooling import pooled
from polars_horizon._inference.random_effects import with_prediction
from polars_horizon._vectors.table import Table

COHORT = tied_cohort(300).with_columns(centre=pl.col("id") % 5)
CENTRES = ph.RandomEffects("centre")
TEXTBOOK = ph.RandomEffects("centre", method="inverse_variance")


def test_random_effects_equal_metafors():
    rows = pl.LazyFrame(
        {
            "site": range(6),
            "estimate": [0.71, 0.78, 0.66, 0.82, 0.74, 0.69],
            "se": [0.03, 0.025, 0.05, 0.02, 0.04, 0.035],
        }
    ).with_columns(
        metric=pl.lit("auc"),
        verdict=pl.lit("ok"),
        problem=pl.lit(None, pl.String),
        size=100.0,
        fewest=100.0,
        basis=100.0,
        bias=pl.lit(None, pl.Float64),
        step=pl.lit(None, pl.Float64),
    )
    each = Estimates(Table(rows), [ph.Metric("auc")], ["site"], [], ["metric"])
    fit = with_prediction(with_intervals(pooled(each, TEXTBOOK, ["site"], 0.95), 0.95), 0.95)
    columns = ["estimate", "lower", "upper", "tau", "i2", "prediction_lower", "prediction_upper"]
    # metafor stops iterating when tau squared changes by under 1e-5.
    assert fit.table.frame.collect().select(columns).row(0) == close(
        (0.740891, 0.671895, 0.799704, 0.274371, 0.737734, 0.551765, 0.869143), 2e-6
    )


def meta_analysis(y, v):
    def deviance(between):
        w = 1 / (v + between)
        return -np.log(w).sum() + np.log(w.sum()) + w @ (y - w @ y / w.sum()) ** 2

    fit = optimize.minimize_scalar(deviance, bounds=(0, 5), options={"xatol": 1e-12})
    w = 1 / (v + fit.x)
    mean = w @ y / w.sum()
    se = np.sqrt(w @ (y - mean) ** 2 / (len(y) - 1) / w.sum())
    return mean, mean + stats.t.ppf(0.975, len(y) - 1) * se, np.sqrt(fit.x)


@pytest.mark.parametrize("ci", [0.95, ph.Bootstrap(replicates=20)])
def test_random_effects_pool_each_cohorts_own_result(ci):
    data = COHORT.with_columns(a4=pl.when(centre=0).then(1 - pl.col("a4")).otherwise("a4"))
    options = {"risk": ["a4", "b4"], "horizon": 4, "ci": ci}
    each = data.horizon.auc(by="centre", **options).filter(model="a4")
    p, se = each.select("estimate", "se").to_numpy().T
    mean, upper, tau = meta_analysis(logit(p), (se / (p * (1 - p))) ** 2)
    pooled = data.horizon.auc(pool=TEXTBOOK, **options)
    assert pooled.select("estimate", "upper", "tau").row(0) == close(
        (expit(mean), expit(upper), tau), 1e-6
    )
    d, se = data.horizon.compare(by="centre", **options).select("estimate", "se").to_numpy().T
    pooled = data.horizon.compare(pool=TEXTBOOK, **options)
    assert pooled.select("estimate", "upper", "tau").row(0) == close(meta_analysis(d, se**2), 1e-6)


def test_cohorts_without_an_interval_are_left_out():
    def pooled(empty, **options):
        data = COHORT.with_columns(event=pl.col("event") * (pl.col("centre") >= empty))
        return data.horizon.auc("a4", horizon=4, pool=CENTRES, **options)

    rest = COHORT.filter(pl.col("centre") >= 2).horizon.auc("a4", horizon=4, pool=CENTRES, ci=0.9)
    assert_same(pooled(2, ci=0.9), rest.with_columns(n_left_out=pl.lit(2, pl.Int64)))
    assert pooled(2)["estimate"].item() == close(rest["estimate"].item())
    few = pl.concat(pooled(empty, ci=0.9) for empty in (3, 4, 5))
    assert few["status"].to_list() == ["few_cohorts", "few_cohorts", "no_cases"]
    assert few.select("estimate", "lower", "prediction_lower").count().row(0) == (2, 1, 0)


@pytest.mark.parametrize("n_more", [0, 40])
def test_the_leaderboard_equals_its_definition(n_more):
    risks = np.random.default_rng(1).uniform(0.2, 0.7, (n_more, 70))
    more = {f"c{k:02}": risk for k, risk in enumerate(risks)}
    cohort, models = tied_cohort(70).with_columns(**more), ["a2", "a4", "b2", "b4", *more]
    cells = [definition.cell(cohort, model, 4) for model in models]
    merit = -np.array([cell.brier() for cell in cells])
    influence = cells[0].influence(lambda moved: np.array([moved.brier(c.risk) for c in cells]))
    influence = influence.T * np.sqrt(70 / 69)
    board = cohort.horizon.leaderboard("brier", risk=models, horizon=4, ci=0.8)
    assert board["rank"].to_list() == list(stats.rankdata(-merit))
    errors = influence @ np.random.default_rng(0).normal(size=(70, 40_000))
    for j, p_best in enumerate(board["p_best"]):
        leads = np.delete(errors - errors[j], j, axis=0)
        se = np.linalg.norm(np.delete(influence - influence[j], j, axis=0), axis=1)
        largest = (np.delete(merit - merit[j], j) / se).max()
        expected = np.mean((leads / se[:, None]).max(axis=0) >= largest)
        assert p_best == close(expected, 0.015)
    assert board["may_be_best"].equals(board["p_best"] > 0.2)
    scores = cohort.horizon.brier(models, horizon=4, ci=0.8, band="model")
    assert_same(board.select(scores.columns), scores)


@pytest.mark.parametrize("options", [{}, {"cluster": "centre"}, {"pool": ph.Mean("site")}])
def test_of_two_models_p_best_is_the_one_sided_test(options):
    board = COHORT.horizon.leaderboard(risk=WIDE, average=ph.Uniform(), **options).sort("rank")
    p = COHORT.horizon.compare(risk=WIDE, average=ph.Uniform(), **options)["p_value"].item()
    assert board["p_best"].to_list() == close([1 - p / 2, p / 2], 1e-9)


@pytest.mark.parametrize("ci", [0.95, ph.Bootstrap(replicates=50)])
def test_identical_models_tie_and_constant_ones_are_judged(ci):
    risk = {
        "a": "z",
        "b": pl.col("z") * 2,
        "constant": pl.lit(0.5),
        "lost": pl.lit(None, pl.Float64),
    }
    board = COHORT.horizon.leaderboard(risk=risk, horizon=4, missing="skip_model", ci=ci)
    assert board["rank"].to_list() == [1, 1, 3, None]
    assert board["may_be_best"].to_list() == [True, True, False, None]
    assert board["p_best"][0] == close(board["p_best"][1])
    assert board["band_lower"].null_count() == 2


@pytest.mark.parametrize("ci", [0.95, ph.Bootstrap(replicates=5)])
def test_one_cluster_shows_no_model_to_be_best(ci):
    board = COHORT.horizon.leaderboard(risk=WIDE, cluster=pl.lit(0), ci=ci)
    assert (board["rank"].null_count(), board["p_best"].null_count()) == (0, 4)


def test_leaderboards_that_are_refused():
    with refused("'oe_ratio' is neither"):
        COHORT.horizon.leaderboard("oe_ratio", risk=WIDE)
    many = COHORT.head(9).join(pl.DataFrame({"model": range(1001)}), how="cross")
    for ci in (0.95, ph.Bootstrap(replicates=100_000)):
        with refused("1,000 models on a leaderboard"):
            many.horizon.leaderboard(risk="a2", horizon=2, ci=ci)


@pytest.mark.parametrize("metric", ["auc", "brier"])
def test_the_gate_turns_differences_so_that_higher_is_better(metric):
    data = ph.simulate(1500, models={"good": 0, "poor": 2}, horizons=5)

    def gate(reference, margin):
        result = data.horizon.compare(metric, reference=reference, margin=margin)
        return result.select("decision", "passes").row(0)

    least, most = sorted(map(abs, data.horizon.compare(metric).select("lower", "upper").row(0)))
    assert gate("poor", 0) == ("better", True)
    assert gate("good", most * 1.01) == ("non_inferior", True)
    assert gate("good", most * 0.99) == gate("good", least * 1.01) == ("inconclusive", False)
    assert gate("good", least * 0.99) == ("worse", False)


@pytest.mark.parametrize("pool", [None, ph.Mean("centre"), CENTRES])
def test_identical_predictions_pass_and_nulls_do_not(pool):
    result = COHORT.horizon.compare(
        risk={"a": "a2", "b": "a2"}, horizon=[0.5, 2], reference="a", margin=0, pool=pool
    )
    assert result.select("decision", "passes").rows() == [
        ("inconclusive", False),
        ("non_inferior", True),
    ]


def test_cohorts_without_intervals_do_not_pass_as_identical():
    data = pl.concat(binary([0.9, 0.8], [0.1, 0.2]).with_columns(arm=k) for k in (0, 1))
    assert not data.horizon.compare(outcome="y", across="arm", reference=0, margin=0.1)[
        "passes"
    ].item()


@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
def test_an_empty_gate_raises(engine):
    gate = to_long(COHORT).lazy().filter(site="west").horizon.compare(reference="a", margin=0.01)
    with refused("nothing to pass"), ph.horizon_errors():
        gate.select(pl.col("passes").all()).collect(engine=engine)


def test_gates_that_are_refused():
    for pattern, options in {
        "is neither": {"metrics": "oe_ratio", "margin": 0.1},
        "from 0 up": {"margin": -0.01},
        "decides by an interval": {"margin": 0.01, "ci": None},
    }.items():
        with refused(pattern):
            COHORT.horizon.compare(risk=WIDE, **options)


def test_stored_decisions_can_be_averaged():
    for table in (
        COHORT.horizon.leaderboard(risk=WIDE),
        COHORT.horizon.leaderboard(risk=WIDE, ci=None),
        COHORT.horizon.compare(risk=WIDE, reference="a", margin=0.05, pool=CENTRES),
        COHORT.horizon.auc(WIDE, pool=ph.Mean("site")),
    ):
        plain = table.select(
            *table.columns[: table.columns.index("estimate") + 1], "n", "n_dropped"
        )
        assert_same(table.horizon.average(), plain.horizon.average())


@pytest.mark.parametrize("name", ["rank", "decision", "tau", "n_cohorts"])
def test_a_key_may_have_the_name_of_a_decision(name):
    table = COHORT.horizon.auc(WIDE, by="s")
    expected = table.horizon.average().rename({"s": name})
    assert_same(table.rename({"s": name}).horizon.average(), expected)
    appended = table.select(pl.exclude("s"), pl.col("s").alias(name))
    assert_same(appended.horizon.average().select(expected.columns).sort(name, "model"), expected)
