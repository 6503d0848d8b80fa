"""A curve's standard errors come from running totals, and must be those of influence values."""

import polars as pl
import pytest
from helpers import WIDE, assert_same, close, follow_up, tied_cohort

import polars_horizon as ph

THRESHOLDS = [0.0, 0.3, 0.35, 0.6, 0.99]
CURVES = {
    ph.roc_curve: ["sensitivity", "specificity", "ppv", "npv"],
    ph.decision_curve: ["net_benefit"],
}
BINARY = {"risk": ["a2", "b4"], "outcome": "event"}


@pytest.mark.parametrize(
    "options",
    [
        {"risk": WIDE, "by": "site"},
        {"risk": ["a2", "b4"], "horizon": 4, "landmark": 2},
        {"risk": WIDE, "weight": "w"},
        {"risk": WIDE, "censoring": ph.KaplanMeier("s")},
        BINARY,
        BINARY | {"weight": "w"},
    ],
)
@pytest.mark.parametrize("curve", CURVES)
def test_they_are_those_of_each_threshold_alone(curve, options):
    data = tied_cohort(90)
    found = curve(data, thresholds=THRESHOLDS, ci=0.95, **options)
    for name in CURVES[curve]:
        metrics = [ph.Metric(name, threshold=threshold) for threshold in THRESHOLDS]
        alone = ph.evaluate(data, metrics, ci=0.95, **options)
        for metric in metrics:
            own = found.filter(threshold=metric.settings["threshold"])
            assert_same(
                own.select(se=f"{name}_se", lower=f"{name}_lower"),
                alone.filter(metric=metric.name).select("se", "lower"),
            )


def test_treating_all_has_greenwoods_error():
    data = follow_up("1 2+ 3 4+ 5 6+ 7+ 8+")
    greenwood = (7 / 8 * 5 / 6) * (1 / (8 * 7) + 1 / (6 * 5)) ** 0.5
    curve = data.horizon.decision_curve(horizon=4.5, thresholds=0, ci=0.95)
    assert curve["treat_all_se"].item() == close(greenwood * (8 / 7) ** 0.5)


def test_a_sensitivity_of_one_has_no_error_from_rounding():
    data = ph.simulate(3000, models=1, horizons=5).with_columns(pl.col("risk").clip(0.1, 0.9))
    curve = data.horizon.roc_curve(thresholds=[0.05, 0.95], ci=0.95)
    assert curve.select("sensitivity_se", "specificity_se").rows() == [(0, 0), (0, 0)]
