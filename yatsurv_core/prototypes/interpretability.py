"""Interpretability metrics of a fitted Yat model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from yatsurv_core.frames import Covariates
from yatsurv_core.metrics import TERTILE_LABELS, split_into_tertiles
from yatsurv_core.models.yat import YatSurvival

# A mean of fewer patients is mostly noise.
_MIN_NEAREST_PATIENTS = 3
# Top-term proximity allows a patient's leading prototype to be any of this many nearest.
_NEIGHBOUR_COUNT = 3
_METRICS = ("arrows", "like", "near", "largest_share", "selectivity", "weighted_selectivity", "cancellation")


@dataclass(frozen=True, eq=False)
class InterpretabilityMetrics:
    """Every metric uses each term minus its mean over the evaluated patients, and is NaN where undefined.

    Attributes
    ----------
    cancellation : float
        The mean of the terms' summed sizes over the mean size of their sum. 1 is ideal.
    selectivities : ndarray of shape (K,)
        The mean size of a prototype's term among the patients nearest to it, over that among the rest.
        It needs three or more such patients.
    sizes : ndarray of shape (K,)
        The mean size of each term.
    arrows : float
        Sign agreement: the fraction of prototypes, except deleted ones, whose weight has the sign of their own
        score minus the mean.
    like : float
        Top-term similarity: among patients in the top and bottom tertiles of risk, the fraction whose largest term
        comes from a prototype whose activation for them is above its mean.
    near : float
        Top-term proximity: the same, where that prototype is also one of their three nearest.
    """

    cancellation: float
    selectivities: np.ndarray
    sizes: np.ndarray
    arrows: float
    like: float
    near: float

    @property
    def selectivity(self) -> float:
        """The median over prototypes."""
        defined = self.selectivities[~np.isnan(self.selectivities)]
        return float(np.median(defined)) if len(defined) else np.nan

    @property
    def weighted_selectivity(self) -> float:
        """The mean over prototypes, each weighted by the size of its term."""
        is_defined = ~np.isnan(self.selectivities)
        sizes = self.sizes[is_defined]
        return _compute_ratio(self.selectivities[is_defined] @ sizes, sizes.sum())

    @property
    def largest_share(self) -> float:
        """The largest term's fraction of the summed mean sizes."""
        return _compute_ratio(self.sizes.max(), self.sizes.sum())

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame({name: [getattr(self, name)] for name in _METRICS})


def legibility(model: YatSurvival, X: Covariates) -> InterpretabilityMetrics:
    """Compute the interpretability metrics: how far each term acts as its prototype suggests.

    Parameters
    ----------
    model : YatSurvival
        A fitted model, with any edits.
    X : data frame
        The patients to evaluate on, preferably held out.

    Returns
    -------
    InterpretabilityMetrics
    """
    prototypes = model.bank_
    weights = model.weights_
    encoded = model.encode(X)
    terms = prototypes.compute_terms(encoded)
    distances = prototypes.compute_squared_distances(encoded)
    risk = terms.sum(axis=1)
    centred = terms - terms.mean(axis=0)
    sizes = np.abs(centred)
    nearest = distances.argmin(axis=1)
    selectivities = [
        compute_selectivity(size, nearest == prototype) for prototype, size in enumerate(sizes.T)
    ]

    tertiles = split_into_tertiles(risk)
    extreme_rows = np.flatnonzero(tertiles[TERTILE_LABELS[0]] | tertiles[TERTILE_LABELS[-1]])
    leading = sizes[extreme_rows].argmax(axis=1)
    is_similar = centred[extreme_rows, leading] * weights[leading] > 0
    distance_ranks = (distances[extreme_rows] < distances[extreme_rows, leading][:, None]).sum(axis=1)
    has_agreeing_sign = (prototypes.predict_risk(prototypes.centres) - risk.mean()) * weights > 0
    return InterpretabilityMetrics(
        cancellation=_compute_ratio(sizes.sum(axis=1).mean(), np.abs(centred.sum(axis=1)).mean()),
        selectivities=np.array(selectivities),
        sizes=sizes.mean(axis=0),
        arrows=_compute_ratio(has_agreeing_sign.sum(), (weights != 0).sum()),
        like=float(is_similar.mean()),
        near=float((is_similar & (distance_ranks < _NEIGHBOUR_COUNT)).mean()),
    )


def compute_selectivity(sizes: np.ndarray, is_near: np.ndarray) -> float:
    """Return the mean of ``sizes`` where ``is_near`` is true, over its mean elsewhere."""
    if is_near.sum() < _MIN_NEAREST_PATIENTS or not sizes[~is_near].any():
        return np.nan
    return float(sizes[is_near].mean() / sizes[~is_near].mean())


def _compute_ratio(numerator: float, denominator: float) -> float:
    return float(numerator / denominator) if denominator > 0 else np.nan
