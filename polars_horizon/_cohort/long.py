"""Long rows, in which each subject recurs for every model, horizon and repeat.

A row's digest is a 64-bit hash of its cohort and of all that it says about its subject. The
first row with each digest goes to the cohort's roster, where an id that occurs twice shows
rows that disagree. A block holds exactly the roster's subjects if the hashes of their ids have
the same sum, and then sorting both by id lines them up.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from functools import reduce
from typing import Literal, NamedTuple

import polars as pl

from .._base.errors import guard, problem, text
from .._input.design import Design
from .._vectors.formulas import within
from .._vectors.layout import Layer
from .._vectors.sheet import Sheet
from .._vectors.table import Table, aggregate
from .._vectors.values import Reader, Value, Vector
from . import checks, ids, periods, subjects, trends
from .blocks import gathered

FILL_OR_SKIP = (
    'Fill it in, or pass {@missing:"drop"} to leave such subjects out of all models, '
    'or {@missing:"skip_model"} to leave the model unscored.'
)
_FOLDS = (
    "If {@by} names folds that are drawn again in each repeat, leave them out of {@by} to pool "
    "them, or name the repeat in {@by} too and not in {@repeat}."
)
_ONE_START = (
    " Follow-up runs from each row's own start. Give models that were scored at different moments "
    "the latest of those, so that none has seen the outcome."
)


class Reading(NamedTuple):
    subjects: Table
    blocks: Table
    groups: pl.LazyFrame  # each block's keys, and what was aggregated beside its vectors


def read_long(
    rows: pl.LazyFrame,
    design: Design,
    scores: list[str],
    beside: list[pl.Expr],
    *,
    fixed_order: bool,
) -> Reading:
    """`beside` are more aggregates for each block, among them its `block_problem`."""
    keys = design.stored_cohort_keys
    if not design.paired:
        # Subjects that agree in every respect are interchangeable, so their rank serves as an id.
        rank = pl.int_range(pl.len()).over(list(design.keys), order_by=[*design.subject, *scores])
        rows = rows.with_columns(id=rank)

    def key_of(given: pl.Expr) -> pl.Expr:
        return given if fixed_order else ids.sort_key(given, design)

    member = pl.element().struct
    columns = {"id": member.field("id"), "key": key_of(member.field("id"))}
    columns |= subjects.canonical(design, {name: member.field(name) for name in design.subject})
    # One grouping takes all that is needed: beside a second, the engine would buffer every row.
    if design.periodic:
        vectors = [*design.subject, *scores, "scored_at"]
        groups = gathered(rows, design, vectors, beside, in_order=False)
        grouped = _by_period(groups, design, scores).cache()
        columns |= {"key": member.field("id"), "scored_at": member.field("scored_at")}
    else:
        # The key of a text id is a code that depends on the order of the rows, so it is kept.
        stored = ["key"] if design.paired and design.subject["id"].dtype == pl.String else []
        rows = rows.with_columns(key=key_of(pl.col("id")))
        grouped = groups = _by_digest(rows, design, scores, stored, beside).cache()
        columns |= {name: member.field(name) for name in stored}

    blocks = grouped.drop("new")
    met = Table(aggregate(grouped, keys, pl.col("new").explode(keep_nulls=False)))
    if keys and not design.is_small:
        met = met.in_batches(pl.col("new").list.len())
    roster = _roster(met, columns, blocks, design)
    return Reading(roster, _aligned(Table(blocks), roster, design, scores), groups)


def _by_digest(
    rows: pl.LazyFrame, design: Design, scores: list[str], stored: list[str], beside: list[pl.Expr]
) -> pl.LazyFrame:
    """Each block's `entries` and their checksum, and the subjects that are `new` to the roster."""
    facts = [name for name in design.subject if name != "id"]
    hashed = ["key", *facts, *design.stored_cohort_keys]
    hashes = (pl.col(name).hash(k) for k, name in enumerate(hashed))
    is_new = reduce(operator.xor, hashes).is_first_distinct()
    rows = rows.with_columns(new=pl.when(is_new).then(pl.struct("id", *stored, *facts)))
    # As structs, the values stay together without the cost of keeping the rows' order.
    entries = pl.struct("key", *scores).implode(maintain_order=False).alias("entries")
    new = pl.col("new").drop_nulls().implode(maintain_order=False)
    checksum = pl.col("key").hash().sum().alias("block_checksum")
    return aggregate(rows, list(design.keys), entries, new, checksum, *beside)


