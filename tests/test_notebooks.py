from importlib.util import find_spec
from pathlib import Path

import pytest

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")
for library in ("altair", "ipykernel", "lifelines", "sksurv", "survival"):
    if find_spec(library) is None:
        pytest.skip(f"needs {library}, from the notebooks extra", allow_module_level=True)

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))

# Run as a last cell, where a notebook's data have a known answer.
KNOWN_ANSWERS = {
    "monitoring": """
assert alarms.select("segment", pl.col("month").dt.month()).rows() == [
    ("basic", month) for month in (4, 5, 6, 7)
]
assert gate["passes"].all()
"""
}


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook_runs_and_draws(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    assert outputs(notebook) == [], "Notebooks are committed without outputs."
    notebook.cells.append(nbformat.v4.new_code_cell(KNOWN_ANSWERS.get(path.stem, "")))

    nbclient.NotebookClient(notebook, timeout=120).execute(cwd=tmp_path)

    assert [output.text for output in outputs(notebook) if output.get("name") == "stderr"] == []
    assert any(
        "alt." in output.get("data", {}).get("text/plain", "") for output in outputs(notebook)
    )
