"""Build the ``Forecast`` of any model from its risks and cumulative hazards."""

import numpy as np

from yatsurv_core.survival import Forecast, compute_incidence_ranking


def compute_end_times(times: np.ndarray, entry: np.ndarray | None) -> np.ndarray:
    """Return ``times`` on the model's time scale: unchanged, or with shape ``(patients, times)`` after ``entry``."""
    return times if entry is None else entry[:, None] + times


def build_forecast(
    times: np.ndarray,
    risk: np.ndarray | None,
    hazard: np.ndarray | None,
    *,
    is_proportional: bool = False,
    has_competing_risks: bool = False,
    has_row_baselines: bool = False,
    unavailable_reason: str = "",
) -> Forecast:
    """Return a forecast from ``risk``, ``hazard`` or both.

    The curves rank the patients if there is no ``risk``, and also under competing risks, where one cause's hazard
    does not order the cumulative incidences. ``has_row_baselines`` means that strata or entry times give
    patients different baseline hazards. ``unavailable_reason`` says why ``hazard`` is None.
    """
    if hazard is None:
        return Forecast(times, None, np.asarray(risk), is_proportional, unavailable_reason)
    if risk is None or (has_competing_risks and len(times)):
        return Forecast(times, hazard, compute_incidence_ranking(hazard))
    if has_competing_risks:
        return Forecast(times, hazard, risk)
    return Forecast(times, hazard, risk, is_proportional, "", has_row_baselines)
