"""The entry point of every script run: the navigation, the sidebar and the selected page."""

from pathlib import Path

import streamlit as st

from yatsurv_app.components.other_edits import render_other_edits
from yatsurv_app.components.sidebar import render_cohort_select, render_workspace_sidebar
from yatsurv_app.components.widgets import set_download_context
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.state import begin_run, build_workspace
from yatsurv_core.exceptions import InputError

_PACKAGE_DIRECTORY = Path(__file__).parent
MENU = {
    "Compare models": {
        "trial": ("Trial", "balance"),
        "calibration": ("Calibration", "straighten"),
        "sweeps": ("Sweeps", "tune"),
        "machines": ("Random Machines", "casino"),
    },
    "Look inside one": {
        "prototypes": ("Prototypes", "hub"),
        "patient": ("Patient", "person_search"),
        "explain": ("Explain", "insights"),
    },
    "From cohort to use": {
        "cohort": ("Cohort", "table"),
        "validate": ("Validate", "fact_check"),
        "shift": ("Shift", "radar"),
        "predict": ("Predict", "upload_file"),
    },
}
PAGES = {name: page for group in MENU.values() for name, page in group.items()}


def render_dashboard() -> None:
    """Render the page that the URL selects."""
    # Before the navigation, so that a change of page and its link are one step of the browser's history.
    session = begin_run()
    # A Material icon as the favicon would be fetched from Google.
    st.set_page_config(page_icon=str(_PACKAGE_DIRECTORY / "icon.svg"), layout="wide")
    st.html(_PACKAGE_DIRECTORY / "style.css")
    st.logo(str(_PACKAGE_DIRECTORY / "logo.svg"), size="large")
    pages = {
        heading: [
            st.Page(f"views/{name}.py", title=title, icon=f":material/{icon}:")
            for name, (title, icon) in group.items()
        ]
        for heading, group in MENU.items()
    }
    page = st.navigation(pages, expanded=True)
    with st.sidebar:
        _send_link_on_reconnecting()
    warnings_area = st.empty()
    other_edits_area = st.empty()
    if session.warnings:
        warnings_area.warning(escape_markdown(" ".join(session.warnings)), icon=":material/link_off:")
    render_cohort_select(session)
    try:
        workspace = build_workspace()
        render_workspace_sidebar(workspace)
        render_other_edits(workspace, other_edits_area)
        set_download_context(workspace.describe_split())
        page.run()
    except InputError as error:
        st.error(escape_markdown(error))


@st.fragment(run_every=24 * 60 * 60)
def _send_link_on_reconnecting() -> None:
    """Keep a timer. Only a page with one reruns on reconnecting, which sends its link to a restarted server."""


if __name__ == "__main__":
    render_dashboard()