def _by_period(groups: pl.LazyFrame, design: Design, scores: list[str]) -> pl.LazyFrame:
    """As `_by_digest`, for a log with `every`. Each block has its own start for a subject."""
    table = periods.one_row_each(groups, design, design.subject, scores)
    blocks = Layer(table, keys=list(design.keys))
    sheet, key = Sheet(blocks), blocks.vector("id")

    def together(c: Reader, *names: str) -> list[pl.Expr]:
        return [c[blocks.vector(name)].alias(name) for name in names]

    columns = {
        "entries": sheet.vector(lambda c: pl.struct(c[key].alias("key"), *together(c, *scores))),
        "new": sheet.vector(lambda c: pl.struct(together(c, *design.subject, "scored_at"))),
        "block_checksum": sheet.scalar(lambda c: c[key].hash().sum()),
        "block_problem": blocks.scalar("block_problem"),
    }
    return sheet.table(columns).frame


def _roster(met: Table, columns: dict[str, pl.Expr], blocks: pl.LazyFrame, design: Design) -> Table:
    """Each cohort's subjects in the order of their keys. `columns` take them from `new`.

    It raises at once if a cohort's blocks are far from alike. Lining up such blocks could exhaust
    the memory before any later check had its turn.
    """
    keys = design.stored_cohort_keys
    cohorts = Layer(met.join(_summary(blocks, design), keys), keys=keys)
    sheet = Sheet(cohorts)
    found = {name: sheet.mapped(cohorts.vector("new"), value) for name, value in columns.items()}
    order = by_key = sheet.vector(lambda c: c[found["key"]].arg_sort())
    if design.periodic:
        order = periods.latest_rows(sheet, found["key"], found.pop("scored_at"))
    elif design.missing == "drop":
        order = sheet.vector(lambda c: c[by_key].filter(_stays(c, found, design).gather(c[by_key])))
    people = {name: sheet.gather(vector, order) for name, vector in found.items()}
    checksum = sheet.scalar(lambda c: c[people["key"]].hash().sum())
    checksums, swap = cohorts.scalar("checksums"), cohorts.scalar("swap")
    facts = {
        "checksum": checksum,
        "has_irregular": sheet.of_lists(lambda c: c[checksums] != pl.concat_list(c[checksum])),
        "fault": sheet.scalar(lambda c: pl.coalesce(*_faults(c, people, cohorts, design), c[swap])),
    }
    return sheet.table({**people, **facts}).pipe(lambda rows: guard(rows, pl.col("fault")).cache())


def _stays(c: Reader, people: dict[str, Vector], design: Design) -> pl.Expr:
    """A value that is missing from any row of a subject makes the whole subject missing."""

    def complete_or_first_gap(gap: pl.Expr) -> pl.Expr:
        return ~gap.any() | (gap & gap.is_first_distinct())

    gap = pl.any_horizontal(c[people[name]].is_null() for name in subjects.required(design))
    return within(c[people["key"]], complete_or_first_gap, gap)


def _summary(blocks: pl.LazyFrame, design: Design) -> Table:
    """For each cohort, `n_rows`, the `usual` and `largest` block, `checksums` and any `swap`."""
    keys = design.stored_cohort_keys
    sizes = blocks.select(*keys, "block_checksum", size=pl.col("entries").list.len())
    summary = [pl.mean("size").alias("usual"), pl.max("size").alias("largest")]
    summary.append(pl.col("size").cast(pl.Int64).sum().alias("n_rows"))
    summary.append(pl.col("block_checksum").drop_nulls().unique().alias("checksums"))
    swap = pl.lit(None, pl.String)
    if (swaps := trends.across_blocks(blocks, design)) is not None:
        sizes, swap = pl.concat([sizes, swaps], how="diagonal"), pl.col("swap").min()
    return Table(aggregate(sizes, keys, *summary, swap.alias("swap")))


def _faults(
    c: Reader, people: dict[str, Vector], cohorts: Layer, design: Design
) -> Iterator[pl.Expr]:
    def changes(name: str) -> pl.Expr:
        return c[people[name]].ne_missing(c[people[name]].shift())

    key = c[people["key"]]
    again = key == key.shift()
    differing = [
        pl.when((again & changes(name)).any()).then(text(repr(column.name)))
        for name, column in design.subject.items()
        if name not in ("id", "observable", "ineligible", "occasion")
    ]
    columns = pl.concat_str(differing, separator=", ", ignore_nulls=True)
    remedy = (
        " differ in {columns}. All models and horizons of a cohort need the same subjects with the "
        "same outcomes. Correct the rows, or separate the cohorts with {@by}."
    )
    if design.dated and not design.link:
        remedy += _ONE_START
    if not design.paired:
        template = "The subjects of two cells" + remedy
        yield pl.when(again.any()).then(problem("cells_differ", template, columns=columns))
        return
    yield checks.null_id(c[people["id"]], design)
    n = key.len() - again.sum()
    usual, largest = c[cohorts.scalar("usual")], c[cohorts.scalar("largest")]
    name, twice = design.subject["id"].name, ids.example(c[people["id"]], design, again)
    yield pl.when(largest > n).then(ids.repeated(twice, design))
    template = "The rows where {column!r} is {value}" + remedy
    yield problem("rows_differ", template, column=name, value=twice, columns=columns)

    share = 0.5 if design.missing == "raise" else 0.02
    keys = ", ".join(repr(design.keys[key].name) for key in design.long_keys)
    template = (
        "The values of {keys} have mostly different subjects: none has more than {largest} of the "
        "{count} in {column!r}. "
    ) + _for_different_subjects(design)
    are_apart = usual <= share * n
    if design.link:
        # Dropping would leave nobody of models that never run at the same moment.
        are_apart |= c[cohorts.scalar("n_rows")] == n
    yield pl.when((largest < n) & are_apart).then(
        problem("different_subjects", template, keys=keys, largest=largest, count=n, column=name)
    )


