"""What all public methods share: eager or lazy calls, one signature and one result shape."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import length_hint
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast, overload

import polars as pl

from .._base.errors import CheckedLazyFrame, HorizonError, guard
from .._input.censoring import Cox
from .._input.columns import Frame
from .._input.frames import keeping_categories, to_polars
from .._input.vocabulary import DEFAULTS, Vocabulary
from .._vectors.table import BATCH_ENTRIES

P = ParamSpec("P")
Options = TypeVar("Options", bound=Mapping[str, Any])
# Below this, starting the streaming engine takes longer than it saves.
_FEW_ROWS = 10_000
# Nor do these optimisations then repay their time.
_WORTHWHILE = pl.QueryOptFlags(
    comm_subexpr_elim=False,
    comm_subplan_elim=False,
    cluster_with_columns=False,
    simplify_expression=False,
    check_order_observe=False,
)


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class Method(Protocol[P]):
    """Gives a LazyFrame for a LazyFrame, and a DataFrame for anything else."""

    @overload
    def __call__(
        self, frame: pl.LazyFrame, /, *args: P.args, **kwargs: P.kwargs
    ) -> pl.LazyFrame: ...
    @overload
    def __call__(
        self, frame: pl.DataFrame | ArrowStream, /, *args: P.args, **kwargs: P.kwargs
    ) -> pl.DataFrame: ...


def method(plan: Callable[Concatenate[Frame, P], pl.LazyFrame]) -> Method[P]:
    """Publish a function that builds a plan."""

    @takes_vocabulary
    @functools.wraps(plan)
    def call(frame: Any, /, *args: Any, **kwargs: Any) -> pl.LazyFrame | pl.DataFrame:
        frame, kwargs = received(frame, kwargs)
        result = CheckedLazyFrame.of(plan(frame, *args, **kwargs))
        if isinstance(frame, pl.LazyFrame):
            return result
        if _is_light(frame, kwargs):
            return result.collect(engine="in-memory", optimizations=_WORTHWHILE)
        return result.collect(engine="streaming")

    return cast("Method[P]", call)


def _is_light(frame: pl.DataFrame, options: Mapping[str, Any]) -> bool:
    """Whether the work fits in memory all at once, where it is done sooner."""
    work = frame.height
    for name in ("horizon", "landmark", "thresholds", "bins"):
        listed = options.get(name)
        if name == "bins" and isinstance(listed, int):
            work *= listed
        elif isinstance(listed, Iterable) and not isinstance(listed, str):
            work *= length_hint(listed, BATCH_ENTRIES)
    return frame.height < _FEW_ROWS and work < BATCH_ENTRIES


def received(given: Any, options: Options) -> tuple[Frame, Options]:
    """The caller's table as a Polars frame, and options that mean on it what they meant before."""
    frame, censoring = to_polars(given), options.get("censoring")
    if isinstance(censoring, Cox) and frame is not given:
        covariates = keeping_categories(censoring.covariates, given, frame)
        options = cast(Options, {**options, "censoring": Cox(covariates)})
    return frame, options


def takes_vocabulary(function: Callable[..., Any]) -> Any:
    """Spell out `**options` in a function's signature and help, and refuse unknown arguments."""
    signature = inspect.signature(function)
    if "options" not in signature.parameters:
        return function
    spelled = spelled_out(function, DEFAULTS)

    @functools.wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        for name in kwargs.keys() - spelled.parameters.keys():
            raise TypeError(f"{function.__name__}() got an unexpected keyword argument {name!r}")
        return function(*args, **kwargs)

    vars(checked)["__signature__"] = spelled
    vocabulary = inspect.cleandoc(f"\n    {Vocabulary.__doc__}")
    checked.__doc__ = f"{inspect.getdoc(function)}\n\n{vocabulary}"
    return checked


def spelled_out(function: Callable[..., Any], shared: Iterable[str]) -> inspect.Signature:
    """The function's signature, with these shared arguments in place of `**options`."""
    signature, defaults = inspect.signature(function), dict(DEFAULTS)
    own = {name: p for name, p in signature.parameters.items() if name != "options"}
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=defaults[name])
        for name in shared
        if name not in own
    ]
    return signature.replace(parameters=[*own.values(), *added])


def finish(
    frame: pl.LazyFrame,
    keys: Sequence[str],
    values: Sequence[str],
    names: Mapping[str, str],
    order: Sequence[str] | None = None,
) -> pl.LazyFrame:
    """Raise any `problem`, sort by the keys, and give the columns their public names."""
    order = keys if order is None else order
    needed = dict.fromkeys([*keys, *values, "verdict", *order, "problem"])
    return published(checked_in_order(frame.select(*needed), order), [*keys, *values], names)


def checked_in_order(
    frame: pl.LazyFrame, order: Sequence[str], problem: str = "problem"
) -> pl.LazyFrame:
    return guard(frame, pl.col(problem)).sort(order, nulls_last=True)


def published(frame: pl.LazyFrame, shown: Sequence[str], names: Mapping[str, str]) -> pl.LazyFrame:
    columns = {name: names.get(name, name) for name in shown} | {"verdict": "status"}
    public = list(columns.values())
    for name in public:
        if public.count(name) > 1:
            raise HorizonError(
                "key_named_as_result",
                "The result has its own column {column!r}, so a key cannot be called that. "
                "Rename the key, as in {@by:pl.col({column!r}).alias('group')}.",
                column=name,
            )
    return frame.select(**{new: pl.col(old) for old, new in columns.items()})
