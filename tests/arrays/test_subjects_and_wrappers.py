"""Predictions reach the right subjects, the right way round."""

import numpy as np
import pandas as pd
import pytest
from helpers import close, refused
from lifelines import CoxPHFitter
from lifelines.datasets import load_rossi
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv import metrics as peer
from sksurv.ensemble import GradientBoostingSurvivalAnalysis, RandomSurvivalForest
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis, IPCRidge
from sksurv.util import Surv

import polars_horizon as ph

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(80, 2))
TIME = RANDOM.exponential(np.exp(-X[:, 0]))
Y = Surv.from_arrays(RANDOM.random(80) < 0.8, TIME)


def harrell(risk):
    return peer.concordance_index_censored(Y["event"], TIME, risk)[0]


@pytest.mark.filterwarnings("ignore:Starting with pandas")
@pytest.mark.parametrize("shuffled", [False, True])
def test_curves_of_a_stratified_model(shuffled):
    data = load_rossi().sample(frac=1, random_state=0) if shuffled else load_rossi()
    model = CoxPHFitter().fit(data, "week", "arrest", strata="wexp")
    curves, y = model.predict_survival_function(data), (data["week"], data["arrest"])
    risk = 1 - curves.loc[40, data.index].to_numpy()
    plain = tuple(part.to_numpy() for part in y)
    outcomes = Surv.from_arrays(plain[1], plain[0])
    expected = close(roc_auc_score(plain[0] <= 40, risk))  # Nobody is censored before week 52.
    assert ph.score("auc", y, curves, horizon=40) == expected
    assert ph.from_arrays(y, curves, horizon=40)["risk"].to_list() == close(risk)
    for given in (y, outcomes):
        assert ph.scorer("auc", horizon=40)(model, data, given) == expected
    with refused("out of order"):
        ph.score("auc", plain, curves, horizon=40)


def test_series_are_matched_by_label():
    y = pd.Series([0, 1, 1, 0], index=list("abcd"))
    risk = pd.Series([0.1, 0.8, 0.3, 0.4], index=y.index)
    weight = pd.Series([1, 3, 1, 1], index=y.index)
    assert ph.score("auc", y, risk.sort_values()) == 0.75
    assert ph.score("auc", y, risk, weight=weight[::-1]) == 7 / 8
    assert ph.score("auc", y, risk.reset_index(drop=True)) == 0.75
    with refused("by label or by position"):
        ph.score("auc", y.set_axis([2, 0, 3, 1]), risk.reset_index(drop=True))


def test_masked_entries_are_missing():
    given = {"y": [0, 1, 0, 1], "predictions": [0.1, 0.9, 999, 0.8], "weight": [1, 1, 1, 1]}
    for name, values in given.items():
        masked = given | {name: np.ma.array(values, mask=[0, 0, 1, 0])}
        with refused("null"):
            ph.score("auc", **masked)
        assert ph.score("auc", **masked, missing="drop") == 1


def search(model):
    return GridSearchCV(model, {}, cv=2, scoring=ph.scorer("harrell_c"))


@pytest.mark.parametrize(
    "wrap",
    [
        search,
        peer.as_concordance_index_ipcw_scorer,
        lambda model: make_pipeline(StandardScaler(), search(model)),
        lambda model: search(make_pipeline(StandardScaler(), model)),
    ],
)
def test_wrappers_hide_neither_direction_nor_curves(wrap):
    times = wrap(IPCRidge()).fit(X, Y)
    assert ph.scorer("harrell_c")(times, X, Y) == close(harrell(-times.predict(X)))
    curves = CoxPHSurvivalAnalysis().fit(X, Y).predict_survival_function(X)
    expected = peer.brier_score(Y, Y, [curve(1) for curve in curves], 1)[1][0]
    wrapped = wrap(CoxPHSurvivalAnalysis()).fit(X, Y)
    assert ph.scorer("brier", horizon=1)(wrapped, X, Y) == pytest.approx(-expected)


@pytest.mark.parametrize(
    ("model", "sign"),
    [
        (CoxnetSurvivalAnalysis(), 1),
        (RandomSurvivalForest(3, low_memory=True, random_state=0), 1),
        (GradientBoostingSurvivalAnalysis(loss="squared", n_estimators=3), -1),
    ],
)
def test_ranks_of_models_without_curves(model, sign):
    risk = sign * model.fit(X, Y).predict(X)
    expected = peer.cumulative_dynamic_auc(Y, Y, risk, 1)[0][0]
    assert ph.scorer("auc", horizon=1)(model, X, Y) == close(expected)
    with pytest.raises((ValueError, NotImplementedError), match=r"fit|low_memory"):
        ph.scorer("brier", horizon=1)(model, X, Y)


def test_landmarks():
    model, late = CoxPHSurvivalAnalysis().fit(X, Y), TIME > 0.2
    expected = peer.cumulative_dynamic_auc(Y[late], Y[late], model.predict(X[late]), 1.2)[0][0]
    assert ph.scorer("auc", horizon=1, landmark=0.2)(model, X, Y) == close(expected)
    with refused("given survival to the landmark"):
        ph.scorer("brier", horizon=1, landmark=0.2)


def test_weights_in_a_dict_of_scorers():
    scoring, weights = {"ours": ph.scorer("auc"), "theirs": "roc_auc"}, np.abs(X[:, 1])
    fitted = GridSearchCV(LogisticRegression(), {}, scoring=scoring, refit=False, cv=2)
    results = fitted.fit(X, TIME < 1, sample_weight=weights).cv_results_
    assert results["mean_test_ours"][0] == close(results["mean_test_theirs"][0])
    with refused("sample_weight"):
        ph.scorer("auc", weight=weights)
