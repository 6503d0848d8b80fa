"""The results behind a report, each from a public method and computed once."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import polars as pl

from .._inference.bootstrap import Bootstrap
from .._inference.intervals import level_of
from .._metrics import Metric, lookup
from .._results.columns import BAND
from .._results.tables import compare, evaluate
from .._results.threshold_curves import decision_curve
from .arrangement import Arrangement, Split
from .call import Call, Method, matching
from .scope import FEW_MODELS, Choices, Scope, evenly_spaced

SHARES = ["flagged", "sensitivity", "specificity", "ppv", "npv"]
AT_THRESHOLD = ["net_benefit_gain", "net_benefit", *SHARES]
RECALIBRATION = ["calibration_joint_intercept", "calibration_slope"]
ALL_TIMES = ["horizons", "landmarks"]
# Bands are too narrow in small studies, so differences get only this share of the error rate.
_CAUTION = 0.6
_FEW_THRESHOLDS = 10
_MOST_IN_BAND = 600  # A band holds a vector of all subjects for each of its estimates.


def of_metrics(result: pl.DataFrame, metrics: Iterable[Metric]) -> pl.DataFrame:
    """The rows of these metrics, in their order."""
    return pl.concat(result.filter(metric=metric.name) for metric in metrics)


def analysed(arrangement: Arrangement, choices: Choices) -> Analysis:
    """With weights that depend on the risk, if that matters and the caller left them open."""
    analysis = Analysis(arrangement, choices)
    by_risk = replace(analysis.arrangement, by_risk=True)
    if analysis.checks_weights and (moved := analysis.most_moved_by(by_risk)).height:
        analysis = Analysis(by_risk, choices)
        analysis.moved = moved
    return analysis


class Analysis(Scope):
    moved: pl.DataFrame | None = None  # The figure for whose sake the weights depend on the risk.

    def _possible(self, *names: str) -> list[Metric]:
        return [m for m in lookup(names) if not (m.needs_probability and self.lacks_probabilities)]

    @property
    def trend_metrics(self) -> list[Metric]:
        """Those that are cheap enough for every horizon and landmark."""
        return self._possible("auc", "brier", "oe_ratio")

    @property
    def checked_metrics(self) -> list[Metric]:
        """Those that warnings rest on, and that subgroups are compared by."""
        return self._possible("auc", "oe_ratio", "calibration_slope")

    @cached_property
    def main_metrics(self) -> list[Metric]:
        """The columns of the main table."""
        names = ["auc", "oe_ratio", "calibration_slope", "brier"]
        if not self.design.binary:
            design = self.headline().design
            weighs_pairs = design.plain_kaplan_meier and not (design.delayed or design.by_risk)
            names.insert(1, "uno_c" if weighs_pairs else "harrell_c")
        chosen = self.choices.metrics or self._possible(*names)
        return lookup([*chosen, *self._at_summary_threshold("net_benefit_gain")])

    @property
    def compared_metrics(self) -> list[Metric]:
        chosen = [metric for metric in self.choices.metrics if metric.better]
        chosen = chosen or self._possible("auc", "brier")
        return lookup([*chosen, *self._at_summary_threshold("net_benefit")])

    @property
    def subgroup_metrics(self) -> list[Metric]:
        return list(self.choices.metrics) or self.checked_metrics

    @cached_property
    def thresholds(self) -> list[float]:
        given = self.choices.thresholds
        if given is None or self.lacks_probabilities:
            return []
        # Building the plan checks them.
        whole = self.whole
        decision_curve(whole.frame.lazy(), whole.risk, thresholds=given, **whole.options)
        return sorted(set(map(float, given))) if isinstance(given, Iterable) else [float(given)]

    @property
    def summary_threshold(self) -> float:
        return self.thresholds[(len(self.thresholds) - 1) // 2]

    def _at_summary_threshold(self, name: str) -> list[Metric]:
        return [Metric(name, threshold=self.summary_threshold)] if self.thresholds else []

    def _banded(
        self,
        call: Call,
        method: Method,
        metrics: Sequence[Metric],
        keys: Sequence[str] = (),
        *,
        size: int,
        share: float = 1,
        **arguments: Any,
    ) -> pl.DataFrame:
        """A result whose band runs over the metrics, models and times, and any further `keys`.

        `size` is about the most rows that a metric has. `share` is the band's part of the error
        rate. Where there can be no band, the rows' intervals divide that among them.
        """
        arguments |= {"metrics": metrics, "bins": self.choices.bins}
        if self.ci is None:
            return call.run(method, ci=None, **arguments)
        design = call.design
        times = [key for key in (self.landmark, self.horizon) if key]
        if call.pools == self.arrangement.everything.pools:
            times = [key for key in times if key not in self.arrangement.pooled_names]
        is_linked = "landmark" not in design.keys or bool(design.subject.keys() & {"id", "cluster"})
        has_band = design.paired and is_linked and size * len(metrics) <= _MOST_IN_BAND
        over = list(dict.fromkeys([*self.model_keys, *times, *keys, "metric"]))
        if has_band and share == 1:
            return call.run(method, ci=self.ci, band=over, **arguments)
        result = call.run(method, ci=self.ci, **arguments)
        level = 1 - (1 - level_of(self.ci)) * share / (1 if has_band else max(result.height, 1))
        ci = replace(self.ci, level=level) if isinstance(self.ci, Bootstrap) else level
        strict = call.run(method, ci=ci, band=over if has_band else None, **arguments)
        ends = BAND if has_band else ("lower", "upper")
        return result.with_columns(band_lower=strict[ends[0]], band_upper=strict[ends[1]])

    @cached_property
    def trends(self) -> pl.DataFrame:
        call = self.headline(but=ALL_TIMES)
        size = self.in_detail(self.diagnosis, but=ALL_TIMES).height
        return self._banded(call, evaluate, self.trend_metrics, size=size)

    @cached_property
    def all_scores(self) -> pl.DataFrame:
        """The main table's estimates, and the cheap ones at every other time too."""
        metrics = lookup(["observed_risk", *self.main_metrics, *self.checked_metrics])
        metrics = [metric for metric in metrics if metric not in self.trend_metrics]
        others = self._banded(self.headline(), evaluate, metrics, size=self.shown.height)
        return pl.concat([self.trends, others], how="diagonal")

    @cached_property
    def scores(self) -> pl.DataFrame:
        return self.in_detail(self.all_scores)

    @property
    def final_scores(self) -> pl.DataFrame:
        return matching(self.scores, self.last_horizon)

    @property
    def checks_weights(self) -> bool:
        """Whether the weights do not depend on the risk, and the report may decide that they do."""
        is_open = self.arrangement.everything.design.censoring_by_risk
        return is_open and not (self.design.binary or self.design.by_risk or self.lacks_intervals)

    def most_moved_by(self, other: Arrangement) -> pl.DataFrame:
        """The headline figure that its weights move most, if by more than a standard error."""
        metrics = self.trend_metrics
        if self.design.stratified and not self.arrangement.pooled_names:
            # Otherwise the slope has weights by risk as it is.
            metrics += self._possible("calibration_slope")
        if isinstance(self.ci, float):
            ours = self.scores
        else:  # The estimates must not depend on which intervals are asked for.
            ours = self.headline().run(evaluate, metrics=metrics, ci=0.95)
        theirs = self.headline(arrangement=other).run(evaluate, metrics=metrics)
        keys = theirs.columns[: theirs.columns.index("estimate")]
        both = ours.join(theirs.select(*keys, _other="estimate"), keys, nulls_equal=True)
        # Rounding alone would move an estimate whose standard error is 0.
        shift = (pl.col("_other") - pl.col("estimate")).abs() / (pl.col("se") + 1e-9)
        return both.filter(shift.fill_nan(0) > 1).top_k(1, by=shift)

    @cached_property
    def headline_diagnosis(self) -> pl.DataFrame:
        """Of the fits behind the main table: those of each centre, if the centres are pooled."""
        if self.arrangement.pooled_names:
            return self.headline(but=ALL_TIMES).diagnose()
        return self.in_detail(self.diagnosis, but=[*ALL_TIMES, "subgroups"])

    def averaged(self, method: Method, **arguments: Any) -> pl.DataFrame:
        ci, call = self.ci if self.design.paired else None, self.headline(but=["horizons"])
        arguments |= {"metrics": self.compared_metrics, "bins": self.choices.bins}
        return call.run(method, average=self.average, ci=ci, **arguments)

    @cached_property
    def at_thresholds(self) -> pl.DataFrame:
        """Each `metric` is named without its threshold, which is in `_threshold`."""
        tabled = evenly_spaced(pl.DataFrame({"at": self.thresholds}), _FEW_THRESHOLDS)["at"]
        metrics = {
            Metric(name, threshold=threshold): (name, threshold)
            for threshold in {*tabled, self.summary_threshold}
            for name in AT_THRESHOLD
        }
        result = self.headline().run(evaluate, metrics=list(metrics), ci=self.ci)
        parts = pl.DataFrame([metrics[Metric(name)] for name in result["metric"]], orient="row")
        result = result.with_columns(metric=parts[:, 0], _threshold=parts[:, 1])
        return result.sort("_threshold", maintain_order=True)

    @cached_property
    def recalibration(self) -> pl.DataFrame:
        """One line for all subjects together. Pooling its two terms apart would not give one."""
        return self.detailed.run(evaluate, metrics=RECALIBRATION, ci=self.ci)

    @property
    def compares_models(self) -> bool:
        # A named reference goes to `compare` in any case, which says why it cannot be used.
        if self.choices.reference is not None:
            return not self.arrangement.has_arms
        return 1 < self.n_models <= FEW_MODELS and self.design.paired

    @property
    def n_bands(self) -> int:
        """How many bands share the summary's chance of claiming a false difference."""
        compared, apart = self.arrangement.split("across"), self.arrangement.apart

        def count(names: list[str]) -> int:
            return self.diagnosis[names].n_unique() if names else 1

        of_subgroups = count([n for n in apart if n not in compared.names]) if compared else 0
        return of_subgroups + (count(apart) if self.compares_models else 0)

    @property
    def claim_level(self) -> float:
        return 1 - (1 - level_of(self.ci or 0.95)) * _CAUTION

    @cached_property
    def between_models(self) -> pl.DataFrame:
        """All of them, since the leaders of a leaderboard were picked partly for their luck."""
        return self._banded(
            self.headline(but=list(self.detail)),
            compare,
            self.compared_metrics,
            # Five models make ten pairs.
            size=2 * self.diagnosis.height,
            share=_CAUTION / self.n_bands,
            reference=self.choices.reference,
        )

    def _within(self, split: Split, *, but: Sequence[str] = ()) -> Call:
        if self.landmark in split.names:
            but = [*but, "landmarks"]
        return self.narrowed(self.arrangement.call(split.names), but=[*but, "subgroups"])

    def _n_within(self, split: Split) -> int:
        call = self.arrangement.everything
        return call.count([c for c in call.design.keys.values() if c.name in split.names])

    @cached_property
    def subgroups(self) -> list[tuple[Split, pl.DataFrame]]:
        """Each centre's or subgroup's own estimates, at the last horizon."""
        metrics = lookup(["observed_risk", *self.subgroup_metrics, *self.checked_metrics])
        found = []
        for split in self.arrangement.splits:
            call = self.at_last_horizon(self._within(split))
            size = self._n_within(split) * self.shown.height
            found.append((split, self._banded(call, evaluate, metrics, split.names, size=size)))
        return found

    @cached_property
    def between_subgroups(self) -> pl.DataFrame:
        """Each minus the first, or minus the `reference` of an A/B test."""
        split = self.arrangement.split("across")
        assert split is not None
        [name], metrics = split.names, self.checked_metrics
        [first] = (rows[name].sort(nulls_last=True)[0] for s, rows in self.subgroups if s is split)
        reference = self.choices.reference if self.arrangement.has_arms else None
        return self._banded(
            self._within(split, but=ALL_TIMES),
            compare,
            metrics,
            [name],
            size=self._n_within(split) * self.trends.height // len(self.trend_metrics),
            share=_CAUTION / self.n_bands,
            across=name,
            reference=first if reference is None else reference,
        )
