"""The results behind a report, each computed once and only for what is shown."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import polars as pl

from .._inference.weightings import Weighting
from .._metrics import lookup
from .._results.tables import compare, evaluate
from .._results.threshold_curves import decision_curve
from .call import Call, kept
from .grouping import Grouping, spread
from .scope import FEW_MODELS, Scope

_FEW_THRESHOLDS = 10


class Analysis(Scope):
    def estimates(
        self, call: Call, method: Callable[..., pl.DataFrame], **arguments: Any
    ) -> pl.DataFrame:
        return call.run(method, **{"ci": self.ci, "pool": self.cohorts.pool, **arguments})

    @property
    def main_metrics(self) -> list[str]:
        return ["auc"] if self.lacks_probabilities else ["auc", "brier"]

    @property
    def trend_metrics(self) -> list[str]:
        """Those that are cheap enough for every horizon and landmark."""
        return self.main_metrics + ["oe_ratio"] * (not self.lacks_probabilities)

    @property
    def cohort_metrics(self) -> list[str]:
        return ["auc"] if self.lacks_probabilities else ["auc", "oe_ratio", "calibration_slope"]

    @property
    def concordance(self) -> list[str]:
        design = self.design
        weighs_pairs = design.plain_kaplan_meier and not design.delayed
        return [] if design.binary else ["uno_c" if weighs_pairs else "harrell_c"]

    @property
    def further_metrics(self) -> list[str]:
        probabilities = ["ipa", "calibration_intercept", "ici", "ece"]
        return probabilities * (not self.lacks_probabilities) + ["average_precision"]

    @cached_property
    def _at_all_times(self) -> pl.DataFrame:
        call = self.headline(but=["landmarks", "horizons"])
        return self.estimates(call, evaluate, metrics=self.trend_metrics)

    @cached_property
    def scores(self) -> pl.DataFrame:
        metrics = ["observed_risk", *self.concordance]
        metrics += [name for name in self.cohort_metrics if name not in self.trend_metrics]
        metrics += [] if self.cohorts.pool else self.further_metrics
        metrics += [net_benefit(threshold) for threshold in self.summary_thresholds.values()]
        others = self.estimates(self.headline(), evaluate, metrics=metrics, bins=self.choices.bins)
        return kept(pl.concat([self._at_all_times, others], how="diagonal"), self.detail.values())

    @property
    def further_scores(self) -> pl.DataFrame:
        """Not pooled, since some have no standard error to pool by."""
        if self.cohorts.pool is None:
            return self.scores
        arguments = {"metrics": self.further_metrics, "bins": self.choices.bins}
        return self.detailed.run(evaluate, ci=self.ci, **arguments)

    @cached_property
    def final_scores(self) -> pl.DataFrame:
        return kept(self.scores, self._last_horizon)

    @cached_property
    def trends(self) -> pl.DataFrame:
        """At every horizon and landmark, which are not pooled."""
        if self.landmark not in self.cohorts.pooled_names:
            return self._at_all_times
        call = self.narrowed(self.whole, but=["landmarks", "horizons"])
        return call.run(evaluate, metrics=self.trend_metrics, ci=self.ci)

    @cached_property
    def averages(self) -> pl.DataFrame:
        call, metrics = self.headline(but=["horizons"]), self.main_metrics
        return self.estimates(
            call, evaluate, metrics=metrics, average=self.average, ci=self.paired_ci
        )

    @property
    def compares_models(self) -> bool:
        # A named reference goes to `compare` in any case, which says why it cannot be used.
        if self.choices.reference is not None:
            return not self.cohorts.are_arms
        return 1 < self.n_models <= FEW_MODELS and self.design.paired

    def contrasts(self, average: Weighting | None = None) -> pl.DataFrame:
        call = self.headline(but=["horizons"] * bool(average))
        arguments = {"reference": self.choices.reference, "average": average}
        contrasts = self.estimates(call, compare, metrics=self.main_metrics, **arguments)
        return kept(contrasts, self.detail.values())

    @cached_property
    def differences(self) -> pl.DataFrame:
        return self.contrasts()

    def _in_cohorts(self, grouping: Grouping) -> Call:
        but = ["cohorts", *["landmarks"] * (self.cohorts.across == self.landmark)]
        return self.at_last_horizon(self.narrowed(self.cohorts.call(grouping), but=but))

    @cached_property
    def by_cohort(self) -> list[tuple[Grouping, pl.DataFrame]]:
        metrics = ["observed_risk", *self.cohort_metrics]
        return [
            (grouping, self._in_cohorts(grouping).run(evaluate, metrics=metrics, ci=self.ci))
            for grouping in self.cohorts.groupings
            if grouping.columns
        ]

    @cached_property
    def across(self) -> pl.DataFrame | None:
        """Each cohort minus the first."""
        grouping = next((g for g in self.cohorts.groupings if g.compared), None)
        if grouping is None or (name := self.cohorts.across) is None:
            return None
        values = next((r for g, r in self.by_cohort if g is grouping), self.diagnosis)[name]
        reference = self.choices.reference if self.cohorts.are_arms else None
        return self._in_cohorts(grouping).run(
            compare,
            metrics=self.cohort_metrics,
            across=name,
            reference=values.sort(nulls_last=True)[0] if reference is None else reference,
            ci=self.ci,
        )

    @cached_property
    def listed_thresholds(self) -> list[float]:
        given = self.choices.thresholds
        if given is None or self.lacks_probabilities:
            return []
        # Building the plan checks them.
        whole = self.whole
        decision_curve(whole.frame.lazy(), whole.risk, thresholds=given, **whole.options)
        return sorted(set(map(float, given))) if isinstance(given, Iterable) else [float(given)]

    @property
    def tabled_thresholds(self) -> list[float]:
        listed = pl.DataFrame({"threshold": self.listed_thresholds})
        return spread(listed, _FEW_THRESHOLDS)["threshold"].to_list() if listed.height else []

    @cached_property
    def summary_thresholds(self) -> dict[Any, float]:
        """For each horizon: the middle one of those listed, or else the observed risk."""
        if self.lacks_probabilities:
            return {}
        shown, listed = self.shown, self.listed_thresholds
        usual = pl.col("observed_risk").mean().fill_null(0.1).clip(1e-4, 0.99).round_sig_figs(2)
        threshold = pl.lit(listed[(len(listed) - 1) // 2]) if listed else usual
        horizons = shown[self.horizon] if self.horizon else None
        cells = shown.select("observed_risk", horizon=horizons)
        return dict(cells.group_by("horizon", maintain_order=True).agg(threshold).iter_rows())


def net_benefit(threshold: float) -> str:
    """The metric's name, as results have it."""
    return lookup(f"net_benefit(threshold={threshold})")[0].name
