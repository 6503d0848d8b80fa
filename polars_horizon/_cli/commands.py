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

from . import inference, labels, output, vocabulary
from .inputs import read_files, with_same_keys
from .messages import UsageError
from .sources import find_sources

_GATE_FAILED = 3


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
    output.write(scores, flags.output, format_name)
    if flags.margin is None or scores["passes"].all():
        return 0
    failed = (~scores["passes"]).sum()
    print(f"polars-horizon: {failed} of {len(scores)} rows do not pass.", file=sys.stderr)
    return _GATE_FAILED


def _report(flags: Namespace) -> int:
    frame, arguments = _prepare(flags)
    with _ticking("Writing the report"):
        ph.report(frame, flags.output, **arguments)
    return 0


def _prepare(flags: Namespace) -> tuple[pl.LazyFrame, dict[str, Any]]:
    """The predictions, and the arguments that the flags stand for."""
    vocabulary.check_conflicts(flags)
    named = [flags.files, flags.censoring_data or [], flags.events or []]
    files, training_files, event_files = sources = [find_sources(names) for names in named]
    output.check_destination(flags.output, chain(*named, *sources), flags.overwrite)

    wanted = vocabulary.wanted_columns(flags)
    frame = read_files(files, wanted, flags)
    training = events = None
    if training_files:
        training = read_files(training_files, vocabulary.training_columns(flags), flags)
    if event_files:
        events = read_files(event_files, vocabulary.event_log_columns(flags), flags)
        frame, events = with_same_keys(frame, events, flags.on)

    cohorts = [frame] if training is None else [frame, training]
    if not flags.exact_names:
        labels.check_spellings(cohorts, wanted)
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
