"""Intermediate results that several metrics, or several resamples, have in common."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from yatsurv_core.survival import Forecast, Outcome
from yatsurv_core.survival.splines import KNOT_LEVELS

from .concordance import Concordance
from .horizons import CensoredSample
from .net_benefit import NetBenefit
from .pseudo_values import PseudoSlope
from .recalibration import Recalibration, make_spline_columns, summarise_errors

# Enough for the calibration curve to look smooth.
_CURVE_POINT_COUNT = 60


def make_curve_scores(forecast: Forecast) -> np.ndarray:
    """Return the values of ``final_score`` at which the calibration curve is evaluated."""
    lowest, highest = np.quantile(forecast.final_score, [0.01, 0.99])
    return np.unique(np.linspace(lowest, highest, _CURVE_POINT_COUNT))


class MetricInputs:
    """A forecast and its outcome. It caches what a metric sorts or fits once for all resamples.

    Metrics "at the horizon" are at the forecast's last time, and use ``outcome``, which is aligned to the times.
    Overall concordance and the likelihood use ``original_outcome``, with its entry times and strata.
    """

    def __init__(
        self, original_outcome: Outcome, outcome: Outcome, forecast: Forecast, thresholds: np.ndarray
    ) -> None:
        self.original_outcome = original_outcome
        self.outcome = outcome
        self.forecast = forecast
        self._thresholds = thresholds

    @cached_property
    def event_risk(self) -> np.ndarray:
        return self.forecast.event_risk()

    @cached_property
    def overall_concordance(self) -> Concordance:
        return Concordance(self.original_outcome, self.forecast.risk)

    @cached_property
    def stacked_outcome(self) -> Outcome:
        return self.original_outcome.stack_strata()

    @cached_property
    def horizon_outcome(self) -> Outcome:
        return self.outcome.censor_at(self.forecast.times[-1])

    @cached_property
    def horizon_concordance(self) -> Concordance:
        return Concordance(self.horizon_outcome, self.forecast.final_score)

    @cached_property
    def cause_specific_concordance(self) -> Concordance:
        """Pairs of a case and a patient followed longer."""
        return Concordance(self.horizon_outcome.censor_competing_events(), self.forecast.final_score)

    @cached_property
    def reversed_concordance(self) -> Concordance:
        """Pairs of an event and an earlier exit, from which weights select the competing events."""
        reversed_outcome = Outcome(-self.horizon_outcome.time, self.horizon_outcome.cause.clip(0, 1))
        return Concordance(reversed_outcome, self.forecast.final_score)

    @cached_property
    def slope_statistic(self) -> Callable[[np.ndarray], np.ndarray]:
        """A function from bootstrap counts to calibration slopes."""
        if self.outcome.has_competing_events:
            return PseudoSlope(self.horizon_outcome, self.forecast.final_score)
        model = Recalibration(self.horizon_outcome, self.forecast.final_score[:, None])
        return lambda counts: model(counts)[0][0]

    @cached_property
    def _knots(self) -> np.ndarray:
        return np.unique(self.outcome.compute_quantiles(self.forecast.final_score, KNOT_LEVELS[3]))

    @cached_property
    def patient_spline_columns(self) -> np.ndarray:
        return make_spline_columns(self.forecast.final_score, self._knots)

    @cached_property
    def curve_spline_columns(self) -> np.ndarray:
        return make_spline_columns(make_curve_scores(self.forecast), self._knots)

    @cached_property
    def smoother(self) -> Recalibration:
        return Recalibration(self.horizon_outcome, self.patient_spline_columns)

    @cached_property
    def net_benefit(self) -> NetBenefit:
        horizon = self.forecast.times[-1]
        return NetBenefit(self.outcome, None, self.event_risk[:, -1], horizon, self._thresholds)


class BootstrapBatch:
    """``MetricInputs`` under one batch of bootstrap ``counts``. It caches what several metrics need."""

    def __init__(
        self, inputs: MetricInputs, counts: np.ndarray, get_sample: Callable[[], CensoredSample]
    ) -> None:
        self.inputs = inputs
        self.forecast = inputs.forecast
        self.counts = counts
        self._get_sample = get_sample

    @property
    def sample(self) -> CensoredSample:
        return self._get_sample()

    @cached_property
    def concordance(self) -> np.ndarray:
        return self.inputs.overall_concordance(self.counts)

    @cached_property
    def brier(self) -> np.ndarray:
        return self.sample.compute_brier(self.inputs.event_risk)

    @cached_property
    def auc(self) -> np.ndarray:
        return self.sample.compute_auc(self.forecast.ranking)

    @cached_property
    def _smoother_fit(self) -> tuple[np.ndarray, np.ndarray]:
        return self.inputs.smoother(self.counts)

    def predict_observed_risk(self, spline_columns: np.ndarray) -> np.ndarray:
        """Evaluate each replicate's calibration curve, shape ``(replicates, rows)``."""
        return self.inputs.smoother.predict_observed_risk(spline_columns, *self._smoother_fit)

    @cached_property
    def calibration_errors(self) -> np.ndarray:
        """ICI, E50 and E90, shape ``(3, replicates)``."""
        observed = self.predict_observed_risk(self.inputs.patient_spline_columns)
        errors = np.abs(observed - self.inputs.event_risk[:, -1])
        return summarise_errors(errors, self.inputs.outcome.to_row_counts(self.sample.weights))
