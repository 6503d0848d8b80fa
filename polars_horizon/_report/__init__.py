"""`report`: one HTML page that validates predictions. Its libraries are loaded on use."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from .._base.errors import HorizonError, horizon_errors
from .._base.extras import extra
from .._base.files import replacing
from .._inference.pools import Pools, listed
from .._inference.weightings import Weighting
from .._input.columns import IntoColumn
from .._input.risk import Risk
from .._input.vocabulary import Vocabulary
from .._metrics import Metric, Metrics, lookup
from .._results.method import ArrowStream, received, takes_vocabulary
from .._results.tables import Interval
from .analysis import analysed
from .arrangement import arranged
from .call import Call
from .inputs import reusable
from .scope import Choices


@takes_vocabulary
def report(
    frame: pl.DataFrame | pl.LazyFrame | ArrowStream,
    /,
    path: str | PathLike[str],
    *,
    risk: Risk = "risk",
    metrics: Metrics | None = None,
    title: str = "Validation of risk predictions",
    unit: str | None = None,
    ci: Interval = 0.95,
    reference: Any = None,
    average: Weighting | None = None,
    pool: Pools = None,
    across: IntoColumn | None = None,
    bins: int | Iterable[float] = 10,
    thresholds: float | Iterable[float] | None = None,
    **options: Unpack[Vocabulary],
) -> Path:
    """Write a validation report as one HTML file that works offline.

    It opens with who was studied, each model's performance, what differs, what needs a look and
    how precise the study is. Figures, methods and an appendix follow. It holds no subject's row,
    id or risk, and lists what it leaves out. The columns that it uses of a lazy frame are
    collected once.

    Args:
        path: The file to write. An existing one is replaced once the new one is complete.
        metrics: The measures of the main table, as for `evaluate`. By default the AUC, the C
            index, O/E, the calibration slope and the Brier score. "average_precision" also adds
            precision-recall curves, and "weights" adds a table of the censoring weights.
        title: The page's heading.
        unit: What times that are numbers count, in the plural, such as "years".
        ci: A confidence level, `ph.Bootstrap(...)` or None.
        reference: The model to compare the others with. Without one, every pair of up to five
            models is compared. More than five get a leaderboard.
        average: A time weighting such as `ph.Uniform()`, to add averages over the horizons.
        pool: As for `evaluate`, to lead with the pooled estimates.
        across: A column of subgroups, or "landmark". Each is compared with the first.
        bins: For calibration, a number of equal-count bins, or their edges.
        thresholds: The risks at which one would act. Net benefit appears only with them. They get
            a table, of ten or so, and the main table has the middle one.

    Returns:
        The path of the file.

    Example:
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     cohort.horizon.report(f"{folder}/report.html", horizon=4).name
        'report.html'
    """
    with extra("plot", "Plots and reports"):
        from .._plot.renderer import renderer
        from .page import page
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
    asked = [metrics] if isinstance(metrics, str | Metric) else list(metrics or [])
    measures = [metric for metric in asked if metric != "weights"]
    with horizon_errors(), renderer() as pictures:
        frame, options = received(frame, options, risk)
        call = {"frame": frame, "risk": risk, "options": options, "pools": listed(pool)}
        given = reusable(call=call, across=across, bins=bins, thresholds=thresholds)
        choices = Choices(
            ci=ci,
            metrics=lookup(measures) if measures else [],
            shows_weights="weights" in asked,
            reference=reference,
            average=average,
            bins=given["bins"],
            thresholds=given["thresholds"],
            unit=unit,
        )
        html = page(title, analysed(arranged(Call(**given["call"]), across), choices), pictures)
    with replacing(target) as temporary:
        temporary.write_text(html, encoding="utf-8")
    return target
