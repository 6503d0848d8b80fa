"""Numbers, lists and keys in running text."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence

import polars as pl

from .._inference.intervals import level_of
from .._plot.text import key_text, metric_title, number
from .analysis import Analysis


def extent(values: pl.Series) -> str:
    """From the lowest to the highest, in a form that is not taken for an interval."""
    lowest, highest = map(number, values.drop_nulls().sort()[[0, -1]])
    return lowest if lowest == highest else f"between {lowest} and {highest}"


def size_of(analysis: Analysis, rows: pl.DataFrame) -> str:
    """A lone estimate with its interval, or else the range of the estimates."""
    text = extent(rows["estimate"])
    if rows.height == 1 and (row := rows.row(0, named=True)).get("lower") is not None:
        text += f", {level(analysis)} CI {number(row['lower'])} to {number(row['upper'])}"
    return text


def percent(share: float | None) -> str:
    if share is None:
        return number(None)
    return f"{share * 100:.2g}%" if 1e-6 <= share < 0.01 else f"{share:.1%}"


def exact_percent(share: float) -> str:
    return f"{share * 100:.4g}%"


def level(analysis: Analysis) -> str:
    return exact_percent(level_of(analysis.ci)) if analysis.ci else ""


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(items: Iterable[str], most: int = 6, last: str = "and") -> str:
    distinct = list(dict.fromkeys(items))
    if len(distinct) > most:
        distinct[most - 1 :] = [f"{len(distinct) - most + 1:,} more"]
    comma = "; " if any(", " in item for item in distinct) else ", "
    return f" {last} ".join(filter(None, [comma.join(distinct[:-1]), *distinct[-1:]]))


def quoted(names: Iterable[str]) -> str:
    return listed(
        (f"\N{LEFT DOUBLE QUOTATION MARK}{name}\N{RIGHT DOUBLE QUOTATION MARK}" for name in names),
        20,
    )


def sentence(*parts: str) -> str:
    """Any part may be empty. One that starts with punctuation follows on without a space."""
    text = "".join(part if part[0] in ",:" else f" {part}" for part in parts if part)
    return text.lstrip(", ") + "."


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def metric_noun(name: str) -> str:
    """A metric's title within a sentence."""
    if name == "oe_ratio":
        return "O/E ratio"
    title = metric_title(name)
    is_name = title.startswith(("Brier", "Uno", "Harrell", "Antolini")) or title[:2].isupper()
    return title if is_name else title[:1].lower() + title[1:]


def names(result: pl.DataFrame, keys: Sequence[str]) -> list[str]:
    """Each row's values of some keys, such as those of the model."""
    return [", ".join(row) for row in zip(*(key_text(result[key]) for key in keys), strict=True)]


def for_models(analysis: Analysis, rows: pl.DataFrame) -> str:
    """Nothing, if the rows are about every model that is shown."""
    models = set(names(rows, analysis.model_keys))
    is_all = models == set(names(analysis.shown, analysis.model_keys))
    return "" if is_all else f"for {listed(sorted(models))}"


def about(analysis: Analysis, rows: pl.DataFrame, *, but: Sequence[str] = ()) -> str:
    """The rows' models and settings. Models are named together only if their settings are alike."""
    alike: dict[str, list[pl.DataFrame]] = {}
    for own in rows.partition_by(analysis.model_keys):
        alike.setdefault(where(analysis, own, but=but), []).append(own)
    parts = (f"{for_models(analysis, pl.concat(own))} {place}" for place, own in alike.items())
    return listed(map(str.strip, parts), 4, "and also")


def key_values(analysis: Analysis, values: pl.Series, key: str | None = None) -> list[str]:
    """The values of a key, with their unit if they are times."""
    if values.name == "_threshold":
        return [exact_percent(threshold) for threshold in values]
    is_time = (key or values.name) in (analysis.horizon, analysis.landmark)
    return key_text(values, analysis.unit if is_time else None).to_list()


def _leads(analysis: Analysis, result: pl.DataFrame, but: Sequence[str]) -> dict[str, str]:
    """The keys of the result's settings, each with the words that go before its value."""
    leads = {}
    for key in reversed([*analysis.setting_keys, "_threshold"]):
        if key not in result.columns or key in but:
            continue
        if key == analysis.horizon:
            leads[key] = "at" if analysis.unit or result[key].dtype == pl.Duration else "at horizon"
        elif key == analysis.landmark:
            leads[key] = "from landmark"
        else:
            leads[key] = "with a threshold of" if key == "_threshold" else f"in {key}"
    return leads


def settings(analysis: Analysis, result: pl.DataFrame, *, but: Sequence[str] = ()) -> list[str]:
    """Each row's setting, as in "at 5 years in site A"."""
    parts = [
        [f"{lead} {value}" for value in key_values(analysis, result[key])]
        for key, lead in _leads(analysis, result, but).items()
    ]
    return [" ".join(part[k] for part in parts) for k in range(result.height)]


def _sharing_unit(values: list[str]) -> str:
    """As in "1, 3 and 5 years"."""
    unit = re.search(r"(?<=\d) [a-z]+$", values[-1])
    bare = [re.sub(f"{unit[0]}?$", "", value) if unit else value for value in values[:-1]]
    return listed([*bare, values[-1]])


def where(analysis: Analysis, rows: pl.DataFrame, *, but: Sequence[str] = ()) -> str:
    """The settings of all the rows, as in "at 1 and 5 years in site A"."""
    leads = _leads(analysis, rows, but)
    if not leads:
        return ""
    cells = rows[list(leads)].unique().sort(pl.all())
    values = {key: key_values(analysis, cells[key].unique().sort()) for key in leads}
    if math.prod(map(len, values.values())) == cells.height:
        return " ".join(f"{leads[key]} {_sharing_unit(values[key])}" for key in leads)
    # Not every combination is there, so take the values of one key at a time.
    key = min((key for key in leads if len(values[key]) > 1), key=lambda key: len(values[key]))
    return listed((where(analysis, part) for part in cells.partition_by(key)), 4, "and also")
