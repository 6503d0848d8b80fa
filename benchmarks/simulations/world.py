"""The population that the grid samples.

A subject has a standard normal z, and the hazard rate * exp(shift + slope * z). Model "a" sees z,
and model "b" sees it through noise. The last horizon is 1.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize

NOISE = {"a": 0.0, "b": 0.5}
# The shift and slope of a cohort or a cluster.
ALIKE, DIFFERENT = ((0.0, 1.0),), ((-0.3, 0.8), (0.0, 1.0), (0.3, 1.2))
SUBJECTS = {2: 100, 10: 150, 30: 200, 100: 500}  # for so many events
OUTCOMES = ["binary", "censored", "censored by risk", "competing", "entry", "entry by risk"]

Z = np.linspace(-6, 6, 601)
DENSITY = np.exp(-(Z**2) / 2) / np.exp(-(Z**2) / 2).sum()


@dataclass(frozen=True)
class World:
    outcome: str
    events: int

    @property
    def competing_rate(self):
        return 0.3 if self.outcome == "competing" else 0.0

    def censoring_rate(self, z):
        if self.outcome == "binary":
            return 0 * z + 1e-12
        return 0.4 * np.exp(0.5 * z if self.outcome == "censored by risk" else 0 * z)

    def latest_entry(self, z):
        """Entry is uniform over the 1.6 before this, and at 0 if that is earlier."""
        if self.outcome == "entry by risk":
            return 0.8 + 0.3 * np.tanh(z)
        return 0 * z + (0.8 if self.outcome == "entry" else 0.0)

    def observed(self, t):
        """For each z, the chance of being under observation at each time, if event-free."""
        entered = (1 - (self.latest_entry(Z) - t[:, None]) / 1.6).clip(0, 1)
        return entered * np.exp(-self.censoring_rate(Z) * t[:, None])

    @cached_property
    def rate(self):
        """The one that gives a cohort about its number of events."""
        t = np.linspace(0.005, 0.995, 100)

        def excess(rate):
            hazard = rate * np.exp(Z)
            cases = hazard * np.exp(-(hazard + self.competing_rate) * t[:, None]) * self.observed(t)
            return cases.mean(axis=0) @ DENSITY - self.events / SUBJECTS[self.events]

        return optimize.brentq(excess, 1e-4, 1)

    @property
    def threshold(self):
        return round(float(self.risk(0.4, 1)), 4)

    def risk(self, score, horizon):
        """The true risk of a subject whose z is that score, with no shift and a slope of 1."""
        hazard = self.rate * np.exp(score)
        total = hazard + self.competing_rate
        return (hazard / total * -np.expm1(-total * horizon)).clip(max=1 - 1e-9)

    def follow_up(self, random, z, shift, slope):
        """Each subject's entry, time and event. A subject whose time is first was never seen."""
        ends = np.stack(
            [
                random.exponential(1 / self.censoring_rate(z)),
                random.exponential(1 / (self.rate * np.exp(shift + slope * z))),
                random.exponential(1 / max(self.competing_rate, 1e-15), len(z)),
            ]
        )
        entry = (self.latest_entry(z) - random.uniform(0, 1.6, len(z))).clip(0)
        return {"entry": entry, "time": ends.min(axis=0), "event": ends.argmin(axis=0)}
