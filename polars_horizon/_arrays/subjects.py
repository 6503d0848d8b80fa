"""Which subject each entry of an array is for, and whether it is missing."""

from __future__ import annotations

import sys
from typing import Any

import polars as pl

from .._base.errors import HorizonError
from .._input.frames import is_pandas, to_polars


def index_of(given: Any) -> Any:
    """The labels of a pandas object, or of the first in a pair that has some. Otherwise None."""
    if isinstance(given, tuple | list) and len(given) == 2:
        return next((index for index in map(index_of, given) if index is not None), None)
    pandas = sys.modules.get("pandas")
    return given.index if pandas and isinstance(given, pandas.Series | pandas.DataFrame) else None


def are_positions(labels: Any) -> bool:
    return list(labels) == list(range(len(labels)))


def same_labels(labels: Any, subjects: Any) -> bool:
    return subjects is not None and len(labels) == len(subjects) and set(labels) == set(subjects)


def aligned(given: Any, subjects: Any) -> Any:
    """A pandas object's rows in the order of the `subjects`, if it has their labels."""
    labels = None if isinstance(given, tuple | list) else index_of(given)
    if labels is None or not same_labels(labels, subjects) or labels.equals(subjects):
        return given
    # pandas numbers a bare array from 0, which then only looks like the labels of a shuffled `y`.
    if are_positions(labels) or not labels.is_unique:
        raise HorizonError(
            "labels_or_positions",
            "A pandas argument has the labels of {@y} in another order, but they repeat or only "
            "count from 0, so it could be matched by label or by position. Give it the index of "
            "{@y}, in the same order.",
        )
    return given.iloc[labels.get_indexer(subjects)]


def curves_by_subject(curves: Any, subjects: Any) -> Any:
    """lifelines' curves, as a row for each subject. With strata, it groups them by stratum."""
    if not same_labels(curves.columns, subjects) and not curves.columns.is_monotonic_increasing:
        raise HorizonError(
            "unordered_curves",
            "The columns of the curves are out of order, as those of a stratified model are, and "
            "{@y} lacks their labels. Give {@y} as pandas objects with the index of the data that "
            "the curves were predicted from, or predict from `X.reset_index(drop=True)` and pass "
            "`curves.sort_index(axis=1)`.",
        )
    return aligned(curves.T, subjects)


def numbers(given: Any, subjects: Any) -> Any:
    """An array in the order of the subjects, with NaN for what is masked."""
    import numpy as np

    if np.ma.is_masked(given) and given.dtype.kind in "biuf":
        return np.asarray(given.astype(float).filled(np.nan))
    return np.asarray(aligned(given, subjects))


def grades(given: Any, subjects: Any) -> pl.Series | None:
    """Ordered categories as an Enum, in the order of the subjects. Otherwise None."""
    if getattr(getattr(given, "dtype", None), "ordered", False):
        given = to_polars(sys.modules["pandas"].DataFrame({"risk": aligned(given, subjects)}))
    elif getattr(getattr(given, "type", None), "ordered", False):
        given = to_polars(sys.modules["pyarrow"].table({"risk": given}))
    elif isinstance(given, pl.Series):
        given = given.to_frame("risk")
    else:
        return None
    column: pl.Series = given["risk"]
    return column if column.dtype == pl.Enum else None


def series(name: str, given: Any, subjects: Any = None) -> pl.Series:
    """A column in the order of the subjects, with nulls for what is masked."""
    import numpy as np

    values = pl.Series(name, np.asarray(aligned(given, subjects)))
    return values.set(pl.Series(given.mask), None) if np.ma.is_masked(given) else values


def by_position(curves: Any, X: Any) -> Any:
    """What a model predicted from `X`, with any labels of curves replaced by rows of `X`."""
    if not is_pandas(curves) or are_positions(curves.columns):
        return curves
    rows = sys.modules["pandas"].RangeIndex(curves.shape[1])
    subjects = index_of(X) if same_labels(curves.columns, index_of(X)) else rows
    return curves_by_subject(curves, subjects).set_axis(rows).T
