"""Charts of estimates: over horizons, as forest plots, and how averages shift."""

from __future__ import annotations

from collections.abc import Callable

import altair as alt
import polars as pl

from .._metrics import METRICS
from .canvas import COLOURS, COLUMNS, Canvas, Chart, Drawing, literal, reference_line
from .shapes import SHIFTS
from .text import key_text

_FREE = alt.Scale(zero=False, padding=8, nice=False)
_TOOLTIP = {
    "estimate": "Estimate",
    "lower": "Lower",
    "upper": "Upper",
    "band_lower": "Band, lower",
    "band_upper": "Band, upper",
    "p_value": "p",
    "n": "Subjects",
    "n_cases": "Cases",
}


def over_horizons(canvas: Canvas) -> Drawing:
    banded, has_intervals = canvas.has("band_lower"), canvas.has("lower")

    def draw(rows: pl.DataFrame, title: str, reference: float | None) -> Chart:
        x = alt.X("horizon:Q", title=canvas.horizon_title, scale=_FREE, axis=alt.Axis(tickCount=5))
        base = alt.Chart().encode(x=x)

        def y(name: str) -> alt.Y:
            return alt.Y(f"{name}:Q", title=title, scale=_FREE)

        layers = [] if reference is None else [reference_line(y=reference)]
        if banded or has_intervals:
            lower, upper = ("band_lower", "band_upper") if banded else ("lower", "upper")
            area = base.mark_area(fillOpacity=canvas.shade).encode(y=y(lower), y2=upper)
            layers.append(area.encode(canvas.colour()))
        if has_intervals:
            # An interval between two undefined ones has no area to show.
            bars = base.mark_rule(strokeOpacity=0.8 if banded else 2 * canvas.shade)
            layers.append(bars.encode(canvas.colour(), y=y("lower"), y2="upper"))
        curve = base.encode(y=y("estimate"))
        layers.append(canvas.lines(curve))
        layers += canvas.points(curve, canvas.tooltip(rows, **_TOOLTIP), seen=True)
        alone = not canvas.has_panels and rows.height == canvas.rows.height
        return canvas.panels(rows, layers, (460, 300) if alone else (250, 200))

    notes = ["Shaded: pointwise confidence intervals."] * has_intervals
    if banded:
        notes = ["Shaded: simultaneous bands." + " Bars: pointwise intervals." * has_intervals]
    return Drawing(_each_metric(canvas, canvas.rows, draw), notes)


def forest(canvas: Canvas) -> Drawing:
    def draw(rows: pl.DataFrame, title: str, reference: float | None) -> Chart:
        base = alt.Chart().encode(y=canvas.model_rows(), tooltip=canvas.tooltip(rows, **_TOOLTIP))
        layers = [] if reference is None else [reference_line(x=reference)]
        for prefix, thickness in (("band_", 1), ("", 2)):
            if canvas.has(f"{prefix}lower"):
                bars = base.mark_rule(color=COLOURS[0], strokeWidth=thickness)
                layers.append(bars.encode(x=_x(f"{prefix}lower", title), x2=f"{prefix}upper"))
        points = base.mark_circle(color=COLOURS[0], size=60, opacity=1)
        layers.append(points.encode(x=_x("estimate", title)))
        return canvas.panels(rows, layers, (250, canvas.rows_height))

    rows, notes = _with_spans(canvas.rows) if canvas.has("weighting") else (canvas.rows, [])
    notes += ["Bars: confidence intervals."] * canvas.has("lower")
    notes += ["Thin bars: simultaneous bands."] * canvas.has("band_lower")
    return Drawing(_each_metric(canvas, rows, draw), notes)


def shifts(canvas: Canvas) -> Drawing:
    variants = {"All horizons": pl.col("average")}
    variants |= {label: pl.col("average") + pl.col(name) for name, label in SHIFTS.items()}
    averages = pl.concat(
        canvas.rows.with_columns(estimate=value, variant=pl.lit(label))
        for label, value in variants.items()
    )

    def draw(rows: pl.DataFrame, title: str, reference: float | None) -> Chart:
        shapes = ["circle", "cross", "triangle-right", "triangle-left"]
        variant = alt.Scale(domain=list(variants), range=shapes)
        colour = alt.Scale(domain=list(variants), range=COLOURS[: len(variants)])
        points = (
            alt.Chart()
            .mark_point(size=70, opacity=1)
            .encode(
                x=_x("estimate", title),
                y=canvas.model_rows(),
                shape=alt.Shape("variant:N", title="Average over", scale=variant),
                color=alt.Color("variant:N", title="Average over", scale=colour),
                tooltip=canvas.tooltip(
                    rows, variant="Over", estimate="Average", n_reversals="Reversals"
                ),
            )
        )
        return canvas.panels(rows, [points], (300, canvas.rows_height))

    return Drawing(_each_metric(canvas, averages, draw))


def _x(name: str, title: str) -> alt.X:
    return alt.X(f"{name}:Q", title=title, scale=_FREE, axis=alt.Axis(tickCount=5))


def _with_spans(rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """Say what was averaged over: in a note if all rows agree, and otherwise over each panel."""
    start, end = (pl.lit(key_text(rows[name])) for name in ("start", "end"))
    span = pl.format("Average from {} to {}, {}", start, end, "weighting")
    rows = rows.with_columns(span=span).drop("start", "end")
    if rows["span"].n_unique() == 1:
        return rows, [f"{rows['span'][0]}."]
    panel = pl.concat_str(
        pl.col("panel").replace("", None), "span", separator=": ", ignore_nulls=True
    )
    return rows.with_columns(panel=panel), []


def _each_metric(
    canvas: Canvas, rows: pl.DataFrame, draw: Callable[[pl.DataFrame, str, float | None], Chart]
) -> Chart:
    """Metrics have their own scales, so each is a chart with its own title and reference value."""
    charts = []
    parts = rows.partition_by("metric") if canvas.has("metric") else [rows]
    for part in parts:
        name = part["metric"][0] if canvas.has("metric") else None
        metric = METRICS.get(str(name))
        title, reference = (metric.title, metric.reference_value) if metric else ("Estimate", None)
        if canvas.differences:
            title, reference = f"{title}, difference", 0
        chart = draw(part, title, reference)
        # Vega-Lite pastes axis titles into expressions, so the caller's own metric goes above.
        charts.append(chart if metric or name is None else _headed(chart, str(name)))
    if len(charts) == 1:
        return charts[0]
    has_panels = any(isinstance(chart, alt.FacetChart) for chart in charts)
    columns = 1 if has_panels else 2 if len(charts) == 4 else COLUMNS
    return alt.ConcatChart(concat=charts, columns=columns, spacing=28)


def _headed(chart: Chart, heading: str) -> Chart:
    return alt.ConcatChart(
        concat=[chart.properties(title=alt.Title(literal(heading), fontSize=12))]
    )
