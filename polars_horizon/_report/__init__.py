"""`report`: one HTML page that validates predictions. Its libraries are loaded on use."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from .._base.errors import HorizonError, horizon_errors
from .._base.extras import extra
from .._base.files import replacing
from .._inference.pools import Pool
from .._inference.weightings import Weighting
from .._input.columns import IntoColumn
from .._input.risk import Risk
from .._input.vocabulary import Vocabulary
from .._results.method import ArrowStream, received, takes_vocabulary
from .._results.tables import Interval
from .analysis import Analysis
from .call import Call
from .inputs import reusable
from .scope import Choices


def report(
    frame: pl.DataFrame | pl.LazyFrame | ArrowStream,
    /,
    path: str | PathLike[str],
    *,
    risk: Risk = "risk",
    title: str = "Validation of risk predictions",
    unit: str | None = None,
    ci: Interval = 0.95,
    reference: Any = None,
    average: Weighting | None = None,
    pool: Pool | None = None,
    across: IntoColumn | None = None,
    bins: int | Iterable[float] = 10,
    thresholds: float | Iterable[float] | None = None,
    **options: Unpack[Vocabulary],
) -> Path:
    """Write a validation report as one HTML file that works offline, and return its path.

    It opens with who was studied, each model's performance, what differs and what needs a look.
    Figures, methods and an appendix follow. It holds no subject's row, id or risk, and lists
    whatever it leaves out. The columns that it uses of a lazy frame are collected once.

    Args:
        path: The file to write. An existing one is replaced once the new one is complete.
        title: The page's heading.
        unit: What times that are numbers count, in the plural, such as "years".
        ci: A confidence level, `ph.Bootstrap(...)` or None.
        reference: The model to compare the others with. Without one, every pair of up to five
            models is compared. More than five get a leaderboard.
        average: A time weighting such as `ph.Uniform()`, to add averages over the horizons.
        pool: `ph.RandomEffects(...)` or `ph.Mean(...)`, to lead with the pooled estimates.
        across: A column of subgroups, or "landmark". Each is compared with the first.
        bins: For calibration, a number of equal-count bins, or their edges.
        thresholds: The risks at which one would act. They get a table, of ten at most, and the
            middle one gives the summary its net benefit.

    Example:
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     cohort.horizon.report(f"{folder}/report.html", horizon=4).name
        'report.html'
    """
    with extra("plot", "Plots and reports"):
        from .page import render
    target = Path(path)
    if target.is_dir() or not target.parent.is_dir():
        raise HorizonError(
            "unwritable_path",
            "Cannot write the report to {path!r}. Name a file in a folder that exists.",
            path=str(target),
        )
    if target.suffix.lower() not in (".html", ".htm"):
        raise HorizonError(
            "not_html",
            "A report is HTML, but the path is {path!r}. End it in .html.",
            path=str(target),
        )
    if unit is not None and not isinstance(unit, str):
        raise HorizonError(
            "bad_unit", '{@unit} is {unit!r}. Give a word, such as "years".', unit=unit
        )
    with horizon_errors():
        frame, options = received(frame, options)
        choices = Choices(ci, reference, average, pool, across, bins, thresholds, unit)
        given = reusable(frame=frame, risk=risk, options=options, choices=choices._asdict())
        choices = Choices(**given.pop("choices"))
        call = Call(**given)
        page = render(title, Analysis(call, choices))
    with replacing(target) as temporary:
        temporary.write_text(page, encoding="utf-8")
    return target


if not TYPE_CHECKING:  # As a decorator, it would hide the signature from type checkers.
    report = takes_vocabulary(report)
