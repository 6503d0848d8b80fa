"""Bad input is refused with its cause and remedy, at the call or on collecting."""

import pickle
from datetime import timedelta

import polars as pl
import pytest
from helpers import ALL, WIDE, follow_up, refused, tied_cohort, to_long

import polars_horizon as ph

COHORT = tied_cohort(30)
LONG = to_long(COHORT)
TEXT = LONG.with_columns(pl.col("event").replace_strict({0: "alive", 1: "dead"}))
NAN, INF = float("nan"), float("inf")
ONE_ROW = (pl.col("id") == 7) & (pl.col("model") == "b") & (pl.col("horizon") == 4)


def with_value(column, value, where=pl.col("id") == 7, data=LONG):  # noqa: B008
    return data.with_columns(pl.when(where).then(pl.lit(value)).otherwise(column).alias(column))


BAD_VALUES = {
    "'risk' has a null, NaN.*'model' is b.*drop": (with_value("risk", NAN, ONE_ROW), {}),
    "'a2' has a null, NaN": (with_value("a2", None, data=COHORT), {"risk": WIDE}),
    "'risk' has the value inf.*Convert": (with_value("risk", INF), {}),
    r"value 1.5.*\[0, 1\]": (with_value("risk", 1.5), {}),
    "value -0.5.*Survival": (
        with_value("risk", -0.5),
        {"risk": ph.Survival("risk"), "metrics": "auc"},
    ),
    "lose their order": (LONG.with_columns(risk=pl.col("id") + 2**60), {"metrics": "auc"}),
    "'time' has the value -1": (with_value("time", -1), {}),
    "'time' has the value inf": (with_value("time", INF), {}),
    "without an event.*ph.Dates": (
        with_value("time", None, pl.col("event") == 0),
        {"missing": "drop"},
    ),
    "'time' has a null.*drop": (with_value("time", None, pl.col("event") == 1), {}),
    "'event' has a null": (with_value("event", None), {"missing": "skip_model"}),
    "value 2.*as in R.*competing": (LONG.with_columns(pl.col("event") + 1), {}),
    "value 0.5.*whole numbers": (with_value("event", 0.5), {"cause": 1}),
    "'outcome' has the value 2": (
        COHORT.with_columns(outcome="w"),
        {"risk": "a2", "outcome": "outcome"},
    ),
    "such as 'alive'.*`censored`": (
        LONG.with_columns(pl.col("event").replace_strict({0: "alive", 1: "dead"})),
        {"cause": "dead"},
    ),
    "No cohort has the label 'died'": (
        LONG.with_columns(pl.col("event").replace_strict({0: "censored", 1: "dead"})),
        {"cause": "died"},
    ),
    "label 'Dead ', which would count": (
        with_value("event", "Dead ", data=TEXT),
        {"cause": "dead", "censored": "alive"},
    ),
    "label '', which would count": (
        with_value("event", "", data=TEXT),
        {"cause": "dead", "censored": "alive"},
    ),
    "some risks are for another": (LONG.filter(horizon=2), {"horizon": 4}),
    "drawn again in each repeat": (
        LONG.with_columns(fold=pl.col("id") % pl.col("horizon")),
        {"metrics": "auc", "horizon": 2, "repeat": "horizon", "by": "fold"},
    ),
    "-2d where 'id' is 0. Follow-up cannot end before": (
        COHORT.with_columns(time=timedelta(days=-2)),
        {"risk": "a2", "horizon": timedelta(days=1)},
    ),
    "'horizon' has the value -1": (with_value("horizon", -1, pl.col("horizon") == 2), {}),
    "'horizon' has the value null": (with_value("horizon", None, pl.col("horizon") == 2), {}),
    "'z' has the value -": (LONG, {"landmark": "z"}),
    "'model' has a null": (with_value("model", None, pl.col("model") == "a"), {}),
    "'id' has a null": (with_value("id", None), {}),
    "'id' has the value 7 more than once.*repeat.*cluster": (
        pl.concat([LONG, LONG.filter(ONE_ROW)]),
        {},
    ),
    "value 7 more than once.*Start/stop": (
        pl.concat([LONG, LONG.filter(id=7).with_columns(pl.col("time") + 1)]),
        {},
    ),
    "value 7 more than once": (with_value("id", 7, pl.col("id") == 8, COHORT), {"risk": WIDE}),
    "value 0 more than once": (LONG, {"metrics": "auc", "horizon": 2}),
    "does not filter the rows": (LONG, {"metrics": "uno_c", "horizon": None, "id": None}),
    "'id' is 7 has no row where 'model' is b and 'horizon' is 4.*missing.*by": (
        LONG.filter(~ONE_ROW),
        {},
    ),
    "'id' is 7 differ in 'time'. All": (with_value("time", 77, ONE_ROW), {"missing": "drop"}),
    "subjects of two cells differ": (with_value("time", 77, ONE_ROW), {"id": None}),
    "'w' has the value -1": (with_value("w", -1), {"weight": "w", "censoring": ph.Cox("z")}),
    "`strata` column 's' has a null": (with_value("s", None), {"censoring": ph.KaplanMeier("s")}),
    "`cluster` column 'family' has a null": (with_value("family", None), {"cluster": "family"}),
    "'z' has the value inf": (with_value("z", INF), {"censoring": ph.Cox("z")}),
    "`at_time` column 'w' has the value 2": (LONG, {"censoring": ph.Supplied("w", "risk")}),
    "`at_horizon` .'w'. has the value 2": (LONG, {"censoring": ph.Supplied("s", "w")}),
    "null or NaN for an event": (LONG, {"censoring": ph.Supplied(pl.lit(NAN), "risk")}),
    "null or NaN for a control": (LONG, {"censoring": ph.Supplied("s", pl.lit(NAN))}),
    "censoring `data`: `time`": (LONG, {"censoring": ph.KaplanMeier(data=follow_up("-1 2"))}),
    "has 1 entries in a row, for 2": (COHORT, {"risk": pl.concat_list("a2"), "horizon": [2, 4]}),
    "Horizon 4.0 is beyond": (LONG, {"risk": ph.Survival(pl.concat_arr("risk"), times=[3])}),
    "outside `bins`": (LONG, {"metrics": "ece", "bins": [0.3, 1]}),
    "never extrapolate": (LONG, {"average": ph.Uniform(1, 4)}),
    "discrete.*never extrapolate": (LONG, {"average": ph.Discrete({2: 1, 3: 1, 4: 1})}),
    "total more than 0": (LONG.filter(horizon=2), {"average": ph.Uniform()}),
    "negative value": (LONG, {"average": ph.Continuous(lambda t: t - 3)}),
    "no finite integral": (LONG, {"average": ph.Continuous(lambda t: 1 / (t - 2))}),
    "'risk' has the value -inf": (with_value("risk", -INF), {"ci": ph.Bootstrap(replicates=5)}),
}


