"""Counts, further scores and diagnostics, for whoever wants to check."""

from __future__ import annotations

import polars as pl

from .._plot.text import key_text
from .analysis import Analysis
from .blocks import Block, Section, Table
from .call import kept
from .cohorts import cohort_tables
from .curves import Curves
from .grouping import spread
from .tables import Labels, estimate, estimates_table, plain_table
from .words import names, percent, settings, times, with_intervals

_MOST_RANKED, _MOST_HORIZONS = 50, 12


def appendix(analysis: Analysis, curves: Curves) -> Section:
    blocks: list[Block] = [_subjects(analysis), *cohort_tables(analysis)]
    if analysis.ranking is not None:
        blocks.append(_ranking(analysis, analysis.ranking))
    if {"horizons", "landmarks"} & set(analysis.detail):
        metrics = analysis.trend_metrics
        blocks.append(
            _scores(analysis, "Performance over time", _tabled(analysis, analysis.trends), metrics)
        )
    further = "Further measures" + ", not pooled" * bool(analysis.cohorts.pool)
    blocks += [
        _scores(analysis, further, analysis.further_scores, analysis.further_metrics),
        curves.precision_recall(),
        _predictions(analysis),
    ]
    design = analysis.design
    if design.weighted or not (design.binary or design.mature):
        blocks.append(_weights(analysis))
    return Section("Appendix", blocks)


def _tabled(analysis: Analysis, result: pl.DataFrame) -> pl.DataFrame:
    """A fine grid of horizons is for figures."""
    if analysis.horizon is None:
        return result
    return kept(result, [spread(analysis.diagnosis[[analysis.horizon]], _MOST_HORIZONS)])


def _setting_labels(analysis: Analysis, result: pl.DataFrame) -> Labels:
    titles = {analysis.horizon: "Horizon", analysis.landmark: "Landmark"}
    return {
        titles.get(key, key): times(analysis, result[key])
        if key in titles
        else list(key_text(result[key]))
        for key in analysis.setting_keys
        if key in result.columns
    }


def _by_setting(
    analysis: Analysis, caption: str, columns: dict[str, pl.Series | list[str]]
) -> Table:
    diagnosis = _tabled(analysis, analysis.diagnosis)
    labels = _setting_labels(analysis, diagnosis)
    return plain_table(caption, [""] * diagnosis.height, labels, columns)


def _subjects(analysis: Analysis) -> Table:
    design, diagnosis = analysis.design, _tabled(analysis, analysis.diagnosis)
    pooled = design.competing and design.controls == "non_cases"
    rows = "Predictions" if analysis.repeats_subjects else "Subjects"
    wanted = {
        "n": ("Followed that long" if design.mature else rows, True),
        "n_clusters": (
            "Subjects" if analysis.repeats_subjects else "Clusters",
            "cluster" in design.subject,
        ),
        "n_cases": ("Events", True),
        "n_controls": ("Controls, with competing events" if pooled else "Event-free", True),
        "n_competing": ("Competing events", design.competing),
        "n_censored": ("Censored", not design.binary and not design.mature),
        "n_not_entered": ("Not yet entered", design.delayed),
        "n_immature": ("Too recent", design.mature),
        "n_ineligible": ("Ineligible", design.selective),
        "n_dropped": ("Dropped", design.missing == "drop"),
    }
    columns: dict[str, pl.Series | list[str]] = {
        title: diagnosis[name] for name, (title, applies) in wanted.items() if applies
    }
    columns["Observed risk"] = [percent(risk) for risk in diagnosis["observed_risk"]]
    caption = "Subjects by outcome" + " and horizon" * design.has_horizon + "."
    return _by_setting(analysis, caption, columns)


def _ranking(analysis: Analysis, ranking: pl.DataFrame) -> Table:
    rows = ranking.filter(pl.col("rank") <= _MOST_RANKED).sort("rank", maintain_order=True)
    columns = {
        "Rank": rows["rank"].cast(pl.Int64).to_list(),
        "AUC": [estimate(row) for row in rows.to_dicts()],
    }
    if "may_be_best" in rows.columns:
        columns["May be the best"] = ["yes" if may else "no" for may in rows["may_be_best"]]
    which = f"The first {_MOST_RANKED} models" if analysis.n_models > _MOST_RANKED else "The models"
    caption = (
        f"{which} by {'average ' * bool(analysis.average)}AUC{with_intervals(analysis, rows)}."
    )
    labels = {"Model": names(rows, analysis.model_keys)}
    return plain_table(caption, settings(analysis, rows), labels, columns)


def _scores(analysis: Analysis, what: str, result: pl.DataFrame, metrics: list[str]) -> Table:
    caption = f"{what}{with_intervals(analysis, result)}."
    if "ipa" in metrics:
        caption += (
            " The index of prediction accuracy is the share by which the Brier score improves on "
            "giving everyone the observed risk. The three measures of calibration are ideally 0; "
            "the last two are biased upward, and so have no interval."
        )
    labels = {"Model": names(result, analysis.model_keys)}
    return estimates_table(caption, result, settings(analysis, result), labels, metrics)


def _predictions(analysis: Analysis) -> Table:
    shown = analysis.shown.group_by(
        *analysis.setting_keys, *analysis.model_keys, maintain_order=True
    )
    titles = {
        "mean_risk": "Mean",
        "risk_p25": "Lower quartile",
        "risk_median": "Median",
        "risk_p75": "Upper quartile",
    }
    rows = shown.agg(pl.col(*titles).mean())
    columns = {title: rows[name] for name, title in titles.items()}
    labels = {**_setting_labels(analysis, rows), "Model": names(rows, analysis.model_keys)}
    return plain_table("Each model's predictions.", [""] * rows.height, labels, columns)


def _weights(analysis: Analysis) -> Table:
    diagnosis = _tabled(analysis, analysis.diagnosis)
    columns: dict[str, pl.Series | list[str]] = {
        "Share censored": [percent(share) for share in diagnosis["censored_fraction"]],
        "Median weight": diagnosis["ipcw_median"],
        "Largest weight": diagnosis["max_ipcw"],
        "Effective events": diagnosis["effective_cases"].round().cast(pl.Int64, strict=False),
        "Effective controls": diagnosis["effective_controls"].round().cast(pl.Int64, strict=False),
    }
    caption = "Censoring weights, and how many equally weighted subjects would be as precise."
    return _by_setting(analysis, caption, columns)
