"""Observed against predicted risk, in bins or as a smooth curve."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Unpack

import polars as pl

from .._base.errors import HorizonError
from .._cells.cells import Cells
from .._follow_up.inputs import laid_out
from .._inference.combine import Estimates
from .._inference.estimates import Estimator
from .._inference.intervals import with_intervals
from .._inference.pipeline import in_cells, studied
from .._inference.pools import Imputations, Pools, listed
from .._input.columns import Frame
from .._input.design import Design
from .._input.resolve import resolve
from .._input.risk import Risk
from .._input.vocabulary import Vocabulary
from .._metrics.bins import DEFAULT_BINS, Binning, Bins, check_bins
from .._metrics.ici import curve_at
from .._metrics.mean_calibration import OBSERVED_RISK
from .._vectors.table import Table
from .._vectors.values import Reader, Scalar, Vector
from .answer import inferred, values_of
from .columns import COUNTS, INTERVAL
from .method import finish, method
from .question import Interval, Question, resolved

_SMOOTH_POINTS = 101


@method
def calibration_curve(
    frame: Frame,
    risk: Risk = "risk",
    *,
    bins: int | Iterable[float] = DEFAULT_BINS,
    smooth: bool = False,
    ci: Interval = None,
    pool: Imputations | None = None,
    **options: Unpack[Vocabulary],
) -> pl.LazyFrame:
    """Observed against predicted risk, in bins or as a smooth curve.

    Args:
        bins: A number of equal-count bins that keep ties together, or their edges. Bins are closed
            on the left, and the last on both sides.
        smooth: Give the curve behind `ici` instead: `observed` at 101 quantiles of `risk`.
        ci: A confidence level, or `ph.Bootstrap(...)`. Adds `se`, `lower` and `upper` for each
            observed risk.
        pool: `ph.Imputations(column)`, for one smooth curve from all the imputations.

    Returns:
        A row for each cohort, model, horizon and bin, with `bin_lower`, `bin_upper`, `n`,
        `mean_risk`, `observed` and `status`. With `smooth`, a row for each point, with `risk` and
        `observed`.

    Example:
        >>> cohort.horizon.calibration_curve(horizon=4, bins=[0, 0.5, 1])["n"].to_list()
        [3, 3]
    """
    binning = check_bins(bins)
    if pool is None:
        design = resolve(frame, risk, options, probabilities_for="`calibration_curve`")
        estimator = _smooth(_own_points) if smooth else _binned(binning)
        estimates = in_cells(studied(frame, design, ci), estimator, ci)
        estimates = estimates if ci is None else with_intervals(estimates, ci)
        values = ["estimate"] if ci is None else ["estimate", *INTERVAL]
    else:
        design, estimates, values = _over_imputations(frame, risk, options, ci, pool, smooth)
    if not smooth:
        values = ["bin_upper", "bin_n", "mean_risk", *values]
    keys = estimates.keys_without(["metric"])
    names = design.public_names | {"point": "risk", "bin_n": "n", "estimate": "observed"}
    return finish(estimates.table.frame, keys, values, names)


def _over_imputations(
    frame: Frame, risk: Risk, options: Vocabulary, ci: Interval, pool: Pools, smooth: bool
) -> tuple[Design, Estimates, list[str]]:
    if not smooth or not all(isinstance(each, Imputations) for each in listed(pool)):
        raise HorizonError(
            "curve_not_pooled",
            "Only the smooth calibration curve can be pooled, and only over imputations, since "
            "each cohort has its own bins. Pass {@smooth:True}, or name the cohorts in {@by}.",
        )
    estimator = _smooth(lambda cells: cells.follow_up.inputs.scores.vector("points"))
    question = Question(estimator.metrics, ci, False, None, pool)
    design, roles = resolved(frame, risk, options, question)
    study = studied(frame, design, ci)
    study = replace(study, scores=study.scores.pipe(pl.LazyFrame.cache))

    # The imputations' curves are read at the same risks: the means of their quantiles.
    cells = Cells.of(laid_out(study))
    own = cells.sheet.table({"points": _quantiles(cells)}).frame
    held = study.scores.frame.collect_schema()
    keys = [key for key in design.cell_keys if key in held and key not in roles.linked]
    ranked = own.with_columns(place=pl.int_ranges(_SMOOTH_POINTS)).explode("points", "place")
    means = ranked.group_by(*keys, "place").agg(pl.col("points").sort().mean())
    common = means.group_by(keys).agg(pl.col("points").unique().sort())
    study = replace(
        study, scores=study.scores.join(Table(common.cache(), frozenset({"points"})), keys)
    )

    estimates = inferred(study, estimator, question, roles)
    return (
        design,
        estimates,
        [name for name in values_of(estimates, question) if name not in COUNTS],
    )


def _quantiles(cells: Cells) -> Vector:
    people = cells.as_sampled.everyone
    mature = cells.follow_up.is_mature

    def quantiles(c: Reader) -> pl.Expr:
        risks = c[people.risk] if mature is None else c[people.risk].filter(c[mature])
        risks = risks.fill_nan(None).sort().append(pl.lit(None, pl.Float64))
        last = (risks.len().cast(pl.Int64) - 2).clip(0)
        return risks.gather(pl.int_range(_SMOOTH_POINTS) * last // (_SMOOTH_POINTS - 1))

    return cells.vector(quantiles)


def _own_points(cells: Cells) -> Vector:
    return cells.sheet.mapped(_quantiles(cells), pl.element().unique(maintain_order=True))


def _smooth(points: Callable[[Cells], Vector]) -> Estimator:
    curve = replace(
        OBSERVED_RISK,
        name="calibration_curve",
        score=lambda cells: curve_at(cells, cells.shared(points)),
        is_count=False,
        needs_probability=True,
    )
    return Estimator([curve], {"point": lambda cells: cells.sheet.point(cells.shared(points))})


def _binned(binning: Binning) -> Estimator:
    def lower_edge(cells: Cells) -> Scalar:
        edges = cells.shared(Bins, binning).edges
        lower = cells.vector(lambda c: c[edges].head(c[edges].len() - 1))
        return cells.sheet.point(lower)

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
    return Estimator([observed], {"bin_lower": lower_edge}, details)
