"""Checks for the parameters of metrics."""

from __future__ import annotations

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

from .._base.errors import HorizonError
from .._input import clock
from .base import Check


def _number(accepts: Callable[[float], bool], wanted: str, kind: type = float) -> Check:
    def check(name: str, value: Any) -> Any:
        if isinstance(value, bool) or not isinstance(value, Real) or not accepts(float(value)):
            raise _refusal(name, value, wanted)
        return kind(value)

    return check


def one_of(*choices: str) -> Check:
    def check(name: str, value: Any) -> Any:
        if value not in choices:
            raise _refusal(name, value, f"one of {', '.join(choices)}")
        return value

    return check


def _refusal(name: str, value: Any, wanted: str) -> HorizonError:
    return HorizonError(
        "bad_parameter",
        "The metric's parameter `{name}` is {value!r}. Give {wanted}.",
        name=name,
        value=value,
        wanted=wanted,
    )


def moment(name: str, value: Any) -> clock.Moment:
    """A length of time, in the unit of the follow-up."""
    return clock.moments(name, [value])[0]


NUMBER = _number(lambda value: not math.isnan(value), "a number")
SHARE = _number(lambda value: 0 < value <= 1, "a share above 0 and up to 1, such as 0.05")
PROBABILITY = _number(lambda value: 0 <= value < 1, "a probability from 0 up to but excluding 1")
COUNT = _number(lambda value: value >= 1 and value % 1 == 0, "a whole number from 1 up", int)
