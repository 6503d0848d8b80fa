"""Any LazyFrame gives what its `collect()` would, because its plan runs once."""

import polars as pl
import pytest
from helpers import WIDE, assert_same, tied_cohort, to_long
from polars.io.plugins import register_io_source

import polars_horizon as ph

COHORT = tied_cohort(40)
BOOTSTRAP = ph.Bootstrap(replicates=4)
ENGINES = pytest.mark.parametrize("engine", ["streaming", "in-memory"])


class Fickle:
    """A source that counts its reads, and gives its rows in another order each time."""

    def __init__(self, frame):
        self.frame, self.reads = frame, 0

    def scan(self):
        def batches(columns, predicate, n_rows, batch_size):
            self.reads += 1
            rows = self.frame.sample(fraction=1, shuffle=True, seed=self.reads)
            rows = rows if predicate is None else rows.filter(predicate)
            yield from rows.select(columns or pl.all()).iter_slices(50)

        return register_io_source(batches, schema=self.frame.schema)


CALLS = {
    "auc": ("auc", {"ci": 0.9, "band": True, "by": "site"}),
    "bootstrap": ("auc", {"ci": BOOTSTRAP}),
    "drop": ("brier", {"missing": "drop", "average": ph.EventWeighted()}),
    "landmarks": ("auc", {"landmark": [0, 1], "missing": "skip_model"}),
    "pool": ("auc", {"ci": 0.9, "pool": ph.Mean("site")}),
    "compare": ("compare", {"reference": "a", "margin": 0.1}),
    "across": ("compare", {"across": "site", "reference": "north"}),
    "across by bootstrap": ("compare", {"across": "site", "ci": BOOTSTRAP}),
    "cox": ("auc", {"censoring": ph.Cox("z")}),
    "leaderboard": ("leaderboard", {"metric": "auc"}),
    "concordance": ("concordance", {"ci": 0.9}),
    "calibration": ("calibration", {}),
    "calibration_curve": ("calibration_curve", {"bins": 2}),
    "roc_curve": ("roc_curve", {}),
    "decision_curve": ("decision_curve", {"thresholds": [0.3]}),
    "diagnose": ("diagnose", {"by": "site"}),
}


@pytest.mark.parametrize("shape", ["long", "wide"])
@pytest.mark.parametrize("call", CALLS)
def test_every_method_reads_once(call, shape):
    name, options = CALLS[call]
    data = to_long(COHORT) if shape == "long" else COHORT
    options = options | {"risk": "risk" if shape == "long" else WIDE}
    source = Fickle(data)
    expected, plan = (getattr(ph, name)(frame, **options) for frame in (data, source.scan()))
    for reads, engine in enumerate(["streaming", "in-memory"], start=1):
        assert_same(plan.collect(engine=engine), expected)
        assert source.reads == reads


@ENGINES
def test_labels_stay_with_their_rows(engine):
    source = Fickle(to_long(COHORT))
    result = source.scan().horizon.label().collect(engine=engine)
    keys = ["model", "horizon", "id"]
    assert_same(result.sort(keys), source.frame.horizon.label().sort(keys))
    assert source.reads == 1


@ENGINES
def test_filters_on_the_result_and_the_censoring_data(engine):
    source, other = Fickle(COHORT), Fickle(tied_cohort(50, seed=1))

    def query(frame, data):
        auc = frame.horizon.auc(WIDE, by="site", ci=0.9, censoring=ph.KaplanMeier(data=data))
        return pl.concat([auc.filter(site="north"), auc.filter(site="south")])

    result = query(source.scan(), other.scan()).collect(engine=engine)
    assert_same(result, query(source.frame, other.frame))
    assert (source.reads, other.reads) == (1, 1)


def test_streams_that_can_be_read_once():
    long, expected = (
        to_long(COHORT),
        COHORT.horizon.auc(WIDE, censoring=ph.KaplanMeier(data=COHORT)),
    )
    censoring = ph.KaplanMeier(data=COHORT.to_arrow().to_reader())
    for _ in range(2):
        plan = pl.scan_arrow_c_stream(long.to_arrow().to_reader()).horizon.auc(censoring=censoring)
        assert_same(plan.collect(), expected)


@ENGINES
def test_a_join_a_row_index_and_an_unpivot_over_parquet(engine, tmp_path):
    wide = ph.simulate(20_000, models=["a", "b"], horizons=3).pivot(
        "model", index=["id", "time", "event"], values="risk"
    )
    wide.select("id", "time", "event").write_parquet(tmp_path / "outcomes", row_group_size=999)
    wide.select("id", "a", "b").reverse().write_parquet(tmp_path / "risks", row_group_size=999)
    long = (
        pl.scan_parquet(tmp_path / "outcomes")
        .join(pl.scan_parquet(tmp_path / "risks"), on="id")
        .drop("id")
        .unique()
        .with_row_index("id")
        .unpivot(
            ["a", "b"], index=["id", "time", "event"], variable_name="model", value_name="risk"
        )
    )
    result = long.horizon.auc(horizon=3, ci=0.95).collect(engine=engine)
    assert_same(result, wide.horizon.auc(["a", "b"], horizon=3, ci=0.95))
