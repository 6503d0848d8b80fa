"""Newton's method, shared by the Cox and calibration fits. Imported only when a fit runs."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
# From some of the problems and a point for each, to their gradients and information matrices.
Objective = Callable[[Indices, Floats], tuple[Floats, Floats]]

_EVALUATIONS = 200
_LONGEST_STEP = 3
_STEP_TOLERANCE = 1e-8
_LEAST_INFORMATION = 1e-9


def maximise(objective: Objective, start: Floats) -> tuple[Floats, Floats]:
    """Each problem's maximum and the inverse information there, or NaN if it has none.

    `start` has a row for each problem. Covariates must be on a unit scale and weights must sum
    to 1. Convergence is judged on the step, because a likelihood that flattens towards infinity
    keeps taking long steps.
    """
    count, size = start.shape
    maxima, inverses = np.full((count, size), np.nan), np.full((count, size, size), np.nan)
    left, point, step = np.arange(count), start, np.zeros_like(start)
    steepness = np.full(count, np.inf)
    for _ in range(_EVALUATIONS):
        gradient, information = objective(left, point + step)
        # A short enough Newton step shrinks the gradient, which is cheaper than the likelihood.
        reached = (gradient * gradient).sum(axis=1)
        better = reached < steepness
        inverse = _inverse(information)
        newton = np.einsum("pij,pj->pi", inverse, gradient)
        length = np.abs(newton).max(axis=1, initial=0.0)
        point = np.where(better[:, None], point + step, point)
        shortened = newton * np.minimum(1, _LONGEST_STEP / length)[:, None]
        step = np.where(better[:, None], shortened, step / 2)
        steepness = np.where(better, reached, steepness)

        done = better & (length < _STEP_TOLERANCE)
        maxima[left[done]], inverses[left[done]] = (point + newton)[done], inverse[done]
        going = ~done & np.isfinite(step).all(axis=1) & np.isfinite(steepness)
        left, point, step, steepness = left[going], point[going], step[going], steepness[going]
        if not len(left):
            break
    return maxima, inverses


def _inverse(information: Floats) -> Floats:
    """NaN for a matrix that is singular, or nearly."""
    finite = np.isfinite(information).all(axis=(1, 2), keepdims=True)
    values, axes = np.linalg.eigh(np.where(finite, information, 0))
    values = np.where(values < _LEAST_INFORMATION, np.nan, values)
    inverse: Floats = (axes / values[:, None, :]) @ axes.transpose(0, 2, 1)
    return inverse


def whitener(covariates: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """The mean, and the map from there to uncorrelated columns of unit variance.

    Constant and redundant columns are left out.
    """
    varies = np.ptp(covariates[weight > 0], axis=0) > 0
    mean = weight @ covariates
    centred = (covariates - mean) * varies
    covariance = centred.T @ (centred * weight[:, None])
    scale = np.where(varies, np.sqrt(np.diag(covariance)), np.inf)
    variances, axes = np.linalg.eigh(covariance / np.outer(scale, scale))
    kept = variances > 1e-10
    return mean, axes[:, kept] / np.outer(scale, np.sqrt(variances[kept]))
