"""Every metric against its definition, under every study design."""

import itertools
from dataclasses import replace

import definition
import numpy as np
import polars as pl
import pytest
from helpers import (
    ALL,
    BUDGETED,
    CLOSED_FORM,
    WIDE,
    assert_same,
    close,
    scrambled,
    tied_cohort,
    to_long,
)
from hypothesis import given, settings
from hypothesis import strategies as st

import polars_horizon as ph
from polars_horizon._metrics import METRICS

COX_SLOPE = "calibration_slope(method='cox')"
STRATA = ph.KaplanMeier("s")
# The same study designs, as arguments for the package and for the definition.
DESIGNS = {
    "default": ({}, {"by_risk": True}),
    "marginal": ({"censoring": ph.KaplanMeier()}, {}),
    "strata": ({"censoring": STRATA}, {"stratified": True}),
    "cox": ({"censoring": ph.Cox(["z", "s"])}, {"cox": True}),
    "by risk": ({"censoring": ph.ByRisk()}, {"grouped": True}),
    "by risk in strata": ({"censoring": ph.ByRisk("s")}, {"grouped": True, "stratified": True}),
    "entry": ({"entry": "entry"}, {"delayed": True, "grouped": True}),
    "entry on one curve": ({"entry": "entry", "censoring": ph.KaplanMeier()}, {"delayed": True}),
    "entry in strata": (
        {"entry": "entry", "censoring": STRATA},
        {"delayed": True, "stratified": True},
    ),
    "supplied": ({"censoring": ph.Supplied("g_time", "g_horizon")}, {}),
    "binary": ({"outcome": "event"}, {}),
}


def is_supported(metric, design):
    if metric == "uno_c":
        return design not in ("cox", "supplied")
    return not ("pseudo" in metric and design.startswith("entry"))


def study(design, n, seed, *, hard):
    """One cell, with the hard options (weights, competing events) or without."""
    ours, theirs = DESIGNS[design]
    wide = tied_cohort(n, seed, competing=hard and design != "binary")
    wide = wide.with_columns(g_horizon=(-4 / (8 + pl.col("z").abs())).exp() * 0.9)
    ours = ours | {"risk": "a4", "weight": "w" if hard else None}
    if design == "binary":
        wide = wide.with_columns(event=pl.col("time") <= 4).with_columns(
            time=9.0 - 5 * pl.col("event")
        )
        cell = definition.cell(wide.cast({"event": int}), "a4", 4, weighted=hard)
        return wide, ours, replace(cell, supplied=(np.ones(n), np.ones(n)))
    conventions = {"controls": "event_free", "censored_at_horizon": "control"} if hard else {}
    cell = definition.cell(wide, "a4", 4, weighted=hard, **theirs, **conventions)
    if design == "supplied":
        cell = replace(cell, supplied=(wide["g_time"].to_numpy(), wide["g_horizon"].to_numpy()))
    return wide, ours | conventions | {"horizon": 4, "cause": 1 if hard else None}, cell


def metrics_for(design, hard):
    return ALL + [COX_SLOPE] * (not hard and design != "binary")


def test_the_list_has_every_metric():
    assert {name.partition("(")[0] for name in ALL} | {"antolini_c"} == set(METRICS)


@pytest.mark.parametrize(("design", "hard"), list(itertools.product(DESIGNS, [False, True])))
def test_estimates_equal_the_definition_in_every_design(design, hard):
    wide, ours, cell = study(design, 200, 1, hard=hard)
    result = wide.horizon.evaluate(metrics_for(design, hard), **ours)
    for metric, estimate, status in result.select("metric", "estimate", "status").rows():
        if not is_supported(metric, design):
            assert (estimate, status) == (None, "unsupported")
        else:
            tolerance = 1e-11 if metric in CLOSED_FORM and design != "cox" else 1e-7
            assert estimate == close(cell.estimate(metric), tolerance), metric


@pytest.mark.parametrize("design", ["strata", "cox", "entry"])
def test_so_do_they_without_tied_times(design):
    # Within a tie, a risk set that is one subject out can give the same result.
    wide, (ours, theirs) = tied_cohort(60, 1), DESIGNS[design]
    shift = pl.col("id") / 61
    wide = wide.with_columns(pl.col("time") + shift, pl.col("entry") * (1 - shift / 2))
    cell = definition.cell(wide, "a4", 4, **theirs)
    metrics = [metric for metric in [*CLOSED_FORM, COX_SLOPE] if is_supported(metric, design)]
    result = wide.horizon.evaluate(metrics, risk="a4", horizon=4, **ours)
    for metric, estimate in result.select("metric", "estimate").rows():
        assert estimate == close(cell.estimate(metric), 1e-7), metric


