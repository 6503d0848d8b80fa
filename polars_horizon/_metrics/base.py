"""What a metric is, and the sums that most of them are made of."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import polars as pl

from .._cohort.study import Study
from .._input.design import Design
from .._labels import per_subject
from .._vectors.formulas import constant
from .._vectors.table import Formula, Row, Table


@dataclass(frozen=True)
class Request:
    design: Design
    influence: bool = False
    bins: int | Sequence[float] = 10
    window: float | None = None


class Score(NamedTuple):
    """A metric's answer: formulas on the cells, to which it may have added columns.

    A subject's influence is its weight times the derivative of the estimate in that weight.
    It comes in two parts, which may read `c.estimate`, and are evaluated only on request.
    """

    cells: Table
    estimate: Formula
    # Statuses, each with the condition under which the estimate is undefined.
    undefined: Callable[[Row], dict[str, pl.Expr]] = lambda c: {}
    # By way of the masses. The effect of estimating G is derived from this part.
    through_mass: Formula | None = None
    # By way of the sampling weight alone.
    direct: Formula | None = None


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    score: Callable[[Table, Request], Score]
    scale: Literal["logit", "log", "identity"] = "identity"
    interval: Literal["influence", "bootstrap", "none"] = "influence"
    reference_value: float | None = None  # chance or ideal, drawn in plots
    better: Literal["higher", "lower"] | None = None
    needs_probability: bool = True
    needs_horizon: bool = True
    uses_ipcw: bool = True
    # Work on each score vector that all horizons can share.
    prepare: Callable[[Study, Request], Study] | None = None


def mass_sum(cells: Table, c: Row, mass: str, values: pl.Expr) -> pl.Expr:
    return (c[mass] * values).sum() if mass in cells else c[mass] * values.sum()


def share(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    """A proportion that is exactly 0 or 1 where only the order of summation says otherwise."""
    value = part / whole
    return pl.when((value - value.round()).abs() < 1e-13).then(value.round().abs()).otherwise(value)


def one_class(c: Row, others: str = "non_case_total") -> dict[str, pl.Expr]:
    return {"no_cases": c.case_total == 0, "no_controls": c[others] == 0}


def mean_loss(cells: Table, cases: Formula, non_cases: Formula) -> Score:
    """The sum of mass times loss, over the total sampling weight."""
    cells = cells.scalars(
        loss=lambda c: (
            mass_sum(cells, c, "case_mass", cases(c))
            + mass_sum(cells, c, "non_case_mass", non_cases(c))
        )
    )
    return Score(
        cells,
        estimate=lambda c: c.loss / c.total,
        through_mass=lambda c: per_mass(c, cases(c), non_cases(c), c.total),
        direct=lambda c: c.weight * (-c.estimate / c.total),
    )


def per_mass(c: Row, cases: pl.Expr, non_cases: pl.Expr, divisor: pl.Expr) -> pl.Expr:
    """Mass times a value over a divisor, for all subjects."""
    return per_subject(c, c.case_mass / divisor * cases, c.non_case_mass / divisor * non_cases)


def labelled_total(c: Row) -> pl.Expr:
    return c.case_total + c.non_case_total


def observed_risk(c: Row) -> pl.Expr:
    """The cases' share of all mass. Under Kaplan-Meier censoring, the Aalen-Johansen estimate."""
    return c.case_total / labelled_total(c)


def observed_risk_influence(c: Row) -> pl.Expr:
    risk = observed_risk(c)
    cases, non_cases = constant(1 - risk, c.case_score), constant(-risk, c.non_case_score)
    return per_mass(c, cases, non_cases, labelled_total(c))
