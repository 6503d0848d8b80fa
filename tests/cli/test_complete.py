"""Each argument of the library has a flag or a stated reason, and messages name real flags."""

import ast
import inspect
import re
from collections import defaultdict
from pathlib import Path

import pytest

import polars_horizon as ph
from polars_horizon._base.errors import HorizonError
from polars_horizon._cli import main, messages

# Arguments whose flags have another name than messages give them.
OTHER_FLAGS = {
    ph.report: {"path": "--output", "unit": "--unit-name"},
    ph.Dates: {"until": "--dates"},
    ph.Survival: {"form": "--risk"},
    ph.Bootstrap: {"level": "--ci"},
    ph.Mean: {"columns": "--pool-mean"},
    ph.RandomEffects: {"columns": "--pool-random"},
    ph.Imputations: {"column": "--pool-imputations"},
    ph.Folds: {"fold": "--pool-folds", "runs": "--pool-folds"},
    ph.Uniform: {"start": "--average-times", "end": "--average-times"},
    ph.Piecewise: {"weights": "--average-weights"},
    ph.Discrete: {"weights": "--average-weights"},
}
BY_SEVERAL_FLAGS = {"frame", "censoring", "pool"}
WITHOUT_FLAGS = {
    "a function cannot be typed": ["Continuous", "define_metric"],
    "--metrics takes its text": ["Metric"],
    "it is evaluate with fixed metrics": ["auc", "brier", "concordance", "calibration"],
    "the report draws or lists it": [
        "calibration_curve",
        "roc_curve",
        "decision_curve",
        "diagnose",
    ],
    "it takes a result": ["average", "diagnose_curve", "plot"],
    "it takes or gives Python objects": ["from_arrays", "score", "scorer", "distribute", "label"],
    "it is the demo": ["simulate"],
    "it is about Python's errors": ["HorizonError", "horizon_errors"],
}
EXCUSED = {name for names in WITHOUT_FLAGS.values() for name in names}


@pytest.fixture
def flags(capsys):
    def of(*commands):
        for command in commands:
            with pytest.raises(SystemExit):
                main([command, "--help"])
        return set(re.findall(r"(?m)(?:^  |, )(--[\w-]+)", capsys.readouterr().out))

    return of


@pytest.mark.parametrize("name", [n for n in ph.__all__ if callable(getattr(ph, n))])
def test_every_argument_has_a_flag(flags, name):
    if name in EXCUSED:
        return
    function = getattr(ph, name)
    offered = flags("report" if function is ph.report else "evaluate")
    for argument in inspect.signature(function).parameters.keys() - BY_SEVERAL_FLAGS:
        spellings = {messages.flag(argument), messages.flag(argument, "False")}
        assert {OTHER_FLAGS.get(function, {}).get(argument), *spellings} & offered, argument


def test_messages_name_only_flags_that_exist(flags):
    package, offered = Path(ph.__file__).parent, flags("evaluate", "report")
    layers = ("_input", "_cohort", "_follow_up", "_censoring", "_cells", "_metrics", "_inference")
    paths = [
        path for layer in (*layers, "_results", "_report") for path in package.glob(f"{layer}/*.py")
    ]
    # No command draws this curve with the user's own arguments.
    paths.remove(package / "_results" / "calibration_curve.py")
    for node in (node for path in paths for node in ast.walk(ast.parse(path.read_text("utf-8")))):
        if isinstance(node, ast.Constant) and "{@" in str(node.value):
            error = HorizonError("any", "")
            error.template, error.arguments = node.value, defaultdict(lambda: "by")
            assert set(re.findall(r"--[\w-]+", messages.in_flags(error, {}))) <= offered, node.value
