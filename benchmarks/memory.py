"""Run a job in a process of its own, to measure its peak memory."""

import multiprocessing
import os
import resource
import threading
import time
from concurrent.futures import ProcessPoolExecutor

CEILING = 10  # GB, so that a job which grows too fast does not take the machine with it


def _peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def _stop_at_ceiling():
    while _peak() < CEILING:
        time.sleep(0.05)
    os._exit(1)


def _watched(function, *arguments):
    threading.Thread(target=_stop_at_ceiling, daemon=True).start()
    return function(*arguments), _peak()


def in_new_process(function, *arguments):
    """The result and the peak in GB. Raises `BrokenProcessPool` at the ceiling, or on a crash."""
    # A spawned process would inherit this one's peak. One forked from an empty server does not.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([])
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(_watched, function, *arguments).result()
