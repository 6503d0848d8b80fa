"""What each command does."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread
from typing import Any

import polars as pl
from tqdm import tqdm

import polars_horizon as ph

from . import inference, labels, output, vocabulary
from .inputs import read_files
from .messages import UsageError
from .sources import find_sources


def _demo(flags: Namespace) -> None:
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


def _evaluate(flags: Namespace) -> None:
    format_name = output.choose_format(flags.output, flags.format)
    frame, arguments = _prepare(flags)
    if flags.no_horizon:
        arguments.setdefault("metrics", ["harrell_c", "uno_c"])
    score = ph.compare if flags.compare or flags.reference else ph.evaluate
    with _ticking("Scoring"):
        scores = score(frame, band=flags.band, **arguments).collect()
    output.write(scores, flags.output, format_name)


def _report(flags: Namespace) -> None:
    frame, arguments = _prepare(flags)
    with _ticking("Writing the report"):
        ph.report(frame, flags.output, **arguments)


def _prepare(flags: Namespace) -> tuple[pl.LazyFrame, dict[str, Any]]:
    """The predictions, and the arguments that the flags stand for."""
    vocabulary.check_conflicts(flags)
    files, training_files = find_sources(flags.files), find_sources(flags.censoring_data or [])
    local = [path for path in (*files, *training_files) if isinstance(path, Path)]
    output.check_destination(flags.output, local, flags.overwrite)
    for folder in map(Path, flags.files):
        if flags.output and Path(flags.output).resolve().is_relative_to(folder.resolve()):
            raise UsageError(
                f"{flags.output} would be read as input the next time. Write it outside {folder}."
            )
    wanted = vocabulary.wanted_columns(flags)
    frame = read_files(files, wanted, flags)
    training = None
    if training_files:
        training = read_files(training_files, vocabulary.training_columns(flags), flags)
    frames = [frame] if training is None else [frame, training]
    if not flags.exact_names:
        labels.check_spellings(frames, wanted)
    labels.check_events(frames, flags)
    schema = frame.collect_schema()
    return frame, vocabulary.arguments(flags, schema, training) | inference.arguments(flags, schema)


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


COMMANDS: dict[str, Callable[[Namespace], None]] = {
    "demo": _demo,
    "evaluate": _evaluate,
    "report": _report,
}
