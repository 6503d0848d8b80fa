"""Results as charts, for pictures that need no script."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import polars as pl

from .._plot.canvas import Drawing, Style, finished
from .._plot.draw import draw
from .._results.calibration_curve import calibration_curve
from .._results.columns import BAND
from .._results.threshold_curves import decision_curve, roc_curve
from .analysis import Analysis, of_metrics
from .arrangement import Split
from .words import settings

_PAGE_WIDTH = 740
_STEPS = 50  # Along a decision curve.
_POINTS_PER_CURVE, _MOST_POINTS = 150, 750
_MOST_PANELS = 15


class Figures:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._call = analysis, analysis.detailed
        self._cell = [*analysis.setting_keys, *analysis.model_keys]

    def drawn(self, rows: pl.DataFrame, kind: str | None = None, **choices: Any) -> Drawing:
        """`choices` are `x` and `by` as for `plot`, and any of a `Style`."""
        analysis, x, by = self._analysis, choices.pop("x", None), choices.pop("by", None)
        style = Style(page=_PAGE_WIDTH, unit=analysis.unit, landmark=analysis.landmark, **choices)
        # The text says why a value is lacking, and only a leaderboard shows its band.
        rows = rows.drop("status", *(() if "rank" in rows else BAND), strict=False)
        horizon = analysis.horizon if analysis.horizon in rows.columns else None
        chart, notes = draw(
            rows, kind, style, model=analysis.model_keys, horizon=horizon, x=x, by=by
        )
        return Drawing(finished(Drawing(chart), style), notes)

    def over_time(self) -> Drawing | None:
        analysis = self._analysis
        what, key = "horizons", analysis.horizon
        if analysis.landmark in analysis.trends.columns:
            what, key = "landmarks", analysis.landmark
        rows = analysis.in_detail(analysis.trends, but=[what])
        if key is None or rows[key].n_unique() == 1:
            return None
        return self.drawn(of_metrics(rows, analysis.trend_metrics), x=key)

    def subgroups(self, split: Split, result: pl.DataFrame) -> Drawing:
        analysis, keys, metrics = self._analysis, split.names, self._analysis.subgroup_metrics
        if split.noun == "period" and len(keys) == 1 and split.role != "pool":
            return self.drawn(of_metrics(result, metrics), x=keys)
        together = analysis.final_scores
        # The main table's row belongs beneath, unless it pools others or has these apart.
        is_theirs = split.role == "pool" or not analysis.arrangement.pooled_names
        if is_theirs and not set(keys) & set(together.columns):
            result = pl.concat([result, together.with_columns(n_cohorts=1)], how="diagonal_relaxed")
        name = "Pooled" if split.role == "pool" else "Overall"
        rows = of_metrics(result, metrics)
        return self.drawn(rows, "forest", x=keys, pooled=name, cohort=split.noun)

    @cached_property
    def _smooth(self) -> pl.DataFrame:
        """Without the highest hundredth of the risks, a thin tail that would squeeze the rest."""
        curves = self._call.run(calibration_curve, smooth=True, ci=self._analysis.ci)
        end = pl.col("risk").quantile(0.99, "higher").over(self._cell)
        return curves.filter(pl.col("risk") <= end)

    @cached_property
    def roc(self) -> pl.DataFrame:
        """At enough thresholds to draw, spread as the risks are."""
        frame, predictions = self._call.frame, self._call.design.predictions
        given = (1 - p.column.expr if p.survival else p.column.expr for p in predictions)
        risks = pl.concat(frame.select(risk=risk.cast(pl.Float64)) for risk in given)["risk"]
        risks = risks.drop_nulls().drop_nans().sort()
        points = min(_POINTS_PER_CURVE * self._analysis.shown.height, _MOST_POINTS)
        thresholds = [*risks.gather_every(len(risks) // points + 1), math.inf]
        return self._call.run(roc_curve, thresholds=thresholds)

    def calibration(self) -> Drawing | None:
        analysis = self._analysis
        if analysis.lacks_probabilities:
            return None
        parts = [self._smooth.with_columns(_part=pl.lit("smooth"))]
        if not self._call.imputation:  # A subject's bin would vary from one imputation to the next.
            binned = self._call.run(calibration_curve, bins=analysis.choices.bins, ci=analysis.ci)
            binned = binned.filter(pl.col("n") > 0).drop("bin_lower", "bin_upper", "n")
            parts.append(binned.rename({"mean_risk": "risk"}).with_columns(_part=pl.lit("bin")))
        rows = pl.concat(parts, how="diagonal_relaxed").drop_nulls("risk")
        if rows.is_empty():
            return None
        # Curves are clearest apart, as long as they fit on a page.
        if analysis.shown[self._cell].n_unique() > _MOST_PANELS:
            return self.drawn(rows)
        count = len(set(settings(analysis, analysis.shown)))
        columns = count if count in (2, 3) else None
        return self.drawn(rows, by=analysis.model_keys, columns=columns)

    def decisions(self) -> Drawing:
        """Up to where the risks end, or to twice the highest threshold if that is less."""
        highest = max(self._analysis.thresholds)
        end = pl.col("risk").max().round_sig_figs(2).fill_null(0.5).clip(0, min(2 * highest, 0.95))
        limit = max(self._smooth.select(end).item(), highest)
        grid = [limit * k / _STEPS for k in range(_STEPS + 1)]
        return self.drawn(self._call.run(decision_curve, thresholds=grid))
