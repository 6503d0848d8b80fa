import io
import json
import subprocess
import sys
from datetime import date, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_horizon as ph
from polars_horizon._cli import main, output

ID = pl.col("id")
LONG = ph.simulate(150, models=["cox", "forest"], horizons=[1, 3]).with_columns(
    site=pl.when(ID % 2 == 0).then(pl.lit("north")).otherwise(pl.lit("south")), fold=ID % 2 * 8 + 2
)
ENTRY = date(2015, 1, 1)
WIDE = (
    LONG.with_columns(cell=pl.format("{}_{}", "model", pl.col("horizon").cast(int)))
    .pivot("cell", index=["id", "time", "event", "site"], values="risk")
    .with_columns(
        code=pl.col("event") * (1 + ID % 2),
        r_status=pl.col("event") + 1,
        label=pl.when(~pl.col("event"))
        .then(pl.lit("alive"))
        .otherwise(pl.lit(pl.Series(["relapse", "death"])).gather(ID % 2)),
        w=1 + ID % 3,
        late=pl.col("time") * (ID % 3) / 4,
        family=ID // 3,
        g=0.9 - ID / 1000,
        gap=pl.when(ID > 0).then("cox_3"),
        entry=ENTRY,
        died=pl.when("event").then(ENTRY + pl.duration(days=(pl.col("time") * 365).cast(int))),
    )
)
AT_3 = {"risk": "cox_3", "horizon": 3}


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LONG.write_parquet("long.parquet")
    WIDE.write_csv("wide.csv")


def scores(command):
    assert main(["evaluate", *command.split(), "-o", "scores.parquet", "--overwrite"]) == 0
    return pl.read_parquet("scores.parquet")


