"""Linear combinations of estimates, and of their spreads."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from .._vectors.formulas import first_of, positions, within
from .._vectors.table import Table, over
from . import freedom
from .units import matched


@dataclass(frozen=True)
class Estimates:
    """A table of estimates, and the keys that tell its rows apart."""

    table: Table
    cohorts: list[str]  # rows that agree in these keys rest on the same units
    models: list[str]
    rest: list[str]  # the horizon or the range of an average, and the metric
    clustered: bool
    resampled: bool
    units: Table | None = None  # only if cohorts are yet to be combined

    @property
    def keys(self) -> list[str]:
        return [*self.cohorts, *self.models, *self.rest]

    @property
    def has_influence(self) -> bool:
        return "spread" in self.table and not self.resampled

    def between_cohorts(self) -> Estimates:
        """Averages over one range are alike, however many horizons each cohort has in it."""
        return replace(self, rest=[key for key in self.rest if key != "n_horizons"])

    def on_units(self, table: Table, units: Table, keys: Sequence[str]) -> Table:
        """Finish a combination of cohorts, given their `merged` units."""
        if self.clustered:
            table = freedom.combined(table.join(units.select(*keys, "overlaps"), keys))
            table = table.pipe(lambda frame: frame.drop("overlaps"))
        return matched(table, units, keys) if self.has_influence else table


def summed(table: Table, keys: Sequence[str], vectors: Sequence[str], *columns: pl.Expr) -> Table:
    """Aggregate by keys, adding up the named vectors entry by entry."""
    grouped = table.frame.group_by(keys).agg(
        *columns,
        *(pl.col(name).explode() for name in vectors),
        *(pl.col(name).list.len().max().alias(f"{name}_width") for name in vectors),
    )
    result = Table(grouped, frozenset(vectors))
    for name in vectors:
        result = _folded(result, name)
    return result


def _folded(table: Table, name: str) -> Table:
    width = f"{name}_width"
    return table.vectors(
        **{
            name: lambda c: within(positions(c[name]) % c[width], pl.Expr.sum, c[name]).head(
                c[width]
            )
        }
    )


def end_to_end(vector: str, terms: Sequence[str]) -> pl.Expr:
    """Aggregate the vectors of several cohorts into one, always in the same order."""
    return pl.col(vector).sort_by(terms).explode(keep_nulls=False)


def mean(
    table: Table,
    keys: Sequence[str],
    terms: Sequence[str],
    cohorts: Sequence[str],
    *columns: pl.Expr,
    by_position: bool = True,
) -> Table:
    """The equally weighted mean over the keys `terms`, for each value of the other `keys`.

    It is `incomplete` if a term is null, or absent though other rows of its `cohorts` have it.
    Spreads that do not line up `by_position` are left end to end.
    """
    estimate, n_terms = pl.col("estimate"), pl.col("n_terms")
    table = table.with_columns(n_terms=over(pl.struct(terms).n_unique(), cohorts))
    aggregates = [
        pl.when(estimate.count() == n_terms.first()).then(estimate.mean()).fill_nan(None),
        n_terms.first(),
        *columns,
    ]
    vectors = sorted(table.vector_names)
    if by_position:
        table = summed(table, keys, vectors, *aggregates)
    else:
        grouped = table.frame.group_by(keys).agg(*aggregates, end_to_end("spread", terms))
        table, vectors = Table(grouped, frozenset({"spread"})), ["spread"]
    table = table.with_lists(**{name: pl.col(name) / n_terms for name in vectors})
    return table.with_columns(verdict=first_of({"incomplete": estimate.is_null()}))


def mean_of_repeats(
    table: Table, keys: Sequence[str], cohorts: Sequence[str], facts: Sequence[str]
) -> Table:
    # Repeats share their outcomes, so what rules out one estimate tends to rule out all.
    verdict = pl.col("verdict")
    reason = verdict.filter(verdict != "ok").min().alias("reason")
    table = mean(table, keys, ["repeat"], cohorts, reason, pl.col(facts).min())
    return table.with_columns(verdict=pl.coalesce("reason", verdict))
