"""What is known about the subjects of each cohort: landmarked and put in time order."""

from __future__ import annotations

from functools import cached_property, partial

import polars as pl

from .._input import clock
from .._input.columns import CENSORED_LABELS, as_string, is_number, is_text
from .._input.design import Design
from .._input.ruler import Ruler
from .._vectors.formulas import positions
from .._vectors.layout import Layer
from .._vectors.sheet import Sheet
from .._vectors.table import Table
from .._vectors.values import Columns, Reader, Scalar, Value, Vector
from . import ids, rounding

CENSORED, CASE, COMPETING = 0, 1, 2  # a subject's `fate`: how its follow-up ends
ROUNDING = 2.0**-51


def canonical(design: Design, raw: dict[str, pl.Expr]) -> dict[str, pl.Expr]:
    """The subject columns in the types that the rest of the package expects, with NaN as null."""
    columns = {}
    for name, column in design.subject.items():
        value = raw[name].fill_nan(None) if column.dtype.is_float() else raw[name]
        if name in ("time", "entry", "observable"):
            value = clock.as_number(value, column.dtype)
        elif name.startswith("stratum_") or (name != "id" and is_text(column.dtype)):
            value = as_string(value, column.dtype)
        elif name == "g_time":
            value = rounding.at_bounds(value.cast(pl.Float64), column.dtype)
        elif name == "event" and column.dtype == pl.Boolean:
            value = value.cast(pl.UInt8)
        elif name not in ("id", "cluster", "ineligible", "occasion") and is_number(column.dtype):
            value = value.cast(pl.Float64)
        columns[name] = raw[name] if name == "id" else value
    columns["fate"] = _fate(design, columns["event"]).cast(pl.UInt8)
    if design.binary:
        # Cases have their event at the horizon, 0, and everyone else is followed beyond it.
        columns["time"] = 1 - columns["event"].cast(pl.Float64)
    if design.stratified:
        parts = [columns[name] for name in design.subject_like("stratum_")]
        # A null part is dropped or raised later. Until then, every subject needs some stratum.
        columns["stratum"] = pl.concat_str(parts, separator="\x1f", ignore_nulls=True)
    return columns


def _fate(design: Design, event: pl.Expr) -> pl.Expr:
    if not design.competing:
        return event != 0
    if not isinstance(design.cause, str):
        censored = event.cast(pl.Float64).is_in([float(code) for code in design.censored or [0]])
    elif design.censored is None:
        censored = event.str.to_lowercase().is_in(CENSORED_LABELS)
    else:
        censored = event.is_in(design.censored)
    return (
        pl.when(censored).then(CENSORED).when(event == design.cause).then(CASE).otherwise(COMPETING)
    )


def required(design: Design) -> list[str]:
    """The columns without which a subject is missing."""
    return [
        name
        for name in design.subject
        if name not in ("id", "g_time", "observable", "ineligible", "start", "occasion")
    ]


def carried(design: Design) -> list[str]:
    """The vectors that later steps use."""
    names = design.subject_like(
        "entry", "observable", "weight", "cluster", "covariate_", "g_time", "occasion"
    )
    if design.stratified:
        names.append("stratum")
    return ["time", "fate", *names]


class Subjects:
    """Handles on each cohort's subjects, in the order in which they were read."""

    def __init__(self, sheet: Sheet, given: Columns, design: Design) -> None:
        self.sheet, self.given, self.design = sheet, given, design
        self._stretched = self._on_calendar(design.ruler) if design.ruler else {}
        self.time, self.event, self.fate = self["time"], self["event"], self["fate"]

    @classmethod
    def of(cls, roster: Table, design: Design) -> Subjects:
        """Each listed landmark makes a cohort of its own."""
        if design.landmarks:
            listed = pl.Series("landmark", design.landmarks, clock.dtype_of(design.landmarks))
            roster = roster.join(Table(listed.to_frame().lazy()), on=[])
        cohorts = Layer(roster, keys=design.cohort_keys)
        return cls(Sheet(cohorts), cohorts, design)

    def __getitem__(self, name: str) -> Vector:
        return self._stretched.get(name) or self.given.vector(name)

    def _on_calendar(self, ruler: Ruler) -> dict[str, Vector]:
        """The times that put the anniversaries of each subject's landmark at the horizons."""
        given, names = self.given, self.design.times

        def stretched(name: str, c: Reader) -> pl.Expr:
            times = {name: c[given.vector(name)].cast(pl.Int64) for name in names}
            landmark = c[given.scalar("landmark")].dt.total_microseconds()
            found = ruler.stretched_around(landmark, c[given.vector("start")], times)
            return found[name].cast(pl.Float64)

        return {name: self.sheet.vector(partial(stretched, name)) for name in names}

    @cached_property
    def origin(self) -> Scalar:
        """The landmark, on the scale of the times."""
        landmark = self.given.scalar("landmark")
        return self.sheet.scalar(lambda c: landmark_time(self.design, c[landmark]))

    @cached_property
    def eligible(self) -> Vector:
        if not self.design.has_landmark:
            return self.sheet.vector(lambda c: ~c[self["ineligible"]])
        # A prediction that a log rules out has the time 0, so no landmark lets it in.
        return self.sheet.vector(lambda c: (c[self.time] > c[self.origin]).fill_null(True))

    def if_eligible(self, c: Reader, mask: pl.Expr) -> pl.Expr:
        return mask & c[self.eligible] if self.design.selective else mask


