"""Which cohorts a report keeps apart, and which it takes together, pools or compares."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import polars as pl

from .._base.errors import HorizonError
from .._inference.pools import Pool
from .._input.columns import Column, IntoColumn, Source
from .call import Call

FEW_COHORTS = 3


class Grouping(NamedTuple):
    """Columns whose cohorts are shown beside the overall or the pooled result."""

    columns: list[Column]
    pool: Pool | None = None
    compared: bool = False

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]


@dataclass(frozen=True)
class Cohorts:
    everything: Call  # With every cohort apart.
    apart: list[Column]  # What stays apart throughout the report.
    groupings: list[Grouping]
    across: str | None
    pool: Pool | None
    pooled_names: list[str]
    are_arms: bool  # Whether the cohorts that are compared are the models of an A/B test.

    def call(self, grouping: Grouping | None = None) -> Call:
        columns = {c.name: c for c in (*self.apart, *(grouping.columns if grouping else ()))}
        return self.everything.by(list(columns.values()))

    @property
    def pooled(self) -> Grouping | None:
        return next((grouping for grouping in self.groupings if grouping.pool), None)


def cohorts_of(call: Call, pool: Pool | None, across: IntoColumn | None) -> Cohorts:
    design, source = call.design, Source(call.frame)
    by = {design.keys[key].name: design.keys[key] for key in design.keys_like("by_")}
    landmark = design.public_names.get("landmark")

    def name(argument: str, given: Any) -> list[str]:
        """Add the columns to `by`. A landmark is a cohort already."""
        names = []
        for item in given if isinstance(given, list | tuple) else [given]:
            if landmark and isinstance(item, str) and item in (landmark, "landmark"):
                names.append(landmark)
            elif isinstance(item, str) and item in by:
                names.append(item)
            else:
                found = {column.name: column for column in source.keys(argument, item)}
                by.update(found)
                names += found
        return names

    pooled = []
    if isinstance(pool, Pool):  # `evaluate` refuses anything else.
        pooled = name("pool", pool.columns)
        pool = replace(pool, columns=pooled)
    compared = name("across", across)
    if len(compared) > 1:
        raise HorizonError(
            "several_across",
            "A report compares {@across} one column. Join {names} into one.",
            names=compared,
        )
    arms = []
    models = {design.keys[key].name: design.keys[key] for key in design.keys_like("model_")}
    if compared and compared[0] in models:
        # In an A/B test, each model is a cohort.
        arms = [by.pop(compared[0])._replace(name="arm")]
        others = [column.expr for name, column in models.items() if name != compared[0]]
        call, compared, by = call.with_options(model=others), ["arm"], by | {"arm": arms[0]}
    call = call.with_options(by=[column.expr.alias(name) for name, column in by.items()])

    def grouping(names: list[str], **role: Any) -> list[Grouping]:
        return [Grouping([by[name] for name in names if name in by], **role)] * bool(names)

    rest = [column for name, column in by.items() if name not in pooled + compared]
    is_few = call.count(rest) <= FEW_COHORTS
    groupings = grouping(pooled, pool=pool) + grouping(compared, compared=True)
    groupings += [Grouping(rest)] * (not is_few)
    apart = (rest * is_few + arms) if _can_merge(call, list(by.values())) else list(by.values())
    return Cohorts(
        call, apart, groupings, compared[0] if compared else None, pool, pooled, bool(arms)
    )


def _can_merge(call: Call, by: list[Column]) -> bool:
    """Whether all cohorts have the same models and horizons."""
    cells = [call.design.keys[key] for key in call.design.long_keys]
    return not by or not cells or call.count(by + cells) == call.count(by) * call.count(cells)


def spread(values: pl.DataFrame, most: int) -> pl.DataFrame:
    """Some of the distinct rows, evenly spaced from the last to the first."""
    values = values.unique().sort(pl.all(), nulls_last=True)
    last = values.height - 1
    return values[sorted({last - round(k * last / max(most - 1, 1)) for k in range(most)})]
