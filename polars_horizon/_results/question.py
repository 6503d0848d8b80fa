"""From a question to its table: estimates, their differences, pooling, intervals and verdicts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from .._base.errors import HorizonError, guard
from .._base.limits import check_limit
from .._inference import gate, pooling, units
from .._inference.average import AVERAGE_KEYS, check_weighting
from .._inference.band import too_many, with_band, with_standings
from .._inference.bootstrap import Bootstrap
from .._inference.combine import Estimates
from .._inference.contrasts import Contrast, contrast_of, contrasts
from .._inference.intervals import level_of, with_intervals
from .._inference.linked import check_linked, cohort_keys, separated
from .._inference.pipeline import COUNTS, estimated, horizon_dtype, studied
from .._inference.pooling import Mean, Pool, RandomEffects
from .._inference.weightings import Weighting
from .._input import clock
from .._input.columns import Frame, IntoColumns, Source
from .._input.design import Design
from .._input.resolve import require_pairing, resolve
from .._input.risk import Risk
from .._input.vocabulary import Vocabulary
from .._metrics.base import Metric, Request
from .._metrics.bins import check_bins, describe
from .._vectors.table import over
from .method import finish

Interval = float | Bootstrap | None
Band = bool | str | Sequence[str]
_SHORTLIST = "Rank them by `evaluate` first, and keep the better ones."


@dataclass(frozen=True, eq=False)
class Question:
    """What a call asks, beyond the design of its study."""

    metrics: list[Metric]
    ci: Interval
    band: Band
    average: Weighting | None
    pool: Pool | None
    bins: int | Iterable[float] = 10
    window: clock.Moment | None = None
    # For `compare`.
    differences: bool = False
    reference: Any = None
    across: IntoColumns | None = None
    margin: float | None = None
    # For `leaderboard`.
    ranked: bool = False


@dataclass(frozen=True, eq=False)
class _Roles:
    """What the question does with the design's keys."""

    contrast: Contrast | None
    pooled: list[str]
    banded: list[str]
    linked: list[str]  # the keys of cohorts that any of these combine
    names: dict[str, str]


def answer(frame: Frame, risk: Risk, options: Vocabulary, question: Question) -> pl.LazyFrame:
    design, roles = _resolved(frame, risk, options, question)
    request = Request(design, bins=check_bins(question.bins), window=_window(question, design))
    estimates = _estimates(frame, request, question, roles)
    counts = COUNTS if question.average is None else ["n", "n_dropped"]
    if roles.contrast is not None:
        estimates = contrasts(estimates, roles.contrast)
    estimates, values = _pooled_with_intervals(estimates, question, roles.pooled, counts)

    when = design.horizon_keys if question.average is None else AVERAGE_KEYS
    keys = [*estimates.cohorts, *estimates.models, *when, "metric"]
    keep = [*keys, *values, "verdict", "problem"]
    table, added = estimates.table, []
    if question.ranked:
        group = [*estimates.cohorts, *estimates.rest]
        merit = pl.col("estimate") * gate.direction(question.metrics, "A leaderboard")
        table, added = table.with_columns(merit=merit), ["rank"]
        if question.ci is not None:
            estimates = replace(estimates, table=table)
            table = with_standings(estimates, group, question.ci, [*keep, "merit"])
            added += ["p_best", "may_be_best"]
        # Sums that are equal on paper may differ in their last bits.
        rank = pl.col("merit").round_sig_figs(12).rank("min", descending=True)
        table = table.with_columns(rank=rank.over(group).cast(pl.Int64))
    elif roles.banded:
        assert question.ci is not None
        along = [*roles.banded, *(f"reference_{key}" for key in roles.banded), *AVERAGE_KEYS]
        table = with_band(estimates, [key for key in keys if key not in along], question.ci, keep)
    if question.margin is not None:
        paired = question.across is None
        table = gate.with_decision(table, question.metrics, question.margin, paired=paired)
        added += ["decision", "passes"]
    if question.ci is not None and (question.ranked or roles.banded):
        values[4:4] = ["band_lower", "band_upper"]
    values[values.index("n") : values.index("n")] = added
    if any(metric.name == "ece" for metric in question.metrics):
        binning = pl.when(pl.col("metric") == "ece").then(pl.lit(describe(request.bins)))
        table, values = table.with_columns(binning=binning), [*values, "binning"]

    shown = [key for key in keys if roles.names.get(key) != ""]
    order = [key for key in keys if key not in AVERAGE_KEYS] + ["start", "end"] * ("start" in keys)
    result = finish(table.frame, shown, values, roles.names, order=order)
    return result if question.margin is None else gate.not_empty(result)


