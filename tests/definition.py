"""The metrics written straight from their definitions: pairs are listed and nothing is clever."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np


def newton(gradient_and_information, size):
    point = np.zeros(size)
    for _ in range(12):
        gradient, information = gradient_and_information(point)
        point = point + np.linalg.solve(information, gradient)
    return point


@dataclass(frozen=True)
class Cell:
    """One model at one horizon. `event` is 0 for censored, 1 for the cause and 2 for others."""

    time: np.ndarray
    event: np.ndarray
    risk: np.ndarray
    horizon: float
    weight: np.ndarray
    stratum: np.ndarray
    covariates: np.ndarray | None = None
    controls: str = "non_cases"
    censored_at_horizon: str = "unknown"

    def at_risk_of_censoring(self, t):
        return (self.time > t) | ((self.time == t) & (self.event == 0))

    @cached_property
    def censorings(self):
        times = np.unique(self.time[self.event == 0])
        return [
            (t, (self.time == t) & (self.event == 0), self.at_risk_of_censoring(t)) for t in times
        ]

    @cached_property
    def hazard_ratio(self):
        z, w = self.covariates, self.weight

        def derivatives(beta):
            gradient, information = 0, 0
            for _, leaving, at_risk in self.censorings:
                share = w * np.exp(z @ beta) * at_risk
                centred = z - share @ z / share.sum()
                gradient += (w * leaving) @ centred
                information += w @ leaving * (centred.T * share) @ centred / share.sum()
            return gradient, information

        return np.exp(z @ newton(derivatives, z.shape[1]))

    def g(self, t, *, before):
        """G(t | Z) or G(t- | Z) for every subject."""
        g = np.ones(len(self.time))
        for s, leaving, at_risk in self.censorings:
            if s > t or (before and s == t):
                break
            if self.covariates is not None:
                ratio = self.hazard_ratio
                g *= np.exp(-ratio * (self.weight @ leaving) / (self.weight @ (ratio * at_risk)))
                continue
            for stratum in np.unique(self.stratum[leaving]):
                w = self.weight * (self.stratum == stratum)
                g[self.stratum == stratum] *= (w @ (at_risk & ~leaving)) / (w @ at_risk)
        return g

    @cached_property
    def g_before(self):
        return {t: self.g(t, before=True) for t in np.unique(self.time[self.event > 0])}

    @cached_property
    def g_horizon(self):
        return self.g(self.horizon, before=self.censored_at_horizon == "control")

    @cached_property
    def event_free(self):
        if self.censored_at_horizon == "control":
            return self.at_risk_of_censoring(self.horizon)
        return self.time > self.horizon

    @cached_property
    def case(self):
        return (self.time <= self.horizon) & (self.event == 1)

    @cached_property
    def mass(self):
        ipcw = np.zeros(len(self.time))
        for i, t in enumerate(self.time):
            if self.event_free[i]:
                ipcw[i] = 1 / self.g_horizon[i]
            elif self.event[i] > 0:
                ipcw[i] = 1 / self.g_before[t][i]
        return self.weight * ipcw

    @cached_property
    def control(self):
        return self.event_free if self.controls == "event_free" else ~self.case

    @cached_property
    def wins(self):
        return (np.sign(self.risk[:, None] - self.risk) + 1) / 2

    def estimate(self, metric):
        """The metric, or None where it is undefined."""
        if metric not in ("harrell_c", "incident_auc"):
            unfollowed = self.covariates is not None and not self.event_free.any()
            if unfollowed or (self.g_horizon == 0).any():
                return None
        with np.errstate(all="ignore"):
            value = getattr(self, metric)()
        return None if np.isnan(value) else float(value)

    def influence(self, metric, step=1e-5):
        """Each subject's weight times the numerical derivative of the estimate in it."""

        def moved(i, change):
            weight = self.weight.copy()
            weight[i] *= 1 + change
            return replace(self, weight=weight).estimate(metric)

        return np.array(
            [(moved(i, step) - moved(i, -step)) / (2 * step) for i in range(len(self.time))]
        )

    def share_won(self, pairs):
        return (pairs * self.wins).sum() / pairs.sum()

    def auc(self):
        return self.share_won(np.outer(self.mass * self.case, self.mass * self.control))

    def brier(self, risk=None):
        return (
            self.mass @ (self.case - (self.risk if risk is None else risk)) ** 2 / self.weight.sum()
        )

    def observed(self):
        return self.mass @ self.case / self.mass.sum()

    def ipa(self):
        both = self.case.any() and (self.mass * ~self.case).any()
        return 1 - self.brier() / self.brier(self.observed()) if both else np.nan

    def log_loss(self):
        return (
            -self.mass @ np.log(np.where(self.case, self.risk, 1 - self.risk)) / self.weight.sum()
        )

    def calibration_in_the_large(self):
        return np.average(self.risk, weights=self.weight) - self.observed()

    def oe_ratio(self):
        return self.observed() / np.average(self.risk, weights=self.weight)

    def average_precision(self):
        if not (self.mass * ~self.case).any():
            return np.nan
        flagged = self.risk >= self.risk[self.case, None]
        precision = flagged @ (self.mass * self.case) / (flagged @ self.mass)
        return self.mass[self.case] @ precision / self.mass[self.case].sum()

    @cached_property
    def comparable(self):
        t = self.time
        later = (t > t[:, None]) | ((t == t[:, None]) & (self.event != 1))
        return later * np.outer(self.weight * self.case, self.weight)

    def harrell_c(self):
        return self.share_won(self.comparable)

    def uno_c(self):
        pairs = self.comparable.copy()
        for i in np.flatnonzero(self.case):
            g = self.g_before[self.time[i]]
            pairs[i] /= g[i] * g
        return self.share_won(pairs)

    def incident_auc(self, window=1):
        near = (self.event == 1) & (abs(self.time - self.horizon) <= window)
        later = (self.time > self.time[:, None]) * self.weight
        near &= later.any(axis=1)
        ranks = (later * self.wins)[near].sum(axis=1) / later[near].sum(axis=1)
        return self.weight[near] @ ranks / self.weight[near].sum()

    def logistic(self, terms, offset=0):
        def derivatives(beta):
            p = 1 / (1 + np.exp(-terms @ beta - offset))
            return (self.mass * (self.case - p)) @ terms, (
                terms.T * self.mass * p * (1 - p)
            ) @ terms

        return newton(derivatives, terms.shape[1])

    @cached_property
    def terms(self):
        return np.column_stack([np.ones(len(self.risk)), np.log(self.risk / (1 - self.risk))])

    def calibration_intercept(self):
        return self.logistic(self.terms[:, :1], self.terms[:, 1])[0]

    def calibration_joint_intercept(self):
        return self.logistic(self.terms)[0]

    def calibration_slope(self):
        return self.logistic(self.terms)[1]

    def net_benefit(self, threshold=0.4):
        gain = np.where(self.case, 1, -threshold / (1 - threshold))
        return self.mass @ (gain * (self.risk >= threshold)) / self.mass.sum()


def standard_error(influence, cluster=None):
    if cluster is not None:
        influence = np.array([influence[cluster == k].sum() for k in np.unique(cluster)])
    return np.sqrt(influence @ influence * len(influence) / (len(influence) - 1))


def cell(frame, risk, horizon, *, weighted=False, stratified=False, cox=False, **conventions):
    return Cell(
        time=frame["time"].to_numpy(),
        event=frame["event"].to_numpy(),
        risk=frame[risk].to_numpy(),
        horizon=horizon,
        weight=frame["w"].to_numpy().astype(float) if weighted else np.ones(frame.height),
        stratum=frame["s"].to_numpy() if stratified else np.zeros(frame.height),
        covariates=frame.select("z", "s").to_numpy().astype(float) if cox else None,
        **conventions,
    )
