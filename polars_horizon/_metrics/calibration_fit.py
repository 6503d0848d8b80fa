"""Logistic recalibration (Cox 1958): logit P(case) = a + b logit(risk), weighted by mass."""

from __future__ import annotations

from collections.abc import Callable

import polars as pl

from .._labels import masses, with_risks
from .._vectors.table import Row, Table
from .base import Metric, Request, Score, one_class, per_mass
from .log_loss import complement

# The coefficients, then the rows of the inverse information.
_FIT = ("a", "b", "aa", "ab", "bb")
FIT_INPUTS = ("case_logit", "case_fit_mass", "non_case_logit", "non_case_fit_mass")


def logit(c: Row, group: str = "") -> pl.Expr:
    return (c[f"{group}risk"] / complement(c, group)).log()


def with_logits(cells: Table, request: Request) -> Table:
    if "case_logit" in cells:
        return cells
    cells = with_risks(cells, request.design)
    return cells.vectors(
        case_logit=lambda c: logit(c, "case_"),
        non_case_logit=lambda c: logit(c, "non_case_"),
        case_fit_mass=lambda c: masses(cells, c, "case"),
        non_case_fit_mass=lambda c: masses(cells, c, "non_case"),
    ).scalars(
        at_boundary=lambda c: (c.risk.min() == 0) | (c.score.max() == 1 - c.offset),
        is_constant=lambda c: c.score.min() == c.score.max(),
    )


def unfit(c: Row) -> dict[str, pl.Expr]:
    return one_class(c) | {"risk_at_boundary": c.at_boundary}


def _coefficient(
    *, free_slope: bool, row: tuple[str, str, str]
) -> Callable[[Table, Request], Score]:
    """`row` names a coefficient and its two entries of the inverse information."""
    fit = "joint_fit" if free_slope else "intercept_fit"

    def score(cells: Table, request: Request) -> Score:
        from . import logistic

        if fit not in cells:
            function = logistic.intercept_and_slope if free_slope else logistic.intercept
            outputs = pl.Struct({"fit": pl.List(pl.Float64)})
            cells = with_logits(cells, request).map_rows(pl.struct(FIT_INPUTS), function, outputs)
            cells = cells.alias(**{fit: "fit"})
        cells = cells.with_columns(
            **{
                f"fit_{name}": pl.col(fit).list.get(k, null_on_oob=True)
                for k, name in enumerate(_FIT)
            }
        )
        value, by_one, by_logit = (f"fit_{name}" for name in row)

        def undefined(c: Row) -> dict[str, pl.Expr]:
            flat = {"constant_risk": c.is_constant} if free_slope else {}
            return unfit(c) | flat | {"not_converged": c[value].is_null()}

        def influence(c: Row) -> pl.Expr:
            def term(outcome: int, x: pl.Expr) -> pl.Expr:
                fitted = 1 / (1 + (-c.fit_a - c.fit_b * x).exp())
                return (outcome - fitted) * (c[by_one] + c[by_logit] * x)

            total = c.case_total + c.non_case_total
            return per_mass(c, term(1, c.case_logit), term(0, c.non_case_logit), total)

        return Score(cells, lambda c: c[value], undefined, influence)

    return score


INTERCEPT = Metric(
    "calibration_intercept",
    "Calibration intercept",
    _coefficient(free_slope=False, row=("a", "aa", "ab")),
    reference_value=0,
)
JOINT_INTERCEPT = Metric(
    "calibration_joint_intercept",
    "Calibration intercept, with free slope",
    _coefficient(free_slope=True, row=("a", "aa", "ab")),
    reference_value=0,
)
SLOPE = Metric(
    "calibration_slope",
    "Calibration slope",
    _coefficient(free_slope=True, row=("b", "ab", "bb")),
    reference_value=1,
)
