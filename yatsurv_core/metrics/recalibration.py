"""Calibration at one horizon, by a Cox model of the outcome on the prediction (Austin et al. 2020)."""

import numpy as np

from yatsurv_core.runtime import jit_compile
from yatsurv_core.survival import Outcome, RiskTable, compute_event_risk, find_independent_columns
from yatsurv_core.survival.quantiles import compute_weighted_quantiles
from yatsurv_core.survival.splines import compute_spline_terms

_ERROR_QUANTILE_LEVELS = np.array([0.5, 0.9])
# A fit that has a maximum takes fewer than ten.
_MAX_ITERATIONS = 25
# The error after the last Newton step is near the square of this.
_TOLERANCE = 1e-3
# For two columns x and z, the moments are weight * exp(risk) times 1, x, z, xx, xz and zz.
_MOMENT_COUNT = 6


class Recalibration:
    """A Cox model (Efron ties) of the outcome on one or two columns, refitted under any bootstrap counts.

    A count repeats its row, and so adds ties. A sampling weight does not. Under competing risks it is Fine and
    Gray's model. ``outcome`` must be censored at the horizon. A column that is constant, or collinear with the
    other, is omitted and gets coefficient NaN. If the likelihood has no maximum, every result is NaN.
    """

    def __init__(self, outcome: Outcome, columns: np.ndarray) -> None:
        self._centre = columns.mean(axis=0)
        centred = columns - self._centre
        self._column_mask = find_independent_columns(centred)
        self._n_columns = int(self._column_mask.sum())
        padded = np.pad(centred[:, self._column_mask], ((0, 0), (0, 2 - self._n_columns)))
        self._order = np.argsort(-outcome.time)
        self._columns = np.ascontiguousarray(padded[self._order])
        self._time = outcome.time[self._order]
        self._event = outcome.event[self._order]
        self._is_competing = (outcome.cause > 1)[self._order]
        unit_counts = np.ones((len(outcome), 1))
        self._weights = outcome.apply_weights(unit_counts)[self._order, 0]
        # Fine and Gray: after a competing event a patient stays in the risk set, with weight G(t) / G(T-).
        self._censoring_survival = np.empty(0)
        if outcome.has_competing_events:
            table = RiskTable(outcome)
            at_exit = table.censoring_survival[table.time_indices, 0]
            self._censoring_survival = np.maximum(at_exit, 1e-12)[self._order]
        self._initial_beta = self._fit_replicates(unit_counts, np.zeros(2))[0, :2]

    def __call__(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fit the coefficients ``(columns, replicates)`` and the mean patient's hazard ``(replicates,)``."""
        fits = self._fit_replicates(counts, self._initial_beta)
        coefficients = np.full((len(self._column_mask), counts.shape[1]), np.nan)
        coefficients[self._column_mask] = fits[:, : self._n_columns].T
        return coefficients, fits[:, 2]

    def _fit_replicates(self, counts: np.ndarray, initial_beta: np.ndarray) -> np.ndarray:
        return _run_newton(
            self._time,
            self._event,
            self._columns,
            self._n_columns,
            np.ascontiguousarray(counts[self._order].T, dtype=np.float64),
            initial_beta,
            self._weights,
            self._censoring_survival,
            self._is_competing,
        )

    def predict_observed_risk(
        self, columns: np.ndarray, coefficients: np.ndarray, hazard: np.ndarray
    ) -> np.ndarray:
        """Predict the risk by the horizon at these rows of ``columns``, shape ``(replicates, rows)``."""
        log_ratio = coefficients[self._column_mask].T @ (columns - self._centre)[:, self._column_mask].T
        return compute_event_risk(hazard[:, None] * np.exp(np.minimum(log_ratio, 300.0)))


def make_spline_columns(scores: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return ``scores`` and their spline term, which is 0 unless there are three distinct ``knots``."""
    spline_term = compute_spline_terms(scores, knots) if len(knots) == 3 else np.zeros(len(scores))
    return np.column_stack([scores, spline_term])


def summarise_errors(errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Compute the mean, median and 90th percentile of ``errors`` (replicates, patients), shape ``(3, replicates)``.

    ``weights`` (patients, replicates) is how many patients each row counts as.
    """
    counts = np.ascontiguousarray(weights.T, np.float64)
    means = np.einsum("rp,rp->r", errors, counts) / np.maximum(counts.sum(axis=1), 1e-300)
    return np.vstack([means, compute_weighted_quantiles(errors, counts, _ERROR_QUANTILE_LEVELS).T])


@jit_compile()
def _run_newton(
    time: np.ndarray,
    event: np.ndarray,
    columns: np.ndarray,
    n_columns: int,
    counts: np.ndarray,
    initial_beta: np.ndarray,
    weights: np.ndarray,
    censoring_survival: np.ndarray,
    is_competing: np.ndarray,
) -> np.ndarray:
    """Fit two coefficients and a cumulative hazard for each row of ``counts``.

    This second Cox solver exists for speed. ``fit_cox`` gives the same result, but sorts the patients and builds
    matrices on each call, and one validation refits thousands of times.
    """
    fits = np.full((len(counts), 3), np.nan)
    covariance = columns.T @ columns / len(time)
    for replicate in range(len(counts)):
        rows = np.flatnonzero(counts[replicate] * weights)
        row_counts = counts[replicate][rows]
        sample = (
            time[rows],
            event[rows],
            columns[rows],
            row_counts * weights[rows],
            row_counts.astype(np.intp),
            censoring_survival[rows] if len(censoring_survival) else censoring_survival,
            is_competing[rows],
        )
        beta = initial_beta.copy()
        for _ in range(_MAX_ITERATIONS):
            score, information, hazard, hazard_gradient = _compute_derivatives(*sample, beta)
            for column in range(n_columns, 2):
                information[column, column] = 1.0
            # Cramer's rule for the information matrix [[a, b], [b, d]].
            (a, b), (_, d) = information
            if not a * d - b * b > 1e-12 * a * d:
                break
            step = np.array([d * score[0] - b * score[1], a * score[1] - b * score[0]]) / (a * d - b * b)
            step_size = np.sqrt(step @ covariance @ step)
            beta += step / max(step_size, 1.0)
            if step_size < _TOLERANCE:
                fits[replicate, :2] = beta
                # A first-order update gives the hazard the same accuracy as ``beta``.
                fits[replicate, 2] = hazard + hazard_gradient @ step
                break
    return fits


@jit_compile()
def _compute_derivatives(
    time: np.ndarray,
    event: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    row_counts: np.ndarray,
    censoring_survival: np.ndarray,
    is_competing: np.ndarray,
    beta: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
    """Compute the score, information, cumulative baseline hazard and its gradient. ``time`` must be decreasing."""
    score = np.zeros(2)
    information = np.zeros((2, 2))
    hazard = 0.0
    hazard_gradient = np.zeros(2)
    # Sums of moments: over the rows still followed, the tied events, and the earlier competing events.
    followed = np.zeros(_MOMENT_COUNT)
    tied = np.zeros(_MOMENT_COUNT)
    competing = _sum_competing_moments(columns, weights, censoring_survival, is_competing, beta)
    at_risk = np.zeros(_MOMENT_COUNT) if len(censoring_survival) else followed
    n_tied = 0
    tied_weight = 0.0
    for row in range(len(time)):
        x = columns[row, 0]
        z = columns[row, 1]
        moments = _compute_moments(x, z, weights[row], beta)
        _add_moments(followed, moments, 1.0)
        if is_competing[row]:
            _add_moments(competing, moments, -censoring_survival[row])
        if event[row]:
            n_tied += row_counts[row]
            tied_weight += weights[row]
            score[0] += weights[row] * x
            score[1] += weights[row] * z
            _add_moments(tied, moments, 1.0)
        if n_tied == 0 or (row + 1 < len(time) and time[row + 1] == time[row]):
            continue
        if len(censoring_survival):
            for moment in range(_MOMENT_COUNT):
                at_risk[moment] = followed[moment] + censoring_survival[row] * competing[moment]
        step_weight = tied_weight / n_tied
        for step in range(n_tied):
            fraction = step / n_tied
            inverse = 1 / (at_risk[0] - fraction * tied[0])
            mean_x = (at_risk[1] - fraction * tied[1]) * inverse
            mean_z = (at_risk[2] - fraction * tied[2]) * inverse
            score[0] -= step_weight * mean_x
            score[1] -= step_weight * mean_z
            information[0, 0] += step_weight * ((at_risk[3] - fraction * tied[3]) * inverse - mean_x * mean_x)
            information[0, 1] += step_weight * ((at_risk[4] - fraction * tied[4]) * inverse - mean_x * mean_z)
            information[1, 1] += step_weight * ((at_risk[5] - fraction * tied[5]) * inverse - mean_z * mean_z)
            hazard += step_weight * inverse
            hazard_gradient[0] -= step_weight * inverse * mean_x
            hazard_gradient[1] -= step_weight * inverse * mean_z
        n_tied = 0
        tied_weight = 0.0
        tied[:] = 0.0
    return score, information, hazard, hazard_gradient


@jit_compile(inline="always")
def _sum_competing_moments(
    columns: np.ndarray,
    weights: np.ndarray,
    censoring_survival: np.ndarray,
    is_competing: np.ndarray,
    beta: np.ndarray,
) -> np.ndarray:
    """Sum the moments, each divided by G(T-), over the rows with a competing event."""
    sums = np.zeros(_MOMENT_COUNT)
    for row in range(len(censoring_survival)):
        if is_competing[row]:
            moments = _compute_moments(columns[row, 0], columns[row, 1], weights[row], beta)
            _add_moments(sums, moments, censoring_survival[row])
    return sums


@jit_compile(inline="always")
def _add_moments(sums: np.ndarray, moments: tuple[float, ...], divisor: float) -> None:
    for moment in range(_MOMENT_COUNT):
        sums[moment] += moments[moment] / divisor


@jit_compile(inline="always")
def _compute_moments(x: float, z: float, weight: float, beta: np.ndarray) -> tuple[float, ...]:
    hazard = weight * np.exp(beta[0] * x + beta[1] * z)
    return hazard, hazard * x, hazard * z, hazard * x * x, hazard * x * z, hazard * z * z
