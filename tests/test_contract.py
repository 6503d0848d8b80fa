"""Properties that hold for every metric, input shape and study design."""

import subprocess
import sys

import definition
import numpy as np
import polars as pl
import pytest
from helpers import (
    ALL,
    CLOSED_FORM,
    HORIZONS,
    WIDE,
    assert_same,
    close,
    scrambled,
    tied_cohort,
    to_long,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.io.plugins import register_io_source

import polars_horizon as ph

RANK = [
    name
    for name in ALL
    if not ph.Metric(name).needs_probability and "threshold" not in name and "cutoff" not in name
]
CENSORING = {"km": ph.KaplanMeier(), "strata": ph.KaplanMeier("s"), "cox": ph.Cox(["z", "s"])}
DESIGNS = {name: {"censoring": model} for name, model in CENSORING.items()}
DESIGNS["entry"] = {"entry": "entry"}
# On a lazy frame these make large plans, so they are run only where their plans differ.
PAIRED = ["harrell_c", "uno_c", "incident_auc(window=1)"]
UNPAIRED = [name for name in ALL if name not in PAIRED]


def evaluation(metrics):
    return lambda f, **o: ph.evaluate(f, metrics, ci=0.95, band=True, **o)


QUERIES = {
    "evaluate": evaluation(UNPAIRED),
    "compare": lambda f, **o: ph.compare(f, ["auc", "ipa"], average=ph.EventWeighted(), **o),
    "bootstrap": lambda f, **o: ph.brier(f, ci=ph.Bootstrap(replicates=20), **o),
    "resampled average": lambda f, **o: ph.auc(
        f, average=ph.EventWeighted(), ci=ph.Bootstrap(replicates=5), **o
    ),
    "roc_curve": lambda f, **o: ph.roc_curve(f, **o),
    "decision_curve": lambda f, **o: ph.decision_curve(f, thresholds=[0.2, 0.5], ci=0.9, **o),
    "calibration_curve": lambda f, **o: ph.calibration_curve(f, bins=3, ci=0.9, **o),
    "smooth": lambda f, **o: ph.calibration_curve(f, smooth=True, ci=0.9, **o),
    "diagnose": lambda f, **o: ph.diagnose(f, **o),
}
WITH_PAIRS = QUERIES | {"evaluate": evaluation(ALL)}


@pytest.mark.parametrize("name", QUERIES)
@pytest.mark.parametrize("design", DESIGNS)
def test_shape_order_engine_and_grouping_do_not_matter(name, design):
    assert_invariant(QUERIES[name], design)


@pytest.mark.parametrize(
    ("design", "metrics"), [("km", PAIRED), ("strata", "uno_c"), ("entry", "uno_c")]
)
def test_nor_do_they_for_pairs(design, metrics):
    assert_invariant(evaluation(metrics), design)


def assert_invariant(query, design):
    wide = tied_cohort(200, competing=True)
    options = {"weight": "w", "cause": 1, "landmark": 1, **DESIGNS[design]}
    expected = query(wide, risk=WIDE, by="site", **options)
    assert "ok" in expected["status"]
    plan = query(scrambled(to_long(wide)).lazy(), by="site", **options)
    for engine in ("in-memory", "streaming"):
        assert_same(plan.collect(engine=engine), expected)
    alone = query(scrambled(wide.filter(site="south")), risk=WIDE, **options)
    assert_same(alone, expected.filter(site="south").drop("site"))


@pytest.mark.parametrize("name", QUERIES)
@pytest.mark.parametrize("options", [{}, {"by": "site"}, {"entry": "entry"}], ids=str)
def test_empty_input_gives_an_empty_result_of_the_same_schema(name, options):
    query, wide = WITH_PAIRS[name], tied_cohort(40)
    for data, risk in ((wide, WIDE), (to_long(wide), "risk")):
        full = query(data, risk=risk, **options)
        assert_same(query(data.clear(), risk=risk, **options), full.clear())
        assert QUERIES[name](data.lazy(), risk=risk, **options).collect_schema() == full.schema


@pytest.mark.parametrize("name", QUERIES)
@pytest.mark.parametrize("design", DESIGNS)
def test_a_hopeless_cohort_has_a_status_and_spoils_no_other(name, design):
    wide = tied_cohort(80).with_columns(site=pl.lit("full"))
    one = wide.head(1).with_columns(entry=0.0)
    hopeless = [
        one.with_columns(site=pl.lit("ineligible"), time=0.5 if design == "entry" else 0.0),
        one.with_columns(site=pl.lit("lost"), time=2.0, event=pl.lit(0, pl.Int64)),
        one.with_columns(site=pl.lit("weightless"), time=9.0, w=pl.lit(0, pl.Int64)),
    ]
    if design == "entry":
        hopeless.append(one.with_columns(site=pl.lit("late"), entry=7.0, time=9.0))
    options = {"risk": WIDE, "by": "site", "landmark": 1, "weight": "w", **DESIGNS[design]}
    result = WITH_PAIRS[name](pl.concat([wide, *hopeless]), **options)
    assert_same(result.filter(site="full"), WITH_PAIRS[name](wide, **options))
    assert result["site"].n_unique() == 1 + len(hopeless)
    assert "ok" not in result.filter(pl.col("site") != "full")["status"]
    assert not result.select(pl.any_horizontal(pl.col(pl.Float64).is_nan().any())).item()


@pytest.mark.parametrize("censoring", CENSORING)
def test_integer_weights_are_repeated_rows_and_their_scale_is_irrelevant(censoring):
    wide = tied_cohort(120, competing=True)
    options = {"risk": WIDE, "cause": 1, "censoring": CENSORING[censoring], "window": 1, "bins": 3}
    repeated = wide.with_columns(copy=pl.int_ranges("w")).explode("copy").drop("id")
    weighted = wide.horizon.evaluate(ALL, weight="w", ci=0.95, **options)
    # A count is of subjects, and interpolated quantiles depend on how many there are.
    alike = ~pl.col("metric").str.contains("count|e50|e90")
    assert_same(
        weighted.filter(alike).select("estimate"),
        repeated.horizon.evaluate(ALL, **options).filter(alike).select("estimate"),
    )
    assert_same(
        wide.horizon.evaluate(ALL, weight=pl.col("w") / 7e170, ci=0.95, **options), weighted
    )
    assert weighted["n"].unique().to_list() == [120]


def test_weightless_subjects_change_no_estimate():
    wide = tied_cohort(120).with_columns(pl.col("w") - 1)
    options = {"risk": WIDE, "weight": "w", "window": 1, "bins": 3}
    metrics = [name for name in ALL if "count" not in name]
    without = wide.filter(pl.col("w") > 0).horizon.evaluate(metrics, **options)
    assert_same(
        wide.horizon.evaluate(metrics, **options).select("estimate"), without.select("estimate")
    )


@pytest.mark.parametrize(
    "transform",
    [
        lambda r: r.log(),
        lambda r: (r - 0.5) * 1e300,
        lambda r: (r * 100).round().cast(pl.Int8) - 50,
    ],
)
def test_an_increasing_transform_keeps_rank_metrics(transform):
    long = to_long(tied_cohort(90))
    moved = long.with_columns(risk=transform(pl.col("risk")))
    assert_same(
        moved.horizon.evaluate(RANK, window=1, ci=0.9),
        long.horizon.evaluate(RANK, window=1, ci=0.9),
    )


@settings(max_examples=15)
@given(st.integers(1, 40), st.integers(0, 10**6), st.sampled_from(["auto", "unknown", "control"]))
def test_one_score_at_many_horizons(n, seed, at_horizon):
    wide, options = tied_cohort(n, seed), {"censored_at_horizon": at_horizon}
    result = wide.horizon.auc(["a2", "b4"], horizon=np.arange(60) / 6, by="site", **options)
    for row in result.iter_rows(named=True):
        cell = definition.cell(
            wide.filter(site=row["site"]), row["model"], row["horizon"], **options
        )
        expected = cell.estimate("auc")
        assert row["estimate"] == (None if expected is None else close(expected))


@pytest.mark.parametrize("n", [1024, 1025, 17_000, 140_000])
def test_concordance_of_many_distinct_scores(n):
    """Without censoring or ties, reversing the first k subjects makes k(k-1)/2 pairs discordant."""
    k, time = n // 3, np.arange(n)
    data = pl.DataFrame(
        {"time": time, "event": True, "risk": -np.where(time < k, k - 1 - time, time)}
    )
    expected = 1 - k * (k - 1) / (n * (n - 1))
    for weight in (None, pl.lit(0.3)):
        assert data.horizon.concordance(weight=weight)["estimate"].to_list() == close(
            [expected] * 2, 1e-10
        )


def counting_source(frame, scans):
    def read(with_columns, predicate, n_rows, batch_size):
        scans.append(with_columns)
        part = frame if predicate is None else frame.filter(predicate)
        yield part.select(with_columns or frame.columns)

    return register_io_source(read, schema=frame.schema)


@pytest.mark.parametrize("name", QUERIES)
def test_building_a_plan_reads_nothing(name):
    scans = []
    plan = WITH_PAIRS[name](counting_source(to_long(tied_cohort(30)), scans), censoring=ph.Cox("z"))
    plan.collect_schema()
    assert scans == []
    assert plan.collect().height > 0
    assert 1 <= len(scans) <= 2
    assert all("family" not in columns for columns in scans)


def test_scans_do_not_grow_with_models_or_horizons():
    def scans_for(data, **options):
        scans = []
        ph.compare(counting_source(data, scans), ["auc", "uno_c"], **options).collect()
        return len(scans)

    assert scans_for(ph.simulate(30, models=2, horizons=1)) == scans_for(
        ph.simulate(30, models=6, horizons=range(1, 9))
    )
    wide = tied_cohort(30)
    assert scans_for(wide, risk=["a2", "a4"], horizon=2) == 1
    assert scans_for(wide, risk=["a2", "a4", "b2", "b4"], horizon=range(1, 9)) == 1


def test_plans_run_in_a_process_without_this_package(tmp_path):
    long = to_long(tied_cohort(60, competing=True)).lazy()
    options = {"cause": 1, "censoring": ph.KaplanMeier("s"), "cluster": "family"}
    plans = [
        long.horizon.evaluate(CLOSED_FORM, ci=0.95, window=1, **options),
        long.horizon.compare(average=ph.Continuous(lambda t: 1 / t), **options),
        long.horizon.label(**options),
        long.group_by("model", "horizon")
        .agg(pl.col("risk").horizon.auc("time", "event", HORIZONS[0], cause=1))
        .sort(pl.all()),
    ]
    for k, plan in enumerate(plans):
        plan.serialize(tmp_path / f"{k}.plan")
    script = (
        "import sys, pathlib, polars as pl\n"
        "sys.modules['polars_horizon'] = sys.modules['cloudpickle'] = None\n"
        "for path in pathlib.Path().glob('*.plan'):\n"
        "    pl.LazyFrame.deserialize(path).sink_ipc(path.with_suffix('.arrow'))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    for k, plan in enumerate(plans):
        assert_same(pl.read_ipc(tmp_path / f"{k}.arrow"), plan.collect())


def test_importing_loads_nothing_heavy():
    heavy = "{'numpy', 'altair', 'tqdm', 'pyarrow'}"
    script = f"import sys, polars_horizon; print(*{heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
