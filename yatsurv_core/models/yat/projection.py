"""Project prototype centres onto the covariate values that a patient could have."""

from typing import NamedTuple

import numpy as np

from yatsurv_core.preprocessing import CategoricalVariable, Encoder, NumericVariable

# Continuous coordinates stay this fraction of their range away from its ends.
_RANGE_MARGIN = 0.001


class CentreBounds(NamedTuple):
    """The bounds of each centre's coordinates during training, both of shape ``(K, columns)``."""

    low: np.ndarray
    high: np.ndarray


class FeasibleSet:
    """The encoded profiles that the training rows allow. Categories, and numbers with few values, are discrete.

    Attributes
    ----------
    low, high : ndarray of shape (columns,)
        The feasible range of each column.
    is_continuous : ndarray of shape (columns,)
        False for the columns of discrete variables.
    is_real_valued : ndarray of shape (columns,)
        True for the continuous columns that are not counts.
    can_be_nonlinear : ndarray of shape (columns,)
        True for numbers with three or more values.
    """

    def __init__(self, encoder: Encoder, encoded: np.ndarray) -> None:
        self._discrete_levels: list[tuple[slice, np.ndarray]] = []
        self._count_variables: dict[int, NumericVariable] = {}
        self.can_be_nonlinear = np.zeros(encoded.shape[1], dtype=bool)
        for variable, block in zip(encoder.variables, encoder.blocks, strict=True):
            if isinstance(variable, CategoricalVariable):
                levels = variable.encode_codes(np.arange(len(variable.levels)))
                self._discrete_levels.append((block, levels))
                continue
            self.can_be_nonlinear[block] = len(variable.values) not in (1, 2)
            if variable.values:
                levels = variable.encode_numbers(np.array(variable.values))[:, None]
                self._discrete_levels.append((block, levels))
            elif variable.step:
                self._count_variables[block.start] = variable
        self.is_continuous = np.ones(encoded.shape[1], dtype=bool)
        for block, _ in self._discrete_levels:
            self.is_continuous[block] = False
        self.is_real_valued = self.is_continuous.copy()
        self.is_real_valued[list(self._count_variables)] = False
        low, high = _compute_inner_bounds(encoded)
        self.low = low + _RANGE_MARGIN * (high - low)
        self.high = high - _RANGE_MARGIN * (high - low)

    def project_centres(self, centres: np.ndarray) -> np.ndarray:
        """Return ``centres`` with discrete variables at their nearest levels, and the others inside their range."""
        return self.snap_levels(np.where(self.is_continuous, centres.clip(self.low, self.high), centres))

    def snap_levels(self, centres: np.ndarray) -> np.ndarray:
        """Return a copy of ``centres`` with each discrete variable at its nearest level."""
        snapped = centres.copy()
        for block, levels in self._discrete_levels:
            distances = (levels**2).sum(axis=1) - 2 * centres[:, block] @ levels.T
            snapped[:, block] = levels[distances.round(9).argmin(axis=1)]
        return snapped

    def round_counts(self, centres: np.ndarray) -> np.ndarray:
        """Return a copy of ``centres`` with each whole-number variable at a multiple of its step."""
        rounded = centres.copy()
        for column, variable in self._count_variables.items():
            steps = np.round((variable.decode(centres[:, [column]]) - variable.low) / variable.step)
            numbers = np.clip(variable.low + steps * variable.step, variable.low, variable.high)
            rounded[:, column] = variable.encode_numbers(numbers)
        return rounded

    def make_bounds(self, centres: np.ndarray, is_trainable: np.ndarray | bool) -> CentreBounds:
        """Return bounds that keep the trainable columns inside their range, and fix the others at ``centres``."""
        low = np.where(is_trainable, self.low, centres)
        high = np.where(is_trainable, self.high, centres)
        return CentreBounds(low, high)


def find_distinct_rows(centres: np.ndarray) -> np.ndarray:
    """Return the index of the first occurrence of each distinct row, in ascending order."""
    first_indices: dict[bytes, int] = {}
    for index, row in enumerate(centres):
        # Adding 0.0 turns -0.0, which has other bytes, into 0.0.
        first_indices.setdefault((row.round(9) + 0.0).tobytes(), index)
    return np.array(list(first_indices.values()))


def _compute_inner_bounds(encoded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the means of each column's two lowest and two highest values: an extreme may be one patient's alone."""
    ranks = np.clip([0, 1, len(encoded) - 2, len(encoded) - 1], 0, len(encoded) - 1)
    extremes = np.array([np.partition(column, ranks)[ranks] for column in encoded.T])
    return extremes[:, :2].mean(axis=1), extremes[:, 2:].mean(axis=1)
