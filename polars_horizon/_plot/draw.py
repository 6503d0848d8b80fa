"""From a result to its chart."""

from __future__ import annotations

from collections import Counter

import polars as pl

from .._base.errors import HorizonError
from . import cohort, curves, estimates
from .canvas import Canvas, Chart, Drawing, Style, finished
from .shapes import Names, Roles, Shape, roles_of, shape_of
from .text import in_units
from .tidy import tidy

_KINDS = {
    "horizons": estimates.over_horizons,
    "forest": estimates.forest,
    "shifts": estimates.shifts,
    "roc": curves.roc,
    "pr": curves.precision_recall,
    "calibration": curves.calibration,
    "decision": curves.decision,
    "distribution": cohort.distribution,
    "follow_up": cohort.follow_up,
    "weights": cohort.weights,
}
# Every whole ROC curve has these at its ends, where PPV or NPV has nobody to count.
_UNREMARKABLE = ["ok", "no_positives", "no_negatives"]


def draw(
    result: pl.DataFrame,
    kind: str | None,
    style: Style,
    *,
    model: Names,
    horizon: str | None,
    by: Names = None,
) -> Chart:
    shape = shape_of(result)
    if result.is_empty():
        raise HorizonError("The result has no rows to draw. Check the filters that led to it.")
    roles = roles_of(result, shape, model, horizon, by)
    kind = _choose(kind, result, shape, roles)
    rows = tidy(result, shape, roles, horizon_axis=kind in ("horizons", "follow_up"))
    unit = in_units(result[roles.horizon[0]].unique())[1] if roles.horizon else None
    along = "Landmark" if roles.horizon == ["landmark"] else "Horizon"
    canvas = Canvas(
        rows,
        style,
        models=rows["model"].unique(maintain_order=True).to_list(),
        horizon_title=f"{along} ({unit})" if unit else along,
        differences=bool(roles.reference),
    )
    chart, notes = _KINDS[kind](canvas)
    return finished(Drawing(chart, [*notes, *_status_notes(rows)]), style.title)


def _choose(kind: str | None, result: pl.DataFrame, shape: Shape, roles: Roles) -> str:
    possible = [name for name in shape.kinds if name != "horizons" or roles.horizon]
    if kind is not None and kind not in possible:
        raise HorizonError(
            f"`kind` is {kind!r}, which this result cannot give. Choose from {possible}."
        )
    if kind is None and possible[0] == "horizons":
        is_curve = result[roles.horizon[0]].n_unique() > 1
        if not is_curve or (roles.reference and "band_lower" not in result.columns):
            return "forest"
    return kind or possible[0]


def _status_notes(rows: pl.DataFrame) -> list[str]:
    """Account for what the chart cannot show."""
    gaps: Counter[str] = Counter()
    if "status" in rows.columns:
        statuses = rows["status"].filter(~rows["status"].is_in(_UNREMARKABLE))
        gaps.update(dict(statuses.value_counts().iter_rows()))
    if "estimate" in rows.columns:
        gaps.update(infinite=int(rows["estimate"].cast(pl.Float64).is_infinite().sum()))
    listed = ", ".join(f"{status} ({count:,})" for status, count in sorted((+gaps).items()))
    return [f"Rows without a value or an interval: {listed}."] * bool(listed)
