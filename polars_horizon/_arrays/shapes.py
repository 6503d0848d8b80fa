"""Arrays of outcomes and predictions as columns, refusing shapes that have two readings."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from .._base.errors import HorizonError
from .._input import clock
from .._input.frames import is_pandas
from .._input.risk import Risk, Survival
from .subjects import curves_by_subject, grades, index_of, numbers, series

_TIME = re.compile("time|duration", re.IGNORECASE)


def is_binary(y: Any) -> bool:
    """Whether there is one value for each subject."""
    import numpy as np

    if _is_pair(y) or len(_fields(y)) > 1:
        return False
    return np.ndim(y) == 1 or np.shape(y)[1:] == (1,)


def _is_pair(y: Any) -> bool:
    import numpy as np

    return isinstance(y, tuple | list) and len(y) == 2 and all(np.ndim(part) == 1 for part in y)


def outcome_columns(y: Any) -> pl.DataFrame:
    """The columns `time` and `event`, or `outcome`."""
    import numpy as np

    if _is_pair(y):
        time, event = (series("", part, index_of(y)) for part in y)
        if len(time) == len(event) and time.dtype != pl.Boolean:
            return pl.DataFrame({"time": time, "event": event})
    elif len(names := _fields(y)) == 2:
        first, second = (series(str(name), y[name], index_of(y)) for name in names)
        for is_time in (lambda s: s.dtype != pl.Boolean, lambda s: bool(_TIME.search(s.name))):
            if is_time(first) != is_time(second):
                time, event = (first, second) if is_time(first) else (second, first)
                return pl.DataFrame({"time": time, "event": event})
    elif (values := np.asarray(y)).ndim == 1 and values.dtype.kind in "biuf":
        return pl.DataFrame({"outcome": series("", y)})
    raise HorizonError(
        "bad_y",
        "Cannot tell the outcomes from {@y}. Give a pair `(time, event)` of equally long arrays, "
        "in that order; a structured array with a time and a Boolean event; or 0/1 outcomes. "
        "For labels, say which is the event, as in `y == 'churn'`.",
    )


def _fields(y: Any) -> list[Any]:
    if isinstance(y, Mapping):
        return list(y)
    return list(getattr(y, "columns", getattr(getattr(y, "dtype", None), "names", None) or ()))


@dataclass
class Predictions:
    """Gathers the arrays of a form of predictions as columns, for `risk` to name."""

    n: int
    horizons: list[clock.Moment]
    subjects: Any  # The pandas index of the outcomes, if they have one.
    columns: list[pl.Series] = field(default_factory=list)

    def risk(self, given: Any, *, is_survival: bool = False) -> Risk:
        import numpy as np

        if isinstance(given, Mapping):
            return {key: self.risk(part, is_survival=is_survival) for key, part in given.items()}
        if isinstance(given, Survival):
            if given.times is not None:
                return self._curves(numbers(given.form, self.subjects), list(given.times))
            inner = self.risk(given.form, is_survival=True)
            return _as_survival(inner)
        if is_pandas(given) and self._has_curves(given):
            curves = curves_by_subject(given, self.subjects).to_numpy()
            if not is_survival and not (curves[:, -1] < curves[:, 0]).any():
                raise HorizonError(
                    "curves_or_risks",
                    "{@predictions} has a row for each time, as lifelines' curves do, but does not "
                    "fall with time, so it may hold risks. Give survival probabilities, as "
                    "`ph.Survival(model.predict_survival_function(...))`.",
                )
            return self._curves(curves, list(given.index))
        if (ordered := grades(given, self.subjects)) is not None and len(ordered) == self.n:
            return self._added(ordered)
        values = numbers(given, self.subjects)
        if values.dtype == object and values.size and hasattr(values.flat[0], "x"):
            return self._step_functions(values)
        if values.ndim == 2 and values.shape[1] == 2 and np.allclose(values.sum(axis=1), 1):
            raise HorizonError(
                "class_probabilities",
                "Each row of {@predictions} adds up to 1, as the probabilities of two classes do. "
                "Pass those of the event alone, as in `predict_proba(X)[:, 1]`.",
            )
        is_score = values.ndim < 2 or values.shape[1] == 1
        column = self._column(values, [] if is_score else self.horizons)
        in_time_order = np.argsort([clock.number(h) for h in self.horizons])
        if not is_score and not is_survival and _is_survival(values[:, in_time_order]):
            raise HorizonError(
                "survival_as_risks",
                "Each row of {@predictions} falls with the horizon, as survival probabilities do. "
                "Pass `ph.Survival(matrix)` or, for scores, `{{horizon: array}}`.",
            )
        return column

    def _has_curves(self, frame: Any) -> bool:
        """lifelines gives a row for each time, and a column for each subject."""
        if frame.shape[1] != self.n or type(frame.index).__name__ == "RangeIndex":
            return False
        if frame.shape == (self.n, len(self.horizons)):
            raise HorizonError(*_SQUARE, size=self.n)
        return True

    def _step_functions(self, functions: Any) -> Survival:
        import numpy as np

        grid = np.unique(np.concatenate([f.x for f in functions]))
        curves = [
            np.append(1.0, f.a * f.y + f.b)[np.searchsorted(f.x, grid, "right")] for f in functions
        ]
        return Survival(self._column(np.array(curves), list(grid), known=True), times=list(grid))

    def _curves(self, matrix: Any, times: list[Any]) -> Survival:
        return Survival(self._column(matrix, times), times=times)

    def _column(self, values: Any, times: list[Any], *, known: bool = False) -> str:
        """Add a row for each subject, with an entry for each of the times if there are any."""
        shapes = [(self.n, len(times))] if times else [(self.n,), (self.n, 1)]
        if values.shape not in shapes or values.dtype.kind not in "biuf":
            raise HorizonError(
                "bad_shape",
                "{@predictions} has shape {shape} and type {dtype}, but numbers of shape {wanted} "
                "are needed: a row for each subject in {@y}, and a column for each time in "
                "{@horizon} or {@times}.",
                shape=values.shape,
                dtype=values.dtype,
                wanted=shapes[0],
            )
        square = len(times) == self.n > 1
        if square and not known and (_is_monotone(values.T) or not _is_monotone(values)):
            raise HorizonError(*_SQUARE, size=self.n)
        return self._added(pl.Series(values))

    def _added(self, column: pl.Series) -> str:
        self.columns.append(column.alias(f"predictions_{len(self.columns)}"))
        return self.columns[-1].name


_SQUARE = (
    "square_predictions",
    "{@predictions} is {size} x {size}, so its rows could be subjects or times. Give "
    "`{{horizon: array}}`, inside `ph.Survival(...)` for survival probabilities.",
)


def _as_survival(form: Risk) -> Risk:
    """Curves already say that they are survival probabilities."""
    if isinstance(form, Mapping) and all(isinstance(key, str) for key in form):
        return {model: _as_survival(part) for model, part in form.items()}
    return form if isinstance(form, Survival) else Survival(form)


def _is_survival(matrix: Any) -> bool:
    steps = matrix[:, 1:] * 1.0 - matrix[:, :-1]
    # A fitted curve may rise a little, and rounding may take it outside [0, 1].
    is_probability = not (abs(matrix - 0.5) > 0.501).any()
    return bool(is_probability and (steps < 0).any() and not (steps.sum(axis=1) > 0).any())


def _is_monotone(matrix: Any) -> bool:
    steps = matrix[:, 1:] * 1.0 - matrix[:, :-1]
    return bool((steps >= 0).all() or (steps <= 0).all())
