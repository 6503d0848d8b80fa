"""What statuses and flags mean to a reader."""

from __future__ import annotations

from .._plot.text import in_words

# A finding, and what follows from it. A report says where between the two.
_FLAGS = {
    "few_cases": ("There are fewer than 30 events", "Intervals may be too narrow."),
    "few_controls": ("Fewer than 30 subjects are event-free", "Intervals may be too narrow."),
    "heavy_censoring": (
        "Over half of the outcomes are unknown",
        "The results lean on the assumptions about censoring.",
    ),
    "extreme_weights": (
        "Some subjects each stand in for over ten censored ones",
        "A few of them can sway the results.",
    ),
    "dependent_censoring": (
        "Censoring depends on the predicted risk",
        "The AUC, the Brier score and observed / expected assume that it does not.",
    ),
    "beyond_follow_up": ("Everyone's follow-up has ended", "Check the horizon's unit."),
    "no_censoring": ("Nobody is censored", "Check that a competing event does not mean censored."),
    "constant_risk": ("Every subject has the same risk", ""),
    "risk_falls_with_horizon": (
        "Some risks are lower than at the horizon before",
        "Check that they are not survival probabilities.",
    ),
}
_STATUSES = {
    "incomplete": "a risk, or an estimate that is needed, is missing",
    "immature": "the horizon has not yet passed for any prediction",
    "no_subjects": "nobody is in the cohort",
    "no_cases": "nobody had the event",
    "no_controls": "nobody is known to be free of the event",
    "no_follow_up": "follow-up does not reach the horizon",
    "not_converged": "an iterative fit found no solution",
    "constant_risk": "every subject has the same risk",
    "risk_at_boundary": "a risk of exactly 0 or 1 has no logit to fit on",
    "unsupported": "the study's design does not allow it",
    "unstable_bootstrap": "too many bootstrap replicates were undefined",
    "few_cohorts": "there are too few cohorts to pool",
    "degenerate": "the estimate is at its bound or has no variance",
}


def finding(flag: str) -> tuple[str, str]:
    return _FLAGS.get(flag, (f"There is a warning of {in_words(flag)}", ""))


def reason(status: str) -> str:
    return _STATUSES.get(status, in_words(status))
