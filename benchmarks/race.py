"""Time calls side by side, check that their answers agree, and print a Markdown table."""

import argparse
import resource
import sys
import time
from operator import itemgetter
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

settings = SimpleNamespace(scale=1.0, failures=[])
ESTIMATE, SECONDS = itemgetter("estimate"), itemgetter(0)


class Timing(NamedTuple):
    seconds: float
    answer: Any
    cores: float  # CPU time over wall time


def run(description, listed):
    """Run the suites that the command line names. Progress goes to standard error."""
    suites = {suite.__name__: suite for suite in listed}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(suites)} (default: all)")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the workloads")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(suites):
        parser.error(f"no suite is called {', '.join(unknown)}")
    settings.scale = arguments.scale
    for name in arguments.suites or suites:
        print(f"{name} took {once(suites[name]).seconds:.0f} s", file=sys.stderr)
    if settings.failures:
        raise SystemExit("\n".join(settings.failures))


def sized(n, least=500):
    return max(round(n * settings.scale), min(n, least))


def _cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def once(call):
    cpu, start = _cpu_seconds(), time.perf_counter()
    answer = call()
    seconds = time.perf_counter() - start
    return Timing(seconds, answer, (_cpu_seconds() - cpu) / seconds)


def timed(call):
    """The median of three runs. A quick call is noisier, so it has more, for up to 0.3 s."""
    runs = [once(call) for _ in range(3)]
    while len(runs) < 15 and sum(run.seconds for run in runs) < 0.3 * min(settings.scale, 1):
        runs += [once(call), once(call)]
    return sorted(runs, key=SECONDS)[len(runs) // 2]


def heading(title, columns, last=None):
    """Start a table. Its `columns` hold numbers, and the `last` one text."""
    scale = f" (scaled by {settings.scale:g})" if settings.scale != 1 else ""
    print(f"\n### {title}{scale}\n")
    row("Workload", *columns, *([last] if last else []))
    print(f"|---|{'--:|' * len(columns)}{'---|' if last else ''}")


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def shown(seconds):
    return f"{seconds:.1f} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def times(timing, base):
    ratio = timing.seconds / base.seconds
    return f"{ratio:.0f}x" if ratio >= 9.95 else f"{ratio:#.2g}x"


def check(title, ours, theirs, tolerance=1e-9):
    """If two answers differ, the run goes on, and fails at its end."""
    ours, theirs = np.ravel(ours), np.ravel(theirs)
    assert np.isfinite(ours).any(), f"{title} gave no number"
    if not np.allclose(ours, theirs, rtol=0, atol=tolerance, equal_nan=True):
        settings.failures.append(f"{title} differs by {np.nanmax(np.abs(ours - theirs)):.1g}")


def heading_of_costs(title):
    heading(title, ["Time", "Cores", "Baseline", "Ratio"], "The baseline is")


def cost(title, ours, baseline, name):
    """A row that says how many times longer one timing is than another."""
    spent = shown(ours.seconds), f"{ours.cores:.1f}", shown(baseline.seconds)
    row(title, *spent, times(ours, baseline), name)


def collected(result):
    return result.collect() if isinstance(result, pl.LazyFrame) else result
