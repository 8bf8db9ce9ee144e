"""The survival SVM's loss, as a function of the training patients' scores. A higher score is a later event."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from yatsurv_core.runtime import jit_compile

TIME_ZERO_NOTE = "Time 0 has no logarithm, and counts as half the shortest positive time."


@dataclass(frozen=True, eq=False)
class Quadratic:
    """The second-order expansion of a loss at some scores. ``diagonal`` is the diagonal of the Hessian."""

    value: float
    gradient: np.ndarray
    diagonal: np.ndarray
    multiply_hessian: Callable[[np.ndarray], np.ndarray]


def compute_log_times(time: np.ndarray) -> np.ndarray:
    """Return ``log(time)``, replacing time 0 by half the shortest positive time."""
    positive = time[time > 0]
    return np.log(np.where(time > 0, time, positive.min() / 2 if len(positive) else 1.0))


class Loss:
    """``alpha / 2 * (rank_ratio * ranking + (1 - rank_ratio) * regression)``, with case weights.

    Regression sums the squared errors in log time; a censored patient counts only when the score is too low.
    Ranking sums ``max(0, 1 - (later score - earlier score))^2`` over the pairs that Harrell's C compares.
    """

    def __init__(
        self, log_time: np.ndarray, event: np.ndarray, weights: np.ndarray, *, alpha: float, rank_ratio: float
    ) -> None:
        self._log_time = log_time
        self._event = event
        self._weights = weights
        self._regression_weight = alpha * (1 - rank_ratio)
        self._ranking_weight = alpha * rank_ratio
        self.has_intercept = rank_ratio < 1
        self.initial_intercept = float(weights @ log_time / weights.sum()) if self.has_intercept else 0.0
        if self._ranking_weight:
            # At one time the censored rank after the events, which are not compared with each other.
            self._time_ranks = 2 * np.unique(log_time, return_inverse=True)[1] + ~event

    def compute_quadratic(self, scores: np.ndarray) -> Quadratic:
        """Compute the loss and its derivatives at ``scores``."""
        error = scores - self._log_time
        diagonal = self._regression_weight * self._weights * (self._event | (error < 0))
        gradient = diagonal * error
        value = float(gradient @ error) / 2
        if not self._ranking_weight:
            return Quadratic(value, gradient, diagonal, lambda vector: diagonal * vector)
        ranking = self._compute_ranking_quadratic(scores - scores.mean())
        return Quadratic(
            value + ranking.value,
            gradient + ranking.gradient,
            diagonal + ranking.diagonal,
            lambda vector: diagonal * vector + ranking.multiply_hessian(vector),
        )

    def _compute_ranking_quadratic(self, scores: np.ndarray) -> Quadratic:
        order = np.argsort(scores)
        scale = self._ranking_weight * self._weights

        def sum_over_pairs(vector: np.ndarray) -> np.ndarray:
            return _sum_over_active_pairs(
                order, scores, self._time_ranks, self._event, self._weights * vector
            )

        later_weight, earlier_weight = sum_over_pairs(np.ones(len(scores)))
        later_scores, earlier_scores = sum_over_pairs(scores)
        # Each patient's margin violations, summed over the pairs in which they are the earlier, and the later.
        violation_as_earlier = later_weight * (1 + scores) - later_scores
        violation_as_later = earlier_weight * (1 - scores) + earlier_scores
        gradient = scale * (violation_as_earlier - violation_as_later)
        diagonal = scale * (later_weight + earlier_weight)
        return Quadratic(
            float(gradient @ scores + scale @ violation_as_earlier) / 2,
            gradient,
            diagonal,
            lambda vector: diagonal * vector - scale * sum_over_pairs(vector).sum(axis=0),
        )


@jit_compile()
def _sum_over_active_pairs(
    order: np.ndarray, scores: np.ndarray, time_ranks: np.ndarray, event: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Sum ``values`` over the later (row 0) and earlier (row 1) patients who violate each patient's margin.

    Each row is one sweep through the scores, with the patients passed so far in a Fenwick tree over time.
    """
    n_rows = len(order)
    n_ranks = time_ranks.max() + 1
    sums = np.zeros((2, n_rows))
    tree = np.zeros(n_ranks + 1)
    next_index = 0
    for row in order:
        while next_index < n_rows and scores[order[next_index]] < scores[row] + 1:
            _update_tree(tree, n_ranks - time_ranks[order[next_index]], values[order[next_index]])
            next_index += 1
        if event[row]:
            sums[0, row] = _query_tree(tree, n_ranks - time_ranks[row] - 1)
    tree = np.zeros(n_ranks + 1)
    next_index = n_rows - 1
    for row in order[::-1]:
        while next_index >= 0 and scores[row] < scores[order[next_index]] + 1:
            if event[order[next_index]]:
                _update_tree(tree, time_ranks[order[next_index]] + 1, values[order[next_index]])
            next_index -= 1
        sums[1, row] = _query_tree(tree, time_ranks[row])
    return sums


@jit_compile(inline="always")
def _update_tree(tree: np.ndarray, node: int, value: float) -> None:
    while node < len(tree):
        tree[node] += value
        node += node & -node


@jit_compile(inline="always")
def _query_tree(tree: np.ndarray, node: int) -> float:
    total = 0.0
    while node > 0:
        total += tree[node]
        node -= node & -node
    return total
