"""Writing a file all at once or not at all."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from shutil import copymode


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary sibling of `path`, which replaces it if the block succeeds."""
    path = path.resolve()  # A link keeps pointing at the file.
    # Not `tempfile`, whose files only their owner may read.
    temporary = path.with_name(f".{token_hex(4)}.{path.name}")
    try:
        if path.exists():
            temporary.touch()
            copymode(path, temporary)
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
