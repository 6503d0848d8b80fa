"""The AUC and Brier score of one cohort, alone and in clusters."""

import numpy as np
import polars as pl

import polars_horizon as ph

from .population import HORIZONS, RISK, TRUTH, data_sets, true_scores
from .tally import holds, rate

TRAPEZOID = np.array([0.25, 0.5, 0.25])


def one_cohort(count, n):
    frame, found = data_sets(count, n, seed=n), {}
    options = {"risk": RISK, "by": "data_set", "ci": 0.95}
    scores = frame.horizon.evaluate(band=True, **options).filter(model="a")
    averages = frame.horizon.evaluate(average=ph.Uniform(), **options).filter(model="a")
    differences = frame.horizon.compare(["auc", "brier"], reference="b", **options).filter(
        horizon=3
    )
    pairs = data_sets(count, n, seed=n + 1, clustered=True)
    for metric, name in (("auc", "AUC"), ("brier", "Brier")):
        curve = np.array([TRUTH["a", h][metric] for h in HORIZONS])
        own, contrasts = scores.filter(metric=metric), differences.filter(metric=metric)
        shares = {
            f"at {h:g}": own.filter(horizon=h).select(holds(t))
            for h, t in zip(HORIZONS, curve, strict=True)
        }
        inside = holds(pl.Series(np.tile(curve, count)), "band_")
        shares["band"] = own.with_columns(inside=inside).select(
            pl.col("inside").all().over("data_set")
        )
        shares["time average"] = averages.filter(metric=metric).select(holds(TRAPEZOID @ curve))
        gap = TRUTH["a", 3][metric] - TRUTH["b", 3][metric]
        shares["difference at 3"] = contrasts.filter(model="a").select(holds(gap))
        for title, cluster in (
            ("in pairs, with `cluster`", "unit"),
            ("in pairs, without it", None),
        ):
            paired = pairs.horizon.evaluate(
                metric, risk="a3.0", horizon=3, by="data_set", ci=0.95, cluster=cluster
            )
            shares[f"at 3, {title}"] = paired.select(holds(curve[1]))
        shares["test of equal models: rejections"] = contrasts.filter(model="twin").select(
            pl.col("p_value") < 0.05
        )
        found |= {
            f"{name} {title}": f"{share.mean().item():.1%}" for title, share in shares.items()
        }
    cases = scores.group_by("horizon").agg(pl.col("n_cases").mean()).sort("horizon")["n_cases"]
    return {"Mean cases by 1, 3, 5": ", ".join(f"{count:.0f}" for count in cases)} | found


def few_clusters(count, clusters):
    """Centres of 150 with a binary outcome, and a centre effect of 0.4 on the logit."""
    random, n = np.random.default_rng(clusters), count * clusters * 150
    x, centre = random.normal(size=n), np.arange(n) // 150
    effect = 0.4 * random.normal(size=count * clusters)[centre]

    def chance(logit):
        return 1 / (1 + np.exp(1 - logit))

    frame = pl.DataFrame(
        {
            "y": random.random(n) < chance(x + effect),
            "risk": chance(x),
            "centre": centre,
            "data_set": centre // clusters,
        }
    )
    grid = np.linspace(-8, 8, 1601)
    density = np.exp(-(grid**2) / 2) / np.exp(-(grid**2) / 2).sum()
    cases = density * (chance(grid[:, None] + 0.4 * grid) @ density)
    truth = true_scores(chance(grid), cases, density - cases)
    found, options = {}, {"outcome": "y", "cluster": "centre", "by": "data_set"}
    for way, ci in (("", 0.95), (", bootstrap", ph.Bootstrap(replicates=200))):
        scores = frame.horizon.evaluate(list(truth), ci=ci, **options)
        for metric, name in (("auc", "AUC"), ("brier", "Brier"), ("oe_ratio", "O/E")):
            found[name + way] = rate(scores.filter(metric=metric), holds(truth[metric]))
    return found
