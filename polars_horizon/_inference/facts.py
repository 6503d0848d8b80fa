"""What travels with an estimate, and what becomes of it in a mean.

Beside the counts that a result shows, these say how far an interval can be trusted:

- `size`: the effective number in the estimate's denominator, such as subjects or expected events.
- `step`: how far one more event would move the estimate, if that can be known beforehand.
- `fewest`: the cases or the non-cases, whichever are fewer.
- `basis`: how many subjects the variance rests on, where `step` does not allow for their number.
- `lean`: roughly how many standard errors a small sample biases it by; `bias`, if that is known.
- `df`: degrees of freedom, where few clusters, cohorts or imputations limit them.
- `cluster_size`: the mean number of subjects in a cluster.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import polars as pl

COUNTS = ("n", "n_cases", "n_controls", "n_dropped", "n_immature")
WEIGHT = pl.col("weight")
Rule = Callable[[pl.Expr], pl.Expr]


def _used(fact: pl.Expr) -> pl.Expr:
    """The terms with weight, or all if none has any."""
    return fact.filter(((WEIGHT > 0) | ~(WEIGHT > 0).any()).fill_null(True))


def _least(fact: pl.Expr) -> pl.Expr:
    return _used(fact).min()


def _total(fact: pl.Expr) -> pl.Expr:
    return fact.filter((WEIGHT > 0).fill_null(True)).sum()


def _mean(fact: pl.Expr) -> pl.Expr:
    known = (WEIGHT > 0) & fact.is_not_null()
    return ((fact * WEIGHT).filter(known).sum() / WEIGHT.filter(known).sum()).fill_nan(None)


def _larger_mean(fact: pl.Expr) -> pl.Expr:
    """With weights or without, since a cohort that loses subjects may lose weight too."""
    return pl.max_horizontal(_mean(fact), fact.mean())


def _typical(fact: pl.Expr) -> pl.Expr:
    return fact.mean().round().cast(pl.Int64)


def _in_one_term(fact: pl.Expr) -> pl.Expr:
    return _mean(fact) / (WEIGHT > 0).sum()


# Each fact's rule over terms that have the same subjects, and over terms that have their own.
_RULES: dict[tuple[str, ...], tuple[Rule, Rule]] = {
    ("n",): (_least, _total),
    ("n_dropped", "n_immature"): (pl.Expr.min, _total),
    ("n_cases", "n_controls"): (_typical, _total),
    ("size", "fewest", "basis"): (_mean, _total),
    ("step",): (_mean, _in_one_term),
    ("df",): (_least, pl.Expr.max),
    ("tau", "i2", "missing_information", "lean", "bias", "cluster_size"): (_mean, _mean),
    ("cases_wanted", "cases_lost", "cases_failed", "failures_expected"): (pl.Expr.max, pl.Expr.sum),
    ("share_lost",): (pl.Expr.max, _larger_mean),
    ("problem", "n_imputations", "incidence"): (pl.Expr.min, pl.Expr.min),
    ("horizon_at", "n_horizons", "n_cohorts", "n_left_out"): (pl.Expr.max, pl.Expr.max),
    ("magnitude", "differs", "at_fault", "unstable"): (pl.Expr.max, pl.Expr.max),
}


def combined(
    columns: Sequence[str], keys: Sequence[str], along: Sequence[str], same_subjects: bool
) -> dict[str, pl.Expr]:
    """An aggregate for each of the facts among these columns."""
    aggregates = {
        name: (same if same_subjects else apart)(pl.col(name))
        for names, (same, apart) in _RULES.items()
        for name in names
        if name in columns and name not in keys
    }
    if "fingerprint" in columns:
        aggregates["fingerprint"] = pl.struct("fingerprint", *along).hash().bitwise_xor()
    return aggregates


def counted_once(distinct: pl.Expr) -> dict[str, pl.Expr]:
    """For terms that turn out to share units, of which this share are distinct."""
    return {
        "size": pl.col("size") * distinct,
        "fewest": pl.col("fewest") * distinct,
        "basis": pl.col("basis") * distinct,
        "step": pl.col("step") / distinct,
    }
