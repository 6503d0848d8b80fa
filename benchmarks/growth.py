"""How time grows when one dimension of long data is ten times larger.

Run it as `python benchmarks/growth.py`.
"""

from functools import partial

from cohorts import cohorts
from race import heading, row, run, shown, sized, timed

import polars_horizon as ph


def _metric(name, **options):
    return partial(ph.evaluate, metrics=name, **options)


DIRECTIONS = {"Subjects": "size", "Models": "models", "Horizons": "horizons", "Cohorts": "count"}
QUERIES = {
    "`auc`": ph.auc,
    "`auc` with intervals": partial(ph.auc, ci=0.95),
    "`auc` with a band": partial(ph.auc, ci=0.95, band=True),
    "`auc`, delayed entry": partial(ph.auc, entry="entry"),
    "`brier`": ph.brier,
    "`uno_c`": _metric("uno_c"),
    "`partial_auc`": _metric("partial_auc(max_fpr=0.1)"),
    "`ppv` with intervals": _metric("ppv(top=0.05)", ci=0.95),
    "`calibration_slope`": _metric("calibration_slope"),
    "The same, Cox": _metric("calibration_slope(method=cox)"),
    "The same, pseudo-values": _metric("calibration_slope(method=pseudo)"),
    "`calibration_curve`, smooth, with intervals": partial(
        ph.calibration_curve, smooth=True, ci=0.95
    ),
    "`compare` with one model": partial(ph.compare, reference="m0000"),
    "`compare` with one cohort": partial(ph.compare, across="site", reference=0),
    "`pool=ph.RandomEffects`": partial(ph.auc, ci=0.95, pool=ph.RandomEffects("site")),
    "`leaderboard`": ph.leaderboard,
}


def growth():
    base = {"count": 3, "size": sized(10_000), "models": 3, "horizons": 3}
    shapes = [base, *(base | {key: 10 * base[key]} for key in DIRECTIONS.values())]
    frames = [cohorts(**shape, seed=4).long_with("site", "entry") for shape in shapes]
    heading("Ten times 3 cohorts of 10,000 x 3 x 3", ["Time", *DIRECTIONS], "Too steep in")
    for title, query in QUERIES.items():
        first, *larger = (timed(partial(query, frame, by="site")).seconds for frame in frames)
        factors = dict(zip(DIRECTIONS, (seconds / first for seconds in larger), strict=True))
        # A sort of ten times the subjects takes about 12 times as long, and timings are noisy.
        steep = [name.lower() for name, factor in factors.items() if factor > 15]
        row(title, shown(first), *(f"{f:.1f}x" for f in factors.values()), ", ".join(steep))


if __name__ == "__main__":
    run(__doc__, [growth])
