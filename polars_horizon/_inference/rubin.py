"""Rubin's rules, with the degrees of freedom of Barnard and Rubin (1999)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from .._vectors.formulas import first_of
from .._vectors.table import emptied
from .combine import N_TERMS, SHARED_VERDICT, Estimates, combine, equal_weights, weighted_mean
from .intervals import (
    AT_BOUNDARY,
    SLOPE,
    from_scale,
    to_scale,
    with_scales,
)
from .spread import INFLUENCE, SPREAD

_ESTIMATE, _SE, _VERDICT = pl.col("estimate"), pl.col("se"), pl.col("verdict")


def over_imputations(estimates: Estimates, along: Sequence[str]) -> Estimates:
    keys, given = estimates.keys_without(along), estimates.columns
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
        n_imputations=N_TERMS,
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
    keys, value = estimates.keys_without(along), pl.col("value")
    m = pl.len().over(keys)
    table = estimates.table.with_columns(
        factor=pl.col("per_scale") * m.sqrt(),
        distance=(value - value.mean().over(keys)) * (m * (m + 1) / (m - 1)).sqrt(),
    )
    own = estimates.form.deviations() * pl.col("factor")
    # A metric without influence values has none afterwards either.
    spread = emptied(own.list.concat("distance"), unless=SPREAD.list.len() > 0)
    imputation = pl.struct(along).hash()
    labels = (estimates.form.labels(pl.col("unit")) + imputation).list.concat(imputation)
    units = estimates.units.with_lists(unit=labels)
    return replace(estimates, table=table.with_lists(spread=spread), units=units, form=INFLUENCE)
