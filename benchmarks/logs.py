"""A log of 50 million predictions, with a table of events or with its outcomes ready."""

import resource
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from scale import in_new_process

import polars_horizon as ph

FIRST, UNTIL, DAY = date(2024, 1, 1), date(2025, 3, 1), timedelta(days=1)


def write(folder, n):
    random = np.random.default_rng(0)
    rate = np.exp(random.normal(size=n)) / 3000
    customers = pl.DataFrame(
        {"customer": np.arange(n), "rate": rate, "days": random.exponential(1 / rate).round()}
    ).with_columns(left=pl.lit(FIRST) + pl.duration(days=pl.col("days").clip(0, 9999)))
    customers.filter(pl.col("left") <= UNTIL).select("customer", "left").write_parquet(
        folder / "events"
    )
    for k in range(25):
        day = FIRST + 14 * k * DAY
        rows = customers.join(pl.DataFrame({"ahead": [30, 60]}), how="cross").select(
            "customer",
            scored_at=day,
            month=day.replace(day=1),
            horizon=pl.duration(days="ahead"),
            risk=1 - (-pl.col("rate") * pl.col("ahead")).exp(),
            time=(pl.min_horizontal("left", UNTIL) - day).clip(0 * DAY),
            event=pl.col("left") <= UNTIL,
        )
        rows.write_parquet(folder / f"log_{k}.parquet")


def score(folder, ready):
    start = time.perf_counter()
    churn = ph.EventLog(pl.scan_parquet(folder / "events"), "customer", "scored_at", "left", UNTIL)
    options = {"id": ["customer", "scored_at"], "cluster": "customer"} if ready else {"time": churn}
    result = pl.scan_parquet(folder / "log_*").horizon.auc(by="month", ci=0.95, **options).collect()
    assert (result["status"] == "ok").all()
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


if __name__ == "__main__":
    customers = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    print("| Outcomes | Rows | Time | Peak memory |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        in_new_process(write, Path(folder), customers)
        for name, ready in (("Ready", True), ("`ph.EventLog`", False)):
            seconds, peak = in_new_process(score, Path(folder), ready)
            print(f"| {name} | {customers * 50:,} | {seconds:.1f} s | {peak:.2f} GB |", flush=True)
