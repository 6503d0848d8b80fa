"""What a report covers, and which models, horizons and landmarks it shows in detail."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from .._base.errors import HorizonError
from .._inference.pools import Mean, Pool
from .._inference.weightings import Weighting
from .._input.columns import IntoColumn, named
from .._input.resolve import resolve
from .._plot.text import key_text
from .._results.diagnose import diagnose
from .._results.tables import Interval, evaluate, leaderboard
from .call import Call, kept
from .grouping import FEW_COHORTS, cohorts_of, spread

FEW_MODELS = 5
_LEADERS = 3
_FEW_TIMES = 3
_MOST_SETTINGS = 6  # Cohorts times landmarks times horizons.


class Choices(NamedTuple):
    """The report's own arguments."""

    ci: Interval
    reference: Any
    average: Weighting | None
    pool: Pool | None
    across: IntoColumn | None
    bins: int | Iterable[float]
    thresholds: float | Iterable[float] | None
    unit: str | None


class Scope:
    """A setting is a cohort, landmark and horizon: the keys of a result, apart from the model."""

    def __init__(self, call: Call, choices: Choices) -> None:
        self.choices, self.unit, self.average = choices, choices.unit, choices.average
        self.cohorts = cohorts_of(call, choices.pool, choices.across)
        self.whole = self.cohorts.call()
        self.design = design = self.whole.design
        self.diagnosis = self.whole.run(diagnose)
        if self.diagnosis.is_empty():
            raise HorizonError(
                "empty_input", "There are no predictions to report on. Check the frame's filters."
            )

        names = design.public_names
        self.horizon, self.landmark = names.get("horizon"), names.get("landmark")
        self.model_keys = [names[key] for key in design.model_keys]
        self.cohort_keys = [names[key] for key in design.cohort_keys]
        self.setting_keys = self.cohort_keys + [names[key] for key in design.horizon_keys]
        compound = [f"reference_{key}" for key in self.model_keys]
        self.reference_keys = compound if len(compound) > 1 else ["reference"]
        # A log, or cohorts that overlap, make each subject a cluster of predictions.
        self.repeats_subjects = "cluster" in design.subject and call.options.get("cluster") is None
        self.n_models = self.diagnosis[self.model_keys].n_unique()
        self.lacks_probabilities = self._why_not_probabilities()
        # An interval for a mean over repeats has to follow each subject through them.
        self.lacks_intervals = bool(choices.ci) and "repeat" in design.keys and not design.paired
        self.ci = None if self.lacks_intervals else choices.ci
        self.paired_ci = self.ci if design.paired else None

        # The keys of what is shown in detail, wherever that is not all of it.
        self.detail: dict[str, pl.DataFrame] = {}
        self._limit("cohorts", [column.name for column in self.cohorts.apart], FEW_COHORTS)
        self._limit("landmarks", [self.landmark] if self.landmark else [], _FEW_TIMES)
        cohorts = self.shown[self.cohort_keys].n_unique() if self.cohort_keys else 1
        horizons = min(max(_MOST_SETTINGS // cohorts, 1), _FEW_TIMES)
        self._limit("horizons", [self.horizon] if self.horizon else [], horizons)
        self.ranking = self._ranking() if self.n_models > FEW_MODELS else None
        if self.ranking is not None:
            self.detail["models"] = self._leaders(self.ranking)

    def _limit(self, what: str, keys: list[str], most: int) -> None:
        if keys and self.shown[keys].n_unique() > most:
            self.detail[what] = spread(self.shown[keys], most)

    @property
    def shown(self) -> pl.DataFrame:
        """The diagnosis of what is shown in detail."""
        return kept(self.diagnosis, self.detail.values())

    def narrowed(self, call: Call, *, but: Sequence[str] = ()) -> Call:
        for what, keys in self.detail.items():
            call = call if what in but else call.only(keys)
        return call

    @cached_property
    def detailed(self) -> Call:
        return self.narrowed(self.whole)

    def detailed_models(self, result: pl.DataFrame) -> pl.DataFrame:
        return kept(result, [self.detail["models"]] if "models" in self.detail else [])

    def at_last_horizon(self, call: Call) -> Call:
        return call.only(*self._last_horizon) if self.horizon else call

    @property
    def _last_horizon(self) -> list[pl.DataFrame]:
        return [spread(self.shown[[self.horizon]], 1)] if self.horizon else []

    def headline(self, *, but: Sequence[str] = ()) -> Call:
        """The call whose results are pooled if the caller asked for that, and otherwise overall."""
        pooled = self.cohorts.pooled
        if pooled is None:
            return self.narrowed(self.whole, but=but)
        return self.narrowed(self.cohorts.call(pooled), but=[*but, "landmarks", "cohorts"])

    def _ranking(self) -> pl.DataFrame:
        """Random effects leave out how the models correlate, so those are ranked overall."""
        pool = self.cohorts.pool if isinstance(self.cohorts.pool, Mean) else None
        call = (
            self.headline(but=["horizons"]) if pool else self.narrowed(self.whole, but=["horizons"])
        )
        call = call if self.average else self.at_last_horizon(call)
        if self.design.paired:
            return call.run(leaderboard, metric="auc", average=self.average, pool=pool, ci=self.ci)
        scores = call.run(evaluate, metrics="auc", average=self.average, pool=pool)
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
        except HorizonError:
            return (
                "They need a probability for each horizon and landmark, and here one score "
                "serves several."
            )
        outside = self.diagnosis.filter((pl.col("risk_min") < 0) | (pl.col("risk_max") > 1))
        if outside.is_empty():
            return None
        model = ", ".join(key_text(outside[key])[0] for key in self.model_keys)
        return f"They need probabilities, and the scores of {model} lie outside [0, 1]."
