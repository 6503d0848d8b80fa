"""Random effects: a mean of independent cohorts that may really differ."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from .._vectors.formulas import first_of
from .._vectors.table import over
from . import student
from .bootstrap import Bootstrap
from .combine import Estimates, combine, weighted_mean
from .facts import WEIGHT
from .intervals import (
    AT_BOUNDARY,
    SLOPE,
    from_scale,
    level_of,
    on_scale,
    to_scale,
    with_intervals,
)
from .joint import jointly
from .means import allowance_for_bias
from .pools import RandomEffects
from .spread import INFLUENCE

_ESTIMATE, _SE, _VERDICT = pl.col("estimate"), pl.col("se"), pl.col("verdict")
_FIT = ["weight", "mean_se", "model_se", "tau", "i2"]


def random_effects(
    estimates: Estimates, along: Sequence[str], pool: RandomEffects, ci: float | Bootstrap
) -> Estimates:
    from . import reml

    keys, textbook = estimates.keys_without(along), pool.method == "inverse_variance"
    carried = [name for name in estimates.columns if name not in ("unstable", *_FIT)]
    each = with_intervals(estimates, ci)
    if textbook:
        used = (_VERDICT == "ok") & ~AT_BOUNDARY & (_SE > 0)
        each = each.with_columns(value=to_scale(_ESTIMATE), variance=(_SE / SLOPE) ** 2)
    else:
        used = _ESTIMATE.is_not_null() & ~_VERDICT.is_in(["no_interval", "needs_bootstrap"])
        each = each.with_columns(
            value=_ESTIMATE - pl.col("bias").fill_null(0.0), variance=_by_size(keys, used)
        )
    table = each.table.with_columns(used=used)
    if estimates.differences:
        # A gate must not pass by leaving out a cohort in which the sides differ.
        ignored = (~used & (_ESTIMATE != 0)).fill_null(False)
        table = table.with_columns(at_fault=pl.col("at_fault") | ignored)
    table = table.select(
        *dict.fromkeys([*carried, "used", "value", "variance", "on_logit", "on_log"])
    )
    used = pl.col("used")
    table = jointly(
        table, keys, along, reml.random_effects, ["value", "variance"], _FIT, where=used
    )
    result = combine(
        replace(estimates, table=table),
        along,
        WEIGHT.fill_null(0.0),
        same_subjects=False,
        estimate=weighted_mean(pl.col("value")),
        # What stopped the cohorts that have an estimate comes before what the others lack.
        verdict=pl.when(used.any())
        .then(pl.lit("ok"))
        .otherwise(pl.coalesce(_VERDICT.filter(_ESTIMATE.is_not_null()).min(), _VERDICT.min())),
        n_cohorts=used.sum().cast(pl.Int64),
        n_left_out=(~used).sum().cast(pl.Int64),
        df=used.sum() - 1.0,
        within_se=(1 / pl.col("variance")).filter(used).sum() ** -0.5,
        bias=pl.lit(None, pl.Float64),
        is_corrected=pl.col("bias").is_not_null().any(),
        # Identical models differ by exactly 0 in every cohort, and so they do overall.
        zero=pl.when(((_ESTIMATE == 0) & (_SE == 0)).fill_null(False).all()).then(0.0),
        **{name: pl.col(name).max() for name in (*_FIT[1:], "on_logit", "on_log")},
    )
    result = _textbook(result) if textbook else _with_safe_error(result, level_of(ci))
    verdict = first_of({"few_cohorts": pl.col("n_cohorts") < 2}, unless=_VERDICT)
    return replace(result, form=INFLUENCE).with_columns(verdict=verdict)


def _textbook(fit: Estimates) -> Estimates:
    """Back from the metric's scale, with no allowance for few events."""
    fit = fit.with_columns(estimate=pl.coalesce(from_scale(_ESTIMATE), "zero"))
    nothing = pl.lit(None, pl.Float64)
    se = pl.coalesce(pl.col("mean_se") * SLOPE, "zero")
    return fit.with_columns(se=se, step=nothing, basis=nothing)


def _with_safe_error(fit: Estimates, level: float) -> Estimates:
    # Hartung and Knapp's error can be tiny by chance, so the normal interval is the least given.
    normal = (
        pl.col("model_se") * student.normal_quantile(level) / student.quantile(level, pl.col("df"))
    )
    # Taking off a known bias leaves little of it, unless cohorts have only a few events each.
    k = pl.col("n_cohorts")
    left = pl.when("is_corrected").then((4 * k / pl.col("fewest")).clip(upper_bound=1)).otherwise(1)
    for_bias = pl.when(k > 1).then(allowance_for_bias(k) * left * pl.col("within_se"))
    return fit.with_columns(
        estimate=pl.coalesce(_ESTIMATE, "zero"),
        se=pl.coalesce(pl.max_horizontal("mean_se", normal, for_bias), "zero"),
        tau=pl.when(~AT_BOUNDARY).then(pl.col("tau") / SLOPE).otherwise("tau"),
    )


def _by_size(keys: Sequence[str], used: pl.Expr) -> pl.Expr:
    """One variance for a unit of `size`, from all the cohorts, over each cohort's own size."""
    size = pl.when(used).then("size")
    known = pl.when(_SE.is_not_null()).then(size)
    return over(((_SE * known) ** 2).sum() / known.sum(), keys).fill_nan(0.0) / size


def with_prediction(estimates: Estimates, level: float) -> Estimates:
    """Add the interval in which a new cohort would fall. It needs three cohorts."""
    k = pl.col("n_cohorts")
    new_cohort = (_SE**2 + (pl.col("tau") * SLOPE) ** 2).sqrt()
    given = (k > 2) & pl.col("lower").is_not_null()
    reach = pl.when(~AT_BOUNDARY).then(student.quantile(level, k - 2.0) * new_cohort)
    return estimates.with_columns(
        prediction_lower=pl.when(given).then(pl.min_horizontal(on_scale(reach, -1), "lower")),
        prediction_upper=pl.when(given).then(pl.max_horizontal(on_scale(reach, 1), "upper")),
        verdict=first_of({"few_cohorts": k < 3}, unless=_VERDICT),
    )
