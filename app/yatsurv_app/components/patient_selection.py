"""The selection of a patient and a horizon."""

from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.surrogate import describe_yat_evaluation_patients
from yatsurv_app.components.widgets import render_chart
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.server import DeltaGenerator
from yatsurv_app.state import Workspace
from yatsurv_core.cohorts import Cohort, sample_cohort
from yatsurv_core.exceptions import InputError
from yatsurv_core.models import describe_min_entry, get_min_entry
from yatsurv_core.models.yat import YatSurvival
from yatsurv_core.plots.patient import plot_patients
from yatsurv_core.prototypes import MAX_PROFILED_PATIENTS, describe_outcome, format_duration
from yatsurv_core.validation import choose_default_horizon

# A longer list of ids is slow to send and to search, so the id is then typed.
_MAX_LISTED_PATIENTS = 3000
_DEFAULT_PERCENTILE = 90


def request_patient_page(workspace: Workspace, patient_id: object) -> None:
    """Select a patient from a callback. A callback cannot switch pages, so ``switch_to_requested_patient`` does."""
    workspace.session.set_parameters({"patient": str(patient_id)})
    st.session_state["open-patient"] = True


def switch_to_requested_patient() -> None:
    if st.session_state.pop("open-patient", False):
        st.switch_page("views/patient.py", query_params=st.query_params.to_dict())


def render_horizon_input(workspace: Workspace, max_horizon: float) -> float:
    """Render the input for the horizon since entry, and return a value in (0, ``max_horizon``]."""
    model = workspace.require_yat_model(edited=False)
    default = min(workspace.run_sync(choose_default_horizon, model, workspace.train), max_horizon)
    unit = workspace.cohort.time_unit
    label = escape_markdown(f"Within ({unit})" if unit else "Within")
    horizon = controls.render_number_input("cohort.within", label, default, format="%.5g", width=150)
    if 0 < horizon <= max_horizon:
        return horizon
    problem = "Too few patients were followed so long" if horizon > 0 else "The time must be above 0"
    fallback = max_horizon if horizon > 0 else default
    st.warning(escape_markdown(f"{problem}, so this page uses {format_duration(fallback, unit)}."))
    return fallback


def render_patient_select(workspace: Workspace, model: YatSurvival, toolbar: DeltaGenerator) -> Cohort:
    """Render the patient controls in ``toolbar``, and return the selected patient as a cohort of one row."""
    cohort = workspace.cohort
    sample = workspace.run_sync(sample_cohort, workspace.test, MAX_PROFILED_PATIENTS)
    default_id = _choose_default_patient(workspace, sample)
    patient_id = workspace.session.get_parameter("patient") or default_id
    index = find_patient_index(cohort, patient_id)
    if index is None:
        st.warning(
            escape_markdown(
                f"There is no patient '{patient_id}' in this cohort. This is patient {default_id}."
            )
        )
        index = find_patient_index(cohort, default_id)
    patient = cohort.subset(np.array([index]))
    sample_scores = workspace.run_sync(_predict_relative_scores, model, sample)
    score = _predict_relative_scores(model, patient)[0]
    with toolbar:
        method = controls.render_segments("view.pick-by", "Pick a patient by", ["Id", "Risk", "Chart"])
        if method == "Id" and len(cohort) <= _MAX_LISTED_PATIENTS:
            controls.render_select("patient", "Patient id", cohort.X.index.map(str), default_id, width=150)
        elif method == "Id":
            controls.render_text_input("patient", "Patient id", default_id, width=150)
        elif method == "Risk":
            _render_percentile_slider(workspace, sample, sample_scores, score)
    if method == "Chart":
        _render_patient_chart(workspace, sample, sample_scores, score)
    return patient


