"""The study's design and assumptions, in words."""

from __future__ import annotations

from .._inference.bootstrap import Bootstrap
from .._inference.pools import RandomEffects
from .._input.censoring import Cox
from .._input.design import Design
from .analysis import Analysis
from .blocks import Facts
from .findings import NOTABLE, NOTABLE_UNTESTED
from .words import listed, names, quoted, times

_MISSING = {
    "raise": "None: any would have stopped the analysis.",
    "drop": "A subject with any is dropped from every model and horizon of its cohort.",
    "skip_model": "A model that lacks a risk is not scored, and the others keep all subjects.",
}


def methods(analysis: Analysis) -> Facts:
    design, has_risks = analysis.design, not analysis.lacks_probabilities
    entries = {
        "Models": _models(analysis),
        "Outcome": _outcome(analysis),
        "Cases and controls": not design.binary and _roles(design),
        "Landmarks": design.has_landmark
        and "Each landmark is a cohort of those still followed and event-free after it. "
        "Horizons and follow-up run from the landmark.",
        "Cohorts": _cohorts(analysis),
        "Censoring": not design.binary and _censoring(design, has_risks),
        "Sampling weights": design.weighted
        and f"From {_subject(design, 'weight')}. Counts and follow-up are unweighted.",
        "Repeats": "repeat" in design.keys
        and f"Scores are means over {quoted([design.keys['repeat'].name])}. "
        "Calibration plots have a curve for each repeat.",
        "Missing values": _MISSING[design.missing],
        "Discrimination": _discrimination(analysis),
        "Calibration": has_risks and _calibration(design),
        "Net benefit": has_risks
        and "At a threshold t, the true positives less t / (1 \N{MINUS SIGN} t) times the false "
        "positives, per subject. The curves run to the 99th percentile of the risks.",
        "Intervals": _intervals(analysis),
        "Findings": _findings(analysis),
        "Assumed": "The predictions are fixed and were made out of sample. Scores on the data "
        "that a model was fitted to are too good, and no interval allows for refitting.",
    }
    return Facts({term: text for term, text in entries.items() if text and isinstance(text, str)})


def _subject(design: Design, prefix: str) -> str:
    return quoted(design.subject[name].name for name in design.subject_like(prefix))


def _models(analysis: Analysis) -> str:
    text = f"{listed(names(analysis.diagnosis, analysis.model_keys), 20)}."
    if survival := [p.model for p in analysis.design.predictions if p.survival]:
        text += f" Risks are one minus the survival probabilities given for {quoted(survival)}."
    return f"{text} A higher risk means that the event is more likely."


def _outcome(analysis: Analysis) -> str:
    design = analysis.design
    event = _subject(design, "event")
    if design.binary:
        return f"Binary, from {event}, and known for every subject."
    assert analysis.horizon is not None
    text = f"Right-censored time to an event, from {_subject(design, 'time')} and {event}."
    if link := design.link:
        text = (
            f"Time from each prediction, at {quoted([link.calendar.start.name])}, to its subject's "
            f"next event, at {quoted([link.calendar.event.name])}."
        )
        text += " Predictions after a subject's first event are ineligible." * (not link.recurring)
    if design.competing:
        text += f" The cause of interest is {quoted([str(design.cause)])}; the others compete."
    if design.delayed:
        text += f" Entry is delayed: a subject is at risk only after {_subject(design, 'entry')}."
    horizons = times(analysis, analysis.diagnosis[analysis.horizon].unique().sort())
    text += f" Risks are scored at {listed(horizons, 20)}."
    return (
        text
        + " The median follow-up is by reverse Kaplan-Meier"
        + ", from entry" * design.delayed
        + "."
    )


def _roles(design: Design) -> str:
    roles = "A case has the event by the horizon, inclusive. A control is event-free beyond it."
    if design.competing:
        counted = "are left out of" if design.controls == "event_free" else "count among"
        roles += f" Those with a competing event {counted} the controls of AUC and specificity."
    if design.mature:
        return roles
    at_horizon = {
        "control": "a control",
        "unknown": "unknown",
        "auto": "unknown, unless that would leave no control",
    }[design.censored_at_horizon]
    return f"{roles} A subject censored exactly at the horizon counts as {at_horizon}."


