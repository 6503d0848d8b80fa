"""The sections that draw curves: calibration, decisions and discrimination."""

from __future__ import annotations

import math
from functools import cached_property

import polars as pl

from .._metrics.bins import check_bins
from .._results.calibration_curve import calibration_curve
from .._results.threshold_curves import decision_curve, roc_curve
from .analysis import Analysis
from .blocks import Block, Figure, Section, Table, Value
from .figures import figure
from .tables import estimate, plain_table
from .words import names, percent, settings, threshold_text, with_intervals

_BARS = 40
_STEPS = 50  # Along a decision curve.
_POINTS_PER_CURVE, _MOST_POINTS = 150, 750
_MOST_PANELS = 15


class Curves:
    """Scratch columns start with an underscore, to keep clear of the caller's keys."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._call = analysis, analysis.detailed
        self._cell = [*analysis.setting_keys, *analysis.model_keys]
        merged = analysis.cohorts.pooled and analysis.cohorts.pooled.columns
        self._whom = " The cohorts are taken together." if merged else ""

    @cached_property
    def _smooth(self) -> pl.DataFrame:
        return self._call.run(calibration_curve, smooth=True, ci=self._analysis.ci)

    @cached_property
    def _ranges(self) -> pl.DataFrame:
        """Where each cell's risks end, but for a thin tail, and the width of bars to show them."""
        end = pl.col("risk").quantile(0.99, "higher")
        width = (end / _BARS).round_sig_figs(1).clip(1e-9)
        return self._smooth.group_by(self._cell).agg(_end=end, _width=width)

    def _with_ranges(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.join(self._ranges, self._cell, nulls_equal=True, maintain_order="left")

    @cached_property
    def _roc(self) -> pl.DataFrame:
        """At enough thresholds to draw, which include the edges of the bars."""
        analysis, frame = self._analysis, self._call.frame
        risks = (
            pl.concat(
                frame.select(
                    risk=(1 - p.column.expr if p.survival else p.column.expr).cast(pl.Float64)
                )
                for p in self._call.design.predictions
            )
            .filter(pl.col("risk").is_not_nan())["risk"]
            .sort()
        )
        points = min(_POINTS_PER_CURVE * analysis.shown.height, _MOST_POINTS)
        thresholds = [*risks.gather_every(len(risks) // points + 1), math.inf]
        if not analysis.lacks_probabilities:
            thresholds += [
                k * w for w in set(self._ranges["_width"].drop_nulls()) for k in range(2 * _BARS)
            ]
        return self._call.run(roc_curve, thresholds=thresholds)

    def _distribution(self) -> pl.DataFrame:
        """The shares of cases, and as negative numbers those of controls, in each bar."""
        width, cell = pl.col("_width"), self._cell
        above = {"case": pl.col("sensitivity"), "control": pl.col("specificity") - 1}
        steps = self._with_ranges(self._roc)
        steps = steps.with_columns(risk=(pl.col("threshold") / width + 1e-9).floor() * width)
        bars = pl.concat(
            steps.select(
                *cell, "risk", width, _part=pl.lit(role), _share=(s - s.shift(-1)).over(cell)
            )
            for role, s in above.items()
        )
        bars = bars.group_by(*cell, "_part", "risk", "_width", maintain_order=True).agg(
            pl.sum("_share")
        )
        bars = bars.filter(pl.col("_share").abs() > 1e-12)
        return bars.with_columns(_risk_end=pl.col("risk") + 0.85 * width).drop("_width")

    def calibration(self) -> Section:
        analysis, bins = self._analysis, check_bins(self._analysis.choices.bins)
        binned = self._call.run(calibration_curve, bins=bins, ci=analysis.ci)
        binned = binned.filter(pl.col("n") > 0).drop("bin_lower", "bin_upper", "n")
        parts = [
            self._smooth.with_columns(_part=pl.lit("smooth")),
            binned.rename({"mean_risk": "risk"}).with_columns(_part=pl.lit("bin")),
            self._distribution(),
        ]
        groups = f"{bins} groups of equal size" if isinstance(bins, int) else "groups"
        caption = (
            f"Observed against predicted risk: a smooth curve, "
            f"and points for {groups}. The diagonal is ideal. Beneath are the predicted risks of "
            f"those with the event (upward) and without it (downward), up to the 99th percentile."
            f"{self._whom}"
        )
        rows = pl.concat(parts, how="diagonal_relaxed")
        rows = (
            self._with_ranges(rows)
            .filter((pl.col("risk") <= pl.col("_end")) | (pl.col("_part") == "bin"))
            .drop_nulls("risk")
        )
        if rows.is_empty():
            return Section("Calibration", [])
        # Curves are clearest apart, as long as they fit on a page.
        apart = analysis.shown[self._cell].n_unique() <= _MOST_PANELS
        count = len(set(settings(analysis, analysis.shown)))
        columns = count if apart and count in (2, 3) else None
        picture = figure(analysis, caption, rows, columns=columns, by=analysis.model_keys * apart)
        return Section("Calibration", [picture])

    def decisions(self) -> Section:
        analysis, keys = self._analysis, self._analysis.setting_keys
        listed = analysis.listed_thresholds
        limit = pl.col("_end").max().round_sig_figs(2).fill_null(0.5).clip(1e-6, 0.95)
        ranges = self._ranges.group_by(*keys, _whole=pl.lit(0))
        limits = ranges.agg(_limit=limit.clip(max(listed, default=0)))
        grid = {end * k / _STEPS for end in limits["_limit"] for k in range(_STEPS + 1)}
        curves = self._call.run(decision_curve, thresholds=grid).with_columns(_whole=0)
        curves = curves.join(limits, [*keys, "_whole"], nulls_equal=True, maintain_order="left")
        curves = curves.filter(pl.col("threshold") <= pl.col("_limit") * (1 + 1e-9))
        caption = (
            "The net benefit of treating those whose risk is at or above each threshold. A model "
            f"is of use where it lies above both treating all and treating none.{self._whom}"
        )
        blocks: list[Block] = [figure(analysis, caption, curves)]
        return Section("Decision curves", blocks + ([self._at_thresholds()] if listed else []))

    def _at_thresholds(self) -> Table:
        analysis = self._analysis
        arguments = {"thresholds": analysis.tabled_thresholds, "ci": analysis.ci}
        order = [*analysis.setting_keys, "threshold"]
        benefit, accuracy = (
            self._call.run(method, **arguments).sort(order, maintain_order=True)
            for method in (decision_curve, roc_curve)
        )
        columns: dict[str, list[Value]] = {
            title: [estimate(row, name) for row in benefit.iter_rows(named=True)]
            for name, title in {"net_benefit": "Net benefit", "treat_all": "Treating all"}.items()
        }
        shares = {
            "sensitivity": "Sensitivity",
            "specificity": "Specificity",
            "ppv": "PPV",
            "npv": "NPV",
        }
        columns |= {
            title: [estimate(row, name, percent) for row in accuracy.iter_rows(named=True)]
            for name, title in shares.items()
        }
        labels = {
            "Threshold": [threshold_text(threshold) for threshold in benefit["threshold"]],
            "Model": names(benefit, analysis.model_keys),
        }
        caption = (
            f"Treating those at or above each threshold{with_intervals(analysis, benefit)}. "
            f"PPV and NPV are the positive and negative predictive values.{self._whom}"
        )
        return plain_table(caption, settings(analysis, benefit), labels, columns)

    def discrimination(self) -> Section:
        caption = f"ROC curves. The dashed line is chance.{self._whom}"
        blocks: list[Block] = [figure(self._analysis, caption, self._roc)]
        if self._analysis.lacks_probabilities:
            caption = "Scores among those with the event (cases) and without it (controls)."
            blocks.append(figure(self._analysis, caption, self._roc, "distribution"))
        return Section("Discrimination", blocks)

    def precision_recall(self) -> Figure:
        caption = "Precision against recall. The dashed line is the observed risk."
        return figure(self._analysis, caption, self._roc, "pr")
