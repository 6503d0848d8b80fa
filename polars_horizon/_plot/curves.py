"""ROC, precision-recall and decision curves."""

from __future__ import annotations

import altair as alt
import polars as pl
import polars.selectors as cs

from .canvas import GREY, TICKS, Canvas, Drawing, reference_line
from .thin import coarse, thin

_FEW_POINTS = 25
_UNIT = alt.Scale(domain=[0, 1])
_BY_THRESHOLD = {
    "threshold": "Threshold",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
}


def roc(canvas: Canvas) -> Drawing:
    alarms = {"alarms": "", "alarms_lower": "_upper", "alarms_upper": "_lower"}
    rows = canvas.rows.with_columns(
        (1 - pl.col(f"specificity{suffix}")).alias(name)
        for name, suffix in alarms.items()
        if canvas.has(f"specificity{suffix}")
    )
    titles = {"alarms": "1 \N{MINUS SIGN} specificity", "sensitivity": "Sensitivity"}
    return _by_threshold(canvas, rows, titles, reference_line(x=0, y=0, x2=1, y2=1), "linear")


def precision_recall(canvas: Canvas) -> Drawing:
    chance = pl.col("ppv").filter((pl.col("specificity") == 0) & (pl.col("sensitivity") == 1))
    rows = canvas.rows.with_columns(chance=chance.min().over("curve"))
    titles = {"sensitivity": "Recall (sensitivity)", "ppv": "Precision (PPV)"}
    # Straight lines between the points would overstate precision.
    return _by_threshold(canvas, rows, titles, reference_line(y="chance"), "step-before")


def _by_threshold(
    canvas: Canvas, rows: pl.DataFrame, titles: dict[str, str], chance: alt.Chart, interpolate: str
) -> Drawing:
    (x, x_title), (y, y_title) = titles.items()
    ordered = rows.sort("curve", "threshold", descending=[False, True], maintain_order=True)
    rows = _without_risks(thin(ordered, pl.col(x), pl.col(y))).with_row_index("step")

    def across(name: str) -> alt.X:
        return alt.X(f"{name}:Q", title=x_title, scale=_UNIT, axis=TICKS)

    def up(name: str) -> alt.Y:
        return alt.Y(f"{name}:Q", title=y_title, scale=_UNIT, axis=TICKS)

    base = alt.Chart().encode(x=across(x), y=up(y))
    layers = [
        chance,
        canvas.lines(base.encode(order="step:Q", detail="curve:N"), interpolate=interpolate),
    ]
    has_intervals = canvas.has("sensitivity_lower")
    if has_intervals:
        bars = base.mark_rule(strokeOpacity=0.6).encode(canvas.colour())
        layers.append(bars.encode(x=across(f"{x}_lower"), x2=f"{x}_upper"))
        layers.append(bars.encode(y=up(f"{y}_lower"), y2=f"{y}_upper"))
    layers += canvas.points(base, canvas.tooltip(rows, **_BY_THRESHOLD), seen=_is_sparse(rows))
    notes = ["Bars: confidence intervals."] if has_intervals else []
    return Drawing(canvas.panels(rows, layers, canvas.square), notes)


def _without_risks(rows: pl.DataFrame) -> pl.DataFrame:
    """A whole curve's thresholds are risks, and its steps would tell which of them are cases'."""
    threshold = pl.col("threshold")
    if _is_sparse(rows) and rows["threshold"].is_finite().all():
        return rows.with_columns(coarse(threshold, threshold.max() - threshold.min()))
    return rows.drop("threshold")


def decision(canvas: Canvas) -> Drawing:
    has_intervals = canvas.has("net_benefit_lower")
    highest = pl.max_horizontal(
        cs.by_name("net_benefit", "net_benefit_upper", "treat_all", require_all=False)
    )
    top = canvas.rows.select(highest.max().fill_null(0).clip(0.01)).item() * 1.05
    # Net benefit falls without bound as the threshold nears 1, where nobody would act on it.
    scale = alt.Scale(domain=[-top / 5, top], nice=False)
    shown = pl.col("net_benefit").clip(-top / 5) / top
    rows = thin(canvas.rows.sort("curve", "threshold"), pl.col("threshold"), shown)

    def y(name: str) -> alt.Y:
        return alt.Y(f"{name}:Q", title="Net benefit", scale=scale, axis=TICKS)

    x = alt.X("threshold:Q", title="Risk threshold", scale=alt.Scale(nice=False), axis=TICKS)
    base = alt.Chart().encode(x=x)
    treat_all = base.transform_aggregate(treat_all="mean(treat_all)", groupby=["threshold"])
    layers = [
        reference_line(y=0),
        treat_all.mark_line(color=GREY, strokeWidth=1.2, clip=True).encode(y=y("treat_all")),
    ]
    if has_intervals:
        area = base.mark_area(fillOpacity=canvas.shade, clip=True)
        layers.append(
            area.encode(canvas.colour(), y=y("net_benefit_lower"), y2="net_benefit_upper")
        )
    curve = base.encode(y=y("net_benefit"))
    layers.append(canvas.lines(curve, clip=True))
    titles = {"threshold": "Threshold", "net_benefit": "Net benefit", "treat_all": "Treat all"}
    in_view = curve.transform_filter(alt.datum.net_benefit >= -top / 5)
    layers += canvas.points(in_view, canvas.tooltip(rows, **titles), seen=_is_sparse(rows))
    notes = ["Grey: treat all. Dashed: treat none. The axis stops a little below zero."]
    if has_intervals:
        notes.append("Shaded: pointwise confidence intervals.")
    return Drawing(canvas.panels(rows, layers, canvas.square, own_scales="x"), notes)


def _is_sparse(rows: pl.DataFrame) -> bool:
    return rows.height <= _FEW_POINTS * rows["curve"].n_unique()
