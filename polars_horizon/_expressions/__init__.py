"""The `.horizon` namespace on expressions."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import polars as pl

from .._base.errors import HorizonError
from .._cells.cells import Cells
from .._cells.labels import role
from .._inference.estimates import concluded
from .._input import clock, outcome
from .._input.columns import IntoColumn
from .._input.resolve import check_choices
from .._input.vocabulary import DEFAULTS, Vocabulary, is_default
from .._metrics import Metric
from .._results.signatures import spell_out
from .._vectors.values import Scalar, Value
from .cohort import Cohort

Horizon = IntoColumn | clock.Moment
F = TypeVar("F", bound=Callable[..., pl.Expr])

# The shared options that reach the expressions. Any other is refused by name.
_OF_LABELS = ("event", "horizon", "cause", "censored", "censored_at_horizon", "weight", "missing")
_OF_SCORES = ("time", "outcome", "controls", *_OF_LABELS)
_COLUMNS = ("time", "event", "outcome", "weight")
_USE_A_FRAME = "Use a method of the frame, such as `evaluate` or `label`, with the groups in {@by}."


def _taking(shared: tuple[str, ...]) -> Callable[[F], F]:
    def documented(method: F) -> F:
        spell_out(method, shared)
        method.__doc__ = f"{inspect.getdoc(method)}\n\nThe other arguments are as in `ph.evaluate`."
        return method

    return documented


class HorizonExpr:
    """Labels and metrics for `with_columns`, `over`, `group_by`, `group_by_dynamic` and `rolling`.

    Each group is one cohort at one horizon, with its own Kaplan-Meier curve of censoring.
    """

    def __init__(self, expr: pl.Expr) -> None:
        self._expr = expr

    @_taking(_OF_LABELS)
    def role(
        self, event: IntoColumn = "event", horizon: Horizon = "horizon", **options: Any
    ) -> pl.Expr:
        """On a time: what each subject is at the horizon.

        Returns:
            `role`: "case", "control", "competing" or "censored", or null for a dropped subject.

        Example:
            >>> cohort.select(pl.col("time").horizon.role("event", 2))["role"].to_list()[:4]
            ['case', 'case', 'censored', 'control']
        """
        cohort = self._of_times(event, horizon, options)
        return cohort.per_row(lambda cells, c: role(cells.follow_up, c)).alias("role")

    @_taking(_OF_LABELS)
    def ipcw(
        self, event: IntoColumn = "event", horizon: Horizon = "horizon", **options: Any
    ) -> pl.Expr:
        """On a time: each subject's censoring weight, without any sampling weight.

        Returns:
            `ipcw`, which is null for a dropped subject, and where follow-up does not reach the
            horizon.

        Example:
            >>> cohort.select(pl.col("time").horizon.ipcw("event", 4))["ipcw"].round(4).to_list()
            [1.0, 1.0, 0.0, 0.0, 2.0, 2.0]
        """
        return self._of_times(event, horizon, options).per_row(Cells.ipcw).alias("ipcw")

    @_taking(_OF_SCORES)
    def auc(
        self,
        time: IntoColumn = "time",
        event: IntoColumn = "event",
        horizon: Horizon = "horizon",
        **options: Any,
    ) -> pl.Expr:
        """On a risk: `score("auc", ...)`.

        Returns:
            `auc`, with one value for each group.

        Example:
            >>> cohort.select(pl.col("risk").horizon.auc("time", "event", 4)).item()
            0.75
        """
        return self.score("auc", time=time, event=event, horizon=horizon, **options)

    @_taking(_OF_SCORES)
    def score(self, metric: str | Metric, **options: Any) -> pl.Expr:
        """On a risk: any metric that fits no model.

        Returns:
            One value for each group, or null where the data cannot support it. It is named after
            the metric. Several columns or a selector give one result each, named after the column
            and scored on its own.

        Example:
            >>> cohort.select(pl.col("risk").horizon.score("ppv(count=2)", outcome="event")).item()
            1.0
        """
        chosen = metric if isinstance(metric, Metric) else Metric(metric)
        shared = _checked(options, _OF_SCORES)
        if shared["outcome"] is not None:
            outcome.check_binary(shared)
        elif shared["horizon"] is None and chosen.needs_horizon:
            raise clock.no_horizon()

        def estimate(cells: Cells) -> tuple[Value, Scalar | None]:
            score = chosen.score(cells)
            if chosen.needs_curves or cells.sheet.calls_python:
                raise HorizonError(
                    "not_an_expression",
                    "`{metric}` fits a model or reads whole curves, which an expression cannot. "
                    "Use `evaluate`, with the groups in {@by}.",
                    metric=chosen.name,
                )
            return concluded(cells, score)[0], score.problem

        result = Cohort(shared, self._expr, chosen).run(estimate)
        return result if self._expr.meta.has_multiple_outputs() else result.alias(chosen.name)

    def _of_times(self, event: IntoColumn, horizon: Horizon | None, options: Any) -> Cohort:
        if horizon is None:
            raise clock.no_horizon()
        options = _checked({"event": event, "horizon": horizon, **options}, _OF_LABELS)
        options["time"] = self._expr
        return Cohort(options)


def _checked(given: Any, taken: tuple[str, ...]) -> Vocabulary:
    options: Vocabulary = DEFAULTS | given
    for name, value in given.items():
        if name not in DEFAULTS:
            raise TypeError(f"Got an unexpected keyword argument {name!r}")
        if is_default(options, name):
            continue
        if name not in taken:
            template = "An expression does not take {option!o}. " + _USE_A_FRAME
            raise HorizonError("not_in_expressions", template, option=name)
        if name in _COLUMNS and not isinstance(value, str | pl.Expr):
            template = "An expression takes only a column as {option!o}. " + _USE_A_FRAME
            raise HorizonError("not_in_expressions", template, option=name)
    check_choices(options)
    return options
