"""Newton's method, shared by the Cox and logistic fits. Imported only when a fit runs."""

from __future__ import annotations

from collections.abc import Callable
from threading import Lock

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
# Coefficients to the log-likelihood's gradient and information matrix.
Objective = Callable[[Floats], tuple[Floats, Floats]]

_ITERATIONS = 60
_LONGEST_STEP = 3
_STEP_TOLERANCE = 1e-8
_LEAST_INFORMATION = 1e-9
# Threads that pass the GIL back and forth at every NumPy call are slower than one alone.
_ONE_AT_A_TIME = Lock()


def maximise(objective: Objective, start: Floats) -> tuple[Floats, Floats] | None:
    """The maximum of a concave objective and the inverse information there; None if it has none.

    Covariates must be on a unit scale and weights must sum to 1. Convergence is judged on the
    step, because a likelihood that flattens towards infinity keeps taking long steps.
    """
    point = start
    with _ONE_AT_A_TIME, np.errstate(all="ignore"):
        gradient, information = objective(point)
        for _ in range(_ITERATIONS):
            if not np.isfinite(information).all():
                return None
            if np.linalg.eigvalsh(information).min(initial=np.inf) < _LEAST_INFORMATION:
                return None
            inverse = np.linalg.inv(information).astype(np.float64)
            step = inverse @ gradient
            if np.abs(step).max(initial=0.0) < _STEP_TOLERANCE:
                return point + step, inverse
            step *= min(1, _LONGEST_STEP / np.abs(step).max())
            before = gradient @ gradient
            # A short enough Newton step shrinks the gradient, which is cheaper than the likelihood.
            for _ in range(_ITERATIONS):
                gradient, information = objective(point + step)
                if gradient @ gradient < before:
                    break
                step = step / 2
            point = point + step
    return None


def whitener(covariates: Floats, weight: Floats) -> Callable[[Floats], Floats]:
    """The map to uncorrelated columns of unit variance, without constant or redundant ones."""
    varies = np.ptp(covariates[weight > 0], axis=0) > 0
    mean = weight @ covariates[:, varies]
    centred = covariates[:, varies] - mean
    covariance = centred.T @ (centred * weight[:, None])
    scale = np.sqrt(np.diag(covariance))
    variances, axes = np.linalg.eigh(covariance / np.outer(scale, scale))
    kept = variances > 1e-10
    rotation = axes[:, kept] / np.outer(scale, np.sqrt(variances[kept]))
    return lambda values: (values[:, varies] - mean) @ rotation
