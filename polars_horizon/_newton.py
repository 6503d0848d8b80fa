"""Newton's method, shared by the Cox and logistic fits. Imported only when a fit runs."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
# Coefficients to the log-likelihood, its gradient and the information matrix.
Objective = Callable[[Floats], tuple[float, Floats, Floats]]

_ITERATIONS = 40
_STEP_TOLERANCE = 1e-8
_LEAST_INFORMATION = 1e-9


def maximise(objective: Objective, start: Floats) -> tuple[Floats, Floats] | None:
    """The maximum of a concave objective and the inverse information there; None if it has none.

    Covariates must be on a unit scale and weights must sum to 1. Convergence is judged on the
    step, because a likelihood that flattens towards infinity keeps taking long steps.
    """
    point = start
    with np.errstate(all="ignore"):
        value, gradient, information = objective(point)
        for _ in range(_ITERATIONS):
            if not np.isfinite(information).all():
                return None
            if np.linalg.eigvalsh(information).min(initial=np.inf) < _LEAST_INFORMATION:
                return None
            inverse = np.linalg.inv(information).astype(np.float64)
            step = inverse @ gradient
            if np.abs(step).max(initial=0.0) < _STEP_TOLERANCE:
                return point + step, inverse
            floor = value - 1e-10 * (1 + abs(value))
            for _ in range(_ITERATIONS):
                value, gradient, information = objective(point + step)
                if value >= floor:
                    break
                step = step / 2
            point = point + step
    return None


def whiten(covariates: Floats, weight: Floats) -> Floats:
    """An uncorrelated, unit-variance basis of the columns, without constant or redundant ones."""
    varies = np.ptp(covariates[weight > 0], axis=0) > 0
    centred = covariates[:, varies] - weight @ covariates[:, varies]
    scaled = centred / np.sqrt(weight @ centred**2)
    variances, axes = np.linalg.eigh(scaled.T @ (scaled * weight[:, None]))
    kept = variances > 1e-10
    basis: Floats = scaled @ (axes[:, kept] / np.sqrt(variances[kept]))
    return basis
