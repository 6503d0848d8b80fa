"""Subjects grouped by predicted risk, with the mean and observed risk of each one's bin."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise
from numbers import Integral, Real

import polars as pl

from .. import _labels
from .._base.errors import HorizonError, example, message
from .._base.limits import check_limit
from .._censoring import kaplan_meier as km
from .._cohort.scores import PRECISIONS
from .._cohort.subjects import CASE, CENSORED, past
from .._input.design import Design
from .._vectors.formulas import ratio, within
from .._vectors.table import Row, Table
from .base import Request


def check_bins(bins: int | Iterable[float]) -> int | list[float]:
    if isinstance(bins, Integral) and not isinstance(bins, bool) and int(bins) > 0:
        check_limit("bins", int(bins), "Use fewer, or `smooth=True`.")
        return int(bins)
    edges = list(bins) if isinstance(bins, Iterable) else []
    numeric = len(edges) > 1 and all(isinstance(edge, Real) for edge in edges)
    if not numeric or not all(low < high for low, high in pairwise(edges)):
        raise HorizonError(f"`bins` is {bins!r}. Give a positive count, or increasing edges.")
    check_limit("bins", len(edges) - 1, "Use fewer, or `smooth=True`.")
    return [float(edge) for edge in edges]


def describe(bins: int | Sequence[float]) -> str:
    if isinstance(bins, int):
        return f"{bins} equal-count bins"
    return f"edges {', '.join(f'{edge:.15g}' for edge in bins)}"


def as_scores_are(c: Row, risks: Sequence[float]) -> pl.Expr:
    """Listed risks on the scale and at the precision of the cell's scores, so that values typed
    alike are equal: a survival of 0.9 is a risk of 0.1, though 1 - 0.9 is not 0.1.
    """
    from decimal import Decimal

    versions = [
        pl.Series([float(Decimal(repr(risk)) - offset) for risk in risks])
        .cast(dtype)
        .cast(pl.Float64)
        for dtype in PRECISIONS
        for offset in (0, 1)
    ]
    version = c.precision * 2 + c.offset.cast(pl.Int64)
    return pl.lit(pl.concat(versions)).gather(pl.int_range(len(risks)) + version * len(risks))


def has_own_curves(design: Design) -> bool:
    """Whether each bin gets its own Kaplan-Meier curve, or keeps the cohort's weights."""
    return design.plain_kaplan_meier and not design.binary


def binned(cells: Table, request: Request) -> Table:
    """Add `edges` on the scale of the scores, and each subject's `bin` and its `bin_*` values."""
    cells = _with_edges(_labels.with_risks(cells, request.design), request.bins)
    cells = cells.vectors(
        bin=lambda c: (c.edges.search_sorted(c.score, "right").cast(pl.Int64) - 1).clip(
            0, c.edges.len().cast(pl.Int64) - 2
        ),
        bin_weight=lambda c: km.weights(cells, c),
    )
    cells = _with_bin_masses(cells, request.design)
    return cells.vectors(
        bin_risk=lambda c: bin_sum(c, c.bin_weight * c.risk) / bin_sum(c, c.bin_weight),
        bin_observed=lambda c: bin_sum(c, c.bin_mass * is_case(c)) / bin_sum(c, c.bin_mass),
        bin_followed=lambda c: ~km.ends_censored(c, c.bin_weight, c.bin),
    )


def bin_sum(c: Row, values: pl.Expr) -> pl.Expr:
    return within(c.bin, pl.Expr.sum, values)


def is_case(c: Row) -> pl.Expr:
    return (c.status == CASE) & past(c)


def _with_edges(cells: Table, bins: int | Sequence[float]) -> Table:
    if not isinstance(bins, int):
        cells = cells.vectors(edges=lambda c: as_scores_are(c, bins))

        def problem(c: Row) -> pl.Expr:
            outside = example(
                c.risk.fill_nan(None), (c.score < c.edges.first()) | (c.score > c.edges.last())
            )
            remedy = f" is outside `bins` ({describe(bins)}). Extend the edges to cover all risks."
            return pl.coalesce(c.score_problem, message("The risk ", outside, remedy))

        return cells.scalars(score_problem=problem)

    cells = cells.vectors(by_risk=lambda c: c.score.arg_sort()).vectors(
        ascending=lambda c: c.score.gather(c.by_risk),
        ascending_weight=lambda c: km.weights(cells, c).gather(c.by_risk),
    )

    def edges(c: Row) -> pl.Expr:
        # Tied risks all go to the bin that the first of them falls in.
        starts_tie = c.ascending.ne_missing(c.ascending.shift())
        below = (c.ascending_weight.cum_sum() - c.ascending_weight).filter(starts_tie)
        index = (ratio(below * bins, c.total) + 1e-9).floor().clip(upper_bound=bins - 1)
        lower = c.ascending.filter(starts_tie).filter(index.is_first_distinct())
        return lower.append(c.ascending.last())

    return cells.vectors(edges=edges)


def _with_bin_masses(cells: Table, design: Design) -> Table:
    if not has_own_curves(design):
        return cells.vectors(bin_mass=lambda c: (c.bin_weight * _labels.ipcw(c)).fill_nan(0.0))
    cells = cells.vectors(bin_at_risk=lambda c: within(c.bin, km.from_here_on, c.bin_weight))
    cells = cells.vectors(bin_g=lambda c: km.curve(c.status, c.bin_weight, c.bin_at_risk, c.bin))

    def mass(c: Row) -> pl.Expr:
        g = pl.when(past(c)).then(c.bin_g).otherwise(km.last_value(c.bin_g, past(c), c.bin))
        return ratio(c.bin_weight * ~(past(c) & (c.status == CENSORED)), g)

    return cells.vectors(bin_mass=mass)
