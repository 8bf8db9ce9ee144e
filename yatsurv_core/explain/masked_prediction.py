"""Marginal contributions along permutations: the change in prediction as each variable takes the patient's value.

``ranks`` has shape ``(background rows, permutations, variables)``, and is each variable's rank in each permutation.
``variable_indices`` is the variable of each encoded column. The contributions have shape ``(*ranks.shape, outputs)``.
"""

import numpy as np

from yatsurv_core.models.prediction_functions import ColumnSums, PredictionFunction

# With fewer encoded columns, predicting complete rows is as fast as updating column sums.
MIN_COLUMN_SUMS_WIDTH = 40


def compute_contributions(
    function: PredictionFunction,
    patient: np.ndarray,
    background: np.ndarray,
    variable_indices: np.ndarray,
    ranks: np.ndarray,
) -> np.ndarray:
    """Return the marginal contributions by predicting a complete masked row at every step."""
    steps = np.arange(ranks.shape[-1] + 1)
    masks = ranks[:, :, None, variable_indices] < steps[:, None]
    masked_rows = np.where(masks, patient, background[:, None, None])
    predictions = function(masked_rows.reshape(-1, len(variable_indices))).reshape(*masked_rows.shape[:3], -1)
    return _difference_by_variable(predictions, ranks)


def compute_contributions_from_sums(
    column_sums: ColumnSums,
    patient: np.ndarray,
    background: np.ndarray,
    variable_indices: np.ndarray,
    ranks: np.ndarray,
) -> np.ndarray:
    """Return the marginal contributions by updating the model's column sums, in time linear in the columns."""
    linear = column_sums.linear
    square = column_sums.square
    # (p - b) * (linear + (p + b) * square) is the change in x * linear + x**2 * square from x = b to x = p.
    changes = (patient - background)[:, :, None] * (linear + (patient + background)[:, :, None] * square)
    row_count, permutation_count, variable_count = ranks.shape
    if variable_count < len(variable_indices):
        block_starts = np.flatnonzero(np.diff(variable_indices, prepend=-1))
        changes = np.add.reduceat(changes, block_starts, axis=1)
    rows, permutations, _ = np.ogrid[:row_count, :permutation_count, :1]
    sums = np.empty((row_count, permutation_count, variable_count + 1, column_sums.width))
    sums[:, :, 0] = (background @ linear + background**2 @ square)[:, None]
    sums[rows, permutations, ranks + 1] = changes[:, None]
    return _difference_by_variable(column_sums.finish(sums.cumsum(axis=2, out=sums)), ranks)


def _difference_by_variable(predictions: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Return the differences between consecutive steps of ``predictions``, reordered by variable."""
    rows, permutations, _ = np.ogrid[: ranks.shape[0], : ranks.shape[1], :1]
    return np.diff(predictions, axis=2)[rows, permutations, ranks]
