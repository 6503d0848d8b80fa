"""A log of predictions in one file, and its events in another."""

from datetime import UTC, date, datetime
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_horizon as ph
from polars_horizon._cli import main

LOG = pl.DataFrame(
    {
        "customer": ["1", "2", "3", "004"] * 2,
        "scored_at": [datetime(2024, month, 1, 2, tzinfo=UTC) for month in (1, 2) for _ in "1234"],
        "risk": [0.9, 0.2, 0.4, 0.3, 0.8, 0.7, 0.1, 0.75],
    }
)
EVENTS = pl.DataFrame(
    {
        "customer": ["1", "2", "1"],
        "ended": [datetime(2024, m, d, 9, tzinfo=UTC) for m, d in ((1, 9), (2, 12), (2, 5))],
        "why": ["price", "moved", "price"],
    }
)
FLAGS = "--events events.csv --on customer --event-at ended --until 2024-03-01 --horizon 20d"


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LOG.write_parquet("log.parquet")
    LOG.write_csv("log.csv")
    EVENTS.write_csv("events.csv")


@pytest.mark.parametrize(
    ("flags", "recurring", "arguments", "cases"),
    [
        ("log.csv --ci", False, {"ci": 0.95}, 2),
        ("log.parquet --recurring", True, {}, 3),
        ("log.csv --event why --cause price", False, {"event": "why", "cause": "price"}, 1),
        ("log.csv --kaplan-meier", False, {"censoring": ph.KaplanMeier()}, 2),
    ],
)
def test_an_event_log(flags, recurring, arguments, cases):
    assert main(["evaluate", *flags.split(), *FLAGS.split(), "-o", "scores.parquet"]) == 0
    result = pl.read_parquet("scores.parquet")
    log = ph.EventLog(
        EVENTS,
        on="customer",
        scored_at="scored_at",
        event_at="ended",
        until=date(2024, 3, 1),
        recurring=recurring,
    )
    assert_frame_equal(result, ph.evaluate(LOG, time=log, horizon="20d", **arguments))
    assert result["n_cases"].to_list() == [cases] * 2


def test_retries_are_removed_by_period():
    retries = LOG.with_columns(pl.col("scored_at").dt.offset_by("3s"), risk=0.5)
    pl.concat([retries, LOG]).rename({"customer": "who"}).write_csv("raw.csv")
    raw = f"raw.csv {FLAGS.replace('customer', 'who=customer')} --every 1d --no-check-feed"
    for command in (f"log.csv {FLAGS} -o clean.parquet", f"{raw} --no-recurring -o raw.parquet"):
        assert main(["evaluate", *command.split()]) == 0
    assert_frame_equal(pl.read_parquet("raw.parquet"), pl.read_parquet("clean.parquet"))


def test_the_events_are_never_replaced():
    before = Path("events.csv").read_bytes()
    assert main(["evaluate", "log.csv", *FLAGS.split(), "-o", "events.csv", "--overwrite"]) == 1
    assert Path("events.csv").read_bytes() == before
