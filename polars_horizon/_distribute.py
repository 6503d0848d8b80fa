"""`distribute`: one query, run on disjoint sets of cohorts by the workers of an executor."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from numbers import Integral
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import polars as pl

from ._base.errors import HorizonError, horizon_errors
from ._base.progress import progress
from ._inference.linked import kept_apart
from ._input.columns import Column, Frame, IntoColumns, Source, named
from ._input.frames import to_polars
from ._results.method import ArrowStream

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Query = Callable[[pl.LazyFrame], pl.LazyFrame]
_SMALL_PLAN = 32_000  # bytes


def distribute(
    frame: pl.LazyFrame | pl.DataFrame | ArrowStream,
    query: Query,
    *,
    by: IntoColumns,
    executor: Executor,
    tasks: int = 64,
) -> pl.DataFrame:
    """Run a query on disjoint sets of cohorts, and return what it gives for the whole frame.

    Workers read their own share of a scanned source, so its plan must give the same rows each
    time it runs. They are sent only their share of a large frame in memory. The first failure
    is raised, and cancels the tasks that have not started.

    Args:
        query: A function from LazyFrame to LazyFrame that treats each cohort on its own and
            keeps the `by` columns. Its rows come back sorted by key, as tables of scores are.
        by: The columns that define the cohorts. A cohort is never split.
        executor: Any `concurrent.futures.Executor`, such as Dask's `client.get_executor()`.
        tasks: The most tasks to submit. With more cohorts than that, a task takes several.

    Returns:
        A DataFrame with the rows of all tasks.

    Example:
        >>> from concurrent.futures import ThreadPoolExecutor
        >>> folds = predictions.with_columns(fold=pl.col("id") % 2)
        >>> with ThreadPoolExecutor(2) as pool:
        ...     auc = ph.distribute(folds, lambda f: ph.auc(f, by="fold"), by="fold", executor=pool)
        >>> auc.height
        30
    """
    if not isinstance(tasks, Integral) or tasks < 1:
        raise HorizonError(
            "bad_tasks", "{@tasks} is {value!r}. Give a whole number from 1 up.", value=tasks
        )
    if not hasattr(executor, "map") or hasattr(executor, "get_executor"):
        raise HorizonError(
            "bad_executor",
            "{@executor} is a {given}. Pass a `concurrent.futures.Executor`; for Dask, that is "
            "`client.get_executor()`.",
            given=type(executor).__name__,
        )
    given = to_polars(frame)
    source = given.lazy()
    keys = Source(source).columns("by", by)
    names = [key.name for key in keys]
    if not names or len(set(names)) < len(names):
        raise HorizonError(
            "bad_cohort_keys",
            "{@by} is {columns}. Name the columns that define a cohort, each once.",
            columns=names,
        )
    with kept_apart(names):
        leading = _leading_columns(query(source), names)
    parts = _parts(executor, _Task(query), list(_shares(given, keys, tasks, executor)), names)
    _check_disjoint(parts, names)
    return pl.concat(parts).sort(map(named, leading), nulls_last=True, maintain_order=True)


@dataclass(frozen=True)
class _Task:
    """What a worker does with its share."""

    query: Query
    # Dask takes tasks that look alike to have one result, though the files may have changed.
    token: str = field(default_factory=lambda: uuid4().hex)

    def __call__(self, share: pl.LazyFrame) -> pl.DataFrame:
        with horizon_errors():
            return self.query(share).collect()

    def __reduce__(self) -> tuple[Any, ...]:
        # A process pool uses plain pickle, which refuses lambdas and a notebook's functions.
        import cloudpickle

        return _unpickled_task, (cloudpickle.dumps(self.query), self.token)


def _unpickled_task(query: bytes, token: str) -> _Task:
    import pickle

    return _Task(pickle.loads(query), token)


def _leading_columns(result: object, by: list[str]) -> list[str]:
    """The result's columns up to the last of `by`. Keys come first, so these order the parts."""
    if not isinstance(result, pl.LazyFrame):
        raise HorizonError(
            "query_not_lazy",
            "{@query} returned a {given}. Return a LazyFrame, without `collect`.",
            given=type(result).__name__,
        )
    columns = result.collect_schema().names()
    if lost := [name for name in by if name not in columns]:
        raise HorizonError(
            "query_pools_cohorts",
            "The result of {@query} has no column {column!r}, so it pools cohorts that workers "
            "would score apart. Pass {@by:{by}} inside the query too, and keep those columns.",
            column=lost[0],
            by=by,
        )
    return columns[: max(map(columns.index, by)) + 1]


