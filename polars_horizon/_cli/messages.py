"""Errors in the command line's own terms."""

from __future__ import annotations

import re
from collections.abc import Callable

from .._input.vocabulary import DEFAULTS


class UsageError(Exception):
    """The flags or the files are wrong. The message already speaks of flags."""


_SAME_NAME = "|".join(
    [*DEFAULTS, "risk|metrics|ci|band|average|bins|window|compare|reference|seed|strata|thresholds"]
)
# Python in a library message, and what does the same here. Earlier entries go first.
_TRANSLATIONS: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"`(event|outcome)=pl\.col\(.*?\) == (.*?)`": r"--case \2",
    r"`(model|id|horizon)=None`": r"--no-\1",
    r"`horizon` is None": "--no-horizon is given",
    r"`horizon=\[1, 5\]`": "--horizon 1 5, or with a unit (s, min, h, d, w, y), --horizon 90d",
    r"Rename the key, as in `.*?`": "Rename that column in the file",
    r"`\w+=\{horizon: column\}`": "--risk COLUMN@TIME ...",
    r"`\{model: column\}`": "--risk MODEL=COLUMN ...",
    r"`(time=)?ph\.Dates.*?`": "--dates",
    r"`(ph\.Survival\(column, times=\.\.\.\)|times)`": "--survival-times",
    r"`ph\.Survival.*?`": "--survival",
    r"`(ph\.Supplied.*?|at_time|at_horizon)`": "--supplied",
    r"`(ph\.Cox.*?|covariates)`": "--cox",
    r"`ph\.Bootstrap.*?`|`(ci=ph\.Bootstrap.*?|replicates)`": "--bootstrap",
    r"`(KaplanMeier\(data=\.\.\.\)|data)`": "--censoring-data",
    r"`ph\.EventWeighted.*?`": "--average event-weighted",
    r"`ph\.(Uniform|Piecewise|Discrete).*?`": lambda found: f"--average {found[1].lower()}",
    r"`breaks`": "--average-times",
    r"`(start|end)`": r"\1 of --average-times",
    r"use `auc`": "use --metrics auc",
    r"Use timedeltas and Durations throughout, or numbers throughout": (
        "Write times with a unit throughout, as in --horizon 365d, or with none. "
        "--unit gives one to columns of numbers, but not to times in flags"
    ),
    r"Cast it to Boolean, as in (--case).*": r"Name the value of a case with \1.",
    r"(needs a probability for each horizon.*)": r"\1 To judge only ranks, pass --metrics auc.",
    rf"""`({_SAME_NAME})(?:=["']?(.*?)["']?)?`""": (
        lambda found: f"--{found[1].replace('_', '-')} {found[2] or ''}".rstrip()
    ),
}


def in_flags(message: str) -> str:
    """A library message, with each Python argument replaced by its flag."""
    for python, flag in _TRANSLATIONS.items():
        message = re.sub(python, flag, message)
    return message
