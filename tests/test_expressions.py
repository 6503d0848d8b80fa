"""The `.horizon` namespace on expressions."""

import inspect
from datetime import timedelta

import definition
import polars as pl
import polars.selectors as cs
import pytest
from helpers import (
    CLOSED_FORM,
    assert_same,
    close,
    refused,
    scrambled,
    tied_cohort,
    to_long,
)

import polars_horizon as ph
from polars_horizon._input.vocabulary import DEFAULTS

COHORT = tied_cohort(120)
LONG = to_long(COHORT)


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize("options", [{"cause": 1}, {"cause": 2, "censored_at_horizon": "control"}])
def test_expressions_equal_the_methods(engine, options):
    long = scrambled(to_long(tied_cohort(80, competing=True))).lazy()
    time, keys = pl.col("time").horizon, ["site", "model", "horizon"]
    labelled = long.with_columns(
        time.role("event", "horizon", **options),
        time.ipcw("event", "horizon", **options).over("site", "model"),
    )
    assert_same(labelled.collect(engine=engine), long.horizon.label(by="site", **options).collect())
    auc = pl.col("risk").horizon.auc("time", "event", "horizon", **options)
    expected = long.horizon.auc(by="site", **options).select(*keys, auc="estimate").collect()
    assert_same(long.group_by(keys).agg(auc).sort(keys).collect(engine=engine), expected)
    windowed = long.select(*keys, auc.over(keys)).unique(keys).sort(keys)
    assert_same(windowed.collect(engine=engine), expected)


@pytest.mark.parametrize(
    ("time", "horizon"),
    [
        (pl.Series([0.1, 0.1, 9], dtype=pl.Float32), 0.1),
        (pl.Series([0.7, 0.7, 9]), pl.lit(0.7, pl.Float32)),
        (pl.Series([2, 2, 9]), 2.5),
        (
            pl.Series([timedelta(days=d) for d in (2, 2, 9)], dtype=pl.Duration("ms")),
            timedelta(days=2),
        ),
    ],
)
def test_expressions_on_other_types(time, horizon):
    data = pl.DataFrame({"time": time, "event": [True, False, False]})
    result = data.select(
        pl.col("time").horizon.role("event", horizon), pl.col("time").horizon.ipcw("event", horizon)
    )
    assert result.rows() == [("case", 1), ("censored", 0), ("control", 2)]


@pytest.mark.parametrize(
    ("pattern", "expression"),
    [
        ("as in R", pl.col("time").horizon.role("w", 2)),
        ("has the value -", pl.col("z").horizon.ipcw("event", 2)),
        ("differ in kind", pl.col("time").horizon.ipcw("event", timedelta(days=1))),
        ("`horizon` column 'z' has the value -", pl.col("time").horizon.role("event", "z")),
        (
            "`risk` column 's' has a null, NaN",
            (pl.col("s") / 0 * 0).horizon.auc("time", "event", 2),
        ),
        ("horizon varies", pl.col("risk").horizon.auc("time", "event", "horizon")),
    ],
)
def test_expressions_check_their_input(pattern, expression):
    with pytest.raises(pl.exceptions.PolarsError, match=pattern):
        LONG.select(expression)


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize("bad", range(4))
def test_a_bad_value_in_any_group_raises(engine, bad):
    data = COHORT.with_columns(pl.when(pl.col("id") != bad).then("a2"), group=pl.col("id") % 4)
    query = data.lazy().group_by("group").agg(pl.col("a2").horizon.auc("time", "event", 2))
    with refused("'a2' has a null"), ph.horizon_errors():
        query.collect(engine=engine)


@pytest.mark.parametrize("metric", CLOSED_FORM)
def test_every_native_metric_equals_its_definition(metric):
    # Weighted pairs make a large plan, so Uno's C stands for the other two.
    hard = metric not in ("harrell_c", "incident_auc(window=1)")
    data, options = tied_cohort(40, competing=hard), {"cause": 1, "weight": "w"} if hard else {}
    found = data.select(pl.col("a4").horizon.score(metric, horizon=4, **options))
    assert found.columns == [metric]
    assert found.item() == close(definition.cell(data, "a4", 4, weighted=hard).estimate(metric))


