"""From a question to its table: estimates, their differences, pooling, intervals and decisions."""

from __future__ import annotations

from dataclasses import replace

import polars as pl

from .._base.errors import guard
from .._inference import gate, pooling, units
from .._inference.average import AVERAGE_KEYS, alike
from .._inference.band import too_many, with_band, with_standings
from .._inference.bootstrap import Bootstrap
from .._inference.combine import Estimates
from .._inference.contrasts import contrasts
from .._inference.estimates import Estimator
from .._inference.intervals import level_of, with_intervals
from .._inference.pipeline import counts_of, estimated, studied
from .._inference.pooling import Mean, RandomEffects
from .._input.columns import Frame
from .._input.design import Design
from .._input.risk import Risk
from .._input.vocabulary import Vocabulary
from .._vectors.table import Table, over
from .method import finish
from .question import SHORTLIST, Question, Roles, resolved


def answer(frame: Frame, risk: Risk, options: Vocabulary, question: Question) -> pl.LazyFrame:
    design, roles = resolved(frame, risk, options, question)
    counts = counts_of(design, averaged=question.average is not None)
    estimates = _estimates(frame, design, question, roles)
    if roles.contrast is not None:
        if question.margin is not None:
            estimates = gate.with_every_horizon(estimates, roles.contrast)
        estimates = contrasts(estimates, roles.contrast)
    if question.average is not None and question.ranked:
        estimates = alike(estimates, among=estimates.models)
    if question.average is not None and roles.pooled:
        estimates = alike(estimates.between_cohorts(), among=roles.pooled)
    estimates = _pooled_with_intervals(estimates, question, roles.pooled, counts)

    when = design.horizon_keys if question.average is None else AVERAGE_KEYS
    keys, values = (
        [*estimates.cohorts, *estimates.models, *when, "metric"],
        _values(question, counts),
    )
    keep = [*keys, *(name for name in values if name not in _LAST), "verdict", "problem"]
    table = estimates.table
    if question.ranked:
        table = _ranked(estimates, question, keep)
    elif roles.banded and question.ci is not None:
        along = [*roles.banded, *(f"reference_{key}" for key in roles.banded), *AVERAGE_KEYS]
        table = with_band(estimates, [key for key in keys if key not in along], question.ci, keep)
    if question.margin is not None:
        paired = question.across is None
        table = gate.with_decision(table, question.metrics, question.margin, paired=paired)
    notes = {metric.name: metric.notes() for metric in question.metrics}
    for column in dict.fromkeys(column for own in notes.values() for column in own):
        texts = {name: own.get(column) for name, own in notes.items()}
        table = table.with_columns(**{column: pl.col("metric").replace_strict(texts)})
        values.append(column)

    shown = [key for key in keys if key not in roles.hidden]
    order = [key for key in keys if key not in AVERAGE_KEYS] + ["start", "end"] * ("start" in keys)
    result = finish(table.frame, shown, values, roles.names, order=order)
    return result if question.margin is None else gate.not_empty(result)


# The columns that are added after the intervals.
_LAST = ["band_lower", "band_upper", "rank", "p_best", "may_be_best", "decision", "passes"]


def _values(question: Question, counts: list[str]) -> list[str]:
    has_ci, random = question.ci is not None, isinstance(question.pool, RandomEffects)
    return [
        "estimate",
        *["se", "lower", "upper"] * has_ci,
        *["band_lower", "band_upper"] * (has_ci and (question.ranked or bool(question.band))),
        *["p_value"] * (has_ci and question.differences),
        *["prediction_lower", "prediction_upper"] * (has_ci and random),
        *["tau", "i2"] * random,
        *["rank"] * question.ranked,
        *["p_best", "may_be_best"] * (has_ci and question.ranked),
        *["decision", "passes"] * (question.margin is not None),
        *counts,
        *["n_cohorts"] * (question.pool is not None),
        *["n_left_out"] * random,
    ]


