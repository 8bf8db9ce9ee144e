"""Calibration of a model's survival curves over the whole of follow-up."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from yatsurv_core.cohorts import Cohort, format_value
from yatsurv_core.exceptions import InputError
from yatsurv_core.metrics import (
    DCalibration,
    Reliability,
    compute_reliability,
    d_calibration,
    split_into_tertiles,
)
from yatsurv_core.models.predictors import ModelPredictor, PrecomputedPredictions, Predictor, make_predictor
from yatsurv_core.survival import ENTRY, STRATA, Forecast, select_trial_horizons

from .subgroups import choose_subgroups, is_split_into_tertiles, make_subgroup_masks

# With fewer, one patient moves the observed curve by over ten percentage points.
MIN_GROUP_SIZE = 10

# Fewer events cannot give three curves a step or two each.
_MIN_EVENTS = 5
# Bonferroni's correction for two tests.
_ALPHA = 0.05 / 2
# About one paragraph.
_MAX_LISTED_LEVELS = 30


@dataclass(frozen=True, eq=False)
class Calibration:
    """One model on one cohort: the reliability of its risk tertiles (``thirds``), and its D-calibration."""

    thirds: Reliability
    distribution: DCalibration

    @property
    def has_distribution(self) -> bool:
        """False where the design or the model rules D-calibration out. ``distribution.reason`` then says why."""
        return bool(np.isfinite(self.distribution.events).all())

    def verdict(self, name: str = "The model") -> str:
        """Describe both tests of the model called ``name``. Each is at 0.025, since either can reject."""
        curves = "cumulative incidence" if self.thirds.groups.competing else "survival"
        opening = (
            f"{name}'s {curves} curves miss by {100 * self.thirds.gap:.1f} percentage points on average, "
            f"where chance alone would give {100 * self.thirds.chance_gap:.1f}."
        )
        pvalues = {"that calibration error": self.thirds.pvalue, "D-calibration": self.distribution.pvalue}
        rejections = [
            f"{test} ({_format_pvalue(pvalue)})" for test, pvalue in pvalues.items() if pvalue < _ALPHA
        ]
        if rejections:
            return f"{opening} There is evidence of miscalibration from {' and '.join(rejections)}."
        if np.isfinite(self.thirds.pvalue) and np.isnan(self.distribution.statistic):
            return f"{opening} That calibration error shows no clear miscalibration."
        if not self.has_distribution:
            return f"{opening} These patients are too few to test that calibration error."
        if np.isnan(list(pvalues.values())).any():
            return f"{opening} These patients are too few for both tests to be run."
        return f"{opening} Neither that calibration error nor D-calibration shows clear miscalibration."

    def to_frame(self) -> pd.DataFrame:
        """Return one row. ``thirds`` and ``distribution`` have their own tables."""
        row = {
            "gap": self.thirds.gap,
            "chance_gap": self.thirds.chance_gap,
            "gap_pvalue": self.thirds.pvalue,
            "d_statistic": self.distribution.statistic,
            "d_pvalue": self.distribution.pvalue,
        }
        return pd.DataFrame([row])


def describe_calibration_shortfall(cohort: Cohort) -> str:
    """Describe why ``cohort`` is too small to assess calibration, or return "" if it is not."""
    if len(cohort) >= 3 * MIN_GROUP_SIZE and cohort.event.sum() >= _MIN_EVENTS:
        return ""
    return (
        f"Calibration needs at least {3 * MIN_GROUP_SIZE} held-out patients and {_MIN_EVENTS} events, to draw a "
        f"curve for each tertile. There are {len(cohort):,} patients and {cohort.event.sum():,} events."
    )


def assess_calibration(model: Any, cohort: Cohort, *, random_state: int = 0) -> Calibration:
    """Compute the reliability of the risk tertiles at the trial's horizons, and D-calibration.

    Parameters
    ----------
    model : any fitted model with curves, a function, or predictions at stated times
    cohort : Cohort
        Patients that the model has not seen. For D-calibration, follow-up past the model's own ends there.
    random_state : int
        Seeds the resamples that estimate the calibration error expected by chance.

    Returns
    -------
    Calibration
    """
    predictor = _prepare_predictor(model, cohort)
    forecast = _forecast_at_horizons(predictor, cohort)
    risk = np.nan_to_num(forecast.final_score) if forecast.has_row_baselines else forecast.risk
    masks = split_into_tertiles(risk, cohort.outcome)
    reliability = compute_reliability(
        cohort.outcome, forecast.survival(), forecast.times, masks, random_state=random_state
    )
    return Calibration(reliability, _compute_d_calibration(predictor, cohort))


def subgroup_calibration(
    model: Any, cohort: Cohort, covariate: Hashable, *, random_state: int = 0
) -> Reliability:
    """Compare predicted with observed survival, or cumulative incidence, within subgroups.

    Parameters
    ----------
    model, cohort, random_state
        As in ``assess_calibration``.
    covariate : column of ``cohort.X``
        Each of its levels is a group, or each tertile of a number. Levels beyond the six most frequent are pooled
        into a group that lists them. Groups under ten are left out.

    Returns
    -------
    Reliability
    """
    (column,) = choose_subgroups(cohort, [covariate])
    masks = {
        name: mask
        for name, mask in make_subgroup_masks(cohort.X[column]).items()
        if mask.sum() >= MIN_GROUP_SIZE
    }
    forecast = _forecast_at_horizons(_prepare_predictor(model, cohort), cohort)
    if not masks:
        raise InputError(
            f"No subgroup of '{covariate}' has {MIN_GROUP_SIZE} patients. Choose another covariate."
        )
    return compute_reliability(
        cohort.outcome, forecast.survival(), forecast.times, masks, random_state=random_state
    )


def describe_subgroups(cohort: Cohort, covariate: Hashable) -> list[str]:
    """Return sentences on the levels that ``subgroup_calibration`` pools, and on the groups that it leaves out."""
    values = cohort.X[covariate]
    sentences = []
    for name, mask in make_subgroup_masks(values).items():
        if mask.sum() < MIN_GROUP_SIZE:
            sentences.append(f"Left out, with {mask.sum()} of the {MIN_GROUP_SIZE} patients needed: {name}.")
        elif not is_split_into_tertiles(values) and values[mask].nunique() > 1:
            levels = sorted(f"'{format_value(level)}'" for level in values[mask].drop_duplicates())
            omitted_count = len(levels) - _MAX_LISTED_LEVELS
            suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
            sentences.append(
                f"The {len(levels):,} least frequent levels are pooled into one panel of {mask.sum():,} patients, "
                f"where their errors can cancel: {', '.join(levels[:_MAX_LISTED_LEVELS])}{suffix}."
            )
    return sentences


def _prepare_predictor(model: Any, cohort: Cohort) -> Predictor:
    predictor = make_predictor(model, cohort.X).match_causes(cohort)
    if reason := describe_calibration_shortfall(cohort) or predictor.unavailable_reason:
        raise InputError(reason)
    return predictor


def _forecast_at_horizons(predictor: Predictor, cohort: Cohort) -> Forecast:
    horizons = select_trial_horizons(cohort.outcome, follow_up=predictor.get_usable_follow_up(cohort))
    times = predictor.times if isinstance(predictor, PrecomputedPredictions) else horizons
    return predictor.forecast(cohort.X, times, cohort.outcome.entry)


def _compute_d_calibration(predictor: Predictor, cohort: Cohort) -> DCalibration:
    unsupported_designs = [design for design in cohort.outcome.design if design not in (ENTRY, STRATA)]
    if unsupported_designs:
        return _make_unavailable_result(f"does not allow for {' or '.join(unsupported_designs)}")
    if not isinstance(predictor, ModelPredictor):
        return _make_unavailable_result("needs whole curves")
    max_time = predictor.get_max_prediction_time(cohort.X)
    entry = cohort.outcome.entry
    time = np.minimum(cohort.time, max_time)
    encoded = predictor.encode(predictor.select_columns(cohort.X))
    keep_mask = np.ones(len(time), bool) if entry is None else entry < max_time
    row_times = np.column_stack([np.nextafter(time, 0), time])[keep_mask]
    start = None if entry is None else entry[keep_mask]
    hazard = predictor.predict_hazard_between(encoded[keep_mask], start, row_times)
    # The hazard is NaN for an entry before the model's first supported time.
    is_supported = np.isfinite(hazard[:, 1])
    keep_mask[keep_mask] = is_supported
    survival_before, survival = np.exp(-hazard[is_supported]).T
    event = (cohort.event & (cohort.time <= max_time))[keep_mask]
    return d_calibration(event, survival, survival_before=np.where(time[keep_mask] > 0, survival_before, 1.0))


def _make_unavailable_result(reason: str) -> DCalibration:
    missing_counts = np.full(10, np.nan)
    return DCalibration(missing_counts, missing_counts, np.nan, np.nan, f"D-calibration {reason}.")


def _format_pvalue(pvalue: float) -> str:
    return "p < 0.005" if pvalue < 0.005 else f"p = {pvalue:.3f}"
