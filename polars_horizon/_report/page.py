"""From an analysis to HTML. The templates hold the page's order and its fixed words."""

from __future__ import annotations

import re
from functools import cache
from importlib.metadata import version
from typing import Any

import jinja2
from altair.utils.schemapi import debug_mode

from .._plot.renderer import Renderer
from .._plot.text import number
from . import concerns, differences, findings, words
from .analysis import Analysis
from .figures import Figures
from .tables import Tables


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for helper in (number, words.counted, words.exact_percent, words.listed, words.quoted):
        templates.filters[helper.__name__] = helper
    templates.globals.update(
        concerns=concerns, differences=differences, findings=findings, version=version
    )
    return templates


def page(title: str, analysis: Analysis, renderer: Renderer) -> str:
    design, arrangement, diagnosis = analysis.design, analysis.arrangement, analysis.diagnosis

    def columns(role: str) -> str:
        return words.quoted(design.subject[name].name for name in design.subject_like(role))

    facts: dict[str, Any] = {
        "design": design,
        "arrangement": arrangement,
        "columns": columns,
        "models": words.names(diagnosis, analysis.model_keys),
        "measures": [metric.name for metric in analysis.main_metrics],
        "level": words.level(analysis),
        "pooled": arrangement.split("pool"),
        "compared": arrangement.split("across"),
        "nouns": words.listed(f"{split.noun}s" for split in arrangement.splits),
        "centres": [column.name for column in arrangement.centres],
        "pools": [type(pool).__name__ for pool in arrangement.everything.pools],
        "imputation": analysis.whole.imputation,
        "needs_recalibration": concerns.miscalibrated(analysis.scores).height > 0,
    }
    if analysis.horizon:
        facts["horizons"] = words.key_values(analysis, diagnosis[analysis.horizon].unique().sort())
    parts = {"tables": Tables(analysis), "figures": Figures(analysis), "renderer": renderer}
    template = _templates().get_template("page.html")
    with debug_mode(False):  # Checking each part of a chart takes longer than drawing it.
        html = template.render(title=title, analysis=analysis, **parts, **facts)
    # A sentence stays on one line, where it can be searched for.
    return re.sub(r"([^>\s])\s*\n\s*", r"\1 ", html).lstrip()
