"""Cases, controls and their weights. Every study design ends here.

A cell is one model at one horizon in one cohort, and most metrics need only these columns of it:

- `case_score` and `case_mass`, with an entry per case. Mass is sampling weight times IPCW.
- `non_case_score` and `non_case_mass`, for competing events and then the event-free.
- `control_mass`, which is `non_case_mass` with 0 for any non-case that is not a control.
- `case_total`, `non_case_total` and `control_total`, the sums of the masses.
- `score` and `weight` for all subjects in time order, and `total`, the sum of the weights.

A mass or weight is a scalar when it is the same for everyone it applies to. Metrics that
order subjects in time also read `time`, `status`, `g` and `n_past`, the number of subjects whose
follow-up has ended by the horizon.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import polars as pl

from ._censoring import model_for
from ._cohort import subjects
from ._cohort.study import Study
from ._cohort.subjects import CASE, COMPETING
from ._input import clock
from ._input.design import Design
from ._vectors.formulas import constant
from ._vectors.table import BATCH_ENTRIES, Formula, Row, Table

_HORIZONS_PER_BATCH = 4


def cells(study: Study, *, influence: bool = False) -> Table:
    """The labelled cells, with `slot` and what G contributes if influence values will follow."""
    design, scores = study.design, study.scores
    labels = at_horizons(study)
    if influence:
        labels = _with_slots(model_for(design).prepare_estimation(labels), design)
    if not design.supplied:
        shared = design.shares_scores
        labels = scores.join(labels, design.cohort_keys + ([] if shared else design.horizon_keys))
    return with_scores(labels, design)


def at_horizons(study: Study) -> Table:
    """The labels of each cohort at each of its horizons."""
    design, keys = study.design, study.design.cohort_keys
    cohorts = model_for(design).fit(study.cohorts)
    if design.supplied:
        # G(h) arrives with the predictions, so each cell is labelled on its own.
        cohorts = study.scores.join(cohorts, keys)
    elif design.horizons:
        listed = pl.Series("horizon", design.horizons, clock.dtype_of(design.horizons))
        horizons = Table(listed.to_frame().lazy())
        if len(listed) > _HORIZONS_PER_BATCH * 2 and not design.is_small:
            horizons = horizons.in_batches(pl.lit(BATCH_ENTRIES / _HORIZONS_PER_BATCH))
        cohorts = horizons.join(cohorts, on=[])
    elif design.has_horizon:
        cohorts = cohorts.join(study.horizons, design.keys_like("by_", "landmark"))
    return label(_with_horizon(cohorts, design), design)


def _with_horizon(table: Table, design: Design) -> Table:
    if design.has_horizon:
        horizon = subjects.key_as_number(design, "horizon")
        return table.with_columns(horizon_at=horizon, **subjects.cutoffs(design, horizon))
    everything = pl.lit(0.0 if design.binary else math.inf, pl.Float64)
    return table.with_columns(cutoff_low=everything, cutoff=everything)


def label(cohorts: Table, design: Design) -> Table:
    """Label the subjects of cohorts that have a fitted G and a `cutoff`."""
    table = cohorts.scalars(n_past=lambda c: subjects.count_past(c, design))
    table = model_for(design).at_horizon(table)
    if not design.weighted:
        table = table.with_columns(weight=pl.lit(1.0, pl.Float64))
    table = table.vectors(case_at=lambda c: (c.status.head(c.n_past) == CASE).arg_true())
    if design.competing:
        table = table.vectors(
            competing_at=lambda c: (c.status.head(c.n_past) == COMPETING).arg_true()
        )
    table = _with_masses(table, design)

    def total(mass: str, count: Formula) -> Formula:
        return lambda c: c[mass].sum() if mass in table else c[mass] * count(c)

    def n_non_cases(c: Row) -> pl.Expr:
        return c.n - c.n_past + (c.competing_at.len() if design.competing else 0)

    return table.scalars(
        n_cases=lambda c: c.case_at.len().cast(pl.Int64),
        n_controls=n_non_cases if design.controls == "non_cases" else lambda c: c.n - c.n_past,
        case_total=total("case_mass", lambda c: c.case_at.len()),
        non_case_total=total("non_case_mass", n_non_cases),
        control_total=total("control_mass", n_non_cases),
        total=total("weight", lambda c: c.n),
    )


def _with_masses(table: Table, design: Design) -> Table:
    def mass(c: Row, g: str, pick: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
        weight, survival = (pick(c[name]) if name in table else c[name] for name in ("weight", g))
        return (weight / survival).fill_nan(0.0) if design.weighted else weight / survival

    def of_events(at: str) -> Formula:
        return lambda c: mass(c, "g", lambda vector: vector.gather(c[at]))

    def event_free(c: Row) -> pl.Expr:
        return mass(c, "g_horizon", lambda vector: vector.slice(c.n_past))

    def add(to: Table, g: str) -> Callable[..., Table]:
        return to.vectors if "weight" in table or g in table else to.scalars

    masses = add(table, "g")(case_mass=of_events("case_at"))
    masses = add(masses, "g_horizon")(non_case_mass=event_free)
    if not design.competing:
        return masses.alias(control_mass="non_case_mass")

    def after(competing: Formula) -> Formula:
        is_vector = "non_case_mass" in masses
        return lambda c: competing(c).append(
            c.non_case_mass if is_vector else pl.repeat(c.non_case_mass, c.n - c.n_past)
        )

    masses = masses.vectors(
        non_case_mass=after(of_events("competing_at")),
        control_mass=after(lambda c: constant(0.0, c.competing_at)),
    )
    return masses if design.controls == "event_free" else masses.alias(control_mass="non_case_mass")


def with_scores(labels: Table, design: Design) -> Table:
    """Split each cell's `score` between its cases and its non-cases."""

    def non_cases(c: Row) -> pl.Expr:
        event_free = c.score.slice(c.n_past)
        return c.score.gather(c.competing_at).append(event_free) if design.competing else event_free

    return labels.vectors(case_score=lambda c: c.score.gather(c.case_at), non_case_score=non_cases)


