"""The Cox fit for one cohort, and its influence on one estimate. Subjects are in time order."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .._cohort.subjects import CENSORED
from .._vectors.newton import Floats, maximise, whitener


def _from_here_on(values: Floats) -> Floats:
    return np.cumsum(values[::-1], axis=0)[::-1]


def _per(values: Floats, totals: Floats) -> Floats:
    return np.divide(values, totals, out=np.zeros_like(values), where=totals > 0)


class _RiskSets:
    """Who is at risk of each censoring: everyone from the first censoring tied with it onwards."""

    def __init__(self, time: pl.Series, status: pl.Series, weight: pl.Series) -> None:
        self.weight: Floats = weight.to_numpy()
        is_censored = status.to_numpy() == CENSORED
        self.censored: Floats = self.weight * is_censored
        times = time.to_numpy()
        starts = np.ones(len(times), dtype=bool)
        starts[1:] = (times[1:] != times[:-1]) | (is_censored[1:] != is_censored[:-1])
        tie = np.cumsum(starts) - 1
        bounds = np.append(np.flatnonzero(starts), len(times))
        self.first: NDArray[np.intp] = bounds[tie]
        self.last: NDArray[np.intp] = bounds[tie + 1] - 1

    def total(self, values: Floats) -> Floats:
        """At each subject's time, the sum over those at risk."""
        return _from_here_on(values)[self.first]

    def while_at_risk(self, values: Floats) -> Floats:
        """For each subject, the sum over the censorings that it was at risk of."""
        return np.cumsum(values, axis=0)[self.last]


def _design_matrix(covariates: list[pl.Series]) -> Floats:
    parts = [
        series.to_dummies().to_numpy() if series.dtype == pl.String else series.to_numpy()
        for series in covariates
    ]
    return np.column_stack(parts).astype(np.float64)


def fit(
    time: pl.Series, status: pl.Series, weight: pl.Series, *columns: pl.Series
) -> dict[str, Any]:
    sets = _RiskSets(time, status, weight)
    total = sets.weight.sum()
    share = _per(sets.weight, total)
    leaving = _per(sets.censored, total)
    usable = sets.censored.any() and (sets.weight >= 0).all() and np.isfinite(total)
    z = _design_matrix(list(columns)) if usable else np.zeros((len(time), 0))
    z = whitener(z, share)(z) if z.size and np.isfinite(z).all() else z[:, :0]

    def parts(beta: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        ratio = np.exp(z @ beta)
        at_risk = sets.total(share * ratio)
        mean = _per(sets.total(z * (share * ratio)[:, None]), at_risk[:, None])
        return ratio, at_risk, mean, _per(leaving, at_risk)

    def objective(beta: Floats) -> tuple[Floats, Floats]:
        ratio, _, mean, hazard = parts(beta)
        exposure = share * ratio * sets.while_at_risk(hazard)
        information = z.T @ (z * exposure[:, None]) - mean.T @ (mean * leaving[:, None])
        return (leaving - exposure) @ z, information

    start = np.zeros(z.shape[1])
    found = maximise(objective, start)
    beta, inverse = found or (start, np.diag(start))
    ratio, at_risk, mean, hazard = parts(beta)
    expected = z * sets.while_at_risk(hazard)[:, None] - sets.while_at_risk(mean * hazard[:, None])
    residuals = (z - mean) * leaving[:, None] - expected * (share * ratio)[:, None]
    return {
        "hazard_ratio": ratio,
        "baseline": np.cumsum(hazard),
        "covariates": z.ravel(),
        "coefficient_influence": (residuals @ inverse).ravel(),
        "risk_set": at_risk * total,
        "converged": found is not None,
    }


def estimation(
    time: pl.Series,
    status: pl.Series,
    weight: pl.Series,
    n_past: int,
    through_g: pl.Series,
    *fitted: pl.Series,
) -> dict[str, Any]:
    """Each subject's influence on an estimate through the baseline hazard and coefficients."""
    n = len(time)
    if n_past == 0:
        return {"estimation": np.zeros(n)}
    sets = _RiskSets(time, status, weight)
    ratio, baseline, z, coefficient_influence, at_risk = (part.to_numpy() for part in fitted)
    with np.errstate(all="ignore"):
        load = through_g.to_numpy() * ratio
        own = _per(sets.censored * _from_here_on(load), at_risk)
        own[n_past:] = 0
        expected = sets.weight * ratio * sets.while_at_risk(_per(own, at_risk))
        gradient = (load * np.minimum(baseline, baseline[n_past - 1]) - expected) @ z.reshape(n, -1)
        return {"estimation": own - expected + coefficient_influence.reshape(n, -1) @ gradient}
