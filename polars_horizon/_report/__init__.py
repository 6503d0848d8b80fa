"""`report`: one HTML page that validates predictions. Its libraries are loaded on use."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from .._base.errors import HorizonError, horizon_errors
from .._base.files import replacing
from .._inference.weightings import Weighting
from .._input.resolve import to_polars
from .._input.risk import Risk
from .._input.vocabulary import Vocabulary
from .._plot.extra import plot_extra
from .._results.method import ArrowStream, takes_vocabulary
from .._results.tables import Interval
from .analysis import Analysis


def report(
    frame: pl.DataFrame | pl.LazyFrame | ArrowStream,
    /,
    path: str | PathLike[str],
    *,
    risk: Risk = "risk",
    title: str = "Validation of risk predictions",
    ci: Interval = 0.95,
    reference: Any = None,
    average: Weighting | None = None,
    bins: int | Iterable[float] = 10,
    thresholds: float | Iterable[float] | None = None,
    **options: Unpack[Vocabulary],
) -> Path:
    """Write a validation report as one HTML file that works offline, and return its path.

    It holds the methods, the cohort, scores, comparisons, calibration, risk distributions, decision
    curves and diagnostics, and no subject's row or id. It lists whatever the predictions cannot
    support, with the reason.

    Args:
        path: The file to write. An existing one is replaced once the new one is complete.
        title: The page's heading.
        ci: A confidence level, `ph.Bootstrap(...)` or None.
        reference: The model to compare the others with. Without one, every pair is compared; or,
            among more than five models, each with the first.
        average: A time weighting such as `ph.Uniform()`, to add averages over the horizons.
        bins: For calibration, a number of equal-count bins, or their edges.
        thresholds: For the decision curves. By default 0.01, 0.02, ..., 0.99.

    Example:
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     cohort.horizon.report(f"{folder}/report.html", horizon=4).name
        'report.html'
    """
    with plot_extra():
        from .page import render
    target = Path(path)
    if target.is_dir() or not target.parent.is_dir():
        raise HorizonError(
            f"Cannot write the report to {str(target)!r}. Name a file in a folder that exists."
        )
    if target.suffix.lower() not in (".html", ".htm"):
        raise HorizonError(f"A report is HTML, but the path is {str(target)!r}. End it in .html.")
    with horizon_errors():
        analysis = Analysis(
            to_polars(frame).lazy(), risk, options, ci, reference, average, bins, thresholds
        )
        page = render(title, analysis)
    with replacing(target) as temporary:
        temporary.write_text(page, encoding="utf-8")
    return target


if not TYPE_CHECKING:  # As a decorator, it would hide the signature from type checkers.
    report = takes_vocabulary(report)
