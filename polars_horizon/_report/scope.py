"""What a report covers, and which models, horizons and landmarks it shows in detail."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from .._base.errors import HorizonError
from .._inference.weightings import Weighting
from .._input.columns import named
from .._input.resolve import resolve
from .._metrics import Metric
from .._plot.text import key_text
from .._results.tables import Interval, evaluate, leaderboard
from .arrangement import FEW_COHORTS, Arrangement
from .call import Call, matching

FEW_MODELS = 5
_LEADERS = 3
_FEW_TIMES = 3
_MOST_SETTINGS = 6


class Choices(NamedTuple):
    """The report's own arguments."""

    ci: Interval = 0.95
    metrics: Sequence[Metric] = ()
    shows_weights: bool = False
    reference: Any = None
    average: Weighting | None = None
    bins: int | Iterable[float] = 10
    thresholds: float | Iterable[float] | None = None
    unit: str | None = None


def evenly_spaced(values: pl.DataFrame, most: int) -> pl.DataFrame:
    """Some of the distinct rows, which always include the last."""
    values = values.unique().sort(pl.all(), nulls_last=True)
    last = values.height - 1
    return values[sorted({last - round(k * last / max(most - 1, 1)) for k in range(most)})]


class Scope:
    """A setting is a cohort, landmark and horizon: the keys of a result, apart from the model."""

    def __init__(self, arrangement: Arrangement, choices: Choices) -> None:
        self.choices, self.unit, self.average = choices, choices.unit, choices.average
        self.whole = arrangement.call()
        self.diagnosis = self.whole.diagnose()
        if self.diagnosis.is_empty():
            raise HorizonError(
                "empty_input", "There are no predictions to report on. Check the frame's filters."
            )
        if arrangement.centres and "no_follow_up" in self.diagnosis["status"]:
            arrangement = arrangement.with_hosts()
            self.whole = arrangement.call()
            self.diagnosis = self.whole.diagnose()
        self.arrangement = arrangement
        self.design = design = self.whole.design

        names = design.public_names
        self.horizon, self.landmark = names.get("horizon"), names.get("landmark")
        self.model_keys = [names[key] for key in design.model_keys]
        self.cohort_keys = [
            names[key] for key in design.cohort_keys if names[key] != self.whole.imputation
        ]
        self.setting_keys = self.cohort_keys + [names[key] for key in design.horizon_keys]
        # A log, or cohorts that overlap, have several predictions for a subject.
        given = arrangement.everything.options
        self.has_clusters = given.get("cluster") is not None
        is_merged = self.whole.options.get("id") is not given.get("id")
        self.repeats_subjects = bool(design.link) or is_merged
        self.row_noun = "predictions" if self.repeats_subjects else "subjects"
        self.n_models = self.diagnosis[self.model_keys].n_unique()
        self.lacks_probabilities = self._why_not_probabilities()
        # An interval for a mean over repeats has to follow each subject through them.
        self.lacks_intervals = bool(choices.ci) and "repeat" in design.keys and not design.paired
        self.ci = None if self.lacks_intervals else choices.ci

        # The keys of what is shown in detail, wherever that is not all of it.
        self.detail: dict[str, pl.DataFrame] = {}
        self._limit("subgroups", arrangement.apart, FEW_COHORTS)
        if self.landmark:
            self._limit("landmarks", [self.landmark], _FEW_TIMES)
        if self.horizon:
            cohorts = self.shown[self.cohort_keys].n_unique() if self.cohort_keys else 1
            most = min(max(_MOST_SETTINGS // cohorts, 1), _FEW_TIMES)
            self._limit("horizons", [self.horizon], most)
        self.ranking = self._ranking() if self.n_models > FEW_MODELS else None
        if self.ranking is not None:
            self.detail["models"] = self._leaders(self.ranking)

    def _limit(self, what: str, keys: list[str], most: int) -> None:
        if keys and self.shown[keys].n_unique() > most:
            self.detail[what] = evenly_spaced(self.shown[keys], most)

    def in_detail(self, result: pl.DataFrame, *, but: Sequence[str] = ()) -> pl.DataFrame:
        return matching(result, (keys for what, keys in self.detail.items() if what not in but))

    @property
    def shown(self) -> pl.DataFrame:
        """The diagnosis of what is shown in detail."""
        return self.in_detail(self.diagnosis)

    def narrowed(self, call: Call, *, but: Sequence[str] = ()) -> Call:
        for what, keys in self.detail.items():
            if what not in but:
                call = call.only(keys)
        return call

    @cached_property
    def detailed(self) -> Call:
        return self.narrowed(self.whole)

    @property
    def last_horizon(self) -> list[pl.DataFrame]:
        return [evenly_spaced(self.diagnosis[[self.horizon]], 1)] if self.horizon else []

    def at_last_horizon(self, call: Call) -> Call:
        return call.only(*self.last_horizon) if self.horizon else call

    def headline(self, *, but: Sequence[str] = (), arrangement: Arrangement | None = None) -> Call:
        """The call behind the main table: pooled if the caller asked for that, or else overall."""
        arrangement = arrangement or self.arrangement
        pooled = arrangement.pooled_names
        if self.landmark in pooled:
            but = [*but, "landmarks"]
        if pooled:
            but = [*but, "subgroups"]
        return self.narrowed(arrangement.call(pooled, pooled=True), but=but)

    def _ranking(self) -> pl.DataFrame:
        call = self.headline(but=["horizons"])
        # Random effects leave out how the models correlate, so those are ranked overall.
        if self.arrangement.has_random_effects:
            call = self.narrowed(self.whole, but=["horizons"])
        if not self.average:
            call = self.at_last_horizon(call)
        if self.design.paired:
            return call.run(leaderboard, metric="auc", average=self.average, ci=self.ci)
        scores = call.run(evaluate, metrics="auc", average=self.average)
        cohorts = [named(key) for key in self.cohort_keys if key in scores.columns]
        rank = pl.col("estimate").rank("min", descending=True).over("metric", *cohorts)
        return scores.with_columns(rank=rank)

    def _leaders(self, ranking: pl.DataFrame) -> pl.DataFrame:
        ranks = ranking.group_by(self.model_keys, maintain_order=True).agg(pl.col("rank").mean())
        models = ranks.sort("rank", nulls_last=True, maintain_order=True)[self.model_keys]
        reference = self.choices.reference
        wanted = tuple(reference) if isinstance(reference, tuple | list) else (reference,)
        return models[
            [k for k, model in enumerate(models.rows()) if k < _LEADERS or model == wanted]
        ]

    def _why_not_probabilities(self) -> str | None:
        try:
            resolve(self.whole.frame, self.whole.risk, self.whole.options, probabilities_for="Each")
        except HorizonError as error:
            if error.kind == "grades_as_probabilities":
                return "They need probabilities, and the scores are grades."
            return "They need a probability for each time, and here one score serves several."
        outside = self.diagnosis.filter((pl.col("risk_min") < 0) | (pl.col("risk_max") > 1))
        if outside.is_empty():
            return None
        model = ", ".join(key_text(outside[key])[0] for key in self.model_keys)
        return f"They need probabilities, and the scores of {model} lie outside [0, 1]."
