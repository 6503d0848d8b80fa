"""What all charts share: their data, colours, tooltips, reference lines and panels."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any, NamedTuple, TypeAlias, cast

import altair as alt
import polars as pl

Chart: TypeAlias = alt.LayerChart | alt.FacetChart | alt.ConcatChart

# Okabe and Ito's palette for colour-blind readers, less the yellow that vanishes on white.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
GREY = "#777777"
_NOTE_COLOUR = "#555555"
_DASHES = [[1, 0], [6, 3], [2, 2], [8, 2, 2, 2]]
TICKS = alt.Axis(tickCount=5)
COLUMNS = 3
ROW_HEIGHT = 22
_LOWEST, _TALLEST, _PAGE_HEIGHT = 120, 320, 800  # Of a panel on a page, and of them all.
_GUTTER = 62  # Between panels, with an axis in it.
_LEGEND_ROWS, _LEGEND_COLUMNS = 10, 5
LABEL_LIMIT = 260
_HARMLESS = str.maketrans(
    {
        "<": "<\N{WORD JOINER}",
        "\\": "\N{SET MINUS}",
        '"': "\N{RIGHT DOUBLE QUOTATION MARK}",
        "\n": " ",
    }
)


class Style(NamedTuple):
    title: str | None = None
    width: int | None = None
    height: int | None = None
    page: int | None = None  # For a picture on a page, the width that its panels fill.
    unit: str | None = None  # Of times that are numbers.
    landmark: str | None = "landmark"  # The key that has that unit, besides the horizon.
    columns: int | None = None
    pooled: str = "Pooled"  # What rows with `n_cohorts` are called.
    cohort: str = "cohort"  # What one of those cohorts is called.


class Drawing(NamedTuple):
    chart: Chart
    notes: Sequence[str] = ()  # How to read it.


@dataclass(frozen=True)
class Canvas:
    """Tidy rows, and the parts to draw them with."""

    rows: pl.DataFrame
    style: Style
    models: list[str]
    x_title: str  # Of the key on the axis, and empty without one.
    has_differences: bool
    has_pairs: bool  # Whether each of the `models` is one minus another.
    has_legend: bool

    def has(self, name: str) -> bool:
        return name in self.rows.columns

    @property
    def has_panels(self) -> bool:
        return self.rows["panel"].n_unique() > 1

    @property
    def is_crowded(self) -> bool:
        return len(self.models) > len(COLOURS)

    @property
    def shade(self) -> float:
        """The opacity of intervals, which fade as more of them overlap."""
        return 0.4 / min(max(len(self.models), 2), 8)

    @property
    def square(self) -> tuple[int, int]:
        return (220, 220) if self.has_panels else (340, 340)

    @property
    def rows_height(self) -> int:
        """For a panel with a row for each model."""
        return ROW_HEIGHT * max(len(self.models), 2)

    @property
    def _legend_title(self) -> str | None:
        if self.style.page:
            return None
        return "Contrast" if self.has_pairs else "Model"

    def model_rows(self) -> alt.Y:
        scale = alt.Scale(domain=literal(self.models))
        return alt.Y("model:N", title=None, scale=scale, axis=row_axis())

    def colour(self) -> alt.Color:
        colours = list(islice(cycle(COLOURS), len(self.models)))
        columns = 2 if len(self.models) > _LEGEND_ROWS else 1
        legend = alt.Legend(
            symbolType="stroke",
            symbolSize=500,
            symbolStrokeWidth=2,
            symbolLimit=0,
            columns=_LEGEND_COLUMNS if self.style.page else columns,
        )
        return alt.Color(
            "model:N",
            title=self._legend_title,
            scale=alt.Scale(domain=literal(self.models), range=colours),
            legend=legend if self.has_legend else None,
        )

    def lines(self, base: alt.Chart, **mark: Any) -> alt.Chart:
        """A line for each model. When the colours run out, they return with another dash."""
        lines: alt.Chart = base.mark_line(strokeWidth=1.8, **mark).encode(self.colour())
        if self.is_crowded:
            dashes = [_DASHES[k // len(COLOURS) % len(_DASHES)] for k in range(len(self.models))]
            scale = alt.Scale(domain=literal(self.models), range=dashes)
            lines = lines.encode(alt.StrokeDash("model:N", title=self._legend_title, scale=scale))
        return lines

    def tooltip(self, rows: pl.DataFrame, **titles: str) -> list[alt.Tooltip]:
        """Tooltips for those of the columns that the rows have."""
        if self.style.page:
            return []
        titles = {"model": "Model", "at": "At", **titles, "status": "Status"}
        return [
            alt.Tooltip(f"{name}:Q", title=title, format=".4~g" if dtype.is_float() else ",")
            if dtype.is_numeric()
            else alt.Tooltip(f"{name}:N", title=title)
            for name, title in titles.items()
            if (dtype := rows.schema.get(name)) is not None
        ]

    def points(self, base: alt.Chart, tooltip: list[alt.Tooltip], *, seen: bool) -> list[alt.Chart]:
        """Unseen points carry the tooltips of a line, which a picture on a page does without."""
        if not seen and self.style.page:
            return []
        points = base.mark_circle(size=30 if seen else 80, opacity=1, fillOpacity=int(seen))
        return [points.encode(self.colour(), tooltip=tooltip)]

    def panels(
        self,
        rows: pl.DataFrame,
        layers: Sequence[alt.Chart],
        size: tuple[int, int],
        own_scales: str = "",
        *,
        labels: Sequence[str] | None = None,
    ) -> Chart:
        """The layers, once for each panel. `own_scales` names the axes that panels don't share.

        Panels with a row for each of some `labels` keep their height when they fill a page.
        """
        # As text, the rows escape Altair's limit of 5,000 and its slow check of each one.
        data = alt.InlineData(values=_without_tags(rows.write_json()), format={"type": "json"})
        count = rows["panel"].n_unique()
        columns = self.style.columns or columns_for(count)
        width, height = size
        if self.style.page:
            width = (self.style.page - label_width(labels or [])) // columns - _GUTTER
            tallest = min(
                max(_PAGE_HEIGHT // math.ceil(count / columns) - _GUTTER, _LOWEST), _TALLEST
            )
            height = height if labels else min(size[1] * width // size[0], tallest)
        width, height = self.style.width or width, self.style.height or height
        chart = alt.LayerChart(layer=list(layers), data=data, width=width, height=height)
        if (rows["panel"] == "").all():
            return chart
        panel = alt.Facet("panel:N", title=None, sort=alt.EncodingSortField("panel_order", "min"))
        if label_width(rows["panel"].unique().to_list()) > width:
            # The last key goes on a second line.
            two_lines = r"split(replace(datum.value, regexp(', ([^,]*)$'), '\n$1'), '\n')"
            panel = panel.header(labelExpr=two_lines)
        resolve: dict[str, Any] = dict.fromkeys(own_scales, "independent")
        # Each panel has its own x axis, which would otherwise float under an unfilled last row.
        facets = chart.facet(panel, columns=columns).resolve_axis(x="independent")
        return cast("Chart", facets.resolve_scale(**resolve))


def row_axis(**options: Any) -> alt.Axis:
    return alt.Axis(labelLimit=LABEL_LIMIT, ticks=False, domain=False, labelPadding=6, **options)


def columns_for(panels: int) -> int:
    return 2 if panels == 4 else min(panels, COLUMNS)


def label_width(labels: Sequence[str]) -> int:
    """About how many pixels the longest label takes."""
    return min(6 * max(map(len, labels), default=0), LABEL_LIMIT)


def literal(text: str | list[str]) -> alt.ExprRef:
    """The caller's text, for any part of a chart but its data."""
    return alt.ExprRef(_without_tags(json.dumps(text)))


