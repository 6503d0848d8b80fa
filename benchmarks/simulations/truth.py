"""Every metric's true value, by numerical integration. Each is a method named after the metric."""

from functools import cache, cached_property

import numpy as np
from scipy import optimize
from scipy.special import expit, logit

from .world import DENSITY, NOISE, Z

_STEPS = 60


@cache
def true_value(metric, world, kinds, model, horizon):
    """For an equal mixture of some kinds of subject. `metric` is a `ph.Metric`."""
    population = _population(world, kinds, model, horizon)
    return float(getattr(population, metric.name.partition("(")[0])(**metric.settings))


@cache
def _population(*arguments):
    return Population(*arguments)


def _beaten(masses):
    """The mass below each score, and half of that at it."""
    return masses.cumsum(axis=-1) - masses / 2


class Population:
    """Vectors run over the model's scores, from the lowest up."""

    def __init__(self, world, kinds, model, horizon):
        self.world, self.horizon = world, horizon
        noise = max(NOISE[model], 1e-3)
        seen = np.exp(-(((Z * (1 + noise**2) - Z[:, None]) / noise) ** 2) / 2)
        self._joint = DENSITY[:, None] * seen / seen.sum(axis=1, keepdims=True)
        self._hazards = np.array([world.rate * np.exp(shift + slope * Z) for shift, slope in kinds])
        total = self._hazards + world.competing_rate
        self.cases = (self._hazards / total * -np.expm1(-total * horizon)).mean(0) @ self._joint
        self.everyone = self._joint.sum(axis=0)
        self.others, self.risk = self.everyone - self.cases, world.risk(Z, horizon)
        self.edges = world.risk(np.append(Z - 0.01, 6.01), horizon)

    def observed_risk(self):
        return self.cases.sum()

    def mean_risk(self):
        return self.everyone @ self.risk

    def calibration_in_the_large(self):
        return self.mean_risk() - self.observed_risk()

    def oe_ratio(self):
        return self.observed_risk() / self.mean_risk()

    def brier(self):
        return self.cases @ (1 - self.risk) ** 2 + self.others @ self.risk**2

    def ipa(self):
        return 1 - self.brier() / (self.cases.sum() * self.others.sum())

    def log_loss(self):
        return -self.cases @ np.log(self.risk) - self.others @ np.log1p(-self.risk)

    def auc(self):
        return self.cases @ _beaten(self.others) / self.cases.sum() / self.others.sum()

    def partial_auc(self, max_fpr):
        lead = (max_fpr - 1 + _beaten(self.others) / self.others.sum()).clip(0)
        area, chance = self.cases @ lead / self.cases.sum(), max_fpr**2 / 2
        return (1 + (area - chance) / (max_fpr - chance)) / 2

    def average_precision(self):
        found, flagged = (_beaten(masses[::-1])[::-1] for masses in (self.cases, self.everyone))
        return self.cases @ (found / flagged) / self.cases.sum()

    def _line(self, method, *, free_slope):
        x = logit(self.risk) if method == "logistic" else np.log(-np.log1p(-self.risk))

        def gradient(line):
            linear = line[0] + (line[1] if free_slope else 1) * x
            fitted, weight = expit(linear), 1
            if method == "pseudo":
                fitted, weight = -np.expm1(-np.exp(linear)), np.exp(linear - np.exp(linear))
            error = (self.cases - self.everyone * fitted) * weight
            return [error.sum(), error @ x if free_slope else line[1] - 1]

        return optimize.root(gradient, [0, 1]).x

    def calibration_intercept(self, method="logistic"):
        return self._line(method, free_slope=False)[0]

    def calibration_joint_intercept(self, method="logistic"):
        return self._line(method, free_slope=True)[0]

    def calibration_slope(self, method="logistic"):
        if method != "cox":
            return self._line(method, free_slope=True)[1]
        x, (cases, at_risk) = np.log(-np.log1p(-self.risk)), self._in_time(0, self.horizon)

        def gradient(slope):
            mean = at_risk @ (x * np.exp(slope * x)) / (at_risk @ np.exp(slope * x))
            return (cases * (x - mean[:, None])).sum()

        return optimize.brentq(gradient, 0, 3)

    def _in_time(self, start, end, *, as_observed=True):
        """The new cases and those at risk, in each step of time."""
        t = start + (np.arange(_STEPS) + 0.5) * (end - start) / _STEPS
        free = np.exp(-(self._hazards + self.world.competing_rate)[:, None] * t[:, None])
        free = free * self.world.observed(t) if as_observed else free
        return (free * self._hazards[:, None]).mean(0) @ self._joint, free.mean(0) @ self._joint

    def _concordance(self, *, as_observed):
        if self.world.outcome == "binary":
            return self.auc()
        cases, at_risk = self._in_time(0, self.horizon, as_observed=as_observed)
        competing = at_risk * self.world.competing_rate * self.horizon / _STEPS
        partners = at_risk + _beaten(competing.T).T
        return (cases * _beaten(partners)).sum() / (cases.sum(axis=1) @ partners.sum(axis=1))

    def harrell_c(self):
        return self._concordance(as_observed=True)

    antolini_c = harrell_c  # since the curves never cross

    def uno_c(self):
        return self._concordance(as_observed=False)

    def incident_auc(self, window):
        if self.world.outcome == "binary":
            return self.auc()
        cases, at_risk = self._in_time(self.horizon - window, self.horizon + window)
        return (cases * _beaten(at_risk) / at_risk.sum(axis=1, keepdims=True)).sum() / cases.sum()

    @cached_property
    def _above(self):
        masses = {"cases": self.cases, "others": self.others, "everyone": self.everyone}
        return {who: np.append(m[::-1].cumsum()[::-1], 0) for who, m in masses.items()}

    def cutoff(self, threshold=None, top=None, sensitivity=None, specificity=None):
        if threshold is not None:
            return threshold
        who = "everyone" if top else "cases" if sensitivity else "others"
        share, above = top or sensitivity or 1 - specificity, self._above[who]
        return np.interp(-share * above[0], -above, self.edges)

    def _positive(self, who, rule):
        return np.interp(self.cutoff(**rule), self.edges, self._above[who])

    def flagged(self, **rule):
        return self._positive("everyone", rule)

    def sensitivity(self, **rule):
        return self._positive("cases", rule) / self.cases.sum()

    def specificity(self, **rule):
        return 1 - self._positive("others", rule) / self.others.sum()

    def ppv(self, **rule):
        return self._positive("cases", rule) / self.flagged(**rule)

    def npv(self, **rule):
        return self.specificity(**rule) * self.others.sum() / (1 - self.flagged(**rule))

    def lift(self, **rule):
        return self.ppv(**rule) / self.observed_risk()

    def net_benefit(self, threshold):
        rule, odds = {"threshold": threshold}, threshold / (1 - threshold)
        return self._positive("cases", rule) - odds * self._positive("others", rule)

    def net_benefit_gain(self, threshold):
        treat_all = 1 - self.others.sum() / (1 - threshold)
        return self.net_benefit(threshold) - max(treat_all, 0)
