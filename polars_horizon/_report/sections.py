"""The report's sections, in order of what a reader wants to know."""

from __future__ import annotations

import polars as pl

from .._inference.pools import RandomEffects
from .._inference.weightings import EventWeighted
from .._plot.shapes import SHIFTS
from .._plot.text import metric_title
from .._results.summaries import diagnose_curve
from .analysis import Analysis
from .appendix import appendix
from .blocks import Block, Section, Table
from .call import kept
from .cohorts import cohorts
from .curves import Curves
from .figures import figure
from .methods import methods
from .summary import summary
from .tables import estimates_table, plain_table
from .words import capital, listed, metric_noun, names, settings, times, with_intervals


def sections(analysis: Analysis) -> list[Section]:
    curves = Curves(analysis)
    found = [
        summary(analysis),
        _leaderboard(analysis),
        cohorts(analysis),
        _over_landmarks(analysis),
    ]
    if not analysis.lacks_probabilities:
        found += [curves.calibration(), curves.decisions()]
    found += [curves.discrimination(), _over_horizons(analysis), _comparisons(analysis)]
    found += [Section("Methods", [methods(analysis)]), appendix(analysis, curves)]
    return [section for section in found if section.blocks]


def _leaderboard(analysis: Analysis) -> Section:
    ranking = analysis.ranking
    if ranking is None:
        return Section("Leaderboard", [])
    overall = " in all cohorts together" * isinstance(analysis.cohorts.pool, RandomEffects)
    caption = f"The models by AUC{overall}." + ("may_be_best" in ranking.columns) * (
        " One is ruled out when another leads it by more than chance allows "
        "among so many. The leader's own interval flatters it, but its band does not."
    )
    return Section("Leaderboard", [figure(analysis, caption, ranking)])


def _trend(analysis: Analysis, rows: pl.DataFrame, what: str, x: str) -> list[Block]:
    metrics = analysis.trend_metrics
    rows = pl.concat(rows.filter(metric=metric) for metric in metrics)
    caption = f"{capital(listed(map(metric_noun, metrics)))} at each {what}."
    return [figure(analysis, caption, rows, x=x)] * (rows[x].n_unique() > 1)


def _over_landmarks(analysis: Analysis) -> Section:
    if analysis.landmark is None:
        return Section("Over landmarks", [])
    rows = kept(
        analysis.trends, (keys for what, keys in analysis.detail.items() if what != "landmarks")
    )
    return Section("Over landmarks", _trend(analysis, rows, "landmark", analysis.landmark))


def _over_horizons(analysis: Analysis) -> Section:
    blocks: list[Block] = []
    if analysis.horizon and not analysis.landmark:
        blocks += _trend(analysis, analysis.trends, "horizon", analysis.horizon)
    if analysis.average:
        averages = analysis.averages
        caption = f"Averages{with_intervals(analysis, averages)}: {averages['weighting'][0]}."
        labels = {"Model": names(averages, analysis.model_keys)}
        metrics = analysis.main_metrics
        blocks.append(
            estimates_table(caption, averages, _spans(analysis, averages), labels, metrics)
        )
        if not isinstance(analysis.average, EventWeighted):
            blocks.append(_shifts(analysis))
    return Section("Over horizons", blocks)


def _spans(analysis: Analysis, averages: pl.DataFrame) -> list[str]:
    start, end = (times(analysis, averages[name]) for name in ("start", "end"))
    rows = zip(start, end, settings(analysis, averages), strict=True)
    return [f"averaged from {start} to {end} {place}".strip() for start, end, place in rows]


def _shifts(analysis: Analysis) -> Table:
    assert analysis.average is not None and analysis.horizon is not None
    scores = analysis.trends.filter(pl.col("metric").is_in(analysis.main_metrics))
    keys = [name for name in analysis.setting_keys if name in scores.columns]
    shifts = diagnose_curve(
        scores[[*keys, *analysis.model_keys, "metric", "estimate"]],
        analysis.average,
        horizon=analysis.horizon,
        model=analysis.model_keys,
    )
    titles = {"largest_step": "Largest step", "n_reversals": "Reversals", **SHIFTS}
    caption = (
        "What the averages hide: the largest step between horizons, how often a model changes "
        "places with another, and how far the average moves on fewer horizons."
    )
    labels = {
        "Model": names(shifts, analysis.model_keys),
        "Metric": [metric_title(name) for name in shifts["metric"]],
    }
    columns = {title: shifts[name] for name, title in titles.items()}
    return plain_table(caption, settings(analysis, shifts), labels, columns)


def _comparisons(analysis: Analysis) -> Section:
    if not analysis.compares_models:
        return Section("Comparisons", [])
    result, headings = analysis.differences, settings(analysis, analysis.differences)
    if analysis.average:
        averaged = analysis.contrasts(analysis.average)
        headings += _spans(analysis, averaged)
        result = pl.concat([result, averaged], how="diagonal_relaxed")
    labels = {
        "Model": names(result, analysis.model_keys),
        "Reference": names(result, analysis.reference_keys),
    }
    caption = f"Paired differences, model minus reference{with_intervals(analysis, result)}."
    if analysis.ranking is not None:
        caption += " These models were picked for their AUC, which flatters them."
    table = estimates_table(caption, result, headings, labels, analysis.main_metrics)
    return Section("Comparisons", [table])
