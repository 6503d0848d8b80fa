"""Nothing public is missing from `help` or from the manual."""

import inspect
import re
from pathlib import Path

import polars as pl
import pytest

import polars_horizon as ph
from polars_horizon._input.vocabulary import CHOICES
from polars_horizon._metrics import METRICS

ROOT = Path(ph.__file__).parent.parent
FUNCTIONS = [name for name in ph.__all__ if inspect.isfunction(getattr(ph, name))]
EXPRESSIONS = [name for name in vars(pl.Expr.horizon) if not name.startswith("_")]
PAGES = [page for page in (ROOT / "docs").glob("*.md") if page.name != "contributing.md"]
MANUAL = "".join(page.read_text("utf-8") for page in PAGES)


def named(parameters):
    variable = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return {parameter.name for parameter in parameters if parameter.kind not in variable}


def mentions(text, word):
    return re.search(rf"(?<![\w-]){re.escape(word)}\b", text) is not None


PUBLIC = {name: getattr(ph, name) for name in FUNCTIONS if name != "horizon_errors"}
PUBLIC |= {f"Expr.{name}": getattr(pl.col("x").horizon, name) for name in EXPRESSIONS}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_says_what_is_returned(name):
    assert "Returns:" in PUBLIC[name].__doc__


@pytest.mark.parametrize("name", ph.__all__)
def test_every_option_is_in_help_and_in_the_manual(name):
    public = getattr(ph, name)
    assert mentions(MANUAL, name)
    if name == "HorizonError":
        return
    # The first argument is the data, or all that there is to give.
    _, *options = [*inspect.signature(public).parameters.values()] or [None]
    assert [option for option in named(options) if not mentions(public.__doc__, option)] == []
    assert [option for option in named(options) if not mentions(MANUAL, option)] == []


def test_every_choice_is_in_help_and_in_the_manual():
    for text in (ph.evaluate.__doc__, MANUAL):
        assert [c for choices in CHOICES.values() for c in choices if f'"{c}"' not in text] == []


def test_every_metric_is_in_help_and_has_its_formula_in_the_manual():
    methods = (ROOT / "docs" / "methods.md").read_text("utf-8")
    for text in (ph.evaluate.__doc__ + ph.Metric.__doc__, methods):
        assert [name for name in METRICS if not mentions(text, name)] == []
