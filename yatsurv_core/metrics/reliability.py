"""Predicted against observed survival in groups of patients, and the calibration error expected by chance."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from yatsurv_core.exceptions import InputError
from yatsurv_core.survival import (
    KaplanMeier,
    Outcome,
    RiskTable,
    check_numbers,
    check_probabilities,
    check_times,
    kaplan_meier,
)

from .bootstrap import divide_or_nan, run_bootstrap

TERTILE_LABELS = ("Low risk", "Middle risk", "High risk")
# The bootstrap understates the sampling error of a curve from fewer patients.
MIN_TEST_GROUP_SIZE = 30

# A p-value near 0.05 then has a standard error of about 0.01.
_DEFAULT_RESAMPLE_COUNT = 400
# The sampling error of a larger group is scaled from that of a subsample.
_MAX_RESAMPLED_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class GroupCalibration:
    """Each group's mean predicted survival, shape ``(groups, horizons)``, and its Kaplan-Meier curve."""

    groups: tuple[str, ...]
    horizons: np.ndarray
    predicted: np.ndarray
    curves: tuple[KaplanMeier, ...]

    @property
    def competing(self) -> bool:
        """Whether events compete. Then "survival" is 1 minus an incidence, and ``to_frame`` gives the incidence."""
        return self.curves[0].competing

    @property
    def observed(self) -> np.ndarray:
        """Kaplan-Meier survival, shape ``(groups, horizons)``; NaN past a group's follow-up."""
        return np.array([curve.at(self.horizons) for curve in self.curves])

    @property
    def gap(self) -> float:
        """The calibration error: the mean absolute difference between predicted and observed survival."""
        differences = np.abs(self.predicted - self.observed)
        return float(np.nanmean(differences)) if np.isfinite(differences).any() else np.nan

    def to_frame(self) -> pd.DataFrame:
        """Return one row per group and horizon, with the 95% band of the observed value."""
        frames = []
        for group, predicted, curve in zip(self.groups, self.predicted, self.curves, strict=True):
            low, high = curve.band_at(self.horizons)
            columns = {
                "group": group,
                "time": self.horizons,
                "predicted": predicted,
                "observed": curve.at(self.horizons),
                "low": low,
                "high": high,
                "at_risk": curve.at_risk_at(self.horizons),
            }
            frames.append(pd.DataFrame(columns))
        frame = pd.concat(frames, ignore_index=True)
        if self.competing:
            frame[["predicted", "observed", "low", "high"]] = (
                1 - frame[["predicted", "observed", "high", "low"]].to_numpy()
            )
        return frame


@dataclass(frozen=True, eq=False)
class Reliability:
    """A ``GroupCalibration`` with its sampling noise.

    ``noise`` has shape ``(groups, horizons, resamples)``: the deviation of predicted minus observed survival from
    its value in the sample. It approximates the differences that a true model would show.
    """

    groups: GroupCalibration
    noise: np.ndarray

    @property
    def gap(self) -> float:
        """The calibration error: the mean absolute difference between predicted and observed survival."""
        return self.groups.gap

    @property
    def chance_gap(self) -> float:
        """The calibration error that a true model would show on average, with this many patients."""
        return float(_compute_mean_absolute(self.noise, axis=None))

    @property
    def pvalue(self) -> float:
        """The fraction of resamples in which noise alone gives a calibration error this large.

        It is NaN if the groups average under 30 patients, since the bootstrap then understates the noise.
        """
        mean_group_size = np.mean([curve.at_risk[0] for curve in self.groups.curves])
        if mean_group_size < MIN_TEST_GROUP_SIZE or not self.chance_gap > 0:
            return np.nan
        null_errors = _compute_mean_absolute(self.noise, axis=(0, 1))
        return float((1 + (null_errors >= self.gap).sum()) / (1 + len(null_errors)))

    def by_group(self) -> pd.DataFrame:
        """Return each group's size and calibration errors. A positive ``bias`` means a prediction that is too high."""
        differences = pd.DataFrame(self.groups.predicted - self.groups.observed)
        columns = {
            "group": self.groups.groups,
            "patients": [curve.at_risk[0] for curve in self.groups.curves],
            "events": [curve.events.sum() for curve in self.groups.curves],
            "gap": differences.abs().mean(axis=1),
            "chance_gap": _compute_mean_absolute(self.noise, axis=(1, 2)),
            "bias": differences.mean(axis=1) * (-1 if self.groups.competing else 1),
        }
        return pd.DataFrame(columns)

    def to_frame(self) -> pd.DataFrame:
        """Return one row per group and horizon."""
        return self.groups.to_frame()


