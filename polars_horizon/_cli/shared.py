"""The shared options that need no translation, read from the library's own declaration."""

from __future__ import annotations

import inspect
import re
from typing import NamedTuple, get_type_hints

from .._input.columns import IntoColumn, IntoColumns
from .._input.vocabulary import CHOICES, Vocabulary


class Option(NamedTuple):
    help: str
    takes_several: bool
    choices: tuple[str, ...] | None  # None if it names columns


def _plain_options() -> dict[str, Option]:
    entries = re.findall(r"(?ms)^(\w+): (.*?)(?=^\w|\Z)", inspect.getdoc(Vocabulary) or "")
    helps = {name: " ".join(text.split()) for name, text in entries}
    return {
        name: Option(helps.get(name, ""), hint == IntoColumns | None, CHOICES.get(name))
        for name, hint in get_type_hints(Vocabulary).items()
        # --case changes what --outcome stands for.
        if name != "outcome"
        and (name in CHOICES or hint in (IntoColumn | None, IntoColumns | None))
    }


# Each is a flag of the same name, whose value is passed on as it is.
PLAIN_OPTIONS = _plain_options()
