"""Keys as a reader would write them."""

from __future__ import annotations

from datetime import timedelta

import polars as pl

from .._input import clock

_UNITS = ("days", "hours", "minutes", "seconds")


def in_units(times: pl.Series) -> tuple[pl.Series, str | None]:
    """Times as numbers. Durations are counted in the largest unit that the longest one fills."""
    numbers = pl.select(clock.as_typed(pl.lit(times), times.dtype)).to_series()
    if times.dtype != pl.Duration:
        return numbers, None
    sizes = {unit: clock.number(timedelta(**{unit: 1})) for unit in _UNITS}
    filled = (unit for unit, size in sizes.items() if (numbers >= size).any())
    unit = next(filled, "days" if (numbers == 0).all() else "seconds")
    return numbers / sizes[unit], unit


def key_text(keys: pl.Series) -> pl.Series:
    if keys.dtype == pl.Duration:
        numbers, unit = in_units(keys)
        text = (key_text(numbers.round_sig_figs(7)) + f" {unit}").replace(
            f"1 {unit}", f"1 {unit}".removesuffix("s")
        )
    elif keys.dtype.is_float():
        text = keys.cast(pl.String).str.strip_suffix(".0")
    else:
        text = keys.cast(pl.String)
    return text.set(keys.is_null(), "(missing)").alias(keys.name)
