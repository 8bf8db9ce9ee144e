"""A Gaussian for each cluster of patients, with covariances shrunk towards that of the whole cohort."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from yatsurv_core.runtime import split_into_batches

# A full covariance is quadratic in the columns, and needs more patients than a cluster has.
_MAX_CORRELATED_COLUMNS = 128
# A batch of this size stays in the CPU cache.
_BATCH_ELEMENTS = 120_000
# Reference scores are cross-fitted, so that they are distributed like a new patient's.
_FOLD_COUNT = 5
# Each cluster's covariance is shrunk towards the cohort's, with the weight of this many patients.
_PRIOR_PATIENTS = 15.0
# In encoded units. Without a floor, a value that is absent from a cluster would have an infinite score.
_VARIANCE_FLOOR = 0.01
# A narrow Gaussian on a binary column would flag every patient with its rarer value.
_BINARY_VARIANCE_FLOOR = 0.2
# A variance that depends on one patient would let a model file disclose that patient.
_MIN_EFFECTIVE_PATIENTS = 2.0


@dataclass(frozen=True, eq=False)
class GaussianMixture:
    """Gaussians with ``means`` of shape ``(clusters, columns)``, and the log density of each at its mean.

    ``whiteners[u] @ (x - means[u])`` has unit covariance. Above 128 columns correlations are ignored, and
    ``whiteners`` holds only the diagonals, shape ``(clusters, columns)``.
    """

    means: np.ndarray
    whiteners: np.ndarray
    log_peaks: np.ndarray

    @property
    def is_diagonal(self) -> bool:
        return self.whiteners.ndim == 2

    def score_rows(self, rows: np.ndarray) -> np.ndarray:
        """Return the negative log density, shape ``(patients,)``."""
        whitened_means = self._whiten_vectors(self.means)
        scores = [
            self._score_distances(self._compute_squared_distances(batch, whitened_means))
            for batch in split_into_batches(rows, _BATCH_ELEMENTS // self.means.size)
        ]
        return np.concatenate(scores)

    def score_without_columns(self, row: np.ndarray, columns: np.ndarray) -> float:
        """Return the score of ``row`` if ``columns`` took their conditional mean in each cluster."""
        whitened = self._whiten_vectors(row - self.means)
        if self.is_diagonal:
            whitened[:, columns] = 0.0
        else:
            basis = np.linalg.qr(self.whiteners[:, :, columns])[0]
            whitened -= np.einsum("ucf,uf->uc", basis, np.einsum("ucf,uc->uf", basis, whitened))
        return float(self._score_distances((whitened**2).sum(axis=1)))

    def _whiten_vectors(self, vectors: np.ndarray) -> np.ndarray:
        """Multiply one vector per cluster by that cluster's whitener."""
        if self.is_diagonal:
            return self.whiteners * vectors
        return np.einsum("uij,uj->ui", self.whiteners, vectors)

    def _compute_squared_distances(self, rows: np.ndarray, whitened_means: np.ndarray) -> np.ndarray:
        if self.is_diagonal:
            whitened = rows[:, None] * self.whiteners
        else:
            stacked_whiteners = self.whiteners.reshape(-1, rows.shape[1])
            whitened = (rows @ stacked_whiteners.T).reshape(-1, *whitened_means.shape)
        whitened -= whitened_means
        return np.einsum("puc,puc->pu", whitened, whitened)

    def _score_distances(self, squared_distances: np.ndarray) -> np.ndarray:
        log_densities = self.log_peaks - squared_distances / 2
        # scipy's logsumexp gives the same result, but would make scoring several times slower.
        maxima = log_densities.max(axis=-1)
        return -maxima - np.log(np.exp(log_densities - maxima[..., None]).sum(axis=-1))


class _Moments(NamedTuple):
    """Each cluster's row count, sums, and sums of products (only of squares, if there are too many columns)."""

    counts: np.ndarray
    sums: np.ndarray
    products: np.ndarray


