"""Run metrics on the cells, giving a table of estimates with their influence values."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from .._cells.cells import Cells
from .._cells.influence import n_units, spread
from .._cohort.study import Study
from .._follow_up.inputs import laid_out
from .._metrics.base import Definition, Score
from .._vectors.formulas import first_of
from .._vectors.table import Table
from .._vectors.values import Scalar, Value, Vector

Columns = Callable[[Cells], Mapping[str, Scalar]]
Uncertainty = Literal["se", "spread"] | None


@dataclass(frozen=True)
class Estimator:
    metrics: Sequence[Definition]
    # For a curve within each cell: the keys of its points, and what else they show.
    points: Columns = lambda cells: {}
    details: Columns = lambda cells: {}
    # A metric whose estimate, and spread if there is one, go beside each row under its name.
    beside: Definition | None = None

    def table(self, study: Study, uncertainty: Uncertainty) -> Table:
        """A row for each cell and metric, with `estimate`, `verdict`, counts and `problem`."""
        cells = Cells.of(laid_out(study), ordered=uncertainty is not None)
        scores = [metric.score(cells) for metric in self.metrics]
        shared: dict[str, Value] = {**cells.counts, **self.details(cells)}
        shared["problem"] = cells.problem(*(score.problem for score in scores))
        if (horizon := cells.follow_up.inputs.horizon) is not None:
            shared["horizon_at"] = horizon
        if "cluster" in study.design.subject:
            shared["n_units"] = n_units(cells)
        return self._stacked(cells, scores, shared, uncertainty)

    def replicates(self, study: Study, draws: Table) -> Table:
        """The estimates alone, for each `replicate` too."""
        cells = Cells.of(laid_out(study, draws))
        return self._stacked(cells, [metric.score(cells) for metric in self.metrics], {}, None)

    def _stacked(
        self, cells: Cells, scores: list[Score], shared: dict[str, Value], uncertainty: Uncertainty
    ) -> Table:
        shared |= self.points(cells)
        if self.beside is not None:
            found = _results(cells, self.beside, self.beside.score(cells), uncertainty)
            shared[self.beside.name] = found["estimate"]
            if uncertainty == "spread":
                shared[f"{self.beside.name}_spread"] = found["spread"]
        each = [
            _results(cells, *pair, uncertainty) for pair in zip(self.metrics, scores, strict=True)
        ]
        names = [metric.name for metric in self.metrics]
        if len(each) == 1:
            return cells.sheet.table(shared | each[0]).with_columns(metric=pl.lit(names[0]))

        def together(results: Mapping[str, Value]) -> Scalar:
            return cells.sheet.of_lists(
                lambda c: pl.struct(c[value].alias(name) for name, value in results.items())
            )

        structs = {f"of {name}": together(found) for name, found in zip(names, each, strict=True)}
        frame = cells.sheet.table(shared | structs).frame
        frame = frame.unpivot(list(structs), index=~pl.selectors.by_name(structs)).unnest("value")
        vectors = {name for name, v in (shared | each[0]).items() if isinstance(v, Vector)}
        metric = pl.col("variable").str.strip_prefix("of ")
        return Table(frame.with_columns(metric=metric).drop("variable"), frozenset(vectors))


def concluded(cells: Cells, score: Score) -> tuple[Scalar, Scalar]:
    """The estimate, which is null unless its verdict is "ok", and that verdict."""
    usable = cells.weighable if score.needs_masses else cells.scored
    verdict = cells.scalar(
        lambda c: first_of(
            score.undefined(c) | {"degenerate": c[score.estimate].cast(pl.Float64).is_nan()},
            unless=c[usable],
        )
    )
    estimate = cells.scalar(
        lambda c: pl.when(c[verdict] == "ok").then(c[score.estimate].cast(pl.Float64))
    )
    return estimate, verdict


def _results(
    cells: Cells, metric: Definition, score: Score, uncertainty: Uncertainty
) -> dict[str, Value]:
    results: dict[str, Value] = dict(
        zip(("estimate", "verdict"), concluded(cells, score), strict=True)
    )
    if uncertainty is None:
        return results
    if score.se is not None and uncertainty == "se":
        return results | {"se": score.se()}
    if score.influence:
        by_unit = spread(cells, score.influence)
    elif metric.interval == "influence" and score.influence is None:
        raise TypeError(
            f"{metric.name} gives no influence values. Set its interval to 'bootstrap'."
        )
    else:
        by_unit = cells.sheet.lists(lambda c: pl.lit([], pl.List(pl.Float64)))
    if uncertainty == "spread":
        return results | {"spread": by_unit}
    return results | {"se": cells.scalar(lambda c: c[by_unit].dot(c[by_unit]).sqrt())}
