"""The `.horizon` namespace on expressions: the same steps, on one cohort held in a struct."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal, TypedDict, Unpack, cast

import polars as pl
import polars.selectors as cs

from ._base.errors import HorizonError, passes, problem
from ._cells.cells import Cells
from ._cells.labels import role
from ._cohort import checks, scores, subjects
from ._follow_up.inputs import Inputs
from ._inference.estimates import concluded
from ._input import clock
from ._input import outcome as outcomes
from ._input.columns import Column, IntoColumn, named
from ._input.design import Design
from ._input.resolve import check_choices
from ._input.risk import Prediction
from ._input.vocabulary import DEFAULTS
from ._metrics import Metric
from ._metrics.parameters import moment as time_parameter
from ._vectors.fields import Fields
from ._vectors.layout import Layer
from ._vectors.sheet import Sheet
from ._vectors.values import Reader, Scalar, Value, Vector

Horizon = IntoColumn | clock.Moment


class _Events(TypedDict, total=False):
    cause: int | str | None
    censored: str | int | Sequence[str] | Sequence[int] | None
    censored_at_horizon: Literal["auto", "unknown", "control"]


class HorizonExpr:
    """Labels and metrics for `with_columns`, `over`, `group_by`, `group_by_dynamic` and `rolling`.

    Each group is one cohort at one horizon, with its own Kaplan-Meier curve of censoring. Missing
    and invalid values raise. All methods take `cause`, `censored` and `censored_at_horizon`; the
    frame methods have the other options.
    """

    def __init__(self, expr: pl.Expr) -> None:
        self._expr = expr

    def role(self, event: IntoColumn, horizon: Horizon, **options: Unpack[_Events]) -> pl.Expr:
        """On a time: "case", "control", "competing" or "censored" at the horizon.

        Example:
            >>> cohort.select(pl.col("time").horizon.role("event", 2))["role"].to_list()[:4]
            ['case', 'case', 'censored', 'control']
        """
        group = _Group({"time": self._expr, "event": event}, horizon, options)
        return group.per_row(lambda cells, c: role(cells.follow_up, c)).alias("role")

    def ipcw(self, event: IntoColumn, horizon: Horizon, **options: Unpack[_Events]) -> pl.Expr:
        """On a time: the censoring weight, or null where follow-up does not reach the horizon.

        Example:
            >>> cohort.select(pl.col("time").horizon.ipcw("event", 4))["ipcw"].round(4).to_list()
            [1.0, 1.0, 0.0, 0.0, 2.0, 2.0]
        """
        group = _Group({"time": self._expr, "event": event}, horizon, options)
        return group.per_row(Cells.ipcw).alias("ipcw")

    def auc(
        self, time: IntoColumn, event: IntoColumn, horizon: Horizon, **options: Unpack[_Events]
    ) -> pl.Expr:
        """On a risk: `score("auc", ...)`.

        Example:
            >>> cohort.select(pl.col("risk").horizon.auc("time", "event", 4)).item()
            0.75
        """
        return self.score("auc", time=time, event=event, horizon=horizon, **options)

    def score(
        self,
        metric: str | Metric,
        *,
        time: IntoColumn = "time",
        event: IntoColumn = "event",
        horizon: Horizon | None = "horizon",
        outcome: IntoColumn | None = None,
        weight: IntoColumn | None = None,
        **options: Unpack[_Events],
    ) -> pl.Expr:
        """On a risk: any metric that fits no model, or null where the data cannot support it.

        The result is named after the metric. Several columns or a selector give one result each,
        named after the column.

        Example:
            >>> cohort.select(pl.col("risk").horizon.score("ppv(count=2)", outcome="event")).item()
            1.0
        """
        chosen = metric if isinstance(metric, Metric) else Metric(metric)
        columns = {"time": time, "event": event}
        if outcome is not None:
            given = {"time": time, "event": event, "horizon": horizon, **options}
            outcomes.check_binary({**DEFAULTS, **given})  # type: ignore[typeddict-item]
            columns, horizon = {"event": outcome}, None
        elif horizon is None and chosen.needs_horizon:
            raise clock.no_horizon()
        columns |= {} if weight is None else {"weight": weight}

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

        result = _Group(columns, horizon, options, self._expr, chosen).run(estimate)
        return result if self._expr.meta.has_multiple_outputs() else result.alias(chosen.name)


class _Group:
    """One group's subjects. Their types are unknown here, so the plan compares them."""

    def __init__(
        self,
        given: dict[str, IntoColumn],
        horizon: Horizon | None,
        options: _Events,
        risk: pl.Expr | None = None,
        metric: Metric | None = None,
    ) -> None:
        for name in options.keys() - _Events.__optional_keys__:
            raise TypeError(f"Got an unexpected keyword argument {name!r}")
        check_choices({**DEFAULTS, **options})
        cause, censored = options.get("cause"), outcomes.censored_values(options.get("censored"))
        self._raw = {name: _as_expr(column) for name, column in given.items()}
        self._horizon, self._risk = None if horizon is None else _as_expr(horizon), risk
        kinds: dict[str, pl.DataType] = {"event": pl.String()} if isinstance(cause, str) else {}
        # A metric's own lengths of time say what the times must be.
        self._spans = (
            [v for k, v in metric.settings.items() if metric.parameters[k] is time_parameter]
            if metric
            else []
        )
        if self._spans and "time" in given:
            kinds["time"] = clock.dtype_of(self._spans)
        subject = {name: _column(name, e, kinds.get(name)) for name, e in self._raw.items()}
        outcomes.check_cause(subject["event"], cause, censored)
        self._design = Design(
            subject,
            keys={} if self._horizon is None else {"horizon": _column("horizon", self._horizon)},
            # As integers, which have one check more than floats.
            predictions=[Prediction("risk", None, Column(pl.lit(0), "risk", pl.Int64()))],
            binary="time" not in given,
            cause=cause,
            censored=censored,
            censored_at_horizon=options.get("censored_at_horizon", "auto"),
            probabilities_for=f"`{metric}`" if metric and metric.needs_probability else None,
        )

    def per_row(self, formula: Callable[[Cells, Reader], pl.Expr]) -> pl.Expr:
        def in_row_order(cells: Cells) -> tuple[Value, None]:
            order = cells.follow_up.inputs.cohorts.vector("order")
            return cells.vector(lambda c: formula(cells, c).gather(c[order].arg_sort())), None

        values = self.run(in_row_order).explode()
        assert self._horizon is not None
        return values.over(self._horizon) if self._horizon.meta.root_names() else values

    def run(self, step: Callable[[Cells], tuple[Value, Scalar | None]]) -> pl.Expr:
        """Check the subjects and scores, and take a step that gives a result and its problem."""
        design = self._design
        vectors = {
            name: column.expr.implode().cast(pl.List(column.dtype), strict=False)
            for name, column in design.subject.items()
        }
        fields = vectors | self._times()
        name = "risk" if self._risk is None else _name(self._risk, "risk")
        fields |= {"offset": pl.lit(0.0), "origin": pl.lit(0.0), "column": pl.lit(name)}
        # Labels need no scores, and any will do.
        row = _scores(pl.lit(0.5) if self._risk is None else self._risk)
        row = row.struct.with_fields(**fields)
        sheet, given = Sheet(), Fields({})
        people = subjects.Subjects(sheet, Fields(_canonical(sheet, design)), design)
        columns = subjects.in_time_order(people, checks.first_problem(people))
        score = given.vector("score")
        if self._risk is not None:
            score = sheet.gather(score, Fields(columns).vector("order"))
        layer = cast(Layer, Fields(columns | scores.checked(sheet, given, score, design)))
        cutoff = given.scalar("cutoff")
        cells = Cells.of(
            Inputs(design, sheet, layer, layer, cutoff, cutoff, given.scalar("origin"))
        )
        result, its_problem = step(cells)
        wrong = cells.problem(its_problem)
        checked = sheet.of_lists(lambda c: pl.when(passes(c[wrong])).then(c[result]))
        return sheet.expression(row, checked)

    def _times(self) -> dict[str, pl.Expr]:
        """The horizon, its `cutoff` on the scale of the times, and any conflict of types."""
        design, raw, moment = self._design, self._raw, self._horizon
        is_text = _is(raw["event"], ~(cs.numeric() | cs.boolean() | cs.by_dtype(pl.Null)))
        conflicts = [
            pl.when(is_text != isinstance(design.cause, str)).then(
                problem(
                    "event_and_cause_differ",
                    "The event and {@cause} differ in kind. Text events need a label as {@cause}.",
                )
            )
        ]
        if moment is None:
            cutoff = pl.lit(0.0 if design.binary else float("inf"), pl.Float64)
            return {"cutoff": cutoff, "block_problem": conflicts[0]}
        time, first = raw["time"], moment.first()
        number = first.cast(pl.Float64)
        narrow = pl.when(_is(moment, cs.by_dtype(pl.Float32))).then(number).cast(pl.Float32)
        typed = pl.coalesce(clock.as_typed(narrow, pl.Float32()), number)
        declared = design.subject["time"].dtype
        like_time = first.cast(
            declared if declared == pl.Duration else pl.dtype_of(time), strict=False
        ).cast(pl.Float64)
        mixed = _is(time, cs.duration()) != _is(moment, cs.duration())
        if self._spans:
            mixed |= _is(time, cs.duration()) != (declared == pl.Duration)
        conflicts += [
            pl.when(mixed | ~_is(time, cs.duration() | cs.numeric())).then(
                problem(
                    "time_and_horizon_differ",
                    "The time, horizon or window differ in kind. Use numbers or Durations for all.",
                )
            ),
            pl.when(
                (moment.min() != moment.max()) | (moment.has_nulls() & first.is_not_null())
            ).then(
                problem(
                    "horizon_varies",
                    "The horizon varies within a group. Group by it, with `over` or `group_by`.",
                )
            ),
        ]
        rounded = _is(time, cs.duration() | cs.by_dtype(pl.Float32))
        return {
            "horizon": pl.when(moment.len() > 0).then(number).otherwise(0.0),
            "cutoff": pl.when(rounded).then(like_time).otherwise(typed),
            "block_problem": pl.coalesce(conflicts),
        }


