"""--with, --where, --join, --fail-if and --na, against the same steps in Python."""

import re
import shlex
from datetime import date, datetime
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_horizon as ph
from polars_horizon._cli import main

COHORT = pl.DataFrame(
    {
        "id": range(1, 9),
        "time": [1, 2, 2, 3, 5, 6, 7, 8],
        "event": [1, 1, 0, 1, 1, 0, 0, 0],
        "risk": [0.9, 0.3, 0.5, 0.4, 0.6, 0.2, 0.7, 0.1],
        "segment": ["a", "a", "test", "NA", "a", "NA", "007", "a"],
        "at": [datetime(2024, 1 + k % 2, 13, 9) for k in range(8)],
        "paid": [True] * 7 + [False],
    }
).with_columns(
    percent=pl.col("risk") * 100,
    start=date(2024, 1, 1),
    died=pl.when(event=1).then(date(2024, 1, 1) + pl.duration(days="time")),
)
OUTCOMES = COHORT.select("time", "event", "died", patient="id").reverse()


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    COHORT.write_csv("rows.csv")
    COHORT.write_parquet("rows.parquet")
    COHORT.select("id", "risk", "start").write_csv("risks.csv", separator=";")
    OUTCOMES.write_csv("outcomes.csv")
    Path("scores.parquet").write_text("earlier")


def run(command):
    horizon = [] if "--horizon" in command or "outcome." in command else ["--horizon", "4"]
    usual = ["--metrics", "auc", "-o", "scores.parquet", "--overwrite"]
    return main(["evaluate", *shlex.split(command), *horizon, *usual])


def scores(command):
    assert run(command) == 0
    return pl.read_parquet("scores.parquet")


def auc(frame, **arguments):
    return ph.auc(frame, horizon=4, **arguments)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("flags", "frame", "arguments"),
    [
        (
            """--with "month=STRFTIME(at, '%Y-%m')" --by month""",
            COHORT.with_columns(month=pl.col("at").dt.strftime("%Y-%m")),
            {"by": "month"},
        ),
        (
            "--with 'p=percent / 100' 'risk=1 - p'",
            COHORT.with_columns(risk=1 - pl.col("risk")),
            {},
        ),
        ("""--where "segment NOT IN ('test', 'NA')" --where paid""", COHORT[[0, 1, 4, 6]], {}),
        ("""--where "at >= '2024-02-01' AND id < 8" """, COHORT[[1, 3, 5]], {}),
        (
            "--with 'time=time * 2' --where 'time < 16'",
            COHORT.head(7).with_columns(pl.col("time") * 2),
            {},
        ),
        (
            "--with 'time=time * 2' --censoring-data rows.csv",
            COHORT.with_columns(pl.col("time") * 2),
            {"censoring": ph.KaplanMeier(data=COHORT.with_columns(pl.col("time") * 2))},
        ),
    ],
)
def test_with_and_where(suffix, flags, frame, arguments):
    assert_frame_equal(scores(f"rows.{suffix} {flags}"), auc(frame, **arguments))


def test_with_mends_the_ids_of_both_tables():
    ids = pl.format("c{}", "id")
    COHORT.select("risk", "start", who=ids).write_csv("log.csv")
    COHORT.select("died", who=ids.str.to_uppercase()).write_csv("events.csv")
    flags = "--events events.csv --on who --scored-at start --event-at died --until 2024-01-08"
    result = scores(f"log.csv {flags} --horizon 4d --with 'who=LOWER(who)'")
    assert result.select("n_cases", "estimate").row(0) == (3, pytest.approx(9 / 15))


def test_join():
    assert_frame_equal(scores("risks.csv --join outcomes.csv --on id=patient"), auc(COHORT))
    flags = "--with 'id=patient + 0' --where 'time + risk < 8'"
    OUTCOMES.cast({"patient": float}).write_parquet("outcomes.parquet")
    COHORT.select("risk", patient="id").write_csv("risks.csv")
    result = scores(f"risks.csv --join outcomes.parquet --on patient {flags}")
    assert_frame_equal(result, auc(COHORT.head(7)))


