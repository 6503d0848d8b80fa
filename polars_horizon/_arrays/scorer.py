"""`scorer`: a metric in the form that scikit-learn's searches call."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .._base.errors import HorizonError
from .._inference.weightings import Weighting
from .._input import clock
from .._metrics import Metric, lookup
from .scoring import check_one_value, score
from .shapes import outcome_columns
from .subjects import by_position


@dataclass(frozen=True, eq=False)
class Scorer:
    metric: Metric
    options: dict[str, Any]

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        import numpy as np

        estimator, X = _unwrapped(estimator, X)
        classes = getattr(estimator, "classes_", None)
        if classes is not None and len(classes) != 2:
            raise HorizonError(
                "not_two_classes",
                "The estimator has {count} classes, but a risk is for one of two. Fit it to "
                "whether the event of interest happened.",
                count=len(classes),
            )
        # As in scikit-learn, the second class is the event. Another label there is an error.
        if classes is not None and np.isin(y, classes).all():
            y = np.asanyarray(y) == classes[1]
        # Without its labels: as in scikit-learn, the rows of `y` are those of `X`.
        outcomes = outcome_columns(y)
        binary = "outcome" in outcomes
        y = outcomes["outcome"] if binary else (outcomes["time"], outcomes["event"])
        predictions = self._predictions(estimator, X, binary)
        value = score(self.metric, y, predictions, weight=sample_weight, **self.options)
        return value if self.metric.better == "higher" else -value

    def _accept_sample_weight(self) -> bool:
        """scikit-learn asks this of each scorer in a dict."""
        return True

    def _predictions(self, estimator: Any, X: Any, binary: bool) -> Any:
        if binary and hasattr(estimator, "predict_proba"):
            return estimator.predict_proba(X)[:, 1]
        if binary and hasattr(estimator, "decision_function"):
            return estimator.decision_function(X)
        # One minus survival is not the risk of one cause among several.
        reads_curves = self.options["horizon"] is not None and self.options.get("cause") is None
        reads_curves &= self.options.get("landmark") is None
        reads_curves |= self.metric.needs_curves
        if reads_curves and hasattr(estimator, "predict_survival_function"):
            try:
                return by_position(estimator.predict_survival_function(X), X)
            except (ValueError, NotImplementedError):
                # This is how scikit-survival says that a model was fitted without curves.
                if not _only_ranks(self.metric) or not hasattr(estimator, "predict"):
                    raise
        if not hasattr(estimator, "predict"):
            raise HorizonError(
                "no_predict",
                "A {given} has no `predict`. To read its curves, pass {@horizon}, and neither "
                "{@cause} nor {@landmark}.",
                given=type(estimator).__name__,
            )
        return estimator.predict(X) * (-1 if _predicts_times(estimator) else 1)


def _only_ranks(metric: Metric) -> bool:
    return not (metric.needs_probability or metric.needs_curves)


def _unwrapped(estimator: Any, X: Any) -> tuple[Any, Any]:
    """The model that a search or one of scikit-survival's `as_*_scorer` fitted, and its input."""
    if hasattr(estimator, "best_estimator_"):
        return _unwrapped(estimator.best_estimator_, X)
    if hasattr(estimator, "_predict_func"):
        return _unwrapped(estimator.estimator_, X)
    if hasattr(estimator, "steps") and _hides_a_model(estimator):
        X = estimator[:-1].transform(X) if len(estimator) > 1 else X
        return _unwrapped(estimator[-1], X)
    return estimator, X


def _hides_a_model(estimator: Any) -> bool:
    if hasattr(estimator, "steps"):
        return _hides_a_model(estimator[-1])
    return hasattr(estimator, "best_estimator_") or hasattr(estimator, "_predict_func")


def _predicts_times(estimator: Any) -> bool:
    """scikit-survival marks such models, for which lower is riskier. Wrappers hide the mark."""
    if hasattr(estimator, "_predict_risk_score"):
        return not estimator._predict_risk_score
    if hasattr(estimator, "steps"):
        return _predicts_times(estimator[-1])
    for name in ("best_estimator_", "final_estimator_", "estimators_", "estimator_"):
        if (inner := getattr(estimator, name, None)) is not None:
            return _predicts_times(inner[0] if name == "estimators_" else inner)
    return False


def scorer(
    metric: str | Metric, *, horizon: Any = None, average: Weighting | None = None, **options: Any
) -> Scorer:
    """A scorer for scikit-learn's `scoring=`. Greater is better, so losses are negated.

    It asks an estimator or pipeline for its survival curves (given a `horizon`) or probabilities
    where it has them, and otherwise for its scores. The arguments are those of `score`,
    but weights come from scikit-learn's `sample_weight`.

    Example:
        >>> scoring = ph.scorer("brier", horizon=[1, 2, 3], average=ph.Uniform())
    """
    (found,) = lookup([metric])
    if found.better is None:
        raise HorizonError(
            "no_better_direction",
            "Neither a higher nor a lower {metric} is better, so a search cannot maximise it. "
            'Choose a metric such as "brier" or "ici".',
            metric=found.name,
        )
    if options.pop("weight", None) is not None:
        raise HorizonError(
            "scorer_with_weight",
            "A scorer cannot split {@weight} into folds. Pass the weights to the search's `fit`, "
            "or to the scorer's call, as `sample_weight`.",
        )
    if options.get("landmark") is not None and not _only_ranks(found):
        raise HorizonError(
            "scorer_with_landmark",
            "With {@landmark}, {metric} needs risks given survival to the landmark, which an "
            "estimator does not predict. Fit it to those still at risk, with times counted from "
            "the landmark, or give such risks to `ph.score`.",
            metric=found.name,
        )
    horizon = None if horizon is None else clock.moments("horizon", horizon)
    check_one_value(horizon, average)
    return Scorer(found, {"horizon": horizon, "average": average, **options})
