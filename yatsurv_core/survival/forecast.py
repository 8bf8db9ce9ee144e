"""A model's predictions for a set of patients."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

# A forest can predict a hazard of exactly 0. Its logarithm uses this, or the smallest positive hazard if lower.
_ZERO_HAZARD_REPLACEMENT = 1e-4
# Below this a survival probability is rounding error.
_MIN_SURVIVAL = 1e-12


@dataclass(frozen=True, eq=False)
class Forecast:
    """Predictions for some patients, from any model or from a file.

    Attributes
    ----------
    times : ndarray
        Increasing, and measured from each patient's entry.
    cumulative_hazard : ndarray of shape (patients, times), or None
        None if the model only ranks patients, as ``unavailable_reason`` explains. Under competing risks it is
        ``-log(1 - F)`` for the cumulative incidence F. It is NaN past the model's follow-up.
    risk : ndarray of shape (patients,)
        Higher means an earlier event.
    proportional : bool
        Whether ``risk`` is a log relative hazard.
    has_row_baselines : bool
        Whether strata or entry times give the patients different baselines, so that even a log relative hazard
        does not order their curves.
    """

    times: np.ndarray
    cumulative_hazard: np.ndarray | None
    risk: np.ndarray
    proportional: bool = False
    unavailable_reason: str = ""
    has_row_baselines: bool = False

    def __getitem__(self, rows: np.ndarray) -> Self:
        hazard = None if self.cumulative_hazard is None else self.cumulative_hazard[rows]
        return replace(self, cumulative_hazard=hazard, risk=self.risk[rows])

    def event_risk(self) -> np.ndarray:
        """Return the probability of the event by each time, shape ``(patients, times)``; NaN without curves."""
        if self.cumulative_hazard is None:
            return np.full((len(self.risk), len(self.times)), np.nan)
        return compute_event_risk(self.cumulative_hazard)

    def survival(self) -> np.ndarray:
        """Return 1 minus ``event_risk``."""
        return 1 - self.event_risk()

    @property
    def ranking(self) -> np.ndarray:
        """The scores that order the patients at each time: shape ``(patients,)`` or ``(patients, times)``."""
        is_time_constant = self.proportional and not self.has_row_baselines
        return self.risk if is_time_constant or self.cumulative_hazard is None else self.cumulative_hazard

    @property
    def complete_curve_mask(self) -> np.ndarray:
        """False for a patient whose curve ends before the last time, as after a late entry."""
        if self.cumulative_hazard is None or not len(self.times):
            return np.ones(len(self.risk), dtype=bool)
        return ~np.isnan(self.cumulative_hazard[:, -1])

    @cached_property
    def final_score(self) -> np.ndarray:
        """The log cumulative hazard at the last time, or without curves the risk.

        Under proportional hazards it is the log-risk plus a constant, even where the probability rounds to 1.
        """
        if self.cumulative_hazard is None:
            return self.risk
        hazard = self.cumulative_hazard[:, -1]
        return np.log(np.where(hazard > 0, hazard, hazard[hazard > 0].min(initial=_ZERO_HAZARD_REPLACEMENT)))


def compute_incidence_ranking(cumulative_hazard: np.ndarray) -> np.ndarray:
    """Compute a ``risk`` for competing events, where one cause's hazard does not order the incidences."""
    return np.nansum(cumulative_hazard, axis=1)


def compute_event_risk(cumulative_hazard: np.ndarray) -> np.ndarray:
    """Return ``1 - exp(-cumulative_hazard)``."""
    return -np.expm1(-cumulative_hazard)


def convert_survival_to_hazard(survival: np.ndarray) -> np.ndarray:
    """Return ``-log(survival)``, clipped to stay finite."""
    return -np.log(np.maximum(survival, _MIN_SURVIVAL))
