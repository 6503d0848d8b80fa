"""What a decision costs beyond scoring: `python benchmarks/decisions.py`."""

import resource
import time

import numpy as np
import polars as pl
from cohorts import cohort
from race import heading, race, shown, timed
from scale import in_new_process

import polars_horizon as ph


def beside_scoring(title, frame, options, by, query):
    scoring, _ = timed(lambda: frame.horizon.auc(by=by, ci=0.95, **options))
    race(title, frame, query, against={"scoring them with intervals": scoring})


def centres(models, horizons):
    data = cohort(500_000, models, horizons)
    frame, options = data.wide.with_columns(site=pl.col("id") % 1000), {"risk": data.risk}
    for pool in (ph.Mean("site"), ph.RandomEffects("site")):
        beside_scoring(
            f"`{type(pool).__name__}` of 1,000 cohorts of 500 x {models} x {horizons}",
            frame,
            options,
            "site",
            lambda rows, pool=pool: rows.horizon.auc(ci=0.95, pool=pool, **options),
        )


def months(models, horizons, n=50_000):
    """Each month, 2% of the customers are replaced."""
    data = cohort(36 * n, models, horizons)
    month, place = pl.col("id") // n, pl.col("id") % n
    frame = data.wide.with_columns(month=month, id=place + month * (n // 50))
    options = {"risk": data.risk}
    beside_scoring(
        f"36 overlapping months of {n:,} x {models} x {horizons}, each against the first",
        frame,
        options,
        "month",
        lambda rows: rows.horizon.compare(across="month", reference=0, **options),
    )


def sweep(method):
    """Seconds and peak memory, the 0.4 GB of input included, for 500 equally good models."""
    data, random = cohort(100_000, 1, 1), np.random.default_rng(1)
    truth = np.log(data.risks[0, 0])
    models = {f"m{k:03}": truth + 0.3 * random.normal(size=len(truth)) for k in range(500)}
    frame = pl.DataFrame({"time": data.time, "event": data.event} | models)
    start = time.perf_counter()
    result = method(frame, risk=list(models), horizon=data.horizons[0], ci=0.95)
    seconds = time.perf_counter() - start
    assert result["status"].to_list() == ["ok"] * 500
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def decisions():
    heading("Decisions")
    (scoring, _), (seconds, peak) = (in_new_process(sweep, m) for m in (ph.auc, ph.leaderboard))
    notes = f"{seconds / scoring:.1f} times their AUCs with intervals; {peak:.2f} GB at most"
    print(f"| Leaderboard of 500 models on 100,000 | {shown(seconds)} | | {notes} |", flush=True)
    for shape in ((1, 1), (3, 3)):
        centres(*shape)
        months(*shape)


if __name__ == "__main__":
    decisions()
