"""The flags that say what to estimate, as the library's arguments."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

import polars as pl

import polars_horizon as ph

from .._inference.bootstrap import Bootstrap
from .._inference.pools import Pool
from .._inference.weightings import Discrete, EventWeighted, Piecewise, Uniform, Weighting
from .messages import UsageError
from .times import moment_or_none
from .vocabulary import value_of

_AS_GIVEN = ("metrics", "window", "title", "thresholds", "across", "margin", "min_coverage")
_AVERAGE_NEEDS = {
    None: "--average-times and --average-weights need --average. Name the rule.",
    "uniform": "--average uniform takes no weights, and as --average-times a start and an end.",
    "piecewise": "--average piecewise takes --average-weights, and one more of --average-times.",
    "discrete": "--average discrete takes distinct --average-times, and as many --average-weights.",
    "event-weighted": "--average event-weighted takes no times or weights. Leave them out.",
}


def arguments(flags: Namespace, schema: pl.Schema) -> dict[str, Any]:
    """Those that a flag sets, so that each method keeps its own defaults."""
    given = {name: vars(flags).get(name) for name in _AS_GIVEN}
    band = vars(flags).get("band")
    given |= {
        "ci": _interval(flags),
        "average": _average(flags),
        "pool": _pool(flags),
        "band": True if band == [] else band,
        "bins": _bins(flags.bins),
        "unit": vars(flags).get("unit_name"),
        "reference": _reference(flags, schema),
    }
    turned_off = {"ci": None} if flags.no_ci else {}
    return {name: value for name, value in given.items() if value is not None} | turned_off


def _interval(flags: Namespace) -> float | Bootstrap | None:
    level: float = 0.95 if flags.ci is None else flags.ci
    if flags.bootstrap is not None:
        return Bootstrap(level, flags.bootstrap, flags.seed or 0)
    if flags.seed is not None:
        raise UsageError("--seed fixes the bootstrap. Add --bootstrap, or leave it out.")
    return level if flags.ci is not None or vars(flags).get("band") is not None else None


def _average(flags: Namespace) -> Weighting | None:
    times, weights = flags.average_times or [], flags.average_weights or []
    match flags.average, times, weights:
        case None, [], []:
            return None
        case "uniform", [] | [_, _], []:
            return Uniform(*times)
        case "piecewise", _, [_, *_] if len(times) == len(weights) + 1:
            return Piecewise(times, weights)
        case "discrete", _, [_, *_] if len(set(times)) == len(times) == len(weights):
            return Discrete(dict(zip(times, weights, strict=True)))
        case "event-weighted", [], []:
            return EventWeighted()
    raise UsageError(_AVERAGE_NEEDS[flags.average])


def _pool(flags: Namespace) -> Pool | list[Pool] | None:
    given: dict[str, list[str]] = flags.pool or {}
    if flags.pool_method and "--pool-random" not in given:
        raise UsageError("--pool-method needs --pool-random. Give both.")
    pools: list[Pool] = []
    for flag, columns in given.items():
        match flag, columns:
            case "--pool-mean", _:
                pools.append(ph.Mean(columns))
            case "--pool-random", _:
                method = {"method": flags.pool_method} if flags.pool_method else {}
                pools.append(ph.RandomEffects(columns, **method))
            case "--pool-imputations", [column]:
                pools.append(ph.Imputations(column))
            case "--pool-folds", [fold, *runs] if len(runs) < 2:
                pools.append(ph.Folds(fold, *runs))
            case _:
                raise UsageError(f"{flag} has too many columns: {' '.join(columns)}.")
    return pools[0] if len(pools) == 1 else pools or None


def _bins(given: list[float] | None) -> int | list[float] | None:
    is_count = given is not None and len(given) == 1 and given[0].is_integer()
    return int(given[0]) if given and is_count else given


def _reference(flags: Namespace, schema: pl.Schema) -> Any:
    if flags.reference is None:
        return None
    # A report's reference is always a model.
    across = flags.across if flags.command == "evaluate" else None
    if across == "landmark" and "landmark" not in schema:
        times = [moment_or_none(text) for text in flags.reference]
        if len(times) > 1 or times[0] is None:
            raise UsageError("With --across landmark, --reference is one time, such as 1 or 30d.")
        return times[0]
    # Beyond the model columns, a value names one of the --risk columns.
    columns = iter([across] if across else flags.model or ["model"])
    values = [value_of("--reference", text, next(columns, ""), schema) for text in flags.reference]
    return values[0] if len(values) == 1 else tuple(values)
