"""A log of predictions against a table of events, checked by looking each event up in a loop."""

import itertools
from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl
import pytest
from helpers import assert_same, refused

import polars_horizon as ph

FIRST, UNTIL, DAY = datetime(2025, 1, 1), date(2025, 1, 20), timedelta(days=1)


def tables(scored_by_day, events_by_day):
    random = np.random.default_rng(0)
    hours = [FIRST + timedelta(hours=12 * int(k)) for k in range(50)]
    pairs = itertools.product(range(30), hours[1::5])
    log = pl.DataFrame(list(pairs), schema=["customer", "at"], orient="row")
    log = log.with_columns(risk=random.random(log.height)).sample(fraction=1, shuffle=True, seed=0)
    events = pl.DataFrame(
        {
            "customer": random.integers(0, 35, 40).astype("int32"),
            "on": [hours[k] for k in random.integers(0, 50, 40)],
            "why": random.choice(["left", "moved"], 40),
        }
    )
    return (
        log.cast({"at": pl.Date}) if scored_by_day else log,
        events.cast({"on": pl.Date}) if events_by_day else events,
    )


def instant(moment):
    return moment if isinstance(moment, datetime) else datetime.combine(moment, time())


def by_hand(log, events, recurring):
    """The eligible predictions, with their outcomes."""
    timestamps = pl.Datetime in (log["at"].dtype, events["on"].dtype)
    end = datetime.combine(UNTIL, time.max if timestamps else time.min)
    rows = []
    for customer, at, risk in log.rows():
        start = instant(at)
        own = [(instant(on), why) for who, on, why in events.rows() if who == customer]
        same_day = events["on"].dtype == pl.Date and any(on.date() == start.date() for on, _ in own)
        if start > end or same_day or (not recurring and any(on <= start for on, _ in own)):
            continue
        on, why = min([e for e in own if start < e[0] <= end], default=(end, "censored"))
        rows.append((customer, at, risk, on - start, why))
    return pl.DataFrame(rows, schema=["customer", "at", "risk", "time", "why"], orient="row")


@pytest.mark.parametrize("recurring", [False, True])
@pytest.mark.parametrize("by_day", list(itertools.product([False, True], repeat=2)))
def test_outcomes_are_each_entitys_next_event(by_day, recurring):
    log, events = tables(*by_day)
    ready = by_hand(log, events, recurring)
    churn = ph.EventLog(events.lazy(), "customer", "at", "on", UNTIL, recurring)
    options = {"event": "why", "cause": "left", "ci": 0.95, "censoring": ph.KaplanMeier()}
    assert_same(
        log.lazy().horizon.evaluate(time=churn, horizon="5d", **options).collect(),
        ready.horizon.evaluate(horizon=5 * DAY, cluster="customer", **options),
    )
    day = datetime.combine(
        UNTIL, time.max if pl.Datetime in (log["at"].dtype, events["on"].dtype) else time.min
    )
    mature = ready.filter(pl.col("at").cast(pl.Datetime) + 5 * DAY <= day)
    case = (pl.col("why") != "censored") & (pl.col("time") <= 5 * DAY)
    shown = ["estimate", "se", "lower", "n_cases", "n_controls"]
    assert_same(
        log.horizon.evaluate(time=churn, horizon="5d", ci=0.95).select(shown),
        mature.horizon.evaluate(outcome=case, cluster="customer", ci=0.95).select(shown),
    )
    counts = log.horizon.diagnose(time=churn, horizon="5d", censoring=ph.KaplanMeier())
    assert counts.select("n", "n_ineligible").row(0) == (ready.height, log.height - ready.height)


def test_long_logs_with_text_keys_and_a_bootstrap():
    log, events = (
        t.with_columns(pl.format("c{}", "customer").alias("customer")) for t in tables(0, 0)
    )
    coded = events.cast({"customer": pl.Categorical})
    churn = ph.EventLog(coded, "customer", "at", "on", UNTIL, recurring=False)
    wide = log.with_columns(a="risk", b=pl.col("risk") % 0.5).drop("risk")
    long = wide.unpivot(index=["customer", "at"], variable_name="model", value_name="risk")
    for ci in (0.95, ph.Bootstrap(replicates=5)):
        options = {"time": churn, "horizon": ["2d", "1w"], "ci": ci}
        assert_same(long.horizon.auc(**options), wide.horizon.auc(["a", "b"], **options))
    labels = log.horizon.label(time=churn, horizon="2d", censoring=ph.KaplanMeier())
    cases = by_hand(log, events, False).filter(
        pl.col("why") != "censored", pl.col("time") <= 2 * DAY
    )
    assert_same(labels.filter(role="case").select("customer", "at"), cases.select("customer", "at"))


def test_refusals():
    log, events = tables(False, False)

    def score(log=log, events=events, until=UNTIL, **options):
        churn = ph.EventLog(events, "customer", "at", "on", until, recurring=False)
        return log.horizon.auc(time=churn, horizon="5d", **options)

    with refused("several rows with the same 'customer, at'"):
        score(pl.concat([log, log.filter(customer=3)]))
    with refused("Int64 among the predictions, but String"):
        score(events=events.cast({"customer": pl.String}))
    with refused("'on', which the table of events lacks"):
        score(events=events.drop("on"))
    with refused("one `until` for everyone"):
        score(until="at")
    with refused("cannot all mature"):
        score(event="why", cause="left", censored="moved")
    later = log.with_columns(pl.col("at") + timedelta(minutes=5), model=pl.lit("b"))
    with refused("mostly different subjects.*at different moments"):
        score(pl.concat([log.with_columns(model=pl.lit("a")), later]))
