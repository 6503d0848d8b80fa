"""Every way of giving the same predictions gives the same result."""

import inspect
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from helpers import WIDE, assert_same, close, follow_up, scrambled, tied_cohort, to_long

import polars_horizon as ph

COHORT = tied_cohort(60)
LONG = to_long(COHORT)
EXPECTED = LONG.horizon.evaluate()
DAY = timedelta(days=1)


def survival_curve(model):
    at_2, at_4 = 1 - pl.col(f"{model}2"), 1 - pl.col(f"{model}4")
    return pl.concat_arr(at_2 * 0 + 1, at_2, at_2, at_4)


@pytest.mark.parametrize(
    "options",
    [
        {"risk": WIDE},
        {"risk": WIDE, "horizon": [4, 2], "id": None},
        {
            "risk": [pl.concat_arr("a4", "a2").alias("a"), pl.concat_list("b4", "b2").alias("b")],
            "horizon": np.array([4, 2]),
        },
        {"risk": {"b": pl.concat_list("b2", "b4"), "a": WIDE["a"]}, "horizon": range(2, 5, 2)},
        {"risk": {"a": ph.Survival({2: 1 - pl.col("a2"), 4: 1 - pl.col("a4")}), "b": WIDE["b"]}},
        {
            "risk": {m: ph.Survival(survival_curve(m), times=[1, 1.5, 2, 4]) for m in "ab"},
            "horizon": [2, 4],
        },
    ],
)
def test_forms_of_risk(options):
    assert_same(COHORT.horizon.evaluate(**options), EXPECTED)


def test_half_long_forms():
    by_model = LONG.pivot("horizon", index=["id", "time", "event", "model"], values="risk")
    assert_same(by_model.horizon.evaluate(risk={2: "2.0", 4: "4.0"}), EXPECTED)
    by_horizon = LONG.pivot("model", index=["id", "time", "event", "horizon"], values="risk")
    assert_same(by_horizon.horizon.evaluate(risk=cs.by_name("a", "b")), EXPECTED)
    assert_same(scrambled(LONG).drop("id").horizon.evaluate(id=None), EXPECTED)


def test_curves_are_steps_that_start_at_one():
    data = pl.DataFrame(
        {"time": [0.1, 9.0], "event": 1, "id": [1, 2], "s": [[0.5, 0.2], [0.9, 0.8]]}
    )
    risk, expected = ph.Survival("s", times=[1, 3]), [0.5, 0.13, 0.13, 0.04]
    horizons = [0.5, 1, 2.9, 3]
    assert data.horizon.brier(risk, horizon=horizons)["estimate"].to_list() == close(expected)
    long = data.join(pl.DataFrame({"horizon": horizons}, strict=False), how="cross")
    assert long.horizon.brier(risk)["estimate"].to_list() == close(expected)


def test_tiny_survival_probabilities_keep_their_order():
    data = follow_up("1 5+", [1e-30, 1e-20])
    result = data.horizon.evaluate(["auc", "log_loss"], risk=ph.Survival("risk"), horizon=2)
    assert result["estimate"].to_list() == close([1, -np.log(1e-20) / 2])


@pytest.mark.parametrize("dtype", [pl.Int8, pl.UInt64, pl.Float32, pl.Decimal(5, 1)])
def test_numeric_types(dtype):
    assert_same(LONG.cast({"time": dtype, "event": dtype}).horizon.evaluate(), EXPECTED)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Float64, pl.Date])
def test_id_types(dtype):
    ids = (
        pl.col("id").cast(pl.String).cast(dtype)
        if dtype == pl.Categorical
        else pl.col("id").cast(dtype)
    )
    assert_same(scrambled(LONG).with_columns(ids).horizon.evaluate(), EXPECTED)


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_durations(unit):
    scale = 365 * DAY + timedelta(milliseconds=7)
    data = LONG.with_columns(
        (pl.col("time").cast(pl.Int64) * scale).cast(pl.Duration(unit)),
        pl.col("horizon").cast(pl.Int64) * scale,
    )
    result = data.horizon.evaluate()
    assert result["horizon"].unique(maintain_order=True).to_list() == [2 * scale, 4 * scale]
    assert_same(result.drop("horizon"), EXPECTED.drop("horizon"))
    average = data.horizon.auc(average=ph.Uniform(2.5 * scale))
    assert average.select("start", "end").row(0) == (2.5 * scale, 4 * scale)
    assert_same(
        average.select("estimate"), LONG.horizon.auc(average=ph.Uniform(2.5)).select("estimate")
    )


def test_dates():
    data = pl.DataFrame(
        {
            "entry": [date(2020, 1, 1)] * 3 + [date(2020, 1, 8), date(2020, 1, 5)],
            "died": [datetime(2020, 1, 3), None, datetime(2020, 2, 1), None, datetime(2020, 1, 10)],
        }
    )
    time = ph.Dates("entry", "died", until=date(2020, 1, 10))
    roles = data.horizon.label(time=time, horizon=5 * DAY)["role"]
    assert roles.to_list() == ["case", "control", "control", "censored", "case"]


