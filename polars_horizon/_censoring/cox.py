"""Censoring by a Cox model: G(t | Z) = exp(-baseline(t) * hazard_ratio(Z))."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from .._input.design import Design
from .._vectors.table import Table
from .kaplan_meier import weights

_VECTOR = pl.List(pl.Float64)
_FITTED = ("hazard_ratio", "baseline", "covariates", "coefficient_influence", "risk_set")


@dataclass(frozen=True)
class CoxModel:
    design: Design

    def fit(self, cohorts: Table) -> Table:
        from . import cox_fit

        fitted = cohorts.vectors(fit_weight=lambda c: weights(cohorts, c))
        inputs = pl.struct("time", "status", "fit_weight", *self.design.subject_like("covariate_"))
        schema = pl.Struct({**dict.fromkeys(_FITTED, _VECTOR), "converged": pl.Boolean})
        fitted = fitted.map_rows(inputs, cox_fit.fit, schema)
        return fitted.vectors(g=lambda c: (-c.baseline * c.hazard_ratio).exp())

    def at_horizon(self, cohorts: Table) -> Table:
        table = cohorts.vectors(
            g_horizon=lambda c: (
                -c.baseline.head(c.n_past).last().fill_null(0.0) * c.hazard_ratio
            ).exp()
        )
        # Breslow's G never reaches 0, so it would otherwise be carried flat past the last subject.
        return table.scalars(
            supported=lambda c: (
                ((c.fit_weight.slice(c.n_past) > 0).any() | c.cutoff.is_infinite())
                & (c.g_horizon > 0).all()
            )
        )

    def prepare_estimation(self, labels: Table) -> Table:
        return labels

    def with_estimation(self, cells: Table) -> Table:
        from . import cox_fit

        inputs = pl.struct("time", "status", "fit_weight", "n_past", "through_g", *_FITTED)
        cells = cells.map_rows(inputs, cox_fit.estimation, pl.Struct({"estimation": _VECTOR}))
        return cells.vectors(influence=lambda c: c.influence + c.estimation)
