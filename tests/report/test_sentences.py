"""What the summary says of studies whose truth is known. `benchmarks/sentences.py` has more."""

import re
from datetime import date

import numpy as np
import polars as pl
import pytest
from report_page import without_figures

import polars_horizon as ph

RISK = pl.col("risk")


@pytest.fixture
def report(tmp_path):
    return lambda frame, **options: without_figures(frame, tmp_path / "report.html", **options)


def study(n, seed=0, censoring=lambda x, site: 0.08, site_effect=0.0):
    """`risk` is the true one at 3 years. `a`, `b` and `c` are equally good, and worse than it."""
    random, site = np.random.default_rng(seed), np.arange(n) % 6
    x = random.normal(size=n) + site_effect * (site - 2.5)
    event_time = random.exponential(10 * np.exp(-x))
    dropout = random.exponential(size=n) / censoring(x, site)
    seen = {"risk": x} | {name: (x + random.normal(size=n)) / 2 for name in "abc"}
    return pl.DataFrame(
        {"id": range(n), "site": site, "time": np.minimum(event_time, dropout)}
        | {"event": event_time <= dropout}
        | {name: -np.expm1(-0.3 * np.exp(value)) for name, value in seen.items()}
    )


def warnings(page):
    return " ".join(page.points("Needs a look"))


def test_who_was_studied_counts_only_the_events_that_are_scored(report):
    cohort = pl.DataFrame(
        {
            "entry": [0, 0, 0, 0, 1, 5, 0],
            "time": [1, 2, 2, 3, 5, 6, 8],
            "event": [1, 1, 0, 0, 1, 1, 0],
            "risk": [0.9, 0.3, 0.5, 0.4, 0.6, 0.2, 0.1],
        }
    )
    summary = report(cohort, horizon=4, unit="years").summary
    assert "7 subjects. By 4 years, 2 of these subjects had the event, 3 were free" in summary
    assert "At 4 years: 2 events, observed risk 28.6% (" in summary
    summary = report(cohort, horizon=4, entry="entry").summary
    assert "2 were free of it, 2 were censored and 1 entered too late to be scored." in summary
    assert "Entry is delayed" in summary


def test_weights_and_clusters_are_named(report):
    cohort = study(600).with_columns(
        w=pl.when("event").then(1).otherwise(5), ward=pl.col("id") % 30
    )
    page = report(cohort, horizon=3, weight="w", cluster="ward")
    assert "600 subjects in 30 clusters" in page.summary
    assert "Sampling weights make the estimates" in page.summary
    risk = cohort.horizon.evaluate("observed_risk", horizon=3, weight="w")["estimate"].item()
    assert f"weighted observed risk {risk:.1%}" in page.summary
    assert "weighted by “w”" in page.text


def test_each_fault_is_found_and_a_right_model_has_none(report):
    logit = (RISK / (1 - RISK)).log()
    models = {"right": RISK, "halved": RISK / 2, "reversed": 1 - RISK, "raised": RISK**0.6}
    models["noise"] = RISK.shuffle(1)
    cohort = study(5000).with_columns(RISK.clip(upper_bound=0.9999))
    found = warnings(report(cohort, risk=models, horizon=3))
    assert "halved predicts too few events at horizon 3 (O/E ratio 2.0" in found
    assert "raised predicts too many events" in found
    assert "reversed ranks subjects the wrong way round" in found
    assert "noise is not clearly better than chance" in found
    assert "right" not in found
    models = {name: 1 / (1 + (-k * logit).exp()) for name, k in {"bold": 1.6, "shy": 0.6}.items()}
    found = warnings(report(cohort, risk=models, horizon=3))
    assert "bold gives risks that are too extreme" in found
    assert "shy gives risks that vary too little" in found
    assert (
        report(cohort, horizon=3).points("Needs a look")[0].startswith("The checks found nothing")
    )


def test_an_interval_that_excludes_one_is_not_passed_over(report):
    cohort, models = study(500), {"right": RISK, "b": "b", "c": "c"}
    ratio = cohort.horizon.evaluate("oe_ratio", horizon=3, ci=0.95)
    models["low"] = RISK * ratio["lower"].item() / 1.005
    found = warnings(report(cohort, risk=models, horizon=3))
    assert re.search(r"low possibly predicts too few events [^)]*, 95% CI 1\.005 to", found)
    assert "right possibly" not in found


