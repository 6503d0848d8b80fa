"""The arguments shared by every method that reads predictions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Literal, TypedDict, cast

from .censoring import Censoring
from .clock import Moment
from .columns import IntoColumn, IntoColumns
from .dates import Dates
from .event_log import EventLog


class Vocabulary(TypedDict, total=False):
    """Shared arguments (an expression serves wherever a column does):
    risk: Higher means riskier, as does a later level of an Enum. A column; a list or selector of
        columns, one model each; `{horizon: column}`; an Array or List column with an entry per
        listed horizon; `ph.Survival(...)`; or `{model: any of these}`.
    time: Follow-up, as a number or Duration; or `ph.Dates(...)` or `ph.EventLog(...)`, which also
        give `event`.
    event: Boolean or 0/1, where 0 is censored. Other codes need `cause`.
    entry: When a subject comes under observation, on the scale of `time`, or as a date with
        `ph.Dates`. It is at risk at t if `entry < t <= time`.
    outcome: A binary outcome, instead of `time`, `event` and `horizon`. It is the column
        "outcome" in a frame that has that, and no "time".
    horizon: A column, or one or more numbers, timedeltas or texts such as "30d".
    model: The column or columns that name the model, if the frame has them.
    id: The subject, if the frame has it. Long data needs it, or `id=None`, which rules out
        pairing subjects across models and horizons.
    by: Columns that define separate cohorts, each with its own censoring curve. With "model"
        among them, each model is scored on its own rows.
    landmark: A column or values, each its own cohort of those with `time > landmark`.
        Horizons then run from the landmark.
    cause: The event of interest. Other events compete with it.
    censored: The labels or codes that mean censored. Without it, "censored" and 0 do.
    controls: "non_cases", or "event_free" to leave competing events out of the controls.
    censoring: `ph.KaplanMeier(...)`, `ph.ByRisk()`, `ph.Cox(...)`, `ph.Supplied(...)` or
        `ph.Mature()`. Left out, it is Kaplan-Meier, and by risk for calibration and under `entry`.
    censored_at_horizon: A subject censored exactly at the horizon is "unknown" or a "control".
        "auto" is "unknown", except where that would leave no control.
    weight: Sampling weights.
    cluster: The independent unit, for intervals.
    repeat: A column that numbers repeats of cross-validation, to average over.
    missing: For a null, NaN or absent value: "raise"; "drop" the subject from its cohort;
        or "skip_model", which nulls the model that lacks a risk.
    """

    time: IntoColumn | Dates | EventLog
    event: IntoColumn
    entry: IntoColumn | None
    outcome: IntoColumn | None
    horizon: IntoColumn | Moment | Iterable[Moment | str] | None
    model: IntoColumns | None
    id: IntoColumns | None
    by: IntoColumns | None
    landmark: IntoColumn | Moment | Iterable[Moment | str] | None
    cause: int | str | None
    censored: str | int | Sequence[str] | Sequence[int] | None
    controls: Literal["non_cases", "event_free"]
    censoring: Censoring | None
    censored_at_horizon: Literal["auto", "unknown", "control"]
    weight: IntoColumn | None
    cluster: IntoColumns | None
    repeat: IntoColumn | None
    missing: Literal["raise", "drop", "skip_model"]


def unshared(  # type: ignore[no-untyped-def]
    *,
    time="time",
    event="event",
    entry=None,
    outcome=None,
    horizon="horizon",
    model="model",
    id="id",
    by=None,
    landmark=None,
    cause=None,
    censored=None,
    controls="non_cases",
    censoring=None,
    censored_at_horizon="auto",
    weight=None,
    cluster=None,
    repeat=None,
    missing="raise",
    **others,
) -> dict[str, object]:
    """The arguments other than these. The defaults are in a signature so that Jedi shows them."""
    return others


DEFAULTS = cast(Vocabulary, unshared.__kwdefaults__)

CHOICES = {
    "controls": ("non_cases", "event_free"),
    "censored_at_horizon": ("auto", "unknown", "control"),
    "missing": ("raise", "drop", "skip_model"),
}


def is_default(options: Vocabulary, name: str) -> bool:
    value, default = dict(options)[name], dict(DEFAULTS)[name]
    return value is default or (isinstance(value, str) and value == default)
