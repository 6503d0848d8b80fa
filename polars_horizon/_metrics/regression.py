"""Weighted fits of outcomes on transformed risks, for many cells at once. Imported on use."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._censoring import cox_fit
from .._vectors.newton import Floats, Indices, Objective, maximise, whitener

_KNOT_QUANTILES: tuple[list[float], ...] = ([0.05, 0.35, 0.65, 0.95], [0.1, 0.5, 0.9], [])
_BLOCK = 10_000  # entries at a time, which keeps the arithmetic in the processor's cache
_STEP = 1e-5
_BATCH = 50_000  # entries of small cells that are fitted together


class _Link(NamedTuple):
    of_mean: Callable[[Floats], Floats]
    # From linear predictors and outcomes to each subject's part in the gradient and information.
    parts: Callable[[Floats, Floats], tuple[Floats, Floats]]


def _logistic(linear: Floats, outcome: Floats) -> tuple[Floats, Floats]:
    fitted = 1 / (1 + np.exp(-linear))
    return outcome - fitted, fitted * (1 - fitted)


def _cloglog_least_squares(linear: Floats, outcome: Floats) -> tuple[Floats, Floats]:
    hazard = np.exp(np.minimum(linear, 10))
    free = np.exp(-hazard)
    slope = hazard * free
    return (outcome - 1 + free) * slope, slope * slope


_LINKS = {
    "logistic": _Link(lambda p: np.log(p / (1 - p)), _logistic),
    "pseudo": _Link(lambda p: np.log(-np.log1p(-p)), _cloglog_least_squares),
}


def _fit(
    link: _Link, terms: Floats, outcome: Floats, mass: Floats, offset: Floats | None = None
) -> tuple[Floats, Floats]:
    """`terms` is cells x terms x subjects, with 1s and then centred terms. Masses sum to 1."""

    def objective_on(thinning: int) -> Objective:
        def objective(cells: Indices, coefficients: Floats) -> tuple[Floats, Floats]:
            rows = cells if len(cells) < len(mass) else slice(None)
            width, gradient, information = _BLOCK * thinning, np.zeros(()), np.zeros(())
            for first in range(0, mass.shape[1], width):
                block = slice(first, first + width, thinning)
                x, weight = terms[rows, :, block], mass[rows, block]
                linear = np.einsum("pk,pkn->pn", coefficients, x)
                if offset is not None:
                    linear += offset[rows, block]
                residual, variance = link.parts(linear, outcome[rows, block])
                gradient = gradient + np.einsum("pkn,pn->pk", x, weight * residual)
                weighted = x * (weight * variance)[:, None]
                information = information + np.einsum("pkn,pln->pkl", weighted, x)
            return gradient * thinning, information * thinning

        return objective

    start = np.zeros(terms.shape[:2])
    start[:, 0] = link.of_mean(np.einsum("pn,pn->p", mass, outcome))
    # A fit to a thinned sample leaves only the last steps to take on the whole.
    if (thinning := mass.shape[1] // _BLOCK) > 2:
        rough = maximise(objective_on(thinning), start)[0]
        start = np.where(np.isnan(rough), start, rough)
    return maximise(objective_on(1), start)


def _batches(rows: Sequence[Sequence[Floats]]) -> Iterator[tuple[Indices, Floats]]:
    """Cells of like size, as x, outcome and mass, padded with subjects of no mass."""
    sizes = np.array([max(len(row[0]), 1) for row in rows])
    waiting = np.argsort(-sizes)
    while len(waiting):
        count = max(_BATCH // sizes[waiting[0]], 1)
        chosen, waiting = waiting[:count], waiting[count:]
        padded = np.zeros((3, len(chosen), sizes[chosen[0]]))
        for place, cell in enumerate(chosen):
            for part, values in enumerate(rows[cell]):
                padded[part, place, : len(values)] = values
        yield chosen, padded


def lines(method: str, free_slope: bool, rows: Sequence[Sequence[Floats]]) -> list[list[Floats]]:
    """For each cell's x, outcome and mass: intercept and slope, then the inverse information."""
    found = np.zeros((len(rows), 6))
    for chosen, (x, outcome, mass) in _batches(rows):
        total = mass.sum(axis=1, keepdims=True)
        x, mass = np.where(mass > 0, x, 0), mass / total
        centre = np.einsum("pn,pn->p", mass, x)
        x -= centre[:, None]
        scale = np.einsum("pn,pn,pn->p", mass, x, x) ** 0.5
        # From the coefficients of the centred fit to the intercept and slope.
        back = np.zeros((len(chosen), 2, 1 + free_slope))
        back[:, 0, 0], terms = 1, np.ones((len(chosen), 1 + free_slope, x.shape[1]))
        if free_slope:
            scale[scale < 1e-12] = np.nan
            back[:, 0, 1], back[:, 1, 1], terms[:, 1] = (
                -centre / scale,
                1 / scale,
                x / scale[:, None],
            )
        point, inverse = _fit(_LINKS[method], terms, outcome, mass, None if free_slope else x)
        line = np.einsum("pik,pk->pi", back, point)
        found[chosen, :2] = line if free_slope else line + np.stack([-centre, centre * 0 + 1], 1)
        found[chosen, 2:] = (back @ inverse @ back.transpose(0, 2, 1)).reshape(-1, 4) / total
    return [[row] for row in found]


