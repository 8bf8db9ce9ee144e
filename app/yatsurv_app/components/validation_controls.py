"""The Validate page's controls for the evaluation cohort, the comparators and the horizons."""

from typing import Any

import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.model_selection import find_unsupported_models, render_threshold_input
from yatsurv_app.components.new_data import render_event_select
from yatsurv_app.components.upload import render_cohort_uploader
from yatsurv_app.components.widgets import render_caption, render_page_link
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.state import ModelEntry, Workspace
from yatsurv_core.cohorts import Cohort, describe_cohort, follow_up
from yatsurv_core.models.predictors import PrecomputedPredictions, Predictor
from yatsurv_core.times import parse_times
from yatsurv_core.validation import choose_default_horizon, choose_subgroups

_COHORT_SOURCES = {"selected": "This cohort", "external": "Another cohort"}
# Each subgroup adds a pass over every resample.
_MAX_SUBGROUPS = 8


def render_validation_cohort_select(workspace: Workspace, entry: ModelEntry) -> Cohort:
    """Return the split's test patients, the whole cohort or an upload. The page stops until an upload is read."""
    if not entry.is_compatible:
        st.info(
            "This model was not made for the selected cohort. Upload patients with outcomes to validate it on."
        )
        render_page_link("predict", "Or predict for patients with no outcome", icon=":material/upload_file:")
    elif controls.render_segments("cohort.patients", "Patients", _COHORT_SOURCES) == "selected":
        user_model = workspace.user_models.get(entry.name)
        if user_model and not workspace.user_split:
            return workspace.run_sync(user_model.select_evaluation_cohort, workspace.cohort, workspace.test)
        return workspace.cohort if entry.training_source == "cohort" else workspace.test
    estimator = entry.predictor.get_estimator()
    with st.container(border=True):
        cohort = render_cohort_uploader("external", like=estimator)
        if cohort is None:
            st.stop()
        if estimator:
            cohort = render_event_select(workspace, estimator, cohort)
        render_caption(describe_cohort(cohort, workspace.run_sync(follow_up, cohort)), *cohort.warnings)
    return cohort


def render_comparator_select(workspace: Workspace, entry: ModelEntry, patients: Cohort) -> dict[str, Any]:
    """Render the selection of comparators, and return them by label. The page stops until they are fitted.

    Built-in models are listed only if ``patients`` did not train them, or also trained the model of ``entry``.
    """
    if not entry.is_compatible:
        return {}
    train_on_all = entry.training_source == "cohort"
    include_builtin = patients is not workspace.cohort or train_on_all
    unsupported = find_unsupported_models(workspace, workspace.model_names)
    names = [
        name
        for name in workspace.model_names
        if name != entry.name
        and name not in unsupported
        and (include_builtin or name in workspace.user_models)
    ]
    if not names:
        return {}
    labels = workspace.get_labels(names, edited=not train_on_all)
    parameter = f"cohort.rivals-of-{entry.name}"
    label = "Compare with"
    default_name = "yat" if entry.name == "cox" else "cox"
    if train_on_all and patients is workspace.cohort:
        parameter += "-refitted"
        label += " (each is refitted as often as the model)"
        # Only Cox is fast enough to refit that often by default.
        default_name = "cox"
    selected = controls.render_pills(
        parameter, label, labels, [name for name in names if name == default_name]
    )
    comparators: dict[str, Any] = {
        labels[name]: workspace.get_model_with_provenance(name, train_on_all=train_on_all)
        for name in selected
    }
    if any(comparator is None for comparator in comparators.values()):
        st.stop()
    return comparators


def render_validation_options(
    workspace: Workspace, predictor: Predictor, patients: Cohort
) -> tuple[list[float], dict[str, Any]]:
    """Return the horizons, the main one first, and other arguments of ``validate``. Each upload has its own."""
    is_uploaded = patients is not workspace.cohort and patients is not workspace.test
    scope = f"file.{patients.digest[:12]}-" if is_uploaded else "cohort."
    label = "Horizon" if patients.outcome.entry is None else "Horizon after entry"
    if unit := predictor.time_unit or patients.time_unit:
        label += f" ({unit})"
    stated_times = predictor.times.tolist() if isinstance(predictor, PrecomputedPredictions) else []
    default = (
        stated_times[-1] if stated_times else workspace.run_sync(choose_default_horizon, predictor, patients)
    )
    with controls.render_row():
        horizon = controls.render_number_input(f"{scope}horizon", escape_markdown(label), default, width=170)
        further_horizons = controls.render_text_input(
            f"{scope}horizons", "Further horizons", placeholder="With commas", width=170
        )
        threshold = render_threshold_input(f"{scope}threshold")
        subgroups = controls.render_multiselect(
            f"{scope}subgroups",
            "Subgroups",
            {name: patients.get_label(name) for name in patients.X},
            choose_subgroups(patients, None),
            max_selections=_MAX_SUBGROUPS,
            placeholder="None",
            width=340,
        )
    horizons = list(dict.fromkeys([horizon, *parse_times(further_horizons).tolist()]))
    return horizons, {"threshold": threshold, "subgroups": subgroups}
