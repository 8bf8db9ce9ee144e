"""Popovers that scale a weight, add a prototype and export the edited model. Each is rendered only while open."""

from collections.abc import Callable

import streamlit as st

from yatsurv_app.components.model_files import render_download_model
from yatsurv_app.components.patient_selection import find_patient_index
from yatsurv_app.components.prototype_profiles import require_prototype_profiles
from yatsurv_app.components.widgets import render_page_link
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.state import SELECTED_PROTOTYPE, Workspace, edits
from yatsurv_core.exceptions import InputError
from yatsurv_core.models.yat import DEFAULT_REACH, Edit
from yatsurv_core.prototypes import EditBench


def render_edit_forms(workspace: Workspace, bench: EditBench, selected: int) -> None:
    """Render the three popovers. ``selected`` is the index of the selected prototype."""
    scale_popover = st.popover(
        f"Scale prototype {selected}", icon=":material/tune:", key="scale", on_change="rerun"
    )
    if scale_popover.open:
        with scale_popover, st.form("scale-form", border=False, width=300):
            _render_scale_form(workspace, bench, selected)
    add_popover = st.popover("Add a prototype", icon=":material/add:", key="add", on_change="rerun")
    if add_popover.open:
        with add_popover, st.form("add-form", border=False, width=300):
            _render_add_form(workspace, bench, selected)
    export_popover = st.popover("Keep", icon=":material/save:", key="keep", on_change="rerun")
    if export_popover.open:
        with export_popover:
            model = workspace.run_sync(workspace.require_yat_model().with_provenance, workspace.cohort)
            render_download_model(workspace, model, workspace.get_label(workspace.yat_name))
            render_page_link("validate", "Validate it, and get the report")


def _render_scale_form(workspace: Workspace, bench: EditBench, selected: int) -> None:
    def make_edit(reason: str) -> Edit:
        return Edit.scale(selected, st.session_state["scale-factor"], reason=reason)

    st.number_input("Multiply its weight by", value=0.5, step=0.1, format="%g", key="scale-factor")
    _render_submit_controls(workspace, bench, selected, "scale", "Scale", make_edit)


def _render_add_form(workspace: Workspace, bench: EditBench, selected: int) -> None:
    def make_edit(reason: str) -> Edit:
        state = st.session_state
        patient_id = state["add-patient"].strip()
        if find_patient_index(workspace.cohort, patient_id) is None:
            raise InputError(f"There is no patient '{patient_id}' in this cohort.")
        return Edit.add(patient_id, state["add-ratio"], reach=state["add-reach"], reason=reason)

    nearest_ids = require_prototype_profiles(workspace).get_nearest_patients(selected).X.index
    nearest_id = str(nearest_ids[0]) if len(nearest_ids) else ""
    default_id = workspace.session.get_parameter("patient") or nearest_id
    help_text = "The last one that you opened, or else the nearest to the selected prototype."
    st.text_input("At patient", default_id, key="add-patient", help=help_text)
    with st.container(horizontal=True, wrap=False):
        st.number_input("Multiply hazard by", value=2.0, step=0.1, format="%g", key="add-ratio")
        help_text = (
            "About this fraction of the training patients, the nearest, get half of the effect or more."
        )
        st.number_input("Reach", value=DEFAULT_REACH, step=0.01, format="%g", key="add-reach", help=help_text)
    _render_submit_controls(workspace, bench, selected, "add", "Add", make_edit)


def _render_submit_controls(
    workspace: Workspace,
    bench: EditBench,
    selected: int,
    popover_key: str,
    label: str,
    make_edit: Callable[[str], Edit],
) -> None:
    """Render the input for a reason, and a button that appends ``make_edit(reason)`` to the history."""
    session = workspace.session
    state = st.session_state
    scope = session.get_scope(edits.get_parameter_name(workspace.cause))
    reason_key = f"{popover_key}-reason"

    def apply_edit() -> None:
        try:
            history = [*edits.get_history(session, workspace.cause, scope), make_edit(state[reason_key])]
            prototype = bench.effect(history).edits[-1].prototype
        except InputError as error:
            state["edit-error"] = str(error)
            return
        selection = {} if prototype == selected else {SELECTED_PROTOTYPE: str(prototype)}
        edits.store_history(session, workspace.cause, history, scope, selection)
        state[popover_key] = False

    st.text_input("Reason", key=reason_key, max_chars=200, placeholder="Optional")
    st.form_submit_button(label, type="primary", on_click=apply_edit)
    if message := state.pop("edit-error", ""):
        st.error(escape_markdown(message))
