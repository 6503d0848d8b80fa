"""Run metrics on the cells, giving a table of estimates with their influence values."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

from .._cells.cells import Cells
from .._cells.influence import n_units, spread
from .._cells.sizes import Sizes
from .._cohort.study import Study
from .._follow_up.inputs import laid_out
from .._metrics.base import Definition, Score
from .._vectors.formulas import first_of
from .._vectors.table import Table
from .._vectors.values import Reader, Scalar, Value, Vector

Columns = Callable[[Cells], Mapping[str, Scalar]]
# "facts" is for the bootstrap, which brings its own spread.
Uncertainty = Literal["se", "spread", "facts"] | None
# Polars copies a table's schema for each formula, so memory grows as the square of a sheet's width.
_METRICS_ON_A_SHEET = 20


@dataclass(frozen=True)
class Estimator:
    metrics: Sequence[Definition]
    # For a curve within each cell: the keys of its points, and what else they show.
    points: Mapping[str, Callable[[Cells], Scalar]] = field(default_factory=dict)
    details: Columns = lambda cells: {}
    # A metric whose estimate, and spread if there is one, go beside each row under its name.
    beside: Definition | None = None
    # Whether each row gets a `fingerprint`, which is the same for identical predictions.
    fingerprinted: bool = False
    with_bias: bool = False  # whether to work out each estimate's `bias`, which takes time

    def table(self, study: Study, uncertainty: Uncertainty) -> Table:
        """A row for each cell and metric, with `estimate`, `verdict`, counts and `problem`."""
        return self._in_parts(lambda part: part._table(study, uncertainty))

    def replicates(self, study: Study, draws: Table) -> Table:
        """The estimates alone, for each `replicate` too."""
        return self._in_parts(lambda part: part._replicates(study, draws))

    def _in_parts(self, run: Callable[[Estimator], Table]) -> Table:
        first, *others = (
            run(replace(self, metrics=self.metrics[k : k + _METRICS_ON_A_SHEET]))
            for k in range(0, len(self.metrics), _METRICS_ON_A_SHEET)
        )
        if not others:
            return first
        frames = [first.frame, *(other.frame for other in others)]
        return Table(pl.concat(frames, how="diagonal"), first.vector_names)

    def _table(self, study: Study, uncertainty: Uncertainty) -> Table:
        cells = Cells.of(laid_out(study), with_influence=uncertainty in ("se", "spread"))
        scores = [metric.score(_cells_for(metric, cells)) for metric in self.metrics]
        shared: dict[str, Value] = {**cells.counts, **self.details(cells)}
        del shared["n"]  # which each metric gives for itself
        shared["problem"] = cells.problem(*(score.problem for score in scores))
        if (horizon := cells.follow_up.inputs.horizon) is not None:
            shared["horizon_at"] = horizon
        if self.fingerprinted:
            score = cells.everyone.score
            shared["fingerprint"] = cells.scalar(lambda c: _fingerprint(c[score]))
        return self._stacked(cells, scores, shared, uncertainty)

    def _replicates(self, study: Study, draws: Table) -> Table:
        cells = Cells.of(laid_out(study, draws))
        return self._stacked(
            cells, [metric.score(_cells_for(metric, cells)) for metric in self.metrics], {}, None
        )

    def _stacked(
        self, cells: Cells, scores: list[Score], shared: dict[str, Value], uncertainty: Uncertainty
    ) -> Table:
        shared |= {name: point(cells) for name, point in self.points.items()}
        if self.beside is not None:
            found = _results(cells, self.beside, self.beside.score(cells), uncertainty)
            shared[self.beside.name] = found["estimate"]
            if uncertainty == "spread":
                shared[f"{self.beside.name}_spread"] = found["spread"]
        if not self.with_bias:
            scores = [score._replace(bias=None) for score in scores]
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
        table = cells.sheet.table(shared | structs)
        index = ~pl.selectors.by_name(structs)
        frame = table.frame.unpivot(list(structs), index=index).unnest("value")
        vectors = {name for name, v in (shared | each[0]).items() if isinstance(v, Vector)}
        metric = pl.col("variable").str.strip_prefix("of ")
        known = table.known and table.known.difference(structs).union(each[0], ["metric"])
        return Table(frame.with_columns(metric=metric).drop("variable"), frozenset(vectors), known)


def _cells_for(metric: Definition, cells: Cells) -> Cells:
    return cells if metric.needs_outcome else cells.with_immature


def _fingerprint(scores: pl.Expr) -> pl.Expr:
    """Each subject's hash has an odd factor of its own, so that the order counts."""
    return (scores.hash() * pl.int_range(1, scores.len() * 2, 2, dtype=pl.UInt64)).sum()


def concluded(cells: Cells, score: Score) -> tuple[Scalar, Scalar]:
    """The estimate, which is null unless its verdict is "ok", and that verdict."""
    if not isinstance(score.estimate, Scalar):
        raise TypeError("A metric's estimate is a Scalar, from `cells.scalar` or `sheet.entry`.")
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
    cells = _cells_for(metric, cells)
    results: dict[str, Value] = dict(
        zip(("estimate", "verdict"), concluded(cells, score), strict=True)
    )
    results["n"] = cells.counts["n"]
    if uncertainty is None:
        return results
    results |= _facts(cells, score)
    if uncertainty == "facts":
        return results
    if score.se is not None and uncertainty == "se":
        return results | {"se": score.se()}
    if score.influence:
        by_unit = spread(cells, score.influence)
    elif metric.interval == "influence" and score.influence is None:
        raise TypeError(
            f"{metric.name} gives no influence values. Set its interval to 'bootstrap'."
        )
    elif metric.interval != "influence" and uncertainty == "se":
        return results | {"se": cells.shared(_unknown)}
    else:
        by_unit = cells.sheet.lists(lambda c: pl.lit([], pl.List(pl.Float64)))
    if uncertainty == "spread":
        return results | {"spread": by_unit}
    return results | {"se": cells.scalar(lambda c: c[by_unit].dot(c[by_unit]).sqrt())}


def _unknown(cells: Cells) -> Scalar:
    return cells.scalar(lambda c: pl.lit(None, pl.Float64))


def _enough(c: Reader) -> pl.Expr:
    return pl.lit(math.inf)


def _facts(cells: Cells, score: Score) -> dict[str, Scalar]:
    """How much the estimate rests on, as `facts.py` describes."""
    sizes = cells.shared(Sizes)
    size = cells.scalar(lambda c: (score.size or sizes.subjects.read)(c).cast(pl.Float64))
    step, basis = score.step, score.basis or (_enough if score.step else sizes.fewest.read)

    def lean(c: Reader) -> pl.Expr:
        if callable(score.curved):
            return score.curved(c)
        events = (score.basis or sizes.fewest.read)(c)
        return 0.5 / events.clip(2.25).sqrt() if score.curved else pl.lit(0.0)

    facts = {
        "size": size,
        "step": cells.scalar(lambda c: step(c) / c[size]) if step else cells.shared(_unknown),
        "fewest": sizes.fewest,
        "basis": cells.scalar(lambda c: basis(c).cast(pl.Float64)),
        "lean": cells.scalar(lean),
        "bias": cells.scalar(score.bias) if score.bias else cells.shared(_unknown),
    }
    if "cluster" in cells.design.subject:
        clusters, n = n_units(cells), cells.follow_up.n_scored
        facts["df"] = cells.scalar(lambda c: c[clusters] - 1.0)
        facts["cluster_size"] = cells.scalar(lambda c: c[n] / c[clusters])
    return facts
