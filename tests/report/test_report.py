import os
import re
import shutil
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from xml.etree import ElementTree

import altair as alt
import polars as pl
import pytest
from report_page import Page, without_figures

import polars_horizon as ph
from polars_horizon._plot.renderer import renderer

PREDICTIONS = ph.simulate(200, models=["cox", "forest"], horizons=[1, 3])
AT_THREE = PREDICTIONS.filter(horizon=3).drop("horizon")
COHORT = AT_THREE.filter(model="cox").drop("model")
MARKUP = "</script><img src=x onerror=\"document.title='ran'\">{{ 7 * 7 }}"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture(scope="module")
def started():
    """One renderer serves most tests, since starting it takes longer than a small report."""
    with renderer() as running:
        yield running


@pytest.fixture
def report(tmp_path, started, monkeypatch):
    monkeypatch.setattr("polars_horizon._plot.renderer.renderer", lambda: nullcontext(started))
    return lambda frame, **options: Page(ph.report(frame, tmp_path / "report.html", **options))


@pytest.fixture
def text(tmp_path):
    return lambda frame, **options: without_figures(frame, tmp_path / "report.html", **options)


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    frame = PREDICTIONS.with_columns(
        pl.col("model").replace("forest", MARKUP),
        id=pl.format("patient-{}", "id"),
        site=pl.lit(MARKUP),
    )
    path = tmp_path_factory.mktemp("full") / "report.html"
    options = {"by": "site", "average": ph.Uniform(), "thresholds": [0.2, 0.3, 0.4]}
    return Page(frame.lazy().horizon.report(path, title=MARKUP, unit="years", **options))


def test_sections(full):
    assert full.sections == [
        "Summary",
        "Calibration",
        "Net benefit",
        "Discrimination",
        "Over time",
        "Comparisons",
        "Methods",
        "Appendix",
    ]
    assert "Left out" not in full.summary
    assert full.jargon == []


def test_numbers_are_those_of_the_methods(full):
    score = PREDICTIONS.with_columns(pl.col("model").replace("forest", MARKUP)).horizon
    metrics = ["auc", "uno_c", "oe_ratio", "calibration_slope", "brier"]
    # The main table has the middle threshold.
    full.check(score.evaluate([*metrics, "net_benefit_gain(threshold=0.3)"], ci=0.95))
    full.check(score.brier(ci=0.95, average=ph.Uniform()), "Averages")
    full.check(score.compare(["auc", "net_benefit(threshold=0.3)"]), "Paired")
    for name, title in {"net_benefit": "Net benefit", "sensitivity": "Sensitivity"}.items():
        result = score.evaluate(f"{name}(threshold=0.2)", ci=0.95)
        full.check(result, "Treating", {result["metric"][0]: title}.get, Threshold="20%")


def test_only_what_is_asked_for(report, text):
    plain = text(AT_THREE, horizon=3).text
    for term in ("recall", "verage precision", "calibration error", "Largest weight", "Gain in"):
        assert term not in plain
    assert "Net benefit, so the report does not say" in plain

    mean = ph.define_metric("own", lambda risk, case, mass: (mass * risk).sum() / mass.sum())
    metrics = ["average_precision", "ece", mean]
    page = report(AT_THREE, horizon=3, metrics=[*metrics, "weights"])
    titles = ["Average precision", "Expected calibration error", "own"]
    assert list(page.table("Performance,")[0])[2:] == titles
    page.check(AT_THREE.horizon.evaluate(metrics, horizon=3))
    assert "Precision against recall" in page.text
    largest = AT_THREE.horizon.diagnose(horizon=3)["max_ipcw"][0]
    assert page.table("Censoring weights")[0]["Largest weight"] == f"{largest:.3f}"


SITES = ph.simulate(900, models=["cox", "forest"], horizons=3).with_columns(
    site=pl.format("centre {}", pl.col("id") % 6), sex=pl.col("id") // 6 % 2
)


def test_many_centres_give_the_overall_result_a_table_and_a_forest(report):
    page = report(SITES, by="site", across="sex")
    assert "There are 2 subgroups of “sex”. There are 6 centres of “site”." in page.summary
    page.check(SITES.horizon.auc(ci=0.95, censoring=ph.KaplanMeier("site")))
    each = SITES.horizon.evaluate(["auc", "oe_ratio", "calibration_slope"], ci=0.95, by="site")
    page.check(each, "Each centre", Site="{site}", Subjects="{n}", Events="{n_cases}")
    beside = "{site} ({n_cases} / {n})", "{estimate:.3f} ({lower:.3f}, {upper:.3f})"
    for row in each.filter(metric="auc").iter_rows(named=True):
        assert {label.format(**row) for label in beside} <= set(page.labels[1])
    across = SITES.horizon.compare(across="sex", reference=0, censoring=ph.KaplanMeier("site"))
    page.check(across, "Each subgroup minus", Subgroup="sex {sex}")
    assert page.jargon == []


