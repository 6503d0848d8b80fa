"""What a report reads, and what its summary singles out."""

from datetime import date

import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal

import polars_horizon as ph
from polars_horizon._report import findings
from polars_horizon._report.analysis import Analysis
from polars_horizon._report.call import Call
from polars_horizon._report.cohorts import cohort_tables
from polars_horizon._report.inputs import reusable
from polars_horizon._report.scope import Choices

COHORT = ph.simulate(1200, models=1, horizons=3).select("id", "time", "event", "risk")


def analysis(frame, across=None, **options):
    return Analysis(
        Call(frame, "risk", options), Choices(0.95, None, None, None, across, 10, None, None)
    )


def test_differences_between_cohorts_allow_for_their_number():
    sites = COHORT.with_columns(site=pl.col("id") % 12)
    sites = sites.with_columns(
        pl.col("risk")
        / pl.col("site").replace_strict({7: 5.0, 3: 2.2}, default=1, return_dtype=float)
    )
    found = analysis(sites, "site", horizon=3)
    p, text = pl.col("p_value"), " ".join(findings.between_cohorts(found))
    clear = set(found.across.filter(p < 0.05 / 33)["site"])
    assert clear == {7} < set(found.across.filter(p < 0.05)["site"])
    assert {k for k in range(12) if f"site {k} against" in text.lower()} == clear
    assert "33 tests" in text


@pytest.mark.parametrize("months", [[1, 6], [1, 2, 3, 6]])
def test_a_log_by_month(months):
    log = pl.concat(COHORT.select("id", "risk", at=pl.date(2025, month, 1)) for month in months)
    events = COHORT.select("id", left=pl.date(2025, 1, 2) + pl.duration(days=pl.col("id") // 4))
    churn = ph.EventLog(events, "id", "at", "left", date(2025, 6, 15))
    found = analysis(log, time=churn, horizon="30d", by="at")
    concerns = " ".join(findings.concerns(found))
    assert "has not yet passed" in concerns
    assert "fewer than" not in concerns.lower()
    for table in cohort_tables(found):
        assert "'Predictions'" in repr(table)
        assert "'Subjects'" not in repr(table)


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
