"""Time and peak memory of a scan of long Parquet files: `python benchmarks/scale.py`."""

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import polars as pl

import polars_horizon as ph


def write(folder, n):
    for k in range(10):
        part = ph.simulate(n, models={f"model_{k}": k / 4}, horizons=range(1, 11))
        part.write_parquet(folder / f"model_{k}.parquet")


def score(folder, ci):
    start = time.perf_counter()
    pl.scan_parquet(folder / "model_*.parquet").horizon.auc(ci=ci).sink_parquet(folder / "auc")
    seconds = time.perf_counter() - start
    assert pl.read_parquet(folder / "auc")["status"].to_list() == ["ok"] * 100
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


if __name__ == "__main__":
    print("| Subjects x 10 x 10 | Rows | `ci` | Time | Peak memory |\n|--:|--:|---|--:|--:|")
    for n in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            in_new_process(write, Path(folder), n)
            for ci in (None, 0.95):
                runs = [in_new_process(score, Path(folder), ci) for _ in range(3)]
                seconds, peak = min(run[0] for run in runs), max(run[1] for run in runs)
                print(
                    f"| {n:,} | {n * 100:,} | {ci} | {seconds:.1f} s | {peak:.2f} GB |", flush=True
                )
