"""The Weibull accelerated failure time model, fitted by lifelines."""

import numpy as np
import pandas as pd

from yatsurv_core.exceptions import InputError
from yatsurv_core.preprocessing import Scaling
from yatsurv_core.serialization import schema
from yatsurv_core.survival import CLUSTERS, COMPETING, BaselineHazard, Outcome, find_independent_columns

from .abstract import FitContext
from .base import SurvivalModel

# Per patient, on z-scores. It keeps a level with no events finite, and moves other coefficients by under 0.1%.
_RIDGE = 1e-4


class WeibullSurvival(SurvivalModel):
    """Weibull regression. Its cumulative hazard is ``t ** shape_ * exp(risk)``, so hazards are proportional.

    Attributes
    ----------
    coef_, intercept_ : ndarray, float
        The log-risk, as a function of the z-scored columns.
    shape_ : float
        Above 1 the hazard rises with time.

    Examples
    --------
    >>> from yatsurv_core import load_cohort
    >>> cohort = load_cohort("gbsg2")
    >>> round(WeibullSurvival().fit(cohort.X, cohort.y).shape_, 1)
    1.4
    """

    _label = "Weibull"
    _supported_designs = (COMPETING, CLUSTERS)

    @property
    def _is_proportional(self) -> bool:
        return True

    def _predict_risk(self, encoded: np.ndarray) -> np.ndarray:
        return np.einsum("pc,c->p", encoded, self.coef_) + self.intercept_

    def _predict_cumulative_hazard(self, encoded: np.ndarray, times: np.ndarray) -> np.ndarray:
        baseline = np.where(times > self.unique_times_[-1], np.nan, times**self.shape_)
        return np.multiply.outer(np.exp(np.minimum(self._predict_risk(encoded), 300.0)), baseline)

    def _serialize_state(self) -> schema.Weibull:
        return schema.Weibull(schema.Array.from_values(self.coef_), self.intercept_, self.shape_)

    def _deserialize_state(self, state: schema.Weibull) -> None:
        self.coef_ = state.coefficients.to_numpy(self.encoder_.width)
        self.intercept_ = state.intercept
        self.shape_ = state.shape

    def _export_baseline(self) -> BaselineHazard:
        # The curves need no baseline, but incidences are summed at these times.
        times = self.unique_times_[1:]
        return BaselineHazard(times, times**self.shape_, 0.0, float(times[-1]))

    def _get_scaling(self) -> Scaling:
        return "zscore"

    def _fit_parameters(self, encoded: np.ndarray, outcome: Outcome, context: FitContext) -> None:
        from lifelines import WeibullAFTFitter
        from lifelines.exceptions import ConvergenceError

        _check_shape_is_identified(outcome)
        is_independent = find_independent_columns(encoded - encoded.mean(axis=0))
        names = [f"x{column}" for column in np.flatnonzero(is_independent)]
        # A time of 0 has no logarithm, so it counts as half of the shortest positive time.
        min_positive_time = outcome.time[outcome.time > 0].min(initial=outcome.time.max() or 1.0)
        time = np.maximum(outcome.time, min_positive_time / 2)
        table = pd.DataFrame(encoded[:, is_independent], columns=names).assign(
            time=time / time.mean(), event=outcome.event
        )
        try:
            parameters = WeibullAFTFitter(penalizer=_RIDGE).fit(table, "time", "event").params_
        except ConvergenceError:
            raise InputError(
                "The Weibull fit does not converge: there are too few events or distinct event times for the "
                "covariates. Use fewer covariates, or the Cox model."
            ) from None
        self.shape_ = float(np.exp(parameters["rho_", "Intercept"]))
        self.coef_ = np.zeros(len(is_independent))
        self.coef_[is_independent] = -self.shape_ * parameters["lambda_"][names].to_numpy()
        self.intercept_ = float(-self.shape_ * (parameters["lambda_", "Intercept"] + np.log(time.mean())))


def _check_shape_is_identified(outcome: Outcome) -> None:
    """Reject events that all share one time: that hazard is a single step, which no Weibull curve follows.

    A single event, as of a rare competing cause, can be fitted unless it also ends the follow-up.
    """
    event_times = outcome.time[outcome.event]
    first_time = event_times.min()
    if first_time == event_times.max() and (len(event_times) > 1 or first_time == outcome.time.max()):
        raise InputError(
            f"Every event has the time {first_time:g}, so a Weibull model cannot estimate how the hazard "
            "changes with time. Check the time column, or use the Cox model."
        )
