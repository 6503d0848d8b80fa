import json
import re
import subprocess
import sys
from datetime import date, datetime, timedelta
from xml.etree import ElementTree

import polars as pl
import pytest
import vl_convert
from polars.testing import assert_frame_equal

import polars_horizon as ph
from polars_horizon._metrics import METRICS, find
from polars_horizon._metrics.base import Definition

PREDICTIONS = ph.simulate(300, models=["cox", "forest"], horizons=[1, 3, 5]).with_columns(
    site=pl.col("id") % 2
)
SCORE = PREDICTIONS.horizon
BINARY = PREDICTIONS.filter(horizon=3).drop("horizon", "time")
IMPUTED = pl.concat(
    PREDICTIONS.with_columns(pl.col("risk") ** (1 + k / 10), imp=k, ward=pl.col("id") % 3)
    for k in (1, 2)
).horizon


def svg(chart):
    return ElementTree.fromstring(vl_convert.vegalite_to_svg(chart.to_dict()))


def texts(chart):
    """Every line of text in the rendered chart, in order."""
    return [text for text in svg(chart).itertext() if text.strip()]


def drawn(chart):
    """The rows behind a chart of one metric."""
    (values,) = chart.to_dict()["datasets"].values()
    return pl.DataFrame(json.loads(values), infer_schema_length=None)


def marks(chart, kind):
    groups = [g for g in svg(chart).iter() if f"mark-{kind} role-mark" in g.get("class", "")]
    return [mark for group in groups for mark in group]


CHARTS = {
    "intervals": (lambda: SCORE.auc(ci=0.95), None, ["AUC", "Horizon", "cox", "forest"]),
    "bands": (
        lambda: SCORE.brier(ci=0.95, band=True),
        None,
        ["Shaded: simultaneous bands.", "Bars: pointwise confidence intervals."],
    ),
    "metrics and cohorts": (
        lambda: SCORE.evaluate(["auc", "oe_ratio"], by="site"),
        None,
        ["AUC", "Observed / expected", "site 0", "site 1"],
    ),
    "landmarks": (lambda: SCORE.auc(landmark=[0, 0.5]), None, ["landmark 0", "landmark 0.5"]),
    "forest by choice": (lambda: SCORE.auc(ci=0.95), "forest", ["horizon 1", "horizon 5"]),
    "binary": (lambda: BINARY.horizon.auc(outcome="event", ci=0.95), None, ["AUC", "cox"]),
    "no horizon": (lambda: BINARY.with_columns(time="id").horizon.concordance(), None, ["Uno's C"]),
    "average": (
        lambda: SCORE.auc(average=ph.Uniform(1, 4), ci=0.95),
        None,
        ["Average from 1 to 4, uniform in time, linear between horizons."],
    ),
    "point average": (lambda: SCORE.auc().horizon.average(), None, ["AUC", "forest"]),
    "contrasts": (
        SCORE.compare,
        None,
        ["AUC, difference", "forest \N{MINUS SIGN} cox", "horizon 3"],
    ),
    "contrast curve": (SCORE.compare, "horizons", ["Contrast", "Horizon"]),
    "roc": (SCORE.roc_curve, None, ["Sensitivity", "horizon 1"]),
    "roc intervals": (
        lambda: SCORE.roc_curve(thresholds=[0.2, 0.4], ci=0.95),
        None,
        ["Bars: confidence intervals."],
    ),
    "precision-recall": (SCORE.roc_curve, "pr", ["Precision (PPV)"]),
    "distribution": (SCORE.roc_curve, "distribution", ["Predicted risk", "case", "control"]),
    "bins": (lambda: SCORE.calibration_curve(ci=0.95), None, ["Subjects in bin", "Observed risk"]),
    "smooth": (
        lambda: SCORE.calibration_curve(smooth=True, ci=0.95),
        None,
        ["Predicted risk", "Shaded: pointwise confidence intervals."],
    ),
    "decision": (lambda: SCORE.decision_curve(ci=0.95), None, ["Net benefit", "Risk threshold"]),
    "diagnose": (lambda: SCORE.diagnose(by="site"), None, ["censored", "Flags: few cases."]),
    "binary diagnose": (lambda: BINARY.horizon.diagnose(outcome="event"), None, ["case"]),
    "diagnose_curve": (lambda: SCORE.auc().horizon.diagnose_curve(), None, ["Without the last"]),
    "label": (SCORE.label, None, ["Censoring weight", "horizon 5"]),
    "each model on its own rows": (
        lambda: BINARY.horizon.auc(outcome="event", by=["model", "site"]),
        None,
        ["cox", "site"],
    ),
    "imputations": (
        lambda: IMPUTED.auc(
            ci=0.95, band=True, pool=[ph.Imputations("imp"), ph.RandomEffects("ward")]
        ),
        None,
        ["Horizon", "cox", "Dotted: the prediction interval."],
    ),
    "imputed curve": (
        lambda: IMPUTED.decision_curve(thresholds=[0.1, 0.2], ci=0.95, pool=ph.Imputations("imp")),
        None,
        ["Net benefit", "horizon 5"],
    ),
    "imputed calibration": (
        lambda: IMPUTED.calibration_curve(smooth=True, ci=0.95, pool=ph.Imputations("imp")),
        None,
        ["Predicted risk", "horizon 5"],
    ),
    "folds": (lambda: SCORE.auc(ci=0.95, pool=ph.Folds("site")), None, ["Horizon", "forest"]),
    "a gate that lacks risks": (
        lambda: PREDICTIONS.remove(pl.col("id") > 100, model="forest").horizon.compare(
            reference="cox", margin=0.01, missing="drop"
        ),
        None,
        ["inconclusive", "0 of 3 comparisons pass."],
    ),
    "a stored table": (
        lambda: pl.DataFrame(
            {"model": ["a", "b"], "horizon": 1.0, "metric": "auc", "estimate": 0.7, "se": 0.01}
            | {"lower": 0.68, "upper": 0.72, "prediction_lower": 0.6, "prediction_upper": 0.8}
            | {"tau": 0.1, "i2": 0.5, "n": 90, "n_cohorts": 3, "n_left_out": 0, "status": "ok"}
        ),
        None,
        ["AUC", "a", "b", "Bars: confidence intervals."],
    ),
    "own table": (
        lambda: pl.DataFrame({"horizon": [1, 2], "metric": "Lift", "estimate": [3, 2]}),
        None,
        ["Lift", "Horizon"],
    ),
}


