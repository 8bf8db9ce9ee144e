"""Quantiles of weighted values, for many replicates at once."""

import numpy as np

from yatsurv_core.runtime import jit_compile

# Rounding in the sum of rescaled weights must not move a value to the next rank.
_COUNT_TOLERANCE = 1e-6


def compute_weighted_quantiles(values: np.ndarray, counts: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Compute NumPy's linear quantiles of each row, repeating values ``counts`` times, which may be fractional."""
    return _interpolate_quantiles(
        values.astype(np.float64, copy=False), np.argsort(values), counts, levels.astype(np.float64)
    )


@jit_compile()
def _interpolate_quantiles(
    values: np.ndarray, orders: np.ndarray, counts: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    quantiles = np.empty((len(values), len(levels)))
    last_index = values.shape[1] - 1
    for row, order in enumerate(orders):
        cumulative_counts = counts[row][order].cumsum()
        ranks = levels * (cumulative_counts[-1] - 1)
        cumulative_counts -= _COUNT_TOLERANCE
        for column, rank in enumerate(ranks):
            lower_index = np.searchsorted(cumulative_counts, np.floor(rank), "right")
            upper_index = np.searchsorted(cumulative_counts, np.floor(rank) + 1, "right")
            lower = values[row, order[min(lower_index, last_index)]]
            upper = values[row, order[min(upper_index, last_index)]]
            quantiles[row, column] = lower + rank % 1 * (upper - lower)
    return quantiles
