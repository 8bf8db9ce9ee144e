"""The notice of stored edits that the current view lacks."""

from functools import partial

import streamlit as st

from yatsurv_app.markdown import escape_markdown
from yatsurv_app.server import DeltaGenerator
from yatsurv_app.state import Workspace, edits
from yatsurv_core.models.yat import edits_from_text


def render_other_edits(workspace: Workspace, placeholder: DeltaGenerator) -> None:
    """Render each stored history of the selected model that this view lacks, with buttons to restore or discard it."""
    session = workspace.session
    store = session.client.edit_store
    scope = session.get_scope("edits")
    cause_names = (workspace.first_cause_workspace or workspace).cohort.causes or ("",)
    alternatives = [
        (edits.get_parameter_name(cause), cause_name, history)
        for cause, cause_name in enumerate(cause_names, start=1)
        for history in store.find_alternatives(
            scope,
            edits.get_parameter_name(cause),
            session.get_parameter(edits.get_parameter_name(cause)) or "",
        )
    ]
    if not alternatives:
        return
    notices = placeholder.container(key="other-edits")
    for index, (name, cause_name, history) in enumerate(alternatives):
        subject = f"this model's prototypes of “{cause_name}”" if cause_name else "this model"
        sentences = " ".join(edit.describe() for edit in edits_from_text(history))
        heading = escape_markdown(f"This view lacks your other edits to {subject}.")
        with notices.container(border=True, horizontal=True, vertical_alignment="center"):
            st.markdown(f"**{heading}** {escape_markdown(sentences)}", width="stretch")
            restore = partial(session.restore_edits, name, history, scope)
            st.button("Restore them", key=f"restore-edits-{index}", type="primary", on_click=restore)
            discard = partial(store.discard, scope, name, history)
            st.button("Discard them", key=f"discard-edits-{index}", on_click=discard)
