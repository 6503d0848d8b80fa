"""What the results say, in words."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import NormalDist

import polars as pl

from .._inference.intervals import level_of
from .._input.columns import named
from .._results.tables import Interval
from . import glossary
from .analysis import Analysis, net_benefit
from .grouping import Grouping
from .words import (
    cohort_names,
    counted,
    extent,
    listed,
    metric_noun,
    model_of,
    names,
    number,
    quoted,
    sentence,
    settings,
    where,
)

FEW_EVENTS = 30
# How far from 1 calibration has to be for a mention, with an interval and without.
NOTABLE, NOTABLE_UNTESTED = 0.1, 0.25
_MOST_PAIRS = 6
_OF_MODELS = "of models"
_ESTIMATE = pl.col("estimate")


def _bound(result: pl.DataFrame, name: str) -> pl.Expr:
    """An end of the interval; or the estimate, in a report without intervals."""
    return pl.col(name) if name in result.columns else _ESTIMATE


def between_models(analysis: Analysis) -> list[str]:
    entries = [] if analysis.ranking is None else [_ranked(analysis, analysis.ranking)]
    if analysis.compares_models:
        differences = analysis.differences
        pairs = names(differences, analysis.model_keys), names(differences, analysis.reference_keys)
        entries += _differences(
            analysis, differences, *pairs, [""] * differences.height, _OF_MODELS
        )
    return entries


def _ranked(analysis: Analysis, ranking: pl.DataFrame) -> str:
    first = ranking.filter(rank=1)
    metric = "average AUC" if analysis.average else "AUC"
    leaders = listed(names(first, analysis.model_keys), 3) or "none"
    place = where(analysis, ranking, ranking).replace("throughout", "in some cohort")
    text = sentence(
        f"Of {analysis.n_models:,} models, the highest {metric}", place, f"is that of {leaders}"
    )
    if "may_be_best" not in ranking.columns:
        return text
    rivals = names(ranking.filter("may_be_best").sort("rank"), analysis.model_keys)
    if set(rivals) <= set(names(first, analysis.model_keys)):
        return f"{text} The lead over every other model is more than chance."
    count = len(set(rivals))
    return f"{text} Allowing for chance, any of {count:,} may be the best: {listed(rivals)}."


def _differences(
    analysis: Analysis,
    result: pl.DataFrame,
    ours: list[str],
    theirs: list[str],
    scope: list[str],
    between: str,
) -> list[str]:
    """A sentence for each pair that differs. Of two models, that with the higher AUC leads."""
    has_intervals = "lower" in result.columns
    tests = 1 if between == _OF_MODELS or not has_intervals else result["lower"].count()
    lower, upper = (
        _ESTIMATE + (_bound(result, end) - _ESTIMATE) * _stretch(tests, analysis.ci)
        for end in ("lower", "upper")
    )
    sign = (lower > 0).cast(pl.Int8) - (upper < 0).cast(pl.Int8)
    pairs: dict[tuple[str, str, str], list[int]] = {}
    for k, pair in enumerate(zip(ours, theirs, scope, strict=True)):
        pairs.setdefault(pair, []).append(k)
    entries, unclear = [], []
    for (one, other, within), positions in pairs.items():
        rows = result[positions].with_columns(_sign=sign)
        if rows["estimate"].is_null().all():
            continue
        if not (rows["_sign"] != 0).any():
            unclear.append(f"{one} and {other}{within}")
            continue
        turn = (
            -1 if between == _OF_MODELS and rows.filter(metric="auc")["estimate"].sum() < 0 else 1
        )
        places: dict[str, list[str]] = {}
        for some in rows.filter(pl.col("_sign") != 0).partition_by("metric", "_sign"):
            way = "higher" if some["_sign"][0] == turn else "lower"
            part = f"{metric_noun(some['metric'][0])} {way} by {_size(some)}"
            places.setdefault(where(analysis, some, result), []).append(part)
        parts = [", ".join([*found, place]).removesuffix(", ") for place, found in places.items()]
        clear = rows.filter(pl.col("_sign") != 0)["metric"].implode()
        if len(rest := rows.drop_nulls("estimate").remove(pl.col("metric").is_in(clear))["metric"]):
            parts.append(f"no {'clear ' * has_intervals}difference in {_any_of(rest)}")
        first, second = (one, other)[::turn]
        entries.append(sentence(f"{first} against {second}{within}:", "; ".join(parts)))
    if (more := len(entries) - _MOST_PAIRS) > 0:
        entries[_MOST_PAIRS:] = [f"The tables show {counted(more, 'further difference')}."]
    metrics = _any_of(result["metric"])
    if unclear:
        several = f"in {'the other' if entries else 'the'} {len(unclear):,} comparisons {between}"
        which = f"between {unclear[0]}" if len(unclear) == 1 else several
        entries.append(f"There is no {'clear ' * has_intervals}difference in {metrics} {which}.")
    if tests > 1:
        entries.append(f"This allows for making {tests:,} tests, which the tables do not.")
    return entries


def _any_of(metrics: pl.Series) -> str:
    return listed(map(metric_noun, metrics)).replace(" and ", " or ")


def _size(differences: pl.DataFrame) -> str:
    """Differences of one sign: the only one with its interval, or their range."""
    sizes = differences["estimate"].abs()
    if len(sizes) > 1 or "lower" not in differences.columns:
        return extent(sizes)
    lower, upper = sorted(abs(differences[name][0]) for name in ("lower", "upper"))
    return f"{number(sizes[0])} ({number(lower)} to {number(upper)})"


def between_cohorts(analysis: Analysis) -> list[str]:
    entries = [
        _ranges(analysis, grouping, rows)
        for grouping, result in analysis.by_cohort
        if not grouping.compared
        for rows in result.drop_nulls("estimate").partition_by(analysis.model_keys)
        if "auc" in rows["metric"]
    ]
    if (across := analysis.across) is not None and (name := analysis.cohorts.across):
        ours, theirs = (
            [f"{name} {text}" for text in cohort_names(analysis, across[key])]
            for key in (name, "reference")
        )
        scope = [
            f", for {model}" * (analysis.n_models > 1)
            for model in names(across, analysis.model_keys)
        ]
        entries += _differences(
            analysis, across.drop(name), ours, theirs, scope, f"across {quoted([name])}"
        )
    return entries


def _ranges(analysis: Analysis, grouping: Grouping, rows: pl.DataFrame) -> str:
    """How far one model's estimates vary, and where those of a new cohort would be."""
    model = rows[analysis.model_keys].head(1)
    pooled = analysis.final_scores.join(model, analysis.model_keys, nulls_equal=True)
    parts = []
    for metric in ("auc", "oe_ratio"):
        if (own := rows.filter(metric=metric)).height:
            parts.append(f"{metric_noun(metric)} {extent(own['estimate'])}")
            new = pooled.filter(metric=metric).to_dicts()
            if grouping.pool and len(new) == 1 and new[0].get("prediction_lower") is not None:
                lower, upper = (number(new[0][f"prediction_{end}"]) for end in ("lower", "upper"))
                parts[-1] += f" (expected in a new cohort: {lower} to {upper})"
    place = listed(settings(analysis, rows.select(*filter(None, [analysis.horizon]), "metric")))
    who = f"{model_of(analysis, model)} across {quoted(grouping.names)} {place}"
    return f"{who.strip()}: {', '.join(parts)}."


