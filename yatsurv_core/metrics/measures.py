"""Every metric of a forecast. To add one, add it to ``MEASURES``."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from yatsurv_core.survival import Forecast, RiskTable, compute_event_risk

from .bootstrap import divide_or_nan
from .concordance import NO_PAIRS_REASON
from .horizons import compute_log_likelihood, integrate
from .inputs import BootstrapBatch, make_curve_scores

_NO_FOLLOW_UP_REASON = "Nobody is followed to the horizon."
_NO_CONTRAST_REASON = "It needs both patients with an event by the horizon and patients followed to it."
_NO_CURVE_REASON = "There are too few events to fit the calibration curve."


@dataclass(frozen=True)
class Metric:
    """A metric's definition and description.

    Attributes
    ----------
    compute : callable
        Returns values whose last axis is the replicate.
    undefined_reason : str
        The explanation of a NaN value.
    needs : {"ranks", "curves", "hazards"}
        What the forecast must provide.
    aspect, meaning : str
        The heading and the explanation in a validation table. Empty for a metric that is not listed there.
    is_absolute_error : bool
        Whether sampling noise can only increase it.
    """

    label: str
    compute: Callable[[BootstrapBatch], np.ndarray]
    undefined_reason: str
    needs: Literal["ranks", "curves", "hazards"] = "curves"
    higher_is_better: bool = True
    aspect: str = ""
    meaning: str = ""
    is_absolute_error: bool = False

    def get_unavailable_reason(self, forecast: Forecast) -> str:
        """Return why this metric does not apply to ``forecast``, or "" if it does."""
        if self.needs == "hazards" and not forecast.proportional:
            return "Only a proportional-hazards model of one cause has a partial likelihood."
        return forecast.unavailable_reason if self.needs == "curves" else ""


def get_calibration_curve_risks(forecast: Forecast) -> np.ndarray:
    """Return the predicted risks at which the metric ``calibration_curve`` is evaluated."""
    return compute_event_risk(np.exp(make_curve_scores(forecast)))


def _compute_uno_c(batch: BootstrapBatch) -> np.ndarray:
    sample = batch.sample
    outcome = batch.inputs.horizon_outcome
    earlier_weights = sample.case_weights / sample.censoring_survival_at_exit
    later_weights = outcome.apply_weights(batch.counts)
    if not outcome.has_competing_events:
        return divide_or_nan(*batch.inputs.horizon_concordance.count_pairs(earlier_weights, later_weights))
    later_pairs = batch.inputs.cause_specific_concordance.count_pairs(earlier_weights, later_weights)
    competing_pairs = batch.inputs.reversed_concordance.count_pairs(
        sample.case_weights * outcome.event[:, None], sample.case_weights * (outcome.cause > 1)[:, None]
    )
    return divide_or_nan(*(later_pairs + competing_pairs))


def _compute_log_likelihood(batch: BootstrapBatch) -> np.ndarray:
    outcome = batch.inputs.stacked_outcome
    table = batch.sample.table if outcome is batch.inputs.outcome else RiskTable(outcome, batch.counts)
    return compute_log_likelihood(outcome, table, batch.forecast.risk)


def _compute_scaled_brier(batch: BootstrapBatch) -> np.ndarray:
    observed = batch.sample.observed
    return 1 - divide_or_nan(batch.brier, observed * (1 - observed))[-1]


def _compute_observed_expected(batch: BootstrapBatch) -> np.ndarray:
    weights = batch.sample.weights
    expected = divide_or_nan(batch.inputs.event_risk[:, -1] @ weights, weights.sum(axis=0))
    return divide_or_nan(batch.sample.observed[-1], expected)


def _make_calibration_error_metric(label: str, index: int, meaning: str) -> Metric:
    return Metric(
        label,
        lambda batch: batch.calibration_errors[index],
        _NO_CURVE_REASON,
        higher_is_better=False,
        aspect="Calibration",
        meaning=meaning,
        is_absolute_error=True,
    )


MEASURES = {
    "concordance": Metric(
        "Concordance (Harrell's C)", lambda batch: batch.concordance, NO_PAIRS_REASON, "ranks"
    ),
    "auc_by_time": Metric("AUC", lambda batch: batch.auc, _NO_CONTRAST_REASON, "ranks"),
    "mean_auc": Metric(
        "Mean time-dependent AUC",
        lambda batch: batch.sample.compute_mean_auc(batch.auc),
        _NO_CONTRAST_REASON,
        "ranks",
    ),
    "brier_by_time": Metric(
        "Brier score", lambda batch: batch.brier, _NO_FOLLOW_UP_REASON, higher_is_better=False
    ),
    "integrated_brier": Metric(
        "Integrated Brier score",
        lambda batch: integrate(batch.brier, batch.forecast.times),
        _NO_FOLLOW_UP_REASON,
        higher_is_better=False,
    ),
    "log_likelihood": Metric(
        "Partial log-likelihood per event", _compute_log_likelihood, "No patient has an event.", "hazards"
    ),
    "observed": Metric("Observed risk", lambda batch: batch.sample.observed, _NO_FOLLOW_UP_REASON, "ranks"),
    "harrell_c": Metric(
        "Harrell's C",
        lambda batch: batch.inputs.horizon_concordance(batch.counts),
        NO_PAIRS_REASON,
        "ranks",
        aspect="Discrimination",
        meaning="Pairs ranked correctly up to the horizon; 0.5 is chance.",
    ),
    "uno_c": Metric(
        "Uno's C",
        _compute_uno_c,
        NO_PAIRS_REASON,
        "ranks",
        aspect="Discrimination",
        meaning="The same, corrected for censoring.",
    ),
    "auc": Metric(
        "AUC",
        lambda batch: batch.auc[-1],
        _NO_CONTRAST_REASON,
        "ranks",
        aspect="Discrimination",
        meaning="Events by the horizon ranked above the rest; 0.5 is chance.",
    ),
    "brier": Metric(
        "Brier score",
        lambda batch: batch.brier[-1],
        _NO_FOLLOW_UP_REASON,
        higher_is_better=False,
        aspect="Overall",
        meaning="Mean squared error of the risks; 0 is ideal.",
    ),
    "scaled_brier": Metric(
        "Scaled Brier score",
        _compute_scaled_brier,
        _NO_CONTRAST_REASON,
        aspect="Overall",
        meaning="Gain over one risk for everyone; 0 is none, 1 is ideal.",
    ),
    "observed_expected": Metric(
        "Observed / expected",
        _compute_observed_expected,
        _NO_FOLLOW_UP_REASON,
        aspect="Calibration",
        meaning="1 is ideal; above 1, the risks are too low.",
    ),
    "calibration_slope": Metric(
        "Calibration slope",
        lambda batch: batch.inputs.slope_statistic(batch.counts),
        "The risks do not vary, or there are too few events to fit a slope.",
        aspect="Calibration",
        meaning="1 is ideal; between 0 and 1, the risks are too extreme; below 0, backwards.",
    ),
    "ici": _make_calibration_error_metric(
        "ICI", 0, "Mean absolute difference between predicted and observed risk."
    ),
    "e50": _make_calibration_error_metric("E50", 1, "Half of the patients have a smaller calibration error."),
    "e90": _make_calibration_error_metric("E90", 2, "Nine in ten patients have a smaller calibration error."),
    "calibration_curve": Metric(
        "Observed risk",
        lambda batch: batch.predict_observed_risk(batch.inputs.curve_spline_columns).T,
        _NO_CURVE_REASON,
    ),
    "net_benefit": Metric(
        "Net benefit",
        lambda batch: batch.inputs.net_benefit.compute_replicates(batch.counts),
        "Nobody above this threshold is followed to the horizon.",
        aspect="Usefulness",
        meaning="True positives per patient, less false ones weighed by the threshold's odds.",
    ),
}
"""``observed`` and those ``by_time`` have a row per time, ``net_benefit`` one per threshold, and
``calibration_curve`` one for each of ``get_calibration_curve_risks``."""
