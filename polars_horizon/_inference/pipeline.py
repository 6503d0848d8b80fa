"""The order of inference: estimates, their spread, the mean over repeats, the time average."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import polars as pl

from .._cohort.study import Study, assemble
from .._input.clock import dtype_of
from .._input.columns import Frame
from .._input.design import Design
from .._input.resolve import require_pairing
from .._metrics.base import Metric, Request
from .._vectors.table import Table
from .average import INCIDENCE, averaged
from .bootstrap import Bootstrap, check_level, draws
from .combine import mean_of_repeats
from .estimates import CELL_FACTS, prepared_cells, scored, stacked
from .intervals import with_standard_error
from .weightings import EventWeighted, Weighting

COUNTS = ["n", "n_cases", "n_controls", "n_dropped"]


def horizon_dtype(design: Design) -> pl.DataType:
    return design.keys["horizon"].dtype if "horizon" in design.keys else dtype_of(design.horizons)


def infer(
    frame: Frame,
    metrics: Sequence[Metric],
    request: Request,
    ci: float | Bootstrap | None,
    *,
    expand: Callable[[Table], Table],
    extra_keys: Sequence[str],
) -> Table:
    """Estimates for pointwise intervals, with several rows to a cell. See `estimated`."""
    study = studied(frame, request.design, ci)
    return estimated(study, metrics, request, ci, expand=expand, extra_keys=extra_keys)


def studied(frame: Frame, design: Design, ci: float | Bootstrap | None) -> Study:
    if not isinstance(ci, Bootstrap):
        return assemble(frame, design)
    study = assemble(frame, design, for_resampling=True)
    return replace(study, scores=study.scores.pipe(pl.LazyFrame.cache))


def estimated(
    study: Study,
    metrics: Sequence[Metric],
    request: Request,
    ci: float | Bootstrap | None,
    average: Weighting | None = None,
    *,
    joint: bool = False,
    linked: Sequence[str] = (),
    expand: Callable[[Table], Table] = lambda cells: cells,
    extra_keys: Sequence[str] = (),
) -> Table:
    """A row for each key and metric, with what `with_intervals` needs if `ci` is given.

    Influence values are kept only for `joint` use, and otherwise give way to `se` at once.
    The bootstrap draws a unit once for all cohorts that differ only in the keys `linked`.
    `expand` may turn each cell into several rows, told apart by `extra_keys`.
    """
    design, resampling = study.design, isinstance(ci, Bootstrap)
    if ci is not None and not resampling:
        check_level(ci)
    averaging = average is not None or "repeat" in design.keys
    if ci is not None and averaging:
        require_pairing(design, "An interval for an average")
    by_events = isinstance(average, EventWeighted)
    facts = CELL_FACTS + ["horizon_at"] * design.has_horizon

    def estimator(study: Study, influence: bool) -> Table:
        asked = replace(request, design=study.design, influence=influence)
        cells = expand(prepared_cells(study, metrics, asked))
        cells = scored(cells, [*metrics, *[INCIDENCE] * by_events], asked)
        keep = [*study.design.cell_keys, *extra_keys, *facts]
        if by_events:
            keep += ["incidence", *["incidence_spread"] * influence]
            cells = cells.alias(
                incidence="estimate", **{"incidence_spread": "spread"} if influence else {}
            )
        return stacked(cells, metrics, keep)

    table = estimator(study, ci is not None and not resampling)
    table = table.with_columns(**{name: pl.col(name).cast(pl.Int64) for name in COUNTS})
    n_units = ["n_units"] * (ci is not None and "cluster" in design.subject)
    if isinstance(ci, Bootstrap):
        keys = [*design.cell_keys, *extra_keys, "metric"]
        values = {"spread": "estimate"} | ({"incidence_spread": "incidence"} if by_events else {})
        table = table.join(draws(study, estimator, keys, values, ci, linked), keys)
    elif ci is not None:
        table = table.with_columns(n_units=pl.col("spread").list.len().cast(pl.Int64))
        if not (joint or averaging):
            table = Table(with_standard_error(table).frame.drop("spread"))

    if "repeat" in design.keys:
        keys = [*design.result_keys, *extra_keys, "metric"]
        shared = [*facts, *n_units, *["incidence"] * by_events]
        table = mean_of_repeats(table, keys, design.cohort_keys, shared)
    if average is None:
        return table
    return averaged(
        table,
        [*design.cohort_keys, *design.model_keys, "metric"],
        average,
        ["n", "n_dropped", "problem", *n_units],
        durations=horizon_dtype(design) == pl.Duration,
        resampled=resampling,
    )
