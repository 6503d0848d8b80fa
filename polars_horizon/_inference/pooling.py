"""One estimate from those of several cohorts. Each pool is a `combine` with its own weights."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from .._vectors.formulas import first_of
from .._vectors.table import emptied, over
from . import student
from .bootstrap import Bootstrap
from .combine import SHARED_VERDICT, Estimates, combine, equal_weights, weighted_mean
from .facts import WEIGHT
from .intervals import (
    AT_BOUNDARY,
    SLOPE,
    from_scale,
    level_of,
    on_scale,
    to_scale,
    with_intervals,
    with_scales,
)
from .joint import jointly
from .pools import Folds, Imputations, Mean, Pool, RandomEffects
from .spread import INFLUENCE, SPREAD

_ESTIMATE, _SE, _VERDICT = pl.col("estimate"), pl.col("se"), pl.col("verdict")
_COUNT = pl.len().cast(pl.Int64)


def pooled(
    estimates: Estimates, pool: Pool, along: Sequence[str], ci: float | Bootstrap | None
) -> Estimates:
    estimates = estimates.between_cohorts()
    if isinstance(pool, Mean):
        return _mean(estimates, along)
    if isinstance(pool, Folds):
        return _folds(estimates, along)
    assert ci is not None
    if isinstance(pool, Imputations):
        return _imputations(estimates, along)
    return _random_effects(estimates.without_spread(), along, pool, ci)


def _others(estimates: Estimates, along: Sequence[str]) -> list[str]:
    return [key for key in estimates.keys if key not in along]


def _mean(estimates: Estimates, along: Sequence[str], **own: pl.Expr) -> Estimates:
    if "spread" in estimates.table:
        # A cohort with two cases counts as much as any, and its variance is hardly known.
        jumps = estimates.is_metric(lambda metric: metric.jumps)
        df = pl.min_horizontal("basis", pl.when(jumps).then("size")) - 1
        own["most_basis"] = 1 + 2 / (1 / df.clip(0.25)).mean()
    weight = equal_weights(estimates, along)
    mean = combine(estimates, along, weight, same_subjects=False, n_cohorts=_COUNT, **own)
    if "spread" not in mean.table:
        return mean
    factor = _for_bias(pl.col("n_cohorts") * pl.col("distinct"))
    mean = replace(mean, table=mean.table.with_lists(spread=mean.form.stretched(factor.clip(1))))
    return mean.with_columns(basis=pl.min_horizontal("basis", "most_basis"))


def _for_bias(k: pl.Expr) -> pl.Expr:
    """Three times the bias of a mean of k `curved` estimates, in its standard errors.

    One from m events is off by up to half of its own standard error over the root of m.
    """
    events = pl.when(pl.col("basis").is_finite()).then("basis").otherwise("fewest")
    return pl.when("curved").then(1.5 * k / events.clip(1).sqrt()).otherwise(0.0)


def _folds(estimates: Estimates, along: Sequence[str]) -> Estimates:
    """With k folds, Nadeau and Bengio's variance is 1/k + 1/(k - 1) of a fold's, and not 1/k."""
    *runs, _ = along
    k = pl.len() / pl.struct(runs).n_unique() if runs else pl.len()
    mean = _mean(estimates, along, n_folds=k)
    if "spread" not in mean.table:
        return mean
    k = pl.col("n_folds")
    table = mean.table.with_lists(spread=mean.form.stretched(((2 * k - 1) / (k - 1)).sqrt()))
    verdict = first_of({"few_cohorts": k < 2}, unless=_VERDICT)
    return replace(mean, table=table.with_columns(verdict=verdict))


def _imputations(estimates: Estimates, along: Sequence[str]) -> Estimates:
    """Rubin's rules."""
    keys, given = _others(estimates, along), estimates.columns
    # If an imputation is at the boundary of the scale, all are pooled as they are.
    inside = ~AT_BOUNDARY.any().over(keys)
    estimates = with_scales(estimates.summarised())
    estimates = estimates.with_columns(
        on_logit=pl.col("on_logit") & inside, on_log=pl.col("on_log") & inside
    )
    complete_df = pl.col("df") if "df" in given else (pl.col("n") - 1).cast(pl.Float64)
    estimates = estimates.with_columns(
        value=to_scale(_ESTIMATE),
        per_scale=estimates.form.shortfall(complete_df) / SLOPE,
        df=complete_df,
    )
    value, m = pl.col("value"), pl.len()
    if "spread" in estimates.table:
        estimates = _with_rubins_spread(estimates, along)
    result = combine(
        estimates,
        along,
        equal_weights(estimates, along),
        same_subjects=True,
        estimate=weighted_mean(value),
        verdict=SHARED_VERDICT,
        within=weighted_mean((_SE * pl.col("per_scale")) ** 2),
        between=value.var() * (1 + 1 / m),
        n_imputations=_COUNT,
        df=pl.col("df").min(),
        on_logit=pl.col("on_logit").first(),
        on_log=pl.col("on_log").first(),
    )
    between, m, df = pl.col("between"), pl.col("n_imputations"), pl.col("df")
    total = pl.col("within") + between
    result = result.with_columns(
        estimate=from_scale(_ESTIMATE),
        missing_information=pl.when(_ESTIMATE.is_finite()).then((between / total).fill_nan(0.0)),
    )
    share = pl.col("missing_information")
    observed_df = (df + 1) / (df + 3) * df * (1 - share)
    result = result.with_columns(
        se=total.sqrt() * SLOPE,
        df=(1 / (share**2 / (m - 1) + 1 / observed_df)).clip(1),
        verdict=first_of({"few_cohorts": m < 2}, unless=_VERDICT),
    )
    table = (
        result.table.with_lists(spread=SPREAD * SLOPE) if "spread" in result.table else result.table
    )
    return replace(result, table=table, form=INFLUENCE)


