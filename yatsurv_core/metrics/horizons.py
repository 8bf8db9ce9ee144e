"""Metrics at fixed horizons, with inverse probability of censoring weights (IPCW)."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from yatsurv_core.exceptions import InputError
from yatsurv_core.runtime import jit_compile
from yatsurv_core.survival import Outcome, RiskTable, check_numbers, check_probabilities, check_times

from .bootstrap import divide_or_nan

# A divisor whose square must not underflow.
_MIN_CENSORING_SURVIVAL = 1e-150


class CensoredSample:
    """Outcomes and case weights, from which any model's predictions at ``horizons`` can be scored.

    The censoring curve G is the reverse Kaplan-Meier estimate from these same rows, recomputed for each
    column of ``counts`` (patients, replicates). A patient with an event by the horizon is a case, of
    weight 1 / G(T-); one followed past it is a control, of weight 1 / G(horizon), and so is one with a
    competing event by then, of weight 1 / G(T-). ``outcome`` must come from ``align_to_horizons``. Past the end
    of follow-up every metric is NaN. Results have shape ``(horizons, replicates)``.
    """

    def __init__(self, outcome: Outcome, horizons: np.ndarray, counts: np.ndarray | None = None) -> None:
        self._outcome = outcome
        self._horizons = horizons
        self.table = RiskTable(outcome, counts)
        self.weights = self.table.weights
        self._horizon_indices = np.searchsorted(self.table.times, horizons, side="right")
        self._is_past_follow_up = (horizons > self.table.times[-1])[:, None]
        self.controls = outcome.time > horizons[:, None]
        self.cases = outcome.event & ~self.controls
        self.competing_controls = np.empty((0, 0), bool)
        if outcome.has_competing_events:
            self.competing_controls = (outcome.cause > 1) & ~self.controls

    @cached_property
    def observed(self) -> np.ndarray:
        """The observed risk of the event by each horizon."""
        return np.where(self._is_past_follow_up, np.nan, self.table.incidence[self._horizon_indices])

    @cached_property
    def censoring_survival_at_exit(self) -> np.ndarray:
        """G(T-) at each patient's exit time, shape ``(patients, replicates)``."""
        values = self.table.censoring_survival.take(self.table.time_indices, axis=0)
        return np.maximum(values, _MIN_CENSORING_SURVIVAL, out=values)

    @property
    def censoring_survival_at_horizons(self) -> np.ndarray:
        """G at each horizon."""
        return np.maximum(self.table.censoring_survival[self._horizon_indices], _MIN_CENSORING_SURVIVAL)

    @cached_property
    def case_weights(self) -> np.ndarray:
        """Each patient's weight as a case, shape ``(patients, replicates)``."""
        return self.weights / self.censoring_survival_at_exit

    def compute_brier(self, risk: np.ndarray) -> np.ndarray:
        """Compute the Brier score of the event probabilities ``risk``, shape ``(patients, horizons)``."""
        if risk.shape != self.cases.T.shape:
            raise ValueError(f"risk must have shape {self.cases.T.shape}, not {risk.shape}.")
        event_errors, control_errors = np.empty((2, *risk.shape))
        _fill_squared_errors(
            self._outcome.time, self._outcome.cause, self._horizons, risk, event_errors, control_errors
        )
        event_total = event_errors.T @ self.case_weights
        control_total = control_errors.T @ self.weights / self.censoring_survival_at_horizons
        brier = divide_or_nan(event_total + control_total, self.table.at_risk[0])
        return np.where(self._is_past_follow_up, np.nan, brier)

    def compute_auc(self, risk: np.ndarray) -> np.ndarray:
        """Compute the cumulative/dynamic AUC of ``risk``, shape ``(patients,)`` or ``(patients, horizons)``.

        Tied risks count one half. The result is NaN at a horizon with no cases or no controls.
        """
        scores = np.ascontiguousarray(risk.reshape(len(risk), -1).T, dtype=np.float64)
        orders = np.argsort(scores, axis=1)
        totals = np.zeros((len(self.cases), 3, self.weights.shape[1]))
        for index, censoring_survival in enumerate(self.censoring_survival_at_horizons):
            score_index = min(index, len(scores) - 1)
            _sum_ordered_pairs(
                scores[score_index],
                orders[score_index],
                self.cases[index],
                self.controls[index],
                self.competing_controls[index] if self.competing_controls.size else np.empty(0, bool),
                self.weights,
                self.case_weights,
                censoring_survival,
                *totals[index],
            )
        ordered_weight, case_weight, control_weight = totals.swapaxes(0, 1)
        is_undefined = self._is_past_follow_up | np.isnan(scores).any(axis=1, keepdims=True)
        return np.where(is_undefined, np.nan, divide_or_nan(ordered_weight, case_weight * control_weight))

    def compute_mean_auc(self, auc: np.ndarray) -> np.ndarray:
        """Average ``auc`` over increasing horizons, each weighted by the increase in observed risk up to it.

        Horizons where it is undefined are excluded. The result has shape ``(replicates,)``.
        """
        increments = np.where(np.isnan(auc), 0.0, np.diff(self.observed, axis=0, prepend=0.0))
        return divide_or_nan((increments * np.nan_to_num(auc)).sum(axis=0), increments.sum(axis=0))


