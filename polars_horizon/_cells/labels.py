"""Who is a case and who is not, and the predictions of each group."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import polars as pl

from .._cohort.subjects import CASE, COMPETING
from .._follow_up.follow_up import FollowUp
from .._follow_up.inputs import Inputs
from .._follow_up.mass import Mass
from .._vectors.values import Reader, Scalar, Vector


class Predicted:
    """Some subjects' predictions. A higher `score` is riskier, and `risk` is a probability."""

    def __init__(self, inputs: Inputs, score: Vector) -> None:
        self._inputs, self.score = inputs, score
        self.offset = inputs.scores.scalar("offset")

    @cached_property
    def risk(self) -> Vector:
        if not any(prediction.survival for prediction in self._inputs.design.predictions):
            return self.score
        return self._inputs.sheet.lists(lambda c: c[self.score] + c[self.offset])

    def complement(self, c: Reader) -> pl.Expr:
        """One minus the risk, which for `ph.Survival` is exactly the probability given."""
        return (1 - c[self.offset]) - c[self.score]


class Group(NamedTuple):
    scores: Predicted
    mass: Mass

    @property
    def score(self) -> Vector:
        return self.scores.score

    @property
    def risk(self) -> Vector:
        return self.scores.risk

    @property
    def total(self) -> Scalar:
        return self.mass.total


class Labels:
    """Who is a case and who is not, which no model of censoring changes."""

    def __init__(self, up: FollowUp) -> None:
        self._up, sheet, competing = up, up.sheet, up.design.competing
        self.n_cases = sheet.of_lists(lambda c: c[up.case_at].list.len().cast(pl.Int64))
        self.n_beyond = self.n_non_cases = sheet.scalar(
            lambda c: c[up.n] - c[up.n_past].cast(pl.Int64)
        )
        if competing:
            self.n_competing = sheet.of_lists(
                lambda c: c[up.competing_at].list.len().cast(pl.Int64)
            )
            self.n_non_cases = sheet.scalar(lambda c: c[self.n_beyond] + c[self.n_competing])

    @cached_property
    def scores(self) -> tuple[Predicted, Predicted, Predicted]:
        """Of everyone, the cases and the non-cases."""
        up = self._up
        score = up.inputs.scores.vector("score")
        split = up.sheet.gather(score, up.case_at), self.of_non_cases(score)
        return (
            Predicted(up.inputs, score),
            Predicted(up.inputs, split[0]),
            Predicted(up.inputs, split[1]),
        )

    def of_non_cases(self, values: Vector) -> Vector:
        """The entries for competing events, and then for those followed beyond the horizon."""
        up = self._up

        def picked(c: Reader) -> pl.Expr:
            beyond = c[values].slice(c[up.n_past])
            if not up.design.competing:
                return beyond
            return c[values].gather(c[up.competing_at]).append(beyond)

        return up.sheet.vector(picked)

    def per_subject(self, c: Reader, cases: pl.Expr, non_cases: pl.Expr | None = None) -> pl.Expr:
        """Values for the cases and the non-cases, as one vector in time order. Others get 0."""
        if non_cases is None:
            non_cases = pl.repeat(0.0, c[self.n_non_cases], dtype=pl.Float64)
        return cases.append(non_cases).append(pl.lit(0.0)).gather(c[self._slot])

    @cached_property
    def _slot(self) -> Vector:
        up = self._up

        def slot(c: Reader) -> pl.Expr:
            fate, spare = c[up.fate].head(c[up.n_past]), c[self.n_cases] + c[self.n_non_cases]
            place = pl.when(fate == CASE).then((fate == CASE).cum_sum() - 1).otherwise(spare)
            if up.design.competing:
                after_cases = (fate == COMPETING).cum_sum() + c[self.n_cases] - 1
                place = pl.when(fate == COMPETING).then(after_cases).otherwise(place)
            beyond = pl.int_range(spare - c[self.n_beyond], spare)
            return place.cast(pl.Int64).append(beyond).cast(pl.UInt32)

        return up.sheet.vector(slot)


def role(up: FollowUp, c: Reader) -> pl.Expr:
    """What each subject is at the horizon."""
    fate = c[up.fate]
    roles = {} if up.is_mature is None else {"immature": ~c[up.is_mature]}
    roles |= {} if up.entry is None else {"not_entered": ~up.has_entered(c)}
    roles |= {"control": ~up.past(c), "case": fate == CASE, "competing": fate == COMPETING}
    chosen = (pl.when(holds).then(pl.lit(name)) for name, holds in roles.items())
    return pl.coalesce(*chosen, pl.lit("censored"))
