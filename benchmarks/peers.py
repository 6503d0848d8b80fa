"""Other libraries. Each function converts a cohort's arrays, and returns the call that scores them.

A call gives its estimates by model, then by horizon. `@peer` makes such a function a `Peer`.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import lifelines.utils
import numpy as np
import rapidstats
import sklearn.metrics
import statsmodels.api as sm
import survival
from race import Timing, once, timed
from sksurv import metrics, nonparametric
from sksurv.util import Surv

RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")
_NEEDS_SCORE = 'quit(status = !nzchar(system.file(package = "riskRegression")))'
SKSURV = "scikit-survival"
TIME_WEIGHTS = {"harrell_c": "n", "uno_c": "n/G2"}


class Peer(NamedTuple):
    library: str
    prepare: Callable

    def given(self, *arguments, **options):
        return self._replace(prepare=lambda data: self.prepare(data, *arguments, **options))

    def from_frame(self, data, frame):
        return timed(lambda: self.prepare(data.read(frame))())

    def kernel(self, data):
        return timed(self.prepare(data))


def peer(library):
    return partial(Peer, library)


def _sksurv_inputs(data):
    risks = [np.stack(risk, axis=1) if len(risk) > 1 else risk[0] for risk in data.risks]
    return Surv.from_arrays(data.event, data.time), risks


@peer(SKSURV)
def sksurv_auc(data):
    y, risks = _sksurv_inputs(data)
    return lambda: [metrics.cumulative_dynamic_auc(y, y, risk, data.horizons)[0] for risk in risks]


def _ipcw(y, data):
    """Each subject's weight at each horizon."""
    g = nonparametric.CensoringDistributionEstimator().fit(y)
    at_time, at_horizon = g.predict_ipcw(y), 1 / g.predict_proba(data.horizons)
    return np.where(data.time <= data.horizons[:, None], at_time, at_horizon[:, None])


def _weighted_cells(data, score):
    """`score(is_case, weight, risk)` in each cell, with scikit-survival's weights."""
    y = Surv.from_arrays(data.event, data.time)

    def call():
        labels = data.event & (data.time <= data.horizons[:, None]), _ipcw(y, data)
        cells = (cell for model in data.risks for cell in zip(*labels, model, strict=True))
        return np.concatenate([score(*cell) for cell in cells])

    return call


@peer(SKSURV)
def sksurv_ipcw(data):
    y = Surv.from_arrays(data.event, data.time)
    return lambda: _ipcw(y, data)


@peer(SKSURV)
def sksurv_binned(data):
    def observed(members, horizon):
        times, free = nonparametric.kaplan_meier_estimator(data.event[members], data.time[members])
        return 1 - np.append(1, free)[np.searchsorted(times, horizon, "right")]

    return lambda: [
        observed(members, horizon)
        for model in data.risks
        for risk, horizon in zip(model, data.horizons, strict=True)
        for members in np.array_split(np.argsort(risk), 10)
    ]


@peer(SKSURV)
def sksurv_harrell(data):
    call = metrics.concordance_index_censored
    return lambda: [call(data.event, data.time, risk[0])[0] for risk in data.risks]


def _lists(data, rows=slice(None)):
    """The Rust package ranks fastest on lists, which repay their making only if they are reused.

    Otherwise the quickest way in is a memoryview, which it reads faster than an array.
    """
    once_only = memoryview if data.is_from_frame else np.ndarray.tolist
    reused = np.ndarray.tolist if len(data.risks) * len(data.risks[0]) > 3 else once_only
    risks = [[once_only(risk[rows]) for risk in model] for model in data.risks]
    return reused(data.time[rows]), reused(data.event[rows].astype(int)), risks


def _survival_auc(time, event, risks, horizons):
    call = survival.validation.time_dependent_auc
    return [
        [call(time, event, risk, h).auc for risk, h in zip(model, horizons, strict=True)]
        for model in risks
    ]


def _each_cell(data, risks, score):
    return lambda: [score(*cell) for m in risks for cell in zip(m, data.horizons, strict=True)]


@peer("survival")
def survival_auc(data):
    time, event, risks = _lists(data)
    if len(risks[0]) == 1 < len(data.horizons):
        call, horizons = survival.validation.cumulative_dynamic_auc, data.horizons.tolist()
        return lambda: [call(time, event, risk[0], horizons).auc for risk in risks]
    return lambda: _survival_auc(time, event, risks, data.horizons)


@peer("survival")
def survival_auc_by(data, size):
    """Cohorts of one size, which lie one after another."""
    parts = [_lists(data, slice(start, start + size)) for start in range(0, len(data.time), size)]
    return lambda: [_survival_auc(*part, data.horizons) for part in parts]


@peer("NumPy by hand")
def numpy_auc(data):
    """The limit for Python: two threads, no checks, and no tied times."""

    def labels(time, g, order, horizon):
        past = time.searchsorted(horizon, "right")
        is_case = data.event[order[:past]]
        return order[:past][is_case], 1 / g[:past][is_case], np.sort(order[past:])

    def auc(risk, label):
        cases, mass, controls = risk[label[0]], label[1], np.sort(risk[label[2]])
        order = cases.argsort()
        cases = cases[order]
        beaten = controls.searchsorted(cases)
        if (controls.take(beaten, mode="clip") == cases).any():
            beaten = (beaten + controls.searchsorted(cases, "right")) / 2
        return (mass[order] * beaten).sum() / mass.sum() / len(controls)

    def call():
        order = data.time.argsort()
        g = np.cumprod(1 - ~data.event[order] / np.arange(len(order), 0, -1))
        with ThreadPoolExecutor(2) as pool:
            each = list(pool.map(partial(labels, data.time[order], g, order), data.horizons))
            risks = [risk for model in data.risks for risk in model]
            return list(pool.map(auc, risks, each * len(data.risks)))

    return call


