"""Censoring by a Cox model: G(t | Z) = exp(-baseline(t) * hazard_ratio(Z))."""

from __future__ import annotations

from functools import partial

import polars as pl

from .._follow_up.follow_up import FollowUp
from .._input.columns import is_text
from .._vectors.callbacks import each_row
from .._vectors.values import Formula, Reader, Vector
from .base import CensoringModel


class CoxModel(CensoringModel):
    def __init__(self, follow_up: FollowUp) -> None:
        from . import cox_fit

        super().__init__(follow_up)
        up, sheet, design, given = follow_up, self.sheet, follow_up.design, follow_up.inputs.cohorts
        names = design.subject_like("covariate_")
        categorical = [is_text(design.subject[name].dtype) for name in names]
        covariates = [
            self._numbered(given.vector(name)) if is_category else given.vector(name)
            for name, is_category in zip(names, categorical, strict=True)
        ]
        self._subjects = (up.time, up.fate, up.weight.vector)
        fit = partial(each_row, partial(cox_fit.censoring, categorical))
        converged, *self._fitted = sheet.in_numpy(fit, *self._subjects, *covariates, outputs=6)
        ratio, baseline = self._fitted[:2]
        self._converged = sheet.entry(converged, 0)
        self.g = sheet.vector(lambda c: (-c[baseline] * c[ratio]).exp())
        self.g_horizon = sheet.vector(
            lambda c: (-c[baseline].head(c[up.n_past]).last().fill_null(0.0) * c[ratio]).exp()
        )
        # Breslow's G never reaches 0, so it would otherwise be carried flat past the last subject.
        followed = up.is_followed(None)
        self._followed = sheet.scalar(lambda c: c[followed] & (c[self.g_horizon] > 0).all())

    def _numbered(self, labels: Vector) -> Vector:
        return self.sheet.vector(lambda c: c[labels].rank("dense"))

    def unusable(self, c: Reader) -> dict[str, pl.Expr]:
        return {"not_converged": c[self._converged] == 0, "no_follow_up": ~c[self._followed]}

    def estimation(self, through_g: Vector) -> Formula | None:
        from . import cox_fit

        inputs = (*self._subjects, self.follow_up.n_past, through_g, *self._fitted)
        return self.sheet.in_numpy(partial(each_row, cox_fit.estimation), *inputs)[0].read
