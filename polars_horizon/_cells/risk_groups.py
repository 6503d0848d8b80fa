"""Censoring that may depend on the risk: a Kaplan-Meier curve within groups of it."""

from __future__ import annotations

from statistics import NormalDist

import polars as pl

from .._censoring.kaplan_meier import kaplan_meier
from .._vectors.formulas import or_null
from .._vectors.values import Reader
from .cells import Cells
from .ranking import keys_of

# Groups narrow towards the tails, where risks are furthest apart and weigh most in a slope.
_QUANTILES = [NormalDist().cdf(1.5 * NormalDist().inv_cdf(k / 20)) for k in range(1, 20)]
# Groups merge until each has about this many subjects who are followed throughout.
_FOLLOWED = 10


def by_own_risk(cells: Cells) -> Cells:
    """The cells as the calibration fits weigh them."""
    if not cells.design.censoring_by_risk:
        return cells
    up, keys = cells.follow_up, cells.shared(keys_of, cells.everyone.scores)

    sheet = cells.sheet
    ordered = sheet.sorted(sheet.kept(lambda c: pl.when(c[up.sampling_weight] > 0).then(c[keys])))

    def quantiles(c: Reader) -> pl.Expr:
        places = (pl.lit(pl.Series(_QUANTILES)) * c[ordered].len()).cast(pl.Int64)
        return or_null(c[ordered], places).drop_nulls()

    def followed(c: Reader) -> pl.Expr:
        throughout = ~up.past(c) & (c[up.weight] > 0)
        if up.entry is not None:
            throughout &= c[up.entry] <= c[up.inputs.origin]
        return pl.when(throughout).then(c[keys])

    cuts, anchors = cells.vector(quantiles), sheet.sorted(sheet.kept(followed))

    def groups(c: Reader) -> pl.Expr:
        below = c[anchors].search_sorted(c[cuts], "left")
        enough = (below >= _FOLLOWED) & (below + _FOLLOWED <= c[anchors].len())
        kept = c[cuts].filter(enough & (below // _FOLLOWED).is_first_distinct())
        return kept.search_sorted(c[keys], "right")

    return cells.weighted_by(kaplan_meier(up, cells.vector(groups)))
