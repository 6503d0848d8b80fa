"""The predictions behind a report, and what they can support."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, cast

import polars as pl

from .._base.errors import HorizonError
from .._inference.weightings import Weighting
from .._input.columns import named
from .._input.resolve import resolve
from .._input.risk import Risk
from .._input.vocabulary import Vocabulary
from .._plot.text import key_text
from .._results.diagnose import diagnose
from .._results.tables import Interval

_MOST_HORIZONS_DRAWN = 6


class Analysis:
    """Calls the public methods with the report's arguments."""

    def __init__(
        self,
        frame: pl.LazyFrame,
        risk: Risk,
        options: Vocabulary,
        ci: Interval,
        reference: Any,
        average: Weighting | None,
        bins: int | Iterable[float],
        thresholds: float | Iterable[float] | None,
    ) -> None:
        self._frame, self._risk = frame, risk
        self._options = cast("Vocabulary", {k: _reusable(v) for k, v in options.items()})
        self.reference, self.average = reference, average
        self.bins, self.thresholds = _reusable(bins), thresholds
        self.design = design = resolve(frame, risk, self._options)
        self.diagnosis = self.run(diagnose)
        if self.diagnosis.is_empty():
            raise HorizonError("There are no predictions to report on. Check the frame's filters.")

        names = design.public_names
        # The keys that counts and weights depend on, which leaves out the models.
        self.outcome_keys = [names[key] for key in design.cohort_keys + design.horizon_keys]
        self.model_keys = [names[key] for key in design.model_keys]
        self.horizon_key = names.get("horizon")
        self.models = self.diagnosis.select(map(named, self.model_keys)).unique(maintain_order=True)
        horizons = self.diagnosis[self.horizon_key] if self.horizon_key else pl.Series()
        self.horizons = horizons.unique().sort()
        self.lacks_probabilities = self._why_not_probabilities()
        # An interval for a mean over repeats has to follow each subject through them.
        self.lacks_intervals = ci is not None and "repeat" in design.keys and not design.paired
        self.ci = None if self.lacks_intervals else ci

    def run(self, method: Callable[..., pl.LazyFrame], **arguments: Any) -> pl.DataFrame:
        return method(self._frame, risk=self._risk, **arguments, **self._options).collect()

    def curves(self, method: Callable[..., pl.LazyFrame], **arguments: Any) -> pl.DataFrame:
        """`run`, for the horizons that get a panel."""
        return self.drawn(method(self._frame, risk=self._risk, **arguments, **self._options))

    def drawn(self, result: pl.LazyFrame) -> pl.DataFrame:
        if self.horizon_key and self.horizon_key in result.collect_schema():
            result = result.filter(named(self.horizon_key).is_in(self.drawn_horizons.implode()))
        return result.collect()

    @property
    def drawn_horizons(self) -> pl.Series:
        """Spread over the range, with both ends."""
        last, gaps = len(self.horizons) - 1, _MOST_HORIZONS_DRAWN - 1
        return self.horizons.gather(sorted({round(k * last / gaps) for k in range(gaps + 1)}))

    def _why_not_probabilities(self) -> str | None:
        try:
            resolve(self._frame, self._risk, self._options, probabilities_for="Each")
        except HorizonError:
            return (
                "They need a probability for each horizon and landmark, and here one score "
                "serves several."
            )
        outside = self.diagnosis.filter((pl.col("risk_min") < 0) | (pl.col("risk_max") > 1))
        if outside.is_empty():
            return None
        model = ", ".join(key_text(outside[key])[0] for key in self.model_keys)
        return f"They need probabilities, and the scores of {model} lie outside [0, 1]."


def _reusable(value: Any) -> Any:
    return list(value) if isinstance(value, Iterator) else value
