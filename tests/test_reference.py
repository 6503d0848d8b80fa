"""Every reference value that the package can produce, on real cohorts."""

from pathlib import Path

import polars as pl
import pytest

import polars_horizon as ph

FOLDER = Path(__file__).parent / "reference"
OPTIONS = {
    "survival": {},
    "tied": {},
    "competing": {"cause": 1},
    "competing_tied": {"cause": 1},
    "landmark": {"landmark": "landmark"},
    "censoring": {},
    "clustered": {},
    "binary": {"outcome": "event"},
}
EDGES = [0, 0.1, 0.25, 0.5, 1]
AVERAGED = {"mean_auc": "auc", "integrated_brier": "brier"}
BINNED = {"observed_risk": "observed", "mean_risk": "mean_risk", "bin_size": "n"}
FITTED = ("calibration_intercept", "calibration_slope", "calibration_joint_intercept")


def parse(variant):
    return dict(part.split("=") for part in (variant or "").split(";") if part)


def expected_groups():
    for name in OPTIONS:
        rows = pl.read_csv(FOLDER / f"{name}_expected.csv", schema_overrides={"landmark": pl.Int64})
        rows = rows.with_columns(pl.col("horizon").cast(pl.Float64))
        for (metric, variant), group in rows.group_by("metric", "variant", maintain_order=True):
            # These score every horizon with one risk. The `window` rows cover the metric.
            if "marker_horizon" not in parse(variant):
                yield pytest.param(
                    name, metric, parse(variant), group, id=f"{name}-{metric}-{variant}"
                )


def with_null_model(data, options):
    """Add the model that gives everyone the observed risk."""
    keys = [key for key in ("landmark", "horizon") if key in data.columns]
    one = data.filter(pl.col("model") == data["model"][0])
    observed = one.horizon.diagnose(**options).select(*keys, "observed_risk")
    null = one.join(observed, on=keys) if keys else one.join(observed, how="cross")
    null = null.with_columns(model=pl.lit("null_model"), risk="observed_risk")
    return pl.concat([data, null.select(data.columns)])


def censoring_for(data, variant, options):
    kind = variant.get("censoring", "km")
    if variant.get("se") != "fixed":
        return {
            "km": ph.KaplanMeier(),
            "strata": ph.KaplanMeier(strata="stratum"),
            "cox": ph.Cox(["age", "log_bili"]),
        }[kind]
    if kind != "km":
        return ph.Supplied(f"g_{kind}_time", f"g_{kind}_horizon")
    return ph.KaplanMeier(
        data=data.select("id", "time", "event", *{"cluster"} & {*data.columns}).unique()
    )


def computed(name, metric, variant, expected):
    data, options = pl.read_csv(FOLDER / f"{name}.csv"), dict(OPTIONS[name])
    if (
        "null_model" in [*expected["model"], *expected["reference_model"]]
        or metric == "observed_risk"
    ):
        data = with_null_model(data, options)
    if name != "binary":
        options["censoring"] = censoring_for(data, variant, options)
    if metric != "incident_auc" and "controls" in variant:
        options["controls"] = variant["controls"]
    if "cluster" in variant:
        options["cluster"] = "cluster"
    if name == "binary" and variant.get("se") == "full":
        options["weight"] = pl.lit(1.0)

    if metric in BINNED:
        curve = data.horizon.calibration_curve(
            bins=EDGES if "bin" in variant else [0, 1], ci=0.95, **options
        )
        lower = EDGES[int(variant.get("bin", 1)) - 1]
        return curve.filter(bin_lower=lower).with_columns(estimate=BINNED[metric])
    if "cutoff" in variant:
        # The reference counts a risk above the cut-off as positive.
        curve = data.horizon.roc_curve(
            thresholds=float(variant["cutoff"]) + 1e-9, ci=0.95, **options
        )
        return curve.with_columns(estimate=metric, se=f"{metric}_se")
    if "truncate" in variant:
        data, options["horizon"] = data.filter(horizon=expected["horizon"][0]), None
    if metric in AVERAGED:
        options["average"] = {
            "trapezoid": ph.Uniform(),
            "events": ph.EventWeighted(),
            "equal": ph.Discrete(dict.fromkeys(data["horizon"].unique(), 1)),
        }[variant["weights"]]
    options |= {"bins": EDGES, "window": float(variant.get("window", 0)), "ci": 0.95}
    wanted = AVERAGED.get(metric, metric.removesuffix("_p_value"))
    parts = [data.horizon.evaluate(wanted, **options)]
    for reference in expected["reference_model"].drop_nulls().unique():
        parts.append(data.horizon.compare(wanted, reference=reference, **options))
    found = pl.concat(parts, how="diagonal")
    return found.with_columns(estimate="p_value") if metric == "auc_p_value" else found


@pytest.mark.parametrize(("name", "metric", "variant", "expected"), list(expected_groups()))
def test_reference(name, metric, variant, expected):
    found = computed(name, metric, variant, expected)
    fitted = metric in FITTED or variant.get("censoring") == "cox"
    for row in expected.rename({"reference_model": "reference"}).iter_rows(named=True):
        row["model"] = row["model"] or "null_model"
        keys = [
            key for key in ("landmark", "model", "reference", "horizon") if key in found.columns
        ]
        match = found.filter(*(pl.col(key).eq_missing(row[key]) for key in keys))
        assert match["estimate"].item() == pytest.approx(
            row["estimate"], abs=1e-6 if fitted else 1e-10
        ), row
        if row["se"] is not None:
            assert match["se"].item() == pytest.approx(
                float(row["se"]), rel=1e-6 if fitted else 1e-8
            ), row


@pytest.mark.parametrize("name", ["entry", "competing", "competing_tied"])
def test_delayed_entry_and_wolbers_concordance(name):
    expected = pl.read_csv(FOLDER / "further_expected.csv").filter(cohort=name)
    data, options = (
        pl.read_csv(FOLDER / f"{name}.csv"),
        {"entry": "entry", "landmark": 70, "censoring": ph.KaplanMeier()},
    )
    if name != "entry":
        data, options = data.filter(model="full"), {"cause": 1}
    found = data.horizon.evaluate(expected["metric"].unique(), ci=0.95, **options)
    for row in expected.iter_rows(named=True):
        match = found.filter(metric=row["metric"], horizon=row["horizon"])
        assert match["estimate"].item() == pytest.approx(row["estimate"], abs=1e-10), row
        assert match["se"].item() == pytest.approx(row["se"], rel=1e-8), row