@pytest.mark.parametrize("pattern", BAD_VALUES)
def test_bad_values(pattern):
    data, options = BAD_VALUES[pattern]
    with refused(pattern) as eager:
        data.horizon.evaluate(**options)
    plan = data.lazy().horizon.evaluate(**options)
    for engine in ("streaming", "in-memory"):
        with refused(pattern) as lazy:
            plan.collect(engine=engine)
        assert (lazy.value.kind, str(lazy.value)) == (eager.value.kind, str(eager.value))


@pytest.mark.parametrize(
    "name",
    [
        "auc",
        "compare",
        "calibration",
        "concordance",
        "label",
        "roc_curve",
        "decision_curve",
        "calibration_curve",
        "diagnose",
    ],
)
def test_no_query_on_a_lazy_result_escapes_the_checks(name):
    plan = getattr(with_value("time", -1).lazy().horizon, name)(by="site")
    queries = [plan.head(1), plan.select(pl.len()), plan.select("model"), plan.filter(model="b")]
    for query in queries:
        with refused("has the value -1"):
            query.collect()


NEGATIVE = "`time` column 'time' has the value -1.0"


@pytest.mark.parametrize("kind", ["parquet", "csv", "ipc", "ndjson"])
def test_a_sink_raises_just_the_message(kind, tmp_path):
    plan = with_value("time", -1).lazy().horizon.auc()
    plan = pickle.loads(pickle.dumps(plan.filter(model="a").select("estimate").sort("estimate")))
    with refused(f"^{NEGATIVE}.*not negative.$"):
        getattr(plan, f"sink_{kind}")(tmp_path / "result")


