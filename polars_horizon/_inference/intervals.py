"""Standard errors, confidence intervals, p-values and simultaneous bands."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from statistics import NormalDist

import polars as pl

from .._metrics.base import Metric
from .._vectors.formulas import first_of
from .._vectors.table import Row, Table, join
from .bootstrap import Bootstrap

_ESTIMATE, _SE = pl.col("estimate"), pl.col("se")
_MOST_UNDEFINED = 0.05


def level_of(ci: float | Bootstrap) -> float:
    return ci.level if isinstance(ci, Bootstrap) else ci


def _is(metrics: Sequence[Metric], holds: Callable[[Metric], bool]) -> pl.Expr:
    return pl.col("metric").is_in([metric.name for metric in metrics if holds(metric)])


def with_intervals(
    table: Table, metrics: Sequence[Metric], ci: float | Bootstrap, *, differences: bool = False
) -> Table:
    """Add `se`, `lower`, `upper` and, for differences, `p_value`."""
    table = table.with_columns(
        on_logit=_is(metrics, lambda m: m.scale == "logit" and not differences),
        on_log=_is(metrics, lambda m: m.scale == "log" and not differences),
    )
    lacking = {"no_interval": _is(metrics, lambda m: m.interval == "none")}
    if isinstance(ci, Bootstrap):
        table = _percentiles(table, ci)
        lacking["unstable_bootstrap"] = (
            pl.col("defined") < (1 - _MOST_UNDEFINED) * ci.replicates - 1e-9
        )
    else:
        table = table.scalars(se=lambda c: c.spread.dot(c.spread).sqrt())
        lower, upper = _bounds(pl.lit(NormalDist().inv_cdf((1 + ci) / 2)))
        p_value = ((_ESTIMATE / _SE).abs() / math.sqrt(2)).erfc()
        table = table.with_columns(lower=lower, upper=upper, p_value=p_value)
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


def _bounds(critical: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    def bound(margin: pl.Expr) -> pl.Expr:
        odds_against = (1 - _ESTIMATE) / _ESTIMATE * (-margin / (_ESTIMATE * (1 - _ESTIMATE))).exp()
        return (
            pl.when("on_logit")
            .then(1 / (1 + odds_against))
            .when("on_log")
            .then(_ESTIMATE * (margin / _ESTIMATE).exp())
            .otherwise(_ESTIMATE + margin)
        )

    return bound(-critical * _SE), bound(critical * _SE)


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


def with_band(table: Table, curve: Sequence[str], ci: float | Bootstrap) -> Table:
    """Add bounds that hold at once for all of a curve's horizons that have an interval."""
    from .band import critical_value

    frame = table.frame.cache()
    usable = frame.filter(pl.col("verdict") == "ok")
    curves = Table(usable.group_by(curve).agg(pl.col("spread").sort_by("horizon_at")))
    function = partial(critical_value, level=level_of(ci), centre=isinstance(ci, Bootstrap))
    curves = curves.map_rows(pl.struct("spread"), function, pl.Struct({"critical": pl.Float64}))
    joined = join(frame, curves.frame.select(*curve, "critical"), curve, how="left")
    lower, upper = _bounds(pl.when(pl.col("verdict") == "ok").then("critical"))
    # Percentile intervals are not symmetric, and a band never lies inside one.
    return Table(joined).with_columns(
        band_lower=pl.min_horizontal(lower, "lower"), band_upper=pl.max_horizontal(upper, "upper")
    )
