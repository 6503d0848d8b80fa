"""One group of an expression as a cohort: the reader's own steps, on a row held in a struct."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

from .._base.errors import HorizonError, passes, problem
from .._cells.cells import Cells
from .._cohort import checks, events, scores, subjects
from .._cohort.gaps import unscored
from .._cohort.subjects import Subjects
from .._follow_up.inputs import Inputs
from .._input import clock, outcome
from .._input.columns import Column, named
from .._input.design import Design
from .._input.risk import Prediction
from .._input.vocabulary import Vocabulary
from .._metrics import Metric
from .._metrics.parameters import moment as time_parameter
from .._vectors.fields import Fields
from .._vectors.formulas import or_null, positions
from .._vectors.sheet import Sheet
from .._vectors.values import Reader, Scalar, Value, Vector
from . import row

_GIVEN = Fields({})


class Cohort:
    """Without a `risk`, it serves for labels."""

    def __init__(
        self, options: Vocabulary, risk: pl.Expr | None = None, metric: Metric | None = None
    ) -> None:
        self._risk, self._windows = risk, _windows(metric)
        self._design = _design(options, metric, self._windows)

    def per_row(self, formula: Callable[[Cells, Reader], pl.Expr]) -> pl.Expr:
        """A value for each subject, in the order of the rows."""

        def step(cells: Cells) -> tuple[Value, None]:
            order = cells.follow_up.inputs.cohorts.vector("order")

            def in_row_order(c: Reader) -> pl.Expr:
                values = formula(cells, c).gather(c[order].arg_sort())
                if self._design.missing != "drop":
                    return values
                rows, scored = positions(c[_GIVEN.vector("time")]), c[order].sort()
                place = scored.search_sorted(rows)
                return values.gather(pl.when(or_null(scored, place) == rows).then(place))

            return cells.vector(in_row_order), None

        values, horizon = self.run(step).explode(), self._design.keys["horizon"].expr
        return values.over(horizon) if horizon.meta.root_names() else values

    def run(self, step: Callable[[Cells], tuple[Value, Scalar | None]]) -> pl.Expr:
        """Check the subjects and scores, and take a step that gives a result and its problem."""
        sheet, design = Sheet(), self._design
        read, cutoff = self._read(sheet), _GIVEN.scalar("cutoff")
        origin = sheet.scalar(lambda c: pl.lit(0.0, pl.Float64))
        cells = Cells.of(Inputs(design, sheet, read, read, cutoff, cutoff, origin))
        result, its_problem = step(cells)
        wrong = cells.problem(its_problem)
        checked = sheet.of_lists(lambda c: pl.when(passes(c[wrong])).then(c[result]))
        return sheet.expression(row.struct(design, self._risk, bool(self._windows)), checked)

    def _read(self, sheet: Sheet) -> Fields:
        """What a study's tables of cohorts and scores would hold."""
        design, score = self._design, _GIVEN.vector("score")
        vectors = _canonical(sheet, design)
        columns_given = [*design.subject] if self._risk is None else [*design.subject, "score"]
        vectors, unequal = _of_one_length(sheet, vectors, columns_given)
        fault = _first_problem(Subjects(sheet, Fields(vectors), design))
        if design.has_horizon and not self._windows:
            vectors["time"] = _tied_past_horizon(sheet, vectors["time"])
        gaps = None
        if design.missing == "drop":
            gaps = sheet.vector(lambda c: unscored(c[score]))
        columns = subjects.in_time_order(Subjects(sheet, Fields(vectors), design), fault, gaps)
        ordered = score
        if self._risk is not None:
            ordered = sheet.gather(score, Fields(columns).vector("order"))
        conflicts = [unequal, _GIVEN.scalar("conflict"), _GIVEN.scalar("risk_conflict")]
        columns["block_problem"] = sheet.scalar(lambda c: pl.coalesce(c[one] for one in conflicts))
        return Fields(columns | scores.checked(sheet, _GIVEN, ordered, design))


def _canonical(sheet: Sheet, design: Design) -> dict[str, Vector]:
    typed = {
        name: sheet.mapped(_GIVEN.vector(name), pl.element().cast(column.dtype, strict=False))
        for name, column in design.subject.items()
    }
    converted = subjects.canonical(design, dict.fromkeys(typed, pl.element()))
    # The columns that are not given, such as `fate`, follow from the event.
    return {name: sheet.mapped(typed.get(name, typed["event"]), e) for name, e in converted.items()}


