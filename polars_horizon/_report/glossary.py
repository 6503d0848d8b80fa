"""The statuses and flags that a report may show."""

from __future__ import annotations

from collections.abc import Iterable

from .blocks import Facts, Section, Table

_MEANINGS = {
    "few_cases": "So few cases that intervals may not hold their level.",
    "few_controls": "So few controls that intervals may not hold their level.",
    "heavy_censoring": "Most outcomes are unknown, so the scores lean on the censoring model.",
    "extreme_weights": "Some subjects each stand in for many censored ones.",
    "beyond_follow_up": "The horizon is after everyone's time. Check its unit.",
    "no_censoring": "Nobody is censored. Check that a competing event does not mean that.",
    "constant_risk": "The model gives every subject the same risk.",
    "risk_falls_with_horizon": "Some risks fall with the horizon, as survival probabilities would.",
    "incomplete": "A risk, or an estimate that this one depends on, is missing.",
    "no_subjects": "Nobody is in the cohort.",
    "no_cases": "Nobody had the event.",
    "no_controls": "Nobody is known to be free of the event.",
    "no_follow_up": "Follow-up does not reach the horizon.",
    "not_converged": "An iterative fit found no solution.",
    "risk_at_boundary": "A risk of exactly 0 or 1 has no logit to fit on.",
    "unsupported": "The censoring model cannot give this metric's weights.",
    "no_interval": "The metric is biased upward, so an interval would mislead.",
    "needs_bootstrap": "Only the bootstrap gives an interval for this metric.",
    "unstable_bootstrap": "Too many bootstrap replicates were undefined for an interval.",
    "degenerate": "The estimate is at its bound or has no variance, so it has no interval.",
}


def glossary(sections: Iterable[Section]) -> Facts:
    """Explain the words that the sections' tables use."""
    tables = [block for section in sections for block in section.blocks if isinstance(block, Table)]
    values = [value for table in tables for _, row in table.rows for value in row]
    used = {word for value in values for word in (*value.text.split(", "), value.detail)}
    return Facts({word: meaning for word, meaning in _MEANINGS.items() if word in used})