@pytest.mark.parametrize(("result", "kind", "expected"), CHARTS.values(), ids=CHARTS)
def test_every_result_renders(result, kind, expected):
    assert set(expected) <= set(texts(result().horizon.plot(kind)))


def test_lazy_and_arrow_results_give_the_same_chart():
    result = SCORE.auc()
    expected = result.horizon.plot().to_dict()
    assert result.lazy().horizon.plot().to_dict() == expected
    assert ph.plot(result.to_arrow()).to_dict() == expected


def test_chart_holds_the_estimates():
    result = SCORE.auc(ci=0.95)
    columns = ["model", "horizon", "estimate", "lower", "upper"]
    assert_frame_equal(
        drawn(ph.plot(result)).rename({"x": "horizon"}).select(columns), result.select(columns)
    )


def test_new_metric_needs_no_plot_code(monkeypatch):
    lift = Definition("lift", "Lift over chance", METRICS["auc"].score, reference_value=0.25)
    monkeypatch.setitem(METRICS, "lift", lift)
    chart = SCORE.evaluate("lift").horizon.plot()
    assert "Lift over chance" in texts(chart)
    (line,) = marks(chart, "rule")
    assert "0.25" in line.get("aria-label")


@pytest.mark.parametrize("name", ["a.b", "a[0]", 'a"b', "a'b\\", "^a$", "a:Q", "<b>&"])
def test_names_stay_text(name):
    renamed = PREDICTIONS.with_columns(pl.col("model") + name).rename(
        {"model": f"m {name}", "site": name, "horizon": f"h {name}"}
    )
    result = renamed.horizon.auc(model=f"m {name}", by=name, horizon=f"h {name}", ci=0.95)
    shown = texts(result.horizon.plot(title=name))
    assert {name, f"cox{name}", f"{name} 0", f"{name} 1", "Horizon"} <= set(shown)


@pytest.mark.parametrize("kind", ["horizons", "forest"])
def test_names_cannot_end_the_script_of_a_saved_chart(kind):
    name = "</script><b>"
    result = SCORE.auc(by=pl.lit(name).alias(name)).with_columns(
        pl.col("model") + name, metric=pl.lit(name)
    )
    assert name not in result.horizon.plot(kind, title=name).to_html()


