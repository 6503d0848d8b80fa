"""The choices for `pool=`: how the estimates of several cohorts become one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from .._base.errors import HorizonError
from .._input.columns import IntoColumn, IntoColumns


@dataclass(frozen=True, eq=False)
class Mean:
    """The equally weighted mean over cohorts, such as landmarks or months, for `pool=`.

    Its interval allows for subjects that the cohorts share, matched by `cluster` or else `id`.
    It adds `n_cohorts`.

    Args:
        columns: What tells the cohorts apart, as for `by`; or "landmark".

    Example:
        >>> predictions.horizon.auc(landmark=[0, 1], pool=ph.Mean("landmark"))["n_cohorts"][0]
        2
    """

    columns: IntoColumns


@dataclass(frozen=True, eq=False)
class Folds:
    """The mean over the folds of cross-validation, for `pool=`.

    Its variance allows for each fold's subjects having trained the other folds' models (Nadeau and
    Bengio 2003). It adds `n_cohorts`.

    Args:
        fold: The column that names the fold.
        runs: The column that names the run, if cross-validation was repeated.

    Example:
        >>> folds = predictions.with_columns(fold=pl.col("id") % 5)
        >>> folds.horizon.auc(ci=0.95, pool=ph.Folds("fold"))["n_cohorts"].unique().item()
        5
    """

    fold: IntoColumn
    runs: IntoColumn | None = None

    @property
    def columns(self) -> IntoColumns:
        return [self.fold] if self.runs is None else [self.runs, self.fold]


@dataclass(frozen=True, eq=False)
class Imputations:
    """Rubin's rules over multiply imputed predictions, for `pool=`.

    They are applied on the scale of the metric's interval, with Barnard and Rubin's degrees of
    freedom. It adds `n_imputations` and `missing_information`, the share of the variance that is
    due to imputing. Outcomes may differ between imputations.

    Args:
        column: Numbers the imputations. 0 is refused, as it often marks the incomplete data.

    Example:
        >>> imputed = pl.concat(predictions.with_columns(imp=k) for k in (1, 2, 3))
        >>> imputed.horizon.auc(ci=0.95, pool=ph.Imputations("imp"))["n_imputations"][0]
        3
    """

    column: IntoColumn

    @property
    def columns(self) -> IntoColumns:
        return self.column


@dataclass(frozen=True, eq=False)
class RandomEffects:
    """A meta-analysis of independent cohorts, such as centres, for `pool=`.

    It adds `tau`, the standard deviation between cohorts on the scale of the metric's interval;
    `i2`, their share of the variance; `n_cohorts` and `n_left_out`; and, with `ci`,
    `prediction_lower` and `prediction_upper`, between which a new cohort would fall.

    Args:
        columns: What tells the cohorts apart, as for `by`.
        method: "size" weighs a cohort by its subjects, cases or expected events, so that its weight
            does not follow the luck of its estimate. "inverse_variance" is the textbook analysis,
            for reproducing published work. It is biased when cohorts have few events.

    Example:
        >>> trial = predictions.with_columns(site=pl.col("id") % 4)
        >>> trial.horizon.auc(ci=0.95, pool=ph.RandomEffects("site")).columns[7:11]
        ['prediction_lower', 'prediction_upper', 'tau', 'i2']
    """

    columns: IntoColumns
    method: Literal["size", "inverse_variance"] = "size"

    def __post_init__(self) -> None:
        if self.method not in ("size", "inverse_variance"):
            raise HorizonError(
                "bad_pool",
                "The `method` of random effects is {value!r}. Use 'size' or 'inverse_variance'.",
                value=self.method,
            )


Pool = Mean | Folds | Imputations | RandomEffects
Pools = Pool | Sequence[Pool] | None


def listed(given: Pools) -> list[Pool]:
    """The pools of a call, in the order in which they are applied."""
    pools = [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
    for pool in pools:
        if not isinstance(pool, Pool):
            raise HorizonError(
                "bad_pool",
                "{@pool} is {value!r}. Use `ph.RandomEffects(columns)` for centres, "
                "`ph.Folds(fold)`, `ph.Imputations(column)` or `ph.Mean(columns)`, or a list.",
                value=pool,
            )
    return [pool for pool in pools if isinstance(pool, Pool)]