def concerns(analysis: Analysis) -> list[str]:
    checks = (_performance, _undefined, _flags, _in_cohorts, _dropped)
    return [entry for check in checks for entry in check(analysis)]


def _off_target(result: pl.DataFrame) -> tuple[pl.Expr, pl.Expr]:
    """Whether an estimate is clearly and notably above 1, and below it."""
    gap = NOTABLE if "lower" in result.columns else NOTABLE_UNTESTED
    above = (_bound(result, "lower") > 1) & (1 + gap < _ESTIMATE)
    return above, (_bound(result, "upper") < 1) & (1 - gap > _ESTIMATE)


def _performance(analysis: Analysis) -> Iterator[str]:
    scores = analysis.scores
    lower, upper = _bound(scores, "lower"), _bound(scores, "upper")
    above, below = _off_target(scores)
    checks = [
        ("auc", upper < 0.5, "ranks subjects the wrong way round"),
        ("auc", (lower <= 0.5) & (upper >= 0.5), "is not clearly better than chance"),
        ("oe_ratio", above, "predicts too few events"),
        ("oe_ratio", below, "predicts too many events"),
        ("calibration_slope", below & (_ESTIMATE > 0), "gives risks that are too extreme"),
        ("calibration_slope", above, "gives risks that vary too little"),
    ]
    if analysis.listed_thresholds:
        name = net_benefit(next(iter(analysis.summary_thresholds.values())))
        checks.append((name, upper < 0, "does worse than treating nobody"))
    for own in scores.partition_by(analysis.model_keys):
        model = model_of(analysis, own)
        for metric, holds, verdict in checks:
            if (rows := own.filter(holds, metric=metric)).height:
                size, place = extent(rows["estimate"]), where(analysis, rows, scores)
                yield sentence(model, verdict, place, f"({metric_noun(metric)} {size})")


