"""From the names on the command line to the files, tables and URLs that hold committed data."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from .messages import UsageError

Source = Path | str  # A string is a URL.

# What writers of datasets leave beside the data, and what they have yet to finish.
_LEFTOVER = (
    r"_(SUCCESS|temporary|(common_|spark_)?metadata|(started|committed)_[^/]+)|__magic[^/]*"
    r"|_tmp\.[^/]*|[^/]*(\._COPYING_|\.inprogress|_\$folder\$)|~\$[^/]*"
)
NOT_DATA = rf"\.[^/]*|{_LEFTOVER}"


def find_sources(patterns: Sequence[str]) -> list[Source]:
    """What names, folders and globs stand for. A file that is named twice is read once."""
    _refuse_expanded_leftovers(patterns)
    sources: dict[Source, Source] = {}
    for pattern in patterns:
        if re.match(r"\w+://", pattern):
            sources[pattern] = pattern
            continue
        found = [file for path in _matches(pattern) for file in _files_in(path)]
        if not found:
            raise UsageError(f"No file matches {pattern!r}. Check the name and the folder.")
        sources |= {file.resolve(): file for file in found}
    _refuse_parts_of_tables(path for path in sources if isinstance(path, Path))
    return list(sources.values())


def is_delta_table(path: Path) -> bool:
    return (path / "_delta_log").is_dir()


def _matches(pattern: str) -> list[Path]:
    if Path(pattern).exists():
        return [Path(pattern)]
    # `Path.glob` takes no absolute pattern.
    paths = map(Path, sorted(glob.glob(pattern, recursive=True)))  # noqa: PTH207
    spelled_out = set(Path(pattern).parts)
    return [
        path
        for path in paths
        if not any(re.fullmatch(NOT_DATA, part) for part in set(path.parts) - spelled_out)
    ]


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir() or is_delta_table(path):
        return [path]
    children = [c for c in path.iterdir() if not re.fullmatch(NOT_DATA, c.name)]
    return [file for child in sorted(children) for file in _files_in(child)]


def _refuse_expanded_leftovers(names: Sequence[str]) -> None:
    """A glob that the shell expands arrives as names, of which none may be skipped unasked."""
    leftovers = [n for n in names if any(re.fullmatch(_LEFTOVER, p) for p in Path(n).parts)]
    if 0 < len(leftovers) < len(names):
        raise UsageError(
            f"{leftovers[0]} is not committed data. To skip such files, name the dataset's "
            "folder, or put the glob in quotes."
        )


def _refuse_parts_of_tables(paths: Iterable[Path]) -> None:
    for table in filter(is_delta_table, {folder for path in paths for folder in path.parents}):
        raise UsageError(
            f"{table} is a Delta table, whose files also hold replaced and deleted rows. "
            "Name the table's folder, not what is in it."
        )
