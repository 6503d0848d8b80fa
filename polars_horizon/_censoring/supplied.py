"""The caller's own probabilities of remaining uncensored."""

from __future__ import annotations

import polars as pl

from .._base.errors import example, problem
from .._cohort.subjects import CENSORED
from .._follow_up.follow_up import FollowUp
from .._vectors.values import Reader
from .base import CensoringModel

_ROUNDING = 1e-6


class SuppliedModel(CensoringModel):
    def __init__(self, follow_up: FollowUp) -> None:
        super().__init__(follow_up)
        up, inputs = follow_up, follow_up.inputs
        self.g = inputs.cohorts.vector("g_time")
        self.g_horizon = self._given = inputs.scores.vector("g_horizon")
        if up.design.censored_at_horizon == "auto":
            self.g_horizon = self.sheet.vector(self._just_before)
        self.problem = self.sheet.scalar(self._problem)
        # A censored subject has no weight, but its G(h) of 0 shows a group with no follow-up.
        self._positive = self.sheet.scalar(
            lambda c: (
                (pl.when(self._is_event(c)).then(c[self.g]).otherwise(c[self.g_horizon]) > 0).all()
                | c[up.cutoff].is_infinite()
            )
        )
        self._followed = up.is_followed(None)

    def unusable(self, c: Reader) -> dict[str, pl.Expr]:
        return {"no_follow_up": ~(c[self._positive] & c[self._followed])}

    def _just_before(self, c: Reader) -> pl.Expr:
        """Where follow-up ends at the horizon, the controls need G(h-), which is their G(T-)."""
        up, own, given = self.follow_up, c[self.g], c[self._given]
        # Only events have to have a G(T-), so a 1 after some censoring may be just a filler.
        any_lost = (c[up.fate].head(c[up.n_past]) == CENSORED).any()
        is_filler = ((own == 1) & (given > 0) & any_lost).fill_null(False)
        return pl.coalesce(pl.when(up.ends_at(c, c[up.cutoff]) & ~is_filler).then(own), given)

    def _is_event(self, c: Reader) -> pl.Expr:
        return (c[self.follow_up.fate] != CENSORED) & self.follow_up.past(c)

    def _problem(self, c: Reader) -> pl.Expr:
        up, g, is_event = self.follow_up, c[self._given].fill_nan(None), self._is_event(c)
        names = {
            "at_time": up.design.subject["g_time"].name,
            "at_horizon": ", ".join(
                dict.fromkeys(repr(p.column.name) for p in up.design.g_horizon.values())
            ),
        }
        lacks_g = g.slice(c[up.n_past]).is_null().any() & ~c[up.inputs.scores.scalar("incomplete")]
        # An event needs no G(h), and 1 is what people fill in.
        rises = is_event & (g > c[self.g] + _ROUNDING) & (g < 1)
        return pl.coalesce(
            problem(
                "supplied_out_of_range",
                "{@at_horizon} ({at_horizon}) has the value {value}. "
                "Supply probabilities in [0, 1].",
                value=example(g, (g < 0) | (g > 1)),
                **names,
            ),
            pl.when((is_event & c[self.g].is_null()).any()).then(
                problem(
                    "supplied_null_at_time",
                    "{@at_time} column {at_time!r} has a null or NaN for an event. "
                    "Supply G(T-) for every event.",
                    **names,
                )
            ),
            pl.when(lacks_g).then(
                problem(
                    "supplied_null_at_horizon",
                    "{@at_horizon} ({at_horizon}) has a null or NaN for a control. "
                    "Supply G(h) for each.",
                    **names,
                )
            ),
            problem(
                "supplied_rises",
                "The chance of remaining uncensored cannot rise, but for an event before the "
                "horizon it goes from {at_time!r} up to {value} in {at_horizon}. Supply G, not "
                "1 - G, with G(T-) first and G(h) second.",
                value=example(g, rises),
                **names,
            ),
        )
