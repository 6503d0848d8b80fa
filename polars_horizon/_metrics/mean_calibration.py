"""The observed risk, and the mean predicted risk against it as a difference and as a ratio."""

from __future__ import annotations

import polars as pl

from .._cells.cells import Cells, Influence
from .._cells.sizes import Sizes
from .._vectors.values import Formula, Reader, Scalar
from .base import Definition, Score, one


def observed_risk(cells: Cells) -> Score:
    """The cases' share of all mass. Under Kaplan-Meier censoring, the Aalen-Johansen estimate."""
    cases, others = cells.cases, cells.non_cases
    total = cells.scalar(lambda c: c[cases.total] + c[others.total])
    risk = cells.scalar(lambda c: c[cases.total] / c[total])

    def influence(c: Reader) -> pl.Expr:
        of_cases, of_others = (1 - c[risk]) / c[total], -c[risk] / c[total]
        return cells.labels.per_subject(c, c[cases.mass] * of_cases, c[others.mass] * of_others)

    return Score(risk, influence=[Influence(influence, cells.censoring)], step=one)


def mean_risk(cells: Cells) -> Score:
    people = cells.population
    mean = cells.scalar(lambda c: people.mass.dot(c, c[people.risk]) / c[people.total])
    influence = cells.by_population(lambda c: c[people.risk] - c[mean], per=people.total.read)
    n, delayed = cells.follow_up.n_scored.read, cells.design.delayed
    return Score(
        mean, influence=[influence], needs_masses=delayed, size=n, basis=None if delayed else n
    )


def expected_events(cells: Cells) -> Formula:
    """A size that, unlike the number of cases, does not depend on their luck."""
    return lambda c: c[cells.shared(mean_risk).estimate] * c[cells.shared(Sizes).subjects]


def _scaled(score: Score, factor: Formula) -> list[Influence]:
    def scaled(term: Influence) -> Influence:
        return term._replace(formula=lambda c: term.formula(c) * factor(c))

    return [scaled(term) for term in score.influence or ()]


def _both(cells: Cells) -> tuple[Score, Score, Scalar, Scalar]:
    observed, expected = cells.shared(observed_risk), cells.shared(mean_risk)
    return observed, expected, observed.estimate, expected.estimate


def _in_the_large(cells: Cells) -> Score:
    observed, expected, o, e = _both(cells)
    influence = [*(expected.influence or ()), *_scaled(observed, lambda c: pl.lit(-1))]
    return Score(cells.scalar(lambda c: c[e] - c[o]), influence=influence, step=one)


def _oe_ratio(cells: Cells) -> Score:
    observed, expected, o, e = _both(cells)
    return Score(
        cells.scalar(lambda c: c[o] / c[e]),
        lambda c: {"risk_at_boundary": c[e] == 0},
        _scaled(observed, lambda c: 1 / c[e]) + _scaled(expected, lambda c: -c[o] / c[e] ** 2),
        size=expected_events(cells),
        step=one,
    )


OBSERVED_RISK = Definition(
    "observed_risk", "Observed risk", observed_risk, "logit", is_count=True, needs_probability=False
)
MEAN_RISK = Definition("mean_risk", "Mean risk", mean_risk, "logit", needs_outcome=False)
IN_THE_LARGE = Definition(
    "calibration_in_the_large", "Mean risk minus observed", _in_the_large, reference_value=0
)
OE_RATIO = Definition(
    "oe_ratio", "Observed / expected", _oe_ratio, "log", reference_value=1, is_count=True
)
