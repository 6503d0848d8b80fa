"""Antolini's C (Antolini, Boracchi and Biganzoli 2005): Harrell's pairs, each judged by both
subjects' survival curves at the case's time.

The partners are listed once for each step of the grid that has a case, with their curves there.
"""

from __future__ import annotations

from dataclasses import replace

import polars as pl

from .._base.errors import example, problem
from .._cells.cells import Cells, Influence
from .._cohort.rounding import slack
from .._cohort.subjects import ROUNDING, on_time_scale
from .._vectors.formulas import or_null, positions, within
from .._vectors.values import Formula, Reader, Scalar, Vector
from .base import Score
from .concordance import HARRELL_C, Pairs, concordance, unweighted
from .pairs import Meetings, past_cases


def _score(cells: Cells) -> Score:
    plain, up, sheet = cells.shared(unweighted), cells.follow_up, cells.sheet
    curves, grid = (up.inputs.scores.vector(name) for name in ("curve", "grid"))
    cases, sets = cells.shared(past_cases), up.risk_sets
    moments = cells.vector(
        lambda c: on_time_scale(cells.design, c[grid] + c[up.inputs.origin]) * (1 - ROUNDING)
    )
    # 0 is before the grid, where every curve is 1.
    step = cells.vector(lambda c: c[moments].search_sorted(c[up.time].gather(c[cases.at]), "right"))
    steps = cells.vector(lambda c: c[step].unique().sort())
    subjects = sets.on_timeline(cells.vector(lambda c: positions(c[up.time])))
    places = cells.vector(lambda c: pl.int_range(c[steps].len() * c[subjects].len()))
    item = cells.vector(lambda c: c[places] % c[subjects].len())

    def ranks(c: Reader) -> pl.Expr:
        column = c[steps].gather(c[places] // c[subjects].len()).cast(pl.Int64) - 1
        entry = c[subjects].gather(c[item]).cast(pl.Int64) * c[grid].len() + column
        survival = or_null(c[curves].explode(), entry.clip(0)).clip(0, 1)
        risk = -pl.when(column >= 0).then(survival).otherwise(1.0)
        return (risk.rank("dense") - 1).fill_null(0)

    partner = cells.vector(ranks)
    block = cells.vector(lambda c: c[steps].search_sorted(c[step], "left") * c[subjects].len())
    signed = sets.signed(up.weight)
    meetings = Meetings(
        cells,
        partner,
        None if signed is None else sheet.gather(signed, item),
        query=cells.vector(
            lambda c: c[partner].gather(c[block] + sets.after(c, c[cases.at] + 1) - 1)
        ),
        low=cells.vector(lambda c: c[block] + sets.after(c, c[cases.untied])),
        high=cells.vector(lambda c: c[block] + c[subjects].len()),
        copies=max(len(p.curve.grid) + 1 for p in cells.design.predictions if p.curve),
    )

    def influence(of_cases: Formula, of_partners: Formula) -> list[Influence]:
        def as_partner(c: Reader) -> pl.Expr:
            totals = within(c[item], pl.Expr.sum, of_partners(c)).head(c[subjects].len())
            return sets.by_subject(c, totals.extend_constant(0.0, c[subjects].len() - totals.len()))

        return [Influence(lambda c: cells.labels.per_subject(c, of_cases(c)) + as_partner(c))]

    score = concordance(plain, [Pairs(meetings, plain.cases.mass, influence)])
    return score._replace(needs_masses=False, problem=_problem(cells, curves, moments))


def _problem(cells: Cells, curves: Vector, moments: Vector) -> Scalar:
    up = cells.follow_up
    incomplete, precision = map(up.inputs.scores.scalar, ("incomplete", "precision"))
    allowed = cells.scalar(lambda c: slack(c[precision]))

    def found(c: Reader) -> pl.Expr:
        values, times = c[curves].explode(), c[up.time].gather(c[up.case_at])
        is_probability = (values - values.clip(0, 1)).abs() <= c[allowed]
        bad = ~is_probability.fill_null(False) & ~c[incomplete]
        return pl.coalesce(
            problem(
                "bad_curve",
                "`antolini_c` reads whole curves, and one has the value {value}. Give a "
                "probability at every time of the grid.",
                value=example(values, bad),
            ),
            pl.when((times > c[moments].last() * (1 + 4 * ROUNDING)).any()).then(
                problem(
                    "event_beyond_curves",
                    "An event comes after the end of the survival curves, which cannot judge it. "
                    "Pass a {@horizon} within {@times}.",
                )
            ),
        )

    return cells.scalar(found)


ANTOLINI_C = replace(
    HARRELL_C, name="antolini_c", title="Antolini's C", score=_score, needs_curves=True
)
