"""Time calls side by side, check that their answers agree, and print a Markdown table."""

import time

import numpy as np
import polars as pl


def timed(call, budget=2.0):
    """The best of as many runs as fit in the budget, and the answer. Slow calls run once."""
    runs = []
    while sum(runs) < budget and len(runs) < 30:
        start = time.perf_counter()
        answer = call()
        runs.append(time.perf_counter() - start)
    return min(runs), answer


def heading(title, ways=("Eager", "Lazy")):
    columns = f"| Workload | {' | '.join(ways)} | Compared with |"
    print(f"\n### {title}\n\n{columns}\n|---|{'--:|' * len(ways)}---|", flush=True)


def row(title, seconds, notes=()):
    """A time of None leaves its cell empty."""
    times = " | ".join(shown(value) if value else "" for value in seconds)
    print(f"| {title} | {times} | {'; '.join(notes)} |", flush=True)


def shown(seconds):
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def compared(seconds, answer, peers, tolerance=1e-5):
    """Check our answer against `peers`, which maps names to their (seconds, answer); give ratios.

    The tolerance allows for peers that tie scores within 1e-8.
    """
    notes = []
    for name, result in (peers or {}).items():
        if result is not None:
            np.testing.assert_allclose(answer, np.ravel(result[1]), rtol=0, atol=tolerance)
            ratio = result[0] / seconds
            notes.append(f"{name} {shown(result[0])}: **{ratio:.{1 if ratio > 1 else 2}f}x**")
    return notes


def race(title, frame, query, peers=None, *, against=None, column="estimate", tolerance=1e-5):
    """Time `query(frame)` eagerly and lazily, plan building included. Return the slower time.

    `peers` is as in `compared`, and `against` maps names to times of our own.
    Ratios use the slower of our two times. Only a Polars frame has a lazy form.
    """
    eager, answer = timed(lambda: query(frame))
    lazy = None
    if isinstance(frame, pl.DataFrame):
        lazy, collected = timed(lambda: query(frame.lazy()).collect())
        np.testing.assert_allclose(collected[column], answer[column], atol=1e-9)
    ours = max(eager, lazy or 0)
    notes = compared(ours, answer[column], peers, tolerance)
    notes += [f"{ours / seconds:.1f} times {name}" for name, seconds in (against or {}).items()]
    row(title, [eager, lazy], notes)
    return ours
