"""Calendar horizons, against the arithmetic of `zoneinfo` and `calendar`."""

import pickle
from calendar import monthrange
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from helpers import assert_same, refused
from hypothesis import given, settings
from hypothesis import strategies as st

import polars_horizon as ph
from polars_horizon._input.clock import parse_duration
from polars_horizon._input.dates import offset_column

DAY, HOUR, TICK = timedelta(days=1), timedelta(hours=1), timedelta(microseconds=1)
ZONES = ["UTC", "America/New_York", "Europe/London", "Asia/Tokyo", "Australia/Lord_Howe"]
# Months, days and elapsed time.
SPANS = {
    "1d": (0, 1, 0 * DAY),
    "1d12h": (0, 1, 12 * HOUR),
    "2w": (0, 14, 0 * DAY),
    "20.5d": (0, 0, 20.5 * DAY),
    "1mo": (1, 0, 0 * DAY),
    "1mo15d": (1, 15, 0 * DAY),
    "3mo": (3, 0, 0 * DAY),
    "200d": (0, 200, 0 * DAY),
    "1y": (12, 0, 0 * DAY),
}
# Month ends, a leap day, and days just before the clocks change.
DAYS = [date(2024, 1, 31), date(2024, 2, 29), date(2023, 11, 30), date(2023, 2, 28)]
DAYS += [date(2024, 3, 9), date(2024, 3, 30), date(2024, 10, 5), date(2024, 11, 2)]


def after(start, text):
    months, days, elapsed = SPANS[text]
    year, month = divmod(start.year * 12 + start.month - 1 + months, 12)
    day = min(start.day, monthrange(year, month + 1)[1])
    moved = start.replace(year=year, month=month + 1, day=day) + timedelta(days)
    return (moved.astimezone(UTC) + elapsed).astimezone(start.tzinfo)


def around_anniversaries(random, zone, horizons, landmark=None):
    """Starts, and events on an anniversary or just beside it."""
    rows = []
    for _ in range(40):
        day = DAYS[random.integers(len(DAYS))] - DAY * int(random.choice([0, 0, 1, 30]))
        start = datetime.combine(day, time(random.integers(5, 24)), ZoneInfo(zone))
        origin = after(start, landmark) if landmark else start
        near = after(origin, random.choice(horizons)) if random.random() < 0.8 else origin + DAY / 2
        miss = [0 * DAY, TICK, HOUR, 11 * HOUR][random.integers(4)] * int(random.choice([-1, 1]))
        if landmark and random.random() < 0.2:
            near = origin
        rows.append((start, origin, near.astimezone(UTC) + miss))
    return rows


def frame_of(rows, zone, event_zone):
    starts, _, events = ([moment.astimezone(UTC) for moment in c] for c in zip(*rows, strict=True))
    frame = pl.DataFrame({"start": starts, "died": events}).with_row_index("who")
    return frame.with_columns(
        pl.col("start").dt.convert_time_zone(zone), pl.col("died").dt.convert_time_zone(event_zone)
    )


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    zones=st.tuples(st.sampled_from(ZONES), st.sampled_from(ZONES)),
    horizons=st.lists(st.sampled_from(list(SPANS)), min_size=1, max_size=3, unique=True),
    design=st.sampled_from(["dates", "mature", "log", "recurring", "entry"]),
    landmarks=st.sampled_from([None, None, ["1mo"], ["1mo", "2w", "3mo"], ["20.5d"]]),
)
def test_an_event_on_the_anniversary_is_at_the_horizon(seed, zones, horizons, design, landmarks):
    random = np.random.default_rng(seed)
    rows = around_anniversaries(random, zones[0], horizons, landmarks and landmarks[0])
    data = frame_of(rows, *zones)
    until = after(rows[0][1], horizons[0]).astimezone(UTC) - TICK * int(random.integers(2))
    options = {"horizon": horizons, "landmark": landmarks}
    if design in ("dates", "entry"):
        until = datetime(2030, 1, 1, tzinfo=UTC)
    else:
        rows = [row for row in rows if row[0] <= until]
        data = frame_of(rows, *zones)
    follow_up = ph.Dates("start", "died", until)
    if design == "mature":
        options["censoring"] = ph.Mature()
    elif design == "entry":
        options |= {"entry": pl.col("died") - TICK * 5, "censoring": ph.KaplanMeier()}
    elif design != "dates":
        events, recurring = data.select("who", "died"), design == "recurring"
        follow_up = ph.EventLog(events, "who", "start", "died", until, recurring)

    expected = {}
    for who, (start, _, died) in enumerate(rows):
        for landmark in landmarks or [None]:
            origin = after(start, landmark) if landmark else start
            for horizon in horizons if not landmark or min(died, until) > origin else []:
                anniversary = after(origin, horizon)
                role = "case" if died <= anniversary else "control"
                if design == "entry" and died - TICK * 5 > anniversary:
                    role = "not_entered"
                key = who, landmark and parse_duration(landmark), parse_duration(horizon)
                expected[key] = "immature" if anniversary > until else role
    labels = data.horizon.label(time=follow_up, **options)
    found = labels.select("who", "landmark" if landmarks else pl.lit(None), "horizon", "role")
    assert {row[:3]: row[3] for row in found.rows()} == expected


