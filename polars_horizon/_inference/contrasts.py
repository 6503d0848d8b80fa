"""Paired differences between models."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import polars as pl

from .._base.errors import NO_COHORT, guard, message
from .._base.limits import LIMITS, over_limit
from .._input.design import Design
from .._vectors.formulas import first_of, first_verdict
from .._vectors.table import Table, join, over

_RANK, _ALONE = pl.col("model_rank"), pl.col("n_models") == 1


def contrasts(
    table: Table, design: Design, within: Sequence[str], reference: Sequence[Any] | None
) -> Table:
    """Each model minus the reference, or minus each model of its cohort that sorts before it.

    Two estimates are compared only if they agree in their cohort and the keys `within`. So that no
    cohort vanishes, a model that is alone in its own is paired with itself, as `incomplete`.
    """
    models, shared = design.model_keys, [*design.cohort_keys, *within]
    ranked = table.frame.with_columns(
        model_rank=pl.struct(models).rank("dense"), is_reference=_is_reference(models, reference)
    ).with_columns(n_models=over(_RANK.n_unique(), design.cohort_keys).cast(pl.Int64))
    frame = guard(ranked, pl.coalesce("problem", *_problems(models, reference))).cache()
    spread = ["spread"] * ("spread" in table)

    # A cohort that lacks a named reference still gets its rows, to say so.
    apart = design.cohort_keys if reference is None else []
    others = frame.filter("is_reference").select(
        *apart, pl.col(*models, "model_rank").name.prefix("reference_")
    )
    is_pair = _RANK.gt if reference is None else _RANK.ne
    length = pl.col("spread").list.len() if spread else pl.lit(1)
    pairs = join(frame.select(*shared, _RANK, "n_models", length=length), others.unique(), apart)
    pairs = pairs.filter(is_pair(pl.col("reference_model_rank")) | _ALONE).drop("n_models")

    # The vectors join a few pairs at a time, since there are many more pairs than models.
    paired = (
        Table(pairs)
        .in_batches(pl.col("length"))
        .join(Table(frame, table.vector_names), [*shared, "model_rank"])
    )
    theirs = frame.remove(_ALONE).select(
        *shared, pl.col("model_rank", "estimate", "verdict", *spread).name.prefix("reference_")
    )
    on = [*shared, "reference_model_rank"]
    paired = paired.pipe(lambda ours: join(ours, theirs, on, how="left", build_side="force_right"))

    difference = pl.col("estimate") - pl.col("reference_estimate")
    either = first_verdict([pl.col("verdict"), pl.col("reference_verdict").fill_null("incomplete")])
    paired = paired.with_columns(
        size=pl.col("estimate").abs(),
        estimate=difference.fill_nan(None),
        verdict=first_of({"degenerate": difference.is_nan()}, unless=either),
    )
    if not spread:
        return paired
    return paired.with_lists(spread=pl.col("spread") - pl.coalesce("reference_spread", "spread"))


def _is_reference(models: Sequence[str], reference: Sequence[Any] | None) -> pl.Expr:
    if reference is None:
        return pl.lit(True)
    return pl.all_horizontal(
        (pl.col(key).cast(pl.String) if isinstance(value, str) else pl.col(key)) == value
        for key, value in zip(models, reference, strict=True)
    )


def _problems(models: Sequence[str], reference: Sequence[Any] | None) -> list[pl.Expr]:
    count = pl.col("n_models").max()
    alone = pl.when(count == 1).then(
        pl.lit(f"{NO_COHORT}the two models that `compare` needs. Check `model` and `risk`.")
    )
    if reference is None:
        too_many = count * (count - 1) // 2 > LIMITS["pairs of models"]
        remedy = over_limit("pairs of models", "Name a `reference`.")
        return [alone, pl.when(too_many).then(pl.lit(remedy))]
    shown = reference[0] if len(reference) == 1 else tuple(reference)
    example = pl.concat_str(pl.col(models).cast(pl.String), separator=", ").min()
    unknown = message(
        f"{NO_COHORT}the `reference` model {shown!r}. Name one such as '", example, "'."
    )
    return [pl.when(~pl.col("is_reference").any()).then(unknown), alone]