@pytest.fixture
def failure(capsys):
    def run(command):
        assert main(command.split()) == 1
        printed = capsys.readouterr()
        assert printed.out == ""
        assert printed.err.count("\n") == 1
        return printed.err

    return run


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        ("--by site fold --ci 0.9", {"by": ["site", "fold"], "ci": 0.9}),
        ("--band", {"ci": 0.95, "band": True}),
        ("--bootstrap 5 --seed 3", {"ci": ph.Bootstrap(0.95, 5, 3)}),
        ("--average uniform --average-times 1 2", {"average": ph.Uniform(1, 2)}),
        (
            "--average piecewise --average-times 1 2 3 --average-weights 3 1",
            {"average": ph.Piecewise([1, 2, 3], [3, 1])},
        ),
        (
            "--average discrete --average-times 1 3 --average-weights 3 1",
            {"average": ph.Discrete({1: 3, 3: 1})},
        ),
        ("--average event-weighted", {"average": ph.EventWeighted()}),
        ("--metrics ece --bins 3", {"metrics": "ece", "bins": 3}),
        ("--metrics ece --bins 0 0.2 1", {"metrics": "ece", "bins": [0, 0.2, 1]}),
        ("--metrics incident_auc --window 1", {"metrics": "incident_auc", "window": 1}),
        (
            "--metrics ppv(top=0.05) ece(bins=4) ece --bins 3",
            {"metrics": [ph.Metric("ppv", top=0.05), ph.Metric("ece", bins=4), "ece"], "bins": 3},
        ),
        ("--no-id", {"id": None}),
        ("--by model site", {"by": ["model", "site"]}),
        ("--pool-mean site fold --ci", {"pool": ph.Mean(["site", "fold"]), "ci": 0.95}),
        ("--pool-random site --ci", {"pool": ph.RandomEffects("site"), "ci": 0.95}),
        ("--by site --band site horizon", {"by": "site", "band": ["site", "horizon"], "ci": 0.95}),
        (
            "--landmark 0 0.5 --pool-mean landmark",
            {"landmark": [0, 0.5], "pool": ph.Mean("landmark")},
        ),
        ("--metrics calibration_slope", {"metrics": "calibration_slope"}),
        (
            "--metrics calibration_slope --kaplan-meier",
            {"metrics": "calibration_slope", "censoring": ph.KaplanMeier()},
        ),
        ("--censored-at-horizon auto", {}),
        ("--no-model --repeat model", {"model": None, "repeat": "model"}),
    ],
)
def test_long_data(flags, arguments):
    expected = ph.evaluate(LONG, **{"metrics": "auc"} | arguments)
    metrics = "" if "metrics" in arguments else "--metrics auc"
    assert_frame_equal(scores(f"long.parquet {metrics} {flags}"), expected)


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        ("--risk cox_1 forest_1 --horizon 1 2", {"risk": ["cox_1", "forest_1"], "horizon": [1, 2]}),
        ("--risk *_3 --horizon 3", {"risk": ["cox_3", "forest_3"], "horizon": 3}),
        ("--risk cox_1@1 cox_3@3", {"risk": {1: "cox_1", 3: "cox_3"}}),
        (
            "--risk a=cox_3@1 a=cox_1@3 b=forest_3@1 b=forest_1@3 --survival",
            {
                "risk": ph.Survival(
                    {"a": {1: "cox_3", 3: "cox_1"}, "b": {1: "forest_3", 3: "forest_1"}}
                )
            },
        ),
        ("--risk cox_3 --outcome event", {"risk": "cox_3", "outcome": "event"}),
        (
            "--risk cox_3 --outcome label --case death --non-case alive relapse",
            {"risk": "cox_3", "outcome": pl.col("label") == "death"},
        ),
        (
            "--risk cox_3 --dates entry died 2020-01-01 --horizon 90d 1y",
            {
                "risk": "cox_3",
                "time": ph.Dates("entry", "died", date(2020, 1, 1)),
                "horizon": [timedelta(90), timedelta(365.25)],
            },
        ),
        (
            "--risk cox_3 --dates entry died 2020-01-01T12:00 --horizon 6mo --mature",
            {
                "risk": "cox_3",
                "time": ph.Dates("entry", "died", datetime(2020, 1, 1, 12)),
                "horizon": timedelta(365.25 / 2),
                "censoring": ph.Mature(),
            },
        ),
        ("--risk gap --horizon 3 --missing drop", {"risk": "gap", "horizon": 3, "missing": "drop"}),
    ],
)
def test_forms_of_risk_and_outcome(flags, arguments):
    assert_frame_equal(scores(f"wide.csv --metrics auc {flags}"), ph.auc(WIDE, **arguments))


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        ("--event r_status --case 2", {}),
        ("--landmark 0 1", {"landmark": [0, 1]}),
        (
            "--event code --cause 2 --controls event_free",
            {"event": "code", "cause": 2, "controls": "event_free"},
        ),
        ("--event label --cause death --censored alive", {"event": "code", "cause": 2}),
        ("--event r_status --cause 2 --censored 1", {}),
        ("--entry late", {"entry": "late"}),
        ("--weight w --cluster family --ci", {"weight": "w", "cluster": "family", "ci": 0.95}),
        ("--strata site", {"censoring": ph.KaplanMeier("site")}),
        ("--by-risk --strata site", {"censoring": ph.ByRisk("site")}),
        ("--cox site w", {"censoring": ph.Cox(["site", "w"])}),
        ("--supplied g g@3", {"censoring": ph.Supplied("g", "g")}),
        ("--censoring-data other.arrow", {"censoring": ph.KaplanMeier(data=WIDE.head(80))}),
    ],
)
def test_cohorts_and_censoring(flags, arguments):
    WIDE.head(80).select("time", "event").write_ipc("other.arrow")
    result = scores(f"wide.csv --metrics auc --risk cox_3 --horizon 3 {flags}")
    assert_frame_equal(result, ph.auc(WIDE, **AT_3, **arguments))


@pytest.mark.parametrize(
    ("flags", "pool"),
    [
        ("--pool-folds site run", ph.Folds("site", runs="run")),
        (
            "--pool-imputations run --pool-random site",
            [ph.Imputations("run"), ph.RandomEffects("site")],
        ),
        (
            "--pool-mean run --pool-random site --pool-method inverse_variance",
            [ph.Mean("run"), ph.RandomEffects("site", method="inverse_variance")],
        ),
    ],
)
def test_pools_apply_in_the_order_typed(flags, pool):
    runs = pl.concat(LONG.with_columns(pl.col("risk") ** k, run=k) for k in (1, 2))
    runs.write_parquet("runs.parquet")
    result = scores(f"runs.parquet --metrics brier --ci {flags}")
    assert_frame_equal(result, ph.brier(runs, ci=0.95, pool=pool))


def test_the_gate_asks_for_coverage():
    flags = "wide.csv --risk cox_3 gap --horizon 3 --missing drop --reference cox_3 --margin 0.5"
    assert main(["evaluate", *flags.split()]) == 0
    assert main(["evaluate", *flags.split(), "--min-coverage", "1"]) == 3


