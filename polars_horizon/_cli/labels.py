"""Labels that would silently count as something else: misspelt, unknown, or spelled two ways."""

from __future__ import annotations

import re
from argparse import Namespace
from collections.abc import Iterable

import polars as pl

from .._input.columns import is_text, named
from .columns import Kind, Wanted
from .messages import UsageError
from .vocabulary import event_column, value_of

# Ids may well differ in letter case alone, and --levels lists the spellings of grades.
_UNCHECKED = ("--id", "--on", "--risk")
# Spaces, invisible characters and a final stop. Not all punctuation: ER+ is not ER-.
_STRAY = r"[\s\p{Cf}]|[.,;]\s*$"
_UNKNOWN = re.compile(
    r"\W*(unk(nown)?|missing|n/?a|nan|null|not[ _](available|applicable|evaluated|reported))?\W*",
    re.IGNORECASE,
)


def check_spellings(frames: list[pl.LazyFrame], wanted: Iterable[Wanted]) -> None:
    names = (c for c in wanted if c.kind in (Kind.NAME, Kind.GROUP, Kind.COVARIATE, Kind.CODE))
    for name, flag in {c.name: c.flag for c in names if c.flag not in _UNCHECKED}.items():
        holders = [f for f in frames if is_text(f.collect_schema().get(name, pl.Null()))]
        if not holders:
            continue
        spellings = _distinct(holders, name).cast(pl.String)
        plain = spellings.str.normalize("NFKC").str.to_lowercase().str.replace_all(_STRAY, "")
        if plain.is_duplicated().any():
            one, other, *_ = spellings.filter(plain == plain.filter(plain.is_duplicated())[0])
            raise UsageError(
                f"{flag} column {name!r} has both {one!r} and {other!r}. Write them one way in "
                "the file, or pass --exact-names to keep them apart."
            )


def check_case(frames: list[pl.LazyFrame], flags: Namespace) -> None:
    """Every other label counts as 0, so each has to be meant that way."""
    name, schema = event_column(flags), frames[0].collect_schema()
    labels = _distinct(frames, name).to_list()
    case = value_of("--case", flags.case, name, schema)
    non_cases = [value_of("--censored", text, name, schema) for text in flags.censored or []]
    if labels and (case not in labels or case in non_cases):
        raise UsageError(
            f"--case is {flags.case!r}, and {name!r} has the labels {labels[:12]}. "
            "Name one of them that is not also listed as a non-case."
        )
    others = [label for label in labels if label != case and label not in non_cases]
    # Of two labels, the other goes without saying.
    if others and (non_cases or len(others) > 1 or _UNKNOWN.fullmatch(str(others[0]))):
        flag, meaning = ("--non-case", "controls") if flags.outcome else ("--censored", "censored")
        competing = "" if flags.outcome else " For competing events, use --cause instead of --case."
        raise UsageError(
            f"Besides {flags.case!r}, column {name!r} has the labels {others[:12]}. List those "
            f"that mean {meaning} after {flag}, and each that means missing as --na "
            f"'{name}=VALUE'.{competing}"
        )


def with_grades(frame: pl.LazyFrame, wanted: Iterable[Wanted], levels: list[str]) -> pl.LazyFrame:
    """The --risk columns as Enums of the --levels."""
    if len(set(levels)) < len(levels):
        raise UsageError("--levels has a grade twice. List each once, from the lowest risk up.")
    schema = frame.collect_schema()
    header = schema.names()
    for name in {header[k] for c in wanted if c.flag == "--risk" for k in c.matches(header)}:
        values = [value_of("--levels", text, name, schema) for text in levels]
        for other in (label for label in _distinct([frame], name) if label not in values):
            raise UsageError(
                f"--risk column {name!r} has the grade {other!r}. Add it to --levels or, if it "
                f"means missing, pass it as --na '{name}=VALUE'."
            )
        label = named(name).cast(pl.String) if is_text(schema[name]) else named(name)
        frame = frame.with_columns(
            label.replace_strict(values, levels, default=None, return_dtype=pl.Enum(levels))
        )
    return frame


def _distinct(frames: list[pl.LazyFrame], name: str) -> pl.Series:
    distinct = [frame.select(named(name).unique()) for frame in frames]
    values = pl.concat(distinct, how="vertical_relaxed").collect().to_series()
    return values.drop_nulls().drop_nans().unique().sort()
