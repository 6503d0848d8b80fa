"""The population that most suites sample, and its truth by numerical integration.

Event times are exponential with rate 0.1 exp(x), and censoring with rate 0.08. Models see x
through noise. Nothing here uses the package.
"""

import numpy as np
import polars as pl

HORIZONS = [1.0, 3.0, 5.0]
NOISE = {"a": 0.5, "b": 1.0, "twin": 1.0}
RISK = {model: {h: f"{model}{h}" for h in HORIZONS} for model in NOISE}


def risk(x, horizon):
    return -np.expm1(-0.1 * horizon * np.exp(x))


def distribution(noise, horizon):
    """A model's risks in rising order, and the shares of everyone who are cases and controls."""
    x, seen = np.linspace(-8, 8, 801)[:, None], np.linspace(-12, 12, 4801)
    density = np.exp(-(x**2) / 2 - ((seen - x) / noise) ** 2 / 2)
    density /= density.sum()
    cases, controls = (density * risk(x, horizon)).sum(0), (density * (1 - risk(x, horizon))).sum(0)
    return risk(seen / (1 + noise**2), horizon), cases, controls


def true_scores(predicted, cases, controls):
    return {
        "auc": cases @ (controls.cumsum() - controls / 2) / cases.sum() / controls.sum(),
        "brier": cases @ (1 - predicted) ** 2 + controls @ predicted**2,
        "oe_ratio": cases.sum() / ((cases + controls) @ predicted),
    }


TRUTH = {(m, h): true_scores(*distribution(NOISE[m], h)) for m in NOISE for h in HORIZONS}


def data_sets(count, n, seed, *, clustered=False):
    """Clustered subjects come in pairs that share x, what the models see, and their event time."""
    random, copies = np.random.default_rng(seed), 2 if clustered else 1
    units = count * n // copies
    x = random.normal(size=units)
    columns = {"event_time": random.exponential(10 * np.exp(-x)), "unit": np.arange(units)}
    for model, noise in NOISE.items():
        seen = (x + noise * random.normal(size=units)) / (1 + noise**2)
        columns |= {name: risk(seen, h) for h, name in RISK[model].items()}
    frame = pl.DataFrame({name: np.repeat(values, copies) for name, values in columns.items()})
    dropout = pl.lit(random.exponential(1 / 0.08, frame.height))
    return frame.with_columns(
        time=pl.min_horizontal("event_time", dropout),
        event=pl.col("event_time") <= dropout,
        data_set=pl.int_range(pl.len()) // n,
    )


def followed(random, x, **columns):
    """Subjects with the true x, and their follow-up."""
    event_time, dropout = random.exponential(10 * np.exp(-x)), random.exponential(1 / 0.08, len(x))
    follow_up = {"time": np.minimum(event_time, dropout), "event": event_time <= dropout}
    return pl.DataFrame(follow_up | columns)


def batches(count, n):
    """Each subject's data set, for a million subjects or so at a time."""
    step = max(1, 1_000_000 // n)
    for first in range(0, count, step):
        yield np.arange(first * n, min(first + step, count) * n) // n
