"""Ridge regressions: for the initial relevance, and as the default teacher where columns outnumber events."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize

from yatsurv_core.survival import MIN_SLOPE, Outcome, RiskSets

# Large enough to solve for collinear columns, and too small to shrink a rare one.
_LEAST_SQUARES_PENALTY = 1.0
# The same as Coxnet's, its comparator.
_FOLD_COUNT = 5
# Multiples of the number of columns. Every cohort in docs/accuracy.md chooses one inside this range.
_PENALTY_FACTORS = np.geomspace(10, 0.03, 8)
# The numbers of top-ranked columns to try alone, in case the signal is sparse.
_SUBSET_SIZES = (5, 25)
# A subset must beat all the columns by this log-likelihood: with few events, a smaller difference is noise.
_MIN_SUBSET_GAIN = 3.0
# The prior on the calibration slope: about the standard deviation of its held-out values on real cohorts.
_SLOPE_PRIOR_STD = 0.3


def fit_ridge_regression(design: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return least-squares coefficients under a weak ridge penalty, in the dual form if there are fewer rows."""
    design = design - design.mean(axis=0)
    target = target - target.mean()
    penalty = _LEAST_SQUARES_PENALTY * np.eye(min(design.shape))
    if design.shape[1] > len(design):
        return np.linalg.solve(design @ design.T + penalty, target) @ design
    return np.linalg.solve(design.T @ design + penalty, target @ design)


def fit_ridge_cox(design: np.ndarray, risk_sets: RiskSets, penalty: float) -> np.ndarray:
    """Return approximate ridge Cox coefficients. Unlike Newton's method, L-BFGS is linear in the columns."""
    scale = risk_sets.n_events + penalty

    def compute_loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        log_likelihood, grad_risk = risk_sets.compute_value_and_gradient(design @ coefficients)
        loss = (penalty / 2 * coefficients @ coefficients - log_likelihood) / scale
        return loss, (penalty * coefficients - grad_risk @ design) / scale

    options = {"maxiter": 30, "gtol": 1e-3, "ftol": 0.0}
    return minimize(compute_loss, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B", options=options).x


def tune_ridge_cox(encoded: np.ndarray, outcome: Outcome, generator: np.random.Generator) -> np.ndarray:
    """Return one coefficient per column. Cross-validation chooses the penalty, and all columns or a subset."""
    centred = encoded - encoded.mean(axis=0)
    subset_sizes = [size for size in _SUBSET_SIZES if 2 * size < centred.shape[1]]
    principal_scores, principal_axes = _compute_principal_scores(centred)
    penalties = np.outer([centred.shape[1], *subset_sizes], _PENALTY_FACTORS)

    def generate_designs(ranking: np.ndarray) -> Iterator[np.ndarray]:
        yield principal_scores
        for size in subset_sizes:
            yield centred[:, ranking[:size]]

    risk_sets = RiskSets(outcome)
    folds = outcome.assign_folds(_FOLD_COUNT, generator)
    log_likelihoods = np.zeros(penalties.shape)
    log_likelihoods[0] = _MIN_SUBSET_GAIN
    out_of_fold_risks = np.zeros((*penalties.shape, len(folds)))
    for fold in range(_FOLD_COUNT):
        is_training = folds != fold
        if not outcome.event[is_training].any():
            continue
        fold_risk_sets = RiskSets(outcome[is_training])
        ranking = _rank_columns(centred[is_training], fold_risk_sets)
        for design_index, design in enumerate(generate_designs(ranking)):
            for penalty_index, penalty in enumerate(penalties[design_index]):
                risk = design @ fit_ridge_cox(design[is_training], fold_risk_sets, penalty)
                out_of_fold_risks[design_index, penalty_index, ~is_training] = risk[~is_training]
                # The cross-validated partial likelihood of Verweij and van Houwelingen (1993).
                total = risk_sets.compute_log_likelihood(risk)
                training_total = fold_risk_sets.compute_log_likelihood(risk[is_training])
                log_likelihoods[design_index, penalty_index] += total - training_total

    best = np.unravel_index(log_likelihoods.argmax(), log_likelihoods.shape)
    ranking = _rank_columns(centred, risk_sets)
    design = list(generate_designs(ranking))[best[0]]
    slope = _estimate_calibration_slope(out_of_fold_risks[best], risk_sets)
    coefficients = fit_ridge_cox(design, risk_sets, penalties[best]) * slope
    if best[0] == 0:
        return principal_axes @ coefficients
    return np.bincount(ranking[: len(coefficients)], coefficients, centred.shape[1])


def _estimate_calibration_slope(risk: np.ndarray, risk_sets: RiskSets) -> float:
    """Estimate the slope of the out-of-fold ``risk``, shrunk towards 1. A ridge shrinks signal along with noise."""
    curvature = risk_sets.compute_information(risk, risk[:, None]).item() + _SLOPE_PRIOR_STD**-2
    return max(1 + risk_sets.compute_value_and_gradient(risk)[1] @ risk / curvature, MIN_SLOPE)


def _compute_principal_scores(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows in an orthonormal basis of their span, where every ridge solution lies, and that basis."""
    if centred.shape[1] <= len(centred):
        return centred, np.eye(centred.shape[1])
    eigenvalues, eigenvectors = np.linalg.eigh(centred @ centred.T)
    keep_mask = eigenvalues >= max(1e-10 * eigenvalues[-1], 0.0)
    singular_values = np.sqrt(np.maximum(eigenvalues[keep_mask], 1e-300))
    eigenvectors = eigenvectors[:, keep_mask]
    return eigenvectors * singular_values, centred.T @ (eigenvectors / singular_values)


def _rank_columns(centred: np.ndarray, risk_sets: RiskSets) -> np.ndarray:
    """Return the column indices in descending order of their univariate score statistics."""
    scores = risk_sets.compute_value_and_gradient(np.zeros(len(centred)))[1] @ centred
    return np.argsort(-(scores**2) / (np.einsum("pc,pc->c", centred, centred) + 1e-12), kind="stable")
