"""The cells of the grid, which cover every pair of levels of its factors."""

from itertools import combinations, product
from typing import NamedTuple

import polars_horizon as ph
from polars_horizon._metrics import METRICS

from .world import OUTCOMES, SUBJECTS, World

OF_ONE_COHORT = ["alone", "difference", "average", "band"]
OF_SEVERAL = ["across", "Mean", "Folds", "RandomEffects", "Imputations"]


class Cell(NamedTuple):
    way: str
    outcome: str
    events: int  # in a cohort of average size
    cohorts: int  # or imputations
    differ: bool  # whether cohorts, or else clusters or subjects, really differ
    clusters: str

    @property
    def world(self):
        return World(self.outcome, self.events)

    def __str__(self):
        several = f" x {self.cohorts}" if self.way in OF_SEVERAL else ""
        kind = "different" if self.differ else "alike"
        size = f"{self.events} events{several}"
        return f"{self.way}, {self.outcome}, {size}, {kind}, {self.clusters} clusters"


def every_cell():
    levels = OUTCOMES, SUBJECTS, [1, 3, 10, 30], [False, True], ["no", "few", "many"]
    for cell in map(Cell._make, product(OF_ONE_COHORT + OF_SEVERAL, *levels)):
        has_horizons = cell.way != "average" or cell.outcome != "binary"
        if (cell.cohorts > 1) == (cell.way in OF_SEVERAL) and has_horizons:
            yield cell


def pairs(cell):
    return set(combinations(enumerate(cell), 2))


def grid():
    """Each cell is the one that adds the most pairs, and then the cheapest."""
    candidates = {cell: pairs(cell) for cell in every_cell()}
    # Many small cohorts are where pooling goes wrong, so those cells are never left out.
    chosen = [
        Cell("RandomEffects", "binary", 2, 30, False, "no"),
        Cell("RandomEffects", "censored", 10, 30, True, "no"),
        Cell("RandomEffects", "binary", 30, 30, False, "no"),
    ]
    left = set().union(*candidates.values()).difference(*map(pairs, chosen))
    while left:
        best = max(candidates, key=lambda c: (len(candidates[c] & left), -c.events * c.cohorts))
        chosen.append(best)
        left -= candidates[best]
    return sorted(chosen, key=lambda cell: (OF_ONE_COHORT + OF_SEVERAL).index(cell.way))


def metrics(world):
    """Every metric that has an interval. One that takes parameters must be given some here."""
    at = {"threshold": world.threshold}
    settings = {
        "partial_auc": [{"max_fpr": 0.2}],
        "incident_auc": [{"window": 0.4}],
        "calibration_slope": [{}, {"method": "pseudo"}, {"method": "cox"}],
        "calibration_intercept": [{}, {"method": "pseudo"}],
        "sensitivity": [at, {"specificity": 0.8}],
        "specificity": [at, {"sensitivity": 0.8}],
        "ppv": [at, {"top": 0.05}],
        "lift": [{"top": 0.2}],
        "cutoff": [{"top": 0.2}],
        **{name: [at] for name in ("npv", "flagged", "net_benefit", "net_benefit_gain")},
    }
    for name, definition in METRICS.items():
        for given in settings.get(name, [{}]) if definition.interval != "none" else []:
            one_event = name == "antolini_c" or given.get("method") == "cox"
            if one_event and world.outcome in ("binary", "competing"):
                continue
            if given.get("method") != "pseudo" or "entry" not in world.outcome:
                yield ph.Metric(name, **given)
