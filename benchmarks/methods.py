"""Every method through each way in, on messy data, beside the plain AUC."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from cohorts import messy
from race import check, collected, heading, row, shown, sized, timed, times

import polars_horizon as ph

BY = ["region", "site"]
CELL = [*BY, "model", "horizon"]
F1 = ph.define_metric(
    "f1",
    lambda risk, case, mass: (
        2 * (mass * case * (risk >= 0.05)).sum() / (mass * (case + (risk >= 0.05))).sum()
    ),
)


class Method(NamedTuple):
    title: str
    query: Any
    expression: pl.Expr | None = None
    flags: str | None = None
    by: list[str] = BY


def _native(metric, title=None, flags=None, **options):
    query = partial(ph.evaluate, metrics=metric, **options)
    expression = pl.col("risk").horizon.score(metric, **options)
    return Method(title or f"`{metric}`", query, expression, flags)


def _metric(name, ci=None):
    query = partial(ph.evaluate, metrics=name, ci=ci)
    return Method(f"`{name}` with intervals" if ci else f"`{name}`", query)


def _auc(title, flags=None, **options):
    return Method(f"AUC {title}", partial(ph.auc, **options), None, flags)


def _by_calendar(frame, risk, **options):
    """The horizons in months, which differ in length from one subject to the next."""
    risk = {model: pl.concat_arr(*own.values()) for model, own in risk.items()}
    dates = ph.Dates("start", "event_date", "end")
    return ph.auc(frame, risk, time=dates, horizon=["3mo", "6mo", "1y"], **options)


METHODS = [
    _native("auc", "AUC", "--metrics auc"),
    _auc("with intervals", "--metrics auc --ci", ci=0.95),
    _auc("with clustered intervals", ci=0.95, cluster="family"),
    _auc("with a band", ci=0.95, band=True),
    _auc("averaged, with an interval", ci=0.95, average=ph.Uniform()),
    _native("auc", "AUC with sampling weights", weight="weight"),
    _native("auc", "AUC with competing risks", event="cause", cause=1),
    _auc("under `ph.ByRisk`", "--metrics auc --by-risk", censoring=ph.ByRisk()),
    _auc("under `ph.Cox`", censoring=ph.Cox("age")),
    _auc("with `entry`", "--metrics auc --entry entry", entry="entry"),
    _auc("with `entry` and intervals", entry="entry", ci=0.95),
    Method("AUC at calendar horizons", _by_calendar),
    _native("brier"),
    _native("oe_ratio"),
    _native(F1, "F1 by `ph.define_metric`"),
    _native("average_precision"),
    _native("partial_auc(max_fpr=0.1)"),
    _native("net_benefit(threshold=0.05)"),
    _native("ppv(top=0.05)"),
    _metric("ppv(top=0.05)", ci=0.95),
    _native("incident_auc(window=30)"),
    _native("harrell_c"),
    _native("uno_c"),
    _metric("uno_c", ci=0.95),
    _metric("calibration_slope"),
    _metric("calibration_slope(method=cox)"),
    _metric("calibration_slope(method=pseudo)"),
    _metric("ici"),
    Method("`calibration_curve`", ph.calibration_curve),
    Method("The same, smooth, with intervals", partial(ph.calibration_curve, smooth=True, ci=0.95)),
    Method("`roc_curve`", ph.roc_curve),
    Method("`decision_curve`", ph.decision_curve),
    Method("The same, with intervals", partial(ph.decision_curve, ci=0.95)),
    Method("`diagnose`", ph.diagnose),
    Method("`compare`", ph.compare, None, "--metrics auc --compare"),
    Method("`compare` across sites", partial(ph.compare, across="site"), by=["region"]),
    Method("`leaderboard`", ph.leaderboard, None, "--leaderboard"),
    Method("AUC by `ph.RandomEffects`", partial(ph.auc, pool=ph.RandomEffects(BY), ci=0.95), by=[]),
]


def _command(source, flags):
    """`polars-horizon evaluate` from Parquet to Parquet, with Python's start."""
    result = source.with_name("result.parquet")
    program = [sys.executable, "-m", "polars_horizon", "evaluate", source, "--by", *BY]
    arguments = [*flags.split(), "-o", result, "--overwrite"]
    subprocess.run(program + arguments, check=True, capture_output=True)
    return pl.read_parquet(result)


def _on_long(method, long, source):
    """Eager, lazy, as an expression and on the command line, or None where one is not timed."""
    query = partial(method.query, by=method.by)
    calls = [lambda: query(long), lambda: collected(query(long.lazy())), None, None]
    if method.query is _by_calendar:
        calls = [None] * 4  # A horizon column holds durations, which are elapsed time.
    if method.expression is not None:
        calls[2] = lambda: long.group_by(CELL).agg(estimate=method.expression).sort(CELL)
    if method.flags is not None:
        calls[3] = partial(_command, source, method.flags)
    return [timed(call) if call else None for call in calls]


def methods():
    ways = ["Wide", "Long", "Long, lazy", "Expression", "Command line", "1,000 subjects, wide"]
    columns = ["ns a row", "Times the AUC", *ways]
    heading("Each method on messy data of 100,000 x 2 x 3", columns)
    (long, wide, risk), small = messy(sized(100_000, 4000)), messy(1000)[1]
    plain = None
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "long.parquet")
        long.write_parquet(source)
        for method in METHODS:
            query = partial(method.query, risk=risk, by=method.by)
            own, others = timed(partial(query, wide)), _on_long(method, long, source)
            if "estimate" in own.answer:
                for other in filter(None, others):
                    check(method.title, own.answer["estimate"], other.answer["estimate"])
            plain = plain or own
            spent = [own, *others, timed(partial(query, small))]
            cells = (shown(timing.seconds) if timing else "" for timing in spent)
            row(method.title, f"{own.seconds / long.height * 1e9:.0f}", times(own, plain), *cells)
