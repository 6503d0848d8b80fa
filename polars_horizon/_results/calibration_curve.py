"""Observed against predicted risk, in bins or as a smooth curve."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Unpack

import polars as pl

from .._cells.cells import Cells
from .._inference.estimates import Estimator
from .._inference.intervals import with_intervals
from .._inference.pipeline import in_cells, studied
from .._input.columns import Frame
from .._input.resolve import resolve
from .._input.risk import Risk
from .._input.vocabulary import Vocabulary
from .._metrics.bins import DEFAULT_BINS, Binning, Bins, check_bins
from .._metrics.ici import curve_at
from .._metrics.mean_calibration import OBSERVED_RISK
from .._vectors.values import Reader, Scalar, Vector
from .method import finish, method
from .question import Interval

_SMOOTH_POINTS = 101


@method
def calibration_curve(
    frame: Frame,
    risk: Risk = "risk",
    *,
    bins: int | Iterable[float] = DEFAULT_BINS,
    smooth: bool = False,
    ci: Interval = None,
    **options: Unpack[Vocabulary],
) -> pl.LazyFrame:
    """Observed against predicted risk, in bins or as a smooth curve.

    Args:
        bins: A number of equal-count bins that keep ties together, or their edges. Bins are closed
            on the left, and the last on both sides.
        smooth: Give the curve behind `ici` instead: `observed` at 101 quantiles of `risk`.
        ci: A confidence level, or `ph.Bootstrap(...)`. Adds `se`, `lower` and `upper` for each
            observed risk.

    Example:
        >>> cohort.horizon.calibration_curve(horizon=4, bins=[0, 0.5, 1])["n"].to_list()
        [3, 3]
    """
    design = resolve(frame, risk, options, probabilities_for="`calibration_curve`")
    binning = check_bins(bins)
    estimator = _smooth() if smooth else _binned(binning)
    point, values = ("point", []) if smooth else ("bin_lower", ["bin_upper", "bin_n", "mean_risk"])
    table = in_cells(studied(frame, design, ci), estimator, ci, points=[point])
    values.append("estimate")
    if ci is not None:
        table = with_intervals(table, estimator.metrics, ci, clustered="cluster" in design.subject)
        values += ["se", "lower", "upper"]
    names = design.public_names | {"point": "risk", "bin_n": "n", "estimate": "observed"}
    return finish(table.frame, [*design.cell_keys, point], values, names)


def _quantiles(cells: Cells) -> Vector:
    people = cells.as_sampled.everyone
    mature = cells.follow_up.is_mature

    def quantiles(c: Reader) -> pl.Expr:
        risks = c[people.risk] if mature is None else c[people.risk].filter(c[mature])
        risks = risks.fill_nan(None).sort().append(pl.lit(None, pl.Float64))
        last = (risks.len().cast(pl.Int64) - 2).clip(0)
        steps = pl.int_range(_SMOOTH_POINTS) * last // (_SMOOTH_POINTS - 1)
        return risks.gather(steps).unique(maintain_order=True)

    return cells.vector(quantiles)


def _smooth() -> Estimator:
    curve = replace(OBSERVED_RISK, score=lambda cells: curve_at(cells, cells.shared(_quantiles)))
    return Estimator([curve], lambda cells: {"point": cells.sheet.point(cells.shared(_quantiles))})


def _binned(binning: Binning) -> Estimator:
    def points(cells: Cells) -> dict[str, Scalar]:
        edges = cells.shared(Bins, binning).edges
        lower = cells.vector(lambda c: c[edges].head(c[edges].len() - 1))
        return {"bin_lower": cells.sheet.point(lower)}

    def details(cells: Cells) -> dict[str, Scalar]:
        bins, point = cells.shared(Bins, binning), cells.sheet.point
        n, mean_risk = point(bins.n), point(bins.mean_risk)
        incomplete = cells.follow_up.inputs.scores.scalar("incomplete")
        return {
            "bin_upper": point(cells.vector(lambda c: c[bins.edges].slice(1))),
            "bin_n": cells.scalar(lambda c: pl.when(~c[incomplete]).then(c[n])),
            "mean_risk": cells.scalar(
                lambda c: pl.when(~c[incomplete]).then(c[mean_risk]).fill_nan(None)
            ),
        }

    observed = replace(OBSERVED_RISK, score=lambda cells: cells.shared(Bins, binning).score())
    return Estimator([observed], points, details)
