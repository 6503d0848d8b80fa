"""Which cohorts a report keeps apart, which it merges, pools or compares, and their weights."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import polars as pl

from .._base.errors import HorizonError
from .._inference.linked import separated
from .._inference.pools import Imputations, RandomEffects
from .._input.censoring import ByRisk, KaplanMeier
from .._input.columns import Column, IntoColumn, Source, as_string, named
from .._results.tables import compare
from .call import Call, expressions

FEW_COHORTS = 3
_SMALL_CENTRE = 50
_CENTRE = re.compile("site|cent(re|er)|hospital|clinic", re.IGNORECASE)


class Split(NamedTuple):
    """Columns whose cohorts are shown beside the overall or the pooled result."""

    names: list[str]
    role: Literal["pool", "across", "by"]  # The argument that names them.
    noun: str  # What the page calls one of them.

    @property
    def of(self) -> str:
        """Words to follow the noun, which tell this split from another."""
        return "" if self.names == [self.noun] else f" of \u201c{', '.join(self.names)}\u201d"


@dataclass(frozen=True)
class Arrangement:
    everything: Call  # With every cohort apart, and every pool.
    apart: list[str]  # The columns of `by` that stay apart throughout the report.
    splits: list[Split]
    has_arms: bool  # Whether the cohorts that are compared are the models of an A/B test.
    # The report chooses the censoring weights, unless the caller did.
    centres: list[Column]  # Each has its own censoring curve, also where they are merged.
    hosts: dict[str, str] = field(default_factory=dict)  # Whose curve a centre shares, if not.
    by_risk: bool = False

    def split(self, role: str) -> Split | None:
        return next((split for split in self.splits if split.role == role), None)

    @property
    def pooled_names(self) -> list[str]:
        return [name for split in self.splits if split.role == "pool" for name in split.names]

    @property
    def has_random_effects(self) -> bool:
        return any(isinstance(pool, RandomEffects) for pool in self.everything.pools)

    def call(self, names: Sequence[str] = (), *, pooled: bool = False) -> Call:
        """With these columns apart too. Only imputations are pooled, unless it is `pooled`."""
        names = [*self.apart, *names]
        call = self.everything.by(names)
        if not pooled:
            call = replace(call, pools=[p for p in call.pools if isinstance(p, Imputations)])
        merged = [column for column in self.centres if column.name not in names]
        strata = expressions(merged)
        # A null names a cohort, but is no stratum.
        if merged and (self.hosts or any(call.frame.select(strata).null_count().row(0))):
            strata = [_label(merged).replace(self.hosts)]
        if self.by_risk or (merged and call.design.delayed):
            return call.with_options(censoring=ByRisk(strata or None))
        return call.with_options(censoring=KaplanMeier(strata)) if merged else call

    def with_hosts(self) -> Arrangement:
        """Centres whose follow-up ends too soon share the curve of the most censored other one.

        So do all small ones, among which it is chance that decides whose follow-up is too short.
        """
        cells = self.call([column.name for column in self.centres]).diagnose()
        centre = _label([column._replace(expr=named(column.name)) for column in self.centres])
        centres = cells.group_by(centre=centre).agg(
            is_short=(pl.col("status") == "no_follow_up").any() | (pl.max("n") < _SMALL_CENTRE),
            censored=pl.max("censored_fraction"),
        )
        host = centres.sort("is_short", -pl.col("censored"), "centre", nulls_last=True)["centre"][0]
        short = centres.filter("is_short", pl.col("centre") != host)["centre"].sort()
        return replace(self, hosts=dict.fromkeys(short, host))


def _label(columns: Sequence[Column]) -> pl.Expr:
    parts = (as_string(column.expr, column.dtype).fill_null("(missing)") for column in columns)
    return pl.concat_str(parts, separator=", ")


def arranged(call: Call, across: IntoColumn | None) -> Arrangement:
    source, options = Source(call.frame), call.options
    listed = [column.name for column in source.keys("by", options.get("by"))]
    if "model" in listed:  # It then names cohorts, and no longer models.
        options, _ = separated(source, options, "by", "model")
    pooled, imputation = [], None
    for pool in call.pools:
        options, names = separated(source, options, "pool", pool.columns)
        if isinstance(pool, Imputations):
            [imputation] = names
        else:
            pooled += names
    options, compared = separated(source, options, "across", across)
    if len(compared) > 1:
        raise HorizonError(
            "several_across",
            "A report compares {@across} one column. Join {names} into one.",
            names=compared,
        )
    by = {column.name: column for column in source.keys("by", options.get("by"))}
    model = call.options.get("model", "model")
    models = [model] if isinstance(model, str) else [c.name for c in source.keys("model", model)]
    arms = [name for name in by if name in models]
    has_arms = bool(compared) and compared[0] in arms
    if has_arms:  # It refuses arms that share their subjects, but not once they are renamed.
        call.run(compare, across=across, ci=None)
    call = replace(call, options=options, imputation=imputation)
    if "model" in arms:  # Results have a column of that name already.
        by["arm"] = by.pop("model")._replace(name="arm")
        arms[arms.index("model")] = "arm"
        compared = ["arm"] if compared == ["model"] else compared
        call = call.with_options(by=expressions(by.values()))
    design = call.design
    landmark = design.public_names.get("landmark")
    pooled, compared = (
        [name if name in by else landmark or name for name in names] for names in (pooled, compared)
    )

    rest = [name for name in by if name not in (*pooled, *compared, *arms, imputation)]
    is_few = call.count([by[name] for name in rest]) <= FEW_COHORTS
    apart = rest + arms if is_few else arms
    if not _have_same_cells(call, list(by.values())):
        apart = [name for name in by if name != imputation]

    def noun(names: list[str], usual: str) -> str:
        if names == [landmark] or names == ["arm"]:
            return "arm" if "arm" in names else "landmark"
        if any(by[name].dtype.is_temporal() for name in names if name in by):
            return "period"
        return "centre" if all(map(_CENTRE.search, names)) else usual

    is_random = any(isinstance(pool, RandomEffects) for pool in call.pools)
    splits = [
        Split(pooled, "pool", "centre" if is_random else noun(pooled, "subset")),
        Split(compared, "across", noun(compared, "subgroup")),
        Split([] if is_few else rest, "by", noun(rest, "subgroup")),
    ]
    centres = []
    if design.censoring_by_risk and not design.binary:
        # The latest periods are too recent to have curves of their own.
        centres = [
            column
            for name, column in by.items()
            if name in listed + pooled
            and name not in (*apart, imputation)
            and not column.dtype.is_temporal()
        ]
    return Arrangement(call, apart, [split for split in splits if split.names], has_arms, centres)


def _have_same_cells(call: Call, by: list[Column]) -> bool:
    """Whether all cohorts have the same models and horizons, without which they cannot merge."""
    cells = [call.design.keys[key] for key in call.design.long_keys]
    return not by or not cells or call.count(by + cells) == call.count(by) * call.count(cells)
