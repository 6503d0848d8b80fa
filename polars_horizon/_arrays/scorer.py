"""`scorer`: a metric in the form that scikit-learn's searches call."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from typing import Any, get_args

from .._base.errors import HorizonError
from .._inference.weightings import Weighting
from .._input import clock
from .._metrics import Metric, lookup
from . import estimators
from .estimators import Direction
from .scoring import check_one_value, score
from .shapes import is_binary, outcome_columns


class _NoScoreFunction(HorizonError, AttributeError):
    """Estimators that only look for the attribute carry on without it."""


@dataclass(eq=False)
class Scorer:
    metric: Metric
    options: dict[str, Any]
    pos_label: Any = None
    predicts: Direction | None = None
    weight_request: bool | str | None = True

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        import numpy as np

        # `y` loses its labels: as in scikit-learn, its rows are those of `X`.
        if is_binary(y):
            labels = np.asanyarray(y).ravel()
            event, other = estimators.event_label(estimator, labels, self.pos_label)
            # With a third label, `y` stays as it is, and is refused.
            y = labels == event if np.isin(labels, [event, other]).all() else labels
            predictions = estimators.class_scores(estimator, X, event, self.predicts)
        else:
            outcomes = outcome_columns(y)
            y = outcomes["time"], outcomes["event"]
            predictions = self._survival_predictions(*estimators.unwrapped(estimator, X))
        value = score(self.metric, y, predictions, weight=sample_weight, **self.options)
        return value if self.metric.better == "higher" else -value

    def _survival_predictions(self, estimator: Any, X: Any) -> Any:
        horizons, cause = self.options["horizon"], self.options.get("cause")
        from_start = horizons is not None and self.options.get("landmark") is None
        if from_start and cause is not None and hasattr(estimator, "predict_cumulative_incidence"):
            return estimators.cumulative_incidence(estimator, X, horizons, cause)
        # One minus survival is not the risk of one cause among several.
        whole = self.metric.needs_curves
        reads_curves = whole or (from_start and cause is None)
        if reads_curves and hasattr(estimator, "predict_survival_function"):
            try:
                return estimators.survival_curves(estimator, X, None if whole else horizons)
            except (ValueError, NotImplementedError):
                # This is how scikit-survival says that a model was fitted without curves.
                if not _only_ranks(self.metric) or not hasattr(estimator, "predict"):
                    raise
        return estimators.risk_scores(estimator, X, self.predicts)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Scorer:
        """As in scikit-learn's metadata routing, but weights are requested from the start."""
        self.weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> Any:
        routing = import_module("sklearn.utils.metadata_routing")
        request = routing.MetadataRequest(owner="ph.scorer")
        request.score.add_request(param="sample_weight", alias=self.weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        """scikit-learn asks this when metadata routing is off."""
        return True

    @property
    def _score_func(self) -> Any:
        raise _NoScoreFunction(
            "scorer_for_labels",
            "`TunedThresholdClassifierCV` scores predicted labels, but `ph.scorer` scores risks. "
            "Give it one of scikit-learn's scorers, or choose a threshold from `roc_curve` or "
            "`decision_curve`.",
        )


def _only_ranks(metric: Metric) -> bool:
    return not (metric.needs_probability or metric.needs_curves)


def scorer(
    metric: str | Metric,
    *,
    horizon: Any = None,
    average: Weighting | None = None,
    pos_label: Any = None,
    predicts: Direction | None = None,
    **options: Any,
) -> Scorer:
    """A scorer for scikit-learn's `scoring=`.

    It asks an estimator or pipeline for its survival curves (given a `horizon`) or probabilities
    where it has them, and otherwise for its scores. Weights come from `sample_weight`, with or
    without metadata routing.

    Args:
        metric: As in `score`, and so are `horizon`, `average` and the other options.
        pos_label: The class that is the event. It is needed unless the classes are 0/1, -1/1 or
            Boolean.
        predicts: "risk" if a higher `predict` is riskier, or "time" if a lower one is. It is known
            for scikit-survival's models and XGBoost's survival objectives, and needed for others.

    Returns:
        A function of `(estimator, X, y)` for which greater is better, so losses are negated.

    Example:
        >>> scoring = ph.scorer("brier", horizon=[1, 2, 3], average=ph.Uniform())
    """
    if predicts not in (None, *get_args(Direction)):
        raise HorizonError(
            "bad_predicts", '{@predicts} is {value!r}. Choose "risk" or "time".', value=predicts
        )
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
    return Scorer(found, {"horizon": horizon, "average": average, **options}, pos_label, predicts)
