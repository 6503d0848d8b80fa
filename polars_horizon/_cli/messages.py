"""Errors in the command line's own terms."""

from __future__ import annotations

import re
from collections.abc import Mapping

from .._base.errors import HorizonError


class UsageError(Exception):
    """The flags or the files are wrong. The message already speaks of flags."""


# Options whose flag has another name.
_FLAGS = {
    "at_time": "--supplied",
    "at_horizon": "--supplied",
    "breaks": "--average-times",
    "censoring": "the censoring flags",
    "covariates": "--cox",
    "data": "--censoring-data",
    "event_date": "--dates",
    "method": "--pool-method",
    "metric": "--metrics",
    "pool": "a pooling flag",
    "replicates": "--bootstrap",
    "start": "--dates",
    "times": "--survival-times",
}
# Values that a flag stands for, by how they start.
_VALUES = {
    "pl.col(": "--case",
    "ph.Bootstrap": "--bootstrap",
    "ph.ByRisk": "--by-risk",
    "ph.Cox": "--cox",
    "ph.Dates": "--dates",
    "ph.Discrete": "--average discrete",
    "ph.EventLog": "--events",
    "ph.EventWeighted": "--average event-weighted",
    "ph.Folds": "--pool-folds",
    "ph.Imputations": "--pool-imputations",
    "ph.KaplanMeier": "--kaplan-meier",
    "ph.Mature": "--mature",
    "ph.Mean": "--pool-mean",
    "ph.Piecewise": "--average piecewise",
    "ph.RandomEffects": "--pool-random",
    "ph.Supplied": "--supplied",
    "ph.Survival(column, times": "--survival-times",
    "ph.Survival": "--survival",
    "ph.Uniform": "--average uniform",
}
_MAPPINGS = {"{horizon: column}": "COLUMN@TIME", "{model: column}": "MODEL=COLUMN"}
_NO_LABEL = "--event column {column!r} has no label {label!r}, only ones such as {example!r}. "
# Kinds of error whose remedy differs in a shell.
_TEMPLATES = {
    "durations_and_numbers": (
        "{duration!o} has a unit, but {number!o} is a plain number. Write times with a unit "
        "throughout, as in --horizon 365d, or with none. --unit gives one to columns of numbers, "
        "but not to times in flags."
    ),
    "entry_with_censoring": (
        "With --entry, subjects are weighted by the cohort's own risk sets. Of the censoring "
        "flags, keep only --kaplan-meier, --by-risk and --strata."
    ),
    "event_not_binary": (
        "--event column {column!r} has the value {value}. If 1 is censored and 2 is the event, as "
        "in R, pass --case 2. If 0 is censored and the codes are competing events, name one with "
        "--cause. If it means missing, pass --na '{column}={value}'."
    ),
    "key_named_as_result": (
        "The result has its own column {column!r}, so a key cannot be called that. "
        "Copy it under another name with --with NEW={column}, and use that."
    ),
    "label_not_an_event": (
        "--event column {column!r} has the label {value!r}, which would count as a competing "
        "event. Add it to --censored, pass --na '{column}={value}' if the outcome is unknown, or "
        "rename it if it is an event."
    ),
    "mixed_times": "{option!o} has times with a unit and without. Use one kind.",
    "mixed_time_zones": (
        "{zoned!r} has a time zone and {plain!r} has none, so they cannot be compared. Name the "
        "zone of a column as in --with \"{plain}={plain} AT TIME ZONE 'Europe/London'\", which "
        "needs Polars 2.1, or that of a typed moment as in 2024-12-31T18:00+01:00."
    ),
    "needs_curves": (
        "antolini_c compares whole survival curves. Name a column of lists with --risk and their "
        "grid with --survival-times, or use harrell_c."
    ),
    "no_cohort_cause_label": _NO_LABEL + "Check the spelling of --cause.",
    "no_cohort_censored_label": _NO_LABEL + "Name the right one with --censored.",
    "one_probability_for_horizons": (
        "{purpose} needs a probability for each horizon, but column {column!r} would serve {count} "
        "horizons. Use --risk COLUMN@TIME for each, or, to judge only ranks, --metrics auc."
    ),
    "outcome_not_boolean": "--outcome column {column!r} holds text. Name a case with --case.",
    "text_event": (
        "--event column {column!r} holds text. Name the label of the event with --case or, if "
        "others compete with it, with --cause; and those of the censored with --censored."
    ),
    "unordered_risk": (
        "--risk column {column!r} holds text. If it is grades, list them after --levels, from the "
        "lowest risk to the highest. If it is numbers, add "
        "--with '{column}=CAST({column} AS DOUBLE)'."
    ),
    "wrong_type": "{option!o} column {column!r} has type {dtype}. Save it as {wanted}.",
}


def in_flags(error: HorizonError, given: Mapping[str, object]) -> str:
    """The message, in terms of the flags that were `given`."""
    stand_ins = {}
    if given.get("dates"):
        stand_ins = {"time": "--dates", "until": "the last value of --dates"}
    elif given.get("events"):
        stand_ins = {"time": "--scored-at"}

    def spelled(option: str, value: str | None) -> str:
        return stand_ins[option] if value is None and option in stand_ins else flag(option, value)

    return error.worded(spelled, without_python(_TEMPLATES.get(error.kind, error.template)))


def without_python(text: str) -> str:
    """The library's own words, with a flag for each `ph.Object(...)` or `option=value` in them."""
    text = re.sub(r"`(ph\.[^`]*)`", lambda code: _flag_for(code[1]) or code[0], text)
    return re.sub(r"`(\w+)=([^`]*)`", lambda code: flag(code[1], code[2] or None), text)


def flag(option: str, value: str | None = None) -> str:
    """What a shell user types for an option, and for a value that is written as in Python."""
    name = _FLAGS.get(option, f"--{option.replace('_', '-')}")
    if value is None or value == "True":
        return name
    if value in ("None", "False"):
        return f"--no-{name.removeprefix('--')}"
    items = (item.strip("\"'") for item in _MAPPINGS.get(value, value).strip("[]").split(", "))
    return _flag_for(value) or " ".join([name, *items])


def _flag_for(code: str) -> str | None:
    spelled = next((flag for start, flag in _VALUES.items() if code.startswith(start)), None)
    # As in `ph.Imputations('imp')`.
    column = re.fullmatch(r"ph\.\w+\('(.*)'\)", code)
    return f"{spelled} {column[1]}" if spelled and column else spelled
