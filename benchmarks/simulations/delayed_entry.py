"""A perfect model, on subjects who are seen only if they are still event-free when they enter.

A share enters at 0, and the rest evenly until LAST_ENTRY. Censoring runs from entry.
"""

import numpy as np
import polars as pl

from .population import risk, true_scores
from .tally import summary

FROM_THE_START, LAST_ENTRY, DROPOUT = 0.3, 4, 0.08


def entrants(count, n):
    random, drawn = np.random.default_rng(n), 2 * count * n
    x = random.normal(size=drawn)
    entry = random.uniform(0, LAST_ENTRY, drawn) * (random.random(drawn) > FROM_THE_START)
    event_time = random.exponential(10 * np.exp(-x))
    end = entry + random.exponential(1 / DROPOUT, drawn)
    columns = {"time": np.minimum(event_time, end), "event": event_time <= end, "risk": risk(x, 3)}
    seen = pl.DataFrame(columns | {"entry": entry}).filter(event_time > entry).head(count * n)
    return seen.with_columns(data_set=pl.int_range(pl.len()) // n)


def truths():
    x, t = np.linspace(-8, 8, 3201), (np.arange(1000)[:, None] + 0.5) * 3 / 1000
    density = np.exp(-(x**2) / 2) / np.exp(-(x**2) / 2).sum()
    scores = true_scores(risk(x, 3), density * risk(x, 3), density * (1 - risk(x, 3)))
    # Harrell's C is unweighted, so its target depends on who is under observation at t.
    staying = np.exp(-DROPOUT * t)
    watched = FROM_THE_START * staying + (1 - FROM_THE_START) * (1 - staying) / DROPOUT / LAST_ENTRY
    at_risk = density * (1 - risk(x, t)) * watched
    events = at_risk * np.exp(x)
    concordant = (events * (at_risk.cumsum(1) - at_risk / 2)).sum()
    harrell_c = concordant / (events.sum(1) @ at_risk.sum(1))
    return scores | {"harrell_c": harrell_c, "calibration_slope": 1.0}


def delayed_entry(count, n):
    frame, truth = entrants(count, n), truths()
    options = {"horizon": 3, "by": "data_set", "ci": 0.95}
    scores = frame.horizon.evaluate(list(truth), entry="entry", **options)
    ignored = frame.horizon.evaluate("oe_ratio", **options)
    return {
        f"`{metric}`, truly {value:.3f}": summary(scores.filter(metric=metric), value)
        for metric, value in truth.items()
    } | {"`oe_ratio` without `entry`": summary(ignored, 1.0)}
