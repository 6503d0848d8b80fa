"""The code of docs/recipes.md, against other libraries and known truths."""

import re
from datetime import date, timedelta
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.special import logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sksurv.metrics import brier_score
from sksurv.nonparametric import CensoringDistributionEstimator
from sksurv.util import Surv

import polars_horizon as ph

PAGE = (Path(__file__).parents[1] / "docs" / "recipes.md").read_text("utf-8")
BLOCKS = re.findall(r"^```python\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def page():
    names = {}
    with pl.Config():
        exec("\n".join(BLOCKS), names)
    return SimpleNamespace(**names)


def outcomes(frame):
    return Surv.from_arrays(frame["event"], frame["time"])


def weighted(frame):
    """Who is a case at three years, and scikit-survival's censoring weights."""
    time, y = frame["time"].to_numpy(), outcomes(frame)
    case = y["event"] & (time <= 3)
    followed = CensoringDistributionEstimator().fit(y).predict_proba(np.minimum(time, 3))
    return case, (case | (time > 3)) / followed


def test_recalibration_is_a_weighted_logistic_regression(page):
    rows = page.tuning.horizon.label(censoring=ph.ByRisk())
    fit = LogisticRegression(C=1e15, solver="newton-cholesky", tol=1e-12).fit(
        logit(rows["risk"].to_numpy())[:, None], rows["role"] == "case", rows["ipcw"]
    )
    assert (page.intercept, page.slope) == approx((fit.intercept_[0], fit.coef_[0, 0]), abs=1e-6)

    risk = fit.predict_proba(logit(page.held_out["risk"].to_numpy())[:, None])[:, 1]
    y = outcomes(page.held_out)
    judged = page.judged.filter(model="recalibrated", metric="brier")["estimate"].item()
    assert judged == approx(brier_score(y, y, 1 - risk, 3)[1][0], abs=1e-6)


def test_recalibration_recovers_the_true_risks_of_other_subjects(page):
    assert not set(page.tuning["id"]) & set(page.held_out["id"])
    error = (page.risks["recalibrated"] - pl.col("true_risk")).abs().mean()
    assert page.held_out.select(error).item() < 0.02


def test_youden_and_f1(page):
    case, weight = weighted(page.tuning)
    false, true, cutoffs = metrics.roc_curve(case, page.tuning["risk"], sample_weight=weight)
    assert page.cutoff == cutoffs[np.argmax(true - false)]

    case, weight = weighted(page.held_out)
    given = {
        "y_true": case,
        "y_pred": page.held_out["risk"] >= page.cutoff,
        "sample_weight": weight,
    }
    assert page.at_cutoff["sensitivity", "specificity", "ppv"].row(0) == approx(
        (
            metrics.recall_score(**given),
            metrics.recall_score(**given, pos_label=0),
            metrics.precision_score(**given),
        ),
        abs=1e-10,
    )
    assert page.f1["estimate"].item() == approx(metrics.f1_score(**given), abs=1e-10)


def test_gini_and_ks(page):
    (case, weight), risk = weighted(page.held_out), page.held_out["risk"]
    auc = metrics.roc_auc_score(case, risk, sample_weight=weight)
    false, true, _ = metrics.roc_curve(case, risk, sample_weight=weight)
    assert page.gini["estimate"].item() == approx(2 * auc - 1, abs=1e-10)
    assert page.ks == approx(np.abs(true - false).max(), abs=1e-10)


def test_concordance_on_start_stop_rows(page):
    # R's survival 3.5.3, which has the same data:
    # fit <- coxph(Surv(start, stop, event) ~ age + year + surgery + transplant,
    #              heart[heart$id %% 2 == 0, ])
    # spells <- heart[heart$id %% 2 == 1, ]
    # spells$risk <- predict(fit, spells)
    # found <- concordance(Surv(start, stop, event) ~ risk, spells, reverse = TRUE, cluster = id)
    # c(found$concordance, sqrt(found$var))
    estimate, se = page.concordance["estimate", "se"].row(0)
    assert estimate == approx(0.5538847117794486, abs=1e-10)
    # R leaves out the factor n / (n - 1) of the variance, for 52 patients.
    assert se == approx(0.0484547870758499 * np.sqrt(52 / 51), abs=1e-8)


def test_alarms_on_a_larger_log():
    random, until = np.random.default_rng(0), date(2025, 3, 31)
    days = [until - timedelta(k) for k in range(60)]
    failed = {pump: days[random.integers(60)] for pump in range(0, 40, 2)}
    # Pump 0 is never scored, and the others are scored on some days, even after they fail.
    rows = [
        (pump, day, 0.6 * random.random())
        for pump in range(1, 40)
        for day in days
        if random.random() < 0.4
    ]
    names = {
        "pl": pl,
        "ph": ph,
        "date": date,
        "log": pl.DataFrame(rows, ["pump", "scored_at", "risk"], orient="row"),
        "failures": pl.DataFrame({"pump": list(failed), "failed_at": list(failed.values())}),
    }
    exec(next(block for block in BLOCKS if "false_alarms" in block), names)

    expected = {0: (False, 0, 0)}
    for pump in range(1, 40):
        end = failed.get(pump, date.max)
        own = [(day, risk >= 0.5) for name, day, risk in rows if name == pump and day < end]
        if not own:
            expected[pump] = (False, 0, 0)
            continue
        # 1 for a failure in time, 0 for none, and 2 while that is unknown.
        truth = [
            1 if (end - day).days <= 14 else 0 if (until - day).days > 14 else 2 for day, _ in own
        ]
        raised = [int(alarm) for _, alarm in own]
        false, true, unknown = metrics.confusion_matrix(truth, raised, labels=[0, 1, 2])[:, 1]
        expected[pump] = (true > 0, false, unknown)
    found = names["pumps"]["pump", "caught", "false_alarms", "open_alarms"].rows()
    assert {pump: tuple(counts) for pump, *counts in found} == expected
