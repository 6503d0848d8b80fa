"""Arrays and estimators, against scikit-survival, lifelines and scikit-learn themselves."""

import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import close, refused
from lifelines import CoxPHFitter
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sksurv import metrics as peer
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.svm import FastSurvivalSVM
from sksurv.util import Surv

import polars_horizon as ph

TIMES = [0.3, 0.6, 1.0]


def sample(n, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(n, 3))
    event, censoring = random.exponential(np.exp(-x[:, 0])), random.exponential(2, n)
    return x, Surv.from_arrays(event < censoring, np.minimum(event, censoring))


X, Y = sample(150, 0)
TRAIN = sample(400, 1)[1]
COX = CoxPHSurvivalAnalysis().fit(X, Y)
RISK, CURVES = COX.predict(X), COX.predict_survival_function(X)
SURVIVAL = np.array([curve(TIMES) for curve in CURVES])
COHORTS = pytest.mark.parametrize("train", [Y, TRAIN], ids=["own", "other"])


def censoring(train):
    return None if train is Y else ph.KaplanMeier(data=ph.from_arrays(train))


@COHORTS
def test_scikit_survival_auc_and_brier(train):
    options = {"censoring": censoring(train)}
    auc = ph.from_arrays(Y, RISK, horizon=TIMES).horizon.auc(**options)
    assert auc["estimate"].to_list() == close(peer.cumulative_dynamic_auc(train, Y, RISK, TIMES)[0])
    frame = ph.from_arrays(Y, ph.Survival(SURVIVAL), horizon=TIMES)
    expected = peer.brier_score(train, Y, SURVIVAL, TIMES)[1]
    assert frame.horizon.brier(**options)["estimate"].to_list() == close(expected)
    integrated = ph.score("brier", Y, CURVES, horizon=TIMES, average=ph.Uniform(), **options)
    assert integrated == close(peer.integrated_brier_score(train, Y, SURVIVAL, TIMES))


@COHORTS
def test_scikit_survival_mean_auc(train):
    options = {"average": ph.EventWeighted(), "censoring": censoring(train)}
    expected = peer.cumulative_dynamic_auc(train, Y, RISK, TIMES)[1]
    assert ph.score("auc", Y, RISK, horizon=TIMES, **options) == close(expected)


@COHORTS
def test_scikit_survival_concordance(train):
    harrell = peer.concordance_index_censored(Y["event"], Y["time"], RISK)[0]
    assert ph.score("harrell_c", Y, RISK) == close(harrell)
    uno = ph.score("uno_c", Y, RISK, horizon=1, censoring=censoring(train))
    assert uno == close(peer.concordance_index_ipcw(train, Y, RISK, tau=1)[0])


@pytest.mark.parametrize(
    "predictions",
    [
        1 - SURVIVAL,
        pd.DataFrame(1 - SURVIVAL),
        CURVES,
        ph.Survival(CURVES),
        ph.Survival(COX.predict_survival_function(X, return_array=True), times=COX.unique_times_),
        {"cox": ph.Survival(SURVIVAL)},
        dict(zip(TIMES, 1 - SURVIVAL.T, strict=True)),
    ],
    ids=range(7),
)
def test_forms_of_predictions(predictions):
    result = ph.from_arrays((Y["time"], Y["event"]), predictions, horizon=TIMES).horizon.brier()
    assert result["estimate"].to_list() == close(peer.brier_score(Y, Y, SURVIVAL, TIMES)[1])


@pytest.mark.filterwarnings("ignore:Starting with pandas")
def test_lifelines():
    data = pd.DataFrame(X).assign(time=Y["time"], event=Y["event"])
    model, y = CoxPHFitter().fit(data, "time", "event"), data[["event", "time"]]
    assert ph.score("harrell_c", y, model.predict_partial_hazard(data)) == close(
        model.concordance_index_
    )
    curves = model.predict_survival_function(data)
    expected = peer.brier_score(Y, Y, curves[curves.index <= 1].iloc[-1], [1])[1][0]
    assert ph.score("brier", y, curves, horizon=1) == close(expected)
    assert ph.scorer("brier", horizon=1)(model, data, y) == close(-expected)


def test_strata_give_the_net_benefit_of_kaplan_meier_among_the_positives():
    frame = ph.from_arrays(Y, 1 - SURVIVAL[:, 2], horizon=1)
    positive = frame.filter(pl.col("risk") >= 0.5)
    times, survival = kaplan_meier_estimator(positive["event"].to_numpy(), positive["time"])
    expected = positive.height / frame.height * (1 - 2 * survival[times <= 1][-1])
    censoring = ph.KaplanMeier(pl.col("risk") >= 0.5)
    curve = frame.horizon.decision_curve(thresholds=[0.5], censoring=censoring)
    assert curve["net_benefit"].item() == close(expected)


