"""What is known about the subjects of each cohort: checked, landmarked and put in time order."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from .._errors import example, message
from .._input import clock
from .._input.columns import CENSORED_LABELS, is_number, is_text
from .._input.design import Design
from .._limits import LIMITS, over_limit
from .._table import Row, Table

CENSORED, CASE, COMPETING = 0, 1, 2
ROUNDING = 2.0**-51
DROP_OR_FIX = 'Fill it in, or pass `missing="drop"` to leave such subjects out.'


def canonical(design: Design, raw: dict[str, pl.Expr]) -> dict[str, pl.Expr]:
    """The subject columns in the types that the rest of the package expects, with NaN as null."""
    columns = {}
    for name, column in design.subject.items():
        value = raw[name].fill_nan(None) if column.dtype.is_float() else raw[name]
        if name == "time":
            value = clock.as_number(value, column.dtype)
        elif name.startswith("stratum_") or (name != "id" and is_text(column.dtype)):
            value = value.cast(pl.String)
        elif name not in ("id", "cluster") and is_number(column.dtype):
            value = value.cast(pl.Float64)
        columns[name] = raw[name] if name == "id" else value
    columns["status"] = _status(design, columns["event"]).cast(pl.UInt8)
    if design.binary:
        # Cases have their event at the horizon, 0, and everyone else is followed beyond it.
        columns["time"] = 1 - columns["event"]
    if design.stratified:
        parts = [columns[name] for name in design.subject_like("stratum_")]
        columns["stratum"] = pl.concat_str(parts, separator="\x1f")
    return columns


def _status(design: Design, event: pl.Expr) -> pl.Expr:
    if not design.competing:
        return event != 0
    if not isinstance(design.cause, str):
        censored = event == 0
    elif design.censored is None:
        censored = event.str.to_lowercase().is_in(CENSORED_LABELS)
    else:
        censored = event == design.censored
    return (
        pl.when(censored).then(CENSORED).when(event == design.cause).then(CASE).otherwise(COMPETING)
    )


def required(design: Design) -> list[str]:
    """The columns without which a subject is missing."""
    return [name for name in design.subject if name not in ("id", "g_time")]


def carried(design: Design) -> list[str]:
    """The vectors that later steps use."""
    names = design.subject_like("weight", "cluster", "covariate_", "g_time")
    return ["time", "status", *names, *["stratum"] * design.stratified]


def at_landmarks(cohorts: Table, design: Design) -> Table:
    """Make each landmark a cohort, and mark who is `eligible` and who is `complete`."""
    if design.landmarks:
        listed = pl.Series("landmark", design.landmarks, clock.dtype_of(design.landmarks))
        cohorts = cohorts.join(Table(listed.to_frame().lazy()), on=[])
    if design.has_landmark:
        cohorts = cohorts.with_columns(start=landmark_time(design))
        cohorts = cohorts.vectors(eligible=lambda c: (c.time > c.start).fill_null(True))
    return cohorts.vectors(
        complete=lambda c: pl.all_horizontal(c[name].is_not_null() for name in required(design))
    )


def key_as_number(design: Design, key: str) -> pl.Expr:
    listed = design.landmarks if key == "landmark" else design.horizons
    dtype = design.keys[key].dtype if key in design.keys else clock.dtype_of(listed)
    return clock.as_typed(pl.col(key), dtype)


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


def is_past(time: pl.Expr, status: pl.Expr, c: Row, design: Design) -> pl.Expr:
    """Whether follow-up has ended by the horizon. Such subjects come first in time order."""
    if design.censored_at_horizon == "control":
        return (time < c.cutoff_low) | ((time <= c.cutoff) & (status != CENSORED))
    return time <= c.cutoff


def if_eligible(c: Row, design: Design, mask: pl.Expr) -> pl.Expr:
    return mask & c.eligible if design.has_landmark else mask


def in_time_order(cohorts: Table, design: Design) -> Table:
    """Keep the eligible, complete subjects, sorted by time with cases first and censorings last.

    `order` holds their former positions. With events ahead of tied censorings, running sums and
    products over the subjects need no further care for ties.
    """
    cohorts = cohorts.vectors(
        order=lambda c: time_key(c.time, c.status, design).arg_sort(),
        kept=lambda c: if_eligible(c, design, c.complete),
    )
    cohorts = cohorts.vectors(order=lambda c: c.order.filter(c.kept.gather(c.order)))
    cohorts = cohorts.scalars(
        n=lambda c: c.order.len().cast(pl.Int64),
        n_rows=lambda c: c.time.len().cast(pl.Int64),
        n_eligible=lambda c: c.eligible.sum() if design.has_landmark else c.time.len(),
    )
    return cohorts.scalars(
        n_dropped=lambda c: c.n_eligible - c.n, n_ineligible=lambda c: c.n_rows - c.n_eligible
    ).gather(carried(design), "order")


def time_key(time: pl.Expr, status: pl.Expr, design: Design) -> pl.Expr:
    """Integers that sort as (time, status) does, far faster than a sort on two keys."""
    if design.competing:
        return time.rank("dense").cast(pl.Int64) * 3 + (status + 2) % 3
    # A time's bits sort as it does, and its unused sign bit makes room for the status.
    return time.reinterpret(dtype=pl.UInt64) * 2 + (1 - status)


def checked(cohorts: Table, design: Design) -> Table:
    """Add `problem`: the first thing wrong with each cohort's subjects, or null."""
    cohorts = cohorts.scalars(problem=lambda c: pl.coalesce(_problems(c, design)))
    if not isinstance(design.cause, str) or design.subject["event"].dtype == pl.Enum:
        return cohorts
    cohorts = cohorts.scalars(
        has_cause=lambda c: (c.status == CASE).any(),
        has_censored=lambda c: (c.status == CENSORED).any(),
        other_label=lambda c: example(c.event, c.status == COMPETING),
    )
    # A mistyped or unnamed label would otherwise pass for a competing event.
    column, name = cohorts.column, design.subject["event"].name
    other = message(f"`event` column {name!r} has the label '", column("other_label").min())
    no_cause = message(
        other,
        f"' but never {design.cause!r}. Check the spelling of `cause`. "
        "If nobody has that event, cast the column to an Enum that lists it.",
    )
    no_censored = message(
        other,
        f"' but never {design.censored or 'censored'!r}. Name the label of the censored with "
        "`censored=`. If nobody is censored, cast the column to an Enum that lists such a label.",
    )
    return cohorts.with_columns(
        problem=pl.coalesce(
            column("problem"),
            pl.when(~column("has_cause").any()).then(no_cause),
            pl.when(~column("has_censored").any()).then(no_censored),
        )
    )


