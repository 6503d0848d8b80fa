"""Errors in the command line's own terms."""

from __future__ import annotations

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
    "metric": "--metrics",
    "pool": "--pool-mean or --pool-random",
    "replicates": "--bootstrap",
    "start": "--dates",
    "times": "--survival-times",
}
# Values that a flag stands for, by how they start. `{}` is the option's own flag.
_VALUES = {
    "True": "{}",
    "{horizon: column}": "{} COLUMN@TIME",
    "{model: column}": "{} MODEL=COLUMN",
    "pl.col(": "--case",
    "ph.Bootstrap(": "--bootstrap",
    "ph.Cox(": "--cox",
    "ph.Dates(": "--dates",
    "ph.EventLog(": "--events",
    "ph.KaplanMeier(": "--kaplan-meier",
    "ph.Mature(": "--mature",
    "ph.Mean(": "--pool-mean",
    "ph.RandomEffects(": "--pool-random",
    "ph.Supplied(": "--supplied",
    "ph.Survival(column, times": "--survival-times",
    "ph.Survival(": "--survival",
}
_NO_LABEL = "--event column {column!r} has no label {label!r}, only ones such as {example!r}. "
# Kinds of error whose remedy differs in a shell.
_TEMPLATES = {
    "durations_and_numbers": (
        "{duration!o} has a unit, but {number!o} is a plain number. Write times with a unit "
        "throughout, as in --horizon 365d, or with none. --unit gives one to columns of numbers, "
        "but not to times in flags."
    ),
    "event_not_binary": (
        "--event column {column!r} has the value {value}. If 1 is censored and 2 is the event, as "
        "in R, pass --case 2. If 0 is censored and the codes are competing events, name one with "
        "--cause."
    ),
    "key_named_as_result": (
        "The result has its own column {column!r}, so a key cannot be called that. "
        "Rename that column in the file."
    ),
    "label_not_an_event": (
        "--event column {column!r} has the label {value!r}, which would count as a competing "
        "event. Add it to --censored, list it after --na if the outcome is unknown, or rename it "
        "if it is an event."
    ),
    "mixed_times": "{option!o} has times with a unit and without. Use one kind.",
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
    "wrong_type": "{option!o} column {column!r} has type {dtype}. Save it as {wanted}.",
}


def in_flags(error: HorizonError) -> str:
    return error.worded(flag, _TEMPLATES.get(error.kind))


def flag(option: str, value: str | None = None) -> str:
    """What a shell user types for an option, and for a value that is written as in Python."""
    name = _FLAGS.get(option, f"--{option.replace('_', '-')}")
    if value is None:
        return name
    if value == "None":
        return f"--no-{option}"
    for start, spelled in _VALUES.items():
        if value.startswith(start):
            return spelled.format(name)
    return " ".join([name, *(item.strip("\"'") for item in value.strip("[]").split(", "))])
