"""Many data sets for one cell of the grid, scored in one query, each beside its truth."""

import numpy as np
import polars as pl

import polars_horizon as ph

from .truth import true_value
from .world import ALIKE, DIFFERENT, NOISE, SUBJECTS

HORIZONS = [0.6, 0.8, 1.0]
_SIZES = [1, 0.5, 1.5]  # of cohorts, in turn
_FEW_CLUSTERS = 5


def _kinds(cell):
    return DIFFERENT if cell.differ else ALIKE


def _has_cohorts(cell):
    return cell.way in ("across", "Mean", "Folds", "RandomEffects")


def _kind_of(cell, cohort):
    """Out of step with the sizes."""
    return (cohort + cohort // 3) % len(_kinds(cell))


def data_sets(cell, count, random):
    n, world, kinds = SUBJECTS[cell.events], cell.world, np.array(_kinds(cell))
    sizes = [int(n * _SIZES[k % 3]) for k in range(cell.cohorts)] if _has_cohorts(cell) else [n]
    cohort = np.tile(np.repeat(np.arange(len(sizes)), sizes), count)
    subject = np.arange(len(cohort))
    data_set = subject // sum(sizes)
    cluster = {"no": subject, "many": subject // 2, "few": subject % _FEW_CLUSTERS}[cell.clusters]
    # Only random effects need clusters that lie within one cohort.
    cluster = (cluster * count + data_set) * 30 + (cohort if cell.way == "RandomEffects" else 0)

    def drawn_for(group, values):
        _, which = np.unique(group, return_inverse=True)
        return values(which.max() + 1)[which]

    if cell.way == "RandomEffects" or not _has_cohorts(cell):
        group = data_set * 30 + cohort if _has_cohorts(cell) else cluster
        kind = drawn_for(group, lambda size: random.integers(len(kinds), size=size))
    else:
        kind = _kind_of(cell, cohort)
    # The two subjects of a small cluster have the same z.
    z = drawn_for(cluster if cell.clusters == "many" else subject, lambda k: random.normal(size=k))
    frame = pl.DataFrame(
        {"id": subject, "data_set": data_set, "cohort": cohort, "cluster": cluster, "z": z}
    )
    frame = frame.with_columns(
        **world.follow_up(random, z, *kinds[kind].T), noise=random.normal(size=len(z))
    )
    if cell.way == "Imputations":
        # Two in five subjects have their follow-up drawn again each time, from the true model.
        missing = pl.Series(random.random(len(z)) < 0.4)

        def completed(number):
            drawn = world.follow_up(random, z, *kinds[kind].T)
            columns = {
                name: pl.when(missing).then(new).otherwise(name) for name, new in drawn.items()
            }
            return frame.with_columns(**columns, cohort=pl.lit(number + 1))

        frame = pl.concat(map(completed, range(cell.cohorts)))
    frame = frame.filter(pl.col("entry") < pl.col("time"))
    for model, noise in NOISE.items():
        score = ((frame["z"] + noise * frame["noise"]) / (1 + noise**2)).to_numpy()
        frame = frame.with_columns(
            **{f"{model}{h}": world.risk(score, h) for h in HORIZONS},
            **{model: 1 - np.column_stack([world.risk(score, h) for h in (0.5, 1)])},
        )
    return frame


def scored(cell, frame, metrics, ci):
    """The package's rows, and the `truth` for each."""
    over_time = cell.way in ("average", "band") and cell.outcome != "binary"
    horizons = HORIZONS if over_time else [1.0]
    models = (
        list(NOISE) if cell.way == "difference" or (cell.way == "band" and not over_time) else ["a"]
    )
    options = {"by": "data_set", "ci": ci, "cluster": None if cell.clusters == "no" else "cluster"}
    if cell.outcome == "binary":
        options["outcome"] = (pl.col("time") <= 1) & (pl.col("event") == 1)
        options["risk"] = {model: f"{model}1.0" for model in models}
    elif metrics[0].needs_curves:
        options["risk"] = {model: ph.Survival(model, times=[0, 1]) for model in models}
        options["horizon"] = horizons
    else:
        options["risk"] = {model: {h: f"{model}{h}" for h in horizons} for model in models}
    options |= {
        "censored by risk": {"censoring": ph.ByRisk()},
        "competing": {"cause": 1},
        "entry": {"entry": "entry"},
        "entry by risk": {"entry": "entry"},
    }.get(cell.outcome, {})

    if cell.way == "difference":
        rows = ph.compare(frame, metrics, reference="a", **options)
    elif cell.way == "across":
        rows = ph.compare(frame, metrics, across="cohort", reference=0, **options)
    elif cell.way == "average":
        rows = ph.evaluate(frame, metrics, average=ph.Uniform(), **options)
    elif cell.way == "band":
        rows = ph.evaluate(frame, metrics, band=True if over_time else "model", **options)
        rows = rows.with_columns(lower="band_lower", upper="band_upper")
    else:
        pool = None if cell.way == "alone" else getattr(ph, cell.way)("cohort")
        rows = ph.evaluate(frame, metrics, pool=pool, **options)

    keys = [key for key in ("metric", "model", "horizon", "cohort") if key in rows.columns]
    points = rows.select(keys).unique()
    truths = [_truth(cell, **point) for point in points.iter_rows(named=True)]
    rows = rows.join(points.with_columns(truth=pl.Series(truths)), on=keys)
    return rows.select("metric", "data_set", "estimate", "se", "lower", "upper", "truth", "status")


def _truth(cell, metric, model, horizon=1.0, cohort=None):
    kinds = _kinds(cell)

    def value(kinds=kinds, model=model, horizon=horizon):
        return true_value(ph.Metric(metric), cell.world, kinds, model, horizon)

    def in_cohort(k):
        return value((kinds[_kind_of(cell, k)],))

    if cell.way == "difference":
        return value() - value(model="a")
    if cell.way == "average":
        return np.average([value(horizon=h) for h in HORIZONS], weights=[1, 2, 1])
    if cell.way == "across":
        return in_cohort(cohort) - in_cohort(0)
    if cell.way == "RandomEffects":
        return np.mean([value((kind,)) for kind in kinds])
    return np.mean([in_cohort(k) for k in range(cell.cohorts)]) if _has_cohorts(cell) else value()
