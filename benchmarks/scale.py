"""Time and peak memory of large jobs.

Each job runs once, in a process of its own, whose peak includes Python and the input.
"""

import tempfile
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from cohorts import cohort
from memory import CEILING, in_new_process
from race import heading, once, row, shown, sized

import polars_horizon as ph


def _job(title, function, *arguments):
    try:
        timing, peak = in_new_process(function, *arguments)
    except BrokenProcessPool:
        row(title, "", "", f"**Stopped at {CEILING} GB, or crashed**")
        return
    # The outermost thresholds of a small cohort have no interval.
    assert timing.answer["status"].is_in(["ok", "degenerate"]).all(), title
    row(title, shown(timing.seconds), f"{timing.cores:.1f}", f"{peak:.2f} GB")


def _write_models(folder, n):
    long, random = cohort(n, 1, 10).long, np.random.default_rng(0)
    for k in range(10):
        risk = pl.col("risk") ** pl.Series(np.tile(random.lognormal(0, 0.3, n), 10))
        long.with_columns(risk, model=pl.lit(f"m{k}")).write_parquet(folder / f"model_{k}.parquet")


def _score_models(folder):
    return once(lambda: pl.scan_parquet(folder / "model_*").horizon.auc(ci=0.95).collect())


def _one_score(query, n, horizons):
    data = cohort(n, 1, horizons, shared=True)
    return once(partial(query, data.wide, risk=data.scores, horizon=data.horizons))


def _leaderboard(n):
    data, random = cohort(n, 1, 1), np.random.default_rng(1)
    truth = np.log(data.risks[0, 0])
    models = {f"m{k:03}": truth + 0.3 * random.normal(size=n) for k in range(500)}
    frame = pl.DataFrame({"time": data.time, "event": data.event} | models)
    return once(partial(ph.leaderboard, frame, risk=list(models), horizon=data.horizons[0]))


def scale():
    heading("Large jobs", ["Time", "Cores", "Peak memory"])
    for n in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            in_new_process(_write_models, Path(folder), sized(n))
            title = f"AUC with intervals, {n:,} x 10 x 10: {n // 10_000} million rows of Parquet"
            _job(title, _score_models, Path(folder))
    title = "AUC with intervals, 100,000 subjects x 300 horizons"
    _job(title, _one_score, partial(ph.auc, ci=0.95), sized(100_000), 300)
    _job("AUC, 100 subjects x 40,000 horizons", _one_score, ph.auc, 100, sized(40_000))
    roc = partial(ph.roc_curve, thresholds=np.linspace(0.01, 0.5, sized(10_000)), ci=0.95)
    title = "`roc_curve` with intervals, 20,000 subjects x 10,000 thresholds"
    _job(title, _one_score, roc, sized(20_000), 1)
    _job("`leaderboard` of 500 models on 100,000 subjects", _leaderboard, sized(100_000))
