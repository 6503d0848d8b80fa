"""Typed handles on the columns of a `Sheet`, and the formulas that read them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import polars as pl

Axes = frozenset[str]


@dataclass(frozen=True)
class Value:
    """A column, and the axes along which it varies within a cohort."""

    name: str
    axes: Axes

    def read(self, c: Reader) -> pl.Expr:
        return c.take(self)


class Scalar(Value):
    """One number, flag or text in each row."""


class Vector(Value):
    """A list in each row, such as an entry for each subject."""


class Columns(Protocol):
    """Handles on the data that a sheet starts from."""

    def scalar(self, name: str) -> Scalar: ...
    def vector(self, name: str) -> Vector: ...


class Readable(Protocol):
    def read(self, c: Reader) -> pl.Expr: ...


class NeedsVectors(Exception):
    """A formula that was tried on whole columns of scalars has to run in each row."""


class Reader:
    """What a formula is given: `c[handle]` is that scalar or vector in the current row."""

    def __init__(self, as_expression: Callable[[Value], pl.Expr], *, vectors: bool = True) -> None:
        self._as_expression, self._vectors = as_expression, vectors
        self.used: dict[Value, None] = {}

    def __getitem__(self, item: Readable) -> pl.Expr:
        return item.read(self)

    def take(self, value: Value) -> pl.Expr:
        if isinstance(value, Vector) and not self._vectors:
            raise NeedsVectors
        self.used[value] = None
        return self._as_expression(value)

    def length(self, size: Scalar) -> pl.Expr:
        """The length of a vector that the formula makes from scalars."""
        if not self._vectors:
            raise NeedsVectors
        return self[size]


Formula = Callable[[Reader], pl.Expr]
# Statuses, each with the condition under which it applies. The first that holds is given.
Conditions = Callable[[Reader], dict[str, pl.Expr]]


def pick(c: Reader, value: Value, step: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
    """Some entries of a vector. A scalar stands for all entries alike, and is left as it is."""
    return step(c[value]) if isinstance(value, Vector) else c[value]
