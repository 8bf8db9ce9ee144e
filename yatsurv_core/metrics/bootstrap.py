"""Estimates, and their bootstrap intervals."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from yatsurv_core.arguments import check_count
from yatsurv_core.survival import Outcome
from yatsurv_core.survival.resampling import generate_bootstrap_counts

# Above this size a batch runs mostly without the GIL, so two run at once; more would need gigabytes. Intervals
# are narrow by then, so fewer resamples suffice.
_LARGE_COHORT_SIZE = 50_000


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval. What cannot be estimated is NaN, and ``reason`` says why."""

    value: float
    low: float = np.nan
    high: float = np.nan
    reason: str = ""

    def to_frame(self) -> pd.DataFrame:
        """Return the fields as one row."""
        return pd.DataFrame([vars(self)])

    def to_dict(self) -> dict[str, float | str | None]:
        """Return the fields for JSON: NaN becomes None, and an empty ``reason`` is omitted."""
        numbers = {"value": self.value, "low": self.low, "high": self.high}
        fields: dict[str, float | str | None] = {
            name: number if np.isfinite(number) else None for name, number in numbers.items()
        }
        if self.reason:
            fields["reason"] = self.reason
        return fields

    def describe_difference(self, *, higher_is_better: bool = True) -> str:
        """Compare two models in words, by whether the interval of their difference excludes 0."""
        if not (self.low > 0 or self.high < 0):
            return "not distinguishable from"
        return "better than" if (self.low > 0) == higher_is_better else "worse than"

    def __format__(self, spec: str) -> str:
        spec = spec or ".3f"
        if np.isnan(self.value):
            return "unavailable"
        interval = "" if np.isnan(self.low) else f" ({self.low:{spec}} to {self.high:{spec}})"
        return f"{self.value:{spec}}{interval}"


def get_default_resample_count(n_patients: int) -> int:
    """Return 1,000, or 200 above 50,000 patients, where resamples are slow and intervals narrow."""
    return 1000 if n_patients <= _LARGE_COHORT_SIZE else 200


def run_bootstrap[Key](
    statistic: Callable[[np.ndarray], Mapping[Key, np.ndarray]],
    outcome: Outcome,
    n_bootstrap: int,
    random_state: int | None,
    count: Callable[[int], None] | None = None,
) -> dict[Key, np.ndarray]:
    """Evaluate ``statistic`` on the original sample, at index 0 of the last axis, and on each resample.

    ``statistic`` maps counts ``(rows, replicates)`` to arrays of shape ``(..., replicates)``. After its first
    call, two threads may call it at once. ``count`` receives the rows times replicates of each finished batch.
    """
    check_count("n_bootstrap", n_bootstrap, minimum=0)
    n_threads = 2 if len(outcome) > _LARGE_COHORT_SIZE else 1
    remaining_batches = generate_bootstrap_counts(outcome, n_bootstrap, random_state)
    batches = [np.ones((len(outcome), 1), np.float32)]
    results: list[Mapping[Key, np.ndarray]] = []
    with ThreadPoolExecutor(n_threads) as pool:
        while batches:
            results.extend(pool.map(statistic, batches) if len(batches) > 1 else map(statistic, batches))
            if count:
                count(sum(counts.size for counts in batches))
            batches = list(islice(remaining_batches, n_threads))
    return {key: np.concatenate([result[key] for result in results], axis=-1) for key in results[0]}


def make_estimate(draws: np.ndarray, *, reason: str = "") -> Estimate:
    """Return ``draws[0]`` with the percentile interval of the other draws; or if it is not finite, ``reason``.

    Replicates in which the statistic is undefined are excluded. If they are the majority there is no interval.
    """
    value = float(draws[0])
    if not np.isfinite(value):
        return Estimate(np.nan, reason=reason)
    finite_replicates = draws[1:][np.isfinite(draws[1:])]
    if 2 * len(finite_replicates) < len(draws):
        return Estimate(value)
    return Estimate(value, *np.percentile(finite_replicates, [2.5, 97.5]).tolist())


def divide_or_nan(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, giving NaN where ``denominator`` is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)
