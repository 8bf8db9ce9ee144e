"""The training rows in one kernel's feature space: computed once, and shared by every SVM that uses it."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from yatsurv_core.exceptions import InputError

from .expansion import Term, take_columns
from .kernels import Kernel
from .spaces import Features, Gram, Space

# Smaller pivots of a unit-diagonal matrix are rounding error.
_RANK_TOLERANCE = 1e-12
_FULL_RANK_KERNELS = ("rbf", "wavelet", "yat")
# Up to this many columns, a linear kernel is cheaper and exact in the primal form.
_MAX_PRIMAL_COLUMNS = 1000


@dataclass(frozen=True, eq=False)
class Embedding:
    """The ``space`` that the solver works on, and its total ``variance``.

    Features are ``kernel(x, rows at landmarks) @ whitening``. Without landmarks they are the columns.
    """

    kernel: Kernel
    columns: np.ndarray
    space: Space
    variance: float
    landmarks: np.ndarray | None = None
    whitening: np.ndarray | None = None

    def make_component(self, coefficients: np.ndarray, encoded: np.ndarray) -> Term | np.ndarray:
        """Convert coefficients in ``space`` to a ``Term``, or to slopes if the kernel is linear."""
        if self.landmarks is not None and self.whitening is not None:
            rows = self.landmarks
            weights = self.whitening @ coefficients
        else:
            rows = np.flatnonzero(coefficients)
            weights = coefficients[rows]
        if not _is_linear(self.kernel):
            return Term(self.kernel, self.columns, rows, weights)
        is_primal = isinstance(self.space, Features) and self.landmarks is None
        slopes = coefficients if is_primal else (weights @ encoded[rows])[self.columns]
        return np.bincount(self.columns, slopes, minlength=encoded.shape[1])


def make_embedding(
    kernel: Kernel, encoded: np.ndarray, columns: np.ndarray, landmarks: np.ndarray | None
) -> Embedding:
    """Embed these ``columns`` exactly, or by Nystroem's approximation through the row indices ``landmarks``."""
    rows = take_columns(encoded, columns)
    kernel = kernel.resolve_parameters(rows)

    def wrap_space(space: Space, *basis: np.ndarray) -> Embedding:
        return Embedding(kernel, columns, space, space.compute_variance(), *basis)

    if _is_linear(kernel) and len(columns) <= min(len(rows), _MAX_PRIMAL_COLUMNS):
        return wrap_space(Features(rows))
    if landmarks is not None:
        pivots, whitening = _find_basis(_compute_gram(kernel, rows[landmarks]))
        features = np.empty((len(rows), len(pivots)))
        for block, values in kernel.iterate_blocks(rows, rows[landmarks[pivots]]):
            np.matmul(values, whitening, out=features[block])
        return wrap_space(Features(features), landmarks[pivots], whitening)
    gram = _compute_gram(kernel, rows)
    if not (kernel.is_builtin and kernel.name in _FULL_RANK_KERNELS):
        pivots, whitening = _find_basis(gram)
        if 3 * len(pivots) <= len(rows):
            return wrap_space(Features(gram[:, pivots] @ whitening), pivots, whitening)
    return wrap_space(Gram(gram))


def _is_linear(kernel: Kernel) -> bool:
    return kernel.is_builtin and kernel.name == "linear"


def _compute_gram(kernel: Kernel, rows: np.ndarray) -> np.ndarray:
    gram = kernel(rows, rows)
    if not kernel.is_builtin:
        normalised, _ = _normalise_diagonal(gram)
        if not np.allclose(normalised, normalised.T, atol=1e-5):
            raise InputError(f"Kernel {kernel} is not symmetric: k(x, z) must equal k(z, x).")
        normalised.flat[:: len(normalised) + 1] += 1e-4
        _, error_code = lapack.dpotrf(normalised.T, lower=True, overwrite_a=True, clean=False)
        if error_code:
            raise InputError(
                f"Kernel {kernel} is not positive semi-definite on these patients, so the SVM has no "
                "minimum. Use a similarity that is an inner product, not a distance."
            )
    return gram


def _find_basis(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find rows that span all the others, by pivoted Cholesky, and the matrix that makes them orthonormal."""
    normalised, scale = _normalise_diagonal(gram)
    factor, pivots, rank, _ = lapack.dpstrf(normalised.T, tol=_RANK_TOLERANCE, lower=True, overwrite_a=True)
    if rank == 0:
        return np.zeros(1, dtype=np.intp), np.zeros((1, 1))
    rows = pivots[:rank].astype(np.intp) - 1
    return rows, scale[rows, None] * lapack.dtrtri(np.tril(factor[:rank, :rank]), lower=True)[0].T


def _normalise_diagonal(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a copy with a unit diagonal, so that an outlier does not set the tolerance, and the row scales."""
    scale = 1 / np.sqrt(np.where(gram.diagonal() == 0, 1.0, np.abs(gram.diagonal())))
    normalised = gram * scale
    normalised *= scale[:, None]
    return normalised, scale
