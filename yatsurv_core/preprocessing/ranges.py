"""Compare the numeric covariates of new patients with a model's training ranges."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import bdtr

from yatsurv_core.cohorts.checks import MISSING_CODES

from .encoder import Encoder
from .variables import NumericVariable, to_numbers

# Distances outside the training range, in multiples of its width. One extreme value can dominate a risk set.
_FAR_DISTANCE = 0.5
_EXTREME_DISTANCE = 5
# A positive variable can shrink by any factor and stay within half a width of its range.
_FAR_FACTOR = 5
# The closest common units, such as kilograms and pounds, differ by a factor above 2.
_MIN_UNIT_FACTOR = 2
# A column that is mostly out of range with a smaller change in its median is a shift, as in calendar years.
_MIN_MEDIAN_FACTOR_OUTSIDE = 1.5
# Populations seldom differ this much in a median. Units of a skewed variable do, without leaving its range.
_MIN_MEDIAN_FACTOR_INSIDE = 5
# A median near 0 also changes severalfold between populations, but only a change of unit takes the mean with it.
_MIN_MEAN_FACTOR_INSIDE = 4
# A smaller fraction can lie in the tails of a skewed variable that had few training values.
_MIN_RESCALED_FRACTION = 0.2
_MAX_SIGN_TEST_P_VALUE = 1e-3


def flag_outside_range(encoder: Encoder, frame: pd.DataFrame) -> pd.DataFrame:
    """Flag numbers outside the training range, in the numeric variables that varied in training."""
    flags = {
        variable.name: _compute_distance(variable, numbers) > 0
        for variable, numbers in _iterate_numeric(encoder, frame)
    }
    return pd.DataFrame(flags, frame.index, dtype=bool)


def flag_far_values(encoder: Encoder, frame: pd.DataFrame) -> pd.DataFrame:
    """Flag numbers that are far outside the training range, or outside it and a usual code for missing."""
    flags = {}
    for variable, numbers in _iterate_numeric(encoder, frame):
        distance = _compute_distance(variable, numbers)
        is_far = (distance > _FAR_DISTANCE) | ((numbers > 0) & (numbers < variable.low / _FAR_FACTOR))
        is_outside = distance > 0
        is_far[is_outside] |= np.isin(numbers[is_outside], list(MISSING_CODES))
        flags[variable.name] = is_far
    return pd.DataFrame(flags, frame.index, dtype=bool)


def flag_extreme_values(encoder: Encoder, frame: pd.DataFrame) -> pd.DataFrame:
    """Flag isolated numbers that would distort a baseline hazard: extreme ones, and far codes for missing."""
    flags = {}
    for variable, numbers in _iterate_numeric(encoder, frame):
        distance = _compute_distance(variable, numbers)
        is_code = (distance > _FAR_DISTANCE) & np.isin(numbers, list(MISSING_CODES))
        is_extreme = distance > _EXTREME_DISTANCE
        is_column_shifted = 2 * np.count_nonzero(distance > 0) > np.count_nonzero(~np.isnan(numbers))
        flags[variable.name] = is_code | (is_extreme & (not is_column_shifted))
    return pd.DataFrame(flags, frame.index, dtype=bool)


def describe_rescaled_columns(encoder: Encoder, frame: pd.DataFrame, *, min_count: int) -> list[str]:
    """Describe each column that appears to be in another unit or coding, on the evidence of ``min_count`` values."""
    sentences = []
    for variable, numbers in _iterate_numeric(encoder, frame):
        observed = numbers[~np.isnan(numbers)]
        if len(observed) >= min_count and _is_rescaled(variable, observed, min_count):
            sentences.append(
                f"'{variable.name}' ranged from {variable.low:.4g} to {variable.high:.4g} in training, with "
                f"median {variable.fill:.4g}; here it ranges from {observed.min():.4g} to {observed.max():.4g}, with "
                f"median {np.median(observed):.4g}."
            )
    return sentences


def _iterate_numeric(encoder: Encoder, frame: pd.DataFrame) -> Iterator[tuple[NumericVariable, np.ndarray]]:
    for variable in encoder.variables:
        if isinstance(variable, NumericVariable) and variable.low < variable.high:
            yield variable, to_numbers(frame[variable.name])


def _compute_distance(variable: NumericVariable, numbers: np.ndarray) -> np.ndarray:
    """Return the distance outside the training range in multiples of its width, which is negative inside it."""
    return np.maximum(variable.low - numbers, numbers - variable.high) / (variable.high - variable.low)


def _is_rescaled(variable: NumericVariable, numbers: np.ndarray, min_count: int) -> bool:
    is_outside = _compute_distance(variable, numbers) > 0
    if len(variable.values) == 2:
        # A flag coded 1/2 for 0/1 has one value in range.
        is_suspect = is_outside
    else:
        # Zero is the same in every unit.
        is_suspect = is_outside & (numbers != 0)
        is_suspect &= (np.abs(numbers) * _MIN_UNIT_FACTOR < variable.low) | (
            np.abs(numbers) > _MIN_UNIT_FACTOR * max(-variable.low, variable.high)
        )
    if is_suspect.sum() >= max(min_count, _MIN_RESCALED_FRACTION * len(numbers)):
        return True
    median = float(np.median(numbers))
    if is_outside.sum() >= min_count and is_outside.mean() > 0.5:
        return median != 0 and not _are_within_factor(median, variable.fill, _MIN_MEDIAN_FACTOR_OUTSIDE)
    if variable.values or variable.low < 0 or min(median, variable.fill) <= 0:
        return False
    # A variable that is not standardised stores a mean of 0.
    if variable.mean and _are_within_factor(numbers.mean(), variable.mean, _MIN_MEAN_FACTOR_INSIDE):
        return False
    minority_count = min(np.sum(numbers <= variable.fill), np.sum(numbers >= variable.fill))
    is_significant = 2 * bdtr(minority_count, len(numbers), 0.5) < _MAX_SIGN_TEST_P_VALUE
    return is_significant and not _are_within_factor(median, variable.fill, _MIN_MEDIAN_FACTOR_INSIDE)


def _are_within_factor(first: float, second: float, factor: float) -> bool:
    smaller, larger = sorted((abs(first), abs(second)))
    return first * second > 0 and larger < factor * smaller
