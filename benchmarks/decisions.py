"""What pooling or comparing cohorts costs beyond scoring them."""

from functools import partial

import polars as pl
from cohorts import cohorts
from race import heading, race, sized, timed

import polars_horizon as ph

SCORING = "scoring them with intervals"


def decisions():
    heading("Across cohorts")
    for models, horizons in ((1, 1), (3, 3)):
        data = cohorts(sized(1000, 10), 500, models, horizons)
        title = f"of 1,000 cohorts of 500 x {models} x {horizons}"
        pools = {
            f"`{pool.__name__}` {title}": partial(ph.auc, pool=pool("site"))
            for pool in (ph.Mean, ph.RandomEffects)
        }
        _beside_scoring(data.wide, data.risk, pools)

        n = sized(50_000)
        data = cohorts(36, n, models, horizons)
        # Each month, 2% of the customers are replaced.
        months = data.wide.with_columns(id=pl.col("id") % n + pl.col("site") * (n // 50))
        title = f"36 overlapping months of 50,000 x {models} x {horizons}, each against the first"
        _beside_scoring(months, data.risk, {title: partial(ph.compare, across="site", reference=0)})


def _beside_scoring(frame, risk, queries):
    scoring = {SCORING: timed(lambda: ph.auc(frame, risk, by="site", ci=0.95))}
    for title, query in queries.items():
        query = partial(query, risk=risk, ci=0.95)
        race(title, frame, query, against=scoring, targets={SCORING: 1.5})
