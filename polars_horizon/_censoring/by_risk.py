"""Censoring or entry that may depend on the risk: a Kaplan-Meier curve within groups of it."""

from __future__ import annotations

from statistics import NormalDist

import polars as pl

from .._follow_up.follow_up import FollowUp
from .._vectors.formulas import or_null
from .._vectors.values import Formula, Reader, Vector
from .kaplan_meier import KaplanMeierModel, kaplan_meier

_GROUPS = 20
# Groups narrow towards the tails, where risks are furthest apart and weigh most in a slope.
_QUANTILES = [NormalDist().cdf(1.5 * NormalDist().inv_cdf(k / _GROUPS)) for k in range(1, _GROUPS)]
# Groups merge until each has about this many subjects whose follow-up can carry its curve.
_ANCHORS = 10
# Late entrants add to those, and a group's size is sensitive to its width, so fewer will do.
_ANCHORS_WITH_ENTRY = 4


def by_risk(up: FollowUp) -> KaplanMeierModel:
    sheet, places = up.sheet, _places(up)

    def groups(*anchors: Formula) -> Vector:
        """Each subject's group, numbered from 1."""
        blocks = [_blocks(up, places, is_anchor) for is_anchor in anchors]
        numbers = sheet.vector(lambda c: pl.min_horizontal(c[b] for b in blocks).rle_id() + 1)
        return sheet.gather(numbers, places)

    if (entry := up.entry) is None:
        return kaplan_meier(up, groups(up.is_event_free))

    def at_start(c: Reader) -> pl.Expr:
        return c[entry] <= c[up.inputs.origin]

    # On the age scale, few may be followed all the way. It is enough that some take over from
    # others, unless that leaves a group with a gap.
    in_relays = groups(at_start, up.is_event_free)
    throughout = groups(lambda c: at_start(c) & up.is_event_free(c))
    has_no_gap = up.is_followed(in_relays)
    return kaplan_meier(
        up,
        sheet.lists(lambda c: pl.when(c[has_no_gap]).then(c[in_relays]).otherwise(c[throughout])),
    )


def _places(up: FollowUp) -> Vector:
    """Each subject's group before merging. Each censoring stratum has its own run of numbers."""
    sheet, score, strata = up.sheet, up.inputs.scores.vector("score"), up.strata

    def scored(c: Reader) -> pl.Expr:
        counts = c[up.sampling_weight] > 0
        return pl.when(counts if up.entry is None else counts & up.has_entered(c)).then(c[score])

    ordered = sheet.sorted(sheet.without_nulls(scored))

    def quantiles(c: Reader) -> pl.Expr:
        at = (pl.lit(pl.Series(_QUANTILES)) * c[ordered].len()).cast(pl.Int64)
        return or_null(c[ordered], at).drop_nulls()

    cuts = sheet.vector(quantiles)
    group = sheet.vector(lambda c: c[cuts].search_sorted(c[score], "right"))
    return group if strata is None else sheet.vector(lambda c: c[group] + (c[strata] - 1) * _GROUPS)


def _blocks(up: FollowUp, places: Vector, is_anchor: Formula) -> Vector:
    """For each place, a number that rises wherever there are enough anchors on both sides."""
    sheet = up.sheet
    anchors = sheet.sorted(
        sheet.without_nulls(lambda c: pl.when(is_anchor(c) & (c[up.weight] > 0)).then(c[places]))
    )

    enough = _ANCHORS if up.entry is None else _ANCHORS_WITH_ENTRY

    def blocks(c: Reader) -> pl.Expr:
        place = pl.int_range(c[places].max().fill_null(0) + 1, dtype=pl.UInt32)
        first = place // _GROUPS * _GROUPS
        before, here, after = (
            c[anchors].search_sorted(at, "left") for at in (first, place, first + _GROUPS)
        )
        block = pl.when(here + enough <= after).then((here - before) // enough).otherwise(0)
        return (first.cast(pl.Int64) * 2**32 + block).cum_max()

    return sheet.vector(blocks)
