import os
import re
import shutil
import subprocess
from base64 import b64decode
from datetime import timedelta
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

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
        self.text = unescape(re.sub(r"<[^>]*>", " ", self.html))
        self.sections = re.findall(r"<h2>\d+\. (.*?)</h2>", self.html)
        self.left_out = unescape("".join(re.findall(r"<aside.*</aside>", self.html, re.DOTALL)))
        self.pictures = [
            b64decode(text).decode() for text in re.findall(r'base64,(.*?)"', self.html)
        ]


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
    return Page(frame.lazy().horizon.report(path, title=MARKUP, by="site", average=ph.Uniform()))


def test_sections(full):
    assert full.sections == [
        "Methods",
        "Cohort",
        "Scores",
        "Averages over horizons",
        "Comparisons",
        "Discrimination",
        "Calibration",
        "Decision curves",
        "Diagnostics",
        "Statuses and flags",
    ]
    assert full.left_out == ""


def test_numbers_are_those_of_the_methods(full):
    score = PREDICTIONS.horizon
    for result in (score.auc(ci=0.95), score.brier(ci=0.95, average=ph.Uniform())):
        for estimate, lower, upper in result.select("estimate", "lower", "upper").rows():
            assert f"{estimate:.3f} <small>{lower:.3f} to {upper:.3f}</small>" in full.html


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
    assert any(
        "</script><img" in text for text in ElementTree.fromstring(full.pictures[0]).itertext()
    )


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


DESIGNS = {
    "binary": (AT_THREE, {"outcome": "event", "ci": None}, "Binary, from “event”"),
    "landmark": (
        pl.concat(COHORT.with_columns(start=start) for start in (0, 1)),
        {"landmark": "start", "horizon": 3},
        "Ineligible",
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
        "1 day, 3 days",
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
        "Follow-up does not reach the horizon.",
    ),
    "skipped model": (
        AT_THREE.filter((pl.col("model") == "cox") | (pl.col("id") > 0)),
        {"horizon": 3, "missing": "skip_model"},
        "incomplete",
    ),
}


@pytest.mark.parametrize(("frame", "options", "expected"), DESIGNS.values(), ids=DESIGNS)
def test_designs(report, frame, options, expected):
    page = report(frame, **options)
    assert expected in page.text
    assert {"Scores", "Calibration", "Decision curves"} <= set(page.sections)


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
    assert page.sections[:4] == ["Methods", "Cohort", "Scores", "Discrimination"]
    assert "Calibration" not in page.sections
    assert reason in page.left_out
    assert "only one model" in page.left_out


def test_without_ids(report):
    page = report(PREDICTIONS.drop("id"), id=None, average=ph.Uniform())
    assert "Comparisons" not in page.sections
    assert "Intervals for averages" in page.left_out

    page = report(repeats(COHORT).drop("id"), id=None, horizon=3, repeat="run")
    assert "<dt>Intervals</dt>" in page.left_out


def test_many_models_and_horizons_say_what_is_shown(report):
    scores = {f"m{k}": pl.col("risk") + pl.col("id") % (k + 1) for k in range(6)}
    page = report(COHORT, risk=scores, horizon=range(1, 12), ci=None)
    assert "each is compared with the first" in page.left_out
    assert "show 1, 3, 5, 7, 9, 11." in page.left_out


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
