"""Curves over thresholds: ROC, precision-recall and net benefit."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Unpack

import polars as pl

from .._base.errors import HorizonError
from .._base.limits import check_limit
from .._cells.cells import Cells
from .._cohort.study import assemble
from .._follow_up.inputs import laid_out
from .._inference.estimates import Estimator, concluded
from .._inference.pipeline import studied
from .._inference.pools import Pools
from .._input.columns import Frame
from .._input.design import Design
from .._input.resolve import resolve
from .._input.risk import Risk
from .._input.vocabulary import Vocabulary
from .._metrics import METRICS, threshold_errors
from .._metrics import thresholds as rules
from .._metrics.base import Score
from .._vectors.formulas import first_verdict
from .._vectors.values import Reader, Scalar
from .answer import inferred, values_of
from .columns import COUNTS
from .method import checked_in_order, finish, method, published
from .question import Interval, Question, resolved

_ROC = ["sensitivity", "specificity", "ppv", "npv"]


@method
def roc_curve(
    frame: Frame,
    risk: Risk = "risk",
    *,
    thresholds: float | Iterable[float] | None = None,
    ci: Interval = None,
    pool: Pools = None,
    **options: Unpack[Vocabulary],
) -> pl.LazyFrame:
    """Sensitivity, specificity, PPV and NPV when a risk at or above the threshold is positive.

    Args:
        thresholds: By default every distinct risk and infinity, which gives the whole ROC and
            precision-recall curves.
        ci: With listed thresholds, adds `sensitivity_se`, `sensitivity_lower` and so on.
        pool: With listed thresholds, as in `evaluate`.

    Returns:
        A row for each cohort, model, horizon and `threshold`, with `sensitivity`, `specificity`,
        `ppv`, `npv` and `status`.

    Example:
        >>> cohort.horizon.roc_curve(horizon=4, thresholds=0.5)["sensitivity"].round(4).item()
        0.5
    """
    if thresholds is None and (ci is not None or pool is not None):
        raise HorizonError(
            "no_thresholds",
            "Intervals and pooled curves are given at listed thresholds. Pass {@thresholds} too.",
        )
    if thresholds is None:
        return _whole_curve(frame, resolve(frame, risk, options))
    return _at_thresholds(frame, risk, options, _ROC, _thresholds(thresholds), ci, pool)


@method
def decision_curve(
    frame: Frame,
    risk: Risk = "risk",
    *,
    thresholds: float | Iterable[float] | None = None,
    ci: Interval = None,
    pool: Pools = None,
    **options: Unpack[Vocabulary],
) -> pl.LazyFrame:
    """The net benefit of treating those at or above each threshold, and of treating all.

    Args:
        thresholds: Probabilities from 0 up to but excluding 1. By default 0.01, 0.02, ..., 0.99.
        ci: Adds `net_benefit_se`, `net_benefit_lower` and so on.
        pool: As in `evaluate`.

    Returns:
        A row for each cohort, model, horizon and `threshold`, with `net_benefit`, `treat_all` and
        `status`. Treating nobody has a net benefit of 0.

    Example:
        >>> cohort.horizon.decision_curve(horizon=4, thresholds=0)["net_benefit"].round(4).item()
        0.3333
    """
    listed = _thresholds([k / 100 for k in range(1, 100)] if thresholds is None else thresholds)
    if outside := [value for value in listed if not 0 <= value < 1]:
        raise HorizonError(
            "threshold_not_probability",
            "Net benefit is undefined at threshold {value}. Use values in [0, 1).",
            value=outside[0],
        )
    return _at_thresholds(frame, risk, options, ["net_benefit", "treat_all"], listed, ci, pool)


def _thresholds(given: float | Iterable[float]) -> tuple[float, ...]:
    values = list(given) if isinstance(given, Iterable) else [given]
    if not values or not all(isinstance(v, Real) and not math.isnan(v) for v in values):
        raise HorizonError(
            "bad_thresholds", "{@thresholds} is {value!r}. Give one or more numbers.", value=given
        )
    check_limit("thresholds", len(values), "Leave out {@thresholds} for the whole ROC curve.")
    return tuple(sorted({float(value) for value in values}))


def _points(cells: Cells, listed: tuple[float, ...] | None) -> rules.Confusion:
    cuts = rules.every_score(cells) if listed is None else rules.listed(cells, listed)
    return rules.Confusion(cells, cuts, cells.sheet.point)


def _measure(name: str, listed: tuple[float, ...] | None, cells: Cells) -> Score:
    measure, table = rules.MEASURES[name], cells.shared(_points, listed)
    score = measure.score(table)
    if listed is None or not threshold_errors.applies(cells):
        return score
    slopes = measure.slopes(table, score.estimate)
    return score._replace(se=partial(threshold_errors.standard_error, table, slopes, len(listed)))


def _whole_curve(frame: Frame, design: Design) -> pl.LazyFrame:
    cells = Cells.of(laid_out(assemble(frame, design)))
    scores = {name: _measure(name, None, cells) for name in _ROC}
    is_usable = cells.scalar(lambda c: c[cells.weighable] == "ok")

    def shown(score: Score) -> Scalar:
        """A measure that is undefined is 0 / 0."""
        return cells.scalar(lambda c: pl.when(c[is_usable]).then(c[score.estimate].fill_nan(None)))

    def undefined(c: Reader) -> dict[str, pl.Expr]:
        return {name: holds for s in scores.values() for name, holds in s.undefined(c).items()}

    columns = {"threshold": cells.shared(_points, None).threshold}
    columns |= {name: shown(score) for name, score in scores.items()}
    # Text is slow at so many points, so the four measures share one verdict.
    total = cells.scalar(lambda c: sum((c[s.estimate] for s in scores.values()), pl.lit(0.0)))
    _, verdict = concluded(cells, Score(total, undefined))
    problem = cells.problem()
    curve = cells.sheet.table(
        columns | {"verdict": verdict, "problem": problem},
        # Sorting the cells, not their many points, leaves the points in order too.
        before_points=lambda rows: checked_in_order(rows, design.cell_keys, problem.name),
    )
    return published(curve.frame, [*design.cell_keys, *columns], design.public_names)


def _at_thresholds(
    frame: Frame,
    risk: Risk,
    options: Vocabulary,
    names: Sequence[str],
    listed: tuple[float, ...],
    ci: Interval,
    pool: Pools,
) -> pl.LazyFrame:
    metrics = [
        replace(
            METRICS.get(name, METRICS["net_benefit"]),
            name=name,
            score=partial(_measure, name, listed),
        )
        for name in names
    ]
    question = Question(metrics, ci, False, None, pool)
    design, roles = resolved(frame, risk, options, question)
    estimator = Estimator(
        metrics, {"threshold": lambda cells: cells.shared(_points, listed).threshold}
    )
    estimates = inferred(studied(frame, design, ci), estimator, question, roles)
    shown = [name for name in values_of(estimates, question) if name not in COUNTS]
    parts = {
        "" if part == "estimate" else f"_{part}": part for part in shown if part != "n_imputations"
    }

    def of(name: str, column: str) -> pl.Expr:
        return pl.col(column).filter(pl.col("metric") == name).first()

    values = {name + suffix: of(name, part) for name in names for suffix, part in parts.items()}
    if "n_imputations" in shown:
        values["n_imputations"] = pl.col("n_imputations").min()
    keys = estimates.keys_without(["metric"])
    # Why an estimate is null comes before why an interval is.
    verdicts = [pl.when(of(name, "estimate").is_null()).then(of(name, "verdict")) for name in names]
    verdict = first_verdict(verdicts + [of(name, "verdict") for name in names])
    curve = estimates.table.frame.group_by(keys).agg(
        pl.col("problem").min(), **values, verdict=verdict
    )
    return finish(curve, keys, list(values), roles.names)
