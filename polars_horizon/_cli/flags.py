"""The commands' flags and their help."""

from __future__ import annotations

from argparse import (
    Action,
    ArgumentParser,
    ArgumentTypeError,
    BooleanOptionalAction,
    Namespace,
    RawDescriptionHelpFormatter,
)
from functools import partial
from pathlib import Path
from typing import Any

from .. import __version__
from .._input.clock import UNITS
from .._input.vocabulary import DEFAULTS
from .._metrics import METRICS
from .messages import flag, without_python
from .output import FORMATS
from .shared import PLAIN_OPTIONS
from .sql import Definition
from .times import moment

_OVERVIEW = """\
examples:
  polars-horizon demo --save predictions.csv
  polars-horizon evaluate predictions.csv --ci
  polars-horizon report predictions.csv -o report.html

Each command has its own --help."""

_INPUT = """\
Without flags, a file has a row for each subject, model and horizon, with the
columns id, time, event, model, horizon and risk. A TIME is a number on the
scale of the time column, or has a unit: 30s, 90min, 12h, 365d, 2w, 6mo, 5y."""

_EVALUATE_EXAMPLES = """\
examples:
  polars-horizon evaluate 'nightly/*.parquet' --by site --ci -o scores.csv
  polars-horizon evaluate long.csv --reference cox --average uniform
  polars-horizon evaluate cohort.csv --risk age mayo --horizon 1 5 --metrics auc
  polars-horizon evaluate cohort.csv --risk cox=s1@1 cox=s5@5 --survival
  polars-horizon evaluate cohort.csv --dates entry death 2024-12-31 --horizon 1y
  polars-horizon evaluate omics.csv --risk 'p_*' --outcome diagnosis --case tumour
  polars-horizon evaluate trial.csv --pool-random site --ci
  polars-horizon evaluate log/ --events churn.csv --on customer --until 2024-12-31 \\
      --reference champion --margin 0.01"""

_REPORT_EXAMPLES = """\
examples:
  polars-horizon report long.csv -o report.html --reference cox --average uniform
  polars-horizon report omics.csv -o report.html --risk early late --outcome tumour"""


def parser() -> ArgumentParser:
    style = partial(ArgumentParser, formatter_class=RawDescriptionHelpFormatter, allow_abbrev=False)
    top = style("polars-horizon", description="Score risk predictions.", epilog=_OVERVIEW)
    top.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = top.add_subparsers(dest="command", required=True, parser_class=style)  # type: ignore[call-overload]

    summary = "Score simulated predictions, to show what a result looks like."
    demo = commands.add_parser("demo", help=summary, description=summary)
    demo.add_argument("--subjects", type=int, default=2000, metavar="N", help="default: 2000")
    demo.add_argument("--seed", type=int, default=0, help="default: 0")
    demo.add_argument(
        "--save", type=Path, metavar="FILE", help="keep the predictions, as .csv or .parquet"
    )
    _overwrite(demo)

    def scoring(name: str, summary: str, usage: str, examples: str) -> ArgumentParser:
        command: ArgumentParser = commands.add_parser(
            name,
            help=summary,
            description=f"{summary}\n\n{_INPUT}",
            usage=f"polars-horizon {name} FILE... {usage}",
            epilog=examples,
        )
        command.add_argument(
            "files", nargs="+", metavar="FILE",
            help="files, folders, quoted globs or URLs, read as one table: CSV, Parquet, Arrow "
            "IPC, Delta, Excel, SAS, Stata or SPSS",
        )  # fmt: skip
        return command

    evaluate = scoring(
        "evaluate", "Print or save a table of scores.", "[flags]", _EVALUATE_EXAMPLES
    )
    _table(evaluate)
    report = scoring(
        "report", "Write an HTML validation report.", "-o FILE [flags]", _REPORT_EXAMPLES
    )
    _report(report)
    for command in (evaluate, report):
        for add_flags in (
            _overwrite,
            _inference,
            _pooling,
            _predictions,
            _outcome,
            _event_log,
            _design,
            _censoring,
            _preparing,
            _reading,
        ):
            add_flags(command)
    return top


class _InOrder(Action):
    """Gathers the values of several flags in one dict, in the order in which they were typed."""

    def __call__(
        self, parser: ArgumentParser, flags: Namespace, values: Any, flag: str | None = None
    ) -> None:
        gathered = getattr(flags, self.dest) or {}
        setattr(flags, self.dest, gathered | {flag: [*gathered.get(flag, []), *values]})


def _separator(text: str) -> str:
    separator = "\t" if text in ("tab", r"\t") else text
    if len(separator.encode()) != 1 or separator in '"\r\n':
        raise ArgumentTypeError(f"{text!r} is no separator. Give one ASCII character, or 'tab'.")
    return separator


def _overwrite(command: ArgumentParser) -> None:
    command.add_argument("--overwrite", action="store_true", help="replace an existing output file")