def cases(data, horizon, until=date(2030, 1, 1)):
    labels = data.horizon.label(time=ph.Dates("start", "died", until), horizon=horizon)
    return (labels["role"] == "case").sum()


@pytest.mark.parametrize("horizon", ["1mo", "3mo", "12mo"])
def test_the_first_of_each_month(horizon):
    data = pl.DataFrame({"start": [date(2023, month, 1) for month in range(1, 13)]})
    died = pl.col("start").dt.offset_by(horizon)
    assert cases(data.with_columns(died=died), horizon) == 12
    assert cases(data.with_columns(died=died + DAY), horizon) == 0


def test_plain_dates_are_in_no_zone():
    data = pl.DataFrame({"start": [date(2024, 10, 15)], "died": [date(2024, 11, 14)]})
    until = datetime(2024, 11, 14, 22, tzinfo=ZoneInfo("America/New_York"))
    assert cases(data, "30d", until) == cases(data, 30 * DAY, until) == 1
    assert cases(data, "30d", until - DAY) == 0


@pytest.mark.parametrize("by_offset", [False, True])
def test_a_date_is_a_day_where_the_start_is(by_offset):
    def local(moment, zone):
        start = pl.Series([moment]).dt.replace_time_zone(zone)
        if not by_offset:
            return pl.DataFrame({"start": start})
        columns = {"start": start.dt.convert_time_zone("UTC")}
        return pl.DataFrame(columns | {offset_column("start"): [start[0].utcoffset()]})

    evening = local(datetime(2020, 1, 1, 21), "America/New_York")
    assert cases(evening.with_columns(died=date(2020, 1, 31)), "30d") == 1
    assert cases(evening.with_columns(died=date(2020, 2, 1)), "30d") == 0
    morning = local(datetime(2025, 1, 10, 8), "Asia/Tokyo").with_columns(who=1)
    events = pl.DataFrame({"who": 1, "on": [date(2025, 1, 9), date(2025, 1, 20)]})
    log = ph.EventLog(events, "who", "start", "on", date(2025, 3, 1), recurring=True)
    assert morning.horizon.label(time=log, horizon="30d")["role"].to_list() == ["case"]


@pytest.fixture(scope="module")
def registry():
    random = np.random.default_rng(0)
    start, died, left = (pl.Series(list(random.integers(1, 500, 400) * DAY)) for _ in range(3))
    data = pl.DataFrame({"start": start, "died": died, "left": left, "risk": random.random(400)})
    data = data.with_columns(start=date(2023, 1, 1) + pl.col("start"))
    return data.with_columns(pl.col("died", "left") + pl.col("start"))


def scores(data, horizon):
    follow_up = ph.Dates("start", "died", "left")
    return data.horizon.evaluate(["auc", "uno_c"], time=follow_up, horizon=horizon, ci=0.95)


def test_a_result_does_not_depend_on_the_other_horizons(registry):
    months = ["1mo", "6mo", "1y"]
    assert_same(scores(registry, months), pl.concat(scores(registry, h) for h in months))
    zoned = registry.with_columns(
        pl.col(pl.Date).dt.combine(time(9)).dt.replace_time_zone("Europe/London")
    )
    elapsed = scores(registry, [30 * DAY, 180 * DAY])
    assert_same(scores(zoned, ["30d", "180d"]), elapsed)
    assert_same(scores(registry, ["30d", "180d", "1y"]).head(4), elapsed)


def test_refusals(registry):
    with refused("30d and 1mo, and which of them comes first"):
        scores(registry, ["1mo", "30d"])
    for horizon in ("1m", ["1y", "1M"]):
        with refused("'1mo' for a month and '1min' for a minute"):
            scores(registry, horizon)
    stamped = registry.cast({"start": pl.Datetime("us", "UTC"), "died": pl.Datetime})
    with refused("'start' has a time zone and 'died' has none"):
        scores(stamped, "1y")


def test_calendar_time_survives_a_trip_to_a_worker():
    assert repr(pickle.loads(pickle.dumps(parse_duration("1y 2 weeks")))) == "'12mo14d'"
