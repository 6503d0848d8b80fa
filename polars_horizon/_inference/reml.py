"""A random-effects mean of independent estimates. NumPy only."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._vectors.newton import Floats


def random_effects(value: Floats, variance: Floats) -> dict[str, Any]:
    """Each `weight` from the REML fit, with Hartung and Knapp's error and the model's own."""
    k = len(value)
    if k == 1 or not np.isfinite(value).all():
        return {"weight": 1.0}
    if not variance.any():
        # Every cohort is at a boundary, as small ones often are, so only their scatter is known.
        scatter = value.std(ddof=1)
        return {"weight": 1.0, "mean_se": scatter / k**0.5, "tau": scatter, "i2": scatter > 0}
    between = _between(value, variance)
    weight = 1 / (variance + between)
    mean = value[0] + weight @ (value - value[0]) / weight.sum()
    precision = 1 / variance
    typical = (k - 1) / (precision.sum() - precision @ precision / precision.sum())
    return {
        "weight": weight,
        "model_se": weight.sum() ** -0.5,
        "mean_se": np.sqrt(weight @ (value - mean) ** 2 / (k - 1) / weight.sum()),
        "tau": np.sqrt(between),
        "i2": between / (between + typical),
    }


def _between(value: Floats, variance: Floats) -> float:
    """The variance between cohorts. The likelihood may have several peaks, so a grid goes first."""

    def at(between: Floats) -> tuple[Floats, Floats]:
        """Twice the restricted log likelihood, and its derivative."""
        weight = 1 / (variance + between[:, None])
        total = weight.sum(axis=1)
        squares = weight * (value - ((weight * value).sum(axis=1) / total)[:, None]) ** 2
        height = (np.log(weight) - squares).sum(axis=1) - np.log(total)
        return height, (weight * (squares + weight / total[:, None] - 1)).sum(axis=1)

    most = 4 * (np.ptp(value) ** 2 + variance.max())
    grid = np.append(0, np.geomspace(variance.min() / 1000, most, 100))
    peak = int(at(grid)[0].argmax())
    low, high = grid[max(peak - 1, 0)], grid[min(peak + 1, len(grid) - 1)]
    for _ in range(10):
        grid = np.linspace(low, high, 17)
        last_rising = np.flatnonzero(at(grid[:-1])[1] > 0).max(initial=0)
        low, high = grid[last_rising], grid[last_rising + 1]
    return float(low)
