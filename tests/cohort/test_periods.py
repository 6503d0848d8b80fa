"""`every`, against choosing each subject's rows in a loop."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from helpers import assert_same, refused, scrambled

import polars_horizon as ph

FIRST, UNTIL, HOUR = datetime(2025, 1, 1), date(2025, 1, 9), timedelta(hours=1)


def tables():
    """Three models that score at any hour and sometimes fail, and events in between."""
    random = np.random.default_rng(0)
    n = 3000
    log = pl.DataFrame(
        {
            "who": [f"c{k}" for k in random.integers(0, 60, n)],
            "at": [FIRST + k * timedelta(minutes=3) for k in random.permutation(n)],
            "model": random.choice(["a", "b", "c"], n),
            "risk": np.where(random.random(n) < 0.2, np.nan, random.random(n)),
        }
    )
    events = pl.DataFrame(
        {
            "customer": [f"c{k}" for k in range(40)],
            "on": [FIRST + k * HOUR for k in random.integers(0, 200, 40)],
        }
    )
    return scrambled(pl.concat([log, log.head(300)]).sort("at")), events


def cleaned(log):
    """A row for each entity, day and model with a risk, all at the latest of their moments."""
    firsts = {}
    for who, at, model, risk in sorted(log.rows(), key=lambda row: row[1]):
        if not np.isnan(risk):
            firsts.setdefault((who, at.date()), {}).setdefault(model, (at, risk))
    rows = [
        (who, max(at for at, _ in models.values()), model, risk)
        for (who, _), models in firsts.items()
        for model, (_, risk) in models.items()
    ]
    return pl.DataFrame(rows, schema=log.schema, orient="row")


def churn(events, **options):
    return ph.EventLog(events, {"who": "customer"}, "at", "on", UNTIL, **options)


@pytest.mark.parametrize("ci", [0.95, ph.Bootstrap(replicates=5)])
@pytest.mark.parametrize("shape", ["long", "wide", "apart"])
def test_each_models_first_risk_from_the_latest_start(shape, ci):
    log, events = tables()
    options = {"horizon": "2d", "ci": ci, "missing": "drop"}
    clean, risk = cleaned(log), "risk"
    if shape == "apart":
        options["by"] = "model"
        clean = pl.concat(cleaned(own) for own in log.partition_by("model"))
    elif shape == "wide":
        risk = ["a", "b", "c"]
        own = {name: pl.when(pl.col("model") == name).then("risk") for name in risk}
        log = log.select("who", "at", **own)
    found = log.horizon.evaluate(risk=risk, time=churn(events, every="1d"), **options)
    expected = clean.horizon.evaluate(time=churn(events), **options)
    assert found["n_cases"].min() > 10
    assert_same(found.drop("n_dropped"), expected.drop("n_dropped"))


def test_labels_are_those_of_the_rows_that_are_scored():
    log, events = tables()
    log = log.filter(model="a").drop_nans().unique().drop("model")
    labels = log.horizon.label(time=churn(events, every="1w"), horizon="2d")
    monday = pl.col("at").dt.truncate("1w")
    firsts = log.filter(pl.col("at") == pl.col("at").min().over("who", monday))
    assert_same(labels, firsts.horizon.label(time=churn(events), horizon="2d"))


def test_refusals():
    log, events = tables()
    options = {"horizon": "2d", "missing": "drop"}
    with refused("different risks at one moment.*time of day"):
        log.cast({"at": pl.Date}).horizon.auc(time=churn(events, every="1d"), **options)
    with refused("Leave out `id`"):
        log.horizon.auc(time=churn(events, every="1d"), id="who", **options)
    for every in ("1m", "0d", "1mo1d", 1):
        with refused("Give a period in one unit"):
            log.horizon.auc(time=churn(events, every=every), **options)
    with refused('score one in each period with `every="1d"`'):
        log.horizon.auc(time=churn(events), by="model", **options)
    with refused('different moments.*`every="1d"`') as caught:
        log.unique().horizon.compare("auc", time=churn(events), **options)
    assert "across" not in str(caught.value)


def test_a_whole_curve_comes_from_the_same_row_as_its_risk():
    log, events = tables()
    curves = ph.Survival(pl.concat_arr(1 - pl.col("risk") / 2, 1 - pl.col("risk")), ["1d", "2d"])
    options = {"risk": curves, "horizon": "2d", "missing": "drop"}
    found = log.horizon.evaluate("antolini_c", time=churn(events, every="1d"), **options)
    expected = cleaned(log).horizon.evaluate("antolini_c", time=churn(events), **options)
    assert_same(found.drop("n_dropped"), expected.drop("n_dropped"))