def compute_group_calibration(
    outcome: Outcome, survival: np.ndarray, horizons: np.ndarray, groups: Mapping[str, np.ndarray]
) -> GroupCalibration:
    """Compare ``survival`` (patients, horizons) with Kaplan-Meier in each non-empty group (a row mask)."""
    outcome = outcome.to_time_since_entry()
    is_complete = _find_complete_curves(survival)
    masks = {name: mask & is_complete for name, mask in groups.items() if (mask & is_complete).any()}
    predicted = np.array([outcome[mask].compute_mean(survival[mask]) for mask in masks.values()])
    curves = tuple(kaplan_meier(outcome[mask]) for mask in masks.values())
    return GroupCalibration(tuple(masks), horizons, predicted, curves)


def compute_reliability(
    outcome: Outcome,
    survival: np.ndarray,
    horizons: np.ndarray,
    groups: Mapping[str, np.ndarray],
    n_bootstrap: int = _DEFAULT_RESAMPLE_COUNT,
    random_state: int = 0,
) -> Reliability:
    """Run ``compute_group_calibration``, and bootstrap it within each group."""
    outcome = outcome.to_time_since_entry()
    is_complete = _find_complete_curves(survival)
    calibration = compute_group_calibration(outcome, survival, horizons, groups)
    generator = np.random.default_rng(random_state)
    # Subsampling rows would split a resampling unit.
    max_rows = _MAX_RESAMPLED_ROWS if outcome.cluster is None and outcome.subject is None else None
    noise = []
    for name, observed in zip(calibration.groups, calibration.observed, strict=True):
        group_rows = np.flatnonzero(groups[name] & is_complete)
        rows = generator.permutation(group_rows)[:max_rows]
        seed = int(generator.integers(2**31))
        deviations = _compute_bootstrap_deviations(outcome[rows], survival[rows], horizons, n_bootstrap, seed)
        # Sampling error is inversely proportional to the square root of the number of patients.
        deviations = deviations * np.sqrt(len(rows) / len(group_rows))
        noise.append(np.where(np.isnan(observed)[:, None], np.nan, deviations))
    return Reliability(calibration, np.array(noise, dtype=np.float32))


def split_into_tertiles(risk: np.ndarray, outcome: Outcome | None = None) -> dict[str, np.ndarray]:
    """Return a mask for each tertile of ``risk``, under the weights of ``outcome``. Ties stay in one group."""
    levels = [1 / 3, 2 / 3]
    cut_points = np.quantile(risk, levels) if outcome is None else outcome.compute_quantiles(risk, levels)
    tertiles = np.searchsorted(cut_points, risk, side="left")
    return {label: tertiles == index for index, label in enumerate(TERTILE_LABELS)}


def risk_thirds(
    time: ArrayLike, event: ArrayLike, risk: ArrayLike, survival: ArrayLike, horizons: ArrayLike
) -> GroupCalibration:
    """Compare predicted with observed survival in the tertiles of ``risk``.

    Parameters
    ----------
    time, event : array-like of shape (patients,)
        The end of follow-up, and whether it was an event.
    risk : array-like of shape (patients,)
        Higher means an earlier event. Equal risks stay in one tertile.
    survival : array-like of shape (patients, horizons)
        Predicted survival probabilities.
    horizons : array-like
        The times of the columns of ``survival``.

    Returns
    -------
    GroupCalibration
    """
    outcome, survival, horizons = _check_inputs(time, event, survival, horizons)
    groups = split_into_tertiles(check_numbers(risk, "risk", len(outcome)))
    return compute_group_calibration(outcome, survival, horizons, groups)


