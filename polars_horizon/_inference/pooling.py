"""One estimate from those of several cohorts. Each pool is a `combine` with its own weights."""

from __future__ import annotations

from collections.abc import Sequence

from .bootstrap import Bootstrap
from .combine import Estimates
from .means import mean_of_cohorts, mean_of_folds
from .pools import Folds, Imputations, Mean, Pool
from .random_effects import random_effects
from .rubin import over_imputations


def pooled(
    estimates: Estimates, pool: Pool, along: Sequence[str], ci: float | Bootstrap | None
) -> Estimates:
    estimates = estimates.between_cohorts()
    if isinstance(pool, Mean):
        return mean_of_cohorts(estimates, along)
    if isinstance(pool, Folds):
        return mean_of_folds(estimates, along)
    if isinstance(pool, Imputations):
        return over_imputations(estimates, along)
    assert ci is not None
    return random_effects(estimates.without_spread(), along, pool, ci)