def test_pooled_estimates_lead(report):
    pool = ph.RandomEffects("site")
    page, pooled = report(SITES, pool=pool), SITES.horizon.auc(ci=0.95, pool=pool)
    page.check(pooled)
    for lower, upper in pooled.select("prediction_lower", "prediction_upper").rows():
        assert f"A new centre can expect an AUC of {lower:.3f} to {upper:.3f}" in page.summary
    assert "New centre" in page.labels[0]
    assert page.jargon == []


def test_imputations_within_centres(report):
    frame = repeats(SITES.filter(pl.col("id") < 400)).with_columns(pl.col("run") + 1)
    pool = [ph.Imputations("run"), ph.RandomEffects("site")]
    page = report(frame, pool=pool, thresholds=0.3)
    page.check(frame.horizon.evaluate(["auc", "oe_ratio"], ci=0.95, pool=pool))
    each = frame.horizon.auc(ci=0.95, by="site", pool=pool[0])
    page.check(each, "Each centre", Site="{site}", Subjects="{n}")
    assert "The study has 400 subjects." in page.summary
    assert "2 imputations are combined by Rubin's rules" in page.summary
    assert page.jargon == []


@pytest.mark.parametrize("pool", [ph.Mean(["run", "fold"]), ph.Folds("fold", runs="run")])
def test_subjects_in_several_folds_are_counted_once(text, pool):
    runs = repeats(COHORT).with_columns(fold=pl.col("id") % 2)
    page = text(runs, horizon=3, pool=pool)
    assert "400 predictions for 200 subjects" in page.summary
    assert "has the usual minimum" not in page.summary
    page.check(runs.horizon.auc(horizon=3, ci=0.95, pool=pool))


def test_landmarks_are_a_trajectory(report):
    frame = pl.concat(COHORT.with_columns(landmark=since) for since in range(5))
    page = report(frame, landmark="landmark", horizon=3, unit="years")
    assert "Landmark (years)" in page.labels[-1]
    page.check(frame.horizon.auc(landmark="landmark", horizon=3, ci=0.95), "Performance over")


def test_same_page_from_one_shot_sources_and_under_any_altair_settings(report):
    def once(frame):
        return pl.scan_arrow_c_stream(frame.to_arrow().to_reader())

    def content(frame, data):
        page = report(frame, horizon=3, censoring=ph.KaplanMeier(data=data))
        # Vega numbers its clipping paths throughout a process.
        return page.text, [re.sub(r"clip\d+", "", picture) for picture in page.pictures]

    expected = content(AT_THREE, COHORT)
    with alt.theme.enable("dark"), alt.data_transformers.enable("vegafusion"):
        assert content(once(AT_THREE), once(COHORT)) == expected


def test_holds_no_id_and_refers_to_nothing_outside(full):
    assert "patient-" not in full.html + "".join(full.pictures)
    assert all(
        link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="(.*?)"', full.html)
    )


