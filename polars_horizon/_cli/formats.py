"""Each kind of file's wanted columns: as they are stored, or as text that has yet to be read."""

from __future__ import annotations

import re
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import polars as pl

from .._base.extras import extra
from . import statistical, workbooks
from .columns import Wanted, locate, selected
from .csv_text import Text, from_cells, read_text
from .messages import UsageError
from .sources import NOT_DATA, Source

_SCANS = {
    **dict.fromkeys([".parquet", ".pq"], "scan_parquet"),
    **dict.fromkeys([".arrow", ".ipc", ".feather"], "scan_ipc"),
}
_NOT_READ = {
    **dict.fromkeys([".ods", ".xlsb", ".numbers"], "a workbook. Save it as .xlsx or CSV"),
    **dict.fromkeys([".zip", ".bz2", ".xz", ".zst", ".7z"], "compressed. Unpack it, or use gzip"),
    **dict.fromkeys([".rds", ".rda", ".rdata"], "an R data file. In R, save it with `write.csv`"),
    **dict.fromkeys([".pkl", ".pickle", ".joblib"], "a Python pickle. Save it as Parquet"),
    **dict.fromkeys([".npy", ".npz", ".mat", ".h5", ".hdf5"], "a file of arrays. Save it as CSV"),
    **dict.fromkeys([".db", ".sqlite", ".duckdb"], "a database. Export the table as CSV"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "JSON. Save it as Parquet or CSV"),
}
_FILE = "polars_horizon file"


def read(source: Source, wanted: list[Wanted], flags: Namespace) -> pl.LazyFrame | Text:
    suffix = Path(source if isinstance(source, Path) else urlsplit(source).path).suffix.lower()
    if source.is_dir() if isinstance(source, Path) else not suffix:
        return _delta_table(source, wanted)
    if reason := _NOT_READ.get(suffix):
        raise UsageError(f"Cannot read {source}, which is {reason}.")
    if isinstance(source, str):
        return _url(source, suffix, wanted, flags)
    if suffix in _SCANS:
        with _reading(source):
            # Polars would read the folder site=007 as the number 7.
            frame = getattr(pl, _SCANS[suffix])(source, glob=False, hive_partitioning=False)
            return selected(frame, wanted, source)
    if suffix in statistical.READERS:
        with _reading(source, "Check that it is complete, or name its --encoding"):
            return statistical.read(source, wanted, flags).lazy()
    if suffix in (".xlsx", ".xlsm"):
        with _reading(source):
            return workbooks.read(source, wanted, flags)
    return read_text(source, wanted, flags.separator, flags.encoding or "utf-8-sig")


@contextmanager
def _reading(source: Source, remedy: str = "Check that it is complete") -> Iterator[None]:
    try:
        yield
    except (UsageError, ImportError):
        raise
    except Exception as error:  # Each library has errors of its own.
        reason = str(error).partition("\n")[0].rstrip(".")
        raise UsageError(f"Cannot read {source}: {reason}. {remedy}.") from None


def _delta_table(source: Source, wanted: list[Wanted]) -> pl.LazyFrame:
    with extra("delta", "Delta tables"):
        import deltalake  # noqa: F401
    remedy = "Unless it is a Delta table, name its files, as in FOLDER/**/*.parquet"
    with _reading(source, remedy if isinstance(source, str) else "Check its _delta_log"):
        return selected(pl.scan_delta(str(source)), wanted, source)


def _url(url: str, suffix: str, wanted: list[Wanted], flags: Namespace) -> pl.LazyFrame | Text:
    if suffix not in (*_SCANS, ".csv"):
        raise UsageError(f"A URL names Parquet, Arrow IPC, CSV or a Delta table. Download {url}.")
    # Folders above the first wildcard were asked for by name.
    asked_for = len(re.findall(f"/(?:{NOT_DATA})(?=/|$)", url.partition("*")[0]))
    parts = pl.col(_FILE).str.split("/").list.eval(pl.element().str.contains(f"^({NOT_DATA})$"))
    committed = parts.list.sum() <= asked_for
    with _reading(url, "Check the address and your credentials"):
        if suffix in _SCANS:
            scan: Callable[..., pl.LazyFrame] = getattr(pl, _SCANS[suffix])
            frame = scan(url, hive_partitioning=True, include_file_paths=_FILE)
            return selected(frame.filter(committed).drop(_FILE), wanted, url)
        frame = pl.scan_csv(
            url, separator=flags.separator or ",", infer_schema=False, include_file_paths=_FILE
        )
        cells = frame.filter(committed).drop(_FILE).collect()
    header = [re.sub(r"_duplicated_\d+$", "", name) for name in cells.columns]
    return from_cells(url, cells, locate(wanted, header, url), 2, flags.separator or ",")