# The formatter would give each keyword a line, and the flags could not be skimmed.
# fmt: off
def _table(command: ArgumentParser) -> None:
    add = command.add_argument
    add("-o", "--output", type=lambda name: None if name == "-" else Path(name), metavar="FILE",
        help="save as .csv, .json, .parquet or .txt")
    add("--format", choices=list(FORMATS), help="default: by the name of the output, or table")
    add("--metrics", nargs="+", action="extend", metavar="NAME",
        help=f"default: auc brier. Any of {', '.join(METRICS)}, with parameters as in "
        "'ppv(top=0.05)'")
    add("--compare", action="store_true", help="paired differences between all models")
    add("--margin", type=float, metavar="SIZE",
        help="compare, and exit with 3 unless every row is worse by less than this")
    add("--min-coverage", type=float, metavar="SHARE",
        help="with --margin, the share of the reference's subjects that a candidate must score "
        "(default: 0.95)")
    add("--fail-if", action="append", metavar="SQL",
        help="exit with 3 if any row of the result satisfies this, as in 'estimate < 0.7'")
    add("--leaderboard", action="store_true",
        help="rank the models by one metric (default: auc), and say which may be the best")
    add("--band", nargs="*", metavar="KEY",
        help="add a band that is simultaneous over horizons, or over these keys")
    add("--window", type=moment, metavar="TIME",
        help="for incident_auc, how far an event may be from the horizon")


def _report(command: ArgumentParser) -> None:
    add = command.add_argument
    add("-o", "--output", type=Path, metavar="FILE", required=True, help="the HTML file to write")
    add("--metrics", nargs="+", action="extend", metavar="NAME",
        help="the measures of the main table, named as in evaluate")
    add("--title", help="the report's heading")
    add("--unit-name", metavar="WORD",
        help="what to call the unit of plain numbers of time, such as years; converts nothing")
    add("--thresholds", nargs="+", action="extend", type=float, metavar="RISK",
        help="where decision curves are evaluated")


def _inference(command: ArgumentParser) -> None:
    add = command.add_argument_group("intervals, comparisons and averages").add_argument
    add("--ci", nargs="?", type=float, const=0.95, metavar="LEVEL",
        help="confidence intervals, at 0.95 unless a level follows")
    add("--no-ci", action="store_true", help="no intervals in a comparison or a report")
    add("--bootstrap", nargs="?", type=int, const=1000, metavar="N",
        help="percentile intervals, from 1000 replicates unless a number follows")
    add("--seed", type=int, help="fixes the bootstrap (default: 0)")
    add("--reference", nargs="+", metavar="VALUE",
        help="compare with this model (a value for each --model column) or, in evaluate, with "
        "this cohort of --across")
    add("--across", metavar="COLUMN", help="compare these cohorts with each other, for each model")
    add("--average", choices=["uniform", "piecewise", "discrete", "event-weighted"],
        help="average over the horizons")
    add("--average-times", nargs="+", type=moment, metavar="TIME",
        help="the start and end (uniform), the breaks (piecewise) or the horizons (discrete)")
    add("--average-weights", nargs="+", type=float, metavar="WEIGHT",
        help="one for each piece (piecewise) or horizon (discrete)")
    add("--bins", nargs="+", type=float, metavar="N",
        help="for calibration, a number of equal-count bins (default: 10), or their edges")


def _pooling(command: ArgumentParser) -> None:
    group = command.add_argument_group("combining cohorts, in the order typed")
    add = partial(group.add_argument, dest="pool", action=_InOrder, nargs="+", metavar="COLUMN")
    add("--pool-mean", help="the mean over these cohorts, such as landmarks")
    add("--pool-folds", metavar=("FOLD", "RUN"),
        help="the mean over folds of cross-validation, and over its runs")
    add("--pool-imputations", nargs=1, help="Rubin's rules over multiply imputed predictions")
    add("--pool-random",
        help="a random-effects estimate from these independent cohorts, such as centres")
    group.add_argument("--pool-method", choices=["size", "inverse_variance"],
                       help="how --pool-random weighs cohorts (default: size)")


def _predictions(command: ArgumentParser) -> None:
    group = command.add_argument_group("predictions")
    add = group.add_argument
    add("--risk", nargs="+", action="extend", metavar="COLUMN",
        help="higher is riskier (default: risk). Each is COLUMN, a quoted pattern such as 'p_*', "
        "MODEL=COLUMN, COLUMN@TIME for one horizon, or MODEL=COLUMN@TIME")
    add("--survival", action="store_true", help="the --risk columns hold survival probabilities")
    add("--survival-times", nargs="+", type=moment, metavar="TIME",
        help="the --risk columns hold lists: survival curves on this grid")
    add("--levels", nargs="+", metavar="GRADE",
        help="the --risk columns hold these grades, listed from the lowest risk to the highest")
    either = group.add_mutually_exclusive_group().add_argument
    either("--horizon", nargs="+", action="extend", metavar="TIME",
           help="listed horizons, or a column (default: the column horizon)")
    either("--no-horizon", action="store_true", help="concordance over all follow-up")


