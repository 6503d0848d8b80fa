"""Other libraries. Each function prepares its inputs and returns the call to be timed.

A call returns its estimates by model, then by horizon. Converting the input is not timed.
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import lifelines.utils
import numpy as np
import rapidstats
import sklearn.metrics
import statsmodels.api as sm
import survival
from race import timed
from sksurv import metrics, nonparametric
from sksurv.util import Surv

RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")


def auc(data):
    return {"scikit-survival": timed(sksurv_auc(data)), "survival": timed(survival_auc(data))}


def brier(data):
    return {"scikit-survival": timed(sksurv_brier(data)), "survival": timed(survival_brier(data))}


def _sksurv_inputs(data):
    risks = [np.ascontiguousarray(risk.T if len(risk) > 1 else risk[0]) for risk in data.risks]
    return Surv.from_arrays(data.event, data.time), risks


def _sksurv_auc(y, risks, horizons):
    return [metrics.cumulative_dynamic_auc(y, y, risk, horizons)[0] for risk in risks]


def sksurv_auc(data):
    y, risks = _sksurv_inputs(data)
    return lambda: _sksurv_auc(y, risks, data.horizons)


def sksurv_brier(data):
    y, risks = _sksurv_inputs(data)
    curves = [1 - risk for risk in risks]
    return lambda: [metrics.brier_score(y, y, curve, data.horizons)[1] for curve in curves]


def sksurv_mean_auc(data):
    y, risks = _sksurv_inputs(data)
    return lambda: [metrics.cumulative_dynamic_auc(y, y, risk, data.horizons)[1] for risk in risks]


def sksurv_integrated_brier(data):
    y, risks = _sksurv_inputs(data)
    curves = [1 - risk for risk in risks]
    return lambda: [metrics.integrated_brier_score(y, y, curve, data.horizons) for curve in curves]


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


def sksurv_ipcw(data):
    return _weighted_cells(data, lambda is_case, weight, risk: weight)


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


def sksurv_auc_by(data, size):
    y, risks = _sksurv_inputs(data)
    parts = [slice(start, start + size) for start in range(0, len(y), size)]
    return lambda: [_sksurv_auc(y[p], [risk[p] for risk in risks], data.horizons) for p in parts]


def sksurv_bootstrap(data, replicates):
    """Standard errors from a loop, on the same resamples as `ph.Bootstrap(seed=0)`."""
    y, risks = _sksurv_inputs(data)

    def replicate(k):
        rows = (np.random.PCG64([0, k]).random_raw(len(y)) % np.uint64(len(y))).astype(int)
        return _sksurv_auc(y[rows], [risk[rows] for risk in risks], data.horizons)

    return lambda: np.std([replicate(k) for k in range(replicates)], axis=0, ddof=1)


def sksurv_harrell(data):
    call = metrics.concordance_index_censored
    return lambda: [call(data.event, data.time, risk[0])[0] for risk in data.risks]


def _lists(data):
    """The Rust package ranks fastest on Python lists."""
    return data.time.tolist(), data.event.astype(int).tolist(), data.risks.tolist()


def survival_auc(data):
    time, event, risks = _lists(data)
    if data.risks.shape[1] == 1:
        call, horizons = survival.validation.cumulative_dynamic_auc, data.horizons.tolist()
        return lambda: [call(time, event, risk[0], horizons).auc for risk in risks]
    call = survival.validation.time_dependent_auc
    return lambda: [
        [call(time, event, risk, h).auc for risk, h in zip(model, data.horizons, strict=True)]
        for model in risks
    ]


def survival_brier(data):
    inputs = data.time, data.event.astype(np.int32), data.horizons.tolist()
    call = survival.validation.brier
    return lambda: [call(*inputs, risk, timefix=False).brier for risk in data.risks]


def _concordance(time, event, risk, **options):
    core = survival.core
    inputs = core.SurvivalData(time, event), core.CovariateMatrix(risk, len(risk), 1)
    return core.concordancefit(*inputs, reverse=True, timefix=False, **options).concordance


def survival_concordance_by_horizon(data, *, se):
    time, event, risks = _lists(data)
    return lambda: [
        _concordance(time, event, risk, timewt=timewt, ymax=horizon, std_err=se)
        for model in risks
        for risk, horizon in zip(model, data.horizons, strict=True)
        for timewt in ("n", "n/G2")
    ]


def survival_concordance(data, timewt="n"):
    time, event, risks = _lists(data)
    return lambda: [_concordance(time, event, r[0], timewt=timewt, std_err=False) for r in risks]


def lifelines_harrell(data):
    call = lifelines.utils.concordance_index
    return lambda: [call(data.time, -risk[0], data.event) for risk in data.risks]


def sklearn_score(data, name="roc_auc_score"):
    return lambda: [getattr(sklearn.metrics, name)(data.event, risk[0]) for risk in data.risks]


def _sensitivities(is_case, weight, risk):
    curve = sklearn.metrics.roc_curve(is_case, risk, sample_weight=weight, drop_intermediate=False)
    return curve[1][::-1]


def sklearn_roc(data):
    return lambda: np.concatenate([_sensitivities(data.event, None, r[0]) for r in data.risks])


def sklearn_censored_roc(data):
    return _weighted_cells(data, _sensitivities)


def rapidstats_auc(data):
    wide = data.wide
    return lambda: [rapidstats.metrics.roc_auc(wide["event"], wide[name]) for name in data.scores]


def _logistic_fits(is_case, weight, risk):
    y, logit = is_case.astype(float), np.log(risk / (1 - risk))
    options = {"family": sm.families.Binomial(), "var_weights": weight}
    intercept = sm.GLM(y, np.ones(len(y)), offset=logit, **options).fit().params[0]
    return intercept, sm.GLM(y, sm.add_constant(logit), **options).fit().params[1]


def statsmodels_calibration(data):
    return lambda: [_logistic_fits(data.event, None, risk[0]) for risk in data.risks]


def statsmodels_censored_calibration(data):
    return _weighted_cells(data, lambda *cell: _logistic_fits(*(v[cell[1] > 0] for v in cell)))


def risk_regression(data, *, metric="AUC", table="score", censoring="1", se=True):
    """Run R's `Score`, and return its seconds and estimates. None where R is absent."""
    if RSCRIPT is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "cohort.csv"
        data.wide.cast({"event": int}).write_csv(path)
        script = Path(__file__).with_name("score.R")
        arguments = [path, metric, table, censoring, str(se).upper(), *map(str, data.horizons)]
        done = subprocess.run([RSCRIPT, script, *arguments], capture_output=True, check=True)
    seconds, *estimates = map(float, done.stdout.split())
    return seconds, estimates
