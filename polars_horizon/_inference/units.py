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
from .._vectors.table import Table, aggregate, emptied, over
from .._vectors.values import Reader, Vector
from .rows import Rows


def identity(cohorts: Rows, design: Design) -> Vector:
    """The unit of each of a cohort's subjects, named as it is in any other cohort."""
    given = cohorts.given
    for name in ("cluster", "id"):
        if name in design.subject:
            return given.vector(name)
    # Listed landmarks take their subjects from the same rows. Other cohorts are disjoint.
    parts = [given.vector("order"), *map(given.scalar, design.keys_like("by_"))]
    return cohorts.vector(lambda c: pl.struct(c[part].alias(part.name) for part in parts))


def labelled(study: Study) -> Table:
    """The units of each cohort. Labels of 64 bits are too many for a chance match to matter."""
    cohorts, unit = Rows(study.cohorts), pl.element()
    if "cluster" in study.design.subject:
        unit = unit.unique().sort()
    labels = cohorts.mapped(identity(cohorts, study.design), unit.hash())
    return cohorts.with_values(unit=labels).select(*study.design.cohort_keys, "unit")


def numbered(study: Study, linked: Sequence[str], *, waits: bool = True) -> pl.DataFrame:
    """For the bootstrap: each subject's `unit`, as one of the `drawn_from` that it draws together.

    Those are the units of all cohorts that differ only in the keys `linked`, if they are scored at
    some horizon. Their numbers do not depend on the order of the rows.
    `waits` is whether every metric waits for predictions to mature.
    """
    design, keys = study.design, study.design.cohort_keys
    cohorts = Rows(_with_scored(study, waits=waits))
    units = cohorts.with_values(unit=identity(cohorts, design)).select(*keys, "unit", "scored")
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


def _with_scored(study: Study, *, waits: bool) -> Table:
    """The cohorts, with whether each subject is `scored` at any horizon."""
    if not (study.design.mature and waits):
        return study.cohorts.with_lists(scored=pl.col("fate").list.eval(pl.element().is_not_null()))
    inputs, keys = laid_out(study), study.design.cohort_keys
    cutoffs = inputs.sheet.table({"earliest": inputs.cutoff_low}).frame
    cohorts = study.cohorts.join(Table(aggregate(cutoffs, keys, pl.col("earliest").min())), keys)
    rows = Rows(cohorts)
    observable, earliest = rows.given.vector("observable"), rows.given.scalar("earliest")
    return rows.with_values(scored=rows.vector(lambda c: c[observable] >= c[earliest]))


def in_label_order(table: Table, units: Table, keys: Sequence[str]) -> tuple[Table, Table]:
    """Sort each cohort's labels, and its spreads with them. Two sorted cohorts merge quickly."""
    rows = Rows(units)
    unit = rows.given.vector("unit")
    order = rows.mapped(unit, pl.element().arg_sort())
    units = rows.with_values(by_label=order, unit=rows.gather(unit, order)).pipe(pl.LazyFrame.cache)

    rows = Rows(table.join(units.select(*keys, "by_label"), keys))
    spread, by_label = rows.spread(), rows.given.vector("by_label")
    # A metric without influence values has an empty spread.
    ordered = rows.vector(lambda c: c[spread].gather(c[by_label].head(c[spread].len())))
    return rows.with_values(spread=ordered), units.select(*keys, "unit")


def with_overlap(units: Table) -> Table:
    """For several cohorts' labels end to end, add whether any unit `overlaps`."""

    def repeats(labels: pl.Expr) -> pl.Expr:
        return labels.list.n_unique() < labels.list.len()

    # Where cohorts share many units, a few of the labels are enough to show it.
    one_in_64 = 2**64 // 64
    few = pl.col("unit").list.eval(pl.when(pl.element() < one_in_64).then(pl.element()))
    units = units.with_lists(few=few.list.drop_nulls()).with_columns(
        overlaps=repeats(pl.col("few"))
    )
    units = units.with_lists(unsure=emptied(pl.col("unit"), unless=~pl.col("overlaps")))
    return units.with_columns(overlaps=pl.col("overlaps") | repeats(pl.col("unsure")))


def merged(units: Table) -> Table:
    """Label each unit once, where several cohorts' labels are end to end, and say how."""
    rows = Rows(with_overlap(units))
    unit, overlaps = rows.given.vector("unit"), rows.given.scalar("overlaps")
    shared = rows.only_where(overlaps, unit)
    by_unit = rows.vector(lambda c: c[shared].arg_sort())
    ordered = rows.gather(shared, by_unit)
    starts = rows.without_nulls(
        lambda c: pl.when(c[ordered].ne_missing(c[ordered].shift())).then(positions(c[ordered]))
    )
    distinct = rows.where(overlaps, lambda c: c[ordered].gather(c[starts]), unit)
    return rows.with_values(unit=distinct, by_unit=by_unit, starts=starts)


def matched(table: Table, units: Table, keys: Sequence[str], *, with_spread: bool) -> Table:
    """Sum by unit the spreads that lie end to end, as the labels of `merged` units did.

    It adds whether any unit `overlaps`, and the share of them that are `distinct`.
    """
    distinct = pl.when("overlaps").then(pl.col("starts").list.len() / pl.col("by_unit").list.len())
    how = units.frame.select(*keys, "overlaps", "by_unit", "starts", distinct=distinct)
    rows_only = table.pipe(lambda frame: frame.drop("overlaps", "distinct", strict=False))
    # A gate has rows for cohorts that are absent, and so have no units.
    table = rows_only.join(Table(how), keys, "left").with_columns(
        overlaps=pl.col("overlaps").fill_null(False), distinct=pl.col("distinct").fill_null(1.0)
    )
    if with_spread:
        rows = Rows(table)
        spread, by_unit, starts = map(rows.given.vector, ("spread", "by_unit", "starts"))

        def sums(c: Reader) -> pl.Expr:
            # A spread falls short where a term is absent, and the estimate is then null.
            lacking = (c[by_unit].len().cast(pl.Int64) - c[spread].len()).clip(0)
            totals = running_total(c[spread].extend_constant(0.0, lacking).gather(c[by_unit]))
            return totals.gather(c[starts].append(c[by_unit].len())).diff().slice(1)

        table = rows.with_values(spread=rows.where(rows.given.scalar("overlaps"), sums, spread))
    return table.pipe(lambda frame: frame.drop("by_unit", "starts"))
