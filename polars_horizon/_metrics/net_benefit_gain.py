"""What a model adds to the net benefit of the better of treating all and treating none."""

from __future__ import annotations

import polars as pl

from .._cells.cells import Cells
from .._cells.sizes import Sizes
from .._vectors.values import Formula, Reader
from .base import Definition, Score
from .operating_points import at_threshold
from .parameters import PROBABILITY
from .thresholds import MEASURES, summed

# What treating all gains over the model: the cases that it misses, less the needless treatments
# that it spares. Taken from the negatives alone, it is exactly 0 when everyone is flagged.
_FORGONE = MEASURES["net_benefit"]._replace(gain=[("cases", False)], harm=[("non_cases", False)])


def _score(cells: Cells, threshold: float) -> Score:
    table = cells.shared(at_threshold, threshold)
    treat_all, over_none = MEASURES["treat_all"].estimate(table), MEASURES["net_benefit"]

    def either(forgone: Formula, benefit: Formula) -> Formula:
        return lambda c: pl.when(c[treat_all] > 0).then(0.0 - forgone(c)).otherwise(benefit(c))

    def nothing(c: object) -> pl.Expr:
        return pl.lit(0.0)

    forgone, benefit = _FORGONE.estimate(table), over_none.estimate(table)
    slopes = summed(
        {part: either(slope, nothing) for part, slope in _FORGONE.slopes(table, forgone).items()},
        {part: either(nothing, slope) for part, slope in over_none.slopes(table, benefit).items()},
    )

    def lean(c: Reader) -> pl.Expr:
        """The better of the two is picked by luck where treating all gains about nothing."""
        z_squared = c[treat_all] ** 2 * c[cells.shared(Sizes).subjects] * (1 - threshold)
        return (-z_squared / max(threshold, 1e-12) / 8).exp() / 3

    gain = cells.scalar(either(forgone.read, benefit.read))
    return over_none.score(table)._replace(
        estimate=gain, curved=lean, influence=table.influence(slopes)
    )


NET_BENEFIT_GAIN = Definition(
    "net_benefit_gain",
    "Gain in net benefit",
    _score,
    reference_value=0,
    better="higher",
    jumps=True,
    parameters={"threshold": PROBABILITY},
    needs_one_parameter=True,
)