@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
def test_elsewhere_the_message_is_the_first_line_of_the_error(engine):
    bad = with_value("time", -1).lazy()
    plan, auc = bad.horizon.auc(), pl.col("risk").horizon.score("auc")
    for query in (pl.concat([plan, plan]), bad.group_by("model", "horizon").agg(auc)):
        with pytest.raises(pl.exceptions.PolarsError) as raw:
            query.collect(engine=engine)
        with refused(NEGATIVE) as plain, ph.horizon_errors():
            query.collect(engine=engine)
        assert str(raw.value).splitlines()[0] == f"Invalid argument or data: {plain.value}"


def test_other_errors_of_a_lazy_result_stay_as_they_are():
    with pytest.raises(pl.exceptions.ColumnNotFoundError):
        LONG.lazy().horizon.auc().select("nope").collect()


BAD_CALLS = {
    "column 'nope'.*It has 'id'": {"risk": "nope"},
    "nope": {"weight": pl.col("nope") * 2},
    "'site' has type String": {"risk": "site"},
    "selects no column": {"risk": []},
    "names the model 'a2' twice": {"risk": ["a2", "a2"]},
    "gives the model 'a' 2 columns": {"risk": {"a": ["a2", "a4"]}},
    "value -1": {"horizon": -1},
    "value None": {"horizon": [1, None]},
    "value nan": {"horizon": NAN},
    "repeated value 2": {"horizon": [2, 2.0]},
    "only concordance": {"horizon": None},
    "Duration but `time` is a number": {"horizon": timedelta(days=1)},
    "mixes numbers and timedeltas": {"horizon": [1, timedelta(days=1)]},
    "no column for horizon 3": {"risk": WIDE, "horizon": 3},
    "probability for each horizon": {"horizon": [2, 4]},
    "probability for each landmark": {"landmark": [0, 1]},
    "2 entries in a row, for 3": {"risk": pl.concat_arr("a2", "a4"), "horizon": [2, 4, 5]},
    "beyond the end": {"risk": ph.Survival(pl.concat_arr("a2"), times=[1])},
    "cumulative incidence": {"risk": ph.Survival("a2"), "cause": 1},
    "binary `outcome` has no `horizon`": {"outcome": "event"},
    "holds text": {"event": "site"},
    "not the values of a Series": {"event": COHORT["event"]},
    "`by` column 's' has type Struct": {"by": pl.struct("s")},
    "positive code": {"cause": 0},
    "Choose from 'raise'": {"missing": "ignore"},
    "ph.KaplanMeier": {"censoring": "km"},
    "unknown name 'roc'": {"metrics": "roc"},
    "window=": {"metrics": "incident_auc"},
    "level is 95": {"ci": 95},
    "level is True": {"ci": True},
    "Pass `ci`": {"band": True},
    "ph.Uniform": {"average": "mean"},
    "increasing edges": {"bins": [0, 1, 0.5]},
    "own column 'status'": {"by": pl.col("s").alias("status")},
    "limit is 1,000 bins": {"bins": 10**9},
    "limit is 100,000 listed cells": {
        "metrics": "auc",
        "horizon": range(1000),
        "landmark": range(1000),
    },
}


