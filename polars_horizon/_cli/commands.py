"""What each command does."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from threading import Event, Thread
from typing import Any

import polars as pl
from tqdm import tqdm

import polars_horizon as ph

from . import inference, labels, output, sql, vocabulary
from .messages import UsageError
from .sources import find_sources
from .tables import read_tables

_GATE_FAILED = 3
_FILES = ("files", "censoring_data", "events", "join")


def _demo(flags: Namespace) -> int:
    if flags.subjects < 1 or flags.seed < 0:
        raise UsageError("Give --subjects from 1 up, and --seed from 0 up.")
    output.check_destination(flags.save, [], flags.overwrite)
    noise = {"exact": 0.0, "noisy": 1.0}
    predictions = ph.simulate(flags.subjects, models=noise, horizons=[1, 3, 5], seed=flags.seed)
    if flags.save:
        output.write(predictions.drop("true_risk"), flags.save, output.choose_format(flags.save))
    with _ticking("Scoring"):
        scores = ph.evaluate(predictions, ci=0.95)
    output.write(scores, None, "table")
    return 0


def _evaluate(flags: Namespace) -> int:
    format_name = output.choose_format(flags.output, flags.format)
    frame, arguments = _prepare(flags)
    if flags.leaderboard:
        metric, *more = arguments.pop("metrics", ["harrell_c" if flags.no_horizon else "auc"])
        if more:
            raise UsageError("--leaderboard ranks by one metric. Name only that after --metrics.")
        query = ph.leaderboard(frame, metric, **arguments)
    else:
        if flags.no_horizon:
            arguments.setdefault("metrics", ["harrell_c", "uno_c"])
        compares = flags.compare or arguments.keys() & {"reference", "across", "margin"}
        query = (ph.compare if compares else ph.evaluate)(frame, **arguments)
    with _ticking("Scoring"):
        scores = query.collect()
    # A condition that cannot be computed leaves an earlier output in place.
    alarms = {text: sql.truth(scores.lazy(), "--fail-if", text) for text in flags.fail_if or []}
    output.write(scores, flags.output, format_name)
    failures = list(_failures(scores, flags.margin is not None, alarms))
    for failure in failures:
        print(f"polars-horizon: {failure}", file=sys.stderr)
    return _GATE_FAILED if failures else 0


def _failures(scores: pl.DataFrame, is_gate: bool, alarms: dict[str, pl.Series]) -> Iterator[str]:
    if is_gate and (failed := (~scores["passes"]).sum()):
        yield f"{failed} of {len(scores)} rows do not pass."
    for condition, satisfied in alarms.items():
        if satisfied.any():
            yield f"{satisfied.sum()} of {len(scores)} rows satisfy {condition!r}."
        elif satisfied.is_null().all():
            yield f"No row has the values that {condition!r} needs."


def _report(flags: Namespace) -> int:
    frame, arguments = _prepare(flags)
    with _ticking("Writing the report"):
        ph.report(frame, flags.output, **arguments)
    return 0


def _prepare(flags: Namespace) -> tuple[pl.LazyFrame, dict[str, Any]]:
    """The predictions, and the arguments that the flags stand for."""
    vocabulary.check_conflicts(flags)
    named = {name: getattr(flags, name) or [] for name in _FILES}
    sources = {name: find_sources(patterns) for name, patterns in named.items()}
    inputs = chain(*named.values(), *sources.values())
    output.check_destination(flags.output, inputs, flags.overwrite)

    frame, training, events = read_tables(sources, flags)
    cohorts = [frame] if training is None else [frame, training]
    wanted = vocabulary.wanted_columns(flags)
    if not flags.exact_names:
        labels.check_spellings(cohorts, wanted)
    if flags.levels:
        frame = labels.with_grades(frame, wanted, flags.levels)
    if flags.case is not None:
        labels.check_case(cohorts, flags)
    schema = frame.collect_schema()
    described = vocabulary.arguments(flags, schema, training, events)
    return frame, described | inference.arguments(flags, schema)


@contextmanager
def _ticking(title: str) -> Iterator[None]:
    """Show the time elapsed on a terminal, since one query has no steps to count."""
    finished = Event()
    layout = "{desc} {elapsed}"
    with tqdm(desc=title, bar_format=layout, delay=1, disable=None, leave=False) as clock:

        def tick() -> None:
            while not finished.wait(0.5):
                clock.update()

        ticker = Thread(target=tick)
        ticker.start()
        try:
            yield
        finally:
            finished.set()
            ticker.join()


COMMANDS: dict[str, Callable[[Namespace], int]] = {
    "demo": _demo,
    "evaluate": _evaluate,
    "report": _report,
}
