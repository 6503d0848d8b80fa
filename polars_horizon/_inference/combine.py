"""Linear combinations of estimates: means over repeats, and differences between models."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import polars as pl

from .._errors import guard, message
from .._limits import LIMITS, over_limit
from .._table import Table, join, positions, within


def summed(table: Table, keys: Sequence[str], vectors: Sequence[str], *columns: pl.Expr) -> Table:
    """Aggregate by keys, adding up the named vectors entry by entry."""
    grouped = table.frame.group_by(keys).agg(
        *columns,
        *(pl.col(name).explode() for name in vectors),
        *(pl.col(name).list.len().max().alias(f"{name}_width") for name in vectors),
    )
    result = Table(grouped, frozenset(vectors))
    for name in vectors:
        result = _folded(result, name)
    return result


def _folded(table: Table, name: str) -> Table:
    width = f"{name}_width"
    return table.vectors(
        **{
            name: lambda c: within(positions(c[name]) % c[width], pl.Expr.sum, c[name]).head(
                c[width]
            )
        }
    )


def mean_of_repeats(table: Table, keys: Sequence[str], facts: Sequence[str]) -> Table:
    vectors = sorted(table.vector_names)
    shares = {name: pl.col(name) / pl.len().over(keys) for name in vectors}
    verdict = pl.col("verdict")
    return summed(
        table.with_lists(**shares),
        keys,
        vectors,
        pl.when(~pl.col("estimate").has_nulls()).then(pl.col("estimate").mean()).alias("estimate"),
        verdict.filter(verdict != "ok").min().fill_null("ok"),
        pl.col(facts).min(),
    )


def contrasts(
    table: Table, keys: Sequence[str], models: Sequence[str], reference: Sequence[Any] | None
) -> Table:
    """Each model minus the reference, or minus each model that sorts before it."""
    same = [key for key in keys if key not in models]
    frame = table.frame.with_columns(model_rank=pl.struct(models).rank("dense"))
    if reference is None:
        count = pl.col("model_rank").cast(pl.Int64)
        too_many = count * (count - 1) // 2 > LIMITS["pairs of models"]
        problem = pl.when(too_many).then(
            pl.lit(over_limit("pairs of models", "Name a `reference`."))
        )
    else:
        matches = [
            pl.col(key).cast(pl.String) == pl.lit(value).cast(pl.String)
            if isinstance(value, str)
            else pl.col(key) == value
            for key, value in zip(models, reference, strict=True)
        ]
        frame = frame.with_columns(is_reference=pl.all_horizontal(matches))
        shown = reference[0] if len(reference) == 1 else tuple(reference)
        problem = pl.when(~pl.col("is_reference").any()).then(
            message(
                f"`reference` is {shown!r}, which is not a model. Name one such as '",
                pl.col(models[0]).cast(pl.String).min(),
                "'.",
            )
        )
    alone = pl.when(pl.col("model_rank").max() == 1).then(
        pl.lit("`compare` needs two models, and the data has one. Check `model` and `risk`.")
    )
    frame = guard(frame, pl.coalesce("problem", problem, alone)).cache()

    values = ["estimate", "verdict", *table.vector_names & {"spread"}]
    names = frame.select(*models, "model_rank").unique()
    if reference is None:
        others = names.select(pl.all().name.prefix("reference_"))
        pairs = names.join(others, how="cross").filter(
            pl.col("model_rank") > pl.col("reference_model_rank")
        )
    else:
        others = (
            frame.filter("is_reference")
            .select(pl.col(*models, "model_rank").name.prefix("reference_"))
            .unique()
        )
        pairs = names.join(others, how="cross").filter(
            pl.col("model_rank") != pl.col("reference_model_rank")
        )
    left = join(frame, pairs.drop(models), ["model_rank"])
    right = frame.select(*same, pl.col("model_rank", *values).name.prefix("reference_"))
    paired = join(left, right, [*same, "reference_model_rank"], how="left")

    ours, theirs = pl.col("verdict"), pl.col("reference_verdict").fill_null("incomplete")
    difference = pl.col("estimate") - pl.col("reference_estimate")
    verdict = (
        pl.when(ours != "ok")
        .then(ours)
        .when(difference.is_nan())
        .then(pl.lit("degenerate"))
        .otherwise(theirs)
    )
    result = Table(paired, table.vector_names).with_columns(
        size=pl.col("estimate").abs(), estimate=difference.fill_nan(None), verdict=verdict
    )
    if "spread" in table:
        other = pl.col("reference_spread").fill_null(pl.col("spread"))
        result = result.with_lists(spread=pl.col("spread") - other)
    return result
