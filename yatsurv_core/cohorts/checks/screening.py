"""Detection of missing-value codes, outliers, and tables that are too wide."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from yatsurv_core.cohorts.io import ColumnValues
from yatsurv_core.cohorts.limits import compute_max_encoded_columns
from yatsurv_core.cohorts.messages import Doubt, ReadOptionError, format_list, format_row_numbers

MISSING_CODES = {sign * (10**size - last) for size in range(2, 8) for last in (1, 2, 3) for sign in (1, -1)}
MISSING_CODES |= {888, 8888, 777, 7777, 99.9, 999.9, 99.99, 999.99, -88, -77, -9, -1}
MISSING_CODES |= {float(np.float32(code)) for code in MISSING_CODES}
MIN_VALUES = 20  # Fewer values do not show what is usual in a column.
_MIN_DISTINCT = 5  # Fewer distinct values, such as doses, have no range to be far from.
_SAMPLE_SIZE = 2000  # Enough to show the shape of a distribution.
# Extreme code -> how many consecutive codes may end in it. Any other, such as 99, ends a run of ten.
_RUN_LENGTHS = {-1: 1, -9: 3, 9: 3}


def sample_observed_values(values: ColumnValues) -> np.ndarray:
    """Return the non-missing values among evenly spaced rows of a long column, sorted."""
    return np.sort(drop_missing(values[:: len(values) // _SAMPLE_SIZE + 1]))


def count_pairs(codes: np.ndarray) -> float:
    """Count the pairs of rows that have the same code. Codes are integers from 0."""
    counts = np.bincount(codes)
    return float(counts @ (counts - 1) / 2)


def drop_missing(values: ColumnValues) -> np.ndarray:
    """Return the numbers, or the codes of the levels, without missing values."""
    is_missing = np.asarray(pd.isna(values))
    numbers = values.codes if isinstance(values, pd.Categorical) else values
    return numbers[~is_missing] if is_missing.any() else numbers


def find_coded_values(
    numbers: np.ndarray, row_numbers: pd.Index, *, include_outliers: bool = True
) -> Doubt | None:
    """Find every value that looks like a missing-value code or, with ``include_outliers``, a typing error."""
    remaining = numbers
    while (is_code := _find_missing_codes(remaining)) is not None:
        remaining = np.where(is_code, np.nan, remaining)
    meanings = [] if remaining is numbers else ["a code for missing"]
    if include_outliers and (is_outlier := _find_outliers(remaining)) is not None:
        remaining = np.where(is_outlier, np.nan, remaining)
        meanings.append("a typing error")
    if not meanings:
        return None
    is_flagged = np.isnan(remaining) & ~np.isnan(numbers)
    values = tuple(format(value, ".7g" if value % 1 else ".12g") for value in np.unique(numbers[is_flagged]))
    location = format_row_numbers(row_numbers[is_flagged].unique())
    return Doubt(
        f"holds {format_list(values, max_count=20, quote='')} in {location}, apart from all its other values, "
        f"which looks like {' or '.join(meanings)}.",
        values,
    )


def _find_missing_codes(numbers: np.ndarray) -> np.ndarray | None:
    """Mask one run of codes, such as 97 to 99, at either end of the column. Return None if there is none."""
    for extreme in (np.fmax.reduce(numbers), np.fmin.reduce(numbers)):
        if extreme not in MISSING_CODES and extreme != 9:
            continue
        in_run = np.isin(numbers, extreme - np.sign(extreme) * np.arange(_RUN_LENGTHS.get(extreme, 10)))
        others = numbers[~(np.isnan(numbers) | in_run | np.isin(numbers, list(MISSING_CODES)))]
        if len(others) < MIN_VALUES / 2 or others.min() == others.max():
            continue
        # Beside 0, 1 and 2, a 9 is a code and a -1 is a step on the scale.
        if extreme in (9, -1) and np.isin(others, (0, 1, 2)).all() != (extreme == 9):
            continue
        distance = max(numbers[in_run].min() - others.max(), others.min() - numbers[in_run].max())
        # Several rows on the far side of an empty interval are less likely to be a long tail than one is.
        threshold = np.ptp(others) / 2 if in_run.sum() >= 5 else np.ptp(others)
        is_only_negative = extreme < 0 <= others.min() and len(others) >= MIN_VALUES
        if distance > max(threshold, abs(extreme) / 3) or is_only_negative:
            return in_run
    return _find_remote_spike(numbers)


def _find_remote_spike(numbers: np.ndarray) -> np.ndarray | None:
    """Mask a repeated value that is ten times the range of the others away, such as 1000000 for "never"."""
    distinct, counts = np.unique(sample_observed_values(numbers), return_counts=True)
    if len(distinct) > _MIN_DISTINCT:
        for end, neighbour in ((-1, -2), (0, 1)):
            distance = abs(distinct[end] - distinct[neighbour])
            if counts[end] >= 3 and distance > 10 * (np.ptp(distinct) - distance):
                return numbers == distinct[end]
    return None


def _find_outliers(numbers: np.ndarray) -> np.ndarray | None:
    """Mask a few values beyond five times the range of the others, or further if those have a long tail."""
    sample = sample_observed_values(numbers)
    if len(sample) < MIN_VALUES:
        return None
    interquartile_range = sample[-1 - len(sample) // 4] - sample[len(sample) // 4]
    full_range = np.fmax.reduce(numbers) - np.fmin.reduce(numbers)
    if not interquartile_range or full_range <= 10 * interquartile_range:
        return None
    ordered = np.sort(drop_missing(numbers))
    for trim_count in range(max(3, min(len(ordered) // 100, 20)), 0, -1):
        low = ordered[trim_count]
        high = ordered[-1 - trim_count]
        margin = (high - low) * max(5, (high - low) / interquartile_range)
        is_outlier = (numbers > high + margin) | (numbers < low - margin)
        if is_outlier.sum() >= trim_count:
            return is_outlier
    return None


def check_width(covariates: Mapping[str, ColumnValues], row_count: int) -> None:
    """Raise if ``covariates`` encode to too many columns: one each, or one per level above two levels."""
    level_counts = {
        name: len(values.categories) if isinstance(values, pd.Categorical) else 1
        for name, values in covariates.items()
    }
    widest = max(level_counts, key=level_counts.__getitem__)
    max_width = compute_max_encoded_columns(row_count, level_counts[widest])
    width = sum(count if count > 2 else 1 for count in level_counts.values())
    if width > max_width:
        message = f"The covariates encode to {width:,} columns, and the limit is {max_width:,}."
        if level_counts[widest] > 2:
            message += f" '{widest}' has {level_counts[widest]:,} levels, which could be merged."
        raise ReadOptionError(f"{message} Leave some columns out.", "drop")
