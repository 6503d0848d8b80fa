"""The command line: flags become arguments, files a frame, and failures one message."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

import polars as pl

from .._base.errors import HorizonError, horizon_errors
from .commands import COMMANDS
from .flags import parser
from .messages import UsageError, in_flags


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    flags = parser().parse_args(argv)
    try:
        with horizon_errors():
            status: int = COMMANDS[flags.command](flags)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would flush again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except HorizonError as error:
        return _fail(in_flags(error, vars(flags)))
    except (UsageError, OSError, ImportError) as error:
        return _fail(str(error))
    except pl.exceptions.PolarsError as error:
        return _fail(str(error).partition("\n")[0])
    return status


def _fail(message: str) -> int:
    print(f"polars-horizon: error: {message}", file=sys.stderr)
    return 1
