"""Results as tables for print."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from .._plot.text import in_words, metric_title
from .blocks import Row, Table, Value
from .words import UNDEFINED, capital, number

Labels = Mapping[str, Sequence[str]]  # The titles of the leading columns, and each row's text.


def estimates_table(
    caption: str,
    result: pl.DataFrame,
    headings: Sequence[str],
    labels: Labels,
    metrics: Sequence[str],
) -> Table:
    """A column for each metric, and one for its p-value if the result has any."""
    has_p = "p_value" in result.columns
    found: dict[tuple[str, tuple[str, ...]], dict[str, list[Value]]] = {}
    for key, row in zip(_keys(headings, labels), result.iter_rows(named=True), strict=True):
        p_value = [Value(_p_value(row["p_value"]))] if has_p else []
        found.setdefault(key, {})[row["metric"]] = [estimate(row), *p_value]
    absent = [Value(UNDEFINED)] * (1 + has_p)
    rows = (
        (heading, (key, [value for name in metrics for value in cells.get(name, absent)]))
        for (heading, key), cells in found.items()
    )
    titles = [title for name in metrics for title in [metric_title(name), *["p"] * has_p]]
    return Table(caption, list(labels), titles, _grouped(rows))


def plain_table(
    caption: str, headings: Sequence[str], labels: Labels, columns: Mapping[str, Iterable[Any]]
) -> Table:
    """Columns of numbers, text or values. Rows that would read the same appear once."""
    values = zip(*([_value(value) for value in column] for column in columns.values()), strict=True)
    distinct = dict.fromkeys(zip(_keys(headings, labels), values, strict=True))
    rows = ((heading, (key, list(row))) for (heading, key), row in distinct)
    return Table(caption, list(labels), list(columns), _grouped(rows))


def estimate(row: Mapping[str, Any], name: str = "", text: Callable[[Any], str] = number) -> Value:
    """An estimate over its interval, or over why it has none. A curve's columns have a `name`."""
    value, prefix = row[name or "estimate"], name and f"{name}_"
    if row.get(f"{prefix}lower") is not None:
        return Value(text(value), f"{text(row[f'{prefix}lower'])} to {text(row[f'{prefix}upper'])}")
    is_usual = row["status"] in ("ok", "no_interval", "needs_bootstrap")
    return Value(text(value), "" if is_usual else in_words(row["status"]))


def _keys(headings: Sequence[str], labels: Labels) -> list[tuple[str, tuple[str, ...]]]:
    return [(h, tuple(column[k] for column in labels.values())) for k, h in enumerate(headings)]


def _grouped(rows: Iterable[tuple[str, Row]]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for heading, row in rows:
        groups.setdefault(capital(heading), []).append(row)
    return groups


def _value(value: Value | str | float | None) -> Value:
    if isinstance(value, Value):
        return value
    return Value(value if isinstance(value, str) else number(value))


def _p_value(value: float | None) -> str:
    return UNDEFINED if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"
