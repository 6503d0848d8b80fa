"""Charts of the subjects: their follow-up, censoring weights and risks."""

from __future__ import annotations

import math

import altair as alt
import polars as pl

from .._base.errors import HorizonError
from .canvas import COLOURS, Canvas, Drawing, harmless, literal
from .text import in_words
from .thin import coarse

_ROLES = {
    "case": COLOURS[1],
    "competing": COLOURS[3],
    "control": COLOURS[0],
    "censored": "#bbbbbb",
    "not entered": COLOURS[4],
    "immature": COLOURS[5],
}
_QUANTILES = {"p5": 0.05, "p25": 0.25, "median": 0.5, "p75": 0.75, "p95": 0.95}
_WEIGHT_BINS = 30


def follow_up(canvas: Canvas) -> Drawing:
    counts = {role: pl.col(f"n_{role}") for role in ("competing", "censored")}
    counts["case"] = pl.col("n_cases")
    if canvas.has("n_not_entered"):
        counts["not entered"] = pl.col("n_not_entered")
    counts["control"] = pl.col("n") - pl.sum_horizontal(counts.values())
    if canvas.has("n_immature"):  # `n` leaves these out.
        counts["immature"] = pl.col("n_immature")
    cells = canvas.rows.sort("at_order")
    cells = cells if canvas.has("at") else cells.with_columns(at=pl.lit("All"))
    # The models of a cohort share their subjects.
    cells = cells.unique(["panel", "at"], keep="first", maintain_order=True)
    rows = pl.concat(
        cells.select("panel", "panel_order", "at", role=pl.lit(role), subjects=count.cast(pl.Int64))
        for role, count in counts.items()
    )
    labels = cells["at"].unique(maintain_order=True).to_list()
    axis = alt.Axis(title=harmless(canvas.x_title))
    bars = (
        alt.Chart()
        .mark_bar()
        .encode(
            x=alt.X("subjects:Q", title="Subjects", axis=alt.Axis(tickCount=5)),
            y=alt.Y("at:N", axis=axis, scale=alt.Scale(domain=literal(labels))),
            color=_role_colour(rows.filter(pl.col("subjects") > 0)),
            tooltip=canvas.tooltip(rows, role="Role", subjects="Subjects"),
        )
    )
    flags = canvas.rows["flags"].str.split(", ").explode().replace("", None).drop_nulls()
    notes = [f"Flags: {', '.join(map(in_words, flags.unique().sort()))}."] if len(flags) else []
    return Drawing(canvas.panels(rows, [bars], (280, 24 * len(labels))), notes)


def weights(canvas: Canvas) -> Drawing:
    ipcw = pl.col("ipcw")
    width = (ipcw.max().clip(1) / _WEIGHT_BINS).round_sig_figs(1)
    rows = (
        canvas.rows.with_columns(pl.col("role").cast(pl.String).str.replace("_", " "))
        .with_columns(lower=(ipcw / width + 1e-9).floor() * width, width=width)
        .group_by("panel", "panel_order", "role", "lower")
        .agg(upper=(pl.col("lower") + pl.col("width")).first(), share=pl.len())
        .with_columns(pl.col("share") / pl.col("share").sum().over("panel"))
        .sort("panel_order", "role", "lower")
    )
    bars = (
        alt.Chart()
        .mark_bar()
        .encode(
            x=alt.X("lower:Q", title="Censoring weight", bin="binned", axis=alt.Axis(tickCount=5)),
            x2="upper",
            y=alt.Y("share:Q", title="Share of rows", stack="zero", axis=alt.Axis(format="%")),
            color=_role_colour(rows),
            tooltip=canvas.tooltip(rows, role="Role", lower="From", upper="To", share="Share"),
        )
    )
    unweighed = canvas.rows["ipcw"].null_count()
    notes = [f"Not drawn: {unweighed:,} rows without a weight."] if unweighed else []
    return Drawing(canvas.panels(rows, [bars], (250, 180)), notes)


def distribution(canvas: Canvas) -> Drawing:
    """A whole ROC curve holds the weighted distribution of risk among cases and among controls."""
    threshold = pl.col("threshold")
    if not canvas.rows.select((threshold.max() == math.inf).over("curve").all()).item():
        raise HorizonError(
            "partial_curve",
            "The distribution of risks is read off the whole ROC curve. "
            "Call `roc_curve` without {@thresholds}.",
        )
    keys = ["panel", "panel_order", "model"]
    share_below = {"case": 1 - pl.col("sensitivity"), "control": pl.col("specificity")}
    rows = pl.concat(
        canvas.rows.group_by(*keys, "curve", maintain_order=True)
        .agg(**{name: threshold.filter(below < q - 1e-12).max() for name, q in _QUANTILES.items()})
        .group_by(keys, maintain_order=True)
        .agg(pl.col(*_QUANTILES).mean(), role=pl.lit(role))
        for role, below in share_below.items()
    )
    spread = (pl.col("p95") - pl.col("p5")).max().over("panel", "model")
    rows = rows.with_columns(coarse(pl.col(name), spread) for name in _QUANTILES)
    risks = canvas.rows.filter(threshold.is_finite())["threshold"]
    comparable = risks.is_between(0, 1).all()
    title = "Predicted risk" if comparable else "Score"
    if comparable:
        base = alt.Chart().encode(y=canvas.model_rows(), yOffset="role:N")
    else:
        # Scores have units of their own, so each model gets a panel with its own axis.
        panel = pl.format("{}, {}", "model", "panel").str.strip_suffix(", ")
        rows = rows.with_columns(panel=panel)
        base = alt.Chart().encode(y=alt.Y("role:N", axis=None))

    def x(name: str) -> alt.X:
        scale = alt.Scale(zero=comparable)
        return alt.X(f"{name}:Q", title=title, scale=scale, axis=alt.Axis(tickCount=5))

    titles = {name: f"{q:.0%} quantile" for name, q in _QUANTILES.items()}
    base = base.encode(tooltip=canvas.tooltip(rows, role="Role", **titles))
    coloured = base.encode(color=_role_colour(rows))
    layers = [
        coloured.mark_rule().encode(x=x("p5"), x2="p95"),
        coloured.mark_bar(size=9).encode(x=x("p25"), x2="p75"),
        base.mark_tick(color="black", size=11, thickness=1.5, opacity=1).encode(x=x("median")),
    ]
    height, own_scales = (2 * canvas.rows_height, "") if comparable else (44, "x")
    chart = canvas.panels(rows, layers, (230, height), own_scales, labels=canvas.models)
    return Drawing(chart, ["Median, quartiles, and 5th to 95th percentile."])


def _role_colour(rows: pl.DataFrame) -> alt.Color:
    present = {role: colour for role, colour in _ROLES.items() if role in rows["role"]}
    scale = alt.Scale(domain=list(present), range=list(present.values()))
    return alt.Color("role:N", title="Role", scale=scale)
