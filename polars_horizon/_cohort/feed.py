"""Whether a table of events can be believed. Each fault here would make controls of cases.

The log is read once, so what these checks need of it is tallied as its rows are grouped.
"""

from __future__ import annotations

import polars as pl

from .._base.errors import problem
from .._input.columns import as_string
from .._input.design import Design
from .._input.event_log import AT, ENTITY, KEY, LAST, Link

_STRAY_SHARE = 0.01  # of the entities with events
_MANY, _LARGE_SHARE = 10, 0.05
_EVENTS_DUE = 30
_HEXADECIMAL = r"^[0-9a-f]{16,}$"


def marks(link: Link) -> dict[str, pl.Expr]:
    """The columns that each row needs for `tallies`."""
    calendar, entity = link.calendar, pl.struct(KEY, link.written().alias(ENTITY))
    columns = {
        "new_entity": pl.when(pl.col(KEY).is_first_distinct()).then(entity),
        "until": calendar.in_step(calendar.end()),
    }
    if link.log.recurring is None:
        start = calendar.in_step(calendar.instant(calendar.start))
        columns["before_event"] = start < pl.col(LAST)
        columns["between_events"] = (calendar.event_in_step() < start) & (start < pl.col(LAST))
    return columns


def tallies(link: Link) -> list[pl.Expr]:
    """Aggregates over any group of rows."""
    entities = pl.col("new_entity").drop_nulls().implode(maintain_order=False)
    found = [entities, pl.col("until").max()]
    if link.log.recurring is None:
        found.append(pl.col("before_event", "between_events").sum())
    return found


def first_problem(tallied: pl.LazyFrame, design: Design) -> pl.LazyFrame:
    """One row, whose `feed_problem` is null if all is well."""
    link = design.link
    assert link is not None
    found = [_unmatched(tallied, link), _nameless(link, design.missing == "drop")]
    if link.log.check_feed:
        found.append(_stalled(tallied, link))
    if link.log.recurring is None:
        found.append(_recurring(tallied))
    problems = pl.concat(frame.select(feed_problem=pl.first()) for frame in found)
    return problems.select(pl.col("feed_problem").drop_nulls().first())


def _parts(entities: pl.LazyFrame) -> list[pl.Expr]:
    """The columns of `ENTITY`, as text."""
    fields = entities.select(ENTITY).unnest(ENTITY).collect_schema()
    return [as_string(pl.col(ENTITY).struct.field(name), dtype) for name, dtype in fields.items()]


def _spellings(entities: pl.LazyFrame, *kept: pl.Expr) -> pl.LazyFrame:
    """Each entity's `text`, and its `folded` form without case, spaces, dashes or first zeros."""
    parts = _parts(entities)
    folded = (part.str.to_lowercase().str.replace_all(r"^[\s0{-]+|[\s}-]", "") for part in parts)
    return entities.select(
        KEY,
        *kept,
        text=pl.concat_str(parts, separator=", "),
        folded=pl.concat_str(folded, separator=" "),
    ).drop_nulls("text")


