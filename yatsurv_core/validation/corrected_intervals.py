"""Intervals for internally validated metrics, which must allow for the model having been fitted to the same patients.

Take a score fitted on p directions, with z their standardised association with the outcome. In units of its standard
error, the apparent concordance exceeds 0.5 by |z|. By Stein's lemma:

- The optimism is about p / |z|. A bootstrap sample adds noise to z, and so measures it at a larger |z|, where it is
  smaller. The ratio of the two |z| is that of the excess concordances in training.
- The error of a corrected value has a variance of 1 + p / |z|^2, of which resampling patients with their predictions
  held fixed sees only the 1. The rest is the optimism as a fraction of the apparent excess.

Neither needs p or z, so both apply to any model. ``benchmarks/corrected_coverage.py`` measures the result.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from yatsurv_core.metrics import divide_or_nan

# The metrics of discrimination, each with the power of 1 / |z| in its optimism.
_OPTIMISM_POWERS = {"harrell_c": 1, "uno_c": 1, "auc": 1, "calibration_slope": 2, "scaled_brier": 0}
# On noise the ratio of the two |z| is about 1.4, and the fraction about 1. Both divide by the apparent excess, and
# are unbounded where that happens to be near 0.
_MAX_SIGNAL_RATIO = 1.5
_MAX_OPTIMISM_FRACTION = 2.0
_MIN_EXCESS = 1e-6


@dataclass(frozen=True, eq=False)
class IntervalAdjustment:
    """How an interval's variance exceeds that from resampling patients, and the ``bias`` of its ``value``."""

    value: np.ndarray
    bias: np.ndarray
    variance_factor: float
    monte_carlo_variance: np.ndarray

    def adjust_draws(self, draws: np.ndarray, extra_variance: np.ndarray | float = 0.0) -> np.ndarray:
        """Shift and scale ``draws``, whose last axis is the value on the patients themselves and then resampled."""
        deviations = draws - draws[..., :1]
        added_variance_ratio = divide_or_nan(
            self.monte_carlo_variance + extra_variance, compute_variance(deviations)
        )
        scale = np.sqrt(self.variance_factor + np.nan_to_num(added_variance_ratio))
        # A model that shrinks itself on noise overfits bootstrap samples more than the cohort, which overstates the
        # bias. So the centre stops at the score of the predictions by refits that never saw the patient.
        centre = self.value - np.fmin(self.bias, np.maximum(self.value - draws[..., 0], 0))
        return centre[..., None] + scale[..., None] * deviations


def adjust_all_draws(
    draws: Mapping[str, np.ndarray], adjustments: Mapping[str, IntervalAdjustment]
) -> dict[str, np.ndarray]:
    """Return the adjusted ``draws`` of each metric in ``adjustments``."""
    # Fitting adds to the part of the Brier score that the scaled one measures, and not to that of the null model.
    null_brier = divide_or_nan(draws["brier"][0], 1 - draws["scaled_brier"][0])
    scaled_variance = (adjustments["scaled_brier"].variance_factor - 1) * compute_variance(
        draws["scaled_brier"]
    )
    extra_variances = {"brier": null_brier**2 * scaled_variance}
    return {
        metric: adjustment.adjust_draws(draws[metric], extra_variances.get(metric, 0.0))
        for metric, adjustment in adjustments.items()
    }


def compute_adjustments(
    apparent: Mapping[str, np.ndarray],
    corrected: Mapping[str, np.ndarray],
    monte_carlo_variances: Mapping[str, np.ndarray],
    training_c: float | None,
) -> dict[str, IntervalAdjustment]:
    """Return the adjustment of each metric's interval.

    Parameters
    ----------
    apparent, corrected, monte_carlo_variances : mapping of metric -> ndarray
        The last is the variance of a corrected value that comes from the number of refits.
    training_c : float or None
        The mean of Harrell's C of bootstrap refits in their own samples; None for cross-validation.
    """
    excess = np.fmax(apparent["harrell_c"] - 0.5, _MIN_EXCESS)
    signal_ratio = 1.0
    if training_c is not None:
        signal_ratio = float(np.fmin(np.fmax((training_c - 0.5) / excess, 1), _MAX_SIGNAL_RATIO))
    optimism = signal_ratio * (apparent["harrell_c"] - corrected["harrell_c"])
    optimism_fraction = float(np.fmin(np.fmax(optimism / excess, 0), _MAX_OPTIMISM_FRACTION))

    adjustments = {}
    for metric, value in corrected.items():
        factor = signal_ratio ** _OPTIMISM_POWERS.get(metric, 0)
        bias = np.nan_to_num((factor - 1) * (apparent[metric] - value))
        variance_factor = 1 + optimism_fraction if metric in _OPTIMISM_POWERS else 1.0
        adjustments[metric] = IntervalAdjustment(
            value, bias, variance_factor, factor**2 * monte_carlo_variances[metric]
        )
    return adjustments


def compute_variance(values: np.ndarray) -> np.ndarray:
    """Return the sample variance of the finite values along the last axis, or 0 where there are under two."""
    return np.ma.filled(np.ma.masked_invalid(values).var(axis=-1, ddof=1), 0.0)
