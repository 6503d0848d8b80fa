"""The shared arguments, spelled out in the signature and help of a function with `**options`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from typing import Any

from .._input.vocabulary import DEFAULTS, Vocabulary


def spell_out(function: Callable[..., Any], shared: Iterable[str] = DEFAULTS) -> None:
    """Put these shared arguments in place of `**options`."""
    signature, defaults = inspect.signature(function), dict(DEFAULTS)
    own = {name: p for name, p in signature.parameters.items() if name != "options"}
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=defaults[name])
        for name in shared
        if name not in own
    ]
    vars(function)["__signature__"] = signature.replace(parameters=[*own.values(), *added])


def document(function: Callable[..., Any]) -> None:
    """Spell out all the shared arguments, and explain them in the docstring."""
    spell_out(function)
    explained = inspect.cleandoc(f"\n    {Vocabulary.__doc__}")
    function.__doc__ = f"{inspect.getdoc(function)}\n\n{explained}"


def refuse_unknown(function: Callable[..., Any], names: Iterable[str]) -> None:
    for name in names:
        if name not in inspect.signature(function).parameters:
            raise TypeError(f"{function.__name__}() got an unexpected keyword argument {name!r}")
