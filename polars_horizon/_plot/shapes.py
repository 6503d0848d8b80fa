"""Which method a result came from, and what each of its key columns stands for."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

import polars as pl

from .._base.errors import HorizonError
from .._inference.average import AVERAGE_KEYS
from .._input.clock import is_time
from .._input.columns import Source
from .._results.columns import VALUES

Names = str | Sequence[str] | None


class Shape(NamedTuple):
    """The columns of one sort of result, apart from its keys."""

    required: tuple[str, ...]  # The keys come before the first of these.
    kinds: tuple[str, ...]
    optional: tuple[str, ...] = ()
    along: tuple[str, ...] = ()  # What tells apart the rows with the same keys.


def _bounds(*prefixes: str) -> tuple[str, ...]:
    return tuple(prefix + bound for prefix in prefixes for bound in ("lower", "upper"))


_ESTIMATED = ("metric", *(name for name in VALUES if name != "estimate"))
_ROC = ("threshold", "sensitivity", "specificity", "ppv")
SHIFTS = {
    "coarser_grid_shift": "Every other horizon",
    "later_start_shift": "Without the first",
    "earlier_end_shift": "Without the last",
}
LABELS = Shape(("role", "ipcw"), ("weights",))
# Labels come first, as they also carry whatever columns the predictions had.
_SHAPES = [
    LABELS,
    Shape(
        (*AVERAGE_KEYS, "estimate"),
        ("leaderboard", "forest", "horizons"),
        _ESTIMATED,
        ("metric", *AVERAGE_KEYS),
    ),
    Shape(("estimate",), ("leaderboard", "horizons", "forest"), _ESTIMATED, ("metric",)),
    Shape(_ROC, ("roc", "pr", "distribution"), _bounds(*(f"{n}_" for n in _ROC[1:])), _ROC),
    Shape(
        ("threshold", "net_benefit", "treat_all"),
        ("decision",),
        _bounds("net_benefit_"),
        ("threshold",),
    ),
    Shape(
        ("bin_lower", "bin_upper", "n", "mean_risk", "observed"),
        ("calibration",),
        _bounds(""),
        ("bin_lower",),
    ),
    # A report stacks the smooth curve and the bins, as `_part`s.
    Shape(
        ("risk", "observed"),
        ("calibration",),
        (*_bounds(""), "_part"),
        ("_part", "risk"),
    ),
    Shape(
        ("n", "n_cases", "n_competing", "n_censored", "flags"),
        ("follow_up",),
        ("n_not_entered", "n_immature"),
    ),
    Shape(("n_horizons", "average", "n_reversals", *SHIFTS), ("shifts",), ("metric",), ("metric",)),
]


def shape_of(result: pl.DataFrame) -> Shape:
    for shape in _SHAPES:
        if set(shape.required) <= set(result.columns):
            return shape
    raise HorizonError(
        "not_a_result",
        "`plot` draws results, and the columns {columns} are not those of one. Score the "
        "predictions first, as in `frame.horizon.auc().horizon.plot()`, and keep the columns.",
        columns=result.columns[:12],
    )


class KeyRoles(NamedTuple):
    """The result's key columns, under the caller's names."""

    cohort: list[str]
    model: list[str]
    reference: list[str]
    horizon: list[str]  # One at most, like `repeat`.
    repeat: list[str]
    compared: list[str]  # The keys of which `reference` holds a value.
    pooled: list[str]  # The keys that pooled rows lack, where cohorts' own rows are there too.

    @property
    def keys(self) -> list[str]:
        return list(
            dict.fromkeys(self.cohort + self.model + self.reference + self.horizon + self.repeat)
        )

    @property
    def across(self) -> list[str]:
        """The key whose cohorts are compared."""
        return [name for name in self.compared if name not in self.model]


def roles_of(
    result: pl.DataFrame, shape: Shape, model: Names, horizon: str | None, by: Names, x: list[str]
) -> KeyRoles:
    """Go by the usual names, or else by the order: cohort, model, reference, horizon, repeat."""
    source = Source(result.lazy())

    def given(argument: str, names: Names) -> list[str]:
        absent = names == argument and argument not in result.columns
        return [] if absent else [column.name for column in source.columns(argument, names)]

    models, horizons, extra = given("model", model), given("horizon", horizon), given("by", by)
    for name in horizons:
        source.column("horizon", name, is_time, "a number or a Duration")
    if shape is LABELS:
        cohort = dict.fromkeys([*extra, *given("landmark", "landmark")])
        return KeyRoles(list(cohort), [], [], horizons, [], [], [])

    leading = takewhile(lambda name: name not in shape.required, result.columns)
    keys = [name for name in leading if name not in ("metric", *extra)]
    after_horizon = bool(horizons) and keys[-2:-1] == horizons
    repeat = [n for n in keys[-1:] if (n == "repeat" or after_horizon) and n not in models]
    keys = [name for name in keys if name not in repeat]
    compound = [name for name in keys if f"reference_{name}" in keys]
    # A cohort may be called "reference" too, but comes before the model.
    references = [f"reference_{n}" for n in compound] or [n for n in keys[1:] if n == "reference"]
    compared = compound or [result.columns[result.columns.index(n) - 1] for n in references]

    may_have_horizon = horizon and "n_horizons" not in shape.required
    if may_have_horizon and not horizons and len(keys) > 1 and keys[-1] not in models + references:
        horizons = [name for name in keys[-1:] if is_time(result.schema[name])]
    keys = [name for name in keys if name not in horizons + references]
    if model == "model":
        # Listed risk columns beside a model column are named in a key of their own.
        listed = ["predictor"] if keys[-2:] == ["model", "predictor"] else []
        # Cohorts that are compared come before the model.
        own = compound if keys[-1:] == compound[-1:] else []
        models = own or models + listed or keys[-1:]
    others = [
        name for name in keys + extra + x if name not in models + horizons + references + repeat
    ]
    cohort = dict.fromkeys([name for name in extra if name in models] + others)
    pooled = _pooled_over(result, list(cohort))
    return KeyRoles(list(cohort), models, references, horizons, repeat, compared, pooled)


def _pooled_over(result: pl.DataFrame, keys: list[str]) -> list[str]:
    if "n_cohorts" not in result.columns or not result["n_cohorts"].has_nulls():
        return []
    pooled = result.filter(pl.col("n_cohorts").is_not_null())
    return [name for name in keys if pooled.height and pooled[name].is_null().all()]
