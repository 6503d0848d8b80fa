"""How good are your risk predictions? Importing this package adds `.horizon` to Polars."""

from . import _namespace as _namespace
from ._arrays.scorer import scorer
from ._arrays.scoring import from_arrays, score
from ._base.errors import HorizonError, horizon_errors
from ._distribute import distribute
from ._inference.bootstrap import Bootstrap
from ._inference.pools import Folds, Imputations, Mean, RandomEffects
from ._inference.weightings import Continuous, Discrete, EventWeighted, Piecewise, Uniform
from ._input.censoring import ByRisk, Cox, KaplanMeier, Mature, Supplied
from ._input.dates import Dates
from ._input.event_log import EventLog
from ._input.risk import Survival
from ._metrics import Metric
from ._metrics.custom import define_metric
from ._plot import plot
from ._report import report
from ._results.calibration_curve import calibration_curve
from ._results.diagnose import diagnose
from ._results.label import label
from ._results.summaries import average, diagnose_curve
from ._results.tables import auc, brier, calibration, compare, concordance, evaluate, leaderboard
from ._results.threshold_curves import decision_curve, roc_curve
from ._simulate import simulate

__version__ = "0.3.0"

__all__ = [
    "Bootstrap",
    "ByRisk",
    "Continuous",
    "Cox",
    "Dates",
    "Discrete",
    "EventLog",
    "EventWeighted",
    "Folds",
    "HorizonError",
    "Imputations",
    "KaplanMeier",
    "Mature",
    "Mean",
    "Metric",
    "Piecewise",
    "RandomEffects",
    "Supplied",
    "Survival",
    "Uniform",
    "auc",
    "average",
    "brier",
    "calibration",
    "calibration_curve",
    "compare",
    "concordance",
    "decision_curve",
    "define_metric",
    "diagnose",
    "diagnose_curve",
    "distribute",
    "evaluate",
    "from_arrays",
    "horizon_errors",
    "label",
    "leaderboard",
    "plot",
    "report",
    "roc_curve",
    "score",
    "scorer",
    "simulate",
]
