"""Differences between models or between cohorts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date, time, timedelta
from typing import Any

import polars as pl

from .._base.errors import HorizonError, guard, problem
from .._base.limits import LIMITS, check_limit, over_limit
from .._input.clock import dtype_of
from .._input.columns import as_string, is_text
from .._input.design import Design
from .._input.refusals import require_pairing
from .._vectors.formulas import first_of, first_verdict
from .._vectors.table import Table, join, over
from . import freedom
from .combine import Estimates
from .facts import COUNTS
from .spread import SPREAD
from .units import in_label_order, merged

_RANK, _ALONE = pl.col("side_rank"), pl.col("n_sides") == 1
_ESTIMATE, _VERDICT = pl.col("estimate"), pl.col("verdict")
_OF_A_PAIR: dict[str, Callable[..., pl.Expr]] = {
    "size": pl.min_horizontal,
    "fewest": pl.min_horizontal,
    "basis": pl.min_horizontal,
    "step": pl.max_horizontal,
    "lean": pl.max_horizontal,
    "df": pl.max_horizontal,
    "variance": pl.sum_horizontal,
    "noise": pl.sum_horizontal,
    "bias": lambda ours, theirs: pl.col(ours) - pl.col(theirs),
}
_COMPARED = ["estimate", "verdict", "spread", "fingerprint", "grid", *_OF_A_PAIR]


@dataclass(frozen=True, eq=False)
class Contrast:
    """Each side minus the reference, or minus each side that sorts before it."""

    sides: list[str]  # the keys that name a side: those of the models, or some of the cohorts'
    reference: list[Any] | None  # a value for each of them
    texts: list[pl.Expr]  # each of them as text
    across: str | None = None  # what the caller calls the keys, if they are the cohorts'
    every_row: bool = False  # whether each side gets a row wherever the reference has one

    @property
    def reference_keys(self) -> list[str]:
        return [f"reference_{key}" for key in self.sides]

    def apart(self, cohorts: Sequence[str]) -> list[str]:
        return [key for key in cohorts if key not in self.sides]

    def n_sides(self, cohorts: Sequence[str]) -> pl.Expr:
        return over(pl.struct(self.sides).n_unique(), self.apart(cohorts)).cast(pl.Int64)

    def is_reference(self) -> pl.Expr:
        if self.reference is None:
            return pl.lit(True)
        return pl.all_horizontal(
            (text if isinstance(value, str) else pl.col(key)).eq_missing(value)
            for key, text, value in zip(self.sides, self.texts, self.reference, strict=True)
        )

    def problem(self, cohorts: Sequence[str]) -> pl.Expr:
        """Why the contrast cannot be made, for any frame that has its keys."""
        count, noun = self.n_sides(cohorts).max(), "cohort" if self.across else "model"
        lacking = (
            "another value of {column} to be compared with. Check {@across}."
            if self.across
            else "the two models that `compare` needs. Check {@model} and {@risk}."
        )
        alone = pl.when(count == 1).then(
            problem("no_cohort_pair", "No cohort has " + lacking, column=self.across)
        )
        if self.reference is None:
            pairs = f"pairs of {noun}s"
            too_many = problem("over_limit", over_limit(pairs, "Name a {@reference}."))
            return pl.coalesce(
                alone, pl.when(count * (count - 1) > 2 * LIMITS[pairs]).then(too_many)
            )
        unknown = problem(
            "no_cohort_reference",
            "No cohort has the {@reference} {noun} {reference}. Name one such as '{example}'.",
            noun="value" if self.across else noun,
            reference=repr(self.reference[0] if len(self.sides) == 1 else tuple(self.reference)),
            example=pl.concat_str(self.texts, separator=", ").min(),
        )
        return pl.coalesce(pl.when(~self.is_reference().any()).then(unknown), alone)


def contrast_of(design: Design, across: list[str], reference: Any) -> Contrast:
    """The contrast between the cohorts of the keys `across` or, without any, between models."""
    sides, names = across or design.model_keys, design.public_names
    values = list(reference) if isinstance(reference, tuple | list) else [reference]
    dtypes = {"model": pl.String(), "landmark": dtype_of(design.landmarks or [0.0])}
    dtypes |= {key: column.dtype for key, column in design.keys.items()}
    if not across:
        require_pairing(design, "`compare`")
    if reference is not None:
        _check_reference(values, {names[key]: dtypes[key] for key in sides})
    if sides == ["model"]:
        _check_listed(
            list(dict.fromkeys(p.model for p in design.predictions)),
            None if reference is None else values,
        )
    texts = [as_string(pl.col(key), dtypes[key]).fill_null("null") for key in sides]
    label = ", ".join(repr(names[key]) for key in across) or None
    return Contrast(sides, None if reference is None else values, texts, label)


def _check_reference(values: Sequence[Any], dtypes: dict[str, pl.DataType]) -> None:
    if len(values) != len(dtypes):
        raise HorizonError(
            "bad_reference",
            "What is compared is named by {columns}. Give {@reference} one value for each.",
            columns=list(dtypes),
        )
    for (name, dtype), value in zip(dtypes.items(), values, strict=True):
        is_time = isinstance(value, date | time | timedelta)
        if not isinstance(value, str | None) and (is_text(dtype) or is_time != dtype.is_temporal()):
            raise HorizonError(
                "bad_reference",
                "{@reference} is {value!r}, but {column!r} holds {held}. Name one of its values.",
                value=value,
                column=name,
                held="text" if is_text(dtype) else str(dtype),
            )


def _check_listed(models: Sequence[str], reference: Sequence[Any] | None) -> None:
    if len(models) < 2:
        raise HorizonError(
            "no_cohort_pair",
            "`compare` needs two models, and got {models}. List them in {@risk}.",
            models=models,
        )
    if reference is None:
        pairs = len(models) * (len(models) - 1) // 2
        check_limit("pairs of models", pairs, "Name a {@reference}.")
    elif reference[0] not in models:
        raise HorizonError(
            "no_cohort_reference",
            "{@reference} is {value!r}. Choose from {models}.",
            value=reference[0],
            models=models,
        )


def contrasts(estimates: Estimates, contrast: Contrast) -> Estimates:
    """Differences of estimates that agree in every other key.

    So that no cohort vanishes, a side that is alone is paired with itself, as `incomplete`.
    """
    if contrast.across:
        estimates = _as_cohorts(estimates)
    table, sides, cohorts = estimates.table, contrast.sides, estimates.cohorts
    compared = [name for name in _COMPARED if name in estimates.columns]
    shared = estimates.keys_without(sides)
    ranked = table.frame.with_columns(
        side_rank=pl.struct(sides).rank("dense"),
        is_reference=contrast.is_reference(),
        n_sides=contrast.n_sides(cohorts),
    )
    frame = guard(ranked, pl.coalesce("problem", contrast.problem(cohorts))).cache()

    # A cohort that lacks a named reference still gets its rows, to say so.
    apart = contrast.apart(cohorts) if contrast.reference is None else []
    others = frame.filter("is_reference").select(
        *apart, pl.col(*sides, "side_rank").name.prefix("reference_")
    )
    is_pair = _RANK.gt if contrast.reference is None else _RANK.ne
    length = SPREAD.list.len() if "spread" in table else pl.lit(1)
    ours = frame.select(*shared, *sides, _RANK, "n_sides", length=length)
    pairs = join(ours, others.unique(), apart)
    pairs = pairs.filter(is_pair(pl.col("reference_side_rank")) | _ALONE).drop("n_sides").cache()

    # The vectors join a few pairs at a time, since there are many more pairs than sides.
    paired = (
        Table(pairs.drop(sides))
        .in_batches(pl.col("length"))
        .join(Table(frame, table.vector_names), [*shared, "side_rank"])
    )
    theirs = frame.remove(_ALONE).select(
        *shared, pl.col("side_rank", *compared).name.prefix("reference_")
    )
    on = [*shared, "reference_side_rank"]
    paired = paired.join(Table(theirs), on, "left")

    if "grid" in compared and (contrast.every_row or not contrast.across):
        # A side that lacks the hardest horizons must not have the better average for it.
        differs = pl.col("grid") != pl.col("reference_grid")
        differs &= _ESTIMATE.is_not_null() & pl.col("reference_estimate").is_not_null()
        paired = paired.with_columns(
            estimate=pl.when(~differs.fill_null(False)).then(_ESTIMATE),
            verdict=first_of({"incomplete": differs}, unless=_VERDICT),
        )
    paired = paired.with_columns(**_difference(estimates, contrast, compared))
    if "spread" in table:
        other = pl.coalesce("reference_spread", "spread")
        if contrast.across and estimates.by_unit:
            paired = paired.with_lists(spread=SPREAD.list.concat(other * -1))
        else:
            # An average without any weight has no estimate, and an empty spread.
            other = pl.when(other.list.len() == SPREAD.list.len()).then(other).otherwise(SPREAD)
            paired = paired.with_lists(spread=SPREAD - other)

    result = replace(estimates, table=paired, differences=True)
    if not contrast.across:
        result = replace(result, models=[*sides, *contrast.reference_keys])
    else:
        result = replace(result, cohorts=[*cohorts, *contrast.reference_keys])
        if estimates.units is not None:
            lengths = pairs.group_by(result.cohorts).agg(pl.col("length").max())
            units = _units_of_pairs(estimates.units, lengths, cohorts, contrast)
            result = replace(result, units=units).on_units()
    return _with_absent_sides(result, frame, contrast, shared) if contrast.every_row else result


def _as_cohorts(estimates: Estimates) -> Estimates:
    """Ready each cohort to be a side."""
    estimates = estimates.between_cohorts()
    if estimates.units is None:
        return estimates
    if estimates.by_unit:
        table, units = in_label_order(estimates.table, estimates.units, estimates.cohorts)
        estimates = replace(estimates, table=table, units=units)
    if "df" in estimates.columns:
        estimates = estimates.with_columns(**freedom.terms(estimates.form, pl.lit(1.0)))
    # A cohort without variance, as at an AUC of 1, must not pass for one that is known exactly.
    flat = SPREAD.list.max() - SPREAD.list.min() <= 1e-12 * _ESTIMATE.abs()
    flat &= pl.col("step").is_null()
    return estimates.with_columns(verdict=first_of({"degenerate": flat}, unless=_VERDICT))


def _difference(
    estimates: Estimates, contrast: Contrast, compared: list[str]
) -> dict[str, pl.Expr]:
    """The estimate, verdict and facts of a row that has both its sides."""
    theirs = pl.col("reference_estimate")
    difference = _ESTIMATE - theirs
    # Sums that are equal on paper may differ in their last bits.
    difference = pl.when(difference.abs() < 1e-14 * _ESTIMATE.abs()).then(0.0).otherwise(difference)
    their_verdict = pl.col("reference_verdict").fill_null("incomplete")
    # Why an estimate is null comes before why an interval is.
    reasons = [
        pl.when(_ESTIMATE.is_null()).then(_VERDICT),
        pl.when(theirs.is_null()).then(their_verdict),
    ]
    either = first_verdict([*reasons, _VERDICT, their_verdict])
    # Models share their outcomes, so only its predictions can cost one of them its estimate.
    lacks = _VERDICT == "incomplete" if contrast.across else _ESTIMATE.is_null()
    columns = {
        "estimate": difference.fill_nan(None),
        "verdict": first_of({"degenerate": difference.is_nan()}, unless=either),
        "magnitude": _ESTIMATE.abs(),
        "at_fault": (lacks & theirs.is_not_null()) | _ESTIMATE.is_infinite().fill_null(False),
    }
    for name, rule in _OF_A_PAIR.items():
        if name in compared:
            columns[name] = rule(name, f"reference_{name}")
    if "fingerprint" in compared:
        columns["differs"] = pl.col("fingerprint") != pl.col("reference_fingerprint")
    if "step" in compared and not contrast.across:
        # An event moves both models alike, unless it can fall between their thresholds.
        jumps = estimates.is_metric(lambda metric: metric.jumps)
        columns["step"] = pl.when(jumps & columns.get("differs", True)).then(columns["step"])
        on_events = pl.when(~jumps & pl.col("step").is_not_null()).then("fewest")
        columns["basis"] = pl.min_horizontal(columns["basis"], on_events)
    return columns


def _with_absent_sides(
    differences: Estimates, sides: pl.LazyFrame, contrast: Contrast, shared: list[str]
) -> Estimates:
    """Add an `incomplete` row wherever the reference has an estimate and another side has none."""
    standards = sides.filter("is_reference").select(
        *shared, pl.col(contrast.sides).name.prefix("reference_")
    )
    wanted = standards.join(
        sides.remove("is_reference").select(contrast.sides).unique(), how="cross"
    )
    keys = [*shared, *contrast.sides]
    absent = join(wanted, sides.select(keys), keys, how="anti").with_columns(
        **{name: pl.lit(0, pl.Int64) for name in differences.columns if name in COUNTS},
        spread=pl.lit([], pl.List(pl.Float64)),
        verdict=pl.lit("incomplete"),
        at_fault=True,
    )
    rows = differences.table.pipe(
        lambda found: pl.concat([found.remove("is_reference"), absent], how="diagonal")
    )
    return replace(differences, table=rows)


def _units_of_pairs(
    units: Table, pairs: pl.LazyFrame, cohorts: Sequence[str], contrast: Contrast
) -> Table:
    units, apart = units.pipe(pl.LazyFrame.cache), contrast.apart(cohorts)
    theirs = units.frame.select(*apart, pl.col(*contrast.sides, "unit").name.prefix("reference_"))
    on = [*apart, *contrast.reference_keys]
    both = Table(pairs).in_batches(pl.col("length")).join(units, cohorts)
    both = both.join(Table(theirs), on, "left")
    unit = pl.col("unit").list.concat(pl.coalesce("reference_unit", "unit"))
    return merged(both.with_lists(unit=unit))