def test_survival_curves():
    WIDE.with_columns(curve=pl.concat_list(1 - pl.col("cox_1", "cox_3"))).write_parquet("c.parquet")
    result = scores("c.parquet --risk cox_3=curve --survival-times 1 3 --horizon 3")
    assert_frame_equal(result, ph.evaluate(WIDE, **AT_3))


def test_concordance_over_all_follow_up():
    expected = ph.concordance(WIDE, "cox_3", horizon=None)
    assert_frame_equal(scores("wide.csv --risk cox_3 --no-horizon"), expected)


def test_columns_take_a_unit():
    result = scores("long.parquet --unit weeks --metrics auc")
    assert result["horizon"].unique().sort().to_list() == [timedelta(7), timedelta(21)]
    assert result["estimate"].to_list() == pytest.approx(ph.auc(LONG)["estimate"].to_list())


def test_comparisons():
    assert_frame_equal(scores("long.parquet --compare"), ph.compare(LONG))
    assert_frame_equal(scores("long.parquet --compare --no-ci"), ph.compare(LONG, ci=None))
    numbered = LONG.with_columns(model=pl.col("model").str.len_chars().cast(pl.Int64))
    numbered.write_csv("numbered.csv")
    assert_frame_equal(scores("numbered.csv --reference 6"), ph.compare(numbered, reference=6))


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        ("--across site", {"across": "site"}),
        ("--across fold --reference 10", {"across": "fold", "reference": 10}),
        (
            "--across month --reference 2015-02-01",
            {"across": "month", "reference": date(2015, 2, 1)},
        ),
        (
            "--landmark 0 0.5 --across landmark --reference 0.5",
            {"landmark": [0, 0.5], "across": "landmark", "reference": 0.5},
        ),
    ],
)
def test_comparisons_across_cohorts(flags, arguments):
    months = LONG.with_columns(month=pl.date(2015, 1 + ID % 3, 1))
    months.write_parquet("months.parquet")
    assert_frame_equal(scores(f"months.parquet {flags}"), ph.compare(months, **arguments))


def test_leaderboard():
    assert_frame_equal(scores("long.parquet --leaderboard"), ph.leaderboard(LONG))
    result = scores("long.parquet --leaderboard --metrics brier --ci 0.9 --average uniform")
    assert_frame_equal(result, ph.leaderboard(LONG, "brier", ci=0.9, average=ph.Uniform()))


@pytest.mark.parametrize(
    ("margin", "horizon", "status"), [("0.9", "3", 0), ("0", "3", 3), ("0.9", "9999", 3)]
)
def test_the_gate_writes_its_table_and_sets_the_status(margin, horizon, status):
    flags = f"--risk cox_3 forest_3 --horizon {horizon} --reference cox_3 --margin {margin}"
    assert main(["evaluate", "wide.csv", *flags.split(), "-o", "gate.csv"]) == status
    assert pl.read_csv("gate.csv")["passes"].to_list() == [status == 0]


@pytest.mark.parametrize("files", ["parts", "parts/**/*.*", "parts parts/site=007"])
def test_partitioned_files_of_several_formats(files):
    frame = LONG.with_columns(pl.col("site").replace({"north": "007", "south": "7"}))
    for site, write in (("007", pl.DataFrame.write_parquet), ("7", pl.DataFrame.write_csv)):
        Path(f"parts/site={site}").mkdir(parents=True)
        suffix = write.__name__.removeprefix("write_")
        write(frame.filter(site=site).drop("site"), f"parts/site={site}/rows.{suffix}")
    Path("parts/_SUCCESS").touch()
    assert_frame_equal(scores(f"{files} --by site"), ph.evaluate(frame, by="site"))


def test_a_folder_is_read_whatever_its_files_are_called():
    Path("parts/_late").mkdir(parents=True)
    for k, name in enumerate(["a.csv", "_b.csv", "_late/c.csv"]):
        LONG.filter((ID % 3).eq(k)).write_csv(f"parts/{name}")
    assert_frame_equal(scores("parts"), ph.evaluate(LONG))


def test_replacing_keeps_permissions_and_links():
    private = Path("private.parquet")
    private.touch(0o600)
    Path("scores.parquet").symlink_to(private)
    scores("long.parquet")
    assert private.stat().st_mode & 0o777 == 0o600
    assert_frame_equal(pl.read_parquet(private), ph.evaluate(LONG))