def test_roles_can_be_named():
    result = SCORE.auc(by="site").filter(model="cox").drop("model")
    assert drawn(result.horizon.plot(model="site"))["model"].unique().sort().to_list() == ["0", "1"]

    penalties = BINARY.with_columns(alpha=pl.col("model").str.len_chars()).drop("model")
    result = penalties.horizon.auc(outcome="event", model="alpha", by="site")
    rows = drawn(result.horizon.plot(horizon=None))
    assert set(rows["model"]) == {"3", "6"}
    assert set(rows["panel"]) == {"site 0", "site 1"}


def test_several_columns_name_a_contrast():
    result = PREDICTIONS.with_columns(version=1).horizon.compare(model=["model", "version"])
    assert set(drawn(result.horizon.plot())["model"]) == {"forest, 1 \N{MINUS SIGN} cox, 1"}


def test_stacked_results_need_by():
    nights = pl.concat(SCORE.auc().with_columns(night=night) for night in (1, 2))
    with pytest.raises(ph.HorizonError, match="`by`"):
        nights.horizon.plot()
    assert set(drawn(nights.horizon.plot(by="night"))["panel"]) == {"night 1", "night 2"}


def test_panels_are_in_the_order_of_their_keys():
    result = SCORE.auc(by=(pl.col("id") % 3 * 5).replace(0, None).alias("dose"))
    panels = [text for text in texts(result.horizon.plot()) if text.startswith("dose")]
    assert panels == ["dose 5", "dose 10", "dose (missing)"]


def test_durations_get_a_unit():
    days = PREDICTIONS.with_columns(pl.col("time", "horizon") * timedelta(days=1))
    chart = days.horizon.auc().horizon.plot()
    assert "Horizon (days)" in texts(chart)
    assert set(drawn(chart)["x"]) == {1, 3, 5}
    panels = drawn(days.horizon.decision_curve().horizon.plot())["panel"]
    assert set(panels) == {"horizon 1 day", "horizon 3 days", "horizon 5 days"}


def test_each_repeat_is_a_line():
    repeats = pl.concat(BINARY.with_columns(pl.col("risk") ** k, repeat=k) for k in (1, 2, 3))
    curves = repeats.horizon.calibration_curve(outcome="event", repeat="repeat")
    assert len(marks(curves.horizon.plot(), "line")) == 6


def test_twenty_models_have_distinct_lines():
    chart = ph.simulate(100, models=20).horizon.decision_curve().filter(horizon=3).horizon.plot()
    styles = {(m.get("stroke"), m.get("stroke-dasharray")) for m in marks(chart, "line")}
    assert len(styles) == 20 + 1  # and treating all
    assert texts(chart).count("model_20") == 1


def test_thinning_keeps_the_ends_and_the_area():
    many = ph.simulate(20_000, models=1, horizons=3)
    rows = drawn(many.horizon.roc_curve().horizon.plot())
    assert rows.height <= 402
    assert rows.select("alarms", "sensitivity")[[0, -1]].rows() == [(0, 0), (1, 1)]
    area = (rows["alarms"].diff() * rows["sensitivity"].rolling_mean(2)).sum()
    assert area == pytest.approx(many.horizon.auc()["estimate"].item(), abs=1e-3)


def test_distribution_shows_the_quantiles_of_each_outcome():
    rows = drawn(BINARY.horizon.roc_curve(outcome="event").horizon.plot("distribution"))
    for model, role, median in rows.select("model", "role", "median").rows():
        risks = BINARY.filter(model=model, event=role == "case")["risk"]
        assert median == pytest.approx(risks.quantile(0.5, "lower"), abs=0.005)


SMALL = ph.simulate(20, models=1, horizons=3).horizon
WITH_RISKS = {
    "roc": (SMALL.roc_curve, "roc"),
    "precision-recall": (SMALL.roc_curve, "pr"),
    "part of a curve": (lambda: SMALL.roc_curve().tail(10).head(8), "roc"),
    "distribution": (SMALL.roc_curve, "distribution"),
    "bins of one": (lambda: SMALL.calibration_curve(bins=20), None),
    "smooth": (lambda: SMALL.calibration_curve(smooth=True), None),
    "cut-off": (lambda: SMALL.evaluate("cutoff(count=5)"), None),
    "diagnose": (SMALL.diagnose, None),
    "label": (SMALL.label, None),
}


