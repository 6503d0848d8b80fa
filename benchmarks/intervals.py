"""How often 95% intervals hold the truth: `python benchmarks/intervals.py [SUITE ...]`.

Prints the tables of docs/coverage.md. Every truth is computed without this package.
"""

import argparse

from simulations.calibration import calibration, dependent_censoring
from simulations.decisions import centres, cross_validation, gate, leaderboard, overlapping
from simulations.delayed_entry import delayed_entry
from simulations.discrimination import few_clusters, one_cohort
from simulations.operating_points import operating_points

# What a suite's size counts, and the number of data sets at each size.
SUITES = {
    suite.__name__: (suite, unit, counts)
    for suite, unit, counts in (
        (one_cohort, "Subjects", {50: 2000, 150: 2000, 500: 2000, 2000: 1000}),
        (few_clusters, "Clusters", {3: 1000, 5: 1000, 10: 1000}),
        (operating_points, "Subjects", {500: 2000, 2000: 1000, 10_000: 500}),
        (dependent_censoring, "Subjects", {300: 2000, 3000: 1000, 60_000: 1000}),
        (calibration, "Subjects", {300: 2000, 3000: 1000}),
        (delayed_entry, "Subjects", {300: 2000, 3000: 1000}),
        (overlapping, "Subjects a month", {150: 2000, 600: 1000}),
        (centres, "Centres", {3: 2000, 10: 2000}),
        (cross_validation, "Subjects", {200: 1000, 1000: 1000}),
        (leaderboard, "Models", {2: 2000, 20: 1000, 200: 200}),
        (gate, "Subjects", {150: 2000, 500: 2000, 2000: 2000}),
    )
}


def print_row(title, cells):
    print(f"| {title} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    parser.add_argument("--data-sets", type=int, help="this many at every size")
    arguments = parser.parse_args()
    for name in arguments.suites or SUITES:
        suite, unit, counts = SUITES[name]
        counts = {size: arguments.data_sets or count for size, count in counts.items()}
        results = [suite(count, size) for size, count in counts.items()]
        print(f"\n## `{name}`\n")
        print_row(unit, (f"{size:,}" for size in counts))
        print("|---|" + "--:|" * len(counts))
        print_row("Data sets", (f"{count:,}" for count in counts.values()))
        for title in results[0]:
            print_row(title, (result[title] for result in results))
