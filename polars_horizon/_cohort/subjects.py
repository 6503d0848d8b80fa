"""What is known about the subjects of each cohort: landmarked and put in time order."""

from __future__ import annotations

import polars as pl

from .._input import clock
from .._input.columns import CENSORED_LABELS, as_string, is_number, is_text
from .._input.design import Design
from .._vectors.formulas import positions
from .._vectors.table import Row, Table
from . import ids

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
        elif name == "event" and column.dtype == pl.Boolean:
            value = value.cast(pl.UInt8)
        elif name not in ("id", "cluster", "ineligible", "listed") and is_number(column.dtype):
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
        if name not in ("id", "g_time", "observable", "ineligible", "listed")
    ]


def carried(design: Design) -> list[str]:
    """The vectors that later steps use."""
    names = design.subject_like(
        "entry", "observable", "weight", "cluster", "covariate_", "g_time", "occasion"
    )
    return ["time", "fate", *names, *["stratum"] * design.stratified]


def at_landmarks(cohorts: Table, design: Design) -> Table:
    """Make each landmark a cohort, and mark who is `eligible`."""
    if design.landmarks:
        listed = pl.Series("landmark", design.landmarks, clock.dtype_of(design.landmarks))
        cohorts = cohorts.join(Table(listed.to_frame().lazy()), on=[])
    if design.has_landmark:
        cohorts = cohorts.with_columns(origin=landmark_time(design))
        # A prediction that a log rules out has the time 0, so no landmark lets it in.
        return cohorts.vectors(eligible=lambda c: (c.time > c.origin).fill_null(True))
    return cohorts.vectors(eligible=lambda c: ~c.ineligible) if design.selective else cohorts


def key_as_number(design: Design, key: str, value: pl.Expr | None = None) -> pl.Expr:
    listed = design.landmarks if key == "landmark" else design.horizons
    dtype = design.keys[key].dtype if key in design.keys else clock.dtype_of(listed)
    return clock.as_typed(pl.col(key) if value is None else value, dtype)


def on_time_scale(design: Design, moment: pl.Expr) -> pl.Expr:
    """Round as the time column was rounded, so that values typed alike are equal."""
    dtype = design.subject["time"].dtype
    return moment.cast(dtype).cast(pl.Float64) if clock.is_narrow(dtype) else moment


def landmark_time(design: Design) -> pl.Expr:
    return on_time_scale(design, key_as_number(design, "landmark"))


def cutoffs(design: Design, horizon: pl.Expr) -> dict[str, pl.Expr]:
    """The range of times, counted from entry, that are exactly at the horizon."""
    if not design.has_landmark:
        cutoff = on_time_scale(design, horizon)
        return {"cutoff_low": cutoff, "cutoff": cutoff}
    # 0.1 + 0.2 is not 0.3, but it is within rounding of it.
    cutoff = on_time_scale(design, key_as_number(design, "landmark") + horizon)
    return {"cutoff_low": cutoff * (1 - ROUNDING), "cutoff": cutoff * (1 + ROUNDING)}


def if_eligible(c: Row, design: Design, mask: pl.Expr) -> pl.Expr:
    return mask & c.eligible if design.selective else mask


def in_time_order(cohorts: Table, design: Design) -> Table:
    """Leave out the ineligible and dropped, and sort by time, cases first and censorings last.

    `order` holds their former positions. With events ahead of tied censorings, running sums and
    products over the subjects need no further care for ties.

    A cohort's `problem` is raised at the end of the plan. Until then it has nobody in it, so that
    no step meets a bad value.
    """

    def kept(c: Row) -> pl.Expr:
        known = [c[name].is_not_null() for name in required(design)]
        scored = [~positions(c.time).is_in(c.gaps.implode())] if "gaps" in cohorts else []
        return if_eligible(c, design, pl.all_horizontal(*known, *scored))

    def n_eligible(c: Row) -> pl.Expr:
        return (c.eligible.sum() if design.selective else c.time.len()).cast(pl.Int64)

    ordered = cohorts.vectors(
        order=lambda c: (
            positions(c.time)
            .sort_by(time_key(c.time, c.fate, design), maintain_order=True)
            .head(c.time.len() * c.problem.is_null())
        )
    )
    if design.selective or design.missing == "drop":
        ordered = ordered.vectors(order=lambda c: c.order.filter(kept(c).gather(c.order)))
    if design.weighted:
        # A power of two changes no digit, and keeps products of weights within range.
        ordered = ordered.vectors(
            weight=lambda c: c.weight.clip(0) / 2 ** c.weight.max().clip(1e-300).log(2).floor()
        )
    if "id" in design.subject and design.subject["id"].dtype == pl.Struct:
        ordered = ordered.vectors(id=lambda c: ids.scalar(c.id, design))
    return ordered.scalars(
        n=lambda c: c.order.len().cast(pl.Int64),
        n_dropped=lambda c: n_eligible(c) - c.order.len().cast(pl.Int64),
        n_ineligible=lambda c: c.time.len().cast(pl.Int64) - n_eligible(c),
    ).gather([*carried(design), *["id"] * ("id" in design.subject)], "order")


def time_key(time: pl.Expr, fate: pl.Expr, design: Design) -> pl.Expr:
    """Integers that sort as (time, fate) does, far faster than a sort on two keys."""
    if design.competing:
        return time.rank("dense").cast(pl.Int64) * 3 + (fate + 2) % 3
    return exit_key(time, fate == CENSORED)


def exit_key(time: pl.Expr, censored: pl.Expr) -> pl.Expr:
    """A time's bits sort as it does, and its unused sign bit makes room to put censorings last."""
    return time.reinterpret(dtype=pl.UInt64) * 2 + censored.cast(pl.UInt64)
