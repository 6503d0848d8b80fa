"""How often a report's summary says each thing: `python benchmarks/sentences.py [--studies N]`.

Each line simulates studies with a known truth, and counts the summaries that have a sentence. The
last table checks the numbers of subjects that the summary says it would take.
"""

import argparse
import re
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl

import polars_horizon as ph

RISK = pl.col("risk")
LOGIT = (RISK / (1 - RISK)).log()
DIFFERS = "ompared with|lead over every other"
EQUALS = ["a", "b", "c"]
MARGINS = {"auc": 0.05, "oe_ratio": 0.1, "calibration_slope": 0.1}


def study(n, seed, dependence=0.0):
    """`risk` is the true one at 3 years. Models `a` to `g` are equally good, and worse than it."""
    random = np.random.default_rng(seed)
    x = random.normal(size=n)
    event_time = random.exponential(10 * np.exp(-x))
    dropout = random.exponential(np.exp(-dependence * x) / 0.08)
    seen = {"risk": x} | {name: (x + random.normal(size=n)) / 2 for name in "abcdefg"}
    return pl.DataFrame(
        {"id": range(n), "site": np.arange(n) % 6, "ward": np.arange(n) // 6 % 5}
        | {"time": np.minimum(event_time, dropout), "event": event_time <= dropout}
        | {name: -np.expm1(-0.3 * np.exp(value)).clip(-0.9999) for name, value in seen.items()}
    )


def at_landmarks(frame):
    return pl.concat(frame.with_columns(landmark=k / 2) for k in range(5))


# The frame of a seed, the report's arguments, and the sentence that is counted.
FALSE = {
    "Two equal models": (lambda s: study(400, s), {"risk": ["a", "b"]}, DIFFERS),
    "Three, at five landmarks, with net benefit": (
        lambda s: at_landmarks(study(500, s)),
        {"risk": EQUALS, "landmark": "landmark", "thresholds": 0.3},
        DIFFERS,
    ),
    "Three, and six equal subgroups": (
        lambda s: study(1200, s),
        {"risk": EQUALS, "across": "site"},
        DIFFERS,
    ),
    "Six subgroups that share five clusters": (
        lambda s: study(1200, s),
        {"across": "site", "cluster": "ward"},
        DIFFERS,
    ),
    "Three, pooled over six centres": (
        lambda s: study(1200, s),
        {"risk": EQUALS, "pool": ph.RandomEffects("site")},
        DIFFERS,
    ),
    "Seven, against a reference": (
        lambda s: study(400, s),
        {"risk": list("abcdefg"), "reference": "a"},
        DIFFERS,
    ),
    "A right model is called miscalibrated": (
        lambda s: study(400, s),
        {},
        "(?<!possibly )(predicts too|gives risks)",
    ),
    "A study of 130 is reassured": (lambda s: study(130, s), {}, "found nothing"),
}
TRUE = {
    "A better model": (lambda s: study(400, s), {"risk": ["a", "risk"]}, "risk has a higher AUC"),
    "Risks a third too low": (
        lambda s: study(600, s),
        {"risk": RISK / 1.5},
        "model predicts too few",
    ),
    "A slope of 2/3": (
        lambda s: study(1000, s),
        {"risk": 1 / (1 + (-1.5 * LOGIT).exp())},
        "model gives risks that are too extreme",
    ),
    "One centre of six with half the risks": (
        lambda s: study(1800, s).with_columns(RISK / pl.when(site=2).then(2).otherwise(1)),
        {"by": "site"},
        r"\(2\), too few events",
    ),
    "Noise does not help decisions": (
        lambda s: study(600, s),
        {"risk": RISK.shuffle(1), "thresholds": 0.25},
        "no clear gain|does worse",
    ),
    "Censoring that follows the risk": (lambda s: study(3000, s, 1), {}, "That moves the"),
}


def summary(frame, **options):
    """The first page's HTML. No figure is drawn, since that would take most of the time."""
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch("polars_horizon._plot.renderer.renderer"),
        mock.patch("polars_horizon._report.page.Figures"),
    ):
        page = ph.report(frame, Path(folder, "report.html"), horizon=3, **options)
        return page.read_text(encoding="utf-8").split("</section>")[0]


def rates(title, scenarios, count):
    print(f"\n| {title} | Of {count:,} summaries |\n|---|--:|")
    for name, (frame, options, sentence) in scenarios.items():
        said = [bool(re.search(sentence, summary(frame(s), **options))) for s in range(count)]
        print(f"| {name} | {np.mean(said):.1%} |", flush=True)


def sizes(count):
    """Run studies of the size that a pilot's summary asks for, and see how far they stray."""
    print("\n| Pilot | Measure | Subjects asked for: median (10% to 90%) | Within the margin |")
    print("|--:|---|--:|--:|")
    truth = study(2_000_000, 0).horizon.evaluate(list(MARGINS), horizon=3)
    truth = dict(truth["metric", "estimate"].iter_rows())
    for pilot in (300, 1500):
        texts = (summary(study(pilot, seed)) for seed in range(1, count + 1))
        asked = [re.findall(r"about (\d+) subjects", text.replace(",", "")) for text in texts]
        for (metric, margin), wanted in zip(MARGINS.items(), np.array(asked, int).T, strict=True):
            studies = pl.concat(
                study(n, 10**6 + k).with_columns(study=k) for k, n in enumerate([*wanted] * 5)
            )
            found = studies.horizon.evaluate(metric, horizon=3, by="study")["estimate"]
            within = ((found - truth[metric]).abs() <= margin).mean()
            low, median, high = np.quantile(wanted, [0.1, 0.5, 0.9])
            print(
                f"| {pilot} | {metric} | {median:,.0f} ({low:,.0f} to {high:,.0f}) | {within:.1%} |"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000, help="for each false sentence")
    count = parser.parse_args().studies
    rates("False", FALSE, count)
    rates("True", TRUE, max(count // 5, 1))
    sizes(max(count // 5, 1))
