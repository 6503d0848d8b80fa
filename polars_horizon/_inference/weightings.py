"""The rules that say how much each horizon counts in an average."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Any

import polars as pl

from .._base.errors import HorizonError
from .._input.clock import Moment, as_duration, moments, number
from .._vectors.table import join
from .quadrature import line_integrals

_AT = pl.col("horizon_at")


class Weighting(ABC):
    """A rule for averaging over horizons."""

    @abstractmethod
    def describe(self) -> str:
        """The rule in words."""

    @abstractmethod
    def weigh(self, curves: pl.LazyFrame, keys: Sequence[str], durations: bool) -> pl.LazyFrame:
        """Add `weight` to curves that have a row for each `horizon_at` within the keys."""

    def span(self) -> tuple[Moment | None, Moment | None]:
        """The first and last time covered. None stands for a curve's own first or last horizon."""
        return None, None

    def required(self) -> list[Moment]:
        """Horizons that a curve must have."""
        return []


def _neighbours(keys: Sequence[str]) -> dict[str, pl.Expr]:
    return {
        name: _AT.shift(step).over(keys, order_by=_AT).fill_null(_AT)
        for name, step in (("previous_at", 1), ("next_at", -1))
    }


def _line_weight(start: float, end: float) -> pl.Expr:
    """The integral from start to end of the tent that is 1 at a horizon and 0 at its neighbours."""

    def side(foot: pl.Expr) -> pl.Expr:
        near, far = _AT.clip(start, end), foot.clip(start, end)
        area = (near - far).abs() * ((near + far) / 2 - foot) / (_AT - foot)
        return pl.when(near != far).then(area).otherwise(0.0)

    return side(pl.col("previous_at")) + side(pl.col("next_at"))


def _set_range(weighting: Uniform | Continuous) -> None:
    for name in ("start", "end"):
        if (value := getattr(weighting, name)) is not None:
            object.__setattr__(weighting, name, moments(name, [value])[0])
    start, end = weighting.span()
    if start is None or end is None:
        return
    if isinstance(start, float) != isinstance(end, float) or number(start) >= number(end):
        raise HorizonError(
            "bad_weighting",
            "The range from {start} to {end} is empty or mixes kinds of time. "
            "Give a `start` before the `end`.",
            start=start,
            end=end,
        )


def _bounds(start: Moment | None, end: Moment | None) -> tuple[float, float]:
    return 0.0 if start is None else float(number(start)), math.inf if end is None else float(
        number(end)
    )


def _check_weights(weights: Iterable[Any]) -> list[float]:
    values = list(weights)
    valid = all(isinstance(value, Real) and 0 <= float(value) < math.inf for value in values)
    if not valid or not 0 < sum(values) < math.inf:
        raise HorizonError(
            "bad_weighting",
            "The time weights are {values}. Use non-negative numbers with a finite positive total.",
            values=values,
        )
    return [float(value) for value in values]


@dataclass(frozen=True)
class Uniform(Weighting):
    """Every moment from `start` to `end` counts equally: the trapezoidal rule.

    The ends default to the first and last horizon.
    """

    start: Moment | None = None
    end: Moment | None = None

    def __post_init__(self) -> None:
        _set_range(self)

    def describe(self) -> str:
        return "uniform in time, linear between horizons"

    def span(self) -> tuple[Moment | None, Moment | None]:
        return self.start, self.end

    def weigh(self, curves: pl.LazyFrame, keys: Sequence[str], durations: bool) -> pl.LazyFrame:
        weight = _line_weight(*_bounds(self.start, self.end))
        return curves.with_columns(**_neighbours(keys)).with_columns(weight=weight)