def _problems(c: Row, design: Design) -> Iterator[pl.Expr]:
    def label(name: str) -> str:
        argument = "outcome" if design.binary and name == "event" else name.split("_")[0]
        return f"`{_ARGUMENTS.get(argument, argument)}` column {design.subject[name].name!r}"

    def value(name: str, bad: pl.Expr, remedy: str) -> pl.Expr:
        return message(f"{label(name)} has the value ", example(c[name], bad), f". {remedy}")

    if not design.binary:
        yield pl.when((c.time.is_null() & (c.event.is_null() | (c.status == CENSORED))).any()).then(
            pl.lit(
                f"{label('time')} is null for a subject without an event. Dropping such subjects "
                "would bias every score. Give their length of follow-up, or derive it from dates "
                "with `time=ph.Dates(start, event_date, until=...)`."
            )
        )
        yield value(
            "time", (c.time < 0) | c.time.is_infinite(), "Times are finite and not negative."
        )
    if design.missing != "drop":
        for name in required(design):
            absent = if_eligible(c, design, c[name].is_null()).any()
            yield pl.when(absent).then(pl.lit(f"{label(name)} has a null or NaN. {DROP_OR_FIX}"))
    if not isinstance(design.cause, str) and design.subject["event"].dtype != pl.Boolean:
        bad, remedy = _bad_codes(c, design)
        yield value("event", bad, remedy)
    if "weight" in design.subject:
        bad = (c.weight < 0) | c.weight.is_infinite()
        yield value("weight", bad, "Weights are finite and not negative.")
    if design.supplied:
        yield value("g_time", (c.g_time < 0) | (c.g_time > 1), "Supply probabilities in [0, 1].")
    for name in design.subject_like("covariate_"):
        if not is_text(design.subject[name].dtype):
            yield value(name, c[name].is_infinite(), "Covariates are finite.")
    too_many = over_limit("subjects in a cohort", "Split the cohort with `by`.")
    yield pl.when(c.time.len() > LIMITS["subjects in a cohort"]).then(pl.lit(too_many))
    if "landmark" in design.keys:
        yield bad_moment(c.start, c.landmark, "landmark", design)
    if "id" in design.subject:
        yield pl.when(c.id.is_null().any()).then(pl.lit(f"{label('id')} has a null. Fill it in."))


_ARGUMENTS = {"g": "at_time", "stratum": "strata", "covariate": "covariates"}


def _bad_codes(c: Row, design: Design) -> tuple[pl.Expr, str]:
    name = design.subject["event"].name
    if design.competing:
        whole = (c.event >= 0) & (c.event % 1 == 0)
        return ~whole, "Event codes are whole numbers, with 0 for censored."
    bad = (c.event != 0) & (c.event != 1)
    if design.binary:
        return bad, f"Use 0/1, or say which value is a case: `outcome=pl.col({name!r}) == ...`."
    return bad, (
        f"If 1 is censored and 2 is the event, as in R, pass `event=pl.col({name!r}) == 2`. "
        "If 0 is censored and the codes are competing events, name one with `cause=`."
    )


def bad_moment(number: pl.Expr, key: pl.Expr, name: str, design: Design) -> pl.Expr:
    valid = (number.is_finite() & (number >= 0)).fill_null(False)
    return pl.when(~valid).then(
        message(
            f"`{name}` column {design.keys[name].name!r} has the value ",
            as_text(key, design.keys[name].dtype),
            ". Use finite values, neither negative nor null.",
        )
    )


def as_text(value: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    text = value.dt.to_string("polars") if dtype == pl.Duration else value.cast(pl.String)
    return text.fill_null("null")
