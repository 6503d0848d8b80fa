"""A small, seeded part of the grid of simulations that `benchmarks/intervals.py` runs."""

import polars as pl
import pytest
from simulations import special
from simulations.cells import Cell, every_cell, grid, metrics, pairs
from simulations.rule import run
from simulations.truth import Population

from polars_horizon._metrics import METRICS


def test_the_grid_has_every_pair_of_levels_and_every_metric_with_an_interval():
    assert set().union(*map(pairs, grid())) == set().union(*map(pairs, every_cell()))
    names = {
        metric.name.partition("(")[0]
        for metric in metrics(grid()[0]._replace(outcome="censored").world)
    }
    assert names == {name for name, metric in METRICS.items() if metric.interval != "none"}
    assert [name for name in names if not hasattr(Population, name)] == []


@pytest.mark.parametrize(
    "cell",
    [
        Cell("alone", "censored", 10, 1, False, "no"),
        Cell("difference", "binary", 2, 1, False, "no"),
        Cell("RandomEffects", "binary", 10, 10, True, "no"),
    ],
    ids=str,
)
def test_a_cell_keeps_the_rule(cell):
    rows = run(cell, effort=0.2, bootstrap=False)
    assert rows.filter(pl.col("faults") != "").select("metric", "faults").rows() == []


def test_folds_imputations_and_shared_clusters_keep_their_error_rates():
    found = special.cross_validation(150) | special.imputed_predictor(100, imputations=10)
    found |= special.shared_clusters(100)
    assert found.pop("The same, `ph.Mean`") < 0.9
    assert found.pop("The same, as `repeat`") < 0.9
    assert min(found.values()) >= 0.91, found
