"""Progress of long work, shown on a terminal only."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], object]]:
    """Yield a function that records finished steps. Nothing shows in the first second."""
    from tqdm import tqdm

    with tqdm(desc=title, total=total, delay=1, disable=None, leave=False) as bar:
        yield bar.update
