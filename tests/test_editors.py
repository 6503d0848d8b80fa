"""What Jedi and Pyright show of the public functions."""

import inspect
import json
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import polars_horizon as ph

ROOT = Path(ph.__file__).parent.parent
IMPORTS = "import polars as pl\nimport polars_horizon as ph\n"
FUNCTIONS = [name for name in ph.__all__ if inspect.isfunction(getattr(ph, name))]
METHODS = [name for name in FUNCTIONS if hasattr(pl.DataFrame.horizon, name)]
TABLES = [name for name in METHODS if name not in ("plot", "report")]


def named(parameters):
    variable = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return {parameter.name for parameter in parameters if parameter.kind not in variable}


def arguments(function):
    return named(inspect.signature(function).parameters.values())


@pytest.fixture(scope="module")
def jedi():
    return pytest.importorskip("jedi")


def script(jedi, code):
    project, environment = jedi.Project(ROOT), jedi.InterpreterEnvironment()
    return jedi.Script(IMPORTS + code, project=project, environment=environment)


@pytest.mark.parametrize("name", METHODS)
def test_jedi_shows_the_arguments_and_the_docstring(jedi, name):
    function = getattr(ph, name)
    [shown] = script(jedi, f"ph.{name}(").get_signatures()
    assert named(shown.params) == arguments(function)
    assert shown.docstring(raw=True).splitlines()[0] == function.__doc__.splitlines()[0]


@pytest.mark.parametrize(
    ("call", "result"),
    [
        ("auc(pl.LazyFrame(), horizon=1)", "LazyFrame"),
        ("auc(pl.DataFrame(), horizon=1)", "DataFrame"),
        ("average(pl.LazyFrame())", "LazyFrame"),
        ("report(pl.LazyFrame(), 'page.html')", "Path"),
    ],
)
def test_jedi_knows_the_result(jedi, call, result):
    assert [found.name for found in script(jedi, f"x = ph.{call}\nx").infer()] == [result]


@pytest.mark.parametrize("owner", [pl.DataFrame(), pl.LazyFrame(), pl.col("risk")], ids=type)
def test_a_notebook_shows_the_arguments_of_the_namespace(jedi, owner):
    [shown] = jedi.Interpreter("owner.horizon.auc(", [{"owner": owner}]).get_signatures()
    assert {"horizon", "cause", "outcome"} < named(shown.params)
    assert "Returns:" in shown.docstring(raw=True)


@pytest.mark.skipif(not shutil.which("pyright"), reason="needs Pyright")
def test_pyright_knows_the_arguments_and_the_result(tmp_path):
    calls = [f"ph.{name}(pl.{kind}())" for name in TABLES for kind in ("LazyFrame", "DataFrame")]
    lines = [f"reveal_type({call})" for call in calls]
    lines += [
        "ph.auc(pl.DataFrame(), 'p', ci=0.9, by='site')",
        "ph.auc(pl.DataFrame(), bye='site')",
    ]
    (tmp_path / "use.py").write_text(IMPORTS + "\n".join(lines))
    (tmp_path / "pyrightconfig.json").write_text(json.dumps({"extraPaths": [str(ROOT)]}))
    command = ["pyright", "--outputjson", "--pythonpath", sys.executable]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False).stdout
    *revealed, error = json.loads(report)["generalDiagnostics"]
    types = [found["message"].split('"')[-2] for found in revealed]
    assert types == ["LazyFrame", "DataFrame"] * len(TABLES)
    assert (error["severity"], error["range"]["start"]["line"]) == ("error", len(lines) + 1)
