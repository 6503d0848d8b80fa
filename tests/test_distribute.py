import multiprocessing
import os
import pickle
import threading
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_horizon as ph

SITES = ["south", None, "north", "east"]
PREDICTIONS = ph.simulate(800, models=2, horizons=[1, 3]).with_columns(
    site=pl.lit(pl.Series(SITES)).gather(pl.col("id") % 4),
    fold=pl.when(pl.col("id") % 3 > 0).then(pl.col("id") % 3),
)
ONE_BAD_RISK = PREDICTIONS.with_columns(risk=pl.when(id=3).then(1.5).otherwise("risk"))


def by_site(frame):
    return frame.horizon.evaluate(by="site")


def brier_by_site(frame):
    return frame.horizon.brier(by="site")


def count_by_site(frame):
    return frame.group_by("site").len().sort("site", nulls_last=True)


class Inline(Executor):
    """Runs each task at once, from its pickle, and keeps what was sent."""

    def __init__(self):
        self.sent = []

    def submit(self, task, share):
        self.sent.append(pickle.dumps((task, share)))
        task, share = pickle.loads(self.sent[-1])
        future = Future()
        try:
            future.set_result(task(share))
        except ph.HorizonError as error:
            future.set_exception(error)
        return future


def partitioned(frame, folder, by="site"):
    frame.write_parquet(folder, partition_by=by)
    return pl.scan_parquet(folder)


def assert_as_single_query(frame, query, executor=None, **options):
    result = ph.distribute(frame, query, executor=executor or Inline(), **options)
    assert_frame_equal(result, query(frame.lazy()).collect())


@pytest.mark.parametrize(
    ("by", "tasks"), [("site", 64), ("fold", 2), (["site", "fold"], 5), (["fold", "site"], 3)]
)
def test_equals_the_single_query(tmp_path, by, tasks):
    scan = partitioned(PREDICTIONS, tmp_path)
    assert_as_single_query(scan, lambda f: f.horizon.auc(by=["site", "fold"]), by=by, tasks=tasks)


@pytest.mark.parametrize(
    "keys",
    [
        pl.Series([2.5, float("nan"), None, -1.0]),
        pl.Series([True, False, None, True]),
        pl.Series([date(2024, 2, 1), None, date(2023, 1, 1), date(2025, 1, 1)]),
        pl.Series(SITES, dtype=pl.Categorical),
        pl.Series(SITES, dtype=pl.Enum(["south", "north", "east"])),
        pl.Series([None] * 4, dtype=pl.String),
    ],
    ids=lambda keys: str(keys.dtype.base_type()),
)
def test_keys_of_any_type(tmp_path, keys):
    frame = pl.DataFrame({"site": keys})
    frame.write_parquet(tmp_path / "rows.parquet", row_group_size=2)
    for source in (frame, pl.scan_parquet(tmp_path / "rows.parquet")):
        assert_as_single_query(source, count_by_site, by="site")


NORTH = pl.col("site").eq_missing("north")
LABELLED = PREDICTIONS.with_columns(
    event=pl.when("event").then(pl.lit("relapse")).otherwise(pl.lit("censored"))
)
THREE_MODELS = pl.concat(
    [PREDICTIONS, PREDICTIONS.filter(model="model_1").with_columns(model=pl.lit("model_3"))]
)
LACKING = {
    "cause": (
        LABELLED.with_columns(
            event=pl.when(NORTH, event="relapse").then(pl.lit("death")).otherwise("event")
        ),
        lambda f: f.horizon.auc(by="site", cause="relapse"),
    ),
    "censored": (
        LABELLED.with_columns(
            event=pl.when(NORTH, event="censored").then(pl.lit("death")).otherwise("event")
        ),
        lambda f: f.horizon.auc(by="site", cause="relapse"),
    ),
    "reference": (
        PREDICTIONS.remove(NORTH, model="model_1"),
        lambda f: f.horizon.compare(by="site", reference="model_1"),
    ),
    "reference, and only its rows are kept": (
        PREDICTIONS.remove(NORTH, model="model_1"),
        lambda f: f.horizon.compare(by="site", reference="model_1").filter(status="incomplete"),
    ),
    "second model": (
        PREDICTIONS.remove(NORTH, model="model_1"),
        lambda f: f.horizon.compare(by="site"),
    ),
    "third model": (
        THREE_MODELS.remove(NORTH, model="model_1"),
        lambda f: f.horizon.compare(by="site"),
    ),
    "end of an average": (
        PREDICTIONS.remove(NORTH, horizon=3),
        lambda f: f.horizon.auc(by="site", average=ph.Uniform(1, 3)),
    ),
    "second horizon": (
        PREDICTIONS.remove(NORTH, horizon=3),
        lambda f: f.horizon.auc(by="site", average=ph.Uniform()),
    ),
}


@pytest.mark.parametrize(("frame", "query"), LACKING.values(), ids=LACKING)
def test_a_cohort_may_lack_what_others_have(tmp_path, frame, query):
    for source in (frame, partitioned(frame, tmp_path)):
        assert_as_single_query(source, query, by="site")


def test_an_expression_defines_cohorts():
    half = (pl.col("id") % 2).alias("half")
    assert_as_single_query(PREDICTIONS, lambda f: f.horizon.brier(by=half), by=half)


def test_empty_input_gives_the_typed_result(tmp_path):
    PREDICTIONS.clear().write_parquet(tmp_path / "empty.parquet")
    for source in (PREDICTIONS.clear(), pl.scan_parquet(tmp_path / "empty.parquet")):
        assert_as_single_query(source, by_site, by="site")


