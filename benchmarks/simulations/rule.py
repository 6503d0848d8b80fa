"""Run a cell of the grid, and judge each of its metrics by the rule."""

import zlib

import numpy as np
import polars as pl

import polars_horizon as ph

from .cells import metrics
from .studies import data_sets, scored
from .world import SUBJECTS

LEAST_COVERAGE = 0.92
MOST_BIAS = 1 / 3  # standard errors
MOST_FALSE_PASSES = 0.05  # of a gate, for a model that is worse by exactly the margin
# The grid makes thousands of comparisons, so chance gets this many of its own standard errors.
_SLACK = 3.3
_REPLICATES = 100


def run(cell, effort=1.0, *, bootstrap=True):
    """A row for each metric. At an `effort` of 1, a cell has 150 to 2,000 data sets."""
    size = (SUBJECTS[cell.events] + 100) * cell.cohorts
    count = max(int(effort * np.clip(1_200_000 // size, 150, 2000)), 10)
    frame = data_sets(cell, count, np.random.default_rng(zlib.crc32(str(cell).encode())))
    groups = {}
    for metric in metrics(cell.world):
        groups.setdefault((metric.interval, metric.needs_curves), []).append(metric)
    rows = []
    for (interval, _), group in groups.items():
        if interval == "influence":
            rows.append(scored(cell, frame, group, 0.95))
        elif bootstrap:
            fewer = frame.filter(pl.col("data_set") < count // 8)
            rows.append(scored(cell, fewer, group, ph.Bootstrap(replicates=_REPLICATES)))
    return judged(pl.concat(rows), cell)


def judged(rows, cell):
    error, ok = pl.col("estimate") - pl.col("truth"), pl.col("status") == "ok"
    holds = pl.col("truth").is_between(pl.col("lower") - 1e-9, pl.col("upper") + 1e-9)
    if cell.way == "band":
        holds = (holds | ~ok).all().over("metric", "data_set")
    higher = [metric.name for metric in metrics(cell.world) if metric.better == "higher"]
    lower = [metric.name for metric in metrics(cell.world) if metric.better == "lower"]
    false_pass = (
        pl.when(pl.col("metric").is_in(higher))
        .then(pl.col("lower") > pl.col("truth"))
        .when(pl.col("metric").is_in(lower))
        .then(pl.col("upper") < pl.col("truth"))
    )
    found = (
        rows.with_columns(
            holds=holds, false_pass=false_pass & (cell.way in ("difference", "across"))
        )
        .group_by("metric")
        .agg(
            given=ok.mean(),
            count=pl.col("data_set").filter(ok).n_unique(),
            coverage=pl.col("holds").filter(ok).mean(),
            false_passes=pl.col("false_pass").filter(ok).mean(),
            bias=error.filter(ok).mean()
            / pl.max_horizontal(
                error.filter(ok).std(), (pl.col("se").filter(ok) ** 2).mean().sqrt()
            ),
            reason=pl.col("status").filter(~ok).mode().min(),
            # Both models have the same observed risk, so that difference has nothing to cover.
            is_certain=(error.abs() < 1e-4).all() & (pl.col("se") == 0).all(),
        )
    )

    def slack(share):
        return _SLACK * (share * (1 - share) / pl.col("count")).sqrt()

    faults = {
        "coverage": pl.col("coverage") < LEAST_COVERAGE - slack(LEAST_COVERAGE),
        "bias": pl.col("bias").abs() > MOST_BIAS + _SLACK / pl.col("count").sqrt(),
        "gate": pl.col("false_passes") > MOST_FALSE_PASSES + slack(MOST_FALSE_PASSES),
        "withheld": (pl.col("given") < 0.9) & (cell.events >= 30),
    }
    # The better of treating all and none is picked by luck where they are close, as they are here.
    faults["bias"] &= ~(pl.col("metric").str.starts_with("net_benefit_gain") & (pl.col("bias") < 0))
    for name in ("coverage", "bias", "gate"):
        faults[name] &= pl.col("count") >= 10
    named = (pl.when(fails).then(pl.lit(name)) for name, fails in faults.items())
    found = found.remove("is_certain").drop("is_certain")
    return found.with_columns(
        faults=pl.concat_str(named, separator=", ", ignore_nulls=True),
        cell=pl.lit(str(cell)),
        **{name: pl.lit(level) for name, level in cell._asdict().items()},
    )
