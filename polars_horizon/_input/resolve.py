"""From the caller's arguments to a `Design`, refusing whatever the schema shows to be wrong."""

from __future__ import annotations

from collections.abc import Iterable, Sized
from dataclasses import replace
from typing import Any

import polars as pl

from .._base.errors import HorizonError
from .._base.limits import check_limit
from . import clock
from . import outcome as outcomes
from . import risk as forms
from .censoring import Censoring, Cox, KaplanMeier, Mature, Supplied
from .clock import Moment
from .columns import Column, Frame, IntoColumns, Source, as_string, is_number, is_text, require
from .design import Design
from .event_log import EventLog, Link
from .refusals import FEWER_CELLS, check_design, names_imputations
from .vocabulary import CHOICES, DEFAULTS, Vocabulary, is_default


def resolve(
    frame: Frame,
    risk: forms.Risk,
    given: Vocabulary,
    *,
    probabilities_for: str | None = None,
    needs_horizon: bool = True,
    reads_curves: bool = False,
) -> Design:
    source = Source(frame)
    options = _with_defaults(source, given)
    check_choices(options)
    outcomes.check_dated(given)
    binary = options["outcome"] is not None
    censoring = options["censoring"] or KaplanMeier()
    outcome = (outcomes.binary if binary else outcomes.follow_up)(source, options)
    hashes = {}
    if outcome.link is not None:
        options = _with_entities(options, given, outcome.link)
        hashes = {name: c for name, c in outcome.link.hashes().items() if name not in given}
    subject = outcome.columns | outcomes.observation(source, outcome, options)
    subject |= _sampling(source, options) | _censoring_columns(source, censoring)
    horizon = None if binary else _horizon(source, risk, options, needs_horizon)
    landmark = _times(source, "landmark", options["landmark"])
    predictions = forms.predictions(source, risk, horizon, whole=reads_curves)
    horizons = _listed_horizons(horizon, predictions, binary)

    by = source.keys("by", options["by"])
    models = source.keys("model", _if_present(source, options, "model"))
    # Models that `by` names are cohorts, each with its own subjects.
    models = [model for model in models if model.name not in (column.name for column in by)]
    keys = _numbered("by", by) | _numbered("model", models)
    keys |= {
        k: c for k, c in (("landmark", landmark), ("horizon", horizon)) if isinstance(c, Column)
    }
    if options["repeat"] is not None:
        keys["repeat"] = source.column("repeat", options["repeat"])

    design = Design(
        subject=subject,
        keys=keys,
        predictions=predictions,
        horizons=horizons,
        landmarks=landmark if isinstance(landmark, list) else [],
        binary=binary,
        dated=outcome.calendar is not None,
        link=outcome.link,
        hashes=hashes,
        start=outcome.calendar.start.name if outcome.calendar else None,
        cause=options["cause"],
        censored=outcome.censored,
        controls=options["controls"],
        censoring=censoring,
        censoring_by_risk=options["censoring"] is None and not binary,
        censored_at_horizon=options["censored_at_horizon"],
        missing=options["missing"],
        probabilities_for=probabilities_for,
        reads_curves=reads_curves,
    )
    if isinstance(frame, pl.DataFrame):
        design = replace(design, most_subjects=frame.height)
    _check_id(design, source, options)
    check_design(design)
    design = outcomes.on_calendar(design, outcome.calendar, design.horizons)
    design = _spread_over_horizons(replace(design, stated_horizon=_stated_horizon(design, source)))
    design = replace(design, stacked=_stacked(design, source))
    if isinstance(censoring, Supplied):
        listed = horizon if isinstance(horizon, Column | list) else horizons or None
        wanted: list[Moment | None] = [*horizons] or [None]
        at_horizon = forms.per_horizon(source, censoring.at_horizon, listed, wanted)
        return replace(design, g_horizon=at_horizon)
    if isinstance(censoring, KaplanMeier) and censoring.data is not None:
        return replace(design, training=_training(design, censoring.data, options))
    return design


def _with_defaults(source: Source, given: Vocabulary) -> Vocabulary:
    log = given.get("time")
    if log is None and "time" not in source.schema and "outcome" in source.schema:
        return {**DEFAULTS, "outcome": "outcome", **given}
    if not isinstance(log, EventLog):
        return {**DEFAULTS, **given}
    if log.every is not None and "id" in given:
        raise HorizonError(
            "id_with_every", "With {@every}, a subject is an entity in one period. Leave out {@id}."
        )
    return {**DEFAULTS, **given, "censoring": given.get("censoring") or Mature()}


