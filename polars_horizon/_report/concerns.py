"""What needs a look, each with the argument that answers it."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from .._plot.text import in_words, number
from .analysis import Analysis
from .call import matching
from .findings import ENOUGH, IS_SMALL, Point, sizes
from .words import (
    about,
    capital,
    counted,
    extent,
    listed,
    metric_noun,
    names,
    quoted,
    sentence,
    size_of,
    where,
)

# How far from 1 calibration has to be for a warning, with an interval and without.
NOTABLE, NOTABLE_UNTESTED = 0.1, 0.25
# Calibration is shown to be fair only by an interval that keeps this near to 1.
FAIR = 0.2
_FEW_EVENTS = 30
_ESTIMATE = pl.col("estimate")
_EARLIER = "An earlier `horizon` has more follow-up."
_SURVIVAL = "If they are survival probabilities, pass `risk=ph.Survival(column)`."
_RECALIBRATE = "Pass the recalibrated risks as `risk`, and judge them on other subjects."
_DROP = 'If risks are missing, `missing="drop"` scores the subjects who have them all.'
_LATER = "A later `horizon` scores more events."
_THRESHOLDS = "The decision curve shows whether other `thresholds` do better."
# The flags that are not here are about sample size, which has its own check.
_FLAGS = {
    "heavy_censoring": Point("Over half of the outcomes are unknown through censoring", _EARLIER),
    "extreme_weights": Point("Some subjects each stand in for over ten others", _EARLIER),
    "dependent_censoring": Point(
        "Censoring depends on the predicted risk", "`censoring=ph.ByRisk()` allows for that."
    ),
    "beyond_follow_up": Point("Everyone's follow-up has ended", "Check the unit of `horizon`."),
    "no_censoring": Point("Nobody is censored", "If some code means that, name it in `censored`."),
    "constant_risk": Point("Every subject has the same risk", "Check the column in `risk`."),
    "risk_falls_with_horizon": Point("Some risks are lower than at the horizon before", _SURVIVAL),
}
_STATUSES = {
    "incomplete": Point("a value that it needs is missing", _DROP),
    "immature": Point("the horizon has not yet passed for any prediction", _EARLIER),
    "no_cases": Point("nobody had the event", f"Check `event` and `cause`. {_LATER}"),
    "no_controls": Point("nobody is known to be free of the event", _EARLIER),
    "no_follow_up": Point("follow-up is too short", _EARLIER),
    "constant_risk": Point("every subject has the same risk", "Check the column in `risk`."),
    "risk_at_boundary": Point("some risks are exactly 0 or 1", "Pass them unrounded as `risk`."),
    "needs_bootstrap": Point("it has no formula for one", "Pass `ci=ph.Bootstrap()`."),
    "unstable_bootstrap": Point("too many resamples had no estimate", "Pass `ci=0.95`."),
    "few_cohorts": Point("there are too few centres to pool", "Name them in `by`, not in `pool`."),
    "few_events": Point("there are too few events or non-events", "Try another `horizon`."),
    "degenerate": Point("the estimate is at its bound, or does not vary"),
}


def found(analysis: Analysis) -> list[Point]:
    checks = [_size, _discrimination, _calibration, _usefulness, _undefined, _left_out, _flags]
    points = [point for check in [*checks, _in_subgroups] for point in check(analysis)]
    if analysis.ci is None:
        text = "Without intervals, the checks cannot tell a fault from chance, or rule one out."
        points.append(Point(text, "Pass `ci=0.95`, and with repeats an `id`."))
    return points


def reassurance(analysis: Analysis) -> Point:
    """What holds when there is no concern."""
    text = "The checks found nothing: each AUC shown is clearly above chance"
    if analysis.lacks_probabilities:
        return Point(f"{text}. Calibration could not be checked.")
    limits = f"{1 - FAIR:g} and {1 + FAIR:g}"
    return Point(f"{text}, and the intervals of the O/E ratio and slope lie between {limits}.")


def _bound(result: pl.DataFrame, name: str) -> pl.Expr:
    """An end of an interval or band; or the estimate, in a report without intervals."""
    return pl.col(name) if name in result.columns else _ESTIMATE


def _off_target(result: pl.DataFrame, by: str = "band_") -> tuple[pl.Expr, pl.Expr]:
    """Whether an estimate is notably above 1, and below it, by its band or else its interval."""
    gap = NOTABLE if "lower" in result.columns else NOTABLE_UNTESTED
    above = (_bound(result, f"{by}lower") > 1) & (1 + gap < _ESTIMATE)
    return above, (_bound(result, f"{by}upper") < 1) & (1 - gap > _ESTIMATE)


def miscalibrated(scores: pl.DataFrame, by: str = "band_") -> pl.DataFrame:
    """The rows of the O/E ratio and the slope that are off."""
    above, below = _off_target(scores, by)
    # No recalibration mends a model that ranks the wrong way round, which has its own warning.
    is_slope = (pl.col("metric") == "calibration_slope") & (_ESTIMATE > 0)
    return scores.filter(above | below, (pl.col("metric") == "oe_ratio") | is_slope)


def _size(analysis: Analysis) -> Iterator[Point]:
    small = sizes(analysis).filter(IS_SMALL)
    for count, noun, remedy in [
        ("n_cases", "events", _LATER),
        ("n_controls", "non-events", "An earlier `horizon` leaves more non-events."),
    ]:
        if (rows := small.filter(pl.col(count) < ENOUGH)).height:
            text = f"The study has fewer than the usual minimum of {ENOUGH} {noun}"
            text = sentence(text, where(analysis, rows), f"({extent(rows[count])})")
            yield Point(text, remedy if analysis.horizon else "Only more data can help.")


def _verdict(analysis: Analysis, rows: pl.DataFrame, verdict: str) -> str:
    model = names(rows, analysis.model_keys)[0] if analysis.n_models > 1 else "The model"
    size = f"({metric_noun(rows['metric'][0])} {size_of(analysis, rows)})"
    return sentence(model, verdict, where(analysis, rows), size)


def _discrimination(analysis: Analysis) -> Iterator[Point]:
    aucs = analysis.all_scores.filter(metric="auc")
    is_reversed = _bound(aucs, "band_upper") < 0.5
    for rows in aucs.filter(is_reversed).partition_by(analysis.model_keys):
        yield Point(_verdict(analysis, rows, "ranks subjects the wrong way round"), _SURVIVAL)
    weak = analysis.in_detail(aucs).filter(~is_reversed, _bound(aucs, "lower") <= 0.5)
    for rows in weak.partition_by(analysis.model_keys):
        text = _verdict(analysis, rows, "is not clearly better than chance")
        yield Point(text, "Check that `risk` and `event` describe the same outcome.")


def _faults(analysis: Analysis, off: pl.DataFrame, hedge: str = "") -> list[str]:
    verdicts = {
        ("oe_ratio", True): "predicts too few events",
        ("oe_ratio", False): "predicts too many events",
        ("calibration_slope", True): "gives risks that vary too little",
        ("calibration_slope", False): "gives risks that are too extreme",
    }
    return [
        _verdict(analysis, rows, hedge + verdict)
        for (metric, is_above), verdict in verdicts.items()
        if (rows := off.filter((_ESTIMATE > 1) == is_above, metric=metric)).height
    ]


def _calibration(analysis: Analysis) -> Iterator[Point]:
    off, wait = miscalibrated(analysis.all_scores), "Only more data can tell."
    for own in off.partition_by(analysis.model_keys):
        yield Point(" ".join(_faults(analysis, own) + _recalibrated(analysis, own)), _RECALIBRATE)
    if analysis.ci is None:
        return
    keys = off.columns[: off.columns.index("metric")]
    rest = analysis.scores.join(off, keys, "anti", nulls_equal=True)
    doubtful = miscalibrated(rest, by="")  # The reader sees these intervals exclude 1.
    for own in doubtful.partition_by(analysis.model_keys):
        texts = [*_faults(analysis, own, "possibly "), "Among several checks, that may be chance."]
        yield Point(" ".join(texts), wait)
    is_wide = (pl.col("lower") < 1 - FAIR) | (pl.col("upper") > 1 + FAIR)
    rows = rest.filter(is_wide, pl.col("metric").is_in(["oe_ratio", "calibration_slope"]))
    if (rows := rows.join(doubtful, keys, "anti", nulls_equal=True)).height:
        what = listed(map(metric_noun, rows["metric"]), last="or")
        why = f": the {what} may lie outside {1 - FAIR:g} to {1 + FAIR:g}"
        yield Point(
            sentence("Good calibration is not established", about(analysis, rows), why), wait
        )


def _recalibrated(analysis: Analysis, off: pl.DataFrame) -> list[str]:
    """The line for one model, in the last of the settings shown where its calibration is off."""
    off = analysis.in_detail(off)
    keys = [key for key in (*analysis.model_keys, *analysis.setting_keys) if key in off.columns]
    line = matching(analysis.recalibration, [off[keys].sort(keys).tail(1)]).drop_nulls("estimate")
    terms = dict(line["metric", "estimate"].iter_rows())
    if line.height != 2 or terms["calibration_slope"] <= 0:
        return []
    intercept, slope = terms["calibration_joint_intercept"], terms["calibration_slope"]
    text = f"An intercept of {number(intercept)} and a slope of {number(slope)} on the logit"
    whom = "for all subjects together" if analysis.arrangement.pooled_names else ""
    return [sentence(text, "of the risk would recalibrate it", whom, where(analysis, line))]


def _usefulness(analysis: Analysis) -> Iterator[Point]:
    if not analysis.thresholds:
        return
    scores = analysis.at_thresholds
    flagged = scores.filter(metric="flagged")["estimate"]
    gains = scores.filter(metric="net_benefit_gain").with_columns(_flagged=flagged)
    default = "the better of treating all and treating none"
    is_idle = _ESTIMATE == 0
    verdicts = (
        pl.when(is_idle, pl.col("_flagged") == 1)
        .then(pl.lit("flags everyone, which is the same as treating all,"))
        .when(is_idle, pl.col("_flagged") == 0)
        .then(pl.lit("flags nobody, which is the same as treating none,"))
        .when(_bound(gains, "upper") < 0)
        .then(pl.lit(f"does worse than {default}"))
        .when(_bound(gains, "lower").fill_null(_ESTIMATE) <= 0)
        .then(pl.lit(f"has no clear gain over {default}"))
    )
    gains = gains.with_columns(_verdict=verdicts).drop_nulls("_verdict")
    for rows in gains.partition_by(*analysis.model_keys, "_verdict"):
        verdict = rows["_verdict"][0]
        if verdict.startswith("flags"):  # A gain of 0 says less than what both strategies give.
            keys = [key for key in (*analysis.model_keys, *analysis.setting_keys) if key in rows]
            rows = matching(scores.filter(metric="net_benefit"), [rows[[*keys, "_threshold"]]])
        yield Point(_verdict(analysis, rows, verdict), _THRESHOLDS)


def _reason(status: str) -> Point:
    return _STATUSES.get(status, Point(in_words(status)))


def _undefined(analysis: Analysis) -> Iterator[Point]:
    main = {metric.name for metric in (*analysis.main_metrics, *analysis.checked_metrics)}
    scores = analysis.scores.filter(pl.col("metric").is_in(list(main)))
    # A gain of exactly 0 has its own warning, and the gaps of calibration never have an interval.
    lacking = scores.filter(_bound(scores, "lower").is_null(), _ESTIMATE.ne_missing(0))
    for rows in lacking.remove(status="no_interval").partition_by("status"):
        what = "interval" if rows["estimate"].is_not_null().all() else "estimate"
        if set(rows["metric"]) != main:
            what += f" for the {listed(map(metric_noun, rows['metric']), last='or')}"
        reason, remedy = _reason(rows["status"][0])
        yield Point(sentence("There is no", what, about(analysis, rows), "because", reason), remedy)


def _left_out(analysis: Analysis) -> Iterator[Point]:
    scores, arrangement = analysis.scores, analysis.arrangement
    if "n_left_out" in scores.columns:
        partial = scores.filter(pl.col("n_left_out") > 0).drop_nulls("estimate")
        for rows in partial.partition_by("n_left_out", "n_cohorts"):
            out, used = rows["n_left_out"][0], rows["n_cohorts"][0]
            text = sentence(
                f"For want of an estimate, {out:,} of the {out + used:,} centres",
                "is" if out == 1 else "are",
                f"left out of the pooled {listed(map(metric_noun, rows['metric']), 20)}",
                about(analysis, rows),
            )
            yield Point(text, "With the centres in `by`, not in `pool`, every subject counts.")
    if hosts := arrangement.hosts:
        text = (
            f"Follow-up is too short or thin for a censoring curve in "
            f"{quoted(c.name for c in arrangement.centres)} {listed(hosts)}. Where all subjects "
            f"are taken together, these share one with {listed(hosts.values())}."
        )
        yield Point(text, _EARLIER)


def _flags(analysis: Analysis) -> Iterator[Point]:
    diagnosis, pooled = analysis.headline_diagnosis, analysis.arrangement.split("pool")
    due = diagnosis.remove(status="immature")
    flags = due.with_columns(pl.col("flags").str.split(", ")).explode("flags")
    for flag, (finding, remedy) in _FLAGS.items():
        rows = flags.filter(flags=flag)
        if rows.is_empty():
            continue
        place = about(analysis, rows, but=analysis.arrangement.pooled_names)
        if pooled:
            some, every = (table[pooled.names].n_unique() for table in (rows, diagnosis))
            place += f" in {some:,} of the {counted(every, pooled.noun)}"
        if flag == "dependent_censoring" and analysis.checks_weights:
            place += ", though allowing for that moves no headline figure by a standard error"
        yield Point(sentence(finding, place.strip()), remedy)


def _in_subgroups(analysis: Analysis) -> Iterator[Point]:
    for split, result in analysis.subgroups:
        aucs, ratios = result.filter(metric="auc"), result.filter(metric="oe_ratio")
        above, below = _off_target(ratios)
        few = aucs.filter(pl.col("n_cases") < _FEW_EVENTS, pl.col("status") != "immature")
        merge = f"For steadier estimates, pass fewer and larger {split.noun}s to `{split.role}`."
        findings = [(f"there are fewer than {_FEW_EVENTS} events", few, merge)]
        for rows in aucs.filter(_ESTIMATE.is_null()).partition_by("status"):
            reason, remedy = _reason(rows["status"][0])
            findings.append((f"there is no AUC because {reason}", rows, remedy))
        alone = f"A report on one {split.noun}'s rows gives its recalibration."
        for amount, is_off in [("few", above), ("many", below)]:
            each_model = ratios.filter(is_off).partition_by(analysis.model_keys)
            findings += [(f"too {amount} events are predicted", own, alone) for own in each_model]
        for finding, rows, remedy in findings:
            if some := list(dict.fromkeys(names(rows, split.names))):
                every = counted(result[split.names].n_unique(), split.noun)
                start = f"in {len(some):,} of the {every}{split.of} ({listed(some)}),"
                place = about(analysis, rows, but=split.names)
                yield Point(sentence(capital(start), finding, place), remedy)
