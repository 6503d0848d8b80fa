"""Charts of estimates along an axis, and how averages shift."""

from __future__ import annotations

import math
from functools import partial

import altair as alt
import polars as pl

from .canvas import COLOURS, Canvas, Chart, Drawing, harmless, literal, reference_line
from .metrics import FREE, TOOLTIP, MetricAxis, each_metric, gate_notes, with_spans
from .shapes import SHIFTS
from .text import are_days

_MOST_TICKS = 6


def along_axis(canvas: Canvas) -> Drawing:
    banded, has_intervals = canvas.has("band_lower"), canvas.has("lower")
    rows, notes = with_spans(canvas)
    rows, x = _on_axis(rows, canvas.x_title)

    def draw(canvas: Canvas, metric: MetricAxis) -> Chart:
        base = alt.Chart().encode(x=x)
        layers = [] if metric.reference is None else [reference_line(y=metric.reference)]
        if banded or has_intervals:
            lower, upper = ("band_lower", "band_upper") if banded else ("lower", "upper")
            area = base.mark_area(fillOpacity=canvas.shade).encode(y=metric.y(lower), y2=upper)
            layers.append(area.encode(canvas.colour()))
        if has_intervals:
            # An interval between two undefined ones has no area to show.
            bars = base.mark_rule(strokeOpacity=0.8 if banded else 2 * canvas.shade)
            layers.append(bars.encode(canvas.colour(), y=metric.y("lower"), y2="upper"))
        if canvas.has("prediction_lower"):
            bars = base.mark_rule(strokeDash=[2, 2]).encode(canvas.colour())
            layers.append(bars.encode(y=metric.y("prediction_lower"), y2="prediction_upper"))
        curve = base.encode(y=metric.y("estimate"))
        layers.append(canvas.lines(curve))
        layers += canvas.points(curve, canvas.tooltip(rows, **TOOLTIP), seen=True)
        if canvas.has("passes"):
            failing = curve.transform_filter(~alt.datum.passes)
            layers.append(failing.mark_point(color="black", size=130, strokeWidth=1.2))
        alone = not canvas.has_panels and rows.height == canvas.rows.height
        return canvas.panels(canvas.rows, layers, (460, 300) if alone else (250, 200))

    if banded:
        notes.append("Shaded: simultaneous bands.")
    if has_intervals:
        notes.append(f"{'Bars' if banded else 'Shaded'}: pointwise confidence intervals.")
    if canvas.has("prediction_lower"):
        notes.append("Dotted: the prediction interval.")
    notes += gate_notes(canvas)
    if canvas.has("passes") and not rows["passes"].all():
        notes.append("Ringed: does not pass.")
    return Drawing(each_metric(canvas, rows, draw), notes)


def _on_axis(rows: pl.DataFrame, title: str) -> tuple[pl.DataFrame, alt.X]:
    axis = partial(
        alt.Axis, title=harmless(title), labelAngle=0, labelOverlap=True, labelSeparation=6
    )
    if "x" not in rows.columns or rows["x"].has_nulls():
        labels = rows.sort("at_order")["at"].unique(maintain_order=True).to_list()
        return rows, alt.X("at:O", scale=alt.Scale(domain=literal(labels)), axis=axis())
    if rows["x"].dtype.is_numeric():
        # Whole numbers, such as years, get whole ticks with no separator of thousands.
        few = rows["x"].n_unique() <= _MOST_TICKS
        values = rows["x"].unique().sort().to_list() if few else alt.Undefined
        whole = axis(tickCount=5, values=values, format="d")
        numbers = whole if (rows["x"] % 1 == 0).all() else axis(tickCount=5)
        return rows, alt.X("x:Q", scale=FREE, axis=numbers)
    # Read as UTC, a time on the caller's clock is shown alike wherever the chart is opened.
    moments = rows["x"] if rows["x"].dtype == pl.Datetime else rows["x"].cast(pl.Datetime)
    moments = moments.dt.replace_time_zone(None)
    days = "%b %Y" if (moments.dt.day() == 1).all() else "%-d %b %Y"
    ticks = moments.unique().sort().dt.epoch("ms")
    dates = axis(
        values=ticks.gather_every(math.ceil(len(ticks) / _MOST_TICKS)).to_list(),
        format=days if are_days(moments) else "%-d %b %H:%M",
        labelFlush=False,
    )
    x = alt.X("x:T", scale=alt.Scale(type="utc", padding=8), axis=dates)
    return rows.with_columns(x=moments.dt.epoch("ms")), x


def shifts(canvas: Canvas) -> Drawing:
    variants = {"All horizons": pl.col("average")}
    variants |= {label: pl.col("average") + pl.col(name) for name, label in SHIFTS.items()}
    averages = pl.concat(
        canvas.rows.with_columns(estimate=value, variant=pl.lit(label))
        for label, value in variants.items()
    )

    def draw(canvas: Canvas, metric: MetricAxis) -> Chart:
        shapes = ["circle", "cross", "triangle-right", "triangle-left"]
        variant = alt.Scale(domain=list(variants), range=shapes)
        colour = alt.Scale(domain=list(variants), range=COLOURS[: len(variants)])
        points = (
            alt.Chart()
            .mark_point(size=70, opacity=1)
            .encode(
                x=metric.x("estimate"),
                y=canvas.model_rows(),
                shape=alt.Shape("variant:N", title="Average over", scale=variant),
                color=alt.Color("variant:N", title="Average over", scale=colour),
                tooltip=canvas.tooltip(
                    averages, variant="Over", estimate="Average", n_reversals="Reversals"
                ),
            )
        )
        return canvas.panels(canvas.rows, [points], (300, canvas.rows_height))

    return Drawing(each_metric(canvas, averages, draw))