@pytest.mark.parametrize(
    ("events", "cause"), [([1, 2, 1, None], 1), (["ill", "dead", "ill", None], "ill")]
)
def test_dates_with_competing_events(events, cause):
    on = [date(2020, 1, 2), date(2020, 1, 2), date(2021, 1, 1), None]
    data = pl.DataFrame({"entry": date(2020, 1, 1), "on": on, "event": events})
    time = ph.Dates("entry", "on", until=date(2020, 1, 3))
    roles = data.horizon.label(time=time, horizon=999 * DAY, cause=cause)["role"]
    assert roles.to_list() == ["case", "competing", "censored", "censored"]


@pytest.mark.parametrize("time_type", [pl.Float32, pl.Float64])
@pytest.mark.parametrize("column_type", [None, pl.Float32, pl.Float64])
@pytest.mark.parametrize(
    ("landmark", "horizon", "time"),
    [(None, 0.1, 0.1), (None, 0.7, 0.7), (0.1, 0.2, 0.3), (0.1, 0.7, 0.8), (100.1, 0.2, 100.3)],
)
def test_a_time_typed_as_the_horizon_is_at_it(time_type, column_type, landmark, horizon, time):
    data = follow_up(f"{time} {time}+ 200+").cast({"time": time_type}).with_row_index("id")
    options = {"horizon": horizon, "landmark": landmark}
    if column_type:
        listed = {name: value for name, value in options.items() if value}
        data = data.with_columns(pl.lit(v, column_type).alias(name) for name, v in listed.items())
        options = {name: name for name in listed}
    assert data.horizon.label(**options)["role"].to_list() == ["case", "censored", "control"]
    counted = data.horizon.label(censored_at_horizon="control", **options)
    assert counted["role"].to_list() == ["case", "control", "control"]


def test_listed_values_of_other_types():
    for horizon in (np.float32(2), Decimal(2), pl.Series([2]), np.array(2.0)):
        assert (
            COHORT.horizon.auc("a2", horizon=horizon)["estimate"].item() == EXPECTED["estimate"][0]
        )


def test_text_events():
    coded = to_long(tied_cohort(60, competing=True))
    expected = coded.horizon.evaluate(cause=1)
    for labels, options in (
        (["Censored", "relapse", "death"], {}),
        (["alive", "relapse", "death"], {"censored": ["alive"]}),
    ):
        text = coded.with_columns(
            pl.col("event").replace_strict([0, 1, 2], labels, return_dtype=pl.Enum(labels))
        )
        assert_same(text.horizon.evaluate(cause="relapse", **options), expected)


def test_keys_keep_their_names_and_types():
    data = LONG.select(
        "id",
        "time",
        "event",
        "risk",
        weight=pl.when(pl.col("site") == "north").then(date(2020, 1, 1)),
        family=pl.col("model").cast(pl.Enum(["b", "a"])),
        depth=pl.lit(3, pl.UInt8),
        years=pl.col("horizon").cast(pl.Int16),
    )
    result = data.horizon.auc(by="weight", model=["family", "depth"], horizon="years")
    keys = ["weight", "family", "depth", "years"]
    assert_same(result.select(keys), data.select(keys).unique().sort(keys, nulls_last=True))
    assert result.columns[4:] == [
        "metric",
        "estimate",
        "n",
        "n_cases",
        "n_controls",
        "n_dropped",
        "status",
    ]
    compared = data.horizon.compare(
        by="weight", model=["family", "depth"], horizon="years", reference=("b", 3)
    )
    assert compared.select("family", "reference_family", "reference_depth").unique().rows() == [
        ("a", "b", 3)
    ]


def test_columns_named_like_patterns_or_internals():
    data = COHORT.select(status="time", time="event", score="id", **{"^a.*$": "a2"})
    result = data.horizon.auc("^a.*$", time="status", event="time", id="score", horizon=2)
    assert result.select("model", "estimate").row(0) == ("^a.*$", EXPECTED["estimate"][0])


def test_arrow_streams():
    duckdb = pytest.importorskip("duckdb")
    for frame in (LONG.to_arrow(), LONG.to_pandas(), duckdb.from_arrow(LONG.to_arrow())):
        assert_same(ph.evaluate(frame), EXPECTED)


@pytest.mark.parametrize("gap", ["null", "nan", "absent", "event", "time"])
def test_drop_removes_the_subject_from_its_whole_cohort(gap):
    subject = COHORT.filter(site="north", event=1)["id"][0]
    hit = (pl.col("id") == subject) & (pl.col("model") == "b") & (pl.col("horizon") == 4)
    if gap == "absent":
        data = LONG.filter(~hit)
    else:
        column = gap if gap in ("event", "time") else "risk"
        data = LONG.with_columns(
            pl.when(hit)
            .then(float("nan") if gap == "nan" else None)
            .otherwise(column)
            .alias(column)
        )
    result = scrambled(data).horizon.evaluate(missing="drop", by="site", ci=0.9)
    expected = LONG.filter(pl.col("id") != subject).horizon.evaluate(by="site", ci=0.9)
    assert_same(result, expected.with_columns(n_dropped=(pl.col("site") == "north").cast(pl.Int64)))


