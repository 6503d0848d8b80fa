"""Differences between models or between cohorts."""

from __future__ import annotations

from collections.abc import Sequence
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
from .units import in_label_order, merged

_RANK, _ALONE = pl.col("side_rank"), pl.col("n_sides") == 1


@dataclass(frozen=True, eq=False)
class Contrast:
    """Each side minus the reference, or minus each side that sorts before it."""

    sides: list[str]  # the keys that name a side: those of the models, or some of the cohorts'
    reference: list[Any] | None  # a value for each of them
    texts: list[pl.Expr]  # each of them as text
    across: str | None = None  # what the caller calls the keys, if they are the cohorts'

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
    estimates = estimates.between_cohorts() if contrast.across else estimates
    table, sides, cohorts = estimates.table, contrast.sides, estimates.cohorts
    units = estimates.units if contrast.across else None
    if units is not None and estimates.has_influence:
        table, units = in_label_order(table, units, cohorts)
    if units is not None and "spread" in table:
        table = _flagged_if_flat(table)
    terms = ["n_units", *freedom.SUMS] if units is not None and estimates.clustered else []
    if terms:
        table = freedom.with_terms(table, resampled=estimates.resampled)
    shared = [key for key in estimates.keys if key not in sides]
    ranked = table.frame.with_columns(
        side_rank=pl.struct(sides).rank("dense"),
        is_reference=contrast.is_reference(),
        n_sides=contrast.n_sides(cohorts),
    )
    frame = guard(ranked, pl.coalesce("problem", contrast.problem(cohorts))).cache()
    spread = ["spread"] * ("spread" in table)

    # A cohort that lacks a named reference still gets its rows, to say so.
    apart = contrast.apart(cohorts) if contrast.reference is None else []
    others = frame.filter("is_reference").select(
        *apart, pl.col(*sides, "side_rank").name.prefix("reference_")
    )
    is_pair = _RANK.gt if contrast.reference is None else _RANK.ne
    length = pl.col("spread").list.len() if spread else pl.lit(1)
    ours = frame.select(*shared, *sides, _RANK, "n_sides", length=length)
    pairs = join(ours, others.unique(), apart)
    pairs = pairs.filter(is_pair(pl.col("reference_side_rank")) | _ALONE).drop("n_sides").cache()

    # The vectors join a few pairs at a time, since there are many more pairs than sides.
    paired = (
        Table(pairs.drop(sides))
        .in_batches(pl.col("length"))
        .join(Table(frame, table.vector_names), [*shared, "side_rank"])
    )
    compared = pl.col("side_rank", "estimate", "verdict", "fingerprint", *spread, *terms)
    theirs = frame.remove(_ALONE).select(*shared, compared.name.prefix("reference_"))
    on = [*shared, "reference_side_rank"]
    paired = paired.pipe(lambda ours: join(ours, theirs, on, how="left", build_side="force_right"))

    difference = pl.col("estimate") - pl.col("reference_estimate")
    # Sums that are equal on paper may differ in their last bits.
    is_rounding = difference.abs() < 1e-14 * pl.col("estimate").abs()
    difference = pl.when(is_rounding).then(0.0).otherwise(difference)
    verdict, theirs_verdict = pl.col("verdict"), pl.col("reference_verdict").fill_null("incomplete")
    # Why an estimate is null comes before why an interval is.
    reasons = [
        pl.when(pl.col("estimate").is_null()).then(verdict),
        pl.when(pl.col("reference_estimate").is_null()).then(theirs_verdict),
    ]
    either = first_verdict([*reasons, verdict, theirs_verdict])
    paired = paired.with_columns(
        size=pl.col("estimate").abs(),
        differs=pl.col("fingerprint") != pl.col("reference_fingerprint"),
        estimate=difference.fill_nan(None),
        verdict=first_of({"degenerate": difference.is_nan()}, unless=either),
    )
    if spread:
        own, other = pl.col("spread"), pl.coalesce("reference_spread", "spread")
        if contrast.across and estimates.has_influence:
            paired = paired.with_lists(spread=own.list.concat(other * -1))
        else:
            # An average without any weight has no estimate, and an empty spread.
            other = pl.when(other.list.len() == own.list.len()).then(other).otherwise(own)
            paired = paired.with_lists(spread=own - other)
    if terms:
        paired = paired.with_columns(
            n_units=pl.max_horizontal("n_units", "reference_n_units"),
            **{name: pl.col(name) + pl.col(f"reference_{name}") for name in freedom.SUMS},
        )
    if units is None:
        return replace(estimates, table=paired, models=[*sides, *contrast.reference_keys])

    keys = [*cohorts, *contrast.reference_keys]
    pairs = pairs.group_by(keys).agg(pl.col("length").max())
    units = _units_of_pairs(units, pairs, cohorts, contrast)
    return replace(
        estimates, table=estimates.on_units(paired, units, keys), cohorts=keys, units=units
    )


def _flagged_if_flat(table: Table) -> Table:
    """A cohort without variance, as at an AUC of 1, must not pass for one that is known exactly."""
    table = table.scalars(
        flat=lambda c: c.spread.max() - c.spread.min() <= 1e-12 * c.estimate.abs()
    )
    verdict = first_of({"degenerate": pl.col("flat")}, unless=pl.col("verdict"))
    return table.with_columns(verdict=verdict)


def _units_of_pairs(
    units: Table, pairs: pl.LazyFrame, cohorts: Sequence[str], contrast: Contrast
) -> Table:
    units, apart = units.pipe(pl.LazyFrame.cache), contrast.apart(cohorts)
    theirs = units.frame.select(*apart, pl.col(*contrast.sides, "unit").name.prefix("reference_"))
    on = [*apart, *contrast.reference_keys]
    both = Table(pairs).in_batches(pl.col("length")).join(units, cohorts)
    both = both.pipe(lambda ours: join(ours, theirs, on, how="left", build_side="force_right"))
    unit = pl.col("unit").list.concat(pl.coalesce("reference_unit", "unit"))
    return merged(both.with_lists(unit=unit))
