"""The exact record, in memory only, of the patients on whom ``fit_any`` trained an external model."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
from scipy.special import pdtrc

from yatsurv_core.cohorts import Cohort
from yatsurv_core.frames import select_columns
from yatsurv_core.models.fingerprint import FALSE_ALARM_RATE, MIN_OVERLAP_FRACTION


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """The sorted hash of each training patient's values in ``columns``, time and event."""

    columns: list[Hashable]
    hashes: np.ndarray

    @classmethod
    def from_cohort(cls, cohort: Cohort, columns: list[Hashable]) -> Self:
        return cls(columns, _hash_rows(cohort, columns))

    def classify_overlap(self, cohort: Cohort) -> Literal["all", "part", "none", "unknown"]:
        """Return how many of these patients are training patients; unknown if the matches may be coincidences."""
        hashes = _hash_rows(cohort, self.columns)
        if np.array_equal(hashes, self.hashes):
            return "all"
        distinct, counts = np.unique(self.hashes, return_counts=True)
        if np.isin(hashes, distinct).sum() <= MIN_OVERLAP_FRACTION * len(hashes):
            return "none"
        # A new patient repeats a unique training record with probability 2 * pairs / patients (Good-Turing).
        # The estimate is noisy, so it gets one more pair and is doubled.
        expected_matches = 4 * ((counts == 2).sum() + 1) / len(self.hashes) * len(hashes)
        match_count = np.isin(distinct[counts == 1], hashes).sum()
        is_significant = match_count > 0 and pdtrc(match_count - 1, expected_matches) < FALSE_ALARM_RATE
        return "part" if is_significant else "unknown"


def _hash_rows(cohort: Cohort, columns: list[Hashable]) -> np.ndarray:
    """Return sorted hashes that do not depend on row order, ids, dtypes or the event of interest."""
    values = [column for _, column in select_columns(cohort.X, columns).items()]
    values += [pd.Series(cohort.time), pd.Series(cohort.outcome.cause > 0)]
    table = pd.DataFrame(np.column_stack([_hash_values(column) for column in values]))
    return np.sort(pd.util.hash_pandas_object(table, index=False).to_numpy())


def _hash_values(column: pd.Series) -> np.ndarray:
    """Hash numbers as float32, even if they are stored as text or categories, and other values as lower-case text."""
    if column.dtype.kind in "iufb":
        return _hash_numbers(column.to_numpy(np.float64, na_value=np.nan))
    codes, levels = pd.factorize(column)
    # The code of a missing value, -1, selects the last item.
    texts = pd.Series([*(str(level).strip().casefold() for level in levels), "nan"], dtype=object)
    numbers = pd.to_numeric(texts.replace({"true": "1", "false": "0"}), errors="coerce").to_numpy(np.float64)
    is_text = np.isnan(numbers) & (texts != "nan").to_numpy()
    return np.where(is_text, pd.util.hash_array(texts.to_numpy()), _hash_numbers(numbers))[codes]


def _hash_numbers(numbers: np.ndarray) -> np.ndarray:
    # NaN and 0 each have several bit patterns.
    canonical = np.where(np.isnan(numbers), np.nan, numbers + 0.0)
    with np.errstate(over="ignore"):
        return pd.util.hash_array(canonical.astype(np.float32))
