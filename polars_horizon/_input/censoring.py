"""The choices for `censoring=`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .columns import IntoColumn, IntoColumns
from .frames import to_polars


@dataclass(frozen=True, eq=False)
class KaplanMeier:
    """Censoring that is independent of the outcome, overall or within strata.

    Args:
        strata: Columns whose combinations each get their own curve.
        data: Another cohort to fit on, one row per subject, with the same column names.
            Intervals then count the curve as known.
    """

    strata: IntoColumns | None = None
    data: Any = None

    def __post_init__(self) -> None:
        if self.data is not None:  # A stream can be read only once.
            object.__setattr__(self, "data", to_polars(self.data))


@dataclass(frozen=True, eq=False)
class ByRisk(KaplanMeier):
    """Censoring, or entry, that may depend on the predicted risk.

    Each model and horizon gets a Kaplan-Meier curve within up to 20 groups of its own risk.

    Args:
        strata: Columns whose combinations each get their own curves too.
    """

    data: Any = field(default=None, init=False, repr=False)


@dataclass(frozen=True, eq=False)
class Cox:
    """Censoring that follows a Cox model, with Breslow's hazard and events leaving first.

    Args:
        covariates: Numeric or categorical columns, fixed for each subject.
    """

    covariates: IntoColumns


@dataclass(frozen=True, eq=False)
class Supplied:
    """Probabilities of remaining uncensored, from any model. Intervals count them as known.

    Args:
        at_time: G(T-), just before each subject's own time. Needed for events.
        at_horizon: G(h). For several listed horizons, `{horizon: column}` or an Array column.
    """

    at_time: IntoColumn
    at_horizon: IntoColumn | Mapping[Any, IntoColumn]


@dataclass(frozen=True, eq=False)
class Mature:
    """Score a prediction at a horizon only if that horizon has passed by `until`.

    Nobody is weighted, and nothing is assumed about censoring. It needs `ph.EventLog`, or
    `ph.Dates` with one `until` for everyone.
    """


Censoring = KaplanMeier | Cox | Supplied | Mature