def _shares(
    frame: Frame, keys: list[Column], tasks: int, executor: Executor
) -> Iterator[pl.LazyFrame]:
    """The rows of each task: a filtered scan, or the rows themselves if there is no scan."""
    listing = _Task(
        lambda rows: rows.select(key.expr for key in keys).unique().sort(pl.all(), nulls_last=True)
    )
    source = frame.lazy()
    scanned = isinstance(frame, pl.LazyFrame) and _travels_light(frame)
    if scanned:
        cohorts = executor.submit(listing, source).result()
    else:
        with horizon_errors():
            source = source.collect().lazy()
        cohorts = listing(source)
    # Empty input still takes one task, for the sake of its typed result.
    count = max(min(tasks, cohorts.height), 1)
    for k in range(count):
        # Neighbours go together, so that a sorted file's statistics skip the others' rows.
        chosen = cohorts[k * cohorts.height // count : (k + 1) * cohorts.height // count]
        share = source.filter(_belongs_to(chosen, keys))
        yield share if scanned else share.collect().lazy()


def _travels_light(plan: pl.LazyFrame) -> bool:
    """Whether a plan can be sent and is smaller than its rows. It carries any frames it holds."""
    # Serialising a large frame takes longer than scoring it, so look for a scan first.
    if "SCAN" not in plan.explain(optimized=False):
        return False
    try:
        size = len(plan.serialize())
    except pl.exceptions.ComputeError:  # An open stream, which only this process can read.
        return False
    with horizon_errors():
        return size < _SMALL_PLAN or bool(size < plan.select(pl.len()).collect().item())


def _belongs_to(cohorts: pl.DataFrame, keys: list[Column]) -> Iterator[pl.Expr]:
    # A scan prunes by single columns, and only the struct tells their combinations apart.
    for key in keys:
        yield key.expr.is_in(cohorts[key.name].unique().implode(), nulls_equal=True)
    if len(keys) > 1:
        yield pl.struct(key.expr for key in keys).is_in(cohorts.to_struct().implode())


def _parts(
    executor: Executor, task: _Task, shares: list[pl.LazyFrame], by: list[str]
) -> list[pl.DataFrame]:
    """The result for each share.

    A share may lack a label, model or horizon that the query names and other cohorts have. It is
    then run again beside a share that lacks nothing, whose rows are taken out afterwards.
    """
    outcomes = list(zip(shares, _run(executor, task, shares), strict=True))
    done = [(share, part) for share, part in outcomes if isinstance(part, pl.DataFrame)]
    lacking = [(share, error) for share, error in outcomes if isinstance(error, HorizonError)]
    parts = [part for _, part in done]
    if not lacking:
        return parts
    if not done:
        error = lacking[0][1]
        template = error.template
        if len(shares) > 1:
            template += " Each task sees only its own cohorts: if others have that, lower {@tasks}."
        raise HorizonError(error.kind, template, **error.arguments)
    # A share that gave no rows may have succeeded only because the query left none to score.
    companion, its_rows = max(done, key=lambda pair: not pair[1].is_empty())
    for part in _run(executor, task, [pl.concat([share, companion]) for share, _ in lacking]):
        if isinstance(part, HorizonError):
            raise part
        parts.append(
            part.join(
                its_rows, on=[*map(named, by)], how="anti", nulls_equal=True, maintain_order="left"
            )
        )
    return parts


def _run(
    executor: Executor, task: _Task, shares: list[pl.LazyFrame]
) -> list[pl.DataFrame | HorizonError]:
    from concurrent.futures import as_completed

    futures = [executor.submit(task, share) for share in shares]
    try:
        with progress("Scoring cohorts", len(futures)) as advance:
            for future in as_completed(futures):
                _outcome(future)
                advance(1)
        return [_outcome(future) for future in futures]
    finally:
        for future in futures:
            future.cancel()


def _outcome(future: Future[pl.DataFrame]) -> pl.DataFrame | HorizonError:
    """A task's result, or an error that further cohorts could put right. Any other is raised."""
    error = future.exception()
    if isinstance(error, HorizonError) and error.kind.startswith("no_cohort_"):
        return error
    return future.result()


def _check_disjoint(parts: list[pl.DataFrame], by: list[str]) -> None:
    cohorts = pl.concat(part.select(map(named, by)).unique() for part in parts)
    shared = cohorts.filter(cohorts.is_duplicated())
    if not shared.is_empty():
        raise HorizonError(
            "query_merges_cohorts",
            "Several tasks gave rows for {cohort}, so {@query} merges cohorts that workers scored "
            "apart. Give `distribute` the same {@by} as the query.",
            cohort=shared.row(0, named=True),
        )