def test_a_dash_is_standard_output(capsys):
    assert main(["evaluate", "long.parquet", "-o", "-", "--format", "csv"]) == 0
    assert_frame_equal(pl.read_csv(capsys.readouterr().out.encode()), ph.evaluate(LONG))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (pl.all().exclude("model"), "has the column 'model', and other.parquet does not"),
        (
            pl.col(pl.Float64).cast(pl.Float32),
            "holds whole or Float64 numbers in long.parquet, but Float32",
        ),
    ],
)
def test_files_that_disagree(failure, change, message):
    other = LONG.select(change) if "model" in message else LONG.with_columns(change)
    other.write_parquet("other.parquet")
    assert message in failure("evaluate long.parquet other.parquet")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("absent.csv", "No file matches 'absent.csv'"),
        ("broken.parquet", "Cannot read broken.parquet"),
        ("broken.csv.gz", "Cannot unpack broken.csv.gz"),
        ("broken.csv.zip", "Unpack it"),
        ("wide.csv --risk cox_3 --horizon 3 --event r_status --case 3", "the labels [1.0, 2.0]"),
        ("wide.csv", "has no column 'risk'"),
        ("wide.csv --risk cox_3 --horizon 1,3", "as in --horizon 1 5"),
        ("wide.csv --risk cox_3 --horizon 1 3m", "Give one column, or times"),
        ("wide.csv --risk cox_3 --horizon 1m", "1mo is a month"),
        ("wide.csv --risk gap --horizon 3", "pass --missing drop"),
        ("wide.csv --risk cox_3 --horizon 3 --event r_status", "pass --case 2"),
        ("wide.csv --risk cox_3 --horizon 3d", "--unit gives one"),
        ("wide.csv --risk cox_3 --horizon 1 3", "--risk COLUMN@TIME"),
        ("wide.csv --risk cox_1@1 forest_1@1", "MODEL=COLUMN@TIME"),
        ("wide.csv --risk cox_3 --outcome event --horizon 3", "--outcome does not go with"),
        ("long.parquet --metrics auk", "--metrics has the unknown name 'auk'"),
        ("long.parquet --reference lasso", "lasso"),
        ("long.parquet --no-id --compare", "which --no-id rules out"),
        ("long.parquet --ci 95", "as in --ci 0.95"),
        ("long.parquet --leaderboard --metrics auc brier", "ranks by one metric"),
        ("long.parquet --leaderboard --margin 0", "--leaderboard does not go with --margin"),
        ("long.parquet --events wide.csv --on id", "--events needs --until"),
        ("long.parquet --recurring", "--recurring needs --events"),
        ("long.parquet --bootstrap 0", "--bootstrap is 0"),
        ("long.parquet --margin -1", "such as --margin 0.01"),
        ("long.parquet --mature", "or pass --kaplan-meier"),
        ("long.parquet --by site --survival-times 1 3 --horizon 1", "--risk"),
        (
            "wide.csv --risk cox_3 --horizon 3 --event r_status --cause 2",
            "--cause 2 and --censored 1",
        ),
        ("wide.csv --risk cox_3 --outcome code", "which value is a case: --case"),
        ("long.parquet --event site", "holds text. Name the label of the event with --case"),
        ("long.parquet --outcome site", "Name a case with --case"),
        ("long.parquet --event site --cause east --censored north", "has no label 'east'"),
        ("long.parquet --event site --cause north", "has no label 'censored'"),
        ("wide.csv --risk cox_3 --horizon 1y --dates entry died 1/2/2020", "as 2024-12-31"),
        ("long.parquet --metrics ece --bins 2000", "The limit is 1,000 bins"),
        ("long.parquet --metrics incident_auc", "Say how near with --window"),
        ("long.parquet --metrics ppv(top=2)", "top"),
        ("long.parquet --landmark 0 1 --across landmark --reference cox", "is one time"),
        ("long.parquet --seed 1", "Add --bootstrap"),
        ("long.parquet --average-times 1 2", "need --average"),
        ("long.parquet --average discrete", "as many --average-weights"),
        ("long.parquet -o scores.xlsx", "Cannot tell the format"),
        ("long.parquet -o nowhere/scores.csv", "there is no folder nowhere"),
        ("long.parquet -o wide.csv", "pass --overwrite"),
        ("long.parquet -o ./long.parquet --overwrite", "is one of the inputs"),
    ],
)
def test_one_message_in_terms_of_flags(failure, command, message):
    for suffix in ("parquet", "csv.gz", "csv.zip"):
        Path(f"broken.{suffix}").write_text("cut short")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    printed = failure(f"evaluate {command}")
    assert message in printed
    assert not any(python in printed for python in ("ph.", "pl.", "=True", "=`", "None"))
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_name_in_the_data_is_never_taken_for_python(failure):
    name = "`ph.Cox(a)`{@ci}"
    WIDE.rename({"gap": name}).write_parquet("odd.parquet")
    assert f"{name!r} has a null" in failure(f"evaluate odd.parquet --horizon 3 --risk a={name}")


