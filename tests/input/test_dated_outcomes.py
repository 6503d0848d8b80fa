"""Dates and tables of events that would silently make controls of cases."""

from datetime import date

import polars as pl
import pytest
from helpers import close, refused
from polars.io.plugins import register_io_source

import polars_horizon as ph
from polars_horizon._cli import main

START, SOON, UNTIL = date(2025, 1, 1), date(2025, 1, 9), date(2025, 6, 1)
LOG = pl.DataFrame({"who": [1, 2, 3, 1000], "scored_at": START, "risk": [0.1, 0.2, 0.9, 0.8]})
NAMED = LOG.with_columns(who=pl.format("c{}", "who"))


def churn(who, at=SOON, recurring=False, scan=lambda events: events):
    events = pl.DataFrame({"who": who, "at": at}, {"who": pl.String, "at": pl.Date})
    log = ph.EventLog(scan(events), "who", "scored_at", "at", UNTIL, recurring)
    return {"time": log, "horizon": "30d"}


@pytest.mark.parametrize("recurring", [False, True])
@pytest.mark.parametrize("log", [NAMED, NAMED.with_columns(model=pl.lit("a"))])
def test_events_that_match_nobody(log, recurring):
    for method in (ph.auc, ph.label, ph.diagnose):
        with pytest.raises(ph.HorizonError, match="such as 'C3'") as caught:
            method(log, **churn(["C3"], recurring=recurring))
        assert caught.value.kind == "no_cohort_entity"

    def cases(*events, **options):
        return log.horizon.auc(**churn(*events, recurring), **options)["n_cases"].to_list()

    assert cases(["c3", "other"], SOON, by=pl.col("risk").gt(0.5).alias("high")) == [0, 1]
    assert cases([], []) == [0]
    assert cases(["c3", "other"], [None, SOON]) == [0]
    assert cases(["c3"], date(2024, 1, 1)) == [0]


@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
@pytest.mark.parametrize("recurring", [False, True])
def test_both_tables_are_read_once(recurring, engine):
    reads = []

    def scan(frame):
        def batches(columns, predicate, n_rows, batch_size):
            reads.append(frame.height)
            rows = frame if predicate is None else frame.filter(predicate)
            yield rows.select(columns or pl.all())

        return register_io_source(batches, schema=frame.schema)

    for method in (ph.auc, ph.label):
        reads.clear()
        method(scan(NAMED), **churn(["c3"], SOON, recurring, scan)).collect(engine=engine)
        assert sorted(reads) == [1, 4]


def test_ids_written_as_other_numbers(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    LOG.write_csv("log.csv")

    def run(*who):
        pl.DataFrame({"who": who, "event_at": SOON}).write_csv("events.csv")
        flags = "--events events.csv --on who --until 2025-06-01 --horizon 30d --overwrite"
        return main(["evaluate", "log.csv", *flags.split(), "-o", "scores.csv"])

    assert run("3.0", "1000.0") == 0
    assert pl.read_csv("scores.csv")["n_cases"].to_list() == [2, 2]
    assert run("0003", "1000") == 1
    assert "'0003' in one table and 3 in the other" in capsys.readouterr().err
    assert run("c3") == 1
    assert "No entity" in capsys.readouterr().err


def test_the_default_event_column_is_refused_like_any_other():
    data = LOG.with_columns(last=SOON, event=pl.col("who") == 3)
    with refused("The dates say who had an event"):
        data.horizon.auc(time=ph.Dates("scored_at", "last", UNTIL), event="event", horizon="30d")


@pytest.mark.parametrize(
    ("event", "cause"),
    [([1, 1, 0, None], 1), ([1, 2, 0, 0], 1), (["ill", "dead", "alive", None], "ill")],
)
def test_an_event_without_its_date_is_missing(event, cause):
    data = LOG.with_columns(event=pl.Series(event), on=pl.Series([SOON, None, None, None]))
    options = {"time": ph.Dates("scored_at", "on", UNTIL), "cause": cause, "horizon": "30d"}
    with refused("a date is null"):
        data.horizon.auc(**options)
    result = data.horizon.auc(**options, missing="drop")
    assert result.select("n", "n_cases", "n_controls").row(0) == (3, 1, 2)


def test_an_entry_before_the_start():
    data = LOG.with_columns(on=SOON, seen=date(2024, 1, 1), time=2, event=1, entry=-1)
    with refused("set it to the start"):
        data.horizon.auc(time=ph.Dates("scored_at", "on", UNTIL), entry="seen", horizon="30d")
    with refused("set it to 0"):
        data.horizon.auc(entry="entry", horizon=1)


def test_a_model_may_have_a_column_for_each_calendar_horizon():
    data = pl.DataFrame(
        {"start": date(2024, 1, 1), "died": [date(2024, 2, 1), date(2025, 1, 1), None]}
    ).with_columns(soon=0.2, late=0.5)
    follow_up = ph.Dates("start", "died", until=date(2026, 1, 1))
    columns = {"1mo": "soon", "12mo": "late"}
    with refused("put calendar horizons inside one"):
        data.horizon.brier(columns, time=follow_up, horizon=list(columns))
    found = data.horizon.brier({"model": columns}, time=follow_up)
    assert found["n_cases"].to_list() == [1, 2]
    assert found["estimate"].to_list() == close([(0.64 + 2 * 0.04) / 3, 0.25])
