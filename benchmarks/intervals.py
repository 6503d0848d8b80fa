"""How often 95% intervals hold the truth: `python benchmarks/intervals.py`.

Event times are exponential with rate 0.1 exp(x), and censoring with rate 0.08. Models see x
through noise. The truth is computed by numerical integration, without this package.
"""

import numpy as np
import polars as pl

import polars_horizon as ph

DATA_SETS, HORIZONS = 2000, [1.0, 3.0, 5.0]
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


def data_sets(n, seed, *, clustered=False):
    """Clustered subjects come in pairs that share x, what the models see, and their event time."""
    random, copies = np.random.default_rng(seed), 2 if clustered else 1
    units = DATA_SETS * n // copies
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


def coverage(n):
    frame, found = data_sets(n, seed=n), {}
    options = {"risk": RISK, "by": "data_set", "ci": 0.95}
    scores = frame.horizon.evaluate(band=True, **options).filter(model="a")
    averages = frame.horizon.evaluate(average=ph.Uniform(), **options).filter(model="a")
    differences = frame.horizon.compare(["auc", "brier"], reference="b", **options).filter(
        horizon=3
    )
    pairs = data_sets(n, seed=n + 1, clustered=True)
    for metric, name in (("auc", "AUC"), ("brier", "Brier")):
        curve = np.array([TRUTH["a", h][metric] for h in HORIZONS])
        own, contrasts = scores.filter(metric=metric), differences.filter(metric=metric)
        shares = {
            f"at {h:g}": own.filter(horizon=h).select(holds(t))
            for h, t in zip(HORIZONS, curve, strict=True)
        }
        inside = holds(pl.Series(np.tile(curve, DATA_SETS)), "band_")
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


if __name__ == "__main__":
    sizes = (50, 150, 500, 2000)
    results = [coverage(n) for n in sizes]
    print("| Subjects |", " | ".join(f"{n:,}" for n in sizes), "|\n|---|" + "--:|" * len(sizes))
    for title in results[0]:
        print(f"| {title} |", " | ".join(result[title] for result in results), "|")
