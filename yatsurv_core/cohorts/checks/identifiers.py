"""Columns that identify a patient or describe the sampling, and so are not covariates."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.stats import kstest

from yatsurv_core.cohorts.io import (
    ColumnValues,
    is_bare_weight_name,
    is_count_name,
    is_identifier_name,
    is_sampling_weight_name,
    is_serial_name,
)
from yatsurv_core.cohorts.messages import Doubt

from .screening import MIN_VALUES, count_pairs, drop_missing, sample_observed_values

COUNT_DOUBT = Doubt(
    "looks like a count of the patients in each row. If it is one, name it as the frequency.",
    role="frequency",
)

_MAX_LEVELS = 100  # A category with more levels fits noise, and each level describes few people.
_MIN_ROWS_PER_LEVEL = 5  # With fewer on average, levels are as specific as surnames.
_MIN_IDENTIFIER_RANGE = 10_000  # Days and prices are often uniform over a shorter range.
_MAX_COUNTED_COLUMNS = 12  # A cross-tabulation of more variables would have nearly one row per patient.
_MAX_COUNTED_ROWS = 20_000  # Bounds the time that the test for counted rows takes.


def describe_row_label(name: str, values: ColumnValues) -> str:
    """Say why a column certainly only labels its rows. Return an empty string if it may say more."""
    if isinstance(values, pd.Categorical):
        level_count = len(values.categories)
        observed_count = np.count_nonzero(values.codes >= 0)
        is_unique = level_count == observed_count >= 8 or level_count > max(MIN_VALUES, observed_count / 2)
        return "It is an id or free text: most patients have a value of their own." if is_unique else ""
    sample = sample_observed_values(values)
    if len(sample) < 2 or (sample % 1).any() or len(np.unique(sample)) < len(sample):
        return ""
    numbers = np.sort(drop_missing(values))
    steps = np.diff(numbers)
    if not steps.all():
        return ""
    if (steps == 1).all() and len(numbers) >= (5 if numbers[0] in (0, 1) else MIN_VALUES):
        return "It numbers the rows."
    # Measurements that lie this close together would have had some twenty ties.
    is_dense = len(numbers) / 2 / np.mean(steps) > MIN_VALUES
    return "It is an id: every patient has a number of their own." if is_dense or is_serial_name(name) else ""


def find_identifier(name: str, values: ColumnValues) -> Doubt | None:
    """Ask about a column that may identify patients, or the groups that they belong to."""
    if isinstance(values, pd.Categorical):
        level_count = len(values.categories)
        if level_count <= min(_MAX_LEVELS, max(MIN_VALUES, len(values) / _MIN_ROWS_PER_LEVEL)):
            return None
        reason = f"has {level_count:,} levels, like a name, a town or a repeated id. A model would fit their noise."
        return Doubt(reason, role="cluster", suspect=True)
    sample = sample_observed_values(values)
    if len(sample) < MIN_VALUES or (sample % 1).any():
        return None
    distinct = np.unique(sample)
    if len(distinct) >= 0.9 * len(sample) and (is_identifier_name(name) or _is_assigned(distinct)):
        observed = drop_missing(values)
        if len(pd.unique(observed)) >= 0.9 * len(observed):
            reason = "has a different whole number for nearly every patient, like an identifier and not a measurement."
            return Doubt(reason, suspect=True)
    if is_serial_name(name) and len(distinct) >= max(MIN_VALUES, len(sample) / 10):
        reason = "looks like an id, and is repeated. If it is one, name it as the cluster."
        return Doubt(reason, role="cluster", suspect=True)
    return None


def _is_assigned(distinct: np.ndarray) -> bool:
    """Test whether sorted whole numbers were assigned. Measurements have one smooth peak, and thin out from it."""
    if distinct[0] < 0 or np.ptp(distinct) < _MIN_IDENTIFIER_RANGE:
        return False
    widths = np.floor(np.log10(distinct + 1)) + 1
    if np.mean(widths == np.median(widths)) > 0.85 and np.median(widths) >= 8:
        return True
    is_uniform = (
        kstest(distinct, "uniform", (distinct[0], np.ptp(distinct))).statistic < 1.2 / len(distinct) ** 0.5
    )
    # Numbers issued in blocks leave empty intervals in the middle, even on a logarithmic scale.
    trim = len(distinct) // 10
    steps = np.diff(np.log1p(distinct[trim:-trim]))
    return bool(is_uniform or steps.max() > 50 * np.median(steps))


def find_weight_column(name: str, values: ColumnValues) -> Doubt | None:
    """Ask about a column that is named like a sampling weight."""
    if isinstance(values, pd.Categorical) or not (is_sampling_weight_name(name) or is_bare_weight_name(name)):
        return None
    sample = sample_observed_values(values)
    # Under a bare name such as "weight", values mostly of 10 or more are taken for kilograms.
    is_body_weight = is_bare_weight_name(name) and np.sum(sample < 10) <= len(sample) / 2
    if is_body_weight or (sample < 0).any():
        return None
    return Doubt("looks like a sampling weight. If it is one, name it as the weight.", role="weight")


def find_count_columns(columns: Mapping[str, ColumnValues], time: np.ndarray, cause: np.ndarray) -> list[str]:
    """Find whole numbers that may count the patients in each row, by their name or by the rest of the table."""
    is_small = len(columns) <= _MAX_COUNTED_COLUMNS and MIN_VALUES <= len(time) <= _MAX_COUNTED_ROWS
    count_columns = []
    for name, values in columns.items():
        if not (is_small or is_count_name(name)) or isinstance(values, pd.Categorical):
            continue
        if not ((values >= 0) & (values % 1 == 0)).all():
            continue
        # Rows are counted where times are grouped; with exact times, some rows hold a single patient.
        is_named = is_count_name(name) and (values.min() <= 1 or len(np.unique(time)) <= len(time) / 2)
        others = [other for other in columns.values() if other is not values]
        if is_named or (is_small and _is_cross_tabulation([time, cause, *others])):
            count_columns.append(name)
    return count_columns


def _is_cross_tabulation(columns: Sequence[ColumnValues]) -> bool:
    """Test whether no row is repeated, although patients with so few possible values often would be."""
    codes = [pd.factorize(values, use_na_sentinel=False)[0] for values in columns]
    pair_count = math.comb(len(codes[0]), 2)
    expected_repeats = pair_count * math.prod(count_pairs(column) / pair_count for column in codes)
    return expected_repeats > MIN_VALUES and pd.MultiIndex.from_arrays(codes).is_unique
