"""G, the probability of remaining under observation, by which masses are divided."""

from __future__ import annotations

from .._follow_up.follow_up import FollowUp
from .._input.censoring import Cox
from .base import CensoringModel, Uncensored
from .by_risk import by_risk
from .cox import CoxModel
from .kaplan_meier import kaplan_meier
from .supplied import SuppliedModel
from .trained import TrainedModel


def model_for(follow_up: FollowUp) -> CensoringModel:
    design = follow_up.design
    if design.binary or design.mature:
        return Uncensored(follow_up)
    if design.supplied:
        return SuppliedModel(follow_up)
    if design.training is not None:
        return TrainedModel(follow_up)
    if isinstance(design.censoring, Cox):
        return CoxModel(follow_up)
    if design.by_risk:
        return by_risk(follow_up)
    return kaplan_meier(follow_up, follow_up.strata)
