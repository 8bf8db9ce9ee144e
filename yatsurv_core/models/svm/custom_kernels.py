"""Calling a custom kernel function, of two patients or of two matrices."""

from collections.abc import Callable
from typing import Any

import numpy as np

KernelFunction = Callable[..., Any]


def accepts_matrices(function: KernelFunction, rows: np.ndarray) -> bool:
    """Test whether ``function`` maps two matrices to the kernel of each pair of their rows.

    A function of two patients may accept matrices and return something else of the right shape, such as
    a product divided by the norms of whole matrices. So the entries are checked one at a time.
    """
    # Row counts that differ from each other and from the width cannot broadcast by accident.
    sizes = [size for size in (2, 3, 5) if size != rows.shape[1]][:2]
    X, Z = np.split(_make_read_only(rows[np.arange(sum(sizes)) % len(rows)]), sizes[:1])
    try:
        batched = np.asarray(function(X, Z), dtype=np.float64)
        pairwise = np.block([[np.asarray(function(x[None], z[None])) for z in Z] for x in X])
        has_expected_shape = batched.shape == pairwise.shape == (len(X), len(Z))
        return has_expected_shape and np.allclose(batched, pairwise, rtol=1e-4, atol=1e-7, equal_nan=True)
    except Exception:
        return False


def evaluate_on_matrices(function: KernelFunction, X: np.ndarray, Z: np.ndarray) -> np.ndarray:
    """Call ``function`` once, on both matrices."""
    values = np.asarray(function(_make_read_only(X), _make_read_only(Z)), dtype=np.float64)
    if values.shape != (len(X), len(Z)):
        raise ValueError(f"expected shape {(len(X), len(Z))} for these two matrices, not {values.shape}")
    return values


def evaluate_on_pairs(function: KernelFunction, X: np.ndarray, Z: np.ndarray) -> np.ndarray:
    """Call ``function`` on each pair of rows."""
    z_rows = list(_make_read_only(Z))
    values = np.array([[function(x, z) for z in z_rows] for x in _make_read_only(X)], dtype=np.float64)
    if values.size != len(X) * len(Z):
        raise ValueError("expected one number for two patients, or one for each pair of rows of two matrices")
    return values.reshape(len(X), len(Z))


def _make_read_only(rows: np.ndarray) -> np.ndarray:
    view = rows.view()
    view.flags.writeable = False
    return view
