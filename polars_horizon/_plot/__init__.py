"""`plot`: an Altair chart of any result. Altair itself is loaded on use."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import polars as pl

from .._base.errors import horizon_errors
from .._base.extras import extra
from .._input.frames import to_polars
from .._results.method import ArrowStream

if TYPE_CHECKING:
    from .canvas import Chart

Kind = Literal[
    "horizons",
    "forest",
    "leaderboard",
    "roc",
    "pr",
    "distribution",
    "calibration",
    "decision",
    "follow_up",
    "shifts",
    "weights",
]


def plot(
    result: pl.DataFrame | pl.LazyFrame | ArrowStream,
    /,
    kind: Kind | None = None,
    *,
    x: str | Sequence[str] | None = None,
    model: str | Sequence[str] | None = "model",
    horizon: str | None = "horizon",
    by: str | Sequence[str] | None = None,
    title: str | None = None,
    width: int | None = None,
    height: int | None = None,
) -> Chart:
    """Draw the result of any method as an Altair chart. A lazy result is collected.

    Models become colours, and cohorts and landmarks become panels. The subtitle counts the rows
    whose `status` is not "ok". The chart holds no subject's exact risk.

    For one forest of cohorts and their pooled value, draw
    `pl.concat([by_cohort, pooled], how="diagonal")`.

    Args:
        kind: By default it follows from the result. Estimates can be drawn over "horizons" or as
            a "forest"; a ROC curve as "roc", as "pr" (precision-recall) or as the "distribution"
            of risks among cases and controls.
        x: The key to put on the axis in place of the horizon, such as a month or a landmark.
            In a forest, the keys that name its rows.
        model: The columns that name the model. Without "model", the key before the horizon.
        horizon: The column of horizons. Without "horizon", the last key if it holds times.
            None turns either off.
        by: Columns added to the result that should get panels too, as its own keys do.
        title: A heading for the chart.
        width: Of one panel, in pixels.
        height: Of one panel, in pixels.

    Returns:
        The chart, to show in a notebook, change or `save`.

    Example:
        >>> chart = predictions.horizon.auc(ci=0.95).horizon.plot(title="Discrimination")
        >>> type(chart).__name__
        'LayerChart'
    """
    with extra("plot", "Plots and reports"):
        from .canvas import Style, finished
        from .draw import draw
    with horizon_errors():
        table = to_polars(result).lazy().collect()
    style = Style(title, width, height)
    return finished(draw(table, kind, style, x=x, model=model, horizon=horizon, by=by), style)
