"""From a sheet's formulas to a plan: a table for each set of axes, joined to the finer ones."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from .schedule import Node, scheduled
from .table import Table
from .values import Axes, Scalar, Value, Vector

POINT = "point"
Step = Callable[[pl.LazyFrame], pl.LazyFrame]


class Layer(NamedTuple):
    """Rows that the data brings along some axes, and the keys that tell them apart."""

    table: Table
    axes: Axes = frozenset()
    keys: Sequence[str] = ()

    def scalar(self, name: str) -> Scalar:
        return Scalar(name, self.axes)

    def vector(self, name: str) -> Vector:
        return Vector(name, self.axes)


class _Part:
    """The table for one set of axes."""

    def __init__(self) -> None:
        self.wanted: dict[Value, None] = {}
        self.stages: list[list[Value]] = []
        self.given: list[Value] = []
        self.imports: dict[Axes, list[Value]] = {}


class Layout:
    def __init__(
        self, layers: Sequence[Layer], nodes: Mapping[Value, Node], before_points: Step | None
    ) -> None:
        self._layers = {layer.axes: layer for layer in layers}
        self._nodes, self._before_points = nodes, before_points
        self._cells = frozenset[str]().union(*self._layers)
        self._parts: defaultdict[Axes, _Part] = defaultdict(_Part)
        self._readers: Counter[Axes] = Counter()
        self._tables: dict[Axes, Table] = {}

    def table(self, columns: Mapping[str, Value]) -> Table:
        finest = self._cells.union(*(value.axes for value in columns.values()))
        self._parts[finest].wanted |= dict.fromkeys(columns.values())
        # Finer tables say what they need from coarser ones, which are then built first.
        order: list[Axes] = []
        while waiting := [axes for axes in self._parts if axes not in order]:
            order.append(max(waiting, key=len))
            self._trace(order[-1])
        for axes in reversed(order):
            table = self._build(axes)
            if self._readers[axes] > 1:
                table = self._select(table, axes, list(self._parts[axes].wanted))
                table = table.pipe(pl.LazyFrame.cache)
            self._tables[axes] = table
        names = {name: value.name for name, value in columns.items()}
        table = self._tables[finest].select(*self._keys(finest), **names)
        vectors = (name for name, value in columns.items() if isinstance(value, Vector))
        return Table(table.frame, frozenset(vectors), table.known)

    def _keys(self, axes: Axes) -> list[str]:
        layers = [layer for layer in self._layers.values() if layer.axes <= axes]
        return list(dict.fromkeys(key for layer in layers for key in layer.keys))

    def _trace(self, axes: Axes) -> None:
        part = self._parts[axes]
        part.stages, inputs = scheduled(self._nodes, part.wanted, axes)
        part.given = [value for value in inputs if value.axes == axes]
        coarser = [value for value in inputs if value.axes != axes]
        if POINT in axes:
            self._trace_points(part, coarser)
            return
        sources = self._sources(axes, coarser)
        part.imports = {source: [] for source in sources}
        for value in coarser:
            # A scalar rides along with a table that is joined anyway.
            riding = (source for source in reversed(sources) if value.axes <= source)
            part.imports[value.axes if value.axes in sources else next(riding)].append(value)
        for source, values in part.imports.items():
            self._ask(source, values)

    def _trace_points(self, part: _Part, coarser: list[Value]) -> None:
        vectors: list[Value] = [value for value in coarser if isinstance(value, Vector)]
        part.given += [value for value in coarser if value not in vectors]
        self._ask(self._cells, [self._unexploded(value) for value in part.given])
        if vectors:
            part.imports = {self._cells: vectors}
            self._ask(self._cells, vectors)

    def _unexploded(self, value: Value) -> Value:
        return self._nodes[value].inputs[0] if POINT in value.axes else value

    def _ask(self, source: Axes, values: list[Value]) -> None:
        self._parts[source].wanted |= dict.fromkeys(values)
        self._readers[source] += 1

    def _sources(self, axes: Axes, values: list[Value]) -> list[Axes]:
        """The coarser tables to join. A vector comes straight from its own, to be copied once."""
        keys = set(self._layers[axes].keys) if axes in self._layers else set()
        finer_first = sorted(values, key=lambda value: -len(value.axes))
        sources = list(dict.fromkeys(v.axes for v in finer_first if isinstance(v, Vector)))
        for value in finer_first:
            if not any(value.axes <= source for source in sources):
                sources.append(value.axes)
        for layer in self._layers.values():
            if layer.axes < axes and not keys.union(*map(self._keys, sources)) >= {*layer.keys}:
                sources.append(layer.axes)
        # The first table streams, so the sources follow the order of their layers.
        return sorted(sources, key=lambda source: [not layer <= source for layer in self._layers])

    def _build(self, axes: Axes) -> Table:
        part = self._parts[axes]
        pieces = [
            (self._select(self._tables[source], source, values), self._keys(source))
            for source, values in part.imports.items()
        ]
        if POINT in axes:
            pieces.insert(0, (self._exploded(part), self._keys(axes)))
        elif (layer := self._layers.get(axes)) is not None:
            own = layer.table
            if pieces:
                own = own.select(*dict.fromkeys([*layer.keys, *(v.name for v in part.given)]))
            pieces.insert(0, (own, list(layer.keys)))
        table, keys = pieces[0]
        for other, its_keys in pieces[1:]:
            table = table.join(other, [key for key in its_keys if key in keys])
            keys = [*keys, *its_keys]
        for stage in part.stages:
            table = table.with_columns(**{v.name: self._nodes[v].expression for v in stage})
        return table

    def _exploded(self, part: _Part) -> Table:
        columns = {value.name: self._unexploded(value).name for value in part.given}
        keys, cells = self._keys(self._cells), self._tables[self._cells]
        columns = {name: source for name, source in columns.items() if name not in keys}
        if vectors := part.imports.get(self._cells):
            load = pl.max_horizontal(pl.col(vector.name).list.len() for vector in vectors)
            cells, columns = cells.with_columns(load=load), columns | {"load": "load"}
        cells = cells.select(*keys, **columns)
        if self._before_points is not None:
            cells = cells.pipe(self._before_points)
        points = cells.explode(*(value.name for value in part.given if POINT in value.axes))
        return points.in_batches(pl.col("load")) if vectors else points

    def _select(self, table: Table, axes: Axes, values: list[Value]) -> Table:
        return table.select(*dict.fromkeys([*self._keys(axes), *(v.name for v in values)]))
