"""Column arguments resolved to expressions with a name and a type."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, cast

import polars as pl

from .._base.errors import HorizonError

Frame = pl.DataFrame | pl.LazyFrame
IntoColumn = str | pl.Expr
IntoColumns = IntoColumn | Sequence[IntoColumn]

CENSORED_LABELS = ["censored", "0"]
# Labels that are seldom meant as an event, in lower case and without punctuation or spaces.
_NO_EVENT = (
    "^(|na|nan|null|none|missing|unk|unknown|not(available|applicable|known|reported|evaluated)"
    "|censored|alive|noevent|lost|losttofollowup|ltfu)$"
)
_OTHER_PLAIN = (pl.Boolean, pl.Binary, pl.Null)


class Column(NamedTuple):
    expr: pl.Expr
    name: str
    dtype: pl.DataType


def named(name: str) -> pl.Expr:
    """The column with exactly this name, which `pl.col` might read as a pattern."""
    is_pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return pl.col(f"^{pl.escape_regex(name)}$" if is_pattern else name)


def is_number(dtype: pl.DataType) -> bool:
    # An empty or wholly null column has no type of its own.
    return dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)


def as_string(value: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if isinstance(dtype, pl.Struct):
        parts = (
            as_string(value.struct.field(f.name), cast(pl.DataType, f.dtype)) for f in dtype.fields
        )
        return pl.concat_str(parts, separator=", ")
    if dtype == pl.Duration:
        return value.dt.to_string("polars")
    return value.bin.encode("hex") if dtype == pl.Binary else value.cast(pl.String)


def is_plain(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype.is_temporal() or is_text(dtype) or dtype in _OTHER_PLAIN


def is_text(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, pl.Categorical, pl.Enum)


def seldom_an_event(label: pl.Expr) -> pl.Expr:
    return label.str.to_lowercase().str.replace_all(r"[\W_]", "").str.contains(_NO_EVENT)


class Source:
    """The caller's frame and its schema."""

    def __init__(self, frame: Frame, title: str = "the frame") -> None:
        self.title = title
        self.frame = frame.lazy()
        self.schema = frame.collect_schema()

    def columns(self, argument: str, given: IntoColumns | None) -> list[Column]:
        """Every column that names, expressions or selectors stand for."""
        if given is None:
            return []
        if isinstance(given, str):
            if given not in self.schema:
                raise self._absent(argument, repr(given))
            return [Column(named(given), given, self.schema[given])]
        if isinstance(given, pl.Expr):
            return self._expand(argument, given)
        if not isinstance(given, Iterable):
            raise HorizonError(
                "not_a_column",
                "{option!o} takes a column name or an expression, not {value!r}.",
                option=argument,
                value=given,
            )
        items = list(given)
        if not all(isinstance(item, str | pl.Expr) for item in items):
            raise HorizonError(
                "values_for_column",
                "{option!o} takes column names or expressions, not the values of a {given}. Add "
                "them to the frame, and name that column.",
                option=argument,
                given=type(given).__name__,
            )
        return [column for item in items for column in self.columns(argument, item)]

    def keys(self, argument: str, given: IntoColumns | None) -> list[Column]:
        """Columns whose values name groups."""
        wanted = "text or numbers"
        return [require(argument, c, is_plain, wanted) for c in self.columns(argument, given)]

    def column(
        self,
        argument: str,
        given: IntoColumn,
        accepts: Callable[[pl.DataType], bool] = is_plain,
        wanted: str = "plain values",
    ) -> Column:
        found = self.columns(argument, given)
        if len(found) != 1:
            raise HorizonError(
                "not_one_column",
                "{option!o} takes one column, but got {count}.",
                option=argument,
                count=len(found),
            )
        return require(argument, found[0], accepts, wanted)

    def _expand(self, argument: str, expr: pl.Expr) -> list[Column]:
        empty = pl.LazyFrame(schema=self.schema)
        try:
            schema = empty.select(expr).collect_schema()
        except pl.exceptions.ColumnNotFoundError:
            raise self._absent(argument, str(expr)) from None
        if len(schema) == 1:
            return [Column(expr, *next(iter(schema.items())))]
        if expr.meta.is_column_selection():
            return self.columns(argument, schema.names())
        together = pl.struct(expr).struct
        return [Column(together.field(name), name, dtype) for name, dtype in schema.items()]

    def _absent(self, argument: str, what: str) -> HorizonError:
        names = self.schema.names()
        shown = ", ".join(map(repr, names[:12])) + (", ..." if len(names) > 12 else "")
        hint = _HINTS.get(argument, "")
        return HorizonError(
            "absent_column",
            "{option!o} needs column {column}, which {table} lacks. It has {columns}. "
            "Name the right one with {option!o}" + hint + ".",
            option=argument,
            column=what,
            table=self.title,
            columns=shown,
        )


_HINTS = {
    "time": ", or use {@outcome} for a binary outcome",
    "horizon": ", or list the horizons, as in {@horizon:[1, 5]}",
}


def require(
    argument: str, column: Column, accepts: Callable[[pl.DataType], bool], wanted: str
) -> Column:
    if not accepts(column.dtype):
        raise HorizonError(
            "wrong_type",
            "{option!o} column {column!r} has type {dtype}. Cast it to {wanted}.",
            option=argument,
            column=column.name,
            dtype=column.dtype,
            wanted=wanted,
        )
    return column
