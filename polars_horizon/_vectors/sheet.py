"""A sheet of formulas. Each gives a handle, under a name that nothing else can have.

Nothing is computed until `table` asks for it, and then only what that needs. A value varies along
the axes of whatever its formula reads, and `layout.py` computes it once for each point on those.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TypeVar

import polars as pl

from . import callbacks
from .layout import POINT, Layer, Layout, Node, Step
from .table import Table, emptied, packed, unpacked
from .values import Axes, Formula, NeedsVectors, Reader, Scalar, Value, Vector

V = TypeVar("V", bound=Value)


class Sheet:
    """`layers` bring the rows. In a join, the earlier one streams and the later is looked up."""

    def __init__(self, *layers: Layer) -> None:
        self._layers = layers
        self._column = layers[0].table.column
        self._nodes: dict[Value, Node] = {}
        self.calls_python = False

    def vector(self, formula: Formula) -> Vector:
        c = Reader(_unpacked)
        body = formula(c)
        return self._add(Vector, self._packed(c).list.eval(body), c)

    def scalar(self, formula: Formula) -> Scalar:
        try:
            c = Reader(self._whole, vectors=False)
            return self._add(Scalar, formula(c), c)
        except NeedsVectors:
            c = Reader(_unpacked)
            body = formula(c)
            return self._add(Scalar, self._packed(c).list.agg(body), c)

    def like(self, values: Sequence[Value], formula: Formula) -> Value:
        """A vector if any of the values is one, and otherwise a scalar."""
        is_vector = any(isinstance(value, Vector) for value in values)
        return self.vector(formula) if is_vector else self.scalar(formula)

    def lists(self, formula: Formula, *beside: Value) -> Vector:
        """A vector from a formula that sees List columns. It varies as `beside` do, at least."""
        return self._of_columns(Vector, formula, beside)

    def of_lists(self, formula: Formula, *beside: Value) -> Scalar:
        return self._of_columns(Scalar, formula, beside)

    def where(self, condition: Scalar, formula: Formula, otherwise: Vector) -> Vector:
        """The formula in the rows where the condition holds. Other rows cost nothing."""
        c, holds = Reader(_unpacked), self._column(condition.name)
        body = formula(c)
        columns = {value: self._column(value.name) for value in c.used}
        row = pl.struct(
            emptied(column, unless=holds) if isinstance(value, Vector) else column
            for value, column in columns.items()
        )
        chosen = pl.when(holds).then(pl.concat_list(row).list.eval(body))
        c.used |= dict.fromkeys([condition, otherwise])
        return self._add(Vector, chosen.otherwise(self._column(otherwise.name)), c)

    def gather(self, vector: Vector, at: Vector) -> Vector:
        return self.vector(lambda c: c[vector].gather(c[at]))

    def kept(self, formula: Formula) -> Vector:
        """A formula's entries that are not null. This is far faster than a filter."""
        c = Reader(_unpacked)
        body = formula(c)
        return self._add(Vector, self._packed(c).list.eval(body).list.drop_nulls(), c)

    def sorted(self, vector: Vector) -> Vector:
        """Twice as fast as `sort` in a formula."""
        return self.lists(lambda c: c[vector].list.sort())

    def entry(self, vector: Vector, index: int) -> Scalar:
        return self.of_lists(lambda c: c[vector].list.get(index, null_on_oob=True))

    def in_numpy(
        self, function: callbacks.Function, *inputs: Value, outputs: int = 1
    ) -> list[Vector]:
        """Vectors of floats from a function that is handed many rows at once, as arrays."""
        self.calls_python = True
        dtype = pl.Struct({str(k): pl.List(pl.Float64) for k in range(outputs)})
        call = partial(callbacks.map_rows, function, dtype)

        def mapped(c: Reader) -> pl.Expr:
            row = pl.struct(c[value].alias(str(k)) for k, value in enumerate(inputs))
            return row.map_batches(call, return_dtype=dtype, is_elementwise=True)

        together = self.of_lists(mapped)
        return [self.lists(partial(_field, together, name)) for name in dtype.to_schema()]

    def point(self, vector: Vector) -> Scalar:
        """A vector's entries along a new axis. A sheet has one, so such vectors must line up."""
        axes = frozenset({POINT}).union(*(layer.axes for layer in self._layers))
        return self._named(Scalar, axes, Node(self._column(vector.name), (vector,), is_point=True))

    def table(self, columns: Mapping[str, Value], before_points: Step | None = None) -> Table:
        """The keys of all layers, and these values. `before_points` may sort the rows."""
        return Layout(self._layers, self._nodes, before_points).table(columns)

    def _of_columns(self, kind: type[V], formula: Formula, beside: Sequence[Value]) -> V:
        c = Reader(self._whole)
        expression = formula(c)
        axes = frozenset[str]().union(*(value.axes for value in (*c.used, *beside)))
        return self._named(kind, axes, Node(expression, tuple(c.used)))

    def _add(self, kind: type[V], expression: pl.Expr, c: Reader) -> V:
        axes = frozenset[str]().union(*(value.axes for value in c.used))
        return self._named(kind, axes, Node(expression, tuple(c.used)))

    def _named(self, kind: type[V], axes: Axes, node: Node) -> V:
        value = kind(f"v{len(self._nodes)}", axes)
        self._nodes[value] = node
        return value

    def _packed(self, c: Reader) -> pl.Expr:
        return packed(self._column, tuple(value.name for value in c.used))

    def _whole(self, value: Value) -> pl.Expr:
        return self._column(value.name)


def _unpacked(value: Value) -> pl.Expr:
    return unpacked(value.name, isinstance(value, Vector))


def _field(struct: Scalar, name: str, c: Reader) -> pl.Expr:
    return c[struct].struct.field(name)
