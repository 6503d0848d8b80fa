"""More metrics than one sheet takes."""

import pytest
from helpers import assert_same, scrambled, tied_cohort, to_long

import polars_horizon as ph
from polars_horizon._inference import estimates

LONG = scrambled(to_long(tied_cohort(60)))
METRICS = ["auc", "ppv(top=0.2)", "brier", "ece", "oe_ratio"]


@pytest.mark.parametrize("ci", [None, 0.9, ph.Bootstrap(replicates=5)], ids=str)
def test_several_sheets_give_what_one_does_from_one_read(ci, monkeypatch):
    expected, reads = LONG.horizon.compare(METRICS, ci=ci, by="site"), []
    monkeypatch.setattr(estimates, "_METRICS_ON_A_SHEET", 2)
    counted = LONG.lazy().map_batches(lambda rows: reads.append(1) or rows)
    assert_same(counted.horizon.compare(METRICS, ci=ci, by="site").collect(), expected)
    assert len(reads) == 1
