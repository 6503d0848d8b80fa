"""Imports run one way only."""

import ast
from pathlib import Path

import polars_horizon

ORDER = [
    *("_base", "_vectors", "_input", "_cohort", "_follow_up", "_censoring", "_cells", "_metrics"),
    *("_inference", "_results", "_expressions", "_arrays", "_distribute", "_simulate", "_plot"),
    *("_report", "_namespace", "__init__", "_cli", "__main__"),
]
ROOT = Path(polars_horizon.__file__).parent


def test_a_layer_imports_only_those_before_it():
    upward = []
    for path in ROOT.rglob("*.py"):
        parts = path.relative_to(ROOT).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                names = [node.module.split(".")[0]] if node.module else [a.name for a in node.names]
                layers = [name if name in ORDER or node.module else "__init__" for name in names]
                upward += [(path, n) for n in layers if ORDER.index(n) > ORDER.index(parts[0])]
    assert upward == []
