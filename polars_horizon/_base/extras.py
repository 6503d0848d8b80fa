"""Optional libraries, which are imported on use."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def extra(name: str, users: str) -> Iterator[None]:
    """Say how to install whatever the imports in the block lack."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{users} need {error.name}. In a clone of polars-horizon, install the "
            f'`{name}` extra: pip install ".[{name}]"',
            name=error.name,
        ) from error