def _choose_default_patient(workspace: Workspace, sample: Cohort) -> str:
    """Return the id of a high-risk patient. The unedited model ranks them, so an edit does not change the patient."""
    model = workspace.require_yat_model(edited=False)
    scores = workspace.run_sync(_predict_relative_scores, model, sample)
    is_supported = find_supported_entries(model, sample)
    if not is_supported.any():
        return _find_id_at_percentile(sample.X.index, scores, _DEFAULT_PERCENTILE)
    return _find_id_at_percentile(sample.X.index[is_supported], scores[is_supported], _DEFAULT_PERCENTILE)


def _find_id_at_percentile(ids: pd.Index, scores: np.ndarray, percentile: float) -> str:
    order = np.argsort(scores, kind="stable")
    return str(ids[order[round(percentile / 100 * (len(order) - 1))]])


def _render_percentile_slider(
    workspace: Workspace, sample: Cohort, sample_scores: np.ndarray, score: float
) -> None:
    lower_count = np.sum(sample_scores < score - 1e-9)
    percentile = min(round(100 * lower_count / max(len(sample) - 1, 1)), 100)
    find_id = partial(_find_id_at_percentile, sample.X.index, sample_scores)
    _, binding = controls.bind_parameter(
        "patient", percentile, lambda text: percentile, find_id, key="percentile"
    )
    help_text = f"Among {len(sample):,} {describe_yat_evaluation_patients(workspace)}."
    st.slider("Percentile of score", 0, 100, help=help_text, width=200, **binding)


def _render_patient_chart(
    workspace: Workspace, sample: Cohort, sample_scores: np.ndarray, score: float
) -> None:
    def select_patient(trace_index: int, row_index: int) -> None:
        workspace.session.set_parameters({"patient": str(sample.X.index[row_index])})

    patients_label = describe_yat_evaluation_patients(workspace)
    st.caption(f"Click one of these {patients_label}. The dashed line is the chosen patient's score.")
    figure = plot_patients(sample, sample_scores, chosen=score)
    points = {"log hazard ratio": sample_scores, "time": sample.time, "cause": sample.outcome.cause}
    data = pd.DataFrame(points, sample.X.index)
    context = workspace.describe_model(workspace.yat_name)
    render_chart(figure, data, "held-out-patients", context=context, on_click=select_patient)


def find_supported_entries(model: YatSurvival, patients: Cohort) -> np.ndarray:
    """Return a mask of the patients who entered late enough for ``model`` to have a curve."""
    if patients.outcome.entry is None:
        return np.ones(len(patients), bool)
    return patients.outcome.entry >= get_min_entry(model, patients.X)


def check_entry(model: YatSurvival, patient: Cohort) -> None:
    """Raise ``InputError`` if the patient entered before the model's curves start."""
    if not find_supported_entries(model, patient)[0]:
        min_entry = describe_min_entry(get_min_entry(model, patient.X))
        raise InputError(f"The model's earliest supported entry is {min_entry}.")


def _predict_relative_scores(model: YatSurvival, patients: Cohort) -> np.ndarray:
    return model.predict(patients.X) - model.average_risk_


def describe_patient_outcome(workspace: Workspace, patient: Cohort) -> str:
    """Describe whether ``patient`` is in the test set, and how their follow-up ended."""
    is_in_test = patient.X.index[0] in workspace.test.X.index
    if (workspace.get_teacher_name(workspace.yat_name) or workspace.yat_name) in workspace.user_models:
        prefix = "One" if is_in_test else "Not one"
        membership = f"{prefix} of the {len(workspace.test):,} patients on whom the model is evaluated"
    else:
        membership = "Held out" if is_in_test else "One of the training patients"
    return f"{membership}; {describe_outcome(patient, 0)}."


def find_patient_index(cohort: Cohort, patient_id: str | None) -> int | None:
    """Return the row index of ``patient_id`` in ``cohort``, or None if it is absent."""
    if not patient_id:
        return None
    ids = cohort.X.index
    is_numeric = ids.dtype.kind in "iuf"
    matches = (
        ids == pd.to_numeric(patient_id, errors="coerce") if is_numeric else ids.astype(str) == patient_id
    )
    return int(matches.argmax()) if matches.any() else None
