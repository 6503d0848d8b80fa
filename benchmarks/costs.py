"""What intervals, pools and comparisons cost beyond the plain call."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from cohorts import cohort, cohorts
from race import cost, heading_of_costs, sized, timed

import polars_horizon as ph

SCORING = "scoring them with intervals"


def costs():
    heading_of_costs("Beyond the plain call")
    _curves()
    _pools()
    _outputs()


def _curves():
    data = cohort(sized(100_000), 3, 5)
    outcomes = {
        "3 x 5": {"risk": data.risk},
        "3 models, binary": {"risk": data.scores, "outcome": "event"},
    }
    for shape, options in outcomes.items():
        for curve in (ph.decision_curve, ph.roc_curve):
            call = partial(curve, data.wide, thresholds=np.arange(1, 100) / 100, **options)
            title = f"`{curve.__name__}` with intervals at 99 thresholds, {shape}"
            cost(title, timed(partial(call, ci=0.95)), timed(call), "the curve alone")


def _beside_scoring(frame, risk, queries):
    scoring = timed(partial(ph.auc, frame, risk, by="site", ci=0.95))
    for title, query in queries.items():
        cost(title, timed(partial(query, frame, risk=risk, ci=0.95)), scoring, SCORING)


def _pools():
    data = cohorts(sized(1000, 10), 200, 3, 3)
    pools = {
        f"`ph.{pool.__name__}` of 1,000 cohorts of 200 x 3 x 3": partial(ph.auc, pool=pool("site"))
        for pool in (ph.Mean, ph.Folds, ph.RandomEffects)
    }
    _beside_scoring(data.wide, data.risk, pools)

    data, random = cohort(sized(5000), 3, 3), np.random.default_rng(0)
    columns = pl.col("^m0.*$")
    imputed = pl.concat(
        data.wide.with_columns(
            columns ** pl.Series(random.lognormal(0, 0.1, len(data.time))), site=k
        )
        for k in range(1, 51)
    ).rechunk()
    rubin = partial(ph.auc, pool=ph.Imputations("site"))
    _beside_scoring(imputed, data.risk, {"50 `ph.Imputations` of 5,000 x 3 x 3": rubin})

    n = sized(20_000)
    data = cohorts(36, n, 1, 3)
    # Each month, 2% of the customers are replaced.
    months = data.wide.with_columns(id=pl.col("id") % n + pl.col("site") * (n // 50))
    title = "36 overlapping months of 20,000 x 1 x 3, each against the first"
    across = partial(ph.compare, across="site", reference=0, cluster="id")
    _beside_scoring(months, data.risk, {title: across})


def _outputs():
    data = cohorts(4, sized(25_000), 3, 5)
    long, by_site = data.long_with("site"), partial(ph.auc, by="site")
    with tempfile.TemporaryDirectory() as folder:
        report = timed(partial(ph.report, data.long, Path(folder, "report.html")))
    cost("`report`, 3 x 5, long", report, timed(partial(ph.auc, data.long)), "the AUC")
    with ThreadPoolExecutor(2) as pool:
        shared = timed(partial(ph.distribute, long.lazy(), by_site, by="site", executor=pool))
    title = "`distribute` of a LazyFrame in memory, 4 sites, on 2 threads"
    cost(title, shared, timed(partial(by_site, long)), "the same query, undivided")