def test_names_stay_text(full):
    assert MARKUP in full.text
    assert "<img src=x" not in full.html
    for picture in full.pictures:
        tags = {element.tag.split("}")[1] for element in ElementTree.fromstring(picture).iter()}
        assert not tags & {"script", "img", "image", "a"}
    assert any("</script><img" in label for label in full.labels[0])


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
def test_in_a_browser(full, tmp_path):
    # The page forbids scripts, so a frame around it reports what the browser made of it.
    probe = tmp_path / "probe.html"
    probe.write_text(
        f"""<iframe src="{full.path.as_uri()}" width="1000" onload="
            const page = this.contentDocument, pictures = [...page.images];
            document.body.textContent = [
                pictures.length,
                pictures.filter(picture => picture.naturalWidth > 100).length,
                page.documentElement.scrollWidth <= 1000,
                page.title === page.querySelector('h1').textContent && page.title !== 'ran',
            ].join()"></iframe>"""
    )
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--allow-file-access-from-files", f"--user-data-dir={tmp_path / 'profile'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = [CHROMIUM, *flags, "--dump-dom", probe.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert f"<body>{len(full.pictures)},{len(full.pictures)},true,true" in shown


def repeats(frame):
    return pl.concat(frame.with_columns(pl.col("risk") ** (1 + k / 10), run=k) for k in (0, 1))


CHURN = ph.EventLog(
    COHORT.filter("event").select(
        "id", left=pl.date(2025, 1, 2) + pl.duration(days=30) * pl.col("time")
    ),
    on="id",
    scored_at="at",
    event_at="left",
    until=date(2025, 6, 15),
)
GRADE = (pl.col("risk") > 0.2).cast(pl.String).cast(pl.Enum(["false", "true"]))
DESIGNS = {
    "binary": (AT_THREE, {"outcome": "event", "ci": None}, "Binary, from “event”"),
    "delayed entry": (
        COHORT.with_columns(joined=pl.col("time") * (pl.col("id") % 3) / 4),
        {"horizon": 3, "entry": "joined"},
        "Not yet entered",
    ),
    "a log": (
        pl.concat(COHORT.select("id", "risk", at=pl.date(2025, month, 1)) for month in range(1, 6)),
        {"time": CHURN, "horizon": "60d", "by": "at"},
        "Too recent",
    ),
    "a raw log": (
        pl.concat(COHORT.select("id", "risk", at=pl.date(2025, 1, 1)) for _ in range(2)),
        {"time": replace(CHURN, every="1d"), "horizon": "1mo"},
        "first prediction in each period of 1d",
    ),
    "an A/B test": (
        AT_THREE.filter((pl.col("model") == "cox") == (pl.col("id") % 2 == 0)),
        {"horizon": 3, "across": "model"},
        "In arm cox there are 100 subjects",
    ),
    "each model on its own rows": (
        AT_THREE.filter((pl.col("model") == "cox") | (pl.col("id") % 2 == 0)),
        {"horizon": 3, "by": "model"},
        "In arm forest there are 100 subjects",
    ),
    "landmarks that are compared": (
        pl.concat(COHORT.with_columns(since=since) for since in range(2)),
        {"horizon": 3, "landmark": "since", "across": "landmark"},
        "Each landmark minus the reference",
    ),
    "landmarks that are pooled": (
        pl.concat(COHORT.with_columns(since=since) for since in range(2)),
        {"horizon": 3, "landmark": "since", "pool": ph.Mean("landmark")},
        "The estimates are means over the landmarks.",
    ),
    "a centre without a name": (
        SITES.with_columns(pl.col("site").replace("centre 0", None)),
        {"by": "site"},
        "(missing)",
    ),
    "cohorts with different models": (
        SITES.remove(site="centre 0", model="forest"),
        {"by": "site"},
        "The subgroups differ in their models or horizons.",
    ),
    "competing": (
        COHORT.with_columns(event=pl.col("event") * (1 + pl.col("id") % 2)),
        {"horizon": 3, "cause": 2, "controls": "event_free"},
        "are left out of the non-events",
    ),
    "repeats": (repeats(AT_THREE), {"horizon": 3, "repeat": "run"}, "means over “run”"),
    "durations": (
        PREDICTIONS.with_columns(pl.col("time", "horizon") * timedelta(days=1)).rename(
            {"horizon": "lead", "model": "learner"}
        ),
        {"horizon": "lead", "model": "learner", "average": ph.EventWeighted()},
        "1 day and 3 days",
    ),
    "weights, clusters and strata": (
        COHORT.with_columns(w=1 + pl.col("id") % 3, ward=pl.col("id") % 20, sex=pl.col("id") % 2),
        {"horizon": 3, "weight": "w", "cluster": "ward", "censoring": ph.KaplanMeier("sex")},
        "clusters of “ward”",
    ),
    "bootstrap": (COHORT, {"horizon": 3, "ci": ph.Bootstrap(0.9, 20)}, "90% percentile intervals"),
    "no follow-up": (
        COHORT.with_columns(event=False),
        {"horizon": 1000},
        "follow-up is too short.",
    ),
    "skipped model": (
        AT_THREE.filter((pl.col("model") == "cox") | (pl.col("id") > 0)),
        {"horizon": 3, "missing": "skip_model"},
        "There is no estimate for forest",
    ),
}


@pytest.mark.parametrize(("frame", "options", "expected"), DESIGNS.values(), ids=DESIGNS)
def test_designs(report, frame, options, expected):
    page = report(frame, thresholds=0.3, **options)
    assert expected in page.text
    assert {"Calibration", "Net benefit"} <= set(page.sections)
    assert page.jargon == []


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"risk": {"logit": pl.col("risk").log()}, "horizon": 3}, "logit lie outside [0, 1]"),
        ({"risk": GRADE, "horizon": 3}, "grades"),
        ({"horizon": [1, 3]}, "one score serves several"),
        ({"horizon": 3, "landmark": iter([0, 1])}, "one score serves several"),
    ],
)
def test_scores_that_are_not_probabilities(report, options, reason):
    page = report(COHORT, **options)
    assert "Discrimination" in page.sections
    assert "Calibration" not in page.sections
    assert reason in page.summary


