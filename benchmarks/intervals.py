"""How often 95% intervals hold the truth: `python benchmarks/intervals.py`.

Prints the tables of docs/coverage.md, and exits with 1 if a metric breaks the rule in any cell.
"""

import argparse
import sys

import polars as pl
from simulations.cells import grid
from simulations.rule import run
from simulations.special import SPECIAL


def show(table):
    with pl.Config(
        tbl_formatting="MARKDOWN",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        tbl_rows=-1,
        tbl_cols=-1,
        tbl_width_chars=300,
        fmt_str_lengths=100,
        float_precision=3,
    ):
        print(table, end="\n\n", flush=True)


def summary(rows, factor):
    measured = pl.col("coverage").filter(pl.col("count") >= 100)
    return rows.group_by(factor, maintain_order=True).agg(
        checks=pl.len(),
        given=pl.col("given").mean(),
        median=measured.median(),
        lowest_twentieth=measured.quantile(0.05),
        failing=(pl.col("faults") != "").sum(),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run the cells whose description has this text")
    parser.add_argument("--effort", type=float, default=1, help="scales the numbers of data sets")
    parser.add_argument("--save", help="a Parquet file for every cell's rows")
    arguments = parser.parse_args()

    cells = [cell for cell in grid() if arguments.only in str(cell)]
    rows = pl.concat(run(cell, arguments.effort) for cell in cells)
    if arguments.save:
        rows.write_parquet(arguments.save)
    show(summary(rows, "way"))
    show(summary(rows.sort("events"), "events"))
    failing = rows.filter(pl.col("faults") != "")
    show(failing.select("cell", "metric", "faults", "given", "coverage", "bias", "reason"))
    for simulate in [] if arguments.only else SPECIAL:
        for title, share in simulate(int(1000 * arguments.effort)).items():
            print(f"| {title} | {share:.1%} |")
    sys.exit(not failing.is_empty())
