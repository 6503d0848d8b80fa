"""From a result to its chart."""

from __future__ import annotations

from collections import Counter

import polars as pl

from .._base.errors import HorizonError
from .._input.clock import is_time
from .._input.columns import Source
from . import cohort, curves, estimates
from .calibration import calibration
from .canvas import Canvas, Drawing, Style
from .forest import forest, leaderboard
from .shapes import KeyRoles, Names, Shape, roles_of, shape_of
from .text import in_units, in_words
from .tidy import tidy

_KINDS = {
    "horizons": estimates.along_axis,
    "forest": forest,
    "leaderboard": leaderboard,
    "shifts": estimates.shifts,
    "roc": curves.roc,
    "pr": curves.precision_recall,
    "calibration": calibration,
    "decision": curves.decision,
    "distribution": cohort.distribution,
    "follow_up": cohort.follow_up,
    "weights": cohort.weights,
}
_WITH_AXIS = ("horizons", "forest", "follow_up")
# Every whole ROC curve has these at its ends, where PPV or NPV has nobody to count.
_UNREMARKABLE = ["ok", "no_positives", "no_negatives"]


def draw(
    result: pl.DataFrame,
    kind: str | None,
    style: Style,
    *,
    model: Names,
    horizon: str | None,
    x: Names = None,
    by: Names = None,
) -> Drawing:
    shape = shape_of(result)
    if result.is_empty():
        raise HorizonError(
            "empty_result", "The result has no rows to draw. Check the filters that led to it."
        )
    source = Source(result)
    chosen = [column.name for column in source.keys("x", x)]
    roles = roles_of(result, shape, model, horizon, by, chosen)
    kind = _choose(kind, result, shape, roles, chosen)
    axis = chosen or _usual_axis(kind, result, roles)
    rows = tidy(result, shape, roles, style, axis, lines=kind == "horizons")
    canvas = Canvas(
        rows,
        style,
        models=rows["model"].unique(maintain_order=True).to_list(),
        x_title=_axis_title(result, roles, axis, style),
        has_differences=bool(roles.reference),
        has_pairs=bool(roles.reference) and not roles.across,
        has_legend=any(rows["model"]) and not set(roles.model) <= set(roles.cohort),
    )
    chart, notes = _KINDS[kind](canvas)
    return Drawing(chart, [*notes, *_status_notes(rows)])


def _choose(
    kind: str | None, result: pl.DataFrame, shape: Shape, roles: KeyRoles, chosen: list[str]
) -> str:
    line = chosen or _usual_axis("horizons", result, roles)
    fits = {
        "horizons": len(line) == 1 and not roles.pooled,
        "leaderboard": "rank" in result.columns and "rank" not in roles.keys,
    }
    possible = [name for name in shape.kinds if fits.get(name, True)]
    if kind is not None and kind not in possible:
        raise HorizonError(
            "unknown_kind",
            "{@kind} is {kind!r}, which this result cannot give. Choose from {possible}.",
            kind=kind,
            possible=possible,
        )
    if chosen:
        possible = [name for name in possible if name in _WITH_AXIS and kind in (name, None)]
        possible.sort(key=_WITH_AXIS.index)
        if not possible:
            raise HorizonError(
                "no_axis", "This chart has no axis for a key, which gets panels. Leave out {@x}."
            )
    elif kind is None and possible[0] == "horizons":
        is_curve = result[line[0]].n_unique() > 1
        is_series = line == roles.across or "band_lower" in result.columns
        if not is_curve or (roles.reference and not is_series):
            return "forest"
    return kind or possible[0]


def _usual_axis(kind: str, result: pl.DataFrame, roles: KeyRoles) -> list[str]:
    if kind == "forest":
        return roles.pooled or roles.across
    # Dates or landmarks, each against one reference, are a series.
    if kind == "horizons" and roles.across and result[roles.reference[0]].n_unique() == 1:
        across = result[roles.across[0]]
        if across.dtype.is_temporal() or across.name == "landmark":
            return roles.across
    return roles.horizon if kind in _WITH_AXIS else []


def _axis_title(result: pl.DataFrame, roles: KeyRoles, axis: list[str], style: Style) -> str:
    is_whole = not style.page and all(result.schema[name].is_integer() for name in axis)
    if axis == [style.landmark]:
        title, unit = "Landmark", style.unit
    # Whole numbers under another name may only have been taken for horizons, as years can be.
    elif axis and axis == roles.horizon and (axis == ["horizon"] or not is_whole):
        title, unit = "Horizon", style.unit
    else:
        title, unit = ", ".join(axis), None
    if len(axis) == 1 and is_time(result.schema[axis[0]]):
        unit = in_units(result[axis[0]].unique(), unit)[1]
    return f"{title} ({unit})" if unit else title


def _status_notes(rows: pl.DataFrame) -> list[str]:
    """Account for what the chart cannot show."""
    gaps: Counter[str] = Counter()
    if "status" in rows.columns:
        statuses = rows["status"].filter(~rows["status"].is_in(_UNREMARKABLE))
        gaps.update(dict(statuses.value_counts().iter_rows()))
    if "estimate" in rows.columns:
        gaps.update(infinite=int(rows["estimate"].cast(pl.Float64).is_infinite().sum()))
    listed = [f"{in_words(gap)} in {count:,}" for gap, count in sorted(gaps.items()) if count]
    return [f"Rows without a value or an interval: {'; '.join(listed)}."] if listed else []
