"""Cumulative incidence where each cause's hazard is a baseline times the patient's relative hazard."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from yatsurv_core.runtime import jit_compile

from .baseline import BaselineHazard
from .incidence import convert_incidence_to_hazard
from .nonparametric import evaluate_step_function

# Up to this many event times, summing every one costs no more than merging them.
_MAX_EXACT_STEPS = 1024
# Merged steps with all-cause hazard h, from survival S, misattribute at most S h^2 / 8 between the causes. Keeping
# h sqrt(S) under this limit bounds the sum by a quarter of it, which is below 0.001, in under 1,200 steps.
_MERGE_LIMIT = 0.0035


def compute_incidence_hazard(
    baselines: Sequence[BaselineHazard], risks: np.ndarray, entry: np.ndarray | None, times: np.ndarray
) -> np.ndarray:
    """Return what ``compute_event_hazard`` does for the first cause, with steps chosen for each patient.

    Parameters
    ----------
    baselines : sequence of BaselineHazard
        One for each cause, all of one stratum.
    risks : ndarray of shape (patients, causes)
        Log relative hazards.
    entry : ndarray of shape (patients,), or None
    times : ndarray of shape (patients, times)

    Returns
    -------
    ndarray of shape (patients, times)
        NaN where the entry or the time is outside a baseline's supported range.
    """
    steps = reduce(np.union1d, (baseline.times for baseline in baselines))
    cumulative = np.zeros((len(steps) + 1, len(baselines)))
    relative = np.empty(risks.shape)
    for cause, baseline in enumerate(baselines):
        cumulative[1:, cause] = evaluate_step_function(baseline.times, baseline.values, steps, start=0.0)
        relative[:, cause] = baseline.compute_relative_hazard(risks[:, cause])
    first = np.zeros(len(risks), np.intp) if entry is None else np.searchsorted(steps, entry, side="right")
    last = np.maximum(np.searchsorted(steps, times, side="right"), first[:, None])
    incidence = np.empty(times.shape)
    merge_limit = _MERGE_LIMIT if len(steps) > _MAX_EXACT_STEPS else 0.0
    _sum_incidence(cumulative, relative, first, np.ascontiguousarray(last), merge_limit, incidence)

    start = max(baseline.start for baseline in baselines)
    end = min(baseline.follow_up for baseline in baselines)
    earliest = times if entry is None else entry[:, None]
    supported = (earliest >= start) & (np.maximum(times, earliest) <= end)
    return np.where(supported, convert_incidence_to_hazard(incidence), np.nan)


@jit_compile()
def _sum_incidence(
    cumulative: np.ndarray,
    relative: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    merge_limit: float,
    incidence: np.ndarray,
) -> None:
    """Fill ``incidence`` between the rows ``first`` and ``last`` of ``cumulative``.

    The merged steps depend on neither ``last`` nor the order of the causes, so incidences and survival sum to 1.
    """
    step_count = len(cumulative) - 1
    bounds = np.empty(step_count + 1, np.intp)
    survivals = np.empty(step_count + 1)
    incidences = np.empty(step_count + 1)
    for row in range(len(relative)):
        final = first[row]
        for column in range(last.shape[1]):
            final = max(final, last[row, column])
        bounds[0] = first[row]
        survivals[0] = 1.0
        incidences[0] = 0.0
        count = 0
        width = 1
        while bounds[count] < final:
            lower = bounds[count]
            width = min(2 * width, step_count - lower) if merge_limit else 1
            cause_hazard, total = _compute_step_hazards(cumulative, relative[row], lower, lower + width)
            while width > 1 and total * total * survivals[count] > merge_limit * merge_limit:
                width //= 2
                cause_hazard, total = _compute_step_hazards(cumulative, relative[row], lower, lower + width)
            decrease = -survivals[count] * np.expm1(-total)
            bounds[count + 1] = lower + width
            survivals[count + 1] = survivals[count] - decrease
            incidences[count + 1] = incidences[count] + decrease * (cause_hazard / max(total, 1e-300))
            count += 1
        for column in range(last.shape[1]):
            index = np.searchsorted(bounds[: count + 1], last[row, column], side="right") - 1
            cause_hazard, total = _compute_step_hazards(
                cumulative, relative[row], bounds[index], last[row, column]
            )
            decrease = -survivals[index] * np.expm1(-total)
            incidence[row, column] = incidences[index] + decrease * (cause_hazard / max(total, 1e-300))


@jit_compile(inline="always")
def _compute_step_hazards(
    cumulative: np.ndarray, relative: np.ndarray, lower: int, upper: int
) -> tuple[float, float]:
    """Return one patient's hazard of the first cause, and of all causes, between two rows of ``cumulative``."""
    cause_hazard = relative[0] * (cumulative[upper, 0] - cumulative[lower, 0])
    total = cause_hazard
    for cause in range(1, len(relative)):
        total += relative[cause] * (cumulative[upper, cause] - cumulative[lower, cause])
    return cause_hazard, total
