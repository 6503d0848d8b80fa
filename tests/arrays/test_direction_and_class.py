"""Which way a prediction points, and which class is the event, is known or asked for."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
import xgboost
from helpers import close, refused
from lifelines import CoxPHFitter
from sklearn import metrics
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import (
    LogisticRegression,
    LogisticRegressionCV,
    RidgeClassifierCV,
    RidgeCV,
)
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sksurv import metrics as peer
from sksurv.linear_model import CoxPHSurvivalAnalysis, IPCRidge
from sksurv.svm import NaiveSurvivalSVM
from sksurv.util import Surv

import polars_horizon as ph

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(80, 2))
TIME, EVENT = RANDOM.exponential(np.exp(-1.5 * X[:, 0])), RANDOM.random(80) < 0.8
Y, SOON = Surv.from_arrays(EVENT, TIME), TIME < 0.5
COX = CoxPHSurvivalAnalysis().fit(X, Y)


def harrell(risk):
    value = peer.concordance_index_censored(EVENT, TIME, risk)[0]
    assert value > 0.7
    return close(value)


def auc(risk, horizon=1):
    return close(peer.cumulative_dynamic_auc(Y, Y, risk, horizon)[0][0])


@pytest.mark.parametrize("labels", [("churn", "stay"), (1, 2), (2, 1), (0, 1)])
def test_the_event_is_named(labels):
    y = np.where(SOON, *labels)
    model, svm = LogisticRegression().fit(X, y), LinearSVC().fit(X, y)
    risk = LogisticRegression().fit(X, SOON).predict_proba(X)[:, 1]
    scoring = ph.scorer("ppv(top=0.25)", pos_label=labels[0])
    assert scoring(model, X, y) == close(SOON[np.argsort(-risk)[:20]].mean())
    assert ph.scorer("auc", pos_label=labels[0])(svm, X, y) == close(
        metrics.get_scorer("roc_auc")(svm, X, y)
    )
    for pos_label in ["absent"] if 0 in labels else ["absent", None]:
        with refused("pos_label"):
            ph.scorer("auc", pos_label=pos_label)(model, X, y)


@pytest.mark.parametrize("y", [SOON, SOON * 1, SOON * 2 - 1, SOON * 1.0])
def test_usual_classes_need_no_name(y):
    model = LogisticRegression().fit(X, y)
    expected = metrics.brier_score_loss(SOON, model.predict_proba(X)[:, 1])
    assert ph.scorer("brier")(model, X, y) == close(-expected)


def test_metadata_routing():
    weights = np.abs(X[:, 1])
    with sklearn.config_context(enable_metadata_routing=True):
        model = LogisticRegression().set_fit_request(sample_weight=True)
        scoring = {
            "ours": ph.scorer("auc"),
            "theirs": metrics.get_scorer("roc_auc").set_score_request(sample_weight=True),
            "ours_plain": ph.scorer("auc").set_score_request(sample_weight=False),
            "theirs_plain": metrics.get_scorer("roc_auc").set_score_request(sample_weight=False),
        }
        found = cross_validate(
            model, X, SOON, scoring=scoring, cv=2, params={"sample_weight": weights}
        )
        search = GridSearchCV(model, {}, scoring=ph.scorer("auc"), cv=2)
        search.fit(X, SOON, sample_weight=weights)
    assert found["test_ours"] == close(found["test_theirs"])
    assert found["test_ours_plain"] == close(found["test_theirs_plain"])
    assert search.best_score_ == close(found["test_theirs"].mean())
    assert search.best_score_ != close(found["test_theirs_plain"].mean())


def test_xgboost():
    data = xgboost.DMatrix(
        X, label_lower_bound=TIME, label_upper_bound=np.where(EVENT, TIME, np.inf)
    )
    booster = xgboost.train({"objective": "survival:aft", "nthread": 1}, data, 5)
    aft = xgboost.XGBRegressor(n_jobs=1)
    aft.load_model(booster.save_raw())
    assert ph.scorer("harrell_c")(booster, data, Y) == harrell(-booster.predict(data))
    assert ph.scorer("harrell_c")(aft, X, Y) == harrell(-aft.predict(X))
    cox = xgboost.XGBRegressor(objective="survival:cox", n_estimators=5, n_jobs=1)
    pipeline = make_pipeline(StandardScaler(), "passthrough", cox)
    pipeline.fit(X, np.where(EVENT, TIME, -TIME))
    assert ph.scorer("harrell_c")(pipeline, X, Y) == harrell(pipeline.predict(X))


class Reversed(IPCRidge):
    def predict(self, X):
        return -super().predict(X)


@pytest.mark.parametrize(
    ("model", "y", "predicts", "sign"),
    [
        (RidgeCV(), np.log(TIME), "time", -1),
        (xgboost.XGBRegressor(n_estimators=5, n_jobs=1), TIME, "time", -1),
        (Reversed(), Y, "risk", 1),
    ],
)
def test_an_unknown_direction_is_asked_for(model, y, predicts, sign):
    model.fit(X, y)
    with refused("predicts="):
        ph.scorer("harrell_c")(model, X, Y)
    assert ph.scorer("harrell_c", predicts=predicts)(model, X, Y) == harrell(
        sign * model.predict(X)
    )


def test_an_outlier_detector_is_asked_about():
    model, y = IsolationForest(n_estimators=5, random_state=0).fit(X), np.abs(X).max(axis=1) > 2
    with refused("predicts="):
        ph.scorer("auc")(model, X, y)
    expected = metrics.roc_auc_score(y, -model.decision_function(X))
    assert ph.scorer("auc", predicts="time")(model, X, y) == close(expected)


def test_a_survival_model_that_is_a_classifier_inside():
    model = NaiveSurvivalSVM(random_state=0).fit(X, Y)
    assert ph.scorer("harrell_c")(model, X, Y) == harrell(model.predict(X))


def test_searches_that_cannot_use_the_scorer_say_so():
    with refused("scores predicted labels"):
        TunedThresholdClassifierCV(LogisticRegression(), scoring=ph.scorer("auc")).fit(X, SOON)
    with refused(r"GridSearchCV\(RidgeClassifier"):
        RidgeClassifierCV(scoring=ph.scorer("auc")).fit(X, SOON)
    assert RidgeCV(scoring=ph.scorer("auc")).fit(X, SOON * 1).best_score_ > 0.7


class BareCurves:
    def predict_survival_function(self, X, times=(0.5, 1)):
        return np.array([curve(times) for curve in COX.predict_survival_function(X)])


class LikeHazardous(BareCurves):
    time_grid_ = np.array([0.2, 2.0])
    classes_ = np.array(["no_event", "event_1"])
    event_ids_ = np.array([0, 1])

    def predict_cumulative_incidence(self, X, times):
        survival = self.predict_survival_function(X, times)
        return np.stack([survival, 1 - survival], axis=1)


@pytest.mark.parametrize("cause", [None, 1])
@pytest.mark.parametrize("table", [dict, pd.DataFrame])
def test_curves_that_are_asked_for_at_the_horizons(table, cause):
    y = table({"event": EVENT * 1, "duration": TIME})
    scoring = ph.scorer("brier", horizon=[1, 0.5], average=ph.Uniform(), cause=cause)
    expected = peer.integrated_brier_score(
        Y, Y, BareCurves().predict_survival_function(X), [0.5, 1]
    )
    assert scoring(LikeHazardous(), X, y) == close(-expected)


def test_bare_curves_are_never_risks():
    options = {"horizon": [0.5, 1], "average": ph.Discrete({1: 1})}
    with refused("without its times"):
        ph.scorer("auc", **options)(BareCurves(), X, Y)
    matrix = BareCurves().predict_survival_function(X)
    with refused("ph.Survival"):
        ph.score("auc", Y, matrix, **options)
    assert ph.score("auc", Y, ph.Survival(matrix), **options) == auc(-matrix[:, 1])


@pytest.mark.filterwarnings("ignore:Starting with pandas")
def test_one_row_of_lifelines_may_be_risks():
    data = pd.DataFrame(X).assign(time=TIME, event=EVENT)
    model = CoxPHFitter().fit(data, "time", "event")
    one, two = (model.predict_survival_function(data, times=times) for times in ([1], [0.5, 1]))
    for doubtful in (one, 1 - one, 1 - two):
        with refused("ph.Survival"):
            ph.score("auc", Y, doubtful, horizon=1)
    for clear in (ph.Survival(one), ph.Survival({"cox": one}), two):
        assert ph.score("auc", Y, clear, horizon=1) == auc(-one.iloc[0])


def test_a_frame_of_whole_curves():
    matrix = COX.predict_survival_function(X, return_array=True)
    curves, risk = ph.Survival(matrix, times=COX.unique_times_), COX.predict(X)
    for given in (curves, {"a": curves, "b": COX.predict_survival_function(X)}):
        frame = ph.from_arrays(Y, given)
        assert frame.horizon.evaluate("antolini_c")["estimate"][-1] == harrell(risk)
        assert frame.horizon.auc(horizon=1)["estimate"][-1] == auc(risk)
    with refused("one grid"):
        ph.from_arrays(Y, {"a": curves, "b": ph.Survival(matrix[:, :2], times=[1, 2])})


@pytest.mark.parametrize("levels", [["low", "mid", "high"], [3, 2, 1], [0.1, 0.2, 0.7]])
def test_ordered_grades(levels):
    y, grades = [1, 1, 0, 0], pd.Categorical.from_codes([2, 1, 1, 0], levels, ordered=True)
    frame = pd.DataFrame({"outcome": y, "risk": grades})
    table = pa.table(frame)
    chunks = pa.concat_tables([table[:2], table[2:]])
    for given in (frame, table, chunks.to_reader(), table.to_batches()[0]):
        assert ph.auc(given)["estimate"].item() == 0.875
    enum = pl.Series(["high", "mid", "mid", "low"], dtype=pl.Enum(["low", "mid", "high"]))
    for given in (grades, frame["risk"], table["risk"], enum):
        assert ph.score("auc", y, given) == 0.875
    if levels[0] == "low":
        with refused("grade|order"):
            ph.from_arrays(y, grades).horizon.brier()
    both = ph.from_arrays(y, {"grades": grades, "numbers": [9, 5, 5, 1]})
    assert both.horizon.auc()["estimate"].to_list() == [0.875] * 2


def test_grades_without_an_order_are_refused():
    frame = pd.DataFrame({"outcome": [1, 0], "risk": pd.Categorical(["high", "low"])})
    with refused("risk"):
        ph.auc(frame)
    with refused("predictions"):
        ph.score("auc", frame["outcome"], frame["risk"])


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_search_that_looks_inside_its_scorer():
    ours, theirs = (
        LogisticRegressionCV(Cs=[0.01, 1], cv=3, scoring=scoring).fit(X, SOON).scores_[True]
        for scoring in (ph.scorer("brier"), "neg_brier_score")
    )
    assert ours == close(theirs)
