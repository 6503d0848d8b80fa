"""The metrics. Registering one here makes it available to every method and plot."""

from __future__ import annotations

from collections.abc import Sequence

from .._base.errors import HorizonError
from . import (
    auc,
    average_precision,
    brier,
    calibration_fit,
    concordance,
    ece,
    ici,
    incident_auc,
    log_loss,
    mean_calibration,
)
from .base import Metric

METRICS = {
    metric.name: metric
    for metric in (
        auc.AUC,
        brier.BRIER,
        brier.IPA,
        log_loss.LOG_LOSS,
        average_precision.AVERAGE_PRECISION,
        concordance.HARRELL_C,
        concordance.UNO_C,
        incident_auc.INCIDENT_AUC,
        mean_calibration.IN_THE_LARGE,
        mean_calibration.OE_RATIO,
        calibration_fit.INTERCEPT,
        calibration_fit.SLOPE,
        calibration_fit.JOINT_INTERCEPT,
        ece.ECE,
        ici.ICI,
    )
}


def lookup(names: str | Sequence[str]) -> list[Metric]:
    wanted = [names] if isinstance(names, str) else list(dict.fromkeys(names))
    unknown = [name for name in wanted if name not in METRICS]
    if unknown or not wanted:
        found = f"has the unknown name {unknown[0]!r}" if unknown else "is empty"
        raise HorizonError(f"`metrics` {found}. Choose from {', '.join(METRICS)}.")
    return [METRICS[name] for name in wanted]


def find(text: str) -> Metric | None:
    """The metric that a result's `metric` column names, if it is one of ours."""
    return METRICS.get(text)
