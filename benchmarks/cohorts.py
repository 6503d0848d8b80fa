"""Benchmark data: one cohort, in each of the shapes that the package and its peers take."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl


@dataclass
class Cohort:
    time: np.ndarray
    event: np.ndarray
    horizons: np.ndarray
    risks: np.ndarray  # model x horizon x subject
    extra: dict
    is_from_frame: bool = False

    @cached_property
    def models(self):
        return [f"m{m:04}" for m in range(len(self.risks))]

    @cached_property
    def risk(self):
        """The `risk` argument for the wide frame."""
        return {m: {h: f"{m}_{k}" for k, h in enumerate(self.horizons)} for m in self.models}

    @cached_property
    def scores(self):
        """One column for each model."""
        return [f"{model}_0" for model in self.models]

    @cached_property
    def wide(self):
        columns = {
            f"{model}_{k}": risk
            for model, by_horizon in zip(self.models, self.risks, strict=True)
            for k, risk in enumerate(by_horizon)
        }
        subjects = {"id": np.arange(len(self.time)), "time": self.time, "event": self.event}
        return pl.DataFrame(subjects | self.extra | columns)

    @cached_property
    def curves(self):
        """An Array column of survival probabilities for each model."""
        curves = dict(zip(self.models, 1 - self.risks.transpose(0, 2, 1), strict=True))
        return pl.DataFrame({"time": self.time, "event": self.event} | curves)

    @cached_property
    def long(self):
        return self.long_with()

    def long_with(self, *extra):
        subjects = self.wide.select("id", "time", "event", *extra)
        cells = [
            subjects.with_columns(model=pl.lit(model), horizon=h, risk=self.wide[column])
            for model, columns in self.risk.items()
            for h, column in columns.items()
        ]
        # By way of Arrow, so that no column is a constant that Polars knows about.
        return pl.DataFrame(pl.concat(cells, rechunk=True).to_arrow())

    def read(self, frame):
        """The same arrays, by the quickest way from a wide or a long frame, with no checks."""
        if "risk" in frame:
            frame = self._widened(frame)
        columns = [list(own.values())[: len(self.risks[0])] for own in self.risk.values()]
        risks = [[frame[column].to_numpy() for column in own] for own in columns]
        time, event = frame["time"].to_numpy(), frame["event"].to_numpy()
        return replace(self, time=time, event=event, risks=risks, is_from_frame=True)

    def _widened(self, long):
        """Outcomes are taken from one cell, unless the cells list their subjects differently."""
        cells = long.group_by("model", "horizon").agg("time", "event", "risk")
        cells = cells.sort("model", "horizon")
        times, risks = list(cells["time"]), list(cells["risk"])
        subjects = pl.DataFrame({"time": times[0], "event": cells["event"][0]})
        if not all(times[0].equals(time) for time in times):
            # No two subjects have one time, so it matches them, and faster than an id would.
            orders = [time.to_numpy().argsort() for time in times]
            subjects = subjects[orders[0]]
            risks = [risk.to_numpy()[order] for risk, order in zip(risks, orders, strict=True)]
        names = [column for own in self.risk.values() for column in own.values()]
        return subjects.hstack(pl.DataFrame(dict(zip(names, risks, strict=True))))


def cohort(n, models, horizons, *, seed=0, dropout=1 / 3, last=0.8, tied=False, shared=False):
    """Horizons run over quantiles of follow-up, up to `last`."""
    random = np.random.default_rng(seed)
    x = random.normal(size=n)
    event_time, censoring_time = random.exponential(np.exp(-x)), random.exponential(1 / dropout, n)
    if tied:
        # Events never tie with censorings or horizons, where the peers' conventions differ.
        event_time, censoring_time = (
            np.ceil(event_time * 20) / 20,
            np.ceil(censoring_time * 20) / 20 + 0.02,
        )
    time, event = np.minimum(event_time, censoring_time), event_time <= censoring_time
    at = np.quantile(time, np.linspace(last / 4, last, horizons))
    at = at + (np.arange(horizons) + 1) * 1e-9
    seen = x + 0.5 * random.normal(size=(models, 1 if shared else horizons, n))
    risks = -np.expm1(-at[: seen.shape[1], None] * np.exp(seen)) * 0.999
    extra = {
        "weight": random.uniform(0.5, 2, n),
        "stratum": random.integers(0, 4, n),
        "cause": event * random.choice([1, 1, 2], n),
        **{f"z{k}": random.normal(size=n) for k in range(5)},
        "entry": time * random.uniform(-1, 1, n).clip(0),
    }
    return Cohort(time, event, at, risks.round(2) if tied else risks, extra)


def cohorts(count, size, models, horizons, **options):
    """Cohorts told apart by `site`. The horizons are early, so that small ones reach them all."""
    data = cohort(count * size, models, horizons, last=0.6, **options)
    data.extra["site"] = np.arange(count * size) // size
    return data


def messy(n, models=2, horizons=(90, 180, 365)):
    """A long and a wide frame as registries have them, and the `risk` argument of the wide one.

    Ids are text, two columns name the 4 cohorts, times are whole days and risks have 3 decimals.
    About 5% have their event within a year. Rows are in no order.
    """
    random = np.random.default_rng(5)
    x = random.normal(size=n)
    event_time = np.ceil(random.exponential(11_000 * np.exp(-x)))
    censoring_time = random.integers(1, 1500, n)
    time = np.minimum(event_time, censoring_time)
    subjects = pl.DataFrame(
        {
            "id": [f"patient-{k:08}" for k in random.permutation(n)],
            "region": random.choice(["north", "south"], n),
            "site": random.choice(["clinic", "hospital"], n),
            "time": time.astype(int),
            "event": event_time <= censoring_time,
            "cause": (event_time <= censoring_time) * random.choice([1, 1, 2], n),
            "entry": (time * random.uniform(-1, 1, n).clip(0)).astype(int),
            "weight": random.uniform(0.5, 2, n),
            "family": random.integers(0, n // 2, n),
            "age": random.normal(60, 10, n).round(),
            "start": np.datetime64("2020-01-01") + random.integers(0, 700, n),
        }
    ).with_columns(end=pl.col("start") + pl.duration(days="time"))
    subjects = subjects.with_columns(event_date=pl.when("event").then("end"))
    risk = {f"m{m}": {h: f"m{m}_{h}" for h in horizons} for m in range(models)}
    columns, cells = {}, []
    for model, own in risk.items():
        rate = np.exp(x + 0.5 * random.normal(size=n)) / 11_000
        for h, column in own.items():
            columns[column] = (-np.expm1(-h * rate)).round(3).clip(0.001, 0.999)
            cell = {"model": pl.lit(model), "horizon": h, "risk": columns[column]}
            cells.append(subjects.with_columns(**cell))
    long = pl.concat(cells, rechunk=True).sample(fraction=1, shuffle=True, seed=0)
    return long, subjects.with_columns(**columns), risk