def test_drop_in_wide_data():
    data = pl.DataFrame({"y": [0, 1, 1], "risk": [0.2, float("nan"), 0.4]})
    assert data.horizon.auc(outcome="y", missing="drop").select("estimate", "n", "n_dropped").row(
        0
    ) == (1, 2, 1)


@pytest.mark.parametrize("absent", [False, True])
def test_skip_model_leaves_the_other_models_whole(absent):
    hit = (pl.col("id") == 3) & (pl.col("model") == "b") & (pl.col("horizon") == 4)
    data = LONG.filter(~hit) if absent else LONG.with_columns(risk=pl.when(~hit).then("risk"))
    metrics = ["auc", "brier", "harrell_c", "calibration_slope", "ece", "ici"]
    result = data.horizon.evaluate(metrics, missing="skip_model", ci=0.9)
    assert_same(result.filter(model="a"), LONG.horizon.evaluate(metrics, ci=0.9).filter(model="a"))
    assert result.filter(model="b").select("estimate", "status").unique().rows() == [
        (None, "incomplete")
    ]
    for name in ("compare", "roc_curve", "decision_curve", "calibration_curve", "diagnose"):
        other = getattr(data.horizon, name)(missing="skip_model")
        assert other.filter(model="b")["status"].unique().to_list() == ["incomplete"]


def test_ineligible_subjects_need_no_prediction():
    data = LONG.with_columns(landmark=1, risk=pl.when(pl.col("time") > 1).then("risk"))
    data = data.filter((pl.col("time") > 1) | (pl.col("model") == "a"))
    expected = LONG.filter(pl.col("time") > 1).with_columns(pl.col("time") - 1).horizon.evaluate()
    assert_same(data.horizon.evaluate(landmark="landmark").drop("landmark"), expected)


@pytest.mark.parametrize("missing", ["raise", "drop"])
def test_listed_landmarks_are_separate_cohorts(missing):
    for data, risk in ((LONG, "risk"), (COHORT, WIDE)):
        each = [data.horizon.auc(risk, landmark=s, ci=0.9, by="site") for s in (0, 2)]
        together = data.horizon.auc(risk, landmark=[2, 0], ci=0.9, by="site", missing=missing)
        assert_same(together, pl.concat(each).sort("site", maintain_order=True))


def test_help_shows_the_arguments_and_an_example():
    arguments = list(inspect.signature(LONG.horizon.auc).parameters)
    assert arguments[:2] == ["risk", "ci"] and {"time", "event"} < set(arguments)
    assert ">>> cohort.horizon.auc(" in LONG.horizon.auc.__doc__
    assert "censored_at_horizon:" in ph.auc.__doc__
    with pytest.raises(TypeError, match="horizons"):
        LONG.horizon.auc(horizons=2)


def test_an_event_during_the_last_day_is_observed():
    data = pl.DataFrame(
        {"entry": date(2020, 1, 1), "on": [datetime(2020, 1, 3, 9), datetime(2020, 1, 4)]}
    )
    time = ph.Dates("entry", "on", until=date(2020, 1, 3))
    assert data.horizon.label(time=time, horizon=3 * DAY)["role"].to_list() == ["case", "censored"]


@pytest.mark.parametrize(
    "listed", [pl.Series([1.1, 3.3], dtype=pl.Float32), np.array([1.1, 3.3], "f4")]
)
def test_listed_float32_times_are_as_typed(listed):
    data = follow_up("1.1 3.3 9+", [0.9, 0.1, 0.5])
    assert data.horizon.auc(horizon=listed)["estimate"].to_list() == [1, 0.5]
    average = ph.Uniform(*np.array(listed))
    assert data.horizon.auc(horizon=listed, average=average)["estimate"].item() == close(0.75)


def test_keys_of_unusual_types():
    data = LONG.with_columns(
        pl.col("site").cast(pl.Binary), key=pl.col("id").cast(pl.String).cast(pl.Binary)
    )
    expected = LONG.horizon.auc(by="site").drop("site")
    for ids in ("key", ["key", pl.duration(days="s")]):
        assert_same(data.horizon.auc(by="site", id=ids).drop("site"), expected)


@pytest.mark.parametrize("metric", ["auc", "antolini_c"])
def test_a_null_array_is_missing(metric):
    curves = np.array([[0.1, 0.1], [0.5, 0.4], [0.7, 0.6]])
    data = pl.DataFrame({"time": [3, 1, 4], "event": True, "s": curves})
    data = data.with_columns(s=pl.when(pl.col("time") != 3).then("s"))
    risk = ph.Survival("s", times=[1, 6])
    found = data.horizon.evaluate(metric, risk=risk, horizon=2, missing="drop")
    assert found.select("estimate", "n_dropped").row(0) == (1, 1)
