import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_horizon as ph

HORIZONS = [2.0, 4.0]
WIDE = {model: {h: f"{model}{h:g}" for h in HORIZONS} for model in "ab"}


def tied_cohort(n, seed=0, *, competing=False):
    """Wide data with heavy ties in times and risks, and columns for every study design."""
    random = np.random.default_rng(seed)
    x = random.normal(size=n)
    risks = {
        column: (1 / (1 + np.exp(1 - h / 4 - x - random.normal(size=n)))).round(1).clip(0.05, 0.95)
        for columns in WIDE.values()
        for h, column in columns.items()
    }
    return pl.DataFrame(
        {
            "id": random.permutation(n),
            "time": np.ceil(random.exponential(5 * np.exp(-x / 2))).clip(0, 9),
            "event": random.choice([0, 1, 1, 2] if competing else [0, 1, 1], n),
            "w": random.integers(1, 4, n),
            "s": random.integers(0, 2, n),
            "z": x.round(1),
            "site": random.choice(["north", "south"], n),
            "family": random.integers(0, max(n // 2, 1), n),
        }
        | risks
    ).with_columns(
        entry=(pl.col("time") * pl.Series(random.uniform(-1, 1, n))).floor().clip(0),
        g_time=(-pl.col("time") / (8 + pl.col("z").abs())).exp(),
    )


# Every metric that reads one risk for each horizon, and every kind of parameter.
FITTED = [
    "calibration_intercept",
    "calibration_slope",
    "calibration_joint_intercept",
    "calibration_intercept(method='pseudo')",
    "calibration_slope(method='pseudo')",
    "ici",
    "e50",
    "e90",
    "emax",
]
BUDGETED = ["ppv(top=0.3)", "npv(count=7)", "lift(sensitivity=0.8)", "cutoff(specificity=0.5)"]
CLOSED_FORM = [
    *("auc", "partial_auc(max_fpr=0.3)", "average_precision", "harrell_c", "uno_c"),
    *("incident_auc(window=1)", "brier", "ipa", "log_loss", "observed_risk", "oe_ratio"),
    *("calibration_in_the_large", "ece(bins=[0, 0.4, 1])", "net_benefit(threshold=0.4)"),
    *("sensitivity(threshold=0.4)", "specificity(threshold=0.4)", "flagged(threshold=0.4)"),
    *("mean_risk", "net_benefit_gain(threshold=0.4)"),
    *BUDGETED,
]
ALL = CLOSED_FORM + FITTED


def to_long(wide):
    columns = [column for by_horizon in WIDE.values() for column in by_horizon.values()]
    return pl.concat(
        wide.select(pl.exclude(columns), model=pl.lit(model), horizon=pl.lit(h), risk=column)
        for model, by_horizon in WIDE.items()
        for h, column in by_horizon.items()
    )


def scrambled(frame, seed=0):
    """The same rows, shuffled and in many chunks."""
    shuffled = frame.sample(fraction=1, shuffle=True, seed=seed)
    return pl.concat(shuffled.iter_slices(7), rechunk=False) if frame.height else frame


def follow_up(text, risk=None):
    """A frame from follow-up such as "1 2+ 3", where + marks a censoring."""
    parts = text.split()
    frame = pl.DataFrame(
        {"time": [float(p.rstrip("+")) for p in parts], "event": [p[-1] != "+" for p in parts]}
    )
    return frame.with_columns(risk=pl.Series(risk or [0.5] * len(parts), strict=False))


def binary(cases, controls):
    return pl.DataFrame(
        {"y": [1] * len(cases) + [0] * len(controls), "risk": [*cases, *controls]}, strict=False
    )


def estimates(result):
    return dict(zip(result["metric"], result["estimate"], strict=True))


def close(value, tolerance=1e-12):
    return pytest.approx(value, abs=tolerance)


def assert_same(left, right):
    assert_frame_equal(left, right, rel_tol=1e-9, abs_tol=1e-11)


def refused(pattern):
    return pytest.raises(ph.HorizonError, match=pattern)
