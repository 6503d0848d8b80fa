"""Each format gives the scores of the same table, and only committed rows are read."""

import gzip
import sys
import zipfile
from datetime import date, timedelta
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

import polars_horizon as ph
from polars_horizon._cli import main

START = date(2020, 1, 5)
COHORT = pl.DataFrame(
    {
        "time": [1.0, 2, 2, 3.5, 5, 9],
        "event": [1.0, 1, 0, 0, 1, 0],
        # Rounding would tie these.
        "risk": [9e-12, 3e-12, 5e-12, 4e-12, 6e-12, 2e-12],
        "site": ["a", "a", "b", "b", "a", "b"],
        "start": START,
        "died": [START + timedelta(k) if k else None for k in (1, 2, 0, 0, 5, 0)],
    }
)
EXPECTED = ph.evaluate(COHORT, horizon=4)
STALE = COHORT.with_columns(risk=1 - pl.col("risk"))


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scores(command, horizon="4"):
    flags = ["--horizon", horizon, "-o", "scores.parquet", "--overwrite"]
    assert main(["evaluate", *command.split(), *flags]) == 0
    return pl.read_parquet("scores.parquet")


@pytest.fixture
def failure(capsys):
    def run(command):
        assert main(["evaluate", *command.split(), "--horizon", "4"]) == 1
        return capsys.readouterr().err

    return run


def write_workbook(frame, path, above=(), other_sheet=False):
    book = openpyxl.Workbook()
    for row in (*above, frame.columns, *frame.rows()):
        book.active.append(row)
    book.create_sheet("notes").append(["a note"] * other_sheet)
    book.save(path)


