"""Estimates in rows: forest plots and leaderboards."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import altair as alt
import polars as pl

from .canvas import (
    COLOURS,
    ROW_HEIGHT,
    Canvas,
    Chart,
    Drawing,
    literal,
    reference_line,
    row_axis,
)
from .metrics import TOOLTIP, MetricAxis, each_metric, gate_notes, with_spans
from .text import in_words, number

_DECISIONS = {
    "better": COLOURS[2],
    "non_inferior": COLOURS[0],
    "inconclusive": COLOURS[4],
    "worse": COLOURS[1],
}
_STANDINGS = {"may be best": COLOURS[0], "ruled out": "#a5a5a5"}
_TALLEST, _LABEL_HEIGHT = 800, 12
_WIDE_PAGE, _NUMBERS_WIDTH = 900, 60
_LEADERS = 20


def forest(canvas: Canvas) -> Drawing:
    """A row for each model; or for each value on the axis, with the models in colour."""
    rows, notes = with_spans(canvas)
    colour = None
    if canvas.has("decision"):
        # Colour shows the decision, which leaves a row for each model.
        names = [pl.col(name).replace("", None) for name in ("at", "model") if canvas.has(name)]
        row = pl.concat_str(names, separator=": ", ignore_nulls=True)
        words = {decision: in_words(decision) for decision in _DECISIONS}
        rows = rows.with_columns(pl.col("decision").cast(pl.String).replace(words), row=row)
        colour = _colour("decision", {words[d]: shade for d, shade in _DECISIONS.items()})
    else:
        rows = rows.with_columns(row="at" if canvas.has("at") else "model")
    rows = rows.sort("at_order", maintain_order=True)
    # On a page, rows may be too close to name them all. The last is named: it is the pooled one.
    step = 1 + _LABEL_HEIGHT * rows["row"].n_unique() // _TALLEST if canvas.style.page else 1
    if step == 1:
        rows = _with_new_cohort(rows, f"New {canvas.style.cohort}")
    dodged = canvas.has("at") and colour is None and len(canvas.models) > 1
    row_height = _LABEL_HEIGHT * (len(canvas.models) + 1) if dodged else ROW_HEIGHT
    height, room = row_height * max(rows["row"].n_unique(), 2), 0
    if canvas.style.page and height > _TALLEST:
        height = _TALLEST
    elif canvas.style.page:
        # A page has no tooltips, so the numbers stand beside the rows.
        rows, room = _with_numbers(rows), _NUMBERS_WIDTH
        canvas = replace(canvas, style=canvas.style._replace(page=_WIDE_PAGE))
        notes.append("After each name: events / subjects.")
    labels = rows["row"].unique(maintain_order=True).to_list()

    def draw(canvas: Canvas, metric: MetricAxis) -> Chart:
        axis = row_axis(labels=metric.starts_row, values=literal(labels[::-step]))
        scale = alt.Scale(domain=literal(labels), padding=0.25 if dodged else 0.5)
        base = alt.Chart().encode(y=alt.Y("row:N", title=None, scale=scale, axis=axis))
        if dodged:
            offset = alt.YOffset("model:N", scale=alt.Scale(domain=literal(canvas.models)))
            base = base.encode(offset, canvas.colour())
        else:
            base = base.encode(color=colour or alt.value(COLOURS[0]))
        layers = _estimates(canvas, metric, base, size=8 if step > 1 else 30 if dodged else 60)
        if canvas.has("decision"):
            words = base.mark_text(align="left", dx=6, fontSize=11)
            layers.append(words.encode(x=alt.value("width"), text="decision:N"))
        if room and canvas.style.page:
            beside = base.mark_text(align="left", dx=6, fontSize=10)
            layers.append(beside.encode(x=alt.value("width"), text="numbers:N"))
            canvas = replace(canvas, style=canvas.style._replace(page=canvas.style.page - room))
        return canvas.panels(canvas.rows, layers, (250, height), labels=[""])

    notes += gate_notes(canvas) + _interval_notes(canvas)
    if canvas.has("prediction_lower"):
        notes.append(f"Dotted: the prediction interval, for a new {canvas.style.cohort}.")
    return Drawing(each_metric(canvas, rows, draw, labels), notes)


def leaderboard(canvas: Canvas) -> Drawing:
    """The leaders by name and, if there are more, all models by rank."""
    rows, notes = with_spans(canvas)
    in_running, out = _STANDINGS
    is_tested = canvas.has("may_be_best")
    standing = pl.when("may_be_best" if is_tested else pl.lit(True)).then(pl.lit(in_running))
    rows = rows.sort("rank", nulls_last=True, maintain_order=True).with_columns(
        place=pl.int_range(1, pl.len() + 1).over("panel", "metric"),
        standing=standing.otherwise(pl.lit(out)),
    )
    colour, count = _colour("standing", _STANDINGS, legend=is_tested), len(canvas.models)
    leaders = pl.col("place") <= _LEADERS

    def draw(canvas: Canvas, metric: MetricAxis) -> Chart:
        # Chance is far from the leaders, whose differences it would squeeze.
        metric = metric._replace(reference=None)
        by_place = alt.EncodingSortField("place", "min")
        y = alt.Y("model:N", title=None, sort=by_place, axis=row_axis())
        size = (250, 18 * max(min(count, _LEADERS), 3))
        layers = _estimates(canvas, metric, alt.Chart().encode(y, colour), size=45)
        if count <= _LEADERS:
            return canvas.panels(canvas.rows, layers, size, "y", labels=canvas.models)
        if canvas.style.page and not canvas.has_panels:
            canvas = replace(canvas, style=canvas.style._replace(page=canvas.style.page // 2))
        named = canvas.panels(canvas.rows.filter(leaders), layers, size, "y", labels=canvas.models)
        everyone = canvas.panels(
            canvas.rows, _by_rank(canvas, metric, colour), (300, size[1]), labels=[""]
        )
        return alt.ConcatChart(concat=[named, everyone], columns=1 if canvas.has_panels else 2)

    if is_tested and not canvas.has_panels:
        notes.append(f"{rows['may_be_best'].sum():,} of {count:,} models may be the best.")
    if count > _LEADERS:
        notes.append(f"The first {_LEADERS} are named, and all are shown by rank.")
    return Drawing(each_metric(canvas, rows, draw), notes + _interval_notes(canvas))


def _by_rank(canvas: Canvas, metric: MetricAxis, colour: alt.Color) -> list[alt.Chart]:
    scale = alt.Scale(zero=False, nice=False, padding=6)
    x = alt.X("place:Q", title="Rank", scale=scale, axis=alt.Axis(tickCount=5))
    base = alt.Chart().encode(x, colour, tooltip=canvas.tooltip(canvas.rows, **TOOLTIP))
    layers = [base.mark_circle(size=12, opacity=1).encode(y=metric.y("estimate"))]
    if canvas.has("lower"):
        layers.insert(0, base.mark_rule(opacity=0.25).encode(y=metric.y("lower"), y2="upper"))
    return layers


def _estimates(canvas: Canvas, metric: MetricAxis, base: alt.Chart, size: int) -> list[alt.Chart]:
    base = base.encode(tooltip=canvas.tooltip(canvas.rows, **TOOLTIP))
    layers = [] if metric.reference is None else [reference_line(x=metric.reference)]
    strokes: dict[str, dict[str, Any]] = {
        "prediction_": {"strokeWidth": 2, "strokeDash": [2, 2]},
        "band_": {"strokeWidth": 0.8},
        "": {"strokeWidth": min(size / 20, 2)},
    }
    for prefix, stroke in strokes.items():
        if canvas.has(f"{prefix}lower"):
            bars = base.mark_rule(**stroke)
            layers.append(bars.encode(x=metric.x(f"{prefix}lower"), x2=f"{prefix}upper"))
    points = base.encode(x=metric.x("estimate"))
    layers.append(points.mark_circle(size=size, opacity=1))
    if canvas.rows["is_pooled"].any():
        pooled = points.transform_filter(alt.datum.is_pooled)
        layers.append(
            pooled.mark_point(shape="diamond", filled=True, size=max(4 * size, 120), opacity=1)
        )
    return layers


def _with_new_cohort(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    """Beneath a pooled value among its cohorts, the prediction interval gets a row of its own."""
    if "prediction_lower" not in rows.columns or not rows["is_pooled"].any():
        return rows
    bounds = ["prediction_lower", "prediction_upper"]
    label = pl.col("row").str.replace("^[^:]*", name)
    keys = [key for key in ("model", "metric", "panel", "panel_order") if key in rows.columns]
    new = rows.filter("is_pooled").select(*keys, *bounds, row=label, is_pooled=False)
    return pl.concat([rows.drop(bounds), new], how="diagonal")


def _with_numbers(rows: pl.DataFrame) -> pl.DataFrame:
    """Each estimate and interval as text, and a row's counts after its name if it has but one."""

    def text(row: dict[str, Any]) -> str:
        if row.get("prediction_lower") is not None:
            return f"{number(row['prediction_lower'])} to {number(row['prediction_upper'])}"
        if row.get("lower") is None:
            return number(row["estimate"])
        return f"{number(row['estimate'])} ({number(row['lower'])}, {number(row['upper'])})"

    counts = pl.format("{} ({} / {})", "row", "n_cases", "n")
    name = pl.when(counts.n_unique().over("row") == 1).then(counts).fill_null(pl.col("row"))
    return rows.with_columns(numbers=pl.Series(map(text, rows.to_dicts())), row=name)


def _interval_notes(canvas: Canvas) -> list[str]:
    notes = {"lower": "Bars: confidence intervals.", "band_lower": "Thin bars: simultaneous bands."}
    return [note for column, note in notes.items() if canvas.has(column)]


def _colour(name: str, shades: dict[str, str], *, legend: bool = False) -> alt.Color:
    scale = alt.Scale(domain=list(shades), range=list(shades.values()))
    return alt.Color(f"{name}:N", scale=scale, legend=alt.Legend(title=None) if legend else None)
