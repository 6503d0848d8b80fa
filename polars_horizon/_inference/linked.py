"""The keys along which a call combines cohorts: those named by `across`, `pool` and `band`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from .._base.errors import HorizonError
from .._input.columns import Column, IntoColumns, Source
from .._input.design import Design
from .._input.vocabulary import Vocabulary

_APART: ContextVar[Sequence[str]] = ContextVar("apart", default=())


@contextmanager
def kept_apart(columns: Sequence[str]) -> Iterator[None]:
    """Refuse any query built in this block that combines the cohorts of these columns."""
    token = _APART.set(columns)
    try:
        yield
    finally:
        _APART.reset(token)


def separated(
    source: Source, options: Vocabulary, option: str, given: IntoColumns | None
) -> tuple[Vocabulary, list[str]]:
    """The options with the `given` columns among `by` and not among `model`, and their names."""
    if given is None:
        return options, []
    landmark, names = options.get("landmark"), []
    by = source.keys("by", options.get("by"))
    items: Any = given if isinstance(given, list | tuple) else [given]
    for item in items:
        known = [column.name for column in by]
        if landmark is not None:
            known.append("landmark")
        if isinstance(item, str) and item in known:
            names.append(item)
        else:
            for column in source.keys(option, item):
                names.append(column.name)
                is_landmark = isinstance(landmark, str) and landmark == column.name
                if not is_landmark and column.name not in (c.name for c in by):
                    by.append(column)
    if not names:
        raise HorizonError("no_columns", "`{which}` names no column. Name one.", which=option)
    options = {**options, "by": _expressions(by)}
    model = options.get("model", "model")
    if not isinstance(model, str) or model in source.schema:
        models = source.keys("model", model)
        options["model"] = _expressions([c for c in models if c.name not in names]) or None
    return options, list(dict.fromkeys(names))


def _expressions(columns: Sequence[Column]) -> list[Any]:
    return [column.expr.alias(column.name) for column in columns]


def cohort_keys(design: Design, names: Sequence[str]) -> list[str]:
    """The internal keys of columns that were `separated`."""
    keys = {"landmark": "landmark"} | {design.public_names[k]: k for k in design.cohort_keys}
    return list(dict.fromkeys(keys[name] for name in names))


def check_linked(design: Design, linked: Sequence[str]) -> None:
    for key in linked:
        column = design.keys.get(key)
        for name in [column.name, *column.expr.meta.root_names()] if column else [key]:
            if name in _APART.get():
                raise HorizonError(
                    "across_workers",
                    "The query pools, compares or bands across {column!r}, whose cohorts "
                    "`distribute` would score apart. Distribute by another column, or run the "
                    "query on its own.",
                    column=name,
                )
    named = design.subject.keys() & {"id", "cluster"}
    if "landmark" in linked and "landmark" in design.keys and not named:
        raise HorizonError(
            "needs_id",
            "The landmarks in column {column!r} share subjects, so combining them needs to know "
            "which rows are the same subject. Name that column with {@id}.",
            column=design.keys["landmark"].name,
        )
