"""From the caller's arguments to a `Design`, refusing whatever the schema shows to be wrong."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from numbers import Real
from typing import Any

import polars as pl

from .._base.errors import HorizonError
from .._base.limits import check_limit
from . import clock
from . import risk as forms
from .censoring import Censoring, KaplanMeier, Mature, Supplied
from .clock import Moment
from .columns import (
    CENSORED_LABELS,
    Column,
    Frame,
    IntoColumns,
    Source,
    as_string,
    is_number,
    is_text,
    require,
)
from .dates import Dates, is_date
from .design import Design
from .vocabulary import CHOICES, DEFAULTS, Vocabulary


def to_polars(frame: Any) -> Frame:
    """A Polars frame as it is, or any Arrow stream as a DataFrame."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame
    if hasattr(frame, "__arrow_c_stream__"):
        try:
            return pl.DataFrame(frame)
        except (TypeError, ValueError) as error:
            raise HorizonError(
                f"Cannot convert the {type(frame).__name__} to Arrow: {error}. Pass only the "
                "columns that are needed, each with values of one type."
            ) from error
    raise HorizonError(
        f"Cannot read a {type(frame).__name__}. Pass a Polars frame or an Arrow stream, "
        "such as a pyarrow Table, a pandas DataFrame or a DuckDB relation."
    )


def resolve(
    frame: Frame,
    risk: forms.Risk,
    given: Vocabulary,
    *,
    probabilities_for: str | None = None,
    needs_horizon: bool = True,
) -> Design:
    options: Vocabulary = {**DEFAULTS, **given}
    check_choices(options)
    source = Source(frame)
    binary = options["outcome"] is not None
    subject = _outcome(source, options) if binary else _follow_up(source, options)
    censoring = options["censoring"] or KaplanMeier()
    subject |= _sampling(source, options) | _censoring_columns(source, censoring, options)
    if options["entry"] is not None:
        subject["entry"] = _entry(source, subject["time"], censoring, options)
    horizon = None if binary else _horizon(source, risk, options, needs_horizon)
    landmark = _times(source, "landmark", options["landmark"])
    predictions = forms.predictions(source, risk, horizon)
    horizons = _listed_horizons(horizon, predictions, binary)

    keys = _numbered("by", source.keys("by", options["by"]))
    keys |= _numbered("model", source.keys("model", _if_present(source, options, "model")))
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
        cause=options["cause"],
        censored=_censored(options),
        controls=options["controls"],
        censoring=censoring,
        censoring_by_risk=options["censoring"] is None and not binary,
        censored_at_horizon=options["censored_at_horizon"],
        missing=options["missing"],
        probabilities_for=probabilities_for,
    )
    if isinstance(frame, pl.DataFrame):
        design = replace(design, most_subjects=frame.height)
    _check_design(design, source, options)
    design = _spread_over_horizons(replace(design, stated_horizon=_stated_horizon(design, source)))
    if isinstance(design.censoring, Supplied):
        listed = horizon if isinstance(horizon, Column | list) else horizons or None
        wanted: list[Moment | None] = [*horizons] or [None]
        at_horizon = forms.per_horizon(source, design.censoring.at_horizon, listed, wanted)
        return replace(design, g_horizon=at_horizon)
    if isinstance(design.censoring, KaplanMeier) and design.censoring.data is not None:
        return replace(design, training=_training(design, design.censoring.data, options))
    return design


def _is_default(options: Vocabulary, name: str) -> bool:
    value, default = dict(options)[name], dict(DEFAULTS)[name]
    return value is default or (isinstance(value, str) and value == default)


def _if_present(source: Source, options: Vocabulary, name: str) -> IntoColumns | None:
    value: Any = dict(options)[name]
    return None if _is_default(options, name) and name not in source.schema else value


