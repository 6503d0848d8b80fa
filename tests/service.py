"""A simulated subscription service: its raw files, and the truth behind them.

Every Monday morning in New York, two versions of a model give each customer's risk of cancelling
within 30 days. In April a price rise doubles the hazard on the basic plan.
"""

import uuid
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl

OPENS, PRICE_RISE, UNTIL = datetime(2025, 1, 1), datetime(2025, 4, 1), date(2025, 6, 4)
ZONE, DAY = "America/New_York", timedelta(days=1)
END = pl.lit(datetime.combine(UNTIL + DAY, datetime.min.time())).dt.replace_time_zone(ZONE)


def _after_opening(days):
    seconds = pl.Series(days * 86400).cast(pl.Int64)
    return pl.lit(OPENS).dt.replace_time_zone(ZONE) + pl.duration(seconds=seconds)


class Service:
    def __init__(self, n=6000):
        self.random = random = np.random.default_rng(0)
        basic, frailty = random.random(n) < 0.5, random.normal(size=n)
        hazard = np.exp(frailty) / np.where(basic, 300, 500)
        joined = random.uniform(-150, 120, n).clip(0)
        left = joined + random.exponential(1 / hazard)
        left -= basic * (left - joined.clip((PRICE_RISE - OPENS).days)).clip(0) / 2
        self.customers = pl.select(
            customer=pl.Series([str(uuid.UUID(bytes=random.bytes(16))) for _ in range(n)]),
            plan=pl.Series(np.where(basic, "basic", "premium")),
            hazard=pl.Series(hazard),
            joined=_after_opening(joined),
            left=_after_opening(left.clip(0, 999)),
        )

    def scores(self, model, noise, delay=timedelta(0)):
        """A model's weekly risks, also for those who left earlier that day, and their outcomes."""
        first = datetime(2025, 1, 6, 5)
        mondays = pl.datetime_range(first, first + 150 * DAY, "1w", time_zone=ZONE, eager=True)
        rows = self.customers.join(mondays.to_frame("at"), how="cross")
        rows = rows.filter(pl.col("at").is_between("joined", "left"))
        # With this shift, a noisy model is still calibrated in the large.
        error = pl.Series(self.random.normal(-(noise**2) / 2, noise, rows.height))
        return rows.with_columns(
            pl.col("at") + delay,
            model=pl.lit(model),
            risk=1 - (-30 * pl.col("hazard") * error.exp()).exp(),
        ).with_columns(cancels=pl.col("left") <= pl.col("at").dt.offset_by("30d"))

    def chance(self, rows, probability):
        return pl.Series(self.random.random(rows.height)) < probability

    def logged(self, scores):
        """The scores as the log has them, in no order."""
        rows = scores.select("customer", "plan", "at", "model", "risk")
        failures = rows.filter(self.chance(rows, 0.05))
        failures = failures.with_columns(pl.col("at") - timedelta(seconds=2), risk=None)
        retries = rows.filter(self.chance(rows, 2 * pl.col("risk")))
        retries = retries.with_columns(pl.col("at") + timedelta(seconds=3), pl.col("risk").sqrt())
        log = pl.concat([rows, failures, retries])
        log = pl.concat([log, log.filter(self.chance(log, 0.03))])
        return log.sample(fraction=1, shuffle=True, seed=0)

    def events(self):
        """In UTC. Some came twice, and some of those after `UNTIL` are still on their way."""
        events = self.customers.select(
            customer_id="customer", cancelled_at=pl.col("left").dt.convert_time_zone("UTC")
        )
        delay = pl.duration(hours=pl.Series(self.random.integers(0, 48, events.height)))
        arrived = (pl.col("cancelled_at") + delay).dt.convert_time_zone(ZONE) < END + 2 * DAY
        events = events.filter(arrived)
        return pl.concat([events, events.filter(self.chance(events, 0.1))])


def mature(scores):
    """The predictions that can be judged: those made before the event, 30 days before the end."""
    return scores.filter(pl.col("at") < pl.col("left"), pl.col("at").dt.offset_by("30d") < END)
