"""Subjects grouped by predicted risk, with the mean and observed risk of each bin."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

import polars as pl

from .._base.errors import HorizonError, example, problem
from .._base.limits import check_limit
from .._cells.cells import Cells, Influence
from .._cells.influence import influence
from .._cells.ranking import Ranked, as_scores_are, from_key
from .._censoring.kaplan_meier import kaplan_meier
from .._vectors.formulas import or_null, positions, ratio
from .._vectors.groups import GroupTotals
from .._vectors.values import Formula, Reader, Scalar, Vector
from .base import Score, one

Binning = int | tuple[float, ...]
DEFAULT_BINS = 10


def check_bins(bins: Any) -> Binning:
    if isinstance(bins, Integral) and not isinstance(bins, bool) and int(bins) > 0:
        check_limit("bins", int(bins), "Use fewer.")
        return int(bins)
    edges = list(bins) if isinstance(bins, Iterable) else []
    numeric = len(edges) > 1 and all(isinstance(edge, Real) for edge in edges)
    if not numeric or not all(low < high for low, high in pairwise(edges)):
        raise HorizonError(
            "bad_bins",
            "{@bins} is {bins!r}. Give a positive count, or increasing edges.",
            bins=bins,
        )
    check_limit("bins", len(edges) - 1, "Use fewer.")
    return tuple(float(edge) for edge in edges)


def describe(bins: Binning) -> str:
    if isinstance(bins, int):
        return f"{bins} equal-count bins"
    return f"edges {', '.join(f'{edge:.15g}' for edge in bins)}"


class Bins:
    """Its vectors have an entry for each bin. A cohort with nobody in it has one, empty."""

    def __init__(self, cells: Cells, bins: Binning) -> None:
        self._cells, self._bins = cells, bins
        up, people, score = cells.follow_up, cells.population, cells.everyone.score
        if isinstance(bins, int):
            cuts = self._cuts = _equal_counts(cells.as_sampled, bins)
            self.edges = cells.vector(lambda c: (c[cuts] + c[people.scores.offset]).fill_nan(None))
        else:
            cuts = self._cuts = as_scores_are(cells, bins)
            self.edges = cells.sheet.lists(lambda c: pl.lit(list(bins)), cuts)
        self._bin = cells.vector(
            lambda c: c[cuts].slice(1, c[cuts].len() - 2).search_sorted(c[score], "right")
        )
        self._groups = GroupTotals(cells.sheet, self._bin, lambda c: c[cuts].len() - 1)
        design = cells.design
        # Under the default censoring model, each bin gets its own curve.
        self.has_own_curves = design.plain_kaplan_meier and not (design.binary or design.by_risk)
        own = self.has_own_curves
        self._weighted = cells.weighted_by(kaplan_meier(up, self._bin)) if own else cells

        mass = self._weighted.weighted.mass
        cases = self._totals(lambda c: mass.times(c, up.is_case(c)))
        others = self._totals(lambda c: mass.times(c, ~up.is_case(c)))
        self._mass = cells.vector(lambda c: c[cases] + c[others])
        self.observed = cells.vector(lambda c: c[cases] / c[self._mass])
        self.weight = self._totals(people.mass.read)
        risks = self._totals(lambda c: people.mass.times(c, c[people.risk]))
        self.mean_risk = cells.vector(lambda c: c[risks] / c[self.weight])
        followed = up.followed(self._bin)
        self.n_unfollowed = self._totals(lambda c: (~c[followed]).cast(pl.UInt32))

    def _totals(self, values: Formula) -> Vector:
        return self._cells.vector(lambda c: self._groups.totals(c, values(c)))

    @cached_property
    def n(self) -> Vector:
        heads = self._cells.as_sampled.follow_up.heads
        return self._totals(lambda c: c[heads].cast(pl.Int64))

    @cached_property
    def problem(self) -> Scalar | None:
        if isinstance(bins := self._bins, int):
            return None
        people, cuts = self._cells.everyone, self._cuts

        def outside(c: Reader) -> pl.Expr:
            beyond = (c[people.score] < c[cuts].first()) | (c[people.score] > c[cuts].last())
            return problem(
                "outside_bins",
                "The risk {risk} is outside {@bins} ({bins}). Extend the edges to cover all risks.",
                risk=example(c[people.risk].fill_nan(None), beyond),
                bins=describe(bins),
            )

        return self._cells.scalar(outside)

    def score(self) -> Score:
        """The observed risk in each bin, as points."""
        cells, weighted, point = self._cells, self._weighted, self._cells.sheet.point
        number = point(cells.vector(lambda c: positions(c[self.observed])))
        weight, unfollowed = point(self.weight), point(self.n_unfollowed)
        mass = weighted.weighted.mass
        squares = self._totals(lambda c: mass.times(c, c[mass]))
        size = point(cells.vector(lambda c: ratio(c[self._mass] ** 2, c[squares])))

        def pull(c: Reader) -> pl.Expr:
            """On the subject's own bin."""
            own = cells.follow_up.is_case(c) - c[self.observed].gather(c[self._bin])
            n = c[cells.follow_up.n_scored]
            # Greenwood's variance has no n / (n - 1).
            scale = 1 if "cluster" in cells.design.subject else ((n - 1) / n).sqrt()
            parts = ratio(weighted.weighted.mass.times(c, own), c[self._mass].gather(c[self._bin]))
            return parts.fill_nan(0.0) * scale

        def of_this_bin(c: Reader) -> pl.Expr:
            # A bin's own curve has no influence outside it, so one pass serves all bins.
            terms = [Influence(pull, weighted.censoring if self.has_own_curves else None)]
            values = c[cells.vector(influence(cells, terms))]
            return pl.when(c[self._bin] == c[number]).then(values).otherwise(0.0)

        return Score(
            point(self.observed),
            lambda c: {"empty_bin": c[weight] == 0, "no_follow_up": c[unfollowed] > 0},
            [Influence(of_this_bin, None if self.has_own_curves else cells.censoring)],
            needs_masses=not self.has_own_curves or cells.design.delayed,
            problem=self.problem,
            size=size.read,
            step=one,
        )


def _equal_counts(cells: Cells, bins: int) -> Vector:
    """Edges on the scale of the scores. Tied risks go to the bin that the first falls in."""
    people = cells.shared(Ranked, cells.population)
    keys = cells.sheet.without_nulls(lambda c: pl.when(c[people.mass] > 0).then(c[people.keys]))

    def firsts(c: Reader) -> pl.Expr:
        """Each bin starts above the subject who fills its share of the weight below it."""
        below = (pl.int_range(1, bins) - 1e-9) * (c[people.mass.total] / bins)
        filling = or_null(c[people.keys], people.mass.count_within(c, below))
        return pl.lit(0, pl.UInt32).append(c[keys].search_sorted(filling.drop_nulls(), "right"))

    starts = cells.vector(firsts)

    def edges(c: Reader) -> pl.Expr:
        lower = or_null(c[keys], c[starts].unique(maintain_order=True)).drop_nulls()
        found = from_key(lower.append(c[keys].last()))
        return found.extend_constant(None, (found.len() < 2).cast(pl.UInt32))

    return cells.vector(edges)
