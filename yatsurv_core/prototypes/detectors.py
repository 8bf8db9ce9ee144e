"""The Yat model's two out-of-distribution scores, and three standard detectors as comparators."""

import numpy as np
import pandas as pd

from yatsurv_core.models.yat import YatSurvival

DETECTORS = {
    "shift_score": "Shift score",
    "kernel_max": "Kernel-max",
    "mahalanobis": "Mahalanobis",
    "neighbours": "Nearest neighbours",
    "isolation_forest": "Isolation forest",
}

DetectorScores = dict[str, np.ndarray]
"""Detector -> one score per patient. Higher is more outlying, so ``kernel_max`` is the negated largest activation."""

# scikit-learn's default.
_NEIGHBOUR_COUNT = 5
# Keeps the Mahalanobis distance finite where columns are collinear.
_VARIANCE_RIDGE = 0.01


def compute_prototype_scores(model: YatSurvival, X: pd.DataFrame) -> DetectorScores:
    """Return the two scores that come from the prototypes."""
    max_activations = model.bank_.compute_activations(model.encoder_.transform(X)).max(axis=1)
    return {"shift_score": model.shift_score(X), "kernel_max": -max_activations}


class StandardDetectors:
    """Mahalanobis distance, the mean distance to five neighbours and an isolation forest, fitted to ``rows``."""

    def __init__(self, rows: np.ndarray, random_state: int) -> None:
        from sklearn.ensemble import IsolationForest
        from sklearn.neighbors import NearestNeighbors

        self._mean = rows.mean(axis=0)
        _, singular_values, self._axes = np.linalg.svd(rows - self._mean, full_matrices=False)
        self._variances = singular_values**2 / len(rows) + _VARIANCE_RIDGE
        search = NearestNeighbors(n_neighbors=min(_NEIGHBOUR_COUNT, len(rows)), algorithm="brute")
        self._neighbours = search.fit(rows)
        self._forest = IsolationForest(random_state=random_state).fit(rows)

    def compute_scores(self, rows: np.ndarray) -> DetectorScores:
        components = (rows - self._mean) @ self._axes.T
        residuals = rows - self._mean - components @ self._axes
        squared_distances = (
            components**2 @ (1 / self._variances) + (residuals**2).sum(axis=1) / _VARIANCE_RIDGE
        )
        return {
            "mahalanobis": np.sqrt(squared_distances),
            "neighbours": self._neighbours.kneighbors(rows)[0].mean(axis=1),
            "isolation_forest": -self._forest.score_samples(rows),
        }
