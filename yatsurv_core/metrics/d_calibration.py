"""D-calibration (Haider et al. 2020): under a true model, S(T) at each patient's event time is uniform."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from yatsurv_core.arguments import check_count
from yatsurv_core.exceptions import InputError
from yatsurv_core.survival import check_events, check_probabilities

# The usual condition for Pearson's test.
_MIN_EXPECTED_PER_BIN = 5


@dataclass(frozen=True, eq=False)
class DCalibration:
    """The patients in each equal bin of predicted survival, from 0 up to 1, split by their outcome.

    ``pvalue`` is from Pearson's test of equal bins. Censoring flattens the histogram, so the test is conservative.
    With fewer than five patients per bin it is NaN, and ``reason`` says so.
    """

    events: np.ndarray
    censored: np.ndarray
    statistic: float
    pvalue: float
    reason: str = ""

    def to_frame(self) -> pd.DataFrame:
        """Return one row per bin. ``share`` is its fraction of all patients."""
        edges = np.linspace(0, 1, len(self.events) + 1)
        totals = self.events + self.censored
        counts = {"events": self.events, "censored": self.censored, "share": totals / totals.sum()}
        return pd.DataFrame({"survival_from": edges[:-1], "survival_to": edges[1:], **counts})


def d_calibration(
    event: ArrayLike, survival: ArrayLike, *, survival_before: ArrayLike | None = None, bins: int = 10
) -> DCalibration:
    """Bin each patient's predicted survival at the end of their follow-up.

    Parameters
    ----------
    event : array-like of shape (patients,)
        Whether follow-up ended in an event.
    survival : array-like of shape (patients,)
        Predicted survival at that time. A censored patient is distributed uniformly below this value.
    survival_before : array-like of shape (patients,), optional
        Survival just before that time. Where the curve steps there, as with times in whole days, the event is
        distributed uniformly over the step. Without it, heavy ties make a true model fail.
    bins : int
        The number of equal bins, at least 2.

    Returns
    -------
    DCalibration
    """
    event = check_events(event)
    after = check_probabilities(survival, "survival", np.shape(survival))
    before = after if survival_before is None else np.asarray(survival_before, dtype=np.float64)
    if not (event.ndim == 1 and len(event) and event.shape == after.shape == before.shape):
        raise InputError("event and survival must each hold one value per patient.")
    if not ((after >= 0) & (after <= before + 1e-9) & (before <= 1 + 1e-9)).all():
        raise InputError("survival must lie between 0 and 1, and never above survival_before.")
    check_count("bins", bins, minimum=2)
    events = _distribute_over_bins(after[event], before[event], bins)
    censored = _distribute_over_bins(np.zeros_like(after[~event]), after[~event], bins)
    expected = len(event) / bins
    statistic = float(((events + censored - expected) ** 2).sum() / expected)
    if expected < _MIN_EXPECTED_PER_BIN:
        reason = (
            f"The D-calibration test needs {bins * _MIN_EXPECTED_PER_BIN} patients, and has {len(event)}."
        )
        return DCalibration(events, censored, statistic, np.nan, reason)
    return DCalibration(events, censored, statistic, float(chdtrc(bins - 1, statistic)))


def _distribute_over_bins(low: np.ndarray, high: np.ndarray, n_bins: int) -> np.ndarray:
    """Compute each bin's total when each patient is uniform from ``low`` to ``high``."""
    width = np.maximum(high - low, 1e-12)
    cumulative = [np.clip((edge - low) / width, 0, 1).sum() for edge in np.arange(1, n_bins) / n_bins]
    return np.diff([0.0, *cumulative, len(low)])
