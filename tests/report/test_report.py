import os
import re
import shutil
import subprocess
from base64 import b64decode
from datetime import date, timedelta
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import altair as alt
import polars as pl
import pytest

import polars_horizon as ph

PREDICTIONS = ph.simulate(200, models=["cox", "forest"], horizons=[1, 3])
AT_THREE = PREDICTIONS.filter(horizon=3).drop("horizon")
COHORT = AT_THREE.filter(model="cox").drop("model")
MARKUP = "</script><img src=x onerror=\"document.title='ran'\">{{ 7 * 7 }}"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


class Page:
    def __init__(self, path):
        self.path, self.html = path, path.read_text(encoding="utf-8")
        self.text = words(self.html)
        self.sections = re.findall(r"<h2>\d+\. (.*?)</h2>", self.html)
        self.summary = words(self.html[self.html.index("<section") : self.html.index("</section")])
        self.pictures = [
            b64decode(text).decode() for text in re.findall(r'base64,(.*?)"', self.html)
        ]
        self.labels = [list(ElementTree.fromstring(svg).itertext()) for svg in self.pictures]

    @property
    def codes(self):
        """Names with underscores, which are for programs."""
        text = " ".join([self.text, *(label for labels in self.labels for label in labels)])
        return re.findall(r"\b[a-z]+_[a-z_]+\b", text)

    def shows(self, result):
        rows = result.select("estimate", "lower", "upper").rows()
        html = self.html.replace("\N{MINUS SIGN}", "-")
        cells = re.findall(r"<td>([-.\d]+) <small>([-.\d]+) to ([-.\d]+)</small>", html)
        shown = [tuple(map(float, cell)) for cell in cells]
        return bool(rows) and all(pytest.approx(row, abs=5e-4) in shown for row in rows)


def words(html):
    return " ".join(unescape(re.sub(r"<style.*?</style>|<[^>]*>", " ", html, flags=re.S)).split())


@pytest.fixture
def report(tmp_path):
    return lambda frame, **options: Page(ph.report(frame, tmp_path / "report.html", **options))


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
        "Decision curves",
        "Discrimination",
        "Over horizons",
        "Comparisons",
        "Methods",
        "Appendix",
    ]
    assert "Left out" not in full.summary
    assert full.codes == []


def test_numbers_are_those_of_the_methods(full):
    score = PREDICTIONS.horizon
    metrics = ["auc", "uno_c", "oe_ratio", "calibration_slope", "net_benefit(threshold=0.3)"]
    assert full.shows(score.evaluate(metrics, ci=0.95))
    assert full.shows(score.brier(ci=0.95, average=ph.Uniform()))
    listed = score.decision_curve(thresholds=0.2, ci=0.95).filter(horizon=3)
    parts = {"estimate": "", "lower": "_lower", "upper": "_upper"}
    assert full.shows(listed.select(**{new: f"net_benefit{end}" for new, end in parts.items()}))


def test_summary_says_who_was_studied(report):
    # Of those still followed, the censorings leave 4/5 at 2, 3/5 at 3 and 3/10 at 6.
    cohort = pl.DataFrame(
        {
            "time": [1, 2, 2, 3, 5, 6, 8],
            "event": [1, 1, 0, 0, 1, 0, 0],
            "risk": [0.9, 0.3, 0.5, 0.4, 0.6, 0.2, 0.1],
        }
    )
    summary = report(cohort, horizon=4, unit="years").summary
    assert "7 subjects, with 3 events over a median follow-up of 6 years." in summary
    assert "At 4 years: 2 events, observed risk 28.6% (" in summary
    assert "There are fewer than 30 events at 4 years." in summary


def test_summary_says_what_differs_and_what_needs_a_look(report):
    cohort = ph.simulate(3000, models=1, horizons=3)
    risk = pl.col("risk")
    models = {"true": risk, "halved": risk / 2, "reversed": 1 - risk}
    summary = report(cohort, risk=models, model=None, reference="true").summary
    auc = cohort.horizon.auc()["estimate"].item()
    assert f"true against reversed: AUC higher by {2 * auc - 1:.3f} (" in summary
    assert "halved against true: Brier score higher by" in summary
    assert "halved predicts too few events at horizon 3" in summary
    assert "reversed ranks subjects the wrong way round" in summary
    assert "true predicts" not in summary


SITES = ph.simulate(900, models=["cox", "forest"], horizons=3).with_columns(
    site=pl.format("centre {}", pl.col("id") % 6), sex=pl.col("id") // 6 % 2
)


def test_many_cohorts_give_the_overall_result_and_a_forest(report):
    page = report(SITES, by="site", across="sex")
    assert "2 cohorts by “sex” and 6 cohorts by “site”" in page.summary
    assert page.shows(SITES.horizon.auc(ci=0.95))
    assert sum({"centre 0", "centre 5", "Overall"} <= set(labels) for labels in page.labels) == 1
    for p_value in SITES.horizon.compare(across="sex", reference=0)["p_value"]:
        assert f"<td>{p_value:.3f}</td>" in page.html


