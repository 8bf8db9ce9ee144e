"""The calibration slope under competing risks (van Geloven et al. 2022)."""

import numpy as np

from yatsurv_core.survival import Outcome, RiskTable

from .bootstrap import divide_or_nan

# A fit that has a solution takes fewer than ten.
_MAX_ITERATIONS = 40
# Slopes are shown to two decimals.
_TOLERANCE = 1e-4


def compute_pseudo_values(outcome: Outcome) -> np.ndarray:
    """Compute each patient's pseudo-value of the incidence at the end of follow-up (infinitesimal jackknife)."""
    table = RiskTable(outcome)
    at_risk = np.maximum(table.at_risk[:, 0], 1e-300)
    events = np.maximum(table.events[:, 0], 1e-300)
    all_events = np.maximum(table.all_cause_events[:, 0], 1e-300)
    incidence = table.incidence[1:, 0]
    # An event of interest raises the incidence directly. An event of any cause lowers its later increments.
    direct_effect = table.survival[:-1, 0] / at_risk
    later_effect = np.nan_to_num(divide_or_nan(incidence[-1] - incidence, at_risk - all_events))
    expected = ((direct_effect * events - later_effect * all_events) / at_risk).cumsum()
    indices = table.time_indices
    observed = outcome.event * direct_effect[indices] - (outcome.cause > 0) * later_effect[indices]
    return incidence[-1] + at_risk[0] * (observed - expected[indices])


class PseudoSlope:
    """Least squares of the pseudo-values on ``score``, with a complementary log-log link, under any counts."""

    def __init__(self, outcome: Outcome, score: np.ndarray) -> None:
        self._outcome = outcome
        self._pseudo_values = compute_pseudo_values(outcome)[:, None]
        self._score = (score - score.mean())[:, None]
        self._initial_beta = self._fit_coefficients(
            np.ones((len(score), 1)), np.array([[score.mean()], [1.0]])
        )

    def __call__(self, counts: np.ndarray) -> np.ndarray:
        """Fit the slope for each column of ``counts`` (patients, replicates); NaN where it does not converge."""
        return self._fit_coefficients(counts, self._initial_beta.repeat(counts.shape[1], axis=1))[1]

    def _fit_coefficients(self, counts: np.ndarray, beta: np.ndarray) -> np.ndarray:
        """Fit the intercept and the slope by Gauss-Newton steps, for all replicates at once."""
        weights = self._outcome.apply_weights(counts)
        powers = self._score.T ** np.arange(3)[:, None]
        for _ in range(_MAX_ITERATIONS):
            hazard = np.exp(np.minimum(beta[0] + self._score * beta[1], 30.0))
            survival = np.exp(-hazard)
            derivative = hazard * survival
            gradient = powers[:2] @ (weights * derivative * (self._pseudo_values - 1 + survival))
            # Cramer's rule for the normal matrix [[a, b], [b, d]].
            a, b, d = powers @ (weights * derivative**2)
            numerators = np.array([d * gradient[0] - b * gradient[1], a * gradient[1] - b * gradient[0]])
            step = divide_or_nan(numerators, a * d - b * b - 1e-12 * a * d)
            step_size = np.abs(step).max(axis=0)
            beta = beta + step / np.maximum(step_size, 1.0)
            if not (step_size > _TOLERANCE).any():
                break
        return np.where(step_size > _TOLERANCE, np.nan, beta)
