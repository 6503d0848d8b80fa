"""Races against other libraries, in which both sides start from the same frame."""

from dataclasses import replace
from functools import partial
from operator import itemgetter

import numpy as np
import peers
import polars as pl
from cohorts import cohort, cohorts
from race import ESTIMATE, SECONDS, check, collected, heading, row, shown, sized, timed, times

import polars_horizon as ph

COLUMNS = ["Eager", "Lazy", "Cores, ours : its", "From the same frame", "Its bare kernel"]
CELL = ["model", "horizon"]
N = 100_000


def _row(title, eager, lazy, theirs, kernel, library, read=ESTIMATE):
    """Ratios are over the slower of our two times."""
    ours = max(filter(None, (eager, lazy)), key=SECONDS)
    for timing in filter(None, (eager, lazy)):
        # Some peers tie scores that are within 1e-8.
        check(f"{title}, against {library}", read(timing.answer), theirs.answer, 1e-5)
    spent = [shown(timing.seconds) if timing else "" for timing in (eager, lazy)]
    # Millions of ready-made Python floats can be slower to read than the frame's own memory.
    bare = times(min(kernel, theirs, key=SECONDS), ours) if kernel else ""
    ratios = f"**{times(theirs, ours)}**", bare
    row(title, *spent, f"{ours.cores:.1f} : {theirs.cores:.1f}", *ratios, library)


def _race(title, data, frame, query, peer, *others, kernel=None, read=ESTIMATE):
    """A row for each peer. The first one's kernel is timed too, and returned for further rows."""
    ours = timed(lambda: query(frame)), timed(lambda: collected(query(frame.lazy())))
    kernel = kernel or peer.kernel(data)
    _row(title, *ours, peer.from_frame(data, frame), kernel, peer.library, read)
    for other in others:
        _row("The same", *ours, other.from_frame(data, frame), None, other.library, read)
    return kernel


def _as_expression(long):
    return long.group_by(CELL).agg(estimate=pl.col("risk").horizon.auc()).sort(CELL)


def headline():
    heading("Against the fastest peer", COLUMNS, "Peer")
    _shapes()
    _many_fits()
    _concordance()
    _one_score()


def _shapes():
    data, survival = cohort(sized(N), 10, 10), peers.survival_auc
    wide, others = partial(ph.auc, risk=data.risk), (peers.numpy_auc, peers.sksurv_auc)
    kernel = _race("AUC, 10 x 10, wide", data, data.wide, wide, survival, *others)
    race = partial(_race, peer=survival, kernel=kernel)
    race("AUC, 10 x 10, long", data, data.long, ph.auc)
    race("The same, as an expression in `group_by`", data, data.long, _as_expression)
    mixed = data.long.with_columns(id=pl.format("patient-{}", "id"))
    mixed = mixed.sample(fraction=1, shuffle=True, seed=0)
    race("The same, long, with text ids and shuffled rows", data, mixed, ph.auc)
    wide, survival = partial(ph.brier, risk=data.risk), peers.survival_brier
    kernel = _race("Brier, 10 x 10, wide", data, data.wide, wide, survival)
    _race("The same, long", data, data.long, ph.brier, survival, kernel=kernel)

    data = cohort(sized(N), 3, 100, shared=True)
    query = partial(ph.auc, risk=data.scores, horizon=data.horizons)
    _race("AUC, one score for each model, 3 x 100", data, data.wide, query, peers.survival_auc)
    data = cohort(sized(10_000, 2000), 2, 500)
    query = partial(ph.auc, risk=data.risk)
    _race("AUC, 10,000 x 2 x 500, wide", data, data.wide, query, peers.survival_auc)
    data = cohort(sized(N), 30, 1)
    query = partial(ph.auc, risk=data.scores, outcome="event")
    others = peers.rapidstats_auc, peers.sklearn_auc
    _race("Binary AUC, 30 models", data, data.wide, query, peers.survival_binary, *others)


