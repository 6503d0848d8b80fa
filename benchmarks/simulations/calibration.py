"""Calibration of a perfect model: its slope is 1, and its curve is the diagonal."""

import numpy as np
import polars as pl

import polars_horizon as ph

from .population import batches, followed, risk
from .tally import coverage, summary


def censored(random, pattern, data_set):
    """The event's hazard is exp(0.9 x) / 8, and follow-up lasts at most 7."""
    x = random.normal(size=len(data_set))
    if pattern == "Drifting":  # Later entrants are riskier, and are followed for less long.
        lateness = random.random(len(x))
        x, end = x + 2 * (lateness - 0.5), 7 - 6 * lateness
    else:
        dependence = {"Independent": 0, "Rising": 0.5, "Falling": -0.5}[pattern]
        end = np.minimum(random.exponential(5 * np.exp(-dependence * x)), 7)
    hazard = np.exp(0.9 * x) / 8
    event_time = random.exponential(1 / hazard)
    return pl.DataFrame(
        {
            "time": np.minimum(event_time, end),
            "event": event_time <= end,
            "risk": np.minimum(-np.expm1(-3 * hazard), np.nextafter(1, 0)),  # never rounded to 1
            "data_set": data_set,
        }
    )


def dependent_censoring(count, n):
    random, found = np.random.default_rng(n), {}
    options = {"horizon": 3, "by": "data_set", "ci": 0.95}
    for pattern in ("Independent", "Rising", "Falling", "Drifting"):
        for data_set in batches(count, n):
            frame = censored(random, pattern, data_set)
            for way, censoring in (("default", None), ("`ph.KaplanMeier()`", ph.KaplanMeier())):
                slopes = frame.horizon.evaluate("calibration_slope", censoring=censoring, **options)
                found.setdefault(f"{pattern}, {way}", []).append(slopes)
    return {title: summary(pl.concat(parts), 1.0) for title, parts in found.items()}


def calibration(count, n):
    random = np.random.default_rng(n)
    x = random.normal(size=count * n)
    frame = followed(random, x, risk=risk(x, 3), data_set=np.arange(count * n) // n)
    options, found = {"horizon": 3, "by": "data_set", "ci": 0.95}, {}
    for title, metric, truth in (
        ("Cox slope", ph.Metric("calibration_slope", method="cox"), 1.0),
        ("Pseudo-value slope", ph.Metric("calibration_slope", method="pseudo"), 1.0),
        ("Pseudo-value intercept", ph.Metric("calibration_intercept", method="pseudo"), 0.0),
    ):
        found[title] = summary(frame.horizon.evaluate(metric, **options), truth)
    curves = frame.horizon.calibration_curve(smooth=True, **options)
    for percentile in (5, 25, 50, 75, 95):
        points = curves.filter(pl.int_range(pl.len()).over("data_set") == percentile)
        found[f"Smooth curve at percentile {percentile}"] = coverage(points, pl.col("risk"))
    return found
