"""`diagnose`: whether the data can support the scores."""

from __future__ import annotations

from typing import Unpack

import polars as pl

from .._cells.cells import Cells
from .._cells.dependence import censoring_trend
from .._cells.influence import n_units
from .._cohort.study import assemble
from .._cohort.subjects import CENSORED, COMPETING
from .._follow_up.inputs import laid_out
from .._follow_up.mass import Mass
from .._inference.rows import Rows
from .._input.censoring import KaplanMeier
from .._input.columns import Frame
from .._input.resolve import resolve
from .._input.risk import Risk
from .._input.vocabulary import Vocabulary
from .._metrics.mean_calibration import mean_risk, observed_risk
from .._vectors.formulas import ratio
from .._vectors.table import Table
from .._vectors.values import Formula, Reader, Scalar, Value, pick
from .method import finish, method

_FEW = 30
_EXTREME_WEIGHT = 10
_HEAVY_CENSORING = 0.5
_CLEAR_TREND = 3.29  # p < 0.001
_RISK_QUANTILES = {"min": 0, "p25": 0.25, "median": 0.5, "p75": 0.75, "max": 1}
_IPCW_QUANTILES = {"median": 0.5, "p95": 0.95, "p99": 0.99}


@method
def diagnose(frame: Frame, risk: Risk = "risk", **options: Unpack[Vocabulary]) -> pl.LazyFrame:
    """Counts, censoring weights and risks in each cell, with `flags` for what needs a look.

    `flags` is a comma-separated text, empty when all is well: "few_cases" and "few_controls"
    (under 30), "heavy_censoring" (over half), "extreme_weights" (over 10), "dependent_censoring"
    (censoring rises or falls with this model's risk, at p < 0.001), "beyond_follow_up" (the
    horizon is after everyone's time), "no_censoring" (every non-case has a competing event),
    "constant_risk" and "risk_falls_with_horizon".

    Returns:
        A row for each cohort, model and horizon, with counts of subjects, quantiles of the weights
        and risks, effective sample sizes and `flags`.

    Example:
        >>> cohort.horizon.diagnose(horizon=4)["flags"].item()
        'few_cases, few_controls'
    """
    design = resolve(frame, risk, options)
    cells = Cells.of(laid_out(assemble(frame, design)))
    shown = _counts(cells)
    shown["censored_fraction"] = cells.scalar(
        lambda c: ratio(c[shown["n_censored"]], c[shown["n"]], None)
    )
    shown |= _weights(cells) | _risks(cells)
    raised = _flags(cells, shown)
    columns: dict[str, Value] = {**shown, **raised}
    columns |= {"verdict": cells.weighable, "problem": cells.problem()}
    if design.shares_scores:
        table = cells.sheet.table(columns).with_columns(n_falling=pl.lit(0, pl.Int64))
    else:
        table = cells.sheet.table(columns | {"score": cells.everyone.score})
        table = _with_falls(table, [key for key in design.cell_keys if key != "horizon"])
    flags = {name: pl.col(name) for name in raised}
    flags["risk_falls_with_horizon"] = pl.col("n_falling") > 0
    names = [pl.when(holds).then(pl.lit(name)) for name, holds in flags.items()]
    table = table.with_columns(flags=pl.concat_str(names, separator=", ", ignore_nulls=True))
    values = [*shown, "n_falling", "flags"]
    return finish(table.frame, design.cell_keys, values, design.public_names)


def _counts(cells: Cells) -> dict[str, Scalar]:
    up, design, own = cells.follow_up, cells.design, dict(cells.counts)

    def ended(fate: int) -> Scalar:
        return cells.count(lambda c: up.past(c) & (c[up.fate] == fate))

    counts = {name: own.pop(name) for name in ("n", "n_cases", "n_controls")}
    counts |= {"n_competing": ended(COMPETING), "n_censored": ended(CENSORED)}
    counts |= {"n_clusters": n_units(cells), "n_dropped": own.pop("n_dropped")}
    counts |= {"n_ineligible": up.inputs.cohorts.scalar("n_ineligible"), **own}
    if design.delayed:
        counts["n_not_entered"] = cells.count(lambda c: ~up.has_entered(c))
    return counts


