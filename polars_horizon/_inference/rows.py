"""Formulas on the vectors of a table that already has all its rows."""

from __future__ import annotations

from .._vectors.layout import Layer
from .._vectors.sheet import Sheet
from .._vectors.table import Table
from .._vectors.values import Value, Vector


class Rows(Sheet):
    """A sheet whose one layer is the table."""

    def __init__(self, table: Table) -> None:
        self._table, self._names = table, table.columns
        self.given = Layer(table)
        super().__init__(self.given)

    def with_values(self, **values: Value) -> Table:
        """The table with these columns added or replaced."""
        columns: dict[str, Value] = {
            name: self.given.vector(name) if name in self._table else self.given.scalar(name)
            for name in self._names
        }
        return self.table(columns | values)

    def spread(self) -> Vector:
        return self.given.vector("spread")
