"""Long rows, in which each subject recurs for every model, horizon and repeat.

A row's fingerprint is a 64-bit hash of its cohort and of all that it says about its subject. The
first row with each fingerprint goes to the cohort's roster, where an id that occurs twice shows
rows that disagree. A block holds exactly the roster's subjects if the hashes of their ids have
the same sum, and then sorting both by id lines them up.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import polars as pl

from .._base.errors import guard, problem, text
from .._input.design import Design
from .._vectors.formulas import within
from .._vectors.table import Row, Table, aggregate, emptied
from . import checks, ids, subjects, trends

FILL_OR_SKIP = (
    'Fill it in, or pass {@missing:"drop"} to leave such subjects out of all models, '
    'or {@missing:"skip_model"} to leave the model unscored.'
)
_FOLDS = (
    "If {@by} names folds that are drawn again in each repeat, leave them out of {@by} to pool "
    "them, or name the repeat in {@by} too and not in {@repeat}."
)
_ONE_START = (
    " Follow-up runs from each row's own start, so models that were scored at different moments "
    "need a common one, such as the day."
)


class Reading(NamedTuple):
    subjects: Table
    blocks: Table
    block_keys: Table


def read_long(
    rows: pl.LazyFrame,
    design: Design,
    scores: list[str],
    block_problem: pl.Expr,
    *,
    fixed_order: bool,
) -> Reading:
    keys = design.keys_like("by_", "landmark")
    if not design.paired:
        # Subjects that agree in every respect are interchangeable, so their rank serves as an id.
        rank = pl.int_range(pl.len()).over(list(design.keys), order_by=[*design.subject, *scores])
        rows = rows.with_columns(id=rank)
    facts = [name for name in design.subject if name != "id"]
    hashes = (pl.col(name).hash(k) for k, name in enumerate(["key", *facts, *keys]))

    def key_of(given: pl.Expr) -> pl.Expr:
        return given if fixed_order else ids.sort_key(given, design)

    is_new = reduce(operator.xor, hashes).is_first_distinct()
    rows = rows.with_columns(key=key_of(pl.col("id"))).with_columns(is_new=is_new)

    # One grouping takes all that is needed: beside a second, the engine would buffer every row.
    # As structs, the values stay together without the cost of keeping the rows' order.
    entries = pl.struct("key", *scores).implode(maintain_order=False).alias("entries")
    # Only the codes of text cannot be worked out again.
    stored = ["key"] * (design.paired and design.subject["id"].dtype == pl.String)
    new = pl.struct("id", *stored, *facts).filter("is_new")
    new = new.implode(maintain_order=False).alias("new")
    checksum = pl.col("key").hash().sum().alias("block_checksum")
    grouped = aggregate(rows, list(design.keys), entries, new, checksum, block_problem).cache()
    blocks = grouped.drop("new")

    member = pl.element().struct
    columns = {"id": member.field("id")}
    columns["key"] = member.field("key") if stored else key_of(member.field("id"))
    columns |= subjects.canonical(design, {name: member.field(name) for name in design.subject})
    met = aggregate(grouped, keys, pl.col("new").explode(keep_nulls=False))
    roster = Table(met)
    if keys and not design.is_small:
        roster = roster.in_batches(pl.col("new").list.len())
    roster = roster.with_lists(**{n: pl.col("new").list.eval(v) for n, v in columns.items()})
    roster = roster.vectors(by_key=lambda c: c.key.arg_sort())
    if design.missing == "drop":
        roster = roster.vectors(
            by_key=lambda c: c.by_key.filter(_stays(c, design).gather(c.by_key))
        )
    roster = roster.gather(columns, "by_key").select(*keys, *columns)
    roster_table = _if_consistent(roster, blocks, design)
    return Reading(
        roster_table,
        _aligned(Table(blocks), roster_table, design, scores),
        Table(blocks.select(*design.keys)),
    )


def _stays(c: Row, design: Design) -> pl.Expr:
    """A value that is missing from any row of a subject makes the whole subject missing."""
    gap = pl.any_horizontal(c[name].is_null() for name in subjects.required(design))
    return within(c.key, lambda own: ~own.any() | (own & own.is_first_distinct()), gap)


def _if_consistent(roster: Table, blocks: pl.LazyFrame, design: Design) -> Table:
    """Raise at once if a cohort's blocks are far from alike.

    Lining up such blocks could exhaust the memory before any later check had its turn.
    """
    keys = design.keys_like("by_", "landmark")
    sizes = blocks.select(*keys, "block_checksum", size=pl.col("entries").list.len())
    summary = [pl.mean("size").alias("usual"), pl.max("size").alias("largest")]
    summary.append(pl.col("block_checksum").drop_nulls().unique().alias("checksums"))
    if (swaps := trends.across_blocks(blocks, design)) is not None:
        sizes = pl.concat([sizes, swaps], how="diagonal")
        summary.append(pl.col("swap").min())
    table = roster.join(Table(aggregate(sizes, keys, *summary)), keys)
    table = table.scalars(
        checksum=lambda c: c.key.hash().sum(),
        fault=lambda c: pl.coalesce(*_faults(c, design), *([] if swaps is None else [c.swap])),
    )
    return table.pipe(lambda frame: guard(frame, pl.col("fault")).cache())


def _faults(c: Row, design: Design) -> Iterator[pl.Expr]:
    again = c.key == c.key.shift()
    n = c.key.len() - again.sum()
    differing = [
        pl.when((again & c[name].ne_missing(c[name].shift())).any()).then(text(repr(column.name)))
        for name, column in design.subject.items()
        if name not in ("id", "observable", "ineligible")
    ]
    columns = pl.concat_str(differing, separator=", ", ignore_nulls=True)
    remedy = (
        " differ in {columns}. All models and horizons of a cohort need the same subjects with the "
        "same outcomes. Correct the rows, or separate the cohorts with {@by}."
    ) + _ONE_START * design.dated
    if not design.paired:
        template = "The subjects of two cells" + remedy
        yield pl.when(again.any()).then(problem("cells_differ", template, columns=columns))
        return
    name, twice = design.subject["id"].name, ids.example(c.id, design, again)
    yield pl.when(c.largest > n).then(ids.repeated(twice, design))
    template = "The rows where {column!r} is {value}" + remedy
    yield problem("rows_differ", template, column=name, value=twice, columns=columns)

    share = 0.5 if design.missing == "raise" else 0.02
    keys = ", ".join(repr(design.keys[key].name) for key in design.long_keys)
    template = (
        "The values of {keys} have mostly different subjects: none has more than {largest} of the "
        "{count} in {column!r}. If they are separate groups, such as the arms of an A/B test, "
        "name that column in {@by} and pass {@model:None}, or compare {@across} it. Otherwise, "
        "check {@model}, {@horizon}, {@repeat} and {@id}."
    )
    if "repeat" in design.keys and design.keys_like("by_"):
        template += f" {_FOLDS}"
    yield pl.when((c.largest < n) & (c.usual <= share * n)).then(
        problem(
            "different_subjects",
            template + _ONE_START * design.dated,
            keys=keys,
            largest=c.largest,
            count=n,
            column=name,
        )
    )


def _aligned(blocks: Table, roster: Table, design: Design, scores: list[str]) -> Table:
    """Each block's entries in the order of the roster, with nulls for gaps."""
    keys, entries, entry = design.keys_like("by_", "landmark"), pl.col("entries").list, pl.element()
    if not design.is_small:
        blocks = blocks.in_batches(entries.len() * len(scores) * design.horizons_per_score)
    blocks = blocks.with_lists(
        held=entries.eval(entry.struct.field("key")),
        **{name: entries.eval(entry.struct.field(name)) for name in scores},
    )
    blocks = blocks.vectors(at=lambda c: c.held.arg_sort())

    # Only an irregular block needs its ids looked up.
    needed = pl.col("checksums") != pl.concat_list("checksum")
    roster = roster.with_lists(**{n: emptied(pl.col(n), unless=needed) for n in ("id", "key")})
    blocks = blocks.join(roster.select(*keys, "id", "key", "checksum"), keys)
    blocks = blocks.with_columns(irregular=pl.col("block_checksum") != pl.col("checksum"))
    blocks = blocks.replace_where("irregular", held=lambda c: c.held.gather(c.at))
    blocks = blocks.alias(count="at").replace_where(
        "irregular",
        count=lambda c: c.held.search_sorted(c.key, "right") - c.held.search_sorted(c.key, "left"),
    )
    blocks = blocks.replace_where(
        "irregular",
        at=lambda c: c.at.gather(pl.when(c.count > 0).then(c.held.search_sorted(c.key, "left"))),
    )
    blocks = blocks.gather(scores, "at")
    if not design.paired:
        return blocks
    wanted = {name: emptied(pl.col(name), unless=pl.col("irregular")) for name in ("id", "count")}
    blocks = blocks.with_lists(**wanted)
    return blocks.scalars(block_problem=lambda c: pl.coalesce(_block_problems(c, design)))


def _block_problems(c: Row, design: Design) -> Iterator[pl.Expr]:
    yield c.block_problem
    yield ids.repeated(ids.example(c.id, design, c.count > 1), design)
    if design.missing == "raise" and not design.selective:
        remedy = _FOLDS if "repeat" in design.keys and design.keys_like("by_") else FILL_OR_SKIP
        yield problem(
            "absent_row",
            "The subject whose {column!r} is {value} has no row{place}. "
            + remedy
            + " Different cohorts need {@by}.",
            column=design.subject["id"].name,
            value=ids.example(c.id, design, c.count == 0),
            place=checks.place(c, design),
        )
