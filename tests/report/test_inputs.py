"""What a report reads of a lazy frame."""

import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal

import polars_horizon as ph
from polars_horizon._report.inputs import reusable

COHORT = ph.simulate(1200, models=1, horizons=3).select("id", "time", "event", "risk")


@pytest.mark.parametrize(
    "risk", ["a", pl.col("a") / 2, cs.starts_with("a"), pl.nth(5), {3: "a"}, ph.Survival("a")]
)
def test_only_the_columns_in_use_are_collected(risk):
    def fail(_):
        raise AssertionError

    data = COHORT.with_columns(notes=pl.lit("x"), a=1 - pl.col("risk"), site=pl.col("id") % 2)
    plan = data.lazy().with_columns(pl.col("notes").map_batches(fail, pl.String))
    options = {"horizon": 3, "censoring": ph.KaplanMeier("site")}
    frame = reusable(frame=plan, risk=risk, options=options)["frame"]
    assert_frame_equal(frame.horizon.auc(risk, **options), data.horizon.auc(risk, **options))


def test_a_selector_inside_an_expression_keeps_its_columns():
    data, risk = COHORT.rename({"risk": "a"}), pl.sum_horizontal(cs.starts_with("a"), "id") / 2
    assert_frame_equal(reusable(frame=data.lazy(), risk=risk)["frame"], data)
