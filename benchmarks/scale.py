"""Time and peak memory of large jobs: `python benchmarks/scale.py [SUITE ...]`.

Each job runs once, in a process of its own, whose peak includes Python and the input.
"""

import tempfile
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from pathlib import Path

import logs
import numpy as np
import polars as pl
from cohorts import cohort
from memory import CEILING, in_new_process
from race import at_most, heading, once, row, run, shown, sized

import polars_horizon as ph

COLUMNS = ["Time", "Cores"], "Peak memory"


def _job(title, function, *arguments, limit=None, base=None):
    try:
        timing, peak = in_new_process(function, *arguments)
    except BrokenProcessPool:
        row(title, "", "", f"**Stopped at {CEILING} GB, or crashed**")
        return None
    # The outermost thresholds of a small cohort have no interval.
    assert timing.answer["status"].is_in(["ok", "degenerate"]).all(), title
    notes = [at_most(peak, "GB", limit)]
    if base:
        notes.append(at_most(timing.seconds / base.seconds, "times the row above", 2))
    row(title, shown(timing.seconds), f"{timing.cores:.1f}", "; ".join(notes))
    return timing


def _write_models(folder, n):
    for k in range(10):
        part = ph.simulate(n, models={f"model_{k}": k / 4}, horizons=range(1, 11))
        part.write_parquet(folder / f"model_{k}.parquet")


def _score_models(folder, ci):
    return once(lambda: pl.scan_parquet(folder / "model_*").horizon.auc(ci=ci).collect())


def scan():
    heading("AUC from long Parquet files", *COLUMNS)
    for n in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            in_new_process(_write_models, Path(folder), sized(n))
            title = f"{n:,} x 10 x 10, {n // 10_000} million rows"
            _job(title, _score_models, Path(folder), None)
            _job("The same, with intervals", _score_models, Path(folder), 0.95)


def _write_log(folder, n):
    customers = logs.customers(n)
    logs.events(customers).write_parquet(folder / "events")
    for day in logs.DATES:
        logs.scored(customers, day).write_parquet(folder / f"log_{day}")


def _score_log(folder, ready):
    events, log = pl.scan_parquet(folder / "events"), pl.scan_parquet(folder / "log_*")
    churn = ph.EventLog(events, "customer", "scored_at", "left", logs.UNTIL)
    options = {"time": churn}
    if ready:
        log = log.filter(pl.col("time") > pl.duration(days=0))  # the others have left already
        options = {"id": ["customer", "scored_at"], "cluster": "customer"}
    return once(lambda: log.horizon.auc(by="month", ci=0.95, **options).collect())


def log():
    heading("AUC by month with intervals, of 1,000,000 customers x 25 dates x 2 horizons", *COLUMNS)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        in_new_process(_write_log, folder, sized(1_000_000, 10_000))
        ready = _job("50 million rows, outcomes ready", _score_log, folder, True)
        joined = _job("From a `ph.EventLog`", _score_log, folder, False, limit=4, base=ready)
    if ready and joined:
        checked = ["estimate", "se"]
        np.testing.assert_allclose(joined.answer[checked], ready.answer[checked], atol=1e-9)


def _one_score(query, n, horizons):
    data = cohort(n, 1, horizons, shared=True)
    return once(partial(query, data.wide, risk=data.scores, horizon=data.horizons))


def grids():
    heading("One score, at many horizons or thresholds", *COLUMNS)
    # Twice the horizons should take at most twice the memory.
    for horizons in (20_000, 40_000):
        _job(f"AUC, 100 subjects x {horizons:,} horizons", _one_score, ph.auc, 100, sized(horizons))
    title = "AUC with intervals, 100,000 subjects x 300 horizons"
    _job(title, _one_score, partial(ph.auc, ci=0.95), sized(100_000), 300, limit=1)
    thresholds = np.linspace(0.01, 0.5, sized(10_000))
    for curve in (ph.roc_curve, ph.decision_curve):
        title = f"`{curve.__name__}` with intervals, 20,000 subjects x 10,000 thresholds"
        query = partial(curve, thresholds=thresholds, ci=0.95)
        _job(title, _one_score, query, sized(20_000), 1, limit=1)


def _sweep(method, n):
    data, random = cohort(n, 1, 1), np.random.default_rng(1)
    truth = np.log(data.risks[0, 0])
    models = {f"m{k:03}": truth + 0.3 * random.normal(size=n) for k in range(500)}
    frame = pl.DataFrame({"time": data.time, "event": data.event} | models)
    return once(partial(method, frame, risk=list(models), horizon=data.horizons[0], ci=0.95))


def sweep():
    heading("500 equally good models on 100,000 subjects, which take 0.4 GB", *COLUMNS)
    scoring = _job("AUCs with intervals", _sweep, ph.auc, sized(100_000))
    _job("`leaderboard`", _sweep, ph.leaderboard, sized(100_000), limit=2, base=scoring)


if __name__ == "__main__":
    run(__doc__, dict.fromkeys((scan, log, grids, sweep), 0))
