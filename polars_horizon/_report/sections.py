"""The report's sections, each from the public methods."""

from __future__ import annotations

import polars as pl

from .._inference.intervals import level_of
from .._inference.weightings import EventWeighted
from .._metrics import METRICS
from .._metrics.bins import check_bins, describe
from .._plot.shapes import SHIFTS
from .._plot.text import key_text
from .._results.calibration_curve import calibration_curve
from .._results.summaries import diagnose_curve
from .._results.tables import compare, evaluate
from .._results.threshold_curves import decision_curve, roc_curve
from .analysis import Analysis
from .blocks import Block, Section
from .figures import figure
from .glossary import glossary
from .methods import methods
from .tables import estimates_table, plain_table

_CALIBRATION = ["oe_ratio", "calibration_intercept", "calibration_slope", "ece", "ici"]
_MOST_MODELS_IN_PAIRS = 5
_UNPAIRED = (
    "Without a subject id, predictions cannot be matched across models, horizons or repeats."
)


def sections(analysis: Analysis) -> list[Section]:
    scores = analysis.run(evaluate, metrics=_scores(analysis), ci=analysis.ci)
    found = [
        Section("Methods", [methods(analysis)], _left_out_throughout(analysis)),
        _cohort(analysis),
        _performance(analysis, scores),
        _averages(analysis, scores),
        _comparisons(analysis),
        _discrimination(analysis),
    ]
    if not analysis.lacks_probabilities:
        found += [_calibration(analysis), _decisions(analysis)]
    found.append(_diagnostics(analysis))
    terms = glossary(found)
    return found + [Section("Statuses and flags", [terms])] * bool(terms.entries)


def _left_out_throughout(analysis: Analysis) -> dict[str, str]:
    reasons = {}
    if analysis.lacks_probabilities:
        reasons["Brier score, calibration and decision curves"] = analysis.lacks_probabilities
    if analysis.lacks_intervals:
        reasons["Intervals"] = _UNPAIRED
    if analysis.horizon_key and len(drawn := analysis.drawn_horizons) < len(analysis.horizons):
        reasons["Curves at some horizons"] = (
            f"Figures with a panel for each horizon show {', '.join(key_text(drawn))}. "
            "The tables hold all horizons."
        )
    return reasons


def _headline(analysis: Analysis) -> list[str]:
    return ["auc"] if analysis.lacks_probabilities else ["auc", "brier"]


def _scores(analysis: Analysis) -> list[str]:
    ranks = ["auc", "average_precision" if analysis.design.binary else "uno_c"]
    return ranks if analysis.lacks_probabilities else [*ranks, "brier", "ipa"]


def _keys(result: pl.DataFrame, before: str) -> list[str]:
    return result.columns[: result.columns.index(before)]


def _with_intervals(analysis: Analysis, result: pl.DataFrame) -> str:
    if analysis.ci is None or "lower" not in result.columns:
        return ""
    return f", with {level_of(analysis.ci) * 100:g}% confidence intervals"


def _cohort(analysis: Analysis) -> Section:
    design, diagnosis = analysis.design, analysis.diagnosis
    pooled = design.competing and design.controls == "non_cases"
    wanted = {
        "n": ("Subjects", True),
        "n_clusters": ("Clusters", "cluster" in design.subject),
        "n_cases": ("Cases", True),
        "n_controls": ("Controls, with competing events" if pooled else "Controls", True),
        "n_competing": ("Competing events", design.competing),
        "n_censored": ("Censored", not design.binary),
        "n_ineligible": ("Ineligible", design.has_landmark),
        "n_dropped": ("Dropped", design.missing == "drop"),
        "observed_risk": ("Observed risk", True),
    }
    titles = {name: title for name, (title, applies) in wanted.items() if applies}
    caption = "Subjects by outcome" + " at each horizon" * design.has_horizon + "."
    return Section("Cohort", [plain_table(caption, diagnosis, analysis.outcome_keys, titles)])


def _performance(analysis: Analysis, scores: pl.DataFrame) -> Section:
    caption = f"Scores{_with_intervals(analysis, scores)}. An AUC of 0.5 is chance."
    if not analysis.lacks_probabilities:
        caption += (
            " A lower Brier score is better, and the index of prediction accuracy is the share by "
            "which it improves on giving everyone the observed risk."
        )
    headline = scores.filter(pl.col("metric").is_in(_headline(analysis)))
    names = " and ".join(METRICS[name].title for name in _headline(analysis))
    table = estimates_table(caption, scores, _keys(scores, "metric"), _scores(analysis))
    return Section("Scores", [figure(analysis, f"{names} of each model.", headline), table])


def _averages(analysis: Analysis, scores: pl.DataFrame) -> Section:
    title, metrics = "Averages over horizons", _headline(analysis)
    if analysis.average is None:
        return Section(title)
    left_out, ci = {}, analysis.ci
    if ci is not None and not analysis.design.paired:
        left_out["Intervals for averages"], ci = _UNPAIRED, None
    averages = analysis.run(evaluate, metrics=metrics, ci=ci, average=analysis.average)
    caption = f"Averages{_with_intervals(analysis, averages)}: {averages['weighting'][0]}."
    blocks: list[Block] = [
        figure(analysis, "Averages of the curves in the previous figure.", averages),
        estimates_table(caption, averages, _keys(averages, "n_horizons"), metrics),
    ]
    if isinstance(analysis.average, EventWeighted):
        left_out["Sensitivity of the averages"] = "It is worked out for fixed time weights only."
    else:
        blocks.append(_shifts(analysis, scores.filter(pl.col("metric").is_in(metrics))))
    return Section(title, blocks, left_out)


