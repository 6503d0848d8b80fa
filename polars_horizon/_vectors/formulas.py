"""Small expressions that formulas on vectors are built from."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import polars as pl

from .._base.errors import text


def positions(vector: pl.Expr) -> pl.Expr:
    return pl.int_range(vector.len(), dtype=pl.UInt32)


def constant(value: float | pl.Expr, like: pl.Expr) -> pl.Expr:
    return pl.repeat(value, like.len(), dtype=pl.Float64)


def running_total(vector: pl.Expr) -> pl.Expr:
    """Entry k is the sum of the first k values, for k from 0 to the length."""
    return pl.lit(0, pl.UInt32).append(vector.cum_sum())


def running_count(flags: pl.Expr) -> pl.Expr:
    """`running_total` of 0s and 1s. Polars sums integers three times faster from the end."""
    return flags.sum() - flags.append(pl.lit(0, pl.UInt32)).cum_sum(reverse=True)


def from_here_on(values: pl.Expr) -> pl.Expr:
    return values.cum_sum(reverse=True)


def or_null(vector: pl.Expr, at: pl.Expr) -> pl.Expr:
    """A gather with nulls past the end. In a formula, Polars 2.0 ignores `null_on_oob`."""
    return vector.extend_constant(None, 1).gather(at.clip(upper_bound=vector.len()))


def between(running: pl.Expr, low: pl.Expr, high: pl.Expr) -> pl.Expr:
    """The sums over ranges, from a `running_total`."""
    return running.gather(high) - running.gather(low)


def share(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    """A proportion that is exactly 0 or 1 where only the order of summation says otherwise."""
    value = part / whole
    return pl.when((value - value.round()).abs() < 1e-13).then(value.round().abs()).otherwise(value)


def ratio(numerator: pl.Expr, denominator: pl.Expr, otherwise: float | None = 0.0) -> pl.Expr:
    return pl.when(denominator > 0).then(numerator / denominator).otherwise(otherwise)


def within(groups: pl.Expr | None, step: Callable[[pl.Expr], pl.Expr], values: pl.Expr) -> pl.Expr:
    """`step(values).over(groups)` for the vectors of a formula, where `over` is not allowed."""
    if groups is None:
        return step(values)
    entry = pl.element().struct
    pairs = pl.struct(values.alias("value"), groups.alias("group")).implode()
    return pairs.list.eval(step(entry.field("value")).over(entry.field("group"))).explode()


def first_of(statuses: dict[str, pl.Expr], unless: pl.Expr | None = None) -> pl.Expr:
    """The first status whose condition holds, or "ok", unless an earlier status is not "ok"."""
    first = text("ok")
    for name, holds in reversed(statuses.items()):
        first = pl.when(holds).then(text(name)).otherwise(first)
    return first if unless is None else pl.when(unless != "ok").then(unless).otherwise(first)


def first_verdict(verdicts: Iterable[pl.Expr]) -> pl.Expr:
    """The first of several statuses that is not "ok", or "ok"."""
    return pl.coalesce(
        *(pl.when(verdict != "ok").then(verdict) for verdict in verdicts), text("ok")
    )
