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


@dataclass(frozen=True, eq=False)
class Scorer:
    metric: Metric
    options: dict[str, Any]

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        import numpy as np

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
            y = np.asarray(y) == classes[1]
        predictions = self._predictions(estimator, X, "outcome" in outcome_columns(y))
        value = score(self.metric, y, predictions, weight=sample_weight, **self.options)
        return value if self.metric.better == "higher" else -value

    def _predictions(self, estimator: Any, X: Any, binary: bool) -> Any:
        if binary and hasattr(estimator, "predict_proba"):
            return estimator.predict_proba(X)[:, 1]
        if binary and hasattr(estimator, "decision_function"):
            return estimator.decision_function(X)
        # One minus survival is not the risk of one cause among several.
        reads_curves = self.options["horizon"] is not None and self.options.get("cause") is None
        reads_curves |= self.metric.needs_curves
        if reads_curves and hasattr(estimator, "predict_survival_function"):
            return estimator.predict_survival_function(X)
        if not hasattr(estimator, "predict"):
            raise HorizonError(
                "no_predict",
                "A {given} has no `predict`. Pass {@horizon}, at which to read its curves.",
                given=type(estimator).__name__,
            )
        # scikit-survival marks the models that predict times, for which lower is riskier.
        return estimator.predict(X) * (1 if getattr(estimator, "_predict_risk_score", 1) else -1)


def scorer(
    metric: str | Metric, *, horizon: Any = None, average: Weighting | None = None, **options: Any
) -> Scorer:
    """A scorer for scikit-learn's `scoring=`. Greater is better, so losses are negated.

    It asks an estimator or pipeline for its survival curves (given a `horizon`) or probabilities
    where it has them, and otherwise for its scores. The arguments are those of `score`.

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
    horizon = None if horizon is None else clock.moments("horizon", horizon)
    check_one_value(horizon, average)
    return Scorer(found, {"horizon": horizon, "average": average, **options})
