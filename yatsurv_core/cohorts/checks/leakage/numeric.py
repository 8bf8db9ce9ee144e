"""Leakage tests on one numeric column."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import rankdata

from yatsurv_core.cohorts.io import is_entry_time_name

from .findings import SUSPECT_ASSOCIATION, Finding, compute_significant_correlation, find_event_separation
from .outcome_sample import OutcomeSample


def find_numeric_leaks(
    sample: OutcomeSample, values: np.ndarray, name: str, *, is_continuous: bool
) -> Iterator[Finding]:
    """Compare the sampled ``values`` of column ``name`` with the follow-up time and the event."""
    is_observed = ~np.isnan(values)
    numbers = values[is_observed]
    time = sample.time[is_observed]
    event = sample.event[is_observed]
    ranks = rankdata(numbers)
    time_ranks = sample.time_ranks if is_observed.all() else rankdata(time)
    correlation = abs(compute_significant_correlation(ranks, time_ranks))
    equal_fraction = find_rows_equal_to_time(sample, values).mean() if is_continuous else 0
    if equal_fraction:
        yield Finding(f"equals the follow-up time, in some unit, for {equal_fraction:.0%} of patients.")
    # One value in a hundred may be a typing error.
    if np.mean((numbers >= 0) & (numbers <= time)) >= 0.99:
        is_bounded = is_continuous and correlation < 0.9999 and _is_bounded_by_time(numbers, time)
        is_age_scale = time[0] > time[-1] / 10
        if is_entry_time_name(name) or (is_bounded and is_age_scale):
            yield Finding(may_be_entry=True)
        elif is_bounded:
            # Every patient has an entry time, and it precedes their exit.
            may_be_entry = not equal_fraction and is_observed.all() and (numbers < time).all()
            yield Finding("never exceeds the follow-up time.", bool(may_be_entry))
    yield find_event_separation(ranks, event)
    yield _find_time_association(ranks, time_ranks, event, correlation)


def find_rows_equal_to_time(sample: OutcomeSample, values: np.ndarray) -> np.ndarray:
    """Mask the rows in which ``values`` is one multiple of the time.

    The mask is empty unless such rows exceed chance by a tenth of the events, or of the censored rows.
    """
    is_positive = (values > 0) & (sample.time > 0)
    log_values, log_time = np.log(np.where(is_positive, [values, sample.time], np.nan))
    for rows in map(np.flatnonzero, (is_positive & sample.event, is_positive & ~sample.event)):
        if not len(rows):
            continue
        equal_count, log_ratio = _find_modal_ratio(log_values[rows] - log_time[rows])
        if equal_count <= 0.1 * len(rows) + 5:
            continue
        permuted_rows = rows[np.argsort(sample.permutation[rows])]
        chance_count, _ = _find_modal_ratio(log_values[permuted_rows] - log_time[rows])
        is_equal = np.abs(log_values - log_time - log_ratio) <= 0.005
        is_significant = equal_count - chance_count >= max(0.1 * len(rows), 5 * chance_count**0.5)
        # One common value among all who reach the end of a study is no multiple of the time.
        if is_significant and np.ptp(log_values[is_equal]) > 0.1:
            return is_equal
    return np.zeros(len(values), dtype=bool)


def _find_modal_ratio(log_ratios: np.ndarray) -> tuple[int, float]:
    """Return the size and the median of the largest set of ratios that agree within 1%, as after rounding."""
    ordered = np.sort(log_ratios)
    counts = np.searchsorted(ordered, ordered + 0.01) - np.arange(len(ordered))
    return counts.max(), ordered[counts.argmax() + counts.max() // 2]


def _is_bounded_by_time(numbers: np.ndarray, time: np.ndarray) -> bool:
    """Return whether far fewer ``numbers`` exceed their row's ``time`` than would by chance."""
    expected_excess_count = np.searchsorted(time, numbers).mean()
    return bool(expected_excess_count > 7 + 20 * np.sum(numbers > time) and (numbers > time / 2).any())


def _find_time_association(
    ranks: np.ndarray, time_ranks: np.ndarray, event: np.ndarray, overall_correlation: float
) -> Finding:
    event_ranks = ranks[event]
    event_correlation = abs(compute_significant_correlation(event_ranks, time_ranks[event]))
    if event_correlation >= SUSPECT_ASSOCIATION:
        return Finding(f"determines when the event happened (rank correlation {event_correlation:.2f}).")
    # Rows are in order of time, so this autocorrelation is the variance that any function of time explains.
    if compute_significant_correlation(event_ranks[:-1], event_ranks[1:]) >= SUSPECT_ASSOCIATION**2:
        return Finding("is a function of the time of the event.")
    # Those who join a study late are censored early, but have their events at any time until then.
    if compute_significant_correlation(ranks[~event], time_ranks[~event]) <= -0.8:
        return Finding(warning="behaves like a date of entry: the higher, the sooner follow-up ends.")
    if overall_correlation >= SUSPECT_ASSOCIATION:
        return Finding(f"is correlated with the follow-up time (rank correlation {overall_correlation:.2f}).")
    return Finding()