@peer("survival")
def survival_bootstrap(data, replicates):
    """Standard errors from a loop, on the same resamples as `ph.Bootstrap(seed=0)`."""
    n = len(data.time)

    def replicate(k):
        rows = (np.random.PCG64([0, k]).random_raw(n) % np.uint64(n)).astype(int)
        return _survival_auc(*_lists(data, rows), data.horizons)

    return lambda: np.std([replicate(k) for k in range(replicates)], axis=0, ddof=1)


@peer("survival")
def survival_binary(data):
    """The cases have their event before the horizon, and the others are censored after it."""
    _, event, risks = _lists(data)
    time = (2.0 - data.event).tolist()
    return lambda: _survival_auc(time, event, risks, [1.5])


@peer("survival")
def survival_brier(data):
    inputs = data.time, data.event.astype(np.int32), data.horizons.tolist()
    call = survival.validation.brier
    risks = [np.asarray(model) for model in data.risks]
    return lambda: [call(*inputs, risk, timefix=False).brier for risk in risks]


def _concordance(time, event, risk, **options):
    core = survival.core
    inputs = core.SurvivalData(time, event), core.CovariateMatrix(risk, len(risk), 1)
    return core.concordancefit(*inputs, reverse=True, timefix=False, **options).concordance


@peer("survival")
def survival_concordance(data, metric="harrell_c"):
    time, event, risks = _lists(data)
    options = {"timewt": TIME_WEIGHTS[metric], "std_err": False}
    return lambda: [_concordance(time, event, model[0], **options) for model in risks]


@peer("survival")
def survival_concordance_by_horizon(data):
    time, event, risks = _lists(data)

    def score(risk, horizon):
        options = {"ymax": horizon, "std_err": True}
        return [_concordance(time, event, risk, timewt=w, **options) for w in TIME_WEIGHTS.values()]

    return _each_cell(data, risks, score)


@peer("survival")
def survival_delayed_harrell(data):
    (time, event, risks), entry, core = _lists(data), data.extra["entry"].tolist(), survival.core
    options = {"reverse": True, "timefix": False, "std_err": False}

    def score(risk, horizon):
        inputs = (
            core.CountingProcessData(entry, time, event),
            core.CovariateMatrix(risk, len(risk), 1),
        )
        return core.concordancefit_counting(*inputs, ymax=horizon, **options).concordance

    return _each_cell(data, risks, score)


def _cloglog(risk):
    return np.log(-np.log1p(-risk))


@peer("survival")
def survival_cox_slope(data):
    def slope(risk, horizon):
        cut = np.minimum(data.time, horizon), (data.event & (data.time <= horizon)).astype(np.int32)
        return survival.regression.coxph_fit(*cut, _cloglog(risk)[:, None]).coefficients

    return _each_cell(data, data.risks, slope)


@peer("scikit-learn")
def sklearn_weighted(data, name, cutoff=None, **options):
    """A metric of the risks or, given a function for their cut-off, of those who reach it."""

    def score(is_case, weight, risk):
        predicted = risk >= cutoff(risk) if cutoff else risk
        return [getattr(sklearn.metrics, name)(is_case, predicted, sample_weight=weight, **options)]

    return _weighted_cells(data, score)


@peer("lifelines")
def lifelines_harrell(data):
    call = lifelines.utils.concordance_index
    return lambda: [call(data.time, -risk[0], data.event) for risk in data.risks]


@peer("scikit-learn")
def sklearn_auc(data):
    return lambda: [sklearn.metrics.roc_auc_score(data.event, risk[0]) for risk in data.risks]


def _sensitivities(is_case, weight, risk):
    curve = sklearn.metrics.roc_curve(is_case, risk, sample_weight=weight, drop_intermediate=False)
    return curve[1][::-1]


@peer("scikit-learn")
def sklearn_roc(data):
    return lambda: np.concatenate([_sensitivities(data.event, None, r[0]) for r in data.risks])


@peer("scikit-learn")
def sklearn_censored_roc(data):
    return _weighted_cells(data, _sensitivities)


@peer("rapidstats")
def rapidstats_auc(data):
    return lambda: [rapidstats.metrics.roc_auc(data.event, risk[0]) for risk in data.risks]


def _logistic_fits(is_case, weight, risk):
    y, logit = is_case.astype(float), np.log(risk / (1 - risk))
    options = {"family": sm.families.Binomial(), "var_weights": weight}
    intercept = sm.GLM(y, np.ones(len(y)), offset=logit, **options).fit().params[0]
    return intercept, sm.GLM(y, sm.add_constant(logit), **options).fit().params[1]


@peer("statsmodels")
def statsmodels_censored_calibration(data):
    return _weighted_cells(data, lambda *cell: _logistic_fits(*(v[cell[1] > 0] for v in cell)))


def risk_regression(data):
    """The AUC with standard errors by R's `Score`, which times itself. None where R lacks it."""
    if RSCRIPT is None or subprocess.run([RSCRIPT, "-e", _NEEDS_SCORE], check=False).returncode:
        return None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "cohort.csv"
        data.wide.cast({"event": int}).write_csv(path)
        command = [RSCRIPT, Path(__file__).with_name("score.R"), path, *map(str, data.horizons)]
        done = once(lambda: subprocess.check_output(command))
    seconds, *estimates = map(float, done.answer.split())
    return Timing(seconds, estimates, done.cores)