@pytest.mark.parametrize("pattern", BAD_CALLS)
def test_bad_calls_fail_before_any_data_is_read(pattern):
    with refused(pattern):
        COHORT.lazy().horizon.evaluate(**{"risk": "a2", "horizon": 2} | BAD_CALLS[pattern])


def test_long_data_needs_an_id_for_pairing():
    anonymous = LONG.drop("id").lazy().horizon
    with refused("id=None"):
        anonymous.auc()
    with refused("`compare` follows subjects"):
        anonymous.compare(id=None)
    for options in (
        {"missing": "drop"},
        {"ci": 0.9, "band": True},
        {"ci": 0.9, "average": ph.Uniform()},
    ):
        with refused("rules out"):
            anonymous.auc(id=None, **options)


@pytest.mark.parametrize("ci", [0.95, ph.Bootstrap(replicates=2)])
@pytest.mark.parametrize("censoring", [ph.KaplanMeier("s"), ph.Cox(["s", "site"])])
@pytest.mark.parametrize("column", ["time", "event", "w", "s", "family"])
def test_a_null_raises_whatever_is_computed_from_it(column, censoring, ci):
    is_case = pl.col("id") == LONG.filter(event=1)["id"][0]
    data = LONG.with_columns(pl.when(~is_case).then(column))
    options = {"weight": "w", "cluster": "family", "censoring": censoring, "window": 1}
    with refused(f"'{column}' has a null"):
        data.horizon.evaluate(ALL, ci=ci, **options)


def test_a_negative_time_raises_before_pairs_are_counted():
    data = pl.DataFrame({"time": [2.0, -4.0, 4.0], "event": [0, 0, 1], "risk": [0.25, 0.5, 0.75]})
    with refused("has the value -4"):
        data.horizon.concordance(horizon=5, ci=0.95)


def test_null_strata_raise_before_they_are_met():
    data = COHORT.with_columns(s=pl.when(pl.col("id") % 2 == 0).then("s"))
    for size in (3, 5, 30):
        with refused("'s' has a null"):
            options = {"horizon": 4, "censoring": ph.KaplanMeier("s"), "ci": 0.95}
            data.sort("id").head(size).horizon.concordance("a2", **options)


def test_the_reference_must_be_a_model():
    with refused("the `reference` model 'c'"):
        LONG.horizon.compare(reference="c")
    with refused("Choose from .'a', 'b'."):
        COHORT.lazy().horizon.compare(risk=WIDE, reference="c")
    with refused("holds text"):
        LONG.horizon.compare(reference=1)
    with refused("two models"):
        LONG.filter(model="a").horizon.compare()
    with refused("limit is 20,000 pairs"):
        ph.simulate(5, models=201, horizons=1).horizon.compare()


@pytest.mark.parametrize(
    ("pattern", "build"),
    [
        ("finite positive total", lambda: ph.Discrete({1: 0})),
        ("non-negative", lambda: ph.Piecewise([1, 2, 3], [2, -1])),
        ("one more than", lambda: ph.Piecewise([1, 2], [1, 1])),
        ("before the `end`", lambda: ph.Uniform(3, 1)),
        ("limit is 100,000 replicates", lambda: ph.Bootstrap(replicates=10**7)),
        ("Cannot read a dict", lambda: ph.auc({})),
        ("table of estimates", lambda: LONG.horizon.average()),
        ("needs the predictions", lambda: LONG.horizon.auc().horizon.average(ph.EventWeighted())),
        ("twice in one curve", lambda: LONG.horizon.evaluate().drop("metric").horizon.average()),
        ("overwrite the column 'role'", lambda: LONG.with_columns(role=1).horizon.label()),
    ],
)
def test_other_refusals(pattern, build):
    with refused(pattern):
        build()


def test_outcomes_swapped_between_two_subjects_of_one_cell():
    data = ph.simulate(2, models=2, horizons=1).with_columns(time=1.0)
    with refused("differ in 'event'"):
        data.with_columns(event=pl.Series([True, False, False, True])).horizon.auc()