def _unmatched(tallied: pl.LazyFrame, link: Link) -> pl.LazyFrame:
    scored = tallied.select(pl.col("new_entity").explode(keep_nulls=False)).unnest("new_entity")
    # Ids that the log itself tells apart by case show how often that happens by chance.
    ours = _spellings(scored).with_columns(chance=1 - pl.col("folded").n_unique() / pl.len())
    theirs = link.events.unique(ENTITY, keep="first")
    theirs = _spellings(theirs, pl.col(AT).is_not_null().alias("is_dated"))
    pairs = theirs.join(ours, "folded", how="left", suffix="_scored")
    is_same = pl.col(KEY) == pl.col(f"{KEY}_scored")
    entities = pairs.group_by("text").agg(
        pl.col("is_dated", "chance").max(),
        is_scored=is_same.any(),
        twin=pl.when(~is_same).then("text_scored").min(),
        # Nobody tells two UUIDs apart by case.
        is_hex=pl.col("folded").first().str.contains(_HEXADECIMAL),
    )
    is_dated, is_scored, is_hex = pl.col("is_dated"), pl.col("is_scored"), pl.col("is_hex")
    is_near = is_dated & pl.col("twin").is_not_null() & (~is_scored | is_hex)
    by_chance = (is_dated & ~is_scored & ~is_hex).sum() * pl.col("chance").max()
    strays = (_STRAY_SHARE * (is_dated & (is_scored | is_near)).sum()).clip(1) + 3 * by_chance
    two_ways = problem(
        "ids_written_two_ways",
        "{@on} column {column!r} has {theirs!r} in the table of events and {ours!r} among the "
        "predictions. {count} entities with events differ like this, only in case, spaces, "
        "dashes or leading zeros. Write the ids the same way in both.",
        column=link.name,
        theirs=pl.col("text").filter(is_near).min(),
        ours=pl.col("twin").filter(is_near).min_by(pl.col("text").filter(is_near)),
        count=is_near.sum(),
    )
    strangers = problem(
        "no_cohort_entity",
        "No entity in the table of events, such as {example!r} in {@on} column {column!r}, is "
        "among the predictions. Write the ids the same way in both. If none of those scored "
        "had an event, pass a table without rows.",
        column=link.name,
        example=pl.col("text").filter(is_dated).min(),
    )
    return entities.select(
        pl.when(is_near.sum() > strays).then(two_ways).when(~is_scored.any()).then(strangers)
    )


def _nameless(link: Link, may_drop: bool) -> pl.LazyFrame:
    """A gate with a canary always drops missing values, so only a few events may go that way."""
    is_nameless = pl.any_horizontal(part.is_null() for part in _parts(link.events))
    moments = pl.col(AT).filter(is_nameless)
    count = moments.count()
    are_few = (count < _MANY) | (count <= _LARGE_SHARE * pl.col(AT).count())
    start = (
        "{@on} column {column!r} is null for {count} of the events, first on {moment}, so those "
        "who had them would count as having none. Fill it in"
    )
    facts = {"column": link.name, "count": count, "moment": moments.min()}
    or_drop = ', or pass {@missing:"drop"} to leave such events out.'
    few = problem("event_without_entity", start + or_drop, **facts)
    many = problem("event_without_entity", start + ": they are too many to leave out.", **facts)
    return link.events.select(pl.when(~are_few).then(many).otherwise(None if may_drop else few))


def _stalled(tallied: pl.LazyFrame, link: Link) -> pl.LazyFrame:
    """The silence before `until` is over twice any earlier one, and many events were due in it."""
    events = link.events.select(KEY, AT, moment=link.calendar.event_in_step())
    events = events.join(tallied.select(pl.col("until").max()), how="cross")
    events = events.filter(pl.col("moment") <= pl.col("until"))
    moment, until = (pl.col(name).to_physical() for name in ("moment", "until"))
    silence, gaps = until.max() - moment.max(), moment.unique().sort().diff()
    rate = (pl.struct(KEY, AT).n_unique() - 1) / (moment.max() - moment.min())
    stalled = problem(
        "stalled_feed",
        "The events stop at {last}, well before {@until}, so those who had one since would count "
        "as having none. Wait for the rest, or set {@until} to the last moment for which the table "
        "is complete. If there really were no more, pass {@check_feed:False}.",
        last=pl.col(AT).max(),
    )
    return events.select(
        pl.when(silence > 2 * gaps.max(), silence * rate >= _EVENTS_DUE).then(stalled)
    )


def _recurring(tallied: pl.LazyFrame) -> pl.LazyFrame:
    before, between = (pl.col(n).cast(pl.Int64).sum() for n in ("before_event", "between_events"))
    recur = problem(
        "events_recur",
        "{count} predictions follow an event of their entity and come before another, so events "
        "seem to recur. Pass {@recurring:True} to score them against the next event, or "
        "{@recurring:False} to leave out all that follows an entity's first.",
        count=between,
    )
    is_many = (between >= _MANY) & (between > _LARGE_SHARE * before)
    return tallied.select(pl.when(is_many).then(recur))