def key_as_number(design: Design, key: str, value: pl.Expr | None = None) -> pl.Expr:
    listed = design.landmarks if key == "landmark" else design.horizons
    dtype = design.keys[key].dtype if key in design.keys else clock.dtype_of(listed)
    return clock.as_typed(pl.col(key) if value is None else value, dtype)


def on_time_scale(design: Design, moment: pl.Expr) -> pl.Expr:
    """Round as the time column was rounded, so that values typed alike are equal."""
    dtype = design.subject["time"].dtype
    return moment.cast(dtype).cast(pl.Float64) if clock.is_narrow(dtype) else moment


def landmark_time(design: Design, landmark: pl.Expr | None = None) -> pl.Expr:
    return on_time_scale(design, key_as_number(design, "landmark", landmark))


def cutoffs(
    design: Design, horizon: pl.Expr, landmark: pl.Expr | None = None
) -> dict[str, pl.Expr]:
    """The range of times, counted from entry, that are exactly at the horizon."""
    if not design.has_landmark:
        cutoff = on_time_scale(design, horizon)
        return {"cutoff_low": cutoff, "cutoff": cutoff}
    # 0.1 + 0.2 is not 0.3, but it is within rounding of it.
    cutoff = on_time_scale(design, key_as_number(design, "landmark", landmark) + horizon)
    return {"cutoff_low": cutoff * (1 - ROUNDING), "cutoff": cutoff * (1 + ROUNDING)}


def in_time_order(
    people: Subjects, problem: Scalar, gaps: Vector | None = None
) -> dict[str, Value]:
    """Leave out the ineligible and dropped, and sort by time, cases first and censorings last.

    `order` holds their former positions. With events ahead of tied censorings, running sums and
    products over the subjects need no further care for ties. `gaps` are the positions of those who
    lack a score.

    A cohort's `problem` is raised at the end of the plan. Until then it has nobody in it, so that
    no step meets a bad value.
    """
    sheet, design, time = people.sheet, people.design, people.time

    def in_order(c: Reader) -> pl.Expr:
        key = time_key(c[time], c[people.fate], design)
        size = pl.when(c[problem].is_null()).then(c[time].len()).otherwise(0)
        return positions(c[time]).sort_by(key, maintain_order=True).head(size)

    def stays(c: Reader) -> pl.Expr:
        known = [c[people[name]].is_not_null() for name in required(design)]
        if gaps is not None:
            known.append(~positions(c[time]).is_in(c[gaps].implode()))
        return people.if_eligible(c, pl.all_horizontal(known))

    order = everyone = sheet.vector(in_order)
    if design.selective or design.missing == "drop":
        order = sheet.vector(lambda c: c[everyone].filter(stays(c).gather(c[everyone])))
    vectors = {name: people[name] for name in carried(design)}
    if design.weighted:
        vectors["weight"] = sheet.vector(lambda c: _rescaled(c[people["weight"]]))
    if "id" in design.subject:
        vectors["id"] = people["id"]
        if design.subject["id"].dtype == pl.Struct:
            vectors["id"] = sheet.vector(lambda c: ids.scalar(c[people["id"]], design))
    columns: dict[str, Value] = {name: sheet.gather(v, order) for name, v in vectors.items()}
    return columns | {"order": order, **_counts(people, order), "problem": problem}


def _rescaled(weight: pl.Expr) -> pl.Expr:
    """A power of two changes no digit, and keeps products of weights within range."""
    scale: pl.Expr = 2 ** weight.max().clip(1e-300).log(2).floor()
    return weight.clip(0) / scale


def _counts(people: Subjects, order: Vector) -> dict[str, Scalar]:
    sheet = people.sheet
    n = sheet.of_lists(lambda c: c[order].list.len().cast(pl.Int64))
    n_eligible = n_read = sheet.of_lists(lambda c: c[people.time].list.len().cast(pl.Int64))
    if people.design.selective:
        n_eligible = sheet.scalar(lambda c: c[people.eligible].sum().cast(pl.Int64))
    return {
        "n": n,
        "n_dropped": sheet.scalar(lambda c: c[n_eligible] - c[n]),
        "n_ineligible": sheet.scalar(lambda c: c[n_read] - c[n_eligible]),
    }


def time_key(time: pl.Expr, fate: pl.Expr, design: Design) -> pl.Expr:
    """Integers that sort as (time, fate) does, far faster than a sort on two keys."""
    if design.competing:
        among_ties = pl.when(fate == CENSORED).then(COMPETING + 1).otherwise(fate)
        return time.rank("dense").cast(pl.Int64) * 4 + among_ties
    return exit_key(time, fate == CENSORED)


def exit_key(time: pl.Expr, censored: pl.Expr) -> pl.Expr:
    """A time's bits sort as it does, and its unused sign bit makes room to put censorings last."""
    return time.reinterpret(dtype=pl.UInt64) * 2 + censored.cast(pl.UInt64)
