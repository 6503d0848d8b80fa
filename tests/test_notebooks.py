from importlib.util import find_spec
from pathlib import Path

import pytest

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")
for library in ("altair", "ipykernel", "lifelines", "sksurv", "survival"):
    if find_spec(library) is None:
        pytest.skip(f"needs {library}, from the notebooks extra", allow_module_level=True)

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook_runs_and_draws(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    assert outputs(notebook) == [], "Notebooks are committed without outputs."

    nbclient.NotebookClient(notebook, timeout=120).execute(cwd=tmp_path)

    assert [output.text for output in outputs(notebook) if output.get("name") == "stderr"] == []
    assert any(
        "alt." in output.get("data", {}).get("text/plain", "") for output in outputs(notebook)
    )
