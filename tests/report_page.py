"""A report as its reader sees it: sentences under their headings, and cells in their places."""

import re
from base64 import b64decode
from html import unescape
from unittest import mock
from xml.etree import ElementTree

import pytest

import polars_horizon as ph
from polars_horizon._plot.text import metric_title


def words(html):
    return " ".join(unescape(re.sub(r"<style.*?</style>|<[^>]*>", " ", html, flags=re.S)).split())


def inside(tag, html):
    return re.findall(rf"<{tag}(?: [^>]*)?>(.*?)</{tag}>", html, flags=re.S)


class Page:
    def __init__(self, path):
        self.path, self.html = path, path.read_text(encoding="utf-8")
        self.text = words(self.html)
        self.sections = re.findall(r"<h2>\d+\. (.*?)</h2>", self.html)
        self.summary = words(inside("section", self.html)[0])
        self.pictures = [
            b64decode(text).decode() for text in re.findall(r'base64,(.*?)"', self.html)
        ]
        self.labels = [list(ElementTree.fromstring(svg).itertext()) for svg in self.pictures]

    @property
    def jargon(self):
        """Words for programs. Advice may name arguments, and nothing else may."""
        prose = words(re.sub("<code>.*?</code>", "", self.html))
        text = " ".join([prose, *(label for labels in self.labels for label in labels)])
        return re.findall(r"\b[a-z]+_[a-z_]+\b|cohort|no variance|None\b(?!:)", text)

    def points(self, heading):
        """The entries of one of the summary's lists."""
        lists = re.findall(rf"<h3>{heading}</h3>(.*?)</ul>", self.html, flags=re.S)
        return [words(entry) for found in lists for entry in inside("li", found)]

    def table(self, caption):
        """The rows of the one table whose caption starts so, by column title and "heading"."""
        start = rf"Table \d+\. {caption}"
        [table] = [t for t in inside("table", self.html) if re.match(start, words(t))]
        titles = [words(title) for title in inside("th", inside("thead", table)[0])]
        titles = [f"p {titles[k - 1]}" if t == "p" else t for k, t in enumerate(titles)]
        rows = []
        for body in inside("tbody", table):
            heading = ""
            for row in inside("tr", body):
                cells = [words(cell) for cell in inside("t[hd]", row)]
                if "rowgroup" in row:
                    [heading] = cells
                else:
                    rows.append({"heading": heading, **dict(zip(titles, cells, strict=True))})
        return rows

    def check(self, result, caption="Performance,", title=metric_title, **keys):
        """Each estimate and interval is in its metric's column, in the row of its model and times.

        `keys` has further titles of columns, each with a format that a row of the result fills.
        """
        assert result.height
        table = self.table(caption)
        if "Model" in table[0] and "model" in result.columns:
            keys.setdefault("Model", "{model}")
        for row in result.iter_rows(named=True):
            patterns = [
                pattern.format(row[key])
                for key, pattern in [
                    ("horizon", r"^At (horizon )?{:g}\b"),
                    ("landmark", r"k {:g}\b"),
                ]
                if key in row
            ]
            [line] = [
                line
                for line in table
                if all(re.search(pattern, line["heading"]) for pattern in patterns)
                and all(line[name] == text.format(**row) for name, text in keys.items())
            ]
            cell = line[title(row["metric"])].replace("\N{MINUS SIGN}", "-")
            scale = 100 if "%" in cell else 1
            shown = [float(text) / scale for text in re.findall(r"-?\d+\.\d+", cell)]
            expected = [row[name] for name in ("estimate", "lower", "upper") if name in row]
            assert shown == pytest.approx(expected, abs=5e-4), row


def without_figures(frame, path, **options):
    """Figures take most of a small report's time."""
    with (
        mock.patch("polars_horizon._plot.renderer.renderer") as renderer,
        mock.patch("polars_horizon._report.page.Figures"),
    ):
        renderer().__enter__().data_url.return_value = ""
        return Page(ph.report(frame, path, **options))
