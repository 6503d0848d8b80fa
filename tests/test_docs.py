"""The examples in the README and the manual run, and give the output and pictures that are shown.

A `text` block straight after an example is what that example prints. To write a page's output and
pictures anew, run `python tests/test_docs.py PAGE`, and then check that its prose still holds.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(
    r"^```(?P<language>python|sh)\n(?P<code>.*?)^```\n(\n```text\n(?P<output>.*?)^```)?",
    re.DOTALL | re.MULTILINE,
)
END_OF_BLOCK = "\f"


def examples(page):
    return list(EXAMPLE.finditer(page.read_text("utf-8")))


def commands(example):
    lines = example["code"].splitlines()
    return [shlex.split(line)[1:] for line in lines if line.startswith("polars-horizon ")]


def pictures(page):
    names = re.findall(r"!\[[^]]*\]\(([^)]+)\)", page.read_text("utf-8"))
    return [page.parent / name for name in names]


def python(folder, *arguments):
    command = [sys.executable, "-X", "utf8", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return re.sub(r" +$", "", done.stdout, flags=re.MULTILINE)


def script(folder, code):
    (folder / "example.py").write_text(code, "utf-8")
    return python(folder, "example.py")


def run(page, folder):
    """What each example prints. Python blocks run on from each other, except whole scripts."""
    found, printed = examples(page), {}
    in_python = [example for example in found if example["language"] == "python"]
    if chained := [example for example in in_python if '"__main__"' not in example["code"]]:
        code = f"print({END_OF_BLOCK!r}, end='')\n".join(example["code"] for example in chained)
        printed = dict(zip(chained, script(folder, code).split(END_OF_BLOCK), strict=True))
    for example in in_python:
        if example not in printed:
            printed[example] = script(folder, example["code"])
    for example in found:
        if example["language"] == "sh":
            outputs = [python(folder, "-m", "polars_horizon", *c) for c in commands(example)]
            printed[example] = "".join(outputs)
    return {example: printed[example] for example in found if example["output"] is not None}


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda page: page.name)
def test_examples_give_what_is_shown(page, tmp_path):
    for example, printed in run(page, tmp_path).items():
        assert printed == example["output"], f"See the docstring of {Path(__file__).name}."
    assert [path for path in pictures(page) if not (tmp_path / path.name).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, section in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
    ):
        path = page.parent / target if target else page
        assert path.exists()
        if section:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.MULTILINE)
            assert section in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def refresh(page, folder):
    text = page.read_text("utf-8")
    for example, printed in reversed(run(page, folder).items()):
        text = text[: example.start("output")] + printed + text[example.end("output") :]
    page.write_text(text, "utf-8")
    for path in pictures(page):
        shutil.copyfile(folder / path.name, path)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        with TemporaryDirectory() as temporary:
            refresh(Path(name), Path(temporary))
