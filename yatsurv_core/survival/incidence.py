"""Cumulative incidence from cause-specific hazards."""

from collections.abc import Callable, Sequence

import numpy as np

Hazard = Callable[[np.ndarray], np.ndarray]
"""Maps times, shared or per patient, to cumulative hazards of shape ``(patients, times)``."""

# Within a step the ratio of the causes' hazards is taken as constant. Models with a baseline hazard, whose strata
# and entry times need separate steps, use ``proportional_incidence`` instead.
_MAX_STEPS = 256
# This keeps the logarithm finite.
_MAX_INCIDENCE = 1 - 1e-12


def select_incidence_steps(event_times: np.ndarray) -> np.ndarray:
    """Select the ``steps`` of ``compute_event_hazard``: all of ``event_times``, or a subset if there are many."""
    if len(event_times) <= _MAX_STEPS:
        return event_times
    # Cosine spacing is densest at the ends, where few are at risk and each event is a large jump.
    fractions = (1 - np.cos(np.linspace(0, np.pi, _MAX_STEPS))) / 2
    return event_times[np.unique(np.rint(fractions * (len(event_times) - 1)).astype(int))]


def compute_event_hazard(
    hazards: Sequence[Hazard], steps: np.ndarray, times: np.ndarray, start: np.ndarray | None = None
) -> np.ndarray:
    """Compute ``-log(1 - F)`` at ``times``, for the first cause's incidence F given survival to ``start``.

    With one cause that is its cumulative hazard. With several, each step's decrease in all-cause survival is
    divided in proportion to the causes' hazards, so the incidences and survival sum to 1 and stay in [0, 1].
    The result is NaN where a hazard is NaN at ``start``, or at a later time.
    """
    if start is None and len(hazards) == 1:
        return np.maximum(hazards[0](times), 0)
    hazards_at_start = [0.0 if start is None else hazard(start[:, None]) for hazard in hazards]

    def accumulate_since_start(end_times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        increments = []
        for hazard, at_start in zip(hazards, hazards_at_start, strict=True):
            cumulative = hazard(end_times)
            if start is not None:
                cumulative = np.where(end_times <= start[:, None], at_start, cumulative)
            increments.append(np.maximum(cumulative - at_start, 0))
        return increments[0], sum(increments[1:], increments[0])

    cause_hazard, total_hazard = accumulate_since_start(times)
    if len(hazards) == 1:
        return cause_hazard
    steps = steps[steps <= times.max(initial=0)]
    # fmax replaces NaN: no hazard accumulates at the steps before a curve starts.
    cause_by_step, total_by_step = (
        np.pad(np.fmax(hazard, 0), ((0, 0), (1, 0))) for hazard in accumulate_since_start(steps)
    )
    increments = _compute_increment(total_by_step[:, :-1], np.diff(cause_by_step), np.diff(total_by_step))
    incidence_by_step = np.zeros_like(cause_by_step)
    np.cumsum(increments, axis=1, out=incidence_by_step[:, 1:])
    last_step = (np.arange(len(cause_hazard))[:, None], np.searchsorted(steps, times, side="right"))
    remainder = _compute_increment(
        total_by_step[last_step],
        cause_hazard - cause_by_step[last_step],
        total_hazard - total_by_step[last_step],
    )
    return convert_incidence_to_hazard(incidence_by_step[last_step] + remainder)


def convert_incidence_to_hazard(incidence: np.ndarray) -> np.ndarray:
    """Return ``-log(1 - incidence)``, clipped to stay finite."""
    return -np.log1p(-np.minimum(incidence, _MAX_INCIDENCE))


def _compute_increment(
    total_before: np.ndarray, cause_step: np.ndarray, total_step: np.ndarray
) -> np.ndarray:
    """Compute the incidence over one step, from the all-cause hazard before it and the hazards within it."""
    cause_fraction = (cause_step / np.maximum(total_step, 1e-300)).clip(0, 1)
    return np.exp(-total_before) * -np.expm1(-total_step) * cause_fraction