def compute_log_likelihood(outcome: Outcome, table: RiskTable, risk: np.ndarray) -> np.ndarray:
    """Compute the partial log-likelihood per event, with Breslow ties, for each replicate of ``table``."""
    centred = risk - risk.max()
    has_event = table.events.any(axis=1)
    hazard_totals = outcome.to_row_counts(table.sum_over_risk_sets(np.exp(centred))[has_event])
    log_denominator = (table.events[has_event] * np.log(np.maximum(hazard_totals, 1e-300))).sum(axis=0)
    return divide_or_nan(
        (centred * outcome.event) @ table.weights - log_denominator, table.events.sum(axis=0)
    )


def integrate(values: ArrayLike, horizons: ArrayLike) -> np.ndarray:
    """Average ``values`` over time by the trapezoid rule, excluding horizons at which no value is defined.

    Parameters
    ----------
    values : array-like of shape (horizons, ...)
        A metric at each horizon.
    horizons : array-like
        Strictly increasing times.

    Returns
    -------
    ndarray
        The shape of ``values`` without its first axis.
    """
    values = np.asarray(values, dtype=np.float64)
    horizons = np.asarray(horizons, dtype=np.float64)
    if horizons.ndim != 1 or not 0 < len(horizons) == len(values) or (np.diff(horizons) <= 0).any():
        raise InputError("horizons must be strictly increasing, and values must have a row for each.")
    defined = np.flatnonzero(np.isfinite(values).reshape(len(values), -1).any(axis=1))
    if len(defined) < 2:
        return values[defined.max(initial=0)]
    return np.trapezoid(values[defined], horizons[defined], axis=0) / np.ptp(horizons[defined])


def brier_score(time: ArrayLike, event: ArrayLike, survival: ArrayLike, horizons: ArrayLike) -> np.ndarray:
    """Compute the IPCW Brier score at each horizon. ``CensoredSample`` defines the weights.

    Parameters
    ----------
    time, event : array-like of shape (patients,)
        The end of follow-up, and whether it was an event.
    survival : array-like of shape (patients, horizons)
        Predicted survival probabilities.
    horizons : array-like
        The times of the columns of ``survival``.

    Returns
    -------
    ndarray of shape (horizons,)
    """
    sample = _make_checked_sample(time, event, horizons)
    return sample.compute_brier(1 - check_probabilities(survival, "survival", sample.cases.T.shape))[:, 0]


