"""What a fitted estimator predicts, and which way that points."""

from __future__ import annotations

import json
from typing import Any, Literal

from .._base.errors import HorizonError
from .._input.frames import is_pandas
from .._input.risk import Survival
from .subjects import by_position

Direction = Literal["risk", "time"]

_XGBOOST: dict[str, Direction] = {"survival:cox": "risk", "survival:aft": "time"}


def event_label(estimator: Any, y: Any, pos_label: Any) -> tuple[Any, Any]:
    """The label of the event, and that of the other class."""
    import numpy as np

    classes = getattr(estimator, "classes_", None)
    if type(estimator).__name__ == "_IdentityClassifier" and len(estimator.classes_) == 1:
        raise HorizonError(
            "ridge_without_outcomes",
            "With two classes, `RidgeClassifierCV` does not give its scorer the outcomes. Use "
            "`GridSearchCV(RidgeClassifier(), {{'alpha': [...]}}, scoring=...)`.",
        )
    if classes is not None and len(classes) != 2:
        raise HorizonError(
            "not_two_classes",
            "The estimator has {count} classes, but a risk is for one of two. Fit it to "
            "whether the event of interest happened.",
            count=len(classes),
        )
    if classes is None:
        classes = [-1, 1] if np.isin(-1, y) else [0, 1]
    labels = np.asarray(classes).tolist()
    if pos_label is None and set(labels) in ({0, 1}, {-1, 1}):
        pos_label = 1
    if pos_label not in labels:
        raise HorizonError(
            "which_class",
            "The classes are {labels}. Name the one that is the event with {@pos_label}.",
            labels=labels,
        )
    return pos_label, labels[1 - labels.index(pos_label)]


def class_scores(estimator: Any, X: Any, event: Any, predicts: Direction | None) -> Any:
    """Probabilities of a binary event, or else scores that are higher where it is likelier."""
    is_classifier = hasattr(estimator, "classes_")
    is_second = event == (estimator.classes_[1] if is_classifier else 1)
    if hasattr(estimator, "predict_proba") and (is_classifier or not _is_unsupervised(estimator)):
        return estimator.predict_proba(X)[:, int(is_second)]
    if is_classifier and not hasattr(estimator, "decision_function"):
        return estimator.predict(X) == event
    if not is_classifier:
        estimator, X = unwrapped(estimator, X)
        predicts = predicts or _direction(estimator)
    scores = getattr(estimator, "decision_function", None) or estimator.predict
    if not is_classifier and predicts is not None:
        return scores(X) if predicts == "risk" else -scores(X)
    if not is_classifier and _is_unsupervised(estimator):
        raise _unknown_direction(estimator)
    return scores(X) if is_second else -scores(X)


def risk_scores(estimator: Any, X: Any, predicts: Direction | None) -> Any:
    """A survival model's `predict`, higher for riskier."""
    if not hasattr(estimator, "predict"):
        raise HorizonError(
            "no_predict",
            "A {given} has no `predict`. To read its curves, pass {@horizon}, and neither "
            "{@cause} nor {@landmark}.",
            given=type(estimator).__name__,
        )
    direction = predicts or _direction(estimator)
    if direction is None:
        raise _unknown_direction(estimator)
    return estimator.predict(X) if direction == "risk" else -estimator.predict(X)


def survival_curves(estimator: Any, X: Any, horizons: list[Any] | None) -> Survival:
    """At the horizons at least, or whole if there are none."""
    if hasattr(estimator, "time_grid_"):  # hazardous
        times = sorted(horizons or estimator.time_grid_)
        return Survival(estimator.predict_survival_function(X, times=times), times=times)
    curves = estimator.predict_survival_function(X)
    if isinstance(curves, Survival):
        return curves
    if is_pandas(curves) and curves.shape[1] == len(X):
        return Survival(by_position(curves, X))
    if is_pandas(curves) or not hasattr(curves[0], "x"):
        raise HorizonError(
            "curves_without_times",
            "`{given}.predict_survival_function` gives an array without its times. Have it return "
            "`ph.Survival(matrix, times=grid)`, with a row for each subject.",
            given=type(estimator).__name__,
        )
    return Survival(curves)


def cumulative_incidence(estimator: Any, X: Any, horizons: list[Any], cause: Any) -> Any:
    """hazardous' risks of one cause, which it lists by the events' codes."""
    risks = estimator.predict_cumulative_incidence(X, times=horizons)
    return dict(zip(horizons, risks[:, list(estimator.event_ids_).index(cause)].T, strict=True))


def unwrapped(estimator: Any, X: Any) -> tuple[Any, Any]:
    """The model inside a search, a pipeline or scikit-survival's `as_*_scorer`, and its input."""
    if hasattr(estimator, "best_estimator_"):
        return unwrapped(estimator.best_estimator_, X)
    if hasattr(estimator, "_predict_func"):
        return unwrapped(estimator.estimator_, X)
    if hasattr(estimator, "steps"):
        for _, step in estimator.steps[:-1]:
            # "passthrough" has no `transform`, and nor has a sampler, which acts only in fitting.
            X = step.transform(X) if hasattr(step, "transform") else X
        return unwrapped(estimator.steps[-1][1], X)
    return estimator, X


def _direction(estimator: Any) -> Direction | None:
    """Known from the library that wrote `predict`, since a subclass may have turned it round."""
    if hasattr(estimator, "steps"):
        return _direction(estimator.steps[-1][1])
    library = getattr(getattr(estimator, "predict", None), "__module__", "").partition(".")[0]
    if library == "xgboost":
        booster = estimator.get_booster() if hasattr(estimator, "get_booster") else estimator
        return _XGBOOST.get(json.loads(booster.save_config())["learner"]["objective"]["name"])
    if library not in ("sksurv", "sklearn"):
        return None
    if hasattr(estimator, "_predict_risk_score"):
        return "risk" if estimator._predict_risk_score else "time"
    for name in ("best_estimator_", "final_estimator_", "estimators_", "estimator_"):
        if (inner := getattr(estimator, name, None)) is not None:
            return _direction(inner[0] if name == "estimators_" else inner)
    return "risk" if library == "sksurv" else None


def _is_unsupervised(estimator: Any) -> bool:
    """Such as an outlier detector, whose scores are lowest for the outliers."""
    return hasattr(estimator, "fit_predict")


def _unknown_direction(estimator: Any) -> HorizonError:
    return HorizonError(
        "unknown_direction",
        'Cannot tell which way the predictions of a {given} point. Pass {@predicts:"risk"} if '
        'higher is riskier, or {@predicts:"time"} if lower is.',
        given=type(estimator).__name__,
    )