def harmless(text: str) -> str:
    """The caller's text where Vega-Lite takes no `literal`, and pastes it into expressions."""
    return text.translate(_HARMLESS)


def _without_tags(encoded: str) -> str:
    # Altair pastes a chart into a script element as it is, where "</script>" would end it.
    return encoded.replace("<", r"\u003c")


def reference_line(**position: float | str) -> alt.Chart:
    """One dashed line in each panel. A position is a value, or a column constant in the panel."""
    fields: dict[str, Any] = {
        f"line_{channel}": f"datum.{at}" if isinstance(at, str) else str(at)
        for channel, at in position.items()
    }
    line = alt.Chart().transform_calculate(**fields).transform_aggregate([], groupby=list(fields))
    encoding: dict[str, Any] = {
        channel: f"line_{channel}:Q" if channel in ("x", "y") else f"line_{channel}"
        for channel in position
    }
    return cast("alt.Chart", line.mark_rule(color=GREY, strokeDash=[4, 4]).encode(**encoding))


def finished(drawing: Drawing, style: Style) -> Chart:
    chart, notes = drawing.chart, list(map(harmless, drawing.notes))
    # The chart is ours to change. Altair's own methods would copy and check it at every step.
    if style.title:
        chart["title"] = alt.Title(literal(style.title), subtitle=notes, fontSize=15)
    elif notes:
        # A subtitle is not drawn without a title.
        chart["title"] = alt.Title(notes, fontSize=12, fontWeight="normal", color=_NOTE_COLOUR)
    chart["config"] = alt.Config(
        view=alt.ViewConfig(stroke=None),
        axis=alt.AxisConfig(
            gridColor="#ececec", labelFontSize=11, titleFontSize=12, titleFontWeight="normal"
        ),
        header=alt.HeaderConfig(labelFontSize=12, labelFontWeight="bold", labelPadding=4),
        legend=alt.LegendConfig(
            labelFontSize=11, labelLimit=LABEL_LIMIT, orient="bottom" if style.page else "right"
        ),
        title=alt.TitleConfig(anchor="start", subtitleColor=_NOTE_COLOUR, offset=12),
    )
    return chart
