"""Weighted logistic fits of one cell's outcomes on the logits of its risks."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from .._newton import Floats, Objective, maximise, whiten

_KNOT_QUANTILES: tuple[list[float], ...] = ([0.05, 0.35, 0.65, 0.95], [0.1, 0.5, 0.9], [])
_BLOCK = 8192  # subjects at a time, which keeps the arithmetic in the processor's cache
_NO_FIT: Floats = np.empty(0)


class _Sample(NamedTuple):
    logit: Floats
    outcome: Floats
    weight: Floats  # sums to 1

    @property
    def null_logit(self) -> float:
        return float(np.log(self.weight @ self.outcome / (self.weight @ (1 - self.outcome))))


def _sample(
    cases: pl.Series, case_mass: pl.Series, others: pl.Series, mass: pl.Series
) -> _Sample | None:
    logit = np.concatenate([cases.to_numpy(), others.to_numpy()])
    weight = np.concatenate([case_mass.to_numpy(), mass.to_numpy()])
    usable = np.isfinite(logit).all() and np.isfinite(weight).all() and (weight >= 0).all()
    if not (usable and weight[: len(cases)].any() and weight[len(cases) :].any()):
        return None
    outcome = (np.arange(len(logit)) < len(cases)).astype(np.float64)
    return _Sample(logit, outcome, weight / weight.sum())


def _fit(
    sample: _Sample, terms: Floats, offset: Floats | float = 0.0
) -> tuple[Floats, Floats] | None:
    """Fit an intercept and the centred `terms`, which has a row for each term."""
    design = np.vstack([np.ones(len(sample.logit)), terms])
    offsets = np.broadcast_to(offset, sample.logit.shape)

    def objective_on(parts: list[slice]) -> Objective:
        def objective(coefficients: Floats) -> tuple[float, Floats, Floats]:
            each = (
                _likelihood(
                    coefficients, design[:, p], offsets[p], sample.outcome[p], sample.weight[p]
                )
                for p in parts
            )
            values, gradients, informations = zip(*each, strict=True)
            return sum(values), np.sum(gradients, axis=0), np.sum(informations, axis=0)

        return objective

    n, start = len(offsets), np.append(sample.null_logit, np.zeros(len(terms)))
    # A fit to a thinned sample leaves only the last steps to take on the whole.
    if n > 2 * _BLOCK and (rough := maximise(objective_on([slice(0, n, n // _BLOCK)]), start)):
        start = rough[0]
    return maximise(objective_on([slice(k, k + _BLOCK) for k in range(0, n, _BLOCK)]), start)


def _likelihood(
    coefficients: Floats, design: Floats, offset: Floats, outcome: Floats, weight: Floats
) -> tuple[Any, Any, Any]:
    linear = np.maximum(coefficients @ design + offset, -700)
    fitted = 1 / (1 + np.exp(-linear))
    value = weight @ (np.log(fitted) - (1 - outcome) * linear)
    information = (design * (weight * fitted * (1 - fitted))) @ design.T
    return value, design @ (weight * (outcome - fitted)), information


def intercept(*inputs: pl.Series) -> dict[str, Any]:
    if (sample := _sample(*inputs)) is None:
        return {"fit": _NO_FIT}
    centre = sample.weight @ sample.logit
    found = _fit(sample, np.empty((0, len(sample.logit))), offset=sample.logit - centre)
    if found is None:
        return {"fit": _NO_FIT}
    return {"fit": np.array([found[0][0] - centre, 1, found[1][0, 0], 0, 0])}


def intercept_and_slope(*inputs: pl.Series) -> dict[str, Any]:
    if (sample := _sample(*inputs)) is None or np.ptp(sample.logit[sample.weight > 0]) == 0:
        return {"fit": _NO_FIT}
    centre = sample.weight @ sample.logit
    spread = np.sqrt(sample.weight @ (sample.logit - centre) ** 2)
    found = _fit(sample, ((sample.logit - centre) / spread)[None])
    if found is None:
        return {"fit": _NO_FIT}
    unscale = np.array([[1, -centre / spread], [0, 1 / spread]])
    inverse = unscale @ found[1] @ unscale.T
    return {"fit": np.append(unscale @ found[0], inverse[np.triu_indices(2)])}


def smooth(at: pl.Series, *inputs: pl.Series) -> dict[str, Any]:
    """The observed risk at the logits `at`, from the most flexible spline that has a maximum."""
    points = at.to_numpy()
    sample = _sample(*inputs)
    if sample is not None and np.isfinite(points).all():
        n, everywhere = len(sample.logit), np.concatenate([sample.logit, points])
        order = np.argsort(sample.logit)
        reached = np.cumsum(sample.weight[order]) + 1e-12
        for quantiles in _KNOT_QUANTILES:
            knots = np.unique(sample.logit[order[np.searchsorted(reached, quantiles)]])
            basis = whiten(_spline(everywhere, knots), np.append(sample.weight, points * 0))
            if found := _fit(sample, basis[:n].T):
                linear = found[0][0] + basis[n:] @ found[0][1:]
                return {"smooth": np.exp(-np.logaddexp(0, -linear)), "smoothed": True}
    return {"smooth": np.full(len(points), np.nan), "smoothed": False}


def _spline(x: Floats, knots: Floats) -> Floats:
    """A basis for cubic splines that are straight beyond the outer knots."""

    def bend(knot: float) -> Floats:
        after, beyond = np.maximum(x - knot, 0), np.maximum(x - knots[-1], 0)
        curve: Floats = (after * after * after - beyond * beyond * beyond) / (knots[-1] - knot)
        return curve

    return np.array([x, *(bend(knot) - bend(knots[-2]) for knot in knots[:-2])]).T