def test_without_ids(text):
    page = text(PREDICTIONS.drop("id"), id=None, average=ph.Uniform())
    assert "Comparisons" not in page.sections
    assert "Comparisons and intervals for averages. Without a subject id" in page.summary

    page = text(repeats(COHORT).drop("id"), id=None, horizon=3, repeat="run")
    assert "Intervals. Without a subject id" in page.summary


MANY = ph.simulate(300, models={f"m{k}": (6 - k) / 2 for k in range(7)}, horizons=range(1, 6))
FORMS = {
    "long": (MANY, {}),
    "wide": (
        MANY.pivot("model", index=["id", "time", "event", "horizon"], values="risk")
        .group_by("id", "time", "event")
        .agg(pl.col("^m.$")),
        {"risk": pl.selectors.starts_with("m"), "horizon": range(1, 6)},
    ),
    # It would change if the rows of other models and horizons were left out.
    "an expression of all rows": (MANY, {"risk": pl.col("risk").rank() / (pl.len() + 1)}),
    "a function of all rows": (
        MANY,
        {"risk": pl.col("risk").map_batches(lambda s: s.rank() / (len(s) + 1), pl.Float64)},
    ),
}


@pytest.mark.parametrize(("frame", "options"), FORMS.values(), ids=FORMS)
def test_many_models_give_a_leaderboard_and_detail_for_the_first(text, frame, options):
    page = text(frame, **options)
    scores = frame.horizon.evaluate(["auc", "brier"], ci=0.95, **options)
    last = scores.filter(metric="auc", horizon=5)
    leaders = sorted(last.top_k(3, by="estimate")["model"])
    assert page.sections[1] == "Leaderboard"
    page.check(scores.filter(pl.col("model").is_in(leaders)), "Performance over")
    assert sorted(re.findall(r"m\d", page.summary.split("of the 7 models")[1])) == leaders
    assert "Detail is for 3 of the 5 horizons: 1, 3 and 5." in page.summary


def test_decision_curves_cover_the_range_of_the_risks(report):
    page = report(COHORT.with_columns(pl.col("risk") / 20), horizon=3, thresholds=0.03)
    labels = next(labels for labels in page.labels if "Risk threshold" in labels)
    assert 0.03 <= float(labels[labels.index("Risk threshold") - 1]) <= 0.05


def test_size_does_not_follow_the_subjects(report):
    small, large = (
        len(report(ph.simulate(n, models=1, horizons=3), ci=None).html) for n in (2000, 40_000)
    )
    assert large < 1.2 * small < 1_000_000


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (PREDICTIONS, {"reference": "absent"}, "absent"),
        (PREDICTIONS.clear(), {}, "no predictions"),
        (PREDICTIONS.with_columns(time=-1), {}, "time"),
        (COHORT, {"outcome": "event", "average": ph.Uniform()}, "run over horizons"),
        (PREDICTIONS, {"thresholds": 20}, "threshold 20"),
        (PREDICTIONS, {"across": "absent"}, "absent"),
        (SITES, {"pool": "site"}, "ph.RandomEffects"),
        (PREDICTIONS, {"unit": 365}, "Give a word"),
        (PREDICTIONS, {"ci": 95}, "between 0 and 1"),
    ],
)
def test_bad_input_leaves_the_old_file(tmp_path, frame, options, message):
    path = tmp_path / "report.html"
    path.write_text("old")
    with pytest.raises(ph.HorizonError, match=message):
        ph.report(frame, path, **options)
    assert path.read_text() == "old"


def test_failed_write_leaves_the_old_file_alone(tmp_path, monkeypatch):
    def fill_the_disk(self, text, encoding):
        self.write_bytes(b"half")
        raise OSError("No space left on device")

    path = tmp_path / "report.html"
    path.write_text("old")
    monkeypatch.setattr(Path, "write_text", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        ph.report(COHORT, path, horizon=[1, 3])
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space as Linux does")
def test_a_renderer_that_cannot_start_leaves_the_caller_alive(tmp_path):
    program = """
import resource, sys, polars_horizon as ph
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_AS, (16 << 30, 16 << 30))
try:
    ph.report(ph.simulate(100, models=1, horizons=3), sys.argv[1])
except ph.HorizonError as error:
    print(error)
"""
    command = [sys.executable, "-c", program, tmp_path / "report.html"]
    few_threads = os.environ | {"POLARS_MAX_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, capture_output=True, text=True, check=True, env=few_threads)
    # A later renderer may need less, and then it writes the page.
    assert ("ulimit -v unlimited" in done.stdout) != (tmp_path / "report.html").exists()


def test_path_is_checked(tmp_path):
    for path in (tmp_path, tmp_path / "absent" / "report.html"):
        with pytest.raises(ph.HorizonError, match="folder that exists"):
            ph.report(PREDICTIONS, path)
