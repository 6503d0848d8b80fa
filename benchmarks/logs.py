"""A log of predictions against hand-written Polars: `python benchmarks/logs.py [SUITE ...]`.

Customers are scored on 25 dates, and another table says when they left.
"""

import tempfile
import uuid
from datetime import date, datetime, time, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from memory import in_new_process
from race import check, cost, heading, heading_of_costs, once, row, run, shown, sized, timed

import polars_horizon as ph

DATES = [date(2024, 1, 1) + timedelta(weeks=2 * k) for k in range(25)]
UNTIL = date(2025, 3, 1)
KEYS, HORIZON, TOP = ["segment", "month"], timedelta(days=30), 0.05
METRICS = ["auc", "oe_ratio", f"ppv(top={TOP})"]


def customers(n):
    random = np.random.default_rng(0)
    rate = np.exp(random.normal(size=n)) / 3000
    days = random.exponential(1 / rate).round().clip(0, 9999)
    table = pl.DataFrame({"customer": np.arange(n), "rate": rate, "days": days})
    return table.with_columns(left=pl.lit(DATES[0]) + pl.duration(days="days"))


def events(customers):
    return customers.filter(pl.col("left") <= UNTIL).select("customer", "left")


def write_raw(folder, n):
    """A log with UUIDs, timestamps and a risk at 30 days, in no order within a date."""
    random = np.random.default_rng(1)
    people = customers(n).with_columns(
        customer=pl.Series([str(uuid.UUID(bytes=random.bytes(16))) for _ in range(n)]),
        segment=pl.Series(random.choice(["free", "basic", "pro", "team"], n)),
        left=pl.col("left").dt.combine(time(12)),
    )
    events(people).write_parquet(folder / "events")
    for day in DATES:
        seconds = pl.duration(seconds=pl.Series(random.integers(0, 86400, n)))
        rate = pl.col("rate") * pl.Series(random.lognormal(0, 0.3, n))
        rows = people.select(
            "customer",
            "segment",
            at=datetime.combine(day, time()) + seconds,
            risk=1 - (-30 * rate).exp(),
        )
        rows.sample(fraction=1, shuffle=True, seed=0).write_parquet(folder / f"log_{day}")


def _scan(folder):
    log = pl.scan_parquet(folder / "log_*").with_columns(month=pl.col("at").dt.truncate("1mo"))
    return log, pl.scan_parquet(folder / "events")


def _ours(folder, metrics, ci=None, every=None):
    log, left = _scan(folder)
    churn = ph.EventLog(left, "customer", "at", "left", UNTIL - timedelta(1), every=every)
    return log.horizon.evaluate(metrics, time=churn, horizon="30d", by=KEYS, ci=ci).collect()


def _labelled(folder):
    """Mature predictions and their outcomes. Nothing is checked."""
    (log, left), at = _scan(folder), pl.col("at")
    rows = log.join(left.group_by("customer").min(), "customer", how="left")
    rows = rows.filter((pl.col("left") > at).fill_null(True), at + HORIZON < UNTIL)
    return rows.with_columns(case=(pl.col("left") <= at + HORIZON).fill_null(False))


def _auc_by_hand(folder):
    cases = pl.col("case").sum().cast(pl.Float64)
    wins = pl.col("risk").rank().filter("case").sum() - cases * (cases + 1) / 2
    aucs = _labelled(folder).group_by(KEYS).agg(auc=wins / cases / (pl.len() - cases))
    return aucs.sort(KEYS).collect()["auc"]


def _three_by_hand(folder):
    """The estimates, from a query that also sums their influence values by customer."""
    case, risk, rank, size = pl.col("case"), pl.col("risk"), pl.col("rank"), pl.len()
    cases = case.sum().cast(pl.Float64)
    controls = size - cases
    beaten = rank - risk.rank().over(*KEYS, "case")
    rows = _labelled(folder).with_columns(pl.col("customer").hash(), rank=risk.rank().over(KEYS))
    rows = rows.with_columns(
        beaten=beaten,
        cases=cases.over(KEYS),
        controls=controls.over(KEYS),
        expected=risk.sum().over(KEYS),
    )
    cases, controls, beaten, expected = map(pl.col, ("cases", "controls", "beaten", "expected"))
    flagged = TOP * (cases + controls)
    chosen = (rank - (cases + controls - flagged)).clip(0, 1)
    won = pl.when(case).then(beaten / controls).otherwise(1 - beaten / cases)
    rows = rows.with_columns(
        auc=(case * beaten / cases / controls).sum().over(KEYS),
        oe_ratio=cases / expected,
        ppv=(case * chosen / flagged).sum().over(KEYS),
    )
    influences = {
        "auc": (won - pl.col("auc")) / pl.when(case).then(cases).otherwise(controls),
        "oe_ratio": (case - pl.col("oe_ratio") * risk) / expected,
        "ppv": chosen * (case - pl.col("ppv")) / flagged,
    }
    by_customer = rows.group_by(*KEYS, "customer").agg(
        pl.col(*influences).first(), **{f"se_{name}": v.sum() for name, v in influences.items()}
    )
    result = by_customer.group_by(KEYS).agg(
        pl.col(*influences).first(), pl.col("^se_.*$").pow(2).sum().sqrt()
    )
    return result.sort(KEYS).collect().select(*influences).to_numpy()


def raw_log():
    heading_of_costs("By segment and month, from Parquet: 4 million predictions with UUIDs")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_raw(folder, sized(160_000, 20_000))
        for title, metrics, ci, by_hand in (
            ("AUC", "auc", None, _auc_by_hand),
            ("AUC, O/E and PPV, with clustered intervals", METRICS, 0.95, _three_by_hand),
        ):
            query, peer = partial(_ours, folder, metrics, ci), timed(partial(by_hand, folder))
            plain = timed(query)
            check(title, plain.answer["estimate"], peer.answer, 1e-5)
            cost(title, plain, peer, "hand-written Polars")
            cost("With `every`", timed(partial(query, every="1d")), plain, "the row above")


def _timed_once(folder):
    return once(partial(_ours, folder, "auc", 0.95))


def large_log():
    heading("AUC with intervals, by segment and month", ["Time", "Cores", "Peak memory"])
    with tempfile.TemporaryDirectory() as name:
        in_new_process(write_raw, Path(name), sized(2_000_000, 20_000))
        timing, peak = in_new_process(_timed_once, Path(name))
    title = "50 million predictions with UUIDs, each a subject"
    row(title, shown(timing.seconds), f"{timing.cores:.1f}", f"{peak:.2f} GB")


if __name__ == "__main__":
    run(__doc__, [raw_log, large_log])
