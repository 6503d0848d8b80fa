"""The handles that a metric reads."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

import polars as pl

from .._censoring import model_for
from .._censoring.base import CensoringModel, Uncensored
from .._censoring.by_risk import by_risk
from .._cohort.subjects import COMPETING
from .._follow_up.follow_up import FollowUp
from .._follow_up.inputs import Inputs
from .._follow_up.mass import Mass
from .._vectors.formulas import constant, first_of
from .._vectors.values import Formula, Reader, Scalar, Vector
from .labels import Group, Labels

P = ParamSpec("P")
T = TypeVar("T")


class Influence(NamedTuple):
    """A term in each subject's influence: its weight times the estimate's derivative in it.

    A term that acts by way of the masses names their `censoring`, whose estimation then follows.
    """

    formula: Formula
    censoring: CensoringModel | None = None


class Cells:
    """What a metric reads, and the sheet on which it writes its formulas."""

    def __init__(
        self, labels: Labels, censoring: CensoringModel, *, with_influence: bool = False
    ) -> None:
        """`with_influence` says that influence values will be asked for, so a metric can skip a
        shortcut that gives only its estimate.
        """
        self.labels, self.censoring, self.with_influence = labels, censoring, with_influence
        self.follow_up = censoring.follow_up
        self.design, self.sheet = self.follow_up.design, self.follow_up.sheet
        self.vector, self.scalar = self.sheet.vector, self.sheet.scalar
        self._shared: dict[Hashable, Any] = {}
        self.base = self  # with the design's own censoring, for work that masses do not affect

    @classmethod
    def of(cls, inputs: Inputs, *, with_influence: bool = False) -> Cells:
        follow_up = FollowUp(inputs)
        return cls(Labels(follow_up), model_for(follow_up), with_influence=with_influence)

    def weighted_by(self, censoring: CensoringModel) -> Cells:
        """The same cells, with the masses of another model of censoring."""
        other = Cells(self.labels, censoring, with_influence=self.with_influence)
        other.base = self.base
        return other

    @cached_property
    def as_sampled(self) -> Cells:
        """The cells that bootstrap replicates are drawn from."""
        inputs = self.follow_up.inputs
        return self if inputs.drawn is None else Cells.of(inputs._replace(drawn=None))

    @cached_property
    def for_calibration(self) -> Cells:
        """One curve of censoring for everyone would bias a slope, so by default it is by risk."""
        if not self.design.censoring_by_risk or self.design.by_risk:
            return self
        return self.weighted_by(by_risk(self.follow_up))

    @cached_property
    def with_immature(self) -> Cells:
        """The cells of all eligible predictions, for what is known before their outcomes are."""
        if not self.design.mature:
            return self
        up = FollowUp(self.follow_up.inputs)
        up.is_mature = None
        return Cells(Labels(up), Uncensored(up))

    def shared(
        self, step: Callable[Concatenate[Cells, P], T], *arguments: P.args, **named: P.kwargs
    ) -> T:
        """`step(cells, ...)`, which is paid for once, by whoever asks first."""
        key = (step, *arguments, *named.items())
        if key not in self._shared:
            self._shared[key] = step(self, *arguments, **named)
        result: T = self._shared[key]
        return result

    @cached_property
    def everyone(self) -> Group:
        """All subjects in time order, with their sampling weights."""
        return Group(self.labels.scores[0], self.follow_up.weight)

    @cached_property
    def weighted(self) -> Group:
        """All subjects in time order, with their masses."""
        weight, ipcw = self.follow_up.weight, self.censoring.ipcw
        masses = self.vector(lambda c: weight.times(c, c[ipcw]).fill_nan(0.0))
        return Group(self.labels.scores[0], Mass(self.sheet, masses, weight.size))

    @property
    def population(self) -> Group:
        """For means of risks. Late entrants are selected for surviving, so they need masses."""
        return self.weighted if self.design.delayed else self.everyone

    @cached_property
    def cases(self) -> Group:
        return Group(self.labels.scores[1], self.of_events(self.follow_up.case_at))

    def of_events(self, at: Vector) -> Mass:
        size = self.sheet.of_lists(lambda c: c[at].list.len())
        return self.follow_up.weight.of(lambda c, v: v.gather(c[at]), size, self.censoring.g)

    @cached_property
    def non_cases(self) -> Group:
        """Competing events, and then the event-free."""
        return self._non_cases(lambda c: c[self.of_events(self.follow_up.competing_at)])

    @cached_property
    def controls(self) -> Group:
        """The non-cases, with no mass for those who are not controls."""
        if not self.design.competing or self.design.controls == "non_cases":
            return self.non_cases
        return self._non_cases(lambda c: constant(0.0, c[self.follow_up.competing_at]))

    def _non_cases(self, competing: Formula) -> Group:
        up, labels = self.follow_up, self.labels
        mass = beyond = up.weight.of(
            lambda c, v: v.slice(c[up.n_past]), labels.n_beyond, self.censoring.g_horizon
        )
        if self.design.competing:
            both = self.vector(lambda c: competing(c).append(c[beyond]))
            mass = Mass(self.sheet, both, labels.n_non_cases)
        return Group(labels.scores[2], mass)

    def by_mass(
        self, cases: Formula, non_cases: Formula, per: Formula, *, controls: bool = False
    ) -> Influence:
        """For an estimate whose derivative in each mass is that subject's entry over `per`."""
        others = self.controls if controls else self.non_cases
        return Influence(
            lambda c: self.labels.per_subject(
                c,
                self.cases.mass.times(c, cases(c), per(c)),
                others.mass.times(c, non_cases(c), per(c)),
            ),
            self.censoring,
        )

    def by_population(self, derivative: Formula, per: Formula) -> Influence:
        """The same, for the weights of `population`."""
        return Influence(
            lambda c: self.population.mass.times(c, derivative(c), per(c)),
            self.censoring if self.design.delayed else None,
        )

    @cached_property
    def scored(self) -> Scalar:
        """ "ok", or the status that rules out any estimate."""
        up, incomplete = self.follow_up, self.follow_up.inputs.scores.scalar("incomplete")

        def status(c: Reader) -> pl.Expr:
            young = {"immature": (c[up.n_scored] == 0) & (c[up.n] > 0)} if up.is_mature else {}
            nobody = c[up.weight.total] == 0
            return first_of({"incomplete": c[incomplete], **young, "no_subjects": nobody})

        return self.scalar(status)

    @cached_property
    def weighable(self) -> Scalar:
        """The same, for estimates that need the masses."""
        return self.scalar(lambda c: first_of(self.censoring.unusable(c), unless=c[self.scored]))

    def ipcw(self, c: Reader) -> pl.Expr:
        """Each subject's censoring weight; null throughout where follow-up cannot support it."""
        mature = self.follow_up.is_mature
        weight = c[self.censoring.ipcw] * (1 if mature is None else c[mature])
        return pl.when(~c[self.unweighable]).then(weight)

    @cached_property
    def unweighable(self) -> Scalar:
        return self.scalar(lambda c: pl.any_horizontal(False, *self.censoring.unusable(c).values()))

    def count(self, flags: Formula) -> Scalar:
        """How many of the scored subjects are flagged."""
        mature = self.follow_up.is_mature
        return self.scalar(
            lambda c: (flags(c) if mature is None else flags(c) & c[mature]).sum().cast(pl.Int64)
        )

    @cached_property
    def counts(self) -> dict[str, Scalar]:
        up, labels, design = self.follow_up, self.labels, self.design
        competing = design.competing and design.controls == "non_cases"
        cases, controls = labels.n_cases, labels.n_non_cases if competing else labels.n_beyond
        if design.mature or design.delayed:
            cases = self.count(up.is_case)
            controls = self.count(
                lambda c: up.is_event_free(c) | (up.past(c) & (c[up.fate] == COMPETING) & competing)
            )
        counts = {"n": up.n_scored, "n_cases": cases, "n_controls": controls}
        counts["n_dropped"] = up.inputs.cohorts.scalar("n_dropped")
        if design.mature:
            counts["n_immature"] = self.scalar(lambda c: c[up.n] - c[up.n_scored])
        return counts

    def problem(self, *more: Scalar | None) -> Scalar:
        """The first thing wrong with the input, or null."""
        cohorts, scores = self.follow_up.inputs.cohorts, self.follow_up.inputs.scores
        problems = [scores.scalar("block_problem"), cohorts.scalar("problem")]
        problems += filter(None, [self.censoring.problem, scores.scalar("score_problem"), *more])
        return self.scalar(lambda c: pl.coalesce(c[problem] for problem in problems))
