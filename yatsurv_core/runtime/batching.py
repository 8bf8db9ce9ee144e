"""Processing rows in batches, to bound memory."""

from collections.abc import Callable

import numpy as np

# Each row is evaluated at the times of its whole batch, so the wasted work grows with the batch size.
_ROW_TIMES_BATCH_SIZE = 256


def make_batch_slices(count: int, size: int) -> list[slice]:
    """Return slices that cover ``range(count)``, each of at most ``size`` (at least 1) indices."""
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def split_into_batches(rows: np.ndarray, size: int) -> list[np.ndarray]:
    """Return views of at most ``size`` rows each. No rows give one empty view, so results still concatenate."""
    return [rows[batch] for batch in make_batch_slices(len(rows), size)] or [rows]


def evaluate_at_row_times(
    predict_curves: Callable[[np.ndarray, np.ndarray], np.ndarray], rows: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """Call ``predict_curves(rows, times)``, also accepting ``times`` of shape ``(rows, times)``.

    Rows with similar times are then batched together, so that few values are computed and discarded.
    """
    if times.ndim == 1:
        return predict_curves(rows, times)
    values = np.empty(times.shape)
    batch_size = int(_ROW_TIMES_BATCH_SIZE / times.shape[1] ** 0.5)
    for batch in split_into_batches(np.argsort(times[:, 0]), batch_size):
        grid, grid_indices = np.unique(times[batch], return_inverse=True)
        curves = predict_curves(rows[batch], grid)
        values[batch] = curves[np.arange(len(batch))[:, None], grid_indices.reshape(len(batch), -1)]
    return values
