"""Dates, durations and delayed entry, as they reach a cohort."""

from datetime import date, datetime, timedelta

import polars as pl
import pytest
from helpers import follow_up, refused

import polars_horizon as ph
from polars_horizon._cohort.study import assemble
from polars_horizon._input.clock import parse_duration
from polars_horizon._input.resolve import resolve

DAY, HOUR, TICK = timedelta(days=1), timedelta(hours=1), timedelta(microseconds=1)


def cohort_of(data, **options):
    design = resolve(data, pl.lit(0.5), options, needs_horizon=False)
    cohort = assemble(data, design).cohorts.frame.collect().row(0, named=True)
    assert cohort["problem"] is None
    return cohort


@pytest.mark.parametrize("zone", [None, "UTC", "Asia/Tokyo"])
@pytest.mark.parametrize(
    ("start", "event", "time", "status"),
    [
        (datetime(2025, 1, 1, 2), datetime(2025, 1, 31, 23), 30 * DAY + 21 * HOUR, 1),
        (datetime(2025, 1, 1, 2), datetime(2025, 2, 1), 30 * DAY + 22 * HOUR - TICK, 0),
        (datetime(2025, 1, 31, 9), None, 15 * HOUR - TICK, 0),
        (datetime(2025, 1, 5, 9), date(2025, 1, 5), 0 * DAY, 1),
        (date(2025, 1, 30), datetime(2025, 1, 31, 9), 33 * HOUR, 1),
        (date(2025, 1, 1), date(2025, 2, 1), 30 * DAY, 0),
    ],
)
def test_dates_among_timestamps(start, event, time, status, zone):
    data = pl.DataFrame({"start": [start], "on": [event]})
    data = data.with_columns(pl.col(pl.Datetime).dt.replace_time_zone(zone))
    cohort = cohort_of(data, time=ph.Dates("start", "on", until=date(2025, 1, 31)))
    assert (cohort["time"], cohort["fate"]) == ([time / TICK], [status])


def test_a_day_whose_midnight_the_clocks_skip():
    start = pl.Series([datetime(2018, 11, 3, 12)]).dt.replace_time_zone("America/Sao_Paulo")
    data = pl.DataFrame({"start": start, "on": None})
    cohort = cohort_of(data, time=ph.Dates("start", "on", until=date(2018, 11, 3)))
    assert cohort["time"] == [12 * HOUR / TICK - 1]


def test_entry_and_observable_follow_the_order_of_time():
    days = {"start": [1, 3], "on": [9, 6], "joined": [2, 5]}
    data = pl.DataFrame({k: [date(2025, 1, d) for d in v] for k, v in days.items()})
    time, day = ph.Dates("start", "on", until=date(2025, 1, 31)), DAY / TICK
    assert cohort_of(data, time=time, entry="joined")["entry"] == [2 * day, day]
    assert cohort_of(data, time=time, censoring=ph.Mature())["observable"] == [28 * day, 30 * day]


@pytest.mark.parametrize("narrow", ["time", "entry"])
def test_an_entry_typed_as_a_time_ties_with_it(narrow):
    data = follow_up("0.1 0.7").with_columns(entry=pl.Series([0, 0.1], strict=False))
    cohort = cohort_of(data.cast({narrow: pl.Float32}), entry="entry")
    assert cohort["entry"][1] == cohort["time"][0]


@pytest.mark.parametrize(
    ("pattern", "options"),
    [
        ("has the value -1", {"entry": pl.lit(-1)}),
        ("has the value 1.0.*before", {"entry": pl.lit(1)}),
        ("has a null", {"entry": pl.lit(None)}),
        ("is a Duration but", {"entry": pl.lit(DAY)}),
        ("own risk sets", {"entry": pl.lit(0), "censoring": ph.Cox("risk")}),
        ("has no `entry`", {"entry": pl.lit(0), "outcome": "event", "horizon": None}),
        ("one `until` for everyone", {"censoring": ph.Mature()}),
    ],
)
def test_refusals(pattern, options):
    with refused(pattern):
        follow_up("1 2+ 3").horizon.auc(**{"horizon": 2} | options)


def test_durations_as_text():
    texts = ["30d", "12mo", "1 year", "90min", "2 days 12:00:00", "5m", "d"]
    year = 365.25 * DAY
    expected = [30 * DAY, year, year, 1.5 * HOUR, 2.5 * DAY, None, None]
    assert [parse_duration(text) for text in texts] == expected
