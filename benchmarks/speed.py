"""Speed against other libraries: `python benchmarks/speed.py [SUITE ...]`."""

import compileall
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import peers
import polars as pl
from cohorts import cohort
from methods import methods
from race import heading, race, timed

import polars_horizon as ph

N = 100_000


def headline():
    heading("Subjects x models x horizons")
    data = cohort(N, 10, 10)
    others = peers.auc(data)
    race("AUC, 100,000 x 10 x 10, wide", data.wide, partial(ph.auc, risk=data.risk), others)
    race("The same, long", data.long, ph.auc, others)
    brier = peers.brier(data)
    race("Brier, 100,000 x 10 x 10, wide", data.wide, partial(ph.brier, risk=data.risk), brier)

    data = cohort(N, 10, 100, shared=True)
    query = partial(ph.auc, risk=data.scores, horizon=data.horizons)
    race("AUC, one score per model, 100,000 x 10 x 100", data.wide, query, peers.auc(data))

    data = cohort(400_000, 3, 3, last=0.6)
    query = partial(ph.auc, risk=data.risk, by=(pl.col("id") // 200).alias("cohort"))
    loop = {"scikit-survival loop": timed(peers.sksurv_auc_by(data, 200))}
    # scikit-survival ties scores within 1e-8, and in so small a cohort one such pair shows.
    race("AUC, 2,000 cohorts of 200 x 3 x 3", data.wide, query, loop, tolerance=2e-4)

    data = cohort(500, 3, 5)
    others = peers.auc(data)
    race("AUC, 500 x 3 x 5, wide", data.wide, partial(ph.auc, risk=data.risk), others)
    race("The same, long", data.long, ph.auc, others)

    data = cohort(10_000, 1000, 2)
    race(
        "AUC, 10,000 x 1,000 x 2, wide", data.wide, partial(ph.auc, risk=data.risk), peers.auc(data)
    )
    data = cohort(10_000, 2, 1000)
    others = peers.auc(data)
    race("AUC, 10,000 x 2 x 1,000, wide", data.wide, partial(ph.auc, risk=data.risk), others)
    race("The same, long", data.long, ph.auc, others)


def designs():
    heading("Intervals and study designs, 100,000 x 10 x 10 unless stated")
    data = cohort(N, 10, 10)
    auc = partial(ph.auc, risk=data.risk)
    plain = {"the plain AUC": race("AUC", data.wide, auc)}
    score = {"riskRegression": peers.risk_regression(data)}
    with_se = race("With standard errors", data.wide, partial(auc, ci=0.95), score, against=plain)
    query = partial(ph.compare, risk=data.risk)
    race("All 45 contrasts", data.wide, query, against={"the standard errors": with_se})
    race("Sampling weights", data.wide, partial(auc, weight="weight"), against=plain)
    race(
        "4 censoring strata",
        data.wide,
        partial(auc, censoring=ph.KaplanMeier("stratum")),
        against=plain,
    )
    race("Competing risks", data.wide, partial(auc, event="cause", cause=1), against=plain)

    covariates = [f"z{k}" for k in range(5)]
    # About the largest cohorts that `Score` finishes in two minutes.
    for n, se in ((300_000, False), (7500, True)):
        data = cohort(n, 10, 10)
        score = {
            "riskRegression": peers.risk_regression(data, censoring="+".join(covariates), se=se)
        }
        query = partial(
            ph.auc, risk=data.risk, censoring=ph.Cox(covariates), ci=0.95 if se else None
        )
        title = f"Cox censoring on 5 covariates, {n:,} subjects{', standard errors' * se}"
        race(title, data.wide, query, score)

    data = cohort(2000, 3, 5)
    loop = {"scikit-survival loop": timed(peers.sksurv_bootstrap(data, 1000))}
    query = partial(ph.auc, risk=data.risk, ci=ph.Bootstrap())
    race("1,000 bootstrap replicates, 2,000 x 3 x 5", data.wide, query, loop, column="se")


def metrics():
    heading("Other metrics, 100,000 subjects unless stated")

    def one(name, data, **options):
        return partial(ph.evaluate, metrics=name, risk=data.scores, **options)

    data = cohort(N, 10, 1)
    others = {
        "survival": timed(peers.survival_concordance(data)),
        "lifelines": timed(peers.lifelines_harrell(data)),
    }
    harrell = race("Harrell's C, 10 models", data.wide, one("harrell_c", data), others)
    others = {"survival": timed(peers.survival_concordance(data, "n/G2"))}
    race(
        "Uno's C, 10 models",
        data.wide,
        one("uno_c", data),
        others,
        against={"Harrell's C": harrell},
    )
    others = {"scikit-learn": timed(peers.sklearn_roc(data))}
    query = partial(ph.roc_curve, risk=data.scores, outcome="event")
    race("Binary ROC curves, 10 models", data.wide, query, others, column="sensitivity")
    data = cohort(10 * N, 1, 1)
    others = {"survival": timed(peers.survival_concordance(data, "n/G2"))}
    race("Uno's C, 1,000,000 subjects, 1 model", data.wide, one("uno_c", data), others)
    data = cohort(500, 3, 1)
    others = {"scikit-survival": timed(peers.sksurv_harrell(data))}
    race("Harrell's C, 500 subjects, 3 models", data.wide, one("harrell_c", data), others)

    data = cohort(N, 100, 1)
    others = {
        "scikit-learn": timed(peers.sklearn_score(data)),
        "rapidstats": timed(peers.rapidstats_auc(data)),
    }
    race("Binary AUC, 100 models", data.wide, one("auc", data, outcome="event"), others)
    for name, theirs in (
        ("average_precision", "average_precision_score"),
        ("log_loss", "log_loss"),
    ):
        others = {"scikit-learn": timed(peers.sklearn_score(data, theirs))}
        race(f"Binary `{name}`, 100 models", data.wide, one(name, data, outcome="event"), others)
    query = one(["calibration_intercept", "calibration_slope"], data, outcome="event")
    others = {"statsmodels": timed(peers.statsmodels_calibration(data))}
    race("Calibration slope and intercept, 100 cells", data.wide, query, others)

    data, names = cohort(N, 10, 10), ["auc", "brier", "ipa", "log_loss", "oe_ratio"]
    apart = sum(timed(partial(ph.evaluate, data.wide, name, risk=data.risk))[0] for name in names)
    query = partial(ph.evaluate, metrics=names, risk=data.risk)
    race("`evaluate`, 5 metrics x 10 x 10", data.wide, query, against={"the separate calls": apart})


def inputs():
    heading("AUC by interface and kind of data, 100,000 x 10 x 10")
    _interfaces(cohort(N, 10, 10, seed=1))
    kinds = {
        "Heavy ties": {"tied": True},
        "1% events": {"last": 0.012},
        "90% censoring": {"dropout": 14},
    }
    for title, options in kinds.items():
        data = cohort(N, 10, 10, seed=2, **options)
        race(f"{title}, wide", data.wide, partial(ph.auc, risk=data.risk), peers.auc(data))
    heading("AUC by interface, 500 x 3 x 5")
    _interfaces(cohort(500, 3, 5, seed=1))


def _interfaces(data):
    others = peers.auc(data)
    long, keys = data.long, ["model", "horizon"]
    arrays = data.wide.select(
        "time", "event", *(pl.concat_arr(*c.values()).alias(m) for m, c in data.risk.items())
    )
    race("Array columns", arrays, partial(ph.auc, risk=data.models, horizon=data.horizons), others)
    curves = arrays.with_columns((1 - pl.col(data.models)).name.keep())
    query = partial(
        ph.auc, risk=ph.Survival(data.models, times=data.horizons), horizon=data.horizons
    )
    race("Survival curves", curves, query, others)
    race("Arrow table, long", long.to_arrow(), ph.auc, others)
    auc = pl.col("risk").horizon.auc("time", "event", "horizon").alias("estimate")
    race(
        "Expression in `group_by`",
        long,
        lambda frame: frame.group_by(keys).agg(auc).sort(keys),
        others,
    )
    race("Shuffled rows", long.sample(fraction=1, shuffle=True, seed=0), ph.auc, others)
    race("String ids", long.with_columns(id=pl.format("patient-{}", "id")), ph.auc, others)
    race("Float32", long.cast({"risk": pl.Float32}), ph.auc, others)
    race(
        "1,000 chunks",
        pl.concat(long.iter_slices(long.height // 1000), rechunk=False),
        ph.auc,
        others,
    )
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "in.parquet"), Path(folder, "out.parquet")
        long.write_parquet(source)

        def command(path):
            flags = ["--metrics", "auc", "-o", result, "--overwrite"]
            subprocess.run(
                [sys.executable, "-m", "polars_horizon", "evaluate", path, *flags],
                check=True,
                capture_output=True,
            )
            return pl.read_parquet(result)

        race("Command line on Parquet, with Python's start", source, command, others)


def importing():
    compileall.compile_dir(Path(ph.__file__).parent, quiet=1)  # as installing does
    script = (
        "import time, polars; start = time.perf_counter(); "
        "import polars_horizon; print(time.perf_counter() - start)"
    )
    runs = [float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(9)]
    print(f"\nImporting the package adds {np.median(runs) * 1000:.0f} ms to importing Polars.")


SUITES = {
    suite.__name__: suite for suite in (headline, designs, metrics, inputs, methods, importing)
}

if __name__ == "__main__":
    for name in sys.argv[1:] or SUITES:
        SUITES[name]()