def test_a_search_in_two_processes():
    pipeline = make_pipeline(StandardScaler(), CoxPHSurvivalAnalysis())
    scoring = ph.scorer("brier", horizon=TIMES, average=ph.Uniform())
    grid, folds = {"coxphsurvivalanalysis__alpha": [1e4, 0.1]}, list(KFold(2).split(X))
    search = GridSearchCV(pipeline, grid, scoring=scoring, cv=folds, n_jobs=2).fit(X, Y)
    assert search.best_index_ == 1
    train, test = folds[0]
    curves = search.best_estimator_.fit(X[train], Y[train]).predict_survival_function(X[test])
    expected = peer.integrated_brier_score(Y[test], Y[test], [f(TIMES) for f in curves], TIMES)
    assert search.cv_results_["split0_test_score"][1] == close(-expected)


def test_a_model_that_predicts_times():
    model = FastSurvivalSVM(rank_ratio=0, fit_intercept=True, max_iter=50, random_state=0)
    pipeline = make_pipeline(StandardScaler(), model).fit(X, Y)
    assert ph.scorer("harrell_c")(pipeline, X, Y) == close(pipeline.score(X, Y))


def test_metrics_with_parameters_or_whole_curves():
    # Under proportional hazards, curves never cross.
    scoring = pickle.loads(pickle.dumps(ph.scorer("antolini_c")))
    assert scoring(COX, X, Y) == close(COX.score(X, Y))
    y = Y["time"] < 0.5
    expected = metrics.roc_auc_score(y, RISK, max_fpr=0.3)
    for metric in (ph.Metric("partial_auc", max_fpr=0.3), "partial_auc(max_fpr=0.3)"):
        scoring = pickle.loads(pickle.dumps(ph.scorer(metric)))
        assert scoring(COX, X, y) == close(expected)


def test_classifiers():
    y, weights = np.where(Y["time"] < 0.5, "soon", "late"), np.abs(X[:, 1])
    pipeline = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
    for ours, theirs in (("auc", "roc_auc"), ("log_loss", "neg_log_loss")):
        scoring = pickle.loads(pickle.dumps(ph.scorer(ours, pos_label="soon")))
        expected = metrics.get_scorer(theirs)(pipeline, X, y, sample_weight=weights)
        assert scoring(pipeline, X, y, sample_weight=weights) == close(expected)
    svm = LinearSVC().fit(X, y)
    assert ph.scorer("auc", pos_label="soon")(svm, X, y) == close(
        metrics.get_scorer("roc_auc")(svm, X, y)
    )
    frame = ph.from_arrays(y == "soon", {"a": RISK, "b": RISK[:, None]})
    expected = metrics.roc_auc_score(y == "soon", RISK)
    assert frame.horizon.auc()["estimate"].to_list() == close([expected] * 2)


def test_a_null_is_nan():
    assert math.isnan(ph.score("auc", [0, 0], [0.1, 0.2]))


def test_competing_events_are_named_when_scoring():
    frame = ph.from_arrays(
        ([1, 2, 3, 9], ["ill", "dead", "ill", "censored"]), [4, 3, 2, 1], horizon=5
    )
    assert frame.horizon.auc(cause="ill")["estimate"].item() == 0.75
    assert frame.schema["event"] == pl.String


REFUSED = {
    "in that order": lambda: ph.from_arrays((Y["event"], Y["time"]), RISK),
    "Cannot tell": lambda: ph.from_arrays(np.column_stack([Y["time"], Y["event"]]), RISK),
    r"shape \(3, 150\)": lambda: ph.from_arrays(Y, SURVIVAL.T, horizon=TIMES),
    r"shape \(150, 3\)": lambda: ph.from_arrays(Y, SURVIVAL, horizon=1),
    "subjects or times": lambda: ph.from_arrays(Y[:3], SURVIVAL[:3].T, horizon=TIMES),
    "two classes do": lambda: ph.score("auc", [0, 1], [[0.8, 0.2], [0.3, 0.7]]),
    "look swapped": lambda: ph.from_arrays(Y, COX.predict_cumulative_hazard_function(X), horizon=1),
    "falls with the horizon": lambda: ph.from_arrays(Y, SURVIVAL, horizon=TIMES).horizon.brier(),
    "Several horizons": lambda: ph.scorer("auc", horizon=TIMES),
    "2 scores": lambda: ph.score("auc", Y, {"a": RISK, "b": RISK}, horizon=1),
    "cannot maximise": lambda: ph.scorer("oe_ratio", horizon=1),
    "each of the 150": lambda: ph.score("harrell_c", Y, RISK, weight=[1]),
}


@pytest.mark.parametrize("pattern", REFUSED)
def test_refusals(pattern):
    with refused(pattern):
        REFUSED[pattern]()
