"""Observed against predicted risk, in bins or as a smooth curve."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Unpack

import polars as pl

from .. import _labels
from .._base.errors import HorizonError
from .._censoring.kaplan_meier import KaplanMeierModel
from .._cohort.study import assemble
from .._inference.bootstrap import Bootstrap, check_level
from .._inference.estimates import cell_problem, unusable
from .._inference.intervals import with_intervals
from .._input.columns import Frame
from .._input.design import Design
from .._input.resolve import resolve
from .._input.risk import Risk
from .._input.vocabulary import Vocabulary
from .._metrics import bins as binning
from .._metrics.base import Metric, Request, Score
from .._metrics.ici import not_smoothed, with_smooth
from .._vectors.formulas import first_of, within
from .._vectors.table import Formula, Row, Table
from .method import finish, method

_SMOOTH_POINTS = 101
_OBSERVED = Metric(
    "observed", "Observed risk", lambda cells, _: Score(cells, lambda c: c.bin_observed), "logit"
)


@method
def calibration_curve(
    frame: Frame,
    risk: Risk = "risk",
    *,
    bins: int | Iterable[float] = 10,
    smooth: bool = False,
    ci: float | None = None,
    **options: Unpack[Vocabulary],
) -> pl.LazyFrame:
    """Observed against predicted risk, in bins or as a smooth curve.

    Args:
        bins: A number of equal-count bins that keep ties together, or their edges. Bins are closed
            on the left, and the last on both sides.
        smooth: Give the curve behind `ici` instead: `observed` at 101 quantiles of `risk`.
        ci: A confidence level for each bin's observed risk. Adds `se`, `lower` and `upper`.

    Example:
        >>> cohort.horizon.calibration_curve(horizon=4, bins=[0, 0.5, 1])["n"].to_list()
        [3, 3]
    """
    if ci is not None and (smooth or isinstance(ci, Bootstrap)):
        raise HorizonError(
            "A calibration curve has intervals for its bins only. Pass a level, as in `ci=0.95`, "
            "without `smooth`."
        )
    design = resolve(frame, risk, options, probabilities_for="`calibration_curve`")
    request = Request(design, bins=binning.check_bins(bins))
    cells = _labels.cells(assemble(frame, design))
    return _smooth(cells, request) if smooth else _binned(cells, request, ci)


def _smooth(cells: Table, request: Request) -> pl.LazyFrame:
    def quantiles(c: Row) -> pl.Expr:
        risks = c.risk.fill_nan(None).sort().append(pl.lit(None, pl.Float64))
        steps = pl.int_range(_SMOOTH_POINTS) * (c.n - 1).clip(0) // (_SMOOTH_POINTS - 1)
        return risks.gather(steps).unique(maintain_order=True)

    design = request.design
    cells = _labels.with_risks(cells, design).vectors(point=quantiles)
    cells = with_smooth(cells, request, lambda c: (c.point / (1 - c.point)).log())
    cells = cells.scalars(verdict=lambda c: first_of(unusable(c) | not_smoothed(c)))
    curve = cells.explode("point", "smooth").with_columns(
        observed=pl.when(pl.col("verdict") == "ok").then("smooth"), problem=cell_problem()
    )
    names = design.public_names | {"point": "risk"}
    return finish(curve.frame, [*design.cell_keys, "point"], ["observed"], names)


def _binned(cells: Table, request: Request, ci: float | None) -> pl.LazyFrame:
    design = request.design
    cells = binning.binned(cells, request)
    shown = {"mean_risk": "bin_risk", "estimate": "bin_observed", "followed": "bin_followed"}
    if ci is not None:
        cells, shown = _with_bin_errors(cells, design), shown | {"bin_se": "bin_se"}

    def of_bin(name: str) -> Formula:
        # Any member will do. Empty bins point past the end, at a null.
        return lambda c: c[name].extend_constant(None, 1).gather(c.member)

    def member(c: Row) -> pl.Expr:
        first = c.by_bin.append(c.bin.len()).gather(c.bounds.head(c.bounds.len() - 1))
        return pl.when(c.bin_n > 0).then(first).otherwise(c.bin.len())

    # A cohort with nobody in it still gets a row, to carry its status.
    cells = cells.vectors(
        edges=lambda c: c.edges.extend_constant(None, (c.edges.len() < 2).cast(pl.UInt32))
    )
    cells = cells.vectors(by_bin=lambda c: c.bin.arg_sort())
    cells = cells.vectors(
        bounds=lambda c: c.bin.gather(c.by_bin).search_sorted(pl.int_range(c.edges.len()), "left")
    )
    if isinstance(request.bins, int):
        cells = cells.vectors(edges=lambda c: (c.edges + c.offset).fill_nan(None))
    else:
        cells = cells.with_lists(edges=pl.lit(list(request.bins)))
    cells = cells.vectors(
        bin_n=lambda c: c.bounds.cast(pl.Int64).diff().slice(1),
        bin_lower=lambda c: c.edges.head(c.edges.len() - 1),
        bin_upper=lambda c: c.edges.slice(1),
    )
    cells = cells.vectors(member=member).vectors(**{new: of_bin(old) for new, old in shown.items()})
    bins = cells.explode("bin_lower", "bin_upper", "bin_n", *shown)

    def verdict(c: Row) -> pl.Expr:
        general = first_of(unusable(c, uses_ipcw=not binning.has_own_curves(design)))
        empty = (c.bin_n == 0) | c.mean_risk.is_nan()
        return first_of({"empty_bin": empty, "no_follow_up": ~c.followed}, unless=general)

    bins = bins.scalars(verdict=verdict).with_columns(
        estimate=pl.when(pl.col("verdict") == "ok").then("estimate"),
        bin_n=pl.when(~pl.col("incomplete")).then("bin_n"),
        mean_risk=pl.when(~pl.col("incomplete")).then("mean_risk").fill_nan(None),
        problem=cell_problem(),
    )
    values = ["bin_upper", "bin_n", "mean_risk", "estimate"]
    if ci is not None:
        bins = bins.with_lists(spread=pl.list("bin_se")).with_columns(metric=pl.lit(_OBSERVED.name))
        clustered = "cluster" in design.subject
        bins, values = (
            with_intervals(bins, [_OBSERVED], check_level(ci), clustered=clustered),
            [*values, "se", "lower", "upper"],
        )
    names = design.public_names | {"bin_n": "n", "estimate": "observed"}
    return finish(bins.frame, [*design.cell_keys, "bin_lower"], values, names)


def _with_bin_errors(cells: Table, design: Design) -> Table:
    """Greenwood's standard error in each bin. Under other censoring models, G counts as known."""
    cells = cells.vectors(
        through_g=lambda c: (
            c.bin_mass * (binning.is_case(c) - c.bin_observed) / binning.bin_sum(c, c.bin_mass)
        )
    ).alias(influence="through_g")
    if binning.has_own_curves(design):
        model = KaplanMeierModel("bin")
        cells = model.with_estimation(model.prepare_estimation(cells.alias(at_risk="bin_at_risk")))

    def se(c: Row) -> pl.Expr:
        unit = c.influence
        if "cluster" in design.subject:
            unit = within(
                pl.struct(c.bin.alias("bin"), c.cluster.alias("cluster")), pl.Expr.sum, unit
            )
            clusters = c.cluster.n_unique().cast(pl.Float64)
            unit = unit * (clusters / (clusters - 1))
        return binning.bin_sum(c, c.influence * unit).abs().sqrt()

    if "cluster" in design.subject:
        cells = cells.scalars(n_units=lambda c: c.cluster.n_unique().cast(pl.Int64))
    return cells.vectors(bin_se=se)