def with_risks(cells: Table, design: Design) -> Table:
    """Add `risk`, `case_risk` and `non_case_risk`: the scores as probabilities."""
    if "risk" in cells:
        return cells
    names = {f"{group}risk": f"{group}score" for group in ("", "case_", "non_case_")}
    if not any(p.survival for p in design.predictions):
        return cells.alias(**names)
    return cells.with_lists(**{risk: pl.col(s) + pl.col("offset") for risk, s in names.items()})


def _with_slots(labels: Table, design: Design) -> Table:
    """Add `slot`: each subject's place in the cases, then the non-cases, then one spare entry."""

    def slot(c: Row) -> pl.Expr:
        status = c.status.head(c.n_past)
        spare = c.n_cases + c.n - c.n_past + (c.competing_at.len() if design.competing else 0)
        place = pl.when(status == CASE).then((status == CASE).cum_sum() - 1)
        if design.competing:
            competing = status == COMPETING
            place = place.when(competing).then(competing.cum_sum() + c.n_cases - 1)  # type: ignore[assignment]
        event_free = pl.int_range(spare - c.n + c.n_past, spare)
        return place.otherwise(spare).cast(pl.Int64).append(event_free).cast(pl.UInt32)

    return labels.vectors(slot=slot)


def per_subject(c: Row, cases: pl.Expr, non_cases: pl.Expr, censored: float = 0.0) -> pl.Expr:
    """Values for the cases and the non-cases, as one vector over all subjects in time order."""
    return cases.append(non_cases).append(pl.lit(censored)).gather(c.slot)


def masses(cells: Table, c: Row, group: str, mass: str | None = None) -> pl.Expr:
    """A group's masses, as a vector even where they are all equal."""
    mass = mass or f"{group}_mass"
    return c[mass] if mass in cells else pl.repeat(c[mass], c[f"{group}_score"].len())


def role(is_past: pl.Expr, status: pl.Expr) -> pl.Expr:
    return (
        pl.when(~is_past)
        .then(pl.lit("control"))
        .when(status == CASE)
        .then(pl.lit("case"))
        .when(status == COMPETING)
        .then(pl.lit("competing"))
        .otherwise(pl.lit("censored"))
    )


def ipcw(c: Row) -> pl.Expr:
    """Each subject's censoring weight; null throughout where follow-up cannot support it."""
    weight = (
        pl.when(~subjects.past(c))
        .then(1 / c.g_horizon)
        .when(c.status != subjects.CENSORED)
        .then(1 / c.g)
        .otherwise(0.0)
    )
    return weight * pl.when(c.supported & c.converged).then(1.0)
