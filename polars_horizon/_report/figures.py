"""Results as pictures that need no script."""

from __future__ import annotations

from base64 import b64encode

import polars as pl
import vl_convert

from .._plot.canvas import Style
from .._plot.draw import draw
from .analysis import Analysis
from .blocks import Figure


def figure(
    analysis: Analysis, caption: str, result: pl.DataFrame, kind: str | None = None
) -> Figure:
    horizon = analysis.horizon_key if analysis.horizon_key in result.columns else None
    chart = draw(result, kind, Style(hover=False), model=analysis.model_keys, horizon=horizon)
    spec = chart.to_dict()
    # The caption describes the picture. A description of every point would triple its size.
    spec["config"]["aria"] = False
    picture = b64encode(vl_convert.vegalite_to_svg(spec).encode()).decode()
    return Figure(caption, f"data:image/svg+xml;base64,{picture}")