def test_a_selector_gives_a_result_for_each_column():
    data = COHORT.with_columns(y=pl.col("time") < 4, b2=(pl.col("b2") * 100).cast(pl.Int32))
    found = data.group_by("site").agg(cs.ends_with("2").horizon.score("auc", outcome="y"))
    expected = data.horizon.auc(["a2", "b2"], outcome="y", by="site")
    assert_same(found.sort("site"), expected.pivot("model", index="site", values="estimate"))
    assert data.select(pl.col("a2", "a4").horizon.auc("time", "event", 2)).columns == ["a2", "a4"]


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_windows_are_cohorts(engine):
    data = COHORT.sort("id")
    brier = pl.col("a2").horizon.score("brier", horizon=2).alias("found")
    windows = [
        data.lazy().group_by_dynamic("id", every="30i", period="60i").agg(brier, ids="id"),
        data.lazy().rolling("id", period="60i").agg(brier, ids="id").gather_every(20),
    ]
    for row in pl.concat(windows).collect(engine=engine).iter_rows(named=True):
        cohort = data.filter(pl.col("id").is_in(row["ids"]))
        expected = definition.cell(cohort, "a2", 2).estimate("brier")
        assert row["found"] == (None if expected is None else close(expected))


def test_what_an_expression_cannot_do_is_refused():
    with refused("fits a model"):
        pl.col("risk").horizon.score("calibration_slope")
    with refused("binary `outcome` has no `horizon`"):
        pl.col("risk").horizon.score("auc", outcome="y", horizon=3)
    with refused("needs probabilities"), ph.horizon_errors():
        COHORT.select(pl.col("z").horizon.score("brier", horizon=2))
    assert COHORT.clear().select(pl.col("a2").horizon.auc("time", "event", 2)).item() is None


def test_auc_takes_what_score_does():
    risk, weighted = pl.col("a2").horizon, {"outcome": "s", "weight": "w"}
    found = COHORT.select(a=risk.auc(**weighted), b=risk.score("auc", **weighted)).row(0)
    assert found == (close(COHORT.horizon.auc("a2", **weighted)["estimate"].item()),) * 2
    by_default = LONG.filter(model="a", horizon=2).select(pl.col("risk").horizon.auc()).item()
    assert by_default == close(definition.cell(COHORT, "a2", 2).estimate("auc"))


@pytest.mark.parametrize("option", DEFAULTS)
def test_a_shared_option_is_taken_or_refused_by_name(option):
    for method in (pl.col("x").horizon.auc, pl.col("x").horizon.ipcw):
        if option not in inspect.signature(method).parameters:
            with refused(f"does not take `{option}`"):
                method(**{option: "other"})


def test_other_arguments_are_refused():
    with refused("only a column as `time`"):
        pl.col("risk").horizon.auc(time=ph.Dates("start", "end", until="until"))
    with pytest.raises(TypeError, match="horizons"):
        pl.col("risk").horizon.auc(horizons=2)


def test_controls_reach_an_expression():
    data, options = tied_cohort(60, competing=True), {"cause": 1, "controls": "event_free"}
    found = data.select(pl.col("a4").horizon.auc(horizon=4, **options)).item()
    assert found == close(data.horizon.auc("a4", horizon=4, **options)["estimate"].item())


def test_the_remedies_for_a_null_risk_work():
    holed = COHORT.with_columns(s2=pl.when(pl.col("id") % 5 > 0).then(1 - pl.col("a2")))

    def brier(**options):
        with ph.horizon_errors():
            return holed.select((1 - pl.col("s2")).horizon.score("brier", horizon=2, **options))

    with refused("^`risk` column 's2' has a null, NaN or absent value where 'horizon' is 2"):
        brier()
    complete = definition.cell(holed.drop_nulls("s2"), "a2", 2).estimate("brier")
    assert brier(missing="drop").item() == close(complete)
    assert brier(missing="skip_model").item() is None


