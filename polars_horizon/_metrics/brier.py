"""The Brier score (Graf et al. 1999) and the index of prediction accuracy (Kattan and Gerds 2018).

Brier = sum of m_i (y_i - r_i)^2 over the total sampling weight, where m is the mass.
IPA = 1 - Brier / the Brier score of giving everyone the observed risk.
"""

from __future__ import annotations

import polars as pl

from .._labels import with_risks
from .._vectors.table import Row, Table
from .base import Metric, Request, Score, mean_loss, observed_risk, one_class, per_mass


def _case_error(c: Row) -> pl.Expr:
    return (1 - c.case_risk) ** 2


def _non_case_error(c: Row) -> pl.Expr:
    return c.non_case_risk**2


def _brier(cells: Table, request: Request) -> Score:
    return mean_loss(with_risks(cells, request.design), _case_error, _non_case_error)


def _ipa(cells: Table, request: Request) -> Score:
    def null_loss(c: Row) -> pl.Expr:
        return c.non_case_total * observed_risk(c)

    def influence(c: Row) -> pl.Expr:
        # The observed risk minimises the null loss, so estimating it has no first-order effect.
        risk, remaining = observed_risk(c), 1 - c.estimate
        cases = remaining * (1 - risk) ** 2 - _case_error(c)
        return per_mass(c, cases, remaining * risk**2 - _non_case_error(c), null_loss(c))

    return Score(
        _brier(cells, request).cells, lambda c: 1 - c.loss / null_loss(c), one_class, influence
    )


BRIER = Metric("brier", "Brier score", _brier, scale="logit", better="lower")
IPA = Metric("ipa", "Index of prediction accuracy", _ipa, reference_value=0, better="higher")
