"""Metrics that users define, as arithmetic on each subject's risk, outcome and mass."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Literal

import polars as pl

from .._base.errors import HorizonError
from .._cells.cells import Cells
from .._vectors.values import Reader
from .base import Definition, Score
from .metric import METRICS, Metric

Arithmetic = Callable[[pl.Expr, pl.Expr, pl.Expr], pl.Expr]


def define_metric(
    name: str, formula: Arithmetic, *, better: Literal["higher", "lower"] | None = None
) -> Metric:
    """A metric of your own, which works wherever a `ph.Metric` does.

    Its intervals come from `ph.Bootstrap`. Nothing is registered, so pass the metric, not its name.

    Args:
        name: What the `metric` column of a result holds.
        formula: From `risk`, `case` and `mass` to one number. Each is a Float64 expression with an
            entry for every subject. `case` is 1 or 0. `mass` carries the censoring, the sampling
            weights and the bootstrap, and is 0 where the outcome is unknown. Its scale is
            arbitrary, so weight every sum by it, and take a ratio of sums.
        better: Which way is better, for the gate and the leaderboard.

    Returns:
        A `ph.Metric`.

    Example:
        >>> def mean_error(risk, case, mass):
        ...     return (mass * (case - risk).abs()).sum() / mass.sum()
        >>> error = ph.define_metric("mean_error", mean_error, better="lower")
        >>> cohort.horizon.evaluate(error, horizon=4)["estimate"].round(4).item()
        0.4
    """
    if not isinstance(name, str) or not name or name.partition("(")[0].strip() in METRICS:
        raise HorizonError(
            "bad_metric_name",
            "A metric cannot be called {name!r}. Give text that is no built-in metric's name.",
            name=name,
        )
    if better not in ("higher", "lower", None):
        raise HorizonError(
            "bad_choice", "`better` is {value!r}. Choose 'higher', 'lower' or None.", value=better
        )
    _check(name, formula)
    score = partial(_score, formula)
    return Metric.of(
        Definition(name, name, score, interval="bootstrap", better=better, needs_probability=False)
    )


def _check(name: str, formula: Arithmetic) -> None:
    """Try the formula on a few subjects, so that a mistake shows here and not inside a plan."""
    sample = pl.DataFrame(
        {"risk": [0.1, 0.4, 0.7], "case": [0.0, 1.0, 1.0], "mass": [1.0, 2.0, 1.0]}
    )
    advice = "Write it with Polars expressions, and aggregate, as `.sum()` does."
    try:
        shape = sample.select(formula(*map(pl.col, sample.columns))).shape
    except Exception as error:
        template = "The formula of {name!r} fails with {error!r}. " + advice
        raise HorizonError("bad_formula", template, name=name, error=error) from error
    if shape != (1, 1):
        template = "The formula of {name!r} does not give one number for a cohort. " + advice
        raise HorizonError("bad_formula", template, name=name)


def _score(formula: Arithmetic, cells: Cells) -> Score:
    people = cells.weighted

    def estimate(c: Reader) -> pl.Expr:
        case = cells.follow_up.is_case(c).cast(pl.Float64)
        return (
            formula(c[people.risk], case, c[people.mass])
            .first()
            .cast(pl.Float64)
            .fill_null(float("nan"))
        )

    return Score(cells.scalar(estimate))
