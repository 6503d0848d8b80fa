"""How often 95% intervals hold the truth: `python benchmarks/intervals.py [SUITE ...]`.

Event times are exponential with rate 0.1 exp(x), and censoring with rate 0.08. Models see x
through noise. The truth is computed by numerical integration, without this package.
"""

import argparse

import numpy as np
import polars as pl

import polars_horizon as ph

HORIZONS = [1.0, 3.0, 5.0]
NOISE = {"a": 0.5, "b": 1.0, "twin": 1.0}
RISK = {model: {h: f"{model}{h}" for h in HORIZONS} for model in NOISE}
TRAPEZOID = np.array([0.25, 0.5, 0.25])


def risk(x, horizon):
    return -np.expm1(-0.1 * horizon * np.exp(x))


def true_scores(noise, horizon):
    x, seen = np.linspace(-8, 8, 801)[:, None], np.linspace(-12, 12, 4801)
    density = np.exp(-(x**2) / 2 - ((seen - x) / noise) ** 2 / 2)
    density /= density.sum()
    cases, controls = (density * risk(x, horizon)).sum(0), (density * (1 - risk(x, horizon))).sum(0)
    predicted = risk(seen / (1 + noise**2), horizon)
    return {
        "auc": cases @ (controls.cumsum() - controls / 2) / cases.sum() / controls.sum(),
        "brier": cases @ (1 - predicted) ** 2 + controls @ predicted**2,
    }


TRUTH = {(model, h): true_scores(noise, h) for model, noise in NOISE.items() for h in HORIZONS}


def data_sets(count, n, seed, *, clustered=False):
    """Clustered subjects come in pairs that share x, what the models see, and their event time."""
    random, copies = np.random.default_rng(seed), 2 if clustered else 1
    units = count * n // copies
    x = random.normal(size=units)
    columns = {"event_time": random.exponential(10 * np.exp(-x)), "unit": np.arange(units)}
    for model, noise in NOISE.items():
        seen = (x + noise * random.normal(size=units)) / (1 + noise**2)
        columns |= {name: risk(seen, h) for h, name in RISK[model].items()}
    frame = pl.DataFrame({name: np.repeat(values, copies) for name, values in columns.items()})
    dropout = pl.lit(random.exponential(1 / 0.08, frame.height))
    return frame.with_columns(
        time=pl.min_horizontal("event_time", dropout),
        event=pl.col("event_time") <= dropout,
        data_set=pl.int_range(pl.len()) // n,
    )


def holds(truth, prefix=""):
    """A missing interval counts as a miss."""
    return pl.lit(truth).is_between(f"{prefix}lower", f"{prefix}upper").fill_null(False)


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


def rate(rows, condition):
    return f"{rows.select(condition).to_series().mean():.1%}"


def followed(random, x, **columns):
    """Subjects with the true x, and their follow-up."""
    event_time, dropout = random.exponential(10 * np.exp(-x)), random.exponential(1 / 0.08, len(x))
    follow_up = {"time": np.minimum(event_time, dropout), "event": event_time <= dropout}
    return pl.DataFrame(follow_up | columns)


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
    controls, predicted = density - cases, chance(grid)
    truth = {
        "auc": cases @ (controls.cumsum() - controls / 2) / cases.sum() / controls.sum(),
        "brier": cases @ (1 - predicted) ** 2 + controls @ predicted**2,
        "oe_ratio": cases.sum() / (density @ predicted),
    }
    found, options = {}, {"outcome": "y", "cluster": "centre", "by": "data_set"}
    for way, ci in (("", 0.95), (", bootstrap", ph.Bootstrap(replicates=200))):
        scores = frame.horizon.evaluate(list(truth), ci=ci, **options)
        for metric, name in (("auc", "AUC"), ("brier", "Brier"), ("oe_ratio", "O/E")):
            found[name + way] = rate(scores.filter(metric=metric), holds(truth[metric]))
    return found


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
    return {
        title: f"{rate(result, holds(0.5))} (AUC {result['estimate'].mean():.3f})"
        for title, result in results.items()
    }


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


# Each suite has a column for each of several sizes.
SUITES = {
    "one_cohort": (one_cohort, "Subjects", (50, 150, 500, 2000)),
    "few_clusters": (few_clusters, "Clusters", (3, 5, 10)),
    "overlapping": (overlapping, "Subjects a month", (150, 600)),
    "centres": (centres, "Centres", (3, 10)),
    "cross_validation": (cross_validation, "Subjects", (200, 1000)),
    "leaderboard": (leaderboard, "Models", (2, 20, 200)),
    "gate": (gate, "Subjects", (150, 500, 2000)),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    parser.add_argument("--data-sets", type=int, default=2000)
    arguments = parser.parse_args()
    for name in arguments.suites or SUITES:
        suite, unit, sizes = SUITES[name]
        results = [suite(arguments.data_sets, size) for size in sizes]
        print(f"\n| {unit} |", " | ".join(f"{size:,}" for size in sizes), "|")
        print("|---|" + "--:|" * len(sizes))
        for title in results[0]:
            print(f"| {title} |", " | ".join(result[title] for result in results), "|", flush=True)