def _with_rubins_spread(estimates: Estimates, along: Sequence[str]) -> Estimates:
    """Spreads whose mean has Rubin's covariances.

    Each imputation has units of its own, and one more for its distance from the others.
    """
    assert estimates.units is not None
    keys, value = _others(estimates, along), pl.col("value")
    m = pl.len().over(keys)
    table = estimates.table.with_columns(
        within=pl.col("per_scale") * m.sqrt(),
        distance=(value - value.mean().over(keys)) * (m * (m + 1) / (m - 1)).sqrt(),
    )
    own = estimates.form.deviations() * pl.col("within")
    # A metric without influence values has none afterwards either.
    spread = emptied(own.list.concat("distance"), unless=SPREAD.list.len() > 0)
    imputation = pl.struct(along).hash()
    labels = (estimates.form.labels(pl.col("unit")) + imputation).list.concat(imputation)
    units = estimates.units.with_lists(unit=labels)
    return replace(estimates, table=table.with_lists(spread=spread), units=units, form=INFLUENCE)


def _random_effects(
    estimates: Estimates, along: Sequence[str], pool: RandomEffects, ci: float | Bootstrap
) -> Estimates:
    from . import reml

    keys, textbook = _others(estimates, along), pool.method == "inverse_variance"
    carried = [name for name in estimates.columns if name not in ("unstable", "tau", "i2")]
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
    table = table.select(
        *dict.fromkeys([*carried, "used", "value", "variance", "on_logit", "on_log"])
    )
    fit = ["weight", "mean_se", "model_se", "tau", "i2"]
    used = pl.col("used")
    table = jointly(table, keys, along, reml.random_effects, ["value", "variance"], fit, where=used)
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
        unbiased=pl.col("bias").is_not_null().any(),
        # Identical models differ by exactly 0 in every cohort, and so they do overall.
        zero=pl.when(((_ESTIMATE == 0) & (_SE == 0)).fill_null(False).all()).then(0.0),
        **{name: pl.col(name).max() for name in (*fit[1:], "on_logit", "on_log")},
    )
    if textbook:
        result = result.with_columns(estimate=pl.coalesce(from_scale(_ESTIMATE), "zero"))
        nothing = pl.lit(None, pl.Float64)
        se = pl.coalesce(pl.col("mean_se") * SLOPE, "zero")
        result = result.with_columns(se=se, step=nothing, basis=nothing)
    else:
        # Hartung and Knapp's error can be tiny by chance, so the usual interval is the least given.
        level = level_of(ci)
        least = (
            pl.col("model_se")
            * student.quantile(level, pl.lit(float("inf")))
            / student.quantile(level, pl.col("df"))
        )
        tau = pl.when(~AT_BOUNDARY).then(pl.col("tau") / SLOPE).otherwise("tau")
        # Taking off a known bias leaves little of it, unless cohorts have only a few events each.
        k = pl.col("n_cohorts")
        left = pl.when("unbiased").then((4 * k / pl.col("fewest")).clip(upper_bound=1)).otherwise(1)
        biased = pl.when(k > 1).then(_for_bias(k) * left * pl.col("within_se"))
        se = pl.coalesce(pl.max_horizontal("mean_se", least.fill_nan(None), biased), "zero")
        result = result.with_columns(estimate=pl.coalesce(_ESTIMATE, "zero"), se=se, tau=tau)
    verdict = first_of({"few_cohorts": pl.col("n_cohorts") < 2}, unless=_VERDICT)
    return replace(result, form=INFLUENCE).with_columns(verdict=verdict)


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
    margin = pl.when(~AT_BOUNDARY).then(student.quantile(level, k - 2.0) * new_cohort)
    return estimates.with_columns(
        prediction_lower=pl.when(given).then(pl.min_horizontal(on_scale(margin, -1), "lower")),
        prediction_upper=pl.when(given).then(pl.max_horizontal(on_scale(margin, 1), "upper")),
        verdict=first_of({"few_cohorts": k < 3}, unless=_VERDICT),
    )