def fit_mixture(rows: np.ndarray, clusters: np.ndarray) -> tuple[GaussianMixture, np.ndarray]:
    """Return the mixture, and each row's score under the mixture of the four folds that exclude it.

    The peak densities are scaled to sum to 1, so that no score is negative. ``clusters`` holds each row's cluster
    index, ascending from 0, and every cluster has at least two rows.
    """
    cluster_count = clusters[-1] + 1
    totals = _compute_moments(rows, clusters, cluster_count)
    deviations = rows - (totals.sums / totals.counts[:, None])[clusters]
    is_anonymous = _find_anonymous_columns(deviations, clusters)
    variance_floor = np.where(find_binary_columns(rows), _BINARY_VARIANCE_FLOOR, _VARIANCE_FLOOR)
    scores = np.empty(len(rows))
    for fold in range(min(_FOLD_COUNT, len(rows))):
        held_out = slice(fold, None, _FOLD_COUNT)
        fold_moments = _compute_moments(rows[held_out], clusters[held_out], cluster_count)
        training_moments = _Moments(*map(np.subtract, totals, fold_moments, strict=True))
        fold_mixture = _estimate_mixture(training_moments, is_anonymous, variance_floor)
        scores[held_out] = fold_mixture.score_rows(rows[held_out])
    mixture = _estimate_mixture(totals, is_anonymous, variance_floor)
    log_total = np.logaddexp.reduce(mixture.log_peaks)
    return replace(mixture, log_peaks=mixture.log_peaks - log_total), np.maximum(scores + log_total, 0.0)


def find_binary_columns(rows: np.ndarray) -> np.ndarray:
    """Return a mask of the columns that have at most two distinct values."""
    return ((rows == rows.min(axis=0)) | (rows == rows.max(axis=0))).all(axis=0)


def _compute_moments(rows: np.ndarray, clusters: np.ndarray, cluster_count: int) -> _Moments:
    counts = np.bincount(clusters, minlength=cluster_count)
    groups = np.split(rows, counts.cumsum()[:-1])
    sums = np.array([group.sum(axis=0) for group in groups])
    if rows.shape[1] > _MAX_CORRELATED_COLUMNS:
        return _Moments(counts, sums, np.array([(group**2).sum(axis=0) for group in groups]))
    return _Moments(counts, sums, np.array([group.T @ group for group in groups]))


def _find_anonymous_columns(deviations: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Return a ``(clusters, columns)`` mask that is false where one patient causes a column's variance.

    That happens with a rare level or an outlier. The column's covariances would disclose that patient's record.
    """
    starts = np.flatnonzero(np.diff(clusters, prepend=-1))
    squares = deviations**2
    second_moments = np.add.reduceat(squares, starts)
    fourth_moments = np.add.reduceat(squares**2, starts)
    return second_moments**2 >= _MIN_EFFECTIVE_PATIENTS * fourth_moments


def _estimate_mixture(
    moments: _Moments, is_anonymous: np.ndarray, variance_floor: np.ndarray
) -> GaussianMixture:
    counts, sums, products = moments
    patient_count = counts.sum()
    means = sums / counts[:, None]
    between = (means - sums.sum(axis=0) / patient_count) * np.sqrt(counts)[:, None]
    if products.ndim == 2:
        scatter = products - sums * means
        overall = (scatter.sum(axis=0) + (between**2).sum(axis=0)) / patient_count
        variances = (scatter + _PRIOR_PATIENTS * overall) / (counts + _PRIOR_PATIENTS)[:, None]
        whiteners = (variances + variance_floor) ** -0.5
        diagonals = whiteners
    else:
        identity = np.eye(means.shape[1])
        keep_mask = np.maximum(is_anonymous[:, :, None] & is_anonymous[:, None, :], identity)
        scatter = (products - sums[:, :, None] * means[:, None, :]) * keep_mask
        overall = (scatter.sum(axis=0) + between.T @ between) / patient_count
        # With few patients per column, the cohort's correlations are mostly noise too.
        overall *= np.maximum(patient_count / (patient_count + len(identity)), identity)
        covariances = (scatter + _PRIOR_PATIENTS * overall) / (counts + _PRIOR_PATIENTS)[:, None, None]
        whiteners = np.linalg.inv(np.linalg.cholesky(covariances + variance_floor * identity))
        diagonals = np.diagonal(whiteners, axis1=1, axis2=2)
    return GaussianMixture(means, whiteners, np.log(counts / patient_count) + np.log(diagonals).sum(axis=1))
