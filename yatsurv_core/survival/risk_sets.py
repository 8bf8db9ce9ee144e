"""The Cox partial likelihood and its derivatives. Every model is fitted through these."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csc_array

from yatsurv_core.arguments import check_choice
from yatsurv_core.runtime import make_batch_slices

from .checks import check_numbers, check_rows
from .outcome import Outcome

Ties = Literal["breslow", "efron"]

# Just above underflow.
_MIN_DENOMINATOR = 1e-290
# A large matrix is weighted in batches that fit in the CPU cache.
_BATCH_ELEMENTS = 100_000


class RiskSets:
    """The risk set of each event, indexed once so that many scores can be evaluated.

    Rows with equal times share one risk set, so nothing depends on the row order. Scores and gradients are in the
    caller's row order. ``weights`` are sampling weights, as in R's ``coxph``. ``event_weights`` scale each event's
    term and leave the risk sets unchanged. An ``Outcome`` supplies its weights, entry times and strata; competing
    events count as censoring. The constructor validates its input. The methods run in training loops, and do not.

    A "step" is one term of the likelihood. Each event time has one step per tied event.
    """

    def __init__(
        self,
        time: Outcome | ArrayLike,
        event: ArrayLike | None = None,
        *,
        ties: Ties = "breslow",
        weights: ArrayLike | None = None,
        event_weights: np.ndarray | float = 1.0,
    ) -> None:
        check_choice("ties", ties, get_args(Ties))
        outcome = Outcome.of(time, event).stack_strata()
        self.time = outcome.time
        self._weights = np.ones(len(outcome)) if outcome.weight is None else outcome.weight
        if weights is not None:
            self._weights = self._weights * check_numbers(weights, "weights", len(outcome))
            check_rows(self._weights < 0, "The weight is negative", "weights must be at least 0.")
        self._observed = self._weights * outcome.event * event_weights
        event_rows = np.flatnonzero(self._observed > 0)
        self.n_events = len(event_rows)
        self._event_rows = event_rows[np.argsort(self.time[event_rows])]
        # Steps are in the order of ``_event_rows``. Each has an index into ``event_times``.
        self.event_times, self._first_steps, self._time_indices = np.unique(
            self.time[self._event_rows], return_index=True, return_inverse=True
        )
        self._exits = _BoundaryIndex(self.time, self.event_times)
        self._entries = None if outcome.entry is None else _BoundaryIndex(outcome.entry, self.event_times)
        tie_sizes = np.bincount(self._time_indices, minlength=len(self.event_times))
        # Each step has the mean weight of its tied rows, as in R.
        self._step_weights = (self._sum_by_time(self._observed[self._event_rows]) / tie_sizes)[
            self._time_indices
        ]
        self._has_efron_ties = ties == "efron" and len(self.event_times) < self.n_events
        # The fraction of the tied rows that Efron's rule removes from each step's risk set.
        rank_in_tie = np.arange(self.n_events) - self._first_steps[self._time_indices]
        self._efron_fractions = rank_in_tie / tie_sizes[self._time_indices]

    @property
    def mean_weight(self) -> float:
        """The mean of the positive weights, by which the likelihood and its derivatives scale."""
        return float(self._weights.sum()) / max(int(np.count_nonzero(self._weights)), 1)

    def compute_log_likelihood(self, risk: np.ndarray) -> float:
        """Compute the partial log-likelihood of log-risks ``risk``, summed over events."""
        return self.compute_value_and_gradient(risk)[0]

    def compute_value_and_gradient(self, risk: np.ndarray) -> tuple[float, np.ndarray]:
        """Compute the partial log-likelihood and its gradient with respect to ``risk``."""
        centred, hazard, totals = self._compute_hazard_totals(risk)
        value = self._observed @ centred - self._step_weights @ np.log(totals)
        return float(value), self._observed - self._compute_expected_events(hazard, totals)

    def compute_information(self, risk: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        """Compute minus the Hessian with respect to ``beta``, where ``risk = covariates @ beta``."""
        _, hazard, totals = self._compute_hazard_totals(risk)
        n_rows, n_columns = covariates.shape
        means, tied_sums = self._sum_covariates(hazard, covariates)
        # Efron's steps at one time differ only in their fraction, so its mean and variance summarise them.
        first_totals = totals[self._first_steps]
        step_weights = self._step_weights * (first_totals[self._time_indices] / totals) ** 2
        time_weights = self._sum_by_time(step_weights)
        if tied_sums is not None:
            mean_fraction = self._sum_by_time(step_weights * self._efron_fractions) / time_weights
            means -= mean_fraction[:, None] * tied_sums
            deviations = self._efron_fractions - mean_fraction[self._time_indices]
            tied_sums *= (np.sqrt(self._sum_by_time(step_weights * deviations**2)) / first_totals)[:, None]
        means *= (np.sqrt(time_weights) / first_totals)[:, None]
        information = -(means.T @ means) - (0.0 if tied_sums is None else tied_sums.T @ tied_sums)
        row_scales = np.sqrt(np.maximum(self._compute_expected_events(hazard, totals), 0))
        for rows in make_batch_slices(n_rows, max(_BATCH_ELEMENTS // max(n_columns, 1), n_columns)):
            weighted = covariates[rows] * row_scales[rows, None]
            information += weighted.T @ weighted
        return information

    def compute_score_residuals(self, risk: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        """Compute each row's weighted contribution to the gradient with respect to ``beta``."""
        _, hazard, totals = self._compute_hazard_totals(risk)
        sums, tied_sums = self._sum_covariates(hazard, covariates)
        step_sums = sums[self._time_indices]
        if tied_sums is not None:
            step_sums -= self._efron_fractions[:, None] * tied_sums[self._time_indices]
        means = step_sums / totals[:, None]
        residuals = covariates * (self._observed - self._compute_expected_events(hazard, totals))[:, None]
        residuals += hazard[:, None] * self._sum_while_at_risk(means * (self._step_weights / totals)[:, None])
        time_means = self._sum_by_time(means) / self._sum_by_time(np.ones((len(means), 1)))
        residuals[self._event_rows] -= self._observed[self._event_rows, None] * time_means[self._time_indices]
        return residuals

    def compute_hazard_steps(self, risk: np.ndarray, reference_risk: float) -> np.ndarray:
        """Compute the jump in cumulative hazard at each of ``event_times``, for log-risk ``reference_risk``."""
        _, _, totals = self._compute_hazard_totals(risk)
        return self._sum_by_time(self._step_weights / totals) * np.exp(reference_risk - risk.max())

    def _compute_hazard_totals(self, risk: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return ``risk`` minus its maximum, each row's weighted hazard, and each step's total hazard."""
        centred = np.subtract(risk, risk.max(), dtype=np.float64)
        hazard = self._weights * np.exp(centred)
        # Subtracting the rows that have not entered leaves a rounding error proportional to the overall sum.
        min_total = _MIN_DENOMINATOR if self._entries is None else 1e-15 * hazard.sum()
        return centred, hazard, np.maximum(self._sum_over_risk_sets(hazard), min_total)

    def _sum_over_risk_sets(self, values: np.ndarray) -> np.ndarray:
        """Sum ``values`` over each step's risk set, less Efron's fraction of the tied rows."""
        sums = self._exits.sum_at_or_after(values)
        if self._entries is not None:
            sums -= self._entries.sum_at_or_after(values)
        sums = sums[self._time_indices]
        if self._has_efron_ties:
            sums -= self._efron_fractions * self._sum_by_time(values[self._event_rows])[self._time_indices]
        return sums

    def _sum_covariates(
        self, hazard: np.ndarray, covariates: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Sum hazard times covariates at each event time: over the risk set and, for Efron, over the tied rows."""

        def sum_by_boundary(boundary: _BoundaryIndex, weights: np.ndarray) -> np.ndarray:
            shape = (len(self.event_times) + 1, len(weights))
            indicator = csc_array((weights, boundary.n_elapsed_times, np.arange(len(weights) + 1)), shape)
            return (indicator @ covariates)[1:]

        sums = sum_by_boundary(self._exits, hazard)
        if self._entries is not None:
            sums -= sum_by_boundary(self._entries, hazard)
        np.cumsum(sums[::-1], axis=0, out=sums[::-1])
        if not self._has_efron_ties:
            return sums, None
        return sums, sum_by_boundary(self._exits, hazard * (self._observed > 0))

    def _compute_expected_events(self, hazard: np.ndarray, totals: np.ndarray) -> np.ndarray:
        return hazard * self._sum_while_at_risk(self._step_weights / totals)

    def _sum_while_at_risk(self, step_values: np.ndarray) -> np.ndarray:
        """Sum ``step_values``, for each row, over the steps at which that row is at risk."""
        cumulative = np.zeros((len(self.event_times) + 1, *step_values.shape[1:]))
        np.cumsum(self._sum_by_time(step_values), axis=0, out=cumulative[1:])
        sums = cumulative[self._exits.n_elapsed_times]
        if self._entries is not None:
            sums -= cumulative[self._entries.n_elapsed_times]
        if self._has_efron_ties:
            corrections = self._sum_by_time((step_values.T * self._efron_fractions).T)
            sums[self._event_rows] -= corrections[self._time_indices]
        return sums

    def _sum_by_time(self, step_values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(step_values, self._first_steps, axis=0)


class _BoundaryIndex:
    """The position of each row's exit time, or of its entry time, among the event times."""

    def __init__(self, boundaries: np.ndarray, event_times: np.ndarray) -> None:
        self._descending_rows = np.argsort(-boundaries)
        descending = boundaries[self._descending_rows]
        self._n_remaining_rows = np.searchsorted(-descending, -event_times, side="right")
        self._has_empty_sums = not self._n_remaining_rows.all()
        self.n_elapsed_times = np.empty(len(boundaries), dtype=np.intp)
        self.n_elapsed_times[self._descending_rows] = np.searchsorted(event_times, descending, "right")

    def sum_at_or_after(self, values: np.ndarray) -> np.ndarray:
        """Sum ``values``, at each event time, over the rows whose boundary is at or after it."""
        sums = values[self._descending_rows].cumsum()[self._n_remaining_rows - 1]
        if self._has_empty_sums:
            sums[self._n_remaining_rows == 0] = 0.0
        return sums


def partial_log_likelihood(
    time: ArrayLike, event: ArrayLike, risk: ArrayLike, *, ties: Ties = "breslow"
) -> float:
    """Compute the Cox partial log-likelihood, summed over events.

    Parameters
    ----------
    time, event : array-like of shape (patients,)
        The end of follow-up, and whether it was an event.
    risk : array-like of shape (patients,)
        Log relative hazards.
    ties : {"breslow", "efron"}
        The approximation for tied event times.

    Returns
    -------
    float
    """
    risk_sets = RiskSets(time, event, ties=ties)
    return risk_sets.compute_log_likelihood(check_numbers(risk, "risk", len(risk_sets.time)))