def time_dependent_auc(time: ArrayLike, event: ArrayLike, risk: ArrayLike, horizons: ArrayLike) -> np.ndarray:
    """Compute the IPCW cumulative/dynamic AUC at each horizon.

    Parameters
    ----------
    time, event : array-like of shape (patients,)
        The end of follow-up, and whether it was an event.
    risk : array-like of shape (patients,) or (patients, horizons)
        Higher means an earlier event. Tied risks count one half.
    horizons : array-like
        The times at which events are compared with survivors.

    Returns
    -------
    ndarray of shape (horizons,)
    """
    sample = _make_checked_sample(time, event, horizons)
    shape = sample.cases.T.shape
    if np.shape(risk) not in (shape[:1], shape):
        raise InputError(f"risk must have shape {shape[:1]} or {shape}, not {np.shape(risk)}.")
    return sample.compute_auc(check_numbers(risk, "risk", shape[0], dimensions=np.ndim(risk)))[:, 0]


def _make_checked_sample(time: ArrayLike, event: ArrayLike, horizons: ArrayLike) -> CensoredSample:
    outcome = Outcome.of(time, event)
    horizons = check_times(horizons, "horizons")
    if not len(outcome):
        raise InputError("There are no patients to score.")
    return CensoredSample(outcome.align_to_horizons(horizons), horizons)


@jit_compile()
def _fill_squared_errors(
    time: np.ndarray,
    cause: np.ndarray,
    horizons: np.ndarray,
    risk: np.ndarray,
    event_errors: np.ndarray,
    control_errors: np.ndarray,
) -> None:
    """Fill the errors of patients with any event by each horizon, and of those followed past it; 0 for others."""
    for row in range(len(time)):
        exit_time = time[row]
        has_event = 1.0 * (cause[row] > 0)
        is_case = 1.0 * (cause[row] == 1)
        for column in range(len(horizons)):
            is_control = 1.0 * (exit_time > horizons[column])
            event_errors[row, column] = has_event * (1 - is_control) * np.square(is_case - risk[row, column])
            control_errors[row, column] = is_control * np.square(risk[row, column])


@jit_compile()
def _sum_ordered_pairs(
    scores: np.ndarray,
    order: np.ndarray,
    is_case: np.ndarray,
    is_control: np.ndarray,
    is_competing_control: np.ndarray,
    weights: np.ndarray,
    case_weights: np.ndarray,
    censoring_survival: np.ndarray,
    ordered_total: np.ndarray,
    case_total: np.ndarray,
    control_total: np.ndarray,
) -> None:
    """Sum, at one horizon, the weights of pairs in which the case scores higher, of cases and of controls.

    The sweep is by increasing score, so ``control_total`` is always the weight of the controls below.
    """
    start = 0
    while start < len(order):
        stop = _find_tie_end(scores, order, start)
        # Among tied scores, add half of each control (phase 0), score the cases (1), add the other half (2).
        n_phases = 3 if stop - start > 1 else 1
        fraction = 0.5 if stop - start > 1 else 1.0
        for phase in range(n_phases):
            for index in range(start, stop):
                row = order[index]
                if is_case[row] and phase == n_phases // 2:
                    for replicate in range(len(case_total)):
                        ordered_total[replicate] += case_weights[row, replicate] * control_total[replicate]
                        case_total[replicate] += case_weights[row, replicate]
                elif phase != 1 and is_control[row]:
                    for replicate in range(len(case_total)):
                        control_total[replicate] += fraction * weights[row, replicate]
                elif phase != 1 and is_competing_control.size and is_competing_control[row]:
                    # Controls omit their common factor 1 / G(horizon), so these are rescaled to match.
                    for replicate in range(len(case_total)):
                        scale = max(censoring_survival[replicate], 1e-9)
                        control_total[replicate] += fraction * case_weights[row, replicate] * scale
        start = stop


@jit_compile(inline="always")
def _find_tie_end(scores: np.ndarray, order: np.ndarray, start: int) -> int:
    """Return the first index of ``order`` after ``start`` that has another score."""
    stop = start + 1
    while stop < len(order) and scores[order[stop]] == scores[order[start]]:
        stop += 1
    return stop
