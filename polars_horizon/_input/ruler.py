"""Calendar horizons on one scale of time.

All subjects are compared with one cutoff for each horizon, though a month is longer for some than
for others. So each subject's times are stretched, keeping their order, until its own anniversaries
fall on the horizons' nominal lengths. Times here are whole microseconds.
"""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

import polars as pl

from .._base.errors import HorizonError
from .clock import TICK, UNITS, Span, offset_text

# An anniversary, as the time that has elapsed by then and the time that it counts as.
Mark = tuple[pl.Expr, pl.Expr]
_ZERO = pl.lit(0, pl.Int64)


@dataclass(frozen=True, eq=False)
class Ruler:
    horizons: list[timedelta]
    landmarks: list[timedelta]
    mature: bool

    @classmethod
    def of(
        cls, horizons: list[timedelta], landmarks: list[timedelta], zone: str | None, mature: bool
    ) -> Ruler | None:
        """None where calendar time is elapsed time, as days are on a clock that never changes."""
        spans = [span for span in (*horizons, *landmarks) if isinstance(span, Span)]
        if not any(span.months or zone not in (None, "UTC") for span in spans):
            return None
        if _common_unit(horizons) is None:
            _check_order(horizons, zone)
        return cls(horizons, landmarks, mature)

    def stretched(self, start: pl.Expr, times: dict[str, pl.Expr]) -> dict[str, pl.Expr]:
        """`time`, and any `entry` or `observable`, from the times elapsed since `start`."""
        if not self.mature:
            return {name: self._in_order(start, time) for name, time in times.items()}
        # Nobody is weighted, so only the order of events counts, and most rows take the quick way.
        observable = self._by_horizons(start, times["observable"])
        is_cut_short = times["time"] != times["observable"]
        time = self._in_order(start, pl.when(is_cut_short).then(times["time"]))
        return {
            "time": pl.when(~is_cut_short).then(observable).otherwise(time),
            "observable": observable,
        }

    def stretched_around(
        self, landmark: pl.Expr, start: pl.Expr, times: dict[str, pl.Expr]
    ) -> dict[str, pl.Expr]:
        """The same, where horizons run from a landmark, which is given by its nominal length."""
        text = pl.format("{}us", landmark.clip(0))
        if self.landmarks:
            texts = {span // TICK: offset_text(span) for span in self.landmarks}
            text = landmark.replace_strict(texts, return_dtype=pl.String)
        origin = start.dt.offset_by(text)
        waited = (origin - start).dt.total_microseconds()
        later = self.stretched(origin, {name: time - waited for name, time in times.items()})
        return {
            name: pl.when(time <= 0)
            .then(time)
            .when(time < waited)
            .then(_between(time, (_ZERO, _ZERO), (waited, landmark)))
            .otherwise(landmark + later[name])
            for name, time in times.items()
        }

    def _in_order(self, start: pl.Expr, time: pl.Expr) -> pl.Expr:
        """Counting every month or day makes each result independent of the other horizons."""
        unit = _common_unit(self.horizons)
        if unit is None:
            return self._by_horizons(start, time)
        length = UNITS["months" if unit == "mo" else "days"] // TICK

        def mark(count: pl.Expr) -> Mark:
            return _elapsed(start, pl.format("{}" + unit, count)), count * length

        count = (time / length).round().cast(pl.Int64)
        nearest = mark(count)
        other = mark(pl.when(time < nearest[0]).then(count - 1).otherwise(count + 1))
        return pl.when(time <= 0).then(time).otherwise(_between(time, nearest, other))

    def _by_horizons(self, start: pl.Expr, time: pl.Expr) -> pl.Expr:
        marks = [(_ZERO, _ZERO)]
        marks += [(_elapsed(start, offset_text(h)), pl.lit(h // TICK)) for h in self.horizons if h]
        pieces = [pl.when(time < b[0]).then(_between(time, a, b)) for a, b in pairwise(marks)]
        elapsed, nominal = marks[-1]
        return pl.coalesce(pl.when(time <= 0).then(time), *pieces, time - elapsed + nominal)


def _elapsed(start: pl.Expr, offset: str | pl.Expr) -> pl.Expr:
    return (start.dt.offset_by(offset) - start).dt.total_microseconds()


def _between(time: pl.Expr, mark: Mark, other: Mark) -> pl.Expr:
    """Interpolate from a mark towards another. Rounding never puts a time on either."""
    length = other[1] - mark[1]
    step = ((time - mark[0]) * (length / (other[0] - mark[0])).abs()).abs().round()
    step = step.cast(pl.Int64, strict=False).clip(1).clip(upper_bound=length.abs() - 1)
    return mark[1] + (time - mark[0]).sign() * step


def _common_unit(horizons: list[timedelta]) -> str | None:
    """The unit of which all the horizons are whole numbers, if it is months or days."""
    spans = [h for h in horizons if isinstance(h, Span) and not h.elapsed]
    if not spans or len(spans) < sum(map(bool, horizons)):
        return None
    if not any(span.calendar_days for span in spans):
        return "mo"
    return None if any(span.months for span in spans) else "d"


def _check_order(horizons: list[timedelta], zone: str | None) -> None:
    """No scale can serve two horizons of which either may come first."""
    leap_cycle = datetime(2020, 1, 1, 12), datetime(2024, 1, 1, 12)
    starts = pl.datetime_range(*leap_cycle, "1d", time_zone=zone, eager=True)
    for shorter, longer in pairwise(horizons):
        first, second = (starts.dt.offset_by(offset_text(h)) for h in (shorter, longer))
        if (first >= second).any():
            raise HorizonError(
                "horizons_cross",
                "{@horizon} has {shorter} and {longer}, and which of them comes first depends on "
                "the start. Score them in separate calls.",
                shorter=offset_text(shorter) if isinstance(shorter, Span) else shorter,
                longer=offset_text(longer) if isinstance(longer, Span) else longer,
            )
