"""Rare levels and flags. Their few carriers hardly affect a fit of the whole cohort, so each is tested separately."""

import numpy as np
from scipy.special import chdtri, xlogy

from yatsurv_core.preprocessing import CategoricalVariable, Encoder
from yatsurv_core.survival import Outcome, RiskSets

from .configuration import MIN_PATIENTS

MAX_RARE_LEVELS = 4
"""Each level that gets an effect takes a prototype from the rest of the cohort."""

# Above the fraction that one of 24 prototypes represents, k-means gives a level a centre anyway.
_MAX_RARE_FRACTION = 0.04
# The family-wise probability that a cohort without such an effect is given one.
_SIGNIFICANCE_LEVEL = 0.01


class RareLevels:
    """The binary ``columns`` whose rarer value, in ``values``, few patients have, but at least three."""

    def __init__(self, encoder: Encoder, encoded: np.ndarray) -> None:
        has_binary_columns = [
            isinstance(variable, CategoricalVariable) or len(variable.values) == 2
            for variable in encoder.variables
        ]
        columns = np.flatnonzero(np.array(has_binary_columns)[encoder.variable_indices])
        flags = encoded[:, columns]
        low = flags.min(axis=0)
        high = flags.max(axis=0)
        high_counts = (flags == high).sum(axis=0)
        carrier_counts = np.minimum(high_counts, len(flags) - high_counts)
        is_rare = (carrier_counts >= MIN_PATIENTS) & (carrier_counts <= _MAX_RARE_FRACTION * len(flags))
        self.columns = columns[is_rare]
        self.values = np.where(high_counts == carrier_counts, high, low)[is_rare]

    def flag_carriers(self, encoded: np.ndarray) -> np.ndarray:
        """Return a mask of shape ``(patients, rare levels)``."""
        return encoded[:, self.columns] == self.values

    def estimate_effects(self, encoded: np.ndarray, outcome: Outcome, risk: np.ndarray) -> np.ndarray:
        """Return each level's log hazard ratio on top of ``risk``; 0 unless its deviance is significant."""
        effects = np.zeros(len(self.columns))
        if not len(effects):
            return effects
        carriers = self.flag_carriers(encoded)
        risk_sets = RiskSets(outcome, ties="efron")
        weights = np.ones(len(risk)) if outcome.weight is None else outcome.weight
        events = weights * outcome.event
        # Counts are scaled to the effective sample size, so that a large weight cannot make one event look like many.
        scale = (weights @ carriers) / (weights**2 @ carriers)
        observed = scale * (events @ carriers)
        critical_value = chdtri(1, _SIGNIFICANCE_LEVEL / len(effects))
        for _ in range(MAX_RARE_LEVELS):
            residuals = risk_sets.compute_value_and_gradient(risk)[1]
            expected = np.maximum(scale * ((events - residuals) @ carriers), 1e-9)
            deviances = 2 * (xlogy(observed, observed / expected) - observed + expected)
            deviances[effects != 0] = 0.0
            level = deviances.argmax()
            if deviances[level] < critical_value:
                break
            # Zero events count as half of one. The level was selected as the most extreme, so it is shrunk.
            shrinkage = 1 - 2 / deviances[level]
            effects[level] = np.log(max(observed[level], 0.5) / expected[level]) * shrinkage
            risk = risk + effects[level] * carriers[:, level]
        return effects