WRITERS = {
    "xlsx": write_workbook,
    "xpt": pyreadstat.write_xport,
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "xls": lambda frame, path: frame.write_csv(path, separator="\t"),
    "delta": pl.DataFrame.write_delta,
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_formats(suffix):
    WRITERS[suffix](COHORT, f"rows.{suffix}")
    assert_frame_equal(scores(f"rows.{suffix}"), EXPECTED)
    dates = ph.Dates("start", "died", date(2020, 2, 1))
    assert_frame_equal(
        scores(f"rows.{suffix} --dates start died 2020-02-01 --by site", "4d"),
        ph.evaluate(COHORT, time=dates, horizon=timedelta(4), by="site"),
    )


def test_an_event_at_the_horizon_in_statas_single_precision():
    tenths = COHORT.select("event", "risk", time=(pl.col("time") / 10).cast(pl.Float32))
    tenths.to_pandas().to_stata("rows.dta")
    assert scores("rows.dta", "0.2")["n_cases"].to_list() == [2, 2]


def test_a_sheet_is_read_like_csv(failure):
    late = (3, 1, "NA", "b", None, None)
    above = [["Validation cohort"], []]
    write_workbook(COHORT, "rows.xlsx", above, other_sheet=True)
    book = openpyxl.load_workbook("rows.xlsx")
    book.active.append(late)
    book.active["F5"] = "#VALUE!"
    book.save("rows.xlsx")
    result = scores("rows.xlsx --missing drop")
    assert_frame_equal(result, EXPECTED.with_columns(pl.col("n_dropped") + 1))
    message = failure("rows.xlsx --sheet Sheet --dates start died 2020-02-01")
    assert "row 5: --dates column 'died' has '#VALUE!'" in message


def changed_workbook(change, frame=COHORT):
    write_workbook(frame, "rows.xlsx")
    book = openpyxl.load_workbook("rows.xlsx")
    change(book.active)
    book.save("rows.xlsx")
    return "rows.xlsx"


def test_two_sheets_with_the_columns_need_a_choice(failure):
    changed_workbook(lambda sheet: sheet.parent.copy_worksheet(sheet))
    assert "Name one with --sheet" in failure("rows.xlsx")
    assert "None of the sheets" in failure("rows.xlsx --by ward")
    assert_frame_equal(scores("rows.xlsx --sheet Sheet"), EXPECTED)


def test_a_formula_without_a_result_is_no_blank(failure):
    changed_workbook(lambda sheet: sheet.cell(3, 6, "=E3+2"))
    message = failure("rows.xlsx --dates start died 2020-02-01")
    assert "row 3: --dates column 'died' has a formula that was never calculated" in message
    assert_frame_equal(scores("rows.xlsx"), EXPECTED)


def test_a_formula_is_zero_or_blank_only_once_calculated(failure):
    with xlsxwriter.Workbook("new.xlsx") as book:
        sheet = book.add_worksheet()
        for k, row in enumerate([("time", "event", "risk"), (1, 1, 0.9), (5, 0, "=1-1"), (6, 0)]):
            sheet.write_row(k, 0, row)
        sheet.write_formula("C4", '=""', None, "empty")
    assert "row 3: --risk column 'risk' has a formula" in failure("new.xlsx")
    # As Excel saves it.
    with zipfile.ZipFile("new.xlsx") as new, zipfile.ZipFile("saved.xlsx", "w") as saved:
        for name in new.namelist():
            content = new.read(name).replace(b' fullCalcOnLoad="1"', b"")
            saved.writestr(name, content.replace(b"<v>empty</v>", b"<v></v>"))
    result = scores("saved.xlsx --metrics brier --missing drop")
    assert result.select("estimate", "n_dropped").row(0) == (pytest.approx(0.005), 1)


def test_merged_cells(failure):
    changed_workbook(lambda sheet: [sheet.merge_cells(cells) for cells in ("D2:D3", "D4:D5")])
    assert_frame_equal(scores("rows.xlsx --by site"), ph.evaluate(COHORT, horizon=4, by="site"))
    changed_workbook(lambda sheet: sheet.merge_cells("E2:F2"))
    assert "merged across columns" in failure("rows.xlsx --dates start died 2020-02-01")


def test_a_failed_formula_is_no_cohort(failure):
    changed_workbook(lambda sheet: sheet.cell(2, 4, "#REF!"))
    assert "has '#REF!'" in failure("rows.xlsx --by site")


def test_an_accent_makes_one_cohort_however_a_sheet_stores_it():
    accents = pl.col("site").replace({"a": "\xe9", "b": "e\u0301"})
    write_workbook(COHORT.with_columns(accents), "rows.xlsx")
    assert scores("rows.xlsx --by site")["n"].to_list() == [6, 6]


def test_elapsed_hours():
    hours = COHORT.with_columns(time=pl.duration(minutes=(pl.col("time") * 360).cast(int)))
    write_workbook(hours, "rows.xlsx")
    assert_frame_equal(scores("rows.xlsx", "1d").drop("horizon"), EXPECTED.drop("horizon"))


@pytest.mark.parametrize(
    ("suffix", "layout"),
    [
        ("dta", "%tdDD/NN/CCYY"),
        ("dta", "%tdMon_dd,_CCYY"),
        ("xpt", "WORDDATE18."),
        ("xpt", "YYMMDDS10."),
    ],
)
def test_dates_in_any_display_format(suffix, layout):
    days = COHORT.with_columns((pl.col(pl.Date) - date(1960, 1, 1)).dt.total_days().cast(float))
    WRITERS[suffix](days, f"rows.{suffix}", variable_format={"start": layout, "died": layout})
    result = scores(f"rows.{suffix} --dates start died 2020-02-01", "4d")
    assert result.select("n_cases", "estimate").row(0) == (2, 0.625)


def test_a_coded_missing_date_is_not_the_absence_of_an_event(failure):
    died = pd.Series([21917.0, "a", None, 21930.0], dtype=object)
    rows = pd.DataFrame({"start": 21915.0, "died": died, "risk": [0.5, 0.9, 0.1, 0.2]})
    formats = dict.fromkeys(["start", "died"], "%td")
    pyreadstat.write_dta(
        rows, "a.dta", variable_format=formats, missing_user_values={"died": ["a"]}
    )
    command = "a.dta --dates start died 2020-02-01"
    assert "row 2: --dates column 'died' has a missing code" in failure(command)
    result = scores(f"{command} --missing drop", "4d")
    assert result.select("n_dropped", "estimate").row(0) == (1, 1.0)


@pytest.mark.parametrize("suffix", ["xpt", "dta", "sav"])
@pytest.mark.parametrize("lost", [100, 160])
def test_a_file_that_was_cut_short(failure, suffix, lost):
    path = Path(f"rows.{suffix}")
    WRITERS[suffix](pl.concat([COHORT] * 5), path)
    path.write_bytes(path.read_bytes()[:-lost])
    assert "Check that it is complete" in failure(path.name)


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [
        ("a.xlsx", "openpyxl", "excel"),
        ("a.sas7bdat", "pyreadstat", "readstat"),
        ("a/_delta_log/0.json", "deltalake", "delta"),
    ],
)
def test_a_broken_file_and_an_absent_library(failure, monkeypatch, name, module, extra):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("cut short")
    source = Path(name).parts[0]
    assert f"Cannot read {source}" in failure(source)
    monkeypatch.setitem(sys.modules, module, None)
    assert f'".[{extra}]"' in failure(source)


