"""What a call asks for in a table of estimates, and what that makes of the design's keys."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._base.errors import HorizonError
from .._base.limits import check_limit
from .._inference import gate
from .._inference.average import check_weighting
from .._inference.bootstrap import Bootstrap
from .._inference.contrasts import Contrast, contrast_of
from .._inference.linked import check_linked, cohort_keys, separated
from .._inference.pipeline import horizon_dtype
from .._inference.pools import Folds, Imputations, Mean, Pool, Pools, RandomEffects, listed
from .._inference.weightings import Weighting
from .._input.columns import Frame, IntoColumns, Source
from .._input.design import Design
from .._input.refusals import refuse_imputations, require_models, require_pairing
from .._input.resolve import resolve
from .._input.risk import Risk
from .._input.vocabulary import Vocabulary
from .._metrics.base import Definition

Interval = float | Bootstrap | None
Band = bool | str | Sequence[str]
MIN_COVERAGE = 0.95
SHORTLIST = "Rank them by `evaluate` first, and keep the better ones."


@dataclass(frozen=True, eq=False)
class Question:
    """What a call asks, beyond the design of its study."""

    metrics: Sequence[Definition]
    ci: Interval
    band: Band
    average: Weighting | None
    pool: Pools
    # For `compare`.
    differences: bool = False
    reference: Any = None
    across: IntoColumns | None = None
    margin: float | None = None
    min_coverage: float = MIN_COVERAGE
    # For `leaderboard`.
    ranked: bool = False

    @property
    def tells_identical_models(self) -> bool:
        """A gate and a leaderboard have to, and so does a difference at a threshold."""
        if self.ci is None or self.across is not None:
            return False
        at_threshold = self.differences and any(metric.jumps for metric in self.metrics)
        return self.ranked or self.margin is not None or at_threshold

    @property
    def over_horizons(self) -> bool:
        """Whether a band is asked for without naming its keys."""
        return not isinstance(self.band, Sequence) and bool(self.band)


@dataclass(frozen=True, eq=False)
class Roles:
    """What the question does with the design's keys."""

    contrast: Contrast | None
    arms: list[str]  # the keys of a contrast that name models with subjects of their own
    pooled: list[tuple[Pool, list[str]]]
    banded: list[str]
    linked: list[str]  # the keys of cohorts that any of these combine
    names: dict[str, str]
    hidden: list[str]


def resolved(
    frame: Frame, risk: Risk, options: Vocabulary, question: Question
) -> tuple[Design, Roles]:
    pools = listed(question.pool)
    _check(question, pools)
    source, metrics = Source(frame), question.metrics
    model = options.get("model", "model")
    has_model = not isinstance(model, str) or model in source.schema
    models = [column.name for column in source.keys("model", model)] if has_model else []
    options, across = separated(source, options, "across", question.across)
    arms, named = [name for name in across if name in (*models, "model")], []
    for pool in pools:
        options, columns = separated(source, options, "pool", pool.columns)
        named.append(columns)
    curves = any(metric.needs_curves for metric in metrics)
    design = resolve(
        frame,
        risk,
        options,
        probabilities_for=next((f"`{m.name}`" for m in metrics if m.needs_probability), None),
        # Without a horizon, a curve gives no single risk for the other metrics.
        needs_horizon=any(m.needs_horizon or (curves and not m.needs_curves) for m in metrics),
        reads_curves=curves,
    )
    if arms and design.link:
        design = replace(design, subject=design.subject | {"occasion": design.link.occasion()})
    across = cohort_keys(design, across)
    steps = [
        (pool, cohort_keys(design, columns)) for pool, columns in zip(pools, named, strict=True)
    ]
    pooled = [key for _, keys in steps for key in keys]
    names = design.public_names
    for key in pooled:
        if key in across or pooled.count(key) > 1:
            raise HorizonError(
                "key_twice",
                "Column {column!r} is in both {@across} and {@pool}, or pooled twice. "
                "Name it once.",
                column=names[key],
            )
    for pool, keys in steps:
        _check_pool(pool, [names[key] for key in keys], design)
    n_listed, hidden = len({p.model for p in design.predictions}), []
    if "model" in names and "model" in (names[key] for key in across + pooled):
        # The arms of an A/B test usually share one risk column, whose name says nothing.
        names["model"], hidden = "predictor", ["model"] if n_listed == 1 else []

    if (question.over_horizons or question.average is not None) and not design.has_horizon:
        raise HorizonError(
            "needs_horizon",
            "{@average} and {@band} run over horizons, and this call has none. Leave them out.",
        )
    if question.average is not None:
        check_weighting(question.average, horizon_dtype(design))
    banded = _banded(question, design, names, pooled + hidden)
    if banded or question.ranked:
        require_pairing(design, "`band`" if banded else "`leaderboard`")
    if question.ranked:
        check_limit("models on a leaderboard", n_listed, SHORTLIST)

    if question.ranked or (question.differences and not across):
        require_models(design, "`leaderboard`" if question.ranked else "`compare`")
    contrast = None
    if question.differences:
        contrast = contrast_of(design, across, question.reference)
        contrast = replace(contrast, every_row=question.margin is not None)
        for key in contrast.sides:
            several = len(contrast.sides) > 1
            names[f"reference_{key}"] = f"reference_{names[key]}" if several else "reference"
    linked = [key for key in design.cohort_keys if key in across + pooled + banded]
    check_linked(design, linked)
    return design, Roles(contrast, cohort_keys(design, arms), steps, banded, linked, names, hidden)


def _check(question: Question, pools: Sequence[Pool]) -> None:
    for k, pool in enumerate(pools):
        later = any(isinstance(other, Mean | Folds) for other in pools[k + 1 :])
        if isinstance(pool, RandomEffects) and (later or question.ranked):
            raise HorizonError(
                "no_joint_fit",
                "Random effects fit each row on its own, and a leaderboard or a further mean needs "
                "the rows' correlations. Take the mean of the cohorts instead, or take it first.",
            )
    gate.check_coverage(question.min_coverage)
    if question.margin is not None:
        gate.direction(question.metrics, "A gate")
        gate.check_margin(question.margin, question.ci, question.reference)
    elif question.min_coverage != MIN_COVERAGE:
        raise HorizonError(
            "needs_margin", "{@min_coverage} is a rule of the gate. Pass {@margin} too."
        )


def _check_pool(pool: Pool, columns: Sequence[str], design: Design) -> None:
    if isinstance(pool, Imputations):
        if len(columns) > 1:
            raise HorizonError(
                "bad_pool",
                "One column numbers the imputations, and not {columns}.",
                columns=columns,
            )
        return
    for column in columns:
        refuse_imputations("pool", column)
    if (
        isinstance(pool, Folds)
        and pool.runs is not None
        and not design.subject_like("id", "cluster")
    ):
        raise HorizonError(
            "needs_id",
            "The runs of cross-validation share their subjects, so combining them needs to know "
            "which rows are the same subject. Name that column with {@id}.",
        )


def _banded(
    question: Question, design: Design, names: dict[str, str], gone: Sequence[str]
) -> list[str]:
    """The keys that a band runs over."""
    band = question.band
    if not band:
        return []
    if question.ci is None or (question.over_horizons and question.average is not None):
        raise HorizonError(
            "bad_band",
            "{@band} widens the intervals along a curve. Pass {@ci}, and no {@average}.",
        )
    if question.over_horizons:
        return ["horizon"]
    if question.average is not None:
        gone = [*gone, "horizon"]
    kept = [key for key in design.result_keys if key not in gone]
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
