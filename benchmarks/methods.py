"""Every public method through each way in, beside the best peer that gives the same numbers."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import peers
import polars as pl
from cohorts import cohort
from race import compared, heading, row, timed

import polars_horizon as ph

WAYS = ["Long", "Long, lazy", "Wide", "Wide, lazy", "Arrow"]


def methods():
    for n in (500, 100_000):
        data = cohort(n, 3, 5, seed=3)
        heading(f"Every method, {n:,} x 3 x 5", WAYS)
        _scores(data)
        _others(data)
        _outputs(data)


def _race(data, title, query, others=None, *, column="estimate", rows=True, wide=None):
    """`query` takes a frame and how to read it. `rows` picks those that the peers compute."""
    long, table = data.long, data.long.to_arrow()
    wide = {"risk": data.risk} if wide is None else wide
    seconds, answers = zip(
        timed(lambda: query(long)),
        timed(lambda: query(long.lazy()).collect()),
        timed(lambda: query(data.wide, **wide)),
        timed(lambda: query(data.wide.lazy(), **wide).collect()),
        timed(lambda: query(table)),
        strict=True,
    )
    for answer in answers:
        # Long data has its labels once for each model.
        again = np.resize(answer[column], answers[0].height)
        np.testing.assert_allclose(again, answers[0][column], atol=1e-9)
    notes = compared(max(seconds), answers[0].filter(rows)[column], others)
    row(title, seconds, notes)


def _scores(data):
    race, ci = partial(_race, data), {"ci": 0.95}

    def score(**options):
        return {"riskRegression": peers.risk_regression(data, **options)}

    race("`auc`", ph.auc, peers.auc(data))
    race("`auc` with intervals", partial(ph.auc, **ci), score())
    race("`auc` with a band", partial(ph.auc, band=True, **ci), column="band_lower")
    mean = {"scikit-survival": timed(peers.sksurv_mean_auc(data))}
    race("`auc`, event-weighted", partial(ph.auc, average=ph.EventWeighted()), mean)
    race("`auc`, averaged with an interval", partial(ph.auc, average=ph.Uniform(), **ci))
    race("`brier`", ph.brier, peers.brier(data))
    race("`brier` with intervals", partial(ph.brier, **ci), score(metric="Brier"))
    integrated = {"scikit-survival": timed(peers.sksurv_integrated_brier(data))}
    race("`brier`, then `average`", lambda f, **o: ph.average(ph.brier(f, **o)), integrated)
    race("`compare`", ph.compare, score(table="contrasts"))
    for title, se in (("`concordance`", False), ("`concordance` with intervals", True)):
        both = {"survival": timed(peers.survival_concordance_by_horizon(data, se=se))}
        race(title, partial(ph.concordance, **ci if se else {}), both)
    race("`incident_auc`", partial(ph.evaluate, metrics="incident_auc", window=0.1))
    fits = pl.col("metric").is_in(["calibration_intercept", "calibration_slope"])
    glm = {"statsmodels, 2 of the 7": timed(peers.statsmodels_censored_calibration(data))}
    race("`calibration`", ph.calibration, glm, rows=fits)


def _others(data):
    race = partial(_race, data)
    weights = {"scikit-survival": timed(peers.sksurv_ipcw(data))}
    race("`label`", ph.label, weights, column="ipcw", wide={"horizon": data.horizons})
    roc = {"scikit-learn": timed(peers.sklearn_censored_roc(data))}
    race("`roc_curve`", ph.roc_curve, roc, column="sensitivity")
    race("`decision_curve`", ph.decision_curve, column="net_benefit")
    bins = {"scikit-survival": timed(peers.sksurv_binned(data))}
    race("`calibration_curve`", ph.calibration_curve, bins, column="observed")
    race("`diagnose`", ph.diagnose, column="min_g")
    race(
        "`auc`, then `diagnose_curve`",
        lambda f, **o: ph.diagnose_curve(ph.auc(f, **o)),
        column="average",
    )


def _outputs(data):
    """What gives no table of its own, from long data only."""
    long = data.long.with_columns(site=pl.col("id") % 4)
    ipcw = pl.col("time").horizon.ipcw("event", "horizon").over("model")
    by_site = partial(ph.auc, by="site")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        calls = {
            "`ipcw` expression": lambda f: f.with_columns(ipcw).lazy().collect(),
            "`auc`, then `plot`": lambda f: ph.plot(ph.auc(f)).to_dict(),
            "`report`": lambda f: ph.report(f, Path(folder, "report.html")),
            "`distribute`, 4 sites": lambda f: ph.distribute(f, by_site, by="site", executor=pool),
        }
        for title, call in calls.items():
            seconds = [timed(partial(call, frame))[0] for frame in (long, long.lazy())]
            row(title, seconds + [None] * (len(WAYS) - 2))