@pytest.mark.parametrize(("result", "kind"), WITH_RISKS.values(), ids=WITH_RISKS)
def test_chart_keeps_no_exact_risk(result, kind):
    spec = json.dumps(result().horizon.plot(kind).to_dict())
    numbers = [float(number) for number in re.findall(r"\d\.\d+(?:e-\d+)?", spec)]
    for risk in SMALL.label()["risk"]:
        assert all(abs(number - risk) > 1e-7 for number in numbers)


def test_only_listed_thresholds_are_kept():
    assert "threshold" not in drawn(SMALL.roc_curve().horizon.plot()).columns
    listed = SMALL.roc_curve(thresholds=[0.15, 0.5]).horizon.plot()
    assert drawn(listed)["threshold"].to_list() == [0.5, 0.15]


def test_chart_saved_inline_loads_nothing():
    page = SCORE.auc().horizon.plot().to_html(inline=True)
    assert not re.search(r"<(script|link)[^>]* (src|href)=", page)


MONTHS = [date(2024, 12, 1), date(2025, 1, 1), date(2025, 2, 1)]
AXES = {
    "dates": (pl.Series(MONTHS), ["Dec 2024", "Jan 2025", "Feb 2025"]),
    "zoned times": (
        pl.Series([datetime(2025, 3, 9, hour) for hour in (0, 6, 12)]).dt.replace_time_zone(
            "Asia/Tokyo"
        ),
        ["9 Mar 00:00", "9 Mar 06:00", "9 Mar 12:00"],
    ),
    "years": (pl.Series([2023, 2024, 2025]), ["2023", "2024", "2025"]),
    "text": (pl.Series(["a</script>", 'b"', "c\\"]), ["a</script>", 'b"', "c\\"]),
    "enum": (pl.Series(["z", "y", "x"], dtype=pl.Enum(["z", "y", "x"])), ["z", "y", "x"]),
    "a null": (pl.Series([*MONTHS[:2], None]), ["2024-12-01", "2025-01-01", "(missing)"]),
}


@pytest.mark.parametrize(("values", "ticks"), AXES.values(), ids=AXES)
def test_any_key_goes_on_the_axis(values, ticks):
    frame = BINARY.with_columns(month=pl.lit(values).gather(pl.col("id") % 3))
    chart = frame.horizon.auc(outcome="event", by="month", ci=0.95).horizon.plot(x="month")
    shown = texts(chart)
    assert [text for text in shown if text in ticks] == ticks
    assert "month" in shown
    assert len(marks(chart, "line")) == 2


def test_horizons_become_panels_beside_another_axis():
    nights = pl.concat(SCORE.auc().with_columns(night=night) for night in (1, 2))
    rows = drawn(nights.horizon.plot(x="night"))
    assert set(rows["panel"]) == {"horizon 1", "horizon 3", "horizon 5"}
    assert rows.select("x", "estimate").rows() == nights.select("night", "estimate").rows()


SITES = PREDICTIONS.filter(horizon=3).with_columns(site=pl.format("site {}", pl.col("id") % 4))


def test_forest_of_cohorts_with_their_pooled_value():
    pooled = SITES.horizon.auc(ci=0.95, pool=ph.RandomEffects("site"))
    chart = pl.concat(
        [SITES.horizon.auc(ci=0.95, by="site"), pooled], how="diagonal"
    ).horizon.plot()
    labels = ["site 0", "site 1", "site 2", "site 3", "Pooled", "New cohort"]
    assert [text for text in texts(chart) if text in labels] == labels
    for row, columns in (("Pooled", ["estimate", "lower"]), ("New cohort", ["prediction_upper"])):
        assert_frame_equal(drawn(chart).filter(row=row)[columns], pooled[columns])


def test_comparisons_across_cohorts():
    rows = drawn(SITES.horizon.compare(across="site", reference="site 0").horizon.plot())
    assert set(rows["row"]) == {f"site {k} \N{MINUS SIGN} site 0" for k in (1, 2, 3)}
    assert set(rows["model"]) == {"cox", "forest"}

    both = SITES.with_columns(half=pl.col("id") < 150).horizon.compare(across=["site", "half"])
    assert set(drawn(both.horizon.plot())["model"]) == {"cox", "forest"}

    monthly = SITES.with_columns(month=pl.date(2025, 1 + pl.col("id") % 4, 1))
    drift = monthly.horizon.compare(across="month", reference=date(2025, 1, 1)).horizon.plot()
    assert {"Feb 2025", "Apr 2025", "reference 2025-01-01, horizon 3"} <= set(texts(drift))


