"""What differs between models and between subgroups, in words."""

from __future__ import annotations

from typing import Any

import polars as pl

from .._plot.text import number
from .analysis import Analysis
from .call import matching
from .words import (
    about,
    capital,
    counted,
    exact_percent,
    for_models,
    key_values,
    level,
    listed,
    metric_noun,
    names,
    sentence,
    size_of,
    where,
)

_MOST_PAIRS = 6
_IS_CLEAR = pl.col("_sign") != 0


def _signed(rows: pl.DataFrame, ours: list[str], theirs: list[str]) -> pl.DataFrame:
    """Name the two sides. `_sign` is 0 where the band holds 0, and null where there is none."""
    sign = pl.lit(None, pl.Int8)
    if "band_lower" in rows.columns:
        sign = (pl.col("band_lower") > 0).cast(pl.Int8) - (pl.col("band_upper") < 0).cast(pl.Int8)
        # Identical models have no band, and no difference.
        sign = sign.fill_null(pl.when(estimate=0, se=0).then(0))
    return rows.with_columns(_ours=pl.Series(ours), _theirs=pl.Series(theirs), _sign=sign)


def of_models(analysis: Analysis, rows: pl.DataFrame) -> pl.DataFrame:
    keys = analysis.model_keys
    references = [f"reference_{key}" for key in keys] if len(keys) > 1 else ["reference"]
    return _signed(rows, names(rows, keys), names(rows, references))


def of_subgroups(analysis: Analysis) -> pl.DataFrame:
    rows, split = analysis.between_subgroups, analysis.arrangement.split("across")
    assert split is not None
    [name] = split.names
    ours, theirs = (
        [f"{name} {value}" for value in key_values(analysis, rows[side], name)]
        for side in (name, "reference")
    )
    return _signed(rows.drop(name), ours, theirs)


def between_models(analysis: Analysis) -> list[str]:
    found = [] if analysis.ranking is None else [_ranked(analysis, analysis.ranking)]
    if analysis.compares_models:
        found += _claims(analysis, of_models(analysis, analysis.between_models), "model")
    return found


def between_subgroups(analysis: Analysis) -> list[str]:
    found = _new_centre(analysis) if analysis.arrangement.has_random_effects else []
    if split := analysis.arrangement.split("across"):
        found += _claims(analysis, of_subgroups(analysis), split.noun)
    return found


def _ranked(analysis: Analysis, ranking: pl.DataFrame) -> str:
    leaders = set(names(ranking.filter(rank=1), analysis.model_keys))
    metric = "average AUC" if analysis.average else "AUC"
    text = sentence(
        f"Of {analysis.n_models:,} models, the highest estimate of the {metric}",
        where(analysis, ranking),
        "in all centres together" if analysis.arrangement.has_random_effects else "",
        f"is that of {listed(sorted(leaders), 3, 'or') or 'none'}",
    )
    if "may_be_best" not in ranking.columns:
        return text
    rivals = names(ranking.filter("may_be_best").sort("rank"), analysis.model_keys)
    if len(set(rivals)) == 1:
        return f"{text} Its lead over every other model is more than chance."
    count = len(set(rivals))
    return f"{text} Allowing for chance, any of {count:,} may be the best: {listed(rivals)}."


def _claims(analysis: Analysis, rows: pl.DataFrame, noun: str) -> list[str]:
    """A sentence for each pair that clearly differs, and then what is true of the rest."""
    tested = rows.drop_nulls("_sign")
    if tested.is_empty():
        return [f"No difference between {noun}s could be tested, for want of intervals."]
    pair = ["_ours", "_theirs"] if noun == "model" else ["_ours", "_theirs", *analysis.model_keys]
    found = [_clear(analysis, own, noun) for own in tested.filter(_IS_CLEAR).partition_by(pair)]
    if len(found) > _MOST_PAIRS:
        found[_MOST_PAIRS:] = [
            f"The tables show {len(found) - _MOST_PAIRS:,} more pairs that differ."
        ]
    closing, unclear = [], tested.remove(_IS_CLEAR)
    metrics = listed(map(metric_noun, tested["metric"]), last="or")
    if unclear.height and found:
        closing.append(f"No other difference in {metrics} is clear.")
    elif unclear.height:
        start = f"The {noun}s do not clearly differ"
        if unclear["_theirs"].n_unique() == 1 and unclear["_ours"].n_unique() > 1:
            start = f"No {noun} clearly differs from {unclear['_theirs'][0]}"
        closing.append(sentence(start, f"in {metrics}", where(analysis, unclear)))
        # An absence of evidence is worth only as much as the intervals are narrow.
        aucs = matching(unclear.filter(metric="auc"), analysis.last_horizon)
        if widest := aucs.select(pl.max_horizontal(pl.col("lower", "upper").abs()).max()).item():
            size = f"of up to {number(widest)}" if widest < 0.5 else "of any size"
            place = where(analysis, aucs, but=analysis.cohort_keys)
            closing.append(sentence(f"The intervals allow a difference in AUC {size}", place))
    rule = f"A difference counts as clear at {exact_percent(analysis.claim_level)} confidence"
    many = f", adjusted for {tested.height:,} comparisons" if tested.height > 1 else ""
    closing.append(sentence(rule, many))
    if untested := rows.height - tested.height:
        closing.append(f"For want of an interval, {counted(untested, 'comparison')} had no test.")
    return [*found, " ".join(closing)]


def _clear(analysis: Analysis, rows: pl.DataFrame, noun: str) -> str:
    """In the direction of the table: ours minus the reference."""
    better = {metric.name: metric.better for metric in analysis.compared_metrics}
    parts = []
    for some in rows.sort("metric", maintain_order=True).partition_by("metric", "_sign"):
        metric, way = some["metric"][0], "higher" if some["_sign"][0] > 0 else "lower"
        if better.get(metric) == "lower":
            way += " (better)" if way == "lower" else " (worse)"
        size = f"({'differences' if some.height > 1 else 'difference'} {size_of(analysis, some)})"
        place = f"{where(analysis, some)} {size}".strip()
        parts.append(f"a {way} {metric_noun(metric)} {place}")
    whose = "" if noun == "model" else for_models(analysis, rows)
    sides = f", compared with {rows['_theirs'][0]}, {rows['_ours'][0]} has"
    return capital(sentence(whose, sides, listed(parts, 20)))


def _new_centre(analysis: Analysis) -> list[str]:
    """The prediction intervals. The range of single centres would be mostly chance."""
    scores, found = analysis.final_scores, []
    for rows in scores.partition_by(scores.columns[: scores.columns.index("metric")]):
        parts = [
            f"an {metric_noun(row['metric'])} of {prediction(row)}"
            for row in rows.iter_rows(named=True)
            if row["metric"] in ("auc", "oe_ratio") and prediction(row)
        ]
        if parts:
            kind = f"{about(analysis, rows)} ({level(analysis)} prediction intervals)".strip()
            found.append(sentence("A new centre can expect", listed(parts), kind))
    return found


def prediction(row: dict[str, Any]) -> str:
    if row.get("prediction_lower") is None:
        return ""
    return f"{number(row['prediction_lower'])} to {number(row['prediction_upper'])}"
