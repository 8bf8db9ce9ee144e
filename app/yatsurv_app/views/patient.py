"""What can this patient expect, why, and what would change it?"""

import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.bands import compute_patient_band, render_bands_toggle
from yatsurv_app.components.covariate_form import describe_patient, render_covariate_form
from yatsurv_app.components.explainers import list_explainable_models
from yatsurv_app.components.model_selection import (
    render_model_notes,
    render_model_pills,
    render_threshold_input,
)
from yatsurv_app.components.ood_warning import render_ood_warning
from yatsurv_app.components.patient_explanations import render_patient_explanations
from yatsurv_app.components.patient_selection import (
    check_entry,
    describe_patient_outcome,
    find_supported_entries,
    render_horizon_input,
    render_patient_select,
    switch_to_requested_patient,
)
from yatsurv_app.components.prognosis import (
    RECORDED_CURVE,
    UNEDITED_CURVE,
    render_cause_incidences,
    render_patient_curves,
    render_prognosis_metrics,
    render_threshold_crossing,
)
from yatsurv_app.components.prototype_profiles import render_patient_table
from yatsurv_app.components.score_decomposition import render_score_decomposition
from yatsurv_app.components.surrogate import render_twin_notice
from yatsurv_app.components.widgets import (
    render_chart,
    render_headline,
    render_page_title,
    render_section,
    set_download_context,
)
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.state import build_workspace
from yatsurv_core.cohorts import sample_cohort
from yatsurv_core.exceptions import InputError
from yatsurv_core.plots.patient import plot_waterfall
from yatsurv_core.prototypes import (
    MAX_PROFILED_PATIENTS,
    estimate_observed_survival,
    find_nearest_patients,
    format_percent,
    predict_prognosis,
    score_breakdown,
)

switch_to_requested_patient()
workspace = build_workspace()
render_page_title("Patient", "What can this patient expect, why, and what would change it?")
headline_area = st.container()
metrics_area = st.container()
model = workspace.require_yat_model()
unedited_model = workspace.require_yat_model(edited=False)
toolbar = controls.render_row()
recorded = render_patient_select(workspace, model, toolbar)
notes_area = st.container()
left, right = st.columns(2, gap="large")
comparator_area = st.container()
detail_area = st.container()
patient = render_covariate_form(recorded, model)
form_result_area = st.container()
is_changed = patient is not recorded
patient_id = patient.X.index[0]
set_download_context(workspace.describe_split() | describe_patient(patient, recorded))
context = workspace.describe_model(workspace.yat_name)

try:
    observed = workspace.run_sync(estimate_observed_survival, workspace.train, patient)
    check_entry(model, patient)
except InputError as error:
    with headline_area:
        render_headline(f"There is no prediction for patient {patient_id}. {error}")
    st.stop()
with toolbar:
    horizon = render_horizon_input(workspace, observed.end)
    threshold = render_threshold_input("cohort.threshold")
prognosis = predict_prognosis(model, patient, observed, horizon)
breakdown = score_breakdown(model, patient.X, leading=5)
reference_curves = {}
if model is not unedited_model:
    forecast = unedited_model.forecast(patient.X, prognosis.times, patient.outcome.entry)
    reference_curves[UNEDITED_CURVE] = forecast.event_risk()[0]
if is_changed and find_supported_entries(model, recorded)[0]:
    forecast = model.forecast(recorded.X, prognosis.times, recorded.outcome.entry)
    reference_curves[RECORDED_CURVE] = forecast.event_risk()[0]

subject = f"With your changes, patient {patient_id}" if is_changed else f"Patient {patient_id}"
headline = prognosis.describe_risk(subject, patient)
with headline_area:
    render_headline(headline)
    render_twin_notice(workspace, workspace.yat_name)
with notes_area:
    caption = describe_patient_outcome(workspace, recorded)
    if is_changed:
        recorded_note = "As recorded, the entry is too early for a prediction."
        if RECORDED_CURVE in reference_curves:
            recorded_probability = reference_curves[RECORDED_CURVE][prognosis.horizon_index]
            recorded_note = f"As recorded, the probability is {format_percent(recorded_probability)}."
        caption += f" {recorded_note}"
        # The form is more than a screen below the headline.
        form_result_area.info(escape_markdown(f"{headline} {recorded_note}"))
    render_ood_warning(workspace, patient.X, caption)
    render_model_notes(workspace, {workspace.get_label(workspace.yat_name): model})
with toolbar:
    refits = render_bands_toggle(workspace)
    band = None
    if refits:
        band = workspace.run(
            compute_patient_band,
            refits,
            patient,
            prognosis.times.tolist(),
            progress_label="Computing the band",
        )
with metrics_area:
    render_prognosis_metrics(
        workspace, prognosis, breakdown.hazard_ratio, band, reference_curves.get(UNEDITED_CURVE)
    )
    if refits and threshold:
        render_threshold_crossing(workspace, refits, patient, horizon, threshold)
with comparator_area:
    other_names = [name for name in list_explainable_models(workspace) if name != workspace.yat_name]
    default_name = workspace.get_teacher_name(workspace.yat_name) or "cox"
    comparator_names = render_model_pills(
        workspace, "patient-rivals", "Draw beside it", other_names, defaults=[default_name]
    )
with left:
    render_patient_curves(workspace, prognosis, patient, band, reference_curves, threshold, comparator_names)
with right:
    render_section(
        "Where the hazard ratio comes from",
        "Each bar is one prototype's factor, and they multiply exactly. Being unlike a protective one raises risk.",
    )
    figure = plot_waterfall(breakdown, patient.get_label)
    render_chart(
        figure, breakdown.to_frame, "waterfall", context=context | {"hazard ratio": breakdown.hazard_ratio}
    )
with detail_area:
    if workspace.cohort.causes:
        render_cause_incidences(workspace, prognosis)
    render_score_decomposition(breakdown, patient, context)

candidates = workspace.run_sync(sample_cohort, workspace.train, MAX_PROFILED_PATIENTS)
quantifier = f"a sample of {len(candidates):,}" if len(candidates) < len(workspace.train) else "the"
render_section(
    "Most similar",
    f"Among {quantifier} training patients, by the model's own distance. Click one to open their page.",
)
render_patient_table(
    workspace, find_nearest_patients(model, patient.X, candidates), "similar-patients", context
)
render_patient_explanations(workspace, patient)
