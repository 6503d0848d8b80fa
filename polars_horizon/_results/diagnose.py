"""`diagnose`: whether the data can support the scores."""

from __future__ import annotations

from typing import Unpack

import polars as pl

from .. import _labels
from .._censoring.kaplan_meier import weights
from .._cohort.study import assemble
from .._cohort.subjects import CENSORED, COMPETING
from .._inference.estimates import cell_problem, unusable
from .._input.columns import Frame
from .._input.design import Design
from .._input.resolve import resolve
from .._input.risk import Risk
from .._input.vocabulary import Vocabulary
from .._metrics.base import Request, observed_risk
from .._metrics.mean_calibration import with_mean_risk
from .._vectors.formulas import first_of, ratio
from .._vectors.table import Formula, Row, Table
from .method import finish, method

_FEW = 30
_EXTREME_WEIGHT = 10
_HEAVY_CENSORING = 0.5
_RISK_QUANTILES = {"min": 0, "p25": 0.25, "median": 0.5, "p75": 0.75, "max": 1}
_IPCW_QUANTILES = {"median": 0.5, "p95": 0.95, "p99": 0.99}


@method
def diagnose(frame: Frame, risk: Risk = "risk", **options: Unpack[Vocabulary]) -> pl.LazyFrame:
    """Counts, censoring weights and risks in each cell, with `flags` for what needs a look.

    `flags` is a comma-separated text, empty when all is well: "few_cases" and "few_controls"
    (under 30), "heavy_censoring" (over half), "extreme_weights" (over 10), "beyond_follow_up"
    (the horizon is after everyone's time), "no_censoring" (every non-case has a competing event),
    "constant_risk" and "risk_falls_with_horizon".

    Example:
        >>> cohort.horizon.diagnose(horizon=4)["flags"].item()
        'few_cases, few_controls'
    """
    design = resolve(frame, risk, options)
    cells = with_mean_risk(_labels.cells(assemble(frame, design)), Request(design))
    cells = cells.scalars(verdict=lambda c: first_of(unusable(c)))
    cells = _with_falls(cells.vectors(ipcw=_labels.ipcw), design)
    cells = cells.vectors(
        used=lambda c: c.ipcw.filter(c.ipcw > 0), mass=lambda c: c.ipcw * weights(cells, c)
    )

    counts: dict[str, Formula] = {
        "n_competing": lambda c: c.competing_at.len() if design.competing else c.n * 0,
        "n_censored": lambda c: c.n - c.n_cases - c.non_case_score.len(),
        "n_clusters": lambda c: c.cluster.n_unique() if "cluster" in design.subject else c.n,
    }
    censoring: dict[str, Formula] = {
        "observed_risk": observed_risk,
        "max_ipcw": lambda c: c.used.max(),
        **{f"ipcw_{name}": _quantile("used", q) for name, q in _IPCW_QUANTILES.items()},
        "effective_n": lambda c: _effective_size(c.mass),
        "effective_cases": lambda c: _effective_size(_labels.masses(cells, c, "case")),
        "effective_controls": lambda c: _effective_size(
            _labels.masses(cells, c, "non_case", "control_mass")
        ),
    }
    risks = {f"risk_{name}": _quantile("risk", q) for name, q in _RISK_QUANTILES.items()}
    table = cells.scalars(
        **counts,
        **censoring,
        **risks,
        beyond_follow_up=lambda c: c.cutoff_low > c.time.max(),
        # Codes of 1 and 2 without a 0 may be R's, where 1 is censored.
        no_censoring=lambda c: (c.status != CENSORED).all() & (c.status == COMPETING).any(),
        min_g=lambda c: c.g_horizon.min() if "g_horizon" in cells else c.g_horizon,
    )
    weighed = pl.col("supported") & pl.col("converged") & (pl.col("total") > 0)
    table = table.with_columns(
        **{name: pl.col(name).cast(pl.Int64) for name in counts},
        **{name: pl.when(weighed).then(name) for name in censoring},
        **{
            name: pl.when(~pl.col("incomplete")).then(name).fill_nan(None)
            for name in ["mean_risk", *risks]
        },
        min_g=pl.when("converged").then(pl.min_horizontal("min_g", 1 / pl.col("max_ipcw"))),
        censored_fraction=ratio(pl.col("n_censored"), pl.col("n"), None),
        problem=cell_problem(),
    ).scalars(flags=_flags)
    values = ["n", "n_cases", "n_controls", *counts, "n_dropped", "n_ineligible"]
    values += ["censored_fraction", "min_g", *censoring, "mean_risk", *risks, "n_falling", "flags"]
    return finish(table.frame, design.cell_keys, values, design.public_names)


def _quantile(name: str, level: float) -> Formula:
    return lambda c: c[name].quantile(level, "linear")


def _effective_size(mass: pl.Expr) -> pl.Expr:
    """Kish's: the number of equally weighted subjects that would be as precise."""
    return ratio(mass.sum() ** 2, mass.dot(mass))


def _with_falls(cells: Table, design: Design) -> Table:
    """Count the subjects whose risk is lower than at the previous horizon."""
    if design.shares_scores:
        return cells.with_columns(n_falling=pl.lit(0, pl.Int64))
    curve = [key for key in design.cell_keys if key != "horizon"]
    score = pl.col("score")
    cells = cells.with_lists(
        before=score.shift().over(curve, order_by="horizon_at").fill_null(score)
    )
    return cells.scalars(n_falling=lambda c: (c.score < c.before).sum().cast(pl.Int64))


def _flags(c: Row) -> pl.Expr:
    raised = {
        "few_cases": c.n_cases < _FEW,
        "few_controls": c.n_controls < _FEW,
        "heavy_censoring": c.censored_fraction > _HEAVY_CENSORING,
        "extreme_weights": c.min_g < 1 / _EXTREME_WEIGHT,
        "beyond_follow_up": c.beyond_follow_up,
        "no_censoring": c.no_censoring,
        "constant_risk": c.risk_min == c.risk_max,
        "risk_falls_with_horizon": c.n_falling > 0,
    }
    names = [pl.when(holds).then(pl.lit(name)) for name, holds in raised.items()]
    return pl.concat_str(names, separator=", ", ignore_nulls=True)
