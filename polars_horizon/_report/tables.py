"""Results as tables for print."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from .._metrics import METRICS
from .._plot.text import key_text
from .blocks import Table, Value

_UNDEFINED = "\N{EN DASH}"


def estimates_table(
    caption: str, result: pl.DataFrame, keys: list[str], metrics: list[str]
) -> Table:
    """A column for each metric, and one for its p-value if the result has any."""
    has_p = "p_value" in result.columns
    titles = [title for name in metrics for title in [METRICS[name].title, *["p"] * has_p]]
    found: dict[tuple[str, ...], dict[str, list[Value]]] = {}
    for key, row in zip(_key_rows(result, keys), result.iter_rows(named=True), strict=True):
        p_value = [Value(_p_value(row["p_value"]))] if has_p else []
        found.setdefault(key, {})[row["metric"]] = [_estimate(row), *p_value]
    rows = [(key, [v for name in metrics for v in cells[name]]) for key, cells in found.items()]
    return Table(caption, keys, titles, rows)


def plain_table(
    caption: str, result: pl.DataFrame, keys: list[str], titles: Mapping[str, str]
) -> Table:
    """The columns named in `titles`. Rows that would read the same appear once."""
    values = ([Value(_text(value)) for value in row] for row in result[list(titles)].iter_rows())
    rows = dict.fromkeys(zip(_key_rows(result, keys), map(tuple, values), strict=True))
    return Table(caption, keys, list(titles.values()), [(key, list(row)) for key, row in rows])


def _key_rows(result: pl.DataFrame, keys: Sequence[str]) -> list[tuple[str, ...]]:
    columns = [key_text(result[key]).to_list() for key in keys]
    return [tuple(column[k] for column in columns) for k in range(result.height)]


def _estimate(row: Mapping[str, Any]) -> Value:
    if row.get("lower") is not None:
        return Value(_text(row["estimate"]), f"{_text(row['lower'])} to {_text(row['upper'])}")
    return Value(_text(row["estimate"]), "" if row["status"] == "ok" else _text(row["status"]))


def _p_value(value: float | None) -> str:
    return _UNDEFINED if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def _text(value: float | str | None) -> str:
    if value is None:
        return _UNDEFINED
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return f"{value:,}"
    # Small differences keep two digits that mean something.
    digits = f"{value:#.2g}" if 1e-12 < abs(value) < 0.01 else f"{value:z,.3f}"
    return digits.replace("-", "\N{MINUS SIGN}")
