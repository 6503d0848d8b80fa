"""Every public method through each way in, beside the peers that give the same numbers."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from pathlib import Path

import logs
import numpy as np
import peers
import polars as pl
from cohorts import Cohort, cohorts
from interfaces import command, expression
from race import contest, eager_and_lazy, heading, sized

import polars_horizon as ph

WAYS = ["Long", "Long, lazy", "Wide", "Expression", "Command line", "Cores"]
CI = {"ci": 0.95}


@dataclass
class Grid:
    """One long frame, its file, and the cohort that it came from if that has a wide form."""

    long: pl.DataFrame
    path: Path
    data: Cohort | None = None

    def __post_init__(self):
        self.long.write_parquet(self.path)

    def race(self, title, query, others=None, *, flags=None, native=None, wide=None, **options):
        calls = [
            *eager_and_lazy(self.long, query),
            self.data and partial(query, self.data.wide, **wide or {"risk": self.data.risk}),
            native and partial(expression(native), self.long),
            flags and partial(command, self.path, flags),
        ]
        contest(title, calls, others, **options)

    def metric(self, name, others=None, *, native=False, ci=False):
        self.race(
            f"`{name}`{' with intervals' * ci}",
            partial(ph.evaluate, metrics=name, **CI if ci else {}),
            others,
            flags=f"--metrics {name}{' --ci' * ci}",
            native=name if native else None,
        )


def methods():
    for n in (500, sized(100_000)):
        heading(f"Every method, {n:,} x 3 x 5", WAYS)
        data = cohorts(4, n // 4, 3, 5, seed=3)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            grid = Grid(data.long_with("site", "entry"), folder / "long.parquet", data)
            for part in (_scores, _ranks, _calibration, _decisions, _tables):
                part(grid, data)
            _curves(data, folder)
            _log(n, folder)
            _outputs(Grid(grid.long, grid.path))


def _scores(grid, data):
    auc, r = partial(ph.auc, **CI), partial(peers.risk_regression, data)
    grid.metric("auc", peers.auc(data), native=True)
    grid.metric("auc", r(), ci=True)
    grid.race("`auc` with a band", partial(auc, band=True), read=itemgetter("band_lower"))
    weighted = partial(ph.auc, average=ph.EventWeighted())
    grid.race("`auc`, event-weighted", weighted, peers.sksurv_mean_auc(data))
    grid.race("`auc`, averaged with an interval", partial(auc, average=ph.Uniform()))
    delayed = partial(auc, entry="entry")
    grid.race("`auc`, delayed entry, intervals", delayed, flags="--metrics auc --entry entry --ci")
    grid.metric("brier", peers.brier(data), native=True)
    grid.metric("brier", r(metric="Brier"), ci=True)
    integrated = peers.sksurv_integrated_brier(data)
    grid.race("`brier`, then `average`", lambda f, **o: ph.average(ph.brier(f, **o)), integrated)


def _ranks(grid, data):
    sklearn = partial(peers.sklearn_weighted, data)
    grid.metric("partial_auc(max_fpr=0.1)", sklearn("roc_auc_score", max_fpr=0.1), native=True)
    grid.metric("sensitivity(threshold=0.2)", sklearn("recall_score", lambda _: 0.2), native=True)
    top = sklearn("precision_score", lambda risk: np.quantile(risk, 0.95))
    grid.metric("ppv(top=0.05)", top, native=True)
    grid.metric("ppv(top=0.05)", ci=True)
    grid.metric("sensitivity(specificity=0.9)", native=True)
    grid.metric("net_benefit(threshold=0.2)", native=True)
    grid.metric("incident_auc(window=0.1)", native=True)
    by_horizon = partial(peers.survival_concordance_by_horizon, data)
    grid.metric("uno_c", by_horizon(["uno_c"]), native=True)
    grid.race("`concordance` with intervals", partial(ph.concordance, **CI), by_horizon(se=True))
    grid.race(
        "`harrell_c`, delayed entry",
        partial(ph.evaluate, metrics="harrell_c", entry="entry"),
        peers.survival_delayed_harrell(data),
        flags="--metrics harrell_c --entry entry",
    )


def _calibration(grid, data):
    grid.race("`calibration`", ph.calibration)
    fits = ["calibration_intercept", "calibration_slope"]
    grid.race(
        "Intercept and slope, with one curve of censoring",
        partial(ph.evaluate, metrics=fits, censoring=ph.KaplanMeier()),
        peers.statsmodels_censored_calibration(data),
        flags=f"--metrics {' '.join(fits)} --kaplan-meier",
    )
    grid.metric("calibration_slope(method=cox)", peers.survival_cox_slope(data))
    grid.metric("calibration_slope(method=pseudo)", peers.statsmodels_pseudo_slope(data))
    grid.metric("e90")
    bins = peers.sksurv_binned(data)
    grid.race("`calibration_curve`", ph.calibration_curve, bins, read=itemgetter("observed"))
    smooth = partial(ph.calibration_curve, smooth=True, **CI)
    grid.race("The same, smooth, with intervals", smooth, read=itemgetter("lower"))


def _decisions(grid, data):
    contrasts = peers.risk_regression(data, table="contrasts")
    grid.race("`compare`", ph.compare, contrasts, flags="--metrics auc --compare")
    across = partial(ph.compare, across="site")
    grid.race("`compare` across 4 sites", across, flags="--metrics auc --across site")
    for pool, flag in ((ph.Mean, "--pool-mean"), (ph.RandomEffects, "--pool-random")):
        query = partial(ph.auc, pool=pool("site"), **CI)
        grid.race(f"`{pool.__name__}` of 4 sites", query, flags=f"--metrics auc --ci {flag} site")
    grid.race("`leaderboard`", ph.leaderboard, flags="--leaderboard")


def _tables(grid, data):
    labels = {"read": itemgetter("ipcw"), "wide": {"horizon": data.horizons}}
    grid.race("`label`", ph.label, peers.sksurv_ipcw(data), **labels)
    roc = peers.sklearn_censored_roc(data)
    grid.race("`roc_curve`", ph.roc_curve, roc, read=itemgetter("sensitivity"))
    grid.race("`decision_curve`", ph.decision_curve, read=itemgetter("net_benefit"))
    grid.race("`diagnose`", ph.diagnose, read=itemgetter("min_g"))
    grid.race(
        "`auc`, then `diagnose_curve`",
        lambda f, **o: ph.diagnose_curve(ph.auc(f, **o)),
        read=itemgetter("average"),
    )


def _curves(data, folder):
    times, last = data.horizons.tolist(), float(data.horizons[-1])
    risk = ph.Survival(data.models, times=times)
    flags = f"--risk {' '.join(data.models)} --survival-times {' '.join(map(str, times))}"
    Grid(data.curves, folder / "curves.parquet").race(
        "`antolini_c`, from Array columns",
        partial(ph.evaluate, metrics="antolini_c", risk=risk, horizon=[last]),
        flags=f"--metrics antolini_c {flags} --horizon {last}",
    )


def _log(n, folder):
    """As many rows as the other frames, of which the latest are immature."""
    customers, until = logs.customers(n * 15 // 50), logs.DATES[-1]
    events = logs.events(customers)
    events.write_parquet(folder / "events.parquet")
    log = pl.concat(logs.scored(customers, day) for day in logs.DATES).drop("time", "event")
    joined = log.join(events, on="customer", how="left")
    joined = joined.filter((pl.col("left") > pl.col("scored_at")).fill_null(True))
    dates = {"time": ph.Dates("scored_at", "left", until), "censoring": ph.Mature()}
    Grid(joined, folder / "joined.parquet").race(
        "`auc` with `ph.Mature`",
        partial(ph.auc, id=["customer", "scored_at"], **dates),
        peers.sklearn_mature(joined, until),
        flags=f"--metrics auc --dates scored_at left {until} --mature --id customer scored_at",
    )
    flags = f"--events {folder / 'events.parquet'} --on customer --event-at left --until {until}"
    Grid(log, folder / "log.parquet").race(
        "`auc` of a `ph.EventLog`, with intervals",
        partial(ph.auc, time=ph.EventLog(events, "customer", "scored_at", "left", until), **CI),
        flags=f"--metrics auc --ci {flags}",
    )


def _outputs(grid):
    """What gives no table of estimates."""
    ipcw = pl.col("time").horizon.ipcw("event", "horizon").over("model")
    by_site = partial(ph.auc, by="site")
    with ThreadPoolExecutor(2) as pool:
        calls = {
            "`ipcw` expression": lambda f: f.with_columns(ipcw),
            "`auc`, then `plot`": lambda f: ph.plot(ph.auc(f)).to_dict(),
            "`report`": lambda f: ph.report(f, grid.path.with_name("report.html")),
            "`distribute`, 4 sites": lambda f: ph.distribute(f, by_site, by="site", executor=pool),
        }
        for title, call in calls.items():
            grid.race(title, call, read=None)
