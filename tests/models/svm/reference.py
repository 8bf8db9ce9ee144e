"""Slow, obvious versions of the kernels and of the SVM."""

import numpy as np
from scipy.optimize import minimize

from yatsurv_core.cohorts.simulation import simulate_cohort


def compute_wavelet(x, z, A=1.0):
    u = (x - z) / A
    return np.prod(np.cos(1.75 * u) * np.exp(-0.5 * u**2))


FORMULAS = {
    "linear": (lambda x, z: x @ z, {}),
    "rbf": (lambda x, z, gamma: np.exp(-gamma * np.sum((x - z) ** 2)), {"gamma": 0.3}),
    "polynomial": (
        lambda x, z, gamma, degree, coef0: (gamma * x @ z + coef0) ** degree,
        {"gamma": 0.5, "degree": 2, "coef0": 1.5},
    ),
    "wavelet": (compute_wavelet, {"A": 1.5}),
    "yat": (
        lambda x, z, bias, epsilon: (x @ z + bias) ** 2 / (np.sum((x - z) ** 2) + epsilon),
        {"bias": 1.0, "epsilon": 4.0},
    ),
}


def compute_gram(name, X, Z):
    formula, parameters = FORMULAS[name]
    return np.array([[formula(x, z, **parameters) for z in Z] for x in X])


def compute_loss(scores, time, event, alpha, rank_ratio):
    """Compute the loss and its gradient from the matrix of all pairs."""
    error = np.where(event | (scores < np.log(time)), scores - np.log(time), 0)
    is_comparable = event[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~event))
    hinge = is_comparable * np.maximum(1 + scores[:, None] - scores, 0)
    value = rank_ratio * np.sum(hinge**2) + (1 - rank_ratio) * error @ error
    gradient = rank_ratio * (hinge.sum(axis=1) - hinge.sum(axis=0)) + (1 - rank_ratio) * error
    return alpha / 2 * value, alpha * gradient


def find_minimum(gram, time, event, alpha, rank_ratio):
    """Return the minimum objective and the scores at it, from a general optimiser."""
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    features = eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))

    def compute_objective(point):
        value, gradient = compute_loss(features @ point[1:] + point[0], time, event, alpha, rank_ratio)
        return value + point[1:] @ point[1:] / 2, np.append(gradient.sum(), point[1:] + gradient @ features)

    options = {"ftol": 0, "gtol": 1e-9, "maxcor": 60}
    result = minimize(
        compute_objective, np.zeros(len(time) + 1), jac=True, method="L-BFGS-B", options=options
    )
    return result.fun, features @ result.x[1:] + result.x[0]


def simulate_split(n_train, *, test=100, **options):
    """Simulate a training cohort and a test cohort."""
    cohort = simulate_cohort(n_train + test, **options)
    return cohort.subset(np.arange(n_train)), cohort.subset(np.arange(n_train, n_train + test))
