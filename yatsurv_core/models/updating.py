"""Recalibrate a model for a new population without training it again (Steyerberg et al. 2004)."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd

from yatsurv_core.cohorts import Cohort, normalize_name
from yatsurv_core.exceptions import InputError
from yatsurv_core.survival import DESIGNS, ENTRY, MIN_SLOPE, STRATA, Outcome, fit_cox_slope

from .base import SurvivalModel
from .cause_matching import group_causes_for_update, name_updated_causes
from .designs import check_stratum_sizes, check_training_data
from .fingerprint import Fingerprint
from .new_data import check_new_cohort
from .proportional import ProportionalHazardsModel
from .provenance import Update, get_current_date


def updated[Model: SurvivalModel](
    model: Model,
    cohort: Cohort,
    *,
    slope: bool = False,
    same_time_unit: bool = False,
    same_units: bool = False,
) -> Model:
    """Return a copy of ``model`` with its baseline hazard estimated on ``cohort``, for each cause.

    Causes and strata are matched by name, and the model keeps its event of interest. A cohort whose levels, units
    or design would bias the baseline hazard raises ``InputError``.

    Parameters
    ----------
    model : a fitted model with a baseline hazard
        Any model of this library but the forest, the Weibull model and a single ``KernelSurvivalSVM``.
    cohort : Cohort
        The new population. Validating on it afterwards is apparent performance, unless ``internal`` is asked for.
    slope : bool
        First multiply the log-risk by its Cox coefficient there. A Yat model stays an exact sum.
    same_time_unit, same_units : bool
        Confirm that the times, or the covariates, are in the model's units although they look different.

    Returns
    -------
    The same kind of model, with the update recorded in ``provenance_.updates``.

    Examples
    --------
    >>> from yatsurv_core import CoxSurvival, load_cohort
    >>> cohort = load_cohort("gbsg2")
    >>> model = CoxSurvival().fit(cohort.X[:300], cohort.y[:300])
    >>> updated(model, cohort.subset(slice(300, None)), slope=True).provenance_.updates[0].patients
    386
    """
    if not can_update(model):
        raise InputError(
            f"The {model._display_name} model has no baseline hazard to update. Fit it again instead."
        )
    check_new_cohort(model, cohort, same_units=same_units, same_time_unit=same_time_unit, for_update=True)
    check_stratum_sizes(_merge_stratum_spellings(model, cohort).outcome)
    return recalibrate_model(model, cohort, slope=slope)


def can_update(model: SurvivalModel) -> bool:
    """Return whether ``updated`` accepts this kind of model."""
    return isinstance(model, ProportionalHazardsModel)


def recalibrate_model[Model: SurvivalModel](model: Model, cohort: Cohort, *, slope: bool = False) -> Model:
    """Apply ``updated`` without its check of new data, as for a resample of a cohort that has passed it."""
    assert isinstance(model, ProportionalHazardsModel)
    cause_groups = group_causes_for_update(model, cohort)
    cohort = _merge_stratum_spellings(model, cohort)
    check_training_data(cohort.X, cohort.for_cause(cause_groups[1][0]).y, None)
    outcome = cohort.outcome
    origin = model.provenance_
    # Entry and strata shape the baseline hazard, and so decide what a prediction needs.
    design = tuple(
        name for name in DESIGNS if name in (outcome if name in (ENTRY, STRATA) else origin).design
    )
    encoded = model.encode(cohort.X)
    cause_models = {}
    slopes = []
    for cause, cause_model in {1: model, **model.cause_models_}.items():
        competing_outcome = _select_events(outcome, cause_groups[cause])
        cause_outcome = competing_outcome.censor_competing_events()
        if slope:
            slopes.append(fit_cox_slope(cause_model._predict_risk(encoded), cause_outcome))
            if cause == 1 and slopes[0] == MIN_SLOPE:
                raise InputError(
                    f"Cannot update with a new slope: the calibration slope on cohort '{cohort.name}' is not "
                    "positive. Check how the event and the covariates are coded, or fit the model again."
                )
        new_model = cause_model._copy_scaled(slopes[-1]) if slope else copy.copy(cause_model)
        new_model.baseline_ = new_model._estimate_baseline(
            competing_outcome, new_model._predict_risk(encoded)
        )
        new_model.unique_times_ = np.unique([0.0, *new_model.baseline_.times, new_model.baseline_.follow_up])
        fingerprint = Fingerprint.from_hashes(model._hash_encoded_rows(encoded, cause_outcome))
        new_model.training_ = replace(new_model.training_, baseline_rows=fingerprint)
        new_model.provenance_ = replace(
            new_model.provenance_, design=design, stratified_by=outcome.stratified_by
        )
        cause_models[cause] = new_model
    event_count = int(np.isin(outcome.cause, cause_groups[1]).sum())
    result = cause_models.pop(1)
    result.cause_models_ = cause_models
    result.provenance_ = replace(
        result.provenance_,
        causes=name_updated_causes(model, cohort, cause_groups),
        updates=(
            *origin.updates,
            Update(get_current_date(), cohort.name, len(outcome), event_count, tuple(slopes)),
        ),
        ignores_competing_event=origin.ignores_competing_event or cohort.ignores_competing_event,
    )
    return result


def _select_events(outcome: Outcome, causes: list[int]) -> Outcome:
    """Return the outcome in which ``causes`` together are the event of interest, and all others compete."""
    merged = np.where(np.isin(outcome.cause, causes[1:]), causes[0], outcome.cause).astype(np.int8)
    return replace(outcome, cause=merged).for_cause(causes[0])


def _merge_stratum_spellings(model: SurvivalModel, cohort: Cohort) -> Cohort:
    """Give each stratum one label, the model's if it has one. A file read ``like`` a model keeps every spelling."""
    strata = model.strata_
    outcome = cohort.outcome
    if strata is None or outcome.stratified_by != strata.name:
        return cohort
    is_spelling_significant = len(set(map(normalize_name, strata.levels))) < len(strata.levels)
    first_spellings: dict[str, str] = {}
    labels = []
    for label, code in zip(outcome.strata, strata.get_codes(pd.Series(outcome.strata)), strict=True):
        if code >= 0:
            labels.append(str(strata.levels[code]))
        elif is_spelling_significant:
            labels.append(label)
        else:
            labels.append(first_spellings.setdefault(normalize_name(label), label))
    patient_labels = pd.Series(np.array(labels)[outcome.stratum], name=strata.name)
    return replace(cohort, y=outcome.with_design(strata=patient_labels).to_array())
