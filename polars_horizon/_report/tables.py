"""Results as tables for print."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from .._plot.text import in_words, metric_title, number
from .._results.tables import compare, evaluate
from . import differences
from .analysis import ALL_TIMES, AT_THRESHOLD, RECALIBRATION, SHARES, Analysis, of_metrics
from .arrangement import Split
from .call import matching
from .scope import evenly_spaced
from .words import capital, counted, key_values, listed, names, percent, settings

Cell = tuple[str, str]  # Its text, and an interval or a status in smaller print.
Columns = Mapping[str, Sequence[str]]  # Their titles, and each row's text.
_FATES = {
    "n_competing": "Competing events",
    "n_censored": "Censored",
    "n_not_entered": "Not yet entered",
    "n_immature": "Too recent",
    "n_ineligible": "Ineligible",
    "n_dropped": "Dropped",
}
_MOST_HORIZONS = 12


class Table(NamedTuple):
    key_titles: list[str]
    value_titles: list[str]
    # Under each heading, which may be empty, the cells of each row by its keys.
    groups: dict[str, dict[tuple[str, ...], list[Cell]]]


def _table(
    headings: Sequence[str], keys: Columns, titles: list[str], cells: Iterable[Mapping[int, Cell]]
) -> Table:
    """Each entry of `cells` fills some places in a row. Those with the same keys share one."""
    groups: dict[str, dict[tuple[str, ...], list[Cell]]] = {}
    for k, own in enumerate(cells):
        key = tuple(column[k] for column in keys.values())
        rows = groups.setdefault(capital(headings[k]), {})
        row = rows.setdefault(key, [(number(None), "")] * len(titles))
        for place, cell in own.items():
            row[place] = cell
    return Table(list(keys), titles, groups)


def _plain(headings: Sequence[str], keys: Columns, values: Columns) -> Table:
    rows = zip(*values.values(), strict=True)
    cells = ({k: (text, "") for k, text in enumerate(row)} for row in rows)
    return _table(headings, keys, list(values), cells)


def _estimate(row: Mapping[str, Any]) -> Cell:
    """An estimate over its interval, or over why it has none."""
    text = percent if row["metric"] in ("observed_risk", *SHARES) else number
    if row.get("lower") is not None:
        return text(row["estimate"]), f"{text(row['lower'])} to {text(row['upper'])}"
    if row["estimate"] is None:
        return text(None), in_words(row["status"])
    return text(row["estimate"]), "no interval" if "lower" in row else ""


def _p_value(row: Mapping[str, Any]) -> Cell:
    if row["p_value"] is None:
        return number(None), ""
    text = "<0.001" if row["p_value"] < 0.001 else f"{row['p_value']:.3f}"
    return f"{text}*" if row["_sign"] else text, ""


class Tables:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis

    def _estimates(
        self,
        result: pl.DataFrame,
        metrics: Iterable[object],
        keys: Columns | None = None,
        headings: Sequence[str] | None = None,
    ) -> Table:
        """A column for each metric, and for its p-value. By default, models under settings."""
        titles: list[str] = []
        places = {}
        for name in dict.fromkeys(map(str, metrics)):
            places[name] = len(titles)
            titles += [metric_title(name), "p"] if "p_value" in result else [metric_title(name)]

        def cells(row: dict[str, Any]) -> dict[int, Cell]:
            if row["metric"] not in places:
                return {}
            own = [_estimate(row), _p_value(row)] if "p_value" in row else [_estimate(row)]
            return dict(enumerate(own, start=places[row["metric"]]))

        headings = headings or settings(self._analysis, result)
        return _table(headings, keys or self._models(result), titles, map(cells, result.to_dicts()))

    def _models(self, result: pl.DataFrame) -> dict[str, list[str]]:
        return {"Model": names(result, self._analysis.model_keys)}

    def _coarse(self, result: pl.DataFrame) -> pl.DataFrame:
        """Without most of a fine grid of horizons, which is for figures."""
        analysis, key = self._analysis, self._analysis.horizon
        if key is None:
            return result
        horizons = evenly_spaced(analysis.diagnosis[[key]], _MOST_HORIZONS)
        return matching(result, [pl.concat([horizons, analysis.shown[[key]]])])

    def main(self) -> Table:
        scores = self._analysis.scores
        scores = scores.with_columns(_place=pl.Series(settings(self._analysis, scores)))
        risks = scores.filter(metric="observed_risk").partition_by("_place")
        headings = {rows["_place"][0]: self._events(rows) for rows in risks}
        each = [headings[place] for place in scores["_place"]]
        return self._estimates(scores, self._analysis.main_metrics, headings=each)

    def _events(self, risks: pl.DataFrame) -> str:
        """The heading of one setting. A model that lacks some risks has no observed risk."""
        known = risks.drop_nulls("estimate")
        rows = (known if known.height else risks).to_dicts()
        row, texts = rows[0], ["{} ({})".format(*_estimate(r)).removesuffix(" ()") for r in rows]
        risk = texts[0]
        if len(set(map(percent, known["estimate"]))) > 1:
            each = zip(texts, self._models(known)["Model"], strict=True)
            risk = listed(f"{text} with {model}'s censoring weights" for text, model in each)
        kind = "weighted observed risk" if self._analysis.design.weighted else "observed risk"
        if self._analysis.arrangement.pooled_names:
            kind = f"pooled {kind}"
        facts = f"{counted(row['n_cases'], 'event')}, {kind} {risk}"
        return f"{row['_place']}: {facts}" if row["_place"] else facts

    def subgroups(self, split: Split, result: pl.DataFrame) -> Table:
        analysis = self._analysis
        keys = {capital(name): names(result, [name]) for name in split.names}
        if analysis.n_models > 1:
            keys |= self._models(result)
        keys[capital(analysis.row_noun)] = [number(n) for n in result["n"]]
        keys["Events"] = [number(n) for n in result["n_cases"]]
        headings = settings(analysis, result, but=split.names)
        return self._estimates(
            result, ["observed_risk", *analysis.subgroup_metrics], keys, headings
        )

    def heterogeneity(self) -> Table:
        scores = of_metrics(self._analysis.final_scores, self._analysis.subgroup_metrics)
        keys = {"Measure": [metric_title(name) for name in scores["metric"]]} | self._models(scores)
        rows = scores.to_dicts()
        values = {
            "Pooled": [_estimate(row)[0] for row in rows],
            "Prediction interval": [differences.prediction(row) or number(None) for row in rows],
            "I\N{SUPERSCRIPT TWO}": [percent(row["i2"]) for row in rows],
            "Left out": [number(row["n_left_out"]) for row in rows],
        }
        return _plain(settings(self._analysis, scores), keys, values)

    def _with_room(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The differences that a table has room for, and besides those every clear one."""
        rows = rows.with_row_index("_row")
        room = self._coarse(self._analysis.in_detail(rows, but=[*ALL_TIMES, "subgroups"]))
        line = rows.columns[1 : rows.columns.index("metric")]
        is_clear = (pl.col("_sign") != 0).any().over(*line, "_ours")
        return rows.filter(pl.col("_row").is_in(room["_row"].implode()) | is_clear)

    def between_models(self) -> Table:
        analysis = self._analysis
        rows = self._with_room(differences.of_models(analysis, analysis.between_models))
        headings = settings(analysis, rows)
        if analysis.average:
            averages = analysis.averaged(compare, reference=analysis.choices.reference)
            headings += self._spans(averages)
            rows = pl.concat(
                [rows, differences.of_models(analysis, averages)], how="diagonal_relaxed"
            )
        keys = {"Model": list(rows["_ours"]), "Reference": list(rows["_theirs"])}
        return self._estimates(rows, analysis.compared_metrics, keys, headings)

    def between_subgroups(self) -> Table:
        rows = self._with_room(differences.of_subgroups(self._analysis))
        keys = {"Subgroup": list(rows["_ours"]), "Reference": list(rows["_theirs"])}
        return self._estimates(rows, self._analysis.checked_metrics, keys | self._models(rows))

    def _spans(self, averages: pl.DataFrame) -> list[str]:
        analysis = self._analysis
        start, end = (key_values(analysis, averages[n], analysis.horizon) for n in ("start", "end"))
        rows = zip(start, end, averages["weighting"], settings(analysis, averages), strict=True)
        return ["average from {} to {} ({}) {}".format(*row).strip() for row in rows]

    def averages(self) -> Table:
        rows = self._analysis.averaged(evaluate)
        return self._estimates(rows, self._analysis.compared_metrics, headings=self._spans(rows))

    def over_time(self) -> Table:
        return self._estimates(self._coarse(self._analysis.trends), self._analysis.trend_metrics)

    def recalibration(self) -> Table:
        return self._estimates(self._analysis.recalibration, RECALIBRATION)

    def at_thresholds(self) -> Table:
        analysis, rows = self._analysis, self._analysis.at_thresholds
        keys = {"Threshold": key_values(analysis, rows["_threshold"])} | self._models(rows)
        headings = settings(analysis, rows, but=["_threshold"])
        return self._estimates(rows, AT_THRESHOLD, keys, headings)

    def _by_key(self, rows: pl.DataFrame, keys: list[str], titles: dict[str, str]) -> Table:
        titled = {capital(key): key_values(self._analysis, rows[key]) for key in keys}
        values = {title: [number(n) for n in rows[name]] for name, title in titles.items()}
        return _plain([""] * rows.height, titled, values)

    def subjects(self) -> Table:
        analysis = self._analysis
        rows = self._coarse(analysis.diagnosis)
        titles = {"n": capital(analysis.row_noun), "n_cases": "Events", "n_controls": "Non-events"}
        fates = {name: title for name, title in _FATES.items() if name in rows and rows[name].sum()}
        return self._by_key(rows, analysis.setting_keys, titles | fates)

    def weights(self) -> Table:
        analysis = self._analysis
        rows = self._coarse(analysis.headline_diagnosis)
        keys = [*analysis.arrangement.pooled_names, *analysis.setting_keys]
        if analysis.design.by_risk:
            keys += analysis.model_keys
        titles = {
            "ipcw_median": "Median weight",
            "max_ipcw": "Largest weight",
            "effective_cases": "Effective events",
            "effective_controls": "Effective non-events",
        }
        return self._by_key(rows, keys, titles)