def _whose(analysis: Analysis, some: pl.DataFrame, of: pl.DataFrame) -> str:
    models = names(some, analysis.model_keys)
    return f"for {listed(models)}" * (set(models) != set(names(of, analysis.model_keys)))


def _undefined(analysis: Analysis) -> Iterator[str]:
    main = [*analysis.main_metrics, *analysis.cohort_metrics, *analysis.concordance]
    scores = analysis.scores.filter(pl.col("metric").is_in(main))
    for rows in scores.filter(_bound(scores, "lower").is_null()).partition_by("status"):
        what = "interval" if rows["estimate"].is_not_null().all() else "estimate"
        if set(rows["metric"]) != set(main):
            what += f" of {_any_of(rows['metric'])}"
        place = f"{_whose(analysis, rows, scores)} {where(analysis, rows, scores)}".strip()
        yield f"There is no {what} {place}".strip() + f": {glossary.reason(rows['status'][0])}."


def _flags(analysis: Analysis) -> Iterator[str]:
    diagnosis = analysis.detailed_models(analysis.diagnosis)
    due = diagnosis.remove(status="immature")
    flags = due.with_columns(pl.col("flags").str.split(", ")).explode("flags")
    for rows in flags.filter(pl.col("flags") != "").partition_by("flags"):
        finding, remark = glossary.finding(rows["flags"][0])
        place = _whose(analysis, rows, diagnosis), where(analysis, rows, diagnosis)
        yield f"{sentence(finding, *place)} {remark}".strip()


def _in_cohorts(analysis: Analysis) -> Iterator[str]:
    for grouping, result in analysis.by_cohort:
        count = result[grouping.names].n_unique()
        aucs = result.filter(metric="auc")
        ratios = _among(count, result.filter(metric="oe_ratio"), analysis.ci)
        above, below = _off_target(ratios)
        checks = {
            f"There are fewer than {FEW_EVENTS} events": aucs.filter(
                pl.col("n_cases") < FEW_EVENTS, pl.col("status") != "immature"
            ),
            **{
                f"There is no AUC, since {glossary.reason(rows['status'][0])},": rows
                for rows in aucs.filter(_ESTIMATE.is_null()).partition_by("status")
            },
            "Too few events are predicted": ratios.filter(above),
            "Too many events are predicted": ratios.filter(below),
        }
        for finding, rows in checks.items():
            if cohorts := list(dict.fromkeys(names(rows, grouping.names))):
                share = f"{len(cohorts):,} of the {count:,} cohorts of {quoted(grouping.names)}"
                place = f"in {share}: {listed(cohorts)}"
                yield sentence(finding, _whose(analysis, rows, result), place)


def _stretch(tests: int, ci: Interval) -> float:
    """How much wider intervals must be for many tests to raise no more false alarms than one."""
    if ci is None or tests < 2:
        return 1
    tail, quantile = (1 - level_of(ci)) / 2, NormalDist().inv_cdf
    return quantile(tail / tests) / quantile(tail)


def _among(count: int, ratios: pl.DataFrame, ci: Interval) -> pl.DataFrame:
    """With Bonferroni's intervals."""
    if ci is None:
        return ratios
    stretch = _stretch(count, ci)
    ends = {end: _ESTIMATE * (pl.col(end) / _ESTIMATE) ** stretch for end in ("lower", "upper")}
    return ratios.with_columns(**ends)


def _dropped(analysis: Analysis) -> Iterator[str]:
    # Landmarks share their subjects.
    keys = [named(key) for key in analysis.cohort_keys if key != analysis.landmark]
    cohorts = analysis.diagnosis.group_by(*keys, _whole=pl.lit(0)).agg(pl.max("n_dropped"))
    if dropped := int(cohorts["n_dropped"].sum()):
        yield f"Missing values left {counted(dropped, 'subject')} out of the analysis."
