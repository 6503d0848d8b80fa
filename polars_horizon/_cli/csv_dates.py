"""The ways in which a column of text can be read as dates."""

from __future__ import annotations

import polars as pl

_ISO = r"^\d{4}[-/]\d\d?[-/]\d\d?"
_OFFSET = r":\d\d(?:\.\d+)? ?(?:Z|UTC|(?<sign>[-+])(?<hours>\d\d):?(?<minutes>\d\d)?)$"
_DAY_AND_CLOCK = r"^(?<day>.*?)(?:[ T,:]+(?<clock>\d\d?:\d\d.*))?$"
# Punctuation is replaced by a space first.
_DAYS = ["%d %m %Y", "%m %d %Y", "%Y %m %d", "%Y%m%d", "%d %B %Y", "%B %d %Y", "%d%b%Y"]
_CLOCKS = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"]


def readings(text: pl.Series, layout: str | None) -> list[pl.Series]:
    """Each reading that fits all the values; failing that, the nearest one, with nulls."""
    found = [_parsed(text, layout)] if layout else []
    if text.str.contains(_ISO).all() and (not found or found[0].is_null().all()):
        # Only here, since Polars would take 01/02/2024 for a day in February.
        found = [_parsed(text, None)]
    if not found or (not layout and found[0].has_nulls()):
        found += _written_out(text)
    fitting = [dates for dates in found if not dates.has_nulls()]
    fitting = fitting or [min(found, key=pl.Series.null_count)]
    # A day without a time lasts to its end, which midnight does not.
    has_clock = text.str.contains(":").any() or (fitting[0].dt.time().to_physical() > 0).any()
    return fitting if has_clock else [dates.dt.date() for dates in fitting]


def offsets(text: pl.Series) -> pl.Series:
    """How far each timestamp's clock is ahead of UTC."""
    parts = text.str.extract_groups(_OFFSET).struct.unnest()
    hours, minutes = (pl.col(name).cast(pl.Int64).fill_null(0) for name in ("hours", "minutes"))
    span = pl.duration(hours=hours, minutes=minutes, time_unit="us")
    return parts.select(pl.when(sign="-").then(-span).otherwise(span)).to_series()


def _parsed(text: pl.Series, layout: str | None) -> pl.Series:
    try:
        dates = text.str.to_datetime(layout, time_unit="us", time_zone="UTC", strict=False)
    except pl.exceptions.ComputeError:  # No layout fits.
        return pl.Series(dtype=pl.Datetime("us")).clear(len(text))
    return dates if text.str.contains(_OFFSET).any() else dates.dt.replace_time_zone(None)


def _written_out(text: pl.Series) -> list[pl.Series]:
    parts = text.str.extract_groups(_DAY_AND_CLOCK).struct.unnest()
    day = pl.col("day").str.replace_all(r"[-/., ]+", " ")
    # A year of two digits leaves both the century and the order open.
    day = pl.when(day.str.contains(r"\d{4}")).then(day)
    clock = pl.col("clock").fill_null("00:00")
    time = pl.coalesce(clock.str.to_time(layout, strict=False) for layout in _CLOCKS)
    return parts.select(
        day.str.to_date(layout, strict=False).dt.combine(time).alias(layout) for layout in _DAYS
    ).get_columns()
