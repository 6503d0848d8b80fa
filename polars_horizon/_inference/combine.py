"""A table of estimates, and the one weighted mean that every average and pool is made of."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from .._metrics.base import Definition
from .._vectors.formulas import first_of, positions, within
from .._vectors.table import Table, aggregate, emptied, over
from . import facts, freedom
from .facts import WEIGHT
from .rows import Rows
from .spread import INFLUENCE, Spread
from .units import matched, merged

_ESTIMATE = pl.col("estimate")
N_TERMS = pl.len().cast(pl.Int64)


@dataclass(frozen=True)
class Estimates:
    """A table with `estimate`, `verdict` and `facts`, and the keys that tell its rows apart.

    If intervals are wanted, it has a `spread` or, once nothing needs that any more, an `se`.
    """

    table: Table
    metrics: Sequence[Definition]
    cohorts: list[str]  # rows that agree in these keys rest on the same units
    models: list[str]
    rest: list[str]  # the horizon or the range of an average, a curve's point, and the metric
    form: Spread = INFLUENCE
    units: Table | None = None  # only if cohorts are yet to be combined
    differences: bool = False

    @property
    def keys(self) -> list[str]:
        return [*self.cohorts, *self.models, *self.rest]

    def keys_without(self, along: Sequence[str]) -> list[str]:
        return [key for key in self.keys if key not in along]

    @property
    def columns(self) -> list[str]:
        return self.table.columns

    @property
    def by_unit(self) -> bool:
        """Whether combining cohorts means matching their units."""
        return "spread" in self.table and not self.form.lines_up

    def with_columns(self, **columns: pl.Expr) -> Estimates:
        return replace(self, table=self.table.with_columns(**columns))

    def is_metric(self, holds: Callable[[Definition], bool]) -> pl.Expr:
        return pl.col("metric").is_in([metric.name for metric in self.metrics if holds(metric)])

    def summarised(self) -> Estimates:
        return self.with_columns(**self.form.summary()) if "spread" in self.table else self

    def without_spread(self) -> Estimates:
        frame = self.summarised().table.frame.drop(self.table.vector_names)
        return replace(self, table=Table(frame), units=None)

    def between_cohorts(self) -> Estimates:
        """Averages over one range are alike, however many horizons each cohort has in it."""
        return replace(self, rest=[key for key in self.rest if key != "n_horizons"])

    def on_units(self) -> Estimates:
        """Finish a combination of cohorts, whose spreads and `merged` units lie end to end."""
        assert self.units is not None
        table = matched(self.table, self.units, self.cohorts, with_spread=self.by_unit)
        if "noise" in self.columns:
            table = table.with_columns(df=freedom.SATTERTHWAITE)
        return replace(self, table=table)


def combine(
    estimates: Estimates,
    along: Sequence[str],
    weight: pl.Expr,
    *,
    same_subjects: bool,
    **own: pl.Expr,
) -> Estimates:
    """The weighted mean over the keys `along`, with its spread and facts.

    A term without weight adds nothing, even if it is null. Any other null, in an estimate or a
    weight, makes the mean `incomplete`. `own` are aggregates that add to these or replace them.
    """
    result = replace(
        estimates,
        cohorts=[key for key in estimates.cohorts if key not in along],
        rest=[key for key in estimates.rest if key not in along],
    )
    keys, over_cohorts = result.keys, result.cohorts != estimates.cohorts
    table = estimates.table.with_columns(weight=weight)
    aggregates = {
        "estimate": weighted_mean(),
        **facts.combined(estimates.columns, keys, along, same_subjects),
    }
    if over_cohorts and estimates.units is not None and "df" in aggregates and "df" not in own:
        table = table.with_columns(**freedom.terms(estimates.form, WEIGHT))
        aggregates |= freedom.TOTALS
    # The weights of an average by events have a spread too, until that average is taken.
    spreads = table.vector_names & (
        {"spread", "incidence_spread"} if "repeat" in along else {"spread"}
    )
    for name in spreads:
        term = emptied(pl.col(name), unless=(WEIGHT > 0).fill_null(False)) * WEIGHT
        table = table.with_lists(**{name: term})
        aggregates |= {
            name: _end_to_end(name, along),
            f"{name}_width": pl.col(name).list.len().max(),
        }
    table = Table(table.frame.group_by(keys).agg(**aggregates | own, total=WEIGHT.sum()), spreads)
    if "verdict" not in own:
        table = table.with_columns(verdict=first_of({"incomplete": _ESTIMATE.is_null()}))
    for name in spreads:
        table = table if over_cohorts and estimates.by_unit else _folded(table, name)
        table = table.with_lists(**{name: pl.col(name) / pl.col("total")})
    result = replace(result, table=table)
    if not over_cohorts or estimates.units is None:
        return result
    units = aggregate(estimates.units.frame, result.cohorts, _end_to_end("unit", along))
    units_table = merged(Table(units, frozenset({"unit"}))).pipe(pl.LazyFrame.cache)
    result = replace(result, units=units_table).on_units()
    if same_subjects or "cluster_size" in aggregates:
        # Cohorts that share clusters may well have their own subjects.
        return result.with_columns(distinct=pl.lit(1.0))
    return result.with_columns(**facts.counted_once(pl.col("distinct")))


def equal_weights(estimates: Estimates, along: Sequence[str]) -> pl.Expr:
    """1, or null if the mean would lack a term that other rows of the same cohorts have."""
    keys = estimates.keys_without(along)
    cohorts = [key for key in estimates.cohorts if key not in along]
    return pl.when(pl.len().over(keys) == over(pl.struct(along).n_unique(), cohorts)).then(1.0)


# Terms that rest on the same subjects tend to be ruled out together, so the reason is worth giving.
SHARED_VERDICT = pl.coalesce(
    pl.col("verdict").filter(_ESTIMATE.is_null()).min(),
    pl.when(WEIGHT.has_nulls()).then(pl.lit("incomplete")),
    pl.lit("ok"),
)


def weighted_mean(value: pl.Expr = _ESTIMATE) -> pl.Expr:
    """Null if a null has weight, or if nothing has."""
    counts = WEIGHT > 0
    terms = value.filter(counts)
    known = ~WEIGHT.has_nulls() & ~terms.has_nulls() & counts.any()
    mean = ((value * WEIGHT).filter(counts).sum() / WEIGHT.sum()).fill_nan(None)
    # Rounding must not take the mean of equal terms off a boundary.
    return pl.when(known).then(mean.clip(terms.min(), terms.max()))


def _end_to_end(vector: str, along: Sequence[str]) -> pl.Expr:
    """Aggregate the terms' vectors into one, always in the same order."""
    return pl.col(vector).sort_by(along).explode(keep_nulls=False)


def _folded(table: Table, name: str) -> Table:
    """Add up, entry by entry, spreads of one `width` that lie end to end."""
    rows = Rows(table)
    spread, width = rows.given.vector(name), rows.given.scalar(f"{name}_width")
    summed = rows.vector(
        lambda c: within(positions(c[spread]) % c[width], pl.Expr.sum, c[spread]).head(c[width])
    )
    return rows.with_values(**{name: summed})
