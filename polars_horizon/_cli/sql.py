"""The flags that hold SQL expressions: --with, --where and --fail-if."""

from __future__ import annotations

import re
from argparse import ArgumentTypeError
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from .columns import Kind, Wanted
from .messages import UsageError

# Text in single quotes and the name of a function are no columns.
_TOKEN = r"""'[^']*'|\w+\s*\(|"([^"]+)"|\b([^\W\d]\w*)"""
_VALUE = "polars_horizon value"


class Definition(NamedTuple):
    """`NAME=EXPRESSION`."""

    name: str
    expression: str

    @classmethod
    def parse(cls, text: str) -> Definition:
        name, _, expression = (part.strip() for part in text.partition("="))
        if not name or not expression:
            raise ArgumentTypeError(f'{text!r} is not NAME=EXPRESSION, as in "risk=percent / 100".')
        return cls(name, expression)


def mentioned(flag: str, expression: str) -> list[Wanted]:
    """Each word that may be a column. Polars can only tell once it has the columns' types."""
    words = (quoted or bare for quoted, bare in re.findall(_TOKEN, expression))
    return [Wanted(word, flag, Kind.ANY, optional=True) for word in words if word]


def traced(
    wanted: list[Wanted], definitions: Sequence[Definition]
) -> tuple[list[Wanted], list[Definition]]:
    """What to read from a file, and the definitions that make the wanted columns from that."""
    needed: list[Definition] = []
    for definition in reversed(definitions):
        users = [column for column in wanted if column.is_called(definition.name)]
        if users:
            needed.insert(0, definition)
            wanted = [
                *(column for column in wanted if column not in users),
                *(column._replace(optional=True) for column in users if column.is_pattern),
                *mentioned("--with", definition.expression),
            ]
    return wanted, needed


def defined(frame: pl.LazyFrame, definitions: Sequence[Definition]) -> pl.LazyFrame:
    for name, expression in definitions:
        frame = _with_value(frame, "--with", expression)
        frame = frame.with_columns(pl.col(_VALUE).alias(name)).drop(_VALUE)
    return frame


def kept(frame: pl.LazyFrame, conditions: Sequence[str]) -> pl.LazyFrame:
    for condition in conditions:
        truth(frame.clear(), "--where", condition)
        frame = frame.sql(f"SELECT * FROM self WHERE ({condition})")
    return frame


def truth(frame: pl.LazyFrame, flag: str, condition: str) -> pl.Series:
    """Whether each row satisfies the condition, or null where that is unknown."""
    values = _with_value(frame, flag, condition).collect()[_VALUE]
    if values.dtype != pl.Boolean:
        raise UsageError(
            f"{flag} {condition!r} gives {values.dtype}, not true or false. Compare it with "
            'something, as in "age >= 65" or "site <> \'test\'".'
        )
    return values


def _with_value(frame: pl.LazyFrame, flag: str, expression: str) -> pl.LazyFrame:
    query = f'SELECT *, ({expression}) AS "{_VALUE}" FROM self'
    try:
        # Some mistakes in types only show when a query runs.
        frame.clear().sql(query).collect()
    except pl.exceptions.PolarsError as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        if flag != "--fail-if":  # The frame has only some of the file's columns.
            reason = reason.partition("; valid columns")[0]
        raise UsageError(
            f"Cannot compute {flag} {expression!r}: {reason}. In SQL, text goes in 'single "
            'quotes\', and an unusual column name in "double quotes".'
        ) from None
    return frame.sql(query)
