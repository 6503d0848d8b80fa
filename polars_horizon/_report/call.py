"""The caller's predictions and arguments, for many calls of the public methods."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import polars as pl
import polars.selectors as cs

from .._inference.pools import Pool
from .._input.columns import Column
from .._input.design import Design
from .._input.resolve import resolve
from .._input.risk import Risk, Survival
from .._input.vocabulary import Vocabulary
from .._results.diagnose import diagnose

Method = Callable[..., pl.DataFrame]


def matching(result: pl.DataFrame, wanted: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """The rows that are in each of those tables of keys whose columns the result has."""
    for keys in wanted:
        if set(keys.columns) <= set(result.columns):
            result = result.join(
                keys, keys.columns, "semi", nulls_equal=True, maintain_order="left"
            )
    return result


def expressions(columns: Iterable[Column]) -> list[pl.Expr]:
    return [column.expr.alias(column.name) for column in columns]


@dataclass(frozen=True, eq=False)
class Call:
    frame: pl.DataFrame
    risk: Risk
    options: Vocabulary
    pools: Sequence[Pool] = ()
    imputation: str | None = None  # The column of imputations. It is in `by`, and always pooled.
    wanted: tuple[pl.DataFrame, ...] = ()  # The keys of the rows that results keep.

    @cached_property
    def design(self) -> Design:
        return resolve(self.frame, self.risk, self.options)

    def run(self, method: Method, **arguments: Any) -> pl.DataFrame:
        if self.pools:
            arguments["pool"] = self.pools[0] if len(self.pools) == 1 else list(self.pools)
        result = method(self.frame, risk=self.risk, **arguments, **self.options)
        return matching(result, self.wanted)

    def diagnose(self) -> pl.DataFrame:
        """Each cell's diagnosis. Over imputations, its counts are means and its flags add up."""
        cells = replace(self, pools=()).run(diagnose)
        if self.imputation is None:
            return cells
        keys = [name for name in self.design.public_names.values() if name != self.imputation]
        values = ~cs.by_name(*keys, self.imputation, "risk_min", "risk_max")
        return cells.group_by(keys, maintain_order=True).agg(
            (values & cs.integer()).mean().round().cast(pl.Int64),
            (values & cs.float()).mean(),
            pl.min("risk_min"),
            pl.max("risk_max"),
            pl.col("flags").str.join(", "),
            pl.col("status").sort_by(pl.col("status") == "ok").first(),
        )

    def with_options(self, **options: Any) -> Call:
        return replace(self, options=cast("Vocabulary", {**self.options, **options}))

    def count(self, columns: Sequence[Column]) -> int:
        """The distinct combinations of some columns."""
        values = {f"key_{k}": column.expr for k, column in enumerate(columns)}
        return self.frame.select(**values).n_unique() if values else 1

    def by(self, names: Sequence[str]) -> Call:
        """With only these columns of `by`. A subject who then has several rows is a cluster."""
        design = self.design
        before = [design.keys[key] for key in design.keys_like("by_")]
        apart = [column for column in before if column.name in (*names, self.imputation)]
        merged = [column for column in before if column.name not in (*names, self.imputation)]
        call, subject = self.with_options(by=expressions(apart)), design.subject.get("id")
        if not merged or subject is None:
            return call
        if self.count([*apart, subject]) == self.count([*before, subject]):
            return call
        unit = design.subject.get("cluster", subject)
        return call.with_options(id=expressions([*merged, subject]), cluster=expressions([unit]))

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
        """Drop the other rows of long data, or the other risk columns of wide data."""
        design = self.design
        if key in design.keys:
            is_wanted = design.keys[key].expr.is_in(values.implode(), nulls_equal=True)
            return replace(self, frame=self.frame.filter(is_wanted))
        if key == "landmark" or design.supplied or design.keys_like("model_"):
            return self
        forms: dict[str, Any] = {}
        for p in design.predictions:
            if (p.model if key == "model" else p.horizon) not in [None, *values]:
                continue
            form = Survival(p.column.expr) if p.survival else p.column.expr
            if p.horizon is None:
                forms[p.model] = form
            else:
                forms.setdefault(p.model, {})[p.horizon] = form
        call = replace(self, risk=forms)
        # A result's horizon has lost whether it was calendar time, so take the design's own.
        horizons = [h for h in design.horizons if key != "horizon" or h in list(values)]
        return call.with_options(horizon=horizons) if horizons else call
