"""Cases and non-cases sorted by score, and how much of their mass lies below a given score.

Scores are sorted as integer keys in the same order, which is nearly twice as fast as floats.
Searches are given sorted keys, which they find many times faster.
"""

from __future__ import annotations

import polars as pl

from .._vectors.formulas import running_total
from .._vectors.table import Row, Table

_MASSES = {"case": ["case_mass"], "non_case": ["non_case_mass", "control_mass"]}


def key(score: pl.Expr) -> pl.Expr:
    return _order_negatives(score.reinterpret(dtype=pl.Int64))


def from_key(keys: pl.Expr) -> pl.Expr:
    return _order_negatives(keys).reinterpret(dtype=pl.Float64)


def _order_negatives(bits: pl.Expr) -> pl.Expr:
    """The bits of negative floats run backwards. Reversing them also makes -0.0 equal to 0.0."""
    return pl.when(bits < 0).then(pl.lit(-(2**63), pl.Int64) - bits).otherwise(bits)


def with_keys(table: Table, score: str, name: str) -> Table:
    """Add `key(score)`, which costs nothing in rows whose scores are all positive."""
    bits = table.column(score).list.eval(pl.element().reinterpret(dtype=pl.Int64))
    table = table.with_lists(**{name: bits})
    return table.replace_where("is_signed", **{name: lambda c: _order_negatives(c[name])})


def ranked(cells: Table, *, keep_order: bool = False) -> Table:
    """Add the keys `case_sorted` and `non_case_sorted`, each sorted once for all metrics."""
    for group, names in _MASSES.items():
        if f"{group}_sorted" not in cells:
            varying = [name for name in names if name in cells]
            cells = _sorted(cells, group, varying, keep_order)
    return cells


def _sorted(cells: Table, group: str, masses: list[str], keep_order: bool) -> Table:
    keys, order = f"{group}_sorted", f"{group}_order"
    cells = with_keys(cells, f"{group}_score", keys)
    if not masses and not keep_order:
        # With no masses to carry along, the much cheaper sort of values will do.
        return cells.with_lists(**{keys: cells.column(keys).list.sort()})
    copies = {f"{mass}_sorted": mass for mass in masses}
    cells = cells.vectors(**{order: lambda c: c[keys].arg_sort()})
    cells = cells.alias(**copies).gather([keys, *copies], order)
    for mass in masses:
        cells = _with_running_total(cells, mass)
    return cells


def _with_running_total(cells: Table, mass: str) -> Table:
    return cells.vectors(**{f"{mass}_running": lambda c: running_total(c[f"{mass}_sorted"])})


def sorted_mass(cells: Table, mass: str) -> str:
    """The name of a mass in score order."""
    return f"{mass}_sorted" if mass in cells else mass


def mass_of_first(cells: Table, c: Row, mass: str, count: pl.Expr) -> pl.Expr:
    return c[f"{mass}_running"].gather(count) if mass in cells else c[mass] * count


def mass_of_rest(cells: Table, c: Row, group: str, mass: str, count: pl.Expr) -> pl.Expr:
    """The mass of a group without its `count` lowest members."""
    size = c[f"{group}_sorted"].len()
    everything = c[f"{mass}_running"].last() if mass in cells else c[mass] * size
    return everything - mass_of_first(cells, c, mass, count)


def with_counts_below(cells: Table, keys: str) -> Table:
    """Add `case_below` and `non_case_below`, the number of each strictly below each of the keys."""
    return cells.vectors(
        case_below=lambda c: c.case_sorted.search_sorted(c[keys], "left"),
        non_case_below=lambda c: c.non_case_sorted.search_sorted(c[keys], "left"),
    )


def with_outranked(cells: Table, group: str, other: str, mass: str) -> Table:
    """Add `{group}_outranks`: for each member, the other group's mass below it and half of ties."""
    own, others, name = f"{group}_sorted", f"{other}_sorted", f"{group}_outranks"
    cells = cells.vectors(below=lambda c: c[others].search_sorted(c[own], "left"))
    if "case_outranks" not in cells:
        cells = cells.scalars(has_ties=lambda c: _has_ties(c[own], c[others], c.below))
    cells = cells.vectors(**{name: lambda c: mass_of_first(cells, c, mass, c.below)})

    def with_ties(c: Row) -> pl.Expr:
        up_to = mass_of_first(cells, c, mass, c[others].search_sorted(c[own], "right"))
        return (c[name] + up_to) / 2

    return cells.replace_where("has_ties", **{name: with_ties})


def _has_ties(own: pl.Expr, others: pl.Expr, below: pl.Expr) -> pl.Expr:
    inside = below.search_sorted(others.len(), "left").first()
    return (others.gather(below.head(inside)) == own.head(inside)).any()


def unsorted(c: Row, group: str, values: pl.Expr) -> pl.Expr:
    """Values in score order, back in the group's own order."""
    return values.gather(c[f"{group}_order"].arg_sort())