def test_each_model_is_charged_with_its_own_centres(report):
    models = {name: RISK / pl.when(site=k).then(3).otherwise(1) for k, name in enumerate("xy")}
    found = warnings(report(study(4000), risk=models, horizon=3, by="site"))
    assert "(0), too few events are predicted for x at" in found
    assert "(1), too few events are predicted for y at" in found


def test_each_model_is_charged_with_its_own_landmarks(report):
    frame = pl.concat(study(600).with_columns(since=k) for k in range(2))
    models = {name: pl.when(since=k).then(0.3).otherwise(RISK) for k, name in enumerate("xy")}
    found = warnings(report(frame, risk=models, horizon=3, landmark="since"))
    assert (
        "the same risk for x at horizon 3 from landmark 0 and also for y at horizon 3 from "
        "landmark 1."
    ) in found


def test_a_lone_event_explains_the_lack_of_an_interval(report):
    cohort = study(200).with_columns(event=pl.col("id") == 0, time=pl.col("id") / 10 + 1)
    assert "because there are too few events or non-events" in warnings(report(cohort, horizon=3))


def test_a_difference_is_clear_by_a_stricter_band(report):
    frame = pl.concat(study(300, seed).with_columns(seed=seed) for seed in range(60))
    options = {"risk": ["a", "risk"], "horizon": 3, "metrics": ["auc", "brier"]}
    frame = frame.with_columns(risk=(RISK + pl.col("b") * 2) / 3)
    clear = {}
    for level in (0.95, 0.97):
        rows = frame.horizon.compare(by="seed", ci=level, band=["model", "metric"], **options)
        clear[level] = set(rows.filter(pl.col("band_lower") * pl.col("band_upper") > 0)["seed"])
    for seeds, is_claimed in [(clear[0.95] - clear[0.97], False), (clear[0.97], True)]:
        page = report(frame.filter(seed=min(seeds)), **options)
        assert ("Compared with" in page.summary) == is_claimed
        assert "clear at 97% confidence, adjusted for 2 comparisons" in page.summary


def test_the_stated_line_recalibrates(report):
    cohort = study(3000).with_columns(risk=RISK.clip(upper_bound=0.999) ** 2)
    found = warnings(report(cohort, horizon=3)).replace("\N{MINUS SIGN}", "-")
    line = re.search(r"An intercept of (\S+) and a slope of (\S+) ", found)
    mended = 1 / (1 + (-float(line[1]) - float(line[2]) * (RISK / (1 - RISK)).log()).exp())
    after = cohort.horizon.evaluate(["oe_ratio", "calibration_slope"], risk=mended, horizon=3)
    assert after["estimate"].to_list() == pytest.approx([1, 1], abs=0.02)


def test_a_small_study_is_not_reassured(report):
    page = report(study(130, seed=2), horizon=3)
    events = study(130, seed=2).filter("event", pl.col("time") <= 3).height
    assert f"fewer than the usual minimum of 100 events at horizon 3 ({events})" in warnings(page)
    assert "Good calibration is not established" in warnings(page)
    assert "found nothing" not in page.summary + report(study(5000), horizon=3, ci=None).summary


def test_the_stated_size_gives_the_stated_precision(report):
    [_, sentence] = report(study(1500), horizon=3).points("Precision")
    sizes = [int(n.replace(",", "")) for n in re.findall(r"about ([\d,]+) subjects", sentence)]
    margins = {"auc": 0.05, "oe_ratio": 0.1, "calibration_slope": 0.1}
    for n, (metric, margin) in zip(sizes, margins.items(), strict=True):
        studies = study(30 * n, seed=1).with_columns(copy=pl.col("id") % 30)
        found = studies.horizon.evaluate(metric, horizon=3, by="copy", ci=0.95)
        assert (found["upper"] - found["lower"]).mean() / 2 == pytest.approx(margin, rel=0.15)


