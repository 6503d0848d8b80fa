"""What a call asks for in a table of estimates, and what that makes of the design's keys."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .._base.errors import HorizonError
from .._base.limits import check_limit
from .._inference import gate
from .._inference.average import check_weighting
from .._inference.bootstrap import Bootstrap
from .._inference.contrasts import Contrast, contrast_of
from .._inference.linked import check_linked, cohort_keys, separated
from .._inference.pipeline import horizon_dtype
from .._inference.pooling import Pool, RandomEffects
from .._inference.weightings import Weighting
from .._input.columns import Frame, IntoColumns, Source
from .._input.design import Design
from .._input.refusals import require_pairing
from .._input.resolve import resolve
from .._input.risk import Risk
from .._input.vocabulary import Vocabulary
from .._metrics import Metric

Interval = float | Bootstrap | None
Band = bool | str | Sequence[str]
SHORTLIST = "Rank them by `evaluate` first, and keep the better ones."


@dataclass(frozen=True, eq=False)
class Question:
    """What a call asks, beyond the design of its study."""

    metrics: list[Metric]
    ci: Interval
    band: Band
    average: Weighting | None
    pool: Pool | None
    # For `compare`.
    differences: bool = False
    reference: Any = None
    across: IntoColumns | None = None
    margin: float | None = None
    # For `leaderboard`.
    ranked: bool = False

    @property
    def over_horizons(self) -> bool:
        """Whether a band is asked for without naming its keys."""
        return not isinstance(self.band, Sequence) and bool(self.band)


@dataclass(frozen=True, eq=False)
class Roles:
    """What the question does with the design's keys."""

    contrast: Contrast | None
    pooled: list[str]
    banded: list[str]
    linked: list[str]  # the keys of cohorts that any of these combine
    names: dict[str, str]
    hidden: list[str]


def resolved(
    frame: Frame, risk: Risk, options: Vocabulary, question: Question
) -> tuple[Design, Roles]:
    _check(question)
    source, metrics, pool = Source(frame), question.metrics, question.pool
    options, across = separated(source, options, "across", question.across)
    options, pooled = separated(source, options, "pool", pool.columns if pool else None)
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
    across, pooled = cohort_keys(design, across), cohort_keys(design, pooled)
    names = design.public_names
    for key in set(across) & set(pooled):
        raise HorizonError(
            "key_twice",
            "Column {column!r} is in both {@across} and {@pool}. Name it in only one.",
            column=names[key],
        )
    listed, hidden = len({p.model for p in design.predictions}), []
    if "model" in names and "model" in (names[key] for key in across + pooled):
        # The arms of an A/B test usually share one risk column, whose name says nothing.
        names["model"], hidden = "predictor", ["model"] * (listed == 1)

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
        check_limit("models on a leaderboard", listed, SHORTLIST)

    contrast = contrast_of(design, across, question.reference) if question.differences else None
    for key in contrast.sides if contrast else []:
        several = contrast is not None and len(contrast.sides) > 1
        names[f"reference_{key}"] = f"reference_{names[key]}" if several else "reference"
    linked = [key for key in design.cohort_keys if key in across + pooled + banded]
    check_linked(design, linked)
    return design, Roles(contrast, pooled, banded, linked, names, hidden)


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
        gate.direction(question.metrics, "A gate")
        gate.check_margin(question.margin, question.ci, question.reference)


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
    gone = [*gone, *["horizon"] * (question.average is not None)]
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