def thirds_reliability(
    time: ArrayLike,
    event: ArrayLike,
    risk: ArrayLike,
    survival: ArrayLike,
    horizons: ArrayLike,
    **options: Any,
) -> Reliability:
    """Compute ``risk_thirds``, with the calibration error that chance alone would give.

    Parameters
    ----------
    time, event, risk, survival, horizons : array-like
        As for ``risk_thirds``.
    **options
        ``n_bootstrap``, the number of resamples (400), and ``random_state``, their seed (0).

    Returns
    -------
    Reliability
    """
    outcome, survival, horizons = _check_inputs(time, event, survival, horizons)
    groups = split_into_tertiles(check_numbers(risk, "risk", len(outcome)))
    return compute_reliability(outcome, survival, horizons, groups, **options)


def group_reliability(
    time: ArrayLike,
    event: ArrayLike,
    survival: ArrayLike,
    horizons: ArrayLike,
    groups: Mapping[str, ArrayLike],
    **options: Any,
) -> Reliability:
    """Compute what ``thirds_reliability`` does, in any groups.

    Parameters
    ----------
    time, event, survival, horizons : array-like
        As for ``risk_thirds``.
    groups : mapping of str to array-like of shape (patients,)
        A boolean mask for each group. Empty groups are omitted.
    **options
        ``n_bootstrap``, the number of resamples (400), and ``random_state``, their seed (0).

    Returns
    -------
    Reliability
    """
    outcome, survival, horizons = _check_inputs(time, event, survival, horizons)
    masks = {name: np.asarray(mask) for name, mask in groups.items()}
    is_valid = all(mask.dtype == bool and mask.shape == (len(outcome),) for mask in masks.values())
    if not (is_valid and any(mask.any() for mask in masks.values())):
        raise InputError(f"groups must be boolean masks of shape ({len(outcome)},), at least one not empty.")
    return compute_reliability(outcome, survival, horizons, masks, **options)


def _find_complete_curves(survival: np.ndarray) -> np.ndarray:
    """Return a mask that is false for a patient whose curve ends before another's does."""
    return ~np.isnan(survival[:, np.isfinite(survival).any(axis=0)]).any(axis=1)


def _check_inputs(
    time: ArrayLike, event: ArrayLike, survival: ArrayLike, horizons: ArrayLike
) -> tuple[Outcome, np.ndarray, np.ndarray]:
    outcome = Outcome.of(time, event)
    horizons = check_times(horizons, "horizons")
    if not len(outcome):
        raise InputError("There are no patients to score.")
    return outcome, check_probabilities(survival, "survival", (len(outcome), len(horizons))), horizons


def _compute_bootstrap_deviations(
    outcome: Outcome, survival: np.ndarray, horizons: np.ndarray, n_bootstrap: int, seed: int
) -> np.ndarray:
    """Compute each resample's change in predicted minus observed survival, shape ``(horizons, n_bootstrap)``."""

    def compute_difference(counts: np.ndarray) -> dict[str, np.ndarray]:
        table = RiskTable(outcome, counts)
        observed = 1 - table.incidence[np.searchsorted(table.times, horizons, side="right")]
        return {"difference": divide_or_nan(survival.T @ table.weights, table.at_risk[0]) - observed}

    draws = run_bootstrap(compute_difference, outcome, n_bootstrap, seed)["difference"]
    return draws[:, 1:] - draws[:, :1]


def _compute_mean_absolute(values: np.ndarray, axis: tuple[int, ...] | None) -> np.ndarray:
    totals = np.asarray(np.nansum(np.abs(values), axis=axis, dtype=np.float64))
    return divide_or_nan(totals, np.isfinite(values).sum(axis=axis))
