"""A metric with its parameters set, and its text form."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from datetime import timedelta
from functools import partial
from typing import Any, TypeAlias

from .._base.errors import HorizonError
from .base import Definition

_UNITS = {"d": 86_400, "h": 3600, "min": 60}
METRICS: dict[str, Definition] = {}
Metrics: TypeAlias = "str | Metric | Iterable[str | Metric]"


class Metric(Definition):
    """A metric with parameters. It serves wherever a name does, and so does its text.

    | Metric | Parameters |
    |---|---|
    | sensitivity, specificity, ppv, npv, lift, flagged, cutoff | One of `threshold`, `top` (a share of subjects), `count`, `sensitivity` and `specificity` |
    | net_benefit, net_benefit_gain | `threshold` |
    | partial_auc | `max_fpr` |
    | calibration_slope | `method`: "logistic", "cox" or "pseudo" |
    | calibration_intercept | `method`: "logistic" or "pseudo" |
    | ece | `bins`: a number of equal-count bins, or their edges |
    | incident_auc | `window`: how far an event may be from the horizon |

    Example:
        >>> top = ph.Metric("ppv", top=0.05)
        >>> predictions.horizon.evaluate([top, "ppv(top=0.1)"])["metric"].to_list()[:2]
        ['ppv(top=0.05)', 'ppv(top=0.1)']
    """  # noqa: E501

    __module__ = "polars_horizon"
    _definition: Definition
    settings: Mapping[str, Any]

    def __init__(self, name: str, /, **parameters: Any) -> None:
        name, written = _parsed(name)
        if name not in METRICS:
            raise HorizonError(
                "unknown_metric",
                "{@metrics} has the unknown name {name!r}. Choose from {known}.",
                name=name,
                known=", ".join(METRICS),
            )
        definition = METRICS[name]
        settings = _checked(definition, written | parameters)
        self._set(definition, settings)
        if settings:
            texts = {key: _text(value) for key, value in settings.items()}
            listed = ", ".join(f"{key}={text}" for key, text in texts.items())
            worded = ", ".join(f"{key} {text}" for key, text in texts.items()).replace("_", " ")
            title = f"{definition.title} ({worded})".replace("'", "")
            vars(self).update(name=f"{name}({listed})", title=title)

    @classmethod
    def of(cls, definition: Definition) -> Metric:
        """A metric that is not among those with a name."""
        metric = cls.__new__(cls)
        metric._set(definition, {})
        return metric

    def _set(self, definition: Definition, settings: Mapping[str, Any]) -> None:
        bound = {name: partial(vars(definition)[name], **settings) for name in ("score", "notes")}
        vars(self).update(vars(definition) | bound, _definition=definition, settings=settings)

    def with_defaults(self, other: Metric) -> Metric:
        """The same metric and text, taking what it leaves open from `other`, if that is alike."""
        if other._definition is not self._definition:
            return self
        metric = Metric.__new__(Metric)
        metric._set(self._definition, {**other.settings, **self.settings})
        vars(metric).update(name=self.name, title=self.title)
        return metric

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"Metric({self.name!r})"

    def __eq__(self, other: object) -> bool:
        same_name = isinstance(other, Metric) and self.name == other.name
        return same_name and self._definition is vars(other)["_definition"]

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._definition is not METRICS.get(self._definition.name):
            return Metric.of, (self._definition,)
        return _restored, (self.name, self._definition.name, dict(self.settings))


def _restored(text: str, name: str, settings: dict[str, Any]) -> Metric:
    return Metric(text).with_defaults(Metric(name, **settings))


def _checked(definition: Definition, given: Mapping[str, Any]) -> dict[str, Any]:
    checks = definition.parameters
    if given.keys() - checks.keys() or (definition.needs_one_parameter and len(given) != 1):
        takes = " or ".join(f"`{key}`" for key in checks) or "no parameters"
        raise HorizonError(
            "wrong_parameters",
            "The metric `{name}` takes {takes}, but was given {given}. Write it as in {example}.",
            name=definition.name,
            takes=f"exactly one of {takes}" if len(checks) > 1 else takes,
            given=", ".join(f"`{key}`" for key in given) or "none",
            example=repr(definition.name + "".join(f"({key}=...)" for key in list(checks)[:1])),
        )
    return {key: check(key, given[key]) for key, check in checks.items() if key in given}


def _parsed(text: Any) -> tuple[Any, dict[str, Any]]:
    call = re.fullmatch(r"\s*(\w+)\s*\((.*)\)\s*", text) if isinstance(text, str) else None
    if call is None:
        return str(text), {}
    # Commas within brackets belong to a list.
    parts = [part.partition("=") for part in re.split(r",(?![^\[(]*[\])])", call[2])]
    settings = [(key.strip(), _value(value.strip())) for key, _, value in parts if key.strip()]
    return (call[1], dict(settings)) if len(dict(settings)) == len(settings) else (text, {})


def _value(text: str) -> Any:
    from ast import literal_eval

    try:
        return literal_eval(text)
    except (ValueError, SyntaxError):
        return float(text) if text.lstrip("-") == "inf" else text


def _text(value: Any) -> str:
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
        unit, size = next((u for u in _UNITS.items() if seconds % u[1] == 0), ("s", 1))
        return f"{seconds / size:f}".rstrip("0").rstrip(".") + unit
    if isinstance(value, tuple):
        return f"[{', '.join(map(_text, value))}]"
    return repr(value).removesuffix(".0")


def lookup(names: Metrics, bins: Any = None, window: Any = None) -> list[Metric]:
    """`bins` and `window` are a call's defaults for `ece` and `incident_auc`."""
    listed = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    metrics = dict.fromkeys(m if isinstance(m, Metric) else Metric(m) for m in listed)
    if not metrics:
        raise HorizonError(
            "no_metrics", "{@metrics} is empty. Choose from {known}.", known=", ".join(METRICS)
        )
    found = list(metrics)
    if len({metric.name for metric in found}) < len(found):
        raise HorizonError("metric_twice", "Two of the {@metrics} have the same name. Rename one.")
    for name, key, value in (("ece", "bins", bins), ("incident_auc", "window", window)):
        if value is not None:
            default = Metric(name, **{key: value})
            found = [metric.with_defaults(default) for metric in found]
    return found


def find(text: str) -> Metric | None:
    """The metric that a result's `metric` column names, if it is one of ours."""
    try:
        return Metric(text)
    except HorizonError:
        return None
