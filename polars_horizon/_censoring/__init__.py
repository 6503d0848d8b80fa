"""G, the probability of remaining uncensored. Each model takes the same steps."""

from __future__ import annotations

from typing import Protocol

from .._input.censoring import Cox
from .._input.design import Design
from .._vectors.table import Table
from .cox import CoxModel
from .kaplan_meier import KaplanMeierModel
from .known import SuppliedModel, TrainedModel, Uncensored


class CensoringModel(Protocol):
    def fit(self, cohorts: Table) -> Table:
        """Add the vector `g`, which is G(T-) for every subject with an event."""

    def at_horizon(self, cohorts: Table) -> Table:
        """Given `n_past`, add `g_horizon`, `supported` and `converged`.

        `g_horizon` is a scalar if all subjects share it. `supported` says that follow-up reaches
        the horizon wherever the model needs it to.
        """

    def prepare_estimation(self, labels: Table) -> Table:
        """Add whatever `with_estimation` needs that is the same for all models at a horizon."""

    def with_estimation(self, cells: Table) -> Table:
        """Add to `influence` the part that comes from estimating G.

        `through_g` is the derivative of the estimate in the log of each subject's censoring weight.
        """


def model_for(design: Design) -> CensoringModel:
    if design.binary:
        return Uncensored()
    if design.supplied:
        return SuppliedModel(design)
    if design.training is not None:
        return TrainedModel(design)
    if isinstance(design.censoring, Cox):
        return CoxModel(design)
    return KaplanMeierModel("stratum" if design.stratified else None)