def test_the_table_is_never_truncated(capsys):
    name = "a long name " * 20 + "ends here"
    WIDE.with_columns(pl.col("cox_3").alias(name)).write_parquet("named.parquet")
    horizons = [str(k / 20) for k in range(1, 81)]
    main(["evaluate", "named.parquet", "--metrics", "auc", "--risk", name, "--horizon", *horizons])
    header, _, *rows = capsys.readouterr().out.splitlines()
    assert header.split() == ph.auc(WIDE, **AT_3).columns
    assert [row.startswith(name) for row in rows] == [True] * 80


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_csv_holds_no_formula(dtype):
    names = pl.Series(
        "=by", ["=1+1", "+a", "-a", "@a", "\ta", " =a", "-1.5", "a=b;=c", None], dtype
    )
    written = output.FORMATS["csv"](names.to_frame().with_columns(estimate=-0.25))
    assert pl.read_csv(io.BytesIO(written)).to_dict(as_series=False) == {
        "'=by": ["'=1+1", "'+a", "'-a", "'@a", "'\ta", "' =a", "-1.5", "a=b;'=c", None],
        "estimate": [-0.25] * 9,
    }


def test_json_keeps_infinity_and_durations(capsys):
    Path("miss.csv").write_text("time,event,risk\n1d,1,0\n9d,0,0.5\n")
    main(["evaluate", "miss.csv", "--horizon", "2d", "--metrics", "log_loss", "--format", "json"])
    (row,) = json.loads(capsys.readouterr().out)
    assert (row["horizon"], row["estimate"], row["n"]) == ("2d", "inf", 2)


def test_the_demo_can_be_repeated_from_its_file(capsys):
    assert main(["demo", "--subjects", "100", "--save", "demo.csv"]) == 0
    shown = capsys.readouterr().out
    assert main(["evaluate", "demo.csv", "--ci"]) == 0
    assert capsys.readouterr().out == shown
    assert shown.count(" ok\n") == 12


def test_report():
    flags = ["--title", "Two models", "--reference", "cox", "--average", "uniform", "--bins", "4"]
    assert main(["report", "long.parquet", "-o", "report.html", *flags]) == 0
    assert "Two models" in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        (
            "--pool-random site --unit-name years",
            {"pool": ph.RandomEffects(["site"]), "unit": "years"},
        ),
        ("--metrics auc ici", {"metrics": ["auc", "ici"]}),
        ("--across fold --reference cox", {"across": "fold", "reference": "cox"}),
    ],
)
def test_a_report_of_several_cohorts(monkeypatch, flags, arguments):
    calls = []
    monkeypatch.setattr(ph, "report", lambda frame, path, **given: calls.append(given))
    assert main(["report", "long.parquet", "-o", "report.html", *flags.split()]) == 0
    assert repr({name: calls[0][name] for name in arguments}) == repr(arguments)


def test_a_report_says_how_the_columns_were_read():
    flags = "--risk cox_3 --survival --horizon 3 --event r_status --case 2 --no-ci"
    assert main(["report", "wide.csv", "-o", "report.html", *flags.split()]) == 0
    page = Path("report.html").read_text(encoding="utf-8")
    assert "one minus the survival probabilities given for “cox_3”" in page
    assert "“r_status = 2”" in page


@pytest.mark.parametrize("command", ["demo", "evaluate", "report"])
def test_help(capsys, command):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"polars-horizon {command}" in capsys.readouterr().out


def test_the_module_exits_with_the_status():
    command = [sys.executable, "-m", "polars_horizon", "evaluate", "absent.csv"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("polars-horizon: error: No file matches")


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ("evaluate wide.csv --risk cox_3 --horizon 3 --event label --case Relapse", "'relapse'"),
        ("evaluate . -o scores.parquet", "outside"),
        ("report long.parquet -o report.pdf", ".html"),
    ],
)
def test_slips_that_would_pass_unnoticed(arguments, remedy, capsys):
    assert main(arguments.split()) == 1
    assert remedy in capsys.readouterr().err