def check_choices(options: Vocabulary) -> None:
    for name, choices in CHOICES.items():
        value = dict(options)[name]
        if not isinstance(value, str) or value not in choices:
            raise HorizonError(
                f"`{name}` is {value!r}. Choose from {', '.join(map(repr, choices))}."
            )
    if not isinstance(options["censoring"], Censoring | None):
        raise HorizonError(
            f"`censoring` is {options['censoring']!r}. "
            "Use `ph.KaplanMeier()`, `ph.Cox(...)`, `ph.Supplied(...)` or `ph.Mature()`."
        )


def _numbered(prefix: str, columns: Iterable[Column]) -> dict[str, Column]:
    return {f"{prefix}_{k}": column for k, column in enumerate(columns)}


def _outcome(source: Source, options: Vocabulary) -> dict[str, Column]:
    assert options["outcome"] is not None
    censoring = options["censoring"]
    plain = isinstance(censoring, KaplanMeier) and censoring.strata is censoring.data is None
    for name in ("time", "event", "entry", "horizon", "landmark", "cause", "censoring"):
        unused = dict(options)[name] is None or (name == "censoring" and plain)
        if not unused and not _is_default(options, name):
            raise HorizonError(f"A binary `outcome` has no `{name}`. Leave out one of the two.")
    wanted = "Boolean, as in `outcome=pl.col(name) == 'case'`"
    return {"event": source.column("outcome", options["outcome"], is_number, wanted)}


def _follow_up(source: Source, options: Vocabulary) -> dict[str, Column]:
    cause, censored, given = options["cause"], _censored(options), options["time"]
    if isinstance(given, Dates) and cause is None:
        if not _is_default(options, "event"):
            raise HorizonError(
                "`ph.Dates` says who had an event. Leave out `event`, or, if it tells competing "
                "events apart, name one with `cause=`."
            )
        return dict(zip(("time", "event"), given.calendar(source).follow_up(), strict=True))
    event = source.column("event", options["event"])
    check_cause(event, cause, censored)
    if not isinstance(given, Dates):
        time = source.column("time", given, clock.is_time, "a number, or use `ph.Dates`")
        return {"time": time, "event": event}
    time, observed = given.calendar(source).follow_up()
    code, none = event.expr, pl.lit(0)
    if is_text(event.dtype):
        code, none = code.cast(pl.String), pl.lit((censored or CENSORED_LABELS)[0])
    return {
        "time": time,
        "event": event._replace(expr=pl.when(observed.expr).then(code).otherwise(none)),
    }


def _censored(options: Vocabulary) -> list[str] | None:
    given = options["censored"]
    if given is None:
        return None
    labels = list(given) if isinstance(given, list | tuple | set) else [given]
    if not labels or not all(isinstance(label, str) for label in labels):
        raise HorizonError(
            f"`censored` is {given!r}. It takes text labels; among codes, 0 is always censored."
        )
    return [str(label) for label in labels]


def check_cause(event: Column, cause: Any, censored: list[str] | None) -> None:
    column = f"`event` column {event.name!r}"
    if not is_text(event.dtype):
        require("event", event, is_number, "Boolean, a number or text")
        if censored is not None:
            raise HorizonError(f"{column} holds codes, where 0 is censored. Leave out `censored`.")
        if cause is not None and not (isinstance(cause, Real) and float(cause) > 0):
            raise HorizonError(
                f"{column} holds numbers, and `cause` is {cause!r}. Give a positive code."
            )
    elif not isinstance(cause, str) or cause in (censored or ()):
        raise HorizonError(
            f"{column} holds text, and `cause` is {cause!r}. Name the label of interest with "
            "`cause=`, and that of the censored with `censored=`."
        )
    elif isinstance(event.dtype, pl.Enum):
        labels = event.dtype.categories.to_list()
        usual = any(label.lower() in CENSORED_LABELS for label in labels)
        if not {cause, *(censored or ())} <= set(labels) or not (censored or usual):
            raise HorizonError(
                f"{column} has the labels {labels}. Choose from them with `cause=` "
                f"(now {cause!r}) and `censored=` (now {censored or 'censored'!r})."
            )


