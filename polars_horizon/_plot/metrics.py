"""What charts of estimates share: one chart for each metric, with its own axis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import altair as alt
import polars as pl

from .._metrics import find
from .canvas import Canvas, Chart, columns_for, harmless, label_width
from .text import key_text, metric_title
from .thin import coarse

FREE = alt.Scale(zero=False, padding=8, nice=False)
TOOLTIP = {
    "estimate": "Estimate",
    "lower": "Lower",
    "upper": "Upper",
    "band_lower": "Band, lower",
    "band_upper": "Band, upper",
    "prediction_lower": "New cohort, lower",
    "prediction_upper": "New cohort, upper",
    "p_value": "p",
    "decision": "Decision",
    "rank": "Rank",
    "p_best": "p, if best",
    "n": "Subjects",
    "n_cases": "Cases",
    "n_cohorts": "Cohorts",
    "n_imputations": "Imputations",
}


class MetricAxis(NamedTuple):
    """The axis of one metric."""

    title: str
    reference: float | None
    starts_row: bool  # The charts to its right can do without labels of their own.

    def x(self, name: str) -> alt.X:
        return alt.X(
            f"{name}:Q", scale=FREE, axis=alt.Axis(title=harmless(self.title), tickCount=4)
        )

    def y(self, name: str) -> alt.Y:
        return alt.Y(
            f"{name}:Q", scale=FREE, axis=alt.Axis(title=harmless(self.title), tickCount=6)
        )


def each_metric(
    canvas: Canvas,
    rows: pl.DataFrame,
    draw: Callable[[Canvas, MetricAxis], Chart],
    labels: Sequence[str] = (),
) -> Chart:
    """Draw each metric's rows. Charts that are side by side share their rows' `labels`."""
    parts = rows.partition_by("metric") if canvas.has("metric") else [rows]
    columns = columns_for(len(parts)) if (rows["panel"].n_unique() == 1) else 1
    style = canvas.style
    if style.page:
        style = style._replace(page=(style.page - label_width(labels)) // columns)
    charts = []
    for k, part in enumerate(parts):
        name = str(part["metric"][0]) if canvas.has("metric") else "Estimate"
        known = find(name)
        title, reference = metric_title(name), known.reference_value if known else None
        if canvas.has_differences:
            title, reference = f"{title}, difference", 0
        own = replace(canvas, rows=_without_risks(part, name), style=style)
        charts.append(draw(own, MetricAxis(title, reference, starts_row=k % columns == 0)))
    if len(charts) == 1:
        return charts[0]
    return alt.ConcatChart(concat=charts, columns=columns, spacing=28)


def _without_risks(rows: pl.DataFrame, metric: str) -> pl.DataFrame:
    """A cut-off is some subject's own risk."""
    if not metric.startswith("cutoff"):
        return rows
    values = [
        name for name in rows.columns if name.endswith(("estimate", "lower", "upper", "average"))
    ]
    return rows.with_columns(coarse(pl.col(name), pl.col(name).abs() / 10) for name in values)


def with_spans(canvas: Canvas) -> tuple[pl.DataFrame, list[str]]:
    """Say what was averaged over: in a note if all rows agree, and otherwise over each panel."""
    rows = canvas.rows
    if not canvas.has("weighting"):
        return rows, []
    start, end = (pl.lit(key_text(rows[name], canvas.style.unit)) for name in ("start", "end"))
    span = pl.format("Average from {} to {}, {}", start, end, "weighting")
    rows = rows.with_columns(span=span).drop("start", "end")
    if rows["span"].n_unique() == 1:
        return rows, [f"{rows['span'][0]}."]
    panel = pl.concat_str(
        pl.col("panel").replace("", None), "span", separator=": ", ignore_nulls=True
    )
    return rows.with_columns(panel=panel), []


def gate_notes(canvas: Canvas) -> list[str]:
    if not canvas.has("passes"):
        return []
    passes = canvas.rows["passes"].drop_nulls()
    return [f"{passes.sum():,} of {len(passes):,} comparisons pass."]
