"""What has it learned, and what happens if I change a part?"""

import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.bands import compute_hazard_ratio_bands, render_bands_toggle, render_stability
from yatsurv_app.components.editing import render_editor
from yatsurv_app.components.model_selection import render_model_notes
from yatsurv_app.components.patient_selection import render_horizon_input, switch_to_requested_patient
from yatsurv_app.components.plausibility import render_plausibility
from yatsurv_app.components.prototype_profiles import (
    get_profile_dependencies,
    get_selected_prototype,
    render_heat_map,
    render_prototype_profiles,
    render_relevance,
    require_prototype_profiles,
)
from yatsurv_app.components.prototype_table import render_prototype_table_notes
from yatsurv_app.components.surrogate import render_fidelity, render_teacher_select
from yatsurv_app.components.widgets import render_caption, render_page_title
from yatsurv_app.state import build_workspace
from yatsurv_core.prototypes import EditBench
from yatsurv_core.trial import LOCALITIES

switch_to_requested_patient()
workspace = build_workspace()
title_column, teacher_column, locality_column = st.columns([2.2, 1.1, 1])
with title_column:
    render_page_title("Prototypes", "What has it learned, and what happens if I change a part?")
with teacher_column:
    render_teacher_select(workspace)
with locality_column:
    controls.render_select(
        "locality",
        "Locality",
        {value: f"{value:g}" for value in LOCALITIES},
        widget=st.select_slider,
        disabled=workspace.cohort.as_published or workspace.yat_name in workspace.user_models,
        help="Higher values make edits more selective and cost some accuracy. Changing it trains a new model.",
    )

model = workspace.require_yat_model(edited=False)
label = workspace.get_label(workspace.yat_name, edited=False)
bench = workspace.require_result(
    EditBench,
    workspace.require_editable_yat_model(),
    workspace.train,
    workspace.test,
    progress_label="Preparing edits",
)
profiles = require_prototype_profiles(workspace)
headline_area = st.container()
with st.container():
    if causes := workspace.cohort.causes:
        render_caption(f"These are the prototypes of {causes[0]}. Each event has its own.")
    render_fidelity(workspace)
    render_model_notes(workspace, {label: bench.model})
editor_area = st.container()
toolbar = controls.render_row(gap="medium")
notes_area = st.container()
profile_area = st.container()
footer_area = st.container()
with toolbar:
    horizon = render_horizon_input(workspace, workspace.train.outcome.to_time_since_entry().time.max())
    refits = render_bands_toggle(workspace)
    bands = refits and workspace.run(
        compute_hazard_ratio_bands, model, refits, progress_label="Computing the bands"
    )
selected = get_selected_prototype(workspace, len(profiles.weights))
with editor_area:
    render_editor(
        workspace, bench, horizon, bands, get_profile_dependencies(workspace), headline_area, footer_area
    )
with notes_area:
    render_prototype_table_notes(workspace, bench, horizon)
    render_caption(*model.notes_)
with profile_area:
    render_prototype_profiles(workspace, profiles, selected)

controls.render_lazy_expander(
    "view.relevance", "Which variables decide who resembles a prototype?", render_relevance, workspace
)
controls.render_lazy_expander(
    "view.stability", "Would other patients give the same prototypes?", render_stability, workspace, refits
)
controls.render_lazy_expander(
    "view.heat-map", "How do the prototypes differ from each other?", render_heat_map, workspace, profiles
)
controls.render_lazy_expander(
    "view.plausibility", "Could each prototype be a real patient?", render_plausibility, workspace
)
