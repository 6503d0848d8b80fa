"""CSV as R, Excel and pandas save it gives the same scores, or a message."""

import gzip
import re
from datetime import date, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_horizon as ph
from polars_horizon._cli import main

PLAIN = """\
id,time,event,risk,site
1,1,1,0.9,a
2,2,1,0.3,a
3,2,0,0.5,a
4,3.5,0,0.4,b
5,5,1,0.6,b
6,1234,0,0.2,b
"""
COHORT = pl.read_csv(PLAIN.encode())
EXPECTED = ph.evaluate(COHORT, horizon=4)
SEMICOLONS = PLAIN.replace(",", ";").replace(".", ",")
AS_R = """\
"","id","time","event","risk","note"
"1",1,1,TRUE,0.9,NA
"2",2,2,TRUE,0.3,"two
lines, and a comma"
"3",3,2,FALSE,5e-01,NA
"4",4,3.5,FALSE,0.4,NA
"5",5,5,TRUE,0.6,NA
"6",6,1234,FALSE,0.2,NA
"""
WRITE_TABLE = """\
"time" "event" "risk" "site"
"1" 1 1 0.9 "b c"
"2" 2 1 0.3 "a"
"3" 2 0 0.5 "a"
"4" 3.5 0 0.4 NA
"5" 5 1 0.6 "b"
"6" 1234 0 0.2 "b"
"""
UNUSED = "".join(f",expression_of_gene_{k}" for k in range(7000))
DATES = "start,end,risk\n01/02/2020,03/02/2020,0.9\n01/02/2020,NA,0.1\n"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(contents, flags):
    names = [f"{k}.csv" for k in range(len(contents))]
    for name, content in zip(names, contents, strict=True):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return main(["evaluate", *names, "--horizon", "4", *flags, "-o", "scores.parquet"])


def scores(*contents, flags=()):
    assert run(contents, flags) == 0
    return pl.read_parquet("scores.parquet")


SAME_SCORES = {
    "R": (AS_R, []),
    "pandas": (COHORT.with_columns(pl.col("event") == 1).to_pandas().to_csv(), []),
    "byte-order mark": ("\ufeff" + PLAIN.replace("\n", "\r\n"), []),
    "carriage returns": (PLAIN.replace("\n", "\r"), []),
    "semicolons": (SEMICOLONS, []),
    "tabs": (PLAIN.replace(",", "\t"), []),
    "spaces": (PLAIN.replace(",", " "), []),
    "another separator": (PLAIN.replace(",", ":"), ["--separator", ":"]),
    "write.table": (WRITE_TABLE, []),
    "write.table with tabs": (
        WRITE_TABLE.replace("b c", "b").replace(" ", "\t").replace('"', ""),
        [],
    ),
    "a title of column names": ("id time event risk\n" + PLAIN, []),
    "a header of two lines": (PLAIN.replace("id,", '"patient\nnumber",'), []),
    "a wanted header of two lines": (
        PLAIN.replace("time", '"follow-up\n(years)"'),
        ["--time", "follow-up (years)"],
    ),
    "7,000 unused columns": (
        PLAIN.replace("\n", ",0" * 7000 + "\n").replace(",0" * 7000, UNUSED, 1),
        [],
    ),
    "a column twice": (re.sub(r"(?m)^(\w+,)([^,]+,)", r"\1\2\2", PLAIN), []),
    "padding": (PLAIN.replace(",", " , "), []),
    "letter case": (PLAIN.upper(), []),
    "blank rows": ("\n" + PLAIN.replace("a\n", "a\n\n,,,,\n"), []),
    "title": ('Risk, by "time\nrisk,,,,\n\n' + PLAIN, []),
    "percentages": (PLAIN.replace("0.9", "90%").replace("0.3", "30.0%"), []),
    "thousands": (PLAIN.replace("1234", '"1,234"'), ["--decimal", "."]),
    "both marks": (PLAIN.replace("1234", '"1,234.0"'), []),
    "European thousands": (SEMICOLONS.replace("1234", "1.234,0"), ["--decimal", ","]),
    "French thousands": (SEMICOLONS.replace("1234", "1\xa0234"), []),
    "UTF-16": (PLAIN.encode("utf-16"), ["--encoding", "utf-16"]),
    "ids alike as numbers": (PLAIN.replace("\n2,", "\n001,").replace("\n3,", "\nNA,"), []),
}


@pytest.mark.parametrize(("content", "flags"), SAME_SCORES.values(), ids=list(SAME_SCORES))
def test_same_scores(content, flags):
    assert_frame_equal(scores(content, flags=flags), EXPECTED)


def test_gzip():
    Path("rows.csv.gz").write_bytes(gzip.compress(PLAIN.encode()))
    assert main(["evaluate", "rows.csv.gz", "--horizon", "4", "-o", "scores.parquet"]) == 0
    assert_frame_equal(pl.read_parquet("scores.parquet"), EXPECTED)


