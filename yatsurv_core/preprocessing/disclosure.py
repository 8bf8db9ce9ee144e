"""Disclosure control: keep the values of a single patient out of what a fit stores and a report prints."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from yatsurv_core.survival import Outcome

# A cluster of at most this many rows may be one patient's eyes, joints or episodes. A larger one is a centre.
_MAX_PATIENT_ROWS = 8
# A bound moves by at most these fractions of the range and of itself. Range flags so stay nearly as tight, and a
# positive minimum still exposes values in a larger unit.
_MAX_SHIFT_OF_RANGE = 0.05
_MAX_SHIFT_OF_BOUND = 0.25
# Tables print smaller numbers to three or four significant digits, but these in full. They are rounded to three.
_MIN_IDENTIFIER = 10_000
_POOLED_LEVEL = "(rare levels)"


@dataclass(frozen=True, eq=False)
class DisclosureControl:
    """Finds private values: those that exactly one training patient has.

    ``patient_ids`` has an integer per training row, or is None if each row is a different patient.
    """

    patient_ids: np.ndarray | None = None

    @classmethod
    def from_outcome(cls, outcome: Outcome) -> Self:
        """Count each small cluster of ``outcome`` as one patient."""
        if outcome.cluster is None:
            return cls()
        units = outcome.resampling_units
        is_small = np.bincount(units)[units] <= _MAX_PATIENT_ROWS
        return cls(np.where(is_small, units, len(units) + np.arange(len(units))))

    def find_private_numbers(self, numbers: np.ndarray) -> np.ndarray:
        """Return the private values of a numeric training column, sorted. NaN is missing."""
        if self.patient_ids is not None:
            numbers = numbers[~self._find_repeated_rows(numbers)]
        distinct, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
        return distinct[counts == 1]

    def find_private_rows(self, values: pd.Series) -> np.ndarray:
        """Return a mask of the training rows whose value is private. A missing value is not."""
        codes, levels = pd.factorize(values)
        counted = codes if self.patient_ids is None else codes[~self._find_repeated_rows(codes)]
        patient_counts = np.bincount(counted[counted >= 0], minlength=len(levels))
        return np.append(patient_counts == 1, False)[codes]

    def _find_repeated_rows(self, values: np.ndarray) -> np.ndarray:
        return pd.DataFrame({"patient": self.patient_ids, "value": values}).duplicated().to_numpy()


def replace_private_quantile(quantile: float, distinct: np.ndarray, private: np.ndarray) -> float:
    """Return ``quantile``, or if it is in ``private``, the midpoint between it and the next value inwards.

    ``distinct`` holds the sorted distinct values of the column, at least two.
    """
    # Interpolation can miss an order statistic by a rounding error.
    tolerance = 1e-12 * (distinct[-1] - distinct[0])
    if not (np.abs(private - quantile) <= tolerance).any():
        return quantile
    index = int(np.abs(distinct - quantile).argmin())
    neighbour = index + 1 if 2 * index < len(distinct) - 1 else index - 1
    return float((distinct[index] + distinct[neighbour]) / 2)


def widen_private_bounds(low: float, high: float, step: float, private: np.ndarray) -> tuple[float, float]:
    """Round outwards each bound that is in ``private``, so that the range still holds every patient.

    A positive ``step`` is the spacing of a whole-number variable, and the bounds stay on its lattice.
    """
    # Subtraction from 0.0 gives 0.0 where negation would give -0.0.
    return 0.0 - _raise_bound(-low, high - low, step, -private), _raise_bound(high, high - low, step, private)


def _round_resolution(resolution: float) -> float:
    """Round down to 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(resolution))
    return max((factor * power for factor in (2, 5) if factor * power <= resolution), default=power)


def _raise_bound(bound: float, span: float, step: float, private: np.ndarray) -> float:
    if bound not in private:
        return bound
    max_shift = min(_MAX_SHIFT_OF_RANGE * span, _MAX_SHIFT_OF_BOUND * abs(bound) or math.inf)
    resolution = _round_resolution(max(max_shift, 2 * step))
    decimals = -math.floor(math.log10(resolution))
    multiple = math.floor(bound / resolution)
    raised = bound
    while raised < bound or raised in private:
        multiple += 1
        raised = round(multiple * resolution, decimals)
        if step:
            raised = bound + step * math.ceil((raised - bound) / step)
    return raised


def pool_private_levels(values: pd.Series, disclosure: DisclosureControl) -> pd.Series:
    """Return a categorical or text column with its private levels merged into one. Others are unchanged."""
    if values.dtype.kind in "biuf" or not (is_private := disclosure.find_private_rows(values)).any():
        return values
    levels = values.astype("category").cat.add_categories([_POOLED_LEVEL])
    return levels.mask(is_private, _POOLED_LEVEL).cat.remove_unused_categories()


def generalise_column(values: pd.Series, disclosure: DisclosureControl) -> pd.Series:
    """Return a column whose levels and quartiles can be printed without disclosing one patient's value."""
    if values.dtype.kind not in "iuf":
        return pool_private_levels(values, disclosure)
    numbers = values.to_numpy(float, na_value=np.nan)
    if values.nunique() <= 2:
        # A table lists such a number by its values, as it does a category.
        is_flag = values.dropna().isin([0, 1]).all()
        return values if is_flag else pool_private_levels(values.astype("category"), disclosure)
    if np.nanmax(np.abs(numbers)) < _MIN_IDENTIFIER:
        return values
    is_private = np.isin(numbers, disclosure.find_private_numbers(numbers))
    is_long = is_private & (np.abs(numbers) >= _MIN_IDENTIFIER)
    resolution = 10.0 ** (np.floor(np.log10(np.abs(numbers[is_long]))) - 2)
    rounded = numbers.copy()
    rounded[is_long] = np.round(numbers[is_long] / resolution) * resolution
    return pd.Series(rounded, values.index, name=values.name)