def _shifts(analysis: Analysis, scores: pl.DataFrame) -> Block:
    assert analysis.average is not None and analysis.horizon_key is not None
    shifts = diagnose_curve(
        scores, analysis.average, horizon=analysis.horizon_key, model=analysis.model_keys
    )
    shifts = shifts.with_columns(
        pl.col("metric").replace({name: metric.title for name, metric in METRICS.items()})
    )
    titles = {"largest_step": "Largest step", "n_reversals": "Reversals", **SHIFTS}
    caption = (
        "What the averages hide: the largest step between horizons, how often a model changes "
        "places with another, and how far the average moves on fewer horizons."
    )
    return plain_table(caption, shifts, _keys(shifts, "n_horizons"), titles)


def _comparisons(analysis: Analysis) -> Section:
    title, reference, left_out = "Comparisons", analysis.reference, {}
    # A named reference goes to `compare` in any case, which says why it cannot be used.
    if reference is None:
        if analysis.models.height < 2:
            return Section(title, left_out={title: "There is only one model."})
        if not analysis.design.paired:
            return Section(title, left_out={title: _UNPAIRED})
        if analysis.models.height > _MOST_MODELS_IN_PAIRS:
            reference = analysis.models.row(0)
            left_out["Comparisons of every pair"] = (
                f"With {analysis.models.height} models and no reference named, "
                "each is compared with the first."
            )
    metrics = _headline(analysis)
    blocks: list[Block] = []
    for average in [None, analysis.average] if analysis.average else [None]:
        contrasts = analysis.run(
            compare, metrics=metrics, reference=reference, ci=analysis.ci, average=average
        )
        what = "Paired differences" + " of averages" * bool(average) + ", model minus reference"
        keys = _keys(contrasts, "n_horizons" if average else "metric")
        blocks += [
            figure(analysis, f"{what}.", analysis.drawn(contrasts.lazy())),
            estimates_table(
                f"{what}{_with_intervals(analysis, contrasts)}.", contrasts, keys, metrics
            ),
        ]
    return Section(title, blocks, left_out)


def _discrimination(analysis: Analysis) -> Section:
    curves = analysis.curves(roc_curve)
    weighted = ", weighted for censoring" * (not analysis.design.binary)
    captions = {
        "roc": "ROC curves. The dashed line is chance.",
        "pr": "Precision against recall. The dashed line is the observed risk.",
        "distribution": f"Predictions among cases and controls{weighted}.",
    }
    figures: list[Block] = [figure(analysis, text, curves, kind) for kind, text in captions.items()]
    return Section("Discrimination", figures)


def _calibration(analysis: Analysis) -> Section:
    level = None if analysis.ci is None else level_of(analysis.ci)
    binned = analysis.curves(calibration_curve, bins=analysis.bins, ci=level)
    smooth = analysis.curves(calibration_curve, smooth=True)
    scores = analysis.run(evaluate, metrics=_CALIBRATION, ci=analysis.ci, bins=analysis.bins)
    bins = describe(check_bins(analysis.bins))
    caption = (
        f"Calibration{_with_intervals(analysis, scores)}. Ideally the ratio and the slope are 1, "
        "and the rest 0. The intercept is fitted with the slope held at 1."
    )
    return Section(
        "Calibration",
        [
            figure(
                analysis,
                f"Observed against predicted risk ({bins}). The diagonal is ideal.",
                binned,
            ),
            figure(analysis, "The smooth curves behind the integrated calibration index.", smooth),
            estimates_table(caption, scores, _keys(scores, "metric"), _CALIBRATION),
        ],
    )


def _decisions(analysis: Analysis) -> Section:
    curves = analysis.curves(decision_curve, thresholds=analysis.thresholds)
    caption = "The net benefit of treating those whose risk is at or above each threshold."
    return Section("Decision curves", [figure(analysis, caption, curves)])


def _diagnostics(analysis: Analysis) -> Section:
    diagnosis = analysis.diagnosis
    blocks: list[Block] = []
    if not analysis.design.binary or analysis.design.weighted:
        titles = {
            "censored_fraction": "Share censored",
            "ipcw_median": "Median weight",
            "max_ipcw": "Largest weight",
            "effective_cases": "Effective cases",
            "effective_controls": "Effective controls",
        }
        whole = diagnosis.with_columns(
            pl.col("effective_cases", "effective_controls").round().cast(pl.Int64, strict=False)
        )
        caption = "Censoring weights, and how many equally weighted subjects would be as precise."
        blocks.append(plain_table(caption, whole, analysis.outcome_keys, titles))
    titles = {
        "mean_risk": "Mean",
        "risk_p25": "Lower quartile",
        "risk_median": "Median",
        "risk_p75": "Upper quartile",
        "flags": "Flags",
    }
    flagged = diagnosis.with_columns(pl.col("flags").replace("", "none"))
    caption = "Each model's predictions, with flags for what needs a look."
    blocks.append(plain_table(caption, flagged, _keys(diagnosis, "n"), titles))
    return Section("Diagnostics", blocks)
