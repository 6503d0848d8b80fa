"""The Brier score (Graf et al. 1999) and the index of prediction accuracy (Kattan and Gerds 2018).

Brier = sum of m_i (y_i - r_i)^2 over the total sampling weight, where m is the mass.
IPA = 1 - Brier / the Brier score of giving everyone the observed risk.
"""

from __future__ import annotations

from .._cells.cells import Cells
from .._cells.sizes import Sizes
from .._vectors.values import Formula
from .base import Definition, Score, mean_loss, one_class
from .mean_calibration import mean_risk, observed_risk


def _errors(cells: Cells) -> tuple[Formula, Formula]:
    return lambda c: (1 - c[cells.cases.risk]) ** 2, lambda c: c[cells.non_cases.risk] ** 2


def _brier(cells: Cells) -> Score:
    mean = cells.shared(mean_risk).estimate
    return mean_loss(cells, *_errors(cells))._replace(step=lambda c: (1 - 2 * c[mean]).abs())


def _ipa(cells: Cells) -> Score:
    brier, risk = cells.shared(_brier).estimate, cells.shared(observed_risk).estimate
    null_loss = cells.scalar(lambda c: c[cells.non_cases.total] * c[risk])
    ipa = cells.scalar(lambda c: 1 - c[brier] * c[cells.everyone.total] / c[null_loss])
    of_cases, of_non_cases = _errors(cells)
    # The observed risk minimises the null loss, so estimating it has no first-order effect.
    influence = cells.by_mass(
        lambda c: (1 - c[ipa]) * (1 - c[risk]) ** 2 - of_cases(c),
        lambda c: (1 - c[ipa]) * c[risk] ** 2 - of_non_cases(c),
        per=null_loss.read,
    )
    return Score(ipa, one_class(cells), [influence], size=cells.shared(Sizes).pairs, curved=True)


BRIER = Definition(
    "brier", "Brier score", lambda cells: cells.shared(_brier), "logit", better="lower"
)
IPA = Definition("ipa", "Index of prediction accuracy", _ipa, reference_value=0, better="higher")
