"""The largest of correlated normal variables, by simulation. NumPy only."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist
from typing import Any

import numpy as np

from .._vectors.newton import Floats
from . import student
from .intervals import FEW, UNSEEN

_SIMULATIONS = 20_000
# The leads of all models over all others are simulated, so many models get fewer draws.
_MOST_LEADS, _FEWEST_SIMULATIONS = 1_000_000_000, 4_000
_BLOCK = 2_000_000  # entries that are held at once
_NORMAL = NormalDist()
# Fewer clusters than this make estimates look more alike than they are, and a band too narrow.
_ENOUGH_DF = 29


def critical_values(
    df: Floats,
    unit_df: Floats,
    spread: Sequence[Floats] | None = None,
    unit: Sequence[Any] | None = None,
    *,
    level: float,
) -> dict[str, Any]:
    """How many standard errors a band spans, and the chance that this leaves in each `tail`."""
    covariance = None
    if spread is not None and unit_df.min() >= _ENOUGH_DF:
        covariance = _covariance(spread) if unit is None else _matched(spread, unit)
    return _critical(covariance, level, df)


def standings(
    merit: Floats,
    spread: Sequence[Floats],
    shortfall: Floats,
    jump: Floats,
    rival_df: Floats,
    fingerprint: Any,
    df: Floats,
    unit_df: Floats,
    *,
    level: float,
) -> dict[str, Any]:
    """The band over models and, for each, the p-value that it is the best (Edwards and Hsu)."""
    covariance = _covariance(spread)
    either = np.add.outer(np.diag(covariance), np.diag(covariance))
    apart = (either - 2 * covariance) * shortfall.max() ** 2
    step = np.maximum.outer(jump, jump) * np.not_equal.outer(fingerprint, fingerprint)
    apart += np.nan_to_num(UNSEEN * (2 - 2 * apart / step**2 / FEW).clip(0, 1) * step**2)
    # Models whose difference has no variance are identical, and neither leads the other.
    per_se = np.where(apart > 1e-12 * either, apart, np.inf) ** -0.5

    trusted = unit_df.min() >= _ENOUGH_DF
    count = int(np.clip(_MOST_LEADS // len(merit) ** 2, _FEWEST_SIMULATIONS, _SIMULATIONS))
    draws = (_root(covariance) @ _normals(len(merit))[:, : count if trusted else 0]).astype(
        np.float32
    )
    p_best = np.ones(len(merit))
    for j, scales in enumerate(per_se):
        if (rivals := np.flatnonzero(scales)).size:
            lead = ((merit - merit[j]) * scales)[rivals].max()
            p_best[j] = _chance_of_lead(_upper_tail(lead, rival_df.min()), draws, j, rivals, scales)
    return _critical(covariance if trusted else None, level, df) | {"p_best": p_best}


def _upper_tail(t: float, df: float) -> float:
    if np.isinf(df):
        return _NORMAL.cdf(-t)
    beyond = float(student.p_values(t, df)) / 2
    return beyond if t > 0 else 1 - beyond


def _chance_of_lead(single: float, draws: Any, j: int, rivals: Any, scales: Floats) -> float:
    """The chance that any rival leads model j by what one does with the chance `single`."""
    at_most = min(single * len(rivals), 1)  # Bonferroni's, which is all that a tiny chance needs
    if at_most * draws.shape[1] < 10 or at_most <= single:
        return at_most
    z = -_NORMAL.inv_cdf(single)
    # A rival leads if its draw exceeds model j's by z standard errors of their difference.
    needed, best = (z / scales[rivals]).astype(np.float32), np.full_like(draws[j], -np.inf)
    for start in range(0, len(rivals), 32):  # blocks that fit the processor's cache
        block = draws[rivals[start : start + 32]]
        block -= needed[start : start + 32, None]
        np.maximum(best, block.max(axis=0), out=best)
    return float(np.clip(np.mean(best >= draws[j]), single, at_most))


def _critical(covariance: Floats | None, level: float, df: Floats) -> dict[str, Any]:
    """From a quantile of the largest |Z| or, without a covariance, by Bonferroni's bound."""
    tail = (1 - level) / 2 / len(df)
    if covariance is not None:
        tail = _NORMAL.cdf(-_largest(covariance, level))
    critical = np.full(len(df), -_NORMAL.inv_cdf(tail))
    # Each row gets the quantile of its own t that leaves as much in the tails.
    if (limited := np.isfinite(df)).any():
        distinct, which = np.unique(df[limited].clip(1), return_inverse=True)
        critical[limited] = student.quantile_values(1 - 2 * tail, distinct)[which]
    return {"critical": critical, "tail": tail}


def _largest(covariance: Floats, level: float) -> float:
    single = student.normal_quantile(level)
    varies = np.diag(covariance) > 0
    if varies.sum() < 2:
        return single
    se = np.sqrt(np.diag(covariance)[varies])
    root = _root(covariance[np.ix_(varies, varies)] / np.outer(se, se))
    blocks = np.array_split(_normals(len(se)), 1 + len(se) * _SIMULATIONS // _BLOCK, axis=1)
    largest = np.concatenate([np.abs(root @ block).max(axis=0) for block in blocks])
    return max(float(np.quantile(largest, level)), single)


@lru_cache(maxsize=1)
def _normals(rows: int) -> Floats:
    return np.random.default_rng(0).standard_normal((rows, _SIMULATIONS))


def _root(covariance: Floats) -> Floats:
    """The symmetric root changes smoothly with the covariance, so rounding cannot show."""
    variances, axes = np.linalg.eigh(covariance)
    kept = np.where(variances > 1e-12 * variances[-1], variances, 0)
    root: Floats = (axes * np.sqrt(kept)) @ axes.T
    return root


def _covariance(spreads: Sequence[Floats]) -> Floats:
    total, step = np.zeros((len(spreads),) * 2), _BLOCK // len(spreads)
    for start in range(0, len(spreads[0]), step):
        block = np.stack([spread[start : start + step] for spread in spreads])
        total += block @ block.T
    return total


def _matched(spreads: Sequence[Floats], units: Sequence[Any]) -> Floats:
    """The covariance of influence values that belong to different, labelled units."""
    values = np.concatenate(spreads)
    rows = np.repeat(np.arange(len(spreads)), [len(spread) for spread in spreads])
    # Units are taken in the order that they first appear, so a block touches few disjoint cohorts.
    _, first, which = np.unique(np.concatenate(units), return_index=True, return_inverse=True)
    columns = first.argsort().argsort()[which]
    total, step = np.zeros((len(spreads),) * 2), _BLOCK // len(spreads)
    order = np.argsort(columns // step, kind="stable")
    for at in np.split(order, np.flatnonzero(np.diff(columns[order] // step)) + 1):
        present, row = np.unique(rows[at], return_inverse=True)
        column = columns[at] % step
        block = np.zeros((len(present), column.max() + 1))
        block[row, column] = values[at]
        total[np.ix_(present, present)] += block @ block.T
    return total
