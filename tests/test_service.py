"""A nightly job on a service's raw files, as one query and as one shell command."""

import shlex
from datetime import date, timedelta
from pathlib import Path

import polars as pl
import pytest
from helpers import assert_same, refused
from service import UNTIL, Service, mature

import polars_horizon as ph
from polars_horizon._cli import main

MINUTES, EVENING = timedelta(minutes=5), timedelta(hours=18)
MONTH = pl.col("at").dt.strftime("%Y-%m").alias("month")
BY_MONTH = "--with \"month=STRFTIME(at, '%Y-%m')\""
PREMIUM = pl.col("plan") == "premium"


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    """Writes the raw files, and gives each model's clean scores."""
    service, folder = Service(), tmp_path_factory.mktemp("service")
    has_left = pl.col("left") <= pl.col("at")
    peeks = service.scores("peeks", 1.0, EVENING)
    gives_up = service.scores("gives_up", 0.8, MINUTES)
    is_hard = (pl.col("cancels") - pl.col("risk")).abs() > 0.3
    scores = {
        "v1": service.scores("v1", 0.8),
        "v2": service.scores("v2", 0.4, MINUTES),
        "better": service.scores("better", 0.2, MINUTES).filter(PREMIUM),
        "worse": service.scores("worse", 1.3, MINUTES).filter(PREMIUM),
        "peeks": peeks.with_columns(risk=pl.when(has_left).then(1.0).otherwise("risk")),
        "gives_up": gives_up.with_columns(risk=pl.when(~is_hard).then("risk")),
    }
    for model, rows in scores.items():
        service.logged(rows).write_parquet(folder / f"{model}.parquet")
    service.events().write_parquet(folder / "events.parquet")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        yield scores


def log(*models):
    return pl.scan_parquet([f"{model}.parquet" for model in models]).with_columns(MONTH)


def study(events="events.parquet"):
    churn = ph.EventLog(
        pl.scan_parquet(events),
        {"customer": "customer_id"},
        "at",
        "cancelled_at",
        UNTIL,
        every="1d",
    )
    return {"time": churn, "horizon": "30d"}


def shell(models, flags, events="events.parquet"):
    """The exit code, and the table that was written."""
    command = (
        f"evaluate {' '.join(f'{model}.parquet' for model in models)} --events {events} "
        f"--on customer=customer_id --scored-at at --event-at cancelled_at --until {UNTIL} "
        f"--every 1d --horizon 30d {flags} -o out.parquet --overwrite"
    )
    return main(shlex.split(command)), pl.read_parquet("out.parquet")


def test_each_versions_scores_by_month(truth):
    metrics, by = ["auc", "brier", "oe_ratio", "ppv(top=0.05)"], ["model", "month"]
    scores = log("v1", "v2").horizon.evaluate(metrics, by=by, ci=0.95, **study()).collect()
    clean = mature(pl.concat([truth["v1"], truth["v2"]])).with_columns(MONTH)
    expected = clean.horizon.evaluate(
        metrics, outcome="cancels", by=by, cluster="customer", ci=0.95
    )
    assert_same(scores.filter(status="ok").select(expected.columns), expected)
    assert scores.filter(pl.col("status") != "ok")["month"].unique().to_list() == ["2025-06"]

    flags = f"{BY_MONTH} --by model month --ci --metrics {shlex.join(metrics)}"
    code, table = shell(["v1", "v2"], flags)
    assert code == 0
    assert_same(table, scores)


def test_the_alarm_fires_only_where_the_drift_is(truth):
    options = {"across": "month", "reference": "2025-01", "by": "plan", "band": ["plan", "month"]}
    drift = log("v2").horizon.compare("oe_ratio", **options, **study()).collect()
    alarms = drift.filter((pl.col("band_lower") > 0) | (pl.col("band_upper") < 0))
    # The 30 days of March's predictions reach past the rise.
    assert alarms.select("plan", "month").rows() == [("basic", f"2025-0{k}") for k in (3, 4, 5)]

    flags = f"{BY_MONTH} --metrics oe_ratio --across month --reference 2025-01 --by plan "
    flags += '--band plan month --fail-if "band_lower > 0 OR band_upper < 0"'
    code, table = shell(["v2"], flags)
    assert code == 3
    assert_same(table, drift)
    assert shell(["v2"], f"{flags} --where \"plan = 'premium'\"")[0] == 0


@pytest.mark.parametrize(
    ("candidate", "coverage", "decision"),
    [
        ("better", 0.3, "better"),
        ("worse", 0.3, "worse"),
        ("peeks", 0.95, "worse"),
        ("gives_up", 0.95, "inconclusive"),
    ],
)
def test_the_gate(truth, candidate, coverage, decision):
    options = {"reference": "v1", "margin": 0.001, "missing": "drop", "min_coverage": coverage}
    gate = log("v1", candidate).horizon.compare(["auc", "brier"], **options, **study()).collect()
    assert gate["decision"].to_list() == [decision] * 2
    assert gate["passes"].to_list() == [decision == "better"] * 2

    flags = "--metrics auc brier --reference v1 --margin 0.001 --missing drop"
    code, table = shell(["v1", candidate], f"{flags} --min-coverage {coverage}")
    assert code == (0 if decision == "better" else 3)
    assert_same(table, gate)


def test_a_later_model_is_judged_from_its_own_moment(truth):
    day = pl.col("at").dt.date().alias("day")
    champion = truth["v1"].select("customer", day, v1="risk")
    pairs = (
        mature(truth["peeks"])
        .select("customer", "cancels", day, peeks="risk")
        .join(champion, ["customer", "day"])
    )
    expected = pairs.horizon.compare(
        "auc", risk=["v1", "peeks"], outcome="cancels", cluster="customer"
    )
    found = log("v1", "peeks").horizon.compare("auc", **study()).collect()
    assert_same(found.select(expected.columns), expected)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda e: e.filter(pl.col("cancelled_at").dt.date() < date(2025, 5, 15)), "events stop"),
        (
            lambda e: pl.concat(
                [e.head(100), e.slice(100).with_columns(pl.col("customer_id").str.to_uppercase())]
            ),
            "only in case",
        ),
    ],
    ids=["stalled", "mangled"],
)
def test_a_spoilt_feed_stops_the_job_and_leaves_its_output(truth, spoil, message, capsys):
    spoil(pl.read_parquet("events.parquet")).write_parquet("spoilt.parquet")
    assert shell(["v1"], "")[0] == 0
    earlier = Path("out.parquet").read_bytes()
    assert shell(["v1"], "", "spoilt.parquet")[0] == 1
    assert message in capsys.readouterr().err
    with refused(message):
        log("v1").horizon.evaluate(**study("spoilt.parquet")).collect().write_parquet("out.parquet")
    assert Path("out.parquet").read_bytes() == earlier
