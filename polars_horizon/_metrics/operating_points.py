"""Measures at one point of the ROC curve, which a threshold or a budget chooses.

A budget is a share of some group's mass, flagged from the highest score down. Subjects tied at
the cut-off share what is left of it. The cut-off is then an estimate too: a subject who uses up
budget moves it, at the rate at which the measure changes between a smaller and a larger budget.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from .._cells.cells import Cells
from .._cells.ranking import Ranked, from_key, key
from .._cells.sizes import Sizes
from .._vectors.formulas import ratio
from .._vectors.values import Formula, Reader, Scalar, Vector
from .base import Definition, Score
from .parameters import COUNT, NUMBER, PROBABILITY, SHARE
from .thresholds import MEASURES, Confusion, Cuts, Measure, Part, Who, group, listed, summed

_BUDGETS: dict[str, Who] = {
    "top": "population",
    "count": "heads",
    "sensitivity": "cases",
    "specificity": "controls",
}
_IF_EMPTY = {"cases": "no_cases", "controls": "no_controls"}
_ROUNDING = 1e-12


class _Budget(NamedTuple):
    who: Who
    share: Scalar
    window: Scalar
    tables: list[Confusion]  # at the budget, less the window, and plus it


def at_threshold(cells: Cells, threshold: float) -> Confusion:
    return Confusion(cells, listed(cells, (threshold,)), partial(cells.sheet.entry, index=0))


def _budget(cells: Cells, kind: str, value: float) -> _Budget:
    who = _BUDGETS[kind]
    members = group(cells, who)
    mass, wanted = members.mass, 1 - value if kind == "specificity" else value
    share = cells.scalar(
        lambda c: (
            (value / c[mass.total]).clip(0, 1) if kind == "count" else pl.lit(wanted, pl.Float64)
        )
    )

    def half_width(c: Reader) -> pl.Expr:
        """It holds about k^(2/3) of the k subjects on the budget's smaller side."""
        side, size = (
            pl.min_horizontal(c[share], 1 - c[share]),
            c[mass.total] ** 2 / mass.dot(c, c[mass]),
        )
        return side * (1.5 / (side * size).cbrt()).clip(upper_bound=1)

    window = cells.scalar(half_width)
    steps = pl.lit(pl.Series([0.0, -1.0, 1.0]))
    amounts = cells.vector(lambda c: (c[share] + steps * c[window].fill_nan(0.0)) * c[mass.total])
    cuts = _spending(cells, cells.shared(Ranked, members), amounts, generous=kind == "specificity")
    tables = [Confusion(cells, cuts, partial(cells.sheet.entry, index=k)) for k in range(3)]
    return _Budget(who, share, window, tables)


def _spending(cells: Cells, ranked: Ranked, amounts: Vector, *, generous: bool) -> Cuts:
    """Where a budget is met exactly, a `generous` rule flags everyone above the next member."""
    mass = ranked.mass

    def last_flagged(c: Reader) -> pl.Expr:
        rest = c[mass.total] * (1 - _ROUNDING if generous else 1 + _ROUNDING) - c[amounts]
        padded = c[ranked.keys].append(c[ranked.keys].last().fill_null(0))
        return padded.gather(mass.count_within(c, rest))

    keys = cells.vector(last_flagged)

    def share_of_tied(c: Reader) -> pl.Expr:
        above = mass.of_rest(c, c[ranked.n_below(keys, or_tied=True)])
        return ratio(c[amounts] - above, mass.of_rest(c, c[ranked.n_below(keys)]) - above)

    part = pl.element()
    rounded = pl.when(part < 1e-9).then(0.0).when(part > 1 - 1e-9).then(1.0).otherwise(part)
    shares = cells.sheet.mapped(cells.vector(share_of_tied), rounded)

    def thresholds(c: Reader) -> pl.Expr:
        lowest = c[keys]
        if generous:
            everyone = cells.shared(Ranked, cells.everyone)
            scores = c[everyone.keys].filter(c[everyone.mass] > 0)
            above = scores.append(key(pl.lit(math.inf, pl.Float64))).gather(
                scores.search_sorted(lowest, "right")
            )
            lowest = pl.when(c[shares] > 0).then(lowest).otherwise(above)
        return from_key(lowest) + c[cells.everyone.scores.offset]

    return Cuts(keys, cells.vector(thresholds), shares)


def _score(measure: Measure | None, cells: Cells, **point: float) -> Score:
    """Without a measure, the cut-off itself."""
    [(kind, value)] = point.items()
    if kind == "threshold":
        table = cells.shared(at_threshold, value)
        return measure.score(table) if measure else Score(table.threshold, influence=[])
    budget = cells.shared(_budget, kind, value)
    table, members = budget.tables[0], group(cells, budget.who)
    total = members.total
    score = measure.score(table) if measure else Score(table.threshold)

    def moved(side: int) -> Formula:
        def slope(c: Reader) -> pl.Expr:
            ends = [measure.estimate(t) if measure else t.threshold for t in budget.tables[1:]]
            # At the very end of the range a measure may be undefined, and one side has to do.
            low, high = (c[end].fill_nan(None) for end in ends)
            change = pl.coalesce(
                (high - low) / 2, high - c[score.estimate], c[score.estimate] - low
            )
            return change / c[budget.window] * (c[budget.share] - side) / c[total]

        return slope

    by_cut_off: dict[Part, Formula] = {(budget.who, side): moved(side) for side in (True, False)}
    slopes = summed(measure.slopes(table, score.estimate) if measure else {}, by_cut_off)
    empty = _IF_EMPTY.get(budget.who, "no_subjects")
    size = cells.scalar(lambda c: cells.shared(Sizes).effective(c, c[total], members.mass))

    def near_cut_off(c: Reader) -> pl.Expr:
        return 2 * c[size] * pl.min_horizontal(c[budget.share], 1 - c[budget.share])

    # A cut-off among a few cases or controls is as uncertain as the measure at it.
    if measure is None or budget.who in _IF_EMPTY:
        score = score._replace(
            size=score.size or size.read,
            basis=near_cut_off,
            curved=lambda c: 1 / near_cut_off(c).clip(2).sqrt(),
        )
    return score._replace(
        undefined=lambda c: {empty: c[total] == 0} | score.undefined(c),
        influence=table.influence(slopes),
    )


def _definition(name: str, title: str, **facts: Any) -> Definition:
    general = Definition(
        name,
        title,
        partial(_score, MEASURES.get(name)),
        "logit",
        better="higher",
        is_count=True,
        jumps=True,
        needs_probability=False,
        parameters={"threshold": NUMBER, **dict.fromkeys(_BUDGETS, SHARE), "count": COUNT},
        needs_one_parameter=True,
    )
    return replace(general, **facts)


AT_A_POINT = [
    _definition("sensitivity", "Sensitivity"),
    _definition("specificity", "Specificity"),
    _definition("ppv", "PPV"),
    _definition("npv", "NPV"),
    _definition("lift", "Lift", scale="log", reference_value=1, is_count=False),
    _definition("flagged", "Share flagged", better=None),
    _definition("cutoff", "Cut-off", scale="identity", better=None, is_count=False, jumps=False),
    _definition(
        "net_benefit",
        "Net benefit",
        scale="identity",
        reference_value=0,
        is_count=False,
        needs_probability=True,
        parameters={"threshold": PROBABILITY},
    ),
]
