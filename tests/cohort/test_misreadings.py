"""Input that has a plausible wrong reading gets the right one, or an error that names the cause."""

import pickle
from datetime import datetime, timedelta

import duckdb
import pandas as pd
import polars as pl
import pytest
from helpers import WIDE, assert_same, close, follow_up, refused, scrambled, tied_cohort, to_long

import polars_horizon as ph

COHORT = tied_cohort(60)
LONG = to_long(COHORT)
SIMULATED = ph.simulate(300, models=["a", "b"], horizons=[1, 2, 3])
INF = float("inf")


def test_codes_from_r():
    coded = LONG.with_columns(pl.col("event") + 1)
    with refused("as in R, pass `cause=2` and `censored=1`.*`censored=0`"):
        coded.horizon.auc(cause=2, by="site")
    assert_same(coded.horizon.auc(cause=2, censored=1), LONG.horizon.auc())
    reversed_codes = LONG.with_columns(event=1 - pl.col("event"))
    assert_same(reversed_codes.horizon.auc(cause=0, censored=1), LONG.horizon.auc())
    roles = coded.horizon.label(cause=2, censored=0)["role"]
    assert set(roles) == {"case", "competing", "control"}
    with refused("value 0.0, which would count as a competing"):
        LONG.horizon.auc(cause=2, censored=1)
    with refused("whole number"):
        LONG.horizon.auc(cause=1.5)
    with refused("Name the code of the event"):
        coded.horizon.auc(censored=1)


@pytest.mark.parametrize("label", ["[Not Available]", "N/A", "unknown", "Lost to follow-up"])
def test_a_label_that_is_no_event_does_not_compete(label):
    data = follow_up("1 2 3 9").with_columns(event=pl.Series(["dead", label, "moved", "alive"]))
    with refused("would count as a competing event"):
        data.horizon.label(horizon=5, cause="dead", censored="alive")
    labels = data.horizon.label(horizon=5, cause="dead", censored=["alive", label])
    assert labels["role"].to_list() == ["case", "censored", "competing", "control"]


def test_survival_and_risk_swapped():
    survival = scrambled(SIMULATED).with_columns(
        risk=pl.when(pl.col("model") == "b").then(1 - pl.col("risk")).otherwise("risk")
    )
    arrays = SIMULATED.filter(model="a").group_by("id", "time", "event").agg("risk")
    with refused("falls with the horizon.*swapped"), ph.horizon_errors():
        survival.lazy().horizon.brier().collect()
    with refused("falls with the horizon"):
        arrays.horizon.brier(1 - pl.col("risk"), horizon=[1, 2, 3])
    with refused("rises with time.*swapped"):
        SIMULATED.horizon.auc(ph.Survival("risk"))
    with refused("rises with time"):
        arrays.head(3).horizon.auc(ph.Survival("risk", times=[1, 2, 3]), horizon=2)
    # Scores of separate models may have any trend, and so may a minority of risks.
    assert survival.horizon.auc()["status"].unique().to_list() == ["ok"]
    some = pl.when(pl.col("id") % 2 == 0).then(1 - pl.col("risk")).otherwise("risk")
    assert SIMULATED.horizon.brier(some)["status"].unique().to_list() == ["ok"]


def test_subjects_without_time_and_event():
    def blank(where):
        return LONG.with_columns(pl.when(~where).then(pl.col(name)) for name in ("time", "event"))

    result = blank(pl.col("id") < 5).horizon.auc(missing="drop")
    assert_same(
        result,
        LONG.filter(pl.col("id") >= 5).horizon.auc().with_columns(n_dropped=pl.lit(5, pl.Int64)),
    )
    with refused("null for a subject without an event"):
        blank(pl.col("event") == 0).horizon.auc(missing="drop")


def test_models_with_different_subjects():
    arms = SIMULATED.filter((pl.col("id") % 2 == 0) == (pl.col("model") == "a"))
    with refused("mostly different subjects.*A/B") as error:
        arms.horizon.auc()
    assert "drop" not in str(error.value)
    start = datetime(2025, 1, 1) + pl.duration(minutes=5 * (pl.col("model") == "b"))
    with refused("scored at different moments"):
        dates = ph.Dates(start, pl.lit(None), until=datetime(2026, 1, 1))
        SIMULATED.filter(horizon=1).drop("horizon").horizon.auc(time=dates, horizon="1mo")


def test_a_column_of_values_as_a_key():
    data = ph.simulate(30_000, models=1, horizons=1).drop("horizon", "model")
    with refused("'time' is both `time` and `horizon`"):
        data.lazy().horizon.auc(horizon="time")
    with refused("'risk' is both `risk` and `model`"):
        data.lazy().horizon.auc(horizon=1, model="risk")
    for missing in ("raise", "drop"):
        with refused("none has more than 1 of the 30000"):
            data.horizon.auc(horizon="true_risk", missing=missing)


def test_one_subject_twice_in_the_place_of_another():
    hit = (pl.col("id") == 8) & (pl.col("model") == "b")
    data = pl.concat([LONG.filter(~hit), LONG.filter(id=7, model="b")])
    with refused("value 7 more than once"):
        data.horizon.auc(missing="drop")


def test_limits_are_met_at_once():
    with refused("10,000,000 listed cells"):
        COHORT.horizon.auc("a2", horizon=range(10**7))
    data = ph.simulate(501, models=1, horizons=1).with_columns(name=pl.format("n{}", "id"))
    with refused("'name' has 501 levels"):
        data.horizon.auc(censoring=ph.Cox("name"))


