"""The metrics written straight from their definitions: pairs are listed and nothing is clever."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from statistics import NormalDist

import numpy as np

import polars_horizon as ph

WITHOUT_MASSES = ("harrell_c", "incident_auc", "antolini_c")


def newton(gradient_and_information, size, steps=12):
    point = np.zeros(size)
    for _ in range(steps):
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
    entry: np.ndarray | None = None
    supplied: tuple | None = None  # G(T-) and G(h)
    controls: str = "non_cases"
    censored_at_horizon: str = "auto"
    by_risk: bool = False  # whether the calibration fits let G depend on the risk
    grouped: bool = False  # whether the strata are groups of risk

    def at_risk(self, t):
        return (self.time >= t) & (True if self.entry is None else self.entry < t)

    def at_risk_after(self, t):
        return (self.time > t) & (True if self.entry is None else self.entry <= t)

    def at_risk_of_censoring(self, t):
        return self.at_risk_after(t) | ((self.time == t) & (self.event == 0))

    @cached_property
    def strata(self):
        counted = self.weight > 0
        return [counted & (self.stratum == s) for s in np.unique(self.stratum[counted])]

    @cached_property
    def ends_at_horizon(self):
        if self.censored_at_horizon != "auto":
            return self.censored_at_horizon == "control"
        return not all(self.at_risk_after(self.horizon)[s].any() for s in self.strata)

    @cached_property
    def censorings(self):
        times = np.unique(self.time[(self.event == 0) & (self.weight > 0)])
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

    @cached_property
    def sizes(self):
        """Each subject's stratum's share of all weight, with those lost before entry put back."""
        free = np.ones(len(self.time))
        for s in self.strata:
            w = self.weight * s
            for u in np.unique(self.time[s & (self.event > 0)]):
                leaving = (self.time == u) & (self.event > 0)
                if (s & self.at_risk(u) & ~leaving).any():
                    free[s & (self.entry >= u)] *= 1 - w @ leaving / (w @ self.at_risk(u))
        stands_for, late = self.weight / free, self.entry > self.horizon
        if stands_for @ late > 2 * self.weight @ late:
            stands_for[late] = 0
        return sum(s * (stands_for @ s) for s in self.strata) * self.weight.sum() / stands_for.sum()

    def g(self, t, *, before):
        """G(t | Z) or G(t- | Z) for every subject."""
        g = np.ones(len(self.time))
        if self.entry is not None:
            for s in self.strata:
                w, free = self.weight * s, 1.0
                for u in np.unique(self.time[s & (self.event > 0)]):
                    if u < t or (u == t and not before):
                        free *= 1 - w @ ((self.time == u) & (self.event > 0)) / (
                            w @ self.at_risk(u)
                        )
                g[s] = (
                    w @ (self.at_risk(t) if before else self.event_free) / (self.sizes[s][0] * free)
                )
            return g
        for u, leaving, at_risk in self.censorings:
            if u > t or (before and u == t):
                break
            if self.covariates is not None:
                ratio = self.hazard_ratio
                g *= np.exp(-ratio * (self.weight @ leaving) / (self.weight @ (ratio * at_risk)))
                continue
            for s in self.strata:
                if (s & leaving).any():
                    g[s] *= (self.weight @ (s & at_risk & ~leaving)) / (self.weight @ (s & at_risk))
        return g

    @cached_property
    def g_before(self):
        return {t: self.g(t, before=True) for t in np.unique(self.time[self.event > 0])}

    @cached_property
    def g_horizon(self):
        if self.supplied is not None:
            return self.supplied[1]
        return self.g(self.horizon, before=self.ends_at_horizon and self.entry is None)

    @cached_property
    def event_free(self):
        if self.ends_at_horizon:
            return self.at_risk_of_censoring(self.horizon)
        return self.at_risk_after(self.horizon)

    @cached_property
    def case(self):
        return (self.time <= self.horizon) & (self.event == 1)

    @cached_property
    def ipcw(self):
        ipcw = np.zeros(len(self.time))
        for i in np.flatnonzero(self.weight):
            t = self.time[i]
            if self.event_free[i]:
                ipcw[i] = 1 / self.g_horizon[i]
            elif self.event[i] > 0 and t <= self.horizon:
                ipcw[i] = 1 / (self.g_before[t] if self.supplied is None else self.supplied[0])[i]
        return ipcw

    @cached_property
    def mass(self):
        return self.weight * self.ipcw

    @cached_property
    def population(self):
        return self.weight if self.entry is None else self.mass

    @cached_property
    def control(self):
        return self.event_free if self.controls == "event_free" else ~self.case

    @cached_property
    def wins(self):
        return (self.risk[:, None] > self.risk) + (self.risk[:, None] == self.risk) / 2

    def is_followed(self, s):
        complete = (self.event[s] > 0).all()
        if self.entry is not None:
            end = self.time[s].max() if complete else np.inf
            for t in [0, *self.time[s & (self.time <= self.horizon) & (self.time < end)]]:
                present = self.event_free if t == self.horizon else self.at_risk_after(t)
                all_left = (s & self.at_risk(t)).any() and not (
                    s & self.at_risk(t) & ~((self.time == t) & (self.event > 0))
                ).any()
                if all_left or not (s & present).any():
                    return False
        return complete or self.event_free[s].any() or self.horizon == np.inf

    def estimate(self, metric):
        """The metric, given as its text, or None where it is undefined."""
        name, _, settings = ph.Metric(metric).name.partition("(")
        if not self.strata:
            return None
        with np.errstate(all="ignore"):
            unweighed = name in WITHOUT_MASSES or (name == "mean_risk" and self.entry is None)
            if not unweighed and not all(map(self.is_followed, self.strata)):
                return None
            value = eval(f"self.{name}({settings or ')'}")
        return None if np.isnan(value) else float(value)

    def influence(self, metric, step=1e-5):
        """Each subject's weight times the numerical derivative of the estimate in it."""
        estimate = metric if callable(metric) else lambda cell: cell.estimate(metric)

        def moved(i, change):
            weight = self.weight.copy()
            weight[i] *= 1 + change
            return estimate(replace(self, weight=weight))

        return np.array(
            [(moved(i, step) - moved(i, -step)) / (2 * step) for i in range(len(self.time))]
        )

    def share_won(self, pairs):
        return (pairs * self.wins).sum() / pairs.sum()

    def auc(self):
        return self.share_won(np.outer(self.mass * self.case, self.mass * self.control))

    def partial_auc(self, max_fpr):
        cuts = [np.inf, *np.unique(self.risk)[::-1]]
        fpr = np.array([1 - self.specificity(threshold=cut) for cut in cuts])
        tpr = np.array([self.sensitivity(threshold=cut) for cut in cuts])
        area = 0.0
        for x0, x1, y0, y1 in zip(fpr, fpr[1:], tpr, tpr[1:], strict=False):
            if x1 > x0 and x0 < max_fpr:
                width = min(x1, max_fpr) - x0
                area += width * (y0 + (y1 - y0) * width / (x1 - x0) / 2)
        defined = (fpr + tpr).sum() * 0
        return defined + (1 + (area - max_fpr**2 / 2) / (max_fpr - max_fpr**2 / 2)) / 2

    def brier(self, risk=None):
        return (
            self.mass @ (self.case - (self.risk if risk is None else risk)) ** 2 / self.weight.sum()
        )

    def observed_risk(self):
        return self.mass @ self.case / self.mass.sum()

    def ipa(self):
        both = (self.mass * self.case).any() and (self.mass * ~self.case).any()
        return 1 - self.brier() / self.brier(self.observed_risk()) if both else np.nan

    def log_loss(self):
        return (
            -self.mass @ np.log(np.where(self.case, self.risk, 1 - self.risk)) / self.weight.sum()
        )

    def calibration_in_the_large(self):
        return np.average(self.risk, weights=self.population) - self.observed_risk()

    def mean_risk(self):
        return np.average(self.risk, weights=self.population)

    def oe_ratio(self):
        return self.observed_risk() / np.average(self.risk, weights=self.population)

    def average_precision(self):
        if not (self.mass * ~self.case).any():
            return np.nan
        case = self.case & (self.mass > 0)
        flagged = self.risk >= self.risk[case, None]
        precision = flagged @ (self.mass * self.case) / (flagged @ self.mass)
        return self.mass[case] @ precision / self.mass[case].sum()

    def pairs(self, weighted):
        pairs = np.zeros((len(self.time), len(self.time)))
        for i in np.flatnonzero(self.case & (self.weight > 0)):
            t = self.time[i]
            competed = (self.event == 2) & (self.time <= t)
            later = self.at_risk(t) & ~competed & ~((self.time == t) & (self.event == 1))
            if weighted:
                later = np.divide(later, self.g_before[t], out=later * 0.0, where=later)
                pairs[i] = self.mass[i] * (later * self.weight + competed * self.mass)
            else:
                pairs[i] = self.weight[i] * (later | competed) * self.weight
        return pairs

    def harrell_c(self):
        return self.share_won(self.pairs(weighted=False))

    def uno_c(self):
        return self.share_won(self.pairs(weighted=True))

    def antolini_c(self):
        """`risk` has a column for each whole time from 0."""
        pairs, won = self.pairs(weighted=False), 0
        for i in np.flatnonzero(self.case):
            risk = self.risk[:, int(self.time[i])]
            won += pairs[i] @ ((risk[i] > risk) + (risk[i] == risk) / 2)
        return won / pairs.sum()

    def incident_auc(self, window=1):
        near = (self.event == 1) & (abs(self.time - self.horizon) <= window)
        later = np.array([self.at_risk(t) & (self.time > t) for t in self.time]) * self.weight
        near &= later.any(axis=1)
        ranks = (later * self.wins)[near].sum(axis=1) / later[near].sum(axis=1)
        return self.weight[near] @ ranks / self.weight[near].sum()

    def flags(self, threshold=None, top=None, count=None, sensitivity=None, specificity=None):
        """The share of each subject that the rule flags."""
        if threshold is not None:
            return (self.risk >= threshold) * 1.0
        if count:
            budget, left = np.ones(len(self.risk)), count
        elif specificity:
            budget = self.mass * self.control
            left = (1 - specificity) * budget.sum()
        else:
            budget = self.population if top else self.mass * self.case
            left = (top or sensitivity) * budget.sum()
        flags = np.full(len(self.risk), 0.0 if budget.any() else np.nan)
        for risk in np.unique(self.risk)[::-1] if budget.any() else ():
            cost = budget @ (self.risk == risk)
            if left < 1e-11 and (cost > 0 or not specificity):
                break
            flags[self.risk == risk] = min(1, left / cost) if cost else 1
            if cost > left + 1e-11:
                break
            left -= cost
        return flags

    def sensitivity(self, **rule):
        return self.mass @ (self.case * self.flags(**rule)) / (self.mass @ self.case)

    def specificity(self, **rule):
        return self.mass @ (self.control * (1 - self.flags(**rule))) / (self.mass @ self.control)

    def ppv(self, **rule):
        return self.mass @ (self.case * self.flags(**rule)) / (self.mass @ self.flags(**rule))

    def npv(self, **rule):
        negative = (1 - self.flags(**rule)).round(14)
        return self.mass @ (self.control * negative) / (self.mass @ negative)

    def lift(self, **rule):
        return self.ppv(**rule) / self.observed_risk()

    def flagged(self, **rule):
        return np.average(self.flags(**rule), weights=self.population)

    def cutoff(self, **rule):
        flags = self.flags(**rule)
        lowest = self.risk[(flags > 0) & (self.weight > 0)].min(initial=np.inf)
        return rule.get("threshold", lowest + flags.sum() * 0)

    def net_benefit(self, threshold):
        gain = np.where(self.case, 1, -threshold / (1 - threshold))
        return self.mass @ (gain * (self.risk >= threshold)) / self.mass.sum()

    def net_benefit_gain(self, threshold):
        treat_all = 1 - (1 - self.observed_risk()) / (1 - threshold)
        return self.net_benefit(threshold) - max(treat_all, 0)

    @cached_property
    def for_calibration(self):
        return self.in_risk_groups() if self.by_risk else self

    def in_risk_groups(self):
        """With each stratum split into groups of risk."""
        counted, normal = self.weight > 0, NormalDist()
        counted &= True if self.entry is None else self.entry <= self.horizon
        ordered = np.sort(self.risk[counted])
        levels = [normal.cdf(1.5 * normal.inv_cdf(k / 20)) for k in range(1, 20)]
        cuts = [ordered[int(level * len(ordered))] for level in levels] if len(ordered) else []

        enough = 10 if self.entry is None else 4

        def grouped(*anchors):
            blocks = np.zeros((len(anchors), len(self.time)), dtype=int)
            for s, cut in product(self.strata, cuts):
                for block, anchor in zip(blocks, anchors, strict=True):
                    risks = self.risk[s & anchor]
                    if (risks >= cut).sum() >= enough:
                        block[s & (self.risk >= cut)] = (risks < cut).sum() // enough
            groups = self.stratum * 1000 + blocks.min(axis=0)
            rule = "control" if self.ends_at_horizon else "unknown"
            return replace(
                self, stratum=groups, censored_at_horizon=rule, by_risk=False, grouped=True
            )

        if self.entry is None:
            return grouped(self.event_free)
        relays = grouped(self.entry == 0, self.event_free)
        has_no_gap = all(map(relays.is_followed, relays.strata))
        return relays if has_no_gap else grouped((self.entry == 0) & self.event_free)

    def logistic(self, terms, offset=0):
        mass = self.for_calibration.mass

        def derivatives(beta):
            p = 1 / (1 + np.exp(-terms @ beta - offset))
            return (mass * (self.case - p)) @ terms, (terms.T * mass * p * (1 - p)) @ terms

        return newton(derivatives, terms.shape[1])

    @cached_property
    def pseudo_values(self):
        change = self.influence("observed_risk") / self.weight
        return self.observed_risk() + self.weight.sum() * change

    def pseudo(self, terms, offset=0):
        def derivatives(beta):
            hazard = np.exp(terms @ beta + offset)
            slope, error = hazard * np.exp(-hazard), self.pseudo_values - 1 + np.exp(-hazard)
            return (self.weight * slope * error) @ terms, (terms.T * self.weight * slope**2) @ terms

        return newton(derivatives, terms.shape[1], steps=100)

    def cox(self):
        """Efron's likelihood."""
        x = np.log(-np.log(1 - self.risk))

        def derivatives(beta):
            gradient, information = 0, 0
            for t in np.unique(self.time[self.case]):
                tied = self.case & (self.time == t) & (self.weight > 0)
                gradient += self.weight @ (tied * x)
                for k in range(tied.sum()):
                    share = (
                        self.weight * np.exp(beta * x) * (self.at_risk(t) - tied * k / tied.sum())
                    )
                    mean = share @ x / share.sum()
                    gradient -= self.weight[tied].mean() * mean
                    information += self.weight[tied].mean() * share @ (x - mean) ** 2 / share.sum()
            return np.array([gradient]), np.array([[information]])

        return newton(derivatives, 1)[0]

    def line(self, method, *, free_slope):
        x = np.log(self.risk / (1 - self.risk) if method == "logistic" else -np.log(1 - self.risk))
        fit, terms = getattr(self, method), np.column_stack([np.ones(len(x)), x])
        return fit(terms) if free_slope else fit(terms[:, :1], x)

    def calibration_intercept(self, method="logistic"):
        return self.line(method, free_slope=False)[0]

    def calibration_joint_intercept(self, method="logistic"):
        return self.line(method, free_slope=True)[0]

    def calibration_slope(self, method="logistic"):
        return self.cox() if method == "cox" else self.line(method, free_slope=True)[1]

    @cached_property
    def knots(self):
        x, mass = np.log(self.risk / (1 - self.risk)), self.for_calibration.mass
        reached = np.array([mass @ (x <= value) for value in x]) / mass.sum() + 1e-12
        return np.unique([x[reached >= level].min() for level in (0.05, 0.35, 0.65, 0.95)])

    def smooth(self, risks, knots=None):
        *inner, a, b = self.knots if knots is None else knots

        def spline(risk):
            x = np.log(risk / (1 - risk))

            def cube(knot):
                return np.maximum(x - knot, 0) ** 3

            bends = [cube(k) - (cube(a) * (b - k) - cube(b) * (a - k)) / (b - a) for k in inner]
            return np.column_stack([np.ones(len(x)), x, *bends])

        return 1 / (1 + np.exp(-spline(risks) @ self.logistic(spline(self.risk))))

    @cached_property
    def gaps(self):
        return abs(self.smooth(self.risk) - self.risk)

    def ici(self):
        return np.average(self.gaps, weights=self.population)

    def gap_quantile(self, level):
        order = np.argsort(self.gaps)
        rows = self.population[order] / self.population[self.population > 0].min()
        start, ends = level * (rows.sum() - 1), rows.cumsum()
        shares = np.minimum(ends, start + 1) - np.maximum(ends - rows, start)
        return self.gaps[order] @ shares.clip(0)

    def e50(self):
        return self.gap_quantile(0.5)

    def e90(self):
        return self.gap_quantile(0.9)

    def emax(self):
        return self.gap_quantile(1)

    def observed_in(self, members):
        own_curve = self.covariates is None and self.supplied is None and len(self.strata) == 1
        own_curve &= not self.grouped
        rule = "control" if self.ends_at_horizon else "unknown"
        alone = replace(self, weight=self.weight * members, censored_at_horizon=rule)
        if not alone.is_followed(alone.weight > 0):
            return np.nan
        mass = (alone if own_curve else self).mass * members
        return mass @ self.case / mass.sum()

    def ece(self, bins):
        total, which = 0, np.searchsorted(bins[1:-1], self.risk, "right")
        for members in (which == k for k in np.unique(which[self.weight > 0])):
            weight = self.population * members
            total += abs(self.observed_in(members) * weight.sum() - weight @ self.risk)
        return total / self.population.sum()


def standard_error(influence, cluster=None):
    if cluster is not None:
        influence = np.array([influence[cluster == k].sum() for k in np.unique(cluster)])
    return np.sqrt(influence @ influence * len(influence) / (len(influence) - 1))


def cell(
    frame,
    risk,
    horizon,
    *,
    weighted=False,
    stratified=False,
    cox=False,
    delayed=False,
    grouped=False,
    **others,
):
    whole = Cell(
        time=frame["time"].to_numpy(),
        event=frame["event"].to_numpy(),
        risk=frame[risk].to_numpy(),
        horizon=horizon,
        weight=frame["w"].to_numpy().astype(float) if weighted else np.ones(frame.height),
        stratum=frame["s"].to_numpy() if stratified else np.zeros(frame.height),
        covariates=frame.select("z", "s").to_numpy().astype(float) if cox else None,
        entry=frame["entry"].to_numpy() if delayed else None,
        **others,
    )
    return whole.in_risk_groups() if grouped else whole