def test_a_useless_rule_is_not_shown_as_useful(report):
    cohort = study(2000)
    models = {"everyone": 0.21 + RISK / 2, "nobody": RISK / 6, "useful": RISK, "harmful": 1 - RISK}
    page = report(cohort, risk=models, horizon=3, thresholds=[0.2, 0.4])
    treat_all = cohort.horizon.decision_curve(horizon=3, thresholds=0.2)["treat_all"].item()
    same = "flags everyone, which is the same as treating all, with a threshold of 20% at horizon 3"
    assert f"everyone {same} (net benefit {treat_all:.3f}," in warnings(page)
    assert "nobody flags nobody, which is the same as treating none" in warnings(page)
    assert "nobody does worse" in warnings(page)
    assert "harmful does worse than the better of treating all and treating none" in warnings(page)
    assert "useful" not in warnings(page)
    assert page.table("Performance,")[0]["Gain in net benefit (threshold 0.2)"].startswith("0.000")
    assert "Compared with nobody, useful has" in page.summary
    assert "a higher net benefit (threshold 0.2)" in page.summary


@pytest.mark.parametrize(
    ("reference", "model", "way"), [("a", "risk", "higher"), ("risk", "a", "lower")]
)
def test_a_difference_runs_as_in_its_table(report, reference, model, way):
    page = report(study(1000), risk=["a", "risk"], horizon=3, reference=reference)
    [row] = page.table("Paired")
    estimate, interval = row["AUC"].split(" ", 1)
    assert (row["Model"], row["p AUC"]) == (model, "<0.001*")
    assert page.points("Between models")[0].startswith(
        f"Compared with {reference}, {model} has a {way} AUC at horizon 3 "
        f"(difference {estimate}, 95% CI {interval})"
    )


def test_a_difference_at_a_landmark_that_is_not_shown(report):
    cohort = study(1500)
    frame = pl.concat(
        cohort.with_columns(since=k / 4, b="risk" if k == 1 else "a") for k in range(5)
    )
    page = report(frame, risk=["a", "b"], horizon=3, landmark="since")
    assert "Detail is for 3 of the 5 landmarks: 0, 0.5 and 1." in page.summary
    assert "b has a higher AUC at horizon 3 from landmark 0.25 (" in page.summary
    starred = [row["heading"] for row in page.table("Paired") if "*" in row["p AUC"]]
    assert starred == ["At horizon 3 from landmark 0.25"]


def test_equal_models_and_subgroups_seldom_differ(report):
    claims = unadjusted = 0
    for seed in range(8):
        page = report(study(600, seed), risk=["a", "b", "c"], horizon=3, across="site")
        claims += "ompared with" in page.summary
        rows = page.table("Paired") + page.table("Each centre minus")
        p_values = [text for row in rows for name, text in row.items() if name.startswith("p ")]
        unadjusted += any(re.match(r"<|0\.0[0-4]", text) for text in p_values)
    # At 5%, three or more of eight have a chance of 0.6%.
    assert claims <= 2
    assert unadjusted >= 5


def test_the_centre_that_is_off_is_named_and_no_other(report):
    frame = study(8000).with_columns(site=pl.col("id") % 40)
    frame = frame.with_columns(RISK / pl.when(site=7).then(3).otherwise(1))
    summary = report(frame, horizon=3, by="site").summary
    assert "In 1 of the 40 centres of “site” (7), too few events are predicted" in summary
    assert "too many" not in summary
    claims = report(frame, horizon=3, across="site").points("Between centres")
    assert claims[0].startswith("Compared with site 0, site 7 has a higher O/E ratio")
    assert claims[1].startswith("No other difference")


CENTRES = study(6000, censoring=lambda x, site: 0.02 + 0.1 * site, site_effect=0.4)


