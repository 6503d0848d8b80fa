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
from .weightings import EventWeighted, Weighting


def horizon_dtype(design: Design) -> pl.DataType:
    return design.keys["horizon"].dtype if "horizon" in design.keys else dtype_of(design.horizons)


def infer(
    frame: Frame,
    metrics: Sequence[Metric],
    request: Request,
    ci: float | Bootstrap | None,
    average: Weighting | None = None,
    *,
    expand: Callable[[Table], Table] = lambda cells: cells,
    extra_keys: Sequence[str] = (),
) -> Table:
    """A row for each key and metric, with a `spread` if `ci` is given.

    `expand` may turn each cell into several rows, told apart by `extra_keys`.
    """
    design, resampling = request.design, isinstance(ci, Bootstrap)
    if ci is not None and not resampling:
        check_level(ci)
    if ci is not None and (average is not None or "repeat" in design.keys):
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

    study = assemble(frame, design, for_resampling=resampling)
    if isinstance(ci, Bootstrap):
        study = replace(study, scores=study.scores.pipe(pl.LazyFrame.cache))
        keys = [*design.cell_keys, *extra_keys, "metric"]
        values = {"spread": "estimate"} | ({"incidence_spread": "incidence"} if by_events else {})
        table = estimator(study, False).join(draws(study, estimator, keys, values, ci), keys)
    else:
        table = estimator(study, ci is not None)

    if "repeat" in design.keys:
        keys = [*design.result_keys, *extra_keys, "metric"]
        table = mean_of_repeats(table, keys, facts + ["incidence"] * by_events)
    if average is None:
        return table
    return averaged(
        table,
        [*design.cohort_keys, *design.model_keys, "metric"],
        average,
        ["n", "n_dropped", "problem"],
        durations=horizon_dtype(design) == pl.Duration,
        resampled=resampling,
    )
