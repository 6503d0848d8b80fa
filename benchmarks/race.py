"""Time calls side by side, check that their answers agree, and print a Markdown table."""

import argparse
import resource
import time
from operator import itemgetter
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

settings = SimpleNamespace(scale=1.0, budget=0.0, failures=[])
ESTIMATE = itemgetter("estimate")


class Timing(NamedTuple):
    seconds: float
    answer: Any
    cores: float  # CPU time over wall time


def run(description, budgets):
    """Run the suites that the command line names. Each repeats a call for its budget of seconds."""
    suites = {suite.__name__: suite for suite in budgets}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(suites)} (default: all)")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the workloads")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(suites):
        parser.error(f"no suite is called {', '.join(unknown)}")
    settings.scale = arguments.scale
    for name in arguments.suites or suites:
        settings.budget = budgets[suites[name]] * min(settings.scale, 1)
        suites[name]()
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
    """The best of up to 30 runs that start within the budget, and their average use of cores.

    A first run may import or warm something, so a call of under five seconds always gets another.
    """
    runs = spent = busy = 0
    best = np.inf
    while runs < 30 and spent < (settings.budget if runs > 1 else max(settings.budget, 5)):
        seconds, answer, cores = once(call)
        runs, best = runs + 1, min(best, seconds)
        spent, busy = spent + seconds, busy + seconds * cores
    return Timing(best, answer, busy / spent)


def heading(title, columns=("Eager", "Lazy", "Cores"), last="Compared with"):
    scale = f" (scaled by {settings.scale:g})" * (settings.scale != 1)
    print(f"\n### {title}{scale}\n")
    row("Workload", *columns, last)
    print(f"|---|{'--:|' * len(columns)}---|")


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def shown(seconds):
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def at_most(value, unit, target=None):
    return f"{value:.2f} {unit}" + _verdict(target, f"{target} at most", target and value <= target)


def _verdict(target, text, met):
    return f", target {text} {'met' if met else '**missed**'}" if target else ""


def _ahead(ours, name, peer, target):
    ratio = peer.seconds / ours.seconds
    note = f"**{ratio:.3g}x** {name} ({shown(peer.seconds)} on {peer.cores:.1f} cores)"
    return note + _verdict(target, f"{target}x", target and ratio >= target)


def _disagreements(title, ours, peers):
    """A note for each answer that differs from our first. The run goes on, and fails at its end."""
    first = np.asarray(ours[0])
    assert np.isfinite(first).any(), f"{title} gave no number"
    # Long data has its labels once for each model, and some peers tie scores within 1e-8.
    others = [(f"way {k}", np.resize(a, len(first)), 1e-9) for k, a in enumerate(ours[1:], 2)]
    others += [(name, np.ravel(peer.answer), 1e-5) for name, peer in peers]
    notes = [
        f"**{name} differs by {np.abs(first - answer).max():.1g}**"
        for name, answer, tolerance in others
        if not np.allclose(first, answer, rtol=0, atol=tolerance, equal_nan=True)
    ]
    settings.failures += [f"{title}: {note}" for note in notes]
    return notes


def contest(title, calls, peers=None, *, against=None, targets=None, read=ESTIMATE):
    """Time each way to one answer, and print a row. A call of None leaves its cell empty.

    Args:
        calls: The ratios use the slower of the first two, whose timing is returned.
        peers: Timings of other libraries by name. They are listed fastest first.
        against: Timings of our own by name, for what this call costs beyond them.
        targets: By those names, the least speed-up over a peer, or the most cost.
        read: The numbers in an answer, which all must agree on. None checks nothing.
    """
    timings, targets = [call and timed(call) for call in calls], targets or {}
    ours = max(filter(None, timings[:2]), key=itemgetter(0))
    ranked = sorted((peers or {}).items(), key=lambda peer: peer[1].seconds)
    notes = [_ahead(ours, name, peer, targets.get(name)) for name, peer in ranked]
    if read:
        notes += _disagreements(title, [read(t.answer) for t in timings if t], ranked)
    for name, base in (against or {}).items():
        notes.append(at_most(ours.seconds / base.seconds, f"times {name}", targets.get(name)))
    times = [shown(timing.seconds) if timing else "" for timing in timings]
    row(title, *times, f"{ours.cores:.1f}", "; ".join(notes))
    return ours


def collected(result):
    return result.collect() if isinstance(result, pl.LazyFrame) else result


def eager_and_lazy(frame, query):
    """Both calls, plan building included. Only a Polars frame has a lazy form."""
    has_lazy = isinstance(frame, pl.DataFrame)
    return [lambda: query(frame), (lambda: collected(query(frame.lazy()))) if has_lazy else None]


def race(title, frame, query, peers=None, **options):
    return contest(title, eager_and_lazy(frame, query), peers, **options)
