"""What all public methods share: eager or lazy calls, one signature and one result shape."""

# mypy: disable-error-code="no-untyped-def, arg-type, return-value, no-any-return"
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
from .._input.vocabulary import unshared
from .._vectors.table import BATCH_ENTRIES
from .signatures import document, refuse_unknown

P = ParamSpec("P")
FrameType = TypeVar("FrameType", pl.DataFrame, pl.LazyFrame)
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


# Type checkers take this to be true, and read the types under it. Jedi cannot follow them, and does
# better without: it then lists the arguments of whatever a wrapper hands its `**kwargs` to. For its
# sake too, the wrappers leave those untyped. `tests/test_editors.py` checks what both show.
TYPE_CHECKING = False
if TYPE_CHECKING:
    Function = TypeVar("Function", bound=Callable[..., Any])
    Plan = Callable[Concatenate[Frame, P], pl.LazyFrame]

    class Method(Protocol[P]):
        @overload
        def __call__(
            self, frame: pl.LazyFrame, /, *args: P.args, **kwargs: P.kwargs
        ) -> pl.LazyFrame: ...
        @overload
        def __call__(
            self, frame: pl.DataFrame | ArrowStream, /, *args: P.args, **kwargs: P.kwargs
        ) -> pl.DataFrame: ...


def method(plan: Plan[P]) -> Method[P]:
    """Publish a function that builds a plan from predictions and the shared arguments."""
    _, *parameters = inspect.signature(plan).parameters

    @functools.wraps(plan)
    def public_function(frame: FrameType, /, *args, **kwargs) -> FrameType:
        refuse_unknown(public_function, unshared(**kwargs))
        arguments = dict(zip(parameters, args, strict=False)) | kwargs
        table, options = received(frame, kwargs, arguments.get("risk", "risk"))
        kwargs.update(options)
        return _delivered(plan(table, *args, **kwargs), table, kwargs)

    document(public_function)
    return public_function


def method_of_results(plan: Plan[P]) -> Method[P]:
    """Publish a function that builds a plan from the result of another."""

    @functools.wraps(plan)
    def public_function(frame: FrameType, /, *args, **kwargs) -> FrameType:
        table = to_polars(frame)
        return _delivered(plan(table, *args, **kwargs), table, kwargs)

    return public_function


def takes_vocabulary(function: Function) -> Function:
    """Publish a function that takes the shared arguments, and gives no table."""

    @functools.wraps(function)
    def public_function(*args, **kwargs):
        refuse_unknown(public_function, unshared(**kwargs))
        return function(*args, **kwargs)

    document(public_function)
    return public_function


def _delivered(plan: pl.LazyFrame, frame: Frame, options: Mapping[str, Any]) -> Any:
    """A LazyFrame for a LazyFrame, and a DataFrame for any other table."""
    plan = CheckedLazyFrame.of(plan)
    if isinstance(frame, pl.LazyFrame):
        return plan
    if _is_light(frame, options):
        return plan.collect(engine="in-memory", optimizations=_WORTHWHILE)
    return plan.collect(engine="streaming")


def _is_light(frame: pl.DataFrame, options: Mapping[str, Any]) -> bool:
    """Whether the work fits in memory all at once, where it is done sooner."""
    if frame.height >= _FEW_ROWS:
        return False
    # A column of curves has many numbers in each row.
    work = max((column.estimated_size() for column in frame), default=0) / 8
    for name in ("horizon", "landmark", "thresholds", "bins"):
        listed = options.get(name)
        if name == "bins" and isinstance(listed, int):
            work *= listed
        elif isinstance(listed, Iterable) and not isinstance(listed, str):
            work *= length_hint(listed, BATCH_ENTRIES)
    return work < BATCH_ENTRIES


def received(given: Any, options: Options, risk: Any = "risk") -> tuple[Frame, Options]:
    """The caller's table as a Polars frame, and options that mean on it what they meant before."""
    frame, censoring = to_polars(given, risk), options.get("censoring")
    if isinstance(censoring, Cox) and frame is not given:
        covariates = keeping_categories(censoring.covariates, given, frame)
        options = cast(Options, {**options, "censoring": Cox(covariates)})
    return frame, options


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
