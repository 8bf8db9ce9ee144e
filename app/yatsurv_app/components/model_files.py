"""The selection, upload and download of one model."""

import hashlib
import re
from collections.abc import Sequence
from functools import partial
from pathlib import PurePath

import pandas as pd
import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.model_selection import find_unsupported_models, render_unsupported_models
from yatsurv_app.components.widgets import render_caption, render_download_button
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.state import ModelEntry, Session, Workspace, edits, get_cohort
from yatsurv_core.cohorts.datasets import COHORT_TITLES
from yatsurv_core.exceptions import InputError
from yatsurv_core.models import (
    SurvivalModel,
    check_saveable,
    deserialize_model,
    find_model_event,
    serialize_model,
)
from yatsurv_core.models.predictors import Predictor
from yatsurv_core.report import MAX_HORIZONS
from yatsurv_core.report.calculator import calculator
from yatsurv_core.serialization import MAX_FILE_BYTES, SUFFIX

MODEL_PARAMETER = "view.model"
"""The selected model, which the Validate and Predict pages share."""
TRAIN_ON_ALL_PARAMETER = "view.train-on-all"


def render_model_uploader(session: Session) -> None:
    """Render an uploader that selects its model and that model's event. An unreadable file changes nothing."""
    upload = st.file_uploader(
        "A saved model",
        key="model-file",
        on_change=partial(_load_uploaded_model, session),
        max_upload_size=MAX_FILE_BYTES // 10**6,
        help="From “Download model”, `yatsurv fit` or `model.save`. Opening it runs no code.",
    )
    message = st.session_state.get("model-error")
    if upload and message:
        st.error(escape_markdown(message))


def _load_uploaded_model(session: Session) -> None:
    st.session_state["model-error"] = ""
    upload = st.session_state["model-file"]
    if upload is None:
        return
    content = upload.getvalue()
    try:
        model = deserialize_model(content, upload.name)
    except InputError as error:
        message = str(error)
        if session.saved_model:
            message += f" The {session.saved_model.label} model is still loaded."
        st.session_state["model-error"] = message
        return
    name = f"saved-{hashlib.sha256(content).hexdigest()[:8]}"
    entry = ModelEntry.from_model(name, PurePath(upload.name).stem, model, pd.DataFrame())
    session.saved_model = entry
    changes: dict[str, str | None] = {MODEL_PARAMETER: name}
    cohort = get_cohort(session.cohort)
    if cohort.causes and not entry.find_incompatibility(cohort):
        cause = find_model_event(model, cohort)
        if cause:
            changes["cause"] = None if cause == 1 else str(cause)
    session.set_parameters(changes)


def render_model_select(workspace: Workspace, *, native_only: bool = False) -> ModelEntry:
    """Render the model selection, and stop the page until that model is fitted.

    With ``native_only``, models from other libraries and precomputed predictions are not listed.
    """
    session = workspace.session
    saved_model = session.saved_model
    user_models = dict(workspace.user_models)
    if saved_model:
        user_models[saved_model.name] = saved_model
    unsupported = find_unsupported_models(workspace, workspace.model_names)
    excluded = [name for name, entry in user_models.items() if native_only and not entry.predictor.provenance]
    uses_split = session.get_parameter(TRAIN_ON_ALL_PARAMETER) != "1"
    labels = {
        name: workspace.get_label(name, edited=uses_split or name in user_models)
        for name in workspace.model_names
        if name not in (*unsupported, *excluded)
    }
    if saved_model:
        labels.setdefault(saved_model.name, saved_model.label)
    with controls.render_row():
        default = next((name for name in labels if name in workspace.user_models), workspace.yat_name)
        name = controls.render_select(MODEL_PARAMETER, "Model", labels, default, width=260)
        train_on_all = name not in user_models and controls.render_toggle(
            TRAIN_ON_ALL_PARAMETER,
            "Train on all patients",
            help="For a model to keep or to publish. Nobody is held out, so it is validated internally. "
            "It has none of the edits made to the split's model.",
        )
    render_unsupported_models(unsupported)
    requested_name = session.get_parameter(MODEL_PARAMETER)
    if requested_name in excluded:
        message = (
            f"{user_models[requested_name].label} is selected, but only yatsurv's own models predict here. "
            f"This page uses {labels[name]}."
        )
        st.info(escape_markdown(message))
    if train_on_all and workspace.get_label(name) != workspace.get_label(name, edited=False):
        st.warning(
            "Your edits are not in this model. They belong to the split's model, whose prototypes are different. "
            "Switch off “Train on all patients” to validate or download the edited one."
        )
    entry = workspace.require_model_entry(labels[name], train_on_all=train_on_all)
    render_caption(_describe_provenance(entry))
    return entry


