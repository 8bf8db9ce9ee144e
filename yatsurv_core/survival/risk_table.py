"""Weighted numbers at risk, of events and of censorings at each time. Every observed curve derives from these."""

from functools import cached_property

import numpy as np

from yatsurv_core.runtime import jit_compile

from .outcome import Outcome


class RiskTable:
    """Totals at each distinct time, with one column per column of the bootstrap ``counts``.

    At a tied time, events come before censoring. Curves have an extra first row, for the value before any time.
    Case weights, delayed entry and competing events are supported, and strata are pooled.
    """

    def __init__(self, outcome: Outcome, counts: np.ndarray | None = None) -> None:
        if counts is None:
            counts = np.ones((len(outcome), 1))
        self._entry = outcome.entry
        self._has_competing_events = outcome.has_competing_events
        self.times, self.time_indices = outcome.timeline
        self.weights = np.ascontiguousarray(outcome.apply_weights(counts), float)
        self.events = self.sum_by_time(outcome.event)
        self.censored = self.sum_by_time(outcome.cause == 0)
        self.all_cause_events = (
            self.sum_by_time(outcome.cause > 0) if self._has_competing_events else self.events
        )
        self.at_risk = self.sum_over_risk_sets(np.ones(len(outcome)))

    def sum_by_time(self, values: np.ndarray, time_indices: np.ndarray | None = None) -> np.ndarray:
        """Sum the weighted ``values`` by each row's index into ``times``, by default that of its exit."""
        if time_indices is None:
            time_indices = self.time_indices
        sums = np.zeros((len(self.times), self.weights.shape[1]))
        _scatter_add(time_indices, values.astype(np.float64), self.weights, sums)
        return sums

    def sum_over_risk_sets(self, values: np.ndarray) -> np.ndarray:
        """Sum the weighted ``values`` over the rows at risk at each time."""
        not_exited = self.sum_by_time(values)
        _accumulate_in_reverse(not_exited)
        if self._entry is None:
            return not_exited
        n_times_before_entry = np.searchsorted(self.times, self._entry, side="right")
        not_entered = self.sum_by_time(
            values * (n_times_before_entry > 0), (n_times_before_entry - 1).clip(0)
        )
        _accumulate_in_reverse(not_entered)
        return not_exited - not_entered

    @cached_property
    def survival(self) -> np.ndarray:
        """The Kaplan-Meier curve, for events of any cause."""
        return _compute_product_limit(self.all_cause_events, self.at_risk)

    @cached_property
    def incidence(self) -> np.ndarray:
        """The Aalen-Johansen incidence of the event of interest. With one cause it is 1 minus ``survival``."""
        if not self._has_competing_events:
            return 1 - self.survival
        increments = self.survival[:-1] * self.events / np.maximum(self.at_risk, 1e-300)
        return np.pad(increments.cumsum(axis=0), ((1, 0), (0, 0))).clip(0, 1)

    @cached_property
    def censoring_survival(self) -> np.ndarray:
        """The reverse Kaplan-Meier curve G: the probability of not having been censored."""
        return _compute_product_limit(self.censored, self.at_risk - self.all_cause_events)


def _compute_product_limit(exits: np.ndarray, at_risk: np.ndarray) -> np.ndarray:
    curve = np.ones((len(exits) + 1, exits.shape[1]))
    _fill_product_limit(exits, at_risk, curve)
    return curve


# NumPy's cumulative sums and products process one column at a time, which is several times slower.
@jit_compile()
def _scatter_add(indices: np.ndarray, values: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(indices)):
        index = indices[row]
        value = values[row]
        for replicate in range(weights.shape[1]):
            sums[index, replicate] += value * weights[row, replicate]


@jit_compile()
def _accumulate_in_reverse(totals: np.ndarray) -> None:
    for index in range(len(totals) - 2, -1, -1):
        for replicate in range(totals.shape[1]):
            totals[index, replicate] += totals[index + 1, replicate]


@jit_compile()
def _fill_product_limit(exits: np.ndarray, at_risk: np.ndarray, curve: np.ndarray) -> None:
    for index in range(len(exits)):
        for replicate in range(exits.shape[1]):
            factor = 1 - exits[index, replicate] / max(at_risk[index, replicate], 1e-300)
            curve[index + 1, replicate] = curve[index, replicate] * max(factor, 0.0)
