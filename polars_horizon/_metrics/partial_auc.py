"""The area under the ROC curve up to a false positive rate f, standardised (McClish 1989).

The area A lies between f^2 / 2 for chance and f, which are mapped to 0.5 and 1.
"""

from __future__ import annotations

import polars as pl

from .._cells.cells import Cells
from .._cells.ranking import Ranked
from .._cells.sizes import Sizes
from .._vectors.formulas import share
from .._vectors.values import Reader, Vector
from .base import Definition, Score, one_class
from .parameters import SHARE


def _rates(cells: Cells, group: Ranked, keys: Vector) -> tuple[Vector, Vector]:
    """The share of the group's mass above each key, and that tied with it."""
    mass, up_to = group.mass, group.n_below(keys, or_tied=True)
    above = cells.vector(lambda c: mass.of_rest(c, c[up_to]) / c[mass.total])
    reached = cells.vector(lambda c: mass.of_rest(c, c[group.n_below(keys)]) / c[mass.total])
    return above, cells.vector(lambda c: c[reached] - c[above])


def _score(cells: Cells, max_fpr: float) -> Score:
    cases, controls = cells.shared(Ranked, cells.cases), cells.shared(Ranked, cells.controls)

    def inside(c: Reader, above: Vector, tied: Vector) -> pl.Expr:
        """How much of a subject's stretch of the ROC curve is within the range."""
        part = ((max_fpr - c[above]) / c[tied]).clip(0, 1)
        return pl.when(c[tied] > 0).then(part).otherwise((c[above] < max_fpr).cast(pl.Float64))

    fpr, fpr_tied = _rates(cells, controls, cases.keys)
    found = cells.vector(lambda c: inside(c, fpr, fpr_tied))
    # Each case raises the curve from where it is found to the end of the range.
    lead = cells.vector(lambda c: c[found] * (max_fpr - c[fpr] - c[found] * c[fpr_tied] / 2))
    area = cells.scalar(lambda c: cases.mass.dot(c, c[lead]) / c[cells.cases.total])
    chance, span = max_fpr**2 / 2, 2 * max_fpr - max_fpr**2

    def as_case(c: Reader) -> pl.Expr:
        return (cases.unsorted(c, c[lead]) - c[area]) / c[cells.cases.total]

    def as_control(c: Reader) -> pl.Expr:
        tpr, tpr_tied = _rates(cells, cases, controls.keys)
        part = inside(c, *_rates(cells, controls, controls.keys))
        at_end = cases.mass.dot(c, c[found]) / c[cells.cases.total]
        change = part * (c[tpr] + part * c[tpr_tied] / 2 - at_end) + (max_fpr * at_end - c[area])
        return controls.unsorted(c, change) / c[cells.controls.total]

    return Score(
        cells.scalar(lambda c: share(c[area] + (span / 2 - chance), pl.lit(span))),
        one_class(cells, cells.controls),
        [cells.by_mass(as_case, as_control, lambda c: pl.lit(span), controls=True)],
        size=cells.shared(Sizes).pairs,
        curved=True,
    )


PARTIAL_AUC = Definition(
    "partial_auc",
    "Partial AUC",
    _score,
    "logit",
    reference_value=0.5,
    better="higher",
    needs_probability=False,
    parameters={"max_fpr": SHARE},
    needs_one_parameter=True,
)
