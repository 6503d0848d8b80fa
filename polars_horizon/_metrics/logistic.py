"""Weighted logistic fits of one cell's outcomes on the logits of its risks."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from .._vectors.newton import Floats, Objective, maximise, whitener

_KNOT_QUANTILES: tuple[list[float], ...] = ([0.05, 0.35, 0.65, 0.95], [0.1, 0.5, 0.9], [])
_BLOCK = 6000  # subjects at a time, which keeps the arithmetic in the processor's cache
_Terms = Callable[[Floats], Floats]
_NO_FIT: Floats = np.empty(0)


class _Block(NamedTuple):
    logit: Floats
    mass: Floats
    outcome: float


class _Sample:
    """Cases and non-cases in blocks, which are views, so that no large array is ever made."""

    def __init__(
        self, cases: pl.Series, case_mass: pl.Series, others: pl.Series, mass: pl.Series
    ) -> None:
        groups = [
            _Block(cases.to_numpy(), case_mass.to_numpy(), 1.0),
            _Block(others.to_numpy(), mass.to_numpy(), 0.0),
        ]
        self.totals = np.array([group.mass.sum() for group in groups])
        self.usable = bool(np.isfinite(self.totals).all()) and all(
            np.isfinite(g.logit).all() and g.mass.any() and g.mass.min() >= 0 for g in groups
        )
        self.blocks = self._split(groups, 1)
        self.thinning = max((len(cases) + len(others)) // _BLOCK, 1)
        self.thinned = self._split(groups, self.thinning)

    @staticmethod
    def _split(groups: list[_Block], step: int) -> list[_Block]:
        size = _BLOCK * step
        return [
            _Block(logit[k : k + size : step], mass[k : k + size : step], outcome)
            for logit, mass, outcome in groups
            for k in range(0, len(logit), size)
        ]

    def mean(self, of: Callable[[Floats], Floats]) -> float:
        return float(sum(block.mass @ of(block.logit) for block in self.blocks) / self.totals.sum())

    def fit(self, terms: _Terms, offset: _Terms | None = None) -> tuple[Floats, Floats] | None:
        """Fit an intercept and `terms`, which turns logits into a row for each centred term."""

        def objective_on(blocks: list[_Block]) -> Objective:
            designs = [np.vstack([np.ones(len(b.logit)), terms(b.logit)]) for b in blocks]
            total = sum(block.mass.sum() for block in blocks)

            def objective(coefficients: Floats) -> tuple[Floats, Floats]:
                each = (
                    _derivatives(coefficients @ x + (offset(b.logit) if offset else 0), x, b)
                    for x, b in zip(designs, blocks, strict=True)
                )
                gradient, information = (np.sum(p, axis=0) / total for p in zip(*each, strict=True))
                return gradient, information

            return objective

        start = np.zeros(1 + len(terms(np.empty(0))))
        start[0] = np.log(self.totals[0] / self.totals[1])
        # A fit to a thinned sample leaves only the last steps to take on the whole.
        if self.thinning > 2 and (rough := maximise(objective_on(self.thinned), start)):
            start = rough[0]
        return maximise(objective_on(self.blocks), start)


def _derivatives(linear: Floats, design: Floats, block: _Block) -> tuple[Floats, Floats]:
    fitted = 1 / (1 + np.exp(-linear))
    expected = block.mass * fitted
    information = (design * (expected * (1 - fitted))) @ design.T
    return design @ (block.mass * block.outcome - expected), information


def intercept(*inputs: pl.Series) -> dict[str, Any]:
    sample = _Sample(*inputs)
    if sample.usable:
        centre = sample.mean(lambda x: x)
        if found := sample.fit(lambda x: np.empty((0, len(x))), offset=lambda x: x - centre):
            return {"fit": np.array([found[0][0] - centre, 1, found[1][0, 0], 0, 0])}
    return {"fit": _NO_FIT}


def intercept_and_slope(*inputs: pl.Series) -> dict[str, Any]:
    sample = _Sample(*inputs)
    if sample.usable:
        centre = sample.mean(lambda x: x)
        spread = sample.mean(lambda x: (x - centre) ** 2) ** 0.5
        if spread > 1e-12 and (found := sample.fit(lambda x: (x[None] - centre) / spread)):
            unscale = np.array([[1, -centre / spread], [0, 1 / spread]])
            inverse = unscale @ found[1] @ unscale.T
            return {"fit": np.append(unscale @ found[0], inverse[np.triu_indices(2)])}
    return {"fit": _NO_FIT}


def smooth(at: pl.Series, *inputs: pl.Series) -> dict[str, Any]:
    """The observed risk at the logits `at`, from the most flexible spline that has a maximum."""
    points, sample = at.to_numpy(), _Sample(*inputs)
    if sample.usable and np.isfinite(points).all():
        logit = np.concatenate([block.logit for block in sample.blocks])
        weight = np.concatenate([block.mass for block in sample.blocks]) / sample.totals.sum()
        order = np.argsort(logit)
        reached = np.cumsum(weight[order]) + 1e-12
        for quantiles in _KNOT_QUANTILES:
            terms = _spline_terms(
                logit, weight, np.unique(logit[order[np.searchsorted(reached, quantiles)]])
            )
            if found := sample.fit(terms):
                linear = found[0][0] + found[0][1:] @ terms(points)
                return {"smooth": np.exp(-np.logaddexp(0, -linear)), "smoothed": True}
    return {"smooth": np.full(len(points), np.nan), "smoothed": False}


def _spline_terms(logit: Floats, weight: Floats, knots: Floats) -> _Terms:
    whiten = whitener(_spline(logit, knots), weight)
    return lambda x: whiten(_spline(x, knots)).T


def _spline(x: Floats, knots: Floats) -> Floats:
    """A basis for cubic splines that are straight beyond the outer knots."""

    def bend(knot: float) -> Floats:
        after, beyond = np.maximum(x - knot, 0), np.maximum(x - knots[-1], 0)
        curve: Floats = (after * after * after - beyond * beyond * beyond) / (knots[-1] - knot)
        return curve

    return np.array([x, *(bend(knot) - bend(knots[-2]) for knot in knots[:-2])]).T
