"""The caller's predictions and arguments, for many calls of the public methods."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import polars as pl

from .._input.columns import Column
from .._input.design import Design
from .._input.resolve import resolve
from .._input.risk import Risk, Survival
from .._input.vocabulary import Vocabulary


def kept(result: pl.DataFrame, wanted: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """The rows that are in each of those tables of keys whose columns the result has."""
    for keys in wanted:
        if set(keys.columns) <= set(result.columns):
            result = result.join(
                keys, keys.columns, "semi", nulls_equal=True, maintain_order="left"
            )
    return result


@dataclass(frozen=True, eq=False)
class Call:
    frame: pl.DataFrame
    risk: Risk
    options: Vocabulary
    wanted: tuple[pl.DataFrame, ...] = ()  # The keys of the rows that results keep.

    @cached_property
    def design(self) -> Design:
        return resolve(self.frame, self.risk, self.options)

    def run(self, method: Callable[..., pl.DataFrame], **arguments: Any) -> pl.DataFrame:
        return kept(method(self.frame, risk=self.risk, **arguments, **self.options), self.wanted)

    def with_options(self, **options: Any) -> Call:
        return replace(self, options=cast("Vocabulary", {**self.options, **options}))

    def count(self, columns: Sequence[Column]) -> int:
        """The distinct combinations of some columns."""
        values = {f"key_{k}": column.expr for k, column in enumerate(columns)}
        return self.frame.select(**values).n_unique() if values else 1

    def by(self, cohorts: Sequence[Column]) -> Call:
        """With only these of its cohorts apart. A subject in several of the others is a cluster."""
        design, names = self.design, [column.name for column in cohorts]
        before = [design.keys[key] for key in design.keys_like("by_")]
        merged = [column for column in before if column.name not in names]
        call = self.with_options(by=[column.expr.alias(column.name) for column in cohorts])
        subject = design.subject.get("id")
        if not merged or subject is None:
            return call
        if self.count([*cohorts, subject]) == self.count([*before, subject]):
            return call
        unit = design.subject.get("cluster", subject)
        ids = [column.expr.alias(column.name) for column in (*merged, subject)]
        return call.with_options(id=ids, cluster=unit.expr.alias(unit.name))

    def only(self, keys: pl.DataFrame) -> Call:
        """For some models, horizons or landmarks. Where it is safe, the rest are not scored."""
        design, call = self.design, replace(self, wanted=(*self.wanted, keys))
        columns = [*design.subject.values(), *design.keys.values()]
        columns += [p.column for p in (*design.predictions, *design.g_horizon.values())]
        plain = all(c.expr.meta.is_column_selection(allow_aliasing=True) for c in columns)
        # A gap in one prediction bears on the others, and so may an expression such as a rank.
        if design.missing != "raise" or not plain:
            return call
        for key, name in design.public_names.items():
            if name in keys.columns:
                call = call._scoring(key, keys[name].unique())
        return call

    def _scoring(self, key: str, values: pl.Series) -> Call:
        design = self.design
        if key in design.keys:
            is_wanted = design.keys[key].expr.is_in(values.implode(), nulls_equal=True)
            return replace(self, frame=self.frame.filter(is_wanted))
        if key == "landmark" or design.supplied or design.keys_like("model_"):
            return self
        forms: dict[str, Any] = {}
        for p in design.predictions:
            form = Survival(p.column.expr) if p.survival else p.column.expr
            if (p.model if key == "model" else p.horizon) in [None, *values]:
                forms[p.model] = (
                    form if p.horizon is None else forms.get(p.model, {}) | {p.horizon: form}
                )
        horizons = list(values) if key == "horizon" else design.horizons
        return replace(self, risk=forms).with_options(**{"horizon": horizons} if horizons else {})