def describe_model_entry(workspace: Workspace, entry: ModelEntry) -> dict[str, object]:
    """Return the model's label, origin, edits and updates, as constant columns for a download."""
    columns: dict[str, object] = {"model": entry.label}
    provenance = entry.predictor.provenance
    if provenance is None:
        return columns
    columns["fitted on"] = _describe_training_patients(entry.predictor)
    if entry.training_source == "split":
        columns["split"] = workspace.describe_split()["split"]
    if provenance.updates:
        columns["updates"] = " ".join(map(str, provenance.updates))
    return columns | edits.describe_history(entry.model)


def _describe_training_patients(predictor: Predictor) -> str:
    assert predictor.training is not None
    assert predictor.provenance is not None
    count = f"{predictor.training.patients:,} patients"
    cohort_name = predictor.provenance.cohort
    return f"{count} of {COHORT_TITLES.get(cohort_name, cohort_name)}" if cohort_name else count


def _describe_provenance(entry: ModelEntry) -> str:
    """Describe the model's training, edits and updates, or return "" if it was fitted by another library."""
    provenance = entry.predictor.provenance
    if provenance is None:
        return ""
    sentences = [
        f"{entry.label}: fitted on {_describe_training_patients(entry.predictor)}, {provenance.fitted_on}."
    ]
    if provenance.causes:
        sentences.append(f"Its event of interest is “{provenance.causes[0]}”.")
    if summary := edits.summarize_edits(entry.model):
        sentences.append(f"{summary}.")
    return " ".join([*sentences, *map(str, provenance.updates)])


def render_download_model(
    workspace: Workspace, model: SurvivalModel, label: str, horizons: Sequence[float] = ()
) -> None:
    """Render download buttons for the model file and its calculator. An unavailable one is disabled, with a reason."""
    stem = "-".join(re.findall(r"[\w.]+", label.lower()))
    include_patient_rows = model.holds_patient_rows and controls.render_toggle(
        f"file.include-patient-rows-{model.training_.digest}",
        "Include training patients' covariates, which this model needs",
        widget=st.checkbox,
    )
    _render_model_file_button(model, stem, include_patient_rows)
    _render_calculator_button(workspace, model, stem, horizons, include_patient_rows)


def _render_model_file_button(model: SurvivalModel, stem: str, include_patient_rows: bool) -> None:
    disabled_reason = ""
    try:
        check_saveable(model, include_patient_rows=include_patient_rows)
    except InputError as error:
        needs_confirmation = model.holds_patient_rows and not include_patient_rows
        disabled_reason = "Tick the box to confirm." if needs_confirmation else str(error)
    help_text = disabled_reason or "One file with the preprocessing, baseline hazard, edits and provenance."
    render_download_button(
        "Download model",
        partial(serialize_model, model, include_patient_rows=include_patient_rows),
        stem + SUFFIX,
        "model",
        "save",
        disabled=bool(disabled_reason),
        help=escape_markdown(help_text),
    )


def _render_calculator_button(
    workspace: Workspace,
    model: SurvivalModel,
    stem: str,
    horizons: Sequence[float],
    include_patient_rows: bool,
) -> None:
    disabled_reason = ""
    html = ""
    try:
        html = workspace.run_sync(
            calculator, model, list(horizons[:MAX_HORIZONS]) or None, include_patient_rows=True
        )
    except InputError as error:
        disabled_reason = str(error)
    if model.holds_patient_rows and not (include_patient_rows or disabled_reason):
        html = ""
        disabled_reason = (
            "The calculator would show a patient's values to every reader. Tick the box to confirm."
        )
    render_download_button(
        "Download calculator",
        lambda: html,
        f"{stem}-calculator.html",
        "calculator",
        "calculate",
        mime="text/html",
        disabled=bool(disabled_reason),
        help="One HTML file that a reader opens offline and types a patient into.",
    )
    render_caption(disabled_reason)