def _with_entities(options: Vocabulary, given: Vocabulary, link: Link) -> Vocabulary:
    entity = [column.expr for column in link.entity]
    return {
        **options,
        "id": given.get("id", [*entity, link.moment.expr.alias(link.moment.name)]),
        "cluster": given.get("cluster", entity),
    }


def _if_present(source: Source, options: Vocabulary, name: str) -> IntoColumns | None:
    value: Any = dict(options)[name]
    return None if is_default(options, name) and name not in source.schema else value


def check_choices(options: Vocabulary) -> None:
    for name, choices in CHOICES.items():
        value = dict(options)[name]
        if not isinstance(value, str) or value not in choices:
            raise HorizonError(
                "bad_choice",
                "{option!o} is {value!r}. Choose from {choices}.",
                option=name,
                value=value,
                choices=", ".join(map(repr, choices)),
            )
    if not isinstance(options["censoring"], Censoring | None):
        raise HorizonError(
            "bad_censoring",
            "{@censoring} is {value!r}. Use `ph.KaplanMeier()`, `ph.ByRisk()`, `ph.Cox(...)`, "
            "`ph.Supplied(...)` or `ph.Mature()`.",
            value=options["censoring"],
        )


def _numbered(prefix: str, columns: Iterable[Column]) -> dict[str, Column]:
    return {f"{prefix}_{k}": column for k, column in enumerate(columns)}


def _sampling(source: Source, options: Vocabulary) -> dict[str, Column]:
    found = {}
    if options["weight"] is not None:
        found["weight"] = source.column("weight", options["weight"], is_number, "a number")
    for name, compound in (("id", _as_struct), ("cluster", _as_text)):
        if columns := source.keys(name, _if_present(source, options, name)):
            title = ", ".join(column.name for column in columns)
            found[name] = columns[0] if len(columns) == 1 else compound(columns, title)
    return found


def _as_text(columns: list[Column], title: str) -> Column:
    parts = [as_string(column.expr, column.dtype).str.escape_regex() for column in columns]
    return Column(pl.concat_str(parts, separator="|"), title, pl.String())


def _as_struct(columns: list[Column], title: str) -> Column:
    """Several columns as one struct, which is null if any of them is."""
    parts = _numbered("part", columns)
    whole = pl.all_horizontal(column.expr.is_not_null() for column in columns)
    return Column(
        pl.when(whole).then(pl.struct(c.expr.alias(name) for name, c in parts.items())),
        title,
        pl.Struct({name: c.dtype for name, c in parts.items()}),
    )


def _check_id(design: Design, source: Source, options: Vocabulary) -> None:
    is_long = design.long_keys or ("horizon" in source.schema and options["horizon"] is not None)
    if is_long and "id" not in design.subject and options["id"] is not None:
        raise HorizonError(
            "long_without_id",
            "Long data (with a model, horizon or repeat column) needs to say which rows are the "
            "same subject. Name that column with {@id}, or pass {@id:None} to do without pairing.",
        )


def _censoring_columns(source: Source, censoring: Censoring) -> dict[str, Column]:
    if isinstance(censoring, Supplied):
        return {"g_time": source.column("at_time", censoring.at_time, is_number, "a number")}
    if isinstance(censoring, KaplanMeier):
        return _numbered("stratum", source.keys("strata", censoring.strata))
    if not isinstance(censoring, Cox):
        return {}
    covariates = [
        require("covariates", column, lambda t: is_number(t) or is_text(t), "a number or text")
        for column in source.columns("covariates", censoring.covariates)
    ]
    if not covariates:
        raise HorizonError(
            "no_covariates", "{@covariates} is empty. Name some, or leave out {@censoring}."
        )
    return _numbered("covariate", covariates)


def _times(source: Source, argument: str, given: Any) -> Column | list[Moment] | None:
    if isinstance(given, str) and given not in source.schema and clock.looks_like_duration(given):
        given = [given]
    if isinstance(given, str | pl.Expr):
        return source.column(argument, given, clock.is_time, "a number or a Duration")
    if isinstance(given, Sized) and getattr(given, "ndim", None) != 0:
        check_limit("listed cells", len(given), FEWER_CELLS)
    return None if given is None else clock.moments(argument, given)


