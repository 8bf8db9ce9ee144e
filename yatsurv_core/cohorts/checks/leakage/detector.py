"""Running the leakage tests that suit each column."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from yatsurv_core.cohorts.io import ColumnValues, find_unknown_levels
from yatsurv_core.metrics import Concordance
from yatsurv_core.survival import Outcome

from .findings import Finding, select_finding
from .levels import MAX_TESTED_LEVELS, find_level_leaks, find_missingness_leaks, find_time_bands
from .numeric import find_numeric_leaks, find_rows_equal_to_time
from .outcome_sample import OutcomeSample
from .pairs import Endpoint, find_endpoint_status, find_time_differences

_MAX_CODES = 12  # So few distinct numbers may be codes, whose order means nothing.


class LeakageDetector:
    """Tests columns against one outcome. Each column has a row for every element of ``time``."""

    def __init__(self, time: np.ndarray, event: np.ndarray) -> None:
        self._sample = OutcomeSample(time, event)

    def classify_columns(self, columns: Mapping[str, ColumnValues]) -> dict[str, Finding]:
        """Test each column alone, and then in pairs."""
        sample = self._sample
        findings = {name: self.classify_column(column, name) for name, column in columns.items()}
        sampled = {name: sample.select_values(column) for name, column in columns.items()}
        numeric = {name: sampled[name] for name in columns if isinstance(columns[name], np.ndarray)}
        endpoints = [
            Endpoint(name, values, find_rows_equal_to_time(sample, values))
            for name, values in numeric.items()
            if findings[name].leak
        ]
        for name, values in sampled.items():
            statuses = [find_endpoint_status(sample, values, name, endpoint) for endpoint in endpoints]
            findings[name] = select_finding([*statuses, findings[name]])
        unsuspected = {name: values for name, values in numeric.items() if not findings[name].leak}
        for name, finding in find_time_differences(sample, unsuspected):
            if not findings[name].may_be_entry:
                findings[name] = finding
        return findings

    def classify_column(self, column: ColumnValues, name: str = "") -> Finding:
        """Run the tests that need only one column."""
        return select_finding(self._run_tests(column, name))

    def compute_concordance(self, column: ColumnValues) -> float:
        """Compute Harrell's C of one column, in its better direction, among the rows where it is not missing.

        Levels are ranked by their observed over expected events. That overfits many levels, which give NaN.
        """
        values = self._sample.select_values(column)
        is_observed = ~np.isnan(values)
        scores = values[is_observed]
        event = self._sample.event[is_observed]
        if not event.any():
            return np.nan
        if isinstance(column, pd.Categorical):
            if len(column.categories) > MAX_TESTED_LEVELS:
                return np.nan
            codes = scores.astype(np.intp)
            expected = np.bincount(codes, self._sample.expected_events[is_observed])
            scores = (np.bincount(codes, event) / np.maximum(expected, 1e-9))[codes]
        concordance = Concordance(Outcome.of(self._sample.time[is_observed], event), scores).value
        return max(concordance, 1 - concordance)

    def _run_tests(self, column: ColumnValues, name: str) -> Iterator[Finding]:
        values = self._sample.select_values(column)
        is_observed = ~np.isnan(values)
        is_informative = is_observed
        if isinstance(column, pd.Categorical):
            is_informative = is_observed & ~np.isin(values, find_unknown_levels(column.categories))
        if is_informative.any() and not is_informative.all():
            yield from find_missingness_leaks(self._sample, is_informative, name)
        levels, codes = np.unique(values[is_observed], return_inverse=True)
        if len(levels) < 2:
            return
        yield find_time_bands(codes, len(levels))
        is_numeric = isinstance(column, np.ndarray)
        is_continuous = is_numeric and len(levels) > _MAX_CODES
        if is_numeric:
            yield from find_numeric_leaks(self._sample, values, name, is_continuous=is_continuous)
        if not is_continuous and 3 * len(levels) <= len(codes):
            yield from find_level_leaks(self._sample, values, name)