def _for_different_subjects(design: Design) -> str:
    """A log is never pointed to `across`, which would compare a canary's tier with everyone."""
    own_rows = "To score each on its own rows, name that column in {@by}."
    if design.periodic:
        return "Only models that score the same entities in a period can be paired. " + own_rows
    if design.link:
        return (
            "To pair models that score the same entities at different moments, give a period that "
            'holds them all, such as {@every:"1d"}. ' + own_rows
        )
    remedy = (
        "If they are separate groups, such as the arms of an A/B test, name that column in {@by}, "
        "or compare {@across} it. Otherwise, check {@model}, {@horizon}, {@repeat} and {@id}."
    )
    if "repeat" in design.keys and design.keys_like("by_"):
        remedy += f" {_FOLDS}"
    return remedy + _ONE_START if design.dated else remedy


def _aligned(blocks: Table, roster: Table, design: Design, scores: list[str]) -> Table:
    """Each block's entries in the order of the roster, with nulls for gaps."""
    if not design.is_small:
        load = pl.col("entries").list.len() * len(scores) * design.work_per_score
        blocks = blocks.in_batches(load)
    block = Layer(blocks, frozenset({"block"}), list(design.keys))
    cohort = Layer(roster, keys=design.stored_cohort_keys)
    sheet = Sheet(block, cohort)

    def entries(name: str) -> Vector:
        return sheet.mapped(block.vector("entries"), pl.element().struct.field(name))

    held = entries("key")
    by_key = sheet.vector(lambda c: c[held].arg_sort())

    # A block is irregular if it lacks or repeats a subject. Only then are its keys looked up.
    own, right = block.scalar("block_checksum"), cohort.scalar("checksum")
    irregular = sheet.scalar(lambda c: c[own] != c[right])
    wanted = sheet.only_where(cohort.scalar("has_irregular"), cohort.vector("key"))
    in_order = sheet.where(irregular, lambda c: c[held].gather(c[by_key]), held)

    def place(c: Reader, side: Literal["left", "right"]) -> pl.Expr:
        return c[in_order].search_sorted(c[wanted], side)

    nothing = sheet.lists(lambda c: c[by_key].list.head(0))
    count = sheet.where(irregular, lambda c: place(c, "right") - place(c, "left"), nothing)
    at = sheet.where(
        irregular, lambda c: c[by_key].gather(pl.when(c[count] > 0).then(place(c, "left"))), by_key
    )
    given = {name: entries(name) for name in scores}
    if design.missing == "drop":
        # A gate tells a model that was asked and failed, with NaN, from one that has no row.
        as_failed = pl.element().fill_null(float("nan"))
        given |= {n: sheet.mapped(given[n], as_failed) for n in scores if n.startswith("value_")}
    columns: dict[str, Value] = {name: sheet.gather(given[name], at) for name in scores}
    columns["block_problem"] = block.scalar("block_problem")
    if design.paired:
        of_cohort = sheet.only_where(cohort.scalar("has_irregular"), cohort.vector("id"))
        names = sheet.only_where(irregular, of_cohort)
        columns["block_problem"] = sheet.scalar(
            lambda c: pl.coalesce(_block_problems(c, block, names, count, design))
        )
    return sheet.table(columns)


def _block_problems(
    c: Reader, block: Layer, names: Vector, count: Vector, design: Design
) -> Iterator[pl.Expr]:
    """`count` is how many rows the block has for each of the ids in `names`."""
    yield c[block.scalar("block_problem")]
    yield ids.repeated(ids.example(c[names], design, c[count] > 1), design)
    if design.missing == "raise" and not design.selective:
        remedy = _FOLDS if "repeat" in design.keys and design.keys_like("by_") else FILL_OR_SKIP
        yield problem(
            "absent_row",
            "The subject whose {column!r} is {value} has no row{place}. "
            + remedy
            + " Different cohorts need {@by}.",
            column=design.subject["id"].name,
            value=ids.example(c[names], design, c[count] == 0),
            place=checks.place(c, block, design),
        )
