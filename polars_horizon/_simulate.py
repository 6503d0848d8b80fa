"""Predictions from a process whose truth is known."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral

import polars as pl

from ._base.errors import HorizonError
from ._input.clock import moments

_EVENT_RATE, _CENSORING_RATE = 0.1, 0.08


def simulate(
    n: int = 1000,
    *,
    models: int | Sequence[str] | Mapping[str, float] = 3,
    horizons: float | Iterable[float] = (1, 2, 3, 4, 5),
    seed: int = 0,
) -> pl.DataFrame:
    """Make up predictions whose truth is known.

    A subject has a standard normal x and an exponential event time with rate 0.1 exp(x).
    Censoring is independent and exponential with rate 0.08. A model sees x through normal noise
    and predicts the exact risk given what it sees, so every model is calibrated.

    Args:
        n: The number of subjects.
        models: A count or names, whose noise has standard deviation 0, 0.5, 1 and so on; or
            `{name: standard deviation}`. A model without noise predicts `true_risk`.
        horizons: When risks are predicted.
        seed: Fixes the result.

    Returns:
        Long predictions, with columns id, time, event, model, horizon, risk and true_risk.

    Example:
        >>> ph.simulate(100, models=2, horizons=[1, 5]).shape
        (400, 7)
    """
    import numpy as np

    names = [f"model_{k + 1}" for k in range(models)] if isinstance(models, int) else list(models)
    if not isinstance(n, Integral) or n < 0 or not names or len(set(names)) < len(names):
        raise HorizonError(
            "bad_simulation",
            "Cannot simulate n={n!r}, models={models!r}. Give a count of subjects, and distinct "
            "models.",
            n=n,
            models=models,
        )
    noise = models if isinstance(models, Mapping) else {name: k / 2 for k, name in enumerate(names)}
    times = moments("horizons", horizons)
    if not all(isinstance(time, float) for time in times):
        raise HorizonError(
            "simulated_durations",
            "{@horizons} holds timedeltas, but simulated times are numbers. Use numbers.",
        )

    random = np.random.default_rng(seed)
    x = random.standard_normal(n)
    event_time = random.exponential(1 / (_EVENT_RATE * np.exp(x)))
    censoring_time = random.exponential(1 / _CENSORING_RATE, n)
    subjects = pl.DataFrame(
        {
            "id": np.arange(n),
            "time": np.minimum(event_time, censoring_time),
            "event": event_time <= censoring_time,
        }
    )
    nodes, weights = np.polynomial.hermite_e.hermegauss(24)
    cells = []
    for name, deviation in noise.items():
        # Given what the model sees, x is normal with this mean and variance.
        trust = 1 / (1 + deviation**2)
        mean = trust * (x + deviation * random.standard_normal(n))
        rates = _EVENT_RATE * np.exp(mean[:, None] + np.sqrt(1 - trust) * nodes)
        cells += [
            subjects.with_columns(
                model=pl.lit(name),
                horizon=pl.lit(horizon),
                risk=np.minimum(-np.expm1(-horizon * rates) @ (weights / weights.sum()), 1),
                true_risk=-np.expm1(-horizon * _EVENT_RATE * np.exp(x)),
            )
            for horizon in np.array(times)
        ]
    return pl.concat(cells, rechunk=True)
