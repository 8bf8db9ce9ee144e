"""The parameters of a fitted Yat model, and its predictions."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from yatsurv_core.runtime import make_batch_slices, split_into_batches

from .kernel import evaluate_kernel

# A batch of this many rows stays in the CPU cache.
_ROW_BATCH_SIZE = 1024


@dataclass(frozen=True, eq=False)
class PrototypeSet:
    """K prototypes. With ``x`` and ``w_u`` both multiplied by ``relevance``, the log-risk in period ``p`` is

        h(x, p) = sum_u weights[u, p] * phi_u(x),    phi_u(x) = (x . w_u + bias_u)^2 / (|x - w_u|^2 + epsilon_u)

    One period is the proportional hazards model. Terms and log-risks are averages over the periods.
    Methods take encoded rows, and return one column per prototype unless they state otherwise.

    Attributes
    ----------
    centres : ndarray of shape (K, encoded columns)
    relevance : ndarray of shape (encoded columns,)
    bias, epsilon : ndarray of shape (K,)
    weights : ndarray of shape (K, periods)
        Read ``average_weights`` for one number per prototype.
    """

    centres: np.ndarray
    relevance: np.ndarray
    bias: np.ndarray
    epsilon: np.ndarray
    weights: np.ndarray

    def __post_init__(self) -> None:
        if self.weights.ndim != 2:
            raise ValueError(f"weights must have shape (prototypes, periods), not {self.weights.shape}.")

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, indices: np.ndarray | slice) -> PrototypeSet:
        return replace(
            self,
            centres=self.centres[indices],
            bias=self.bias[indices],
            epsilon=self.epsilon[indices],
            weights=self.weights[indices],
        )

    def __add__(self, other: PrototypeSet) -> PrototypeSet:
        """Concatenate two sets that have the same relevance and periods."""
        return replace(
            self,
            centres=np.concatenate([self.centres, other.centres]),
            bias=np.concatenate([self.bias, other.bias]),
            epsilon=np.concatenate([self.epsilon, other.epsilon]),
            weights=np.concatenate([self.weights, other.weights]),
        )

    @property
    def period_count(self) -> int:
        return self.weights.shape[1]

    @property
    def average_weights(self) -> np.ndarray:
        """Each prototype's weight averaged over the periods, shape ``(K,)``."""
        return self.weights.mean(axis=1)

    def has_same_weights(self, other: PrototypeSet) -> bool:
        return np.array_equal(self.weights, other.weights)

    def get_period_weights(self, prototype: int) -> tuple[float, ...]:
        """Return one prototype's weight in each period."""
        return tuple(self.weights[prototype].tolist())

    def replace_period_weights(self, prototype: int, period_weights: ArrayLike) -> PrototypeSet:
        """Return a copy in which one prototype has these weights: one per period, or one for all."""
        weights = self.weights.copy()
        weights[prototype] = period_weights
        return replace(self, weights=weights)

    def replace_weights(self, weights: np.ndarray) -> PrototypeSet:
        """Return a copy with ``weights``, shape ``(K,)``, in every period."""
        return replace(self, weights=np.repeat(weights[:, None], self.period_count, axis=1))

    def scale_weights(self, factor: float) -> PrototypeSet:
        """Return a copy with every weight multiplied by ``factor``."""
        return replace(self, weights=factor * self.weights)

    def compute_squared_distances(self, encoded: np.ndarray) -> np.ndarray:
        """Compute ``|x - w_u|^2`` in the kernel's space."""
        products, row_norms = self._compute_products(encoded)
        return np.maximum(row_norms - 2 * products + self._centre_norms, 0)

    def compute_activations(self, encoded: np.ndarray) -> np.ndarray:
        """Compute ``phi_u(x)``."""
        products, row_norms = self._compute_products(encoded)
        return evaluate_kernel(products, row_norms, self._centre_norms, self.bias, self.epsilon)[0]

    def compute_terms(self, encoded: np.ndarray) -> np.ndarray:
        """Compute ``average_weights[u] * phi_u(x)``."""
        return self.compute_terms_from_products(*self._compute_products(encoded))

    def compute_terms_from_products(self, products: np.ndarray, row_norms: np.ndarray) -> np.ndarray:
        """Compute the terms from ``x . w_u``, shape ``(..., K)``, and ``|x|^2``, shape ``(..., 1)``."""
        terms = evaluate_kernel(products, row_norms, self._centre_norms, self.bias, self.epsilon)[0]
        terms *= self.average_weights
        return terms

    def predict_risk(self, encoded: np.ndarray) -> np.ndarray:
        """Return the sum of the terms, shape ``(patients,)``."""
        risks = [
            self.compute_terms(batch).sum(axis=1) for batch in split_into_batches(encoded, _ROW_BATCH_SIZE)
        ]
        return np.concatenate(risks)

    def compute_mean_activations(
        self, encoded: np.ndarray, sample_weight: np.ndarray | None = None
    ) -> np.ndarray:
        """Compute each prototype's weighted mean activation, shape ``(K,)``."""
        if sample_weight is None:
            sample_weight = np.ones(len(encoded))
        fractions = sample_weight / sample_weight.sum()
        batch_sums = [
            fractions[rows] @ self.compute_activations(encoded[rows])
            for rows in make_batch_slices(len(encoded), _ROW_BATCH_SIZE)
        ]
        return np.sum(batch_sums, axis=0)

    def sort_by_influence(self, encoded: np.ndarray) -> PrototypeSet:
        """Return the prototypes in descending order of the standard deviation of their terms."""
        return self[np.argsort(-self.compute_terms(encoded).std(axis=0), kind="stable")]

    @cached_property
    def _centre_norms(self) -> np.ndarray:
        return self.centres**2 @ self.relevance**2

    def _compute_products(self, encoded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Compute ``x . w_u`` and ``|x|^2`` in the kernel's space."""
        squared_relevance = self.relevance**2
        products = encoded @ (self.centres * squared_relevance).T
        row_norms = np.einsum("pc,pc,c->p", encoded, encoded, squared_relevance)
        return products, row_norms[:, None]
