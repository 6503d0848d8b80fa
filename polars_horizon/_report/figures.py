"""Results as pictures that need no script."""

from __future__ import annotations

from base64 import b64encode
from typing import Any

import polars as pl
import vl_convert

from .._inference.intervals import level_of
from .._plot.canvas import Drawing, Style, finished
from .._plot.draw import draw
from .analysis import Analysis
from .blocks import Figure

_PAGE_WIDTH = 740


def figure(
    analysis: Analysis,
    caption: str,
    result: pl.DataFrame,
    kind: str | None = None,
    *,
    pooled: str = "Pooled",
    columns: int | None = None,
    **roles: Any,
) -> Figure:
    horizon = analysis.horizon if analysis.horizon in result.columns else None
    style = Style(
        hover=False,
        page=_PAGE_WIDTH,
        unit=analysis.unit,
        columns=columns,
        pooled=pooled,
        landmark=analysis.landmark,
    )
    chart, notes = draw(
        result, kind, style, **{"model": analysis.model_keys, "horizon": horizon, **roles}
    )
    # Below the top level, a chart is out of reach of Altair's theme and data transformer.
    datasets: dict[str, Any] = {}
    context = {"top_level": False, "pre_transform": False, "datasets": datasets}
    spec = finished(Drawing(chart), style).to_dict(validate=False, context=context) | {
        "datasets": datasets
    }
    # The caption describes the picture. A description of every point would triple its size.
    spec["config"]["aria"] = False
    picture = b64encode(vl_convert.vegalite_to_svg(spec).encode()).decode()
    reading = " ".join(notes)
    if analysis.ci is not None:
        reading = reading.replace("confidence", f"{level_of(analysis.ci) * 100:g}% confidence")
    return Figure(f"{caption} {reading}".strip(), f"data:image/svg+xml;base64,{picture}")
