"""How many subjects an estimate rests on, which says how far its interval can be trusted."""

from __future__ import annotations

from functools import cached_property

import polars as pl

from .._follow_up.mass import Mass
from .._vectors.formulas import ratio
from .._vectors.values import Reader, Scalar
from .cells import Cells


class Sizes:
    """Ask for these with `cells.shared(Sizes)`."""

    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        self._typical: dict[Mass, Scalar] = {}

    def effective(self, c: Reader, total: pl.Expr, *masses: Mass) -> pl.Expr:
        """How many subjects a total of these masses is worth. For a whole group, it is Kish's."""
        heaviest = pl.max_horizontal(c[self._typical_of(mass)] for mass in masses)
        return ratio(total, heaviest)

    def _typical_of(self, mass: Mass) -> Scalar:
        if mass not in self._typical:
            self._typical[mass] = self._cells.scalar(mass.typical)
        return self._typical[mass]

    @cached_property
    def subjects(self) -> Scalar:
        cases, others = self._cells.cases, self._cells.non_cases
        return self._cells.scalar(
            lambda c: self.effective(c, c[cases.total] + c[others.total], cases.mass, others.mass)
        )

    @cached_property
    def fewest(self) -> Scalar:
        """The cases or the others who are observed, whichever are fewer."""
        cells = self._cells
        cases, controls = cells.counts["n_cases"], cells.counts["n_controls"]
        if not cells.design.has_horizon and not cells.design.binary:
            return cells.scalar(lambda c: c[cases].cast(pl.Float64))
        return cells.scalar(lambda c: pl.min_horizontal(c[cases], c[controls]).cast(pl.Float64))

    def pairs(self, c: Reader) -> pl.Expr:
        """For an estimate that sets cases against the others, and is as good as the rarer allow."""
        cases, n = c[self._cells.counts["n_cases"]], c[self._cells.follow_up.n_scored]
        return cases * (n + 1 - cases) / n
