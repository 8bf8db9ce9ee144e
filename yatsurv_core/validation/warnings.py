"""Warnings that limit the interpretation of a validation."""

from collections.abc import Iterable

import numpy as np

from yatsurv_core.cohorts import Cohort, format_leak_warnings
from yatsurv_core.inference import find_ph_violations
from yatsurv_core.models import SurvivalModel, pair_causes
from yatsurv_core.models.predictors import Predictor
from yatsurv_core.notes import Note
from yatsurv_core.survival import WEIGHTS, Forecast, Outcome, kaplan_meier

from .refits import Refits
from .resampling import select_validation_method

# The usual minimum for an external validation (Collins et al. 2016).
_MIN_EVENTS = 100
# Any metric is unstable with fewer controls.
_MIN_CONTROLS = 10
# So is one with fewer controls than this, if censoring gives each a weight of `_LARGE_CONTROL_WEIGHT` or more.
_MIN_WEIGHTED_CONTROLS = 50
_LARGE_CONTROL_WEIGHT = 5
# The cluster bootstrap is known to undercover with fewer.
_MIN_CLUSTERS = 20

_APPARENT = "so this is apparent performance, which is optimistically biased."
_UNKNOWN_OVERLAP = (
    "It is not known whether these patients trained the model. "
    "If they did, the figures are optimistically biased."
)
OVERLAP_NOTES = {
    "all": [Note("apparent", f"These are the patients the model was trained on, {_APPARENT}")],
    "part": [Note("apparent", f"Many of these patients trained the model, {_APPARENT}")],
    "baseline": [Note("apparent", f"The model was recalibrated on these patients, {_APPARENT}")],
    "unknown": [Note("caution", _UNKNOWN_OVERLAP)],
    "none": [],
}


def has_unrepeated_edits(refits: Refits) -> bool:
    """Return whether the model has edits, for any cause, that its refits lack."""
    return refits.original.has_edits and not refits.updates_only


def make_refit_warnings(refits: Refits) -> list[Note]:
    """Return warnings about what an internal validation does not correct for."""
    original = refits.original
    sentences = []
    if has_unrepeated_edits(refits):
        sentences.append(
            "Refits repeat the training but not the edits, so the corrected figures do not allow for choosing "
            "those. Under folds or centres they are the unedited model's."
        )
    if refits.method == "bootstrap" and (
        original.provenance is None or select_validation_method(original, refits.cohort) != "bootstrap"
    ):
        sentences.append(
            "The bootstrap is optimistically biased for a model that is flexible for its number of events, "
            "as this may be. Use folds."
        )
    if original.has_fixed_teacher and not refits.updates_only:
        sentences.append(
            "Refits keep the teacher unchanged. If it was trained on these patients, the figures for its twin "
            "are optimistically biased."
        )
    if failure_count := refits.count - len(refits.models):
        sentences.append(f"{failure_count} of the {refits.count} refits failed, and are left out.")
    return [Note("caution", sentence) for sentence in sentences]


def make_cohort_warnings(
    predictor: Predictor, comparators: Iterable[Predictor], cohort: Cohort, horizon: float
) -> list[Note]:
    """Return warnings about the cohort's design, size and units, and about leakage in columns that a model reads."""
    outcome = cohort.outcome.align_to_horizons(horizon)
    sentences = _describe_design_differences(predictor, cohort)
    if evidence := predictor.find_time_unit_evidence(cohort):
        sentences.append(f"Check the time unit. {evidence}")
    event_count = int(outcome.censor_at(horizon).event.sum())
    if event_count < _MIN_EVENTS:
        sentences.append(
            f"Events by the horizon: {event_count}. Below about {_MIN_EVENTS}, estimates are imprecise."
        )
    sentences.append(_describe_control_shortfall(outcome, horizon))
    sentences += predictor.describe_new_data(cohort.X)

    # Precomputed predictions may have used any column.
    used_columns = {name for model in (predictor, *comparators) for name in model.feature_names or cohort.X}
    leaks = {name: reason for name, reason in cohort.kept_leaks.items() if name in used_columns}
    # A cohort's other warnings can quote rows, which a report must not.
    cohort_warnings = cohort.warnings if cohort.as_published else format_leak_warnings(leaks)
    return [
        *(Note("caution", sentence) for sentence in sentences if sentence),
        *(Note("cohort", warning) for warning in cohort_warnings),
    ]


def describe_changed_event(model: SurvivalModel, cohort: Cohort) -> list[Note]:
    """Return a note if the cohort's event of interest is a competing cause in ``model``."""
    if pair_causes(model, cohort)[1] == 1:
        return []
    text = (
        f"These figures are for '{cohort.causes[0]}', this cohort's event of interest, which is a competing "
        "cause in the model as it was given."
    )
    return [Note("caution", text)]


def find_model_ph_violations(predictor: Predictor, cohort: Cohort, forecast: Forecast) -> tuple[str, ...]:
    """For a model that assumes proportional hazards, return the variables whose effect clearly changes with time."""
    if (
        not predictor.is_proportional
        or forecast.unavailable_reason
        or predictor.stratified_by != cohort.outcome.stratified_by
    ):
        return ()
    if predictor.provenance:
        X = predictor.select_covariates(cohort.X)
    else:
        # An external model that is given unnamed columns matches them by position.
        X = cohort.X[[name for name in predictor.covariate_names if name in cohort.X]]
    return find_ph_violations(cohort, X, forecast.risk)


def _describe_design_differences(predictor: Predictor, cohort: Cohort) -> list[str]:
    """Describe where the study designs of the model and of ``cohort`` differ, or limit the validation."""
    outcome = cohort.outcome
    provenance = predictor.provenance
    model_ignores_competing = provenance is not None and provenance.ignores_competing_event
    sentences = []
    if not outcome.has_competing_events:
        if cohort.ignores_competing_event or model_ignores_competing:
            sentences.append("All probabilities ignore the competing event, which is treated as censoring.")
        if provenance and (
            predictor.has_competing_risks or cohort.ignores_competing_event != model_ignores_competing
        ):
            sentences.append(
                "Only one of the two cohorts has a competing event. Check that both mean the same outcome."
            )
    elif not predictor.has_competing_risks:
        sentences.append(
            "The observed risk is a cumulative incidence. A model that treats the competing event as censoring "
            "will overstate it."
        )
    if WEIGHTS in predictor.design and outcome.weight is None:
        sentences.append("The model was fitted with case weights, but these patients have none.")
    if outcome.cluster is not None:
        cluster_count = len(np.unique(outcome.cluster))
        if cluster_count < _MIN_CLUSTERS:
            sentences.append(f"Intervals resample only {cluster_count} clusters, and may be too narrow.")
    return sentences


def _describe_control_shortfall(outcome: Outcome, horizon: float) -> str:
    """Describe too few patients being event-free at ``horizon``, or return "" if there are enough."""
    control_count = int((outcome.time > horizon).sum())
    opening = f"Patients followed to the horizon without an event: {control_count}."
    advice = "An earlier horizon would be more reliable."
    if 0 < control_count < _MIN_WEIGHTED_CONTROLS:
        weight = len(outcome) * float(kaplan_meier(outcome.merge_causes()).at(horizon)) / control_count
        if weight >= _LARGE_CONTROL_WEIGHT:
            return (
                f"{opening} Each stands for about {weight:,.0f} patients, so the AUC and the Brier scores rest on "
                f"these few, and their intervals may be too narrow. {advice}"
            )
    return f"{opening} {advice}" if control_count < _MIN_CONTROLS else ""
