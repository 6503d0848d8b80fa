"""The first page: who was studied, and how each model did."""

from __future__ import annotations

from dataclasses import replace

import polars as pl

from .._inference.pools import RandomEffects
from .._plot.text import in_units, key_text
from . import findings
from .analysis import Analysis, net_benefit
from .blocks import Block, Paragraph, Points, Section, Table
from .follow_up import follow_up
from .tables import estimate, estimates_table
from .words import (
    capital,
    counted,
    listed,
    names,
    percent,
    quoted,
    sentence,
    settings,
    threshold_text,
    times,
    with_intervals,
)


def summary(analysis: Analysis) -> Section:
    blocks: list[Block] = [Paragraph(" ".join(_studied(analysis) + _merged(analysis)))]
    blocks.append(_performance(analysis))
    lists = [
        Points("Between models", findings.between_models(analysis)),
        Points("Between cohorts", findings.between_cohorts(analysis)),
        Points("Needs a look", concerns := findings.concerns(analysis), warns=True),
        Points("Needs a look", [] if concerns else ["The checks found nothing in what is shown."]),
    ]
    blocks += [points for points in lists if points.entries]
    if left_out := _left_out(analysis):
        blocks.append(Points("Left out", left_out))
    return Section("Summary", blocks)


def _studied(analysis: Analysis) -> list[str]:
    design, keys = analysis.design, [*analysis.cohort_keys, "_whole"]
    cohorts = analysis.shown.with_columns(_whole=0).unique(keys, keep="first", maintain_order=True)
    cohorts = cohorts.join(
        follow_up(analysis.whole), keys, "left", nulls_equal=True, maintain_order="left"
    )
    medians, unit = in_units(cohorts["median_follow_up"], analysis.unit)
    medians = key_text(medians.round_sig_figs(3), unit)
    places = settings(analysis, cohorts, but=[analysis.horizon or ""])
    sentences = []
    for place, median, row in zip(places, medians, cohorts.iter_rows(named=True), strict=True):
        n, units, events, others = (
            row[f"n_{n}"] or 0 for n in ("rows", "units", "events", "others")
        )
        who = counted(n, "subject")
        if analysis.repeats_subjects:
            who = f"{counted(n, 'prediction')} for {counted(units, 'subject')}"
        elif "cluster" in design.subject:
            who += f" in {counted(units, 'cluster')}"
        ends = counted(events, "event")
        if design.competing:
            ends += f" and {counted(others, 'competing event')}"
        ends += " (counted once for each prediction)" * analysis.repeats_subjects
        text = f"{place} there are" if place else "the validation has"
        text = f"{capital(text)} {who}, with {ends}"
        if not design.binary and row["median_follow_up"] is not None:
            text += f" over a median follow-up of {median}"
        sentences.append(sentence(text))
    return sentences


def _merged(analysis: Analysis) -> list[str]:
    apart = {column.name for column in analysis.cohorts.apart}
    merged = [
        f"{counted(result[grouping.names].n_unique(), 'cohort')} by {quoted(grouping.names)}"
        for grouping, result in analysis.by_cohort
        if not set(grouping.names) <= apart
    ]
    sentences = [f"They fall into {listed(merged)}."] * bool(merged)
    if pool := analysis.cohorts.pool:
        how = "pooled by random effects" if isinstance(pool, RandomEffects) else "means"
        sentences.append(
            f"The estimates below are {how} over {quoted(analysis.cohorts.pooled_names)}."
        )
    elif sentences:
        sentences.append("The estimates below are for all of them together.")
    return sentences


def _performance(analysis: Analysis) -> Table:
    scores, thresholds = analysis.scores, analysis.summary_thresholds
    horizons = scores[analysis.horizon] if analysis.horizon else [None] * scores.height
    places = settings(analysis, scores)
    headings: dict[str, str] = {}
    rows = zip(places, horizons, scores.iter_rows(named=True), strict=True)
    # A model that lacks some risks has no observed risk either.
    for place, horizon, row in sorted(rows, key=lambda found: found[2]["estimate"] is not None):
        if row["metric"] == "observed_risk":
            risk = estimate(row, text=percent)
            facts = (
                [counted(row["n_cases"], "event")] if place and not analysis.cohorts.pool else []
            )
            if analysis.design.mature and facts:
                facts[0] += f" among the {row['n']:,} followed that long"
            facts += [f"observed risk {risk.text}" + f" ({risk.detail})" * bool(risk.detail)]
            if thresholds:
                facts += [f"net benefit at a threshold of {threshold_text(thresholds[horizon])}"]
            headings[place] = f"{place}: " * bool(place) + ", ".join(facts)

    spans = {"Discrimination": ["auc", *analysis.concordance]}
    if thresholds:
        own = pl.Series([net_benefit(thresholds[horizon]) for horizon in horizons])
        title = pl.when(pl.col("metric") == own).then(pl.lit("Net benefit")).otherwise("metric")
        scores = scores.with_columns(metric=title)
        spans["Calibration"] = ["oe_ratio", "calibration_slope"]
        spans |= {"Overall": ["brier"], "Utility": ["Net benefit"]}
    caption = f"Performance{with_intervals(analysis, scores)}. Discrimination is 0.5 by chance."
    if thresholds:
        caption += " Calibration is ideal at 1. A lower Brier score is better."
        caption += " Treating nobody has a net benefit of 0."
        caption += " The threshold is set near the observed risk." * (
            not analysis.listed_thresholds
        )
    table = estimates_table(
        caption,
        scores,
        [headings[place] for place in places],
        {"Model": names(scores, analysis.model_keys)},
        [metric for metrics in spans.values() for metric in metrics],
    )
    return replace(table, spans={title: len(metrics) for title, metrics in spans.items()})


def _left_out(analysis: Analysis) -> list[str]:
    unpaired = "Without a subject id, predictions cannot be matched across models or horizons."
    entries = []
    if analysis.lacks_probabilities:
        entries += [f"Calibration, the Brier score and net benefit. {analysis.lacks_probabilities}"]
    if not analysis.design.paired:
        lacking = ["intervals"] * analysis.lacks_intervals + ["comparisons"] * (
            analysis.n_models > 1
        )
        lacking += ["intervals for averages"] * bool(analysis.average and analysis.ci)
        entries += [f"{capital(listed(lacking))}. {unpaired}"] * bool(lacking)
    if "cohorts" in analysis.detail:
        entries += ["An overall result. The cohorts differ in their models or horizons."]
    for what, keys in analysis.detail.items():
        is_time = what in ("horizons", "landmarks")
        shown = times(analysis, keys.to_series()) if is_time else names(keys, keys.columns)
        total = analysis.diagnosis[keys.columns].n_unique()
        entries.append(f"Detail is for only {len(shown)} of the {total:,} {what}: {listed(shown)}.")
    return entries
