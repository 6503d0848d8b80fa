"""Charts as SVG. The renderer aborts its process if it cannot start, so it gets one of its own."""

from __future__ import annotations

import json
import sys
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import PIPE, STDOUT, Popen
from typing import Any, NamedTuple

import vl_convert

from .._base.errors import HorizonError
from .canvas import Chart

# It warms up on an empty chart, while the report's numbers are computed.
_PROGRAM = """
import json, sys
sys.path.insert(0, sys.argv[1])
from vl_convert import vegalite_to_svg
vegalite_to_svg({"mark": "point"})
for line in sys.stdin:
    print(json.dumps(vegalite_to_svg(line)), flush=True)
"""


class Renderer(NamedTuple):
    process: Popen[str]

    def data_url(self, chart: Chart) -> str:
        # Below the top level, a chart is out of reach of Altair's theme and data transformer.
        datasets: dict[str, Any] = {}
        context = {"top_level": False, "pre_transform": False, "datasets": datasets}
        spec = chart.to_dict(validate=False, context=context) | {"datasets": datasets}
        # A caption describes the picture. A description of every point would triple its size.
        spec["config"]["aria"] = False
        assert self.process.stdin is not None and self.process.stdout is not None
        with suppress(OSError):  # If the process has ended, its output says why.
            print(json.dumps(spec), file=self.process.stdin, flush=True)
        reason = "no message"
        for line in self.process.stdout:
            if line.startswith('"<svg'):
                return f"data:image/svg+xml;base64,{b64encode(json.loads(line).encode()).decode()}"
            if "Fatal" in line or "Error" in line:
                reason = line.strip("# \n")
        raise HorizonError(
            "renderer_failed",
            "The renderer of the report's figures stopped ({reason}). It reserves over 64 GB of "
            "address space, and uses little of it. If `ulimit -v` limits that, raise the limit "
            "with `ulimit -v unlimited`, or write the report on a machine without one.",
            reason=reason,
        )


@contextmanager
def renderer() -> Iterator[Renderer]:
    command = [sys.executable, "-I", "-c", _PROGRAM, str(Path(vl_convert.__file__).parents[1])]
    process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=STDOUT, text=True, errors="replace")
    try:
        yield Renderer(process)
    finally:
        process.kill()
        process.communicate()
