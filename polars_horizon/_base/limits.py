"""Bounds on the arguments that multiply work."""

from __future__ import annotations

from .errors import HorizonError

LIMITS = {
    "listed cells": 100_000,  # models x horizons x landmarks
    "listed times": 500_000,
    "levels of a censoring covariate": 500,
    "subjects in a cohort": 250_000_000,
    "bins": 1_000,
    "thresholds": 10_000,
    "replicates": 100_000,
    "pairs of models": 20_000,
    "pairs of cohorts": 20_000,
    "estimates in a band": 2_000,
    "models on a leaderboard": 1_000,
}


def over_limit(what: str, remedy: str) -> str:
    """The end of a template. `remedy` is a template too."""
    return f"The limit is {LIMITS[what]:,} {what}. {remedy}"


def check_limit(what: str, count: int, remedy: str) -> None:
    if count > LIMITS[what]:
        template = "The call asks for {count:,} {what}. " + over_limit(what, remedy)
        raise HorizonError("over_limit", template, what=what, count=count, limit=LIMITS[what])
