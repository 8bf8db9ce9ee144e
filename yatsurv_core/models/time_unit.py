"""Check that a cohort's times are in the unit of a model's."""

import numpy as np
from scipy.special import rel_entr

from yatsurv_core.cohorts import Cohort, make_unit_key, sample_cohort
from yatsurv_core.exceptions import InputError
from yatsurv_core.survival import kaplan_meier

from .base import SurvivalModel
from .entry import list_supported_ranges

# Enough patients for a mean prediction to be good to a fraction of a point.
_SAMPLE_SIZE = 5000
# The nearest units, weeks and months, are 4.3 apart. Studies in one unit seldom differ threefold in both
# their median event time and their follow-up, and never 25-fold.
_MIN_RATIO = 2
_MIN_MEAN_RATIO = 3
_CONCLUSIVE_RATIO = 25
# Three standard errors, since a false alarm stops a validation.
_MIN_Z_SCORE = 3


def check_time_unit(model: SurvivalModel, cohort: Cohort, *, same_time_unit: bool) -> None:
    """Reject units that are named and differ, and unnamed ones that look different unless ``same_time_unit``."""
    model_unit = model.provenance_.time_unit
    if model_unit and cohort.time_unit:
        if make_unit_key(model_unit) != make_unit_key(cohort.time_unit):
            raise InputError(
                f"The time unit differs: the model was trained in {model_unit}, but this cohort's time is in "
                f"{cohort.time_unit}. Convert the time column to {model_unit}."
            )
    elif not same_time_unit and (evidence := find_time_unit_evidence(model, cohort)):
        target = f"the model's unit ({model_unit})" if model_unit else "the model's unit"
        raise InputError(
            f"The time unit looks different. {evidence} Convert the time column to {target}. If it is already "
            "the same, confirm that: tick the box on the page, or pass --same-time-unit or same_time_unit=True."
        )


def find_time_unit_evidence(model: SurvivalModel, cohort: Cohort) -> str:
    """Describe the evidence that the cohort's times are on another scale, or return "" if there is none.

    A shorter study also has earlier events and shorter follow-up, but its hazard agrees with the model's
    where both are known. A sicker cohort has another hazard, but about the same length of follow-up.
    """
    training = model.training_
    if not model._has_curves or not cohort.event.any():
        return ""
    median = float(np.median(cohort.time[cohort.event]))
    end = float(cohort.time.max())
    if not (median > 0 and training.median_event_time > 0):
        return ""
    direction = 1 if end > training.follow_up else -1
    ratios = np.array([median / training.median_event_time, end / training.follow_up]) ** direction
    if ratios.min() < _MIN_RATIO or ratios.prod() < _MIN_MEAN_RATIO**2:
        return ""
    # Where events come early, both curves soon level off at the same height, whatever the unit.
    times = np.array([min(median, training.median_event_time), np.quantile(cohort.time, 0.9)])
    times = np.minimum(times, model.unique_times_[-1])
    if not _do_hazards_differ(
        model, cohort, times, direction, is_conclusive=ratios.min() >= _CONCLUSIVE_RATIO
    ):
        return ""
    return (
        f"In training, the median event came at {training.median_event_time:.4g} and follow-up ended at "
        f"{training.follow_up:.5g}; here they are {median:.4g} and {end:.5g}."
    )


def _do_hazards_differ(
    model: SurvivalModel, cohort: Cohort, times: np.ndarray, direction: int, *, is_conclusive: bool
) -> bool:
    """Return whether the cohort's hazard by ``times`` differs as it would in another unit.

    ``direction`` is 1 if the cohort's times are the larger. ``is_conclusive`` skips the test against chance.
    """
    start = max(first_time for first_time, _ in list_supported_ranges(model))
    if cohort.outcome.entry is not None:
        start = max(start, float(cohort.outcome.entry.min()))
    if start > 0 and start >= times.max():
        # The model and the cohort share no period at risk.
        return True
    times = np.maximum(times, start)
    curve = kaplan_meier(cohort.outcome.merge_causes())
    observed = curve.at(times)
    if start > 0:
        observed = observed / max(float(curve.at(start)), 1e-6)
    survivals = np.clip([_predict_mean_survival(model, cohort, times, start), observed], 1e-6, 1 - 1e-6)
    expected_hazard, observed_hazard = -np.log(survivals)
    patient_counts = np.array([[model.training_.patients], [len(cohort)]])
    is_significant = _test_risk_difference(1 - survivals, patient_counts) | is_conclusive
    return bool((is_significant & ((expected_hazard / observed_hazard) ** direction >= 2)).any())


def _predict_mean_survival(
    model: SurvivalModel, cohort: Cohort, times: np.ndarray, start: float
) -> np.ndarray:
    X = sample_cohort(cohort, _SAMPLE_SIZE).X
    if strata := model.strata_:
        # An update may be for new strata, so each of their patients borrows one of the model's in turn.
        codes = strata.get_codes(X[strata.name]) if strata.name in X else np.full(len(X), -1)
        codes = np.where(codes < 0, np.arange(len(X)) % len(strata.levels), codes)
        X = X.assign(**{str(strata.name): np.array(strata.levels)[codes]})
    return np.nan_to_num(model.predict_survival(X, times, given=start or None)).mean(axis=0)


def _test_risk_difference(risks: np.ndarray, patient_counts: np.ndarray) -> np.ndarray:
    """Return, for each column of two groups' ``risks``, whether a likelihood-ratio test tells them apart."""
    pooled = (risks * patient_counts).sum(axis=0) / patient_counts.sum()
    deviance = 2 * patient_counts * (rel_entr(risks, pooled) + rel_entr(1 - risks, 1 - pooled))
    return deviance.sum(axis=0) > _MIN_Z_SCORE**2
