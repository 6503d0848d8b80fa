"""The section on centres, subgroups and other cohorts."""

from __future__ import annotations

import polars as pl

from .._plot.text import metric_title
from .._results.tables import evaluate
from .analysis import Analysis
from .blocks import Block, Figure, Section, Table, Value
from .figures import figure
from .grouping import Grouping
from .tables import estimate, estimates_table, plain_table
from .words import UNDEFINED, cohort_names, names, number, percent, quoted, settings, with_intervals

_MOST_ROWS = 60


def cohorts(analysis: Analysis) -> Section:
    blocks: list[Block] = []
    for grouping, result in analysis.by_cohort:
        blocks.append(_forest(analysis, grouping, result))
        if grouping.pool and "i2" in analysis.scores.columns:
            blocks.append(_heterogeneity(analysis))
        if grouping.compared:
            blocks.append(_differences(analysis))
    if analysis.landmark and analysis.cohorts.across == analysis.landmark:
        blocks.append(_differences(analysis))
    return Section("Cohorts", blocks)


def _differences(analysis: Analysis) -> Table:
    across, name = analysis.across, analysis.cohorts.across
    assert across is not None and name is not None
    labels = {
        name: cohort_names(analysis, across[name]),
        "Reference": cohort_names(analysis, across["reference"]),
        "Model": names(across, analysis.model_keys),
    }
    caption = f"Differences across {quoted([name])}{with_intervals(analysis, across)}."
    headings = settings(analysis, across, but=[name])
    return estimates_table(caption, across, headings, labels, analysis.cohort_metrics)


def _forest(analysis: Analysis, grouping: Grouping, result: pl.DataFrame) -> Figure:
    metrics, keys = analysis.cohort_metrics, grouping.names
    caption = f"Performance in each cohort of {quoted(keys)}."
    if len(keys) == 1 and result[keys[0]].dtype.is_temporal() and not grouping.pool:
        rows = pl.concat(result.filter(metric=metric) for metric in metrics)
        return figure(analysis, caption, rows, x=keys)
    together = analysis.final_scores
    if analysis.cohorts.pool and not grouping.pool:
        overall = analysis.at_last_horizon(analysis.detailed)
        together = overall.run(evaluate, metrics=metrics, ci=analysis.ci)
    # Cohorts that cannot be merged have no row in common.
    if (
        not set(keys) & set(together.columns)
        and analysis.landmark not in analysis.cohorts.pooled_names
    ):
        result = pl.concat([result, together.with_columns(n_cohorts=1)], how="diagonal_relaxed")
    rows = pl.concat(result.filter(metric=metric) for metric in metrics)
    pooled = "Pooled" if grouping.pool else "Overall"
    return figure(analysis, caption, rows, "forest", x=keys, pooled=pooled)


def _heterogeneity(analysis: Analysis) -> Table:
    scores = analysis.final_scores
    scores = pl.concat(scores.filter(metric=metric) for metric in analysis.cohort_metrics)
    rows = scores.to_dicts()

    def predicted(lower: float | None, upper: float | None) -> Value:
        return Value(UNDEFINED if lower is None else f"{number(lower)} to {number(upper)}")

    labels = {
        "Metric": [metric_title(name) for name in scores["metric"]],
        "Model": names(scores, analysis.model_keys),
    }
    columns = {
        "Pooled": [estimate(row) for row in rows],
        "New cohort": [
            predicted(r.get("prediction_lower"), r.get("prediction_upper")) for r in rows
        ],
        "I\N{SUPERSCRIPT TWO}": [Value(percent(row["i2"])) for row in rows],
        "\N{GREEK SMALL LETTER TAU}": [Value(number(row["tau"])) for row in rows],
        "Cohorts left out": [Value(number(row["n_left_out"])) for row in rows],
    }
    caption = (
        "How much the cohorts differ. A new cohort is expected within the prediction interval. "
        "I\N{SUPERSCRIPT TWO} is the share of the variation that is more than chance, and "
        "\N{GREEK SMALL LETTER TAU} their standard deviation, on the scale of the interval."
    )
    return plain_table(caption, settings(analysis, scores), labels, columns)


def cohort_tables(analysis: Analysis) -> list[Table]:
    tables = []
    for grouping, result in analysis.by_cohort:
        # Any model that has all its risks will do for the counts.
        risks = result.filter(metric="observed_risk").sort(
            pl.col("estimate").is_null(), maintain_order=True
        )
        keys = list(dict.fromkeys([*analysis.setting_keys, *grouping.names]))
        risks = risks.unique(keys, keep="first").sort(keys, nulls_last=True)
        if risks.height <= _MOST_ROWS:
            columns = {
                "Predictions" if analysis.repeats_subjects else "Subjects": risks["n"].to_list(),
                "Events": risks["n_cases"].to_list(),
                "Observed risk": [estimate(row, text=percent) for row in risks.to_dicts()],
            }
            labels = {name: names(risks, [name]) for name in grouping.names}
            headings = settings(analysis, risks, but=grouping.names)
            caption = f"Each cohort of {quoted(grouping.names)}."
            tables.append(plain_table(caption, headings, labels, columns))
    return tables
