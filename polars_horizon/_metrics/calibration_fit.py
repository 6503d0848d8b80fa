"""The calibration intercept and slope, a and b in link(observed risk) = a + b link(risk).

- "logistic": a logistic regression, weighted by mass (Cox 1958).
- "pseudo": least squares on pseudo-values of the observed risk, with a complementary log-log
  link (van Geloven et al. 2022).
- "cox": a Cox model on that link, with follow-up cut at the horizon (McLernon et al. 2023).
"""

from __future__ import annotations

from functools import partial

import polars as pl

from .._base.errors import HorizonError
from .._cells.cells import Cells, Influence
from .._cells.influence import influence
from .._cells.labels import Predicted
from .._cells.sizes import Sizes
from .._vectors.callbacks import each_row
from .._vectors.formulas import ratio
from .._vectors.values import Conditions, Reader, Scalar, Vector
from .base import Definition, Score, one, one_class, unsupported
from .mean_calibration import expected_events, observed_risk
from .parameters import one_of

Sample = tuple[Vector, Vector, Vector]  # transformed risks, outcomes and their weights


def logistic_sample(cells: Cells) -> Sample:
    scores, weighted = cells.everyone.scores, cells.for_calibration.weighted
    logit = cells.vector(lambda c: (c[scores.risk] / scores.complement(c)).log())
    return logit, cells.vector(cells.follow_up.is_case), weighted.mass.vector


def _cloglog(c: Reader, scores: Predicted) -> pl.Expr:
    risk = c[scores.risk]
    return (-pl.when(risk < 0.5).then((-risk).log1p()).otherwise(scores.complement(c).log())).log()


def _pseudo_sample(cells: Cells) -> Sample:
    observed, weight = cells.shared(observed_risk), cells.everyone.mass
    pull = influence(cells, observed.influence or ())
    pseudo = cells.vector(
        lambda c: c[observed.estimate] + c[weight.total] * ratio(pull(c), c[weight])
    )
    return cells.vector(lambda c: _cloglog(c, cells.everyone.scores)), pseudo, weight.vector


def _extremes(cells: Cells) -> tuple[Scalar, Scalar]:
    people = cells.everyone

    def counted(c: Reader) -> pl.Expr:
        score = c[people.score]
        return score if people.mass.is_uniform else score.filter(c[people.mass] > 0)

    return cells.scalar(lambda c: counted(c).min()), cells.scalar(lambda c: counted(c).max())


def unfit(cells: Cells, result: Scalar, *, needs_variation: bool = False) -> Conditions:
    """Why a fit has no result."""
    (lowest, highest), offset = cells.shared(_extremes), cells.everyone.scores.offset

    def conditions(c: Reader) -> dict[str, pl.Expr]:
        return one_class(cells)(c) | {
            "risk_at_boundary": (c[lowest] == -c[offset]) | (c[highest] == 1 - c[offset]),
            "constant_risk": (c[lowest] == c[highest]) & needs_variation,
            "not_converged": c[result].is_nan(),
        }

    return conditions


def _line(cells: Cells, method: str, free_slope: bool) -> tuple[Sample, Vector]:
    from . import regression

    sample = cells.shared(logistic_sample if method == "logistic" else _pseudo_sample)
    return sample, cells.sheet.in_numpy(partial(regression.lines, method, free_slope), *sample)[0]


def _coefficient(which: int, free_slope: bool, cells: Cells, method: str = "logistic") -> Score:
    from . import regression

    if method == "cox":
        return _cox_slope(cells)
    if method == "pseudo" and cells.design.delayed:
        # Late entrants are selected for surviving, which pseudo-values do not undo.
        return unsupported(cells)
    sample, fit = cells.shared(_line, method, free_slope)
    estimate = cells.sheet.entry(fit, which)
    function = partial(each_row, partial(regression.line_influence, method, which))
    # Pseudo-values count as data, as in the published sandwich estimator.
    term = Influence(
        lambda c: c[cells.sheet.in_numpy(function, fit, *sample)[0]],
        cells.for_calibration.censoring if method == "logistic" else None,
    )
    score = Score(estimate, unfit(cells, estimate, needs_variation=free_slope), [term], curved=True)
    if method == "logistic":
        bias = cells.sheet.in_numpy(partial(each_row, regression.line_bias), fit, *sample)[0]
        score = score._replace(bias=cells.sheet.entry(bias, which).read)
    if not free_slope:
        return score._replace(size=expected_events(cells), step=one)
    sizes = cells.shared(Sizes)
    # Least squares on a handful of events converges only where they happen to give a flat line.
    spent = 3 if method == "pseudo" else 0
    return score._replace(
        size=sizes.pairs if which else expected_events(cells),
        basis=lambda c: c[sizes.fewest] - spent,
    )


def _cox_slope(cells: Cells) -> Score:
    from . import regression

    if cells.design.competing or cells.design.binary:
        raise HorizonError(
            "cox_slope_without_one_event",
            "The Cox calibration slope is for the time to one kind of event, without {@cause} or "
            "{@outcome}. Use 'calibration_slope(method=pseudo)', or the default method.",
        )
    up = cells.follow_up
    x, joins = cells.vector(lambda c: _cloglog(c, cells.everyone.scores)), up.risk_sets.joins
    inputs = [x, cells.vector(up.is_case), up.weight.vector, up.time, *filter(None, [joins])]
    slope, pull = cells.sheet.in_numpy(partial(each_row, regression.cox_slope), *inputs, outputs=2)
    estimate = cells.sheet.entry(slope, 0)
    undefined = unfit(cells, estimate, needs_variation=True)
    return Score(
        estimate, undefined, [Influence(pull.read)], size=cells.shared(Sizes).pairs, curved=True
    )


INTERCEPT = Definition(
    "calibration_intercept",
    "Calibration intercept",
    partial(_coefficient, 0, False),
    reference_value=0,
    parameters={"method": one_of("logistic", "pseudo")},
)
JOINT_INTERCEPT = Definition(
    "calibration_joint_intercept",
    "Calibration intercept, with free slope",
    partial(_coefficient, 0, True),
    reference_value=0,
    parameters={"method": one_of("logistic", "pseudo")},
)
SLOPE = Definition(
    "calibration_slope",
    "Calibration slope",
    partial(_coefficient, 1, True),
    reference_value=1,
    parameters={"method": one_of("logistic", "cox", "pseudo")},
)
