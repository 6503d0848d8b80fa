"""The tables that a command reads, joined and prepared as its flags say."""

from __future__ import annotations

from argparse import Namespace
from typing import NamedTuple

import polars as pl

from .._input.clock import UNITS, as_typed
from .._input.columns import named
from . import join, sql, vocabulary
from .columns import AbsentColumn, Kind, Wanted
from .inputs import read_files
from .messages import UsageError
from .missing_codes import MissingCodes
from .sources import Source


class Tables(NamedTuple):
    predictions: pl.LazyFrame
    training: pl.LazyFrame | None
    events: pl.LazyFrame | None


def read_tables(sources: dict[str, list[Source]], flags: Namespace) -> Tables:
    """`sources` has the files of each flag. A file with `outcome` and no `time` sets --outcome."""
    try:
        return _Reader(sources, flags).tables()
    except AbsentColumn as absent:
        if absent.column.flag != "--time" or flags.time or flags.event or flags.horizon:
            raise
        flags.outcome = "outcome"
        try:
            return _Reader(sources, flags).tables()
        except AbsentColumn as other:
            raise absent if other.column.flag == "--outcome" else other from None


class _Reader:
    def __init__(self, sources: dict[str, list[Source]], flags: Namespace) -> None:
        self.sources, self.flags = sources, flags
        self.codes = MissingCodes(flags.na or [])
        self.definitions: list[sql.Definition] = vars(flags)["with"] or []
        self.used: set[sql.Definition] = set()

    def tables(self) -> Tables:
        predictions, training, events = self._predictions(), None, None
        if self.flags.censoring_data:
            training = self._training()
        if self.flags.events:
            events = self._read("events", vocabulary.event_log_columns(self.flags))
            keys = vocabulary.keys(self.flags)
            predictions, events = join.with_same_keys(predictions, events, keys)
        self.codes.check()
        for unused in (d for d in self.definitions if d not in self.used):
            raise UsageError(
                f"--with makes the column {unused.name!r}, which nothing uses. Check its spelling, "
                "and name it in a flag such as --by or --risk."
            )
        return Tables(predictions, training, events)

    def _predictions(self) -> pl.LazyFrame:
        flags, conditions = self.flags, self.flags.where or []
        wanted = vocabulary.wanted_columns(flags)
        wanted += [column for text in conditions for column in sql.mentioned("--where", text)]
        if not flags.join:
            return self._with_unit(sql.kept(self._read("files", wanted), conditions), wanted)

        keys = vocabulary.keys(flags)
        ours, theirs = ([Wanted(k, "--on", Kind.NAME) for k in ks] for ks in (keys, keys.values()))
        # Keys are made in each table, and other columns from both together.
        _, early = sql.traced([*ours, *theirs], self.definitions)
        stored, late = sql.traced(wanted, [d for d in self.definitions if d not in early])
        self.used.update(late)
        either = [column._replace(optional=True) for column in stored]
        frame = join.joined(
            self._read("files", [*ours, *either], early),
            self._read("join", [*theirs, *(c for c in either if c.name not in keys)], early),
            keys,
            stored,
        )
        frame = sql.kept(sql.defined(frame, late), conditions)
        return self._with_unit(join.without_outcome_if_unmatched(frame, flags), wanted)

    def _training(self) -> pl.LazyFrame:
        wanted = vocabulary.training_columns(self.flags)
        _, required = sql.traced([c for c in wanted if not c.optional], self.definitions)
        stored, definitions = sql.traced(wanted, self.definitions)
        frame = read_files(self.sources["censoring_data"], stored, self.flags, self.codes)
        for definition in definitions:
            try:
                frame = sql.defined(frame, [definition])
            except UsageError:
                # The cohort may lack what an optional column, such as a weight, is made from.
                if definition in required:
                    raise
        return self._with_unit(frame, wanted)

    def _read(
        self, flag: str, wanted: list[Wanted], definitions: list[sql.Definition] | None = None
    ) -> pl.LazyFrame:
        stored, needed = sql.traced(
            wanted, self.definitions if definitions is None else definitions
        )
        self.used.update(needed)
        return sql.defined(read_files(self.sources[flag], stored, self.flags, self.codes), needed)

    def _with_unit(self, frame: pl.LazyFrame, wanted: list[Wanted]) -> pl.LazyFrame:
        if self.flags.unit is None:
            return frame
        microseconds = UNITS[self.flags.unit].total_seconds() * 1e6
        times = {column.name for column in wanted if column.kind is Kind.TIME}
        return frame.with_columns(
            (as_typed(named(name), dtype).fill_nan(None) * microseconds)
            .round()
            .cast(pl.Int64)
            .cast(pl.Duration("us"))
            for name, dtype in frame.collect_schema().items()
            if name in times and dtype.is_numeric()
        )
