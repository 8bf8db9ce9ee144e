"""The Cox link from an SVM's scores, which have no hazard scale, to survival curves."""

from dataclasses import replace

import numpy as np

from yatsurv_core.exceptions import InputError
from yatsurv_core.survival import BaselineHazard, Outcome, fit_cox_slope

FLAT_NOTE = (
    "The scores of unseen patients do not predict their outcomes, so everyone gets nearly the same curve."
)


def fit_cox_link(scores: np.ndarray, outcome: Outcome) -> tuple[float, BaselineHazard]:
    """Fit the Cox coefficient of ``scores``, and the baseline for that multiple of them.

    The scores must come from fits that did not see the patient; NaN excludes a patient.
    """
    is_scored = np.isfinite(scores)
    if not outcome.event[is_scored].any():
        raise InputError(
            "No patient with an event was left out of a fit, so there is nothing to estimate curves from. "
            "This needs more events, or more machines."
        )
    slope = fit_cox_slope(scores[is_scored], outcome[is_scored])
    baseline = BaselineHazard.from_risk(outcome[is_scored], slope * scores[is_scored], "efron")
    return slope, replace(baseline, follow_up=float(outcome.time.max()))
