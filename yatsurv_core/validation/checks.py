"""Preconditions of a validation, and its default horizon."""

from numbers import Real
from typing import Any

import numpy as np

from yatsurv_core.cohorts import UNITS_PER_YEAR, Cohort, make_unit_key
from yatsurv_core.exceptions import InputError
from yatsurv_core.models import describe_min_entry
from yatsurv_core.models.predictors import Predictor, check_direction, make_predictor

# One patient for each of ten folds; and a second event, for the refits that leave out the first.
_MIN_REFIT_PATIENTS = 10
_MIN_REFIT_EVENTS = 2


def get_time_unit(predictor: Predictor, cohort: Cohort) -> str | None:
    """Return the model's time unit, or else the cohort's."""
    return predictor.time_unit or cohort.time_unit


def prepare_predictor(
    model: Any, cohort: Cohort, horizon: float, *, same_time_unit: bool = True, same_units: bool = True
) -> Predictor:
    """Return ``model`` as a predictor of the cohort's event, once every check here has passed."""
    if isinstance(horizon, bool) or not (isinstance(horizon, Real) and 0 < horizon < np.inf):
        raise InputError(f"The horizon must be a time above 0, not {horizon!r}.")
    check_has_events(cohort)
    predictor = make_predictor(model, cohort.X, horizon=horizon).match_causes(cohort)
    predictor.check_cohort(cohort, same_time_unit=same_time_unit, same_units=same_units)
    check_entries(predictor, cohort)
    check_horizon(predictor, cohort, horizon)
    check_direction(predictor, cohort)
    return predictor


def flag_early_entries(predictor: Predictor, cohort: Cohort) -> np.ndarray:
    """Flag the patients who entered before the earliest entry that ``predictor`` supports."""
    if cohort.outcome.entry is None:
        return np.zeros(len(cohort), dtype=bool)
    return cohort.outcome.entry < predictor.get_min_entry(cohort.X)


def check_entries(predictor: Predictor, cohort: Cohort) -> None:
    """Reject a cohort in which ``predictor`` supports no patient's entry."""
    if flag_early_entries(predictor, cohort).all():
        raise InputError(
            "Every patient entered before the model's curves start, at "
            f"{describe_min_entry(predictor.get_min_entry(cohort.X))}. Check that the entry is on the "
            "model's time scale, or update the model for these patients."
        )


def check_has_events(cohort: Cohort) -> None:
    """Reject a cohort that is empty or has no event of interest, for which no horizon can be validated."""
    if not cohort.event.any():
        event = f"the event '{cohort.causes[0]}'" if cohort.causes else "an event"
        raise InputError(
            f"No patient has {event} among the {len(cohort):,} given, so there is nothing to validate. Check the "
            "event column, or use more patients."
        )


def describe_refit_shortfall(cohort: Cohort, horizon: float) -> str:
    """Describe why ``cohort`` is too small for internal validation, or return "" if it is not."""
    event_count = int(cohort.outcome.to_time_since_entry().censor_at(horizon).event.sum())
    if len(cohort) >= _MIN_REFIT_PATIENTS and event_count >= _MIN_REFIT_EVENTS:
        return ""
    return (
        f"Internal validation needs {_MIN_REFIT_PATIENTS} patients and {_MIN_REFIT_EVENTS} events by the horizon, "
        f"and this cohort has {len(cohort):,} and {event_count:,}."
    )


def check_horizon(predictor: Predictor, cohort: Cohort, horizon: float) -> None:
    """Reject a ``horizon`` past the model's or the cohort's follow-up, or before the first event."""
    unit = f" {get_time_unit(predictor, cohort) or ''}".rstrip()
    time = cohort.outcome.align_to_horizons(horizon).time
    follow_up_ends = {
        "the model's training": predictor.get_usable_follow_up(cohort),
        "this cohort's": time.max(),
    }
    for source, end in follow_up_ends.items():
        if horizon > end:
            raise InputError(
                f"The horizon, {horizon:.10g}, is past the end of {source} follow-up at {end:.10g}{unit}. "
                "Choose an earlier horizon, in the time unit of the data."
            )
    first_event_time = time[cohort.event].min()
    if first_event_time > horizon:
        raise InputError(
            f"No patient has an event by the horizon, {horizon:g}{unit}. The first is at "
            f"{first_event_time:g}{unit}: choose a later horizon."
        )


def check_remaining_events(cohort: Cohort, has_prediction: np.ndarray, horizon: float) -> None:
    """Reject a cohort with no event by ``horizon`` among the patients who have a prediction."""
    if not cohort.outcome.to_time_since_entry().censor_at(horizon).event[has_prediction].any():
        raise InputError(
            f"Only {has_prediction.sum():,} of the {len(cohort):,} patients have a prediction at the horizon, "
            f"{horizon:g}, and none of them has an event by then. Choose another horizon, or use more patients."
        )


def choose_default_horizon(model: Any, cohort: Cohort) -> float:
    """Return a round time by which most events have happened and a quarter of the patients are still followed."""
    predictor = make_predictor(model, cohort.X)
    if not len(cohort):
        raise InputError(f"The cohort '{cohort.name}' has no patients from whom to choose a horizon.")
    time = cohort.outcome.to_time_since_entry().time
    # With no usable follow-up, any positive horizon gets the message that explains why.
    follow_up = min(predictor.get_usable_follow_up(cohort) or np.inf, time.max())
    event_times = time[cohort.event] if cohort.event.any() else time
    max_horizon = min(follow_up, max(np.quantile(time, 0.75), np.median(event_times)))
    year = UNITS_PER_YEAR.get(make_unit_key(get_time_unit(predictor, cohort)), np.inf)
    step = year if max_horizon >= year else 10 ** np.floor(np.log10(max(max_horizon, 1e-300)))
    candidates = step * np.array([1, 2, 3, 5])
    candidates = candidates[(candidates <= max_horizon) & (candidates >= event_times.min())]
    return float(candidates[-1] if len(candidates) else max_horizon)