def test_decimals_after_thousands_of_integers():
    frame = pl.concat([COHORT.head(3)] * 1000 + [COHORT]).drop("id")
    result = scores(frame.write_csv().replace(".0,", ","))
    assert_frame_equal(result, ph.evaluate(frame, horizon=4))


@pytest.mark.parametrize(
    ("first", "second", "read"),
    [("7", "007", ["007", "7"]), ("NA", "EU", ["EU", "NA"]), ("10", "9", [9, 10])],
)
def test_names_stay_as_written_across_files(first, second, read):
    files = [PLAIN.replace(",a", f",{name}").replace(",b", f",{name}") for name in (first, second)]
    result = scores(*files, flags=["--by", "site", "--metrics", "auc"])
    assert result["site"].to_list() == read


def test_an_accent_makes_one_cohort_however_it_is_stored():
    content = PLAIN.replace(",a", ",\xe9").replace(",b", ",e\u0301")
    assert scores(content, flags=["--by", "site"])["n"].to_list() == [6, 6]


def test_a_file_without_rows_goes_with_any_other():
    result = scores("id,time,event,risk,site\n", PLAIN, flags=["--cox", "site"])
    assert_frame_equal(result, ph.evaluate(COHORT, horizon=4, censoring=ph.Cox("site")))


def test_files_of_different_dialects():
    header, *rows = SEMICOLONS.splitlines(keepends=True)
    result = scores(COHORT.head(3).reverse()[:, ::-1].write_csv(), header + "".join(rows[3:]))
    assert_frame_equal(result, EXPECTED)


@pytest.mark.parametrize(
    ("marker", "flags"),
    [("NA", []), ("", []), ("-99", ["--na", "-99"]), ("-99.0", ["--na", "risk=-99"])],
)
def test_missing_values(marker, flags):
    result = scores(f"{PLAIN}7,3,1,{marker},b\n", flags=["--missing", "drop", *flags])
    assert_frame_equal(result, EXPECTED.with_columns(pl.col("n_dropped") + 1))


@pytest.mark.parametrize(("marker", "n"), [("NA", 3), ("", 6)])
def test_the_flag_says_whether_na_is_a_stratum(marker, n):
    flags = ["--strata", "site", "--missing", "drop", "--na", marker]
    assert scores(PLAIN.replace(",a", ",NA"), flags=flags)["n"].to_list() == [n, n]


@pytest.mark.parametrize(("layout", "cases"), [("%d/%m/%Y", 1), ("%m/%d/%Y", 0)])
def test_the_flag_says_which_is_the_day(layout, cases):
    Path("dates.csv").write_text(DATES)
    flags = ["--dates", "start", "end", "2021-01-01", "--horizon", "1w", "--date-format", layout]
    assert main(["evaluate", "dates.csv", *flags, "-o", "scores.parquet"]) == 0
    assert pl.read_parquet("scores.parquet")["n_cases"].to_list() == [cases, cases]


