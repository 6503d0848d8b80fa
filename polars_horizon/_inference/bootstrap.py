"""The bootstrap: the same estimator, with each subject weighted by how often it was drawn."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import polars as pl

from .._base.errors import HorizonError, guard
from .._base.limits import check_limit
from .._base.progress import progress
from .._cohort.scores import score_vectors
from .._cohort.study import Study
from .._cohort.subjects import carried
from .._vectors.table import Table, list_column
from .estimates import Estimator

# Replicates run in batches of about this many scores, so memory does not grow with their number.
_BATCH_SCORES = 8_000_000


def check_level(level: Any) -> float:
    if isinstance(level, bool) or not isinstance(level, Real) or not 0 < float(level) < 1:
        raise HorizonError(
            f"The confidence level is {level!r}. Give one between 0 and 1, as in `ci=0.95`, "
            "or resample with `ci=ph.Bootstrap(replicates=1000)`."
        )
    return float(level)


@dataclass(frozen=True)
class Bootstrap:
    """Percentile intervals, for `ci=`.

    Subjects, or clusters, are resampled jointly for all models and horizons, and censoring is
    refitted each time. A seed gives the same intervals in any row order.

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
                raise HorizonError(f"`{name}` is {value!r}. Give a whole number from {least} up.")
        check_limit("replicates", self.replicates, "A few thousand are enough for an interval.")


def draws(
    study: Study,
    estimator: Estimator,
    keys: Sequence[str],
    values: dict[str, str],
    options: Bootstrap,
) -> Table:
    """For each key, vectors of the estimator's `values` in every replicate, NaN where undefined."""
    design = study.design
    tables = {"cohorts": study.cohorts, "scores": study.scores}
    if "horizon" in design.keys:
        tables["horizons"] = study.horizons
    schema = estimator(study, False).frame.select(keys).collect_schema()

    def run(packed: pl.DataFrame) -> pl.DataFrame:
        parts = {name: packed[name].drop_nulls().struct.unnest() for name in tables}
        ready = {name: Table(parts[name].lazy(), tables[name].vector_names) for name in tables}
        held = Study(
            design, ready["cohorts"], ready["scores"], ready.get("horizons", study.horizons)
        )
        size = int(parts["scores"]["score"].list.len().sum()) * design.horizons_per_score
        load = size / max(int(parts["cohorts"]["n"].sum()), 1)  # scores to a subject
        step = max(_BATCH_SCORES // max(size, 1), 1)
        units = _units(held).frame.collect()
        results = []
        with progress("Bootstrap", options.replicates) as advance:
            for first in range(0, options.replicates, step):
                batch = range(first, min(first + step, options.replicates))
                estimates = estimator(
                    _resampled(held, units, batch, options.seed, load), False
                ).frame
                results.append(estimates.select(*keys, "replicate", *values.values()).collect())
                advance(len(batch))
        vectors = {
            n: pl.col(v).fill_null(float("nan")).sort_by("replicate") for n, v in values.items()
        }
        return pl.concat(results).group_by(keys).agg(**vectors)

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
    output = {**schema, **dict.fromkeys(values, pl.List(pl.Float64))}
    return Table(packed.map_batches(run, schema=output), frozenset(values))


def _units(study: Study) -> Table:
    """Number each cohort's independent units in an order that does not depend on the rows'."""
    name = "cluster" if "cluster" in study.design.subject else "order"
    units = study.cohorts.vectors(unit=lambda c: c[name].rank("dense") - 1)
    return units.select(*study.design.cohort_keys, "unit")


def _resampled(study: Study, units: pl.DataFrame, batch: range, seed: int, load: float) -> Study:
    """A study with a cohort for each cohort and replicate, holding the subjects that were drawn."""
    import numpy as np

    def times_drawn(unit: Any, replicate: int) -> Any:
        size = int(unit.max(initial=0)) + 1
        # Unlike NumPy's samplers, the raw stream is fixed across its versions.
        picks = np.random.PCG64([seed, replicate]).random_raw(size) % np.uint64(size)
        return np.bincount(picks.astype(np.int64), minlength=size)[unit]

    design, keys = study.design, study.design.cohort_keys
    counts = [times_drawn(unit.to_numpy(), r) for unit in units["unit"] for r in batch]
    replicates = pl.DataFrame({"replicate": batch})
    drawn = units.select(*keys, pl.col("unit").list.len()).join(
        replicates, how="cross", maintain_order="left_right"
    )
    drawn = drawn.select(*keys, "replicate", count=list_column(counts))
    picked = Table(drawn.lazy(), frozenset({"count"})).vectors(
        drawn=lambda c: (c.count > 0).arg_true()
    )

    cohorts = study.cohorts.join(picked, keys)
    cohorts = cohorts.vectors(weight=lambda c: c.weight * c.count if design.weighted else c.count)
    cohorts = cohorts.gather({*carried(design), "weight"}, "drawn")
    cohorts = cohorts.scalars(n=lambda c: c.drawn.len().cast(pl.Int64))
    rows = picked.select(*keys, "replicate", "drawn")
    scores = rows.in_batches(pl.col("drawn").list.len() * load).join(study.scores, keys)
    scores = scores.gather(score_vectors(design), "drawn")
    return Study(replace(design, resampled=True), cohorts, scores, study.horizons)
