"""Numbers, lists and keys in running text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import polars as pl

from .._inference.intervals import level_of
from .._plot.text import key_text, metric_title
from .analysis import Analysis

UNDEFINED = "\N{EN DASH}"


def number(value: float | None) -> str:
    if value is None:
        return UNDEFINED
    if isinstance(value, int):
        return f"{value:,}"
    # Small differences keep two digits that mean something.
    digits = f"{value:#.2g}" if 1e-4 <= abs(value) < 0.01 else f"{value:z,.3f}"
    digits = f"{value:.6f}" if 5e-7 <= abs(value) < 1e-4 else digits
    return digits.replace("inf", "\N{INFINITY}").replace("-", "\N{MINUS SIGN}")


def extent(values: pl.Series) -> str:
    """From the lowest to the highest, in a form that is not taken for an interval."""
    ends = dict.fromkeys(map(number, values.sort()[[0, -1]]))
    return "between {} and {}".format(*ends) if len(ends) > 1 else next(iter(ends))


def percent(share: float | None) -> str:
    if share is None:
        return UNDEFINED
    return f"{share * 100:.2g}%" if 1e-6 <= share < 0.01 else f"{share:.1%}"


def threshold_text(threshold: float) -> str:
    return f"{threshold * 100:.4g}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(items: Iterable[str], most: int = 6) -> str:
    distinct = list(dict.fromkeys(items))
    if len(distinct) > most:
        distinct[most - 1 :] = [f"{len(distinct) - most + 1:,} more"]
    comma = "; " if any(", " in item for item in distinct) else ", "
    return " and ".join(filter(None, [comma.join(distinct[:-1]), *distinct[-1:]]))


def quoted(names: Iterable[str]) -> str:
    return listed(
        (f"\N{LEFT DOUBLE QUOTATION MARK}{name}\N{RIGHT DOUBLE QUOTATION MARK}" for name in names),
        20,
    )


def sentence(*parts: str) -> str:
    return " ".join(filter(None, parts)) + "."


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def metric_noun(name: str) -> str:
    """A metric's title within a sentence."""
    title = metric_title(name)
    is_name = title.startswith(("Brier", "Uno", "Harrell")) or title[:2].isupper()
    return title if is_name else title[:1].lower() + title[1:]


def with_intervals(analysis: Analysis, result: pl.DataFrame) -> str:
    if analysis.ci is None or not any(name.endswith("lower") for name in result.columns):
        return ""
    return f", with {level_of(analysis.ci) * 100:g}% confidence intervals"


def names(result: pl.DataFrame, keys: Sequence[str]) -> list[str]:
    """Each row's values of some keys, such as those of the model."""
    return [", ".join(row) for row in zip(*(key_text(result[key]) for key in keys), strict=True)]


def model_of(analysis: Analysis, rows: pl.DataFrame) -> str:
    """To start a sentence. A lone model may have no better name than its column's."""
    return names(rows, analysis.model_keys)[0] if analysis.n_models > 1 else "The model"


def times(analysis: Analysis, values: pl.Series, *, bare: str = "") -> list[str]:
    """Times with their unit or, where they have none, after the word `bare`."""
    has_unit = analysis.unit or values.dtype == pl.Duration
    return [text if has_unit else bare + text for text in key_text(values, analysis.unit)]


def cohort_names(analysis: Analysis, values: pl.Series) -> list[str]:
    """Values of the column that is compared across."""
    is_time = analysis.cohorts.across == analysis.landmark
    return key_text(values, analysis.unit if is_time else None).to_list()


def settings(analysis: Analysis, result: pl.DataFrame, *, but: Sequence[str] = ()) -> list[str]:
    """Each row's setting, as in "at 5 years in site A"."""
    parts = []
    for key in reversed(analysis.setting_keys):
        if key not in result.columns or key in but:
            continue
        if key == analysis.horizon:
            parts.append([f"at {text}" for text in times(analysis, result[key], bare="horizon ")])
        elif key == analysis.landmark:
            parts.append([f"from landmark {text}" for text in times(analysis, result[key])])
        else:
            parts.append([f"in {key} {text}" for text in key_text(result[key])])
    return [" ".join(part[k] for part in parts) for k in range(result.height)]


def where(analysis: Analysis, some: pl.DataFrame, of: pl.DataFrame) -> str:
    """The settings of some rows of a result."""
    found, everywhere = settings(analysis, some), set(settings(analysis, of))
    if len(everywhere) > 1 and set(found) == everywhere:
        is_one_cohort = len(set(settings(analysis, of, but=[analysis.horizon or ""]))) == 1
        return "at each horizon shown" if is_one_cohort else "throughout"
    same = [key for key in analysis.setting_keys if key in of.columns and of[key].n_unique() == 1]
    varying = [key for key in analysis.setting_keys if key in of.columns and key not in same]
    if len(varying) > 1 and (count := len(set(found))) > 2:
        return f"for {count:,} of the {len(everywhere):,} combinations of {listed(varying)}"
    return listed(settings(analysis, some, but=same) if varying else found, 3)
