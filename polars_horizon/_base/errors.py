"""The package's one exception, and how a lazy plan comes to raise it.

An error is a kind, a template and arguments. In a template:

- `{column}` and `{column!r}` are an argument. Users' text is only ever passed this way.
- `{@ci}` names an option of the call, and `{@ci:0.95}` sets it. The value may hold arguments.
- `{which!o}` names the option that the argument `which` holds.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import lru_cache
from string import Formatter
from typing import Any

import polars as pl

Option = Callable[[str, str | None], str]

# In a plan, an error is its message, this mark, and the JSON from which to make it again.
_RECIPE = "\x1e\N{INVISIBLE PLUS}"
_NEWLINE = "\N{SYMBOL FOR NEWLINE}"
# Polars opens its error with "Invalid argument ", and then quotes our text.
_OPENING, _RECIPE_LINE = "or data: ", "\nFor ph.horizon_errors(): "
_QUOTED = re.compile(f"Invalid argument {_OPENING}(.*)((?:{re.escape(_RECIPE_LINE)}.*)+)")
_FORMATTER = Formatter()


def _in_python(name: str, value: str | None) -> str:
    return f"`{name}`" if value is None else f"`{name}={value}`"


class HorizonError(ValueError):
    """The input is invalid. The message names the column, a bad value and the remedy.

    Attributes:
        kind: A short name for what is wrong, such as "repeated_id".
        arguments: What the message quotes, by name. Values found in the data are text.
    """

    __module__ = "polars_horizon"

    def __init__(self, kind: str, template: str, /, **arguments: Any) -> None:
        self.kind, self.template, self.arguments = kind, template, arguments
        super().__init__(self.worded(_in_python))

    def worded(self, option: Option, template: str | None = None) -> str:
        """The message, or another template, with options written by `option(name, value)`."""
        return _worded(template or self.template, self.arguments, option)

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = {name: _plain(value) for name, value in self.arguments.items()}
        state = vars(self) | {"args": self.args, "arguments": arguments}
        return HorizonError, (self.kind, ""), state


def _worded(template: str, arguments: Mapping[str, Any], option: Option) -> str:
    parts = []
    for literal, field, spec, conversion in _FORMATTER.parse(template):
        parts.append(literal)
        if field is None:
            continue
        if field.startswith("@") or conversion == "o":
            name = arguments[field] if conversion else field[1:]
            parts.append(option(name, _worded(spec, arguments, option) if spec else None))
        else:
            value = _FORMATTER.convert_field(arguments[field], conversion)
            parts.append(value if isinstance(value, str) else format(value, spec or ""))
    return "".join(parts)


def _plain(value: Any) -> Any:
    """A value that can travel to another process."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value if isinstance(value, str | int | float | None) else str(value)


class _Slot(str):
    """Holds the place of a value from the data."""

    def __repr__(self) -> str:
        return f"'{self}'"


def _around(template: str, known: Mapping[str, Any], found: Sequence[str]) -> list[str]:
    """The words of a message, alternating with the names of the values `found` in the data."""
    slots = {name: _Slot(f"\0{name}\0") for name in found}
    worded = _worded(template, {**known, **slots}, _in_python)
    worded += "".join(f" ({slot})" for slot in slots.values() if slot not in worded)
    return re.split(f"\0({'|'.join(found)})\0", worded) if found else [worded]


def problem(kind: str, template: str, /, **arguments: Any) -> pl.Expr:
    """A `HorizonError` for a plan to raise. It is null when an argument from the data is."""
    known = {name: _plain(v) for name, v in arguments.items() if not isinstance(v, pl.Expr)}
    found = [name for name in arguments if name not in known]
    parts = _around(template, known, found)
    parts[-1] += _RECIPE + json.dumps([kind, template, known, found])
    if not found:
        return text(parts[0])
    return message(*(arguments[part] if k % 2 else part for k, part in enumerate(parts)))


def prefaced(template: str, problem: pl.Expr) -> pl.Expr:
    """The same problem, after words that say where it is."""
    return message(_worded(template, {}, _in_python), problem, _RECIPE + json.dumps(template))


# Most texts recur, and making a literal is slow.
text: Callable[[str], pl.Expr] = lru_cache(maxsize=1024)(pl.lit)


def message(*parts: str | pl.Expr) -> pl.Expr:
    """Join text and values, to null when any value is null."""
    return pl.concat_str([text(part) if isinstance(part, str) else part for part in parts])


def example(values: pl.Expr, bad: pl.Expr) -> pl.Expr:
    """One of the bad values, the same in any row order; null when there is none."""
    return values.filter(bad).cast(pl.String).fill_null("null").min()


def passes(problem: pl.Expr) -> pl.Expr:
    """True where the problem is null. Elsewhere the query fails and quotes the problem."""
    # Polars has no raising expression. But it quotes a bad rule for ambiguous times in full, on the
    # first line of its error, so the problem is passed as one.
    lines = problem.str.replace_all("\n", _NEWLINE, literal=True)
    lines = lines.str.replace_all(_RECIPE, _RECIPE_LINE, literal=True)
    rule = message(_OPENING, lines, "\nThe rest does not apply")
    # Each row needs a time of its own. With a literal, only the first row's rule is read.
    times = pl.when(problem.is_not_null()).then(datetime(2000, 1, 1))
    return times.dt.replace_time_zone("CET", ambiguous=rule).is_null()


def guard(frame: pl.LazyFrame, problem: pl.Expr) -> pl.LazyFrame:
    """Make every query on the frame fail if any of its rows has a problem.

    Only an aggregate filter survives all optimisations. It buffers its input, so guard
    small frames.
    """
    return frame.filter(passes(problem.min()))


@contextmanager
def horizon_errors() -> Iterator[None]:
    """Within this block, bad data in any query raises `HorizonError`, not an error of Polars.

    The lazy results of this package do so by themselves. This serves the expressions, and queries
    that go on through `group_by`, `concat` or `collect_all`.

    Example:
        >>> query = cohort.lazy().with_columns(time=-1).horizon.auc(horizon=4)
        >>> try:
        ...     with ph.horizon_errors():
        ...         pl.collect_all([query])
        ... except ph.HorizonError as error:
        ...     print(error)
        `time` column 'time' has the value -1.0. Times are finite and not negative.
    """
    try:
        yield
    except pl.exceptions.PolarsError as error:
        found = _QUOTED.search(str(error))
        if found is None:
            raise
        raise _rebuilt(found[1].replace(_NEWLINE, "\n"), found[2]) from None


def _rebuilt(worded: str, recipes: str) -> HorizonError:
    (kind, template, known, found), *prefaces = map(json.loads, recipes.split(_RECIPE_LINE)[1:])
    template = "".join(reversed(prefaces)) + template
    parts = _around(template, known, found)
    values = re.fullmatch("(.*?)".join(map(re.escape, parts[::2])), worded, re.DOTALL)
    if values is None:  # The data held one of our marks.
        return HorizonError(kind, "{text}", text=worded)
    known.update(zip(parts[1::2], values.groups(), strict=True))
    return HorizonError(kind, template, **known)


class CheckedLazyFrame(pl.LazyFrame):
    """A LazyFrame that runs within `horizon_errors`. Most of its methods give another."""

    @classmethod
    def of(cls, frame: pl.LazyFrame) -> pl.LazyFrame:
        checked = frame.clone()
        checked.__class__ = cls
        return checked


for _name in dir(pl.LazyFrame):
    if _name in ("collect", "execute") or _name.startswith("sink_"):
        setattr(CheckedLazyFrame, _name, horizon_errors()(getattr(pl.LazyFrame, _name)))
