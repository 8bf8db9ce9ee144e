"""The area under the ROC curve of a score, between two sets of patients."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit, ndtri

from yatsurv_core.survival import check_numbers

from .bootstrap import Estimate


def auroc(ordinary: ArrayLike, shifted: ArrayLike) -> Estimate:
    """Estimate the probability that a shifted patient scores above an ordinary one, counting ties as one half.

    Below 0.5 the score is inverted. The 95% interval is DeLong's, on the logit scale, and takes the sets as
    independent. If they do not overlap at all it is the exact bound from disjoint pairs.

    Parameters
    ----------
    ordinary, shifted : array-like
        The scores of each set.

    Returns
    -------
    Estimate
    """
    ordinary = np.sort(check_numbers(np.ravel(ordinary), "ordinary", np.size(ordinary)))
    shifted = np.sort(check_numbers(np.ravel(shifted), "shifted", np.size(shifted)))
    n_disjoint_pairs = min(len(ordinary), len(shifted))
    if n_disjoint_pairs < 2:
        return Estimate(np.nan, reason="An AUROC needs two or more patients in each set.")
    shifted_placements = _compute_placements(ordinary, shifted)
    ordinary_placements = _compute_placements(shifted, ordinary)
    value = float(shifted_placements.mean())
    if value in (0.0, 1.0):
        bound = 0.025 ** (1 / n_disjoint_pairs)
        return Estimate(value, bound, 1.0) if value else Estimate(value, 0.0, 1 - bound)
    variance = shifted_placements.var(ddof=1) / len(shifted) + ordinary_placements.var(ddof=1) / len(ordinary)
    low, high = expit(logit(value) + ndtri([0.025, 0.975]) * np.sqrt(variance) / (value * (1 - value)))
    return Estimate(value, float(low), float(high))


def _compute_placements(sorted_scores: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Compute DeLong's placement values: the fraction of ``sorted_scores`` below each of ``values``."""
    ranks = np.searchsorted(sorted_scores, values, "left") + np.searchsorted(sorted_scores, values, "right")
    return ranks / (2 * len(sorted_scores))
