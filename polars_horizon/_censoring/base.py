"""What every model of censoring gives."""

from __future__ import annotations

from functools import cached_property

import polars as pl

from .._cohort.subjects import CENSORED
from .._follow_up.follow_up import FollowUp
from .._vectors.values import Formula, Reader, Scalar, Value, Vector


class CensoringModel:
    """By default, G counts as known."""

    g: Value  # G(T-), for every subject with an event
    g_horizon: Value  # G(h), for every subject
    problem: Scalar | None = None

    def __init__(self, follow_up: FollowUp) -> None:
        self.follow_up, self.sheet = follow_up, follow_up.sheet

    def unusable(self, c: Reader) -> dict[str, pl.Expr]:
        """The statuses under which there are no weights at this horizon."""
        return {}

    def estimation(self, through_g: Vector) -> Formula | None:
        """Each subject's influence on an estimate by way of estimating G.

        `through_g` is the derivative of the estimate in the log of each subject's 1 / G.
        """
        return None

    @cached_property
    def ipcw(self) -> Vector:
        """Each subject's censoring weight."""
        up = self.follow_up
        return self.sheet.vector(
            lambda c: (
                pl.when(~up.past(c))
                .then(1 / c[self.g_horizon])
                .when(c[up.fate] != CENSORED)
                .then(1 / c[self.g])
                .otherwise(0.0)
            )
        )


class Uncensored(CensoringModel):
    def __init__(self, follow_up: FollowUp) -> None:
        super().__init__(follow_up)
        self.g = self.g_horizon = follow_up.one
