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
from sksurv import metrics
from sksurv.util import Surv

RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")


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
    """The Rust package is fastest on Python lists."""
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


def survival_concordance(data, timewt="n"):
    time, event, risks = _lists(data)
    core, options = survival.core, {"reverse": True, "std_err": False, "timefix": False}

    def one(risk):
        inputs = core.SurvivalData(time, event), core.CovariateMatrix(risk, len(risk), 1)
        return core.concordancefit(*inputs, timewt=timewt, **options).concordance

    return lambda: [one(model[0]) for model in risks]


def lifelines_harrell(data):
    call = lifelines.utils.concordance_index
    return lambda: [call(data.time, -risk[0], data.event) for risk in data.risks]


def sklearn_score(data, name="roc_auc_score"):
    return lambda: [getattr(sklearn.metrics, name)(data.event, risk[0]) for risk in data.risks]


def sklearn_roc(data):
    def sensitivities(risk):
        return sklearn.metrics.roc_curve(data.event, risk, drop_intermediate=False)[1][::-1]

    return lambda: np.concatenate([sensitivities(risk[0]) for risk in data.risks])


def rapidstats_auc(data):
    wide = data.wide
    return lambda: [rapidstats.metrics.roc_auc(wide["event"], wide[name]) for name in data.scores]


def statsmodels_calibration(data):
    y, family = data.event.astype(float), sm.families.Binomial()

    def fits(risk):
        logit = np.log(risk / (1 - risk))
        intercept = sm.GLM(y, np.ones(len(y)), family, offset=logit).fit().params[0]
        return intercept, sm.GLM(y, sm.add_constant(logit), family).fit().params[1]

    return lambda: [fits(risk[0]) for risk in data.risks]


def risk_regression(data, *, censoring="1", se=True):
    """Run R's `Score`, and return its seconds and AUCs. None where R is absent."""
    if RSCRIPT is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "cohort.csv"
        data.wide.cast({"event": int}).write_csv(path)
        script = Path(__file__).with_name("score.R")
        arguments = [path, censoring, str(se).upper(), *map(str, data.horizons)]
        done = subprocess.run([RSCRIPT, script, *arguments], capture_output=True, check=True)
    seconds, *estimates = map(float, done.stdout.split())
    return seconds, estimates