def test_a_miscalibrated_cohort_is_named_and_chance_is_not(report):
    frame = ph.simulate(8000, models=1, horizons=3).with_columns(site=pl.col("id") % 40)
    frame = frame.with_columns(pl.col("risk") / pl.when(site=7).then(2).otherwise(1))
    summary = report(frame, by="site").summary
    assert "Too few events are predicted in 1 of the 40 cohorts of “site”: 7." in summary
    assert "Too many" not in summary


def test_pooled_estimates_lead(report):
    pool = ph.RandomEffects("site")
    page, pooled = report(SITES, pool=pool), SITES.horizon.auc(ci=0.95, pool=pool)
    assert page.shows(pooled)
    for lower, upper in pooled.select("prediction_lower", "prediction_upper").rows():
        assert f"in a new cohort: {lower:.3f} to {upper:.3f}" in page.summary
    assert {"centre 0", "Pooled", "New cohort"} <= set(page.labels[0])
    assert page.codes == []


def test_subjects_in_several_cohorts_are_counted_once(report):
    runs = repeats(COHORT).with_columns(fold=pl.col("id") % 2)
    pool = ph.Mean(["run", "fold"])
    page = report(runs, horizon=3, pool=pool)
    assert "400 predictions for 200 subjects" in page.summary
    assert page.shows(runs.horizon.auc(horizon=3, ci=0.95, pool=pool))


def test_landmarks_are_a_trajectory(report):
    frame = pl.concat(COHORT.with_columns(since=since) for since in range(5))
    page = report(frame, landmark="since", horizon=3, unit="years")
    assert page.sections[1] == "Over landmarks"
    assert "Landmark (years)" in page.labels[0]
    assert page.shows(frame.horizon.auc(landmark="since", horizon=3, ci=0.95))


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
    "an A/B test": (
        AT_THREE.filter((pl.col("model") == "cox") == (pl.col("id") % 2 == 0)),
        {"horizon": 3, "across": "model"},
        "In arm cox there are 100 subjects",
    ),
    "cohorts with different models": (
        SITES.remove(site="centre 0", model="forest"),
        {"by": "site"},
        "The cohorts differ in their models or horizons.",
    ),
    "competing": (
        COHORT.with_columns(event=pl.col("event") * (1 + pl.col("id") % 2)),
        {"horizon": 3, "cause": 2, "controls": "event_free"},
        "are left out of the controls",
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
        "follow-up does not reach the horizon.",
    ),
    "skipped model": (
        AT_THREE.filter((pl.col("model") == "cox") | (pl.col("id") > 0)),
        {"horizon": 3, "missing": "skip_model"},
        "There is no estimate for forest",
    ),
}


@pytest.mark.parametrize(("frame", "options", "expected"), DESIGNS.values(), ids=DESIGNS)
def test_designs(report, frame, options, expected):
    page = report(frame, **options)
    assert expected in page.text
    assert {"Calibration", "Decision curves"} <= set(page.sections)
    assert page.codes == []


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"risk": {"logit": pl.col("risk").log()}, "horizon": 3}, "logit lie outside [0, 1]"),
        ({"horizon": [1, 3]}, "one score serves several"),
        ({"horizon": 3, "landmark": iter([0, 1])}, "one score serves several"),
    ],
)
def test_scores_that_are_not_probabilities(report, options, reason):
    page = report(COHORT, **options)
    assert "Discrimination" in page.sections
    assert "Calibration" not in page.sections
    assert reason in page.summary


def test_without_ids(report):
    page = report(PREDICTIONS.drop("id"), id=None, average=ph.Uniform())
    assert "Comparisons" not in page.sections
    assert "Comparisons and intervals for averages. Without a subject id" in page.summary

    page = report(repeats(COHORT).drop("id"), id=None, horizon=3, repeat="run")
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
def test_many_models_give_a_leaderboard_and_detail_for_the_first(report, frame, options):
    page = report(frame, **options)
    scores = frame.horizon.evaluate(["auc", "brier"], ci=0.95, **options)
    last = scores.filter(metric="auc", horizon=5)
    leaders = sorted(last.top_k(3, by="estimate")["model"])
    assert page.sections[1] == "Leaderboard"
    assert page.shows(last)
    assert page.shows(scores.filter(pl.col("model").is_in(leaders)))
    assert sorted(re.findall(r"m\d", page.summary.split("of the 7 models")[1])) == leaders
    assert "Detail is for only 3 of the 5 horizons: 1, 3 and 5." in page.summary


def test_decision_curves_cover_the_range_of_the_risks(report):
    page = report(COHORT.with_columns(pl.col("risk") / 20), horizon=3)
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


def test_path_is_checked(tmp_path):
    for path in (tmp_path, tmp_path / "absent" / "report.html"):
        with pytest.raises(ph.HorizonError, match="folder that exists"):
            ph.report(PREDICTIONS, path)