def line_influence(
    method: str, which: int, fit: Floats, x: Floats, outcome: Floats, mass: Floats
) -> list[Floats]:
    """On the intercept (0) or the slope (1), by way of each mass."""
    x, parts = np.where(mass > 0, x, 0), _LINKS[method].parts
    linear, pull = fit[0] + fit[1] * x, fit[2 + 2 * which] + fit[3 + 2 * which] * x
    if method == "pseudo" and fit[5] == 0:
        # Least squares' usual information assumes that the line fits, which a fixed slope may not.
        fall = parts(linear - _STEP, outcome)[0] - parts(linear + _STEP, outcome)[0]
        pull = 2 * _STEP / (mass @ fall)
    return [mass * parts(linear, outcome)[0] * pull]


def line_bias(fit: Floats, x: Floats, outcome: Floats, mass: Floats) -> list[Floats]:
    """The first-order bias of a logistic intercept and slope (Cox and Snell 1968), with weights."""
    x, inverse = np.where(mass > 0, x, 0), fit[2:].reshape(2, 2)
    terms = np.stack([np.ones(len(x)), x])
    residual, variance = _logistic(fit[:2] @ terms, outcome)
    pulls = inverse @ terms * (mass * residual)
    # A subject's own pull shrinks its residual, and the curve bends under everyone's.
    own = (terms * pulls).sum(axis=0)
    scatter = (terms * (pulls @ pulls.T @ terms)).sum(axis=0)
    bend = 1 - 2 * (outcome - residual)
    return [-inverse @ terms @ (mass * variance * (own + bend * scatter / 2))]


def cox_slope(
    x: Floats, is_case: Any, weight: Floats, time: Floats, joins: Indices | None = None
) -> list[Floats]:
    """The coefficient, and each subject's influence on it."""
    x = np.where(weight > 0, x, 0)
    if not (np.isfinite(x).all() and weight.any() and x[weight > 0].std() > 1e-12):
        return [np.full(1, np.nan), x * np.nan]
    scale = x[weight > 0].std()
    exits = cox_fit.Exits(time, is_case, weight, joins, efron=True)
    found = cox_fit.fit(exits, (x[:, None] - x[weight > 0].mean()) / scale)
    return [found.coefficients / scale, found.influence[:, 0] / scale]


MOST_TERMS = 4


def smooth(with_influence: bool, at: Floats, x: Floats, outcome: Floats, mass: Floats) -> list[Any]:
    """The observed risk at the logits `at`, from the most flexible spline that has a maximum.

    On request there follow, for each coefficient, the curve's derivative in it, and then each
    subject's influence on it.
    """
    counted = mass > 0
    logit, cases, weight = x[counted], outcome[counted].astype(float), mass[counted] / mass.sum()
    curve, extras = np.full(len(at), np.nan), [np.zeros((MOST_TERMS, len(v))) for v in (at, x)]
    for terms in _splines(logit, weight) if counted.any() and np.isfinite(logit).all() else ():
        own = terms(logit)
        point, inverse = (
            p[0] for p in _fit(_LINKS["logistic"], own[None], cases[None], weight[None])
        )
        if np.isfinite(point).all():
            asked = terms(at)
            curve = 1 / (1 + np.exp(-point @ asked))
            if with_influence:
                residual = weight * _logistic(point @ own, cases)[0]
                extras[0][: len(point)] = asked * curve * (1 - curve)
                extras[1][: len(point), counted] = inverse @ own * residual
            break
    return [curve, *extras[0], *extras[1]] if with_influence else [curve]


def _splines(logit: Floats, weight: Floats) -> Iterator[Callable[[Floats], Floats]]:
    order = np.argsort(logit)
    reached = np.cumsum(weight[order]) + 1e-12
    for quantiles in _KNOT_QUANTILES:
        yield _terms(logit, weight, np.unique(logit[order[np.searchsorted(reached, quantiles)]]))


def _terms(logit: Floats, weight: Floats, knots: Floats) -> Callable[[Floats], Floats]:
    mean, rotation = whitener(_spline(logit, knots), weight)
    return lambda x: np.vstack([np.ones(len(x)), rotation.T @ (_spline(x, knots) - mean).T])


def _spline(x: Floats, knots: Floats) -> Floats:
    """A basis for cubic splines that are straight beyond the outer knots."""

    def bend(knot: float) -> Floats:
        after, beyond = np.maximum(x - knot, 0), np.maximum(x - knots[-1], 0)
        curve: Floats = (after * after * after - beyond * beyond * beyond) / (knots[-1] - knot)
        return curve

    return np.array([x, *(bend(knot) - bend(knots[-2]) for knot in knots[:-2])]).T
