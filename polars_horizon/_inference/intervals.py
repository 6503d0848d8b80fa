"""Standard errors, confidence intervals and p-values.

An interval is symmetric on its metric's scale. With few events that is too narrow, because a lucky
sample also has a small standard error. So an estimate that has a `step` allows for events that were
not seen, any other gets Student's t on its events, and a count of 0 has an exact limit.
"""

from __future__ import annotations

import math

import polars as pl

from .._vectors.formulas import first_of
from . import student
from .bootstrap import Bootstrap
from .combine import Estimates

FEW = 20  # Intervals widen below this many events, and in full below half as many.
UNSEEN = 2  # They then have the variance of this many more events.

_ESTIMATE, _SE, _DF, _STEP = pl.col("estimate"), pl.col("se"), pl.col("df"), pl.col("step")
_VERDICT = pl.col("verdict")


def level_of(ci: float | Bootstrap) -> float:
    return ci.level if isinstance(ci, Bootstrap) else ci


def with_scales(estimates: Estimates) -> Estimates:
    """Add `on_logit` and `on_log`. Differences are never transformed."""
    plain = estimates.differences
    return estimates.with_columns(
        on_logit=estimates.is_metric(lambda m: m.scale == "logit" and not plain),
        on_log=estimates.is_metric(lambda m: m.scale == "log" and not plain),
    )


def _by_scale(logit: pl.Expr, log: pl.Expr, identity: pl.Expr) -> pl.Expr:
    return pl.when("on_logit").then(logit).when("on_log").then(log).otherwise(identity)


def to_scale(value: pl.Expr) -> pl.Expr:
    """A value on the scale where its metric's intervals are symmetric."""
    return _by_scale((value / (1 - value)).log(), value.log(), value)


def from_scale(value: pl.Expr) -> pl.Expr:
    return _by_scale(1 / (1 + (-value).exp()), value.exp(), value)


# How far the estimate moves for a step on that scale.
SLOPE = _by_scale(_ESTIMATE * (1 - _ESTIMATE), _ESTIMATE, pl.lit(1.0))
AT_BOUNDARY = SLOPE <= 0


def on_scale(reach: pl.Expr, side: int) -> pl.Expr:
    """The limit below (-1) or above (1) the estimate. `reach` is in the estimate's own units."""
    return from_scale(pl.col("centre") + side * reach / pl.col("slope"))


def with_intervals(estimates: Estimates, ci: float | Bootstrap) -> Estimates:
    """Add `se`, `lower`, `upper` and, for differences, `p_value`."""
    level, given = level_of(ci), estimates.columns
    estimates = with_scales(estimates.summarised())
    lacking = {"no_interval": estimates.is_metric(lambda m: m.interval == "none")}
    if not isinstance(ci, Bootstrap):
        lacking["needs_bootstrap"] = estimates.is_metric(lambda m: m.interval == "bootstrap")
    elif "unstable" in estimates.columns:
        lacking["unstable_bootstrap"] = pl.col("unstable")
    verdict = first_of(lacking, unless=_VERDICT)
    # Influence values that cancel exactly on paper leave a trace of rounding.
    rounding = 1e-12 * (pl.col("magnitude") if estimates.differences else _ESTIMATE.abs())
    se: pl.Expr = pl.when((verdict == "ok") & _SE.is_finite()).then(
        pl.when(rounding < _SE).then(_SE).otherwise(0.0)
    )
    if "differs" in given:
        # Identical predictions differ by 0 in any sample, even if the metric has no interval.
        se = pl.when(~pl.col("differs") & (_ESTIMATE == 0)).then(0.0).otherwise(se)
    estimates = estimates.with_columns(
        verdict=verdict, se=se, unit_df=_DF if "df" in given else pl.lit(math.inf)
    )
    estimates = _allowing_for_few_events(estimates, given)

    has_width = (pl.col("wide_se") > 0) & ((pl.col("slope") > 0) | (pl.col("unseen") > 0))
    usable = _SE.is_not_null() & _ESTIMATE.is_finite() & (has_width | pl.col("is_exact"))
    verdict = first_of(
        {"degenerate": ~usable.fill_null(False), "few_events": _DF < 1}, unless=_VERDICT
    )
    estimates = estimates.with_columns(verdict=verdict, critical=student.quantile(level, _DF))

    found = limits(pl.col("critical"), pl.lit((1 - level) / 2))
    if estimates.differences:
        found["p_value"] = student.p_value(_ESTIMATE / pl.col("wide_se"), _DF)
    own = estimates.form.own_limits(level) if "spread" in estimates.table else {}
    # Percentiles are too narrow for few clusters or events, so there they reach as far as t does.
    widened = _DF.is_finite() | (pl.col("unseen") > 0) | pl.col("is_exact")
    for name in found.keys() & own.keys():
        outer = pl.min_horizontal if name == "lower" else pl.max_horizontal
        found[name] = outer(own[name], pl.when(widened).then(found[name]))
    return estimates.with_columns(
        **{n: pl.when(_VERDICT == "ok").then(v) for n, v in found.items()}
    )