def _cohorts(analysis: Analysis) -> str:
    cohorts, sentences = analysis.cohorts, []
    if cohorts.apart:
        sentences.append(f"Scored separately by {quoted(c.name for c in cohorts.apart)}.")
    if isinstance(cohorts.pool, RandomEffects):
        sentences.append(
            f"Estimates are pooled over {quoted(cohorts.pooled_names)} by random effects, fitted "
            "by REML on the scale of each interval, with Hartung-Knapp intervals."
        )
    elif cohorts.pool:
        sentences.append(f"Estimates are unweighted means over {quoted(cohorts.pooled_names)}.")
    apart = [column.name for column in cohorts.apart]
    if merged := [n for grouping in cohorts.groupings for n in grouping.names if n not in apart]:
        what = "Counts and curves" if cohorts.pool else "Overall results"
        sentences.append(f"{what} take the cohorts of {quoted(merged)} together, as one.")
    return " ".join(sentences)


def _censoring(design: Design, has_risks: bool) -> str:
    if design.mature:
        return (
            "A prediction is scored only once its horizon has passed, so nobody is weighted and "
            "nothing is assumed about censoring."
        )
    given = ""
    if design.supplied:
        source, given = "as supplied", " given whatever that model used"
    elif isinstance(design.censoring, Cox):
        source, given = f"from a Cox model on {_subject(design, 'covariate_')}", " given these"
    else:
        source = "from Kaplan-Meier" + " on another cohort" * (design.training is not None)
        if design.stratified:
            source, given = f"{source} within {_subject(design, 'stratum_')}", " within strata"
    what = "being under observation" if design.delayed else "remaining uncensored"
    text = (
        f"Subjects are weighted by the inverse probability of {what}, {source}. This assumes that "
        f"censoring {'and entry are' if design.delayed else 'is'} independent of the outcome and "
        f"the predictions{given}."
    )
    if design.censoring_by_risk and has_risks:
        text += (
            " The calibration slope, intercept and curve fit it within groups of the model's own "
            "risk, and so allow it to depend on that."
        )
    return text


def _discrimination(analysis: Analysis) -> str:
    design = analysis.design
    if design.binary:
        return "The AUC is the chance that a subject with the event outranks one without it."
    kind = "Uno's C, weighted for censoring," if "uno_c" in analysis.concordance else "Harrell's C"
    text = (
        "The AUC is cumulative/dynamic: the chance that a case outranks a control. "
        f"{kind} is the chance that a case outranks a subject who is followed for longer, with "
        "events up to the horizon."
    )
    wolbers = " It is in Wolbers' form: a subject with a competing event stays comparable."
    return text + wolbers * design.competing


def _calibration(design: Design) -> str:
    observed = "the share with the event"
    if not design.binary and not design.mature:
        estimator = "Aalen-Johansen" if design.competing else "Kaplan-Meier"
        observed = (
            f"the {estimator} estimate" if design.plain_kaplan_meier else "their weighted share"
        )
    mean = "weighted mean" if design.delayed or design.weighted else "mean"
    weighted = "" if design.binary or design.mature else ", weighted for censoring,"
    return (
        f"Observed / expected is the observed risk, which is {observed}, over the {mean} predicted "
        f"risk. The slope is from a logistic regression{weighted} of the outcome on the logit of "
        "the risk, and the intercept from the same with the slope held at 1. The smooth curve uses "
        "a restricted cubic spline of that logit, with up to four knots. The integrated "
        "calibration index is the mean gap between that curve and the risks, and the expected "
        "calibration error the mean gap in the groups."
    )


def _intervals(analysis: Analysis) -> str:
    ci, design = analysis.ci, analysis.design
    if ci is None:
        return "None."
    if isinstance(ci, Bootstrap):
        how = (
            f"{ci.level * 100:g}% percentile intervals from {ci.replicates:,} bootstrap replicates "
            f"(seed {ci.seed})."
        )
    else:
        how = (
            f"{ci * 100:g}%, from the influence function: on the logit scale for metrics within "
            "[0, 1], on the log scale for ratios, and otherwise untransformed."
        )
    if not design.binary and not design.mature:
        known = design.supplied or design.training is not None
        how += (
            " The censoring weights count as known."
            if known
            else " They include the estimation of the censoring weights."
        )
    units = "subjects"
    if "cluster" in design.subject:
        units = f"clusters of {_subject(design, 'cluster')}"
    return f"{how} They take {units} as independent, and are not adjusted for multiplicity."


def _findings(analysis: Analysis) -> str:
    if analysis.ci is None:
        return (
            "Without intervals, anything in the summary may be due to chance. It mentions "
            f"calibration that is over {NOTABLE_UNTESTED:g} from 1."
        )
    text = "The summary calls a difference clear if its interval excludes 0."
    if analysis.cohorts.across:
        text += " Between cohorts, it first makes Bonferroni's correction for all their tests."
    if not analysis.lacks_probabilities:
        text += (
            " It mentions calibration where the interval excludes 1 and the estimate is over "
            f"{NOTABLE:g} away. For single cohorts it makes Bonferroni's correction."
        )
    return text