def _horizon(
    source: Source, risk: forms.Risk, options: Vocabulary, needed: bool
) -> Column | list[Moment] | None:
    given, own = options["horizon"], forms.names_horizons(risk)
    if own and (given is None or is_default(options, "horizon")):
        return None
    if given is None and needed:
        raise clock.no_horizon()
    horizon = _times(
        source, "horizon", given if needed else _if_present(source, options, "horizon")
    )
    if own and isinstance(horizon, Column):
        raise HorizonError(
            "horizon_twice", "{@risk} names its own horizons. Leave out the {@horizon} column."
        )
    return horizon


def _listed_horizons(
    horizon: Column | list[Moment] | None, predictions: list[forms.Prediction], binary: bool
) -> list[Moment]:
    named = list(dict.fromkeys(p.horizon for p in predictions if p.horizon is not None))
    if named and binary:
        raise HorizonError(
            "binary_with_horizons",
            "{@risk} has the key {value!r}, read as a horizon, but a binary {@outcome} has none. "
            "Name models with strings.",
            value=named[0],
        )
    if isinstance(horizon, list):
        return sorted(horizon, key=clock.number)
    return sorted(clock.moments("horizon", named), key=clock.number) if named else []


def _stated_horizon(design: Design, source: Source) -> Column | None:
    present = "horizon" in source.schema and clock.is_time(source.schema["horizon"])
    used = "horizon" in design.keys or any(key.name == "horizon" for key in design.keys.values())
    return source.column("horizon", "horizon") if present and not used else None


def _stacked(design: Design, source: Source) -> Column | None:
    used = [column.name for column in design.keys.values()]
    # A plain "imp" may as well count impressions.
    names = [
        n for n in source.schema if names_imputations(n) and n.lower() != "imp" and n not in used
    ]
    return source.column("pool", names[0]) if names else None


def _spread_over_horizons(design: Design) -> Design:
    """Give every prediction its own horizon, unless all of them can share their scores."""
    if not design.horizons or (design.shares_scores and not design.supplied):
        return design
    spread = [
        p._replace(horizon=h)
        for p in design.predictions
        for h in (design.horizons if p.horizon is None else [p.horizon])
    ]
    return replace(design, predictions=spread)


def _training(design: Design, data: Any, options: Vocabulary) -> tuple[pl.LazyFrame, Design]:
    if design.link is not None:
        raise HorizonError(
            "log_with_censoring_data",
            "A log of predictions is censored by its own {@until}. Leave out {@data}.",
        )
    source = Source(data, "the censoring data")

    def has(column: Column) -> bool:
        return all(name in source.schema for name in column.expr.meta.root_names())

    shared_keys = {
        key: design.keys[key] for key in design.keys_like("by_") if has(design.keys[key])
    }
    strata = {name: design.subject[name] for name in design.subject_like("stratum_")}
    frame, groups = source.frame, {}
    for name, column in (shared_keys | strata).items():
        theirs = source.column("strata" if name in strata else "by", column.expr)
        converted = theirs.expr.cast(column.dtype, strict=False)
        # A group that the cohort's type cannot hold has nobody in the cohort.
        frame = frame.filter(converted.cast(theirs.dtype).eq_missing(theirs.expr))
        groups[name] = column._replace(expr=converted)

    outcome = outcomes.follow_up(source, options)
    subject = outcome.columns | {name: groups[name] for name in strata}
    time, own = subject["time"], design.subject["time"].dtype
    clock.check_same_kind(time=own, data=time.dtype)
    subject["time"] = clock.like(time, own)
    if "weight" in design.subject and has(design.subject["weight"]):
        subject["weight"] = design.subject["weight"]
    if "id" in design.subject and has(design.subject["id"]):
        subject["id"] = _sampling(source, {**options, "weight": None, "cluster": None})["id"]
    other = Design(
        subject,
        {key: groups[key] for key in shared_keys},
        dated=design.dated,
        start=design.start,
        cause=design.cause,
        censored=design.censored,
        missing="drop" if design.missing == "drop" else "raise",
    )
    return frame, outcomes.on_calendar(other, outcome.calendar, design.horizons)
