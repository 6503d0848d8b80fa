"""The Cox fit for one cohort, and its influence on one estimate. Subjects are in time order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._cohort.subjects import CENSORED
from .._vectors.newton import Floats, Indices, maximise, whitener


def _from_here_on(values: Floats) -> Floats:
    return np.cumsum(values[::-1], axis=0)[::-1]


def _per(values: Floats, totals: Floats) -> Floats:
    return np.divide(values, totals, out=np.zeros_like(values), where=totals > 0)


def _each(values: Floats, factors: Floats) -> Floats:
    """Each subject's value, or row of values, times its factor."""
    product: Floats = (values.T * factors).T
    return product


class Exits:
    """The exits that a model is about. Tied ones share the risk set of the first of them.

    `joins` is as in `RiskSets`. With `efron`, tied exits leave that set gradually.
    """

    def __init__(
        self,
        time: Floats,
        leaves: NDArray[np.bool_],
        weight: Floats,
        joins: Indices | None = None,
        *,
        efron: bool = False,
    ) -> None:
        self.weight, self._joins = weight, joins
        starts = np.ones(len(time), dtype=bool)
        starts[1:] = (time[1:] != time[:-1]) | (leaves[1:] != leaves[:-1])
        self._tie = np.cumsum(starts) - 1
        self._bounds = np.append(np.flatnonzero(starts), len(time))
        self._first, self._last = self._bounds[self._tie], self._bounds[self._tie + 1] - 1
        self.own: Floats = weight * leaves
        self.leaving = self.own
        # Without tied exits, Efron's method changes nothing and takes twice as long.
        self._efron = efron and (leaves & ~starts).any()
        if self._efron:
            self._counts = (self.own > 0).astype(float)
            tied = self._in_tie(self._counts)
            earlier = np.cumsum(self._counts) - self._counts
            self._gone = _per(earlier - earlier[self._first], tied)
            self.leaving = _per(self._in_tie(self.own), tied) * self._counts

    def _in_tie(self, values: Floats) -> Floats:
        sums: Floats = np.add.reduceat(values, self._bounds[:-1], axis=0)[self._tie]
        return sums

    def total(self, values: Floats) -> Floats:
        """At each subject's time, the sum over those at risk."""
        net = values
        if self._joins is not None:
            net, late = values.copy(), self._joins > 0
            np.subtract.at(net, self._joins[late] - 1, values[late])
        totals: Floats = _from_here_on(net)[self._first]
        return totals - _each(self._in_tie(values), self._gone) if self._efron else totals

    def while_at_risk(self, values: Floats) -> Floats:
        """For each subject, the sum over the exits that it was at risk of."""
        running = np.cumsum(values, axis=0)
        sums: Floats = running[self._last]
        if self._joins is not None:
            sums = sums - (running - values)[np.minimum(self._joins, self._last)]
        return sums - self._in_tie(_each(values, self._gone)) if self._efron else sums

    def mean_in_tie(self, values: Floats) -> Floats:
        if not self._efron:
            return values
        return self._in_tie(_each(values, _per(self._counts, self._in_tie(self._counts))))


class Fit(NamedTuple):
    coefficients: Floats  # NaN if the likelihood has no maximum
    influence: Floats  # of each subject on each coefficient
    hazard_ratio: Floats
    baseline: Floats
    at_risk: Floats


def fit(exits: Exits, z: Floats) -> Fit:
    """`z` has a column for each covariate, on a unit scale."""
    total = exits.weight.sum()
    share, leaving, own = (_per(part, total) for part in (exits.weight, exits.leaving, exits.own))

    def parts(beta: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        ratio = np.exp(z @ beta)
        at_risk = exits.total(share * ratio)
        mean = _per(exits.total(_each(z, share * ratio)), at_risk[:, None])
        return ratio, at_risk, mean, _per(leaving, at_risk)

    def objective(_: Indices, beta: Floats) -> tuple[Floats, Floats]:
        ratio, _at_risk, mean, hazard = parts(beta[0])
        exposure = share * ratio * exits.while_at_risk(hazard)
        information = z.T @ _each(z, exposure) - mean.T @ _each(mean, leaving)
        return ((own - exposure) @ z)[None], information[None]

    beta, inverse = (found[0] for found in maximise(objective, np.zeros((1, z.shape[1]))))
    ratio, at_risk, mean, hazard = parts(np.nan_to_num(beta))
    expected = _each(z, exits.while_at_risk(hazard)) - exits.while_at_risk(_each(mean, hazard))
    residuals = _each(z - exits.mean_in_tie(mean), own) - _each(expected, share * ratio)
    return Fit(beta, residuals @ inverse, ratio, np.cumsum(hazard), at_risk * total)


def censoring(
    categorical: Sequence[bool],
    time: Floats,
    fate: Floats,
    weight: Floats,
    *columns: Floats,
) -> list[Any]:
    """Whether the fit converged, and then what `estimation` needs of it."""
    exits, z = Exits(time, fate == CENSORED, weight), np.zeros((len(time), 0))
    if exits.own.any():
        pairs = zip(columns, categorical, strict=True)
        z = np.column_stack([c[:, None] == np.unique(c) if text else c for c, text in pairs])
        z = z.astype(np.float64)
        mean, rotation = whitener(z, weight / weight.sum())
        z = (z - mean) @ rotation
    found = fit(exits, z)
    converged = np.isfinite(found.coefficients).all(keepdims=True).astype(float)
    influence = found.influence.ravel()
    return [converged, found.hazard_ratio, found.baseline, z.ravel(), influence, found.at_risk]


def estimation(
    time: Floats, fate: Floats, weight: Floats, n_past: int, through_g: Floats, *fitted: Floats
) -> list[Floats]:
    """Each subject's influence on an estimate through the baseline hazard and coefficients."""
    n = len(time)
    if n_past == 0:
        return [np.zeros(n)]
    exits = Exits(time, fate == CENSORED, weight)
    ratio, baseline, z, coefficient_influence, at_risk = fitted
    load = through_g * ratio
    own = _per(exits.own * _from_here_on(load), at_risk)
    own[n_past:] = 0
    expected = weight * ratio * exits.while_at_risk(_per(own, at_risk))
    gradient = (load * np.minimum(baseline, baseline[n_past - 1]) - expected) @ z.reshape(n, -1)
    return [own - expected + coefficient_influence.reshape(n, -1) @ gradient]
