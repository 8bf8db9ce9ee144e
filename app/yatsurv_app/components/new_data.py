"""The confirmations that a page requests when new patients may not match a model."""

import hashlib

import pandas as pd
import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.state import Workspace
from yatsurv_core.cohorts import Cohort, ReadOptions, normalize_name
from yatsurv_core.models import SurvivalModel, find_model_event, pair_causes, rename_event
from yatsurv_core.models.predictors import Predictor


def render_units_confirmation(
    workspace: Workspace, predictor: Predictor, X: pd.DataFrame, *, for_update: bool = False
) -> bool:
    """Return ``same_units``, from a checkbox that is shown only if the covariates need it."""
    if not set(predictor.covariate_names) <= set(X):
        return False
    evidence = workspace.run_sync(predictor.find_unit_evidence, X, for_update=for_update)
    if not evidence:
        return False
    # A confirmation applies only to the values that it was given for.
    name = f"file.same-units-{hashlib.sha256(evidence.encode()).hexdigest()[:12]}"
    return controls.render_toggle(
        name, "These values are right, and in the model's units", widget=st.checkbox
    )


def render_time_unit_confirmation(workspace: Workspace, predictor: Predictor, cohort: Cohort) -> bool:
    """Return ``same_time_unit``, from a checkbox that is shown only if the times need it."""
    if predictor.training is None or not set(predictor.covariate_names) <= set(cohort.X):
        return False
    if not workspace.run_sync(predictor.find_time_unit_evidence, cohort):
        return False
    name = f"file.same-unit-{cohort.digest}-{predictor.training.digest}"
    return controls.render_toggle(name, "The time unit is the model's", widget=st.checkbox)


def render_event_select(workspace: Workspace, model: SurvivalModel, cohort: Cohort) -> Cohort:
    """Return ``cohort``, which was read ``like=model``, with the event to validate as its event of interest.

    The page stops here until the user has said which of the model's causes an unmatched event is.
    """
    causes = model.provenance_.causes
    if not (causes and cohort.causes):
        return cohort
    scope = f"file.{cohort.digest[:12]}-{model.training_.digest[:12]}"
    pairs = workspace.run_sync(pair_causes, model, cohort)
    if 1 not in pairs:
        event = cohort.causes[0]
        unmatched = [name for number, name in enumerate(causes, start=1) if number not in pairs.values()]
        label = escape_markdown(f"Which of the model's causes is “{event}”?")
        name = controls.render_select(
            f"{scope}-model-cause", label, unmatched, None, placeholder="Choose", width=360
        )
        if name is None:
            st.info(
                escape_markdown(f"The model has no cause named “{event}”. Choose its name, or another event.")
            )
            st.stop()
        return workspace.run_sync(rename_event, cohort, model, name)
    model_event = workspace.run_sync(find_model_event, model, cohort)
    if model_event in (None, 1):
        return cohort
    # The form starts from the training file's event, which is not that of a model saved for another cause.
    default = model_event if _has_training_event(model, cohort) else 1
    labels = {number: cohort.causes[number - 1] for number in pairs}
    cause = controls.render_select(f"{scope}-event", "Event to validate", labels, default, width=360)
    return cohort if cause == 1 else workspace.run_sync(cohort.for_cause, cause)


def _has_training_event(model: SurvivalModel, cohort: Cohort) -> bool:
    """Return whether the cohort's file was read with the same event values as the model's training file."""
    model_values = set(map(normalize_name, model.encoder_.reading.event_value))
    return model_values == set(map(normalize_name, ReadOptions.from_frame(cohort.X).event_value))
