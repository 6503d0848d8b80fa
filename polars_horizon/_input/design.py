"""The design of a study: everything about it that is known before any data is read."""

from __future__ import annotations

from dataclasses import dataclass, field

import polars as pl

from .._base.limits import LIMITS
from .._vectors.table import BATCH_ENTRIES
from .censoring import ByRisk, Censoring, KaplanMeier, Mature, Supplied
from .clock import Moment
from .columns import Column
from .event_log import Link
from .risk import Prediction
from .ruler import Ruler


@dataclass(frozen=True, eq=False)
class Design:
    """Columns are keyed by their internal names, so the caller's names never collide with ours."""

    # One value per subject: id, time, event, entry, observable, ineligible, start, weight,
    # cluster, stratum_*, covariate_*, g_time.
    subject: dict[str, Column]
    # Keys that the data holds: by_*, landmark, model_*, horizon, repeat.
    keys: dict[str, Column] = field(default_factory=dict)
    predictions: list[Prediction] = field(default_factory=list)
    g_horizon: dict[Moment | None, Prediction] = field(default_factory=dict)
    horizons: list[Moment] = field(default_factory=list)
    landmarks: list[Moment] = field(default_factory=list)
    binary: bool = False
    # Whether follow-up comes from dates, and the table of events if there is one.
    dated: bool = False
    link: Link | None = None
    # Numbers that may stand for a log's `id` and `cluster`, where their order does not matter.
    hashes: dict[str, Column] = field(default_factory=dict)
    start: str | None = None  # the name of the column of dates from which follow-up runs
    ruler: Ruler | None = None  # for calendar time that runs from a landmark
    cause: int | str | None = None
    censored: list[str] | list[int] | None = None
    controls: str = "non_cases"
    censoring: Censoring = field(default_factory=KaplanMeier)
    # Whether the call left `censoring` out, so that calibration may let it depend on the risk.
    censoring_by_risk: bool = False
    censored_at_horizon: str = "auto"
    missing: str = "raise"
    # What is to be computed from a risk in [0, 1], if anything is.
    probabilities_for: str | None = None
    # Whether a metric reads the subjects' whole survival curves.
    reads_curves: bool = False
    # A horizon column that the call does not use. It must not contradict the call.
    stated_horizon: Column | None = None
    # A column of imputations that the call does not use. It must have one value in a cohort.
    stacked: Column | None = None
    # The other cohort of `KaplanMeier(data=...)`.
    training: tuple[pl.LazyFrame, Design] | None = None
    # A bound on the size of a cohort: the height of an eager frame, or the most that is allowed.
    most_subjects: int = LIMITS["subjects in a cohort"]

    def keys_like(self, *prefixes: str) -> list[str]:
        return [key for key in self.keys if key.startswith(prefixes)]

    def subject_like(self, *prefixes: str) -> list[str]:
        return [name for name in self.subject if name.startswith(prefixes)]

    @property
    def times(self) -> list[str]:
        """The subject columns that are lengths of time."""
        return [name for name in ("time", "entry", "observable") if name in self.subject]

    @property
    def has_landmark(self) -> bool:
        return bool(self.landmarks) or "landmark" in self.keys

    @property
    def selective(self) -> bool:
        """Whether some subjects may be ineligible."""
        return self.has_landmark or "ineligible" in self.subject

    @property
    def periodic(self) -> bool:
        """Whether a subject is an entity in one period of a log, and may have several rows."""
        return self.link is not None and self.link.period is not None

    @property
    def has_horizon(self) -> bool:
        return bool(self.horizons) or "horizon" in self.keys

    @property
    def cohort_keys(self) -> list[str]:
        keys = self.keys_like("by_")
        return [*keys, "landmark"] if self.has_landmark else keys

    @property
    def stored_cohort_keys(self) -> list[str]:
        """Those of the cohort's keys that the data holds, which listed landmarks are not."""
        return self.keys_like("by_", "landmark")

    @property
    def long_keys(self) -> list[str]:
        """The keys along which a subject's rows repeat."""
        return self.keys_like("model_", "horizon", "repeat")

    @property
    def model_keys(self) -> list[str]:
        """The key "model" names the predictions in `risk`, unless the data names the only one."""
        in_data = self.keys_like("model_")
        is_named = in_data or self._has_key_called_model
        if is_named and len({p.model for p in self.predictions}) <= 1:
            return in_data
        return [*in_data, "model"]

    @property
    def _has_key_called_model(self) -> bool:
        return any(column.name == "model" for column in self.keys.values())

    @property
    def horizon_keys(self) -> list[str]:
        return ["horizon"] if self.has_horizon else []

    @property
    def result_keys(self) -> list[str]:
        return self.cohort_keys + self.model_keys + self.horizon_keys

    @property
    def cell_keys(self) -> list[str]:
        return self.result_keys + self.keys_like("repeat")

    @property
    def public_names(self) -> dict[str, str]:
        """What each key is called in a result."""
        names = {key: self.keys[key].name if key in self.keys else key for key in self.cell_keys}
        if "model" in names and self._has_key_called_model:
            names["model"] = "predictor"
        return names

    @property
    def shares_scores(self) -> bool:
        """Whether each model has one score, which serves all the listed horizons."""
        return "horizon" not in self.keys and all(p.horizon is None for p in self.predictions)

    @property
    def horizons_per_score(self) -> int:
        return max(len(self.horizons), 1) if self.shares_scores else 1

    @property
    def work_per_score(self) -> int:
        """How many entries each score gives rise to: one at each horizon, or time of its curve."""
        times = [len(p.curve.grid) for p in self.predictions if p.curve and self.reads_curves]
        return self.horizons_per_score * max(times, default=1)

    @property
    def is_small(self) -> bool:
        """Whether there is too little data for batches to pay."""
        return self.most_subjects * len(self.predictions) * self.work_per_score < BATCH_ENTRIES

    @property
    def weighted(self) -> bool:
        return "weight" in self.subject

    @property
    def competing(self) -> bool:
        return self.cause is not None

    @property
    def stratified(self) -> bool:
        return bool(self.subject_like("stratum_"))

    @property
    def by_risk(self) -> bool:
        """Whether every metric has its weights from within groups of risk."""
        if self.binary:
            return False
        return isinstance(self.censoring, ByRisk) or (self.censoring_by_risk and self.delayed)

    @property
    def marginal(self) -> bool:
        """Whether all subjects of a cohort share one censoring curve."""
        return isinstance(self.censoring, KaplanMeier) and not self.stratified

    @property
    def plain_kaplan_meier(self) -> bool:
        """Whether that curve is also the cohort's own."""
        return self.marginal and self.training is None

    @property
    def supplied(self) -> bool:
        return isinstance(self.censoring, Supplied)

    @property
    def mature(self) -> bool:
        return isinstance(self.censoring, Mature)

    @property
    def delayed(self) -> bool:
        return "entry" in self.subject

    @property
    def paired(self) -> bool:
        """Whether a subject can be followed from one cell to another."""
        return "id" in self.subject or not self.long_keys
