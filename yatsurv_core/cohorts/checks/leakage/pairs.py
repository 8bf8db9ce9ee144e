"""Leakage tests on pairs of columns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from yatsurv_core.cohorts.io import parse_endpoint

from .findings import Finding, compute_significant_correlation
from .outcome_sample import OutcomeSample

# The rows on which two columns are regressed against the time.
_MIN_REGRESSION_ROWS = 20
_MAX_REGRESSION_ROWS = 500


@dataclass(frozen=True, eq=False)
class Endpoint:
    """A numeric column that leaks, and so may be the time of another endpoint.

    ``equals_follow_up`` masks the sampled rows in which ``time`` is the follow-up time, in some unit.
    """

    name: str
    time: np.ndarray
    equals_follow_up: np.ndarray


def find_endpoint_status(sample: OutcomeSample, status: np.ndarray, name: str, endpoint: Endpoint) -> Finding:
    """Test whether ``status``, the sampled values of column ``name``, says what happened at ``endpoint``."""
    is_observed = ~np.isnan(status)
    lacks_time = np.isnan(endpoint.time)
    if name != endpoint.name and compute_significant_correlation(is_observed, lacks_time) < -0.8:
        return Finding(f"is filled in together with '{endpoint.name}', the time of another outcome.")
    levels = np.unique(status[is_observed])
    if not 2 <= len(levels) <= 3:
        return Finding()
    indicators = status == levels[:, None]
    has_endpoint_name = parse_endpoint(name) and parse_endpoint(name) == parse_endpoint(endpoint.name)
    if (
        (has_endpoint_name and endpoint.equals_follow_up.any())
        or any(compute_significant_correlation(indicator, lacks_time) < -0.9 for indicator in indicators)
        or _separates_equal_times(sample, indicators, endpoint)
    ):
        return Finding(f"is the status that goes with '{endpoint.name}', the time of another outcome.")
    return Finding()


def _separates_equal_times(sample: OutcomeSample, indicators: np.ndarray, endpoint: Endpoint) -> bool:
    """Return whether a level is nearly constant where the two times are equal, or else where they differ."""
    is_observed = indicators.any(axis=0)
    is_equal = is_observed & endpoint.equals_follow_up
    differs = is_observed & (endpoint.time > 0) & ~endpoint.equals_follow_up
    equal_masks = (is_equal & sample.event, is_equal & ~sample.event)
    is_earlier = differs & (endpoint.time < sample.time)
    is_later = differs & (endpoint.time > sample.time)
    for indicator, equal_mask, differing_mask in product(indicators, equal_masks, (is_earlier, is_later)):
        rows = equal_mask | differing_mask
        if compute_significant_correlation(indicator[rows], equal_mask[rows]):
            low, high = sorted((indicator[equal_mask].mean(), indicator[differing_mask].mean()))
            # A later endpoint, such as death after a recurrence, is reached by only some of its group.
            is_later_flag = differing_mask is is_later and len(indicators) == 2
            if high - low > 0.4 and (high > 0.9 or is_later_flag):
                return True
    return False


def find_time_differences(
    sample: OutcomeSample, columns: Mapping[str, np.ndarray]
) -> Iterator[tuple[str, Finding]]:
    """Find pairs of sampled ``columns`` that differ by the time, such as two ages. Yield the later of each."""
    rows = sample.permutation[:_MAX_REGRESSION_ROWS]
    time = sample.time[rows]
    if len(columns) < 2 or len(rows) < _MIN_REGRESSION_ROWS or not np.ptp(time):
        return
    names = list(columns)
    matrix = np.stack([values[rows] for values in columns.values()], axis=1)
    time = (time - time.mean()) / time.std()
    for first, second in _find_similar_residuals(matrix, time):
        coefficients = _regress_time(matrix[:, [first, second]], time)
        for index, other_index, coefficient in zip(
            (first, second), (second, first), coefficients, strict=True
        ):
            if coefficient > 0:
                leak = f"determines the follow-up time, together with '{names[other_index]}'."
                yield names[index], Finding(leak)


def _find_similar_residuals(matrix: np.ndarray, time: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yield index pairs of columns that are correlated once the standardised ``time`` is regressed out."""
    frame = pd.DataFrame(matrix)
    centred = (frame - frame.mean()).fillna(0).to_numpy().T
    residuals = _normalize_rows(centred - np.outer(centred @ time / len(time), time))
    # In eight random directions a tree finds neighbours without comparing every pair.
    points = _normalize_rows(residuals @ np.random.default_rng(0).normal(size=(len(time), 8)))
    _, point_indices = KDTree(np.vstack([points, -points])).query(points, k=[2, 3, 4])
    for neighbours in point_indices.T % len(points):
        correlations = np.sum(residuals * residuals[neighbours], axis=1)
        for index in np.flatnonzero(np.abs(correlations) > 0.6):
            yield int(index), int(neighbours[index])


def _regress_time(pair: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Return the coefficients of ``time`` on two columns, or zeros unless both fit much better than either."""
    is_complete = ~np.isnan(pair).any(axis=1)
    if is_complete.sum() < _MIN_REGRESSION_ROWS:
        return np.zeros(2)
    pair = pair[is_complete] - pair[is_complete].mean(axis=0)
    time = time[is_complete]
    coefficients = np.linalg.lstsq(pair, time, rcond=1e-9)[0]
    joint_r_squared = compute_significant_correlation(pair @ coefficients, time) ** 2
    single_r_squared = max(compute_significant_correlation(column, time) ** 2 for column in pair.T)
    # Ages in whole years leave some residual variance.
    return coefficients if 1 - joint_r_squared < (1 - single_r_squared) / 3 else np.zeros(2)


def _normalize_rows(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
