"""The selection of models, and notes on each model and on the patients that it is evaluated on."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.widgets import render_caption
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.state import Workspace, edits
from yatsurv_core.cohorts import MAX_ENCODED_COLUMNS, Cohort
from yatsurv_core.models import MODEL_LABELS, TRIAL_MODELS, can_fit_wide_table, get_supported_designs
from yatsurv_core.plots.theme import ModelLabel

if TYPE_CHECKING:
    from yatsurv_core.models.predictors import Overlap

_APPARENT = "so its figures are apparent performance, which is optimistically biased."
_POSSIBLY_APPARENT = "its figures are optimistically biased."
_OVERLAP_NOTES = {
    "all": f"It was trained on them, {_APPARENT}",
    "part": f"It was trained on many of them, {_APPARENT}",
    "baseline": f"Its baseline hazard came from them, {_APPARENT}",
    "unknown": f"It is not known whether it was trained on them. If it was, {_POSSIBLY_APPARENT}",
    "none": "",
}
_TEACHER_UNKNOWN = (
    f"It is not known whether its teacher model was trained on them. If so, {_POSSIBLY_APPARENT}"
)
_TEACHER_APPARENT = f"Its teacher model has seen them, {_APPARENT}"


def render_model_pills(
    workspace: Workspace,
    parameter: str,
    label: str,
    names: Sequence[str],
    *,
    defaults: Iterable[str] = TRIAL_MODELS,
    edited: bool = True,
) -> list[str]:
    """Render a selection of the ``names`` that support the cohort, with ``defaults`` and user models selected."""
    unsupported = find_unsupported_models(workspace, names)
    labels = workspace.get_labels((name for name in names if name not in unsupported), edited=edited)
    default_names = {*defaults, *workspace.user_models}
    default = [name for name in labels if name in default_names]
    # User models belong to one cohort, so a selection that may include them is scoped to the cohort.
    scope = "cohort" if workspace.user_models else "view"
    selected = controls.render_pills(f"{scope}.{parameter}", label, labels, default)
    render_unsupported_models(unsupported)
    return selected


def find_unsupported_models(workspace: Workspace, names: Iterable[str]) -> dict[str, str]:
    """Map each built-in model in ``names`` that cannot be fitted to the cohort to a reason that starts "cannot"."""
    design = workspace.cohort.outcome.design
    is_wide = workspace.cohort.X.shape[1] > MAX_ENCODED_COLUMNS
    reasons = {}
    for name in names:
        if name in workspace.user_models:
            continue
        if unsupported := [feature for feature in design if feature not in get_supported_designs(name)]:
            reasons[name] = f"cannot handle {' or '.join(unsupported)}"
        elif is_wide and not can_fit_wide_table(name):
            reasons[name] = f"cannot take more than {MAX_ENCODED_COLUMNS:,} variables"
    return reasons


def render_unsupported_models(reasons: Mapping[str, str]) -> None:
    """Render the result of ``find_unsupported_models``, with one sentence for each distinct reason."""
    sentences = []
    for reason in dict.fromkeys(reasons.values()):
        *other_labels, last_label = (MODEL_LABELS[name] for name in reasons if reasons[name] == reason)
        subject = f"{', '.join(other_labels)} and {last_label}" if other_labels else last_label
        sentences.append(f"{subject} {reason}.")
    if sentences:
        st.caption(f"Left out: {' '.join(sentences)}")


def render_threshold_input(name: str) -> float | None:
    """Render the input for the risk above which a patient is treated. Return None if it is empty or invalid."""
    threshold = controls.render_number_input(
        name, "Treat above a risk of", None, step=0.01, placeholder="As 0.2", width=170
    )
    if threshold is None or 0 < threshold < 1:
        return threshold
    st.warning("The threshold must be between 0 and 1, as 0.2 for 20%. It is not used.")
    return None


def get_horizon_label(cohort: Cohort) -> str:
    """Return the title of an axis of horizons. Under delayed entry, they count from each patient's entry."""
    if cohort.outcome.entry is None:
        return cohort.time_label
    return cohort.time_label.replace("Time", "Time since entry", count=1)


def describe_design_columns(cohort: Cohort) -> dict[str, str]:
    """Return constant columns for a download that say what its probabilities and horizons mean."""
    columns = {}
    if cohort.causes:
        columns["probabilities"] = f"cumulative incidence of {cohort.causes[0]}"
    if cohort.outcome.entry is not None:
        columns["horizons from"] = "entry"
    return columns


def render_design_notes(cohort: Cohort, notes: Mapping[str, str]) -> None:
    """Render the ``notes`` that apply to the cohort's study design. Their keys are items of ``DESIGNS``."""
    render_caption(" ".join(notes[feature] for feature in cohort.outcome.design if feature in notes))


def get_training_overlap(workspace: Workspace, name: str) -> Overlap:
    """Return the overlap of the test patients with the training set of the model, or of a surrogate's teacher."""
    entry = workspace.user_models.get(workspace.get_teacher_name(name) or name)
    if entry is None:
        return "none"
    return workspace.run_sync(entry.classify_test_overlap, workspace.cohort, workspace.train, workspace.test)


def describe_evaluation_patients(workspace: Workspace, *names: str) -> str:
    """Return the term for the test patients, which is "held-out" only if none of these models was trained on them."""
    is_held_out = all(get_training_overlap(workspace, name) == "none" for name in names)
    return "held-out patients" if is_held_out else "patients"


def render_model_notes(workspace: Workspace, models: Mapping[ModelLabel, Any]) -> None:
    """Render the edits of ``models``, and for user models and their surrogates, the overlap with the test patients."""
    source = "given as test" if workspace.user_split else f"that split {workspace.split} sets aside"
    patients = f"the {len(workspace.test):,} patients {source}"
    for label, model in models.items():
        if summary := edits.summarize_edits(model):
            render_caption(f"{label}: {summary}. The baseline hazard was estimated again.")
        overlap = get_training_overlap(workspace, label.name)
        entry = workspace.user_models.get(label.name)
        if entry and entry.is_fitted_by_app:
            render_caption(
                f"{label} was trained here on {len(workspace.train):,} other patients, and is evaluated on {patients}."
            )
        elif entry:
            text = f"{label} is used as it was given, and evaluated on {patients}. {_OVERLAP_NOTES[overlap]}"
            _render_overlap_note(text, overlap)
        elif overlap != "none":
            explanation = _TEACHER_UNKNOWN if overlap == "unknown" else _TEACHER_APPARENT
            _render_overlap_note(f"{label} is evaluated on {patients}. {explanation}", overlap)


def _render_overlap_note(text: str, overlap: Overlap) -> None:
    if overlap == "none":
        render_caption(text)
    elif overlap == "unknown":
        st.info(escape_markdown(text))
    else:
        st.warning(escape_markdown(text))
