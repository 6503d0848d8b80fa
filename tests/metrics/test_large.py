"""The paths that only many horizons or many subjects take."""

import definition
import numpy as np
import polars as pl
import pytest
from helpers import close, tied_cohort

import polars_horizon as ph

MANY_HORIZONS = np.arange(1, 19) / 3
# As arguments for the package and for the definition.
DESIGNS = {
    "plain": ({}, {}),
    "weights": ({"weight": "w"}, {"weighted": True}),
    "strata": ({"censoring": ph.KaplanMeier("s")}, {"stratified": True}),
    "entry": ({"entry": "entry"}, {"delayed": True, "grouped": True}),
    "competing": ({"cause": 1}, {}),
    "landmark": ({"landmark": 1}, {}),
}


@pytest.mark.parametrize("design", DESIGNS)
def test_many_listed_horizons_of_a_lazy_frame(design):
    (ours, theirs), cohort = DESIGNS[design], tied_cohort(90, competing=design == "competing")
    cohort = cohort.with_columns(untied=pl.col("z") + pl.col("id") / 1000)
    plan = ph.evaluate(
        cohort.lazy(), ["auc", "harrell_c"], risk=["a2", "untied"], horizon=MANY_HORIZONS, **ours
    )
    result = plan.collect(engine="streaming")
    assert result["horizon"].to_list() == list(np.repeat(MANY_HORIZONS, 2)) * 2
    if design == "landmark":
        cohort = cohort.filter(pl.col("time") > 1).with_columns(pl.col("time") - 1)
    for model, horizon, metric, found in result["model", "horizon", "metric", "estimate"].rows():
        expected = definition.cell(cohort, model, horizon, **theirs).estimate(metric)
        assert found == (None if expected is None else close(expected)), (model, horizon, metric)


def test_calibration_fits_of_large_and_small_cohorts_together():
    # The first is fitted to a thinned sample first, the second in blocks, the rest in two batches.
    sizes = [30_001, 12_000, 400, 300, 200, 150, 100]
    data = tied_cohort(sum(sizes)).with_columns(site=np.repeat(np.arange(len(sizes)), sizes))
    metrics = ["calibration_intercept", "calibration_slope"]
    result = data.horizon.evaluate(
        metrics, risk="a4", horizon=4, by="site", weight="w", censoring=ph.KaplanMeier()
    )
    cells = [definition.cell(part, "a4", 4, weighted=True) for part in data.partition_by("site")]
    expected = [cell.estimate(metric) for cell in cells for metric in metrics]
    assert result["estimate"].to_list() == close(expected, 1e-8)


def test_concordance_of_many_censored_times_and_few_scores():
    n, random = 70_000, np.random.default_rng(0)
    event, risk = random.random(n) < 0.6, random.binomial(6, np.linspace(0.7, 0.3, n))
    risk = 2 * risk + (random.random(n) < 0.0005)  # small ties between the large ones
    data = pl.DataFrame({"time": np.arange(1, n + 1), "event": event, "risk": risk})
    levels, n_later = np.arange(14), np.arange(n)[::-1]
    has_level = risk[:, None] == levels
    later = has_level.sum(axis=0) - has_level.cumsum(axis=0)
    won = (later * ((risk[:, None] > levels) + has_level / 2)).sum(axis=1)
    g = np.cumprod(1 - ~event / (n_later + 1))
    uno = np.divide(1, g**2, out=np.zeros(n), where=event)
    expected = [weight @ won / (weight @ n_later) for weight in (event, uno)]
    assert data.horizon.concordance()["estimate"].to_list() == close(expected, 1e-10)
