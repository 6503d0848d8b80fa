"""The examples in the README and the manual run as they stand."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


def scripts(page):
    """A page's blocks run on from each other, except those that are whole scripts."""
    whole = [block for block in blocks(page, "python") if '"__main__"' in block]
    return ["\n".join(block for block in blocks(page, "python") if block not in whole), *whole]


def commands(page):
    lines = "".join(blocks(page, "sh")).splitlines()
    return [shlex.split(line)[1:] for line in lines if line.startswith("polars-horizon ")]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "python") or commands(page)],
    ids=lambda page: page.name,
)
def test_examples_run(page, tmp_path):
    runs = []
    for k, script in enumerate(scripts(page)):
        (tmp_path / f"example_{k}.py").write_text(script, "utf-8")
        runs.append([f"example_{k}.py"])
    for arguments in (*runs, *(["-m", "polars_horizon", *c] for c in commands(page))):
        done = subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
