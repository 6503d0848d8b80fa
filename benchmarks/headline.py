"""The workloads that have a target, beside the fastest peer."""

import tempfile
from functools import partial
from operator import itemgetter
from pathlib import Path

import peers
import polars as pl
from cohorts import cohort, cohorts
from interfaces import expression
from race import heading, race, sized, timed

import polars_horizon as ph


def headline():
    heading("Subjects x models x horizons, of 100,000 subjects unless stated")
    _shapes()
    _many_fits()
    _concordance()
    _small()
    _beyond_the_auc()


def _ahead(times):
    return {"targets": {"survival": times}}


def _shapes():
    data = cohort(sized(100_000), 10, 10)
    long, others = data.long, peers.auc(data)
    race("AUC, 10 x 10, long", long, ph.auc, others, **_ahead(4))
    race("The same, wide", data.wide, partial(ph.auc, risk=data.risk), others, **_ahead(8))
    race("The same, as an expression in `group_by`", long, expression("auc"), others, **_ahead(1))
    shuffled = long.sample(fraction=1, shuffle=True, seed=0)
    race("The same, long, with shuffled rows", shuffled, ph.auc, others, **_ahead(3))
    named = long.with_columns(id=pl.format("patient-{}", "id"))
    race("The same, long, with string ids", named, ph.auc, others, **_ahead(3))
    others = peers.brier(data)
    race("Brier, 10 x 10, long", long, ph.brier, others)
    race("The same, wide", data.wide, partial(ph.brier, risk=data.risk), others)

    data = cohort(sized(100_000), 10, 100, shared=True)
    query = partial(ph.auc, risk=data.scores, horizon=data.horizons)
    race("AUC, one score for each model, 10 x 100", data.wide, query, peers.survival_auc(data))
    data = cohort(sized(10_000, 2000), 2, 1000)
    race("AUC, 10,000 x 2 x 1,000, long", data.long, ph.auc, peers.auc(data), **_ahead(3))
    data = cohort(sized(100_000), 100, 1)
    others = peers.survival_binary(data) | peers.rapidstats_auc(data) | peers.sklearn_score(data)
    query = partial(ph.auc, risk=data.scores, outcome="event")
    race("Binary AUC, 100 models", data.wide, query, others)


def _many_fits():
    data = cohorts(sized(2000, 20), 200, 3, 3)
    query, loop = partial(ph.auc, risk=data.risk, by="site"), peers.survival_auc_by(data, 200)
    race("AUC, 2,000 cohorts of 200 x 3 x 3", data.wide, query, loop, **_ahead(3))

    data, replicates = cohort(2000, 3, 5), sized(1000, 100)
    query = partial(ph.auc, risk=data.risk, ci=ph.Bootstrap(replicates=replicates))
    title, loop = "1,000 bootstrap replicates", peers.survival_bootstrap(data, replicates)
    race(f"{title}, 2,000 x 3 x 5", data.wide, query, loop, read=itemgetter("se"), **_ahead(10))


def _concordance():
    for title, metric, n, models, target in (
        ("Harrell's C, 10 models", "harrell_c", 100_000, 10, 2.5),
        ("Uno's C, 1,000,000 subjects", "uno_c", 1_000_000, 1, 2),
    ):
        data = cohort(sized(n), models, 1)
        query = partial(ph.evaluate, metrics=metric, risk=data.scores)
        race(title, data.wide, query, peers.survival_concordance(data, metric), **_ahead(target))


def _small():
    data = cohort(500, 3, 5)
    race("AUC, 500 x 3 x 5, long", data.long, ph.auc, peers.auc(data), targets={peers.SKSURV: 1})

    data = cohort(500, 3, 1)
    auc = timed(lambda: ph.auc(data.wide.lazy(), risk=data.risk).collect())
    race(
        "Harrell's C, 500 subjects, 3 models",
        data.wide,
        partial(ph.evaluate, metrics="harrell_c", risk=data.scores),
        peers.survival_concordance(data) | peers.sksurv_harrell(data),
        against={"the lazy AUC": auc},
        targets={"the lazy AUC": 2},
    )


def _beyond_the_auc():
    def beside(title, frame, query, times, options, **checks):
        auc = timed(partial(ph.auc, frame, **options))
        bounds = {"against": {"the AUC": auc}, "targets": {"the AUC": times}}
        race(title, frame, partial(query, **options), **bounds, **checks)

    data = cohorts(sized(500, 10), 200, 3, 5)
    slopes, options = partial(ph.evaluate, metrics="calibration_slope"), {"risk": data.risk}
    title = "Calibration slopes, 500 cohorts of 200 x 3 x 5"
    beside(title, data.wide, slopes, 10, options | {"by": "site"})
    with tempfile.TemporaryDirectory() as folder:
        report = partial(ph.report, path=Path(folder, "report.html"))
        beside("`report`, 3 x 5", cohort(sized(100_000), 3, 5).long, report, 60, {}, read=None)