def _of_one_length(
    sheet: Sheet, vectors: dict[str, Vector], given: list[str]
) -> tuple[dict[str, Vector], Scalar]:
    """Columns that were filtered differently do not line up. They are emptied until that raises."""
    lengths = [_GIVEN.vector(name) for name in given]
    agree = sheet.of_lists(
        lambda c: pl.all_horizontal(c[v].list.len() == c[lengths[0]].list.len() for v in lengths)
    )
    unequal = problem(
        "unequal_lengths",
        "The expression's columns differ in length. Filter the frame, or all of them alike.",
    )
    emptied = {name: sheet.only_where(agree, vector) for name, vector in vectors.items()}
    return emptied, sheet.scalar(lambda c: pl.when(~c[agree]).then(unequal))


def _first_problem(people: Subjects) -> Scalar:
    """An Enum that lists a label excuses its absence, and only the plan knows if there is one."""
    sheet, design = people.sheet, people.design
    if not isinstance(design.cause, str):
        return checks.first_problem(people)
    as_enum = design.subject | {"event": design.subject["event"]._replace(dtype=pl.Enum([]))}
    always = checks.first_problem(Subjects(sheet, people.given, replace(design, subject=as_enum)))
    of_labels, excused = list(events.across_cohorts(people)), _GIVEN.scalar("lists_labels")
    return sheet.scalar(
        lambda c: pl.coalesce(c[always], *(pl.when(~c[excused]).then(c[one]) for one in of_labels))
    )


def _tied_past_horizon(sheet: Sheet, time: Vector) -> Vector:
    """Only the times up to the horizon need an order, and ties sort far more quickly."""

    def next_float(c: Reader) -> pl.Expr:
        bits = c[_GIVEN.scalar("cutoff")].abs().reinterpret(dtype=pl.UInt64)
        return (bits + 1).reinterpret(dtype=pl.Float64)

    just_after = sheet.scalar(next_float)
    return sheet.vector(lambda c: c[time].clip(upper_bound=c[just_after]))


def _windows(metric: Metric | None) -> list[Any]:
    """A metric's own lengths of time, by which it may look past the horizon."""
    if metric is None:
        return []
    return [v for name, v in metric.settings.items() if metric.parameters[name] is time_parameter]


def _design(options: Vocabulary, metric: Metric | None, windows: list[Any]) -> Design:
    """The types of the columns are unknown, so these are the ones that the options call for."""
    cause, censored = options["cause"], outcome.censored_values(options["censored"])
    binary, keys = options["outcome"] is not None, {}
    if binary:
        subject = {"event": _column(options["outcome"], "outcome")}
    else:
        subject = {
            "time": _column(options["time"], "time", clock.dtype_of(windows) if windows else None),
            "event": _column(
                options["event"], "event", pl.String() if isinstance(cause, str) else None
            ),
        }
        if options["horizon"] is not None:
            keys["horizon"] = _column(_horizon(options["horizon"]), "horizon")
    if options["weight"] is not None:
        subject["weight"] = _column(options["weight"], "weight")
    outcome.check_cause(subject["event"], cause, censored)
    return Design(
        subject,
        keys,
        # As integers, which have one check more than floats.
        predictions=[Prediction("risk", None, Column(pl.lit(0), "risk", pl.Int64()))],
        binary=binary,
        cause=cause,
        censored=censored,
        controls=options["controls"],
        censored_at_horizon=options["censored_at_horizon"],
        missing=options["missing"],
        probabilities_for=f"`{metric}`" if metric and metric.needs_probability else None,
    )


def _horizon(given: Any) -> str | pl.Expr:
    if isinstance(given, str | pl.Expr):
        return given
    try:
        return pl.lit(clock.moments("horizon", [given])[0])
    except HorizonError as error:
        template = (
            "{@horizon} is {value!r}. An expression takes a column, or one number or timedelta "
            "that is finite and not negative."
        )
        raise HorizonError(error.kind, template, value=given) from None


def _column(given: Any, option: str, dtype: pl.DataType | None = None) -> Column:
    expr = named(given) if isinstance(given, str) else given
    return Column(expr, row.name_of(expr, option), dtype or pl.Float64())
