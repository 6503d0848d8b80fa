"""The bootstrap: the same estimator, with each subject weighted by how often it was drawn."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import polars as pl

from .._base.errors import HorizonError, guard
from .._base.limits import check_limit
from .._base.progress import progress
from .._cohort.study import Study
from .._vectors.table import Table
from .estimates import Estimator
from .units import numbered

# Replicates run in batches of about this many scores, so memory does not grow with their number.
_BATCH_SCORES = 32_000_000
_LEAST_LOAD = 8  # a subject's draws take as much room as this many scores


def check_level(level: Any) -> float:
    if isinstance(level, bool) or not isinstance(level, Real) or not 0 < float(level) < 1:
        raise HorizonError(
            "bad_level",
            "The confidence level is {value!r}. Give one between 0 and 1, as in {@ci:0.95}.",
            value=level,
        )
    return float(level)


@dataclass(frozen=True)
class Bootstrap:
    """Percentile intervals, for `ci=`.

    Subjects, or clusters, are resampled jointly for all models and horizons, and censoring is
    refitted each time. A unit is drawn once for all the cohorts that a call combines. A seed gives
    the same intervals in any row order.

    Args:
        level: The confidence level.
        replicates: How many times to resample.
        seed: Fixes the resamples.
    """

    level: float = 0.95
    replicates: int = 1000
    seed: int = 0

    def __post_init__(self) -> None:
        check_level(self.level)
        for name, least in (("replicates", 2), ("seed", 0)):
            value = getattr(self, name)
            if not isinstance(value, Integral) or int(value) < least:
                raise HorizonError(
                    "bad_bootstrap",
                    "{name!o} is {value!r}. Give a whole number from {least} up.",
                    name=name,
                    value=value,
                    least=least,
                )
        check_limit("replicates", self.replicates, "A few thousand are enough for an interval.")


def draws(
    study: Study, estimator: Estimator, keys: pl.Schema, options: Bootstrap, linked: Sequence[str]
) -> Table:
    """For each of the keys, the estimate in every replicate as `spread`, NaN where undefined."""
    values = {"spread": "estimate"}
    if estimator.beside is not None:
        values[f"{estimator.beside.name}_spread"] = estimator.beside.name
    design = study.design
    tables = {"cohorts": study.cohorts, "scores": study.scores}
    if "horizon" in design.keys:
        tables["horizons"] = study.horizons

    def run(packed: pl.DataFrame) -> pl.DataFrame:
        parts = {name: packed[name].drop_nulls().struct.unnest() for name in tables}
        ready = {name: Table(parts[name].lazy(), tables[name].vector_names) for name in tables}
        held = Study(
            design, ready["cohorts"], ready["scores"], ready.get("horizons", study.horizons)
        )
        size = int(parts["scores"]["score"].list.len().sum()) * design.work_per_score
        n = int(parts["cohorts"]["n"].sum())
        load = size / max(n, 1)  # scores to a subject
        per_batch = max(_BATCH_SCORES // max(size, _LEAST_LOAD * n, 1), 1)
        units = numbered(held, linked, waits=all(m.needs_outcome for m in estimator.metrics))
        results = []
        with progress("Bootstrap", options.replicates) as advance:
            for first in range(0, options.replicates, per_batch):
                batch = range(first, min(first + per_batch, options.replicates))
                drawn = times_drawn(units, design.cohort_keys, batch, options.seed)
                counts = Table(drawn.lazy()).in_batches(pl.col("count").list.len() * load)
                estimates = estimator.replicates(held, counts).frame
                results.append(estimates.select(*keys, "replicate", *values.values()).collect())
                advance(len(batch))
        vectors = {
            n: pl.col(v).fill_null(float("nan")).sort_by("replicate") for n, v in values.items()
        }
        return pl.concat(results).group_by(*keys).agg(**vectors)

    checked = {
        "cohorts": guard(study.cohorts.frame, pl.col("problem")),
        "scores": guard(study.scores.frame, pl.coalesce("block_problem", "score_problem")),
    }
    # One node needs all the tables, so each travels as a struct column of one frame.
    packed = pl.concat(
        [
            checked.get(name, t.frame).select(pl.struct(pl.all()).alias(name))
            for name, t in tables.items()
        ],
        how="diagonal",
    )
    output = {**keys, **dict.fromkeys(values, pl.List(pl.Float64))}
    return Table(packed.map_batches(run, schema=output), frozenset(values))


def times_drawn(units: pl.DataFrame, keys: Sequence[str], batch: range, seed: int) -> pl.DataFrame:
    """For each cohort of `numbered` units and each replicate, every subject's `count`."""
    sizes = units["drawn_from"].to_list()
    counts = {size: _counts(size, batch, seed) for size in set(sizes)}
    by_cohort = [
        pl.Series(counts[size].take(unit.to_numpy(), axis=1)).arr.to_list()
        if len(unit)
        else pl.Series([[]] * len(batch), dtype=pl.List(pl.Float64))
        for unit, size in zip(units["unit"], sizes, strict=True)
    ]
    replicates = pl.DataFrame({"replicate": batch})
    rows = units.drop("unit").join(replicates, how="cross", maintain_order="left_right")
    count = pl.concat([pl.Series(dtype=pl.List(pl.Float64)), *by_cohort], rechunk=True)
    return rows.select(*keys, "replicate", count=count)


def _counts(size: int, batch: range, seed: int) -> Any:
    """How often each of `size` units is drawn, with a row for each replicate."""
    import numpy as np

    counts = np.empty((len(batch), size))
    for row, replicate in zip(counts, batch, strict=True):
        # Unlike NumPy's samplers, the raw stream is fixed across its versions.
        picks = np.random.PCG64([seed, replicate]).random_raw(size) % np.uint64(size)
        row[:] = np.bincount(picks.view(np.int64), minlength=size)
    return counts
