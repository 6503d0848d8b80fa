"""Designs that cannot be scored, whatever the data holds."""

from __future__ import annotations

from collections import Counter

from .._base.errors import HorizonError
from .._base.limits import check_limit
from . import clock
from .design import Design

FEWER_CELLS = "Score fewer models, horizons or landmarks in one call."


def names_imputations(column: str) -> bool:
    return column.lower().strip("._") in ("imp", "imputation", "mi_m")


def refuse_imputations(option: str, column: str) -> None:
    """A plain mean over imputations would leave their disagreement out of the interval."""
    if names_imputations(column):
        raise HorizonError(
            "imputations_as_repeats",
            "{option!o} column {column!r} seems to number imputations, whose plain mean has too "
            "narrow an interval. Pool them with {@pool:ph.Imputations({column!r})}. If they are "
            "not imputations, rename the column.",
            option=option,
            column=column,
        )


def check_design(design: Design) -> None:
    if "repeat" in design.keys:
        refuse_imputations("repeat", design.keys["repeat"].name)
    times = {name: design.keys[name].dtype for name in design.keys_like("horizon", "landmark")}
    for name, listed in (("horizon", design.horizons), ("landmark", design.landmarks)):
        times |= {name: clock.dtype_of(listed)} if listed else {}
    if not design.binary:
        clock.check_same_kind(time=design.subject["time"].dtype, **times)

    models = len({p.model for p in design.predictions})
    cells = models * max(len(design.horizons), 1) * max(len(design.landmarks), 1)
    check_limit("listed cells", cells, FEWER_CELLS)

    if design.missing == "drop":
        require_pairing(design, '{@missing:"drop"}')
    if design.competing and any(p.survival for p in design.predictions):
        raise HorizonError(
            "survival_with_cause",
            "{@risk:ph.Survival(...)} cannot be used with {@cause}: with competing events, one "
            "minus survival is not the risk of one cause. Pass its cumulative incidence as "
            "{@risk}.",
        )
    if design.supplied and len(design.landmarks) > 1:
        raise HorizonError(
            "supplied_with_landmarks",
            "The probabilities of {@censoring:ph.Supplied(...)} hold for one landmark. Use a "
            "landmark column, with a row for each subject and landmark.",
        )
    _check_probabilities(design)
    _check_roles(design)


def _check_probabilities(design: Design) -> None:
    for p in design.predictions:
        if p.is_grade and (design.probabilities_for or p.survival):
            raise HorizonError(
                "grades_as_probabilities",
                "{purpose} needs probabilities, but {@risk} column {column!r} holds grades. Give "
                "the probability that each grade stands for, or judge only their order, as "
                '{@metrics:"auc"} does.',
                purpose=design.probabilities_for or "`ph.Survival`",
                column=p.column.name,
            )
    if design.probabilities_for is None:
        return
    shared = [p for p in design.predictions if p.horizon is None]
    if shared and len(design.horizons) > 1:
        raise HorizonError(
            "one_probability_for_horizons",
            "{purpose} needs a probability for each horizon, but column {column!r} would serve "
            "{count} horizons. Use {@risk:{{horizon: column}}}, an Array column or a horizon "
            "column. Text keys name models, so put calendar horizons inside one, as in "
            "{@risk:{{'model': {{'12mo': column}}}}}.",
            purpose=design.probabilities_for,
            column=shared[0].column.name,
            count=len(design.horizons),
        )
    if len(design.landmarks) > 1:
        raise HorizonError(
            "one_probability_for_landmarks",
            "{purpose} needs a probability for each landmark, but one column would serve {count} "
            "landmarks. Use a landmark column.",
            purpose=design.probabilities_for,
            count=len(design.landmarks),
        )


def _check_roles(design: Design) -> None:
    for name, count in Counter(column.name for column in design.keys.values()).items():
        if count > 1:
            raise HorizonError(
                "key_twice",
                "Column {column!r} is a key twice over. Name it in only one of {@by}, "
                "{@landmark}, {@model}, {@horizon} and {@repeat}.",
                column=name,
            )
    values = [("risk", p.column) for p in design.predictions]
    values += [(name, design.subject[name]) for name in design.subject_like("time", "id")]
    for key in design.long_keys:
        for role, column in values:
            if column.name == design.keys[key].name and column.expr.meta.eq(design.keys[key].expr):
                raise HorizonError(
                    "value_as_key",
                    "Column {column!r} is both {role!o} and {key!o}. Each value of {key!o} needs a "
                    "row for every subject, so name another column there.",
                    column=column.name,
                    role=role,
                    key=key.split("_")[0],
                )


def require_pairing(design: Design, purpose: str) -> None:
    """`purpose` is the start of a template."""
    if not design.paired:
        raise HorizonError(
            "needs_pairing",
            purpose + " follows subjects across models, horizons and repeats, which {@id:None} "
            "rules out. Name the subject column with {@id}.",
        )


def require_models(design: Design, purpose: str) -> None:
    """`purpose` is the start of a template."""
    if not design.model_keys:
        raise HorizonError(
            "models_as_cohorts",
            purpose + " needs the models to share their subjects, but with 'model' in {@by} each "
            "is scored on its own rows. Leave it out of {@by}.",
        )
