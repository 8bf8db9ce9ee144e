"""The map of prototypes, and the profile of the selected one."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.model_selection import get_horizon_label
from yatsurv_app.components.patient_selection import request_patient_page
from yatsurv_app.components.row_table import Cell, Row, render_row_table
from yatsurv_app.components.widgets import DownloadContext, render_chart, render_download_csv, render_section
from yatsurv_app.state import SELECTED_PROTOTYPE, Workspace, edits
from yatsurv_core.cohorts import Cohort
from yatsurv_core.models.yat import Edit, YatSurvival
from yatsurv_core.plots.curves import plot_kaplan_meier, stack_curves
from yatsurv_core.plots.prototypes import PROTOTYPE_TRACE, plot_map, plot_profiles
from yatsurv_core.plots.theme import GREY, LOWERS_RISK, RAISES_RISK
from yatsurv_core.prototypes import (
    PrototypeProfiles,
    compute_prototype_profiles,
    describe_outcome,
    format_percent,
)
from yatsurv_core.tables import format_value

# These limits fit half a page. Downloads have all rows and columns.
_MAX_ROWS = 30
_MAX_COVARIATE_COLUMNS = 4


def get_selected_prototype(workspace: Workspace, prototype_count: int) -> int:
    return workspace.session.parse_parameter(
        SELECTED_PROTOTYPE, lambda text: range(prototype_count).index(int(text)), 0
    )


def _get_additions(workspace: Workspace) -> tuple[Edit, ...]:
    """Return the edits that add a prototype, without their reasons. Only these change the map."""
    history = edits.read_history(workspace.session, workspace.cause)
    return tuple(replace(edit, reason="") for edit in history if edit.kind == "add")


def get_profile_dependencies(workspace: Workspace) -> Hashable:
    """Return the state that the editor can change, and that the map and the profile depend on."""
    return workspace.session.get_parameter(SELECTED_PROTOTYPE), _get_additions(workspace)


def require_prototype_profiles(workspace: Workspace) -> PrototypeProfiles:
    """Return the profiles, with added prototypes but no other edits. The page stops until they are ready."""
    model = workspace.require_yat_model(edited=False)
    added_count = len(workspace.require_yat_model().weights_) - len(model.weights_)
    if additions := _get_additions(workspace)[:added_count]:
        model = workspace.run_sync(
            edits.apply_histories, model, {1: additions}, workspace.train, workspace.test
        )
    return workspace.require_result(
        compute_prototype_profiles, model, workspace.train, progress_label="Assigning patients to prototypes"
    )


def _describe_profiled_model(workspace: Workspace) -> dict[str, object]:
    """Return the model of ``require_prototype_profiles`` as constant columns for a download."""
    columns = workspace.describe_model(workspace.yat_name, edited=False)
    if additions := _get_additions(workspace):
        columns["additions"] = " ".join(edit.describe() for edit in additions)
    return columns


def render_prototype_profiles(workspace: Workspace, profiles: PrototypeProfiles, prototype: int) -> None:
    left, right = st.columns(2, gap="medium")
    with left:
        _render_map(workspace, profiles, prototype)
    with right:
        _render_profile_tabs(workspace, profiles, prototype)


def _render_map(workspace: Workspace, profiles: PrototypeProfiles, prototype: int) -> None:
    def handle_click(trace_index: int, point_index: int) -> None:
        if trace_index == PROTOTYPE_TRACE:
            workspace.session.set_parameters({SELECTED_PROTOTYPE: str(point_index)})
        else:
            request_patient_page(workspace, profiles.patients.X.index[point_index])

    description = (
        "Click a prototype or a training patient. Orange raises risk, blue lowers it, and size is influence, "
        f"before any deletion or scaling. The two axes hold {profiles.explained_variance_ratio:.0%} of the variance."
    )
    if len(profiles.patients) < len(workspace.train):
        description += f" Based on a sample of {len(profiles.patients):,}."
    render_section("Map", description)
    figure = plot_map(profiles, selected=prototype)
    render_chart(
        figure,
        profiles.to_map_frame,
        "map",
        context=_describe_profiled_model(workspace),
        on_click=handle_click,
    )


def _render_profile_tabs(workspace: Workspace, profiles: PrototypeProfiles, prototype: int) -> None:
    members = profiles.get_nearest_patients(prototype)
    context = _describe_profiled_model(workspace) | {"selected prototype": prototype}
    render_section(
        f"Prototype {prototype}",
        f"Training patients nearest to it: {len(members):,}. Events among them: {members.event.sum():,}.",
    )
    view, tab = controls.render_tabs("view.prototype", ["Profile", "How they fared", "Nearest patients"])
    with tab:
        if view == "Profile":
            profile = profiles.make_profile_table(prototype, _MAX_ROWS)
            rows = [
                Row(index, [Cell(name, tone="prose"), *map(Cell, values)])
                for index, name, *values in profile.itertuples()
            ]
            columns = {
                "Variable": "most distinctive first",
                "Prototype": "",
                "Nearest": "typical",
                "All": "typical",
            }
            render_row_table("profile", columns, rows)
            render_download_csv(partial(profiles.make_profile_table, prototype), "profile", context=context)
        elif not len(members):
            st.caption("No training patient is nearer to this prototype than to the others.")
        elif view == "How they fared":
            curves = profiles.estimate_survival(prototype)
            colours = [RAISES_RISK if profiles.weights[prototype] > 0 else LOWERS_RISK, GREY]
            figure = plot_kaplan_meier(curves, time_label=get_horizon_label(members), colours=colours)
            render_chart(figure, lambda: stack_curves(curves), "prototype-survival", context=context)
        else:
            render_patient_table(workspace, members, "prototype-patients", context)


def render_patient_table(workspace: Workspace, patients: Cohort, name: str, context: DownloadContext) -> None:
    """Render the first rows of ``patients``. Clicking a row opens the Patient page."""
    displayed = patients.subset(np.arange(min(len(patients), _MAX_ROWS)))
    model = workspace.require_yat_model(edited=False)
    variables = workspace.run_sync(_get_top_relevances, model, _MAX_COVARIATE_COLUMNS).index
    rows = []
    for index, (patient_id, *values) in enumerate(displayed.X[variables].itertuples()):
        texts = [str(patient_id), describe_outcome(displayed, index), *map(format_value, values)]
        rows.append(Row(str(patient_id), [Cell(text) for text in texts]))
    columns = {"Patient": "nearest first", "Outcome": ""}
    # The leading space prevents a collision with a covariate named "Patient" or "Outcome".
    columns |= {f" {patients.get_label(variable)}": "" for variable in variables}
    render_row_table(name, columns, rows, on_select=partial(request_patient_page, workspace))
    render_download_csv(lambda: patients.to_frame().rename_axis("Patient"), name, context=context)


def render_relevance(workspace: Workspace) -> None:
    model = workspace.require_yat_model(edited=False)
    relevances = workspace.run_sync(_get_top_relevances, model, _MAX_ROWS)
    variable_count = len(model.encoder_.names)
    caption = "Each variable's fraction of the distance between two patients. It is no effect size, and has no sign."
    if len(relevances) < variable_count:
        caption += f" These {len(relevances)} of {variable_count:,} hold {relevances.sum():.0%}."
    st.caption(caption)
    max_relevance = relevances.max() or 1
    rows = []
    for index, (name, relevance) in enumerate(relevances.items()):
        label_cell = Cell(workspace.cohort.get_label(name), tone="prose")
        rows.append(Row(index, [label_cell, Cell(format_percent(relevance), bar=relevance / max_relevance)]))
    render_row_table("relevance", {"Variable": "", "Relevance": ""}, rows)
    context = workspace.describe_model(workspace.yat_name, edited=False)
    render_download_csv(lambda: model.relevance_.to_frame(), "relevance", context=context)


def render_heat_map(workspace: Workspace, profiles: PrototypeProfiles) -> None:
    st.caption(
        "Values are in each variable's own unit: blue where low among the patients, orange where high, with levels "
        "in their listed order. The top row raises risk most and the bottom row lowers it most. At most 16 variables "
        "are drawn; the download has all."
    )
    render_chart(
        plot_profiles(profiles), profiles.to_frame, "profiles", context=_describe_profiled_model(workspace)
    )


def _get_top_relevances(model: YatSurvival, count: int) -> pd.Series:
    return model.relevance_[:count]