def _estimates(frame: Frame, request: Request, question: Question, roles: _Roles) -> Estimates:
    design, independent = request.design, isinstance(question.pool, RandomEffects)
    # Random effects weigh cohorts by their standard errors, whether or not those are shown.
    ci = 0.95 if independent and question.ci is None else question.ci
    problem = None if roles.contrast is None else roles.contrast.problem(design.cohort_keys)
    if question.ranked:
        n_models = over(pl.struct(design.model_keys).n_unique(), design.cohort_keys)
        problem = too_many("models on a leaderboard", n_models, _SHORTLIST)

    study = studied(frame, design, ci)
    if problem is not None and isinstance(ci, Bootstrap):
        # The keys are enough to tell, so there is no need to resample first.
        study = replace(study, scores=study.scores.pipe(lambda scores: guard(scores, problem)))
    table = estimated(
        study,
        question.metrics,
        request,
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
    return Estimates(
        table,
        design.cohort_keys,
        design.model_keys,
        [*(design.horizon_keys if question.average is None else AVERAGE_KEYS), "metric"],
        clustered=ci is not None and "cluster" in design.subject,
        resampled=isinstance(ci, Bootstrap),
        units=units.labelled(study) if roles.linked else None,
    )


def _pooled_with_intervals(
    estimates: Estimates, question: Question, pooled: list[str], counts: list[str]
) -> tuple[Estimates, list[str]]:
    """The estimates as they are shown, and their columns."""
    ci, pool, differences = question.ci, question.pool, question.differences
    facts = ["problem", *["size"] * differences, *["n_horizons"] * (question.average is not None)]

    def with_interval(estimates: Estimates, ci: float | Bootstrap) -> Estimates:
        table, metrics, clustered = estimates.table, question.metrics, estimates.clustered
        table = with_intervals(table, metrics, ci, clustered=clustered, differences=differences)
        return replace(estimates, table=table)

    values = ["estimate"]
    if ci is not None:
        values += ["se", "lower", "upper", *["p_value"] * differences]
    if isinstance(pool, RandomEffects):
        estimates = with_interval(estimates, ci or 0.95)
        estimates = pooling.random_effects(estimates, pooled, counts, facts, level_of(ci or 0.95))
        values += ["prediction_lower", "prediction_upper"] * (ci is not None)
        return estimates, [*values, "tau", "i2", *counts, "n_cohorts", "n_left_out"]
    if pool is not None:
        estimates = pooling.mean_of_cohorts(estimates, pooled, counts, facts)
        counts = [*counts, "n_cohorts"]
    return estimates if ci is None else with_interval(estimates, ci), [*values, *counts]


def _resolved(
    frame: Frame, risk: Risk, options: Vocabulary, question: Question
) -> tuple[Design, _Roles]:
    _check(question)
    source, metrics, pool = Source(frame), question.metrics, question.pool
    options, across = separated(source, options, "across", question.across)
    options, pooled = separated(source, options, "pool", pool.columns if pool else None)
    design = resolve(
        frame,
        risk,
        options,
        probabilities_for=next((f"`{m.name}`" for m in metrics if m.needs_probability), None),
        needs_horizon=any(metric.needs_horizon for metric in metrics),
    )
    across, pooled = cohort_keys(design, across), cohort_keys(design, pooled)
    names = design.public_names
    for key in set(across) & set(pooled):
        raise HorizonError(
            "key_twice",
            "Column {column!r} is in both {@across} and {@pool}. Name it in only one.",
            column=names[key],
        )
    if "model" in names and "model" in (names[key] for key in across + pooled):
        # The arms of an A/B test share a risk column, whose name says nothing.
        names["model"] = "predictor" if len({p.model for p in design.predictions}) > 1 else ""

    if (question.band is True or question.average is not None) and not design.has_horizon:
        raise HorizonError(
            "needs_horizon",
            "{@average} and {@band} run over horizons, and this call has none. Leave them out.",
        )
    if question.average is not None:
        check_weighting(question.average, horizon_dtype(design))
    banded = _banded(question, design, names, pooled)
    if banded or question.ranked:
        require_pairing(design, "`band`" if banded else "`leaderboard`")
    if question.ranked:
        listed = len({p.model for p in design.predictions})
        check_limit("models on a leaderboard", listed, _SHORTLIST)

    contrast = contrast_of(design, across, question.reference) if question.differences else None
    for key in contrast.sides if contrast else []:
        several = contrast is not None and len(contrast.sides) > 1
        names[f"reference_{key}"] = f"reference_{names[key]}" if several else "reference"
    linked = [key for key in design.cohort_keys if key in across + pooled + banded]
    check_linked(design, linked)
    return design, _Roles(contrast, pooled, banded, linked, names)


def _check(question: Question) -> None:
    if question.pool is not None and not isinstance(question.pool, Pool):
        raise HorizonError(
            "bad_pool",
            "{@pool} is {value!r}. Use `ph.Mean(columns)` for folds, repeats and landmarks, or "
            "`ph.RandomEffects(columns)` for independent cohorts such as centres.",
            value=question.pool,
        )
    if isinstance(question.pool, RandomEffects) and (question.band or question.ranked):
        raise HorizonError(
            "no_joint_fit",
            "Random effects fit each row on its own, and a band or a leaderboard needs the rows' "
            "correlations. Take the mean of the cohorts instead.",
        )
    if question.margin is not None:
        gate.check_margin(question.margin, question.ci)
        gate.direction(question.metrics, "A gate")


def _banded(
    question: Question, design: Design, names: dict[str, str], pooled: Sequence[str]
) -> list[str]:
    """The keys that a band runs over."""
    band = question.band
    if not band:
        return []
    if question.ci is None or (band is True and question.average is not None):
        raise HorizonError(
            "bad_band",
            "{@band} widens the intervals along a curve. Pass {@ci}, and no {@average}.",
        )
    if band is True:
        return ["horizon"]
    gone = [*pooled, *["horizon"] * (question.average is not None)]
    kept = [key for key in design.result_keys if key not in gone and names[key]]
    public = {names[key]: key for key in kept} | {"metric": "metric"}
    keys = {key: key for key in kept if key in ("landmark", "horizon")} | public
    wanted: list[Any] = list(band) if isinstance(band, list | tuple) else [band]
    for name in wanted:
        if not isinstance(name, str) or name not in keys:
            raise HorizonError(
                "bad_band",
                "{@band} has {value!r}, which is not a key of the result. Choose from {keys}, or "
                "add the column to {@by}.",
                value=name,
                keys=list(public),
            )
    return [keys[name] for name in wanted]


def _window(question: Question, design: Design) -> float | None:
    if design.binary or all(metric.name != "incident_auc" for metric in question.metrics):
        return None
    if question.window is None:
        raise HorizonError(
            "needs_window",
            "`incident_auc` averages over events near each horizon. Say how near with `window=`.",
        )
    width = clock.moments("window", [question.window])
    clock.check_same_kind(time=design.subject["time"].dtype, window=clock.dtype_of(width))
    return clock.number(width[0])
