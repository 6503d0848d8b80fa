"""Measures of the rule "positive if risk >= threshold", including net benefit (Vickers 2006)."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import polars as pl

from .._labels import per_subject
from .._vectors.table import Row, Table
from .base import Metric, Request, Score, share
from .bins import as_scores_are
from .ranking import from_key, key, mass_of_first, mass_of_rest, ranked, with_counts_below

# The masses of the confusion table. `cleared` is the negatives that are controls.
_PARTS = {
    "true_positive": ("case", "case_mass", True),
    "false_negative": ("case", "case_mass", False),
    "false_positive": ("non_case", "non_case_mass", True),
    "true_negative": ("non_case", "non_case_mass", False),
    "cleared": ("non_case", "control_mass", False),
    "alarmed": ("non_case", "control_mass", True),
}
Terms = Callable[[Row], dict[str, pl.Expr | float]]


def at_thresholds(cells: Table, listed: Sequence[float] | None) -> Table:
    """Add the confusion table at each threshold or, if none are listed, at every score."""
    cells = ranked(cells)
    if listed is None:
        cells = cells.vectors(cut_key=_all_keys).vectors(cut_key=_distinct_keys)
        cells = cells.vectors(cut=lambda c: from_key(c.cut_key))
        cells = cells.with_lists(threshold=pl.col("cut") + pl.col("offset"))
    else:
        cells = cells.vectors(cut=lambda c: as_scores_are(c, listed))
        cells = cells.vectors(cut_key=lambda c: key(c.cut))
        cells = cells.with_lists(threshold=pl.lit(list(listed), pl.List(pl.Float64)))

    def part(group: str, mass: str, positive: bool) -> Callable[[Row], pl.Expr]:
        below = f"{group}_below"
        if positive:
            return lambda c: mass_of_rest(cells, c, group, mass, c[below])
        return lambda c: mass_of_first(cells, c, mass, c[below])

    cells = with_counts_below(cells, "cut_key")
    return cells.vectors(**{name: part(*spec) for name, spec in _PARTS.items()})


def row_per_threshold(cells: Table) -> Table:
    return cells.explode("threshold", "cut", *_PARTS)


def _all_keys(c: Row) -> pl.Expr:
    keys = c.case_sorted.append(c.non_case_sorted).append(key(pl.lit(math.inf, pl.Float64)))
    # A stable sort merges the sorted runs in one pass.
    return keys.sort_by(keys, maintain_order=True)


def _distinct_keys(c: Row) -> pl.Expr:
    is_score = from_key(c.cut_key).is_not_nan()
    return c.cut_key.filter(c.cut_key.ne_missing(c.cut_key.shift()) & is_score)


def _ratio(name: str, title: str, above: Terms, below: Terms, if_empty: str) -> Metric:
    """A metric that is one weighted sum of the confusion table over another."""
    is_share = name not in ("net_benefit", "treat_all")

    def total(c: Row, terms: Terms) -> pl.Expr:
        return pl.sum_horizontal(c[part] * factor for part, factor in terms(c).items())

    def estimate(c: Row) -> pl.Expr:
        return (
            share(total(c, above), total(c, below))
            if is_share
            else total(c, above) / total(c, below)
        )

    def influence(c: Row) -> pl.Expr:
        groups = {group: c[f"{group}_score"] * 0 for group in ("case", "non_case")}
        for part in above(c) | below(c):
            group, mass, positive = _PARTS[part]
            slope = above(c).get(part, 0) - c.estimate * below(c).get(part, 0)
            member = (c[f"{group}_score"] >= c.cut) == positive
            groups[group] = groups[group] + member * c[mass] * (slope / total(c, below))
        return per_subject(c, groups["case"], groups["non_case"])

    def score(cells: Table, request: Request) -> Score:
        return Score(cells, estimate, lambda c: {if_empty: total(c, below) == 0}, influence)

    return Metric(name, title, score, scale="logit" if is_share else "identity")


def _sum(*parts: str) -> Terms:
    return lambda c: dict.fromkeys(parts, 1)


def _benefit(cases: list[str], non_cases: list[str]) -> Terms:
    def terms(c: Row) -> dict[str, pl.Expr | float]:
        harm = -c.threshold / (1 - c.threshold)
        return _sum(*cases)(c) | dict.fromkeys(non_cases, harm)

    return terms


_CASES, _NON_CASES = ["true_positive", "false_negative"], ["false_positive", "true_negative"]
_FOUND, _CLEARED, _ALL = _sum("true_positive"), _sum("cleared"), _sum(*_CASES, *_NON_CASES)

ROC = [
    _ratio("sensitivity", "Sensitivity", _FOUND, _sum(*_CASES), "no_cases"),
    _ratio("specificity", "Specificity", _CLEARED, _sum("cleared", "alarmed"), "no_controls"),
    _ratio("ppv", "PPV", _FOUND, _sum("true_positive", "false_positive"), "no_positives"),
    _ratio("npv", "NPV", _CLEARED, _sum("false_negative", "true_negative"), "no_negatives"),
]
DECISION = [
    _ratio("net_benefit", "Net benefit", _benefit(_CASES[:1], _NON_CASES[:1]), _ALL, "no_subjects"),
    _ratio("treat_all", "Treat all", _benefit(_CASES, _NON_CASES), _ALL, "no_subjects"),
]
