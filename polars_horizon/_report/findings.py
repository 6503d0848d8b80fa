"""The summary's sentences on who was studied, how precisely, and what is left out."""

from __future__ import annotations

from typing import NamedTuple

import polars as pl

from .._inference.intervals import level_of
from .._inference.student import normal_quantile
from .._plot.text import number
from .analysis import Analysis
from .call import matching
from .words import (
    about,
    capital,
    counted,
    key_values,
    level,
    listed,
    metric_noun,
    names,
    sentence,
    settings,
    where,
)

ENOUGH = 100  # Events, and non-events.
IS_SMALL = pl.min_horizontal("n_cases", "n_controls") < ENOUGH
MARGINS = {"auc": 0.05, "oe_ratio": 0.1, "calibration_slope": 0.1}


class Point(NamedTuple):
    text: str
    remedy: str = ""  # For whoever runs the report, and not for its paper. Code is in backticks.


def studied(analysis: Analysis) -> list[str]:
    """What became of each cohort by the last horizon. Later events are not scored."""
    cohorts = matching(analysis.shown, analysis.last_horizon).with_columns(_whole=0)
    cohorts = cohorts.unique([*analysis.cohort_keys, "_whole"], keep="first", maintain_order=True)
    places = settings(analysis, cohorts, but=[analysis.horizon or ""])
    end = where(analysis, cohorts, but=analysis.cohort_keys).replace("at", "By", 1)
    if analysis.landmark:
        end += " from there"
    sentences = []
    for place, row in zip(places, cohorts.iter_rows(named=True), strict=True):
        who = counted(row["n"], analysis.row_noun.removesuffix("s"))
        if analysis.has_clusters:
            who += f" in {counted(row['n_clusters'], 'cluster')}"
        elif analysis.repeats_subjects:
            who += f" for {counted(row['n_clusters'], 'subject')}"
        if row["n_dropped"]:
            who += f", after dropping {row['n_dropped']:,} with missing values"
        others = {
            "had a competing event": row["n_competing"],
            "were censored": row["n_censored"],
            "entered too late to be scored": row.get("n_not_entered", 0),
        }
        free = row["n"] - row["n_cases"] - sum(others.values())
        fates = ["had the event", f"{free:,} were free of it"]
        fates += [f"{count:,} {fate}" for fate, count in others.items() if count]
        sentences.append(capital(sentence(f"{place} there are" if place else "the study has", who)))
        which = f"of these {analysis.row_noun}"
        sentences.append(capital(sentence(end, f", {row['n_cases']:,}", which, listed(fates))))
    return sentences


def moved(analysis: Analysis, figure: pl.DataFrame) -> str:
    """Both values, so that the reader can match the table to what other software gives."""
    metric, plain, ours = figure["metric", "estimate", "_other"].row(0)
    return f"{metric_noun(metric)} {about(analysis, figure)} from {number(plain)} to {number(ours)}"


def sizes(analysis: Analysis) -> pl.DataFrame:
    """The rows that count each setting's events and non-events, where it has an estimate."""
    return analysis.scores.filter(metric="auc").drop_nulls("estimate")


def precision(analysis: Analysis) -> list[str]:
    found = []
    # Too few are a warning. Counts of predictions may hide too few.
    if (large := sizes(analysis).remove(IS_SMALL)).height and not analysis.repeats_subjects:
        usual = f"The study has the usual minimum of {ENOUGH} events and {ENOUGH} non-events"
        found.append(sentence(usual, where(analysis, large)))
    if analysis.ci is None:
        return found
    # A standard error shrinks with the root of the sample size.
    z = normal_quantile(level_of(analysis.ci))
    margin = pl.col("metric").replace_strict(MARGINS, default=None)
    final = analysis.final_scores.with_columns(
        _needed=(pl.col("n") * (z * pl.col("se") / margin) ** 2).round_sig_figs(2),
        _place=pl.Series(settings(analysis, analysis.final_scores)),
    )
    for rows in final.filter(pl.col("_needed") > 0).partition_by("_place"):
        parts = []
        for metric, within in MARGINS.items():
            if (own := rows.filter(metric=metric)).height:
                ends = dict.fromkeys(f"{n:,.0f}" for n in own["_needed"].sort()[[0, -1]])
                count = f"about {' to '.join(ends)} {analysis.row_noun}"
                parts.append(f"{count} to estimate the {metric_noun(metric)} to \u00b1{within}")
        needs = f", a study like this one needs {listed(parts)}, with {level(analysis)} confidence"
        found.append(capital(sentence(rows["_place"][0], needs)))
    return found


def left_out(analysis: Analysis) -> list[Point]:
    found = []
    if analysis.lacks_probabilities:
        text = f"Calibration, the Brier score and net benefit. {analysis.lacks_probabilities}"
        found.append(Point(text, "Pass a probability for each horizon as `risk`."))
    elif not analysis.thresholds:
        text = "Net benefit, so the report does not say whether a model helps in decisions."
        found.append(Point(text, "Pass the risks at which one would treat as `thresholds`."))
    lacking = {
        "intervals": analysis.lacks_intervals,
        "comparisons": analysis.n_models > 1,
        "intervals for averages": analysis.average and analysis.ci,
    }
    if not analysis.design.paired and any(lacking.values()):
        what = capital(listed(name for name, is_lacking in lacking.items() if is_lacking))
        text = f"{what}. Without a subject id, predictions cannot be matched to each other."
        found.append(Point(text, "Name the subject's column in `id`."))
    if "subgroups" in analysis.detail:
        found.append(Point("An overall result. The subgroups differ in their models or horizons."))
    for what, keys in analysis.detail.items():
        shown = key_values(analysis, keys[:, 0]) if keys.width == 1 else names(keys, keys.columns)
        total = analysis.diagnosis[keys.columns].n_unique()
        found.append(Point(f"Detail is for {len(shown)} of the {total:,} {what}: {listed(shown)}."))
    return found