def test_a_dropped_subject_has_no_label():
    holed = COHORT.with_columns(pl.when(pl.col("id") % 5 > 0).then("event"))
    time, options = pl.col("time").horizon, {"horizon": 2, "missing": "drop", "weight": "w"}
    found = holed.select("id", time.role(**options), time.ipcw(**options))
    assert_same(found.drop_nulls(), holed.horizon.label(**options).select(found.columns))


def test_grades_are_scored_by_their_order_and_never_by_their_text():
    data = pl.DataFrame({"y": [1, 1, 0, 0], "text": ["1", "2", "2", "3"]})
    data = data.with_columns(grade=pl.col("text").cast(pl.Enum(["3", "2", "1"])))
    assert data.select(pl.col("grade").horizon.auc(outcome="y")).item() == 0.875
    for column, metric in (("grade", "brier"), ("text", "auc")):
        with refused(f"'{column}' does not hold numbers"), ph.horizon_errors():
            data.select(pl.col(column).horizon.score(metric, outcome="y"))


@pytest.mark.parametrize("metric", ["auc", "uno_c", "brier"])
def test_times_just_past_the_horizon_stay_past_it(metric):
    data = COHORT.with_columns(pl.col("time") + pl.col("id") % 2 * 4.5e-16)
    found = data.select(pl.col("a2").horizon.score(metric, horizon=2)).item()
    assert found == close(definition.cell(data, "a2", 2).estimate(metric))


def test_decimal_risks():
    brier = pl.col("a2").horizon.score("brier", horizon=2)
    decimals = COHORT.with_columns(pl.col("a2").cast(pl.Decimal(5, 2)))
    assert decimals.select(brier).item() == close(COHORT.select(brier).item())


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_no_groups_give_no_rows(engine):
    query = LONG.clear().lazy().group_by("model").agg(pl.col("risk").horizon.auc(horizon=2))
    assert query.collect(engine=engine).is_empty()


def test_an_enum_excuses_a_group_without_the_cause():
    data = pl.DataFrame(
        {"time": [1, 2, 5], "event": ["moved", "censored", "censored"], "risk": 0.5}
    )

    def brier(labels, cause="dead"):
        typed = data.cast({"event": pl.Enum(labels)}) if labels else data
        with ph.horizon_errors():
            return typed.select(
                pl.col("risk").horizon.score("brier", horizon=3, cause=cause)
            ).item()

    with refused("No cohort has the label 'dead'.*cast the column to an Enum"):
        brier(None)
    assert brier(["dead", "moved", "censored"]) == close(0.25)
    with refused("No cohort has the label 'daed'"):
        brier(["dead", "moved", "censored"], "daed")


@pytest.mark.parametrize("dtype", [pl.Boolean, pl.Int8, pl.Float64])
def test_a_text_cause_needs_text_events(dtype):
    with refused("differ in kind"), ph.horizon_errors():
        COHORT.cast({"event": dtype}).select(pl.col("a2").horizon.auc(horizon=2, cause="dead"))


def test_an_expression_has_one_horizon():
    with refused("takes a column, or one number"):
        pl.col("risk").horizon.auc(horizon=[1, 2])


def test_columns_that_are_filtered_differently_are_refused():
    data = tied_cohort(40).with_columns(kept=pl.col("id") > 9)
    risk, outcome = pl.col("a4"), pl.col("event")
    for ours, theirs in ((risk.filter("kept"), outcome), (risk, outcome.filter("kept"))):
        with pytest.raises(ph.HorizonError, match="differ in length"), ph.horizon_errors():
            data.group_by("site").agg(ours.horizon.auc(outcome=theirs))
    alike = data.select(risk.filter("kept").horizon.auc(outcome=outcome.filter("kept")))
    assert alike.equals(data.filter("kept").select(risk.horizon.auc(outcome=outcome)))
