"""The independent units behind influence values, matched across cohorts that may share some.

A table of units has a row for each cohort, whose vector `unit` labels the entries of that cohort's
spreads. To add spreads, put them end to end and sum the entries with equal labels. Which those are
is worked out once for all models, horizons and metrics, and only where cohorts overlap.
"""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from .._cohort.study import Study
from .._follow_up.inputs import laid_out
from .._input.design import Design
from .._vectors.formulas import positions, running_total
from .._vectors.table import Row, Table, aggregate, emptied, over


def identity(c: Row, design: Design) -> pl.Expr:
    """The unit of each of a cohort's subjects, named as it is in any other cohort."""
    for name in ("cluster", "id"):
        if name in design.subject:
            return c[name]
    # Listed landmarks take their subjects from the same rows. Other cohorts are disjoint.
    return pl.struct(
        c.order.alias("order"), *(c[key].alias(key) for key in design.keys_like("by_"))
    )


def labelled(study: Study) -> Table:
    """The units of each cohort. Labels of 64 bits are too many for a chance match to matter."""

    def label(c: Row) -> pl.Expr:
        unit = identity(c, study.design)
        return (unit.unique().sort() if "cluster" in study.design.subject else unit).hash()

    return study.cohorts.vectors(unit=label).select(*study.design.cohort_keys, "unit")


def numbered(study: Study, linked: Sequence[str]) -> pl.DataFrame:
    """For the bootstrap: each subject's `unit`, as one of the `drawn_from` that it draws together.

    Those are the units of all cohorts that differ only in the keys `linked`, if they are scored at
    some horizon. Their numbers do not depend on the order of the rows.
    """
    design, keys = study.design, study.design.cohort_keys
    units = _with_scored(study).vectors(unit=lambda c: identity(c, design))
    units = units.select(*keys, "unit", "scored")
    together, unit = [key for key in keys if key not in linked], pl.col("unit")
    subjects = units.frame.collect().with_row_index("cohort")
    # A null id has a rank as the field of a struct, but not on its own.
    rank = pl.when("scored").then(pl.struct(unit)).rank("dense").cast(pl.Int64)
    ranks = subjects.explode("unit", "scored").with_columns(unit=over(rank, together))
    # Those who are never scored have no weight, so any number will do for them.
    ranks = ranks.select("cohort", unit.fill_null(1) - 1, drawn_from=over(unit.max(), together))
    ranks = ranks.group_by("cohort").agg(unit, pl.col("drawn_from").first())
    found = subjects.select("cohort", *keys).join(ranks, "cohort", how="left").drop("cohort")
    # A cohort may have nobody in it.
    return found.with_columns(unit.fill_null([]), pl.col("drawn_from").fill_null(1))


def _with_scored(study: Study) -> Table:
    """The cohorts, with whether each subject is `scored` at any horizon."""
    if not study.design.mature:
        return study.cohorts.vectors(scored=lambda c: c.time.is_not_null())
    inputs, keys = laid_out(study), study.design.cohort_keys
    cutoffs = inputs.sheet.table({"earliest": inputs.cutoff_low}).frame
    cohorts = study.cohorts.join(Table(aggregate(cutoffs, keys, pl.col("earliest").min())), keys)
    return cohorts.vectors(scored=lambda c: c.observable >= c.earliest)


def in_label_order(table: Table, units: Table, keys: Sequence[str]) -> tuple[Table, Table]:
    """Sort each cohort's labels, and its spreads with them. Two sorted cohorts merge quickly."""
    units = units.vectors(by_label=lambda c: c.unit.arg_sort()).gather(["unit"], "by_label")
    units = units.pipe(pl.LazyFrame.cache)
    table = table.join(units.select(*keys, "by_label"), keys)
    # A metric without influence values has an empty spread.
    table = table.vectors(spread=lambda c: c.spread.gather(c.by_label.head(c.spread.len())))
    return table, units.select(*keys, "unit")


def with_overlap(units: Table) -> Table:
    """For several cohorts' labels end to end, add whether any unit `overlaps`."""

    def repeats(labels: pl.Expr) -> pl.Expr:
        return labels.n_unique() < labels.len()

    # Where cohorts share many units, a few of the labels are enough to show it.
    few = pl.col("unit").list.eval(pl.when(pl.element() < 2**58).then(pl.element()))
    units = units.with_lists(few=few.list.drop_nulls()).scalars(overlaps=lambda c: repeats(c.few))
    units = units.with_lists(unsure=emptied(pl.col("unit"), unless=~pl.col("overlaps")))
    return units.scalars(overlaps=lambda c: c.overlaps | repeats(c.unsure))


def merged(units: Table) -> Table:
    """Label each unit once, where several cohorts' labels are end to end, and say how."""
    units = with_overlap(units).with_lists(
        shared=emptied(pl.col("unit"), unless=pl.col("overlaps"))
    )
    units = units.vectors(by_unit=lambda c: c.shared.arg_sort()).gather(["shared"], "by_unit")
    units = units.vectors(
        starts=lambda c: pl.when(c.shared.ne_missing(c.shared.shift())).then(positions(c.shared))
    ).with_lists(starts=pl.col("starts").list.drop_nulls())
    return units.replace_where("overlaps", unit=lambda c: c.shared.gather(c.starts))


def matched(table: Table, units: Table, keys: Sequence[str]) -> Table:
    """Sum by unit the spreads that lie end to end, as the labels of `merged` units did."""

    def sums(c: Row) -> pl.Expr:
        # A spread falls short where a term is absent, and the estimate is then null.
        lacking = (c.by_unit.len().cast(pl.Int64) - c.spread.len()).clip(0)
        totals = running_total(c.spread.extend_constant(0.0, lacking).gather(c.by_unit))
        return totals.gather(c.starts.append(c.by_unit.len())).diff().slice(1)

    table = table.join(units.select(*keys, "overlaps", "by_unit", "starts"), keys)
    table = table.replace_where("overlaps", spread=sums)
    return table.pipe(lambda frame: frame.drop("overlaps", "by_unit", "starts"))
