"""The metrics. Listing one here brings it to every method, plot and the command line."""

from __future__ import annotations

from . import (
    antolini,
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
    net_benefit_gain,
    operating_points,
    partial_auc,
)
from .metric import METRICS, Metric, Metrics, find, lookup

__all__ = ["METRICS", "Metric", "Metrics", "find", "lookup"]

METRICS.update(
    (definition.name, definition)
    for definition in (
        auc.AUC,
        partial_auc.PARTIAL_AUC,
        average_precision.AVERAGE_PRECISION,
        concordance.HARRELL_C,
        concordance.UNO_C,
        antolini.ANTOLINI_C,
        incident_auc.INCIDENT_AUC,
        brier.BRIER,
        brier.IPA,
        log_loss.LOG_LOSS,
        mean_calibration.OBSERVED_RISK,
        mean_calibration.MEAN_RISK,
        mean_calibration.IN_THE_LARGE,
        mean_calibration.OE_RATIO,
        calibration_fit.INTERCEPT,
        calibration_fit.SLOPE,
        calibration_fit.JOINT_INTERCEPT,
        ece.ECE,
        ici.ICI,
        *ici.QUANTILES,
        *operating_points.AT_A_POINT,
        net_benefit_gain.NET_BENEFIT_GAIN,
    )
)