def test_gate_shows_each_decision():
    gate = SCORE.compare(reference="cox", margin=0.05)
    shown = texts(gate.horizon.plot())
    assert f"{gate['passes'].sum()} of 3 comparisons pass." in shown
    decisions = gate["decision"].str.replace("_", "-").to_list()
    assert [text for text in shown if text in decisions] == decisions


@pytest.mark.parametrize("ci", [0.95, None])
def test_leaderboard_names_the_leaders_and_shows_everyone(ci):
    sweep = ph.simulate(200, models={f"m{k}": k / 20 for k in range(60)}, horizons=3)
    board = sweep.horizon.leaderboard("auc", ci=ci)
    chart = board.horizon.plot()
    named = [text for text in texts(chart) if re.fullmatch(r"m\d+", text)]
    assert named == board.sort("rank", maintain_order=True)["model"][:20].to_list()
    assert len(marks(chart, "symbol")) == 20 + 60


def test_those_not_yet_observed_have_their_own_role():
    cohort = pl.DataFrame(
        {"entry": [0, 0, 0, 4], "time": [1, 5, 6, 7], "event": [1, 0, 1, 0], "risk": 0.5}
    ).with_columns(start=pl.date(2025, 1, 1 + 2 * pl.col("entry")), end=pl.lit(None, pl.Date))
    mature = {"time": ph.Dates("start", "end", date(2025, 1, 10)), "censoring": ph.Mature()}
    designs = [
        ({"entry": "entry", "horizon": 3}, {"case": 1, "control": 2, "not entered": 1}),
        (mature | {"horizon": "5d"}, {"control": 3, "immature": 1}),
    ]
    for options, counts in designs:
        rows = drawn(cohort.horizon.diagnose(**options).horizon.plot())
        assert dict(rows.filter(pl.col("subjects") > 0)["role", "subjects"].rows()) == counts
        assert set(counts) <= set(texts(cohort.horizon.label(**options).horizon.plot()))


def test_metric_with_parameters():
    assert find("ppv(top=0.05)").title in texts(SCORE.evaluate("ppv(top=0.05)").horizon.plot())


def test_subtitle_accounts_for_what_is_not_drawn():
    cut_short = PREDICTIONS.with_columns(
        time=pl.col("time").clip(upper_bound=4), event=pl.col("event") & (pl.col("time") < 4)
    )
    note = "Rows without a value or an interval: follow-up too short in 2."
    assert note in texts(cut_short.horizon.auc().horizon.plot())
    certain = BINARY.with_columns(risk=0.0).horizon.evaluate("log_loss", outcome="event")
    assert "Rows without a value or an interval: infinite in 2." in texts(certain.horizon.plot())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SCORE.plot(), "Score the predictions first"),
        (lambda: SCORE.auc().horizon.plot("roc"), r"Choose from \['horizons', 'forest'\]"),
        (lambda: SCORE.roc_curve().horizon.plot(x="horizon"), "no axis for a key"),
        (lambda: SCORE.auc().horizon.plot(x="month"), "'month', which the frame lacks"),
        (lambda: SCORE.auc().clear().horizon.plot(), "no rows"),
        (lambda: SCORE.auc().horizon.plot(model="learner"), "'learner', which the frame lacks"),
        (lambda: SCORE.auc().horizon.plot(horizon="model"), "a number or a Duration"),
        (lambda: SCORE.roc_curve(thresholds=0.2).horizon.plot("distribution"), "whole ROC"),
        (
            lambda: PREDICTIONS.lazy().with_columns(risk=2).horizon.brier().horizon.plot(),
            r"\[0, 1\]",
        ),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ph.HorizonError, match=message):
        call()


def test_extra_is_loaded_on_use_and_named_when_absent():
    script = """
import sys
import polars_horizon as ph
assert not {"altair", "jinja2", "vl_convert"} & set(sys.modules)
sys.modules["altair"] = None
for call in (ph.plot, lambda frame: ph.report(frame, "unwritten.html")):
    try:
        call(ph.simulate(10))
    except ModuleNotFoundError as error:
        print(error)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.count('pip install ".[plot]"') == 2
