"""A sheet of formulas. Each gives a handle, under a name that nothing else can have.

Nothing is computed until `table` or `expression` asks for it, and then only what that needs. A
value varies along the axes of whatever its formula reads, and is computed once for each point on
those.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from typing import TypeVar

import polars as pl

from . import callbacks, fields
from .layout import POINT, Layer, Layout, Step
from .schedule import Node
from .table import Table, emptied
from .values import Axes, Formula, NeedsVectors, Reader, Scalar, Value, Vector

V = TypeVar("V", bound=Value)


class Sheet:
    """`layers` bring the rows. In a join, the earlier one streams and the later is looked up.

    A sheet without layers reads the fields of a struct, and gives an `expression`.
    """

    def __init__(self, *layers: Layer) -> None:
        self._layers = layers
        self._column = _column if layers else fields.field
        self._nodes: dict[Value, Node] = {}
        self.calls_python = False

    def vector(self, formula: Formula) -> Vector:
        c = Reader(_unpacked)
        body = formula(c)
        return self._add(Vector, self._packed(c).list.eval(body), c)

    def scalar(self, formula: Formula) -> Scalar:
        # A formula that reads only scalars runs on whole columns, which is quicker.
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
        """A vector from a formula that sees whole columns, in which a vector is a List.

        It varies along the axes of the values `beside` it too, as if it had read them.
        """
        c = Reader(self._whole)
        return self._add(Vector, formula(c), c, beside)

    def of_lists(self, formula: Formula, *beside: Value) -> Scalar:
        """A scalar, in the same way. It sees every row, so it can also compare them."""
        c = Reader(self._whole)
        return self._add(Scalar, formula(c), c, beside)

    def mapped(self, vector: Vector, of_element: pl.Expr) -> Vector:
        return self.lists(lambda c: c[vector].list.eval(of_element))

    def only_where(self, condition: Scalar, vector: Vector) -> Vector:
        """The vector in the rows where the condition holds, and an empty one in the others."""
        return self.lists(lambda c: emptied(c[vector], unless=c[condition]))

    def where(self, condition: Scalar, formula: Formula, otherwise: Vector) -> Vector:
        """The formula in the rows where the condition holds. Other rows cost nothing."""
        c, holds = Reader(_unpacked), self._whole(condition)
        body = formula(c)
        row = _pack(
            emptied(self._whole(v), unless=holds) if isinstance(v, Vector) else self._whole(v)
            for v in c.used
        )
        chosen = pl.when(holds).then(row.list.eval(body)).otherwise(self._whole(otherwise))
        c.used |= dict.fromkeys([condition, otherwise])
        return self._add(Vector, chosen, c)

    def gather(self, vector: Vector, at: Vector) -> Vector:
        return self.vector(lambda c: c[vector].gather(c[at]))

    def without_nulls(self, formula: Formula) -> Vector:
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

        def called(c: Reader) -> pl.Expr:
            row = pl.struct(c[value].alias(str(k)) for k, value in enumerate(inputs))
            return row.map_batches(call, return_dtype=dtype, is_elementwise=True)

        together = self.of_lists(called)
        return [self.lists(partial(_field, together, name)) for name in dtype.to_schema()]

    def point(self, vector: Vector) -> Scalar:
        """A vector's entries along a new axis. A sheet has one, so such vectors must line up."""
        axes = frozenset({POINT}).union(*(layer.axes for layer in self._layers))
        return self._named(Scalar, axes, Node(self._column(vector.name), (vector,), is_point=True))

    def table(self, columns: Mapping[str, Value], before_points: Step | None = None) -> Table:
        """The keys of all layers, and these values. `before_points` may sort the rows."""
        return Layout(self._layers, self._nodes, before_points).table(columns)

    def expression(self, row: pl.Expr, result: Value) -> pl.Expr:
        """A value, from a struct expression whose fields are the data."""
        return fields.expression(row, self._nodes, result)

    def _add(self, kind: type[V], body: pl.Expr, c: Reader, beside: Sequence[Value] = ()) -> V:
        axes = frozenset[str]().union(*(value.axes for value in (*c.used, *beside)))
        return self._named(kind, axes, Node(body, tuple(c.used)))

    def _named(self, kind: type[V], axes: Axes, node: Node) -> V:
        value = kind(f"v{len(self._nodes)}", axes)
        self._nodes[value] = node
        return value

    def _packed(self, c: Reader) -> pl.Expr:
        return _pack_named(self._column, tuple(value.name for value in c.used))

    def _whole(self, value: Value) -> pl.Expr:
        return self._column(value.name)


def _pack(columns: Iterable[pl.Expr]) -> pl.Expr:
    """`list.eval` sees a single column, so its inputs travel in a one-element list of structs."""
    return pl.concat_list(pl.struct(columns))  # `pl.list` would copy a batch of one row


# Building expressions is a third of a small call's time, and the next three recur.
@lru_cache(maxsize=1024)
def _column(name: str) -> pl.Expr:
    return pl.col(name)


@lru_cache(maxsize=1024)
def _pack_named(column: Callable[[str], pl.Expr], names: tuple[str, ...]) -> pl.Expr:
    return _pack(map(column, names))


@lru_cache(maxsize=4096)
def _unpacked(value: Value) -> pl.Expr:
    packed = fields.field(value.name)
    return packed.explode(keep_nulls=False) if isinstance(value, Vector) else packed.first()


def _field(struct: Scalar, name: str, c: Reader) -> pl.Expr:
    return c[struct].struct.field(name)