@dataclass(frozen=True)
class Piecewise(Weighting):
    """Each unit of time from `breaks[k]` to `breaks[k + 1]` counts `weights[k]`."""

    breaks: Sequence[Moment]
    weights: Sequence[float]

    def __post_init__(self) -> None:
        object.__setattr__(self, "breaks", moments("breaks", self.breaks))
        object.__setattr__(self, "weights", _check_weights(self.weights))
        if len(self.breaks) != len(self.weights) + 1 or list(self.breaks) != sorted(
            self.breaks, key=number
        ):
            raise HorizonError(
                "bad_weighting",
                "{@breaks} is {breaks}, for {count} weights. "
                "Give increasing breaks, one more than there are weights.",
                breaks=self.breaks,
                count=len(self.weights),
            )

    def _pieces(self) -> list[tuple[Moment, Moment, float]]:
        return [(*ends, w) for ends, w in zip(pairwise(self.breaks), self.weights, strict=True)]

    def describe(self) -> str:
        pieces = ", ".join(f"{w:g} from {_text(a)} to {_text(b)}" for a, b, w in self._pieces())
        return f"piecewise in time ({pieces}), linear between horizons"

    def span(self) -> tuple[Moment | None, Moment | None]:
        return self.breaks[0], self.breaks[-1]

    def weigh(self, curves: pl.LazyFrame, keys: Sequence[str], durations: bool) -> pl.LazyFrame:
        weight = pl.sum_horizontal(w * _line_weight(*_bounds(a, b)) for a, b, w in self._pieces())
        return curves.with_columns(**_neighbours(keys)).with_columns(weight=weight)


@dataclass(frozen=True)
class Continuous(Weighting):
    """Time t counts `q(t)`, from `start` to `end`.

    `q` maps an expression to an elementwise expression, as in `lambda t: (-t / 5).exp()`.
    It gets Durations if the horizons are Durations.
    """

    q: Callable[[pl.Expr], pl.Expr | float]
    start: Moment | None = None
    end: Moment | None = None

    def __post_init__(self) -> None:
        if not callable(self.q):
            raise HorizonError(
                "bad_weighting",
                "`q` is {value!r}. Pass a function, such as `lambda t: 1 / t`.",
                value=self.q,
            )
        _set_range(self)

    def describe(self) -> str:
        return "weighted by a function of time, linear between horizons"

    def span(self) -> tuple[Moment | None, Moment | None]:
        return self.start, self.end

    def weigh(self, curves: pl.LazyFrame, keys: Sequence[str], durations: bool) -> pl.LazyFrame:
        def density(time: pl.Expr) -> pl.Expr:
            value = self.q(as_duration(time) if durations else time)
            return time * 0 + (value if isinstance(value, pl.Expr) else pl.lit(value)).cast(
                pl.Float64
            )

        curves = curves.with_columns(**_neighbours(keys)).cache()
        on = ["previous_at", "horizon_at", "next_at"]
        weights = line_integrals(
            curves.select(on).unique(), density, *_bounds(self.start, self.end)
        )
        return join(curves, weights, on).with_columns(problem=pl.coalesce("problem", "q_problem"))


@dataclass(frozen=True)
class Discrete(Weighting):
    """Each listed horizon counts its weight, and the times between them nothing."""

    weights: Mapping[Any, float]

    def __post_init__(self) -> None:
        pairs = zip(
            moments("horizon", list(self.weights)),
            _check_weights(self.weights.values()),
            strict=True,
        )
        object.__setattr__(self, "weights", dict(sorted(pairs)))

    def describe(self) -> str:
        return f"discrete ({', '.join(f'{w:g} at {_text(h)}' for h, w in self.weights.items())})"

    def required(self) -> list[Moment]:
        return [horizon for horizon, weight in self.weights.items() if weight > 0]

    def span(self) -> tuple[Moment | None, Moment | None]:
        return self.required()[0], self.required()[-1]

    def weigh(self, curves: pl.LazyFrame, keys: Sequence[str], durations: bool) -> pl.LazyFrame:
        weights = {number(horizon): weight for horizon, weight in self.weights.items()}
        return curves.with_columns(weight=_AT.replace_strict(weights, default=0.0))


@dataclass(frozen=True)
class EventWeighted(Weighting):
    """Each horizon counts the rise in observed risk since the previous one, from 0 at the first.

    The risk is the cases' weight over the cohort's, which is the Kaplan-Meier or Aalen-Johansen
    estimate under the default censoring model. Intervals include its estimation.
    """

    def describe(self) -> str:
        return "by the observed risk added since the previous horizon"

    def weigh(self, curves: pl.LazyFrame, keys: Sequence[str], durations: bool) -> pl.LazyFrame:
        before = pl.col("incidence").shift(fill_value=0.0).over(keys, order_by=_AT)
        return curves.with_columns(weight=pl.col("incidence") - before)


def _text(moment: Moment) -> str:
    return f"{moment:g}" if isinstance(moment, float) else str(moment)