def _sampling(source: Source, options: Vocabulary) -> dict[str, Column]:
    found = {}
    if options["weight"] is not None:
        found["weight"] = source.column("weight", options["weight"], is_number, "a number")
    for name in ("id", "cluster"):
        if columns := source.keys(name, _if_present(source, options, name)):
            found[name] = columns[0] if len(columns) == 1 else _compound(columns)
    return found


def _compound(columns: list[Column]) -> Column:
    parts = [as_string(column.expr, column.dtype).str.escape_regex() for column in columns]
    name = ", ".join(column.name for column in columns)
    return Column(pl.concat_str(parts, separator="|"), name, pl.String())


def _entry(source: Source, time: Column, censoring: Censoring, options: Vocabulary) -> Column:
    if not isinstance(censoring, KaplanMeier) or censoring.data is not None:
        raise HorizonError(
            "entry_with_censoring",
            "With {@entry}, subjects are weighted by the cohort's own risk sets. Leave out "
            "{@censoring}, or give it only {@strata}.",
        )
    assert options["entry"] is not None
    entry, dates = source.column("entry", options["entry"]), options["time"]
    if isinstance(dates, Dates) and is_date(entry.dtype):
        calendar = dates.calendar(source)
        name = f"{entry.name} minus {calendar.start.name}"
        return calendar.since_start(calendar.instant(entry), name)
    require("entry", entry, clock.is_time, "the type of `time`")
    clock.check_same_kind(time=time.dtype, entry=entry.dtype)
    return clock.like(entry, time.dtype)


def _censoring_columns(
    source: Source, censoring: Censoring, options: Vocabulary
) -> dict[str, Column]:
    if isinstance(censoring, Mature):
        dates = options["time"]
        if not (isinstance(dates, Dates) and isinstance(dates.until, date)):
            raise HorizonError(
                "mature_needs_one_date",
                "Scoring only mature predictions needs dates, with one {@until} for everyone: a "
                "subject's last contact depends on its outcome. Give that date, or leave out "
                "{@censoring}.",
            )
        return {"observable": dates.calendar(source).observable()}
    if isinstance(censoring, Supplied):
        return {"g_time": source.column("at_time", censoring.at_time, is_number, "a number")}
    if isinstance(censoring, KaplanMeier):
        return _numbered("stratum", source.keys("strata", censoring.strata))
    covariates = [
        require("covariates", column, lambda t: is_number(t) or is_text(t), "a number or text")
        for column in source.columns("covariates", censoring.covariates)
    ]
    if not covariates:
        raise HorizonError("`ph.Cox` has no covariates. Name some, or use `ph.KaplanMeier()`.")
    return _numbered("covariate", covariates)


def _times(source: Source, argument: str, given: Any) -> Column | list[Moment] | None:
    if isinstance(given, str | pl.Expr):
        return source.column(argument, given, clock.is_time, "a number or a Duration")
    return None if given is None else clock.moments(argument, given)


def _horizon(
    source: Source, risk: forms.Risk, options: Vocabulary, needed: bool
) -> Column | list[Moment] | None:
    given = options["horizon"]
    if forms.names_horizons(risk):
        if given is None or _is_default(options, "horizon"):
            return None
        if isinstance(given, str | pl.Expr):
            raise HorizonError("`risk` names its own horizons. Leave out the `horizon` column.")
    if given is None and needed:
        raise HorizonError(
            "`horizon` is None, which only concordance allows. "
            "Give a column or values, or use `outcome=` for a binary outcome."
        )
    return _times(source, "horizon", given if needed else _if_present(source, options, "horizon"))


def _listed_horizons(
    horizon: Column | list[Moment] | None, predictions: list[forms.Prediction], binary: bool
) -> list[Moment]:
    named = list(dict.fromkeys(p.horizon for p in predictions if p.horizon is not None))
    if named and binary:
        raise HorizonError(
            f"`risk` has the key {named[0]!r}, read as a horizon, but a binary `outcome` has "
            "none. Name models with strings."
        )
    listed = horizon if isinstance(horizon, list) else named and clock.moments("horizon", named)
    return sorted(listed, key=clock.number)