@pytest.mark.parametrize(
    ("name", "content", "what"),
    [
        ("a.rds", gzip.compress(b"X\n\0\0\0\3", mtime=0), "an R data file"),
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0", "an Excel 97-2003 workbook"),
        ("a.fst", b"\0\0\0\1", "a binary file"),
    ],
)
def test_binary_files_are_named(failure, name, content, what):
    Path(name).write_bytes(content)
    message = failure(name)
    assert what in message
    assert "--encoding" not in message


def test_a_delta_table_is_never_read_as_files(failure):
    STALE.write_delta("lake/table")
    COHORT.write_delta("lake/table", mode="overwrite")
    for name in ("lake/table", "lake", "lake/*"):
        assert_frame_equal(scores(name), EXPECTED)
    for name in ("lake/**/*.parquet", next(Path("lake/table").rglob("*.parquet"))):
        assert "is a Delta table" in failure(str(name))


def write_dataset():
    for site in "ab":
        COHORT.filter(site=site).drop("site").write_parquet(
            f"out/site={site}/0.parquet", mkdir=True
        )
    for leftover in ("_temporary/0/site=a/1", ".spark-staging-1/site=a/1", "site=a/_tmp.1"):
        STALE.drop("site").write_parquet(f"out/{leftover}.parquet", mkdir=True)
    Path("out/_SUCCESS").touch()


@pytest.mark.parametrize("name", ["out", "out/*", "out/**", "out/**/*.parquet"])
def test_uncommitted_files_are_skipped(name):
    write_dataset()
    assert_frame_equal(scores(name), EXPECTED)


def test_uncommitted_files_that_are_named(failure):
    write_dataset()
    assert "put the glob in quotes" in failure(" ".join(map(str, Path("out").glob("[!.]*"))))
    assert_frame_equal(scores("out/_temporary/**/*.parquet"), ph.evaluate(STALE, horizon=4))


def test_the_name_of_a_partition_is_unescaped():
    COHORT.write_parquet("out/study%20site=St%20Mary/0.parquet", mkdir=True)
    assert main(["evaluate", "out", "--horizon", "4", "--by", "study site", "-o", "s.csv"]) == 0
    assert pl.read_csv("s.csv")["study site"].to_list() == ["St Mary"] * 2


@pytest.mark.parametrize(
    ("name", "scan"),
    [
        ("out/**/*.parquet", "scan_parquet"),
        ("rows.arrow", "scan_ipc"),
        ("rows.csv", "scan_csv"),
        ("table", "scan_delta"),
    ],
)
def test_urls_are_handed_to_polars(monkeypatch, name, scan):
    for site in "ab":
        COHORT.filter(site=site).write_parquet(f"out/{site}/0.parquet", mkdir=True)
    STALE.write_parquet("out/_temporary/0.parquet", mkdir=True)
    COHORT.write_ipc("rows.arrow")
    COHORT.write_csv("rows.csv")
    COHORT.write_delta("table")
    asked = []

    def local(reader):
        original = getattr(pl, reader)

        def read(url, **options):
            asked.append((reader, url))
            return original(url.removeprefix("s3://bucket/"), **options)

        return read

    with monkeypatch.context() as patch:
        for reader in ("scan_parquet", "scan_ipc", "scan_csv", "scan_delta"):
            patch.setattr(pl, reader, local(reader))
        assert main(["evaluate", f"s3://bucket/{name}", "--horizon", "4", "-o", "s.parquet"]) == 0
    assert asked == [(scan, f"s3://bucket/{name}")]
    assert_frame_equal(pl.read_parquet("s.parquet"), EXPECTED)
