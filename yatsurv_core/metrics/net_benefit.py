"""Decision curves for a censored outcome (Vickers et al. 2008)."""

import numpy as np
from numpy.typing import ArrayLike

from yatsurv_core.arguments import check_number
from yatsurv_core.exceptions import InputError
from yatsurv_core.runtime import jit_compile
from yatsurv_core.survival import Outcome, check_numbers, check_probabilities, check_times


class NetBenefit:
    """The net benefit of treating the patients whose risk is above a threshold p.

    It is ``TP / n - FP / n * p / (1 - p)``, with the events among the treated estimated by Kaplan-Meier. It
    is 0 where nobody is treated, and NaN where the treated are all censored before the horizon.

    Parameters
    ----------
    time, event : array-like of shape (patients,)
        The end of follow-up, and whether it was an event. For competing risks or another design, pass
        ``cohort.y`` as ``time`` and None as ``event``.
    risk : array-like of shape (patients,)
        The predicted probability of the event by ``horizon``.
    horizon : float
        The time at which events are counted.
    thresholds : array-like
        Risks of at least 0 and below 1.
    """

    def __init__(
        self,
        time: Outcome | ArrayLike,
        event: ArrayLike | None,
        risk: ArrayLike,
        horizon: float,
        thresholds: ArrayLike,
    ) -> None:
        check_number("horizon", horizon, 0, closed=True)
        outcome = Outcome.of(time, event).align_to_horizons(horizon)
        risk = check_probabilities(check_numbers(risk, "risk", len(outcome)), "risk", (len(outcome),))
        thresholds = _check_thresholds(thresholds)
        self._outcome = outcome
        self._odds = (thresholds / (1 - thresholds))[:, None]
        self._cause = outcome.censor_at(horizon).cause
        is_censored = (outcome.cause == 0) & (outcome.time < horizon)
        # The estimate telescopes over events with no censoring between them, so they form one interval.
        n_earlier_censorings = np.searchsorted(
            np.unique(outcome.time[is_censored]), outcome.time, side="left"
        )
        interval_starts = np.unique(n_earlier_censorings[self._cause > 0])
        self._intervals = np.where(
            (self._cause > 0) | is_censored,
            np.searchsorted(interval_starts, n_earlier_censorings, "right"),
            len(interval_starts) + 1,
        )
        self._n_intervals = len(interval_starts) + 2
        self._risk_order = np.argsort(-risk)
        threshold_order = np.argsort(thresholds)
        self._threshold_ranks = np.argsort(threshold_order)
        self._treated_counts = np.searchsorted(
            -risk[self._risk_order], -thresholds[threshold_order], side="left"
        )

    def __call__(self, weights: ArrayLike | None = None) -> np.ndarray:
        """Compute the net benefit at each threshold.

        Parameters
        ----------
        weights : array-like of shape (patients,) or (patients, replicates), optional
            Case weights, at least 0.

        Returns
        -------
        ndarray of shape (thresholds,) or (thresholds, replicates)
        """
        n_rows = len(self._cause)
        if weights is None:
            weights = np.ones(n_rows)
        weights = check_numbers(weights, "weights", n_rows, dimensions=1 if np.ndim(weights) < 2 else 2)
        if (weights < 0).any() or not weights.any(axis=0).all():
            raise InputError("weights must be at least 0, and not all 0.")
        return self.compute_replicates(weights.reshape(n_rows, -1)).reshape(-1, *weights.shape[1:])

    def compute_replicates(self, counts: np.ndarray) -> np.ndarray:
        """Compute the net benefit for each column of ``counts`` (patients, replicates), without validation."""
        weights = np.ascontiguousarray(self._outcome.apply_weights(counts))
        treated_weight, risk = _compute_treated_risk(
            self._intervals, self._n_intervals, self._cause, self._risk_order, self._treated_counts, weights
        )
        treated_fraction = treated_weight[self._threshold_ranks] / weights.sum(axis=0, dtype=np.float64)
        risk = risk[self._threshold_ranks]
        return treated_fraction * (risk - (1 - risk) * self._odds)


def treat_all(event_risk: ArrayLike, thresholds: ArrayLike) -> np.ndarray:
    """Compute the net benefit of treating everyone.

    Parameters
    ----------
    event_risk : number or array-like
        The fraction of patients with the event by the horizon.
    thresholds : array-like
        Risks of at least 0 and below 1.

    Returns
    -------
    ndarray
        The shape of the two arguments broadcast together.
    """
    risk = check_probabilities(event_risk, "event_risk", np.shape(event_risk))
    thresholds = _check_thresholds(thresholds)
    return risk - (1 - risk) * thresholds / (1 - thresholds)


def _check_thresholds(thresholds: ArrayLike) -> np.ndarray:
    thresholds = check_times(thresholds, "thresholds")
    if (thresholds >= 1).any():
        raise InputError(f"thresholds are risks below 1, such as 0.2, not {thresholds.max():g}.")
    return thresholds


@jit_compile()
def _compute_treated_risk(
    intervals: np.ndarray,
    n_intervals: int,
    cause: np.ndarray,
    risk_order: np.ndarray,
    treated_counts: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the weight and the observed risk of the first rows of ``risk_order``, for decreasing counts.

    Within an interval, events precede censoring. Interval 0 is before any event, and the last is the horizon.
    """
    n_replicates = weights.shape[1]
    n_thresholds = len(treated_counts)
    # By interval: all exits, events of interest, and competing events.
    totals = np.zeros((3, n_intervals, n_replicates), weights.dtype)
    treated_weight = np.zeros((n_thresholds, n_replicates))
    risk = np.zeros((n_thresholds, n_replicates))
    n_added = 0
    for threshold in range(n_thresholds - 1, -1, -1):
        if threshold + 1 < n_thresholds and treated_counts[threshold] == n_added:
            treated_weight[threshold] = treated_weight[threshold + 1]
            risk[threshold] = risk[threshold + 1]
            continue
        for row in risk_order[n_added : treated_counts[threshold]]:
            for kind in range(3):
                if kind == 0 or kind == min(cause[row], 2):
                    for replicate in range(n_replicates):
                        totals[kind, intervals[row], replicate] += weights[row, replicate]
        n_added = treated_counts[threshold]
        at_risk = np.zeros(n_replicates)
        incidence = np.zeros(n_replicates)
        survival = np.ones(n_replicates)
        for interval in range(n_intervals - 1, -1, -1):
            for replicate in range(n_replicates):
                at_risk[replicate] += totals[0, interval, replicate]
                inverse = 1 / max(at_risk[replicate], 1e-300)
                factor = 1 - (totals[1, interval, replicate] + totals[2, interval, replicate]) * inverse
                incidence[replicate] = (
                    totals[1, interval, replicate] * inverse + factor * incidence[replicate]
                )
                survival[replicate] *= factor
        is_defined = (totals[0, -1] > 0) | (survival < 1e-12) | (at_risk == 0)
        treated_weight[threshold] = at_risk
        risk[threshold] = np.where(is_defined, incidence, np.nan)
    return treated_weight, risk
