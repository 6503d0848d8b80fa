"""Print the tables of docs/benchmarks.md: `python benchmarks/speed.py [SUITE ...]`."""

import compileall
from pathlib import Path

import polars_horizon as ph

if __name__ == "__main__":
    # The process of each large job imports this file, and the peers would add to its memory.
    import logs
    from costs import costs
    from headline import headline, rivals
    from methods import methods
    from race import run
    from scale import scale

    compileall.compile_dir(Path(ph.__file__).parent, quiet=1)  # as installing does
    run(__doc__, [headline, rivals, costs, logs.raw_log, methods, scale, logs.large_log])
