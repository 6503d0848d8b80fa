"""Metrics at a cut-off, which most rules estimate from the data."""

import numpy as np

from .population import NOISE, data_sets, distribution
from .tally import coverage


def true_points(model, n):
    """Each metric's text and its truth, read off the true ROC curve from the riskiest down."""
    predicted, cases, controls = (v[::-1] for v in distribution(NOISE[model], 3))
    hits, alarms = cases.cumsum() - cases / 2, controls.cumsum() - controls / 2
    flagged, observed = hits + alarms, cases.sum()
    tpr, fpr = hits / observed, alarms / (1 - observed)

    def ppv(top):
        return np.interp(top, flagged, hits) / top

    def at_threshold(values):
        return np.interp(-0.3, -predicted, values)

    area = 0.2 * np.interp(np.linspace(0, 0.2, 20001), fpr, tpr).mean()
    return {
        "ppv(top=0.01)": ppv(0.01),
        "ppv(top=0.1)": ppv(0.1),
        "lift(top=0.1)": ppv(0.1) / observed,
        "sensitivity(specificity=0.9)": np.interp(0.1, fpr, tpr),
        "specificity(sensitivity=0.8)": 1 - np.interp(0.8, tpr, fpr),
        f"npv(count={n // 5})": (1 - observed - np.interp(0.2, flagged, alarms)) / 0.8,
        "cutoff(top=0.1)": np.interp(0.1, flagged, predicted),
        "cutoff(sensitivity=0.8)": np.interp(0.8, tpr, predicted),
        "sensitivity(threshold=0.3)": at_threshold(tpr),
        "ppv(threshold=0.3)": at_threshold(hits) / at_threshold(flagged),
        "net_benefit(threshold=0.3)": at_threshold(hits - alarms * 0.3 / 0.7),
        "partial_auc(max_fpr=0.2)": (1 + (area - 0.2**2 / 2) / (0.2 - 0.2**2 / 2)) / 2,
    }


def operating_points(count, n):
    frame, a, b = data_sets(count, n, seed=n), true_points("a", n), true_points("b", n)
    options, found = {"horizon": 3, "by": "data_set", "ci": 0.95}, {}
    scores = frame.horizon.evaluate(list(a), risk="a3.0", **options)
    for metric, truth in a.items():
        title = metric.replace(f"count={n // 5}", "count=n/5")
        found[f"`{title}`"] = coverage(scores.filter(metric=metric), truth)
    paired = ["ppv(top=0.1)", "sensitivity(specificity=0.9)"]
    gaps = frame.horizon.compare(paired, risk=["a3.0", "b3.0"], reference="b3.0", **options)
    for metric in paired:
        truth = a[metric] - b[metric]
        found[f"Difference in `{metric}`"] = coverage(gaps.filter(metric=metric), truth)
    return found
