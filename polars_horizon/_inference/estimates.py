"""Run metrics on the cells, giving a table of estimates with their influence values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import polars as pl

from .. import _labels
from .._censoring import model_for
from .._cohort.study import Study
from .._metrics.base import Metric, Request, Score
from .._vectors.formulas import first_of, running_total
from .._vectors.table import Row, Table

# What an estimate takes along from its cell.
CELL_FACTS = ["n", "n_cases", "n_controls", "n_dropped", "problem"]
Estimator = Callable[[Study, bool], Table]


def prepared_cells(study: Study, metrics: Sequence[Metric], request: Request) -> Table:
    for metric in metrics:
        study = metric.prepare(study, request) if metric.prepare else study
    if request.influence and "cluster" in study.design.subject:
        study = replace(study, cohorts=_with_cluster_bounds(study.cohorts))
    return _labels.cells(study, influence=request.influence)


def scored(cells: Table, metrics: Sequence[Metric], request: Request) -> Table:
    """Add a struct of `estimate`, `verdict` and, on request, `spread`, named after each metric."""
    for metric in metrics:
        score = metric.score(cells, request)
        cells = with_estimate(score, uses_ipcw=metric.uses_ipcw)
        fields = ["estimate", "verdict"]
        if request.influence:
            cells, fields = _with_spread(cells, score, request), [*fields, "spread"]
        cells = cells.with_columns(**{f"of_{metric.name}": pl.struct(fields)})
    return cells.with_columns(problem=cell_problem())


def cell_problem() -> pl.Expr:
    return pl.coalesce("block_problem", "problem", "score_problem")


def unusable(c: Row, *, uses_ipcw: bool = True) -> dict[str, pl.Expr]:
    """What rules out any estimate in a cell."""
    reasons = {"incomplete": c.incomplete, "no_subjects": c.total == 0}
    if uses_ipcw:
        reasons["not_converged"] = ~c.converged
        reasons["no_follow_up"] = ~c.supported
    return reasons


def with_estimate(score: Score, *, uses_ipcw: bool = True) -> Table:
    def verdict(c: Row) -> pl.Expr:
        general = first_of(unusable(c, uses_ipcw=uses_ipcw))
        return first_of(score.undefined(c), unless=general)

    cells = score.cells.scalars(estimate=score.estimate, verdict=verdict)
    overflowed = cells.column("estimate").cast(pl.Float64).is_nan()
    cells = cells.with_columns(
        verdict=first_of({"degenerate": overflowed}, unless=cells.column("verdict"))
    )
    is_ok = cells.column("verdict") == "ok"
    return cells.with_columns(
        estimate=pl.when(is_ok).then(cells.column("estimate").cast(pl.Float64))
    )


def stacked(cells: Table, metrics: Sequence[Metric], keep: Sequence[str]) -> Table:
    """A row for each cell and metric."""
    names = [metric.name for metric in metrics]
    frame = cells.frame.select(*keep, **{name: f"of_{name}" for name in names})
    if len(names) == 1:
        frame = frame.select(*keep, metric=pl.lit(names[0]), value=names[0])
    else:
        frame = frame.unpivot(names, index=keep, variable_name="metric")
    return Table(frame.unnest("value"), cells.vector_names.intersection([*keep, "spread"]))


def _with_spread(cells: Table, score: Score, request: Request) -> Table:
    """Influence values by independent unit, scaled so that their squares sum to the variance."""
    through_mass, direct = score.through_mass, score.direct
    if through_mass is not None:
        cells = cells.vectors(through_g=through_mass).alias(influence="through_g")
        cells = model_for(request.design).with_estimation(cells)
        if direct is not None:
            cells = cells.vectors(influence=lambda c: c.influence + direct(c))
    elif direct is not None:
        cells = cells.vectors(influence=direct)
    else:
        return cells.with_lists(spread=pl.lit([], pl.List(pl.Float64)))
    if "cluster" in request.design.subject:
        cells = cells.vectors(influence=_cluster_sums)

    def spread(c: Row) -> pl.Expr:
        units = c.influence.len().cast(pl.Float64)
        return c.influence * (units / (units - 1)).sqrt()

    return cells.vectors(spread=spread)


def _with_cluster_bounds(cohorts: Table) -> Table:
    cohorts = cohorts.vectors(by_cluster=lambda c: c.cluster.arg_sort())
    return cohorts.vectors(
        cluster_bounds=lambda c: (
            c.cluster.gather(c.by_cluster).is_first_distinct().arg_true().append(c.cluster.len())
        )
    )


def _cluster_sums(c: Row) -> pl.Expr:
    return running_total(c.influence.gather(c.by_cluster)).gather(c.cluster_bounds).diff().slice(1)
