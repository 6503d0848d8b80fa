"""Speed against other libraries: `python benchmarks/speed.py [SUITE ...]`."""

import compileall
import subprocess
import sys
from functools import partial
from operator import itemgetter
from pathlib import Path

import numpy as np
import peers
import polars as pl
from cohorts import cohort
from decisions import decisions
from growth import growth
from headline import headline
from methods import methods
from race import contest, heading, race, run, sized, timed
from sksurv.util import Surv

import polars_horizon as ph

N = 100_000


def designs():
    heading("Intervals and study designs, 100,000 x 10 x 10 unless stated")
    data = cohort(sized(N), 10, 10)
    auc = partial(ph.auc, risk=data.risk)
    plain = {"the plain AUC": race("AUC", data.wide, auc)}
    score = peers.risk_regression(data)
    with_se = race("With standard errors", data.wide, partial(auc, ci=0.95), score, against=plain)
    query = partial(ph.compare, risk=data.risk)
    race("All 45 contrasts", data.wide, query, against={"the standard errors": with_se})
    for title, options in {
        "Sampling weights": {"weight": "weight"},
        "4 censoring strata": {"censoring": ph.KaplanMeier("stratum")},
        "Competing risks": {"event": "cause", "cause": 1},
        "Delayed entry": {"entry": "entry"},
    }.items():
        race(title, data.wide, partial(auc, **options), against=plain)

    covariates = [f"z{k}" for k in range(5)]
    # `Score` takes minutes on each of these, and over 9 GB on the first.
    for n, ci in ((300_000, None), (7500, 0.95)):
        data = cohort(sized(n), 10, 10)
        score = peers.risk_regression(data, censoring="+".join(covariates), se=bool(ci))
        query = partial(ph.auc, risk=data.risk, censoring=ph.Cox(covariates), ci=ci)
        title = f"Cox censoring on 5 covariates, {n:,} subjects{', standard errors' * bool(ci)}"
        race(title, data.wide, query, score)


def metrics():
    heading("Other metrics, 100,000 subjects x 10 models")
    data = cohort(sized(N), 10, 1)
    one = partial(ph.evaluate, risk=data.scores)
    others = peers.survival_concordance(data) | peers.lifelines_harrell(data)
    harrell = {
        "Harrell's C": race("Harrell's C", data.wide, partial(one, metrics="harrell_c"), others)
    }
    others = peers.survival_concordance(data, "uno_c")
    race("Uno's C", data.wide, partial(one, metrics="uno_c"), others, against=harrell)
    query = partial(ph.roc_curve, risk=data.scores, outcome="event")
    race("Binary ROC", data.wide, query, peers.sklearn_roc(data), read=itemgetter("sensitivity"))
    for names, others in {
        "average_precision": peers.sklearn_score(data, "average_precision_score"),
        "log_loss": peers.sklearn_score(data, "log_loss"),
        "calibration_intercept calibration_slope": peers.statsmodels_calibration(data),
    }.items():
        query = partial(one, metrics=names.split(), outcome="event")
        race(f"Binary `{names}`", data.wide, query, others)

    data, names = cohort(sized(N), 10, 10), ["auc", "brier", "ipa", "log_loss", "oe_ratio"]
    apart = timed(lambda: [ph.evaluate(data.wide, name, risk=data.risk) for name in names])
    query = partial(ph.evaluate, metrics=names, risk=data.risk)
    race("5 metrics x 10 horizons", data.wide, query, against={"the separate calls": apart})


def inputs():
    for n, *shape in ((N, 10, 10), (500, 3, 5)):
        heading(f"AUC by form of input, {n:,} x {shape[0]} x {shape[1]}")
        _forms(cohort(sized(n), *shape, seed=1))
    heading("AUC by kind of wide data, 100,000 x 10 x 10 unless stated")
    for title, n, shape, options in (
        ("Heavy ties", N, (10, 10), {"tied": True}),
        ("1% events", N, (10, 10), {"last": 0.012}),
        ("90% censoring", N, (10, 10), {"dropout": 14}),
        ("10,000 x 1,000 x 2", 10_000, (1000, 2), {}),
        ("10,000 x 2 x 1,000", 10_000, (2, 1000), {}),
    ):
        data = cohort(sized(n, 2000), *shape, seed=2, **options)
        race(title, data.wide, partial(ph.auc, risk=data.risk), peers.survival_auc(data))


def _forms(data):
    long, others, auc = data.long, peers.survival_auc(data), partial(ph.auc, horizon=data.horizons)
    arrays = data.curves.with_columns((1 - pl.col(data.models)).name.keep())
    race("Array columns", arrays, partial(auc, risk=data.models), others)
    curves = ph.Survival(data.models, times=data.horizons)
    race("Survival curves", data.curves, partial(auc, risk=curves), others)
    race("Arrow table, long", long.to_arrow(), ph.auc, others)
    race("Float32", long.cast({"risk": pl.Float32}), ph.auc, others)
    chunks = pl.concat(long.iter_slices(long.height // 1000), rechunk=False)
    race("1,000 chunks", chunks, ph.auc, others)


def arrays():
    heading("A repeated `ph.score`", ["Time", "Cores"])
    for n in (500, sized(N)):
        data = cohort(n, 1, 1)
        y, risk, small = Surv.from_arrays(data.event, data.time), data.risks[0, 0], n == 500
        # scikit-survival's concordance is quadratic.
        harrell = peers.survival_concordance(data) | (peers.sksurv_harrell(data) if small else {})
        for metric, horizon, others in (
            ("auc", data.horizons[0], peers.auc(data)),
            ("harrell_c", None, harrell),
        ):
            call = partial(ph.score, metric, y, risk, horizon=horizon)
            targets = {peers.SKSURV: 0.5} if small else {}
            contest(f"`{metric}`, {n:,} subjects", [call], others, targets=targets, read=np.ravel)


def importing():
    script = (
        "import time, polars; start = time.perf_counter(); "
        "import polars_horizon; print(time.perf_counter() - start)"
    )
    runs = [float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(9)]
    print(f"\nImporting the package adds {np.median(runs) * 1000:.0f} ms to importing Polars.")


if __name__ == "__main__":
    compileall.compile_dir(Path(ph.__file__).parent, quiet=1)  # as installing does
    targeted = {headline: 1.6, decisions: 1, arrays: 0.5}
    broad = {designs: 0.5, metrics: 0.5, inputs: 0.5, methods: 0.15, growth: 0.15, importing: 0}
    run(__doc__, targeted | broad)
