"""Cases and non-cases sorted by score, and how much of their mass lies below a given score."""

from __future__ import annotations

import polars as pl

from .._table import Row, Table, running_total

_MASSES = {"case": ["case_mass"], "non_case": ["non_case_mass", "control_mass"]}


def ranked(cells: Table, *, keep_order: bool = False) -> Table:
    """Add `case_sorted` and `non_case_sorted`, each sorted once for all metrics."""
    for group, names in _MASSES.items():
        if f"{group}_sorted" not in cells:
            varying = [name for name in names if name in cells]
            cells = _sorted(cells, group, varying, keep_order)
    return cells


def _sorted(cells: Table, group: str, masses: list[str], keep_order: bool) -> Table:
    score, order = f"{group}_score", f"{group}_order"
    if not masses and not keep_order:
        # With no masses to carry along, the much cheaper sort of values will do.
        return cells.with_lists(**{f"{group}_sorted": cells.column(score).list.sort()})
    copies = {f"{group}_sorted": score} | {f"{mass}_sorted": mass for mass in masses}
    cells = cells.vectors(**{order: lambda c: c[score].arg_sort()})
    cells = cells.alias(**copies).gather(copies, order)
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


def mass_below(cells: Table, c: Row, group: str, mass: str, scores: pl.Expr) -> pl.Expr:
    """The mass strictly below each score. Sorted scores are found many times faster."""
    return mass_of_first(cells, c, mass, c[f"{group}_sorted"].search_sorted(scores, "left"))


def mass_from(cells: Table, c: Row, group: str, mass: str, scores: pl.Expr) -> pl.Expr:
    """The mass at or above each score."""
    everything = (
        c[f"{mass}_running"].last() if mass in cells else c[mass] * c[f"{group}_sorted"].len()
    )
    return everything - mass_below(cells, c, group, mass, scores)


def mass_outranked(cells: Table, c: Row, group: str, mass: str, scores: pl.Expr) -> pl.Expr:
    """The mass below each score, with half of the mass tied with it."""
    left, right = (c[f"{group}_sorted"].search_sorted(scores, side) for side in ("left", "right"))  # type: ignore[arg-type]
    if mass not in cells:
        return (left + right) * (c[mass] / 2)
    return (mass_of_first(cells, c, mass, left) + mass_of_first(cells, c, mass, right)) / 2


def unsorted(c: Row, group: str, values: pl.Expr) -> pl.Expr:
    """Values in score order, back in the group's own order."""
    return values.gather(c[f"{group}_order"].arg_sort())
