"""The baseline hazard, which converts log-risks to curves."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .checks import check_numbers
from .nonparametric import evaluate_step_function
from .outcome import Outcome
from .risk_sets import RiskSets, Ties
from .risk_table import RiskTable
from .support import find_supported_range, restrict_to_range

# Its exponential, and the product of two such, still fit in float64.
_MAX_LOG_HAZARD_RATIO = 300.0


@dataclass(frozen=True, eq=False)
class BaselineHazard:
    """The cumulative hazard, at each event time, of a patient whose log-risk is ``reference_risk``.

    It accumulates from ``start``, the earliest supported entry, to ``follow_up``: see ``find_supported_range``.
    With ``strata``, each level has a separate baseline, and ``values`` and ``reference_risk`` are NaN.
    """

    times: np.ndarray
    values: np.ndarray
    reference_risk: float
    follow_up: float
    strata: Mapping[str, BaselineHazard] = field(default_factory=dict)
    start: float = 0.0

    @classmethod
    def from_risk(cls, outcome: Outcome, risk: np.ndarray, ties: Ties) -> BaselineHazard:
        """Estimate the baseline from each row's log-risk."""
        if outcome.stratum is not None:
            strata = {
                level: cls.from_risk(stratum_outcome, risk[rows], ties)
                for level, (rows, stratum_outcome) in _split_strata(outcome).items()
            }
            return cls.from_strata(strata)
        start, end = find_supported_range(outcome[outcome.positive_weight_rows])
        mask, supported = restrict_to_range(outcome, start, end)
        risk_sets = RiskSets(supported, ties=ties)
        reference_risk = float(max(risk.mean(), risk.max() - _MAX_LOG_HAZARD_RATIO))
        steps = risk_sets.compute_hazard_steps(risk[mask], reference_risk)
        return cls(risk_sets.event_times, steps.cumsum(), reference_risk, end, start=start)

    @classmethod
    def from_strata(cls, strata: Mapping[str, BaselineHazard]) -> BaselineHazard:
        """Combine one baseline per level. Levels are sorted, so that all causes of a model index them alike."""
        times = np.unique(np.concatenate([baseline.times for baseline in strata.values()]))
        end = max(baseline.follow_up for baseline in strata.values())
        start = min(baseline.start for baseline in strata.values())
        return cls(times, np.full(len(times), np.nan), np.nan, end, dict(sorted(strata.items())), start)

    def correct_tied_causes(self, outcome: Outcome) -> BaselineHazard:
        """Extend Efron's rule to events of other causes at the same time.

        A cause-specific fit keeps those patients at risk throughout the tie, which understates every cause's
        hazard. Each step is rescaled by the factor that makes a model with no covariates equal Aalen-Johansen's
        estimate. A step with no such tie is unchanged.
        """
        if not np.isin(outcome.time[outcome.cause > 1], self.times).any():
            return self
        if self.strata:
            outcomes = {level: subset for level, (_, subset) in _split_strata(outcome).items()}
            return self.from_strata(
                {
                    level: baseline.correct_tied_causes(outcomes[level])
                    for level, baseline in self.strata.items()
                }
            )
        table = RiskTable(outcome)
        indices = np.searchsorted(table.times, self.times)
        cause_fractions = table.events[indices, 0] / table.all_cause_events[indices, 0]
        all_cause_steps = _compute_null_steps(outcome.merge_causes(), self.times)
        factors = cause_fractions * all_cause_steps / _compute_null_steps(outcome, self.times)
        return replace(self, values=np.cumsum(np.diff(self.values, prepend=0.0) * factors))

    def at(self, times: ArrayLike) -> np.ndarray:
        """Evaluate the reference patient's cumulative hazard; NaN before ``start`` and past ``follow_up``."""
        times = np.asarray(times)
        is_unsupported = (times < self.start) | (times > self.follow_up)
        values = evaluate_step_function(self.times, self.values, times, start=0.0)
        return np.where(is_unsupported, np.nan, values)

    def compute_relative_hazard(self, risk: ArrayLike) -> np.ndarray:
        """Compute each patient's hazard as a multiple of the reference patient's."""
        return np.exp(np.minimum(np.asarray(risk) - self.reference_risk, _MAX_LOG_HAZARD_RATIO))

    def cumulative_hazard(
        self, risk: ArrayLike, times: ArrayLike, stratum: np.ndarray | None = None
    ) -> np.ndarray:
        """Compute each patient's cumulative hazard.

        Parameters
        ----------
        risk : array-like of shape (patients,)
            Log relative hazards.
        times : array-like of shape (times,) or (patients, times)
            The times to evaluate, shared or per patient.
        stratum : ndarray of shape (patients,), optional
            Indices into ``strata``. Required for a stratified baseline.

        Returns
        -------
        ndarray of shape (patients, times)
        """
        if not self.strata:
            return self.compute_relative_hazard(risk)[..., None] * self.at(times)
        if stratum is None:
            raise ValueError("A stratified baseline needs each patient's stratum.")
        risk = np.asarray(risk)
        times = np.asarray(times)
        baselines = list(self.strata.values())
        hazard = np.empty((len(risk), times.shape[-1]))
        for code, rows in pd.Series(risk).groupby(stratum).indices.items():
            stratum_times = times[rows] if times.ndim == 2 else times
            hazard[rows] = baselines[code].cumulative_hazard(risk[rows], stratum_times)
        return hazard


def _split_strata(outcome: Outcome) -> dict[str, tuple[np.ndarray, Outcome]]:
    """Map each level to its row indices and its unstratified outcome."""
    unstratified = replace(outcome, stratum=None)
    rows_by_code = pd.Series(outcome.time).groupby(outcome.stratum).indices
    return {outcome.strata[code]: (rows, unstratified[rows]) for code, rows in rows_by_code.items()}


def _compute_null_steps(outcome: Outcome, event_times: np.ndarray) -> np.ndarray:
    """Compute Efron's hazard steps at some of the outcome's ``event_times``, for a model with no covariates."""
    risk_sets = RiskSets(outcome, ties="efron")
    steps = risk_sets.compute_hazard_steps(np.zeros(len(outcome)), 0.0)
    return steps[np.searchsorted(risk_sets.event_times, event_times)]


def baseline_hazard(
    time: ArrayLike,
    event: ArrayLike,
    risk: ArrayLike,
    *,
    ties: Ties = "breslow",
    weights: ArrayLike | None = None,
) -> BaselineHazard:
    """Estimate the cumulative baseline hazard.

    Parameters
    ----------
    time, event : array-like of shape (patients,)
        The end of follow-up, and whether it was an event.
    risk : array-like of shape (patients,)
        Log relative hazards.
    ties : {"breslow", "efron"}
        Breslow's estimator, or the tie-corrected one that R pairs with Efron fits.
    weights : array-like of shape (patients,), optional
        Sampling weights, at least 0.

    Returns
    -------
    BaselineHazard
    """
    outcome = Outcome.of(time, event).with_design(weight=weights)
    return BaselineHazard.from_risk(outcome, check_numbers(risk, "risk", len(outcome)), ties)