def _estimates(frame: Frame, design: Design, question: Question, roles: Roles) -> Estimates:
    independent = isinstance(question.pool, RandomEffects)
    # Random effects weigh cohorts by their standard errors, whether or not those are shown.
    ci = 0.95 if independent and question.ci is None else question.ci
    problem = None if roles.contrast is None else roles.contrast.problem(design.cohort_keys)
    if question.ranked:
        n_models = over(pl.struct(design.model_keys).n_unique(), design.cohort_keys)
        problem = too_many("models on a leaderboard", n_models, SHORTLIST)

    study = studied(frame, design, ci)
    if problem is not None and isinstance(ci, Bootstrap):
        # The keys are enough to tell, so there is no need to resample first.
        study = replace(study, scores=study.scores.pipe(lambda scores: guard(scores, problem)))
    # A standard error of 0 shows a gate that models are identical, but some rows have none.
    lacking = isinstance(ci, Bootstrap) or any(m.interval != "influence" for m in question.metrics)
    fingerprinted = lacking and question.margin is not None and question.across is None
    if fingerprinted:
        study = replace(study, scores=study.scores.pipe(pl.LazyFrame.cache))
    table = estimated(
        study,
        Estimator(question.metrics),
        ci,
        question.average,
        joint=question.differences
        or question.ranked
        or isinstance(question.pool, Mean)
        or bool(roles.banded),
        linked=[key for key in roles.linked if not (independent and key in roles.pooled)],
    )
    if question.ranked and problem is not None:
        table = table.with_columns(problem=pl.coalesce("problem", problem))
    when = design.horizon_keys if question.average is None else AVERAGE_KEYS
    if fingerprinted:
        table = table.join(
            *gate.fingerprints(study, [*design.cohort_keys, *design.model_keys, *when])
        )
    elif question.differences:
        table = table.with_columns(fingerprint=pl.lit(None, pl.UInt64))
    return Estimates(
        table,
        design.cohort_keys,
        design.model_keys,
        [*when, "metric"],
        clustered=ci is not None and "cluster" in design.subject,
        resampled=isinstance(ci, Bootstrap),
        units=units.labelled(study) if roles.linked else None,
    )


def _pooled_with_intervals(
    estimates: Estimates, question: Question, pooled: list[str], counts: list[str]
) -> Estimates:
    ci, differences = question.ci, question.differences
    facts = ["problem", *["n_horizons"] * (question.average is not None)]
    facts += ["size", "differs"] * differences

    def with_interval(estimates: Estimates, ci: float | Bootstrap) -> Estimates:
        table, metrics, clustered = estimates.table, question.metrics, estimates.clustered
        table = with_intervals(table, metrics, ci, clustered=clustered, differences=differences)
        return replace(estimates, table=gate.exact_if_identical(table) if differences else table)

    if isinstance(question.pool, RandomEffects):
        ci = 0.95 if ci is None else ci
        estimates = with_interval(estimates, ci)
        return pooling.random_effects(estimates, pooled, counts, facts, level_of(ci))
    if question.pool is not None:
        estimates = pooling.mean_of_cohorts(estimates, pooled, counts, facts)
    return estimates if ci is None else with_interval(estimates, ci)


def _ranked(estimates: Estimates, question: Question, keep: list[str]) -> Table:
    group = [*estimates.cohorts, *estimates.rest]
    merit = pl.col("estimate") * gate.direction(question.metrics, "A leaderboard")
    table = estimates.table.with_columns(merit=merit)
    if question.ci is not None:
        table = with_standings(
            replace(estimates, table=table), group, question.ci, [*keep, "merit"]
        )
    # Sums that are equal on paper may differ in their last bits.
    rank = pl.col("merit").round_sig_figs(12).rank("min", descending=True)
    return table.with_columns(rank=rank.over(group).cast(pl.Int64))
