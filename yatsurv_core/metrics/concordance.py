"""Harrell's concordance in O(n log n), for many resamples at once."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from yatsurv_core.runtime import jit_compile
from yatsurv_core.survival import Outcome, check_numbers

from .bootstrap import Estimate, divide_or_nan, make_estimate, run_bootstrap

NO_PAIRS_REASON = (
    "No pair of patients can be compared: that needs an event before another patient's last follow-up."
)


def concordance(
    time: ArrayLike, event: ArrayLike, risk: ArrayLike, *, n_bootstrap: int = 0, random_state: int | None = 0
) -> Estimate:
    """Estimate Harrell's C: the fraction of comparable pairs in which the earlier event has the higher risk.

    Tied risks count one half. An event is compared with everyone followed longer and with those
    censored at the same time, but not with other events at that time. These are R's rules.

    Parameters
    ----------
    time, event : array-like of shape (patients,)
        The end of follow-up, and whether it was an event.
    risk : array-like of shape (patients,)
        Higher means an earlier event.
    n_bootstrap : int
        Resamples of patients for the 95% percentile interval. With 0, ``low`` and ``high`` are NaN.
    random_state : int or None
        The seed of the resamples.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> concordance([1, 2, 3], [1, 1, 0], [0.9, 0.1, 0.5]).value
    0.6666666666666666
    """
    outcome = Outcome.of(time, event)
    statistic = Concordance(outcome, check_numbers(risk, "risk", len(outcome)))
    draws = run_bootstrap(lambda counts: {"C": statistic(counts)}, outcome, n_bootstrap, random_state)
    return make_estimate(draws["C"], reason=NO_PAIRS_REASON)


class Concordance:
    """One ranking of patients, sorted once and then scored under any bootstrap counts.

    Pairs are weighted by both case weights, lie within a stratum, and need the later patient to have entered.
    After a competing event a patient stays comparable indefinitely (Wolbers et al. 2009).
    """

    def __init__(self, outcome: Outcome, risk: np.ndarray) -> None:
        if outcome.has_competing_events:
            duration = outcome.time if outcome.entry is None else outcome.time - outcome.entry
            outcome = replace(outcome, time=np.where(outcome.cause > 1, np.inf, duration), entry=None)
        self._outcome = outcome.stack_strata()
        self._time = np.ascontiguousarray(self._outcome.time)
        self._entry = (
            np.empty(0) if self._outcome.entry is None else np.ascontiguousarray(self._outcome.entry)
        )
        self._exit_order = np.argsort(-self._time)
        self._entry_order = np.argsort(-self._entry)
        distinct_risks, self._rank = np.unique(risk, return_inverse=True)
        self._n_ranks = len(distinct_risks)

    @property
    def value(self) -> float:
        """C in the original sample."""
        return float(self(np.ones((len(self._time), 1)))[0])

    def __call__(self, counts: np.ndarray) -> np.ndarray:
        """Compute C for each column of ``counts`` (patients, replicates); NaN where no pair is comparable."""
        weights = self._outcome.apply_weights(counts.astype(np.float32, copy=False))
        return divide_or_nan(*self.count_pairs(weights, weights))

    def count_pairs(self, earlier_weights: np.ndarray, later_weights: np.ndarray) -> np.ndarray:
        """Sum the weights of the concordant pairs and of all comparable pairs, shape ``(2, replicates)``.

        A pair's weight is ``earlier_weights`` of the event times ``later_weights`` of the other patient.
        """
        n_replicates = later_weights.shape[1]
        tree = np.zeros((self._n_ranks + 1, n_replicates), later_weights.dtype)
        rank_weights = np.zeros((self._n_ranks, n_replicates), later_weights.dtype)
        total_weight, lower_weight = np.zeros((2, n_replicates), later_weights.dtype)
        pair_weights = np.zeros((2, n_replicates))
        _sweep_pairs(
            self._time,
            self._outcome.event,
            self._entry,
            self._rank,
            self._exit_order,
            self._entry_order,
            np.ascontiguousarray(earlier_weights),
            np.ascontiguousarray(later_weights),
            tree,
            rank_weights,
            total_weight,
            lower_weight,
            pair_weights,
        )
        return pair_weights


@jit_compile()
def _sweep_pairs(
    time: np.ndarray,
    event: np.ndarray,
    entry: np.ndarray,
    rank: np.ndarray,
    exit_order: np.ndarray,
    entry_order: np.ndarray,
    earlier_weights: np.ndarray,
    later_weights: np.ndarray,
    tree: np.ndarray,
    rank_weights: np.ndarray,
    total_weight: np.ndarray,
    lower_weight: np.ndarray,
    pair_weights: np.ndarray,
) -> None:
    """Sweep backwards in time, keeping the risk set in a Fenwick ``tree`` over the ranks of risk.

    ``rank_weights`` and ``total_weight`` hold the risk set's weight at each rank and in all. ``lower_weight`` is a
    buffer. Without case weights these hold integers, which float32 represents exactly up to 16 million.
    """
    start = 0
    n_removed = 0
    while start < len(time):
        current_time = time[exit_order[start]]
        stop = start + 1
        while stop < len(time) and time[exit_order[stop]] == current_time:
            stop += 1
        while n_removed < len(entry) and entry[entry_order[n_removed]] >= current_time:
            row = entry_order[n_removed]
            _update_tree(tree, rank_weights, total_weight, rank[row], later_weights, row, np.float32(-1))
            n_removed += 1
        # Insert the censored (phase 0), score the events (1), insert them (2): tied events are not comparable.
        for phase in range(3):
            for index in range(start, stop):
                row = exit_order[index]
                if event[row] != (phase > 0):
                    continue
                if phase == 1:
                    _query_tree(tree, rank[row], lower_weight)
                    for replicate in range(len(lower_weight)):
                        weight = np.float64(earlier_weights[row, replicate])
                        concordant = lower_weight[replicate] + 0.5 * rank_weights[rank[row], replicate]
                        pair_weights[0, replicate] += weight * concordant
                        pair_weights[1, replicate] += weight * total_weight[replicate]
                else:
                    _update_tree(
                        tree, rank_weights, total_weight, rank[row], later_weights, row, np.float32(1)
                    )
        start = stop


@jit_compile(inline="always")
def _update_tree(
    tree: np.ndarray,
    rank_weights: np.ndarray,
    total_weight: np.ndarray,
    rank: int,
    weights: np.ndarray,
    row: int,
    sign: np.float32,
) -> None:
    """Add ``sign * weights[row]`` to the risk set at ``rank``."""
    n_replicates = weights.shape[1]
    for replicate in range(n_replicates):
        rank_weights[rank, replicate] += sign * weights[row, replicate]
        total_weight[replicate] += sign * weights[row, replicate]
    node = rank + 1
    while node < len(tree):
        for replicate in range(n_replicates):
            tree[node, replicate] += sign * weights[row, replicate]
        node += node & -node


@jit_compile(inline="always")
def _query_tree(tree: np.ndarray, rank: int, lower_weight: np.ndarray) -> None:
    """Fill ``lower_weight`` with the risk set's weight below ``rank``."""
    for replicate in range(len(lower_weight)):
        lower_weight[replicate] = 0
    node = rank
    while node > 0:
        for replicate in range(len(lower_weight)):
            lower_weight[replicate] += tree[node, replicate]
        node -= node & -node
