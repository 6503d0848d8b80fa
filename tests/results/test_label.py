"""Roles and weights beside the caller's rows."""

import definition
import numpy as np
import polars as pl
from helpers import assert_same, close, follow_up, scrambled, tied_cohort, to_long

COHORT = tied_cohort(120)
LONG = to_long(COHORT)


def test_label_keeps_the_rows_and_adds_the_definitions_weights():
    cohort = tied_cohort(50, competing=True)
    data = scrambled(to_long(cohort))
    labelled = data.horizon.label(cause=1, weight="w")
    assert_same(labelled.drop("role", "ipcw"), data)
    cell = definition.cell(cohort, "a4", 4, weighted=True)
    rows = cohort.select("id").join(
        labelled.filter(model="a", horizon=4), on="id", maintain_order="left"
    )
    assert (rows["ipcw"] * rows["w"]).to_list() == close(list(cell.mass))
    roles = np.where(
        cell.event_free, "control", np.array(["censored", "case", "competing"])[cell.event]
    )
    assert rows["role"].to_list() == list(roles)


def test_label_at_listed_horizons():
    labelled = follow_up("3+ 1 2+").horizon.label(horizon=[4, 2])
    assert labelled.select("horizon", "time", "ipcw").rows() == [
        (2, 3, 2),
        (2, 1, 1),
        (2, 2, 0),
        *((4, time, None) for time in (3, 1, 2)),
    ]


def test_whoever_enters_after_the_horizon_has_no_weight():
    data = follow_up("1 3 4+ 6+").with_columns(entry=pl.Series([0.0, 0, 2, 2.5]))
    labels = data.horizon.label(entry="entry", horizon=2)
    # Half survive to 2, and the two who are then at risk share half of the weight of 4.
    assert labels.select("role", "ipcw").rows() == [
        ("case", 2),
        ("control", 1),
        ("control", 1),
        ("not_entered", 0),
    ]
    counts = data.horizon.diagnose(entry="entry", horizon=2)
    assert counts.select("n", "n_cases", "n_controls", "n_not_entered").row(0) == (4, 1, 2, 1)
