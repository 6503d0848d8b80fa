"""Matching the predictions with a second table, by the columns of --on."""

from __future__ import annotations

from argparse import Namespace

import polars as pl

from .._input.columns import is_text, named
from .columns import AbsentColumn, Wanted
from .messages import UsageError

# The key of a prediction that has no outcome, and otherwise null.
_UNMATCHED = "polars_horizon unmatched"


def joined(
    predictions: pl.LazyFrame, outcomes: pl.LazyFrame, keys: dict[str, str], wanted: list[Wanted]
) -> pl.LazyFrame:
    """Every prediction, with the columns of its one row of outcomes."""
    predictions, outcomes = with_same_keys(predictions, outcomes, keys)
    ours, theirs = predictions.collect_schema().names(), outcomes.collect_schema().names()
    gained = [name for name in theirs if name not in keys.values()]
    for name in gained:
        if name in ours:
            raise UsageError(
                f"The predictions and the --join file both have the column {name!r}. Add it to "
                "--on if they must agree on it, or remove it from one."
            )
    for column in wanted:
        if not column.optional and not column.matches([*ours, *gained]):
            raise AbsentColumn(column, f"Neither file has the column {column.name!r}.")

    matching = [named(name).alias(key) for key, name in keys.items()]
    rows = outcomes.select(*matching, *map(named, gained)).drop_nulls(list(keys))
    table = rows.unique().collect()
    for key in table.select(*keys).filter(pl.struct(pl.all()).is_duplicated()).head(1).rows():
        raise UsageError(
            f"The --join file has rows that differ for {', '.join(map(str, key))}. Keep one, add "
            "a column that tells them apart to --on or, for a table of events, use --events."
        )
    table = table.with_columns(pl.lit(True).alias(_UNMATCHED))
    label = pl.concat_str(
        (named(k).cast(pl.String).fill_null("null") for k in keys), separator=", "
    )
    return predictions.join(table.lazy(), list(keys), "left", maintain_order="left").with_columns(
        pl.when(pl.col(_UNMATCHED).is_null()).then(label).alias(_UNMATCHED)
    )


def without_outcome_if_unmatched(frame: pl.LazyFrame, flags: Namespace) -> pl.LazyFrame:
    """A null in the joined columns is not enough, since a null date would mean no event."""
    unmatched = pl.col(_UNMATCHED)
    if flags.missing == "drop":
        needed = flags.dates[0] if flags.dates else flags.outcome or flags.time or "time"
        return frame.with_columns(pl.when(unmatched.is_null()).then(named(needed))).drop(_UNMATCHED)
    count, example = frame.select(count=unmatched.count(), key=unmatched.min()).collect().row(0)
    if count:
        raise UsageError(
            f"The --join file has no row for {count:,} of the predictions, such as that of "
            f"{example}. Add their outcomes, or pass --missing drop."
        )
    return frame.drop(_UNMATCHED)


def with_same_keys(
    predictions: pl.LazyFrame, other: pl.LazyFrame, keys: dict[str, str]
) -> tuple[pl.LazyFrame, pl.LazyFrame]:
    """A key that is text in one table is text in both, though the other has only integers."""
    for ours, theirs in keys.items():
        predictions, other = _as_text(predictions, ours, other, theirs)
        other, predictions = _as_text(other, theirs, predictions, ours)
        types = predictions.collect_schema()[ours], other.collect_schema()[theirs]
        # SAS, Stata and SPSS store ids as floats.
        if any(t.is_float() for t in types) and any(t.is_integer() for t in types):
            predictions = predictions.with_columns(named(ours).cast(pl.Float64))
            other = other.with_columns(named(theirs).cast(pl.Float64))
    return predictions, other


def _as_text(
    texts: pl.LazyFrame, text_key: str, integers: pl.LazyFrame, integer_key: str
) -> tuple[pl.LazyFrame, pl.LazyFrame]:
    if not is_text(texts.collect_schema()[text_key]):
        return texts, integers
    text = named(text_key).cast(pl.String)
    if not integers.collect_schema()[integer_key].is_integer():
        return texts.with_columns(text), integers
    # pandas writes a column of integers that once had a gap as 3.0.
    texts = texts.with_columns(text.str.replace(r"^(-?\d+)\.0+$", "${1}"))
    _refuse_other_spellings(texts.select(text), integers.select(named(integer_key)))
    return texts, integers.with_columns(named(integer_key).cast(pl.String))


def _refuse_other_spellings(texts: pl.LazyFrame, integers: pl.LazyFrame) -> None:
    """0003 or 1e+05 may be the other table's integer, or another entity."""
    text, (key,) = pl.col("text"), texts.collect_schema()
    odd = texts.select(text=pl.first()).remove(text.str.contains(r"^(0|-?[1-9]\d*)$"))
    odd = odd.select(text, number=text.str.strip_chars().cast(pl.Float64, strict=False))
    numbers = odd.drop_nulls().unique().collect()
    if numbers.is_empty():
        return
    known = integers.select(number=pl.first().cast(pl.Float64))
    shared = known.filter(pl.col("number").is_in(numbers["number"].implode())).unique().collect()
    for written, number in numbers.join(shared, "number").sort("text").head(1).rows():
        raise UsageError(
            f"--on column {key!r} has {written!r} in one table and {number:.0f} in the other. "
            "Write the ids the same way in both."
        )
