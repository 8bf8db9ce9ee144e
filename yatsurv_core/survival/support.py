"""The range of the time scale on which delayed entry leaves enough patients at risk to estimate a curve."""

from dataclasses import replace

import numpy as np

from .outcome import Outcome

MIN_AT_RISK = 10
"""With fewer at risk, one event moves a curve by over a tenth of its height."""


def find_supported_range(outcome: Outcome, start: float | None = None) -> tuple[float, float]:
    """Return the ``(start, end)`` of the time scale that a curve covers.

    A segment starts when ``MIN_AT_RISK`` rows are at risk, or half of the maximum if that is fewer, and lasts
    until under half of that number remain. A curve cannot cross from one segment to the next, so it covers the one
    with the most rows. The last segment keeps its tail, as a curve without delayed entry does, until nobody is at
    risk. Statuses and weights are ignored, so every cause has the same range.

    Parameters
    ----------
    outcome : Outcome
        Without rows of weight 0. Strata are pooled.
    start : float, optional
        Start here whatever the number at risk, and end when nobody is.
    """
    if outcome.entry is None:
        return start or 0.0, float(outcome.time.max())
    entries = np.sort(outcome.entry)
    exits = np.sort(outcome.time)
    times = np.union1d(entries, exits) if start is None else np.append(start, exits[exits > start])
    entered = np.searchsorted(entries, times, side="right")
    exited = np.searchsorted(exits, times, side="right")
    # The size of the risk set just after each time. The last is 0.
    at_risk = entered - exited
    first = 0
    if start is None:
        threshold = min(MIN_AT_RISK, at_risk.max() / 2)
        sufficient = np.flatnonzero(at_risk >= threshold)
        sparse = np.flatnonzero(at_risk < threshold / 2)
        ends, first_in_segment = np.unique(sparse[np.searchsorted(sparse, sufficient)], return_index=True)
        starts = sufficient[first_in_segment]
        largest = np.argmax(entered[ends - 1] - exited[starts])
        first = starts[largest]
        if largest < len(ends) - 1:
            return float(times[first]), float(times[ends[largest]])
    return float(times[first]), float(times[first + np.argmax(at_risk[first:] == 0)])


def restrict_to_range(outcome: Outcome, start: float, end: float) -> tuple[np.ndarray, Outcome]:
    """Return a mask of the rows at risk within ``(start, end]``, and their outcome with no follow-up outside it."""
    if outcome.entry is None and start == 0:
        return np.ones(len(outcome), dtype=bool), outcome
    entry = np.maximum(0.0 if outcome.entry is None else outcome.entry, np.full(len(outcome), start))
    mask = entry < np.minimum(outcome.time, end)
    return mask, replace(outcome, entry=entry)[mask].censor_at(end)
