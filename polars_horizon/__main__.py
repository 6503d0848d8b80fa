"""`python -m polars_horizon`, the same as `polars-horizon`."""

import sys

from ._cli import main

if __name__ == "__main__":
    sys.exit(main())
