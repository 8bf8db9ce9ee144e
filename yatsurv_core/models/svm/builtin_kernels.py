"""The built-in kernels. Each maps matrices ``(n, columns)`` and ``(m, columns)`` to ``(n, m)``."""

from collections.abc import Callable

import numpy as np

from yatsurv_core.runtime import jit_compile

# The wavelet kernel is defined with this frequency, so it is not a parameter.
_WAVELET_FREQUENCY = 1.75


def compute_linear(X: np.ndarray, Z: np.ndarray) -> np.ndarray:
    """Compute ``x . z``."""
    return X @ Z.T


def compute_rbf(X: np.ndarray, Z: np.ndarray, *, gamma: float) -> np.ndarray:
    """Compute ``exp(-gamma |x - z|^2)``."""
    exponent = _compute_squared_distances(X, Z)
    exponent *= -gamma
    # The floor keeps subnormal numbers, which are very slow, out of everything that follows.
    return np.exp(np.maximum(exponent, -200.0, out=exponent), out=exponent)


def compute_polynomial(
    X: np.ndarray, Z: np.ndarray, *, gamma: float, degree: float, coef0: float
) -> np.ndarray:
    """Compute ``(gamma x . z + coef0)^degree``."""
    base = (gamma * X) @ Z.T
    base += coef0
    values = base.copy()
    for _ in range(int(degree) - 1):
        values *= base
    return values


def compute_wavelet(X: np.ndarray, Z: np.ndarray, *, A: float) -> np.ndarray:
    """Compute the product over columns of ``cos(1.75 u) exp(-u^2 / 2)``, with ``u = (x - z) / A``."""
    values = compute_rbf(X, Z, gamma=0.5 / A**2)
    left = X * (_WAVELET_FREQUENCY / A)
    right = np.ascontiguousarray(Z.T) * (_WAVELET_FREQUENCY / A)
    _multiply_by_cosines(values, np.cos(left), np.sin(left), np.cos(right), np.sin(right))
    return values


def compute_yat(X: np.ndarray, Z: np.ndarray, *, bias: float, epsilon: float) -> np.ndarray:
    """Compute ``(x . z + bias)^2 / (|x - z|^2 + epsilon)``."""
    distances = _compute_squared_distances(X, Z)
    np.maximum(distances, 0, out=distances)
    distances += epsilon
    values = X @ Z.T
    values += bias
    values *= values
    values /= distances
    return values


KERNEL_FUNCTIONS: dict[str, Callable[..., np.ndarray]] = {
    "linear": compute_linear,
    "rbf": compute_rbf,
    "polynomial": compute_polynomial,
    "wavelet": compute_wavelet,
    "yat": compute_yat,
}


def _compute_squared_distances(X: np.ndarray, Z: np.ndarray) -> np.ndarray:
    """Use one matrix product. Centring first preserves the precision of columns far from 0, such as a year."""
    centre = Z.mean(axis=0)
    X = X - centre
    Z = Z - centre
    left = np.column_stack([-2 * X, np.einsum("pc,pc->p", X, X), np.ones(len(X))])
    return left @ np.column_stack([Z, np.ones(len(Z)), np.einsum("pc,pc->p", Z, Z)]).T


@jit_compile()
def _multiply_by_cosines(
    values: np.ndarray, cos_x: np.ndarray, sin_x: np.ndarray, cos_z: np.ndarray, sin_z: np.ndarray
) -> None:
    """Multiply by each ``cos(x - z)``, expanded as ``cos x cos z + sin x sin z`` to keep the inner loop cheap."""
    for row in range(values.shape[0]):
        row_values = values[row]
        for column in range(cos_x.shape[1]):
            cosine = cos_x[row, column]
            sine = sin_x[row, column]
            cosines = cos_z[column]
            sines = sin_z[column]
            for index in range(len(row_values)):
                row_values[index] *= cosine * cosines[index] + sine * sines[index]
