"""The study's design and assumptions, in words."""

from __future__ import annotations

from collections.abc import Iterable

from .._inference.bootstrap import Bootstrap
from .._input.censoring import Cox, Supplied
from .._input.design import Design
from .._plot.text import key_text
from .analysis import Analysis
from .blocks import Facts


def methods(analysis: Analysis) -> Facts:
    design = analysis.design
    entries = {
        "Models": _models(analysis),
        "Outcome": _outcome(design),
        "Horizons": design.has_horizon and f"{', '.join(key_text(analysis.horizons))}.",
        "Cases and controls": not design.binary and _roles(design),
        "Landmarks": design.has_landmark
        and "Each landmark is a cohort of those still followed and event-free after it. "
        "Horizons run from the landmark.",
        "Cohorts": (by := design.keys_like("by_"))
        and f"Scored separately by {_listed(design.keys[key].name for key in by)}.",
        "Censoring": not design.binary and _censoring(design),
        "Sampling weights": design.weighted
        and f"From {_subject(design, 'weight')}. Counts are unweighted.",
        "Repeats": "repeat" in design.keys
        and f"Scores are means over {_listed([design.keys['repeat'].name])}. "
        "ROC and calibration plots have a line for each repeat.",
        "Missing values": _MISSING[design.missing],
        "Intervals": _intervals(analysis),
        "Assumed": "The predictions are fixed and were made out of sample. Scores on the data "
        "that a model was fitted to are too good, and no interval allows for refitting.",
    }
    return Facts({term: text for term, text in entries.items() if isinstance(text, str)})


_MISSING = {
    "raise": "None: any would have stopped the analysis.",
    "drop": "A subject with any is dropped from every model and horizon of its cohort.",
    "skip_model": "A model that lacks a risk is not scored, and the others keep all subjects.",
}


def _listed(names: Iterable[str]) -> str:
    return ", ".join(
        f"\N{LEFT DOUBLE QUOTATION MARK}{name}\N{RIGHT DOUBLE QUOTATION MARK}" for name in names
    )


def _subject(design: Design, prefix: str) -> str:
    return _listed(design.subject[name].name for name in design.subject_like(prefix))


def _models(analysis: Analysis) -> str:
    models = zip(*map(key_text, analysis.models), strict=True)
    text = "; ".join(", ".join(model) for model in models) + "."
    if survival := dict.fromkeys(p.model for p in analysis.design.predictions if p.survival):
        text += f" Risks are one minus the survival probabilities given for {_listed(survival)}."
    return f"{text} A higher risk means that the event is more likely."


def _outcome(design: Design) -> str:
    event = _subject(design, "event")
    if design.binary:
        return f"Binary, from {event}, and known for every subject."
    outcome = f"Right-censored time to an event, from {_subject(design, 'time')} and {event}."
    if design.competing:
        outcome += f" The cause of interest is {_listed([str(design.cause)])}; the others compete."
    return outcome


def _roles(design: Design) -> str:
    roles = "A case has the event by the horizon, inclusive. A control is event-free beyond it."
    if design.competing:
        counted = "are left out of" if design.controls == "event_free" else "count among"
        roles += f" Those with a competing event {counted} the controls of AUC and specificity."
    at_horizon = "a control" if design.censored_at_horizon == "control" else "unknown"
    return f"{roles} A subject censored exactly at the horizon counts as {at_horizon}."


def _censoring(design: Design) -> str:
    given = ""
    if isinstance(design.censoring, Supplied):
        source, given = "as supplied", " given whatever that model used"
    elif isinstance(design.censoring, Cox):
        source, given = f"from a Cox model on {_subject(design, 'covariate_')}", " given these"
    else:
        source = "from Kaplan-Meier" + " on another cohort" * (design.training is not None)
        if design.stratified:
            source, given = f"{source} within {_subject(design, 'stratum_')}", " within strata"
    return (
        f"Subjects are weighted by the inverse probability of remaining uncensored, {source}. "
        f"This assumes that censoring is independent of the outcome and the predictions{given}."
    )


def _intervals(analysis: Analysis) -> str:
    ci, design = analysis.ci, analysis.design
    if ci is None:
        return "None."
    units = (
        f"clusters of {_subject(design, 'cluster')}" if "cluster" in design.subject else "subjects"
    )
    if isinstance(ci, Bootstrap):
        how = (
            f"{ci.level * 100:g}% percentile intervals from {ci.replicates:,} bootstrap replicates "
            f"(seed {ci.seed}). Calibration bins have normal intervals on the logit scale."
        )
    else:
        how = (
            f"{ci * 100:g}%, from the influence function: on the logit scale for metrics within "
            "[0, 1], on the log scale for ratios, and otherwise untransformed."
        )
    if not design.binary:
        known = design.supplied or design.training is not None
        how += (
            " The censoring weights count as known."
            if known
            else " They include the estimation of the censoring weights."
        )
    return f"{how} They take {units} as independent, and are not adjusted for multiplicity."