def test_centres_keep_their_own_censoring(report):
    page = report(CENTRES, horizon=3, by="site")
    own = CENTRES.horizon.evaluate(
        ["auc", "oe_ratio"], horizon=3, ci=0.95, censoring=ph.KaplanMeier("site")
    )
    page.check(own)
    assert "predicts too" not in page.summary

    page = report(CENTRES, horizon=3, pool=ph.RandomEffects("site"), metrics=["auc", "weights"])
    assert "Censoring depends" not in page.summary
    assert "Censoring depends" in report(CENTRES, horizon=3, censoring=ph.KaplanMeier()).summary
    largest = CENTRES.horizon.diagnose(horizon=3, by="site")["max_ipcw"]
    shown = [float(row["Largest weight"]) for row in page.table("Censoring weights")]
    assert shown == pytest.approx(largest.to_list(), abs=5e-4)


def test_a_centre_whose_follow_up_is_too_short(report):
    is_cut = (pl.col("site") == 4) & (pl.col("time") > 2)
    frame = CENTRES.with_columns(
        time=pl.when(is_cut).then(2).otherwise("time"), event=pl.col("event") & ~is_cut
    )
    page = report(frame, horizon=3, by="site")
    host = re.search(r"curve in “site” 4\. Where .* share one with (\d)", warnings(page))
    shared = ph.ByRisk(pl.col("site").replace(4, int(host[1])))
    page.check(frame.horizon.auc(horizon=3, ci=0.95, censoring=shared))
    found = warnings(report(frame, horizon=3, pool=ph.RandomEffects("site")))
    assert re.search("1 of the 6 centres is left out of the pooled [^.]*O/E ratio", found)


def test_centres_too_small_for_curves_of_their_own(report):
    frame = study(1200).with_columns(site=pl.col("id") % 300)
    report(frame, horizon=3, by="site").check(frame.horizon.auc(horizon=3, ci=0.95))


@pytest.mark.parametrize("ci", [0.95, None])
def test_weights_follow_the_risk_where_that_matters(report, ci):
    cohort = study(6000, censoring=lambda x, site: 0.15 * np.exp(x))
    page = report(cohort, horizon=3, ci=ci)
    plain, ours = (
        cohort.horizon.evaluate("oe_ratio", horizon=3, censoring=weights)["estimate"].item()
        for weights in (None, ph.ByRisk())
    )
    assert f"moves the O/E ratio at horizon 3 from {plain:.3f} to {ours:.3f}" in page.summary
    page.check(
        cohort.horizon.evaluate(["auc", "oe_ratio"], horizon=3, ci=ci, censoring=ph.ByRisk()),
        "Performance[,.] ",
    )
    assert float(page.table("Performance[,.] ")[0]["Observed / expected"][:5]) == pytest.approx(
        1, abs=0.04
    )


def test_the_remedy_for_dependent_censoring_answers_its_warning(report):
    cohort = study(3000, censoring=lambda x, site: 0.15 * np.exp(x))
    found = warnings(report(cohort, horizon=3, censoring=ph.KaplanMeier()))
    assert "Censoring depends on the predicted risk at horizon 3. censoring=ph.ByRisk()" in found
    assert "Censoring depends" not in warnings(report(cohort, horizon=3, censoring=ph.ByRisk()))


@pytest.mark.parametrize("months", [[1, 6], [1, 2, 3, 6]])
def test_a_log_by_month(report, months):
    cohort = study(1200)
    log = pl.concat(cohort.select("id", "risk", at=pl.date(2025, month, 1)) for month in months)
    events = cohort.select("id", left=pl.date(2025, 1, 2) + pl.duration(days=pl.col("id") // 4))
    churn = ph.EventLog(events, "id", "at", "left", date(2025, 6, 15))
    page = report(log, time=churn, horizon="30d", by="at")
    assert "has not yet passed" in warnings(page)
    assert "fewer than" not in warnings(page)
    assert "Predictions" in page.table("Subjects by")[0]


def test_ordered_categories_from_pandas_keep_their_order(report):
    pd = pytest.importorskip("pandas")
    table = study(600).select("time", "event", "risk").to_pandas()
    table["grade"] = pd.qcut(table.pop("risk"), 3, labels=["low", "medium", "high"])
    ranks = pl.from_pandas(table.assign(grade=table["grade"].cat.codes))
    page = report(table, risk="grade", horizon=3)
    page.check(ranks.horizon.auc("grade", horizon=3, ci=0.95))