def _stated_horizon(design: Design, source: Source) -> Column | None:
    present = "horizon" in source.schema and clock.is_time(source.schema["horizon"])
    used = "horizon" in design.keys or any(key.name == "horizon" for key in design.keys.values())
    return source.column("horizon", "horizon") if present and not used else None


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
    source = Source(to_polars(data))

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

    subject = _follow_up(source, options) | {name: groups[name] for name in strata}
    time, own = subject["time"], design.subject["time"].dtype
    clock.check_same_kind(time=own, data=time.dtype)
    subject["time"] = clock.like(time, own)
    if "weight" in design.subject and has(design.subject["weight"]):
        subject["weight"] = design.subject["weight"]
    keys = {key: groups[key] for key in shared_keys}
    if "id" in design.subject and has(design.subject["id"]):
        subject["id"] = source.column("id", design.subject["id"].expr)
    missing = "drop" if design.missing == "drop" else "raise"
    training = Design(subject, keys, cause=design.cause, censored=design.censored, missing=missing)
    return frame, training


def _check_design(design: Design, source: Source, options: Vocabulary) -> None:
    times = {name: design.keys[name].dtype for name in design.keys_like("horizon", "landmark")}
    for name, listed in (("horizon", design.horizons), ("landmark", design.landmarks)):
        times |= {name: clock.dtype_of(listed)} if listed else {}
    if not design.binary:
        clock.check_same_kind(time=design.subject["time"].dtype, **times)

    models = len({p.model for p in design.predictions})
    cells = models * max(len(design.horizons), 1) * max(len(design.landmarks), 1)
    check_limit("listed cells", cells, "Score fewer models, horizons or landmarks in one call.")

    is_long = design.long_keys or ("horizon" in source.schema and options["horizon"] is not None)
    if is_long and "id" not in design.subject and options["id"] is not None:
        raise HorizonError(
            "Long data (with a model, horizon or repeat column) needs to say which rows are the "
            "same subject. Name that column with `id=`, or pass `id=None` to do without pairing."
        )
    if design.missing == "drop":
        require_pairing(design, '`missing="drop"`')
    if design.competing and any(p.survival for p in design.predictions):
        raise HorizonError(
            "`ph.Survival` cannot be used with `cause`: with competing events, one minus survival "
            "is not the risk of one cause. Pass its cumulative incidence as `risk`."
        )
    if design.supplied and len(design.landmarks) > 1:
        raise HorizonError(
            "`ph.Supplied` probabilities hold for one landmark. Use a landmark column, with a row "
            "for each subject and landmark."
        )
    _check_probabilities(design)
    for name, count in Counter(column.name for column in design.keys.values()).items():
        if count > 1:
            raise HorizonError(
                f"Column {name!r} is a key twice over. Name it in only one of `by`, `landmark`, "
                "`model`, `horizon` and `repeat`; `model=None` turns the default off."
            )


def _check_probabilities(design: Design) -> None:
    if design.probabilities_for is None:
        return
    shared = [p for p in design.predictions if p.horizon is None]
    if shared and len(design.horizons) > 1:
        raise HorizonError(
            f"{design.probabilities_for} needs a probability for each horizon, but column "
            f"{shared[0].column.name!r} would serve {len(design.horizons)} horizons. "
            "Use `{horizon: column}`, an Array column or a horizon column."
        )
    if len(design.landmarks) > 1:
        raise HorizonError(
            f"{design.probabilities_for} needs a probability for each landmark, but one column "
            f"would serve {len(design.landmarks)} landmarks. Use a landmark column."
        )


def require_pairing(design: Design, purpose: str) -> None:
    if not design.paired:
        raise HorizonError(
            f"{purpose} follows subjects across models, horizons and repeats, which `id=None` "
            "rules out. Name the subject column with `id=`."
        )
