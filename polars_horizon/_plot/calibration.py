"""Observed against predicted risk: bins, a smooth curve, or both."""

from __future__ import annotations

import altair as alt
import polars as pl

from .canvas import GREY, TICKS, Canvas, Drawing, reference_line
from .thin import coarse


def calibration(canvas: Canvas) -> Drawing:
    rows, has_intervals = _parts(canvas), canvas.has("lower")
    parts = set(rows["part"])
    overlaid = rows["panel", "model"].n_unique() > rows["panel"].n_unique()
    shade = canvas.shade if overlaid else 0.2
    x = alt.X("risk:Q", title="Predicted risk", scale=alt.Scale(nice=False), axis=TICKS)

    def y(name: str) -> alt.Y:
        return alt.Y(f"{name}:Q", title="Observed risk", scale=alt.Scale(nice=False), axis=TICKS)

    def part(name: str) -> alt.Chart:
        chart: alt.Chart = alt.Chart().transform_filter(alt.datum.part == name)
        return chart.encode(canvas.colour(), x=x, y=y("observed"))

    titles = {"risk": "Predicted", "observed": "Observed", "lower": "Lower", "upper": "Upper"}
    tooltip = canvas.tooltip(rows, **titles, n="Subjects")
    layers, notes = [reference_line(x=0, y=0, x2="limit", y2="limit")], []
    if "smooth" in parts:
        smooth = part("smooth").encode(detail="curve:N")
        if has_intervals:
            area = smooth.mark_area(fillOpacity=shade)
            layers.append(area.encode(y=y("lower"), y2="top"))
            notes.append("Shaded: pointwise confidence intervals.")
        layers += [canvas.lines(smooth), *canvas.points(smooth, tooltip, seen=False)]
        if canvas.style.page:  # The curve is given at the percentiles of the risks.
            rug = smooth.mark_tick(orient="vertical", size=8, opacity=0.5)
            layers.append(rug.encode(y=alt.value("height")))
    if "bin" in parts:
        bins = part("bin")
        if has_intervals:
            bars = bins.mark_rule(strokeOpacity=3 * shade)
            layers.append(bars.encode(y=y("lower"), y2="upper"))
            notes.append("Bars: confidence intervals.")
        points = bins.mark_circle(opacity=1, size=22).encode(tooltip=tooltip)
        if "smooth" not in parts:
            layers.append(canvas.lines(bins.encode(detail="curve:N")))
            points = points.encode(_by_count(canvas))
        layers.append(points)
    return Drawing(canvas.panels(rows, layers, canvas.square, own_scales="xy"), notes)


def _parts(canvas: Canvas) -> pl.DataFrame:
    rows, risk = canvas.rows, pl.col("risk")
    if canvas.has("bin_lower"):
        rows = rows.drop("bin_lower", "bin_upper").rename({"mean_risk": "risk"})
    part = "bin" if canvas.has("bin_lower") else "smooth"
    rows = rows.with_columns(part="_part" if canvas.has("_part") else pl.lit(part))
    rows = rows.with_columns(coarse(risk, risk.max().over("panel") / 10))
    # The diagonal runs to the panel's highest value, and so gives both axes the same range.
    # Where risks are scarce, a smooth curve's interval would dwarf the rest, so it is cut off.
    bars = [pl.when(part="bin").then("upper")] if canvas.has("lower") else []
    highest = pl.max_horizontal(1.1 * risk, 1.1 * pl.col("observed"), *bars).max().over("panel")
    rows = rows.with_columns(limit=highest.clip(upper_bound=1))
    if canvas.has("lower"):
        rows = rows.with_columns(top=pl.col("upper").clip(upper_bound="limit"))
    return rows


def _by_count(canvas: Canvas) -> alt.Size:
    return alt.Size(
        "n:Q",
        title="Subjects in bin",
        scale=alt.Scale(range=[0, 20 if canvas.is_crowded else 70]),
        legend=alt.Legend(tickCount=3, symbolFillColor=GREY, format=",d"),
    )
