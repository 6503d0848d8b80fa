"""Curves over thresholds: ROC, precision-recall and net benefit."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Unpack

import polars as pl

from .. import _labels
from .._base.errors import HorizonError
from .._base.limits import check_limit
from .._cohort.study import assemble
from .._inference.estimates import cell_problem, scored
from .._inference.intervals import with_intervals
from .._inference.pipeline import infer
from .._input.columns import Frame
from .._input.design import Design
from .._input.resolve import resolve
from .._input.risk import Risk
from .._input.vocabulary import Vocabulary
from .._metrics.base import Metric, Request
from .._metrics.thresholds import DECISION, ROC, at_thresholds, row_per_threshold
from .._vectors.formulas import first_verdict
from .method import checked_in_order, finish, method, published
from .tables import Interval


@method
def roc_curve(
    frame: Frame,
    risk: Risk = "risk",
    *,
    thresholds: float | Iterable[float] | None = None,
    ci: Interval = None,
    **options: Unpack[Vocabulary],
) -> pl.LazyFrame:
    """Sensitivity, specificity, PPV and NPV when a risk at or above the threshold is positive.

    Args:
        thresholds: By default every distinct risk and infinity, which gives the whole ROC and
            precision-recall curves.
        ci: With listed thresholds, adds `sensitivity_se`, `sensitivity_lower` and so on.

    Example:
        >>> cohort.horizon.roc_curve(horizon=4, thresholds=0.5)["sensitivity"].round(4).item()
        0.5
    """
    if thresholds is None and ci is not None:
        raise HorizonError("Intervals are given at listed thresholds. Pass `thresholds=` too.")
    listed = None if thresholds is None else _thresholds(thresholds)
    return _by_threshold(frame, resolve(frame, risk, options), ROC, listed, ci)


@method
def decision_curve(
    frame: Frame,
    risk: Risk = "risk",
    *,
    thresholds: float | Iterable[float] | None = None,
    ci: Interval = None,
    **options: Unpack[Vocabulary],
) -> pl.LazyFrame:
    """The net benefit of treating those at or above each threshold, and of treating all.

    Args:
        thresholds: Probabilities from 0 up to but excluding 1. By default 0.01, 0.02, ..., 0.99.
        ci: Adds `net_benefit_se`, `net_benefit_lower` and so on.

    Example:
        >>> cohort.horizon.decision_curve(horizon=4, thresholds=0)["net_benefit"].round(4).item()
        0.3333
    """
    listed = _thresholds([k / 100 for k in range(1, 100)] if thresholds is None else thresholds)
    if outside := [value for value in listed if not 0 <= value < 1]:
        raise HorizonError(
            f"Net benefit is undefined at threshold {outside[0]}. Use values in [0, 1)."
        )
    design = resolve(frame, risk, options, probabilities_for="`decision_curve`")
    return _by_threshold(frame, design, DECISION, listed, ci)


def _thresholds(given: float | Iterable[float]) -> list[float]:
    values = list(given) if isinstance(given, Iterable) else [given]
    if not values or not all(isinstance(v, Real) and not math.isnan(v) for v in values):
        raise HorizonError(f"`thresholds` is {given!r}. Give one or more numbers.")
    check_limit("thresholds", len(values), "Leave out `thresholds` for the whole ROC curve.")
    return sorted({float(value) for value in values})


def _by_threshold(
    frame: Frame,
    design: Design,
    metrics: list[Metric],
    listed: Sequence[float] | None,
    ci: Interval,
) -> pl.LazyFrame:
    request, names = Request(design), [metric.name for metric in metrics]
    if listed is None:
        cells = at_thresholds(_labels.cells(assemble(frame, design)), None)
        # Sorting the cells, not their many points, leaves the points in order too.
        cells = cells.with_columns(problem=cell_problem())
        cells = cells.pipe(lambda frame: checked_in_order(frame, design.cell_keys))
        curve = scored(row_per_threshold(cells), metrics, request).frame.with_columns(
            **{name: pl.col(f"of_{name}").struct.field("estimate") for name in names},
            verdict=first_verdict([pl.col(f"of_{name}").struct.field("verdict") for name in names]),
        )
        return published(curve, [*design.cell_keys, "threshold", *names], design.public_names)

    table = infer(
        frame,
        metrics,
        request,
        ci,
        expand=lambda cells: row_per_threshold(at_thresholds(cells, listed)),
        extra_keys=["threshold"],
    )
    parts = {"": "estimate"}
    if ci is not None:
        table = with_intervals(table, metrics, ci, clustered="cluster" in design.subject)
        parts |= {f"_{part}": part for part in ("se", "lower", "upper")}

    def of(name: str, column: str) -> pl.Expr:
        return pl.col(column).filter(pl.col("metric") == name).first()

    values = {name + suffix: of(name, part) for name in names for suffix, part in parts.items()}
    keys = [*design.result_keys, "threshold"]
    # Why an estimate is null comes before why an interval is.
    verdicts = [pl.when(of(name, "estimate").is_null()).then(of(name, "verdict")) for name in names]
    verdict = first_verdict(verdicts + [of(name, "verdict") for name in names])
    curve = table.frame.group_by(keys).agg(pl.col("problem").min(), **values, verdict=verdict)
    return finish(curve, keys, list(values), design.public_names)