def test_infinite_scores_and_one_column_arrays():
    data = follow_up("1 2 3 8+ 9+ 9+", [INF, 1.0, -INF, INF, 0.0, -INF])
    ranked = data.with_columns(pl.col("risk").rank("dense"))
    options = {"metrics": ["auc", "harrell_c", "uno_c"], "horizon": [2, 5], "ci": 0.9}
    assert_same(data.horizon.evaluate(**options), ranked.horizon.evaluate(**options))
    assert data.horizon.auc(pl.concat_arr("risk"), horizon=5)["estimate"].item() == close(5 / 9)


def test_a_column_wins_over_a_duration():
    data = follow_up("1 3 9+", [0.9, 0.1, 0.5]).with_columns(pl.lit(5).alias("30d"))
    assert data.horizon.auc(horizon="30d", id=None)["30d"].item() == 5


def test_pandas():
    frame = COHORT.to_pandas()
    with refused("more than once"):
        pd.concat([frame, frame]).set_index("id").pipe(ph.auc, WIDE)
    expected = COHORT.horizon.auc(WIDE, censoring=ph.Cox(pl.col("w").cast(pl.String)), by="s")
    categories = frame.astype({"w": "category", "s": "category"})
    assert_same(ph.auc(categories, WIDE, censoring=ph.Cox("w"), by="s"), expected)
    keys = frame.assign(
        month=pd.period_range("2025-01", periods=2, freq="M")[frame["s"]],
        band=pd.cut(frame["s"] * 10 + 8, [2, 10, 20]),
    )
    result = ph.auc(keys, "a2", horizon=2, by=["band", "month"])
    assert result.select("band", "month").rows() == [
        ("(2, 10]", "2025-01"),
        ("(10, 20]", "2025-02"),
    ]


def test_sql_intervals():
    relation = duckdb.from_arrow(COHORT.to_arrow()).select(
        "to_days(time::int) as time, event, a2, null::interval as unused"
    )
    result = ph.auc(relation, "a2", horizon=timedelta(days=2))
    assert result["estimate"].item() == close(LONG.horizon.auc()["estimate"][0])


def test_errors_travel_whole():
    data = LONG.with_columns(pl.lit(-1).alias("a {b}\n"))
    config = pl.Config(fmt_table_cell_list_len=0, fmt_str_lengths=1)
    with config, refused("value -1") as caught, ph.horizon_errors():
        data.lazy().horizon.auc(weight="a {b}\n").sink_batches(print)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.kind, str(error)) == ("bad_weight", str(caught.value))
    assert error.arguments == {"option": "weight", "column": "a {b}\n", "value": "-1.0"}
    assert error.worded(lambda name, value: f"--{name}").startswith("--weight column")
    assert error.worded(lambda *option: "=".join(option), "{@by:{value}}") == "by=-1.0"


@pytest.mark.parametrize(("dtype", "error"), [(pl.Float32, 1.2e-7), (pl.Float64, 2.3e-16)])
def test_a_probability_outside_by_rounding_is_at_the_bound(dtype, error):
    def cohort(beyond):
        p = pl.Series([-beyond, 0.25, 1 + beyond, 0.0, 1.0, 0.5], dtype=dtype)
        return follow_up("1 2 3 6 7 8").with_columns(p=p)

    for metrics, risk in ((["auc"], ph.Survival("p")), (["auc", "brier"], "p")):
        score = {"metrics": metrics, "risk": risk, "horizon": 4}
        assert ph.evaluate(cohort(error), **score).equals(ph.evaluate(cohort(0), **score))
        with refused(r"probabilities in \[0, 1\]"):
            ph.evaluate(cohort(100 * error), **score)
    brier = pl.col("p").horizon.score("brier", horizon=4)
    assert cohort(error).select(brier).item() == cohort(0).select(brier).item()


def test_tiny_scores_are_not_taken_for_rounding():
    tiny = follow_up("1 2 6 7").with_columns(risk=pl.Series([-1e-9, -2e-9, -3e-9, -4e-9]))
    assert tiny.cast({"risk": pl.Float32}).horizon.auc(horizon=4)["estimate"].item() == 1


def test_a_supplied_probability_outside_by_rounding_is_at_the_bound():
    def brier(g):
        data = follow_up("1 2 6 7", [0.9, 0.2, 0.4, 0.1]).with_columns(g=pl.lit(g, pl.Float32))
        return data.horizon.brier(horizon=4, censoring=ph.Supplied("g", "g"))

    assert brier(1 + 1.2e-7).equals(brier(1.0))


def test_a_null_in_a_compound_id_of_long_data():
    holed = LONG.with_columns(part=pl.when(pl.col("id") > 2).then(1))
    with refused("has a null. Fill it in"):
        holed.horizon.auc(id=["id", "part"])


@pytest.mark.parametrize("cause", [None, 1])
def test_a_null_start_is_named(cause):
    day = datetime(2020, 1, 1)
    data = pl.DataFrame({"entered": [day, None, day], "died": [day + timedelta(1), None, None]})
    data = data.with_columns(risk=pl.Series([0.9, 0.5, 0.1]), event=pl.Series([1, 0, 0]))
    options = {"time": ph.Dates("entered", "died", until=day + timedelta(9)), "cause": cause}
    with refused("^`time` column 'entered' has a null"):
        data.horizon.auc(horizon="5d", **options)
    assert data.horizon.auc(horizon="5d", missing="drop", **options)["estimate"].item() == 1


def test_dropping_from_a_frame_that_has_nothing_else_to_check():
    data = pl.DataFrame({"outcome": [True, False, True], "risk": [0.9, 0.1, None]})
    assert data.horizon.auc(missing="drop").select("estimate", "n_dropped").row(0) == (1, 1)
