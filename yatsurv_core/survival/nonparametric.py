"""Observed curves: Kaplan-Meier, and Aalen-Johansen under competing risks."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from yatsurv_core.arguments import check_number
from yatsurv_core.exceptions import InputError

from .outcome import Outcome
from .resampling import generate_bootstrap_counts
from .risk_table import RiskTable
from .support import find_supported_range, restrict_to_range

_Z_95 = 1.959963984540054
# 512 replicates give a band's width to 3%. Large cohorts, whose bands are narrow, get fewer.
_MIN_REPLICATES = 32
_MAX_REPLICATES = 512
_BOOTSTRAP_ELEMENTS = 2_000_000


def evaluate_step_function(
    knots: np.ndarray, values: np.ndarray, times: ArrayLike, *, start: float
) -> np.ndarray:
    """Evaluate a right-continuous step function that equals ``start`` before its first knot."""
    return np.concatenate([[start], values])[np.searchsorted(knots, times, side="right")]


@dataclass(frozen=True, eq=False)
class KaplanMeier:
    """A survival curve with one entry per distinct observed time.

    ``low`` and ``high`` are a pointwise 95% band: Greenwood's variance on the log(-log) scale, or the
    bootstrap's under weights or clusters. ``at_risk`` and ``events`` count rows. Where events are ``competing``,
    ``survival`` is 1 minus the cumulative incidence, and should be shown as that incidence. The curve is conditional
    on being free of events at ``start``, which under delayed entry is the first time with enough at risk.
    """

    times: np.ndarray
    survival: np.ndarray
    low: np.ndarray
    high: np.ndarray
    at_risk: np.ndarray
    events: np.ndarray
    competing: bool = False
    entries: np.ndarray = field(default_factory=lambda: np.empty(0))
    start: float = 0.0

    def at(self, times: ArrayLike) -> np.ndarray:
        """Evaluate survival at ``times``: NaN before ``start``, and past follow-up unless it has reached 0."""
        return self._evaluate_curve(self.survival, times)

    def band_at(self, times: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Evaluate the lower and upper limits of the 95% band at ``times``."""
        return self._evaluate_curve(self.low, times), self._evaluate_curve(self.high, times)

    def at_risk_at(self, times: ArrayLike) -> np.ndarray:
        """Count the patients at risk just before each of ``times``; at ``start``, just after it."""
        if len(self.entries):
            times = np.where(np.equal(times, self.start), np.nextafter(self.start, np.inf), times)
        next_indices = np.searchsorted(self.times, times, side="left")
        next_times = np.append(self.times, np.inf)[next_indices]
        # ``at_risk`` refers to the next observed time, so subtract those who enter before that.
        pending_entries = np.searchsorted(self.entries, next_times) - np.searchsorted(self.entries, times)
        return np.append(self.at_risk, 0)[next_indices] - pending_entries * (next_indices < len(self.times))

    @property
    def median(self) -> float:
        """The first time at which survival is at most one half; NaN if it never is."""
        times_below_half = self.times[self.survival <= 0.5 + 1e-12]
        return float(times_below_half[0]) if len(times_below_half) else np.nan

    def to_frame(self) -> pd.DataFrame:
        """Return one row per time. Under competing risks the curve is the cumulative incidence."""
        curve = {"survival": self.survival, "low": self.low, "high": self.high}
        if self.competing:
            curve = {"incidence": 1 - self.survival, "low": 1 - self.high, "high": 1 - self.low}
        return pd.DataFrame({"time": self.times} | curve | {"at_risk": self.at_risk, "events": self.events})

    def _evaluate_curve(self, values: np.ndarray, times: ArrayLike) -> np.ndarray:
        times = np.asarray(times)
        is_undefined = (times < self.start) | ((times > self.times[-1]) & (self.survival[-1] > 0))
        return np.where(is_undefined, np.nan, evaluate_step_function(self.times, values, times, start=1.0))


def kaplan_meier(
    time: Outcome | ArrayLike, event: ArrayLike | None = None, *, start: float | None = None
) -> KaplanMeier:
    """Estimate the observed curve. At a tied time, events come before censoring.

    Parameters
    ----------
    time, event : array-like of shape (patients,)
        The end of follow-up, and whether it was an event. ``time`` alone may be an outcome such as ``cohort.y``,
        whose design then applies. Strata are pooled.
    start : float, optional
        Condition on being free of events at this time, as R's ``start.time`` does. By default 0, or under delayed
        entry the first time with enough patients at risk.

    Returns
    -------
    KaplanMeier
    """
    outcome = Outcome.of(time, event)
    outcome = outcome[outcome.positive_weight_rows]
    if not len(outcome):
        raise InputError("A survival curve needs at least one patient.")
    if start is not None:
        check_number("start", start, 0, closed=True)
    start, end = find_supported_range(outcome, start)
    _, outcome = restrict_to_range(outcome, start, end)
    if not len(outcome):
        raise InputError(f"No patient is at risk just after start={start:g}. Choose another start.")
    table = RiskTable(outcome)
    survival = (1 - table.incidence if outcome.has_competing_events else table.survival)[1:, 0]
    variance = (
        _compute_delta_variance(table)
        if outcome.is_independent
        else _compute_bootstrap_variance(outcome, table)
    )
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        exponent = np.exp(_Z_95 * np.sqrt(variance) / (survival * -np.log(survival)))
    exponent = np.where(np.isfinite(exponent), exponent, 1.0)
    unweighted = table if outcome.weight is None else RiskTable(replace(outcome, weight=None))
    return KaplanMeier(
        times=table.times,
        survival=survival,
        low=survival**exponent,
        high=survival ** (1 / exponent),
        at_risk=unweighted.at_risk[:, 0].astype(int),
        events=unweighted.events[:, 0].astype(int),
        competing=outcome.has_competing_events,
        entries=np.empty(0) if outcome.entry is None else np.sort(outcome.entry),
        start=start,
    )


def _compute_delta_variance(table: RiskTable) -> np.ndarray:
    """Compute the incidence's variance by the delta method. With one cause this is Greenwood's formula."""
    at_risk = table.at_risk[:, 0]
    events = table.events[:, 0]
    all_events = table.all_cause_events[:, 0]
    complement = 1 - table.incidence[1:, 0]
    greenwood_terms = np.divide(
        all_events, at_risk * (at_risk - all_events), out=np.zeros(len(events)), where=at_risk > all_events
    )
    quadratic = complement**2 * greenwood_terms.cumsum()
    if table.all_cause_events is table.events:
        return quadratic
    survival_before = table.survival[:-1, 0]
    cause_terms = survival_before**2 * events * (at_risk - events) / at_risk**3
    cross_terms = survival_before * events / at_risk**2
    constant = (cause_terms + complement * (greenwood_terms * complement - 2 * cross_terms)).cumsum()
    linear = (greenwood_terms * complement - cross_terms).cumsum()
    return np.maximum(constant - 2 * complement * linear + quadratic, 0)


def _compute_bootstrap_variance(outcome: Outcome, table: RiskTable) -> np.ndarray:
    n_replicates = int(np.clip(_BOOTSTRAP_ELEMENTS // len(outcome), _MIN_REPLICATES, _MAX_REPLICATES))
    squared_sums = []
    for counts in generate_bootstrap_counts(outcome, n_replicates, 0):
        deviations = RiskTable(outcome, counts).incidence - table.incidence
        squared_sums.append(np.square(deviations[1:]).sum(axis=1))
    return np.sum(squared_sums, axis=0) / n_replicates
