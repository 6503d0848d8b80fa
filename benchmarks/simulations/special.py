"""Studies that the grid cannot hold, because models are fitted or chosen within each data set."""

import numpy as np
import polars as pl
from scipy.special import expit

import polars_horizon as ph

from .truth import true_value
from .world import ALIKE, DENSITY, World, Z


def holds(rows, truth, prefix=""):
    inside = pl.lit(truth).is_between(prefix + "lower", prefix + "upper")
    return rows.select(inside.fill_null(False).mean()).item()


def cross_validation(count, n=200):
    """Five folds. Each refits least squares on five markers of pure noise, so the AUC is 0.5."""
    random, parts = np.random.default_rng(1), []
    for data_set in range(count):
        case = (random.random(n) < 0.3).astype(float)
        markers = np.column_stack([np.ones(n), random.normal(size=(n, 5))])
        for run in range(3):
            fold, score = random.permutation(n) % 5, np.empty(n)
            for k in range(5):
                fit = np.linalg.lstsq(markers[fold != k], case[fold != k], rcond=None)[0]
                score[fold == k] = markers[fold == k] @ fit
            columns = {"id": np.arange(n), "outcome": case, "risk": score, "fold": fold}
            parts.append(pl.DataFrame(columns | {"run": run, "data_set": data_set}))
    runs, options = pl.concat(parts), {"by": "data_set", "ci": 0.95}
    once = runs.filter(run=0)
    return {
        "Folds fitted on noise, `ph.Folds`": holds(
            ph.auc(once, pool=ph.Folds("fold"), **options), 0.5
        ),
        "The same, three runs": holds(ph.auc(runs, pool=ph.Folds("fold", "run"), **options), 0.5),
        "The same, `ph.Mean`": holds(ph.auc(once, pool=ph.Mean("fold"), **options), 0.5),
    }


def imputed_predictor(count, n=500, imputations=20):
    """40% lack the predictor. It is drawn from a bootstrap of those with the same outcome."""
    random, parts = np.random.default_rng(2), []
    for data_set in range(count):
        risk = expit(random.normal(size=n) - 1)
        case, lacks = random.random(n) < risk, random.random(n) < 0.4
        filled = np.tile(risk, (imputations, 1))
        for row in filled:
            for alike in (case, ~case):
                donors = random.choice(risk[alike & ~lacks], (alike & ~lacks).sum())
                row[alike & lacks] = random.choice(donors, (alike & lacks).sum())
        draw, subject = np.indices(filled.shape).reshape(2, -1)
        columns = {
            "id": subject,
            "outcome": case[subject],
            "risk": filled.ravel(),
            "draw": draw + 1,
        }
        parts.append(pl.DataFrame(columns | {"data_set": data_set}))
    cases, others = DENSITY * expit(Z - 1), DENSITY * expit(1 - Z)
    truth = cases @ (others.cumsum() - others / 2) / cases.sum() / others.sum()
    frame, options = pl.concat(parts), {"by": "data_set", "ci": 0.95}
    return {
        "An imputed predictor, `ph.Imputations`": holds(
            ph.auc(frame, pool=ph.Imputations("draw"), **options), truth
        ),
        "The same, as `repeat`": holds(ph.auc(frame, repeat="draw", **options), truth),
    }


def shared_clusters(count, n=900):
    """Six subgroups that do not differ share five clusters that do."""
    random = np.random.default_rng(3)
    data_set, subject = np.indices((count, n)).reshape(2, -1)
    score, effect = random.normal(size=count * n) - 1, random.normal(0, 0.4, (count, 5))
    case = random.random(count * n) < expit(score + effect[data_set, subject % 5])
    columns = {"outcome": case, "risk": expit(score), "group": subject % 6, "centre": subject % 5}
    rows = pl.DataFrame(columns | {"data_set": data_set}).horizon.compare(
        ["auc", "brier", "oe_ratio"],
        across="group",
        cluster="centre",
        by="data_set",
        band=["group", "metric"],
    )
    quiet = rows.group_by("data_set").agg(pl.lit(0).is_between("band_lower", "band_upper").all())
    return {"A band over subgroups that share five clusters": quiet["literal"].mean()}


def leaderboard(count, n=500, models=20):
    """Equally good models, which is the hardest case: each of them is a best one."""
    random, world = np.random.default_rng(4), World("censored", 100)
    z = random.normal(size=count * n)
    scores = {f"m{k}": z + 0.5 * random.normal(size=len(z)) for k in range(models)}
    frame = pl.DataFrame(
        world.follow_up(random, z, 0, 1) | scores | {"data_set": np.arange(len(z)) // n}
    )
    board = frame.horizon.leaderboard(risk=list(scores), horizon=1, by="data_set")
    truth = true_value(ph.Metric("auc"), world, ALIKE, "b", 1.0)
    return {
        "A best model of 20 is kept": board["may_be_best"].mean(),
        "The winner's band": holds(board.filter(rank=1), truth, "band_"),
        "The winner's plain interval": holds(board.filter(rank=1), truth),
    }


SPECIAL = [cross_validation, imputed_predictor, shared_clusters, leaderboard]
