"""The prototype editor, and the effects of its edits."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.edit_forms import render_edit_forms
from yatsurv_app.components.patient_selection import request_patient_page, switch_to_requested_patient
from yatsurv_app.components.prototype_profiles import get_profile_dependencies, get_selected_prototype
from yatsurv_app.components.prototype_table import render_prototype_table
from yatsurv_app.components.row_table import Cell, Row, render_row_table
from yatsurv_app.components.surrogate import describe_yat_evaluation_patients
from yatsurv_app.components.widgets import (
    make_number_column,
    render_download_csv,
    render_headline,
    render_section,
    render_table,
)
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.server import DeltaGenerator
from yatsurv_app.state import SELECTED_PROTOTYPE, Scope, Workspace, edits
from yatsurv_core.exceptions import InputError
from yatsurv_core.models.yat import Edit
from yatsurv_core.prototypes import (
    LANDMARK_NOTE,
    MOVEMENT_THRESHOLD,
    EditBench,
    EditEffect,
    prototype_readout,
)
from yatsurv_core.tables import format_value

# Limits the table only. The download has all rows.
_MAX_MOVER_ROWS = 30
# Small enough to recompute after every edit.
_RESAMPLE_COUNT = 200
# A longer history scrolls, and is then as tall as the table beside it.
_MAX_UNSCROLLED_EDITS = 3


@st.fragment
def render_editor(
    workspace: Workspace,
    bench: EditBench,
    horizon: float,
    bands: pd.DataFrame | None,
    rendered_dependencies: Hashable,
    headline_area: DeltaGenerator,
    footer_area: DeltaGenerator,
) -> None:
    """Render the editor. An edit reruns only this fragment, so it also fills ``headline_area`` and ``footer_area``.

    ``rendered_dependencies`` is the result of ``get_profile_dependencies`` for the rest of the page, which reruns
    if that changes.
    """
    session = workspace.session
    switch_to_requested_patient()
    history = edits.read_history(session, workspace.cause)
    scope = session.get_scope(edits.get_parameter_name(workspace.cause))
    try:
        effect = bench.effect(history)
    except InputError:
        history = ()
        effect = bench.effect(history)
    selected = get_selected_prototype(workspace, len(effect.model.weights_))
    if get_profile_dependencies(workspace) != rendered_dependencies:
        st.rerun()
    readout = prototype_readout(effect.model, bench.train, horizon=horizon)
    patients_label = describe_yat_evaluation_patients(workspace)
    with headline_area:
        render_headline(readout.verdict())
    left, right = st.columns([3.3, 1])
    with left:
        render_prototype_table(workspace, readout, bands, history, bench.model.deleted_, selected)
    with right:
        _render_metrics(bench, effect, patients_label)
        st.caption(LANDMARK_NOTE)
    with st.container(horizontal=True, vertical_alignment="center"):
        render_edit_forms(workspace, bench, selected)
        for label, icon, stop in (("Undo", "undo", -1), ("Reset", "restart_alt", 0)):
            truncate = partial(_truncate_history, workspace, bench, scope, stop, selected)
            st.button(label, icon=f":material/{icon}:", on_click=truncate, disabled=not history)
    if history:
        left, right = st.columns(2, gap="medium")
        with left:
            _render_history(workspace, effect, history, patients_label)
        with right:
            _render_movers(workspace, effect, patients_label)
    with footer_area:
        question = "Would refitting or retraining do better than deleting?"
        controls.render_lazy_expander(
            "view.alternatives", question, _render_alternatives, workspace, bench, effect
        )


def _truncate_history(workspace: Workspace, bench: EditBench, scope: Scope, stop: int, selected: int) -> None:
    """Keep the edits before index ``stop``, and deselect the ``selected`` prototype if that removes it."""
    history = edits.get_history(workspace.session, workspace.cause, scope)[:stop]
    prototype_count = len(bench.model.weights_) + sum(edit.kind == "add" for edit in history)
    selection = {SELECTED_PROTOTYPE: None} if selected >= prototype_count else {}
    edits.store_history(workspace.session, workspace.cause, history, scope, selection)


def _render_metrics(bench: EditBench, effect: EditEffect, patients_label: str) -> None:
    changes = bench.changes(effect, n_bootstrap=_RESAMPLE_COUNT) if effect.edits else {}
    with st.container(key="edit-numbers"):
        sample = "a sample of " if bench.sampled else ""
        prefix = "What the edits do to" if effect.edits else "Switch a prototype off to see what that does to"
        st.caption(f"{prefix} {sample}{len(effect.patients):,} {patients_label}.")
        for metric, label, colour in (
            ("concordance", "Concordance", "normal"),
            ("integrated_brier", "Integrated Brier score", "inverse"),
        ):
            value = getattr(effect.after, metric)
            change = changes.get(metric)
            has_change = change is not None and np.isfinite(change.value)
            st.metric(
                label,
                f"{value:.4f}" if np.isfinite(value) else "unavailable",
                f"{change:+z.4f}" if has_change else None,
                # A change is coloured only if its interval excludes 0.
                delta_color=colour if change and (change.low > 0 or change.high < 0) else "off",  # type: ignore[arg-type]
                delta_arrow="off",
                help="After the edits, and its change with a paired 95% interval.",
            )
        st.metric(
            "Patients moved",
            f"{effect.moved.sum():,}",
            f"selectivity {effect.selectivity:.1f}" if np.isfinite(effect.selectivity) else None,
            delta_color="off",
            delta_arrow="off",
            help=f"Their score changed by {MOVEMENT_THRESHOLD} or more (about 10% in hazard), beyond the average "
            "change. Selectivity is how many times as far those nearest to an edited prototype moved as the rest.",
        )


def _render_history(
    workspace: Workspace, effect: EditEffect, history: Sequence[Edit], patients_label: str
) -> None:
    session = workspace.session
    cause = workspace.cause
    scope = session.get_scope(edits.get_parameter_name(cause))

    def store_reason(index: int) -> None:
        current = list(edits.get_history(session, cause, scope))
        # A click that is handled in the same run may have removed or moved this edit.
        if history[index] in current:
            is_unmoved = current[index : index + 1] == [history[index]]
            current_index = index if is_unmoved else current.index(history[index])
            current[current_index] = replace(history[index], reason=st.session_state[f"reason-{index}"])
            edits.store_history(session, cause, current, scope)

    render_section("History", "It goes into the link, the downloads and the report.")
    height: int | Literal["content"] = 300 if len(history) > _MAX_UNSCROLLED_EDITS else "content"
    with st.container(key="edit-history", height=height, gap="xsmall"):
        for index, edit in enumerate(effect.edits):
            st.markdown(escape_markdown(f"{index + 1}. {edit.describe()}"))
            st.session_state[f"reason-{index}"] = edit.reason
            st.text_input(
                f"Reason for edit {index + 1}",
                key=f"reason-{index}",
                max_chars=200,
                placeholder="Give a reason",
                label_visibility="collapsed",
                on_change=partial(store_reason, index),
            )
    st.caption(
        "An edit changes exactly the terms that it names, and the baseline hazard is estimated again. It is not "
        f"retraining, and removes nobody's influence. If you chose it by looking at these {patients_label}, their "
        "metrics are optimistically biased: confirm it on new patients."
    )


def _render_movers(workspace: Workspace, effect: EditEffect, patients_label: str) -> None:
    movers = effect.movers()
    if movers.empty:
        render_section("Who moved", f"None of the {patients_label} moved by 10% in hazard.")
        return
    description = (
        f"The {_MAX_MOVER_ROWS} who moved furthest" if len(movers) > _MAX_MOVER_ROWS else "Furthest first"
    )
    render_section("Who moved", f"{description}. Click one to open their page.")
    rows = []
    for patient, before, after, movement, nearest in movers[:_MAX_MOVER_ROWS].itertuples():
        after_cell = Cell(format_value(after), tone="raises" if movement > 0 else "lowers")
        rows.append(
            Row(
                str(patient), [Cell(str(patient)), Cell(format_value(before)), after_cell, Cell(str(nearest))]
            )
        )
    columns = {"Patient": "", "Before": "hazard ratio", "After": "hazard ratio", "Nearest": "prototype"}
    render_row_table("movers", columns, rows, height=230, on_select=partial(request_patient_page, workspace))
    render_download_csv(movers, "movers", context=workspace.describe_model(workspace.yat_name))


def _render_alternatives(workspace: Workspace, bench: EditBench, effect: EditEffect) -> None:
    deleted = [prototype for prototype in effect.deleted if prototype < len(bench.model.weights_)]
    if not deleted:
        st.caption("Switch a prototype off first.")
        return
    st.caption(
        "Only the deletions are compared. Refitting lets the remaining weights make up for the loss. Retraining "
        "starts again without the training patients nearest to the deleted prototypes. Low and High bound the "
        "change in concordance."
    )
    alternatives = workspace.run(
        bench.alternatives, deleted, n_bootstrap=_RESAMPLE_COUNT, progress_label="Refitting and retraining"
    )
    if alternatives is not None:
        columns = {"Selectivity": make_number_column("Selectivity", "%.1f×")}
        context = workspace.describe_model(workspace.yat_name, edited=False)
        context["deleted prototypes"] = ", ".join(map(str, deleted))
        render_table(alternatives, "edit-alternatives", context=context, decimals=4, column_config=columns)
