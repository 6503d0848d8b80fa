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


def heading(title):
    print(
        f"\n### {title}\n\n| Workload | Eager | Lazy | Compared with |\n|---|--:|--:|---|",
        flush=True,
    )


def shown(seconds):
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def race(title, frame, query, peers=None, *, against=None, column="estimate", tolerance=1e-5):
    """Time `query(frame)` eagerly and lazily, plan building included. Return the slower time.

    `peers` maps names to their (seconds, answer), and `against` names to times of our own.
    The tolerance allows for peers that tie scores within 1e-8.
    Ratios use the slower of our two times. Only a Polars frame has a lazy form.
    """
    eager, answer = timed(lambda: query(frame))
    lazy = None
    if isinstance(frame, pl.DataFrame):
        lazy, collected = timed(lambda: query(frame.lazy()).collect())
        np.testing.assert_allclose(collected[column], answer[column], atol=1e-9)
    ours, notes = max(eager, lazy or 0), []
    for name, result in (peers or {}).items():
        if result is not None:
            np.testing.assert_allclose(answer[column], np.ravel(result[1]), rtol=0, atol=tolerance)
            ratio = result[0] / ours
            notes.append(f"{name} {shown(result[0])}: **{ratio:.{1 if ratio > 1 else 2}f}x**")
    notes += [f"{ours / seconds:.1f} times {name}" for name, seconds in (against or {}).items()]
    print(
        f"| {title} | {shown(eager)} | {shown(lazy) if lazy else ''} | {'; '.join(notes)} |",
        flush=True,
    )
    return ours
