"""From an analysis to HTML."""

from __future__ import annotations

from importlib.metadata import version

import jinja2

from .analysis import Analysis
from .sections import sections


def render(title: str, analysis: Analysis) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("page.html").render(
        title=title,
        sections=sections(analysis),
        versions={name: version(name) for name in ("polars-horizon", "polars")},
    )
