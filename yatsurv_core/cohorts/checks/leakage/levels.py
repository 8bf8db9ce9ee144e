"""Leakage tests on groups of rows: the levels of a column, or its missing and observed values."""

from collections.abc import Iterator

import numpy as np
from scipy.special import gammaln, pdtr, pdtrc

from yatsurv_core.cohorts.io import is_outcome_name

from .findings import (
    ALPHA,
    LOG_ODDS_THRESHOLD,
    SUSPECT_ASSOCIATION,
    Finding,
    compute_significant_correlation,
    find_event_separation,
)
from .outcome_sample import OutcomeSample

MAX_TESTED_LEVELS = 36  # Bounds the size of the membership matrix. The most common levels are tested.
_MAX_HAZARD_RATIO = 20  # About the largest that a stage or a mutation has.


def find_missingness_leaks(sample: OutcomeSample, is_observed: np.ndarray, name: str) -> Iterator[Finding]:
    """Test whether the rows in which column ``name`` is observed depend on the outcome."""
    yield find_event_separation(is_observed.astype(float), sample.event, qualifier=" by where it is missing")
    membership = np.stack([is_observed, ~is_observed])
    min_expected = 1 if is_outcome_name(name) else 4
    if sample.event[is_observed].all() and (membership @ sample.expected_censorings)[0] > min_expected:
        yield Finding("is filled in only for those who had the event.")
    yield from _find_group_leaks(sample, membership, slice(None), is_missingness=True)


def find_level_leaks(sample: OutcomeSample, values: np.ndarray, name: str) -> Iterator[Finding]:
    """Test the distinct ``values`` of column ``name`` as unordered levels."""
    is_observed = ~np.isnan(values)
    levels, codes, counts = np.unique(values[is_observed], return_inverse=True, return_counts=True)
    event = sample.event[is_observed]
    time_ranks = sample.time_ranks[is_observed]
    # Each level is scored by the outcomes of its rows, which fits one parameter per level.
    parameter_count = len(levels) - 1
    event_rates = (np.bincount(codes, event) / counts)[codes]
    yield find_event_separation(event_rates, event, parameter_count=parameter_count)
    mean_ranks = (np.bincount(codes, time_ranks) / counts)[codes]
    if compute_significant_correlation(mean_ranks, time_ranks, parameter_count) >= SUSPECT_ASSOCIATION:
        yield Finding("has levels that determine the follow-up time.")
    common_levels = levels[np.argsort(-counts)[:MAX_TESTED_LEVELS]]
    yield from _find_group_leaks(sample, values == common_levels[:, None], is_observed, is_missingness=False)
    if is_outcome_name(name) and compute_significant_correlation(event_rates, event, parameter_count):
        yield Finding("is named like an outcome, and is associated with the event.")


def find_time_bands(codes: np.ndarray, level_count: int) -> Finding:
    """Test whether each level occupies one unbroken run of ``codes``, which are in order of time."""
    changes = np.flatnonzero(np.diff(codes))
    if 2 * len(changes) > len(codes) or len(changes) + 1 != level_count:
        return Finding()
    run_lengths = np.diff([-1, *changes, len(codes) - 1])
    # The log-odds against such runs arising by chance, in any order of the levels.
    log_odds = gammaln(len(codes) + 1) - gammaln(run_lengths + 1).sum() - gammaln(level_count + 1)
    if log_odds >= 1.5 * LOG_ODDS_THRESHOLD:
        return Finding("is the follow-up time in another form.")
    return Finding()


def _find_group_leaks(
    sample: OutcomeSample, membership: np.ndarray, rows: np.ndarray | slice, *, is_missingness: bool
) -> Iterator[Finding]:
    """Test each group of ``membership``, a (groups, rows) mask. Risk sets are formed from ``rows``."""
    subject = "is filled in or missing for a group" if is_missingness else "has a level"
    event = sample.event[rows]
    row_membership = membership[:, rows]
    risk_set_counts = row_membership[:, ::-1].cumsum(axis=1)[:, ::-1]
    # Both are (groups, events): the probability that a group has each event by chance, and whether it did.
    probability = (risk_set_counts / np.arange(len(event), 0, -1))[:, event]
    has_event = row_membership[:, event]

    censored_counts = membership[:, ~sample.event].sum(axis=1)
    expected_censorings = membership @ sample.expected_censorings
    # A study's first patients may be uncensored too, but their events come no sooner, and span more time.
    log_rank_variance = (probability * (1 - probability)).sum(axis=1)
    has_earlier_events = (has_event - probability).sum(axis=1) > 2 * np.sqrt(log_rank_variance)
    # One in twenty allows for recording errors.
    is_uncensored = censored_counts <= expected_censorings / 20
    if (has_earlier_events & is_uncensored & (pdtr(censored_counts, expected_censorings) < ALPHA)).any():
        yield Finding(f"{subject} in which hardly anyone is censored, however long they were followed.")

    if _exceeds_max_hazard_ratio(has_event, probability) or (
        is_missingness and any(map(_has_only_early_excess, has_event, probability, strict=True))
    ):
        yield Finding(f"{subject} that singles out the earliest events, as if recorded after them.")

    expected_events = membership @ sample.expected_events
    is_event_free = ~membership[:, sample.event].any(axis=1) & (expected_events > 3)
    # A flag for another cause excludes the event and ends follow-up early, as no protective covariate does.
    early_exit_counts = membership[:, ~sample.event & (sample.time < sample.time[-1])].sum(axis=1)
    exit_p_value = pdtrc(np.maximum(early_exit_counts - 1, 0), expected_censorings + 1)
    ends_early = (exit_p_value < 0.05) & (exit_p_value * np.exp(-expected_events) < ALPHA / 10)
    if len(membership) == 2 and (is_event_free & ends_early).any():
        yield Finding(
            f"{subject} that ends follow-up early, never with the event. If that is another kind of event, "
            "the two compete, and belong in one status column."
        )
    if (is_event_free & (expected_events > 1.5 * _MAX_HAZARD_RATIO)).any():
        yield Finding(f"{subject} in which nobody has the event, however long they were followed.")


def _exceeds_max_hazard_ratio(has_event: np.ndarray, probability: np.ndarray) -> bool:
    """Run Wald's sequential test, event by event, of ``_MAX_HAZARD_RATIO`` against its square, in any group."""
    ratio = _MAX_HAZARD_RATIO
    odds = (1 + (ratio - 1) * probability) / (1 + (ratio**2 - 1) * probability) * ratio**has_event
    return np.log(odds).cumsum(axis=1).max(initial=0) > LOG_ODDS_THRESHOLD


def _has_only_early_excess(has_event: np.ndarray, probability: np.ndarray) -> bool:
    """Return whether a group's excess is half of the earliest events, with little excess among the later ones."""
    if not len(has_event):
        return False
    excess = np.cumsum(has_event - probability)
    early_count = int(np.argmax(excess / np.sqrt(np.arange(1, len(has_event) + 1)))) + 1
    has_early_excess = early_count >= 10 and excess[early_count - 1] >= early_count / 2
    return has_early_excess and probability[early_count:].sum() >= max(
        10, has_event[early_count:].sum() / 1.5
    )