def _allowing_for_few_events(estimates: Estimates, given: list[str]) -> Estimates:
    """Add what `limits` reads, and lower `df`."""
    # The scale of a count already makes the allowance, apart from at its boundary.
    is_count = estimates.is_metric(lambda m: m.is_count and not estimates.differences)
    jumps = estimates.is_metric(lambda m: m.jumps)
    # At a threshold, only some subjects move the estimate. Its variance shows how many.
    events = pl.when(jumps & _STEP.is_not_null()).then((_SE / _STEP) ** 2).otherwise("fewest")
    estimates = estimates.with_columns(
        unseen=pl.when(~is_count).then(UNSEEN * _sparseness(events) * _STEP**2).fill_null(0.0),
        is_exact=is_count & AT_BOUNDARY,
        centre=to_scale(_ESTIMATE),
        slope=SLOPE,
        plain_se=_SE * estimates.form.shortfall(pl.col("unit_df")),
        # At a boundary, nothing shows how alike a cluster's subjects are, so it counts as one.
        independent=pl.col("size") / (pl.col("cluster_size") if "cluster_size" in given else 1),
    )
    return estimates.with_columns(
        wide_se=(pl.col("plain_se") ** 2 + pl.col("unseen")).sqrt(),
        df=pl.min_horizontal("unit_df", df_on(pl.col("basis"))),
    )


def _sparseness(events: pl.Expr) -> pl.Expr:
    return (2 - 2 * events / FEW).clip(0, 1).fill_nan(None)


def df_on(events: pl.Expr) -> pl.Expr:
    """The degrees of freedom of a variance that rests on so many events. Enough give infinity."""
    return (events - 1) / _sparseness(events)


def limits(critical: pl.Expr, tail: pl.Expr) -> dict[str, pl.Expr]:
    """`lower` and `upper` at so many standard errors, with the chance `tail` beyond each."""
    lowest = pl.when(pl.col("on_logit") | pl.col("on_log")).then(0.0).otherwise(-math.inf)
    highest = pl.when("on_logit").then(1.0).otherwise(math.inf)
    # Clopper and Pearson's limit for a proportion, and Garwood's for a ratio to what is expected.
    events = -tail.log() / pl.col("independent")
    exact = pl.when("on_logit").then(1 - (-events).exp()).otherwise(events)
    plain = (
        pl.when("is_exact")
        .then(exact)
        .when(pl.col("unseen") > 0)
        .then(critical * pl.col("wide_se"))
    )
    scaled = pl.when(pl.col("slope") > 0).then(critical * pl.col("plain_se"))
    return {
        "lower": pl.min_horizontal(on_scale(scaled, -1), (_ESTIMATE - plain).clip(lowest)),
        "upper": pl.max_horizontal(on_scale(scaled, 1), (_ESTIMATE + plain).clip(None, highest)),
    }
