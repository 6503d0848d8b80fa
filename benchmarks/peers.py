"""Other libraries. Each function prepares its inputs, untimed, and returns the call to be timed.

A call returns its estimates by model, then by horizon. `@peer` makes that `{library: timing}`.
"""

import os
import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path

import lifelines.utils
import numpy as np
import polars as pl
import rapidstats
import sklearn.metrics
import statsmodels.api as sm
import survival
from race import Timing, once, timed
from sksurv import metrics, nonparametric
from sksurv.util import Surv

RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")
SKSURV = "scikit-survival"
TIME_WEIGHTS = {"harrell_c": "n", "uno_c": "n/G2"}


def peer(library):
    def decorate(prepare):
        return lambda *arguments, **options: {library: timed(prepare(*arguments, **options))}

    return decorate


def auc(data):
    return survival_auc(data) | sksurv_auc(data)


def brier(data):
    return survival_brier(data) | sksurv_brier(data)


def _sksurv_inputs(data):
    risks = [np.ascontiguousarray(risk.T if len(risk) > 1 else risk[0]) for risk in data.risks]
    return Surv.from_arrays(data.event, data.time), risks


@peer(SKSURV)
def sksurv_auc(data):
    y, risks = _sksurv_inputs(data)
    return lambda: [metrics.cumulative_dynamic_auc(y, y, risk, data.horizons)[0] for risk in risks]


@peer(SKSURV)
def sksurv_brier(data):
    y, risks = _sksurv_inputs(data)
    curves = [1 - risk for risk in risks]
    return lambda: [metrics.brier_score(y, y, curve, data.horizons)[1] for curve in curves]


@peer(SKSURV)
def sksurv_mean_auc(data):
    y, risks = _sksurv_inputs(data)
    return lambda: [metrics.cumulative_dynamic_auc(y, y, risk, data.horizons)[1] for risk in risks]


@peer(SKSURV)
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


@peer(SKSURV)
def sksurv_ipcw(data):
    return _weighted_cells(data, lambda is_case, weight, risk: weight)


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
    """The Rust package ranks fastest on Python lists."""
    arrays = data.time, data.event.astype(int), data.risks
    return [array[..., rows].tolist() for array in arrays]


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
    if data.risks.shape[1] == 1:
        call, horizons = survival.validation.cumulative_dynamic_auc, data.horizons.tolist()
        return lambda: [call(time, event, risk[0], horizons).auc for risk in risks]
    return lambda: _survival_auc(time, event, risks, data.horizons)


@peer("survival")
def survival_auc_by(data, size):
    parts = [_lists(data, slice(start, start + size)) for start in range(0, len(data.time), size)]
    return lambda: [_survival_auc(*part, data.horizons) for part in parts]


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
    return lambda: [call(*inputs, risk, timefix=False).brier for risk in data.risks]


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
def survival_concordance_by_horizon(data, names=TIME_WEIGHTS, *, se=False):
    time, event, risks = _lists(data)

    def score(risk, horizon):
        options = {"ymax": horizon, "std_err": se}
        return [_concordance(time, event, risk, timewt=TIME_WEIGHTS[n], **options) for n in names]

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


@peer("statsmodels")
def statsmodels_pseudo_slope(data):
    """The pseudo-values come from `survival`, once for all models."""
    inputs = data.time, data.event.astype(np.int32), data.horizons.tolist()
    family = sm.families.Gaussian(sm.families.links.CLogLog(), check_link=False)
    warnings.filterwarnings("ignore", "The CLogLog link function")  # pseudo-values leave 0 to 1

    def slope(pseudo, risk):
        model = sm.GLM(pseudo, sm.add_constant(_cloglog(risk)), family)
        return model.fit(start_params=[0, 1]).params[1]

    def call():
        free = survival.surv_analysis.pseudo(*inputs, timefix=False).values
        pseudo = 1 - np.reshape(free, (len(data.time), -1)).T
        return [slope(*cell) for model in data.risks for cell in zip(pseudo, model, strict=True)]

    return call


@peer("scikit-learn")
def sklearn_weighted(data, name, cutoff=None, **options):
    """A metric of the risks or, given a function for their cut-off, of those who reach it."""

    def score(is_case, weight, risk):
        predicted = risk >= cutoff(risk) if cutoff else risk
        return [getattr(sklearn.metrics, name)(is_case, predicted, sample_weight=weight, **options)]

    return _weighted_cells(data, score)


@peer("scikit-learn")
def sklearn_mature(log, until):
    """The AUC at each horizon, from a log whose outcomes are joined to it already."""
    end = pl.col("scored_at") + pl.col("horizon")
    mature = log.filter(end <= until).select(
        "horizon", "risk", y=(pl.col("left") <= end).fill_null(False)
    )
    cells = mature.sort("horizon").partition_by("horizon")
    arrays = [(cell["y"].to_numpy(), cell["risk"].to_numpy()) for cell in cells]
    return lambda: [sklearn.metrics.roc_auc_score(*cell) for cell in arrays]


@peer("lifelines")
def lifelines_harrell(data):
    call = lifelines.utils.concordance_index
    return lambda: [call(data.time, -risk[0], data.event) for risk in data.risks]


@peer("scikit-learn")
def sklearn_score(data, name="roc_auc_score"):
    return lambda: [getattr(sklearn.metrics, name)(data.event, risk[0]) for risk in data.risks]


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
    wide = data.wide
    return lambda: [rapidstats.metrics.roc_auc(wide["event"], wide[name]) for name in data.scores]


def _logistic_fits(is_case, weight, risk):
    y, logit = is_case.astype(float), np.log(risk / (1 - risk))
    options = {"family": sm.families.Binomial(), "var_weights": weight}
    intercept = sm.GLM(y, np.ones(len(y)), offset=logit, **options).fit().params[0]
    return intercept, sm.GLM(y, sm.add_constant(logit), **options).fit().params[1]


@peer("statsmodels")
def statsmodels_calibration(data):
    return lambda: [_logistic_fits(data.event, None, risk[0]) for risk in data.risks]


@peer("statsmodels")
def statsmodels_censored_calibration(data):
    return _weighted_cells(data, lambda *cell: _logistic_fits(*(v[cell[1] > 0] for v in cell)))


def risk_regression(data, *, metric="AUC", table="score", censoring="1", se=True):
    """Run R's `Score`, which times itself. Nothing where R is absent."""
    if RSCRIPT is None:
        return {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "cohort.csv"
        data.wide.cast({"event": int}).write_csv(path)
        script = Path(__file__).with_name("score.R")
        arguments = [path, metric, table, censoring, str(se).upper(), *map(str, data.horizons)]
        done = once(lambda: subprocess.check_output([RSCRIPT, script, *arguments]))
    seconds, *estimates = map(float, done.answer.split())
    return {"riskRegression": Timing(seconds, estimates, done.cores)}
