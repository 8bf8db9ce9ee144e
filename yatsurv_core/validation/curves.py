"""A validation's calibration curve and decision curve, from its scores."""

from collections.abc import Mapping

import numpy as np

from yatsurv_core.metrics import Scores, compute_group_calibration, get_calibration_curve_risks, treat_all
from yatsurv_core.survival import Forecast, Outcome

from .result import Band, CalibrationCurve, DecisionCurve

# Deciles of risk are the convention.
_MAX_RISK_GROUPS = 10


def make_calibration_curve(
    scores: Scores, model: str, forecast: Forecast, outcome: Outcome
) -> CalibrationCurve:
    """Return the smoothed and the grouped calibration of ``model``, with a histogram of its risks."""
    smooth = _make_band(scores, model, "calibration_curve", get_calibration_curve_risks(forecast))
    risk = forecast.event_risk()[:, 0]
    group_count = int(np.clip(np.sqrt(len(risk) / 6), 1, _MAX_RISK_GROUPS))
    cut_points = outcome.compute_quantiles(risk, np.arange(1, group_count) / group_count)
    group_indices = np.searchsorted(cut_points, risk)
    masks = {str(index): group_indices == index for index in range(group_count)}
    grouped = compute_group_calibration(outcome, forecast.survival(), forecast.times, masks)
    low_survival, high_survival = np.array([curve.band_at(forecast.times[0]) for curve in grouped.curves]).T
    groups = Band(
        1 - grouped.predicted[:, 0], 1 - grouped.observed[:, 0], 1 - high_survival, 1 - low_survival
    )
    counts, edges = np.histogram(risk, bins=40, range=(0, min(1, 1.05 * risk.max())))
    return CalibrationCurve(smooth, groups, edges, counts)


def make_decision_curve(
    scores: Scores, model: str, forecasts: Mapping[str, Forecast], thresholds: np.ndarray
) -> DecisionCurve:
    """Return the net benefit at ``thresholds`` of ``model``, of treating everyone, and of each comparator."""
    comparator_benefits = {
        name: scores.value(name, "net_benefit")
        for name, forecast in forecasts.items()
        if name != model and not forecast.unavailable_reason
    }
    return DecisionCurve(
        _make_band(scores, model, "net_benefit", thresholds),
        treat_all(scores.estimate(model, "observed").value, thresholds),
        comparator_benefits,
    )


def _make_band(scores: Scores, model: str, metric: str, x: np.ndarray) -> Band:
    estimates = [scores.estimate(model, metric, index) for index in range(len(x))]
    return Band(x, *np.array([(estimate.value, estimate.low, estimate.high) for estimate in estimates]).T)
