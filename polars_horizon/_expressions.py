"""The `.horizon` namespace on expressions: the same steps, on one cohort held in a struct."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

import polars as pl
import polars.selectors as cs

from . import _labels
from ._base.errors import example, message, passes
from ._censoring import model_for
from ._cohort import checks, subjects
from ._cohort.scores import EXACT_INTEGERS
from ._inference.estimates import with_estimate
from ._input import clock
from ._input.columns import Column, IntoColumn, named
from ._input.design import Design
from ._input.resolve import check_cause, check_choices
from ._input.vocabulary import DEFAULTS
from ._metrics.auc import AUC
from ._metrics.base import Request
from ._vectors.table import Row, Table

AtHorizon = Literal["unknown", "control"]


class HorizonExpr:
    """Labels and the AUC for your own `with_columns`, `over` and `group_by().agg`.

    Each group is one cohort at one horizon, with its own Kaplan-Meier curve of censoring. Missing
    and invalid values raise. The frame methods have the other options.
    """

    def __init__(self, expr: pl.Expr) -> None:
        self._expr = expr

    def role(
        self,
        event: IntoColumn,
        horizon: IntoColumn | clock.Moment,
        *,
        cause: int | str | None = None,
        censored_at_horizon: AtHorizon = "unknown",
    ) -> pl.Expr:
        """On a time: "case", "control", "competing" or "censored" at the horizon.

        Example:
            >>> cohort.select(pl.col("time").horizon.role("event", 2))["role"].to_list()[:4]
            ['case', 'case', 'censored', 'control']
        """
        cohort = _Cohort(self._expr, event, horizon, cause, censored_at_horizon)
        time, status = cohort.columns["time"], cohort.columns["status"]
        is_past = subjects.is_past(time, status, Row(lambda _: cohort.cutoff), cohort.design)
        valid = cohort.run(lambda table: table.with_columns(result=pl.lit(True)))
        return pl.when(valid).then(_labels.role(is_past, status)).alias("role")

    def ipcw(
        self,
        event: IntoColumn,
        horizon: IntoColumn | clock.Moment,
        *,
        cause: int | str | None = None,
        censored_at_horizon: AtHorizon = "unknown",
    ) -> pl.Expr:
        """On a time: the censoring weight, or null where follow-up does not reach the horizon.

        Example:
            >>> cohort.select(pl.col("time").horizon.ipcw("event", 4))["ipcw"].round(4).to_list()
            [1.0, 1.0, 0.0, 0.0, 2.0, 2.0]
        """
        cohort = _Cohort(self._expr, event, horizon, cause, censored_at_horizon)

        def weigh(table: Table) -> Table:
            labels = cohort.labelled(table)
            return labels.vectors(result=lambda c: _labels.ipcw(c).gather(c.order.arg_sort()))

        weights = cohort.run(weigh).explode().alias("ipcw")
        return weights.over(_as_expr(horizon)) if isinstance(horizon, str | pl.Expr) else weights

    def auc(
        self,
        time: IntoColumn,
        event: IntoColumn,
        horizon: IntoColumn | clock.Moment,
        *,
        cause: int | str | None = None,
        censored_at_horizon: AtHorizon = "unknown",
    ) -> pl.Expr:
        """On a risk: the AUC at the horizon, or null where the data cannot support one.

        Example:
            >>> cohort.select(pl.col("risk").horizon.auc("time", "event", 4)).item()
            0.75
        """
        cohort = _Cohort(_as_expr(time), event, horizon, cause, censored_at_horizon)
        score = self._expr.cast(pl.Float64)
        inexact = _is(self._expr, cs.integer()) & (score.abs() >= EXACT_INTEGERS)
        problem = pl.coalesce(
            message(
                "The risk has the value ",
                example(
                    score,
                    ~score.is_finite().fill_null(False) | inexact,
                ),
                ". Scores are finite, and integers below 2^53. The frame methods have `missing=`.",
            ),
            pl.when(cohort.cutoff.min() != cohort.cutoff.max()).then(
                pl.lit("The horizon varies within a group. Group by it, with `over` or `group_by`.")
            ),
        )

        def estimate(table: Table) -> Table:
            labels = cohort.labelled(table).gather(["score"], "order")
            labels = labels.with_columns(incomplete=pl.lit(False), is_signed=pl.lit(True))
            cells = _labels.with_scores(labels, cohort.design)
            return with_estimate(AUC.score(cells, Request(cohort.design))).alias(result="estimate")

        return cohort.run(estimate, problem, score=score).alias("auc")


class _Cohort:
    """One group's subjects. Their types are unknown here, so the plan checks them."""

    def __init__(
        self,
        time: pl.Expr,
        event: IntoColumn,
        horizon: IntoColumn | clock.Moment,
        cause: int | str | None,
        censored_at_horizon: AtHorizon,
    ) -> None:
        check_choices({**DEFAULTS, "censored_at_horizon": censored_at_horizon})
        raw = {"time": time, "event": _as_expr(event)}
        dtypes = {
            "time": pl.Float64(),
            "event": pl.String() if isinstance(cause, str) else pl.Float64(),
        }
        raw = {name: expr.cast(dtypes[name], strict=False) for name, expr in raw.items()}
        subject = {
            name: Column(
                expr, expr.meta.output_name(raise_if_undetermined=False) or name, dtypes[name]
            )
            for name, expr in raw.items()
        }
        check_cause(subject["event"], cause, None)
        self.design = Design(subject, cause=cause, censored_at_horizon=censored_at_horizon)
        self.columns = subjects.canonical(self.design, raw)

        moment = _as_expr(horizon)
        number = moment.cast(pl.Float64)
        narrow = pl.when(_is(moment, cs.by_dtype(pl.Float32))).then(number).cast(pl.Float32)
        typed = pl.coalesce(clock.as_typed(narrow, pl.Float32()), number)
        like_time = moment.cast(pl.dtype_of(time), strict=False).cast(pl.Float64)
        self.cutoff = (
            pl.when(_is(time, cs.duration() | cs.by_dtype(pl.Float32)))
            .then(like_time)
            .otherwise(typed)
        )
        is_text = _is(_as_expr(event), cs.string(include_categorical=True) | cs.enum())
        self._problem = pl.coalesce(
            pl.when(is_text != isinstance(cause, str)).then(
                pl.lit(
                    "The event and `cause` differ in kind. For text events, name one with `cause=`."
                )
            ),
            pl.when(
                (_is(time, cs.duration()) != _is(moment, cs.duration()))
                | ~_is(time, cs.duration() | cs.numeric())
            ).then(
                pl.lit(
                    "The time and the horizon differ in kind. Use numbers or Durations for both."
                )
            ),
            message(
                "The horizon has the value ",
                example(number, clock.is_invalid(number)),
                f". {clock.VALID_TIMES}",
            ),
        )

    def run(self, step: Callable[[Table], Table], *problems: pl.Expr, **more: pl.Expr) -> pl.Expr:
        """Check the subjects, take a step that adds `result`, and return that."""
        vectors = {name: expr.implode() for name, expr in (self.columns | more).items()}
        early = pl.coalesce(self._problem, *problems).first()
        cutoff = self.cutoff.first()
        fields = vectors | {"cutoff": cutoff, "cutoff_low": cutoff, "early": early}
        row = pl.struct(value.alias(name) for name, value in fields.items())
        table = step(checks.checked(Table((), frozenset(vectors)), self.design))
        valid = passes(pl.coalesce(table.column("early"), table.column("problem")))
        done = table.with_columns(result=pl.when(valid).then(table.column("result")))
        return done.applied_to(row, "result")

    def labelled(self, table: Table) -> Table:
        ordered = subjects.in_time_order(subjects.at_landmarks(table, self.design), self.design)
        return _labels.label(model_for(self.design).fit(ordered), self.design)


def _as_expr(given: IntoColumn | clock.Moment) -> pl.Expr:
    if isinstance(given, str | pl.Expr):
        return named(given) if isinstance(given, str) else given
    return pl.lit(clock.moments("horizon", [given])[0])


def _is(expr: pl.Expr, kind: cs.Selector) -> pl.Expr:
    return pl.dtype_of(expr).matches(kind)
