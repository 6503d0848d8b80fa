"""What a metric is, and the sums that many are made of."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import polars as pl

from .._cells.cells import Cells, Influence
from .._cells.labels import Group
from .._vectors.values import Conditions, Formula, Reader, Scalar

# From a parameter's name and value to the value in its plain form. It raises for a bad one.
Check = Callable[[str, Any], Any]


class Score(NamedTuple):
    """A metric's answer. Its terms of influence are evaluated only on request."""

    estimate: Scalar
    undefined: Conditions = lambda c: {}
    influence: Sequence[Influence] | None = None
    needs_masses: bool = True
    problem: Scalar | None = None  # bad input that only this metric can see
    se: Callable[[], Scalar] | None = None  # for a curve, whose intervals are only pointwise
    # For sparse data: the effective number in the denominator, by default of all subjects; how far
    # one more event moves the numerator, if that is known; and the number that the variance rests
    # on, by default the cases or the non-cases unless there is a `step`.
    size: Formula | None = None
    step: Formula | None = None
    basis: Formula | None = None
    # Whether small samples bias the estimate, which a mean of them does not mend. A formula
    # gives that bias in standard errors, roughly; `bias` gives it well enough to be taken off.
    curved: bool | Formula = False
    bias: Formula | None = None


def _no_notes(**parameters: Any) -> Mapping[str, str]:
    return {}


@dataclass(frozen=True, eq=False)
class Definition:
    name: str
    title: str
    score: Callable[..., Score]  # takes the cells, and any parameters by name
    scale: Literal["logit", "log", "identity"] = "identity"  # of its interval
    interval: Literal["influence", "bootstrap", "none"] = "influence"
    reference_value: float | None = None  # chance or ideal, drawn in plots
    better: Literal["higher", "lower"] | None = None
    is_count: bool = False  # a count over its `size`, which has an exact interval at a boundary
    jumps: bool = False  # by a whole `step`, as a subject's risk crosses a threshold
    needs_outcome: bool = True
    needs_probability: bool = True
    needs_horizon: bool = True
    needs_curves: bool = False
    parameters: Mapping[str, Check] = field(default_factory=dict)
    needs_one_parameter: bool = False
    # From the parameters to columns of text that the result gains.
    notes: Callable[..., Mapping[str, str]] = _no_notes


def one(c: Reader) -> pl.Expr:
    return pl.lit(1.0)


def unsupported(cells: Cells) -> Score:
    return Score(cells.follow_up.one, lambda c: {"unsupported": pl.lit(True)}, influence=[])


def one_class(cells: Cells, others: Group | None = None) -> Conditions:
    others = others or cells.non_cases
    return lambda c: {"no_cases": c[cells.cases.total] == 0, "no_controls": c[others.total] == 0}


def mean_loss(cells: Cells, cases: Formula, non_cases: Formula) -> Score:
    """The sum of mass times loss, over the total sampling weight."""
    weight = cells.everyone.mass

    def mean(c: Reader) -> pl.Expr:
        loss = cells.cases.mass.dot(c, cases(c)) + cells.non_cases.mass.dot(c, non_cases(c))
        return loss / c[weight.total]

    estimate = cells.scalar(mean)
    return Score(
        estimate,
        influence=[
            cells.by_mass(cases, non_cases, per=weight.total.read),
            Influence(lambda c: c[weight] * (-c[estimate] / c[weight.total])),
        ],
    )
