"""The forms of `risk`, flattened to one expression for each model and listed horizon."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeGuard

import polars as pl

from .._base.errors import HorizonError
from . import clock
from .clock import Moment
from .columns import Column, IntoColumn, IntoColumns, Source, is_number, is_text, require

Risk: TypeAlias = "IntoColumns | Survival | Mapping[Any, Risk]"


@dataclass(frozen=True, eq=False)
class Survival:
    """Predictions that are survival probabilities, for `risk=`.

    Args:
        form: Any form of `risk`.
        times: With an Array or List column of whole curves, their increasing time grid. A curve
            is a right-continuous step function, 1 before the grid and never read beyond it.
            Like horizons, the grid runs from the landmark if there is one.
    """

    form: Risk
    times: Iterable[Moment] | None = None


class Curve(NamedTuple):
    column: pl.Expr
    grid: tuple[float, ...]


class Prediction(NamedTuple):
    model: str
    horizon: Moment | None  # None when the column serves whichever horizons there are
    column: Column
    survival: bool = False
    # For an entry of a List column: the list's length, and what it has to be.
    length: tuple[pl.Expr, int] | None = None
    grid_end: float | None = None
    # For an entry of a whole curve: how much higher the curve ends than it starts.
    rise: pl.Expr | None = None
    curve: Curve | None = None
    is_grade: bool = False  # the level of an Enum, which has an order but is no probability


def predictions(
    source: Source, risk: Risk, horizon: Column | list[Moment] | None, *, whole: bool = False
) -> list[Prediction]:
    """Flatten `risk`. `horizon` is the horizon column, the listed horizons, or absent.

    With `whole`, the call reads whole curves.
    """
    found = _Reader(source, horizon, whole).read(risk)
    if whole and not all(p.curve and p.survival for p in found):
        raise HorizonError(
            "needs_curves",
            "`antolini_c` compares whole survival curves. Pass them as "
            "{@risk:ph.Survival(column, times=...)}, make the frame with `ph.from_arrays` and no "
            "horizon, or use `harrell_c`.",
        )
    if not found:
        raise HorizonError("no_risk", "{@risk} selects no column. Name at least one.")
    (model, _), count = Counter((p.model, p.horizon) for p in found).most_common(1)[0]
    if count > 1:
        raise HorizonError(
            "model_twice",
            "{@risk} names the model {model!r} twice. Tell them apart with "
            "{@risk:{{model: column}}}.",
            model=model,
        )
    return found


def names_horizons(risk: Risk) -> bool:
    """Whether any part of `risk` is a `{horizon: column}` mapping."""
    if isinstance(risk, Survival):
        return names_horizons(risk.form)
    if isinstance(risk, Mapping):
        return any(
            not isinstance(key, str) or _has_durations(part) or names_horizons(part)
            for key, part in risk.items()
        )
    return False


def _has_durations(form: Risk) -> TypeGuard[Mapping[str, Risk]]:
    """Within one model, keys such as "12mo" cannot name models, and so are horizons."""
    return isinstance(form, Mapping) and all(
        isinstance(key, str) and clock.parse_duration(key) is not None for key in form
    )


class _Reader(NamedTuple):
    source: Source
    horizon: Column | list[Moment] | None
    whole: bool = False

    def read(self, form: Risk) -> list[Prediction]:
        if isinstance(form, Survival):
            found = self.read(form.form) if form.times is None else self._curves(form)
            return [p._replace(survival=not p.survival) for p in found]
        if isinstance(form, Mapping):
            if all(isinstance(key, str) for key in form):
                return [p for model, part in form.items() for p in self._model(model, part)]
            return self._by_horizon(form)
        return [p for column in self.source.columns("risk", form) for p in self._column(column)]

    def _model(self, model: str, form: Risk) -> list[Prediction]:
        found = self._by_horizon(form) if _has_durations(form) else self.read(form)
        if len({p.model for p in found}) != 1:
            raise HorizonError(
                "model_with_columns",
                "{@risk} gives the model {model!r} {count} columns. Give it one, or say which "
                "horizon each is for with {@risk:{{horizon: column}}}.",
                model=model,
                count=len(found),
            )
        return [p._replace(model=model) for p in found]

    def _by_horizon(self, form: Mapping[Any, Risk]) -> list[Prediction]:
        parts = dict(zip(clock.moments("horizon", list(form)), form.values(), strict=True))
        wanted = self.horizon if isinstance(self.horizon, list) else list(parts)
        if absent := [h for h in wanted if h not in parts]:
            raise HorizonError(
                "no_risk_for_horizon",
                "{@risk} has no column for horizon {horizon}. Add one, or leave out {@horizon}.",
                horizon=absent[0],
            )
        return [
            p._replace(horizon=h)
            for h in wanted
            for p in self._replace(horizon=[h])._model("risk", parts[h])
        ]

    def _column(self, column: Column) -> list[Prediction]:
        if times := _grid_of(column.dtype):
            curves = pl.concat_arr(column.expr.struct.unnest()).alias(column.name)
            return self.read(Survival(curves, times))
        if isinstance(column.dtype, pl.Array) and column.dtype.size == 1:
            column = _entry(column, None, pl.lit(0), 1).column
        if isinstance(column.dtype, pl.Enum):
            level = Column(column.expr.to_physical().cast(pl.UInt32), column.name, pl.UInt32())
            return [Prediction(column.name, None, level, is_grade=True)]
        if is_text(column.dtype):
            raise HorizonError(
                "unordered_risk",
                "{@risk} column {column!r} has type {dtype}, which has no order. If it is numbers, "
                "cast it to Float64. If it is grades, list them all from the lowest risk to the "
                "highest, as in {@risk:pl.col({column!r}).cast(pl.Enum(['low', 'mid', 'high']))}.",
                column=column.name,
                dtype=column.dtype,
            )
        if not _is_list(column.dtype):
            _refuse_objects(column)
            return [Prediction(column.name, None, require("risk", column, is_number, "a number"))]
        if not isinstance(self.horizon, list):
            raise HorizonError(
                "lists_without_horizons",
                "{@risk} column {column!r} holds lists. List the horizons of its entries in "
                "{@horizon}, give its time grid with {@risk:ph.Survival(column, times=...)}, or "
                "select one entry.",
                column=column.name,
            )
        size = len(self.horizon)
        return [_entry(column, h, pl.lit(k), size) for k, h in enumerate(self.horizon)]

    def _curves(self, form: Survival) -> list[Prediction]:
        times = clock.moments("times", form.times)
        grid = [clock.number(time) for time in times]
        if grid != sorted(grid):
            raise HorizonError(
                "unsorted_grid", "{@times} is not increasing. Sort the grid and the curves with it."
            )
        if (self.horizon is None and not self.whole) or isinstance(form.form, Mapping | Survival):
            raise HorizonError(
                "curves_without_horizon",
                "{@risk:ph.Survival(column, times=...)} reads a column of curves at given "
                "horizons. Name the column directly, and pass {@horizon}.",
            )
        steps: dict[Moment | None, pl.Expr]
        if self.horizon is None:
            dtype, steps = clock.dtype_of(times), {None: pl.lit(len(grid) - 1)}
        elif isinstance(self.horizon, Column):
            dtype = self.horizon.dtype
            at = clock.as_typed(self.horizon.expr, dtype)
            steps = {None: pl.lit(pl.Series(grid)).search_sorted(at, "right").cast(pl.Int64) - 1}
        else:
            dtype = clock.dtype_of(self.horizon)
            steps = {h: pl.lit(bisect_right(grid, clock.number(h)) - 1) for h in self.horizon}
        clock.check_same_kind(horizon=dtype, times=clock.dtype_of(times))
        if late := [h for h in steps if h is not None and clock.number(h) > grid[-1]]:
            raise HorizonError(*BEYOND_CURVES, horizon=late[0])
        found = []
        for column in self.source.columns("risk", form.form):
            _refuse_objects(column)
            require("risk", column, _is_list, "an Array")
            curve = column.expr.arr if column.dtype == pl.Array else column.expr.list
            rise = curve.last().cast(pl.Float64) - curve.first()
            found += [
                _entry(column, h, step, len(grid))._replace(
                    grid_end=grid[-1] if h is None else None,
                    rise=rise,
                    curve=Curve(column.expr, tuple(grid)),
                )
                for h, step in steps.items()
            ]
        return found


BEYOND_CURVES = (
    "beyond_curves",
    "Horizon {horizon} is beyond the end of the survival curves. Use horizons within {@times}.",
)
WRONG_LENGTH = (
    "wrong_length",
    "Column {column!r} has {length} entries in a row, for {size} times. Give one entry for each "
    "horizon or grid time.",
)


def _grid_of(dtype: pl.DataType) -> list[Any]:
    """The times of a struct of survival curves, whose fields `from_arrays` names as "S(0.5)"."""
    names = [field.name for field in dtype.fields] if isinstance(dtype, pl.Struct) else []
    if not all(re.fullmatch(r"S\(\d[\d.e+-]*s?\)", name) for name in names):
        return []
    return [name[2:-1] if name.endswith("s)") else float(name[2:-1]) for name in names]


def _refuse_objects(column: Column) -> None:
    if column.dtype == pl.Object:
        raise HorizonError(
            "objects_as_risk",
            "{@risk} column {column!r} holds Python objects. For step functions or other "
            "predictions of a model, make the frame with `ph.from_arrays`.",
            column=column.name,
        )


def _is_list(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.List | pl.Array) and is_number(_inner(dtype))


def _inner(dtype: Any) -> pl.DataType:
    inner: pl.DataType = dtype.inner
    return inner


def _entry(column: Column, horizon: Moment | None, index: pl.Expr, size: int) -> Prediction:
    """Entry `index` of each list. A negative index is before a curve starts, where it is 1."""
    length = None
    entry: pl.Expr
    if isinstance(column.dtype, pl.Array):
        if column.dtype.size != size:
            raise HorizonError(
                *WRONG_LENGTH, column=column.name, length=column.dtype.size, size=size
            )
        # Polars 2.0 reads the values beneath a null array.
        entry = pl.when(column.expr.is_not_null()).then(
            column.expr.arr.get(index, null_on_oob=True)
        )
    else:
        entry = column.expr.list.get(index, null_on_oob=True)
        length = (column.expr.list.len(), size)
    value = pl.when((index >= 0) | entry.is_null()).then(entry).otherwise(1)
    return Prediction(
        column.name, horizon, Column(value, column.name, _inner(column.dtype)), length=length
    )


def per_horizon(
    source: Source,
    form: IntoColumn | Mapping[Any, IntoColumn],
    horizon: Column | list[Moment] | None,
    wanted: Sequence[Moment | None],
) -> dict[Moment | None, Prediction]:
    """Another value that is shaped like one model's risks, at each of the wanted horizons."""
    found = {p.horizon: p for p in _Reader(source, horizon)._model("risk", form)}
    if len(wanted) == 1 and None in found:
        return {wanted[0]: found[None]}
    if any(h not in found for h in wanted):
        raise HorizonError(
            "one_g_for_horizons",
            "{@at_horizon} differs from one horizon to the next. Give a column for each with "
            "{@at_horizon:{{horizon: column}}}, or an Array column.",
        )
    return {h: found[h] for h in wanted}
