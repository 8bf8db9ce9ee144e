"""Models to compare with the one being validated."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np

from yatsurv_core.cohorts import Cohort
from yatsurv_core.exceptions import InputError
from yatsurv_core.models import CoxSurvival, fit_resamples
from yatsurv_core.models.predictors import Predictor, make_predictor
from yatsurv_core.notes import Note
from yatsurv_core.survival import Forecast

REFITTED_COX = "Cox refitted here"

# Each fit then has four fifths of the patients, and five fits are quick.
_COX_FOLD_COUNT = 5
# With fewer, a fold's Cox model seldom converges.
_MIN_EVENTS_PER_VARIABLE = 2


def prepare_comparators(
    models: Mapping[str, Any], reference_label: str, prepare: Callable[[Any], Predictor]
) -> dict[str, Predictor]:
    """Apply ``prepare`` to each of ``models``, naming the comparator in any ``InputError``."""
    comparators = {}
    for name, model in models.items():
        label = f"{name} (rival)" if name == reference_label else str(name)
        try:
            comparators[label] = prepare(model)
        except InputError as error:
            raise InputError(f"The comparator {name} cannot be used. {error}") from None
    return comparators


def make_comparator_warnings(comparators: Mapping[str, Predictor], cohort: Cohort) -> list[Note]:
    """Return a warning for each comparator that may have been trained on these patients."""
    sentences = []
    for name, comparator in comparators.items():
        overlap = comparator.classify_overlap(cohort)
        if overlap == "unknown":
            sentences.append(f"It is not known whether these patients trained the comparator {name}.")
        elif overlap != "none":
            sentences.append(
                f"The comparator {name} was trained on these patients, so its performance is apparent."
            )
    return [Note("caution", sentence) for sentence in sentences]


def cross_validate_cox(cohort: Cohort, columns: list[Hashable], horizon: float) -> Forecast | None:
    """Return out-of-fold forecasts of a Cox model of ``columns``, or None if events or follow-up are too few."""
    outcome = cohort.outcome
    event_count = outcome.to_time_since_entry().censor_at(horizon).event.sum()
    if not columns or event_count < max(2 * _COX_FOLD_COUNT, _MIN_EVENTS_PER_VARIABLE * len(columns)):
        return None
    strata = [outcome.stratified_by] if outcome.stratified_by else []
    X = cohort.X[list(dict.fromkeys([*columns, *strata]))]
    folds = outcome.assign_folds(_COX_FOLD_COUNT, np.random.default_rng(0))
    test_masks = [folds == fold for fold in np.unique(folds)]
    fits = fit_resamples(
        lambda rows, _: make_predictor(CoxSurvival().fit(X.iloc[rows], cohort.y[rows]), X),
        lambda index: np.flatnonzero(~test_masks[index]),
        len(test_masks),
    )
    if fits.errors:
        return None

    times = np.array([horizon])
    hazard = np.empty((len(cohort), 1))
    is_early = np.zeros(len(cohort), dtype=bool)
    for cox, is_test in zip(fits.models.values(), test_masks, strict=True):
        entry = outcome[is_test].entry
        try:
            hazard[is_test] = cox.forecast(X[is_test], times, entry).cumulative_hazard
        except InputError:
            return None
        if entry is not None:
            is_early[is_test] = entry < cox.get_min_entry(X[is_test])
    if not np.isfinite(hazard[~is_early]).all():
        return None
    return Forecast(times, hazard, np.nan_to_num(hazard[:, 0]))


def fit_cox_comparator(predictor: Predictor, cohort: Cohort) -> dict[str, Predictor]:
    """Return a Cox model of the same patients and covariates, by its label.

    The result is empty if ``predictor`` is itself a Cox model, or if the fit fails.
    """
    if predictor.get_estimator(CoxSurvival) is not None:
        return {}
    try:
        cox = CoxSurvival().fit(cohort.X[predictor.feature_names], cohort.y)
        return {"Cox": make_predictor(cox, cohort.X)}
    except InputError:
        return {}
