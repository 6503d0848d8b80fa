"""Tables of events that cannot be believed, and healthy ones that look a little like them."""

import string
import uuid
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from helpers import refused

import polars_horizon as ph

FIRST, UNTIL, DAY = datetime(2025, 1, 1), date(2025, 4, 27), timedelta(days=1)  # to a Sunday
RANDOM = np.random.default_rng(0)
UUIDS = [str(uuid.UUID(bytes=RANDOM.bytes(16))) for _ in range(2000)]


def tables(ids=UUIDS, rate=1 / 200):
    random = np.random.default_rng(1)
    days = random.exponential(1 / rate, len(ids))
    people = pl.DataFrame({"who": ids, "on": [FIRST + DAY * min(d, 999) for d in days]})
    months = pl.DataFrame({"at": [datetime(2025, month, 1) for month in (1, 2, 3)]})
    log = people.select("who", risk=pl.Series(random.random(len(ids)))).join(months, how="cross")
    return log, people.filter(pl.col("on").dt.date() <= UNTIL)


def cases(log, events, until=UNTIL, missing="raise", **options):
    churn = ph.EventLog(events, "who", "at", "on", until, **options)
    return log.horizon.auc(time=churn, horizon="30d", missing=missing)["n_cases"].item()


@pytest.mark.parametrize("dtype", [pl.Date, pl.Datetime])
def test_a_stalled_feed(dtype):
    log, events = tables()
    events = events.cast({"on": dtype})
    stalled = events.filter(pl.col("on") < datetime(2025, 3, 20))
    placeholder = events.tail(1).with_columns(on=pl.lit(date(9999, 1, 1)).cast(dtype))
    with refused("The events stop at 2025-03-19"):
        cases(log, pl.concat([stalled, placeholder]))
    by_column = ph.EventLog(stalled, "who", "at", "on", "seen")
    with refused("The events stop"):
        log.with_columns(seen=UNTIL).horizon.auc(
            time=by_column, horizon="30d", censoring=ph.KaplanMeier()
        )
    assert cases(log, stalled, date(2025, 3, 19)) == cases(log, events, date(2025, 3, 19))
    assert cases(log, stalled, check_feed=False) < cases(log, events)


@pytest.mark.parametrize(
    ("rate", "booked"),
    [
        (1 / 200, pl.col("on").dt.add_business_days(0, roll="backward")),
        (1 / 200, pl.col("on").dt.truncate("1mo") + DAY),
        (1 / 20_000, pl.col("on")),
    ],
    ids=["quiet weekends", "monthly billing", "rare events"],
)
def test_silences_that_are_usual(rate, booked):
    log, events = tables(rate=rate)
    assert cases(log, events.with_columns(booked)) > 0


def test_a_busy_feed_that_ends_with_the_day_of_another_zone():
    log = pl.DataFrame({"who": range(3000), "at": FIRST, "risk": 0.5})
    end = datetime(2025, 2, 1, tzinfo=ZoneInfo("Asia/Tokyo"))
    events = log.select("who", on=end - pl.duration(minutes=pl.col("who") + 1))
    log = log.with_columns(pl.col("at").dt.replace_time_zone("Asia/Tokyo"))
    events = events.with_columns(pl.col("on").dt.convert_time_zone("Europe/London"))
    assert cases(log, events, date(2025, 1, 31)) == 3000 - 24 * 60 + 1


@pytest.mark.parametrize(
    "mangled",
    [
        pl.col("who").str.to_uppercase(),
        pl.col("who") + " ",
        "00" + pl.col("who"),
        pl.col("who").str.head(1) + "-" + pl.col("who").str.slice(1),
    ],
    ids=["case", "space", "zeros", "dash"],
)
def test_ids_written_two_ways(mangled):
    def in_part(frame, count):
        return frame.with_columns(
            who=pl.when(pl.row_index() < count).then(mangled).otherwise("who")
        )

    log, events = tables()
    for pair in ((log, in_part(events, 50)), (in_part(log, 900), events)):
        with refused("in the table of events and .* among the predictions"):
            cases(*pair)
    assert cases(log, in_part(events, 1)) >= cases(log, events) - 1


def test_ids_in_which_case_matters():
    letters = string.ascii_letters
    log, events = tables([first + second for first in letters for second in letters])
    assert cases(log, events) > 0
    # Many who have events are never scored, though their namesakes are.
    assert cases(log.filter(pl.col("risk") < 0.3), events) > 0


def test_an_event_without_an_entity():
    log, events = tables()
    nameless = events.with_columns(who=None).head(1)
    with refused("'who' is null for 1 of the events, first on 2025"):
        cases(log, pl.concat([events, nameless]))
    assert cases(log, pl.concat([events, nameless]), missing="drop") == cases(log, events)
    assert cases(log, pl.concat([events, nameless.with_columns(on=None)])) == cases(log, events)
    with refused("too many to leave out"):
        cases(
            log, events.with_columns(who=pl.when(pl.row_index() > 99).then("who")), missing="drop"
        )


def test_events_that_recur():
    log, events = tables()

    def and_again(events, later):
        again = events.with_columns(pl.col("on") + later).filter(pl.col("on").dt.date() <= UNTIL)
        return pl.concat([events, again])

    failures = and_again(events, 40 * DAY)
    with refused("seem to recur"):
        cases(log, failures)
    once = cases(log, events)
    assert cases(log, failures, recurring=False) == once < cases(log, failures, recurring=True)
    assert cases(log, and_again(events, DAY / 4)) == once  # delivered twice
