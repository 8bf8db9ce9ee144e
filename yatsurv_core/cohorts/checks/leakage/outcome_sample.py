"""The rows on which the leakage tests run."""

import numpy as np
from scipy.stats import rankdata

from yatsurv_core.cohorts.io import ColumnValues

# Enough to show any structure that could bias a model's metrics.
_MAX_ROWS = 20_000
_MIN_EVENTS = 2000


class OutcomeSample:
    """A fixed sample of one outcome, sorted by time. Rare events are oversampled.

    Attributes
    ----------
    time, event, time_ranks : ndarray
    permutation : ndarray
        A fixed random permutation of the sample's indices.
    expected_censorings, expected_events : ndarray
        Nelson-Aalen's cumulative hazard of censoring, and of the event, just before each row's time.
    """

    def __init__(self, time: np.ndarray, event: np.ndarray) -> None:
        generator = np.random.default_rng(0)
        rows = generator.choice(len(time), min(len(time), _MAX_ROWS), replace=False)
        if len(time) > _MAX_ROWS and event[rows].sum() < _MIN_EVENTS:
            event_rows = generator.permutation(np.flatnonzero(event))[:_MIN_EVENTS]
            rows = generator.permutation(np.union1d(rows, event_rows))
        # Ties in time stay shuffled, so that the order of the file cannot look like a pattern.
        self._rows = rows[np.argsort(time[rows], kind="stable")]
        self.time = time[self._rows]
        self.event = event[self._rows]
        self.time_ranks = rankdata(self.time)
        self.permutation = generator.permutation(len(rows))
        self.expected_censorings = self._compute_cumulative_hazard(~self.event)
        self.expected_events = self._compute_cumulative_hazard(self.event)

    def select_values(self, column: ColumnValues) -> np.ndarray:
        """Return the sampled numbers or level codes of ``column``, with NaN where it is missing."""
        if isinstance(column, np.ndarray):
            return column[self._rows]
        codes = column.codes[self._rows]
        return np.where(codes < 0, np.nan, codes)

    def _compute_cumulative_hazard(self, indicator: np.ndarray) -> np.ndarray:
        hazard = np.append(0, np.cumsum(indicator / np.arange(len(indicator), 0, -1)))
        return hazard[np.searchsorted(self.time, self.time)]
