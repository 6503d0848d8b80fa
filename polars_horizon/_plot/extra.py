"""The optional libraries behind plots and reports."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def plot_extra() -> Iterator[None]:
    """Say how to install whatever the imports in the block lack."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"Plots and reports need {error.name}. In a clone of polars-horizon, install the "
            '`plot` extra: pip install ".[plot]"',
            name=error.name,
        ) from error
