"""Standard errors, confidence intervals and p-values."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist

import polars as pl

from .._metrics.base import Definition
from .._vectors.formulas import first_of
from .._vectors.table import Row, Table
from . import student
from .bootstrap import Bootstrap

_ESTIMATE, _SE, _DF = pl.col("estimate"), pl.col("se"), pl.col("n_units") - 1
_MOST_UNDEFINED = 0.05


def level_of(ci: float | Bootstrap) -> float:
    return ci.level if isinstance(ci, Bootstrap) else ci


def _is(metrics: Sequence[Definition], holds: Callable[[Definition], bool]) -> pl.Expr:
    return pl.col("metric").is_in([metric.name for metric in metrics if holds(metric)])


def with_standard_error(table: Table) -> Table:
    return table.scalars(se=lambda c: c.spread.dot(c.spread).sqrt())


def with_intervals(
    table: Table,
    metrics: Sequence[Definition],
    ci: float | Bootstrap,
    *,
    clustered: bool,
    differences: bool = False,
) -> Table:
    """Add `lower`, `upper`, `p_value` and, if the table has a `spread` instead, `se`.

    A `clustered` table has `n_units`, the number of its clusters.
    """
    table = table.with_columns(
        on_logit=_is(metrics, lambda m: m.scale == "logit" and not differences),
        on_log=_is(metrics, lambda m: m.scale == "log" and not differences),
    )
    lacking = {"no_interval": _is(metrics, lambda m: m.interval == "none")}
    if isinstance(ci, Bootstrap):
        table = _percentiles(table, ci)
        table = _widened(table, ci.level) if clustered else table
        lacking["unstable_bootstrap"] = (
            pl.col("defined") < (1 - _MOST_UNDEFINED) * ci.replicates - 1e-9
        )
    else:
        table = with_standard_error(table) if "spread" in table else table
        table = with_t_interval(table, ci, _DF) if clustered else _with_normal_interval(table, ci)
        lacking["needs_bootstrap"] = _is(metrics, lambda m: m.interval == "bootstrap")

    verdict = pl.col("verdict")
    table = table.with_columns(verdict=first_of(lacking, unless=verdict))
    # Influence values that cancel exactly on paper leave a trace of rounding.
    rounding = 1e-12 * (pl.col("size") if differences else _ESTIMATE.abs())
    se = pl.when(rounding < _SE).then(_SE).otherwise(0.0)
    table = table.with_columns(se=pl.when((verdict == "ok") & _SE.is_finite()).then(se))
    at_boundary = (pl.col("on_logit") & (_ESTIMATE >= 1)) | (
        (pl.col("on_logit") | pl.col("on_log")) & (_ESTIMATE <= 0)
    )
    degenerate = at_boundary | _ESTIMATE.is_infinite() | (_SE.fill_null(0.0) == 0)
    table = table.with_columns(verdict=first_of({"degenerate": degenerate}, unless=verdict))
    return table.with_columns(
        **{name: pl.when(verdict == "ok").then(name) for name in ("lower", "upper", "p_value")}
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


def with_bounds(table: Table, margin: pl.Expr, prefix: str = "") -> Table:
    """Add `lower` and `upper`, symmetric on the metric's scale. `margin` is in its own units."""
    table = table.with_columns(centre=to_scale(_ESTIMATE), margin=margin / SLOPE)
    centre, margin = pl.col("centre"), pl.col("margin")
    bounds = {"lower": centre - margin, "upper": centre + margin}
    return table.with_columns(**{prefix + name: from_scale(at) for name, at in bounds.items()})


def _with_normal_interval(table: Table, level: float) -> Table:
    table = with_bounds(table, NormalDist().inv_cdf((1 + level) / 2) * _SE)
    return table.with_columns(p_value=((_ESTIMATE / _SE).abs() / math.sqrt(2)).erfc())


def with_t_interval(table: Table, level: float, df: pl.Expr, se: pl.Expr = _SE) -> Table:
    table = with_bounds(table, student.quantile(level, df) * se)
    return table.with_columns(p_value=student.p_value(_ESTIMATE / se, df))


def _percentiles(table: Table, options: Bootstrap) -> Table:
    def p_value(c: Row) -> pl.Expr:
        tail = pl.min_horizontal((c.valid <= 0).sum(), (c.valid >= 0).sum())
        return (2 * (tail + 1) / (c.valid.len() + 1)).clip(upper_bound=1)

    return table.vectors(valid=lambda c: c.spread.drop_nans()).scalars(
        defined=lambda c: c.valid.len(),
        se=lambda c: c.valid.std(),
        lower=lambda c: c.valid.quantile((1 - options.level) / 2, "linear"),
        upper=lambda c: c.valid.quantile((1 + options.level) / 2, "linear"),
        p_value=p_value,
    )


# Replicates lack the factor n / (n - 1) that influence values carry.
UNBIASED = (pl.col("n_units") / _DF).sqrt()


def _widened(table: Table, level: float) -> Table:
    """Percentiles of a few clusters are far too narrow, so they reach at least as far as t does."""
    table = table.alias(low="lower", high="upper", share="p_value")
    return with_t_interval(table, level, _DF, _SE * UNBIASED).with_columns(
        lower=pl.min_horizontal("lower", "low"),
        upper=pl.max_horizontal("upper", "high"),
        p_value=pl.max_horizontal("p_value", "share"),
    )
