"""The columns that follow the keys in a table of estimates. A result has those that it computed."""

from __future__ import annotations

from .._inference.facts import COUNTS as COUNTS

INTERVAL = ("se", "lower", "upper")
BAND = ("band_lower", "band_upper")
PREDICTION = ("prediction_lower", "prediction_upper")
RANDOM_EFFECTS = ("tau", "i2")
STANDING = ("rank", "p_best", "may_be_best")
GATE = ("decision", "passes")
POOLED = ("n_cohorts", "n_left_out")

# In the order of a result.
VALUES = (
    "estimate",
    *INTERVAL,
    *BAND,
    "p_value",
    *PREDICTION,
    *RANDOM_EFFECTS,
    "missing_information",
    *STANDING,
    *GATE,
    *COUNTS,
    *POOLED,
    "n_imputations",
)

# In a stored table, these always describe an estimate, and never tell two estimates apart.
EVERY_ESTIMATE = ("estimate", *INTERVAL, *BAND, "p_value", *COUNTS)
# So do these, which come together. But a caller's own key may have any one of their names.
FAMILIES = [
    (*POOLED, *RANDOM_EFFECTS, *PREDICTION),
    ("missing_information", "n_imputations"),
    STANDING,
    GATE,
]