def _outcome(command: ArgumentParser) -> None:
    group = command.add_argument_group("what happened")
    add, either = group.add_argument, group.add_mutually_exclusive_group().add_argument
    either("--time", metavar="COLUMN", help="length of follow-up (default: time)")
    either("--dates", nargs=3, metavar=("START", "EVENT", "UNTIL"),
           help="date columns, instead of --time and --event; UNTIL may be a date, as 2024-12-31")
    either("--events", nargs="+", action="extend", metavar="FILE",
           help="a table of events, to which a log of predictions is joined")
    either("--outcome", metavar="COLUMN", help="a binary outcome, without time or horizon")
    add("--event", metavar="COLUMN", help="0/1 or true/false, where 0 is censored (default: event)")
    add("--case", metavar="VALUE",
        help="the value of --event or --outcome that counts as 1")
    add("--cause", metavar="VALUE", help="the event of interest; other events compete with it")
    add("--censored", "--non-case", nargs="+", action="extend", metavar="VALUE",
        help="the values that count as 0, with --cause, or with --case if there are several")
    add("--unit", choices=list(UNITS),
        help="the unit of time, entry, horizon and landmark columns that hold plain numbers")


def _event_log(command: ArgumentParser) -> None:
    add = command.add_argument_group("with --events").add_argument
    add("--scored-at", metavar="COLUMN", help="when a prediction was made (default: scored_at)")
    add("--event-at", metavar="COLUMN", help="when an event happened (default: event_at)")
    add("--until", metavar="DATE", help="how far the events are complete, as 2024-12-31")
    add("--every", metavar="PERIOD",
        help="score each model's first prediction for an entity in each period, such as 1d")
    add("--recurring", action=BooleanOptionalAction,
        help="whether an entity is still at risk after an event (default: no, and check that)")
    add("--no-check-feed", action="store_true", help="the events really did stop before --until")


def _design(command: ArgumentParser) -> None:
    group = command.add_argument_group("cohorts and study design")
    group.add_argument("--landmark", nargs="+", action="extend", metavar="TIME",
                       help="listed landmarks, or a column; horizons run from the landmark")
    for name, option in PLAIN_OPTIONS.items():
        default = dict(DEFAULTS)[name]
        text = without_python(option.help).replace("%", "%%")
        form: dict[str, Any] = {"nargs": "+", "action": "extend"} if option.takes_several else {}
        either = group.add_mutually_exclusive_group().add_argument
        either(flag(name), choices=option.choices, metavar=None if option.choices else "COLUMN",
               help=f"{text} (default: {default})" if default else text, **form)
        if default and not option.choices:
            either(flag(name, "None"), action="store_true", help=f"ignore a column called {name}")


def _censoring(command: ArgumentParser) -> None:
    group = command.add_argument_group("censoring (default: Kaplan-Meier; with --events, mature)")
    add, either = group.add_argument, group.add_mutually_exclusive_group().add_argument
    either("--kaplan-meier", action="store_true",
           help="one curve for each cohort, also for calibration, which otherwise groups by risk")
    either("--mature", action="store_true",
           help="score only predictions whose horizon has passed, and weight nobody")
    either("--strata", nargs="+", action="extend", metavar="COLUMN",
           help="a Kaplan-Meier curve for each stratum")
    either("--cox", nargs="+", action="extend", metavar="COLUMN",
           help="a Cox model with these covariates")
    either("--supplied", nargs="+", metavar=("AT_TIME", "AT_HORIZON"),
           help="columns of G(T-) and G(h); for listed horizons, COLUMN@TIME for each")
    add("--by-risk", action="store_true",
        help="a Kaplan-Meier curve for each group of predicted risk, also within --strata")
    add("--censoring-data", nargs="+", metavar="FILE", help="fit Kaplan-Meier on this cohort")


def _preparing(command: ArgumentParser) -> None:
    add = command.add_argument_group("preparing the rows, in this order").add_argument
    add("--join", nargs="+", action="extend", metavar="FILE",
        help="take outcomes from a second table, which has a row for each subject")
    add("--on", nargs="+", action="extend", metavar="COLUMN",
        help="what matches a prediction with --join or --events; OURS=THEIRS if the names differ")
    add("--with", nargs="+", action="extend", type=Definition.parse, metavar="NAME=SQL",
        help="add or replace a column, as in \"month=STRFTIME(at, '%%Y-%%m')\"")
    add("--where", action="append", metavar="SQL",
        help="keep the predictions that satisfy this, as in \"segment <> 'test'\"")


def _reading(command: ArgumentParser) -> None:
    add = command.add_argument_group("reading files").add_argument
    add("--separator", type=_separator, metavar="CHAR",
        help="default: comma, semicolon, tab, | or space, as in the header")
    add("--decimal", choices=[".", ","], metavar="MARK",
        help="the decimal mark, '.' or ','; the other may then separate thousands")
    add("--na", nargs="+", action="extend", metavar="COLUMN=CODE",
        help="what stands for an empty field in one column or, without COLUMN=, in all")
    add("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y, if dates read two ways")
    add("--encoding", help="such as cp1252 or utf-16 (default: UTF-8)")
    add("--sheet", metavar="NAME", help="the sheet to read, in a workbook that has several")
    add("--exact-names", action="store_true",
        help="keep apart groups whose names differ only in case, spaces or a final stop")
# fmt: on
