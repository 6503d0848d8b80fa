"""Benchmark data: customers who are scored on 25 dates at 2 horizons, and when they left."""

from datetime import date, timedelta

import numpy as np
import polars as pl

DATES = [date(2024, 1, 1) + timedelta(weeks=2 * k) for k in range(25)]
UNTIL = date(2025, 3, 1)


def customers(n):
    random = np.random.default_rng(0)
    rate = np.exp(random.normal(size=n)) / 3000
    days = random.exponential(1 / rate).round().clip(0, 9999)
    table = pl.DataFrame({"customer": np.arange(n), "rate": rate, "days": days})
    return table.with_columns(left=pl.lit(DATES[0]) + pl.duration(days="days"))


def events(customers):
    return customers.filter(pl.col("left") <= UNTIL).select("customer", "left")


def scored(customers, day):
    """One day's predictions, with their outcomes ready in `time` and `event`."""
    return customers.join(pl.DataFrame({"ahead": [30, 60]}), how="cross").select(
        "customer",
        scored_at=day,
        month=day.replace(day=1),
        horizon=pl.duration(days="ahead"),
        risk=1 - (-pl.col("rate") * pl.col("ahead")).exp(),
        time=(pl.min_horizontal("left", UNTIL) - day).clip(timedelta(0)),
        event=pl.col("left") <= UNTIL,
    )