def _many_fits():
    data = cohorts(sized(1000, 20), 200, 3, 3)
    title, loop = "AUC, 1,000 cohorts of 200 x 3 x 3, wide", peers.survival_auc_by.given(200)
    kernel = _race(title, data, data.wide, partial(ph.auc, risk=data.risk, by="site"), loop)
    long = data.long_with("site")
    _race("The same, long", data, long, partial(ph.auc, by="site"), loop, kernel=kernel)

    data, replicates = cohort(2000, 3, 5), sized(500, 100)
    query = partial(ph.auc, risk=data.risk, ci=ph.Bootstrap(replicates=replicates))
    title, loop = "500 bootstrap replicates", peers.survival_bootstrap.given(replicates)
    _race(f"{title}, 2,000 x 3 x 5", data, data.wide, query, loop, read=itemgetter("se"))


def _concordance():
    for title, metric, n, models in (
        ("Harrell's C, 10 models", "harrell_c", N, 10),
        ("Uno's C, 1,000,000 subjects", "uno_c", 10 * N, 1),
    ):
        data = cohort(sized(n), models, 1)
        query = partial(ph.evaluate, metrics=metric, risk=data.scores)
        _race(title, data, data.wide, query, peers.survival_concordance.given(metric))


def _one_score():
    data = cohort(sized(N), 1, 1)
    y, risk, horizon = (data.time, data.event), data.risks[0, 0], data.horizons[0]
    ours = timed(partial(ph.score, "auc", y, risk, horizon=horizon))
    arrays, peer = replace(data, is_from_frame=True), peers.survival_auc
    theirs = timed(lambda: peer.prepare(arrays)())
    _row("`ph.score`, one AUC", ours, None, theirs, peer.kernel(data), peer.library, np.ravel)

    data = cohort(500, 3, 5)
    _race("AUC, 500 x 3 x 5, long", data, data.long, ph.auc, peer, peers.sksurv_auc)
    data = cohort(500, 3, 1)
    query = partial(ph.evaluate, metrics="harrell_c", risk=data.scores)
    others = peers.survival_concordance, peers.sksurv_harrell, peers.lifelines_harrell
    _race("Harrell's C, 500 subjects, 3 models", data, data.wide, query, *others)


def rivals():
    heading("Other methods that a peer has, on wide data of 100,000 x 2 x 3", COLUMNS, "Peer")
    data = cohort(sized(N), 2, 3, seed=3, last=0.6)

    def race(title, query, peer, column="estimate"):
        _race(title, data, data.wide, query, peer, read=itemgetter(column))

    def metric(name, peer, title=None, **options):
        query = partial(ph.evaluate, metrics=name, risk=data.risk, **options)
        race(title or f"`{name}`", query, peer)

    if score := peers.risk_regression(data):
        auc = partial(ph.auc, risk=data.risk, ci=0.95)
        ours = timed(lambda: auc(data.wide)), timed(lambda: auc(data.wide.lazy()).collect())
        _row("AUC with standard errors", *ours, score, None, "riskRegression")
    weighted, by_horizon = peers.sklearn_weighted.given, peers.survival_concordance_by_horizon
    metric("partial_auc(max_fpr=0.1)", weighted("roc_auc_score", max_fpr=0.1))
    metric("average_precision", weighted("average_precision_score"))
    metric("ppv(top=0.05)", weighted("precision_score", lambda risk: np.quantile(risk, 0.95)))
    both = ["harrell_c", "uno_c"]
    metric(both, by_horizon, "Harrell's and Uno's C with standard errors", ci=0.95)
    late = peers.survival_delayed_harrell
    metric("harrell_c", late, "Harrell's C with delayed entry", entry="entry")
    fits = ["calibration_intercept", "calibration_slope"]
    logistic, title = peers.statsmodels_censored_calibration, "Calibration intercept and slope"
    metric(fits, logistic, title, censoring=ph.KaplanMeier())
    metric("calibration_slope(method=cox)", peers.survival_cox_slope)
    bins = partial(ph.calibration_curve, risk=data.risk)
    race("`calibration_curve`", bins, peers.sksurv_binned, "observed")
    roc = partial(ph.roc_curve, risk=data.risk)
    race("`roc_curve`", roc, peers.sklearn_censored_roc, "sensitivity")
    labels = partial(ph.label, horizon=data.horizons)
    race("`label`, against the weights alone", labels, peers.sksurv_ipcw, "ipcw")

    data = cohort(sized(N), 10, 1)
    roc = partial(ph.roc_curve, risk=data.scores, outcome="event")
    race("Binary `roc_curve`, 10 models", roc, peers.sklearn_roc, "sensitivity")