@settings(max_examples=40)
@given(
    st.integers(1, 30),
    st.integers(0, 10**6),
    st.booleans(),
    st.booleans(),
    st.sampled_from(["marginal", "strata", "entry", "entry in strata"]),
    st.booleans(),
    st.sampled_from(["non_cases", "event_free"]),
    st.sampled_from(["auto", "unknown", "control"]),
    st.sampled_from([None, 0, 2]),
)
def test_tiny_tied_cohorts_equal_the_definition(
    n, seed, competing, long, design, weighted, controls, at_horizon, landmark
):
    wide, (ours, theirs) = tied_cohort(n, seed, competing=competing), DESIGNS[design]
    conventions = {"controls": controls, "censored_at_horizon": at_horizon}
    ours = ours | conventions | {"landmark": landmark, "by": "site"}
    ours |= {"cause": 1, "censored": 0} if competing else {}
    data, risk = (to_long(wide), "risk") if long else (wide, WIDE)
    metrics = [metric for metric in CLOSED_FORM if is_supported(metric, design)]
    result = scrambled(data).horizon.evaluate(
        metrics, risk=risk, weight="w" if weighted else None, **ours
    )
    assert result.height == wide["site"].n_unique() * 4 * len(metrics)
    for (site, model, horizon), rows in result.group_by("site", "model", "horizon"):
        cohort = wide.filter(site=site)
        if landmark is not None:
            cohort = cohort.filter(pl.col("time") > landmark)
            cohort = cohort.with_columns((pl.col("time", "entry") - landmark).clip(0))
        cell = definition.cell(
            cohort, WIDE[model][horizon], horizon, weighted=weighted, **theirs, **conventions
        )
        for row in rows.iter_rows(named=True):
            expected = cell.estimate(row["metric"])
            assert row["estimate"] == (None if expected is None else close(expected)), row
            assert (row["status"] == "ok") == (expected is not None), row
            assert (row["n"], row["n_cases"]) == (cohort.height, cell.case.sum())


@pytest.mark.parametrize(("design", "hard"), list(itertools.product(DESIGNS, [False, True])))
def test_influence_is_the_derivative_in_each_weight(design, hard):
    wide, ours, cell = study(design, 70 if design == "default" else 40, 2, hard=hard)
    # Budgets smooth their derivative, and pseudo-values count as data.
    metrics = [
        metric
        for metric in metrics_for(design, hard)
        if ph.Metric(metric).interval == "influence" and is_supported(metric, design)
        if metric not in BUDGETED and "pseudo" not in metric
    ]
    plain, clustered = (
        dict(
            wide.horizon.evaluate(metrics, ci=0.95, cluster=by, **ours)
            .select("metric", "se")
            .rows()
        )
        for by in ("id", "family")
    )
    influences = cell.influence(lambda moved: np.array([moved.estimate(m) for m in metrics]))
    for metric, influence in zip(metrics, influences.T, strict=True):
        assert plain[metric] == pytest.approx(definition.standard_error(influence), rel=1e-6), (
            metric
        )
        expected = definition.standard_error(influence, wide["family"].to_numpy())
        assert clustered[metric] == pytest.approx(expected, rel=1e-6), metric


@pytest.mark.parametrize("design", ["marginal", "strata", "entry on one curve"])
def test_a_budget_within_a_large_tie_has_the_exact_derivative(design):
    wide, ours, cell = study(design, 90, 3, hard=True)
    wide = wide.with_columns(a4=pl.col("z").sign() * (pl.col("z").abs() > 1.5))
    cell = replace(cell, risk=wide["a4"].to_numpy())
    found = wide.horizon.evaluate("ppv(top=0.5)", ci=0.95, **ours)
    expected = definition.standard_error(cell.influence("ppv(top=0.5)"))
    assert found["se"].item() == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(("design", "weighted"), [("default", False), ("entry", True)])
@pytest.mark.parametrize("horizon", [None, [3, 6], "horizon"])
def test_antolinis_c(design, weighted, horizon):
    wide, (ours, theirs) = tied_cohort(40), DESIGNS[design]
    # Curves that cross, on a grid that starts after the first events.
    curves = np.random.default_rng(0).uniform(0.7, 1, (40, 4)).cumprod(axis=1).round(1)
    risks = 1 - np.column_stack([np.ones(40), curves])[:, [0, 0, 1, 2, 2, 3, 3, 3, 3, 4]]
    data = wide.with_columns(s=curves)
    if horizon == "horizon":
        data = scrambled(data.join(pl.DataFrame({"horizon": [3, 6]}), how="cross"))
    ours = ours | {
        "risk": ph.Survival("s", times=[2, 3, 5, 9]),
        "weight": "w" if weighted else None,
    }
    result = data.horizon.evaluate("antolini_c", horizon=horizon, ci=0.95, **ours)
    for row in result.iter_rows(named=True):
        cell = definition.cell(wide, "a4", row.get("horizon", np.inf), weighted=weighted, **theirs)
        cell = replace(cell, risk=risks)
        assert row["estimate"] == close(cell.estimate("antolini_c"))
        expected = definition.standard_error(cell.influence("antolini_c"))
        assert row["se"] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("ci", [None, 0.95])
def test_a_metric_is_the_same_alone_and_with_the_others_in_any_order(ci):
    wide = tied_cohort(120, competing=True)
    options = {"risk": WIDE, "cause": 1, "ci": ci}
    alone = [
        wide.horizon.evaluate(metric, **options).drop("binning", strict=False) for metric in ALL
    ]
    expected = pl.concat(alone).sort("model", "horizon", "metric")
    for order in (ALL, ALL[::-1], np.random.default_rng(0).permutation(ALL).tolist()):
        assert_same(wide.horizon.evaluate(order, **options).drop("binning"), expected)


def test_antolinis_c_reads_each_model_on_its_own_grid():
    data = pl.DataFrame({"time": [1.5, 3, 9], "event": [1, 1, 0]}).with_columns(
        curves=np.array([[0.5, 0.4], [0.9, 0.3], [0.8, 0.6]])
    )
    risk = {name: ph.Survival("curves", times=t) for name, t in {"a": [1, 3], "b": [2, 4]}.items()}
    # On the later grid, the first case is before it and the second is judged by its first step.
    found = data.horizon.evaluate("antolini_c", risk=risk, horizon=3)
    assert found["estimate"].to_list() == close([1, 1 / 3])
