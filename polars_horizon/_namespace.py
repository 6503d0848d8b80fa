"""`frame.horizon`: the public functions, bound to a frame."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import polars as pl

from ._expressions import HorizonExpr
from ._plot import plot
from ._report import report
from ._results import calibration_curve, diagnose, label, summaries, tables, threshold_curves


def _bound(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(self: HorizonFrame, /, *args: Any, **kwargs: Any) -> Any:
        return function(self._frame, *args, **kwargs)

    # `help` shows the real arguments. The types written for a LazyFrame would mislead there.
    parameters = inspect.signature(function).parameters.values()
    plain = [parameter.replace(annotation=inspect.Parameter.empty) for parameter in parameters]
    vars(call)["__signature__"] = inspect.Signature(plain)
    return call


@pl.api.register_dataframe_namespace("horizon")
@pl.api.register_lazyframe_namespace("horizon")
class HorizonFrame:
    """How good risk predictions are. A DataFrame gives a DataFrame, and a LazyFrame a LazyFrame."""

    def __init__(self, frame: pl.DataFrame | pl.LazyFrame) -> None:
        self._frame = frame

    evaluate = _bound(tables.evaluate)
    auc = _bound(tables.auc)
    brier = _bound(tables.brier)
    concordance = _bound(tables.concordance)
    calibration = _bound(tables.calibration)
    compare = _bound(tables.compare)
    leaderboard = _bound(tables.leaderboard)
    average = _bound(summaries.average)
    label = _bound(label.label)
    roc_curve = _bound(threshold_curves.roc_curve)
    decision_curve = _bound(threshold_curves.decision_curve)
    calibration_curve = _bound(calibration_curve.calibration_curve)
    diagnose = _bound(diagnose.diagnose)
    diagnose_curve = _bound(summaries.diagnose_curve)
    plot = _bound(plot)
    report = _bound(report)


pl.api.register_expr_namespace("horizon")(HorizonExpr)