def test_a_prediction_without_a_match_is_missing_and_not_censored(capsys):
    OUTCOMES.filter(pl.col("patient") != 2).write_csv("outcomes.csv")
    command = "risks.csv --join outcomes.csv --on id=patient --dates start died 2024-02-01"
    assert run(f"{command} --horizon 4d") == 1
    assert "no row for 1 of the predictions, such as that of 2" in capsys.readouterr().err
    result = scores(f"{command} --horizon 4d --missing drop")
    assert result.select("n_dropped", "n_cases", "estimate").row(0) == (1, 2, pytest.approx(0.7))


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("--fail-if 'estimate < 0.99'", 3),
        ("--fail-if 'estimate < 0.1'", 0),
        ("--fail-if 'estimate < 0.1' --fail-if 'n < 100'", 3),
        ("--fail-if 'estimate < 0.1' --horizon 4 99", 0),
        ("--fail-if 'estimate < 0.1' --horizon 99", 3),
        ("--fail-if 'estimate < 0.1' --where 'id < 0' --by segment", 3),
    ],
)
def test_fail_if_writes_the_table_and_fails_closed(flags, status):
    assert run(f"rows.csv {flags}") == status
    assert "estimate" in pl.read_parquet("scores.parquet")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("rows.csv --with 'rsik=1 - risk'", "'rsik', which nothing uses"),
        ("rows.csv --with 'risk=1 - rsik'", "Cannot compute --with '1 - rsik'"),
        ("rows.csv --where 'segment = test'", "text goes in 'single quotes'"),
        ("rows.csv --where 'id >'", "Cannot compute --where"),
        ("rows.csv --where id", "not true or false"),
        ("rows.csv --fail-if 'lower < 0.5'", "Cannot compute --fail-if"),
        ("rows.csv --on id", "--events or --join"),
        ("rows.csv --join outcomes.csv --on id=patient", "both have the column"),
        (
            "risks.csv --join outcomes.csv --on id=patient --with patient=patient%2",
            "rows that differ for",
        ),
        ("risks.csv --join outcomes.csv --on id=patient --by site", "Neither file has"),
        ("rows.csv --na evnet=9", "does not read"),
    ],
)
def test_a_failed_job_leaves_the_earlier_output(capsys, command, message):
    assert run(command) == 1
    assert message in capsys.readouterr().err
    assert Path("scores.parquet").read_text() == "earlier"


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize("dtype", [pl.Int64, pl.Float64])
def test_a_missing_code_belongs_to_one_column(capsys, form, dtype):
    rows = {"risk": [9, 9, 9, 5, 2, 6, 4, 1, 7], "outcome": [1, 1, 1, 1, 1, 0, 0, 0, 9]}
    getattr(pl.DataFrame(rows).cast(dtype), f"write_{form}")(f"outcome.{form}")
    assert run(f"outcome.{form} --na 9 --missing drop") == 1
    assert "--na COLUMN=9" in capsys.readouterr().err
    result = scores(f"outcome.{form} --na outcome=9 --missing drop")
    assert result.select("estimate", "n_dropped").row(0) == (pytest.approx(0.8), 1)


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize("levels", [["Low", "Medium", "High"], [3, 2, 1]])
def test_grades(capsys, form, levels):
    rows = pl.DataFrame({"outcome": [1, 1, 0, 0], "risk": [levels[k] for k in (2, 1, 1, 0)]})
    getattr(rows, f"write_{form}")(f"outcome.{form}")
    listed = " ".join(map(str, levels))
    assert scores(f"outcome.{form} --levels {listed}")["estimate"].item() == 0.875
    for flags in [f"--levels {levels[0]} {levels[1]}", *([""] if "Low" in levels else [])]:
        assert run(f"outcome.{form} {flags}") == 1
        assert "--levels" in capsys.readouterr().err


@pytest.mark.skipif(pl.__version__.startswith("2.0."), reason="its SQL has no AT TIME ZONE")
def test_the_remedy_for_a_timestamp_without_a_zone(capsys):
    # In Tokyo the event is 23 hours after the start, and in UTC it would be 32.
    Path("a.csv").write_text("start,died,risk\n2024-01-01T00:00:00Z,2024-01-02 08:00,0.5\n")
    command = "a.csv --dates start died 2024-02-01 --horizon 1d"
    assert run(command) == 1
    remedy = re.search(r'--with ".*?"', capsys.readouterr().err)[0]
    assert scores(f"{command} {remedy.replace('Europe/London', 'Asia/Tokyo')}")["n_cases"][0] == 1


def test_a_null_start_is_named(capsys):
    COHORT.with_columns(start=pl.when(id=1).then(None).otherwise("start")).write_csv("a.csv")
    assert run("a.csv --dates start died 2024-02-01 --horizon 4d") == 1
    assert "--dates column 'start' has a null" in capsys.readouterr().err


def test_the_remedy_for_a_key_named_as_a_result(capsys):
    COHORT.rename({"paid": "status"}).write_csv("a.csv")
    assert run("a.csv --by status") == 1
    assert "--with NEW=status" in capsys.readouterr().err
    assert scores("a.csv --with NEW=status --by NEW")["NEW"].to_list() == [False, True]


def test_a_failed_write_names_the_file(capsys, monkeypatch):
    def full(path, content):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    assert run("rows.csv") == 1
    assert "Cannot write scores.parquet: No space left" in capsys.readouterr().err
    assert Path("scores.parquet").read_text() == "earlier"
