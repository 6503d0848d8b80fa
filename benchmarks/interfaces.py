"""The ways in that are not a method of a frame."""

import subprocess
import sys

import polars as pl

CELL = ["model", "horizon"]


def expression(metric):
    estimate = pl.col("risk").horizon.score(metric).alias("estimate")
    return lambda long: long.group_by(CELL).agg(estimate).sort(CELL)


def command(source, flags):
    """`polars-horizon evaluate` from Parquet to Parquet, with Python's start."""
    result = source.with_name("result.parquet")
    program = [sys.executable, "-m", "polars_horizon", "evaluate"]
    arguments = [source, *flags.split(), "-o", result, "--overwrite"]
    subprocess.run(program + arguments, check=True, stdout=subprocess.DEVNULL)
    return pl.read_parquet(result)
