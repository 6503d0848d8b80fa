"""The package's one exception, and how a lazy plan comes to raise it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from string import Formatter
from typing import Any

import polars as pl

_OPEN, _CLOSE = "HorizonError: ", " (polars_horizon)"
# Starts each problem that further cohorts could put right, which `distribute` goes by.
NO_COHORT = "No cohort has "


class HorizonError(ValueError):
    """The input is invalid. The message names the column, a bad value and the remedy."""

    __module__ = "polars_horizon"

    def __init__(self, kind: str, template: str | None = None, /, **arguments: Any) -> None:
        parts = [kind] if template is None else _parts(template, arguments)
        super().__init__("".join(map(str, parts)))
        self.kind, self.arguments = kind, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return HorizonError, self.args, vars(self)


def _parts(template: str, arguments: dict[str, Any]) -> Iterator[str | pl.Expr]:
    """`{name}` is an argument. `{@ci}` names an option of the call, and `{@ci:0.95}` sets it."""
    formatter = Formatter()
    for literal, field, spec, conversion in formatter.parse(template):
        yield literal
        if field is None:
            continue
        if field.startswith("@"):
            yield f"`{field[1:]}={spec}`" if spec else f"`{field[1:]}`"
        elif isinstance(value := arguments[field], pl.Expr):
            yield value
        else:
            yield format(formatter.convert_field(value, conversion), spec or "")


def problem(kind: str, template: str, /, **arguments: Any) -> pl.Expr:
    """A `HorizonError` for a plan to raise. It is null when an argument from the data is."""
    return message(*_parts(template, arguments))


# Most texts recur, and making a literal is slow.
text: Callable[[str], pl.Expr] = lru_cache(maxsize=1024)(pl.lit)


def message(*parts: str | pl.Expr) -> pl.Expr:
    """Join text and values into a problem, which is null when any value is null."""
    return pl.concat_str([text(part) if isinstance(part, str) else part for part in parts])


def example(values: pl.Expr, bad: pl.Expr) -> pl.Expr:
    """One of the bad values, the same in any row order; null when there is none."""
    return values.filter(bad).cast(pl.String).fill_null("null").min()


def passes(problem: pl.Expr) -> pl.Expr:
    """True where the problem is null. Elsewhere the query fails and quotes the problem."""
    # Polars has no raising expression, but a failed cast prints its input.
    return message(_OPEN, problem, _CLOSE).cast(pl.Int8).is_null()


def guard(frame: pl.LazyFrame, problem: pl.Expr) -> pl.LazyFrame:
    """Make every query on the frame fail if any of its rows has a problem.

    Only an aggregate filter survives all optimisations. It buffers its input, so guard
    small frames.
    """
    return frame.filter(passes(problem.min()))


@contextmanager
def horizon_errors() -> Iterator[None]:
    """Turn the failure of a guard back into a `HorizonError`."""
    try:
        yield
    except pl.exceptions.PolarsError as error:
        found = re.search(f'values: \\["{_OPEN}(.*?){re.escape(_CLOSE)}', str(error), re.DOTALL)
        if found is None:
            raise
        raise HorizonError(found[1]) from None
