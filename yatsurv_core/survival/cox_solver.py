"""Cox regression on a numeric matrix, by Newton's method."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from yatsurv_core.arguments import check_number

from .checks import check_numbers
from .outcome import Outcome
from .risk_sets import RiskSets, Ties

MIN_SLOPE = 1e-6
"""Above 0, so that sampling error cannot reverse a ranking."""
FALLBACK_RIDGE = 1.0
"""On z-scores, a prior standard deviation of 1: it keeps a fit finite, and barely moves a well-determined one."""

# Newton's method takes under ten where there is a maximum. R allows 20.
_MAX_ITERATIONS = 30
# This reduces a step by a factor of over 30 million.
_MAX_STEP_HALVINGS = 25


@dataclass(frozen=True, eq=False)
class CoxFit:
    """Coefficients, one per column, and the unpenalised partial log-likelihood at them.

    ``converged`` is false when a coefficient diverges. ``aliased`` marks the columns that are collinear with
    earlier ones and have coefficient 0; a penalised fit has none.
    """

    coefficients: np.ndarray
    log_likelihood: float
    converged: bool
    aliased: np.ndarray


def fit_cox(
    covariates: ArrayLike,
    time: Outcome | ArrayLike,
    event: ArrayLike | None = None,
    *,
    ties: Ties = "efron",
    ridge: float = 0.0,
    weights: ArrayLike | None = None,
    start: np.ndarray | None = None,
    tolerance: float = 1e-6,
) -> CoxFit:
    """Maximise the summed partial log-likelihood minus ``ridge / 2 * |beta|^2``.

    Parameters
    ----------
    covariates : array or data frame of shape (patients, columns)
        Numbers, with no missing values.
    time, event : array-like of shape (patients,)
        The end of follow-up, and whether it was an event. ``time`` alone may be an ``Outcome``.
    ties : {"efron", "breslow"}
        The approximation for tied event times.
    ridge : float
        The L2 penalty, relative to the likelihood under weights of mean 1.
    weights : array-like of shape (patients,), optional
        Sampling weights, at least 0.
    start : ndarray of shape (columns,), optional
        The initial coefficients; 0 by default.
    tolerance : float
        The fit stops when a step changes the log-risks by less than this (root mean square).

    Returns
    -------
    CoxFit
    """
    outcome = Outcome.of(time, event)
    risk_sets = RiskSets(outcome, ties=ties, weights=weights)
    check_number("ridge", ridge, 0, closed=True)
    ridge *= risk_sets.mean_weight
    matrix = check_numbers(covariates, "covariates", len(outcome), dimensions=2)
    centred = _centre_columns(matrix, outcome.stratum)
    n_rows, n_columns = centred.shape
    start = np.zeros(n_columns) if start is None else start
    if ridge > 0 and n_columns > n_rows:
        # The solution lies in the span of the rows, which is the smaller space.
        basis = np.linalg.qr(centred.T).Q
        fit = _run_newton(centred @ basis, risk_sets, ridge, start @ basis, tolerance)
        return replace(fit, coefficients=basis @ fit.coefficients, aliased=np.zeros(n_columns, dtype=bool))
    if ridge > 0:
        return _run_newton(centred, risk_sets, ridge, start, tolerance)
    is_independent = find_independent_columns(centred)
    full_rank = centred if is_independent.all() else centred[:, is_independent]
    fit = _run_newton(full_rank, risk_sets, 0.0, start[is_independent], tolerance)
    coefficients = np.zeros(n_columns)
    coefficients[is_independent] = fit.coefficients
    return replace(fit, coefficients=coefficients, aliased=~is_independent)


def _centre_columns(matrix: np.ndarray, stratum: np.ndarray | None) -> np.ndarray:
    means = matrix.mean(axis=0)
    # Z-scores are centred already, which saves a copy of a large matrix.
    is_centred = (np.abs(means) < 1e-10 * np.ptp(matrix[:1000], axis=0)).all()
    centred = matrix if is_centred else matrix - means
    if stratum is None:
        return centred
    # Only differences within a stratum matter, so a column that has none becomes constant.
    _, first_rows, stratum_indices = np.unique(stratum, return_index=True, return_inverse=True)
    return centred - centred[first_rows[stratum_indices]]


def fit_cox_slope(scores: np.ndarray, outcome: Outcome) -> float:
    """Fit the factor that converts ``scores`` to log-risks. It is at least ``MIN_SLOPE``."""
    scale = float(scores.std())
    if scale <= 1e-9:
        return MIN_SLOPE
    column = (scores / scale)[:, None]
    fit = fit_cox(column, outcome)
    if not fit.converged:
        fit = fit_cox(column, outcome, ridge=FALLBACK_RIDGE)
    return max(float(fit.coefficients[0]) / scale, MIN_SLOPE)


def find_independent_columns(centred: np.ndarray) -> np.ndarray:
    """Return a mask that is false for each column that is constant or a linear combination of earlier ones."""
    gram = centred.T @ centred
    is_independent = np.ptp(centred, axis=0) > 0
    scale = np.divide(1.0, np.sqrt(np.diag(gram)), out=np.zeros(len(gram)), where=is_independent)
    # Cholesky factorisation in column order. Pivoting would break ties by rounding error.
    factor = gram * np.outer(scale, scale)
    for column in range(len(gram)):
        residual = factor[column, column:] - factor[:column, column] @ factor[:column, column:]
        is_independent[column] = residual[0] > 1e-10
        factor[column, column:] = residual / np.sqrt(residual[0]) if is_independent[column] else 0.0
    return is_independent


def _run_newton(
    covariates: np.ndarray, risk_sets: RiskSets, ridge: float, beta: np.ndarray, tolerance: float
) -> CoxFit:
    risk = covariates @ beta
    value, gradient = risk_sets.compute_value_and_gradient(risk)
    converged = len(beta) == 0
    for _ in range(_MAX_ITERATIONS):
        if converged:
            break
        information = risk_sets.compute_information(risk, covariates) + ridge * np.eye(len(beta))
        try:
            factor = cho_factor(information, check_finite=False)
        except LinAlgError:
            break
        step = cho_solve(factor, gradient @ covariates - ridge * beta, check_finite=False)
        risk_change = covariates @ step
        # Under separation the likelihood flattens while the steps stay large, so test the step.
        converged = bool(np.sqrt(np.mean(risk_change**2)) < tolerance)
        min_objective = value - ridge / 2 * beta @ beta - 1e-11 * abs(value)
        for _ in range(_MAX_STEP_HALVINGS):
            new_value, new_gradient = risk_sets.compute_value_and_gradient(risk + risk_change)
            if new_value - ridge / 2 * (beta + step) @ (beta + step) >= min_objective:
                break
            step = step / 2
            risk_change = risk_change / 2
        else:
            break
        beta = beta + step
        risk = risk + risk_change
        value = new_value
        gradient = new_gradient
    return CoxFit(beta, value, converged, np.zeros(len(beta), dtype=bool))


def compute_cox_covariance(
    covariates: np.ndarray, coefficients: np.ndarray, outcome: Outcome, ties: Ties = "efron"
) -> np.ndarray:
    """Compute the inverse information, or under weights or clusters Lin and Wei's sandwich estimator.

    A direction in which the likelihood is flat gives a very large variance to every term that it involves.
    """
    centred = covariates - covariates.mean(axis=0)
    risk = centred @ coefficients
    risk_sets = RiskSets(outcome, ties=ties)
    eigenvalues, eigenvectors = np.linalg.eigh(risk_sets.compute_information(risk, centred))
    inverse = eigenvectors / np.maximum(eigenvalues, 1e-10 * risk_sets.mean_weight) @ eigenvectors.T
    if outcome.is_independent:
        return inverse
    return compute_robust_variance(risk_sets.compute_score_residuals(risk, centred) @ inverse, outcome)


def compute_robust_variance(residuals: np.ndarray, outcome: Outcome) -> np.ndarray:
    """Compute the variance of the sum of ``residuals``, taking only the resampling units as independent."""
    unit_totals = np.zeros((outcome.resampling_units.max() + 1, residuals.shape[1]))
    np.add.at(unit_totals, outcome.resampling_units, residuals)
    return unit_totals.T @ unit_totals
