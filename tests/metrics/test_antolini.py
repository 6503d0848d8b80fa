"""Antolini's C on curves as models really give them."""

import numpy as np
from helpers import follow_up, refused

import polars_horizon as ph


def antolini(beyond):
    curves = np.array([[0.5, -beyond], [1 + beyond, 0.0], [1.0, 0.5], [0.7, 0.0]], np.float32)
    data = follow_up("1 2 3+ 3+").with_columns(s=curves)
    return ph.evaluate(data, "antolini_c", risk=ph.Survival("s", times=[1, 2]), horizon=2)


def test_a_curve_outside_by_rounding_is_at_the_bound():
    # The first case outranks its three partners. The second outranks one and ties with one.
    assert antolini(1.2e-7)["estimate"].item() == 4.5 / 5
    with refused("probabilit"):
        antolini(1e-4)
