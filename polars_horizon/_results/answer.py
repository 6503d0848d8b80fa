"""From a question to its table: estimates, their differences, pooling, intervals and decisions."""

from __future__ import annotations

from dataclasses import replace

import polars as pl

from .._base.errors import guard
from .._cohort.study import Study
from .._inference import gate, sharing, units
from .._inference.average import AVERAGE_KEYS, alike
from .._inference.band import too_many, with_band, with_standings
from .._inference.bootstrap import Bootstrap
from .._inference.combine import Estimates
from .._inference.contrasts import contrasts
from .._inference.estimates import Estimator
from .._inference.intervals import level_of, with_intervals
from .._inference.pipeline import estimated, studied
from .._inference.pooling import pooled
from .._inference.pools import Folds, Imputations, Mean, RandomEffects
from .._inference.random_effects import with_prediction
from .._inference.unscored import with_unscored
from .._input.columns import Frame
from .._input.design import Design
from .._input.risk import Risk
from .._input.vocabulary import Vocabulary
from .._vectors.table import Table, over
from .columns import VALUES
from .method import finish
from .question import SHORTLIST, Question, Roles, resolved


def answer(frame: Frame, risk: Risk, options: Vocabulary, question: Question) -> pl.LazyFrame:
    design, roles = resolved(frame, risk, options, question)
    study = study_for(frame, design, question, roles)
    estimator = Estimator(question.metrics, fingerprinted=question.tells_identical_models)
    estimates = inferred(study, estimator, question, roles)

    when = design.horizon_keys if question.average is None else AVERAGE_KEYS
    keys = [*estimates.cohorts, *estimates.models, *when, "metric"]
    if question.ranked:
        estimates = _ranked(estimates, question)
    elif roles.banded and question.ci is not None:
        along = [*roles.banded, *(f"reference_{key}" for key in roles.banded), *AVERAGE_KEYS]
        estimates = with_band(
            estimates, [key for key in keys if key not in along], level_of(question.ci)
        )
    if question.margin is not None and question.ci is not None:
        level = level_of(question.ci)
        estimates = gate.with_decision(estimates, question.margin, question.min_coverage, level)

    values = [name for name in values_of(estimates, question) if name not in keys]
    notes = {metric.name: metric.notes() for metric in question.metrics}
    for column in dict.fromkeys(column for own in notes.values() for column in own):
        texts = {name: own.get(column) for name, own in notes.items()}
        estimates = estimates.with_columns(**{column: pl.col("metric").replace_strict(texts)})
        values.append(column)
    shown = [key for key in keys if key not in roles.hidden]
    order = [key for key in keys if key not in AVERAGE_KEYS]
    if question.average is not None:
        order += ["start", "end"]
    result = finish(estimates.table.frame, shown, values, roles.names, order=order)
    return result if question.margin is None else gate.not_empty(result)


def values_of(estimates: Estimates, question: Question) -> list[str]:
    computed = set(estimates.columns)
    if question.ci is None:
        computed.discard("se")
    return [name for name in VALUES if name in computed]


def study_for(frame: Frame, design: Design, question: Question, roles: Roles) -> Study:
    study = studied(frame, design, question.ci)
    problem = _too_many_or_few(design, question, roles)
    if problem is not None and isinstance(question.ci, Bootstrap):
        # The keys are enough to tell, so there is no need to resample first.
        return replace(study, scores=study.scores.pipe(lambda scores: guard(scores, problem)))
    return study


def _too_many_or_few(design: Design, question: Question, roles: Roles) -> pl.Expr | None:
    if question.ranked:
        n_models = over(pl.struct(design.model_keys).n_unique(), design.cohort_keys)
        return too_many("models on a leaderboard", n_models, SHORTLIST)
    return None if roles.contrast is None else roles.contrast.problem(design.cohort_keys)


def inferred(study: Study, estimator: Estimator, question: Question, roles: Roles) -> Estimates:
    """The estimates or their differences, pooled, and with their intervals."""
    ci, pools = question.ci, [pool for pool, _ in roles.pooled]
    # These weigh cohorts by their standard errors, whether or not those are shown.
    if ci is None and any(isinstance(pool, RandomEffects | Imputations) for pool in pools):
        ci = 0.95
    # For each pool, whether it or a later step needs the spreads. Random effects never do.
    needs_spread = [
        question.ranked
        or bool(roles.banded)
        or any(isinstance(later, Mean | Folds) for later in pools[k:])
        for k in range(len(pools) + 1)
    ]
    independent = [
        key for pool, keys in roles.pooled if isinstance(pool, RandomEffects) for key in keys
    ]
    estimates = estimated(
        study,
        replace(estimator, with_bias=bool(independent)),
        ci,
        question.average,
        joint=question.differences or needs_spread[0],
        linked=[key for key in roles.linked if key not in independent],
    )
    if roles.linked and "spread" in estimates.table:
        estimates = replace(estimates, units=units.labelled(study))
    estimates = _checked(estimates, study, question, roles)

    if roles.contrast is not None:
        estimates = contrasts(estimates, roles.contrast)
        if question.margin is not None:
            estimates = with_unscored(estimates, study, roles.contrast)
    if question.average is not None and question.ranked:
        estimates = alike(estimates, among=estimates.models)
    for (pool, keys), keeps_spread in zip(roles.pooled, needs_spread, strict=False):
        if question.average is not None:
            estimates = alike(estimates.between_cohorts(), among=keys)
        estimates = pooled(
            estimates if keeps_spread else estimates.without_spread(), pool, keys, ci
        )
    if question.ci is None:
        return estimates
    estimates = with_intervals(estimates, question.ci)
    return with_prediction(estimates, level_of(question.ci)) if independent else estimates


def _checked(estimates: Estimates, study: Study, question: Question, roles: Roles) -> Estimates:
    """Add to `problem` whatever is wrong with the cohorts that are to be combined."""
    design, faults, imputations = study.design, [], []
    for pool, keys in roles.pooled:
        if isinstance(pool, Imputations):
            imputations += keys
            faults.append(sharing.no_imputation_zero(study, keys[0]))
    if roles.arms and (subject := design.subject_like("occasion") or design.subject_like("id")):
        faults.append(sharing.separate_arms(study, roles.arms, subject[0]))
    matched = [key for key in roles.linked if key not in ("landmark", *imputations)]
    for pool, keys in roles.pooled:
        if isinstance(pool, RandomEffects):
            faults.append(sharing.independent(study, keys))
            matched = [key for key in matched if key not in keys]
    if matched and "id" in design.subject and "cluster" not in design.subject:
        faults.append(sharing.same_outcomes(study, matched))
    table = estimates.table
    for found in faults:
        table = table.join(Table(found.select(fault=pl.col("problem").min())), on=[])
        table = table.with_columns(problem=pl.coalesce("problem", "fault")).pipe(
            lambda f: f.drop("fault")
        )
    if question.ranked:
        table = table.with_columns(
            problem=pl.coalesce("problem", _too_many_or_few(design, question, roles))
        )
    return replace(estimates, table=table)


def _ranked(estimates: Estimates, question: Question) -> Estimates:
    group = [*estimates.cohorts, *estimates.rest]
    merit = pl.col("estimate") * gate.direction(question.metrics, "A leaderboard")
    estimates = estimates.with_columns(merit=merit)
    if question.ci is not None:
        estimates = with_standings(estimates, group, level_of(question.ci))
    # Sums that are equal on paper may differ in their last bits.
    rank = pl.col("merit").round_sig_figs(12).rank("min", descending=True)
    return estimates.with_columns(rank=rank.over(group).cast(pl.Int64))
