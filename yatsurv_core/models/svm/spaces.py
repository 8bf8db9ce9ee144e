"""The solver's two representations of the training rows: a kernel matrix, or features that reproduce one.

In both, ``compute_scores`` maps coefficients to one score per row, and ``backpropagate_gradient`` maps a gradient
in the scores to the coefficients. The penalty is ``coefficients @ get_dual(coefficients, scores) / 2``.
``make_ridge_solver(d)`` returns a function that solves ``z + backpropagate_gradient(d * compute_scores(z)) = r``.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError, blas, lapack

from yatsurv_core.runtime import split_into_batches

LinearSolver = Callable[[np.ndarray], np.ndarray]

# 8 MB of features at a time, so that the whole matrix is never copied.
_BATCH_ELEMENTS = 1_000_000


@dataclass(frozen=True, eq=False)
class Gram:
    """The kernel between every two rows. There is one coefficient per row."""

    matrix: np.ndarray

    def compute_variance(self) -> float:
        """Compute the rows' total variance in the kernel's feature space."""
        return float(self.matrix.diagonal().mean() - self.matrix.mean())

    def select_rows(self, rows: np.ndarray) -> Gram:
        return Gram(self.matrix.take(rows, axis=0).take(rows, axis=1))

    def expand_coefficients(self, coefficients: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Convert coefficients of ``select_rows(rows)`` to coefficients of this space."""
        return np.bincount(rows, coefficients, minlength=len(self.matrix))

    def compute_scores(self, coefficients: np.ndarray) -> np.ndarray:
        return blas.dsymv(1.0, self.matrix.T, coefficients)

    def backpropagate_gradient(self, gradient: np.ndarray) -> np.ndarray:
        return gradient

    def get_dual(self, coefficients: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return scores

    def make_ridge_solver(self, diagonal: np.ndarray) -> LinearSolver:
        active_rows = np.flatnonzero(diagonal)
        if len(active_rows) == 0:
            return np.copy
        system = (
            self.matrix.copy() if len(active_rows) == len(diagonal) else self.select_rows(active_rows).matrix
        )
        solve_active = _make_cholesky_solver(system, 1 / diagonal[active_rows])

        def solve_ridge(residual: np.ndarray) -> np.ndarray:
            solution = np.where(diagonal == 0, residual, 0.0)
            inactive_scores = self.compute_scores(solution)[active_rows] if solution.any() else 0.0
            solution[active_rows] = solve_active(
                residual[active_rows] / diagonal[active_rows] - inactive_scores
            )
            return solution

        return solve_ridge


@dataclass(frozen=True, eq=False)
class Features:
    """A matrix ``(rows, features)`` whose row inner products are the kernel. There is one coefficient per feature."""

    matrix: np.ndarray

    def compute_variance(self) -> float:
        """Compute the rows' total variance in the kernel's feature space."""
        centre = self.matrix.mean(axis=0)
        return float(np.einsum("pf,pf->", self.matrix, self.matrix) / len(self.matrix) - centre @ centre)

    def select_rows(self, rows: np.ndarray) -> Features:
        return Features(self.matrix.take(rows, axis=0))

    def expand_coefficients(self, coefficients: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return coefficients

    def compute_scores(self, coefficients: np.ndarray) -> np.ndarray:
        return self.matrix @ coefficients

    def backpropagate_gradient(self, gradient: np.ndarray) -> np.ndarray:
        return gradient @ self.matrix

    def get_dual(self, coefficients: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return coefficients

    def make_ridge_solver(self, diagonal: np.ndarray) -> LinearSolver:
        n_features = self.matrix.shape[1]
        system = np.zeros((n_features, n_features))
        for rows in split_into_batches(np.flatnonzero(diagonal), _BATCH_ELEMENTS // n_features):
            block = self.matrix.take(rows, axis=0)
            block *= np.sqrt(diagonal[rows])[:, None]
            system += block.T @ block
        return _make_cholesky_solver(system, 1.0)


Space = Gram | Features


def _make_cholesky_solver(system: np.ndarray, ridge: np.ndarray | float) -> LinearSolver:
    """Factorise ``system`` with ``ridge`` added to its diagonal. ``system`` is overwritten."""
    system.flat[:: len(system) + 1] += ridge
    factor, error_code = lapack.dpotrf(system.T, lower=True, overwrite_a=True, clean=False)
    if error_code:
        raise LinAlgError("The system is not positive definite.")
    return lambda vector: blas.dtrsv(factor, blas.dtrsv(factor, vector, lower=True), lower=True, trans=True)