@pytest.mark.parametrize(
    "layout",
    [
        *("%Y-%m-%d", "%d/%m/%Y", "%-m/%-d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%d%b%Y"),
        *("%Y%m%d", "%Y.%m.%d", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%d%b%Y:%H:%M:%S"),
    ],
)
def test_dates_that_read_one_way(layout):
    start = [datetime(2019, 1, 13, 15), datetime(2019, 2, 1, 9), datetime(2019, 3, 4, 9)] * 2
    end = [datetime(2019, 1, 20, 16), datetime(2019, 2, 3, 8), None, None, None, None]
    frame = pl.DataFrame({"start": start, "end": end, "risk": COHORT["risk"]})
    if ":" not in layout:
        frame = frame.cast({pl.Datetime: pl.Date})
    frame.write_csv("dates.csv", date_format=layout, datetime_format=layout, quote_style="always")
    flags = ["--dates", "start", "end", "2019-03-10", "--horizon", "7d", "--metrics", "brier"]
    assert main(["evaluate", "dates.csv", *flags, "-o", "scores.parquet"]) == 0
    time = ph.Dates("start", "end", date(2019, 3, 10))
    expected = ph.brier(frame, time=time, horizon=timedelta(7))
    assert_frame_equal(pl.read_parquet("scores.parquet"), expected)


@pytest.mark.parametrize("events", [False, True])
def test_a_timestamp_with_an_offset_keeps_its_own_day(events):
    # The first three start within an hour of each other, on 1, 2 and 2 January.
    starts = ["2020-01-01T21:00:00-05:00", "2020-01-02T07:30:00+05:30", "2020-01-02T02:00:00Z"]
    rows = pl.DataFrame({"who": [1, 2, 3], "start": starts, "died": "2020-02-01", "risk": 0.5})
    rows.head(2).write_csv("a.csv")
    rows.tail(1).write_csv("b.csv")
    flags = "--dates start died 2020-06-01"
    if events:
        flags = "--events a.csv b.csv --on who --scored-at start --event-at died --until 2020-06-01"
    command = f"evaluate a.csv b.csv {flags} --horizon 30d --metrics brier --by who -o s.parquet"
    assert main(command.split()) == 0
    assert pl.read_parquet("s.parquet")["n_cases"].to_list() == [0, 1, 1]


def test_durations_from_pandas():
    frame = COHORT.with_columns(time=pl.duration(hours=(pl.col("time") * 24).cast(int)))
    frame.to_pandas().to_csv("durations.csv")
    assert main(["evaluate", "durations.csv", "--horizon", "4d", "-o", "scores.parquet"]) == 0
    assert_frame_equal(pl.read_parquet("scores.parquet").drop("horizon"), EXPECTED.drop("horizon"))


REFUSED = [
    (PLAIN.replace("1234", '"1,234"'), [], "row 7: --time column 'time' has '1,234'.*--decimal"),
    (PLAIN.replace("1234", "1,234"), [], "not a regular table"),
    (SEMICOLONS.replace("1234", "1.234"), [], "has '1.234'.*--decimal"),
    ("time;event;risk\n1.234;1;1\n", [], "a decimal or in the thousands.*--decimal"),
    ('time,event,risk\n"1,234",1,1\n', [], "a decimal or in the thousands.*--decimal"),
    ("Title\n\n" + PLAIN.replace("0.3", "high").replace("a\n", "a\n\n"), [], "row 6:.*'high'"),
    (PLAIN + "Total,,,,\n", [], "--time column 'time' has a null"),
    (PLAIN.replace("1,0.9", "dead,0.9"), [], "has 'dead'.*--case"),
    (PLAIN.replace("0.9", "NA"), [], "--missing drop"),
    (PLAIN.replace(",a", ",NA"), ["--cluster", "site"], "a name or a missing value.*--na"),
    (PLAIN.replace(",a", ",None"), ["--event", "site", "--case", "b"], "has 'None'.*--na"),
    (PLAIN.replace(",a", ",61"), ["--cox", "site"], "has 'b'.*numbers or names"),
    (PLAIN.replace("site", "risk"), [], "several columns called 'risk'"),
    (PLAIN.replace(",b", ',"b', 1), [], "not a regular table"),
    (PLAIN.replace(",a", ",Zürich").encode("cp1252"), [], "--encoding"),
    (DATES, ["--dates", "start", "end", "2021-01-01"], "has '01/02/2020'.*--date-format"),
    (
        DATES.replace("/2020", "/20"),
        ["--dates", "start", "end", "2021-01-01", "--date-format", "%d/%m/%Y"],
        "has '01/02/20'.*%y",
    ),
    (PLAIN.replace(",a", ",#NV"), ["--event", "site", "--case", "b"], "has '#NV'.*--na"),
    (PLAIN.replace(",a", ",#¡VALOR!"), ["--strata", "site"], "has '#¡VALOR!'.*--na"),
    (AS_R.replace("0.9,NA", r'0.9,"5\" mass"').replace("0.4,NA", r'0.4,"3\" mass"'), [], "inside"),
    (PLAIN.replace(",a", ',"5" mass"', 1).replace("0.6,b", '0.6,"3" mass"'), [], "write.csv"),
    (PLAIN.replace("id,", ""), [], "every column a header.*write.csv"),
    (WRITE_TABLE.replace('"2" ', ""), [], "more fields than the header"),
    (PLAIN.replace(",", "\t").replace("a\n", "a\t\n"), [], "may not start with row names"),
    (
        DATES.replace("01/02/2020,NA", "13/01/20,NA"),
        ["--dates", "start", "end", "2021-01-01"],
        "has '13/01/20', not a date",
    ),
    *(
        (PLAIN.replace(",a", ",North").replace(",b", f",{name}"), ["--by", "site"], "has both")
        for name in ("North.", "\uff2eorth", "Nor\u200bth", "Nor th")
    ),
    (
        "start,end,risk\n43478,,0.9\n",
        ["--dates", "start", "end", "2021-01-01"],
        "has '43478'.*count of days",
    ),
    ("\n", [], "is empty"),
]


@pytest.mark.parametrize(("content", "flags", "message"), REFUSED, ids=[r[2] for r in REFUSED])
def test_refused(capsys, content, flags, message):
    assert run([content], flags) == 1
    assert re.search(message, capsys.readouterr().err)


def test_a_header_alone_gives_an_empty_result():
    assert_frame_equal(scores("id,time,event,risk\n"), EXPECTED.clear())
