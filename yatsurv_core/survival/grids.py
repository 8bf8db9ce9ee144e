"""Times at which to evaluate curves."""

import numpy as np
from numpy.typing import ArrayLike

from yatsurv_core.exceptions import InputError

from .nonparametric import kaplan_meier
from .outcome import Outcome
from .support import MIN_AT_RISK


def select_trial_horizons(outcome: Outcome, *, follow_up: ArrayLike, count: int = 12) -> np.ndarray:
    """Select equally spaced times since entry, between the 10th and 90th percentiles of the event times.

    They end by ``get_usable_follow_up(follow_up)``. If the two percentiles are equal there is one horizon.
    """
    if not outcome.event.any():
        raise InputError("None of these patients has an event, so there is nothing to score.")
    events = outcome.to_time_since_entry()[outcome.event]
    percentiles = events.compute_quantiles(events.time, [0.1, 0.9])
    first, last = np.minimum(percentiles, get_usable_follow_up(follow_up))
    return np.unique(np.linspace(first, last, count))


def get_usable_follow_up(max_prediction_time: ArrayLike) -> float:
    """Return the time up to which 90% of patients have a curve. The argument is one time, or one per patient."""
    return max(float(np.quantile(np.asarray(max_prediction_time, dtype=float), 0.1, method="lower")), 0.0)


def make_kaplan_meier_grid(outcome: Outcome, *, count: int = 51) -> np.ndarray:
    """Select up to ``count`` event times at equally spaced levels of the Kaplan-Meier curve.

    They stop while ten patients, or half of fewer than twenty, are still at risk: later, one or two would
    dominate every censoring-weighted metric. The first event time is always included.
    """
    curve = kaplan_meier(outcome.to_time_since_entry())
    at_risk_after = np.append(curve.at_risk[1:], 0)
    event_indices = np.flatnonzero(curve.events)
    is_supported = at_risk_after[event_indices] >= min(MIN_AT_RISK, curve.at_risk[0] // 2)
    event_indices = event_indices[: max(is_supported.sum(), 1)]
    times = curve.times[event_indices]
    if len(times) <= count:
        return times
    survival = curve.survival[event_indices]
    levels = np.linspace(survival[0], survival[-1], count)
    return np.unique(times[np.searchsorted(-survival, -levels)])
