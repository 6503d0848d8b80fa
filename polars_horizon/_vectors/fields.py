"""From a sheet's formulas to one expression, whose row is a struct."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import cast

import polars as pl

from .schedule import Node, scheduled
from .values import Scalar, Value, Vector


class Fields:
    """Handles on the fields of the struct, or on what was `computed` to stand in their place."""

    def __init__(self, computed: Mapping[str, Value]) -> None:
        self._computed = computed

    def scalar(self, name: str) -> Scalar:
        return cast(Scalar, self._computed.get(name, Scalar(name, frozenset())))

    def vector(self, name: str) -> Vector:
        return cast(Vector, self._computed.get(name, Vector(name, frozenset())))


@lru_cache(maxsize=1024)
def field(name: str) -> pl.Expr:
    return pl.element().struct.field(name)


def expression(row: pl.Expr, nodes: Mapping[Value, Node], result: Value) -> pl.Expr:
    """Each stage turns the struct into another, which has just the fields that later ones read."""
    steps, needed = [field(result.name)], [result]
    for stage in reversed(scheduled(nodes, needed, frozenset()).stages):
        fields = {v.name: nodes[v].expression if v in stage else field(v.name) for v in needed}
        steps.insert(0, pl.struct(value.alias(name) for name, value in fields.items()))
        passed_on = [value for value in needed if value not in stage]
        needed = [*passed_on, *(read for value in stage for read in nodes[value].inputs)]
    # Inside `list.eval`, the steps run as on a frame, away from the caller's groups.
    return row.implode().list.eval(_in_turn(steps)).list.first()


def _in_turn(steps: list[pl.Expr]) -> pl.Expr:
    """Polars works out a step's types again for each step after it, so steps nest in runs."""
    if len(steps) == 1:
        return steps[0]
    run, rows = math.ceil(len(steps) / 4), pl.element().implode()
    for first in range(0, len(steps), run):
        rows = rows.list.eval(_in_turn(steps[first : first + run]))
    return rows.explode()
