"""The selection and fidelity of a surrogate: a Yat model distilled from another model. Pages call it a twin."""

import math

import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.model_selection import (
    describe_evaluation_patients,
    find_unsupported_models,
    render_model_notes,
)
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.state import Workspace
from yatsurv_core.cohorts import sample_cohort
from yatsurv_core.prototypes import MAX_PROFILED_PATIENTS, twin_fidelity


def render_teacher_select(workspace: Workspace) -> None:
    unsupported = find_unsupported_models(workspace, workspace.teacher_names)
    labels = {"": "None"} | workspace.get_labels(
        name for name in workspace.teacher_names if name not in unsupported
    )
    controls.render_select(
        "twin",
        "White-box twin of",
        labels,
        disabled=len(labels) == 1 or workspace.yat_name != "yat",
        help="Train the prototypes to approximate another model (distillation), so that it can be read and edited.",
    )


def render_twin_notice(workspace: Workspace, name: str) -> None:
    """State that the page's figures come from a surrogate, if the model ``name`` is one."""
    if teacher := workspace.get_teacher_name(name):
        message = (
            f"These figures are from {workspace.get_label(name, edited=False)}, not from "
            f"{workspace.get_label(teacher)} itself. A twin is a surrogate, trained to approximate another model, "
            "and is chosen on the Prototypes page."
        )
        st.info(escape_markdown(message))


def describe_yat_evaluation_patients(workspace: Workspace) -> str:
    """Return the term for the Yat model's test patients. Those who trained its teacher are not held out."""
    return describe_evaluation_patients(
        workspace, workspace.get_teacher_name(workspace.yat_name) or workspace.yat_name
    )


def render_fidelity(workspace: Workspace) -> None:
    """Render how closely the Yat model matches its teacher, if it is a surrogate."""
    teacher = workspace.get_teacher_name(workspace.yat_name)
    if not teacher:
        return
    teacher_label = workspace.get_label(teacher)
    surrogate = workspace.require_yat_model(edited=False)
    patients = workspace.run_sync(sample_cohort, workspace.test, MAX_PROFILED_PATIENTS)
    fidelity = workspace.run(
        twin_fidelity, surrogate, patients, progress_label="Comparing the twin with its teacher"
    )
    if fidelity:
        target = f"{teacher_label} on this event's own hazard" if workspace.cohort.causes else teacher_label
        sentence = (
            f"On {fidelity.patients:,} {describe_yat_evaluation_patients(workspace)}, the unedited twin follows "
            f"{target} with an R² of {fidelity.r_squared:.3f}. Against it, concordance changes by "
            f"{fidelity.change['concordance']:+.3f}"
        )
        brier_change = fidelity.change["integrated_brier"]
        if not math.isnan(brier_change.value):
            sentence += f" and the Brier score by {brier_change:+.4f}"
        st.info(escape_markdown(f"{sentence}."))
    render_model_notes(workspace, {teacher_label: None})