def _weights(cells: Cells) -> dict[str, Scalar]:
    censoring, ipcw = cells.censoring, cells.vector(cells.ipcw)
    used = cells.vector(lambda c: c[ipcw].filter(c[ipcw] > 0))

    def effective_size(mass: Mass) -> Formula:
        """Kish's: the number of equally weighted subjects that would be as precise."""
        return lambda c: ratio(c[mass.total] ** 2, mass.dot(c, c[mass]))

    def if_weighed(formula: Formula) -> Scalar:
        value, total = cells.scalar(formula), cells.everyone.total
        return cells.scalar(
            lambda c: pl.when(~c[cells.unweighable] & (c[total] > 0)).then(c[value])
        )

    formulas: dict[str, Formula] = {
        "observed_risk": observed_risk(cells).estimate.read,
        "max_ipcw": lambda c: c[used].max(),
        **{f"ipcw_{name}": _quantile(used, q) for name, q in _IPCW_QUANTILES.items()},
        "effective_n": effective_size(cells.weighted.mass),
        "effective_cases": effective_size(cells.cases.mass),
        "effective_controls": effective_size(cells.controls.mass),
    }
    found = {name: if_weighed(formula) for name, formula in formulas.items()}

    def min_g(c: Reader) -> pl.Expr:
        lowest = pl.min_horizontal(
            pick(c, censoring.g_horizon, pl.Expr.min), 1 / c[found["max_ipcw"]]
        )
        return pl.when(~censoring.unusable(c).get("not_converged", pl.lit(False))).then(
            pl.when(lowest.is_finite()).then(lowest)
        )

    return {"min_g": cells.scalar(min_g)} | found


def _risks(cells: Cells) -> dict[str, Scalar]:
    risk, mature = cells.everyone.risk, cells.follow_up.is_mature
    scored = cells.vector(lambda c: c[risk].filter(c[mature])) if mature else risk
    incomplete = cells.follow_up.inputs.scores.scalar("incomplete")

    def if_complete(value: Scalar) -> Scalar:
        return cells.scalar(lambda c: pl.when(~c[incomplete]).then(c[value]).fill_nan(None))

    found = {
        f"risk_{name}": cells.scalar(_quantile(scored, q)) for name, q in _RISK_QUANTILES.items()
    }
    found = {"mean_risk": mean_risk(cells).estimate} | found
    return {name: if_complete(value) for name, value in found.items()}


def _quantile(values: Value, level: float) -> Formula:
    return lambda c: c[values].quantile(level, "linear")


def _with_falls(cells: Table, curve: list[str]) -> Table:
    """Count the subjects whose risk is lower than at the previous horizon."""
    score = pl.col("score")
    cells = cells.with_lists(before=score.shift().over(curve, order_by="horizon").fill_null(score))
    rows = Rows(cells)
    now, before = rows.given.vector("score"), rows.given.vector("before")
    n_falling = rows.scalar(lambda c: (c[now] < c[before]).sum().cast(pl.Int64))
    return rows.with_values(n_falling=n_falling)


def _flags(cells: Cells, shown: dict[str, Scalar]) -> dict[str, Scalar]:
    up, design = cells.follow_up, cells.design
    # Other models of censoring may allow for the risk through their covariates.
    tested = isinstance(design.censoring, KaplanMeier) and not (design.binary or design.by_risk)
    raised: dict[str, Formula] = {
        "few_cases": lambda c: c[shown["n_cases"]] < _FEW,
        "few_controls": lambda c: c[shown["n_controls"]] < _FEW,
        "heavy_censoring": lambda c: c[shown["censored_fraction"]] > _HEAVY_CENSORING,
        "extreme_weights": lambda c: c[shown["min_g"]] < 1 / _EXTREME_WEIGHT,
        "dependent_censoring": lambda c: (
            c[censoring_trend(cells)].abs().fill_nan(0) > _CLEAR_TREND if tested else pl.lit(False)
        ),
        "beyond_follow_up": lambda c: c[up.cutoff_low] > c[up.time].max(),
        "no_censoring": lambda c: (c[up.fate] != CENSORED).all() & (c[up.fate] == COMPETING).any(),
        "constant_risk": lambda c: c[shown["risk_min"]] == c[shown["risk_max"]],
    }
    return {name: cells.scalar(formula) for name, formula in raised.items()}
