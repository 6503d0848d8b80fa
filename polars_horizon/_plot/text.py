"""Numbers, keys, statuses and flags as a reader would write them."""

from __future__ import annotations

from datetime import time, timedelta

import polars as pl

from .._input import clock
from .._metrics import METRICS, find

_UNITS = ("days", "hours", "minutes", "seconds")
# The codes that do not read well with spaces for their underscores.
_WORDS = {
    "no_follow_up": "follow-up too short",
    "beyond_follow_up": "horizon beyond follow-up",
    "not_converged": "no fit found",
    "risk_at_boundary": "a risk of 0 or 1",
    "no_interval": "no valid interval",
    "needs_bootstrap": "interval needs the bootstrap",
    "degenerate": "at a bound or constant",
    "incomplete": "missing values",
    "unsupported": "not available for this design",
    "immature": "horizon not yet reached",
    "non_inferior": "non-inferior",
}


def number(value: float | None) -> str:
    if value is None:
        return "\N{EN DASH}"
    if isinstance(value, int):
        return f"{value:,}"
    digits = f"{value:z,.3f}"
    # Small differences keep two digits that mean something.
    if 1e-4 <= abs(value) < 0.01:
        digits = f"{value:#.2g}"
    elif 5e-7 <= abs(value) < 1e-4:
        digits = f"{value:.6f}"
    return digits.replace("inf", "\N{INFINITY}").replace("-", "\N{MINUS SIGN}")


def in_words(code: str) -> str:
    return _WORDS.get(code, code.replace("_", " "))


def metric_title(name: str) -> str:
    metric = find(name) or METRICS.get(name)
    return metric.title if metric else name


def in_units(times: pl.Series, unit: str | None = None) -> tuple[pl.Series, str | None]:
    """Times as numbers. Durations are counted in the largest unit that the longest one fills."""
    numbers = pl.select(clock.as_typed(pl.lit(times), times.dtype)).to_series()
    if times.dtype != pl.Duration:
        return numbers, unit
    sizes = {unit: clock.number(timedelta(**{unit: 1})) for unit in _UNITS}
    filled = (unit for unit, size in sizes.items() if (numbers >= size).any())
    unit = next(filled, "days" if (numbers == 0).all() else "seconds")
    return numbers / sizes[unit], unit


def key_text(keys: pl.Series, unit: str | None = None) -> pl.Series:
    """`unit` is that of numbers. Durations have their own."""
    if keys.dtype == pl.Duration or unit:
        numbers, unit = in_units(keys, unit)
        text = (key_text(numbers.round_sig_figs(7)) + f" {unit}").replace(
            f"1 {unit}", f"1 {unit}".removesuffix("s")
        )
    elif keys.dtype == pl.Datetime:
        text = keys.dt.to_string("%F" if are_days(keys) else "%F %T%.f")
    elif keys.dtype.is_float():
        text = keys.cast(pl.String).str.strip_suffix(".0")
    else:
        text = keys.cast(pl.String)
    return text.set(keys.is_null(), "(missing)").alias(keys.name)


def are_days(moments: pl.Series) -> bool:
    return moments.dtype == pl.Date or (moments.dt.time() == time()).all()