def _canonical(sheet: Sheet, design: Design) -> dict[str, Vector]:
    """Columns are converted sooner once they are lists than while they are groups."""
    given = Fields({})

    def column(name: str) -> Vector:
        def formula(c: Reader) -> pl.Expr:
            raw = {name: c[given.vector(name)] for name in design.subject}
            return subjects.canonical(design, raw)[name]

        return sheet.vector(formula)

    return {name: column(name) for name in {*design.subject, "time", "fate"}}


def _scores(risk: pl.Expr) -> pl.Expr:
    """A struct for each of the columns. `pl.struct` itself would take them all into one."""
    values = pl.element().explode(keep_nulls=False)
    row = pl.struct(
        score=pl.element().cast(pl.List(pl.Float64)),
        is_integer=_is(values, cs.integer()),
        precision=_is(values, cs.by_dtype(pl.Float32)).cast(pl.Int64),
    )
    return risk.implode().implode().list.eval(row).list.first()


def _name(expr: pl.Expr, otherwise: str) -> str:
    return expr.meta.output_name(raise_if_undetermined=False) or otherwise


def _column(name: str, expr: pl.Expr, dtype: pl.DataType | None = None) -> Column:
    return Column(expr, _name(expr, name), dtype or pl.Float64())


def _as_expr(given: Horizon) -> pl.Expr:
    if isinstance(given, str | pl.Expr):
        return named(given) if isinstance(given, str) else given
    return pl.lit(clock.moments("horizon", [given])[0])


def _is(expr: pl.Expr, kind: cs.Selector) -> pl.Expr:
    return pl.dtype_of(expr).matches(kind)