@pytest.mark.parametrize("by", [["site"], ["site", "fold"]])
def test_a_task_reads_only_its_partitions(tmp_path, by):
    executor = Inline()
    scan = partitioned(PREDICTIONS, tmp_path, by)
    ph.distribute(scan, lambda f: f.group_by(by).len(), by=by, executor=executor, tasks=4)
    for path in tmp_path.glob("site=[ns]*/**/*.parquet"):
        path.write_bytes(b"unreadable")
    _, east, _, _, unnamed = (pickle.loads(sent)[1] for sent in executor.sent)
    assert east.collect()["site"].to_list() == ["east"] * 800
    assert unnamed.collect()["site"].to_list() == [None] * 800
    assert max(map(len, executor.sent)) < 10_000


FORMS = {
    "eager": pl.DataFrame.clone,
    "lazy": pl.DataFrame.lazy,
    "arrow": pl.DataFrame.to_arrow,
    "named like a scan": lambda frame: frame.lazy().with_columns(pl.lit(1).alias("CT SCAN date")),
    "read once": lambda frame: pl.scan_arrow_c_stream(frame.to_arrow().to_reader()),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_frame_in_memory_ships_only_each_share(form):
    executor = Inline()
    ph.distribute(form(PREDICTIONS), count_by_site, by="site", executor=executor)
    assert len(executor.sent) == 4
    assert max(map(len, executor.sent)) < len(pickle.dumps(PREDICTIONS)) / 3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"query": lambda f: f.horizon.auc()}, "no column 'site', so it pools cohorts"),
        ({"query": lambda f: f.select(site=pl.lit("all"), n=pl.len())}, "merges cohorts"),
        ({"query": lambda f: f.collect()}, "without `collect`"),
        (
            {"query": lambda f: f.horizon.compare(by="site", reference="x")},
            "No cohort has.*`tasks`",
        ),
        ({"by": "ward"}, "needs column 'ward'"),
        ({"by": []}, "Name the columns"),
        ({"tasks": 0}, "from 1 up"),
        ({"executor": None}, "get_executor"),
    ],
)
def test_refusals(changes, message):
    call = {"query": count_by_site, "by": "site", "executor": Inline()} | changes
    with pytest.raises(ph.HorizonError, match=message):
        ph.distribute(PREDICTIONS, **call)


def test_a_bad_value_cancels_the_waiting_tasks():
    futures, released = [], threading.Event()

    class FirstOnly(ThreadPoolExecutor):
        def submit(self, task, share):
            futures.append(super().submit(task, share))
            super().submit(released.wait)
            return futures[-1]

    with FirstOnly(1) as pool:
        try:
            with pytest.raises(ph.HorizonError, match=r"1\.5"):
                ph.distribute(ONE_BAD_RISK, by_site, by="site", executor=pool)
        finally:
            released.set()
    assert [future.cancelled() for future in futures] == [False, True, True, True]


def test_a_lazy_frame_in_memory_is_not_serialised(monkeypatch):
    monkeypatch.setattr(pl.LazyFrame, "serialize", None)
    frame = ph.simulate(40, models=1, horizons=1).with_columns(half=pl.col("id") % 2)
    with ThreadPoolExecutor(1) as pool:
        found = ph.distribute(
            frame.lazy(), lambda f: ph.auc(f, by="half"), by="half", executor=pool
        )
    assert found.equals(ph.auc(frame, by="half"))


def test_a_process_pool_takes_a_lambda():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_as_single_query(PREDICTIONS, lambda f: f.horizon.auc(by="site"), pool, by="site")


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    # Even without a dashboard, the scheduler serves HTTP, by default on every interface.
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_dask_listens_on_loopback_only(client):
    import psutil

    processes = [psutil.Process(pid) for pid in (os.getpid(), *client.run(os.getpid).values())]
    sockets = [socket for process in processes for socket in process.net_connections()]
    assert len(processes) == 3
    assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}


def test_dask_equals_the_single_query(client, tmp_path):
    def query(frame):
        return frame.horizon.compare(by="site", ci=ph.Bootstrap(replicates=10))

    scan = partitioned(PREDICTIONS, tmp_path)
    assert_as_single_query(scan, query, client.get_executor(), by="site", tasks=2)


def test_dask_raises_a_bad_value(client, tmp_path):
    scan = partitioned(ONE_BAD_RISK, tmp_path)
    with pytest.raises(ph.HorizonError, match=r"1\.5"):
        ph.distribute(
            scan, lambda f: f.horizon.brier(by="site"), by="site", executor=client.get_executor()
        )


def test_dask_reads_a_replaced_file_afresh(client, tmp_path):
    def run(frame):
        frame.write_parquet(tmp_path / "rows.parquet")
        scan = pl.scan_parquet(tmp_path / "rows.parquet")
        return ph.distribute(scan, brier_by_site, by="site", executor=client.get_executor())

    # The traceback keeps the failed tasks alive.
    with pytest.raises(ph.HorizonError) as held:
        run(ONE_BAD_RISK)
    assert_frame_equal(run(PREDICTIONS), brier_by_site(PREDICTIONS))
    assert held.value.kind == "not_a_probability"


def test_dask_survives_a_killed_worker(client, tmp_path):
    driver, killed = os.getpid(), tmp_path / "killed"

    def query(frame):
        if os.getpid() != driver and not killed.exists() and frame.collect()["site"][0] == "north":
            killed.touch()
            os._exit(1)
        return frame.horizon.auc(by="site")

    scan = partitioned(PREDICTIONS, tmp_path / "predictions")
    assert_as_single_query(scan, query, client.get_executor(), by="site")
    assert killed.exists()
