"""Comparing and pooling cohorts, the leaderboard and the gate."""

import numpy as np
import polars as pl

import polars_horizon as ph

from .population import NOISE, TRUTH, data_sets, followed
from .tally import holds, rate, summary


def overlapping(count, n):
    """Four months of n subjects, of whom each month replaces a sixth. Nothing drifts."""
    everyone = data_sets(count, n + n // 2, seed=n)
    place = pl.col("unit") % (n + n // 2)
    frame = pl.concat(
        everyone.filter(place.is_between(k * n // 6, k * n // 6 + n - 1)).with_columns(month=k)
        for k in range(4)
    )
    found = {}
    options = {"risk": "a3.0", "horizon": 3, "id": "unit", "by": "data_set", "ci": 0.95}
    for metric, name in (("auc", "AUC"), ("brier", "Brier")):
        drift = frame.horizon.compare(metric, across="month", reference=0, band="month", **options)
        mean = frame.horizon.evaluate(metric, pool=ph.Mean("month"), **options)
        found |= {
            f"{name} difference between months": rate(drift, holds(0.0)),
            f"{name} band over those": rate(drift, holds(0.0, "band_").all().over("data_set")),
            f"{name} mean of months": rate(mean, holds(TRUTH["a", 3][metric])),
        }
    return found


def centres(count, k):
    """Centres of 300 that do not differ."""
    frame = data_sets(count, 300 * k, seed=k).with_columns(centre=pl.col("unit") % k)
    pool = ph.RandomEffects("centre")
    pooled = frame.horizon.auc("a3.0", horizon=3, by="data_set", ci=0.95, pool=pool)
    return {"AUC by random effects": rate(pooled, holds(TRUTH["a", 3]["auc"]))}


def cross_validation(count, n):
    """Five folds. Each refits least squares on five markers of pure noise, so the AUC is 0.5."""
    random, parts = np.random.default_rng(n), []
    for data_set in range(count):
        subjects = followed(random, random.normal(size=n), id=np.arange(n))
        case = (subjects["event"] & (subjects["time"] <= 3)).to_numpy().astype(float)
        markers = np.column_stack([np.ones(n), random.normal(size=(n, 5))])
        for run in range(5):
            fold, score = random.permutation(n) % 5, np.empty(n)
            for k in range(5):
                fit = np.linalg.lstsq(markers[fold != k], case[fold != k], rcond=None)[0]
                score[fold == k] = markers[fold == k] @ fit
            parts.append(subjects.with_columns(risk=score, fold=fold, run=run, data_set=data_set))
    runs, options = pl.concat(parts), {"horizon": 3, "by": "data_set", "ci": 0.95}
    results = {
        "Mean over folds": runs.filter(run=0).horizon.auc(pool=ph.Mean("fold"), **options),
        "Mean over folds of 5 runs": runs.horizon.auc(pool=ph.Mean(["run", "fold"]), **options),
        "Folds thrown together": runs.filter(run=0).horizon.auc(**options),
    }
    return {title: summary(result, 0.5) for title, result in results.items()}


def leaderboard(count, models, n=500):
    """Equally good models, which is the hardest case: each of them is a best one."""
    random, boards = np.random.default_rng(models), []
    for first in range(0, count, 50):
        data_set = np.arange(first * n, min(first + 50, count) * n) // n
        x = random.normal(size=len(data_set))
        scores = {f"m{k}": x + NOISE["b"] * random.normal(size=len(x)) for k in range(models)}
        frame = followed(random, x, data_set=data_set, **scores)
        boards.append(frame.horizon.leaderboard(risk=list(scores), horizon=3, by="data_set"))
    board, truth = pl.concat(boards), TRUTH["b", 3]["auc"]
    return {
        "A best model is kept": rate(board, pl.col("may_be_best")),
        "The winner's band holds": rate(board.filter(rank=1), holds(truth, "band_")),
        "The winner's plain interval holds": rate(board.filter(rank=1), holds(truth)),
    }


def gate(count, n):
    """A model that is worse than the reference by exactly the margin."""
    frame, found = data_sets(count, n, seed=n), {}
    options = {"risk": {"a": "a3.0", "b": "b3.0"}, "horizon": 3, "by": "data_set"}
    for metric, name in (("auc", "AUC"), ("brier", "Brier")):
        margin = abs(TRUTH["a", 3][metric] - TRUTH["b", 3][metric])
        result = frame.horizon.compare(metric, reference="a", margin=margin, **options)
        found[f"{name} passes at the margin"] = rate(result, pl.col("passes"))
    return found
