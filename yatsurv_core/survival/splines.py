"""Restricted cubic splines, as in Harrell's Regression Modeling Strategies."""

import numpy as np

KNOT_LEVELS = {3: (0.1, 0.5, 0.9), 4: (0.05, 0.35, 0.65, 0.95)}
"""Harrell's quantiles for each number of knots."""


def compute_spline_terms(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Compute the non-linear terms, shape ``(values, knots - 2)``, for strictly increasing ``knots``.

    The terms are linear outside the range of the knots.
    """
    leading_knots = knots[:-2]
    penultimate, last = knots[-2:]
    # Far past the last knot the cubes would cancel to rounding error, so the linear tail is computed directly.
    clipped = np.minimum(values, last)[:, None]
    excess = np.maximum(values - last, 0)[:, None]
    correction = np.maximum(clipped - penultimate, 0) ** 3 * (last - leading_knots) / (last - penultimate)
    cubic = np.maximum(clipped - leading_knots, 0) ** 3 - correction
    linear_tail = 3 * excess * (last - leading_knots) * (penultimate - leading_knots)
    return (cubic + linear_tail) / (last - knots[0]) ** 2
